//! The report: what went wrong, what was slow, and where the context went.

mod change;
mod comparison;
mod findings;
mod group_order;
mod groups;
mod invocation;
mod listing;
mod masking;
mod money;
mod outcomes;
mod rows;
mod run_changes;
mod runs;
mod shifts;
mod statistics;
pub(crate) mod table;
mod time;
mod verdicts;

use std::cmp::Reverse;

pub use change::{Change, ToolChange};
pub use comparison::{CauseChange, Comparison};
pub use findings::{Figures, Finding, FindingKind};
pub use group_order::GroupOrder;
pub use groups::{GroupKey, GroupReport, GroupTurns};
pub use invocation::Invocation;
pub use listing::{ListedCall, Listing, Order, Selection};
pub use money::{CacheBreaksReport, CacheLoss};
pub use outcomes::{Difference, TaskOutcomes};
pub use rows::{Bucket, Metrics, ModelReport, SubtoolReport, ToolReport};
pub use run_changes::{MeanChange, OutcomesChange, RunsChange};
pub use runs::{RunOutcomes, RunsReport};
use serde::Serialize;
pub use shifts::{CauseShift, GroupChange, ModelChange};
pub use statistics::{Real, Verdict};
pub use table::{Datum, RowSelection, Rows, Table, Unit};
pub use time::{Approval, TimeSplit};

use crate::error::Result;
use crate::query::fold::{
    Call, Cause, CostlyRun, Detail, Exhibit, Fold, HookTime, MAX_BUCKETS, Moments, Profile, Prompt,
    Repeat, RunMetric, RunMoments, Source, Streak, Timeline, Topic,
};
use crate::query::summary::Totals;
use crate::table::prices::{Cost, Prices, Usd};
use crate::table::secrets::Secrets;
use crate::table::{Context, Coverage, Format, Usage, is_zero, server_of};

/// What went wrong, what was slow, and where the context went. It serializes as the JSON that
/// `agenttrace report` prints.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Up to five facts, the most telling first, once a reading has [explained](crate::Reading::explain) it.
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
    /// Where the time went.
    pub time: TimeSplit,
    /// What the tools are ranked by.
    pub ranked_by: Ranking,
    /// Every tool, highest ranked first.
    pub tools: Vec<ToolReport>,
    /// The commands and tools that waited for approvals, the most frequent first. The JSON leaves this and
    /// the next out if there are none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approvals: Vec<Approval>,
    /// The hooks whose time is known, the slowest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hooks: Vec<HookTime>,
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
    /// What all turns cost, unless that leaves something out. It is absent if the input records no turns,
    /// and the prices are the built-in ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<Option<Usd>>,
    /// If it leaves something out, the least that it can be.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd_at_least: Option<Usd>,
    /// The date of the built-in prices, if costs are at those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub list_prices_of: Option<String>,
    /// The runs that the cost leaves out, since their logs record no usage.
    #[serde(skip_serializing_if = "is_zero")]
    pub runs_without_usage: u64,
    /// The models that the prices lack.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unpriced_models: Vec<Option<String>>,
    /// What their input was. It is known where they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<Context>,
    /// The breaks of the prompt cache. They are known where the turns are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_breaks: Option<CacheBreaksReport>,
    /// The MCP servers that a log lists as on offer, and that were never called.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unused_servers: Vec<String>,
    /// The runs of the input's logs, if there are any and no filter picks among their calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs: Option<RunsReport>,
    /// How well their tasks were solved, if they have tasks and rewards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcomes: Option<TaskOutcomes>,
    /// If there are several runs, those that cost most.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub costliest_runs: Vec<CostlyRun>,
    /// If that is one session, its prompts in order. The JSON leaves it out otherwise.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub prompts: Vec<Prompt>,
    /// Every group of a [grouped](Fold::grouped) fold, ranked as the tools are, and the overflow row
    /// last. If the first key is a stretch of time, such as `day`, they are in its order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups: Option<Vec<GroupReport>>,
    /// What the models' input cost.
    #[serde(skip)]
    input_cost: Cost,
    #[serde(skip)]
    exhibits: Vec<(Topic, Exhibit)>,
    /// These are unknown if the input has a snapshot that did not keep them.
    #[serde(skip)]
    moments: Option<RunMoments>,
    /// Each task in order of name, with how many of its attempts were solved and how many it had.
    #[serde(skip)]
    scores: Vec<(String, [u64; 2])>,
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
    /// Ends a [detailed](Self::detailed) fold with a report, whose secrets are masked unless the fold is
    /// [with secrets](Self::with_secrets). A trace without events is an error.
    pub fn into_report(self) -> Result<Report> {
        self.into_priced_report(None)
    }

    /// Likewise at other prices than [the fold's](Self::with_prices). Runs, prompts and carried tokens are
    /// priced as they are read, so their costs are unknown if these prices differ.
    pub fn into_priced_report(mut self, prices: Option<&Prices>) -> Result<Report> {
        self.require_events()?;
        let detail = self.finish()?;
        let prices = prices.unwrap_or(&detail.recipe.prices).clone();
        let is_priced_so = detail.is_priced_as(&prices);
        let mut report = Report::new(&self, detail, &prices);
        if !is_priced_so {
            report.forget_dollars();
        }
        for argument in report.arguments_mut() {
            *argument = Secrets::Masked.opening(argument).into_owned();
        }
        match self.secrets {
            Secrets::Masked => report.mask_rows(),
            Secrets::Shown => {
                let causes = [&mut report.causes, &mut report.turn_causes, &mut report.run_causes];
                causes.into_iter().flatten().for_each(|cause| cause.remake_pattern(Secrets::Shown));
            }
        }
        Ok(report)
    }
}

