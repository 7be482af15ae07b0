//! Decompresses the frames of one zstd stream side by side. pzstd, seekable zstd, `cat` and logs that
//! are appended to all write many small frames; `zstd` itself writes one, which only one thread can
//! read.

use std::io::{self, BufReader, Cursor, Read};

use zstd::Decoder;
use zstd::zstd_safe::zstd_sys::ZSTD_ErrorCode;
use zstd::zstd_safe::{find_frame_compressed_size, get_error_name};

use super::fill::fill;
use crate::scan::pool::{InOrder, Pool};

/// From the first frame that is longer than this as stored, the rest is read as one stream.
const MAX_FRAME_BYTES: usize = 4 << 20;
/// Tiny frames share a job.
const MIN_JOB_BYTES: usize = 128 << 10;
/// What a worker decompresses ahead. The reader does the rest of a larger job itself.
const MAX_TEXT_BYTES: u64 = 16 << 20;
const JOBS_PER_THREAD: usize = 1;

pub struct Frames<'a> {
    /// None once all of it is in jobs or in `rest`.
    stored: Option<Stored<Box<dyn Read + 'a>>>,
    jobs: InOrder<Box<dyn Read + Send>>,
    depth: usize,
    current: Box<dyn Read + 'a>,
    /// What follows the last job.
    rest: Option<Box<dyn Read + 'a>>,
}

struct Stored<R> {
    /// Begins with a frame.
    unsplit: Vec<u8>,
    /// What stopped the read after those bytes.
    failure: Option<io::Error>,
    has_ended: bool,
    input: R,
}

impl<'a> Frames<'a> {
    pub fn new(input: impl Read + 'a, pool: &Pool) -> Self {
        Self {
            stored: Some(Stored {
                unsplit: Vec::new(),
                failure: None,
                has_ended: false,
                input: Box::new(input),
            }),
            jobs: pool.in_order(),
            depth: pool.depth(JOBS_PER_THREAD),
            current: Box::new(io::empty()),
            rest: None,
        }
    }

    fn submit_more(&mut self) -> io::Result<()> {
        while self.jobs.in_flight() < self.depth
            && let Some(mut stored) = self.stored.take()
        {
            // With one thread, or one frame, a job would only add a copy.
            match (self.depth > 1).then(|| stored.split_off_frames()).flatten() {
                Some(frames) => {
                    let decoder = Decoder::with_buffer(Cursor::new(frames))?;
                    self.jobs.submit(|| decompress_ahead(decoder));
                    self.stored = Some(stored);
                }
                None => {
                    let bytes = Cursor::new(stored.unsplit)
                        .chain(Failure(stored.failure))
                        .chain(stored.input);
                    self.rest = Some(Box::new(Decoder::with_buffer(BufReader::with_capacity(
                        MIN_JOB_BYTES,
                        bytes,
                    ))?));
                }
            }
        }
        Ok(())
    }
}

impl Read for Frames<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.current.read(buffer)?;
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            self.current = Box::new(io::empty());
            self.submit_more()?;
            match self.jobs.next().map(|text| text as Box<dyn Read>).or_else(|| self.rest.take()) {
                Some(next) => self.current = next,
                None => return Ok(0),
            }
            self.submit_more()?;
        }
    }
}

impl<R: Read> Stored<R> {
    /// Whole frames, if more input follows them.
    fn split_off_frames(&mut self) -> Option<Vec<u8>> {
        let mut len = 0;
        while len < MIN_JOB_BYTES {
            match find_frame_compressed_size(&self.unsplit[len..]) {
                Ok(frame) if len + frame < self.unsplit.len() => len += frame,
                _ if self.has_ended || self.unsplit.len() - len >= MAX_FRAME_BYTES => break,
                _ => self.read_more(),
            }
        }
        let rest = (len > 0).then(|| self.unsplit.split_off(len))?;
        Some(std::mem::replace(&mut self.unsplit, rest))
    }

    fn read_more(&mut self) {
        let (have, more) = (self.unsplit.len(), MIN_JOB_BYTES.max(self.unsplit.len() / 2));
        self.unsplit.resize(have + more, 0);
        let (read, failure) = fill(&mut self.input, &mut self.unsplit[have..]);
        self.unsplit.truncate(have + read);
        (self.has_ended, self.failure) = (read < more, failure);
    }
}

/// The decoder's error for a frame that was written with `--long=28` or more. It has nothing but its text.
pub fn window_too_large() -> &'static str {
    get_error_name(
        (ZSTD_ErrorCode::ZSTD_error_frameParameter_windowTooLarge as usize).wrapping_neg(),
    )
}

fn decompress_ahead(mut decoder: impl Read + Send + 'static) -> Box<dyn Read + Send> {
    let mut text = Vec::new();
    match decoder.by_ref().take(MAX_TEXT_BYTES).read_to_end(&mut text) {
        Ok(len) if len as u64 == MAX_TEXT_BYTES => Box::new(Cursor::new(text).chain(decoder)),
        result => Box::new(Cursor::new(text).chain(Failure(result.err()))),
    }
}

/// Gives an error that was met earlier, in its place among the bytes.
struct Failure(Option<io::Error>);

impl Read for Failure {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}
