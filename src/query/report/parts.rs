//! The smaller parts of a report, which are worked out from its groups.

use std::cmp::Reverse;

use serde::{Serialize, Serializer};

use super::measured::Measured;
use crate::query::fold::{MAX_BUCKETS, Timeline};
use crate::query::group_by::GroupBy;
use crate::query::record::{all_shown, record, shown};
use crate::query::rows::HookTime;
use crate::table::measures::{Histogram, Models};
use crate::table::prices::{Bill, Cost, CostSource, Prices, Usd, cost_of_missing};

/// The parts of a trace's time. They do not overlap, but turns and calls that ran side by side each
/// count in full. Time that was handed to a subagent is that of the subagent's own turns and calls.
#[derive(Clone, Serialize)]
pub struct TimeSplit {
    /// The turns that models answered, if their time is known.
    pub model_ms: Option<u64>,
    /// The tools' work, if any call has a duration.
    pub tool_ms: Option<u64>,
    /// Hooks, within calls and outside them.
    pub hook_ms: u64,
    /// Requests that failed, and the pauses before their retries.
    pub retry_ms: u64,
    /// The calls' waiting, without the hooks.
    pub waiting_ms: u64,
    /// Those of the last three that are 0 only because the input records no such times.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<&'static str>,
}

record! {
    /// A command, or a tool without subtools, whose calls waited for approvals or for unnamed hooks.
    pub struct Approval {
        tool: String => Name, Null;
        subtool: Option<String> => Name, Null;
        approval_calls: u64 => Count, Null;
        approval_ms: u64 => Duration, Null;
    }
}

record! {
    /// Some turns that sent again what the turn before them had left in the provider's cache.
    pub struct CacheLoss {
        /// The reason that the provider gave, or else `model_changed`, `pause` or `unknown`. A total has none.
        reason: Option<String> => Name, Omitted;
        count: u64 => Count, Null;
        lost_tokens: u64 => Count, Null;
        /// What was paid for those, less the price of reading them from the cache.
        cost_usd: Cost => Dollars, Null;
    }
}

record! {
    /// What all turns cost. No cost applies if the input records no turns and the prices are the built-in ones.
    pub struct Total {
        cost_usd: Option<Cost> => Dollars, Omitted;
        unlogged_cost_usd: Option<Usd> => Dollars, Rare;
    }
}

record! {
    /// The parts of that cost: at the built-in prices, at the user's, and as the logs state it.
    pub struct CostSources {
        list_usd: Usd => Dollars, Null;
        prices_usd: Usd => Dollars, Null;
        stated_usd: Usd => Dollars, Null;
    }
}

record! {
    /// What the turns of one day cost. Those without a date have no day.
    pub struct DayCost {
        day: Option<String> => Name, Null;
        cost_usd: Cost => Dollars, Null;
    }
}

record! {
    pub struct ProjectCost {
        project: Option<String> => Path, Null;
        cost_usd: Cost => Dollars, Null;
    }
}

impl From<Bill> for CostSources {
    fn from(bill: Bill) -> Self {
        let [list_usd, prices_usd, stated_usd] =
            [CostSource::List, CostSource::Given, CostSource::Stated].map(|it| bill.part(it));
        Self { list_usd, prices_usd, stated_usd }
    }
}

#[derive(Clone, Serialize)]
pub struct CacheBreaks {
    #[serde(flatten, serialize_with = "shown")]
    pub total: CacheLoss,
    /// The costliest comes first.
    #[serde(serialize_with = "all_shown")]
    pub by_reason: Vec<CacheLoss>,
}

/// How the runs vary, and how they ended. The tokens are of the runs that record any.
#[derive(Clone, Serialize)]
pub struct RunSpread {
    pub count: u64,
    pub p50_calls: u64,
    pub p95_calls: u64,
    pub p50_errors: u64,
    pub p95_errors: u64,
    /// These repeat those two where some results have no flag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p50_errors_at_least: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p95_errors_at_least: Option<u64>,
    pub p50_tokens: Option<u64>,
    pub p95_tokens: Option<u64>,
    #[serde(flatten)]
    pub outcomes: Measured,
}

/// The calls that began in one stretch of time.
#[derive(Clone, Copy, Serialize)]
pub struct Bucket {
    pub start_ms: u64,
    pub width_ms: u64,
    pub calls: u64,
    pub errors: u64,
}

/// Writes buckets whose calls are requests to models.
pub fn of_requests<S: Serializer>(buckets: &[Bucket], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Requests {
        start_ms: u64,
        width_ms: u64,
        turns: u64,
        failed_turns: u64,
    }
    serializer.collect_seq(buckets.iter().map(|&Bucket { start_ms, width_ms, calls, errors }| {
        Requests { start_ms, width_ms, turns: calls - errors, failed_turns: errors }
    }))
}

impl Bucket {
    pub(super) fn all_of(timeline: &Timeline) -> Vec<Self> {
        let width_ms = timeline.width_ms;
        timeline
            .iter()
            .map(|(start_ms, [calls, errors])| Self { start_ms, width_ms, calls, errors })
            .collect()
    }

