//! The texts of rows: names of tools, arguments and messages. There can be gigabytes of them, and
//! settling needs none, so they wait in one store while a row has only their addresses.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use tempfile::SpooledTempFile;

use crate::error::{Error, Result};

const IN_MEMORY_BYTES: usize = 2 << 20;
/// A writer's blocks double from the first of these sizes to the second, so a small log wastes little.
const BLOCK_BYTES: [usize; 2] = [256, 32 << 10];
const WINDOW_BYTES: usize = 8 << 10;
const WINDOWS: usize = 4;
/// Each text follows its length.
const LENGTH_BYTES: usize = size_of::<u32>();

/// The address of a text in a [`TextStore`]. The default stands for no text.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TextAt(u64);

impl TextAt {
    pub const NONE: Self = Self(0);

    pub fn is_some(self) -> bool {
        self != Self::NONE
    }
}

/// Any thread may write to it. A text can be read once its writer has finished.
pub struct TextStore {
    /// The end of the last block that a writer has reserved.
    reserved: AtomicU64,
    stored: Mutex<SpooledTempFile>,
}

impl Default for TextStore {
    fn default() -> Self {
        Self { reserved: 1.into(), stored: SpooledTempFile::new(IN_MEMORY_BYTES).into() }
    }
}

impl TextStore {
    fn lock(&self) -> MutexGuard<'_, SpooledTempFile> {
        self.stored.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct TextWriter {
    store: Arc<TextStore>,
    /// The current block's address and size, and what it holds so far.
    block_start: u64,
    block_bytes: usize,
    block: Vec<u8>,
    failure: Option<io::Error>,
}

impl TextWriter {
    pub fn new(store: Arc<TextStore>) -> Self {
        Self { store, block_start: 0, block_bytes: 0, block: Vec::new(), failure: None }
    }

    /// If the text cannot be stored, `finish` reports the error.
    pub fn push(&mut self, text: &str) -> TextAt {
        let needed_bytes = LENGTH_BYTES + text.len();
        if self.block.len() + needed_bytes > self.block_bytes {
            self.flush();
            let [least, most] = BLOCK_BYTES;
            self.block_bytes = (2 * self.block_bytes).clamp(least, most).max(needed_bytes);
            self.block_start = self.store.reserved.fetch_add(self.block_bytes as u64, Relaxed);
            self.block.reserve(self.block_bytes);
        }
        let address = TextAt(self.block_start + self.block.len() as u64);
        self.block.extend_from_slice(&(text.len() as u32).to_le_bytes());
        self.block.extend_from_slice(text.as_bytes());
        address
    }

    pub fn push_some(&mut self, text: Option<&str>) -> TextAt {
        text.map_or(TextAt::NONE, |text| self.push(text))
    }

    pub fn finish(&mut self) -> Result<()> {
        self.flush();
        self.block_bytes = 0;
        self.failure.take().map_or(Ok(()), |cause| Err(store_error(cause)))
    }

    fn flush(&mut self) {
        if !self.block.is_empty() && self.failure.is_none() {
            let mut stored = self.store.lock();
            let sought = stored.seek(SeekFrom::Start(self.block_start));
            self.failure = sought.and_then(|_| stored.write_all(&self.block)).err();
        }
        self.block.clear();
    }
}

/// Texts are mostly asked for in the order in which they were written, so a few windows spare most reads.
pub struct TextReader<'s> {
    store: &'s TextStore,
    /// Each window has its address. The one that was used last comes first.
    windows: [(u64, Vec<u8>); WINDOWS],
}

impl<'s> TextReader<'s> {
    pub fn new(store: &'s TextStore) -> Self {
        Self { store, windows: Default::default() }
    }

    pub fn get(&mut self, TextAt(address): TextAt) -> Result<Option<&str>> {
        if address == 0 {
            return Ok(None);
        }
        let length = self.bytes(address, LENGTH_BYTES)?.try_into().expect("it has that size");
        let text =
            self.bytes(address + LENGTH_BYTES as u64, u32::from_le_bytes(length) as usize)?;
        let text = simdutf8::basic::from_utf8(text);
        text.map(Some).map_err(|cause| store_error(io::Error::other(cause)))
    }

    fn bytes(&mut self, address: u64, len: usize) -> Result<&[u8]> {
        let has_all = |(start, window): &(u64, Vec<u8>)| {
            *start <= address && address + len as u64 <= start + window.len() as u64
        };
        let found = self.windows.iter().position(has_all);
        self.windows[..=found.unwrap_or(WINDOWS - 1)].rotate_right(1);
        let (start, window) = &mut self.windows[0];
        if found.is_none() {
            let (mut stored, wanted) = (self.store.lock(), len.max(WINDOW_BYTES));
            *start = address;
            window.clear();
            window.reserve(wanted);
            let sought = stored.seek(SeekFrom::Start(address));
            let read = sought.and_then(|_| (&mut *stored).take(wanted as u64).read_to_end(window));
            read.map_err(store_error)?;
        }
        let bytes = window[(address - *start) as usize..].get(..len);
        bytes.ok_or_else(|| store_error(io::ErrorKind::UnexpectedEof.into()))
    }
}

fn store_error(cause: io::Error) -> Error {
    Error::in_temporary_folder("the texts of a log's calls", cause)
}
