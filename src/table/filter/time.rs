//! Times as users type them.

use jiff::civil::DateTime;
use jiff::{Span, Timestamp};

use crate::error::{Error, Result};
use crate::table::Zone;
use crate::table::units::EARLIEST_DATE_MS;

pub fn parse_time(text: &str, Zone(zone): &Zone) -> Result<u64> {
    let text = text.trim();
    if let Ok(milliseconds) = text.parse() {
        return Ok(milliseconds);
    }
    let now = Timestamp::now().to_zoned_datetime(zone.clone());
    let in_zone = |time: DateTime| zone.to_timestamp(time);
    let back_from_now = |span: Span| now.checked_sub(span.abs()).map(|time| time.timestamp());
    let timestamp = match text {
        "today" => in_zone(now.date().into()),
        "yesterday" => now.date().yesterday().and_then(|date| in_zone(date.into())),
        _ => (text.parse())
            .or_else(|_| text.parse().and_then(in_zone))
            .or_else(|_| text.parse().and_then(back_from_now)),
    };
    let timestamp = timestamp.map_err(|_| {
            Error::usage(format!(
                "{text:?} is not a time; give a date (2026-03-01), a timestamp \
                 (2026-03-01T14:30:00Z), milliseconds, today, yesterday, or a span back from now (7d)"
            ))
        })?;
    Ok(timestamp.as_millisecond().try_into().unwrap_or(0))
}

/// Bare digits are milliseconds, which suits an input with an epoch of its own. Beside real dates, a few
/// digits can only have been meant as a date, a year or seconds.
pub fn check_digits(text: &str, first_ms: u64) -> Result<()> {
    match text.trim().parse::<u64>() {
        Ok(ms @ 1..) if first_ms >= EARLIEST_DATE_MS && ms < EARLIEST_DATE_MS / 10 => {
            Err(Error::usage(format!(
                "the time {ms} could be read in several ways, and as milliseconds it is decades before \
                 the input; give a date (2026-03-01), a timestamp, or milliseconds since 1970"
            )))
        }
        _ => Ok(()),
    }
}
