//! The input as a reader meets it: a window that chunks flow into, in order.
//!
//! ```text
//!  plain file:  worker: read, find stretches ─┐
//!               worker: read, find stretches ─┼─► in order ─┬─ a stretch that fits ─► its content
//!  any other:   reader: read ─► workers ──────┘             └─ other bytes ─────────► window
//! ```
//!
//! A worker does not know where in the trace its chunk lies. It guesses where a record begins, and
//! parses on from there for as long as all is regular. That makes a *stretch*. The one reader that goes
//! through the input in order uses a stretch only if it stands exactly at its start, in the state that
//! the worker assumed. Any other stretch is plain bytes to it, so a wrong guess costs time only.
//!
//! The window is filled only as far as the next stretch, so that the reader gets the chance to stop
//! there. In a regular trace, little or nothing passes through the window.

use std::io::{self, Read};
use std::ops::Range;

use super::Settings;
use crate::scan::input::{AlignedBuffer, PlainFile, Stream, Window, fill};
use crate::scan::json::is_whitespace;
use crate::scan::pool::{InOrder, Pool};

/// Enough to keep every thread busy while the reader folds.
const CHUNKS_PER_THREAD: usize = 3;
/// More than struson reads ahead, which it cannot give back.
const LOOK_BEHIND_BYTES: u64 = 2 << 10;
/// A reader that wants the start of a stretch may only be looking ahead, and jump over it after all.
const GLIMPSE_BYTES: usize = 2 << 10;
pub const BYTE_ORDER_MARK: &[u8; 3] = b"\xEF\xBB\xBF";

/// A format's way to find the stretches in a chunk. One is kept with each chunk's buffer, and reused.
pub trait FindStretches: Send + 'static {
    type Content: Send;

    /// The stretches are in order, and do not overlap.
    fn find_stretches(&mut self, text: &mut ChunkText) -> Vec<Stretch<Self::Content>>;
}

pub struct Stretch<Content> {
    /// Within the chunk's text.
    pub bytes: Range<usize>,
    pub line_feeds: u64,
    pub content: Content,
}

pub struct ChunkText {
    /// The stream offset of the first byte.
    pub offset: u64,
    /// How many bytes are the chunk's own. Any more belong to the next.
    pub own_len: usize,
    /// Only `buffer[..len]` is input.
    buffer: AlignedBuffer,
    len: usize,
    file: Option<PlainFile>,
}

impl ChunkText {
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    /// Reads up to `more` bytes of the chunks that follow, to finish a record that would otherwise
    /// be left to the ordered thread. Returns whether there were any.
    pub fn extend(&mut self, more: usize) -> bool {
        let Some(file) = &self.file else { return false };
        let end = self.len + more;
        self.buffer.grow_to(end);
        // A failure is left for the chunk that owns the bytes.
        let (read, _) =
            file.fill_at(self.offset + self.len as u64, &mut self.buffer[self.len..end]);
        self.len += read;
        read > 0
    }
}

struct Chunk<F: FindStretches> {
    text: ChunkText,
    /// What stopped the read after the chunk's own bytes.
    failure: Option<io::Error>,
    stretches: Vec<Stretch<F::Content>>,
    finder: F,
}

pub enum Origin<'a> {
    /// Each worker reads its own chunk.
    File(PlainFile),
    Stream(&'a mut dyn Read),
}

impl<'a> Origin<'a> {
    pub fn of(stream: &'a mut Stream<'_>) -> Self {
        stream.plain_file().map_or(Self::Stream(stream), Self::File)
    }
}

pub struct Chunks<'a, F: FindStretches> {
    pub window: Window,
    /// A stream offset that the window must not release, for a reader that may go back to it.
    pub pinned: Option<u64>,
    pub settings: &'a Settings,
    origin: Origin<'a>,
    new_finder: Box<dyn Fn() -> F + 'a>,
    jobs: InOrder<Box<Chunk<F>>>,
    depth: usize,
    /// The offset of the next chunk to submit; none once the last has been.
    next_offset: Option<u64>,
    /// Unless a stretch has jumped past it, the window ends within this chunk.
    current: Option<Box<Chunk<F>>>,
}

impl<'a, F: FindStretches> Chunks<'a, F> {
    pub fn new(
        origin: Origin<'a>,
        pool: &Pool,
        settings: &'a Settings,
        new_finder: impl Fn() -> F + 'a,
    ) -> Self {
        Self {
            window: Window::new(),
            pinned: None,
            settings,
            origin,
            new_finder: Box::new(new_finder),
            jobs: pool.in_order(),
            depth: pool.depth(CHUNKS_PER_THREAD),
            next_offset: Some(0),
            current: None,
        }
    }

