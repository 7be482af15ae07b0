//! The report: what went wrong, what was slow, and where the context went.

mod build;
mod findings;
mod invocation;
mod measured;
mod outcomes;
mod parts;

pub use findings::{CAUSE_CHARS, Finding, FindingKind, NAME_CHARS};
pub use invocation::{Command, Invocation};
pub use measured::{Measured, measure};
pub use outcomes::{Difference, TaskOutcomes};
use parts::{Approval, CacheBreaks};
pub use parts::{Bucket, CostSources, DayCost, ProjectCost, RunSpread, TimeSplit, Total};
use std::sync::Arc;

use serde::Serialize;

use super::fold::{Cause, Topic};
use super::record::{all_shown, shown, shown_if_any};
use super::rows::{Call, CostlyRun, Exhibit, HookTime, Prompt, Repeat, Source, Streak};
use super::steps::RunSteps;
use super::summary::Totals;
use crate::table::measures::Group;
use crate::table::prices::Cost;
use crate::table::{Context, Coverage, Figures, Format, Shortfall, Zone, is_zero, units};

/// What went wrong, what was slow, and where the context went. It serializes as the JSON that
/// `agenttrace report` prints, whose keys `docs/report.md` describes.
#[derive(Clone, Serialize)]
pub struct Report {
    /// Up to five facts, the most telling first.
    pub findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) filters: Vec<String>,
    /// What was read.
    pub coverage: Coverage,
    /// As in the summary.
    pub totals: Totals,
    /// This row has all turns and runs too, though its JSON shows only the calls.
    pub(crate) all_calls: Measured,
    pub(crate) time: TimeSplit,
    pub(crate) ranked_by: Ranking,
    pub(crate) tools: Vec<Measured>,
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "all_shown")]
    pub(crate) approvals: Vec<Approval>,
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "all_shown")]
    pub(crate) hooks: Vec<HookTime>,
    #[serde(serialize_with = "all_shown")]
    pub(crate) largest: Vec<Call>,
    /// Every cause, most frequent first, and the overflow row last.
    pub causes: Vec<Cause>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) turn_causes: Vec<Cause>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) run_causes: Vec<Cause>,
    #[serde(serialize_with = "all_shown")]
    pub(crate) streaks: Vec<Streak>,
    #[serde(serialize_with = "all_shown")]
    pub(crate) repeats: Vec<Repeat>,
    #[serde(serialize_with = "all_shown")]
    pub(crate) slowest: Vec<Call>,
    pub(crate) timeline: Vec<Bucket>,
    /// It is empty unless some request has failed.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "parts::of_requests")]
    pub(crate) turn_timeline: Vec<Bucket>,
    #[serde(serialize_with = "all_shown")]
    pub(crate) sources: Vec<Source>,
    /// This, the context and the cache breaks are known where the turns are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) models: Option<Vec<Measured>>,
    #[serde(flatten, serialize_with = "shown")]
    pub(crate) total: Total,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "shown_if_any")]
    pub(crate) cost_sources: Option<CostSources>,
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "all_shown")]
    pub(crate) cost_by_day: Vec<DayCost>,
    /// The costliest comes first.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "all_shown")]
    pub(crate) cost_by_project: Vec<ProjectCost>,
    /// The date of the built-in prices, unless the user's have replaced them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) list_prices_of: Option<&'static str>,
    /// The runs that the cost leaves out, since their logs record no usage.
    #[serde(skip_serializing_if = "is_zero")]
    pub(crate) runs_without_usage: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) unpriced_models: Vec<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) context: Option<Context>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cache_breaks: Option<CacheBreaks>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) unused_servers: Vec<String>,
    /// There are none where a filter picks among the calls or turns of a run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) runs: Option<RunSpread>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) outcomes: Option<TaskOutcomes>,
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "all_shown")]
    pub(crate) costliest_runs: Vec<CostlyRun>,
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "all_shown")]
    pub(crate) prompts: Vec<Prompt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) groups: Option<Vec<Measured>>,
    /// The input's one run, if it has just one and that has tokens.
    #[serde(skip)]
    pub(crate) only_run: Option<CostlyRun>,
    /// The steps of the costliest sessions or prompts, if those were wanted.
    #[serde(skip)]
    pub(crate) opened: Arc<[RunSteps]>,
    #[serde(skip)]
    pub(crate) invocation: Invocation,
    /// The zone of the groups or of a snapshot, if they go by one.
    #[serde(skip)]
    pub(crate) zone: Option<Zone>,
    /// Whether the turns are all of them, though the calls are only some.
    #[serde(skip)]
    pub(crate) has_picked_calls: bool,
    /// What the models' input cost.
    #[serde(skip)]
    input_cost: Cost,
    #[serde(skip)]
    exhibits: Vec<(Topic, Exhibit)>,
}

/// The measure by which a report ranks its tools.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ranking {
    /// For a trace without hints.
    TotalDurationMs,
    /// For one with hints. It came from a log, where one wait for approval can outweigh all work.
    RankedWorkMs,
    /// For one in which no call has a duration.
    Calls,
}

