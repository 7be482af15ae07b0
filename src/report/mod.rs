//! The report: what went wrong, what was slow, and where the context went.

mod change;
mod comparison;
mod findings;
mod group_order;
mod groups;
mod invocation;
mod listing;
mod prices;
mod rows;
mod runs;
mod shifts;
pub(crate) mod table;

use std::cmp::Reverse;

pub use change::{Change, ToolChange};
pub use comparison::{CauseChange, Comparison};
pub use findings::{Finding, FindingKind};
pub use group_order::GroupOrder;
pub use groups::{GroupKey, GroupReport, GroupTurns};
pub use invocation::Invocation;
use listing::finish_argument;
pub use listing::{ListedCall, Listing, Order, Selection};
pub use prices::{Prices, Usd};
pub use rows::{Bucket, Metrics, ModelReport, SubtoolReport, ToolReport};
pub use runs::{RunOutcomes, RunsReport};
use serde::Serialize;
pub use shifts::{CauseShift, GroupChange, ModelChange};
pub use table::{Datum, RowSelection, Rows, Table, Unit};

use crate::cause;
use crate::error::Result;
use crate::fold::{
    Call, Cause, Detail, Fold, MAX_BUCKETS, Profile, Prompt, Repeat, Source, Streak, Timeline,
};
use crate::formats::Coverage;
use crate::model::{Context, server_of};
use crate::summary::Totals;

/// What went wrong, what was slow, and where the context went. It serializes as the JSON that
/// `agenttrace report` prints.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Up to five facts, the costliest first, once a reading has [explained](crate::Reading::explain) it.
    pub findings: Vec<Finding>,
    /// Likewise the filters in force, as flags. The JSON leaves it out if there are none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub filters: Vec<String>,
    /// What was read.
    pub coverage: Coverage,
    /// As in the summary.
    pub totals: Totals,
    /// All calls, as if of one tool.
    pub all_calls: Metrics,
    /// What the tools are ranked by.
    pub ranked_by: Ranking,
    /// Every tool, highest ranked first.
    pub tools: Vec<ToolReport>,
    /// The calls that added most to the context; at most 100, as with the lists below.
    pub largest: Vec<Call>,
    /// Every cause, most frequent first, and the overflow row last.
    pub causes: Vec<Cause>,
    /// Likewise the causes of the requests to models that failed. The JSON leaves it out if there are none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub turn_causes: Vec<Cause>,
    /// Likewise the causes of the runs that failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub run_causes: Vec<Cause>,
    /// The longest retry streaks.
    pub streaks: Vec<Streak>,
    /// The calls that were most often made again with the same result.
    pub repeats: Vec<Repeat>,
    /// The slowest calls.
    pub slowest: Vec<Call>,
    /// Calls and failures over time, in at most 120 buckets of one width, without gaps.
    pub timeline: Vec<Bucket>,
    /// With several files, those with the most failures, then the most time.
    pub sources: Vec<Source>,
    /// The turns of each model, most input first. It is unknown, and left out of the JSON, if the
    /// input records no turns or has a snapshot that did not keep them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub models: Option<Vec<ModelReport>>,
    /// With prices, what all turns cost, unless that is unknown for some.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<Option<Usd>>,
    /// The models that the prices lack.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unpriced_models: Vec<Option<String>>,
    /// What their input was. It is known where they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<Context>,
    /// The MCP servers that a log lists as on offer, and that were never called.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unused_servers: Vec<String>,
    /// The runs of the input's logs, if there are any and no filter picks among their calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs: Option<RunsReport>,
    /// If that is one session, its prompts in order. The JSON leaves it out otherwise.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub prompts: Vec<Prompt>,
    /// Every group of a [grouped](Fold::grouped) fold, ranked as the tools are, and the overflow row
    /// last. If the first key is a stretch of time, such as `day`, they are in its order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups: Option<Vec<GroupReport>>,
}

/// The key of [`Metrics`] by which a report ranks its tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ranking {
    /// For a trace without hints.
    TotalDurationMs,
    /// For one with hints. It came from a log, where one wait for approval can outweigh all work. The cap
    /// is lifted for [work that was measured](Metrics::ranked_work_ms).
    CappedWorkMs,
    /// For one in which no call has a duration.
    Calls,
}

impl Ranking {
    /// The time that counts for the ranking.
    pub fn time_ms(self, metrics: &Metrics) -> u64 {
        match self {
            Self::TotalDurationMs | Self::Calls => metrics.stats.total_duration_ms,
            Self::CappedWorkMs => metrics.ranked_work_ms,
        }
    }
}

impl Fold {
    /// Ends a [detailed](Self::detailed) fold with a report. A trace without events is an error.
    pub fn into_report(self) -> Result<Report> {
        self.into_priced_report(None)
    }

    /// Likewise, and with `prices` it says what the models' turns cost.
    pub fn into_priced_report(mut self, prices: Option<&Prices>) -> Result<Report> {
        self.require_events()?;
        let mut detail = self.take_detail()?;
        detail.close_runs();
        let mut report = Report::new(&self, detail, prices);
        report.arguments_mut().for_each(|argument| finish_argument(argument, false));
        Ok(report)
    }
}

