//! Numbers read exactly, without ever becoming floats.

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
        Self::parse_scaled(text, 0)
    }

    /// Likewise, times ten to the power `scale`.
    pub fn parse_scaled(text: &str, scale: i32) -> Option<Self> {
        if let (Ok(whole), 0) = (text.parse::<u64>(), scale) {
            return Some(whole.into());
        }
        let (negative, text) = split_sign(text);
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
        let (exponent_is_negative, exponent) = split_sign(exponent);
        let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
        if ![integer, fraction, exponent].into_iter().all(is_digits) {
            return None;
        }
        let shift = i64::from(exponent.parse().unwrap_or(u32::MAX));
        let point = integer.len() as i64
            + i64::from(scale)
            + if exponent_is_negative { -shift } else { shift };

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

impl From<u64> for Decimal {
    fn from(whole: u64) -> Self {
        Self { negative: false, whole, has_fraction: false, half_or_more: false }
    }
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

/// The length and value of the digits that `bytes` start with, read eight at a time. There must be
/// 1 to 15, without a leading zero. The caller must see to it that no fraction or exponent follows.
#[inline(always)]
pub fn short_integer(bytes: &[u8; 16]) -> Option<(usize, u64)> {
    const POWERS: [u64; 8] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000];
    let digits =
        |half: usize| u64::from_le_bytes(bytes.as_chunks().0[half]) ^ 0x3030_3030_3030_3030;
    let first = digits(0);
    // A zero and then a digit, as one comparison: a branch on the zero alone is unpredictable.
    if (first as u16).rotate_right(8) < 10 {
        return None;
    }
    match leading_digits(first) {
        0 => None,
        len @ 1..8 => Some((len, value_of(first << (64 - 8 * len)))),
        _ => {
            let len = leading_digits(digits(1));
            let scale = POWERS.get(len)?;
            Some((8 + len, value_of(first) * scale + value_of(digits(1) << (56 - 8 * len) << 8)))
        }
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
