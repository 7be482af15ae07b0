//! A stretch of time.

use serde::{Deserialize, Serialize};

use super::Row;

/// From the earliest known start to the latest known finish.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Period {
    pub earliest_start_ms: u64,
    pub latest_finish_ms: u64,
}

impl Default for Period {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl Period {
    pub const EMPTY: Self = Self { earliest_start_ms: u64::MAX, latest_finish_ms: 0 };

    #[inline(always)]
    pub fn of(row: &Row) -> Self {
        let latest_finish_ms = row.started_at_ms + row.duration_ms;
        Self { earliest_start_ms: row.started_at_ms, latest_finish_ms }
    }

    #[inline(always)]
    pub fn merge(&mut self, other: Self) {
        self.earliest_start_ms = self.earliest_start_ms.min(other.earliest_start_ms);
        self.latest_finish_ms = self.latest_finish_ms.max(other.latest_finish_ms);
    }

    /// A period without a start is empty, and one without a duration is an instant.
    pub fn at(at_ms: Option<u64>, duration_ms: Option<u64>) -> Self {
        at_ms.map_or(Self::EMPTY, |at_ms| Self {
            earliest_start_ms: at_ms,
            latest_finish_ms: at_ms.saturating_add(duration_ms.unwrap_or(0)),
        })
    }

    pub fn is_empty(self) -> bool {
        self.earliest_start_ms > self.latest_finish_ms
    }

    pub fn len_ms(self) -> u64 {
        self.latest_finish_ms.saturating_sub(self.earliest_start_ms)
    }
}
