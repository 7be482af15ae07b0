//! The list of failed calls. It is printed only once the whole trace has proved valid, and has no
//! bound, so past a megabyte it waits in a temporary file.

use std::borrow::Cow;
use std::ops::Range;

use crate::error::Result;
use crate::scan::spill::Spool;

const IN_MEMORY_BYTES: usize = 1 << 20;
const BLOCK_BYTES: usize = 64 << 10;
/// Stands for the length of a message that the call did not have.
const NO_MESSAGE: u32 = u32::MAX;

pub struct Failures {
    spool: Spool,
    /// Where each full block is in the spool, with the number of failures before it.
    blocks: Vec<(Range<u64>, u64)>,
    /// The block that follows those, likewise.
    latest: FailureBlock,
    before_latest: u64,
    len: u64,
    max_len: u64,
}

#[derive(Clone, Copy)]
pub struct StoredFailure<'a> {
    pub index: u64,
    pub slot: usize,
    /// UTF-8.
    pub message: Option<&'a [u8]>,
}

/// For each failure: its index (8 bytes), its tool (4), its message's length (4), and the message.
#[derive(Default)]
pub struct FailureBlock(Vec<u8>);

impl FailureBlock {
    #[inline]
    pub fn push(&mut self, index: u64, tool: u32, message: Option<impl AsRef<[u8]>>) {
        let message = message.as_ref().map(AsRef::as_ref);
        let len = message.map_or(NO_MESSAGE, |message| message.len() as u32);
        let header = u128::from(index) | u128::from(tool) << 64 | u128::from(len) << 96;
        self.0.extend_from_slice(&header.to_le_bytes());
        self.0.extend_from_slice(message.unwrap_or_default());
    }

    pub fn iter(&self) -> impl Iterator<Item = StoredFailure<'_>> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let header;
            (header, rest) = rest.split_first_chunk()?;
            let header = u128::from_le_bytes(*header);
            let len = Some((header >> 96) as u32).filter(|&len| len != NO_MESSAGE);
            let message = len.and_then(|len| rest.split_off(..len as usize));
            Some(StoredFailure {
                index: header as u64,
                slot: (header >> 64) as u32 as usize,
                message,
            })
        })
    }
}

impl<'a> StoredFailure<'a> {
    pub fn text(&self) -> Option<Cow<'a, str>> {
        self.message.map(String::from_utf8_lossy)
    }
}

impl Failures {
    pub fn new() -> Self {
        let (spool, latest) = (Spool::new(IN_MEMORY_BYTES), FailureBlock::default());
        Self { spool, blocks: Vec::new(), before_latest: 0, latest, len: 0, max_len: u64::MAX }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn room(&self) -> u64 {
        self.max_len - self.len
    }

    /// Takes no more failures once the list has `max_len`.
    pub fn shorten(&mut self, max_len: u64) {
        self.max_len = self.max_len.min(max_len);
        self.len = self.len.min(max_len);
    }

    #[inline]
    pub fn record(&mut self, index: u64, slot: usize, message: Option<&[u8]>) -> Result<()> {
        if self.len == self.max_len {
            return Ok(());
        }
        self.latest.push(index, slot as u32, message);
        self.len += 1;
        if self.latest.0.len() >= BLOCK_BYTES {
            let before = std::mem::replace(&mut self.before_latest, self.len);
            self.blocks.push((self.spool.append(&self.latest.0)?, before));
            self.latest.0.clear();
        }
        Ok(())
    }

    /// Adds the failures of a later list, whose calls follow `calls_before` and whose tools have other slots.
    pub fn append(&mut self, later: &Self, calls_before: u64, slots: &[usize]) -> Result<()> {
        later.for_each(|it| self.record(calls_before + it.index, slots[it.slot], it.message))
    }

    /// Gives each failure the slot that `slots` has at its old one.
    pub fn move_to_slots(&mut self, slots: &[usize]) -> Result<()> {
        let old = std::mem::replace(self, Self { max_len: self.max_len, ..Self::new() });
        self.append(&old, 0, slots)
    }

    pub fn for_each(&self, mut take: impl FnMut(StoredFailure<'_>) -> Result<()>) -> Result<()> {
        self.blocks().try_for_each(|block| {
            block.and_then(|(block, len)| block.iter().take(len).try_for_each(&mut take))
        })
    }

    /// Yields each block, with how many of its failures are still in the list.
    pub fn blocks(&self) -> impl Iterator<Item = Result<(FailureBlock, usize)>> {
        let full =
            self.blocks.iter().map(|(bytes, before)| (self.spool.read(bytes.clone()), *before));
        let all = full.chain([(Ok(Cow::from(&self.latest.0)), self.before_latest)]);
        all.map_while(|(bytes, before)| {
            let left = self.len.checked_sub(before)?.try_into().unwrap_or(usize::MAX);
            Some(bytes.map(|bytes| (FailureBlock(bytes.into_owned()), left)))
        })
    }
}
