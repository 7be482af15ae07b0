//! Copies a record that is too long to hold, leaving out the middle of its long strings.
//!
//! What is left out is noted beside the copy, so that sizes stay right. The start of a string holds
//! any failure text that we keep, and its end holds the exit code in Codex's JSON outputs.

use std::io;
use std::ops::Range;

use crate::formats::chunks::{Chunks, FindStretches};
use crate::json::de::Raw;
use crate::json::{Cursor, de, decoded_len};

/// 4 KiB of text, even if all of it is spelled as six-byte escapes.
const HEAD_BYTES: usize = 32 << 10;
const TAIL_BYTES: usize = 1 << 10;
/// Once a record has this much, the strings that follow keep only this little at each end.
const ROOMY_RECORD_BYTES: usize = 4 << 20;
const STUB_BYTES: usize = 128;
/// A record that is longer still after clipping is skipped.
const MAX_RECORD_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Line,
    Object,
    /// Up to the comma or bracket that follows a member or an element.
    Value,
}

/// A stretch of a string that the copy lacks.
#[derive(Clone, Copy, Default)]
pub struct Cut {
    /// Within the copy.
    pub at: usize,
    pub spelled_bytes: u64,
    pub decoded_bytes: u64,
}

/// Reads past one record. `None` means that it was too long even so.
pub fn copy(
    chunks: &mut Chunks<'_, impl FindStretches>,
    extent: Extent,
) -> io::Result<Option<(Vec<u8>, Vec<Cut>)>> {
    let mut clipper = Clipper::default();
    clipper.read(chunks, extent)?;
    Ok((!clipper.is_too_long).then_some((clipper.record, clipper.cuts)))
}

#[derive(Default)]
pub struct Clipper {
    pub record: Vec<u8>,
    /// In order.
    pub cuts: Vec<Cut>,
    pub is_too_long: bool,
    depth: usize,
    string: Option<OpenString>,
}

struct OpenString {
    /// Where its content starts in `record`.
    start: usize,
    is_escaped: bool,
    cut: Option<Cut>,
}

impl Clipper {
    pub fn read(
        &mut self,
        chunks: &mut Chunks<'_, impl FindStretches>,
        extent: Extent,
    ) -> io::Result<()> {
        if extent == Extent::Value && self.record.len() + HEAD_BYTES < ROOMY_RECORD_BYTES {
            // Most values are too short to be clipped, and the cursor passes those much faster.
            chunks.fill_to(HEAD_BYTES)?;
            let unread = chunks.window.unread();
            let mut cursor = Cursor::new(&unread[..unread.len().min(HEAD_BYTES)]);
            let pass = |cursor: &mut Cursor<'_>| de::read_at::<Raw<'_>>(cursor).is_some();
            let is_whole =
                pass(&mut cursor) && (cursor.expect(b':').is_none() || pass(&mut cursor));
            if is_whole && b",]}".contains(&cursor.next_token()) {
                let len = cursor.at;
                self.record.extend_from_slice(&unread[..len]);
                chunks.window.advance(len);
                return Ok(());
            }
        }
        loop {
            chunks.fill_to(1)?;
            let (len, has_ended) = self.take(chunks.window.unread(), extent);
            chunks.window.advance(len);
            if has_ended || len == 0 {
                return Ok(());
            }
        }
    }

    /// Python writes numbers that JSON lacks.
    fn spell_as_null(&mut self) {
        let words = [&b"NaN"[..], b"-Infinity", b"Infinity"];
        if let Some(word) = words.iter().find(|word| self.record.ends_with(word)) {
            self.record.splice(self.record.len() - word.len().., *b"null");
        }
    }

    /// Returns how many of `bytes` belong to the record, and whether they end it.
    fn take(&mut self, bytes: &[u8], extent: Extent) -> (usize, bool) {
        let mut at = 0;
        while at < bytes.len() {
            if self.record.len() > MAX_RECORD_BYTES {
                self.is_too_long = true;
                self.record.clear();
                self.cuts.clear();
                self.string =
                    self.string.take().map(|open| OpenString { start: 0, cut: None, ..open });
            }
            let byte = bytes[at];
            if byte == b'\n' && (extent == Extent::Line || self.string.is_some()) {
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
                    self.string = Some(OpenString { start, is_escaped: false, cut: None });
                }
                (None, b',' | b']' | b'}') if extent == Extent::Value && self.depth == 0 => {
                    return (at, true);
                }
                (None, b'[') if extent == Extent::Value => self.depth += 1,
                (None, b']') if extent == Extent::Value => self.depth -= 1,
                (None, b'{') => self.depth += 1,
                (None, b'}') => self.depth = self.depth.saturating_sub(1),
                (None, _) => {}
            }
            self.record.extend_from_slice(&bytes[at..at + len]);
            at += len;
            if self.string.is_none() && matches!(byte, b'N' | b'y') {
                self.spell_as_null();
            }
            self.clip(HEAD_BYTES);
            if extent == Extent::Object && self.depth == 0 {
                return (at, true);
            }
        }
        (at, false)
    }

    fn close_string(&mut self) {
        self.clip(STUB_BYTES);
        self.cuts.extend(self.string.take().and_then(|open| open.cut));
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
        let cut = open
            .cut
            .or_else(|| Some(Cut { at: cut_before(open.start + head_len)?, ..Cut::default() }));
        if let (Some(mut cut), Some(tail)) = (cut, cut_before(record.len() - tail_len)) {
            cut.spelled_bytes += (tail - cut.at) as u64;
            cut.decoded_bytes += decoded_len(&record[cut.at..tail]);
            record.drain(cut.at..tail);
            open.cut = Some(cut);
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
