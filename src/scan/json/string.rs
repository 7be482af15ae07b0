//! Finds the end of a string, and validates it, 64 bytes at a time.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u8x64};

use super::text::unescape;
use super::{Cursor, Text, unicode_escape};

impl<'a> Cursor<'a> {
    /// Reads the string whose opening quote is next.
    #[inline(always)]
    pub fn string<S: Simd>(&mut self, simd: S) -> Option<Text<'a>> {
        self.short_string(simd).or_else(
            #[inline(always)]
            || {
                self.out_of_line(
                    simd,
                    #[inline(always)]
                    |cursor| cursor.any_string(simd),
                )
            },
        )
    }

    /// Reads a string of up to 64 ASCII bytes without an escape, as most are, or does nothing.
    #[inline(always)]
    pub fn short_string<S: Simd>(&mut self, simd: S) -> Option<Text<'a>> {
        let [b'"', content @ ..] = self.bytes.get(self.at..)?.first_chunk::<66>()? else {
            return None;
        };
        let mut len = first_special(u8x16::load_array_ref(simd, content.first_chunk()?));
        for start in [16, 32, 48] {
            if len == start {
                len += first_special(u8x16::load_array_ref(simd, content[start..].first_chunk()?));
            }
        }
        (content[len] == b'"').then(|| {
            self.at += len + 2;
            Text::new(&content[..len])
        })
    }

    #[inline(always)]
    pub fn any_string<S: Simd>(&mut self, simd: S) -> Option<Text<'a>> {
        self.eat(b"\"").then_some(())?;
        let start = self.at;
        let has_non_ascii = self.string_content(simd)?;
        let content = self.bytes.get(start..self.at)?;
        let is_valid =
            self.eat(b"\"") && (!has_non_ascii || simdutf8::basic::from_utf8(content).is_ok());
        is_valid.then_some(Text::new(content))
    }

    /// Moves to the first quote or control byte that is not escaped, and returns whether the bytes on the
    /// way must still be checked for UTF-8. It fails at a bad escape, which a cut one is too.
    #[inline(always)]
    fn string_content<S: Simd>(&mut self, simd: S) -> Option<bool> {
        let (mut first_is_escaped, mut owed, mut doubts) = (0, 0, 0);
        loop {
            let block = u8x64::load_array_ref(simd, self.ahead(&mut None));
            let backslashes = bits_of(block, b'\\');
            let quotes = bits_of(block, b'"');
            let escaped = escaped_bytes(backslashes, &mut first_is_escaped);
            let stops = quotes & !escaped | block.simd_le(0x1F).to_bitmask();
            let inside = stops.wrapping_sub(1) & !stops;
            doubts |= doubtful_utf8(block, &mut owed) & (stops ^ stops.wrapping_sub(1));

            let letters = block.simd_eq(b'n') | block.simd_eq(b't');
            let mut uncommon = escaped & !(quotes | backslashes | letters.to_bitmask()) & inside;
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
                return Some(doubts != 0);
            }
            self.at += 64;
        }
    }
}

/// Marks the bytes that are not plainly UTF-8. ASCII is, and so are the whole characters of two and three
/// bytes whose first byte lets any continuation follow. `owed` has the continuations that the block
/// must begin with.
#[inline(always)]
fn doubtful_utf8<S: Simd>(block: u8x64<S>, owed: &mut u64) -> u64 {
    let non_ascii = block.cast_signed().simd_lt(0).to_bitmask();
    let continuations = block.cast_signed().simd_lt(0xC0_u8.cast_signed()).to_bitmask();
    let of_two = (block - 0xC2).simd_le(0xDF - 0xC2).to_bitmask();
    let of_three = (block - 0xE1).simd_le(0xEC - 0xE1).to_bitmask();
    let firsts = of_two | of_three;
    let expected =
        firsts << 1 | of_three << 2 | std::mem::replace(owed, firsts >> 63 | of_three >> 62);
    (continuations ^ expected) | (non_ascii ^ continuations ^ firsts)
}

/// The length of a piece of a string's spelling, once decoded.
pub fn decoded_len(spelling: &[u8]) -> u64 {
    dispatch!(Level::new(), simd => decoded_len_with(simd, spelling))
}

/// Every escape is one byte longer than its character, except for `\u`. A run of backslashes holds
/// an escape for each pair, and one more if it is odd.
#[inline(always)]
fn decoded_len_with<S: Simd>(simd: S, spelling: &[u8]) -> u64 {
    let mut unicode_count = 0;
    let (mut halves, mut extra, mut first_is_escaped, mut decoded_to) = (0, 0, 0, 0);
    for at in (0..spelling.len()).step_by(64) {
        let block = u8x64::load_array_ref(simd, Cursor { bytes: spelling, at }.ahead(&mut None));
        let backslashes = bits_of(block, b'\\');
        let escaped = escaped_bytes(backslashes, &mut first_is_escaped);
        let mut unicode = escaped & bits_of(block, b'u');
        halves += (backslashes | escaped).count_ones() as usize;
        unicode_count += unicode.count_ones() as usize;
        while unicode != 0 {
            let escape = at + unicode.trailing_zeros() as usize - 1;
            // The second half of a surrogate pair went with the first.
            if escape >= decoded_to {
                let (character, escape_len) = unescape(&spelling[escape..]);
                (extra, decoded_to) =
                    (extra + escape_len - character.len_utf8(), escape + escape_len);
            }
            unicode &= unicode - 1;
        }
    }
    (spelling.len() - (halves / 2 - unicode_count) - extra) as u64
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

/// The index of the first quote, backslash, control or non-ASCII byte; 16 if there is none.
#[inline(always)]
fn first_special<S: Simd>(block: u8x16<S>) -> usize {
    // As signed bytes, those of non-ASCII characters are negative.
    let special = block.simd_eq(b'"') | block.simd_eq(b'\\') | block.cast_signed().simd_lt(0x20);
    (special.to_bitmask() as u16).trailing_zeros() as usize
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
pub(super) fn escaped_bytes(backslashes: u64, carry: &mut u64) -> u64 {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_at_the_edge_of_a_block_are_utf8_as_the_standard_library_says() {
        let edges =
            [b'x', 0x80, 0x9F, 0xA0, 0xBF, 0xC1, 0xC2, 0xDF, 0xE0, 0xE1, 0xEC, 0xED, 0xF0, 0xFF];
        for number in 0..edges.len().pow(4) {
            for padding in [0, 60, 61, 62, 63] {
                let bytes =
                    (0..4).map(|place| edges[number / edges.len().pow(place) % edges.len()]);
                let content = Vec::from_iter(std::iter::repeat_n(b'x', padding).chain(bytes));
                let string = [b"\"", &content[..], b"\""].concat();
                assert_eq!(Cursor::new(&string).has_value(), str::from_utf8(&content).is_ok());
            }
        }
    }
}
