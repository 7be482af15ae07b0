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
    /// Where each ends in `text`, which is where the next begins.
    ends: Vec<usize>,
    text: String,
    /// Each label has its hash beside it, so that growing the table reads no text.
    table: HashTable<(Label, u32)>,
    /// Texts come from outside, so the hasher is seeded.
    hasher: RandomState,
}

impl Labels {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    #[inline]
    pub fn at(&self, index: usize) -> &str {
        &self[Label(index as u32)]
    }

    pub fn clear(&mut self) {
        self.ends.clear();
        self.text.clear();
        self.table.clear();
    }

    #[inline]
    pub fn find(&self, text: &str) -> Option<Label> {
        self.find_hashed(text, hash(&self.hasher, text))
    }

    pub fn intern(&mut self, new: &str) -> Label {
        let hash = hash(&self.hasher, new);
        self.find_hashed(new, hash).unwrap_or_else(|| {
            let label = self.push(new);
            self.table.insert_unique(widened(hash), (label, hash), |&(_, hash)| widened(hash));
            label
        })
    }

    #[inline]
    fn find_hashed(&self, text: &str, hash: u32) -> Option<Label> {
        let is_it = |&(label, _): &(Label, u32)| {
            self.text.as_bytes()[self.range(label)] == *text.as_bytes()
        };
        self.table.find(widened(hash), is_it).map(|&(label, _)| label)
    }

    #[inline(always)]
    fn range(&self, label: Label) -> Range<usize> {
        self.ends.get(label.index().wrapping_sub(1)).copied().unwrap_or(0)..self.ends[label.index()]
    }

    /// Adds a text that no lookup will find, even if it is there already.
    pub fn push(&mut self, new: &str) -> Label {
        self.text.push_str(new);
        self.ends.push(self.text.len());
        Label(self.ends.len() as u32 - 1)
    }

    /// In the order of their numbers.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.at(index))
    }

    pub fn intern_some(&mut self, new: Option<&str>) -> Label {
        new.map_or(Label::NONE, |new| self.intern(new))
    }

    #[inline]
    pub fn get(&self, label: Label) -> Option<&str> {
        (label.index() < self.len()).then(|| &self[label])
    }
}

#[inline]
fn hash(state: &RandomState, text: &str) -> u32 {
    let mut hasher = state.build_hasher();
    hasher.write(text.as_bytes());
    hasher.finish() as u32
}

/// The table looks at both ends of a hash.
#[inline]
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl std::ops::Index<Label> for Labels {
    type Output = str;

    #[inline]
    fn index(&self, label: Label) -> &str {
        &self.text[self.range(label)]
    }
}
