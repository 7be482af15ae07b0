//! The sums of some calls by a number, worked out on any thread. Subtools and groups both use them.

use crate::table::measures::{Group, Profile, Tally, Times, by_owner};
use crate::table::prices::PricedBatch;
use crate::table::{Extras, Row};

#[derive(Default)]
pub struct CallSums {
    sums: Vec<Sums>,
    /// Each known duration with its number, until they are sorted.
    numbered: Vec<(u32, u64)>,
    /// The same, number after number. Counting them is no more work than merging counts would be.
    durations: Vec<u64>,
    /// The position in `numbered` and the work of each call whose time was not all work.
    waited: Vec<(usize, u64)>,
    /// The work of each call, as in `durations`. It is empty if no call has waited.
    works: Vec<u64>,
}

#[derive(Clone, Default)]
pub struct Sums {
    tally: Tally,
    profile: Profile,
    timed_calls: usize,
}

impl CallSums {
    pub fn with_capacity(numbers: usize, calls: usize) -> Self {
        let (sums, numbered) = (Vec::with_capacity(numbers), Vec::with_capacity(calls));
        Self { sums, numbered, ..Self::default() }
    }

    pub fn make_room_for(&mut self, numbers: usize) {
        self.sums.resize_with(numbers, Sums::default);
    }

    /// The tally of a whole tool is the summary's, and need not be kept again.
    #[inline(always)]
    pub fn record(
        &mut self,
        number: usize,
        (batch, row, extras): (&PricedBatch<'_>, &Row, &Extras<&str>),
        needs_tally: bool,
    ) {
        let sums = &mut self.sums[number];
        if needs_tally {
            sums.tally.merge(&Tally::of(row));
            sums.tally.record_extras(extras);
        }
        sums.profile.record(batch, row, extras);
        if !extras.unknown.duration_ms {
            let work_ms = extras.work_within(row.duration_ms);
            if work_ms != row.duration_ms {
                self.waited.push((self.numbered.len(), work_ms));
            }
            self.numbered.push((number as u32, row.duration_ms));
            sums.timed_calls += 1;
        }
    }

    pub fn finish(&mut self) {
        let counts = self.sums.iter().map(|sums| sums.timed_calls);
        let (mut numbered, waited) =
            (std::mem::take(&mut self.numbered), std::mem::take(&mut self.waited));
        self.durations = by_owner(&numbered, counts.clone());
        if !waited.is_empty() {
            waited.into_iter().for_each(|(position, work_ms)| numbered[position].1 = work_ms);
            self.works = by_owner(&numbered, counts);
        }
    }

    /// Yields the sums of each number, with its times.
    pub fn iter(&self) -> impl Iterator<Item = (&Sums, Times<'_>)> {
        let mut end = 0;
        self.sums.iter().map(move |sums| {
            let range = end..end + sums.timed_calls;
            end = range.end;
            let durations = &self.durations[range.clone()];
            (
                sums,
                Times {
                    durations,
                    works: self.works.get(range).filter(|works| *works != durations),
                },
            )
        })
    }
}

impl Sums {
    pub fn add_to_profile(&self, profile: &mut Profile, times: Times<'_>) {
        profile.merge(&self.profile);
        profile.record_times(times);
    }

    pub fn add_to(&self, group: &mut Group, times: Times<'_>) {
        group.tally.merge(&self.tally);
        self.add_to_profile(&mut group.profile, times);
    }
}
