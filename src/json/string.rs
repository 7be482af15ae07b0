//! Finds the end of a string, and validates it, 64 bytes at a time.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x32, u8x64};

use super::{Cursor, Text, unicode_escape};

impl<'a> Cursor<'a> {
    /// Reads the string whose opening quote is next.
    #[inline(always)]
    pub fn string<S: Simd>(&mut self, simd: S) -> Option<Text<'a>> {
        self.eat(b"\"").then_some(())?;
        let start = self.at;
        let len = first_special(u8x32::load_array_ref(simd, self.ahead(&mut None)));
        if self.bytes.get(start + len) == Some(&b'"') {
            self.at += len + 1;
        } else {
            self.out_of_line(
                simd,
                #[inline(always)]
                |cursor| cursor.rest_of_string(simd),
            )?;
        }
        self.bytes.get(start..self.at - 1).map(Text::new)
    }

    /// From just after the opening quote to just after the closing one.
    #[inline(always)]
    fn rest_of_string<S: Simd>(&mut self, simd: S) -> Option<()> {
        let start = self.at;
        let has_non_ascii = self.string_content(simd)?;
        let content = self.bytes.get(start..self.at)?;
        (self.eat(b"\"") && (!has_non_ascii || simdutf8::basic::from_utf8(content).is_ok()))
            .then_some(())
    }

    /// Moves to the first quote or control byte that is not escaped, and returns whether there was
    /// anything but ASCII on the way. It fails at a bad escape, which a cut one is too.
    #[inline(always)]
    fn string_content<S: Simd>(&mut self, simd: S) -> Option<bool> {
        let mut first_is_escaped = 0;
        let mut non_ascii = 0;
        loop {
            let block = u8x64::load_array_ref(simd, self.ahead(&mut None));
            let backslashes = bits_of(block, b'\\');
            let quotes = bits_of(block, b'"');
            let escaped = escaped_bytes(backslashes, &mut first_is_escaped);
            let stops = quotes & !escaped | block.simd_lt(b' ').to_bitmask();
            let inside = stops.wrapping_sub(1) & !stops;
            non_ascii |= block.simd_ge(0x80).to_bitmask() & inside;

            let common = quotes | backslashes | bits_of(block, b'n') | bits_of(block, b't');
            let mut uncommon = escaped & !common & inside;
            while uncommon != 0 {
                let escape = self.at + uncommon.trailing_zeros() as usize - 1;
                if !is_uncommon_escape(&self.bytes[escape..]) {
                    self.at = escape;
                    return None;
                }
                uncommon &= uncommon - 1;
            }

            if stops != 0 {
                self.at += stops.trailing_zeros() as usize;
                if escaped & stops & stops.wrapping_neg() != 0 {
                    self.at -= 1;
                    return None;
                }
                return Some(non_ascii != 0);
            }
            self.at += 64;
        }
    }
}

/// How many of `bytes`, which are from within a string, are whole and valid characters and escapes.
pub fn valid_content_len(bytes: &[u8]) -> usize {
    let mut cursor = Cursor::new(bytes);
    let has_non_ascii = dispatch!(Level::new(), simd => cursor.string_content(simd));
    let content = &bytes[..cursor.at];
    match has_non_ascii {
        Some(false) => content.len(),
        _ => {
            simdutf8::compat::from_utf8(content).map_or_else(|error| error.valid_up_to(), str::len)
        }
    }
}

/// The index of the first quote, backslash, control or non-ASCII byte; 32 if there is none.
#[inline(always)]
fn first_special<S: Simd>(block: u8x32<S>) -> usize {
    // As signed bytes, those of non-ASCII characters are negative.
    let special = block.simd_eq(b'"') | block.simd_eq(b'\\') | block.cast_signed().simd_lt(0x20);
    (special.to_bitmask() as u32).trailing_zeros() as usize
}

#[inline(always)]
fn bits_of<S: Simd>(block: u8x64<S>, byte: u8) -> u64 {
    block.simd_eq(byte).to_bitmask()
}

#[inline(always)]
fn is_uncommon_escape(escape: &[u8]) -> bool {
    matches!(escape.get(1), Some(b'r' | b'/' | b'b' | b'f')) || unicode_escape(escape).is_some()
}

/// Marks the byte after each run of an odd number of backslashes. `carry` is 1 when that byte is
/// the first of the next block.
///
/// Adding a run's first bit to the run carries a bit to just past its end. The run is odd when
/// that bit and the first stand on positions of different parity (lowest bit on the left):
///
/// ```text
/// text             a \ " b \ \ " \ \ \ "
/// position         0 1 2 3 4 5 6 7 8 9 0
/// backslashes      . 1 . . 1 1 . 1 1 1 .
/// past even starts . . . . . . 1 . . . .    even to even: not escaped
/// past odd starts  . . 1 . . . . . . . 1    odd to even: escaped
/// ```
#[inline(always)]
fn escaped_bytes(backslashes: u64, carry: &mut u64) -> u64 {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    let carried = *carry;
    let runs = backslashes & !carried;
    let starts = runs & !(runs << 1);
    let past_even_starts = runs.wrapping_add(starts & EVEN) & !runs;
    let (sum, overflowed) = runs.overflowing_add(starts & !EVEN);
    let past_odd_starts = sum & !runs;
    *carry = u64::from(overflowed);
    past_even_starts & !EVEN | past_odd_starts & EVEN | carried
}
