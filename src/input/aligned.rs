//! A buffer for the kernel to copy into.
//!
//! A large `Vec` begins 16 bytes into a page, while reads begin at the start of one. Some CPUs copy
//! nearly five times more slowly when the destination is that little ahead of the source.

use std::ops::{Deref, DerefMut};

/// A cache line. The copy is fast when source and destination stand alike within one.
pub const ALIGNMENT: usize = 64;

/// Bytes whose first stands at a multiple of [`ALIGNMENT`] in memory.
#[derive(Default)]
pub struct AlignedBuffer {
    /// `storage[start..]` is the buffer.
    storage: Vec<u8>,
    start: usize,
}

impl AlignedBuffer {
    pub fn zeroed(len: usize) -> Self {
        let mut storage = vec![0; len + ALIGNMENT];
        let start = storage.as_ptr().align_offset(ALIGNMENT).min(ALIGNMENT);
        storage.truncate(start + len);
        Self { storage, start }
    }

    /// Makes it at least `len` bytes long. What it holds is kept.
    pub fn grow_to(&mut self, len: usize) {
        if len > self.len() {
            let mut larger = Self::zeroed(len);
            larger[..self.len()].copy_from_slice(self);
            *self = larger;
        }
    }
}

impl Deref for AlignedBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.storage[self.start..]
    }
}

impl DerefMut for AlignedBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.storage[self.start..]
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
        let mut buffer = AlignedBuffer::zeroed(1);
        buffer[0] = 7;
        for len in [2, 1000, 300_000] {
            buffer.grow_to(len);
            assert_eq!((buffer.as_ptr().addr() % ALIGNMENT, buffer.len(), buffer[0]), (0, len, 7));
        }
    }
}
