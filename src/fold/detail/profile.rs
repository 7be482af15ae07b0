//! What a report knows about a tool or a subtool beyond its tally.

use serde::{Deserialize, Serialize};

use super::Streak;
use super::histogram::Histogram;
use crate::model::SpentOn;

/// Logs do not mark a wait for approval, so for ranking no call counts for more than two minutes.
const CAP_MS: u64 = 120_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    pub durations: Histogram,
    /// The tool's own work, with each call capped.
    pub capped_work_ms: u64,
    pub waiting_ms: u64,
    pub delegated_ms: u64,
    /// Saturates, since a hint is never an error.
    pub context_bytes: u64,
    /// The failures since the last success in the current file.
    #[serde(skip)]
    pub streak: Option<Box<Streak>>,
}

impl Profile {
    #[inline(always)]
    pub fn record(&mut self, duration_ms: u64, spent_on: Option<SpentOn>, context_bytes: u64) {
        self.durations.record(duration_ms);
        self.context_bytes = self.context_bytes.saturating_add(context_bytes);
        match spent_on {
            None => self.capped_work_ms += duration_ms.min(CAP_MS),
            Some(SpentOn::Waiting) => self.waiting_ms += duration_ms,
            Some(SpentOn::Delegated) => self.delegated_ms += duration_ms,
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.durations.merge(&other.durations);
        self.capped_work_ms += other.capped_work_ms;
        self.waiting_ms += other.waiting_ms;
        self.delegated_ms += other.delegated_ms;
        self.context_bytes = self.context_bytes.saturating_add(other.context_bytes);
    }
}
