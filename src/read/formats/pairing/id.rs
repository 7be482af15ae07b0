//! Ids of calls and turns, kept as hashes because memory grows with their number.

use std::hash::BuildHasher;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::index::EntryIndex;
use crate::table::Usage;

/// An id is 95 bits of hash and a flag. Among a billion ids, the odds of any collision are about 1
/// in 10^11. Archives store ids, so what an id is made from must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id([u32; 3]);

impl Id {
    /// Stands in where a call or a result has no id.
    pub const NONE: Self = Self([0; 3]);

    pub fn of(name: impl AsRef<[u8]>) -> Self {
        Self::NONE.and(name)
    }

    /// Makes the id of a name that a provider gave. Most names are random, but some providers count
    /// by turn or by session (`Bash:0`, `call_0`), or give everything one short name.
    pub fn given(name: &[u8]) -> Self {
        const MIN_RANDOM_BYTES: usize = 16;
        const MAX_COUNTER_DIGITS: usize = 6;
        let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let has_counter = (1..=MAX_COUNTER_DIGITS).contains(&digits)
            && matches!(name[..name.len() - digits], [.., b':' | b'_' | b'-' | b'.']);
        if name.len() < MIN_RANDOM_BYTES || has_counter {
            Self::recurring(name)
        } else {
            Self::of(name)
        }
    }

    /// Makes the id of a name that tells calls apart only together with their starts.
    pub fn recurring(name: &[u8]) -> Self {
        let Self([first, second, last]) = Self::of(name);
        Self([first, second, last | 1])
    }

    /// Makes the id of a request that is known only by the tokens that it used.
    pub fn of_counts(usage: Usage) -> Self {
        Self::of([usage.input_tokens, usage.output_tokens].map(u64::to_le_bytes).as_flattened())
    }

    /// Whether different things are likely to have this id.
    pub fn may_recur(self) -> bool {
        self.0[2] & 1 == 1
    }

    /// The id of something that is known by this id and `more` together.
    pub fn and(self, more: impl AsRef<[u8]>) -> Self {
        let hash = xxh3_128_with_seed(more.as_ref(), self.short());
        Self([hash as u32, (hash >> 32) as u32, ((hash >> 64) as u32 ^ self.0[2]) & !1])
    }

    pub fn with(self, other: Self) -> Self {
        self.and(other.0.map(u32::to_le_bytes).as_flattened())
    }

    /// Returns 64 of its bits.
    pub fn short(self) -> u64 {
        u64::from(self.0[0]) << 32 | u64::from(self.0[1])
    }
}

/// An insertion-ordered map like `IndexMap`, at 12 bytes an entry less: no hash is stored,
/// and an index has 32 bits.
pub struct ById<T, I = usize> {
    pub(super) entries: Vec<(Id, T)>,
    table: HashTable<u32>,
    /// Ids come from outside, so the table's hash is seeded.
    hasher: RandomState,
    index: PhantomData<I>,
}

impl<T, I> Default for ById<T, I> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            table: HashTable::new(),
            hasher: RandomState::default(),
            index: PhantomData,
        }
    }
}

impl<T, I: EntryIndex> ById<T, I> {
    pub(super) fn index_of(&self, id: Id) -> Option<I> {
        // A result mostly follows its call, and the lines of a turn follow each other.
        if self.entries.last().is_some_and(|(last, _)| *last == id) {
            return Some(I::new(self.entries.len() - 1));
        }
        let found = self
            .table
            .find(self.hasher.hash_one(id.short()), |&index| self.entries[index as usize].0 == id);
        found.map(|&index| I::new(index as usize))
    }

    pub(super) fn indexes(&self) -> impl Iterator<Item = I> + use<T, I> {
        (0..self.entries.len()).map(I::new)
    }

    pub fn get(&self, id: Id) -> Option<&T> {
        self.index_of(id).map(|index| &self[index])
    }

    pub fn contains(&self, id: Id) -> bool {
        self.index_of(id).is_some()
    }

    /// Returns the entry's index. If `id` is there already, it keeps its value.
    pub fn insert(&mut self, id: Id, value: T) -> I {
        self.index_of(id).unwrap_or_else(|| self.push(id, value))
    }

    fn push(&mut self, id: Id, value: T) -> I {
        let Self { entries, table, hasher, .. } = self;
        let hash = |&index: &u32| hasher.hash_one(entries[index as usize].0.short());
        // The table's own way to grow reads the entries in random order, and misses the cache for
        // each. It is still needed once some entry has been replaced, and so is not in the table.
        if table.len() == table.capacity() && table.len() == entries.len() {
            *table = HashTable::with_capacity(2 * entries.len().max(7));
            for index in 0..entries.len() as u32 {
                table.insert_unique(hash(&index), index, hash);
            }
        }
        table.insert_unique(hasher.hash_one(id.short()), entries.len() as u32, hash);
        entries.push((id, value));
        I::new(entries.len() - 1)
    }

    /// Adds an entry even if `id` is there already. Lookups then find the new one.
    pub(super) fn insert_again(&mut self, id: Id, value: T) -> I {
        let entries = &self.entries;
        if let Ok(earlier) = self
            .table
            .find_entry(self.hasher.hash_one(id.short()), |&index| entries[index as usize].0 == id)
        {
            earlier.remove();
        }
        self.push(id, value)
    }
}

impl<T, I: EntryIndex> Index<I> for ById<T, I> {
    type Output = T;

    fn index(&self, index: I) -> &T {
        &self.entries[index.get()].1
    }
}

impl<T, I: EntryIndex> IndexMut<I> for ById<T, I> {
    fn index_mut(&mut self, index: I) -> &mut T {
        &mut self.entries[index.get()].1
    }
}
