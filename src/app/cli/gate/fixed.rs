//! Fixed-point numbers, with as many places as leave room to multiply a total by a percentage.

use std::fmt;

const PLACES: usize = 8;
pub const ONE: i128 = 10_i128.pow(PLACES as u32);

pub fn whole(value: u64) -> i128 {
    i128::from(value) * ONE
}

/// Any further places round down, or else up, whichever cannot change the comparison.
pub fn parse(text: &str, rounds_up: bool) -> Option<i128> {
    let (integer, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = [integer, fraction].concat();
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(())?;
    let has_more = fraction.bytes().skip(PLACES).any(|digit| digit != b'0');
    let value: i128 = format!("{integer}{fraction:0<PLACES$.PLACES$}").parse().ok()?;
    value.checked_add((has_more && rounds_up).into())
}

/// Divides numbers that are not negative, and rounds up.
pub fn quotient_up(dividend: i128, divisor: i128) -> i128 {
    (dividend + divisor - 1) / divisor
}

pub struct Fixed(pub i128);

impl fmt::Display for Fixed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, size) = (if self.0 < 0 { "-" } else { "" }, self.0.abs());
        let digits = format!("{sign}{}.{:0PLACES$}", size / ONE, size % ONE);
        f.write_str(digits.trim_end_matches('0').trim_end_matches('.'))
    }
}

/// An amount rounds up, so that the smallest cost is over a limit of 0.
pub fn dollars(amount: crate::Usd) -> i128 {
    quotient_up(i128::from(amount.billionths()) * ONE, 1_000_000_000)
}
