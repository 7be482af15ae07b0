//! What changed between two traces.

mod pair;
mod run_changes;
mod shifts;
mod splitter;
mod tasks;
mod verdicts;

use std::cmp::Reverse;

pub use pair::{Change, Pair};
pub use run_changes::{MeanChange, RunChanges};
use serde::Serialize;
pub use shifts::{CauseShift, LoneCause};
pub use splitter::Splitter;
pub use tasks::TaskChanges;

use super::record::Shown;
use super::report::{Measured, Report, Total};
pub use super::statistics::Verdict;
use crate::table::Coverage;
use crate::table::filter::Split;

/// What changed between two traces. It serializes as the JSON that `agenttrace compare` prints, whose keys
/// `docs/compare.md` describes.
#[derive(Serialize)]
pub struct Comparison<'a> {
    #[serde(skip)]
    pub(crate) reports: Change<&'a Report>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub(crate) filters: &'a [String],
    /// What each side is, if they are the halves of one trace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) split: Option<Change<String>>,
    pub(crate) summary: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) runs: Option<RunChanges>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) outcomes: Option<TaskChanges<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost: Option<Change<Shown<'a, Total>>>,
    pub(crate) coverage: Change<&'a Coverage>,
    pub(crate) all_calls: Pair<'a>,
    /// The tools that both traces called, those whose change is most of the whole first.
    pub(crate) tools: Vec<Pair<'a>>,
    pub(crate) new_tools: Vec<&'a Measured>,
    pub(crate) gone_tools: Vec<&'a Measured>,
    pub(crate) new_causes: Vec<LoneCause<'a>>,
    pub(crate) gone_causes: Vec<LoneCause<'a>>,
    pub(crate) changed_causes: Vec<CauseShift<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) models: Option<Vec<Pair<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) groups: Option<Vec<Pair<'a>>>,
}

impl<'a> Comparison<'a> {
    /// Compares two reports, which are the halves of one trace if there is a `split`.
    pub(crate) fn new([base, new]: &'a [Report; 2], split: Option<&Split>) -> Self {
        let reports = Change { base, new };
        let all_calls = Pair::new(reports.map(|report| Some(&report.all_calls)));
        let (mut tools, lone): (Vec<_>, Vec<_>) =
            Pair::all_of(reports.map(|report| &*report.tools))
                .partition(|it| it.sides.both().is_some());
        tools.sort_by_cached_key(|tool| Reverse(tool.effect(&all_calls).to_bits()));
        let (runs, outcomes) = all_calls.changes_of_runs();
        let mut comparison = Self {
            reports,
            filters: &new.filters,
            split: split
                .map(|Split { names: [base, new], .. }| Change { base, new }.map(String::clone)),
            summary: Vec::new(),
            runs,
            outcomes,
            cost: reports.map(|report| report.cost().map(|_| Shown(&report.total))).both(),
            coverage: reports.map(|report| &report.coverage),
            all_calls,
            tools,
            new_tools: lone.iter().filter_map(|tool| tool.sides.new).collect(),
            gone_tools: lone.iter().filter_map(|tool| tool.sides.base).collect(),
            new_causes: shifts::causes_only_in(new, base),
            gone_causes: shifts::causes_only_in(base, new),
            changed_causes: shifts::causes(reports),
            models: shifts::models(reports),
            groups: shifts::groups(reports),
        };
        comparison.summary = comparison.sentences();
        comparison
    }

    /// How many runs each side has, if both have some and the counts differ.
    pub(crate) fn unequal_runs(&self) -> Option<Change<u64>> {
        self.runs.as_ref()?.count.both().filter(|count| count.base != count.new)
    }
}
