//! Hands the window's bytes to struson, with two rewrites that keep every offset:
//!
//! - a lone surrogate escape, which struson refuses and JavaScript accepts, becomes `\ufffd`;
//! - a carriage return becomes a tab, which is valid in the same places but does not end a line.
//!
//! It also spares struson the valid middle of a long string that is being skipped.

use std::io::{self, Read};

use super::EventSource;
use crate::scan::json::{is_high_surrogate, is_low_surrogate, unicode_escape, valid_content_len};

/// The size of struson's own buffer.
const PIECE_BYTES: usize = 1 << 10;
/// How far a reader may get past a line's end and still go back to it.
pub const REWIND_BYTES: u64 = 4 << 20;

pub struct StrusonInput<'s, 'a> {
    pub source: &'s mut EventSource<'a>,
    /// `piece[served..]` has left the window and is yet to reach struson.
    piece: Vec<u8>,
    served: usize,
    /// The offset of the first line feed that was passed.
    pub first_line_feed: Option<u64>,
    pub has_ended: bool,
    /// The offset of a whole character or escape, within a string whose content nobody wants.
    pub omit_from: Option<u64>,
    /// What struson's positions lack.
    pub omitted_bytes: u64,
    /// Why the source failed. struson does not always pass an I/O error on intact.
    pub failure: Option<io::Error>,
}

impl<'s, 'a> StrusonInput<'s, 'a> {
    /// struson reads `preamble` before the window's unread bytes.
    pub fn new(source: &'s mut EventSource<'a>, preamble: &str) -> Self {
        Self {
            source,
            piece: preamble.into(),
            served: 0,
            first_line_feed: None,
            has_ended: false,
            omit_from: None,
            omitted_bytes: 0,
            failure: None,
        }
    }

    /// Moves whole escapes, and the bytes between them, from the window to `piece`.
    fn next_piece(&mut self) -> io::Result<()> {
        self.piece.clear();
        self.served = 0;
        if self.omit_from.take_if(|&mut from| from <= self.source.window.offset()).is_some() {
            self.omit_valid_content()?;
        }
        let start = self.source.window.offset();
        self.pin_line_feed();

        self.source.fill_to(1)?;
        let unread = self.source.window.unread();
        let room =
            self.omit_from.map_or(PIECE_BYTES, |from| PIECE_BYTES.min((from - start) as usize));
        let unread = &unread[..unread.len().min(room)];
        self.has_ended = unread.is_empty();
        let mut len = 0;
        // An escape near the end waits to be the start of a piece, where it can ask for more.
        while let Some(found) = memchr::memchr(b'\\', &unread[len..]) {
            self.piece.extend_from_slice(&unread[len..len + found]);
            len += found;
            let Some(escape) = whole_escape(&unread[len..]) else { break };
            self.piece.extend_from_slice(escape);
            len += escape.len();
        }
        if unread.get(len) != Some(&b'\\') {
            self.piece.extend_from_slice(&unread[len..]);
        } else if len == 0 {
            while whole_escape(self.source.window.unread()).is_none() && self.source.fill()? {}
            let unread = self.source.window.unread();
            self.piece.extend_from_slice(whole_escape(unread).unwrap_or(unread));
        }
        self.source.window.advance(self.piece.len());

        for byte in &mut self.piece {
            *byte = if *byte == b'\r' { b'\t' } else { *byte };
        }
        if self.first_line_feed.is_none() {
            self.first_line_feed = memchr::memchr(b'\n', &self.piece).map(|at| start + at as u64);
        }
        Ok(())
    }

    /// Stops at the string's end, or at a fault, which struson then finds as it always would.
    fn omit_valid_content(&mut self) -> io::Result<()> {
        const LONGEST_ESCAPE_BYTES: usize = 6;
        loop {
            self.pin_line_feed();
            self.source.fill_to(LONGEST_ESCAPE_BYTES)?;
            let len = valid_content_len(self.source.window.unread());
            if len == 0 {
                return Ok(());
            }
            self.source.window.advance_over(len, 0);
            self.omitted_bytes += len as u64;
        }
    }

    /// A lenient reader may go back to the first line feed, for as long as that is within reach.
    fn pin_line_feed(&mut self) {
        let within_reach =
            |&line_feed: &u64| self.source.window.offset() <= line_feed + 2 * REWIND_BYTES;
        self.source.pinned =
            self.first_line_feed.filter(within_reach).filter(|_| self.source.settings.lenient);
    }
}

/// What to pass on for the escape at the start of `bytes`, or `None` if more bytes must decide.
fn whole_escape(bytes: &[u8]) -> Option<&[u8]> {
    const REPLACEMENT: &[u8] = br"\ufffd";
    if *bytes.get(1)? != b'u' {
        return Some(&bytes[..2]);
    }
    Some(match unicode_escape(bytes.get(..6)?) {
        Some(unit) if is_high_surrogate(unit) => {
            let is_paired = *bytes.get(6)? == b'\\'
                && *bytes.get(7)? == b'u'
                && unicode_escape(bytes.get(6..12)?).is_some_and(is_low_surrogate);
            if is_paired { &bytes[..12] } else { REPLACEMENT }
        }
        Some(unit) if is_low_surrogate(unit) => REPLACEMENT,
        _ => &bytes[..2],
    })
}

impl Read for StrusonInput<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.served == self.piece.len()
            && let Err(failure) = self.next_piece()
        {
            self.failure = Some(failure);
            return Err(io::ErrorKind::Other.into());
        }
        let len = (&self.piece[self.served..]).read(buffer)?;
        self.served += len;
        Ok(len)
    }
}
