//! The measures to which each call adds, beyond the tally that a summary has.

use serde::{Deserialize, Serialize};

use super::histogram::Histogram;
use super::tally::Tally;
use crate::table::prices::{Cost, PricedBatch};
use crate::table::{Extras, Figure, Row, SpentOn, is_default, known_sum};
use crate::table::{Status, cause};

/// Calls the macro `$then` with an entry for each such measure: its name, how it merges and what a call
/// adds; and then its unit, how JSON spells it when it is unknown, and which of the input's gaps bear on it.
/// Snapshots store each under its name.
macro_rules! with_summed_measures {
    ($then:ident) => { $then! { |call|
        /// The tool's own work, with each call capped.
        capped_work_ms: u64 = call.work_ms.min(UNMEASURED_CAP_MS)
            => Duration, Zero, work;
        /// The work past that cap which a log has measured.
        measured_past_cap_ms: u64 = call.measured_work_ms().saturating_sub(UNMEASURED_CAP_MS)
            => Duration, Always, times;
        /// The part of the work that is only an upper bound.
        bounded_work_ms: u64 = call.extras.bounded_work_ms.min(call.work_ms)
            => Duration, Rare, times;
        max_work_ms: Highest = Highest((!call.extras.unknown.duration_ms).then_some(call.work_ms))
            => Duration, Omitted, typical_work;
        waiting_ms: u64 = call.waiting_ms
            => Duration, Zero, waits;
        /// This and the next are parts of the waiting, and do not overlap.
        hook_ms: u64 = call.hook_ms()
            => Duration, Zero, times;
        approval_ms: u64 = call.approval_ms()
            => Duration, Rare, times;
        approval_calls: u64 = (call.approval_ms() > 0).into()
            => Count, Rare, times;
        delegated_ms: u64 = call.row.duration_ms - call.work_ms - call.waiting_ms
            => Duration, Zero, times;
        /// The failed calls that were refused, denied or cancelled, rather than run.
        stopped_calls: u64 = call.is_stopped().into()
            => Count, Rare, as_counted;
        /// This and `carried_calls` say whether the sums that follow them are whole.
        sized_calls: u64 = call.row.context_bytes().is_some().into()
            => Count, Always, sizes;
        context_bytes: u64 = call.row.context_bytes().unwrap_or(0)
            => Bytes, Zero, sizes;
        max_context_bytes: Highest = Highest(call.row.context_bytes())
            => Bytes, Omitted, sizes;
        carried_calls: u64 = call.extras.carried_tokens.is_some().into()
            => Count, Always, carried;
        carried_tokens: Option<u64> = call.extras.carried_tokens
            => Count, Omitted, carried;
        #[serde(rename = "carried_cost")]
        carried_cost_usd: Option<Cost> = call.extras.carried_tokens.and_then(|_| call.batch.carried_cost(call.row))
            => Dollars, Omitted, carried;
    }};
}
pub(super) use with_summed_measures;

/// A log may not mark a wait, so no call counts for more than this in a ranking, unless its work was
/// measured.
pub const UNMEASURED_CAP_MS: u64 = 120_000;

