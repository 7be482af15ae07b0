//! A figure before and after, and whether the difference is more than chance.

use serde::Serialize;

use super::Metrics;
use crate::model::Rate;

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

    /// Returns the largest of the tool's changes, each as a share of the larger of its two values.
    /// A change in the error rate that is noise counts as none.
    pub(super) fn size(&self) -> f64 {
        let rate =
            |rate: Rate| u64::from(rate.ten_thousandths()) * u64::from(!self.error_rate_is_noise);
        let error_rate =
            Change { base: rate(self.error_rate.base), new: rate(self.error_rate.new) };
        let is_timed = self.timed_calls.base > 0 && self.timed_calls.new > 0;
        let time = |change| if is_timed { change } else { Change { base: 0, new: 0 } };
        [
            self.calls,
            error_rate,
            time(self.p50_duration_ms),
            time(self.p95_duration_ms),
            self.tokens_per_call,
        ]
        .map(|Change { base, new }| base.abs_diff(new) as f64 / base.max(new).max(1) as f64)
        .into_iter()
        .fold(0.0, f64::max)
    }
}

/// Pearson's chi-squared test, with Yates's correction to keep it cautious at small counts.
pub(super) fn is_significant(errors: Change<u64>, calls: Change<u64>) -> bool {
    let [base_errors, new_errors, base_calls, new_calls] =
        [errors.base, errors.new, calls.base, calls.new].map(|count| count as f64);
    let (all, failed) = (base_calls + new_calls, base_errors + new_errors);
    let excess = ((base_errors * new_calls - new_errors * base_calls).abs() - all / 2.0).max(0.0);
    all * excess * excess > SIGNIFICANT * base_calls * new_calls * failed * (all - failed)
}
