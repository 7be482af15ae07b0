//! Fixed-point numbers, with as many places as leave room to multiply a total by a percentage.

use std::fmt;

const PLACES: usize = 8;
pub const ONE: u128 = 10_u128.pow(PLACES as u32);

pub fn whole(value: u64) -> u128 {
    u128::from(value) * ONE
}

/// Any further places round down, or else up, whichever cannot change the comparison.
pub fn parse(text: &str, rounds_up: bool) -> Option<u128> {
    let (integer, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = [integer, fraction].concat();
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(())?;
    let has_more = fraction.bytes().skip(PLACES).any(|digit| digit != b'0');
    let value: u128 = format!("{integer}{fraction:0<PLACES$.PLACES$}").parse().ok()?;
    value.checked_add((has_more && rounds_up).into())
}

pub struct Fixed(pub u128);

impl fmt::Display for Fixed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = format!("{}.{:0PLACES$}", self.0 / ONE, self.0 % ONE);
        f.write_str(digits.trim_end_matches('0').trim_end_matches('.'))
    }
}
