//! JSON that workers write, piece by piece, read as one text.

use std::io::{self, Cursor, Read};

use crate::error::Result;
use crate::pool::{InOrder, Pool};

const JOBS_PER_THREAD: usize = 2;

/// Writes one piece.
pub type Job = Box<dyn FnOnce() -> Result<Vec<u8>> + Send>;

pub struct Pipeline<F> {
    /// Gone once it has ended or failed.
    next_job: Option<F>,
    jobs: InOrder<Result<Vec<u8>>>,
    depth: usize,
    piece: Cursor<Vec<u8>>,
}

impl<F: FnMut() -> Result<Option<Job>>> Pipeline<F> {
    pub fn new(pool: &Pool, next_job: F) -> Self {
        Self {
            next_job: Some(next_job),
            jobs: pool.in_order(),
            depth: pool.depth(JOBS_PER_THREAD),
            piece: Cursor::default(),
        }
    }
}

impl<F: FnMut() -> Result<Option<Job>>> Read for Pipeline<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.position() == self.piece.get_ref().len() as u64 {
            while self.jobs.in_flight() < self.depth
                && let Some(next_job) = &mut self.next_job
            {
                match next_job().transpose() {
                    Some(Ok(job)) => self.jobs.submit(job),
                    // An error waits for the pieces before it.
                    last => {
                        last.and_then(Result::err)
                            .into_iter()
                            .for_each(|error| self.jobs.submit(|| Err(error)));
                        self.next_job = None;
                    }
                }
            }
            let Some(piece) = self.jobs.next() else { return Ok(0) };
            self.piece = Cursor::new(piece.map_err(io::Error::other)?);
        }
        self.piece.read(buffer)
    }
}

#[cfg(any(feature = "parquet", feature = "protobuf"))]
/// Bytes that are not UTF-8 become U+FFFD.
pub fn write_string(json: &mut Vec<u8>, bytes: &[u8]) {
    // Without a branch for each byte, the compiler checks many at once.
    let is_plain = |byte: u8| (b' '..0x80).contains(&byte) & (byte != b'"') & (byte != b'\\');
    if bytes.chunks(64).all(|chunk| chunk.iter().fold(true, |all, &byte| all & is_plain(byte))) {
        return [b"\"", bytes, b"\""].iter().for_each(|piece| json.extend_from_slice(piece));
    }
    let text = simdutf8::basic::from_utf8(bytes)
        .map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
    write(json, &text);
}

pub fn write(json: &mut Vec<u8>, value: &impl serde::Serialize) {
    serde_json::to_writer(json, value).expect("a string or a number, into memory");
}

/// Each item was written with a comma after it.
pub fn close(json: &mut Vec<u8>, bracket: &[u8]) {
    json.pop_if(|last| *last == b',');
    json.extend(bracket);
}
