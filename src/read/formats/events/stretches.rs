//! Finds the stretches of events in a chunk.
//!
//! It guesses where an event ends, and scans on from there until the scanner declines. Then it
//! guesses again:
//!
//! ```text
//!  ,"args":[{…},{…},{…}]},{…},{…},{…},{…},{…},{"tool":"se
//!              └stretch┘ └──────stretch──────┘
//!               (wrong)         (right)
//! ```

use std::ops::Range;

use super::scan::Scanner;
use super::tokens::Separator;
use crate::read::formats::Settings;
use crate::read::formats::chunks::{ChunkText, FindStretches, Stretch};
use crate::scan::input::LineIndex;
use crate::scan::json::Cursor;
use crate::table::{Prepare, Prepared};

/// Of a compact event with tokens.
const USUAL_EVENT_BYTES: usize = 100;

pub struct EventStretches {
    /// Holds the stretches' events. There is none when struson reads alone.
    pub scanner: Option<Box<Scanner>>,
    pub lines: LineIndex,
    prepare: Option<Prepare>,
}

/// Events that each follow a separator.
pub struct ScannedRows {
    pub rows: Range<usize>,
    pub separator: Separator,
    pub prepared: Option<Prepared>,
}

impl EventStretches {
    pub fn new(settings: &Settings) -> Self {
        Self {
            scanner: Scanner::new(settings),
            lines: LineIndex::default(),
            prepare: settings.prepare.clone(),
        }
    }
}

impl FindStretches for EventStretches {
    type Content = ScannedRows;

    fn find_stretches(&mut self, text: &mut ChunkText) -> Vec<Stretch<ScannedRows>> {
        let mut stretches = Vec::new();
        let Some(scanner) = &mut self.scanner else { return stretches };
        scanner.clear();
        scanner.batch.rows.reserve(text.own_len / USUAL_EVENT_BYTES);
        let mut cursor = Cursor::new(text.bytes());
        // Each guess starts where the last scan gave up, so no byte is scanned twice.
        while let Some(separator) = guess_event_end(&mut cursor) {
            let (start, first_row) = (cursor.at, scanner.batch.rows.len());
            let end = scanner.scan(&mut cursor, text.offset, separator);
            if end == start {
                continue;
            } else if stretches.is_empty() {
                self.lines.rebuild(cursor.bytes);
            }
            let (batch, rows) = (&scanner.batch, first_row..scanner.batch.rows.len());
            let prepared =
                self.prepare.as_ref().map(|prepare| prepare(batch, &batch.rows[rows.clone()]));
            stretches.push(Stretch {
                bytes: start..end,
                line_feeds: self.lines.line_feeds(cursor.bytes, start..end),
                content: ScannedRows { rows, separator, prepared },
            });
        }
        stretches
    }
}

/// Moves to just after the next `}` that a separator, a `{` and a quote follow.
fn guess_event_end(cursor: &mut Cursor<'_>) -> Option<Separator> {
    loop {
        cursor.at += memchr::memchr(b'}', cursor.bytes.get(cursor.at..)?)? + 1;
        let mut ahead = *cursor;
        let separator = match ahead.expect(b',') {
            Some(()) => Separator::Comma,
            None => Separator::Whitespace,
        };
        if ahead.expect(b'{').is_some() && ahead.next_token() == b'"' {
            return Some(separator);
        }
    }
}
