//! The time that hooks took, by their names.

use std::collections::BTreeMap;

use serde::Serialize;

/// The first this many hooks by name are told apart, and the rest share one row.
const MAX_HOOKS: usize = 1000;
/// This name sorts before any other, and so is never the one to go.
const OTHERS: &str = " (the rest)";

/// The runs of one hook whose time is known.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct HookTime {
    /// What it ran on and its program, as in `PreToolUse:Bash (lint.sh)`.
    pub hook: String,
    /// How often it ran.
    pub count: u64,
    /// How long that took.
    pub total_duration_ms: u64,
}

#[derive(Default)]
pub struct Hooks(BTreeMap<String, [u64; 2]>);

impl Hooks {
    pub fn record(&mut self, hook: &str, count: u64, duration_ms: u64) {
        let sums = self.0.entry(hook.to_owned()).or_default();
        *sums = [sums[0].saturating_add(count), sums[1].saturating_add(duration_ms)];
        if self.0.len() > MAX_HOOKS
            && let Some((_, [count, duration_ms])) = self.0.pop_last()
        {
            self.record(OTHERS, count, duration_ms);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (hook, &[count, duration_ms]) in &other.0 {
            self.record(hook, count, duration_ms);
        }
    }

    /// Puts the slowest first.
    pub fn finish(self) -> Vec<HookTime> {
        let row = |(hook, [count, total_duration_ms]): (String, [u64; 2])| HookTime {
            hook,
            count,
            total_duration_ms,
        };
        let mut hooks: Vec<_> = self.0.into_iter().map(row).collect();
        hooks.sort_by_key(|hook| std::cmp::Reverse(hook.total_duration_ms));
        hooks
    }
}
