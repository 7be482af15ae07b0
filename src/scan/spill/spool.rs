//! Bytes that are written once, in order, and then read from any thread.

use std::borrow::{Borrow, Cow};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use crate::error::{Error, Result};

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

    /// Returns where the next bytes will begin.
    pub fn end(&self) -> u64 {
        self.file_bytes + self.tail.len() as u64
    }

    /// Returns where the bytes are.
    #[inline]
    pub fn append(&mut self, bytes: &[u8]) -> Result<Range<u64>> {
        let start = self.end();
        if self.tail.len() + bytes.len() > self.budget_bytes {
            self.write_out(bytes).map_err(spill_error)?;
        } else {
            self.tail.extend_from_slice(bytes);
        }
        Ok(start..self.end())
    }

    pub fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>> {
        let len = (range.end - range.start) as usize;
        if let Some(start) = range.start.checked_sub(self.file_bytes) {
            return Ok(self.tail[start as usize..][..len].into());
        }
        let mut bytes = vec![0; len];
        Section::new(self, range).read_exact(&mut bytes).map_err(spill_error)?;
        Ok(bytes.into())
    }

    fn read_at(&self, start: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(file) = self.file.as_ref().filter(|_| start < self.file_bytes) else {
            return (&self.tail[(start - self.file_bytes) as usize..]).read(buffer);
        };
        let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(start))?;
        file.read(buffer)
    }

    #[cold]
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

/// Reads some of a spool's bytes in order, where they are too many to be read at once.
pub struct Section<S> {
    spool: S,
    unread: Range<u64>,
}

impl<S: Borrow<Spool>> Section<S> {
    pub fn new(spool: S, range: Range<u64>) -> Self {
        Self { spool, unread: range }
    }
}

impl<S: Borrow<Spool>> Read for Section<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let room = (self.unread.end - self.unread.start).min(buffer.len() as u64) as usize;
        let len = self.spool.borrow().read_at(self.unread.start, &mut buffer[..room])?;
        self.unread.start += len as u64;
        Ok(len)
    }
}

pub fn spill_error(cause: io::Error) -> Error {
    Error::in_temporary_folder("what waits for the end of the input", cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_range_reads_back_under_any_budget() {
        let bytes = Vec::from_iter(0..40_u8);
        for budget_bytes in [0, 16, usize::MAX] {
            let mut spool = Spool::new(budget_bytes);
            for chunk in bytes.chunks(7) {
                spool.append(chunk).unwrap();
            }
            for (start, end) in (0..=40).flat_map(|end| (0..=end).map(move |start| (start, end))) {
                let read = spool.read(start as u64..end as u64).unwrap();
                assert_eq!(*read, bytes[start..end], "{budget_bytes}");
            }
        }
    }
}
