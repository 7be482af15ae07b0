//! The highest of something. Of equals, the earlier wins, so merging in order is exact.

use std::cmp::Reverse;

pub const KEPT: usize = 100;

pub struct Top<T> {
    /// Unsorted, and up to twice as many as are kept, so that sorting is rare.
    items: Vec<T>,
    len: usize,
    rank: fn(&T) -> u128,
    /// Nothing below this can be among the highest.
    floor: u128,
}

impl<T> Top<T> {
    pub fn by(rank: fn(&T) -> u128) -> Self {
        Self::of_len(KEPT, rank)
    }

    pub fn of_len(len: usize, rank: fn(&T) -> u128) -> Self {
        Self { items: Vec::new(), len, rank, floor: 0 }
    }

    /// Lets a caller skip building an item that would be dropped.
    #[inline(always)]
    pub fn admits(&self, rank: u128) -> bool {
        rank >= self.floor
    }

    pub fn floor(&self) -> u64 {
        self.floor.try_into().unwrap_or(u64::MAX)
    }

    pub fn record(&mut self, item: T) {
        if self.admits((self.rank)(&item)) {
            self.items.push(item);
            if self.items.len() / 2 == self.len {
                self.sort();
                self.floor = (self.rank)(&self.items[self.len - 1]).saturating_add(1);
            }
        }
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.items.iter_mut()
    }

    pub fn merge(&mut self, other: Self) {
        other.finish().into_iter().for_each(|item| self.record(item));
    }

    /// Highest first.
    pub fn finish(mut self) -> Vec<T> {
        self.sort();
        self.items
    }

    fn sort(&mut self) {
        self.items.sort_by_key(|item| Reverse((self.rank)(item)));
        self.items.truncate(self.len);
    }
}

/// Keeps the `len` highest of some rows' numbers, which stay in order.
pub fn keep_highest<Rank: Ord>(rows: &mut Vec<usize>, len: usize, rank: impl Fn(usize) -> Rank) {
    if rows.len() > len {
        rows.select_nth_unstable_by_key(len, |&row| (Reverse(rank(row)), row));
        rows.truncate(len);
        rows.sort_unstable();
    }
}
