//! Sums by a key. Tools, subtools, groups, causes, hooks, tasks, prompts and the reasons for cache breaks
//! are all such tables, and differ only in their key and their sums.

use std::borrow::Cow;
use std::ops::{Index, IndexMut};

use crate::table::Labels;
use crate::table::measures::{Group, Models, Tally};

/// From this many rows, a table grows fourfold.
const LARGE: usize = 1 << 14;

/// The default is the sum of nothing.
pub trait Merge: Default {
    fn merge_later(&mut self, later: Self);
}

/// A key is hashed once, to a *number*, which never changes. The first `CAP` keys get rows of their own, in
/// order of first appearance, and all later ones share the overflow row.
#[derive(Default)]
pub struct GroupBy<T, const CAP: usize = { usize::MAX }> {
    keys: Labels,
    rows: Vec<T>,
    pub overflow: Option<T>,
}

impl<T: Merge, const CAP: usize> GroupBy<T, CAP> {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn key_bytes(&self) -> usize {
        self.keys.bytes()
    }

    pub fn key(&self, number: usize) -> &str {
        self.keys.at(number)
    }

    pub fn find(&self, key: &str) -> Option<usize> {
        self.keys.find(key).map(|label| label.index())
    }

    /// Adds the key if it is new, unless the table is full.
    #[inline]
    pub fn number(&mut self, key: &str) -> Option<usize> {
        if self.rows.len() >= CAP {
            return self.find(key);
        }
        let number = self.keys.intern(key).index();
        if number == self.rows.capacity() && number >= LARGE {
            // Room that is never touched costs nothing, while each copy leaves its old pages behind.
            // Room does count against a limit on addresses, so the last step ends at the cap. A
            // step that would pass half of the cap is the last, since a short one after it would copy
            // nearly every row.
            let room = if 4 * number > CAP / 2 { CAP } else { 4 * number };
            self.rows.reserve_exact(room - number);
        }
        self.rows.resize_with(self.keys.len(), T::default);
        Some(number)
    }

    pub fn row(&mut self, key: &str) -> &mut T {
        match self.number(key) {
            Some(number) => &mut self.rows[number],
            None => self.overflow.get_or_insert_default(),
        }
    }

    /// Yields the rows that have a key.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &T)> {
        self.rows.iter().enumerate().map(|(number, row)| (self.key(number), row))
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.rows.iter_mut().chain(&mut self.overflow)
    }

    /// Makes something of each row, and last of the overflow row, which has no key.
    pub fn map<U>(self, mut make: impl FnMut(Option<&str>, T) -> U) -> Vec<U> {
        let keyed = self.keys.iter().map(Some).zip(self.rows);
        keyed.chain(self.overflow.map(|row| (None, row))).map(|(key, row)| make(key, row)).collect()
    }

    pub fn merge(&mut self, later: Self) {
        self.merge_as(later, |key| key.into());
    }

    /// Merges each of `later`'s rows under another key.
    pub fn merge_as(&mut self, later: Self, rename: impl Fn(&str) -> Cow<'_, str>) {
        later.map(|key, row| match key {
            Some(key) => self.row(&rename(key)).merge_later(row),
            None => self.overflow.get_or_insert_default().merge_later(row),
        });
    }

    /// Rows whose new keys are equal become one.
    pub fn rename(&mut self, rename: impl Fn(&str) -> Cow<'_, str>) {
        if self.keys.iter().any(|key| rename(key) != key) {
            let old = std::mem::take(self);
            self.merge_as(old, rename);
        }
    }
}

impl<T, const CAP: usize> Index<usize> for GroupBy<T, CAP> {
    type Output = T;

    fn index(&self, number: usize) -> &T {
        &self.rows[number]
    }
}

impl<T, const CAP: usize> IndexMut<usize> for GroupBy<T, CAP> {
    fn index_mut(&mut self, number: usize) -> &mut T {
        &mut self.rows[number]
    }
}

impl Merge for Group {
    fn merge_later(&mut self, later: Self) {
        if self.is_empty() { *self = later } else { self.merge(&later) }
    }
}

impl<T: Merge> Merge for Box<T> {
    fn merge_later(&mut self, later: Self) {
        (**self).merge_later(*later);
    }
}

impl Merge for Tally {
    fn merge_later(&mut self, later: Self) {
        self.merge(&later);
    }
}

impl Merge for Models {
    fn merge_later(&mut self, later: Self) {
        self.merge(&later);
    }
}
