//! Finds the spans in OTLP/JSON, which may be one document of any size, an array of batches, or a
//! batch a line. Outside the spans it follows only brackets and keys.

use std::io;

use super::clip::{self, Until};
use super::records::{OnRecord, Records, UNCLIPPED_BYTES};
use crate::json::{Cursor, is_whitespace};

/// The keys that open a batch, with their closing quotes. The second is Tempo's.
const BATCH_KEYS: [&[u8]; 2] = [b"resourceSpans\"", b"batches\""];
const SPANS_KEY: &[u8] = b"spans\"";
/// Enough to see a batch's key past an opening brace and its indentation.
const LOOK_AHEAD_BYTES: usize = 64;
/// How much of an object that is no batch is searched for the keys of another format.
const TOP_LEVEL_BYTES: usize = 16 << 10;

#[derive(Default)]
struct Walk {
    depth: usize,
    /// The depth inside the object of the open batch.
    batch: Option<usize>,
    /// The depth inside the open `spans` array.
    spans: Option<usize>,
    /// The last string was the key `spans`.
    follows_spans_key: bool,
    /// Damage has been counted since the last whole span or line, so more is the same damage.
    is_damaged: bool,
}

pub fn for_each(records: &mut Records<'_>, on_record: OnRecord<'_>) -> io::Result<()> {
    let mut walk = Walk::default();
    while let Some(&byte) = records.fill_to(LOOK_AHEAD_BYTES)?.first() {
        if byte == b'{' && walk.spans == Some(walk.depth) && !opens_batch(records.window.unread()) {
            match read_span(records, on_record)? {
                Span::Read => walk.is_damaged = false,
                Span::Passed => records.skipped += 1,
                Span::Malformed => {
                    walk.damage(records);
                    walk.step(byte, records)?;
                }
            }
        } else {
            if byte == b'{' && walk.depth == 0 && !opens_batch(records.window.unread()) {
                check_format(records)?;
            }
            walk.step(byte, records)?;
        }
    }
    if walk.batch.is_some() {
        walk.damage(records);
    }
    Ok(())
}

fn check_format(records: &mut Records<'_>) -> io::Result<()> {
    let (place, guard) = (records.window.place(), records.guard);
    let ahead = records.fill_to(TOP_LEVEL_BYTES)?;
    guard.check(&ahead[..ahead.len().min(TOP_LEVEL_BYTES)], place)
}

impl Walk {
    fn step(&mut self, byte: u8, records: &mut Records<'_>) -> io::Result<()> {
        records.window.advance(1);
        let follows_spans_key = self.follows_spans_key;
        self.follows_spans_key &= byte == b':' || is_whitespace(byte);
        match byte {
            b'"' => self.string(records)?,
            b'{' | b'[' => {
                self.depth += 1;
                if byte == b'[' && follows_spans_key && self.spans.is_none() {
                    self.spans = Some(self.depth);
                }
            }
            b'}' | b']' => {
                self.depth = self.depth.saturating_sub(1);
                self.spans = self.spans.filter(|&depth| depth <= self.depth);
                self.batch = self.batch.filter(|&depth| depth <= self.depth);
            }
            b'\n' if self.batch.is_none() => self.is_damaged = false,
            _ if byte == b',' || byte == 0 || is_whitespace(byte) => {}
            _ if self.depth == 0 || self.spans == Some(self.depth) => self.damage(records),
            _ => {}
        }
        Ok(())
    }

    /// From just after an opening quote.
    fn string(&mut self, records: &mut Records<'_>) -> io::Result<()> {
        let ahead = records.window.unread();
        self.follows_spans_key = ahead.starts_with(SPANS_KEY);
        if is_batch_key(ahead) {
            if self.batch.is_some() {
                self.damage(records);
            }
            *self = Self { depth: 1, batch: Some(1), ..Self::default() };
        }
        loop {
            let ahead = records.fill_to(LOOK_AHEAD_BYTES)?;
            let found = memchr::memchr3(b'"', b'\\', b'\n', ahead);
            let len = match (found, ahead) {
                (_, []) => return Ok(()),
                (Some(0), [b'\n', ..]) => {
                    self.damage(records);
                    return Ok(());
                }
                // In a string that was cut, this quote opens the next batch's key.
                (Some(0), [b'"', rest @ ..]) if is_batch_key(rest) => return Ok(()),
                (Some(0), [b'"', ..]) => {
                    records.window.advance(1);
                    return Ok(());
                }
                (Some(0), [b'\\', b'"' | b'\\', ..]) => 2,
                _ => found.unwrap_or(ahead.len()).max(1),
            };
            records.window.advance(len);
        }
    }

    fn damage(&mut self, records: &mut Records<'_>) {
        records.skipped += u64::from(!self.is_damaged);
        self.is_damaged = true;
    }
}

fn is_batch_key(after_quote: &[u8]) -> bool {
    let rest = BATCH_KEYS.iter().find_map(|key| after_quote.strip_prefix(*key));
    rest.is_some_and(|rest| Cursor::new(rest).next_token() == b':')
}

/// A batch stands where a span should if the line before was cut between two spans.
fn opens_batch(bytes: &[u8]) -> bool {
    let mut cursor = Cursor { bytes, at: 1 };
    cursor.expect(b'"').is_some() && is_batch_key(&bytes[cursor.at..])
}

enum Span {
    Read,
    /// It could not be read, and the window is past it.
    Passed,
    /// The window is still at its start.
    Malformed,
}

fn read_span(records: &mut Records<'_>, on_record: OnRecord<'_>) -> io::Result<Span> {
    let place = records.window.place();
    loop {
        let unread = records.window.unread();
        let mut cursor = Cursor::new(&unread[..unread.len().min(UNCLIPPED_BYTES)]);
        let len = cursor.bytes.len();
        if on_record(&mut cursor, place).is_some() {
            records.window.advance(cursor.at);
            return Ok(Span::Read);
        } else if !cursor.ran_out() {
            return Ok(Span::Malformed);
        } else if len == UNCLIPPED_BYTES {
            let span = clip::copy(records, Until::ObjectEnd)?;
            let read = span.and_then(|span| on_record(&mut Cursor::new(&span), place));
            return Ok(read.map_or(Span::Passed, |_| Span::Read));
        } else if records.fill_to(2 * len)?.len() == len {
            return Ok(Span::Malformed);
        }
    }
}
