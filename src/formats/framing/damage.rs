//! Finds whole records where the walk cannot: after damage, and at the start of a worker's chunk.

use std::io;

use super::{Cutter, Found, Framing, Text, UNCLIPPED_BYTES};
use crate::formats::chunks::{Chunks, FindStretches};
use crate::formats::extract::LogFormat;
use crate::formats::format_guard::FormatGuard;
use crate::json;
use crate::json::de::Raw;
use crate::json::{Cursor, de};

/// How many times over a search may read the input.
const MAX_REREADS: u64 = 8;

/// What looked like one object may hold whole records, so a search goes back into it. This keeps
/// that linear.
#[derive(Default)]
pub struct Rereads {
    bytes: u64,
}

impl Rereads {
    /// How far to go on, after `len` bytes from `offset` were read in vain.
    pub fn step(&mut self, offset: u64, len: usize) -> usize {
        let allowance = MAX_REREADS * (offset + UNCLIPPED_BYTES as u64);
        if self.bytes + len as u64 > allowance {
            return len.max(1);
        }
        self.bytes += len as u64;
        1
    }
}

/// Whether the object at the cursor begins as a record does. It reads no further than it must.
pub fn is_record(framing: &Framing, cursor: &mut Cursor<'_>) -> bool {
    let mut find_key = || {
        cursor.expect(b'{')?;
        loop {
            (cursor.next_token() == b'"').then_some(())?;
            let key: json::Text<'_> = de::read_at(cursor)?;
            cursor.expect(b':')?;
            if key == framing.record_key {
                return Some(());
            } else if framing.path.iter().copied().flatten().any(|step| key == *step) {
                return None;
            }
            de::read_at::<Raw<'_>>(cursor)?;
            cursor.expect(b',')?;
        }
    };
    find_key().is_some()
}

/// Where the first record in `bytes[from..]` seems to begin.
pub fn find_record(
    framing: &Framing,
    bytes: &[u8],
    mut from: usize,
    rereads: &mut Rereads,
) -> Option<usize> {
    loop {
        from += memchr::memchr(b'{', bytes.get(from..)?)?;
        let mut cursor = Cursor { bytes, at: from };
        if is_record(framing, &mut cursor) {
            return Some(from);
        }
        from += rereads.step(from as u64, cursor.at - from);
    }
}

pub fn holds_record(framing: &Framing, bytes: &[u8]) -> bool {
    find_record(framing, bytes, 0, &mut Rereads::default()).is_some()
}

/// As [`find_record`], on the input itself. Returns false if that ends first.
pub fn to_next_record(
    framing: &Framing,
    chunks: &mut Chunks<'_, impl FindStretches>,
    rereads: &mut Rereads,
) -> io::Result<bool> {
    loop {
        let unread = chunks.window.unread();
        chunks.window.advance(memchr::memchr(b'{', unread).unwrap_or(unread.len()));
        let unread = chunks.window.unread();
        let mut cursor = Cursor::new(&unread[..unread.len().min(UNCLIPPED_BYTES)]);
        if is_record(framing, &mut cursor) {
            return Ok(true);
        }
        let (len, read) = (cursor.bytes.len(), cursor.at);
        if cursor.ran_out() && len < UNCLIPPED_BYTES {
            chunks.fill_to(2 * len + 1)?;
            match chunks.window.unread().len() {
                0 => return Ok(false),
                filled if filled > len => continue,
                _ => {}
            }
        }
        chunks.window.advance(rereads.step(chunks.window.offset(), read));
    }
}

impl<F: LogFormat> Cutter<F> {
    /// Reads the whole records at the end of a damaged line. A writer died in mid-record, and the
    /// next one appended to the same line. What is found may also be a value from inside the cut
    /// record, so it proves no other format. Returns how many bytes come before them.
    pub fn salvage(&mut self, mut line: Text<'_>) -> u64 {
        let after_start = line.cursor.at + 1;
        let (mut starts, mut end) = (Vec::new(), line.cursor.bytes.len());
        while let Some(found) = start_of_last_object(&line.cursor.bytes[after_start..end]) {
            end = after_start + found;
            starts.push(end);
        }
        for start in starts.into_iter().rev() {
            line.cursor.at = start;
            // The line has been counted as damaged already.
            let _ = self.record(&line, line.rest(), FormatGuard::Unchecked, Found::Record);
        }
        (end + 1 - after_start) as u64
    }
}

/// Matches braces backwards from the `}` that `bytes` end with.
fn start_of_last_object(bytes: &[u8]) -> Option<usize> {
    let last = bytes.iter().rposition(|&byte| byte > b' ').filter(|&last| bytes[last] == b'}')?;
    let mut depth = 0_usize;
    let mut in_string = false;
    (0..=last).rev().find(|&at| {
        match bytes[at] {
            b'"' => {
                let backslashes = bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\');
                in_string ^= backslashes.count() % 2 == 0;
            }
            b'}' if !in_string => depth += 1,
            b'{' if !in_string => depth -= 1,
            _ => {}
        }
        depth == 0
    })
}
