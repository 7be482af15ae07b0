//! Numbers and texts for people.

use std::borrow::Cow;

use crate::table::prices::Cost;
use crate::table::{Datum, Rate, Unit, Zone};

const SECOND: u64 = 1000;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;
/// The start of 2000. A trace that begins earlier has an epoch of its own.
pub const EARLIEST_DATE_MS: u64 = 946_684_800_000;

/// A random id is shown by at least this many of its first characters.
pub const ID_CHARS: usize = 8;

/// Exact, as in `1,234,567`.
pub fn count(count: u64) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// "and 12 more causes", if there are any.
pub fn more(total: usize, shown: usize, noun: &str) -> Option<String> {
    let hidden = total.checked_sub(shown).filter(|&hidden| hidden > 0)?;
    Some(format!("and {}", counted(hidden as u64, &format!("more {noun}"))))
}

/// Exact below 10,000, and then as in `1.23M`.
pub fn short_count(number: u64) -> String {
    if number < 10_000 { count(number) } else { scaled(number, ["", "k", "M", "G", "T", "P", "E"]) }
}

/// The mean of some counts, with a place or two where it is small.
pub fn mean(mean: f64) -> String {
    match mean {
        0.0 => "0".to_owned(),
        ..0.995 => format!("{mean:.2}"),
        ..99.95 => format!("{mean:.1}"),
        _ => short_count(mean.round() as u64),
    }
}

pub fn bytes(bytes: u64) -> String {
    if bytes < 1000 {
        format!("{bytes} B")
    } else {
        scaled(bytes, ["", " kB", " MB", " GB", " TB", " PB", " EB"])
    }
}

pub fn duration(ms: u64) -> String {
    match ms {
        0..SECOND => format!("{ms}ms"),
        SECOND..59_950 => format!("{:.1}s", ms as f64 / SECOND as f64),
        59_950..HOUR => {
            format!("{}m{:02}s", ms.max(MINUTE) / MINUTE, ms.max(MINUTE) % MINUTE / SECOND)
        }
        HOUR..DAY => format!("{}h{:02}m", ms / HOUR, ms % HOUR / MINUTE),
        _ if ms < 100 * DAY => format!("{}d{:02}h", ms / DAY, ms % DAY / HOUR),
        _ => format!("{}d", count(ms / DAY)),
    }
}

/// A bucket's width, which is always a round figure.
pub fn round_duration(ms: u64) -> String {
    let units = [(DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s")];
    let (unit, name) =
        units.into_iter().find(|(unit, _)| ms.is_multiple_of(*unit)).unwrap_or((1, "ms"));
    format!("{}{name}", count(ms / unit))
}

pub fn dollars(billionths: u64) -> String {
    match (billionths.saturating_add(5_000_000) / 10_000_000, billionths) {
        (0, 1..) => "<$0.01".to_owned(),
        (cents, _) => format!("${}.{:02}", count(cents / 100), cents % 100),
    }
}

/// A cost of which nothing is known has no words.
pub fn cost(cost: Cost) -> Option<String> {
    match (cost.is_partial, cost.at_least.billionths()) {
        (true, 0) => None,
        (false, exact) if !cost.lacks_unlogged => Some(dollars(exact)),
        (_, least) => Some(format!("at least {}", dollars(least))),
    }
}

/// Spells any number but a time.
pub fn number(datum: &Datum<'_>, unit: Unit) -> String {
    let value = datum.billionths().unwrap_or(0) as f64 / 1e9;
    match (datum, unit) {
        (_, Unit::Rate) => percent(value),
        // The runs of a fleet can cost far less than a cent each.
        (Datum::Mean(_), Unit::Dollars) if value > 0.0 && value < 0.1 => format!("${value:.4}"),
        (_, Unit::Dollars) => dollars((value * 1e9).round() as u64),
        (_, Unit::Duration) => duration(value.round() as u64),
        (_, Unit::Bytes) => bytes(value.round() as u64),
        (_, Unit::Reward) => {
            format!("{value:.3}").trim_end_matches('0').trim_end_matches('.').into()
        }
        (&Datum::Number(number), _) => short_count(number),
        _ => mean(value),
    }
}

pub fn rate(rate: Rate) -> String {
    percent(rate.into())
}

/// Nothing but 0 and 1 is shown as 0% and 100%.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        0.0 => "0%".to_owned(),
        ..0.1 => "<0.1%".to_owned(),
        percent @ (..9.95 | 99.5..100.0) => format!("{:.1}%", percent.min(99.9)),
        percent => format!("{percent:.0}%"),
    }
}

