//! What a report knows about a tool or a subtool beyond its tally.

use serde::{Deserialize, Serialize};

use super::histogram::Histogram;
use crate::model::{Extras, Row, SpentOn};

/// Logs do not mark a wait for approval, so for ranking no call counts for more than two minutes.
const CAP_MS: u64 = 120_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    pub durations: Histogram,
    #[serde(flatten)]
    pub sums: Sums,
}

/// They saturate. Only `context_bytes` can be seen to, since the times are parts of a checked total.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Sums {
    /// The tool's own work, with each call capped.
    pub capped_work_ms: u64,
    pub waiting_ms: u64,
    pub delegated_ms: u64,
    pub context_bytes: u64,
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
        match extras.spent_on {
            None => self.capped_work_ms += row.duration_ms.min(CAP_MS),
            Some(SpentOn::Waiting) => {
                self.waiting_ms = self.waiting_ms.saturating_add(row.duration_ms)
            }
            Some(SpentOn::Delegated) => {
                self.delegated_ms = self.delegated_ms.saturating_add(row.duration_ms)
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.capped_work_ms += other.capped_work_ms;
        self.waiting_ms = self.waiting_ms.saturating_add(other.waiting_ms);
        self.delegated_ms = self.delegated_ms.saturating_add(other.delegated_ms);
        self.context_bytes = self.context_bytes.saturating_add(other.context_bytes);
    }
}