impl Report {
    fn new(fold: &Fold, detail: Detail, prices: Option<&Prices>) -> Self {
        let ranked_by = match (fold.total.timed_calls(), fold.total.calls) {
            (0, 1..) => Ranking::Calls,
            _ if detail.has_hints => Ranking::CappedWorkMs,
            _ => Ranking::TotalDurationMs,
        };
        let rank = |metrics: &Metrics| {
            let calls = if ranked_by == Ranking::Calls { metrics.stats.calls } else { 0 };
            Reverse((ranked_by.time_ms(metrics), metrics.stats.total_duration_ms, calls))
        };

        let mut all_calls = Profile::default();
        let mut tools = Vec::with_capacity(detail.tools.len());
        for ((name, tally), profile) in fold.tools.iter().zip(detail.tools) {
            all_calls.merge(&profile);
            let metrics = Metrics::of(tally, &profile);
            tools.push(ToolReport { tool: name.to_owned(), metrics, subtools: Vec::new() });
        }
        for ((slot, label), (tally, profile)) in detail.subtools {
            let metrics = Metrics::of(&tally, &profile);
            tools[slot].subtools.push(SubtoolReport {
                subtool: label.into(),
                metrics,
                lower_bound: detail.lacks_subtool_calls,
            });
        }
        tools.sort_by_key(|tool| rank(&tool.metrics));
        for tool in &mut tools {
            tool.subtools.sort_by_key(|subtool| rank(&subtool.metrics));
        }

        let knows_outcomes = !detail.lacks_outcomes;
        let models = detail
            .models
            .split()
            .map(|(name, bands)| ModelReport::of(name, &bands, knows_outcomes, prices));
        let mut models: Vec<_> = models.collect();
        models.sort_by_key(|model| Reverse(model.input_tokens));
        let knows_turns = !models.is_empty() && !detail.lacks_turns;
        let runs = RunsReport::of(&detail.runs, knows_outcomes);
        let groups = detail.groups.filter(|_| detail.recipe.by.is_some()).map(|groups| {
            let is_by_day = groups.by.keys[0].is_of_calendar();
            let mut rows =
                groups::rows(groups, knows_turns, knows_outcomes, runs.is_some(), prices);
            rows.sort_by_cached_key(|GroupReport { key, metrics, overflow, .. }| {
                let day = key
                    .iter()
                    .next()
                    .filter(|_| is_by_day)
                    .and_then(|(_, day)| day.map(Box::<str>::from));
                (*overflow, day, rank(metrics), Reverse(metrics.stats.calls))
            });
            rows
        });
        let mut unused_servers = detail.offered_servers;
        for server in tools.iter().filter_map(|tool| server_of(&tool.tool)) {
            unused_servers.remove(server);
        }
        let unpriced = models.iter().filter(|model| model.cost_usd == Some(None));
        Self {
            findings: Vec::new(),
            filters: Vec::new(),
            cost_usd: prices.map(|prices| prices.cost(&detail.models).filter(|_| knows_turns)),
            unpriced_models: unpriced.map(|model| model.model.clone()).collect(),
            models: knows_turns.then_some(models),
            context: knows_turns.then_some(detail.context),
            unused_servers: unused_servers.into_iter().map(String::from).collect(),
            runs,
            prompts: detail.story.finish(),
            groups,
            coverage: fold.coverage.clone(),
            totals: Totals::of(fold),
            all_calls: Metrics::of(&fold.total, &all_calls),
            ranked_by,
            tools,
            largest: detail.largest.finish(),
            causes: detail.causes.ranked(),
            run_causes: detail.run_causes.ranked(),
            turn_causes: detail.turn_causes.ranked(),
            streaks: detail.streaks.longest.finish(),
            repeats: detail.repeats.most.finish(),
            slowest: detail.slowest.finish(),
            timeline: buckets(&detail.timeline),
            sources: if fold.coverage.files > 1 { detail.sources.finish() } else { Vec::new() },
        }
    }

    /// Hides bearer tokens, passwords and well-known shapes of keys in the failures' texts and the
    /// groups' values, as well as it can. No cause's id changes.
    pub fn redact(&mut self) {
        for cause in self.causes.iter_mut().chain(&mut self.turn_causes).chain(&mut self.run_causes)
        {
            cause.example.iter_mut().chain([&mut cause.cause]).for_each(cause::redact);
        }
        self.streaks.iter_mut().for_each(|streak| cause::redact(&mut streak.cause));
        self.findings.iter_mut().for_each(|finding| cause::redact(&mut finding.text));
        self.groups.iter_mut().flatten().for_each(|group| group.key.redact());
    }

    pub(crate) fn explain(&mut self, invocation: &Invocation) {
        (self.findings, self.filters) = (findings::of(self, invocation), invocation.filters());
    }

    fn arguments_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let calls = self.slowest.iter_mut().chain(&mut self.largest).map(|call| &mut call.argument);
        let repeats = self.repeats.iter_mut().map(|repeat| &mut repeat.argument);
        calls.chain(repeats).chain(self.prompts.iter_mut().map(|prompt| &mut prompt.text)).flatten()
    }

    /// Keeps the first `len` of the largest and slowest calls, the streaks, the repeats and the sources.
    pub fn keep_top(&mut self, len: usize) {
        self.largest.truncate(len);
        self.streaks.truncate(len);
        self.repeats.truncate(len);
        self.slowest.truncate(len);
        self.sources.truncate(len);
    }

    /// The timeline on the first wider grid that needs at most `max_buckets`, or two.
    pub fn coarse_timeline(&self, max_buckets: usize) -> Vec<Bucket> {
        let Some(&Bucket { start_ms, width_ms, .. }) = self.timeline.first() else {
            return Vec::new();
        };
        let counts = self.timeline.iter().map(|bucket| [bucket.calls, bucket.errors]).collect();
        let mut timeline = Timeline { start_ms, width_ms, buckets: counts };
        timeline.coarsen(MAX_BUCKETS.min(max_buckets as u64));
        buckets(&timeline)
    }
}

fn buckets(timeline: &Timeline) -> Vec<Bucket> {
    let width_ms = timeline.width_ms;
    timeline
        .iter()
        .map(|(start_ms, [calls, errors])| Bucket { start_ms, width_ms, calls, errors })
        .collect()
}