pub fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// A date, as precise as `precision_ms` calls for, or an offset from the trace's own epoch.
pub fn time(ms: u64, precision_ms: u64, zone: &Zone) -> String {
    let Some(time) = zone.date_and_time(ms).filter(|_| ms >= EARLIEST_DATE_MS) else {
        return format!("+{}", offset(ms, precision_ms));
    };
    let len = match precision_ms {
        DAY.. if time.ends_with("00:00:00") => "2026-01-01".len(),
        MINUTE.. => "2026-01-01 00:00".len(),
        _ => time.len(),
    };
    match precision_ms {
        1..SECOND => format!("{time}.{:03}", ms % SECOND),
        _ => time[..len].to_owned(),
    }
}

/// Two offsets that are `precision_ms` apart never read the same.
fn offset(ms: u64, precision_ms: u64) -> String {
    let shown_precision_ms = match ms {
        0..SECOND => 1,
        SECOND..MINUTE => 100,
        MINUTE..HOUR => SECOND,
        HOUR..DAY => MINUTE,
        _ if ms < 100 * DAY => HOUR,
        _ => DAY,
    };
    match precision_ms {
        _ if precision_ms == 0 || precision_ms >= shown_precision_ms => duration(ms),
        1..SECOND => format!("{}.{:03}s", count(ms / SECOND), ms % SECOND),
        _ => format!("{}s", count(ms / SECOND)),
    }
}

/// Whether it could move a terminal's cursor or reorder a line.
pub fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61C}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Spells out such characters.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let spell = |c: char| if is_unprintable(c) { c.escape_default().to_string() } else { c.into() };
    text.chars().map(spell).collect()
}

/// Keeps this many characters of a text, and marks the cut.
pub fn cut(text: &str, chars: usize) -> String {
    text.char_indices()
        .nth(chars)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

pub fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// Whether an id is a UUID or the like, whose start says as much as all of it.
pub fn is_random_id(id: &str) -> bool {
    id.len() >= 2 * ID_CHARS && id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// Returns the start of such an id, and any other whole. Ids that begin with a time need more to tell them apart.
pub fn short_id(id: &str) -> &str {
    let is_timed = id.as_bytes().get(14) == Some(&b'7') && id.starts_with("01");
    if is_random_id(id) { id.get(..if is_timed { 18 } else { ID_CHARS }).unwrap_or(id) } else { id }
}

/// Three significant digits.
fn scaled(number: u64, suffixes: [&str; 7]) -> String {
    let (mut value, mut power) = (number as f64, 0);
    while value >= 999.5 {
        (value, power) = (value / 1000.0, power + 1);
    }
    let places = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.places$}{}", suffixes[power])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_shows_a_unit_overflowing() {
        assert_eq!(
            [999, 1000, 59_949, 59_999, HOUR - 1, DAY].map(duration),
            ["999ms", "1.0s", "59.9s", "1m00s", "59m59s", "1d00h"]
        );
        assert_eq!(
            [9_999, 10_000, 999_499, 999_500, u64::MAX].map(short_count),
            ["9,999", "10.0k", "999k", "1.00M", "18.4E"]
        );
        assert_eq!(
            [0.0, 0.0001, 0.0313, 0.5, 0.9999, 1.0].map(percent),
            ["0%", "<0.1%", "3.1%", "50%", "99.9%", "100%"]
        );
    }
}
