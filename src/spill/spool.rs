//! Bytes that are written once, in order, and then read from any thread.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::records::spill_error;
use crate::error::Result;

/// Once there is a file, no more than this waits to be written to it.
const BUFFER_BYTES: usize = 256 << 10;

pub struct Spool {
    budget_bytes: usize,
    /// The file has no name, so it goes with the process, however that ends.
    file: Option<Mutex<File>>,
    file_bytes: u64,
    /// What follows the file's bytes.
    tail: Vec<u8>,
}

impl Spool {
    pub fn new(budget_bytes: usize) -> Self {
        Self { budget_bytes, file: None, file_bytes: 0, tail: Vec::new() }
    }

    /// Returns where the bytes begin.
    pub fn append(&mut self, bytes: &[u8]) -> Result<u64> {
        let start = self.file_bytes + self.tail.len() as u64;
        if self.tail.len() + bytes.len() > self.budget_bytes {
            self.write_out(bytes).map_err(spill_error)?;
        } else {
            self.tail.extend_from_slice(bytes);
        }
        Ok(start)
    }

    /// `range` lies within what one call has appended.
    pub fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>> {
        let len = (range.end - range.start) as usize;
        let Some(file) = self.file.as_ref().filter(|_| range.start < self.file_bytes) else {
            return Ok(self.tail[(range.start - self.file_bytes) as usize..][..len].into());
        };
        let (mut bytes, mut file) =
            (vec![0; len], file.lock().unwrap_or_else(PoisonError::into_inner));
        let sought = file.seek(SeekFrom::Start(range.start));
        sought.and_then(|_| file.read_exact(&mut bytes)).map_err(spill_error)?;
        Ok(bytes.into())
    }

    fn write_out(&mut self, bytes: &[u8]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?.into()),
        };
        let file = file.get_mut().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::End(0))?;
        file.write_all(&self.tail)?;
        file.write_all(bytes)?;
        self.file_bytes += (self.tail.len() + bytes.len()) as u64;
        self.budget_bytes = self.budget_bytes.min(BUFFER_BYTES);
        self.tail.clear();
        self.tail.shrink_to(BUFFER_BYTES);
        Ok(())
    }
}
