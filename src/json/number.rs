//! Numbers read exactly, without ever becoming floats.

use super::Cursor;

/// A decimal number, split at its point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decimal {
    negative: bool,
    /// Saturates at `u64::MAX`.
    whole: u64,
    has_fraction: bool,
    half_or_more: bool,
}

impl Decimal {
    /// Reads JSON's number syntax, and also leading zeros and a leading plus.
    pub fn parse(text: &str) -> Option<Self> {
        let (negative, text) = split_sign(text);
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
        let (exponent_is_negative, exponent) = split_sign(exponent);
        let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
        if ![integer, fraction, exponent].into_iter().all(is_digits) {
            return None;
        }
        let shift = i64::from(exponent.parse().unwrap_or(u32::MAX));
        let point = integer.len() as i64 + if exponent_is_negative { -shift } else { shift };

        let mut number = Self { negative, whole: 0, has_fraction: false, half_or_more: false };
        // Twenty zeros saturate any number but 0, so a huge exponent costs no more than that.
        let digits = integer.bytes().chain(fraction.bytes()).chain([b'0'; 20]);
        for (position, digit) in (0..).zip(digits.map(|digit| u64::from(digit - b'0'))) {
            if position < point {
                number.whole = number.whole.saturating_mul(10).saturating_add(digit);
            } else {
                number.has_fraction |= digit != 0;
                number.half_or_more |= position == point && digit >= 5;
            }
        }
        Some(number)
    }

    /// The value, if it is a whole number and not below zero.
    pub fn exact(self) -> Option<u64> {
        self.rounded().filter(|_| !self.has_fraction)
    }

    /// The nearest whole number, halves away from zero, unless that is below zero.
    pub fn rounded(self) -> Option<u64> {
        let magnitude = self.whole.saturating_add(u64::from(self.half_or_more));
        (!self.negative || magnitude == 0).then_some(magnitude)
    }
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

impl Cursor<'_> {
    /// Reads a number of up to 15 plain digits, eight at a time. Before anything else it returns
    /// `None` and stays where it is.
    #[inline(always)]
    pub fn short_integer(&mut self) -> Option<u64> {
        const POWERS: [u64; 8] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000];
        let bytes: [u8; 16] = self.ahead();
        let digits = u128::from_le_bytes(bytes) ^ u128::from_le_bytes([b'0'; 16]);
        let (first, second) = (digits as u64, (digits >> 64) as u64);
        let (len, value) = match leading_digits(first) {
            0 => return None,
            len @ 1..8 => (len, value_of(first << (64 - 8 * len))),
            _ => match leading_digits(second) {
                len @ 0..8 => {
                    let rest = value_of(second << (56 - 8 * len) << 8);
                    (8 + len, value_of(first) * POWERS[len] + rest)
                }
                _ => return None,
            },
        };
        let leading_zero = (first as u8 == 0) & (len > 1);
        let after = Self { at: self.at + len, ..*self };
        if leading_zero || matches!(after.peek(), b'.' | b'e' | b'E') {
            return None;
        }
        *self = after;
        Some(value)
    }
}

/// How many of the low bytes are below 10. Adding 0x76 sets the top bit of any that is not.
#[inline(always)]
fn leading_digits(bytes: u64) -> usize {
    let others = (bytes.wrapping_add(0x7676_7676_7676_7676) | bytes) & 0x8080_8080_8080_8080;
    others.trailing_zeros() as usize / 8
}

/// Eight digits, the first in the low byte, joined into pairs, then fours, then one number:
/// `1 2 3 4 5 6 7 8`, `12 34 56 78`, `1234 5678`, `12345678`.
#[inline(always)]
fn value_of(digits: u64) -> u64 {
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00FF_00FF_00FF_00FF;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}
