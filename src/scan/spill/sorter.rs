//! Sorts any number of records in bounded memory.
//!
//! ```text
//!  push ─► memory ── past the budget ──► a sorted section of a spool
//!            └──────────── finish ─────► the records in order, merged from all sections
//! ```
//!
//! Records with equal keys keep the order in which they were pushed, so the budget changes no result.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use super::records::{self, HEAD_BYTES, Records, SortKey, parse_head};
use super::spool::{Section, Spool, spill_error};
use crate::error::Result;

const BUFFER_BYTES: usize = 32 << 10;

/// Records in memory, each with its key and its place among their bytes.
#[derive(Default)]
pub struct Held {
    records: Records,
    index: Vec<(SortKey, usize)>,
}

impl Held {
    fn weight(&self) -> usize {
        size_of_val(&*self.index) + self.records.as_bytes().len()
    }

    /// Returns the whole record that begins at `start`.
    fn record_at(&self, start: usize) -> &[u8] {
        let rest = &self.records.as_bytes()[start..];
        let len = records::iter(rest).next().map_or(0, |(_, bytes)| bytes.len());
        &rest[..HEAD_BYTES + len]
    }
}

pub struct Sorter {
    budget_bytes: usize,
    held: Held,
    spool: Spool,
    sections: Vec<Range<u64>>,
}

impl Sorter {
    pub fn new(budget_bytes: usize) -> Self {
        let spool = Spool::new(budget_bytes.min(4 * BUFFER_BYTES));
        Self { budget_bytes, held: Held::default(), spool, sections: Vec::new() }
    }

    pub fn push(&mut self, key: SortKey, bytes: &[u8]) -> Result<()> {
        if self.held.weight() > self.budget_bytes {
            self.spill()?;
        }
        self.held.index.push((key, self.held.records.as_bytes().len()));
        self.held.records.push(key, bytes);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Sorted> {
        if self.sections.is_empty() {
            self.held.index.sort_unstable();
            return Ok(Sorted::Held { held: self.held, next: 0 });
        }
        self.spill()?;
        let spool = Arc::new(self.spool);
        let mut merge = Merge { readers: Vec::new(), heads: BinaryHeap::new(), buffer: Vec::new() };
        for (number, range) in self.sections.into_iter().enumerate() {
            let section = Section::new(spool.clone(), range);
            merge.readers.push(BufReader::with_capacity(BUFFER_BYTES, section));
            merge.read_head(number).map_err(spill_error)?;
        }
        Ok(Sorted::Spilled(merge))
    }

    fn spill(&mut self) -> Result<()> {
        let start = self.spool.end();
        self.held.index.sort_unstable();
        for &(_, start) in &self.held.index {
            self.spool.append(self.held.record_at(start))?;
        }
        self.sections.push(start..self.spool.end());
        self.held.index.clear();
        self.held.records.clear();
        Ok(())
    }
}

pub enum Sorted {
    Held { held: Held, next: usize },
    Spilled(Merge),
}

impl Sorted {
    /// Returns the key of the next record.
    #[inline]
    pub fn peek(&self) -> Option<SortKey> {
        match self {
            Self::Held { held, next } => held.index.get(*next).map(|(key, _)| *key),
            Self::Spilled(merge) => merge.heads.peek().map(|Reverse(head)| head.key),
        }
    }

    /// Moves the next record to `group`, with all others whose keys begin with the same `words`.
    /// Returns whether there was one.
    pub fn take_group(&mut self, words: usize, group: &mut Records) -> Result<bool> {
        let Some(first) = self.peek() else { return Ok(false) };
        while self.peek().is_some_and(|key| key[..words] == first[..words]) {
            match self {
                Self::Held { held, next } => {
                    group.extend(held.record_at(held.index[*next].1));
                    *next += 1;
                }
                Self::Spilled(merge) => merge.take(group).map_err(spill_error)?,
            }
        }
        // The last group may be a very large one, which should not be held twice.
        if self.peek().is_none() {
            *self = Self::Held { held: Held::default(), next: 0 };
        }
        Ok(true)
    }
}

pub struct Merge {
    readers: Vec<BufReader<Section<Arc<Spool>>>>,
    /// The next record of each section that has one. Its bytes are still unread.
    heads: BinaryHeap<Reverse<Head>>,
    buffer: Vec<u8>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Head {
    key: SortKey,
    section: usize,
    len: usize,
}

impl Merge {
    fn take(&mut self, group: &mut Records) -> io::Result<()> {
        let Some(Reverse(Head { key, section, len })) = self.heads.pop() else { return Ok(()) };
        self.buffer.resize(len, 0);
        self.readers[section].read_exact(&mut self.buffer)?;
        group.push(key, &self.buffer);
        self.read_head(section)
    }

    fn read_head(&mut self, section: usize) -> io::Result<()> {
        let reader = &mut self.readers[section];
        if reader.fill_buf()?.is_empty() {
            return Ok(());
        }
        let mut head = [0; HEAD_BYTES];
        reader.read_exact(&mut head)?;
        let (key, len) = parse_head(&head);
        self.heads.push(Reverse(Head { key, section, len }));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_budget_gives_the_order_of_a_stable_sort() {
        let pushed: Vec<_> =
            (0..500_u64).map(|value| ([value * 37 % 11, value % 3, 0], value)).collect();
        let mut expected = pushed.clone();
        expected.sort_by_key(|&(key, _)| key);
        for budget_bytes in [0, 300, usize::MAX] {
            let mut sorter = Sorter::new(budget_bytes);
            for (key, value) in &pushed {
                sorter.push(*key, &value.to_le_bytes()).unwrap();
            }
            let (mut sorted, mut all, mut groups) =
                (sorter.finish().unwrap(), Records::default(), 0);
            while sorted.take_group(1, &mut all).unwrap() {
                groups += 1;
            }
            let found: Vec<_> = all
                .iter()
                .map(|(key, bytes)| (key, u64::from_le_bytes(bytes.try_into().unwrap())))
                .collect();
            assert_eq!((found, groups), (expected.clone(), 11), "{budget_bytes}");
        }
    }
}
