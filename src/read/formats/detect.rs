//! Tells an input's format from a bounded prefix, never from its name.

use super::containers::Binary;
use super::extract::Confidence;
use super::logs::LogKind;
use super::registry::{LOG_KINDS, claim};
use super::spans::flat;
use super::{Origin, Settings, events};
use crate::scan::input::Stream;
use crate::scan::json::{Cursor, Raw, TopLevel, respelled};
use crate::scan::pool::Pool;
use crate::table::Format;
use crate::table::rules::Field;

/// Most inputs show what they are at once. Some logs open with long bookkeeping.
const SHORT_PREFIX_BYTES: usize = 64 << 10;
const LONG_PREFIX_BYTES: usize = 4 << 20;

pub const ARCHIVE_MAGIC: &[u8] = br#"{"agenttrace_archive""#;
pub const SNAPSHOT_MAGIC: &[u8] = br#"{"agenttrace_snapshot""#;
const NO_TRACE: &str = "it is no trace in a format that is read";

/// How other programs' archives and compressed files begin.
const OTHER_PACKINGS: [(&[u8], &str); 3] = [
    (
        b"\xFD7zXZ\0",
        "it is compressed with xz, which is not read; use gzip or zstd, or pipe it through xzcat",
    ),
    (
        b"BZh",
        "it is compressed with bzip2, which is not read; use gzip or zstd, or pipe it through bzcat",
    ),
    (
        b"\x04\x22\x4D\x18",
        "it is compressed with LZ4, which is not read; use gzip or zstd, or pipe it through lz4cat",
    ),
];

pub enum Detected {
    /// Ours for certain: it has an array of `events`, or its first record has the required keys.
    Events {
        /// That record has an `events` key as well, which is then a field like any other.
        has_events_field: bool,
    },
    Log(&'static LogKind),
    Snapshot,
    Archive,
    /// What it holds is told once it has been opened.
    Binary(Binary),
    /// Something that we know and do not read, with the reason.
    Unreadable(&'static str),
    /// Read as ours if it was named. If it was found in a folder, it is passed over for this reason.
    Undecided(&'static str),
}

#[cfg(feature = "parquet")]
impl Detected {
    /// The top-level keys that will be read of each record, if that is known.
    pub fn keys(&self, settings: &Settings) -> Option<Vec<String>> {
        let own = match self {
            // An archive must know every field, if only to name those that it leaves out.
            _ if settings.wanted.identities => return None,
            Self::Log(kind) if !kind.traits.columns.is_empty() => kind.traits.columns.to_vec(),
            Self::Events { .. } => {
                let mapping = settings.wanted.mapping.as_ref();
                Field::ALL
                    .map(|field| mapping.map_or(field.key(), |mapping| mapping.path(field)))
                    .to_vec()
            }
            _ => return None,
        };
        Some(
            own.into_iter()
                .map(str::to_owned)
                .chain(settings.wanted.parts.iter().cloned())
                .collect(),
        )
    }
}

/// `format` overrides what the content says, unless that is a snapshot or an archive. `reopen` gives the input
/// again from its start, where that can be done.
pub fn detect<'a>(
    stream: &mut Stream<'_>,
    format: Option<Format>,
    settings: &Settings,
    reopen: impl FnOnce() -> Option<Stream<'a>>,
) -> Detected {
    let mut prefix = stream.prefix(SHORT_PREFIX_BYTES);
    if is_snapshot(prefix) {
        return Detected::Snapshot;
    } else if prefix.starts_with(ARCHIVE_MAGIC) {
        return Detected::Archive;
    } else if let Some(reason) = other_packing(prefix) {
        return Detected::Unreadable(reason);
    } else if let Some(binary) = Binary::of(prefix) {
        return Detected::Binary(binary);
    } else if let Some(kind) = format.and_then(Format::log_kind) {
        return Detected::Log(kind);
    }
    if settings
        .wanted
        .mapping
        .as_ref()
        .is_some_and(|mapping| has_path(prefix, mapping.path(Field::Tool)))
    {
        return Detected::Events { has_events_field: true };
    }
    let kinds = if format.is_some() { &[] } else { LOG_KINDS };
    let mut judgement = judge(prefix, kinds, settings.lenient);
    if judgement.is_err() && prefix.len() == SHORT_PREFIX_BYTES {
        prefix = stream.prefix(LONG_PREFIX_BYTES);
        judgement = judge(prefix, kinds, settings.lenient);
    }
    let is_all = prefix.len() < LONG_PREFIX_BYTES;
    if matches!(judgement, Err(Detected::Undecided(_)))
        && !is_all
        && let Some(mut again) = reopen()
    {
        let settings = Settings { prepare: None, ..settings.clone() };
        let mut source = events::source(Origin::Stream(&mut again), &Pool::THIS_THREAD, &settings);
        judgement =
            match judge(&events::skeleton(&mut source, LONG_PREFIX_BYTES), kinds, settings.lenient)
            {
                // Only an object that ends within the prefix can have it as a field.
                Ok(Detected::Events { .. }) => Ok(Detected::Events { has_events_field: false }),
                judgement => judgement,
            };
    }
    judgement.unwrap_or_else(|guess| {
        kinds
            .iter()
            .find_map(|kind| (kind.traits.unreadable)(prefix, is_all))
            .map_or(guess, Detected::Unreadable)
    })
}

/// Tells a log from a shorter opening than [`detect`] takes, if that leaves no doubt.
pub fn unmistakable_log(opening: &[u8]) -> Option<&'static LogKind> {
    let whole_lines = &opening[..memchr::memrchr(b'\n', opening).unwrap_or(0)];
    if let Ok(Detected::Log(kind)) = judge(whole_lines, LOG_KINDS, false) {
        return Some(kind);
    }
    // A batch of spans is a long line, which says what it is in its first key.
    let first_key = TopLevel::read(&mut Cursor::new(opening));
    let is_batch =
        matches!(first_key.members().next(), Some(("resourceSpans" | "resourceLogs", _)));
    Format::Otlp.log_kind().filter(|_| is_batch)
}

/// Why an input that begins so cannot be decompressed, if it has a compression that is not read.
pub fn other_packing(prefix: &[u8]) -> Option<&'static str> {
    OTHER_PACKINGS.iter().find(|(magic, _)| prefix.starts_with(magic)).map(|&(_, reason)| reason)
}

