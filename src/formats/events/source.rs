//! The input as the reader meets it: a window that chunks flow into, in order.
//!
//! ```text
//!  plain file:  worker: read, find runs ─┐
//!               worker: read, find runs ─┼─► in order ─┬─ a run that fits ─► its events
//!  any other:   reader: read ─► workers ─┘             └─ other bytes ─────► window
//! ```
//!
//! The window is filled only as far as the next run, so that the reader gets the chance to stop
//! there. In a regular trace, all that passes through it is the one event across each chunk's edge.

use std::io::{self, Read};

use super::Settings;
use super::chunk::{Chunk, Run};
use super::scan::{Scanner, Separator};
use crate::input::{PlainFile, Window, fill};
use crate::json::is_whitespace;
use crate::pool::{Pool, with_pool};

/// Enough to keep every thread busy while the reader folds.
const CHUNKS_PER_THREAD: usize = 3;
/// More than struson reads ahead, which it cannot give back.
const LOOK_BEHIND_BYTES: u64 = 2 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

pub enum Origin<'a> {
    File(&'a PlainFile),
    Stream(&'a mut dyn Read),
}

pub struct Source<'a> {
    pub window: Window,
    /// A stream offset that the window must not release, for a reader that may go back to it.
    pub pinned: Option<u64>,
    pub settings: Settings,
    origin: Origin<'a>,
    pool: Pool<'a, Chunk, Chunk>,
    /// The offset of the next chunk to submit; none once the last has been.
    next_offset: Option<u64>,
    current: Option<Chunk>,
    /// The bytes of `current` before this have gone to the window or were jumped over.
    at: usize,
    /// The first run of `current` that starts at `at` or later.
    next_run: usize,
}

pub fn with_source<T>(
    origin: Origin<'_>,
    settings: Settings,
    body: impl FnOnce(&mut Source<'_>) -> T,
) -> T {
    let file = match origin {
        Origin::File(file) => Some(file),
        Origin::Stream(_) => None,
    };
    let work = |mut chunk: Chunk| {
        if let Some(file) = file {
            (chunk.len, chunk.failure) = file.fill_at(chunk.offset, &mut chunk.buffer);
        }
        chunk.find_runs();
        chunk
    };
    with_pool(settings.threads, work, |pool| {
        body(&mut Source {
            window: Window::new(),
            pinned: None,
            settings,
            origin: match origin {
                Origin::File(file) => Origin::File(file),
                Origin::Stream(stream) => Origin::Stream(stream),
            },
            pool,
            next_offset: Some(0),
            current: None,
            at: 0,
            next_run: 0,
        })
    })
}

impl Source<'_> {
    /// Adds at least a byte to the window, unless the input has ended.
    pub fn fill(&mut self) -> io::Result<bool> {
        let behind = self.window.offset().saturating_sub(LOOK_BEHIND_BYTES);
        self.window.release(self.pinned.map_or(behind, |pinned| pinned.min(behind)));
        loop {
            if let Some(chunk) = &mut self.current {
                if self.at < chunk.len {
                    if chunk.runs.get(self.next_run).is_some_and(|run| run.bytes.start == self.at) {
                        self.next_run += 1;
                    }
                    let end =
                        chunk.runs.get(self.next_run).map_or(chunk.len, |run| run.bytes.start);
                    self.window.append(&chunk.buffer[self.at..end]);
                    self.at = end;
                    return Ok(true);
                }
                if let Some(failure) = chunk.failure.take() {
                    return Err(failure);
                }
            }
            if !self.next_chunk() {
                return Ok(false);
            }
        }
    }

    /// Fills until `len` bytes are unread, or the input ends.
    pub fn fill_to(&mut self, len: usize) -> io::Result<()> {
        while self.window.unread().len() < len && self.fill()? {}
        Ok(())
    }

    /// Reads ahead towards `len` unread bytes, and returns whether that added any. A failure is
    /// put back for the reader that needs the bytes, since an earlier fault must come first.
    pub fn try_fill_to(&mut self, len: usize) -> bool {
        let before = self.window.unread().len();
        if let (Err(failure), Some(chunk)) = (self.fill_to(len), &mut self.current) {
            chunk.failure = Some(failure);
        }
        self.window.unread().len() > before
    }

    /// Jumps over the run that starts where the window ends, if there is one and all is read.
    pub fn take_run(&mut self, separator: Separator) -> Option<(&Chunk, &Run)> {
        let chunk = self.current.as_ref().filter(|_| self.window.unread().is_empty())?;
        let run = chunk.runs.get(self.next_run)?;
        if run.bytes.start != self.at || run.separator != separator {
            return None;
        }
        self.window.jump(run.bytes.len(), run.line_feeds);
        self.at = run.bytes.end;
        self.next_run += 1;
        Some((chunk, run))
    }

    /// Passes whitespace, and the byte-order marks that `cat` leaves between documents. Returns
    /// whether anything follows.
    pub fn skip_blank(&mut self) -> io::Result<bool> {
        loop {
            let unread = self.window.unread();
            let blank = unread.iter().take_while(|&&byte| is_whitespace(byte)).count();
            self.window.advance(blank);
            match self.window.unread().first().copied() {
                None if self.fill()? => {}
                None => return Ok(false),
                Some(byte) if byte == BYTE_ORDER_MARK[0] => {
                    self.fill_to(BYTE_ORDER_MARK.len())?;
                    if !self.window.unread().starts_with(BYTE_ORDER_MARK) {
                        return Ok(true);
                    }
                    self.window.advance(BYTE_ORDER_MARK.len());
                }
                Some(_) => return Ok(true),
            }
        }
    }

    /// Moves to the next line feed, or the end.
    pub fn skip_line(&mut self) -> io::Result<()> {
        loop {
            let unread = self.window.unread();
            let line_feed = memchr::memchr(b'\n', unread);
            self.window.advance(line_feed.unwrap_or(unread.len()));
            if line_feed.is_some() || !self.fill()? {
                return Ok(());
            }
        }
    }

    fn next_chunk(&mut self) -> bool {
        let Settings { threads, tuning, lenient, wanted } = self.settings;
        let ahead = if threads == 1 { 1 } else { threads.saturating_mul(CHUNKS_PER_THREAD) };
        let mut spare = self.current.take();
        while self.pool.in_flight() < ahead
            && let Some(offset) = self.next_offset
        {
            let mut chunk = spare.take().unwrap_or_else(|| {
                let scanner = tuning.scanner.map(|level| Scanner::new(level, lenient, wanted));
                Chunk::new(tuning.chunk_bytes, scanner)
            });
            chunk.offset = offset;
            let end = offset + chunk.buffer.len() as u64;
            let has_more = match &mut self.origin {
                Origin::File(file) => end < file.len(),
                Origin::Stream(stream) => {
                    (chunk.len, chunk.failure) = fill(stream, &mut chunk.buffer);
                    chunk.len == chunk.buffer.len()
                }
            };
            self.next_offset = has_more.then_some(end);
            self.pool.submit(chunk);
        }
        (self.current, self.at, self.next_run) = (self.pool.next(), 0, 0);
        self.current.is_some()
    }
}
