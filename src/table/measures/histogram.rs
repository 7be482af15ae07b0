//! Durations, in a form that merges exactly and answers percentiles within 1%.
//!
//! The first 256 are kept as they are, so a rarely called tool is cheap and its percentiles are
//! exact. Past that they are counted in buckets: one for each value below 128, then 64 for each
//! doubling. A bucket is at most 1/64 as wide as its values, so its middle is within 0.8% of them.

use serde::{Deserialize, Serialize};

const MAX_EXACT: usize = 256;
const SUB_BUCKET_BITS: u32 = 6;
const BUCKETS: usize = bucket_of(u64::MAX) + 1;

/// Which form it has depends only on the count, so not on how it was merged.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Histogram {
    Exact(Vec<u64>),
    Buckets { min: u64, counts: Vec<u64> },
}

impl Default for Histogram {
    fn default() -> Self {
        Self::Exact(Vec::new())
    }
}

impl Histogram {
    #[inline]
    pub fn record_all(&mut self, values: &[u64]) {
        if let Self::Exact(exact) = self
            && exact.len() + values.len() <= MAX_EXACT
        {
            return exact.extend_from_slice(values);
        }
        let mut values = values.iter().copied();
        while let Some(value) = self.count_until_misfit(&mut values) {
            self.grow_and_record(value);
        }
    }

    /// Returns the first value that has no bucket yet.
    #[inline]
    fn count_until_misfit(&mut self, values: &mut impl Iterator<Item = u64>) -> Option<u64> {
        let Self::Buckets { min, counts } = self else { return values.next() };
        let (counts, mut least) = (&mut counts[..], *min);
        let misfit = values.find(|&value| {
            least = least.min(value);
            counts.get_mut(bucket_of(value)).map(|count| *count += 1).is_none()
        });
        *min = least;
        misfit
    }

    #[cold]
    fn grow_and_record(&mut self, value: u64) {
        match self {
            Self::Exact(values) if values.len() < MAX_EXACT => values.push(value),
            _ => {
                self.buckets(bucket_of(value) + 1, value)[bucket_of(value)] += 1;
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        match other {
            Self::Exact(values) => self.record_all(values),
            Self::Buckets { min, counts } => {
                let mine = self.buckets(counts.len(), *min);
                mine.iter_mut().zip(counts).for_each(|(mine, more)| *mine += more);
            }
        }
    }

    /// Changes to buckets, at least `len` of them, with a minimum no larger than `at_most`.
    fn buckets(&mut self, len: usize, at_most: u64) -> &mut [u64] {
        if let Self::Exact(values) = self {
            let values = Self::Exact(std::mem::take(values));
            *self = Self::Buckets { min: u64::MAX, counts: Vec::new() };
            self.merge(&values);
        }
        let Self::Buckets { min, counts } = self else { unreachable!("changed just above") };
        *min = at_most.min(*min);
        counts.resize(counts.len().max(len), 0);
        counts
    }

    /// How many values there are, or `None` if this is no histogram that `record_all` could have made.
    pub fn checked_len(&self) -> Option<u64> {
        match self {
            Self::Exact(values) => (values.len() <= MAX_EXACT).then_some(values.len() as u64),
            Self::Buckets { counts, .. } if counts.len() > BUCKETS => None,
            Self::Buckets { counts, .. } => {
                counts.iter().try_fold(0, |sum: u64, &count| sum.checked_add(count))
            }
        }
    }

    /// The order of exact values depends on where chunks ended, and no snapshot may.
    pub fn sort(&mut self) {
        if let Self::Exact(values) = self {
            values.sort_unstable();
        }
    }

    /// Returns a nearest-rank percentile. `max` is the largest value recorded.
    pub fn percentile(&self, percent: u64, max: u64) -> Option<u64> {
        let len = self.checked_len().filter(|&len| len > 0)?;
        let rank = len / 100 * percent + (len % 100 * percent).div_ceil(100);
        if let Self::Exact(values) = self {
            return Some(max.min(*values.clone().select_nth_unstable(rank as usize - 1).1));
        }
        let mut seen = 0;
        let reached = self.counts(max).find(|&(_, count)| {
            seen += count;
            seen >= rank
        });
        Some(reached.filter(|_| rank < len).map_or(max, |(value, _)| value))
    }

    /// How many values have each number of significant bits: 0, 1, 2 to 3, 4 to 7 and so on.
    pub fn by_doubling(&self, max: u64) -> Vec<u64> {
        let bits = |value: u64| (u64::BITS - value.leading_zeros()) as usize;
        let mut counts = vec![0; bits(max) + 1];
        self.counts(max).for_each(|(value, count)| counts[bits(value)] += count);
        counts
    }

    /// Yields values, none above `max`, each with the count that it stands for.
    fn counts(&self, max: u64) -> impl Iterator<Item = (u64, u64)> {
        let (exact, min, counts) = match self {
            Self::Exact(values) => (&values[..], 0, &[][..]),
            Self::Buckets { min, counts } => (&[][..], *min, &counts[..]),
        };
        let bucket = move |(bucket, &count)| (middle_of(bucket).max(min).min(max), count);
        let buckets = counts.iter().enumerate().map(bucket);
        exact.iter().map(move |&value| (value.min(max), 1)).chain(buckets)
    }
}

/// Sorts values by their owner's number, so that the ordered thread can keep to one histogram at a
/// time. `counts` says how many each owner has.
pub fn by_owner(values: &[(u32, u64)], counts: impl Iterator<Item = usize>) -> Vec<u64> {
    let starts = counts.scan(0, |len, count| Some(std::mem::replace(len, *len + count)));
    let (mut next, mut sorted): (Vec<_>, _) = (starts.collect(), vec![0; values.len()]);
    for &(owner, value) in values {
        sorted[next[owner as usize]] = value;
        next[owner as usize] += 1;
    }
    sorted
}

#[inline(always)]
const fn bucket_of(value: u64) -> usize {
    let shift = (value | 1 << SUB_BUCKET_BITS).ilog2() - SUB_BUCKET_BITS;
    ((shift as usize) << SUB_BUCKET_BITS) + (value >> shift) as usize
}

fn middle_of(bucket: usize) -> u64 {
    let shift = (bucket >> SUB_BUCKET_BITS).saturating_sub(1);
    let lowest = ((bucket - (shift << SUB_BUCKET_BITS)) as u64) << shift;
    lowest + (1 << shift >> 1)
}
