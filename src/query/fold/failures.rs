//! The list of failed calls. It is printed only once the whole trace has proved valid, and has no
//! bound, so past a megabyte it waits in a temporary file.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};

use tempfile::SpooledTempFile;

use crate::error::{Error, Result};

const IN_MEMORY_BYTES: usize = 1 << 20;
const BUFFER_BYTES: usize = 64 << 10;
const HEADER_BYTES: usize = 16;
/// Stands for the length of a message that the call did not have.
const NO_MESSAGE: u32 = u32::MAX;

pub struct Failures {
    spool: SpooledTempFile,
    /// Continues `spool`.
    latest: FailureBlock,
    len: u64,
    max_len: u64,
}

#[derive(Clone, Copy)]
pub struct StoredFailure<'a> {
    pub index: u64,
    pub slot: usize,
    /// UTF-8.
    pub message: Option<&'a [u8]>,
}

/// For each failure: its index (8 bytes), its tool (4), its message's length (4), and the message.
#[derive(Default)]
pub struct FailureBlock(Vec<u8>);

impl FailureBlock {
    #[inline]
    pub fn push(&mut self, index: u64, tool: u32, message: Option<impl AsRef<[u8]>>) {
        let message = message.as_ref().map(AsRef::as_ref);
        let len = message.map_or(NO_MESSAGE, |message| message.len() as u32);
        let header = u128::from(index) | u128::from(tool) << 64 | u128::from(len) << 96;
        self.0.extend_from_slice(&header.to_le_bytes());
        self.0.extend_from_slice(message.unwrap_or_default());
    }

    pub fn iter(&self) -> impl Iterator<Item = StoredFailure<'_>> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let (failure, len) = StoredFailure::at_start_of(rest)?;
            rest = &rest[len..];
            Some(failure)
        })
    }
}

impl<'a> StoredFailure<'a> {
    /// The failure and its stored length, if all of it is there.
    #[inline]
    fn at_start_of(bytes: &'a [u8]) -> Option<(Self, usize)> {
        let (header, rest) = bytes.split_first_chunk()?;
        let header = u128::from_le_bytes(*header);
        let message = match (header >> 96) as u32 {
            NO_MESSAGE => None,
            len => Some(rest.get(..len as usize)?),
        };
        let failure = Self { index: header as u64, slot: (header >> 64) as u32 as usize, message };
        Some((failure, HEADER_BYTES + message.map_or(0, <[u8]>::len)))
    }

    pub fn text(&self) -> Option<std::borrow::Cow<'a, str>> {
        self.message.map(String::from_utf8_lossy)
    }
}

impl Failures {
    pub fn new() -> Self {
        let spool = SpooledTempFile::new(IN_MEMORY_BYTES);
        Self { spool, latest: FailureBlock::default(), len: 0, max_len: u64::MAX }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn room(&self) -> u64 {
        self.max_len - self.len
    }

    /// Takes no more failures once the list has `max_len`.
    pub fn shorten(&mut self, max_len: u64) {
        self.max_len = self.max_len.min(max_len);
        self.len = self.len.min(max_len);
    }

    #[inline]
    pub fn record(&mut self, index: u64, slot: usize, message: Option<&[u8]>) -> Result<()> {
        if self.len == self.max_len {
            return Ok(());
        }
        self.latest.push(index, slot as u32, message);
        self.len += 1;
        if self.latest.0.len() >= BUFFER_BYTES {
            let spooled = self.spool.seek(SeekFrom::End(0));
            spooled.and_then(|_| self.spool.write_all(&self.latest.0)).map_err(spool_error)?;
            self.latest.0.clear();
        }
        Ok(())
    }

    /// Gives each failure the slot that `slots` has at its old one.
    pub fn move_to_slots(&mut self, slots: &[usize]) -> Result<()> {
        let mut moved = Self { max_len: self.max_len, ..Self::new() };
        let mut failures = self.read()?;
        while let Some(failure) = failures.next()? {
            moved.record(failure.index, slots[failure.slot], failure.message)?;
        }
        drop(failures);
        *self = moved;
        Ok(())
    }

    pub fn read(&mut self) -> Result<FailureReader<impl BufRead>> {
        self.spool.rewind().map_err(spool_error)?;
        let bytes = (&mut self.spool).chain(&*self.latest.0);
        let bytes = BufReader::with_capacity(BUFFER_BYTES, bytes);
        Ok(FailureReader { bytes, left: self.len, held: Vec::new(), at: 0 })
    }
}

/// Lends each failure in turn, where an iterator would have to allocate for it.
pub struct FailureReader<R> {
    bytes: R,
    left: u64,
    /// `held[at..]` has been read and not yet lent.
    held: Vec<u8>,
    at: usize,
}

impl<R: BufRead> FailureReader<R> {
    #[inline]
    pub fn next(&mut self) -> Result<Option<StoredFailure<'_>>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        while StoredFailure::at_start_of(&self.held[self.at..]).is_none() {
            self.hold_more().map_err(spool_error)?;
        }
        Ok(StoredFailure::at_start_of(&self.held[self.at..]).map(|(failure, len)| {
            self.at += len;
            failure
        }))
    }

    fn hold_more(&mut self) -> io::Result<()> {
        self.held.drain(..std::mem::take(&mut self.at));
        let more = self.bytes.fill_buf()?;
        let len = more.len();
        self.held.extend_from_slice(more);
        self.bytes.consume(len);
        if len == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    }
}

fn spool_error(cause: io::Error) -> Error {
    Error::in_temporary_folder("the list of failures", cause)
}
