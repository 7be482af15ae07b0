//! A figure before and after, and whether the difference is more than chance.

use serde::Serialize;

use super::Metrics;
use crate::table::Rate;
use crate::table::units::share;

/// The chi-squared value, at one degree of freedom, that chance exceeds one time in twenty.
const SIGNIFICANT: f64 = 3.841;

/// A value as it is in each of two traces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Change<T> {
    /// The value in the base trace.
    pub base: T,
    /// The value in the new trace.
    pub new: T,
}

impl<T> Change<T> {
    pub(crate) fn map<U>(self, of: impl Fn(T) -> U) -> Change<U> {
        Change { base: of(self.base), new: of(self.new) }
    }
}

impl<T> Change<Option<T>> {
    pub(crate) fn both(self) -> Option<Change<T>> {
        Some(Change { base: self.base?, new: self.new? })
    }
}

/// One tool, in both traces.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ToolChange {
    /// The tool's name; none for all calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// How often the tool was called.
    pub calls: Change<u64>,
    /// How many of its calls failed.
    pub errors: Change<u64>,
    /// The share of its calls that failed.
    pub error_rate: Change<Rate>,
    /// The error rate changed, but by no more than chance would explain at these call counts.
    pub error_rate_is_noise: bool,
    /// How many of its calls have a known duration. With none, the percentiles mean nothing.
    pub timed_calls: Change<u64>,
    /// The median duration.
    pub p50_duration_ms: Change<u64>,
    /// The 95th percentile of the durations.
    pub p95_duration_ms: Change<u64>,
    /// Input and output tokens, per call.
    pub tokens_per_call: Change<u64>,
}

impl ToolChange {
    pub(super) fn new(tool: Option<String>, base: &Metrics, new: &Metrics) -> Self {
        let change = |of: fn(&Metrics) -> u64| Change { base: of(base), new: of(new) };
        let error_rate = Change { base: base.stats.error_rate, new: new.stats.error_rate };
        let calls = change(|metrics| metrics.stats.calls);
        let errors = change(|metrics| metrics.stats.errors);
        Self {
            tool,
            calls,
            errors,
            error_rate,
            error_rate_is_noise: error_rate.base != error_rate.new
                && !is_significant(errors, calls),
            timed_calls: change(|metrics| metrics.timed_calls),
            p50_duration_ms: change(|metrics| metrics.p50_duration_ms),
            p95_duration_ms: change(|metrics| metrics.p95_duration_ms),
            tokens_per_call: change(Metrics::tokens_per_call),
        }
    }

    /// Returns how much the tool's change matters to the whole: the most by which it has moved the new
    /// trace's failures, time or tokens, or by which its share of the calls has changed. `own` are its
    /// metrics, and `all` those of all calls.
    pub(super) fn effect(&self, own: Change<&Metrics>, all: Change<&Metrics>) -> f64 {
        let moved = |amount: fn(&Metrics) -> u64, calls: fn(&Metrics) -> u64| {
            let whole = amount(all.base).max(amount(all.new));
            share(excess(own.map(amount), own.map(calls)).unsigned_abs(), whole)
        };
        let calls = |of: &Metrics| of.stats.calls;
        let of_calls =
            share(calls(own.base), calls(all.base)) - share(calls(own.new), calls(all.new));
        let effects = [
            if self.error_rate_is_noise { 0.0 } else { moved(|of| of.stats.errors, calls) },
            moved(|of| of.work_ms, |of| of.timed_calls),
            moved(|of| of.stats.input_tokens.saturating_add(of.stats.output_tokens), calls),
        ];
        effects.into_iter().fold(of_calls.abs(), f64::max)
    }
}

/// Returns how far the new `amount` is from what the base's amount for each call would give.
pub(super) fn excess(amount: Change<u64>, calls: Change<u64>) -> i64 {
    let expected = amount.base as f64 * calls.new as f64 / calls.base as f64;
    if calls.base == 0 { 0 } else { (amount.new as f64 - expected).round() as i64 }
}

/// Pearson's chi-squared test, with Yates's correction to keep it cautious at small counts.
pub(super) fn is_significant(errors: Change<u64>, calls: Change<u64>) -> bool {
    let [base_errors, new_errors, base_calls, new_calls] =
        [errors.base, errors.new, calls.base, calls.new].map(|count| count as f64);
    let (all, failed) = (base_calls + new_calls, base_errors + new_errors);
    let excess = ((base_errors * new_calls - new_errors * base_calls).abs() - all / 2.0).max(0.0);
    all * excess * excess > SIGNIFICANT * base_calls * new_calls * failed * (all - failed)
}