/// Whether the first record has the key with which a dotted path begins.
fn has_path(prefix: &[u8], path: &str) -> bool {
    let mut cursor = Cursor::new(prefix);
    cursor.expect(b'[');
    let leads_to = |key: &str| {
        path.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    TopLevel::read(&mut cursor).members().any(|(key, _)| leads_to(key))
}

/// Fails with the best guess if no record in the prefix settles it.
fn judge(prefix: &[u8], kinds: &'static [LogKind], lenient: bool) -> Result<Detected, Detected> {
    let mut read_to = 0;
    let judgement = judge_as_spelled(prefix, kinds, lenient, &mut read_to);
    // Mostly the first record settles it, and only a small part of the prefix needs this look.
    match respelled(&prefix[..read_to]).and_then(|_| respelled(prefix)) {
        Some(plain) => judge_as_spelled(&plain, kinds, lenient, &mut read_to),
        None => judgement,
    }
}

/// Raises `read_to` to the end of what it has looked at.
fn judge_as_spelled(
    prefix: &[u8],
    kinds: &'static [LogKind],
    lenient: bool,
    read_to: &mut usize,
) -> Result<Detected, Detected> {
    let mut guess =
        Detected::Undecided(if prefix.trim_ascii().is_empty() { "it is empty" } else { NO_TRACE });
    let mut cursor = Cursor::new(prefix);
    let in_array = cursor.expect(b'[').is_some();
    let (mut is_first, mut may_be_ours) = (true, false);
    loop {
        // Each line may be an array, and an array may hold arrays.
        while matches!(cursor.next_token(), 0 | b',' | b'[' | b']') && cursor.at < prefix.len() {
            is_first &= cursor.peek() != b'[';
            cursor.at += 1;
        }
        let start = cursor.at;
        if start >= prefix.len() {
            return Err(guess);
        }
        let record = TopLevel::read(&mut cursor);
        *read_to = cursor.at.min(prefix.len()).max(*read_to);
        let claim = claim(kinds, &record);
        let claiming = |least| claim.filter(|&(_, found)| found >= least).map(|(kind, _)| kind);
        may_be_ours |= is_first && Field::REQUIRED.iter().any(|field| record.has(field.key()));
        let ours = Detected::Events { has_events_field: false };
        let may_be_document =
            is_first && !in_array && (kinds.is_empty() || !flat::is_span(&record));
        if let Some(Raw(list)) = record.get("events").filter(|_| may_be_document) {
            let has_events_field = record.is_whole && events::has_required_keys(&record);
            let detected = match list.first() {
                Some(&byte) if byte != b'[' && !has_events_field => {
                    Detected::Undecided("its events are no array")
                }
                _ => Detected::Events { has_events_field },
            };
            // The rest of the object may yet show it to be an event.
            return if record.is_cut { Err(detected) } else { Ok(detected) };
        } else if events::has_required_keys(&record) || events::is_marked(&record) && record.is_cut
        {
            return Ok(if is_first || lenient {
                ours
            } else {
                Detected::Undecided(
                    "its first record is no event, though later ones are; --lenient reads those",
                )
            });
        } else if let Some(kind) =
            claiming(Confidence::Certain).filter(|_| !events::is_marked(&record))
        {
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
    // One that is cut within its first key is a cut snapshot, not an unknown format.
    prefix.starts_with(SNAPSHOT_MAGIC) || prefix.len() > 6 && SNAPSHOT_MAGIC.starts_with(prefix)
}