impl Ranking {
    /// The time that counts for the ranking.
    pub fn time_ms(self, group: &Group) -> u64 {
        match self {
            Self::TotalDurationMs | Self::Calls => group.tally.total_duration_ms,
            Self::RankedWorkMs => group.ranked_work_ms(),
        }
    }
}

impl Report {
    pub(crate) fn cost(&self) -> Option<Cost> {
        self.total.cost_usd
    }

    /// Says what the cost leaves out, if anything.
    pub(crate) fn missing_cost(&self) -> Option<String> {
        const MAX_NAMED: usize = 5;
        const CENT: u64 = 10_000_000;
        let cost = self.cost().filter(|cost| cost.is_partial || cost.lacks_unlogged)?;
        let Some(models) = &self.models else {
            return Some("the input records no model turns to price".to_owned());
        };
        let (unpriced, mut reasons) = (&self.unpriced_models, Vec::new());
        if !unpriced.is_empty() {
            let names = unpriced
                .iter()
                .take(MAX_NAMED)
                .map(|name| name.clone().unwrap_or("(unknown)".into()));
            let names: Vec<_> =
                names.chain(units::more(unpriced.len(), MAX_NAMED, "model")).collect();
            reasons.push(format!("there is no price for {}", names.join(", ")));
        }
        let is_partial = |model: &&Measured| {
            let is_unpriced = unpriced.iter().any(|it| it.as_deref().unwrap_or("") == model.name());
            !is_unpriced && model.get("cost_usd").bound().is_some()
        };
        let partial_have = |kinds: &[Shortfall]| {
            models.iter().filter(is_partial).any(|model| model.models.has_shortfall(kinds))
        };
        let shortfalls = [
            (Shortfall::Cache, "some input is not told apart into cached and fresh"),
            (Shortfall::Output, "a stream lacks the closing total that has its output"),
            (Shortfall::Input, "the input of some turns is not recorded"),
            (Shortfall::All, "no usage is recorded for some turns"),
        ];
        for (shortfall, reason) in shortfalls {
            let is_told_below = shortfall == Shortfall::All && self.runs_without_usage > 0;
            reasons
                .extend((partial_have(&[shortfall]) && !is_told_below).then(|| reason.to_owned()));
        }
        let kinds = shortfalls.map(|(shortfall, _)| shortfall);
        if models.iter().filter(is_partial).any(|model| !model.models.has_shortfall(&kinds)) {
            reasons.push("the tier or the price of some tokens cannot be told".to_owned());
        }
        if self.runs_without_usage > 0 {
            reasons.push(format!(
                "no usage is recorded for {}",
                units::counted(self.runs_without_usage, "run")
            ));
        }
        if self.coverage.formats.contains(&Format::Events) {
            reasons.push("events record no turns".to_owned());
        }
        if cost.lacks_unlogged {
            let unlogged = self.total.unlogged_cost_usd.unwrap_or_default().billionths();
            let about = if unlogged < CENT / 2 { "" } else { "about " };
            reasons.push(format!("transcripts leave out {about}{} more", units::dollars(unlogged)));
        }
        Some(reasons.join("; "))
    }

    /// How many requests to models failed, and how many there were, if that is known.
    pub(crate) fn failed_turns(&self) -> Option<[u64; 2]> {
        let is_known = self.models.is_some() && self.all_calls.get("failed_turns").is_known();
        is_known.then(|| self.all_calls.failed_turns())
    }

    pub(crate) fn explain(&mut self, invocation: &Invocation) {
        (self.findings, self.filters) = (findings::of(self, invocation), invocation.filters());
        self.invocation = invocation.clone();
    }

    /// Sorts the groups by one of their keys, or by a measure. The overflow row stays last.
    pub(crate) fn sort_groups(&mut self, name: &str) {
        let Some(groups) = &mut self.groups else { return };
        let datum = |group: &Measured| group.figure(name).map(|(_, it)| it.datum.into_owned());
        let mut valued: Vec<_> =
            groups.drain(..).map(|it| (datum(&it).unwrap_or_default(), it)).collect();
        valued.sort_by(|(left, left_group), (right, right_group)| {
            let is_overflow = |group: &Measured| group.values().is_none();
            is_overflow(left_group).cmp(&is_overflow(right_group)).then(left.list_order(right))
        });
        groups.extend(valued.into_iter().map(|(_, group)| group));
    }

    /// Keeps the first `len` of the largest and slowest calls, the streaks, the repeats, the sources and the
    /// costliest runs.
    pub fn keep_top(&mut self, len: usize) {
        self.largest.truncate(len);
        self.streaks.truncate(len);
        self.repeats.truncate(len);
        self.slowest.truncate(len);
        self.sources.truncate(len);
        self.costliest_runs.truncate(len);
    }
}

impl std::fmt::Debug for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| std::fmt::Error)?)
    }
}
