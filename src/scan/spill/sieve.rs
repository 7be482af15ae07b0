//! Finds the records whose keys share their first word. Most share it with none, so a table of bits
//! sifts those out, and only the rest are sorted.

use std::ops::Range;

use serde::Serialize;

use super::records::{self, Records, SortKey};
use super::sorter::{Sorted, Sorter};
use super::spool::Spool;
use crate::error::Result;

const BLOCK_BYTES: usize = 64 << 10;
/// The table has this many slots for each record, so about that share of lone records is sorted too.
const SLOTS_PER_RECORD: usize = 16;
/// That many slots take 16 MiB.
const MAX_SLOTS: usize = 1 << 26;

pub struct Sieve {
    budget_bytes: usize,
    spool: Spool,
    blocks: Vec<Range<u64>>,
    last_block: Records,
    len: usize,
}

impl Sieve {
    pub fn new(budget_bytes: usize) -> Self {
        let (spool, last_block) = (Spool::new(budget_bytes), Records::default());
        Self { budget_bytes, spool, blocks: Vec::new(), last_block, len: 0 }
    }

    #[inline]
    pub fn push(&mut self, key: SortKey, bytes: &[u8]) -> Result<()> {
        self.last_block.push(key, bytes);
        self.count_one()
    }

    pub fn push_value(&mut self, key: SortKey, value: &impl Serialize) -> Result<()> {
        self.last_block.push_value(key, value);
        self.count_one()
    }

    /// Visits every record, in the order in which they were pushed.
    pub fn for_each(&self, mut visit: impl FnMut(SortKey, &[u8]) -> Result<()>) -> Result<()> {
        for block in &self.blocks {
            let block = self.spool.read(block.clone())?;
            records::iter(&block).try_for_each(|(key, bytes)| visit(key, bytes))?;
        }
        self.last_block.iter().try_for_each(|(key, bytes)| visit(key, bytes))
    }

    /// Returns all records that share their first word with another, and a few that do not.
    pub fn sift(self) -> Result<Sorted> {
        let slots = (self.len * SLOTS_PER_RECORD).next_power_of_two().clamp(32, MAX_SLOTS);
        // A slot has two bits, for one record and for more.
        let mut table = vec![0_u64; slots / 32];
        let locate = |[word, ..]: SortKey| {
            // Serials are not spread as hashes are, but the high bits of this product always are.
            let slot = (word.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - slots.ilog2())) as usize;
            (slot / 32, 1_u64 << (slot % 32 * 2))
        };
        self.for_each(|key, _| {
            let (index, once) = locate(key);
            table[index] |= once | (table[index] & once) << 1;
            Ok(())
        })?;
        let mut sorter = Sorter::new(4 * self.budget_bytes);
        self.for_each(|key, bytes| {
            let (index, once) = locate(key);
            if table[index] & once << 1 == 0 { Ok(()) } else { sorter.push(key, bytes) }
        })?;
        sorter.finish()
    }

    #[inline]
    fn count_one(&mut self) -> Result<()> {
        self.len += 1;
        let block = self.last_block.as_bytes();
        if block.len() > BLOCK_BYTES.min(self.budget_bytes) {
            self.blocks.push(self.spool.append(block)?);
            self.last_block.clear();
        }
        Ok(())
    }
}
