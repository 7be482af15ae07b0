//! What changed between two traces.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::Serialize;

use super::run_changes::{OutcomesChange, RunsChange};
use super::verdicts::Evidence;
use super::{
    CauseShift, Change, GroupChange, Metrics, ModelChange, Report, ToolChange, ToolReport, shifts,
};
use crate::query::fold::Cause;
use crate::table::Coverage;
use crate::table::cause::CauseKind;
use crate::table::filter::Split;
use crate::table::prices::Cost;

/// What changed between two traces. It serializes as the JSON that `agenttrace compare` prints.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The [filters](Report::filters) of the new trace's report.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub filters: Vec<String>,
    /// What each side is, if they are the halves of one trace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split: Option<Change<String>>,
    /// A few sentences on what clearly changed, and on what could not be compared.
    pub summary: Vec<String>,
    /// The mean of each figure for a run, if either trace has runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs: Option<RunsChange>,
    /// The tasks that were gained and lost, if both traces have tasks with rewards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcomes: Option<OutcomesChange>,
    /// What each trace cost in all, if both record turns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Change<Cost>>,
    /// What was read for each trace.
    pub coverage: Change<Coverage>,
    /// All calls, as if of one tool.
    pub all_calls: ToolChange,
    /// The tools that both traces called, those whose change is most of the whole first.
    pub tools: Vec<ToolChange>,
    /// The tools that only the new trace called.
    pub new_tools: Vec<ToolReport>,
    /// The tools that only the base trace called.
    pub gone_tools: Vec<ToolReport>,
    /// The causes that only the new trace has.
    pub new_causes: Vec<CauseChange>,
    /// The causes that only the base trace has.
    pub gone_causes: Vec<CauseChange>,
    /// The causes of both traces that rose or fell, the largest change first.
    pub changed_causes: Vec<CauseShift>,
    /// Every model, if both traces record turns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub models: Option<Vec<ModelChange>>,
    /// Every group, if both reports have groups: those that changed most first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups: Option<Vec<GroupChange>>,
}

/// A cause that only one trace is known to have.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CauseChange {
    /// The cause, in the trace that has it.
    #[serde(flatten)]
    pub cause: Cause,
    /// The other trace's table of causes was full, so its overflow row may hide this one.
    pub uncertain: bool,
}

impl Comparison {
    /// Compares two reports.
    pub fn new(base: &Report, new: &Report) -> Self {
        let (base_tools, new_tools) = (by_name(base), by_name(new));
        let mut tools: Vec<ToolChange> = new
            .tools
            .iter()
            .filter_map(|ToolReport { tool, metrics, .. }| {
                Some(ToolChange::new(Some(tool.clone()), base_tools.get(&**tool)?, metrics))
            })
            .collect();
        let reports = Change { base, new };
        let effect = |tool: &ToolChange| {
            let name = tool.tool.as_deref().unwrap_or_default();
            tool.effect(
                Change { base: base_tools[name], new: new_tools[name] },
                reports.map(|report| &report.all_calls),
            )
        };
        tools.sort_by_cached_key(|tool| Reverse(effect(tool).to_bits()));
        let (runs, outcomes) = (RunsChange::of(reports), OutcomesChange::of(reports));
        let (all_calls, groups) =
            (ToolChange::new(None, &base.all_calls, &new.all_calls), shifts::groups(reports));
        let evidence = Evidence {
            reports,
            runs: runs.as_ref(),
            outcomes: outcomes.as_ref(),
            all_calls: &all_calls,
            tools: &tools,
            groups: groups.as_deref(),
        };
        let missing_from = |other: &HashMap<&str, _>, report: &Report| {
            report.tools.iter().filter(|tool| !other.contains_key(&*tool.tool)).cloned().collect()
        };
        Self {
            filters: new.filters.clone(),
            coverage: Change { base: base.coverage.clone(), new: new.coverage.clone() },
            split: None,
            summary: evidence.sentences(),
            runs,
            outcomes,
            cost: reports.map(Report::cost).both(),
            all_calls,
            tools,
            new_tools: missing_from(&base_tools, new),
            gone_tools: missing_from(&new_tools, base),
            new_causes: causes_only_in(new, base),
            gone_causes: causes_only_in(base, new),
            changed_causes: shifts::causes(reports),
            models: shifts::models(reports),
            groups,
        }
    }

    /// Names the sides after the split that made them.
    #[must_use]
    pub fn of_split(self, split: &Split) -> Self {
        let [base, new] = split.names().map(str::to_owned);
        Self { split: Some(Change { base, new }), ..self }
    }
}

fn by_name(report: &Report) -> HashMap<&str, &Metrics> {
    report.tools.iter().map(|tool| (&*tool.tool, &tool.metrics)).collect()
}

fn causes_only_in(report: &Report, other: &Report) -> Vec<CauseChange> {
    let known: foldhash::HashSet<_> = other.causes.iter().map(|cause| cause.id).collect();
    let has_overflowed = other.causes.iter().any(|cause| cause.kind == CauseKind::Overflow);
    let only = report
        .causes
        .iter()
        .filter(|cause| cause.kind != CauseKind::Overflow && !known.contains(&cause.id));
    only.map(|cause| CauseChange {
        cause: cause.clone(),
        uncertain: has_overflowed && cause.kind == CauseKind::Failure,
    })
    .collect()
}
