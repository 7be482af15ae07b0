//! Tells an input's format from a bounded prefix, never from its name.

use super::logs::{self, LogKind};
use super::{Format, events};
use crate::input::Stream;
use crate::json::{Cursor, TopLevel};
use crate::model::rules::Field;

/// Most inputs show what they are at once. Some logs open with long bookkeeping.
const SHORT_PREFIX_BYTES: usize = 64 << 10;
const LONG_PREFIX_BYTES: usize = 4 << 20;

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
    if is_snapshot(stream.prefix(SHORT_PREFIX_BYTES)) {
        return Detected::Snapshot;
    } else if let Some(kind) = logs::KINDS.iter().find(|kind| Some(kind.format) == format) {
        return Detected::Log(kind);
    }
    let kinds = if format.is_some() { &[] } else { logs::KINDS };
    let mut prefix = stream.prefix(SHORT_PREFIX_BYTES);
    let mut judgement = judge(prefix, kinds, lenient);
    if judgement.is_err() && prefix.len() == SHORT_PREFIX_BYTES {
        prefix = stream.prefix(LONG_PREFIX_BYTES);
        judgement = judge(prefix, kinds, lenient);
    }
    judgement.unwrap_or_else(|guess| {
        match logs::unreadable(prefix, prefix.len() < LONG_PREFIX_BYTES) {
            Some(reason) if format.is_none() => Detected::Unreadable(reason),
            _ => guess,
        }
    })
}

/// Fails with the best guess if no record in the prefix settles it.
fn judge(prefix: &[u8], kinds: &'static [LogKind], lenient: bool) -> Result<Detected, Detected> {
    let mut guess = Detected::Undecided;
    let mut cursor = Cursor::new(prefix);
    let in_array = cursor.expect(b'[').is_some();
    let (mut is_first, mut may_be_ours) = (true, false);
    loop {
        while cursor.expect(0).is_some() && cursor.at < prefix.len()
            || cursor.expect(b',').is_some()
        {}
        let start = cursor.at;
        if start >= prefix.len() {
            return Err(guess);
        }
        let record = TopLevel::read(&mut cursor);
        may_be_ours |= is_first && Field::REQUIRED.iter().any(|field| record.has(field.key()));
        if is_first && !in_array && record.has("events") {
            return Ok(Detected::Events);
        } else if events::is_marked(&record) {
            // One that outgrows the prefix gets the benefit of the doubt.
            let is_valid =
                record.is_cut || events::is_valid_event(&prefix[start..cursor.at], lenient);
            return Ok(if is_valid && (is_first || lenient) {
                Detected::Events
            } else {
                Detected::Undecided
            });
        } else if let Some(kind) = kinds.iter().find(|kind| (kind.is_marked)(&record)) {
            // The rest of a first object may yet have our keys.
            return if record.is_cut && is_first {
                Err(Detected::Log(kind))
            } else {
                Ok(Detected::Log(kind))
            };
        } else if let Some(kind) =
            kinds.iter().find(|kind| !may_be_ours && (kind.is_hinted)(&record))
        {
            guess = Detected::Log(kind);
        }
        is_first = false;
        if record.is_cut {
            return Err(guess);
        } else if !record.is_whole {
            cursor.at = after_damage(prefix, start, cursor.at);
        }
    }
}

/// A line that was cut is noticed on a later one, which may be whole. Going back no further than
/// that keeps the search linear.
fn after_damage(prefix: &[u8], start: usize, noticed_at: usize) -> usize {
    let last_line_feed = memchr::memrchr(b'\n', &prefix[start..noticed_at]);
    let line_feed = last_line_feed.or_else(|| memchr::memchr(b'\n', &prefix[start..]));
    line_feed.map_or(prefix.len(), |len| start + len + 1)
}

fn is_snapshot(prefix: &[u8]) -> bool {
    const MAGIC: &[u8] = br#"{"agenttrace_snapshot""#;
    // One that is cut within its first key is a cut snapshot, not an unknown format.
    prefix.starts_with(MAGIC) || prefix.len() > 6 && MAGIC.starts_with(prefix)
}
