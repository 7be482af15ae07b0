//! Tells an input's format from a bounded prefix, never from its name.

use super::logs::{Confidence, LogKind};
use super::registry::LOG_KINDS;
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
    } else if let Some(kind) = format.and_then(Format::log_kind) {
        return Detected::Log(kind);
    }
    let kinds = if format.is_some() { &[] } else { LOG_KINDS };
    let mut prefix = stream.prefix(SHORT_PREFIX_BYTES);
    let mut judgement = judge(prefix, kinds, lenient);
    if judgement.is_err() && prefix.len() == SHORT_PREFIX_BYTES {
        prefix = stream.prefix(LONG_PREFIX_BYTES);
        judgement = judge(prefix, kinds, lenient);
    }
    judgement.unwrap_or_else(|guess| {
        let is_all = prefix.len() < LONG_PREFIX_BYTES;
        kinds
            .iter()
            .find_map(|kind| (kind.traits.unreadable)(prefix, is_all))
            .map_or(guess, Detected::Unreadable)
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
        let claiming =
            |confidence| kinds.iter().find(|kind| (kind.sniff)(&record) == Some(confidence));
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
        } else if let Some(kind) = claiming(Confidence::Certain) {
            // The rest of a first object may yet have our keys.
            return if record.is_cut && is_first {
                Err(Detected::Log(kind))
            } else {
                Ok(Detected::Log(kind))
            };
        } else if let Some(kind) = claiming(Confidence::Likely).filter(|_| !may_be_ours) {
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

/// Where to look for the next record. The parser takes the lines after a cut one for its rest, and
/// gives up within one of them, which may be a whole record. So the search goes on from the start
/// of that line. Going back any further would make it quadratic.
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
