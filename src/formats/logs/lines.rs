//! Records a line at a time, from files that are written live and do get damaged.

use std::io;

use super::clip::{self, Until};
use super::format_guard::FormatGuard;
use super::records::{Met, OnRecord, Records, UNCLIPPED_BYTES};
use crate::error::Place;
use crate::json::{Cursor, is_whitespace};

pub fn for_each(records: &mut Records<'_>, on_record: OnRecord<'_>) -> io::Result<()> {
    // No line feed lies among this many unread bytes.
    let mut searched = 0;
    loop {
        let unread = records.window.unread();
        let unread_len = unread.len();
        let len = match memchr::memchr(b'\n', &unread[searched..]) {
            Some(found) => searched + found + 1,
            None if unread_len <= UNCLIPPED_BYTES && records.fill()? => {
                searched = unread_len;
                continue;
            }
            None if unread_len == 0 => return Ok(()),
            None => unread_len,
        };
        searched = 0;
        let (place, guard) = (records.window.place(), records.guard);
        let is_whole = if len <= UNCLIPPED_BYTES {
            let is_whole = read_line(&records.window.unread()[..len], place, guard, on_record)?;
            records.window.advance(len);
            is_whole
        } else {
            let line = clip::copy(records, Until::LineEnd)?;
            line.map_or(Ok(false), |line| read_line(&line, place, guard, on_record))?
        };
        records.skipped += u64::from(!is_whole);
    }
}

/// Returns whether the line held nothing but whole records.
fn read_line(
    line: &[u8],
    start: Place,
    guard: FormatGuard,
    on_record: OnRecord<'_>,
) -> io::Result<bool> {
    let place_of = |at: usize| Place { byte: start.byte + at as u64, ..start };
    let mut read_at = |at: usize| {
        let mut cursor = Cursor { bytes: line, at };
        let met = (line[at] == b'{').then(|| on_record(&mut cursor, place_of(at)))??;
        Some((met, cursor.at))
    };
    let mut at = 0;
    loop {
        at += padding_len(&line[at..]);
        if at == line.len() {
            return Ok(true);
        }
        let Some((met, end)) = read_at(at) else { break };
        if met == Met::Unfamiliar {
            guard.check(&line[at..end], place_of(at))?;
        }
        at = end;
    }
    // A writer died in mid-record, and the next one appended to the same line. What is found here
    // may also be a value from inside the cut record, so it proves no other format.
    let mut starts = Vec::new();
    let mut end = line.len();
    while let Some(found) = start_of_last_object(&line[at + 1..end]) {
        end = at + 1 + found;
        starts.push(end);
    }
    for start in starts.into_iter().rev() {
        read_at(start);
    }
    Ok(false)
}

/// Whitespace, the NUL bytes that a crash leaves, and the byte-order marks that `cat` does.
fn padding_len(bytes: &[u8]) -> usize {
    let mut cursor = Cursor::new(bytes);
    while is_whitespace(cursor.peek()) && cursor.eat(&[cursor.peek()])
        || cursor.eat(b"\0")
        || cursor.eat(b"\xEF\xBB\xBF")
    {}
    cursor.at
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
