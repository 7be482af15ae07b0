//! The list of failed calls. It is printed only once the whole trace has proved valid, and has no
//! bound, so past a megabyte it waits in a temporary file.

use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};

use tempfile::SpooledTempFile;

use crate::error::{Error, Result};

const IN_MEMORY_BYTES: usize = 1 << 20;
const BUFFER_BYTES: usize = 64 << 10;
/// Stands for the length of a message that the call did not have.
const NO_MESSAGE: u32 = u32::MAX;

pub struct Failures {
    /// For each failure: index (8 bytes), tool's slot (4), message's length (4), message.
    spool: SpooledTempFile,
    /// Continues `spool`.
    buffer: Vec<u8>,
    len: u64,
    max_len: u64,
}

pub struct StoredFailure {
    pub index: u64,
    pub slot: usize,
    pub message: Option<String>,
}

impl Failures {
    pub fn new() -> Self {
        let spool = SpooledTempFile::new(IN_MEMORY_BYTES);
        Self { spool, buffer: Vec::new(), len: 0, max_len: u64::MAX }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// Takes no more failures once the list has `max_len`.
    pub fn shorten(&mut self, max_len: u64) {
        self.max_len = self.max_len.min(max_len);
        self.len = self.len.min(max_len);
    }

    pub fn record(&mut self, index: u64, slot: usize, message: Option<&str>) -> Result<()> {
        if self.len == self.max_len {
            return Ok(());
        }
        let message_len = message.map_or(NO_MESSAGE, |message| message.len() as u32);
        self.buffer.extend(index.to_le_bytes());
        self.buffer.extend((slot as u32).to_le_bytes());
        self.buffer.extend(message_len.to_le_bytes());
        self.buffer.extend(message.unwrap_or_default().as_bytes());
        self.len += 1;
        if self.buffer.len() >= BUFFER_BYTES {
            let spooled = self.spool.seek(SeekFrom::End(0));
            spooled.and_then(|_| self.spool.write_all(&self.buffer)).map_err(spool_error)?;
            self.buffer.clear();
        }
        Ok(())
    }

    pub fn iter(&mut self) -> Result<impl Iterator<Item = Result<StoredFailure>>> {
        self.spool.rewind().map_err(spool_error)?;
        let mut bytes =
            BufReader::with_capacity(BUFFER_BYTES, (&mut self.spool).chain(&*self.buffer));
        let mut scratch = Vec::new();
        Ok((0..self.len).map(move |_| read_failure(&mut bytes, &mut scratch).map_err(spool_error)))
    }
}

fn read_failure(bytes: &mut impl Read, scratch: &mut Vec<u8>) -> io::Result<StoredFailure> {
    let mut header = [0; 16];
    bytes.read_exact(&mut header)?;
    let header = u128::from_le_bytes(header);
    let message = match (header >> 96) as u32 {
        NO_MESSAGE => None,
        len => {
            scratch.resize(len as usize, 0);
            bytes.read_exact(scratch)?;
            Some(simdutf8::basic::from_utf8(scratch).map_err(io::Error::other)?.to_owned())
        }
    };
    Ok(StoredFailure { index: header as u64, slot: (header >> 64) as u32 as usize, message })
}

fn spool_error(cause: io::Error) -> Error {
    let folder = tempfile::env::temp_dir();
    Error::io(
        &format!("keep the list of failures in the temporary folder {}", folder.display()),
        cause,
    )
    .of_whole_run()
}