    /// Adds at least a byte to the window, unless the input has ended.
    pub fn fill(&mut self) -> io::Result<bool> {
        let behind = self.window.offset().saturating_sub(LOOK_BEHIND_BYTES);
        self.window.release(self.pinned.map_or(behind, |pinned| pinned.min(behind)));
        let has_more = self.reach_window_end();
        let Some(chunk) = &mut self.current else { return Ok(false) };
        if !has_more {
            return chunk.failure.take().map_or(Ok(false), Err);
        }
        let at = (self.window.end() - chunk.text.offset) as usize;
        let starts_stretch =
            chunk.stretches.binary_search_by_key(&at, |stretch| stretch.bytes.start).is_ok();
        let limit = if starts_stretch { at + GLIMPSE_BYTES } else { usize::MAX };
        let end = chunk
            .start_of_stretch_after(at)
            .unwrap_or(usize::MAX)
            .min(limit)
            .min(chunk.text.own_len);
        self.window.append(&chunk.text.bytes()[at..end]);
        Ok(true)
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

    /// Jumps over the stretch that starts at the first unread byte, if there is one that `fits`.
    pub fn take_stretch(
        &mut self,
        fits: impl FnOnce(&F::Content) -> bool,
    ) -> Option<(&mut Stretch<F::Content>, &F, &ChunkText)> {
        if self.window.unread().is_empty() {
            self.reach_window_end();
        }
        let Chunk { text, stretches, finder, .. } = &mut **self.current.as_mut()?;
        let at = self.window.offset().checked_sub(text.offset)? as usize;
        let index = stretches.binary_search_by_key(&at, |stretch| stretch.bytes.start).ok()?;
        let stretch = Some(&mut stretches[index]).filter(|stretch| fits(&stretch.content))?;
        self.window.jump(stretch.bytes.len(), stretch.line_feeds);
        Some((stretch, finder, text))
    }

    /// Whether the current chunk is the last, and has nothing left but whitespace.
    pub fn is_blank_to_its_end(&self) -> bool {
        let is_last = self.next_offset.is_none() && self.jobs.in_flight() == 0;
        let rest = self.current.as_ref().filter(|_| is_last).and_then(|chunk| {
            chunk.text.bytes().get(self.window.offset().checked_sub(chunk.text.offset)? as usize..)
        });
        rest.is_some_and(|rest| rest.iter().copied().all(is_whitespace))
    }

    /// How far the next stretch lies beyond the first unread byte, if that is known yet.
    pub fn distance_to_next_stretch(&self) -> Option<usize> {
        let chunk = self.current.as_ref()?;
        let start = match self.window.offset().checked_sub(chunk.text.offset) {
            Some(at) => chunk.start_of_stretch_after(at as usize)?,
            None => chunk.stretches.first()?.bytes.start,
        };
        Some((chunk.text.offset + start as u64 - self.window.offset()) as usize)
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

    /// Moves on to the chunk that has the byte after the window's end, and returns whether one does.
    fn reach_window_end(&mut self) -> bool {
        loop {
            if let Some(chunk) = &self.current {
                let has_more = self.window.end() < chunk.text.offset + chunk.text.own_len as u64;
                let is_last = self.next_offset.is_none() && self.jobs.in_flight() == 0;
                if has_more || is_last || chunk.failure.is_some() {
                    return has_more;
                }
            }
            let mut spare = self.current.take();
            while self.jobs.in_flight() < self.depth
                && let Some(offset) = self.next_offset
            {
                self.submit(offset, spare.take());
            }
            self.current = self.jobs.next();
        }
    }

    fn submit(&mut self, offset: u64, spare: Option<Box<Chunk<F>>>) {
        let (file, size) = match (&self.origin, self.settings.tuning.chunk_bytes) {
            (Origin::File(file), size) => {
                (Some(file), (file.len() - offset).min(size as u64) as usize)
            }
            (Origin::Stream(_), size) => (None, size),
        };
        let mut chunk = spare.unwrap_or_else(|| {
            let text = ChunkText {
                offset,
                own_len: 0,
                buffer: AlignedBuffer::new(size),
                len: 0,
                file: file.cloned(),
            };
            Box::new(Chunk {
                text,
                failure: None,
                stretches: Vec::new(),
                finder: (self.new_finder)(),
            })
        });
        chunk.text.offset = offset;
        let end = offset + size as u64;
        let has_more = match &mut self.origin {
            Origin::File(file) => end < file.len(),
            Origin::Stream(stream) => {
                (chunk.text.len, chunk.failure) = fill(stream, &mut chunk.text.buffer);
                chunk.text.len == size
            }
        };
        self.next_offset = has_more.then_some(end);
        self.jobs.submit(move || {
            let Chunk { text, failure, stretches, finder } = &mut *chunk;
            if let Some(file) = &text.file {
                (text.len, *failure) = file.fill_at(offset, &mut text.buffer[..size]);
                file.count(offset, text.len);
            }
            text.own_len = text.len;
            stretches.clear();
            *stretches = finder.find_stretches(text);
            chunk
        });
    }
}

impl<F: FindStretches> Chunk<F> {
    fn start_of_stretch_after(&self, at: usize) -> Option<usize> {
        let index = self.stretches.partition_point(|stretch| stretch.bytes.start <= at);
        self.stretches.get(index).map(|stretch| stretch.bytes.start)
    }
}
