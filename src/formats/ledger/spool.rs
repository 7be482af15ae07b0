//! Texts that must wait for a log's end. There can be gigabytes of them, so past a few megabytes
//! they wait in a temporary file that has no name.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use tempfile::SpooledTempFile;

use crate::error::{Error, Result};

const IN_MEMORY_BYTES: usize = 4 << 20;
const BUFFER_BYTES: usize = 32 << 10;

pub struct Spool {
    /// Where each text ends.
    ends: Vec<u64>,
    /// The thread that reads the log writes this file. Only afterwards may any thread read it.
    stored: Mutex<SpooledTempFile>,
    /// The texts that follow those in `stored`, and have not been written yet.
    latest: String,
    failure: Option<io::Error>,
}

impl Spool {
    pub fn new() -> Self {
        let stored = SpooledTempFile::new(IN_MEMORY_BYTES).into();
        Self { ends: Vec::new(), stored, latest: String::new(), failure: None }
    }

    /// If the text cannot be stored, `finish` reports the error.
    pub fn push(&mut self, text: &str) {
        self.ends.push(self.start_of(self.ends.len()) + text.len() as u64);
        self.latest.push_str(text);
        if self.latest.len() >= BUFFER_BYTES {
            self.flush();
        }
    }

    /// Writes what is still buffered. No text may be read before this is called.
    pub fn finish(&mut self) -> Result<()> {
        self.flush();
        self.latest = String::new();
        match self.failure.take() {
            Some(cause) => Err(spool_error(cause)),
            None => Ok(()),
        }
    }

    /// Fetches consecutive texts with one read. The range is cut to the texts that there are.
    pub fn get<'b>(
        &self,
        texts: Range<usize>,
        buffer: &'b mut Vec<u8>,
    ) -> Result<impl Iterator<Item = &'b str>> {
        let texts = texts.start.min(self.ends.len())..texts.end.min(self.ends.len());
        let start = self.start_of(texts.start);
        buffer.resize((self.start_of(texts.end) - start) as usize, 0);
        let mut stored = self.stored.lock().unwrap_or_else(PoisonError::into_inner);
        stored
            .seek(SeekFrom::Start(start))
            .and_then(|_| stored.read_exact(buffer))
            .map_err(spool_error)?;
        let all = simdutf8::basic::from_utf8(buffer)
            .map_err(|cause| spool_error(io::Error::other(cause)))?;
        let at = move |index| (self.start_of(index) - start) as usize;
        Ok(texts.map(move |index| &all[at(index)..at(index + 1)]))
    }

    fn flush(&mut self) {
        let stored = self.stored.get_mut().unwrap_or_else(PoisonError::into_inner);
        if self.failure.is_none() {
            self.failure = stored.write_all(self.latest.as_bytes()).err();
        }
        self.latest.clear();
    }

    fn start_of(&self, index: usize) -> u64 {
        index.checked_sub(1).map_or(0, |before| self.ends[before])
    }
}

fn spool_error(cause: io::Error) -> Error {
    Error::in_temporary_folder("the texts of a log's calls", cause)
}