    /// Returns a timeline on the first wider grid that needs at most `max_buckets`, or two.
    pub fn coarse(buckets: &[Self], max_buckets: usize) -> Vec<Self> {
        let Some(&Self { start_ms, width_ms, .. }) = buckets.first() else { return Vec::new() };
        let buckets = buckets.iter().map(|bucket| [bucket.calls, bucket.errors]).collect();
        let mut timeline = Timeline { start_ms, width_ms, buckets };
        timeline.coarsen(MAX_BUCKETS.min(max_buckets as u64));
        Self::all_of(&timeline)
    }
}

impl TimeSplit {
    pub(super) fn of(all: &Measured, knows_turns: bool, hooks: &[HookTime]) -> Self {
        let turns = Some(all.models.total()).filter(|_| knows_turns).unwrap_or_default();
        let named_hooks_ms =
            hooks.iter().map(|hook| hook.total_duration_ms).fold(0, u64::saturating_add);
        let is_unknown =
            |&name: &&str| !all.get(name).is_known() && (name != "hook_ms" || named_hooks_ms == 0);
        Self {
            unknown: ["hook_ms", "retry_ms", "waiting_ms"].into_iter().filter(is_unknown).collect(),
            model_ms: turns.duration_ms.map(|ms| ms.saturating_sub(turns.retry_ms)),
            tool_ms: (all.tally.timed_calls() > 0).then_some(all.work_ms()),
            // Our own events name no hooks, and neither does a report on some of a log's calls.
            hook_ms: named_hooks_ms.max(all.profile.hook_ms),
            retry_ms: turns.retry_ms,
            waiting_ms: all.profile.waiting_ms - all.profile.hook_ms,
        }
    }

    pub fn total_ms(&self) -> u64 {
        let parts =
            [self.model_ms.unwrap_or(0), self.tool_ms.unwrap_or(0), self.hook_ms, self.retry_ms];
        parts.into_iter().fold(self.waiting_ms, u64::saturating_add)
    }
}

impl Approval {
    /// Puts first those that waited most often.
    pub(super) fn all_of(tools: &[Measured]) -> Vec<Self> {
        let mut approvals = Vec::new();
        for tool in tools.iter().filter(|tool| tool.profile.approval_calls > 0) {
            let of = |row: &Measured, subtool: Option<&str>| Self {
                tool: tool.name().to_owned(),
                subtool: subtool.map(str::to_owned),
                approval_calls: row.profile.approval_calls,
                approval_ms: row.profile.approval_ms,
            };
            let mut rest = of(tool, None);
            for part in &tool.parts {
                rest.approval_calls =
                    rest.approval_calls.saturating_sub(part.profile.approval_calls);
                rest.approval_ms = rest.approval_ms.saturating_sub(part.profile.approval_ms);
            }
            let parts = tool.parts.iter().map(|part| of(part, Some(part.name())));
            approvals.extend(parts.chain([rest]).filter(|it| it.approval_calls > 0));
        }
        approvals.sort_by_key(|approval| Reverse((approval.approval_calls, approval.approval_ms)));
        approvals
    }
}

impl CacheBreaks {
    pub(super) fn of(breaks: GroupBy<Models>, prices: &Prices) -> Self {
        let loss = |reason: Option<&str>, models: &Models| CacheLoss {
            reason: reason.map(str::to_owned),
            count: models.total().turns,
            lost_tokens: models.total().usage.input_tokens,
            cost_usd: models.cost_by(prices, cost_of_missing),
        };
        let (mut by_reason, mut total) =
            (breaks.map(|reason, it| loss(reason, &it)), CacheLoss::default());
        for loss in &by_reason {
            total.count = total.count.saturating_add(loss.count);
            total.lost_tokens = total.lost_tokens.saturating_add(loss.lost_tokens);
            total.cost_usd.merge(loss.cost_usd);
        }
        by_reason.sort_by_cached_key(|it| {
            (Reverse((it.cost_usd.at_least, it.lost_tokens)), it.reason.clone())
        });
        Self { total, by_reason }
    }
}

impl RunSpread {
    pub(super) fn of(spreads: &[(Histogram, u64); 3], outcomes: Measured) -> Option<Self> {
        let [calls, errors, tokens] =
            spreads.each_ref().map(|(values, max)| [50, 95].map(|it| values.percentile(it, *max)));
        Some(Self {
            count: outcomes.runs,
            p50_calls: calls[0]?,
            p95_calls: calls[1]?,
            p50_errors: errors[0]?,
            p95_errors: errors[1]?,
            p50_errors_at_least: errors[0].filter(|_| outcomes.layout.gaps.lacks_flags),
            p95_errors_at_least: errors[1].filter(|_| outcomes.layout.gaps.lacks_flags),
            p50_tokens: tokens[0],
            p95_tokens: tokens[1],
            outcomes,
        })
    }
}
