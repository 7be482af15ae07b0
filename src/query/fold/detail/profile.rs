//! What a report knows about a tool or a subtool beyond its tally.

use super::histogram::Histogram;
use crate::table::prices::Cost;
use crate::table::{Extras, Row, SpentOn, UNMEASURED_CAP_MS, known_sum};

#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub durations: Histogram,
    pub sums: Sums,
}

/// These sums saturate. Only a size can overflow, because each time is part of a total that is checked.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sums {
    /// The tool's own work, with each call capped.
    pub capped_work_ms: u64,
    /// The work past that cap which a log has measured.
    pub measured_past_cap_ms: u64,
    pub bounded_work_ms: u64,
    pub waiting_ms: u64,
    /// These two are parts of the waiting, and do not overlap.
    pub hook_ms: u64,
    pub approval_ms: u64,
    pub approval_calls: u64,
    pub delegated_ms: u64,
    pub context_bytes: u64,
    pub carried_tokens: Option<u64>,
    pub carried_cost: Option<Cost>,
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

        let work_ms = extras.work_within(row.duration_ms);
        self.capped_work_ms += work_ms.min(UNMEASURED_CAP_MS);
        if extras.bounded_work_ms > 0 {
            add(&mut self.bounded_work_ms, extras.bounded_work_ms.min(work_ms));
        } else if extras.work_ms.is_some() {
            add(&mut self.measured_past_cap_ms, work_ms.saturating_sub(UNMEASURED_CAP_MS));
        }

        let rest_ms = row.duration_ms - work_ms;
        if extras.spent_on == Some(SpentOn::Delegated) {
            add(&mut self.delegated_ms, rest_ms);
        } else if rest_ms > 0 {
            let hook_ms = extras.hook_ms.min(rest_ms);
            let approval_ms = extras.approval_ms.min(rest_ms - hook_ms);
            add(&mut self.waiting_ms, rest_ms);
            add(&mut self.hook_ms, hook_ms);
            add(&mut self.approval_ms, approval_ms);
            self.approval_calls += u64::from(approval_ms > 0);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        add(&mut self.capped_work_ms, other.capped_work_ms);
        add(&mut self.measured_past_cap_ms, other.measured_past_cap_ms);
        add(&mut self.bounded_work_ms, other.bounded_work_ms);
        add(&mut self.waiting_ms, other.waiting_ms);
        add(&mut self.hook_ms, other.hook_ms);
        add(&mut self.approval_ms, other.approval_ms);
        add(&mut self.approval_calls, other.approval_calls);
        add(&mut self.delegated_ms, other.delegated_ms);
        add(&mut self.context_bytes, other.context_bytes);
        self.carried_tokens = known_sum(self.carried_tokens, other.carried_tokens);
        Cost::merge_some(&mut self.carried_cost, other.carried_cost);
    }

    /// Whether calls of this many, and of this much time in all, could have had these sums.
    pub fn fits(&self, calls: u64, duration_ms: u64) -> bool {
        let Some(work_ms) =
            duration_ms.checked_sub(self.waiting_ms.saturating_add(self.delegated_ms))
        else {
            return false;
        };
        self.waiting_ms.checked_add(self.delegated_ms).is_some()
            && self.capped_work_ms <= work_ms
            && self.measured_past_cap_ms <= work_ms - self.capped_work_ms
            && self.bounded_work_ms <= work_ms
            && self.hook_ms <= self.waiting_ms
            && self.approval_ms <= self.waiting_ms - self.hook_ms
            && self.approval_calls <= calls
    }
}

#[inline(always)]
fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}
