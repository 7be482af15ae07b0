//! Short texts that repeat, such as the names of tools, each kept once.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// A text's number among its [`Labels`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(u32);

impl Label {
    /// Stands for no text. Unlike an `Option`, it takes no room of its own.
    pub const NONE: Self = Self(u32::MAX);

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// Returns its position in a table whose first entry is for [`Self::NONE`].
    #[inline(always)]
    pub fn slot(self) -> usize {
        self.0.wrapping_add(1) as usize
    }
}

#[derive(Clone, Default)]
pub struct Labels {
    /// Into `text`.
    ranges: Vec<Range<usize>>,
    text: String,
    table: HashTable<Label>,
    /// Texts come from outside, so the hasher is seeded.
    hasher: RandomState,
}

impl Labels {
    pub fn len(&self) -> usize {
        self.ranges.len()
    }

    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    #[inline]
    pub fn at(&self, index: usize) -> &str {
        &self[Label(index as u32)]
    }

    pub fn clear(&mut self) {
        self.ranges.clear();
        self.text.clear();
        self.table.clear();
    }

    #[inline]
    pub fn find(&self, text: &str) -> Option<Label> {
        self.find_hashed(text, hash(&self.hasher, text))
    }

    pub fn intern(&mut self, new: &str) -> Label {
        let new_hash = hash(&self.hasher, new);
        self.find_hashed(new, new_hash).unwrap_or_else(|| {
            let Self { ranges, text, table, hasher } = self;
            let label = Label(ranges.len() as u32);
            let rehash = |label: &Label| hash(hasher, &text[ranges[label.index()].clone()]);
            table.insert_unique(new_hash, label, rehash);
            ranges.push(text.len()..text.len() + new.len());
            text.push_str(new);
            label
        })
    }

    #[inline]
    fn find_hashed(&self, text: &str, hash: u64) -> Option<Label> {
        let stored = |label: &Label| &self.text.as_bytes()[self.ranges[label.index()].clone()];
        self.table.find(hash, |label| stored(label) == text.as_bytes()).copied()
    }

    /// Adds a text that no lookup will find, even if it is there already.
    pub fn push(&mut self, new: &str) -> Label {
        self.ranges.push(self.text.len()..self.text.len() + new.len());
        self.text.push_str(new);
        Label(self.ranges.len() as u32 - 1)
    }

    /// In the order of their numbers.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.ranges.iter().map(|range| &self.text[range.clone()])
    }

    pub fn intern_some(&mut self, new: Option<&str>) -> Label {
        new.map_or(Label::NONE, |new| self.intern(new))
    }

    #[inline]
    pub fn get(&self, label: Label) -> Option<&str> {
        self.ranges.get(label.index()).map(|range| &self.text[range.clone()])
    }
}

#[inline]
fn hash(state: &RandomState, text: &str) -> u64 {
    let mut hasher = state.build_hasher();
    hasher.write(text.as_bytes());
    hasher.finish()
}

impl std::ops::Index<Label> for Labels {
    type Output = str;

    #[inline]
    fn index(&self, label: Label) -> &str {
        &self.text[self.ranges[label.index()].clone()]
    }
}
