//! A piece of the input, scanned before anyone knows where in the trace it lies.
//!
//! The thread that scans a chunk guesses where an event ends, and scans on from there until the
//! scanner declines. That makes a *run*. Then it guesses again:
//!
//! ```text
//!  ,"args":[{…},{…},{…}]},{…},{…},{…},{…},{…},{"tool":"se
//!              └──run──┘ └────────run────────┘
//!               (wrong)         (right)
//! ```
//!
//! A run is used only if the reader, going through the input in order, stands exactly at its start,
//! just after an event. Any other run is plain bytes to it, so a wrong guess costs time only.

use std::io;
use std::ops::Range;

use super::scan::{Scanner, Separator};
use crate::input::count_line_feeds;
use crate::json::Cursor;

pub struct Chunk {
    /// The stream offset of `buffer[0]`.
    pub offset: u64,
    /// Only `buffer[..len]` is input.
    pub buffer: Vec<u8>,
    pub len: usize,
    /// What stopped the read after `len` bytes.
    pub failure: Option<io::Error>,
    /// In order, and not overlapping.
    pub runs: Vec<Run>,
    /// Holds the runs' events. There is none when struson reads alone.
    pub scanner: Option<Box<Scanner>>,
}

pub struct Run {
    pub bytes: Range<usize>,
    pub rows: Range<usize>,
    pub separator: Separator,
    pub line_feeds: u64,
}

impl Chunk {
    pub fn new(size: usize, scanner: Option<Box<Scanner>>) -> Self {
        Self { offset: 0, buffer: vec![0; size], len: 0, failure: None, runs: Vec::new(), scanner }
    }

    pub fn find_runs(&mut self) {
        self.runs.clear();
        let Some(scanner) = &mut self.scanner else { return };
        scanner.clear();
        let mut cursor = Cursor::new(&self.buffer[..self.len]);
        // Each guess starts where the last scan gave up, so no byte is scanned twice.
        while let Some(separator) = guess_event_end(&mut cursor) {
            let (start, first_row) = (cursor.at, scanner.batch.rows.len());
            let end = scanner.scan(&mut cursor, self.offset, separator);
            if end > start {
                self.runs.push(Run {
                    bytes: start..end,
                    rows: first_row..scanner.batch.rows.len(),
                    separator,
                    line_feeds: count_line_feeds(&cursor.bytes[start..end]),
                });
            }
        }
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
