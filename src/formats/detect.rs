//! Tells an input's format from a bounded prefix, never from its name.

use super::logs::{self, LogKind};
use super::{Format, events};
use crate::input::Stream;
use crate::json::{Cursor, Outline};
use crate::snapshot;

/// Most inputs show what they are at once. Some logs open with long bookkeeping.
const PREFIX_BYTES: [usize; 2] = [64 << 10, 4 << 20];

pub enum Detected {
    /// Ours for certain: it has an `events` key, or its first event is valid.
    Events,
    Log(&'static LogKind),
    Snapshot,
    /// Something that we know and do not read, with the reason.
    Unreadable(&'static str),
    /// Read as ours if it was named, and passed over if it was found in a folder.
    Undecided,
}

/// `format` overrides what the content says, unless that is a snapshot.
pub fn detect(stream: &mut Stream<'_>, format: Option<Format>, lenient: bool) -> Detected {
    if snapshot::is_snapshot(stream.prefix(PREFIX_BYTES[0])) {
        return Detected::Snapshot;
    } else if let Some(kind) = logs::KINDS.iter().find(|kind| Some(kind.format) == format) {
        return Detected::Log(kind);
    }
    let kinds = if format.is_some() { &[] } else { logs::KINDS };
    let mut guess = Detected::Undecided;
    for len in PREFIX_BYTES {
        let prefix = stream.prefix(len);
        match judge(prefix, kinds, lenient) {
            Ok(certain) => return certain,
            Err(likely) => guess = likely,
        }
        if prefix.len() < len {
            break;
        }
    }
    guess
}

/// Fails with the best guess if no record in the prefix settles it.
fn judge(prefix: &[u8], kinds: &'static [LogKind], lenient: bool) -> Result<Detected, Detected> {
    let mut guess =
        logs::unreadable_bytes(prefix).map_or(Detected::Undecided, Detected::Unreadable);
    let mut cursor = Cursor::new(prefix);
    let in_array = cursor.expect(b'[').is_some();
    let mut is_first = true;
    while cursor.at < prefix.len() {
        if cursor.peek() == 0 || cursor.expect(b',').is_some() {
            cursor.at += usize::from(cursor.peek() == 0);
            continue;
        }
        cursor.next_token();
        let start = cursor.at;
        let record = Outline::read(&mut cursor);
        let is_event = record.has("tool") && record.has("started_at_ms");
        if is_first && !in_array && record.has("events") {
            return Ok(Detected::Events);
        } else if is_first && is_event {
            // One that outgrows the prefix gets the benefit of the doubt.
            let is_valid = if record.is_whole {
                events::is_valid_event(&prefix[start..cursor.at], lenient)
            } else {
                cursor.ran_out()
            };
            return Ok(if is_valid { Detected::Events } else { Detected::Undecided });
        } else if let Some(kind) = kinds.iter().find(|kind| (kind.is_marked)(&record, prefix)) {
            return Ok(Detected::Log(kind));
        } else if let Some(kind) = kinds.iter().find(|kind| (kind.is_hinted)(&record, prefix)) {
            guess = Detected::Log(kind);
        } else if let Some(reason) = logs::unreadable_record(&record) {
            guess = Detected::Unreadable(reason);
        }
        is_first = false;
        if !record.is_whole {
            // The damage ends with its line, unless the object runs on to the prefix's end.
            let line_end = memchr::memchr(b'\n', &prefix[start..]).filter(|_| !cursor.ran_out());
            cursor.at = line_end.map_or(prefix.len(), |len| start + len + 1);
        }
    }
    Err(guess)
}
