//! Readers ignore the records that they do not know, so a trace of another format that `cat` joined
//! to a log would be lost without a word. This refuses it.

use super::events;
use super::extract::Confidence;
use super::framing::Guard;
use super::registry::{LOG_KINDS, claim};
use crate::error::{Error, Result};
use crate::read::ledger::RunKind;
use crate::scan::json::{Cursor, TopLevel};
use crate::table::Format;

/// `record` is a top-level object of a log whose format is `format`.
fn check(format: Format, record: &[u8]) -> Result<()> {
    let record = TopLevel::read(&mut Cursor::new(record));
    let other = match other_format(&record, format) {
        _ if record.has("agenttrace_snapshot") => "a snapshot",
        _ if record.has("agenttrace_archive") => "an archive",
        Some(other) => other.name(),
        None => return Ok(()),
    };
    let message =
        format!("the format changes from {format} to {other}; give each format as a separate path");
    let error = Error::invalid(message);
    if format.log_kind().is_some_and(|kind| (kind.sniff)(&record).is_some()) {
        let hint = format!(
            "both formats claim this record; --from {format} or --from {other} says which it is"
        );
        return Err(error.with_hint(hint));
    }
    Err(error)
}

/// A user who has named the format has asked for all else to be ignored, and gets no guard.
pub fn guard(format: Format, is_named: bool) -> Option<Guard> {
    (!is_named).then_some(Guard { format, check })
}

fn other_format(record: &TopLevel<'_>, own: Format) -> Option<Format> {
    let claim = claim(LOG_KINDS, record);
    // Spans have an `events` key too, and so might a log's record of a type that is new to us.
    let is_ours = events::is_marked(record)
        || record.has("events") && !record.has("type") && record.mentions(r#""started_at_ms""#);
    let format = match claim {
        _ if events::has_required_keys(record) => Format::Events,
        Some((kind, confidence)) if confidence > Confidence::Likely => kind.format,
        _ if is_ours => Format::Events,
        // What is left of a record, or of a document round its lists, can look like part of a run.
        _ => claim.filter(|(kind, _)| kind.traits.runs != RunKind::Attempt)?.0.format,
    };
    (format != own).then_some(format)
}
