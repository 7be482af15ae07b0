//! Numbers as users type them: `200k`, `30s`, `$1`, `5%`.

use std::fmt;

use jiff::{Span, SpanRelativeTo};

use crate::table::datum::{BILLION, Unit};

const PLACES: usize = 9;
const SCALES: [(&str, i128); 5] =
    [("k", 1000), ("K", 1000), ("M", 1_000_000), ("G", 1_000_000_000), ("", 1)];
const SIZES: [(&str, i128); 3] = [("KiB", 1 << 10), ("MiB", 1 << 20), ("GiB", 1 << 30)];

/// A number in billionths of its unit. It displays as a plain decimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Amount(pub i128);

impl Amount {
    /// Any places past the ninth round away from zero if `rounds_up`, and otherwise towards it.
    pub fn parse(text: &str, unit: Unit, rounds_up: bool) -> Option<Self> {
        if let Some(size) = text.strip_prefix('-').filter(|size| !size.starts_with('-')) {
            return Some(Self(-Self::parse(size, unit, !rounds_up)?.0));
        }
        let times = |text: &str, (suffix, scale): (&str, i128)| {
            decimal(text.strip_suffix(suffix)?.trim_end(), rounds_up)?.checked_mul(scale)
        };
        let scaled = |text: &str| SCALES.into_iter().find_map(|scale| times(text, scale));
        let billionths = match unit {
            Unit::Duration => decimal(text, rounds_up).or_else(|| duration(text)),
            Unit::Dollars => scaled(text.strip_prefix('$').unwrap_or(text)),
            Unit::Bytes => (SIZES.into_iter().find_map(|size| times(text, size)))
                .or_else(|| scaled(text.strip_suffix('B').unwrap_or(text))),
            Unit::Rate => times(text, ("%", 1)).map(|it| it / 100).or(decimal(text, rounds_up)),
            _ => scaled(text),
        };
        billionths.map(Self)
    }

    /// How an amount of a unit may be typed.
    pub fn examples(unit: Unit) -> &'static str {
        match unit {
            Unit::Duration => "1500, 30s or 1h30m",
            Unit::Dollars => "0.5 or $1",
            Unit::Bytes => "2000, 20kB or 1MiB",
            Unit::Rate => "0.05 or 5%",
            _ => "0.5, 1500, 200k or 2M",
        }
    }
}

fn decimal(text: &str, rounds_up: bool) -> Option<i128> {
    let (integer, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = [integer, fraction].concat();
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(())?;
    let has_more = fraction.bytes().skip(PLACES).any(|digit| digit != b'0');
    let value: i128 = format!("{integer}{fraction:0<PLACES$.PLACES$}").parse().ok()?;
    value.checked_add((has_more && rounds_up).into())
}

/// Months and years have no fixed length, and are refused.
fn duration(text: &str) -> Option<i128> {
    let duration = text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours());
    Some(duration.ok()?.as_nanos() * (BILLION / 1_000_000))
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, size) = (if self.0 < 0 { "-" } else { "" }, self.0.abs());
        let digits = format!("{sign}{}.{:0PLACES$}", size / BILLION, size % BILLION);
        f.write_str(digits.trim_end_matches('0').trim_end_matches('.'))
    }
}
