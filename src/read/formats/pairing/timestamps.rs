//! The times of records.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;

use crate::scan::json::Text;

const NANOSECONDS_PER_MS: u64 = 1_000_000;

/// A time in milliseconds since 1970.
#[inline]
pub fn timestamp_ms(text: Text<'_>) -> Option<u64> {
    match text.spelling() {
        [] => None,
        spelling => usual_ms(spelling).or_else(|| any(spelling)?.as_millisecond().try_into().ok()),
    }
}

/// Likewise in nanoseconds.
#[inline]
pub fn timestamp_ns(text: Text<'_>) -> Option<u64> {
    match text.spelling() {
        [] => None,
        spelling => any(spelling)?.as_nanosecond().try_into().ok(),
    }
}

/// A start and a duration in milliseconds. The duration is taken in nanoseconds and then rounded.
pub fn times_ms(start_ns: Option<u64>, end_ns: Option<u64>) -> [Option<u64>; 2] {
    let duration = start_ns.zip(end_ns).map(|(start, end)| end.saturating_sub(start));
    [start_ns, duration]
        .map(|ns| Some(ns?.saturating_add(NANOSECONDS_PER_MS / 2) / NANOSECONDS_PER_MS))
}

/// Reads an RFC 3339 time. One without an offset is in UTC.
fn any(spelling: &[u8]) -> Option<Timestamp> {
    let parser = DateTimeParser::new();
    let in_utc = |_| TimeZone::UTC.to_timestamp(parser.parse_datetime(spelling)?);
    parser.parse_timestamp(spelling).or_else(in_utc).ok()
}

/// The fast twin of [`any`], for the spelling that nearly every coding agent has in nearly every record.
fn usual_ms(spelling: &[u8]) -> Option<u64> {
    const LEAST: &[u8; 24] = b"0000-00-00T00:00:00.000Z";
    const MOST: &[u8; 24] = b"9999-19-39T29:59:59.999Z";
    let spelling: &[u8; 24] = spelling.try_into().ok()?;
    let digits: [u8; 24] = std::array::from_fn(|at| spelling[at].wrapping_sub(LEAST[at]));
    let fits = (0..24).fold(true, |all, at| all & (digits[at] <= MOST[at] - LEAST[at]));
    let number = |at: usize, len: usize| {
        digits[at..at + len].iter().fold(0, |number, &digit| 10 * number + u64::from(digit))
    };
    let hours = Some(number(11, 2)).filter(|&hours| fits && hours < 24)?;
    let date = Date::new(number(0, 4) as i16, number(5, 2) as i8, number(8, 2) as i8).ok()?;
    let day_seconds =
        u64::try_from(date.duration_since(Date::constant(1970, 1, 1)).as_secs()).ok()?;
    let seconds = day_seconds + (hours * 60 + number(14, 2)) * 60 + number(17, 2);
    Some(seconds * 1000 + number(20, 3)).filter(|_| date.year() < Date::MAX.year())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_twin_agrees_wherever_it_answers() {
        let mut answered = 0;
        for valid in
            ["2024-02-29T23:59:59.999Z", "1970-01-01T00:00:00.000Z", "9998-12-31T19:09:30.102Z"]
        {
            for (at, byte) in (0..valid.len()).flat_map(|at| (0..=255).map(move |byte| (at, byte)))
            {
                let mut spelling = valid.as_bytes().to_vec();
                spelling[at] = byte;
                if let Some(ms) = usual_ms(&spelling) {
                    assert_eq!(any(&spelling).map(Timestamp::as_millisecond), Some(ms as i64));
                    answered += 1;
                }
            }
        }
        assert!(answered > 300, "{answered}");
    }
}
