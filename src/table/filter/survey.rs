//! What the input has of all that a filter asks about, so that a note can say why it keeps nothing.

use super::{Filter, Sieve};
use crate::error::Result;
use crate::table::prices::PricedBatch;
use crate::table::{Key, Period, Subject, units};

#[derive(Clone, Copy, Default)]
pub struct Survey {
    /// When the rows began, and whether any lay within the filter's window of time.
    pub period: Period,
    has_row_in_time: bool,
    /// The calls that a limit of time has dropped for lack of a start.
    pub undated_calls: u64,
    /// Whether a log that flags no failures has a row within the filter's times and sessions.
    has_row_without_flags: bool,
    /// A bit for each of the filter's [doubtful keys](Filter::doubtful_keys) that anything had.
    keys_found: u64,
}

impl Survey {
    /// It stands for a survey that was not made, and so misses no key.
    pub fn with_all_keys() -> Self {
        Self { keys_found: u64::MAX, ..Self::default() }
    }

    pub fn record<'a, Subjects: Iterator<Item = Subject<'a>>>(
        &mut self,
        filter: &Filter,
        batch: &PricedBatch<'_>,
        subjects: impl Fn() -> Subjects,
    ) -> Result<()> {
        if filter.has_times() {
            if !self.has_row_in_time {
                let window = filter.narrowed_to(Key::is_of_calendar);
                let mut window = Sieve::new(&window, batch);
                self.has_row_in_time = subjects().any(|subject| window.keeps(subject));
            }
            for Subject { at_ms, call, .. } in subjects() {
                if let Some(first_ms) = at_ms.filter(|_| self.period.is_empty()) {
                    filter.check_times(first_ms)?;
                }
                self.period.merge(Period::at(at_ms, None));
                self.undated_calls +=
                    u64::from(call.is_some() && at_ms.is_none() && !filter.keeps_time(None));
            }
        }
        if batch.heading.may_lack_errors && !self.has_row_without_flags {
            let reach = reach_of(filter);
            let mut reach = Sieve::new(&reach, batch);
            self.has_row_without_flags = subjects().any(|subject| reach.keeps(subject));
        }
        for (index, key) in filter.doubtful_keys().enumerate() {
            let has_it = |subject| key.value(subject, batch, &filter.zone).is_some();
            if self.keys_found >> index & 1 == 0 && subjects().any(has_it) {
                self.keys_found |= 1 << index;
            }
        }
        Ok(())
    }

    pub fn merge(&mut self, other: Self) {
        self.period.merge(other.period);
        self.has_row_in_time |= other.has_row_in_time;
        self.has_row_without_flags |= other.has_row_without_flags;
        self.undated_calls += other.undated_calls;
        self.keys_found |= other.keys_found;
    }

    /// Whether the filter leaves out every log that flags no failures, so that the counts are no mere bounds.
    pub fn avoids_logs_without_flags(self, filter: &Filter) -> bool {
        !self.has_row_without_flags && !reach_of(filter).keeps_all()
    }

    pub fn missing_keys(self, filter: &Filter) -> impl Iterator<Item = &Key> {
        let keys = filter.doubtful_keys().enumerate();
        keys.filter(move |(index, _)| self.keys_found >> index & 1 == 0).map(|(_, key)| key)
    }

    pub fn note_on_window(self, filter: &Filter) -> Option<String> {
        (!self.period.is_empty() && !self.has_row_in_time).then(|| {
            let [first, last] = [self.period.earliest_start_ms, self.period.latest_finish_ms]
                .map(|ms| units::time(ms, 0, &filter.zone));
            format!(
                "the window of time is empty; the input covers {first} to {last} ({})",
                filter.zone
            )
        })
    }
}

/// Returns the tests of times and sessions. Unlike a test of the status, they cannot miss a call for lack of a flag.
fn reach_of(filter: &Filter) -> Filter {
    filter.narrowed_to(|key| key.name == "session")
}
