//! The counts kept for a tool, and for the trace as a whole.

use serde::{Deserialize, Serialize};

use crate::limits::Limit;
use crate::table::{Extras, Row, Status};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub calls: u64,
    pub errors: u64,
    /// Those whose duration is unknown.
    #[serde(default)]
    pub untimed_calls: u64,
    pub total_duration_ms: u64,
    pub max_duration_ms: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Tally {
    /// One call, without its extras.
    #[inline(always)]
    pub fn of(row: &Row) -> Self {
        Self {
            calls: 1,
            errors: 0,
            untimed_calls: 0,
            total_duration_ms: row.duration_ms,
            max_duration_ms: row.duration_ms,
            input_tokens: row.input_tokens,
            output_tokens: row.output_tokens,
        }
    }

    /// Completes a call that was merged without its extras.
    #[inline(always)]
    pub fn record_extras(&mut self, extras: &Extras<&str>) {
        self.errors += u64::from(extras.status == Status::Error);
        self.untimed_calls += u64::from(extras.unknown.duration_ms);
    }

    pub fn timed_calls(&self) -> u64 {
        self.calls - self.untimed_calls
    }

    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// For a part of the trace. A sum that wraps is never shown, since the whole then fails
    /// `checked_merge`.
    #[inline(always)]
    pub fn merge(&mut self, other: &Self) {
        self.calls += other.calls;
        self.errors += other.errors;
        self.untimed_calls += other.untimed_calls;
        self.total_duration_ms = self.total_duration_ms.wrapping_add(other.total_duration_ms);
        self.max_duration_ms = self.max_duration_ms.max(other.max_duration_ms);
        self.input_tokens = self.input_tokens.wrapping_add(other.input_tokens);
        self.output_tokens = self.output_tokens.wrapping_add(other.output_tokens);
    }

    /// Changes nothing if a total would overflow.
    #[inline(always)]
    pub fn checked_merge(&mut self, other: &Self) -> Result<(), Limit> {
        let check = |left: u64, right, key| left.checked_add(right).ok_or(Limit::Total(key));
        check(self.calls, other.calls, "total_events")?;
        check(self.total_duration_ms, other.total_duration_ms, "total_duration_ms")?;
        check(self.input_tokens, other.input_tokens, "total_input_tokens")?;
        check(self.output_tokens, other.output_tokens, "total_output_tokens")?;
        self.merge(other);
        Ok(())
    }
}
