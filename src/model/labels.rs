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
}

#[derive(Default)]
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

    pub fn clear(&mut self) {
        self.ranges.clear();
        self.text.clear();
        self.table.clear();
    }

    pub fn intern(&mut self, new: &str) -> Label {
        let Self { ranges, text, table, hasher } = self;
        let hash = |bytes: &[u8]| {
            let mut hasher = hasher.build_hasher();
            hasher.write(bytes);
            hasher.finish()
        };
        let stored = |label: &Label| &text.as_bytes()[ranges[label.index()].clone()];
        let new_hash = hash(new.as_bytes());
        if let Some(&label) = table.find(new_hash, |label| stored(label) == new.as_bytes()) {
            return label;
        }
        let label = Label(ranges.len() as u32);
        table.insert_unique(new_hash, label, |label| hash(stored(label)));
        ranges.push(text.len()..text.len() + new.len());
        text.push_str(new);
        label
    }

    pub fn intern_some(&mut self, new: Option<&str>) -> Label {
        new.map_or(Label::NONE, |new| self.intern(new))
    }

    #[inline]
    pub fn get(&self, label: Label) -> Option<&str> {
        self.ranges.get(label.index()).map(|range| &self.text[range.clone()])
    }
}

impl std::ops::Index<Label> for Labels {
    type Output = str;

    #[inline]
    fn index(&self, label: Label) -> &str {
        &self.text[self.ranges[label.index()].clone()]
    }
}
