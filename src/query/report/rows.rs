//! The rows of a report. Their fields are the keys of its JSON.

use serde::Serialize;

use crate::query::fold::{Models, Profile, Tally, TurnTally};
use crate::query::summary::Stats;
use crate::table::prices::{Cost, Prices, Usd, as_carried};
use crate::table::{is_zero, rounded_quotient};

/// Everything measured about a group of calls.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Metrics {
    /// The counts, as in the summary.
    #[serde(flatten)]
    pub stats: Stats,
    /// How many of the calls have a known duration. Every figure of time is of these alone.
    pub timed_calls: u64,
    /// The median duration. Percentiles are nearest-rank, within 1%, and never above the maximum.
    pub p50_duration_ms: u64,
    /// The 95th percentile of the durations.
    pub p95_duration_ms: u64,
    /// The 99th percentile of the durations.
    pub p99_duration_ms: u64,
    /// The time that was neither waiting nor delegated.
    pub work_ms: u64,
    /// That time, with no call counted for more than two minutes.
    pub capped_work_ms: u64,
    /// Likewise, but with each call whose work a log has measured counted in full.
    pub ranked_work_ms: u64,
    /// The part of the work that is only an upper bound. The JSON leaves it out if there is none.
    #[serde(skip_serializing_if = "is_zero")]
    pub bounded_work_ms: u64,
    /// The time spent waiting: for the user, for hooks, or for other calls.
    pub waiting_ms: u64,
    /// The part of the waiting that hooks are known to have taken.
    pub hook_ms: u64,
    /// The part that went to approvals, or to hooks that the log does not name. The JSON leaves it
    /// out if there is none, and the next too.
    #[serde(skip_serializing_if = "is_zero")]
    pub approval_ms: u64,
    /// How many calls had such a wait.
    #[serde(skip_serializing_if = "is_zero")]
    pub approval_calls: u64,
    /// The time handed to subagents.
    pub delegated_ms: u64,
    /// The bytes that the calls added to the model's context.
    pub context_bytes: u64,
    /// The input tokens that the model's later turns spent on reading those again. It is unknown,
    /// and left out of the JSON, where the input records no turns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub carried_tokens: Option<u64>,
    /// What those tokens cost.
    #[serde(flatten, serialize_with = "as_carried")]
    pub carried_cost: Option<Cost>,
    /// How many calls took 0 ms, 1 ms, 2 to 3, 4 to 7, and so on. The JSON leaves it out.
    #[serde(skip)]
    pub calls_by_doubling: Vec<u64>,
}

impl Metrics {
    /// Input and output tokens together, over the calls.
    pub fn tokens_per_call(&self) -> u64 {
        let Stats { input_tokens, output_tokens, calls, .. } = self.stats;
        rounded_quotient(u128::from(input_tokens) + u128::from(output_tokens), calls)
    }

    /// The work that is neither a bound nor past the cap, on which a finding can rest.
    pub(crate) fn sure_work_ms(&self) -> u64 {
        self.ranked_work_ms.min(self.work_ms - self.bounded_work_ms)
    }

    pub(crate) fn of(tally: &Tally, profile: &Profile) -> Self {
        let sums = &profile.sums;
        let durations = profile.durations.sorted(tally.max_duration_ms);
        let [p50_duration_ms, p95_duration_ms, p99_duration_ms] =
            durations.percentiles([50, 95, 99]);
        Self {
            stats: Stats::of(tally),
            timed_calls: tally.timed_calls(),
            p50_duration_ms,
            p95_duration_ms,
            p99_duration_ms,
            work_ms: tally.total_duration_ms - sums.waiting_ms - sums.delegated_ms,
            capped_work_ms: sums.capped_work_ms,
            ranked_work_ms: sums.capped_work_ms + sums.measured_past_cap_ms,
            bounded_work_ms: sums.bounded_work_ms,
            waiting_ms: sums.waiting_ms,
            hook_ms: sums.hook_ms,
            approval_ms: sums.approval_ms,
            approval_calls: sums.approval_calls,
            delegated_ms: sums.delegated_ms,
            context_bytes: sums.context_bytes,
            carried_tokens: sums.carried_tokens,
            carried_cost: sums.carried_cost,
            calls_by_doubling: durations.by_doubling(),
        }
    }
}

/// One tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ToolReport {
    /// The tool's name.
    pub tool: String,
    /// All its calls.
    #[serde(flatten)]
    pub metrics: Metrics,
    /// Those of its calls that have a subtool, ranked as the tools are.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subtools: Vec<SubtoolReport>,
}

/// One subtool of a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SubtoolReport {
    /// Its label.
    pub subtool: String,
    /// Its calls.
    #[serde(flatten)]
    pub metrics: Metrics,
    /// Some of its calls may be missing, since a merged snapshot had too many subtools to keep them all.
    pub lower_bound: bool,
}

/// The turns of one model, with or without a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ModelReport {
    /// The model's name, where the log gives it.
    pub model: Option<String>,
    /// How many turns it answered.
    pub turns: u64,
    /// How many more requests failed. That is unknown if the input has a snapshot that did not keep it.
    pub failed_turns: Option<u64>,
    /// All that it read, the two kinds below included.
    pub input_tokens: u64,
    /// The input that came from the provider's cache.
    pub cache_read_tokens: u64,
    /// The input that was written to that cache.
    pub cache_write_tokens: u64,
    /// All that it wrote.
    pub output_tokens: u64,
    /// How long it took to reply, where the log has the times.
    pub duration_ms: Option<u64>,
    /// The part of that which went to failed requests, and to the pauses before their retries. The JSON
    /// leaves it out if there is none.
    #[serde(skip_serializing_if = "is_zero")]
    pub retry_ms: u64,
    /// What that cost, unless the prices lack the model or its tier is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<Option<Usd>>,
    /// In that case, the least that it can have cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd_at_least: Option<Usd>,
}

impl ModelReport {
    /// What its turns cost, as far as that is known.
    pub fn cost(&self) -> Option<Cost> {
        Cost::of_keys(self.cost_usd, self.cost_usd_at_least)
    }

    /// `bands` are those of the one model.
    pub(crate) fn of(
        model: Option<&str>,
        bands: &Models,
        knows_failures: bool,
        prices: &Prices,
    ) -> Self {
        let TurnTally { turns, failed_turns, usage, duration_ms, retry_ms, .. } = bands.total();
        let cost = bands.cost(prices);
        Self {
            model: model.map(str::to_owned),
            turns,
            failed_turns: knows_failures.then_some(failed_turns),
            input_tokens: usage.input_tokens,
            cache_read_tokens: usage.cache_read_tokens,
            cache_write_tokens: usage.cache_write_tokens,
            output_tokens: usage.output_tokens,
            duration_ms,
            retry_ms,
            cost_usd: Some(cost.exact()),
            cost_usd_at_least: cost.bound(),
        }
    }
}

/// The calls that began in one stretch of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Bucket {
    /// Where the stretch begins.
    pub start_ms: u64,
    /// How long it is.
    pub width_ms: u64,
    /// How many calls began in it.
    pub calls: u64,
    /// How many of them failed.
    pub errors: u64,
}
