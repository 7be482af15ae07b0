//! What a report says of its runs.

use serde::Serialize;

use crate::query::fold::{Outcomes, Runs};
use crate::table::{Rate, Reward};

/// How the runs vary: sessions, traces, and the attempts of an evaluation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RunsReport {
    /// How many there are.
    pub count: u64,
    /// The median of the calls in a run.
    pub p50_calls: u64,
    /// Their 95th percentile.
    pub p95_calls: u64,
    /// The median of the failures in a run.
    pub p50_errors: u64,
    /// Their 95th percentile.
    pub p95_errors: u64,
    /// The median of a run's input and output tokens together, among the runs that record any.
    pub p50_tokens: Option<u64>,
    /// Their 95th percentile.
    pub p95_tokens: Option<u64>,
    /// How they ended.
    #[serde(flatten)]
    pub outcomes: RunOutcomes,
}

impl RunsReport {
    pub(crate) fn of(Runs { spreads, outcomes, .. }: &Runs, knows_outcomes: bool) -> Option<Self> {
        let [count, _, with_tokens] =
            spreads.each_ref().map(|(values, _)| values.checked_len().filter(|&len| len > 0));
        let [[p50_calls, p95_calls], [p50_errors, p95_errors], tokens] =
            spreads.each_ref().map(|(values, max)| values.sorted(*max).percentiles([50, 95]));
        let [p50_tokens, p95_tokens] = tokens.map(|tokens| with_tokens.map(|_| tokens));
        Some(Self {
            count: count?,
            p50_calls,
            p95_calls,
            p50_errors,
            p95_errors,
            p50_tokens,
            p95_tokens,
            outcomes: RunOutcomes::of(*outcomes, knows_outcomes),
        })
    }
}

/// How some runs ended. A figure is unknown if no run's log says it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RunOutcomes {
    /// How many ended with an error. A low reward is none.
    pub failed: Option<u64>,
    /// Those over the runs of which that is known.
    pub run_error_rate: Option<Rate>,
    /// How many have a reward of 1 or more.
    pub solved: Option<u64>,
    /// Those over the runs that have a reward.
    pub solve_rate: Option<Rate>,
    /// The mean of those rewards.
    pub mean_reward: Option<Reward>,
    /// Of how many runs it is known whether they failed. The JSON leaves this and the next out.
    #[serde(skip)]
    pub ended: u64,
    /// How many have a reward.
    #[serde(skip)]
    pub rewarded: u64,
}

impl RunOutcomes {
    pub(crate) fn of(outcomes: Outcomes, is_known: bool) -> Self {
        let Outcomes { ended, failed, rewarded, solved, reward_billionths, .. } =
            if is_known { outcomes } else { Outcomes::default() };
        let mean = reward_billionths.checked_div(rewarded.into());
        Self {
            failed: (ended > 0).then_some(failed),
            run_error_rate: (ended > 0).then(|| Rate::new(failed, ended)),
            solved: (rewarded > 0).then_some(solved),
            solve_rate: (rewarded > 0).then(|| Rate::new(solved, rewarded)),
            mean_reward: mean.and_then(|mean| mean.try_into().ok()).map(Reward),
            ended,
            rewarded,
        }
    }
}
