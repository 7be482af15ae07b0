//! The sums of what a log has beside its calls and runs. A partial and the whole fold have the same.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::spending::Spending;
use super::timeline::Timeline;
use crate::query::group_by::{GroupBy, Merge};
use crate::query::rows::HookTime;
use crate::table::measures::{Models, TurnTally};
use crate::table::prices::PricedBatch;
use crate::table::secrets::{Mask, masked};
use crate::table::{Context, Turn};

/// The first this many hooks are told apart, and the rest share one row.
const MAX_HOOKS: usize = 1000;
const OTHER_HOOKS: &str = " (the rest)";
/// Of the servers on offer, this many are kept: the first by name.
const MAX_SERVERS: usize = 1000;

#[derive(Default)]
pub struct OfTurns {
    pub models: Models,
    pub context: Context,
    pub spending: Spending,
    /// Its calls are requests to models.
    pub timeline: Timeline,
    /// By reason. Each break counts as a turn, whose usage is the tokens that it lost, so any table can price them.
    pub cache_breaks: GroupBy<Models>,
    hooks: GroupBy<HookTime, MAX_HOOKS>,
    pub offered_servers: BTreeSet<Box<str>>,
}

impl OfTurns {
    pub fn of(batch: &PricedBatch<'_>, turns: &[Turn]) -> Self {
        let requests = turns.iter().filter(|turn| !turn.is_total);
        let timeline =
            Timeline::of(requests.filter_map(|turn| Some((turn.at_ms?, turn.error.is_some()))), 1);
        let mut sums = Self { spending: Spending::of(batch, turns), timeline, ..Self::default() };
        turns.iter().for_each(|turn| sums.record(batch, turn));
        sums
    }

    fn record(&mut self, batch: &PricedBatch<'_>, turn: &Turn) {
        self.models.record_turn(batch, turn);
        self.context.merge(turn.context);
        if let Some(found) = turn.cache_break {
            let (usage, inputs) =
                (turn.lost_usage(found.lost_tokens), [turn.usage.input_tokens; 2]);
            let tally = TurnTally { turns: 1, usage, inputs: Some(inputs), ..TurnTally::default() };
            let model = batch.part(turn.scope, "model");
            self.cache_breaks.row(&batch.texts[found.reason]).record(model, tally, batch.prices);
        }
    }

    pub fn record_hook(&mut self, hook: &str, count: u64, total_duration_ms: u64) {
        let row = match hook {
            OTHER_HOOKS => self.hooks.overflow.get_or_insert_default(),
            _ => self.hooks.row(hook),
        };
        row.merge_later(HookTime { count, total_duration_ms, ..HookTime::default() });
    }

    pub fn merge(&mut self, later: Self) {
        self.models.merge(&later.models);
        self.context.merge(later.context);
        self.spending.merge(later.spending);
        self.timeline.merge(&later.timeline);
        self.cache_breaks.merge(later.cache_breaks);
        self.hooks.merge(later.hooks);
        self.offered_servers.extend(later.offered_servers);
        while self.offered_servers.len() > MAX_SERVERS {
            self.offered_servers.pop_last();
        }
    }

    /// Puts the slowest first.
    pub fn take_hooks(&mut self) -> Vec<HookTime> {
        let named =
            |hook: Option<&str>, row| HookTime { hook: hook.unwrap_or(OTHER_HOOKS).into(), ..row };
        let mut hooks = std::mem::take(&mut self.hooks).map(named);
        hooks.sort_by_cached_key(|row| (Reverse(row.total_duration_ms), row.hook.clone()));
        hooks
    }
}

impl Mask for OfTurns {
    fn mask(&mut self) {
        self.cache_breaks.rows_mut().chain([&mut self.models]).for_each(Mask::mask);
        self.hooks.rename(masked);
        self.spending.mask();
        self.offered_servers =
            self.offered_servers.iter().map(|name| masked(name).into()).collect();
    }
}

impl Merge for HookTime {
    fn merge_later(&mut self, later: Self) {
        self.count = self.count.saturating_add(later.count);
        self.total_duration_ms = self.total_duration_ms.saturating_add(later.total_duration_ms);
    }
}
