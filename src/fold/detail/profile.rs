//! What a report knows about a tool or a subtool beyond its tally.

use super::histogram::Histogram;
use crate::model::{Extras, Row, SpentOn, known_sum};

/// Logs do not mark a wait for approval, so for ranking no call counts for more than two minutes.
const CAP_MS: u64 = 120_000;

#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub durations: Histogram,
    pub sums: Sums,
}

/// They saturate. Only sizes can be seen to, since the times are parts of a checked total.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sums {
    /// The tool's own work, with each call capped.
    pub capped_work_ms: u64,
    pub waiting_ms: u64,
    pub delegated_ms: u64,
    pub context_bytes: u64,
    pub carried_tokens: Option<u64>,
}

impl Profile {
    pub fn merge(&mut self, other: &Self) {
        self.durations.merge(&other.durations);
        self.sums.merge(&other.sums);
    }
}

impl Sums {
    #[inline(always)]
    pub fn record(&mut self, row: &Row, extras: &Extras<&str>) {
        self.context_bytes = self.context_bytes.saturating_add(row.context_bytes().unwrap_or(0));
        self.carried_tokens = known_sum(self.carried_tokens, extras.carried_tokens);
        let unstated_ms = if extras.spent_on.is_some() { 0 } else { row.duration_ms };
        let work_ms = extras.work_ms.map_or(unstated_ms, |work_ms| work_ms.min(row.duration_ms));
        self.capped_work_ms += work_ms.min(CAP_MS);
        let rest_ms = match extras.spent_on {
            None | Some(SpentOn::Waiting) => &mut self.waiting_ms,
            Some(SpentOn::Delegated) => &mut self.delegated_ms,
        };
        *rest_ms = rest_ms.saturating_add(row.duration_ms - work_ms);
    }

    pub fn merge(&mut self, other: &Self) {
        self.capped_work_ms += other.capped_work_ms;
        self.waiting_ms = self.waiting_ms.saturating_add(other.waiting_ms);
        self.delegated_ms = self.delegated_ms.saturating_add(other.delegated_ms);
        self.context_bytes = self.context_bytes.saturating_add(other.context_bytes);
        self.carried_tokens = known_sum(self.carried_tokens, other.carried_tokens);
    }
}
