//! The sums of some calls by a number, worked out on any thread. Subtools and groups both use them.

use crate::table::measures::{Group, Profile, Tally, by_owner};
use crate::table::prices::PricedBatch;
use crate::table::{Extras, Row};

#[derive(Default)]
pub struct CallSums {
    sums: Vec<Sums>,
    /// Each known duration with its number, until they are sorted.
    numbered: Vec<(u32, u64)>,
    /// The same, number after number. Counting them is no more work than merging counts would be.
    durations: Vec<u64>,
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
        Self { sums, numbered, durations: Vec::new() }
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
            self.numbered.push((number as u32, row.duration_ms));
            sums.timed_calls += 1;
        }
    }

    pub fn finish(&mut self) {
        let counts = self.sums.iter().map(|sums| sums.timed_calls);
        self.durations = by_owner(&std::mem::take(&mut self.numbered), counts);
    }

    /// Yields the sums of each number, with its durations.
    pub fn iter(&self) -> impl Iterator<Item = (&Sums, &[u64])> {
        let mut later = &self.durations[..];
        self.sums.iter().map(move |sums| {
            let own;
            (own, later) = later.split_at(sums.timed_calls);
            (sums, own)
        })
    }
}

impl Sums {
    pub fn add_to_profile(&self, profile: &mut Profile, durations: &[u64]) {
        profile.merge(&self.profile);
        profile.durations.record_all(durations);
    }

    pub fn add_to(&self, group: &mut Group, durations: &[u64]) {
        group.tally.merge(&self.tally);
        self.add_to_profile(&mut group.profile, durations);
    }
}
