//! The part of a stream that is in memory, and where in the stream it lies.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use crate::error::Place;

pub struct Window {
    bytes: Vec<u8>,
    /// The first unread byte. Those before it stay until `release`, so a reader can step back.
    at: usize,
    /// The stream offset of `bytes[0]`.
    start: u64,
    lines: LineCounter,
}

impl Window {
    pub fn new() -> Self {
        Self { bytes: Vec::new(), at: 0, start: 0, lines: LineCounter::new(Place::START) }
    }

    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.at..]
    }

    /// The stream offset of the first unread byte.
    pub fn offset(&self) -> u64 {
        self.start + self.at as u64
    }

    /// The stream offset after the last byte.
    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    pub fn place(&mut self) -> Place {
        let byte = self.offset();
        Place { line: self.lines.line_at(byte, &self.bytes, self.start), byte }
    }

    pub fn advance(&mut self, len: usize) {
        self.at += len;
    }

    /// As `advance`, for a reader that has counted the line feeds itself.
    pub fn advance_over(&mut self, len: usize, line_feeds: u64) {
        let Place { line, byte } = self.place();
        self.at += len;
        self.lines = LineCounter::new(Place { line: line + line_feeds, byte: byte + len as u64 });
    }

    /// The bytes from a stream offset on, if that has not been released.
    pub fn since(&self, offset: u64) -> Option<&[u8]> {
        self.bytes.get(usize::try_from(offset.checked_sub(self.start)?).ok()?..)
    }

    /// Moves to a stream offset, if that has not been released.
    pub fn seek(&mut self, offset: u64) -> Option<()> {
        self.at = self.bytes.len() - self.since(offset)?.len();
        Some(())
    }

    pub fn append(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// Lets go of what was read before a stream offset. It waits until that frees as much as it
    /// has to move, which keeps the copying linear.
    pub fn release(&mut self, offset: u64) {
        let len = offset.saturating_sub(self.start).min(self.at as u64) as usize;
        if len >= self.bytes.len() - len {
            let new_start = self.start + len as u64;
            self.lines.line_at(new_start.max(self.lines.known.byte), &self.bytes, self.start);
            self.bytes.drain(..len);
            self.at -= len;
            self.start += len as u64;
        }
    }

    /// Passes over a stretch of the stream that was read elsewhere. The window then ends there.
    pub fn jump(&mut self, len: usize, line_feeds: u64) {
        let Place { line, byte } = self.place();
        self.bytes.clear();
        self.at = 0;
        self.start = byte + len as u64;
        self.lines = LineCounter::new(Place { line: line + line_feeds, byte: self.start });
    }
}

/// Finds lines by counting from the last place it was asked about, forward or back.
struct LineCounter {
    known: Place,
}

impl LineCounter {
    pub fn new(known: Place) -> Self {
        Self { known }
    }

    /// `text` begins at the stream offset `start`, and holds both `byte` and the last place.
    pub fn line_at(&mut self, byte: u64, text: &[u8], start: u64) -> u64 {
        let (from, to) = ((self.known.byte - start) as usize, (byte - start) as usize);
        let line = if from <= to {
            self.known.line + count_line_feeds(&text[from..to])
        } else {
            self.known.line - count_line_feeds(&text[to..from])
        };
        self.known = Place { line, byte };
        line
    }
}

/// Counts the line feeds before any point of a text, without going through all of it again.
#[derive(Default)]
pub struct LineIndex {
    before_block: Vec<u64>,
}

impl LineIndex {
    const BLOCK_BYTES: usize = 2 << 10;

    pub fn rebuild(&mut self, text: &[u8]) {
        self.before_block.clear();
        self.before_block.push(0);
        let mut count = 0;
        self.before_block.extend(text.chunks_exact(Self::BLOCK_BYTES).map(|block| {
            count += count_line_feeds(block);
            count
        }));
    }

    /// `text` is what the index was built from.
    pub fn line_feeds(&self, text: &[u8], within: Range<usize>) -> u64 {
        let before = |at: usize| {
            let block = at / Self::BLOCK_BYTES;
            self.before_block[block] + count_line_feeds(&text[block * Self::BLOCK_BYTES..at])
        };
        before(within.end) - before(within.start)
    }
}

/// Every byte of the input comes through here, and `memchr` has no 64-byte route.
pub fn count_line_feeds(bytes: &[u8]) -> u64 {
    #[inline(always)]
    fn count<S: Simd>(simd: S, blocks: &[[u8; 64]]) -> u64 {
        let mut count = 0;
        for block in blocks {
            let line_feeds = u8x64::load_array_ref(simd, block).simd_eq(b'\n').to_bitmask();
            count += u64::from(line_feeds.count_ones());
        }
        count
    }
    let (blocks, rest) = bytes.as_chunks();
    let in_rest = rest.iter().filter(|&&byte| byte == b'\n').count() as u64;
    in_rest + dispatch!(Level::new(), simd => count(simd, blocks))
}
