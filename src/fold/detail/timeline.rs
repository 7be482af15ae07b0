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
    #[inline(always)]
    pub fn record(&mut self, at_ms: u64, counts: [u64; 2]) {
        // A time before the start wraps to one far past the end.
        let index = at_ms.wrapping_sub(self.start_ms) / self.width_ms;
        let bucket = match self.buckets.get_mut(index as usize) {
            Some(bucket) if index < MAX_BUCKETS => bucket,
            _ => self.extend_to(at_ms),
        };
        *bucket = [bucket[0] + counts[0], bucket[1] + counts[1]];
    }

    #[cold]
    fn extend_to(&mut self, at_ms: u64) -> &mut [u64; 2] {
        let (first_ms, last_ms) = self.bounds().unwrap_or((at_ms, at_ms));
        self.regrid(first_ms.min(at_ms), last_ms.max(at_ms), self.width_ms, MAX_BUCKETS);
        &mut self.buckets[((at_ms - self.start_ms) / self.width_ms) as usize]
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
        other.iter().for_each(|(at_ms, counts)| self.record(at_ms, counts));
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
        let buckets = vec![[0; 2]; len(width_ms) as usize];
        let old = std::mem::replace(
            self,
            Self { start_ms: first_ms / width_ms * width_ms, width_ms, buckets },
        );
        old.iter().for_each(|(at_ms, counts)| self.record(at_ms, counts));
    }
}

fn widths() -> impl Iterator<Item = u64> {
    WIDTHS_MS
        .into_iter()
        .chain(std::iter::successors(Some(48 * HOUR), |width| width.checked_mul(2)))
}
