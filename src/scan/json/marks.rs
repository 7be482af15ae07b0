//! Lists the *marks* of some JSON, 64 bytes at a time: the brackets, colons, commas and control
//! bytes that stand outside its strings. Nothing else in a string is ever looked at.
//!
//! ```text
//! text     { " a " : " x , \ " } " , " b " : [ 1 ] }
//! quotes   . 1 . 1 . 1 . . . . . 1 . 1 . 1 . . . . .    those that are not escaped
//! inside   . 1 1 . . 1 1 1 1 1 1 . . 1 1 . . . . . .    an odd number of quotes so far
//! marks    1 . . . 1 . . . . . . . 1 . . . 1 1 . 1 1
//! ```

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use super::string::escaped_bytes;

const BLOCK_BYTES: usize = 64;
/// A `u8` can name any slot, so no access needs a check of its bounds.
const SLOTS: usize = 256;
/// A scan begins small, since many readers want only the first few keys. Each next one goes twice
/// as far, up to what stays in the nearest cache.
const FIRST_SCAN_BYTES: usize = 4 * BLOCK_BYTES;
const MAX_SCAN_BYTES: usize = 16 << 10;

/// The marks of a text, listed a little ahead of its reader.
pub struct Marks {
    level: Level,
    positions: [u32; SLOTS],
    /// `positions[next..len]` have been listed and not yet taken.
    pub next: usize,
    len: usize,
    /// Every byte before this one has been scanned.
    pub scanned_to: usize,
    scan_bytes: usize,
    /// All ones if the byte at `scanned_to` is within a string, and else 0.
    in_string: u64,
    /// 1 if that byte follows a backslash that escapes it.
    is_escaped: u64,
    /// A control byte within a string. The string was never closed, so the marks end there.
    pub fault: Option<usize>,
    /// No `\u` or `\/` has been scanned from this byte on.
    pub odd_escapes_end: usize,
}

impl Marks {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            level: Level::new(),
            positions: [0; SLOTS],
            next: 0,
            len: 0,
            scanned_to: 0,
            scan_bytes: FIRST_SCAN_BYTES,
            in_string: 0,
            is_escaped: 0,
            fault: None,
            odd_escapes_end: 0,
        }
    }

    /// Forgets what was listed, and goes on from `at`, which must be outside any string.
    pub fn restart(&mut self, at: usize) {
        (self.next, self.len, self.scanned_to) = (0, 0, at);
        (self.in_string, self.is_escaped, self.fault) = (0, 0, None);
        self.scan_bytes = FIRST_SCAN_BYTES;
    }

    /// Takes the position of the next mark, if one has been listed.
    #[inline(always)]
    pub fn take(&mut self) -> Option<usize> {
        if self.next == self.len {
            return None;
        }
        let position = self.positions[usize::from(self.next as u8)];
        self.next += 1;
        Some(position as usize)
    }

    #[inline(always)]
    pub fn listed(&self) -> &[u32] {
        &self.positions[self.next..self.len]
    }

    /// Lists at least one more mark, unless `text` ends or has a fault before any.
    #[inline(never)]
    pub fn refill(&mut self, text: &[u8]) {
        (self.next, self.len) = (0, 0);
        while self.len == 0 && self.scanned_to < text.len() && self.fault.is_none() {
            let rest = &text[self.scanned_to..];
            let (blocks, tail) = rest[..rest.len().min(self.scan_bytes)].as_chunks();
            if blocks.is_empty() {
                let mut padded = [b' '; BLOCK_BYTES];
                padded[..tail.len()].copy_from_slice(tail);
                self.scan(&[padded]);
            } else {
                self.scan(blocks);
            }
            self.scan_bytes = MAX_SCAN_BYTES.min(2 * self.scan_bytes);
        }
    }

    fn scan(&mut self, blocks: &[[u8; BLOCK_BYTES]]) {
        dispatch!(self.level, simd => self.scan_with(simd, blocks));
    }

    /// Stops early when another block's marks might not fit.
    #[inline(always)]
    fn scan_with<S: Simd>(&mut self, simd: S, blocks: &[[u8; BLOCK_BYTES]]) {
        let (mut in_string, mut is_escaped) = (self.in_string, self.is_escaped);
        let (mut len, mut end) = (0, self.scanned_to);
        let mut odd_escapes = 0;
        for block in blocks {
            let start = end;
            end += BLOCK_BYTES;
            let block = u8x64::load_array_ref(simd, block);
            let escaped = escaped_bytes(block.simd_eq(b'\\').to_bitmask(), &mut is_escaped);
            let quotes = block.simd_eq(b'"').to_bitmask() & !escaped;
            // Of the letters that may follow a backslash, only `u` and `/` have an odd code.
            odd_escapes |= escaped & (block & 1).simd_eq(1).to_bitmask();
            let controls = block.simd_le(0x1F).to_bitmask();
            if quotes | controls | !in_string == 0 {
                continue;
            }
            let inside = odd_so_far(quotes) ^ in_string;
            in_string = (inside as i64 >> 63) as u64;

            // In ASCII, a square bracket differs from its brace only in this bit.
            let folded = block | 0x20;
            let brackets = folded.simd_eq(b'{') | folded.simd_eq(b'}');
            let punctuation = brackets | block.simd_eq(b':') | block.simd_eq(b',');
            let marks = (punctuation.to_bitmask() | controls) & !inside;

            let faults = controls & inside;
            if faults != 0 {
                let fault = faults.trailing_zeros();
                self.fault = Some(start + fault as usize);
                len = self.list(marks & ((1 << fault) - 1), start, len);
                break;
            }
            len = self.list(marks, start, len);
            if len > SLOTS - BLOCK_BYTES {
                break;
            }
        }
        (self.in_string, self.is_escaped) = (in_string, is_escaped);
        (self.len, self.scanned_to) = (len, end);
        if odd_escapes != 0 {
            self.odd_escapes_end = self.odd_escapes_end.max(end);
        }
    }

    /// Lists the set bits of `marks` after the first `len` positions, and returns the new length.
    /// It writes eight at a time, some of them in vain, because a branch for each would cost more.
    #[inline(always)]
    fn list(&mut self, mut marks: u64, block_start: usize, len: usize) -> usize {
        let new_len = len + marks.count_ones() as usize;
        let mut slot = len;
        while let Some(eight) = self.positions.get_mut(slot..slot + 8) {
            for position in eight {
                *position = (block_start as u32).wrapping_add(marks.trailing_zeros());
                marks &= marks.wrapping_sub(1);
            }
            if marks == 0 {
                break;
            }
            slot += 8;
        }
        new_len
    }
}

/// Sets each bit at which an odd number of bits have been set, that one included.
#[inline(always)]
fn odd_so_far(mut bits: u64) -> u64 {
    for shift in [1, 2, 4, 8, 16, 32] {
        bits ^= bits << shift;
    }
    bits
}
