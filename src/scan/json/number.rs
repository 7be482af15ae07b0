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
        Self::of_bytes(text.as_bytes(), scale)
    }

    /// Likewise for bytes that may be no text.
    pub fn of_bytes(text: &[u8], scale: i32) -> Option<Self> {
        let (negative, text) = split_sign(text);
        let (integer, rest) = split_digits(text)?;
        let (fraction, rest) = match rest {
            [b'.', rest @ ..] => split_digits(rest)?,
            _ => (&[][..], rest),
        };
        let exponent = match rest {
            [] => 0,
            [b'e' | b'E', rest @ ..] => {
                let (is_negative, rest) = split_sign(rest);
                let (digits, []) = split_digits(rest)? else { return None };
                let shift = appended(0, digits).min(u32::MAX.into()) as i64;
                if is_negative { -shift } else { shift }
            }
            _ => return None,
        };

        let point = integer.len() as i64 + i64::from(scale) + exponent;
        let whole_len = usize::try_from(point.max(0)).unwrap_or(usize::MAX);
        let (of_integer, after_integer) = integer.split_at(whole_len.min(integer.len()));
        let (of_fraction, after_fraction) =
            fraction.split_at((whole_len - of_integer.len()).min(fraction.len()));
        // Twenty zeros saturate any number but 0, so a huge exponent costs no more than that.
        let zeros = &[b'0'; 20][..(whole_len - of_integer.len() - of_fraction.len()).min(20)];
        let below_point = || after_integer.iter().chain(after_fraction);
        Some(Self {
            negative,
            whole: [of_integer, of_fraction, zeros].into_iter().fold(0, appended),
            has_fraction: below_point().any(|&digit| digit != b'0'),
            half_or_more: point >= 0 && below_point().next().is_some_and(|&digit| digit >= b'5'),
        })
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

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

/// There must be at least one digit.
fn split_digits(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let len = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (len > 0).then(|| text.split_at(len))
}

/// Writes more digits after those of a number, which saturates.
fn appended(number: u64, digits: &[u8]) -> u64 {
    // Nineteen digits cannot overflow, and a time in nanoseconds has no more.
    if number == 0 && digits.len() < 20 {
        return digits.iter().fold(0, |number, digit| number * 10 + u64::from(digit - b'0'));
    }
    let append =
        |number: u64, digit: &u8| number.saturating_mul(10).saturating_add(u64::from(digit - b'0'));
    digits.iter().fold(number, append)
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
