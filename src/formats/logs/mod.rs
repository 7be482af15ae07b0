//! Agents' own logs.
//!
//! ```text
//!  records ─► claude_code | codex | otlp ─► log (one file: calls paired, tokens by turn)
//!                                            └─► history (all files, in order: copies dropped)
//! ```
//!
//! To add a format, implement [`LogReader`] in a file of its own, and list it in [`KINDS`] under a
//! new [`Format`].

mod claude_code;
mod clip;
mod codex;
mod codex_output;
mod content;
mod copies;
mod format_guard;
mod id;
mod lines;
mod log;
mod nested_spans;
mod otlp;
mod records;
mod shell;
mod spans;

use std::io::Read;

pub use copies::Seen;
use format_guard::FormatGuard;
pub use log::Log;
pub use otlp::unreadable;
use records::{Cut, Met, Records};
use serde::Deserialize;

use super::Format;
use crate::error::{Error, Place, Result};
use crate::json::{Text, TopLevel};

pub const KINDS: &[LogKind] = &[
    LogKind::of::<claude_code::Transcript>(Format::ClaudeCode),
    LogKind::of::<codex::Rollout>(Format::Codex),
    LogKind::of::<otlp::Export>(Format::Otlp),
];

/// A format's state machine over the records of one file.
trait LogReader: Default {
    /// The fields that it reads. Absent ones, and those of another type, take their defaults.
    type Record<'a>: Deserialize<'a>;
    const CUT: Cut;

    /// Whether a top-level object proves the format.
    fn is_marked(record: &TopLevel<'_>) -> bool;

    /// Whether it suggests the format, should nothing else in the prefix decide.
    fn is_hinted(record: &TopLevel<'_>) -> bool;

    /// Whether a record is of a common type, which spares a second look for another format.
    fn is_familiar(record: &Self::Record<'_>) -> bool;

    /// `json` is the record's spelling.
    fn record(&mut self, record: Self::Record<'_>, json: &[u8], place: Place, log: &mut Log);

    fn finish(self, _log: &mut Log) {}
}

/// A [`LogReader`], as a value that can stand in a list.
pub struct LogKind {
    pub format: Format,
    pub is_marked: fn(&TopLevel<'_>) -> bool,
    pub is_hinted: fn(&TopLevel<'_>) -> bool,
    read: fn(&mut dyn Read, Format, FormatGuard) -> Result<Log>,
}

impl LogKind {
    const fn of<R: LogReader>(format: Format) -> Self {
        Self { format, is_marked: R::is_marked, is_hinted: R::is_hinted, read: read::<R> }
    }

    /// `is_named` says that the user chose the format.
    pub fn read(&self, stream: &mut dyn Read, is_named: bool) -> Result<Log> {
        let guard = if is_named { FormatGuard::Unchecked } else { FormatGuard::Only(self.format) };
        (self.read)(stream, self.format, guard)
    }
}

fn read<R: LogReader>(stream: &mut dyn Read, format: Format, guard: FormatGuard) -> Result<Log> {
    let (mut reader, mut log) = (R::default(), Log::new(format));
    let mut records = Records::new(stream, guard);
    records
        .for_each(R::CUT, &mut |cursor, place| {
            let start = cursor.at;
            let record = crate::json::de::read(cursor)?;
            let met = if R::is_familiar(&record) { Met::Familiar } else { Met::Unfamiliar };
            reader.record(record, &cursor.bytes[start..cursor.at], place, &mut log);
            Some(met)
        })
        .map_err(Error::reading)?;
    reader.finish(&mut log);
    log.coverage.bytes = records.window.offset();
    log.coverage.skipped_records += records.skipped;
    Ok(log)
}

/// An RFC 3339 time, in milliseconds since 1970.
fn timestamp_ms(text: Text<'_>) -> Option<u64> {
    let timestamp = jiff::fmt::temporal::DateTimeParser::new().parse_timestamp(text.spelling());
    timestamp.ok()?.as_millisecond().try_into().ok()
}
