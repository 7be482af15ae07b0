//! What stands between the Parquet library and the rest of the program.

use std::io::{BufReader, Read};
use std::panic::{self, AssertUnwindSafe};

use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use crate::error::{Error, PANIC_IS_EXPECTED, Result};
use crate::read::formats::containers::damaged;
use crate::scan::input::{ALIGNMENT, AlignedBuffer, PlainFile};

/// Only the headers of pages are read through a buffer.
const HEADER_BYTES: usize = 1 << 10;

/// A file that all threads read at once. The library's own reader of files seeks, and clones of a
/// file share their position.
pub struct SharedFile(pub PlainFile);

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Box<dyn Read + Send>>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::with_capacity(HEADER_BYTES, Box::new(self.0.reader_at(start))))
    }

    fn get_bytes(&self, start: u64, len: usize) -> parquet::errors::Result<Bytes> {
        if start.saturating_add(len as u64) > self.len() {
            return Err(ParquetError::EOF(format!("it lacks the {len} bytes at {start}")));
        }
        let skew = start as usize % ALIGNMENT;
        let mut buffer = AlignedBuffer::exact(skew + len);
        self.0.reader_at(start).read_exact(&mut buffer[skew..])?;
        Ok(Bytes::from_owner(buffer).slice(skew..))
    }
}

pub fn corrupt(cause: impl std::fmt::Display) -> Error {
    damaged("the Parquet file", cause)
}

/// The library asserts some of what a file states, and such a panic becomes an error.
pub fn guarded<T>(work: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
    PANIC_IS_EXPECTED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    PANIC_IS_EXPECTED.set(false);
    outcome.map_err(|_| corrupt("its parts disagree"))?.map_err(corrupt)
}
