//! Judges lines of JSON Lines by themselves, for when struson has taken several for one value.

use super::EventSource;
use crate::scan::json::{Cursor, TopLevel};
use crate::table::rules::Field;

/// How much of an input is searched for the events behind a damaged start.
const OPENING_BYTES: usize = 64 << 10;

/// Whether the input is JSON Lines of events whose first line is damaged, as a banner or `tail -c`
/// leaves it.
pub fn has_damaged_start(source: &mut EventSource<'_>) -> bool {
    const GLANCE_BYTES: usize = 1 << 10;
    source.try_fill_to(GLANCE_BYTES);
    let glance = &source.window.unread()[..GLANCE_BYTES.min(source.window.unread().len())];
    if memchr::memchr(b'\n', glance).is_some_and(|len| is_event(glance[..len].trim_ascii())) {
        return false;
    }
    source.try_fill_to(OPENING_BYTES);
    let opening = source.window.unread();
    has_events_after_damage(&opening[..opening.len().min(OPENING_BYTES)])
}

/// No document has an event alone on a line with another line of JSON, or none, after it.
fn has_events_after_damage(opening: &[u8]) -> bool {
    let mut lines = opening
        .split(|&byte| byte == b'\n')
        .map(<[u8]>::trim_ascii)
        .filter(|line| !line.is_empty())
        .peekable();
    let opens_value = |line: &&[u8]| {
        matches!(*line, b"{" | b"[")
            || line.starts_with(b"[{")
            || is_event(line)
            || TopLevel::read(&mut Cursor::new(line)).has("events")
    };
    if lines.next().as_ref().is_none_or(opens_value) {
        return false;
    }
    lines.find(|line| is_event(line) && starts_with_event(line)).is_some()
        && lines.peek().is_none_or(|next| next.starts_with(b"{"))
}

/// Whether any object in the bytes just ahead has the keys of an event.
pub fn has_event_ahead(source: &mut EventSource<'_>) -> bool {
    source.try_fill_to(OPENING_BYTES);
    let ahead = source.window.unread();
    let ahead = &ahead[..ahead.len().min(OPENING_BYTES)];
    memchr::memchr_iter(b'{', ahead).any(|at| starts_with_event(&ahead[at..]))
}

fn starts_with_event(bytes: &[u8]) -> bool {
    super::has_required_keys(&TopLevel::read(&mut Cursor::new(bytes)))
}

/// Whether the line that `bytes` start with has a whole value at its start.
pub fn starts_with_whole_value(bytes: &[u8]) -> bool {
    let line = &bytes[..memchr::memchr(b'\n', bytes).unwrap_or(bytes.len())];
    Cursor::new(line).has_value()
}

fn is_event(line: &[u8]) -> bool {
    let object = TopLevel::read(&mut Cursor::new(line));
    object.is_whole
        && object.spelling.len() == line.len()
        && Field::REQUIRED.iter().any(|field| object.has(field.key()))
}
