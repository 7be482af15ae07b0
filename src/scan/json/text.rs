//! A string that is still in its JSON spelling.

use std::borrow::Cow;
use std::string::FromUtf8Error;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x32};

/// The bytes between a string's quotes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Text<'a>(&'a [u8]);

impl<'a> Text<'a> {
    #[inline(always)]
    pub(super) fn new(spelling: &'a [u8]) -> Self {
        Self(spelling)
    }

    /// For a word of our own, which needs no escapes.
    pub const fn plain(word: &'static str) -> Self {
        Self(word.as_bytes())
    }

    #[inline(always)]
    pub fn spelling(self) -> &'a [u8] {
        self.0
    }

    /// Its start, spelled in at most `len` bytes.
    pub fn head(self, len: usize) -> Self {
        let is_whole = |&end: &usize| {
            self.0.get(end).is_none_or(|next| {
                !matches!(next, 0x80..0xC0) && !self.0[end.saturating_sub(5)..end].contains(&b'\\')
            })
        };
        Self(&self.0[..(0..=len.min(self.0.len())).rev().find(is_whole).unwrap_or(0)])
    }

    pub fn strip_prefix(self, word: &str) -> Option<Self> {
        self.0.strip_prefix(word.as_bytes()).map(Self)
    }

    /// Itself, unless it is empty.
    pub fn or(self, other: Self) -> Self {
        if self.0.is_empty() { other } else { self }
    }

    #[inline]
    pub fn has_escapes(self) -> bool {
        memchr::memchr(b'\\', self.0).is_some()
    }

    /// The string itself. A lone surrogate becomes U+FFFD, and a backslash that begins no escape
    /// stays as it is.
    pub fn decode(self) -> Cow<'a, str> {
        // Records are checked for UTF-8 before they are read, so only detection can meet other bytes.
        if !self.has_escapes() {
            return simdutf8::basic::from_utf8(self.0)
                .map_or_else(|_| String::from_utf8_lossy(self.0), Cow::from);
        }
        let decoded = dispatch!(Level::new(), simd => unescape_all(simd, self.0));
        let lossy = |error: FromUtf8Error| String::from_utf8_lossy(error.as_bytes()).into_owned();
        String::from_utf8(decoded).unwrap_or_else(lossy).into()
    }
}

/// A copy of a fixed length is one instruction, so all of a block is written, and then what follows
/// its first backslash is taken back.
#[inline(always)]
fn unescape_all<S: Simd>(simd: S, mut rest: &[u8]) -> Vec<u8> {
    const BLOCK_BYTES: usize = 32;
    let mut decoded = Vec::with_capacity(rest.len() + BLOCK_BYTES);
    loop {
        let plain_len = match rest.first_chunk::<BLOCK_BYTES>() {
            Some(block) => {
                let backslashes = u8x32::load_array_ref(simd, block).simd_eq(b'\\').to_bitmask();
                let plain_len = (backslashes as u32).trailing_zeros() as usize;
                decoded.extend_from_slice(block);
                decoded.truncate(decoded.len() - BLOCK_BYTES + plain_len);
                plain_len
            }
            None => {
                let plain_len = rest.iter().take_while(|&&byte| byte != b'\\').count();
                decoded.extend_from_slice(&rest[..plain_len]);
                plain_len
            }
        };
        rest = &rest[plain_len..];
        match rest {
            [] => return decoded,
            [b'\\', ..] => {
                let (character, len) = unescape(rest);
                match character {
                    '\0'..='\x7F' => decoded.push(character as u8),
                    _ => decoded.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
                }
                rest = &rest[len..];
            }
            _ => {}
        }
    }
}

/// Compares the spelling, which is enough for the plain words that name types and attributes.
impl PartialEq<&str> for Text<'_> {
    fn eq(&self, word: &&str) -> bool {
        // A text that a record lacks has no address, and glibc's comparison is many times slower for
        // such a one, even of no bytes.
        if self.0.is_empty() { word.is_empty() } else { self.0 == word.as_bytes() }
    }
}

/// The character that the escape at the start of `bytes` stands for, and the escape's length.
#[inline]
pub(super) fn unescape(bytes: &[u8]) -> (char, usize) {
    let Some(unit) = unicode_escape(bytes) else {
        let character = match bytes.get(1) {
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            Some(&itself @ (b'"' | b'\\' | b'/')) => char::from(itself),
            _ => return ('\\', 1),
        };
        return (character, 2);
    };
    match char::decode_utf16([unit].into_iter().chain(unicode_escape(&bytes[6..]))).next() {
        Some(Ok(character)) => (character, 6 * character.len_utf16()),
        _ => (char::REPLACEMENT_CHARACTER, 6),
    }
}

/// The UTF-16 unit of the `\uXXXX` at the start of `bytes`.
#[inline]
pub fn unicode_escape(bytes: &[u8]) -> Option<u16> {
    /// Each byte's value as a hexadecimal digit, or -1. A table, because digits and letters
    /// alternate in a way that no branch predictor follows.
    const HEX: [i8; 256] = {
        let mut table = [-1; 256];
        let mut byte = 0;
        while byte < 256 {
            if let Some(digit) = (byte as u8 as char).to_digit(16) {
                table[byte] = digit as i8;
            }
            byte += 1;
        }
        table
    };
    let [b'\\', b'u', digits @ ..] = bytes.first_chunk::<6>()? else { return None };
    let unit = digits.iter().fold(0, |unit, &digit| unit << 4 | i32::from(HEX[usize::from(digit)]));
    u16::try_from(unit).ok()
}

pub fn is_high_surrogate(unit: u16) -> bool {
    (0xD800..0xDC00).contains(&unit)
}

pub fn is_low_surrogate(unit: u16) -> bool {
    (0xDC00..0xE000).contains(&unit)
}