macro_rules! profile {
    (|$call:ident| $($(#[$meta:meta])* $name:ident: $sum:ty = $add:expr => $($rest:ident),*;)*) => {
        #[derive(Clone, Default, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Profile {
            pub durations: Histogram,
            /// The work of each call. There is none for as long as each call's whole duration was work.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub works: Option<Box<Histogram>>,
            $($(#[$meta])* #[serde(skip_serializing_if = "is_default")] pub $name: $sum,)*
        }

        impl Profile {
            pub const SUMS: &[&str] = &[$(stringify!($name)),*];

            /// The call's duration is recorded apart, with those of other calls.
            #[inline(always)]
            pub fn record(&mut self, batch: &PricedBatch<'_>, row: &Row, extras: &Extras<&str>) {
                let $call = Call::new(batch, row, extras);
                $(self.$name.add($add);)*
            }

            pub fn merge(&mut self, other: &Self) {
                if other.works.is_some() || self.works.is_some() {
                    self.works_mut().merge(other.works());
                }
                self.durations.merge(&other.durations);
                $(self.$name.add(other.$name);)*
            }
        }
    };
}
with_summed_measures!(profile);

/// The times of some calls. They have `works` only if those are not their durations.
#[derive(Clone, Copy, Default)]
pub struct Times<'a> {
    pub durations: &'a [u64],
    pub works: Option<&'a [u64]>,
}

impl Profile {
    #[inline]
    pub fn record_times(&mut self, Times { durations, works }: Times<'_>) {
        if works.is_some() || self.works.is_some() {
            self.works_mut().record_all(works.unwrap_or(durations));
        }
        self.durations.record_all(durations);
    }

    pub fn works(&self) -> &Histogram {
        self.works.as_deref().unwrap_or(&self.durations)
    }

    /// Gives equal profiles one stored form.
    pub fn sort(&mut self) {
        self.durations.sort();
        self.works.iter_mut().for_each(|works| works.sort());
    }

    fn works_mut(&mut self) -> &mut Histogram {
        self.works.get_or_insert_with(|| self.durations.clone().into())
    }

    /// Whether calls with this tally could have had it.
    pub fn fits(&self, tally: &Tally) -> bool {
        let not_work_ms = self.waiting_ms.checked_add(self.delegated_ms);
        let Some(work_ms) = not_work_ms.and_then(|ms| tally.total_duration_ms.checked_sub(ms))
        else {
            return false;
        };
        tally.errors.max(tally.untimed_calls).max(self.approval_calls) <= tally.calls
            && self.durations.checked_len() == Some(tally.timed_calls())
            && self.works().checked_len() == Some(tally.timed_calls())
            && self.stopped_calls <= tally.errors
            && self.capped_work_ms <= work_ms
            && self.measured_past_cap_ms <= work_ms - self.capped_work_ms
            && self.bounded_work_ms <= work_ms
            && self.hook_ms <= self.waiting_ms
            && self.approval_ms <= self.waiting_ms - self.hook_ms
    }
}

/// One call, with its time divided.
struct Call<'a> {
    batch: &'a PricedBatch<'a>,
    row: &'a Row,
    extras: &'a Extras<&'a str>,
    work_ms: u64,
    waiting_ms: u64,
}

impl<'a> Call<'a> {
    #[inline(always)]
    fn new(batch: &'a PricedBatch<'a>, row: &'a Row, extras: &'a Extras<&'a str>) -> Self {
        let work_ms = extras.work_within(row.duration_ms);
        let is_delegated = extras.spent_on == Some(SpentOn::Delegated);
        let waiting_ms = if is_delegated { 0 } else { row.duration_ms - work_ms };
        Self { batch, row, extras, work_ms, waiting_ms }
    }

    #[inline(always)]
    fn measured_work_ms(&self) -> u64 {
        let is_measured = self.extras.work_ms.is_some() && self.extras.bounded_work_ms == 0;
        if is_measured { self.work_ms } else { 0 }
    }

    #[inline(always)]
    fn is_stopped(&self) -> bool {
        let Extras { status, stopped_by, error, .. } = *self.extras;
        status == Status::Error && stopped_by.or_else(|| cause::stopped_by(error?)).is_some()
    }

    #[inline(always)]
    fn hook_ms(&self) -> u64 {
        self.extras.hook_ms.min(self.waiting_ms)
    }

    #[inline(always)]
    fn approval_ms(&self) -> u64 {
        self.extras.approval_ms.min(self.waiting_ms - self.hook_ms())
    }
}

/// What a measure keeps. Adding commutes and saturates, and the default adds nothing.
pub trait Sum: Copy + Default {
    fn add(&mut self, more: Self);

    fn figure(self) -> Figure<'static>;
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Highest(pub Option<u64>);

impl Sum for u64 {
    #[inline(always)]
    fn add(&mut self, more: Self) {
        *self = self.saturating_add(more);
    }

    fn figure(self) -> Figure<'static> {
        Figure::exact(self)
    }
}

impl Sum for Option<u64> {
    #[inline(always)]
    fn add(&mut self, more: Self) {
        if more.is_some() {
            *self = known_sum(*self, more);
        }
    }

    fn figure(self) -> Figure<'static> {
        Figure::exact(self)
    }
}

impl Sum for Option<Cost> {
    #[inline(always)]
    fn add(&mut self, more: Self) {
        Cost::merge_some(self, more);
    }

    fn figure(self) -> Figure<'static> {
        self.map(Figure::from).unwrap_or_default()
    }
}

impl Sum for Highest {
    #[inline(always)]
    fn add(&mut self, more: Self) {
        if more.0 > self.0 {
            *self = more;
        }
    }

    fn figure(self) -> Figure<'static> {
        Figure::exact(self.0)
    }
}
