//! A buffer for the kernel to copy into.
//!
//! A large `Vec` begins 16 bytes into a page, while reads begin at the start of one. Some CPUs copy
//! nearly five times more slowly when the destination is that little ahead of the source.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut, Range, RangeInclusive};

/// A cache line. The copy is fast when source and destination stand alike within one.
pub const ALIGNMENT: usize = 64;

/// Reading many small files would otherwise spend a good part of its time on zeroing new buffers.
const SPARES_PER_THREAD: usize = 3;
/// A new buffer has room for most small files. One that has outgrown the upper bound is not kept.
const SPARE_BYTES: RangeInclusive<usize> = (256 << 10) + ALIGNMENT..=(1 << 20) + ALIGNMENT;

// The spares are in order of size, and the largest are kept.
thread_local!(static SPARES: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) });

/// Bytes whose first stands at a multiple of [`ALIGNMENT`] in memory.
#[derive(Default)]
pub struct AlignedBuffer {
    storage: Vec<u8>,
    /// The part of `storage` that is the buffer.
    range: Range<usize>,
}

impl AlignedBuffer {
    /// Its bytes are there to be overwritten, and may be those of an earlier buffer.
    pub fn new(len: usize) -> Self {
        let spare = SPARES.with_borrow_mut(|spares| {
            let fitting = spares.iter().position(|spare| spare.len() >= len + ALIGNMENT)?;
            Some(spares.remove(fitting))
        });
        let new = || vec![0; (len + ALIGNMENT).max(*SPARE_BYTES.start())];
        Self::within(spare.unwrap_or_else(new), len)
    }

    /// This takes no more memory than it needs, and so suits one of many buffers.
    #[cfg(feature = "parquet")]
    pub fn exact(len: usize) -> Self {
        Self::within(vec![0; len + ALIGNMENT], len)
    }

    fn within(storage: Vec<u8>, len: usize) -> Self {
        let start = storage.as_ptr().align_offset(ALIGNMENT).min(ALIGNMENT);
        Self { storage, range: start..start + len }
    }

    /// Makes it at least `len` bytes long. What it holds is kept.
    pub fn grow_to(&mut self, len: usize) {
        if self.range.start + len <= self.storage.len() {
            self.range.end = self.range.end.max(self.range.start + len);
        } else {
            let mut larger = Self::new(len);
            larger[..self.len()].copy_from_slice(self);
            *self = larger;
        }
    }
}

impl Drop for AlignedBuffer {
    fn drop(&mut self) {
        if SPARE_BYTES.contains(&self.storage.len()) {
            // A thread that is ending has no use for a spare.
            let _ = SPARES.try_with(|spares| {
                let mut spares = spares.borrow_mut();
                spares.push(std::mem::take(&mut self.storage));
                spares.sort_by_key(Vec::len);
                if spares.len() > SPARES_PER_THREAD {
                    spares.remove(0);
                }
            });
        }
    }
}

impl Deref for AlignedBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.storage[self.range.clone()]
    }
}

impl DerefMut for AlignedBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.storage[self.range.clone()]
    }
}

impl AsRef<[u8]> for AlignedBuffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growing_keeps_the_alignment_and_the_bytes() {
        let mut buffer = AlignedBuffer::new(1);
        buffer[0] = 7;
        for len in [2, 1000, 300_000] {
            buffer.grow_to(len);
            assert_eq!((buffer.as_ptr().addr() % ALIGNMENT, buffer.len(), buffer[0]), (0, len, 7));
        }
    }
}
