//! Calls and failures over time, in a bounded number of buckets.
//!
//! Buckets start at multiples of their width, and each width divides the next. So widening merges
//! whole buckets, and the final grid depends only on the earliest and the latest start.

use serde::{Deserialize, Serialize};

pub const MAX_BUCKETS: u64 = 120;

const SECOND: u64 = 1000;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;
/// After the last, they double.
const WIDTHS_MS: [u64; 19] = [
    1,
    5,
    10,
    50,
    100,
    500,
    SECOND,
    5 * SECOND,
    10 * SECOND,
    30 * SECOND,
    MINUTE,
    5 * MINUTE,
    10 * MINUTE,
    30 * MINUTE,
    HOUR,
    3 * HOUR,
    6 * HOUR,
    12 * HOUR,
    24 * HOUR,
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timeline {
    pub start_ms: u64,
    pub width_ms: u64,
    /// Calls, and failures among them. The first and the last are never empty.
    pub buckets: Vec<[u64; 2]>,
}

impl Default for Timeline {
    fn default() -> Self {
        Self { start_ms: 0, width_ms: 1, buckets: Vec::new() }
    }
}

impl Timeline {
    /// Counts calls, each a start and whether it failed, in buckets no narrower than `min_width_ms`.
    pub fn of(calls: impl Iterator<Item = (u64, bool)> + Clone, min_width_ms: u64) -> Self {
        let mut timeline = Self::default();
        let starts = calls.clone().map(|(at_ms, _)| (at_ms, at_ms));
        let bounds = starts.reduce(|(first, last), (at_ms, _)| (first.min(at_ms), last.max(at_ms)));
        let Some((first_ms, last_ms)) = bounds else { return timeline };
        timeline.regrid(first_ms, last_ms, min_width_ms, MAX_BUCKETS);
        // Neighbours mostly share a bucket, which spares a division.
        let (mut bucket_ms, mut counts) = (timeline.start_ms, [0; 2]);
        for (at_ms, failed) in calls {
            // A time before the bucket wraps to one far past it.
            if at_ms.wrapping_sub(bucket_ms) >= timeline.width_ms {
                timeline.add(bucket_ms, std::mem::take(&mut counts));
                bucket_ms = at_ms - at_ms % timeline.width_ms;
            }
            counts = [counts[0] + 1, counts[1] + u64::from(failed)];
        }
        timeline.add(bucket_ms, counts);
        timeline
    }

    /// `at_ms` must be on the grid.
    fn add(&mut self, at_ms: u64, [calls, errors]: [u64; 2]) {
        let bucket = &mut self.buckets[((at_ms - self.start_ms) / self.width_ms) as usize];
        *bucket = [bucket[0] + calls, bucket[1] + errors];
    }

    pub fn merge(&mut self, other: &Self) {
        let Some(theirs) = other.bounds() else { return };
        let mine = self.bounds().unwrap_or(theirs);
        self.regrid(
            mine.0.min(theirs.0),
            mine.1.max(theirs.1),
            self.width_ms.max(other.width_ms),
            MAX_BUCKETS,
        );
        other.iter().for_each(|(at_ms, counts)| self.add(at_ms, counts));
    }

    /// Widens the buckets until there are at most `max_buckets`, or two.
    pub fn coarsen(&mut self, max_buckets: u64) {
        if let Some((first_ms, last_ms)) = self.bounds() {
            self.regrid(first_ms, last_ms, self.width_ms, max_buckets.max(2));
        }
    }

    /// Each bucket's start and counts.
    pub fn iter(&self) -> impl Iterator<Item = (u64, [u64; 2])> {
        (0..)
            .zip(&self.buckets)
            .map(|(index, &counts)| (self.start_ms + index * self.width_ms, counts))
    }

    /// The number of calls, or `None` if this is no timeline that `record` could have made.
    pub fn checked_calls(&self) -> Option<u64> {
        let len = self.buckets.len() as u64;
        let last_ms =
            self.width_ms.checked_mul(len.saturating_sub(1))?.checked_add(self.start_ms)?;
        let is_on_grid = widths().any(|width| width == self.width_ms)
            && self.start_ms.is_multiple_of(self.width_ms);
        (is_on_grid && len <= MAX_BUCKETS && last_ms <= crate::limits::NUMBER).then_some(())?;
        self.buckets.iter().try_fold(0, |sum: u64, &[calls, errors]| {
            sum.checked_add(calls).filter(|_| errors <= calls)
        })
    }

    /// The starts of the first and the last bucket.
    fn bounds(&self) -> Option<(u64, u64)> {
        let last = self.buckets.len().checked_sub(1)? as u64;
        Some((self.start_ms, self.start_ms + last * self.width_ms))
    }

    fn regrid(&mut self, first_ms: u64, last_ms: u64, min_width_ms: u64, max_buckets: u64) {
        let len = |width: u64| last_ms / width - first_ms / width + 1;
        let width_ms = widths()
            .find(|&width| width >= min_width_ms && len(width) <= max_buckets)
            .expect("the widest bucket holds any time");
        if (width_ms, first_ms / width_ms * width_ms) == (self.width_ms, self.start_ms) {
            return self.buckets.resize(len(width_ms) as usize, [0; 2]);
        }
        let buckets = vec![[0; 2]; len(width_ms) as usize];
        let old = std::mem::replace(
            self,
            Self { start_ms: first_ms / width_ms * width_ms, width_ms, buckets },
        );
        old.iter().for_each(|(at_ms, counts)| self.add(at_ms, counts));
    }
}

fn widths() -> impl Iterator<Item = u64> {
    WIDTHS_MS
        .into_iter()
        .chain(std::iter::successors(Some(48 * HOUR), |width| width.checked_mul(2)))
}