impl Report {
    fn new(fold: &Fold, detail: Detail, prices: &Prices) -> Self {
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
        let runs_without_usage = detail.runs.outcomes.without_usage;
        // Our own events have tokens that no model's price applies to.
        let lacks_usage = !knows_turns
            || runs_without_usage > 0
            || fold.coverage.formats.contains(&Format::Events);
        let shows_cost = !models.is_empty() || prices.list_date().is_none();
        let cost = shows_cost.then(|| detail.models.cost(prices).partial_if(lacks_usage));
        let groups = detail.groups.filter(|_| detail.recipe.by.is_some()).map(|groups| {
            let is_by_path = groups.by.keys[0].name == "path";
            let is_by_day = groups.by.keys[0].is_of_calendar();
            let mut rows = groups::rows(
                groups,
                knows_turns,
                knows_outcomes,
                runs.is_some(),
                shows_cost.then_some(prices),
            );

            rows.sort_by_cached_key(|GroupReport { key, metrics, overflow, .. }| {
                let day = key
                    .iter()
                    .next()
                    .filter(|_| is_by_day)
                    .and_then(|(_, day)| day.map(Box::<str>::from));
                let carried = (is_by_path
                    && key.iter().next().is_some_and(|(_, path)| path.is_some()))
                .then_some((
                    metrics.carried_cost.map(|cost| cost.at_least),
                    metrics.carried_tokens,
                ));
                (*overflow, day, Reverse(carried), rank(metrics), Reverse(metrics.stats.calls))
            });
            rows
        });
        let mut unused_servers = detail.offered_servers;
        for server in tools.iter().filter_map(|tool| server_of(&tool.tool)) {
            unused_servers.remove(server);
        }
        let unpriced = models.iter().filter(|model| {
            model.cost_usd == Some(None)
                && (!prices.has(model.model.as_deref()) || model.cost_usd_at_least == Some(Usd(0)))
        });
        let (all_calls, hooks) = (Metrics::of(&fold.total, &all_calls), detail.hooks.finish());
        let tasks = if knows_outcomes { detail.runs.tasks.by_name() } else { Vec::new() };
        let without_output = |usage| Usage { output_tokens: 0, ..usage };
        Self {
            findings: Vec::new(),
            filters: Vec::new(),
            cost_usd: cost.map(Cost::exact),
            cost_usd_at_least: cost.and_then(Cost::bound),
            list_prices_of: prices.list_date().filter(|_| shows_cost).map(str::to_owned),
            runs_without_usage: if shows_cost { runs_without_usage } else { 0 },
            outcomes: TaskOutcomes::of(&detail.runs.tasks, &tasks),
            scores: tasks.iter().map(|(task, sum)| ((*task).into(), sum.score())).collect(),
            moments: knows_outcomes.then_some(detail.runs.moments),
            input_cost: detail
                .models
                .cost_by(|model, usage, inputs| prices.cost(model, without_output(usage), inputs)),
            cache_breaks: (knows_turns && knows_outcomes)
                .then(|| CacheBreaksReport::of(&detail.cache_breaks, prices)),
            costliest_runs: if detail.runs.count > 1 {
                detail.runs.costliest.0.finish()
            } else {
                Vec::new()
            },
            time: TimeSplit::of(&all_calls, if knows_turns { &models } else { &[] }, &hooks),
            approvals: Approval::all_of(&tools),
            hooks,
            exhibits: detail.exhibits.finish(),
            unpriced_models: unpriced.map(|model| model.model.clone()).collect(),
            models: knows_turns.then_some(models),
            context: knows_turns.then_some(detail.context),
            unused_servers: unused_servers.into_iter().map(String::from).collect(),
            runs,
            prompts: detail.story.finish(),
            groups,
            coverage: fold.coverage.clone(),
            totals: Totals::of(fold),
            all_calls,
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

    /// What all turns cost, as far as that is known.
    pub fn cost(&self) -> Option<Cost> {
        Cost::of_keys(self.cost_usd, self.cost_usd_at_least)
    }

    /// The mean of a figure over the runs that have it, in the unit of its name.
    pub fn mean_per_run(&self, metric: RunMetric) -> Option<f64> {
        Some(self.moments_of(metric)?.mean() * unit_of(metric))
    }

    /// The mean of the runs that happen to have a price would pass for that of all.
    fn moments_of(&self, metric: RunMetric) -> Option<Moments> {
        let is_partial = match metric {
            RunMetric::CostUsd => self.cost_usd.flatten().is_none(),
            RunMetric::Errors => self.has_unknown_failures(),
            _ => false,
        };
        Some(self.moments?.0[metric as usize]).filter(|moments| moments.count > 0 && !is_partial)
    }

    /// Whether its count of failures says nothing: the log lacks flags, and none was found without them.
    pub fn has_unknown_failures(&self) -> bool {
        self.coverage.failures_lower_bound && self.totals.total_errors == 0
    }

    /// How many requests to models failed, and how many there were, if that is known.
    pub fn failed_turns(&self) -> Option<[u64; 2]> {
        let (mut failed, mut all) = (0_u64, 0_u64);
        for model in self.models.as_ref()? {
            failed = failed.saturating_add(model.failed_turns?);
            all = all.saturating_add(model.failed_turns?).saturating_add(model.turns);
        }
        Some([failed, all])
    }

    /// Takes back the costs that were worked out while reading, at other prices than the report's.
    fn forget_dollars(&mut self) {
        self.all_calls.carried_cost = None;
        for tool in &mut self.tools {
            tool.metrics.carried_cost = None;
            for subtool in &mut tool.subtools {
                subtool.metrics.carried_cost = None;
            }
        }
        for group in self.groups.iter_mut().flatten() {
            group.metrics.carried_cost = None;
        }
        for repeat in &mut self.repeats {
            repeat.carried_cost = None;
        }
        for prompt in &mut self.prompts {
            prompt.cost = None;
        }
        for (_, exhibit) in &mut self.exhibits {
            exhibit.cost_usd = None;
        }
        self.costliest_runs.clear();
        if let Some(moments) = &mut self.moments {
            moments.0[RunMetric::CostUsd as usize] = Moments::default();
        }
    }

    pub(crate) fn explain(&mut self, invocation: &Invocation) {
        (self.findings, self.filters) = (findings::of(self, invocation), invocation.filters());
    }

    fn arguments_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let calls = self.slowest.iter_mut().chain(&mut self.largest).map(|call| &mut call.argument);
        let repeats = self.repeats.iter_mut().map(|repeat| &mut repeat.argument);
        let of_causes = self.causes.iter_mut().flat_map(|cause| &mut cause.exhibits);
        let exhibits = self
            .exhibits
            .iter_mut()
            .map(|(_, exhibit)| exhibit)
            .chain(of_causes)
            .map(|it| &mut it.text);
        let titles = self.costliest_runs.iter_mut().map(|run| &mut run.title);
        calls
            .chain(repeats)
            .chain(exhibits)
            .chain(titles)
            .chain(self.prompts.iter_mut().map(|prompt| &mut prompt.text))
            .flatten()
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

/// Moments are of whole numbers, so those of a cost are of billionths of a dollar.
fn unit_of(metric: RunMetric) -> f64 {
    if metric == RunMetric::CostUsd { 1e-9 } else { 1.0 }
}

fn buckets(timeline: &Timeline) -> Vec<Bucket> {
    let width_ms = timeline.width_ms;
    timeline
        .iter()
        .map(|(start_ms, [calls, errors])| Bucket { start_ms, width_ms, calls, errors })
        .collect()
}
