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

/// A page of text is set aside at this size, since doubling it needs three times its room.
const PAGE_BYTES: usize = 8 << 20;

#[derive(Clone, Default)]
pub struct Labels {
    /// Where each ends among all the bytes, which is where the next begins.
    ends: Vec<usize>,
    /// The latest page, which is nearly always the only one.
    text: String,
    bytes_before: usize,
    /// Each earlier page, after the number of bytes before it.
    full_pages: Vec<(usize, String)>,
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
        self.bytes_before + self.text.len()
    }

    #[inline]
    pub fn at(&self, index: usize) -> &str {
        &self[Label(index as u32)]
    }

    pub fn clear(&mut self) {
        self.ends.clear();
        self.text.clear();
        self.bytes_before = 0;
        self.full_pages.clear();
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
            let (page, range) = self.locate(label);
            page.as_bytes()[range] == *text.as_bytes()
        };
        self.table.find(widened(hash), is_it).map(|&(label, _)| label)
    }

    #[inline(always)]
    fn locate(&self, label: Label) -> (&str, Range<usize>) {
        let start = self.ends.get(label.index().wrapping_sub(1)).copied().unwrap_or(0);
        let (before, page) = if start >= self.bytes_before {
            (self.bytes_before, self.text.as_str())
        } else {
            self.full_page_at(start)
        };
        (page, start - before..self.ends[label.index()] - before)
    }

    #[cold]
    fn full_page_at(&self, byte: usize) -> (usize, &str) {
        let after = self.full_pages.partition_point(|&(before, _)| before <= byte);
        let (before, page) = &self.full_pages[after - 1];
        (*before, page)
    }

    #[cold]
    fn turn_page(&mut self) {
        let before = self.bytes_before;
        self.bytes_before = self.bytes();
        let page = std::mem::replace(&mut self.text, String::with_capacity(PAGE_BYTES));
        self.full_pages.push((before, page));
    }

    /// Adds a text that no lookup will find, even if it is there already.
    pub fn push(&mut self, new: &str) -> Label {
        if self.text.len() + new.len() > self.text.capacity().max(PAGE_BYTES) {
            self.turn_page();
        }
        self.text.push_str(new);
        self.ends.push(self.bytes());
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
        let (page, range) = self.locate(label);
        &page[range]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_are_found_on_every_page() {
        let sizes = [PAGE_BYTES + 1, 1, PAGE_BYTES - 1, 0, 2, PAGE_BYTES, 3];
        let texts = sizes.map(|size| "x".repeat(size));
        let mut labels = Labels::default();
        let numbers = texts.each_ref().map(|text| labels.intern(text));
        assert!(labels.full_pages.len() > 2);
        assert_eq!(texts.each_ref().map(|text| labels.intern(text)), numbers);
        assert!(labels.iter().eq(texts.iter().map(String::as_str)));
        assert_eq!(labels.bytes(), sizes.iter().sum::<usize>());
    }
}
