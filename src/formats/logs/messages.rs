//! The distinct failure messages of one log. They must wait for the file's end, and there can be
//! gigabytes of them, so past a few megabytes they wait in a temporary file.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use tempfile::SpooledTempFile;

use super::facts::Failed;
use super::id::ById;
use crate::error::{Error, Result};
use crate::model::StoppedBy;

const IN_MEMORY_BYTES: usize = 4 << 20;

#[derive(Clone, Copy)]
pub struct StoredFailure {
    /// Its number among the log's messages.
    message: Option<u32>,
    pub stopped_by: Option<StoppedBy>,
}

pub struct Messages {
    /// Where each ends in `spool`, by its hash.
    ends: ById<u64>,
    /// Written by the thread that reads the log, and only then read, by any.
    spool: Mutex<SpooledTempFile>,
    failure: Option<io::Error>,
}

impl Messages {
    pub fn new() -> Self {
        Self {
            ends: ById::default(),
            spool: SpooledTempFile::new(IN_MEMORY_BYTES).into(),
            failure: None,
        }
    }

    /// A failure to store it is kept for `check`.
    pub fn store(&mut self, failed: Failed) -> StoredFailure {
        let message = failed.message.map(|(text, hash)| {
            self.ends.index_of(hash).unwrap_or_else(|| {
                let spool = self.spool.get_mut().unwrap_or_else(PoisonError::into_inner);
                self.failure =
                    self.failure.take().or_else(|| spool.write_all(text.as_bytes()).err());
                self.ends.insert(hash, self.start_of(self.ends.entries.len()) + text.len() as u64)
            }) as u32
        });
        StoredFailure { message, stopped_by: failed.stopped_by }
    }

    pub fn check(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), |cause| Err(spool_error(cause)))
    }

    pub fn get<'b>(
        &self,
        failure: StoredFailure,
        buffer: &'b mut Vec<u8>,
    ) -> Result<Option<&'b str>> {
        let Some(index) = failure.message.map(|index| index as usize) else { return Ok(None) };
        let start = self.start_of(index);
        buffer.resize((self.start_of(index + 1) - start) as usize, 0);
        let mut spool = self.spool.lock().unwrap_or_else(PoisonError::into_inner);
        spool
            .seek(SeekFrom::Start(start))
            .and_then(|_| spool.read_exact(buffer))
            .map_err(spool_error)?;
        simdutf8::basic::from_utf8(buffer)
            .map(Some)
            .map_err(|cause| spool_error(io::Error::other(cause)))
    }

    fn start_of(&self, index: usize) -> u64 {
        index.checked_sub(1).map_or(0, |before| self.ends.entries[before].1)
    }
}

fn spool_error(cause: io::Error) -> Error {
    Error::in_temporary_folder("a log's failure messages", cause)
}
