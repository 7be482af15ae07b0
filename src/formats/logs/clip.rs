//! Copies a record that is too long to hold, leaving out the middle of its long strings.
//!
//! What is left out is replaced by a marker and its length, `\uFdD0123456;`, so that sizes stay
//! right. The start of a string holds any failure text that we keep, and its end holds the exit
//! code in Codex's JSON outputs.

use std::io;
use std::ops::Range;

use memchr::memmem;

use super::records::Records;
use crate::json::de::Raw;
use crate::json::{Text, decoded_len};

/// 4 KiB of text, even if all of it is spelled as six-byte escapes.
const HEAD_BYTES: usize = 32 << 10;
const TAIL_BYTES: usize = 1 << 10;
/// Once a record has this much, the strings that follow keep only this little at each end.
const ROOMY_RECORD_BYTES: usize = 4 << 20;
const STUB_BYTES: usize = 128;
/// A record that is longer still after clipping is skipped.
const MAX_RECORD_BYTES: usize = 16 << 20;
/// A noncharacter, in a mix of cases that no JSON writer uses.
const MARKER: &str = r"\uFdD0";

#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    LineEnd,
    ObjectEnd,
}

/// The length of a string once decoded, with what was clipped from it.
pub fn text_len(text: Text<'_>) -> u64 {
    decoded_len(text.spelling()).saturating_add_signed(clipped_len(text.spelling(), 3))
}

/// The length of a value's spelling, with the text that was clipped from it.
pub fn raw_len(raw: Raw<'_>) -> u64 {
    (raw.0.len() as u64).saturating_add_signed(clipped_len(raw.0, MARKER.len()))
}

/// What the markers stand for, less their own length.
fn clipped_len(spelling: &[u8], marker_len: usize) -> i64 {
    if spelling.len() < STUB_BYTES {
        return 0;
    }
    let lengths = memmem::find_iter(spelling, MARKER).filter_map(|at| {
        let after = &spelling[at + MARKER.len()..];
        let digits = &after[..after.iter().position(|byte| !byte.is_ascii_digit())?];
        let len: i64 = str::from_utf8(digits).ok()?.parse().ok()?;
        len.checked_sub((marker_len + digits.len() + 1) as i64)
    });
    lengths.fold(0, i64::saturating_add)
}

/// Reads past one record. `None` means that it was too long even so.
pub fn copy(records: &mut Records<'_>, until: Until) -> io::Result<Option<Vec<u8>>> {
    let mut clipper = Clipper::default();
    loop {
        let unread = records.fill_to(1)?;
        let (len, has_ended) = clipper.take(unread, until);
        records.window.advance(len);
        if has_ended || len == 0 {
            return Ok((!clipper.is_too_long).then_some(clipper.record));
        }
    }
}

#[derive(Default)]
struct Clipper {
    record: Vec<u8>,
    is_too_long: bool,
    depth: usize,
    string: Option<OpenString>,
}

struct OpenString {
    /// Where its content starts in `record`.
    start: usize,
    is_escaped: bool,
    /// Where text was left out, and how much.
    clipped: Option<(usize, u64)>,
}

impl Clipper {
    /// Returns how many of `bytes` belong to the record, and whether they end it.
    fn take(&mut self, bytes: &[u8], until: Until) -> (usize, bool) {
        let mut at = 0;
        while at < bytes.len() {
            if self.record.len() > MAX_RECORD_BYTES {
                self.is_too_long = true;
                self.record.clear();
                self.string =
                    self.string.take().map(|open| OpenString { start: 0, clipped: None, ..open });
            }
            let byte = bytes[at];
            if byte == b'\n' && (until == Until::LineEnd || self.string.is_some()) {
                return (at + 1, true);
            }
            let mut len = 1;
            match (&mut self.string, byte) {
                (Some(open), _) if open.is_escaped => open.is_escaped = false,
                (Some(open), b'\\') => open.is_escaped = true,
                (Some(_), b'"') => self.close_string(),
                (Some(_), _) => {
                    len = memchr::memchr3(b'"', b'\\', b'\n', &bytes[at..])
                        .unwrap_or(bytes.len() - at);
                }
                (None, b'"') => {
                    let start = self.record.len() + 1;
                    self.string = Some(OpenString { start, is_escaped: false, clipped: None });
                }
                (None, b'{') => self.depth += 1,
                (None, b'}') => self.depth = self.depth.saturating_sub(1),
                (None, _) => {}
            }
            self.record.extend_from_slice(&bytes[at..at + len]);
            at += len;
            self.clip(HEAD_BYTES);
            if until == Until::ObjectEnd && self.depth == 0 {
                return (at, true);
            }
        }
        (at, false)
    }

    fn close_string(&mut self) {
        self.clip(STUB_BYTES);
        if let Some(OpenString { clipped: Some((at, len)), .. }) = self.string.take() {
            self.record.splice(at..at, format!("{MARKER}{len};").into_bytes());
        }
    }

    /// Drops the middle of the open string, if that is longer than `min_len`.
    fn clip(&mut self, min_len: usize) {
        let (record, Some(open)) = (&mut self.record, &mut self.string) else { return };
        let (head_len, tail_len) = if open.start < ROOMY_RECORD_BYTES {
            (HEAD_BYTES, TAIL_BYTES)
        } else {
            (STUB_BYTES, STUB_BYTES)
        };
        if record.len() - open.start <= head_len + min_len + tail_len {
            return;
        }
        let cut_before = |end: usize| safe_cut(record, end - 64..end);
        let head = open.clipped.or_else(|| Some((cut_before(open.start + head_len)?, 0)));
        if let (Some((head, len)), Some(tail)) = (head, cut_before(record.len() - tail_len)) {
            open.clipped = Some((head, len + decoded_len(&record[head..tail])));
            record.drain(head..tail);
        }
    }
}

/// A place that is in no character and no escape, even if the string holds JSON of its own: at the
/// start of a run of backslashes, or well clear of one.
fn safe_cut(bytes: &[u8], within: Range<usize>) -> Option<usize> {
    within.rev().find(|&at| match bytes[at] {
        b'\\' => bytes[at - 1] != b'\\',
        0x80..0xC0 => false,
        _ => !bytes[at - 6..at].contains(&b'\\'),
    })
}
