//! Recognizes a short tool name seen before, without a branch that depends on its length.

use fearless_simd::prelude::*;
use fearless_simd::u8x32;

use crate::json::{Cursor, first_special};

const NAME_BYTES: usize = 32;
const SLOT_BITS: u32 = 12;
const MAX_NAMES: usize = u8::MAX as usize;

/// A direct-mapped cache in front of [`Batch::intern`](crate::event::Batch::intern). Names made to
/// collide merely miss it, so its hash needs no seed.
pub struct NameCache {
    /// Indexes into `names`. A stale one is harmless, since the name is compared.
    slots: [u8; 1 << SLOT_BITS],
    names: Vec<(Name, u32)>,
}

/// Plain ASCII, padded with zeros.
#[derive(Clone, Copy, PartialEq)]
pub struct Name([u8; NAME_BYTES]);

impl Name {
    /// The string at the cursor and the length of its spelling, if it is short and plain.
    #[inline(always)]
    pub fn peek<S: Simd>(simd: S, cursor: &Cursor<'_>) -> Option<(Self, usize)> {
        let inside = Cursor { at: cursor.at + 1, ..*cursor };
        let block = u8x32::load_array(simd, inside.ahead());
        let len = first_special(block);
        let end = Cursor { at: inside.at + len, ..*cursor };
        let lanes = u8x32::load_array(simd, std::array::from_fn(|lane| lane as u8));
        let name = lanes.simd_lt(len as u8).select(block, u8x32::splat(simd, 0));
        (cursor.peek() == b'"' && end.peek() == b'"').then(|| (Self(name.to_array()), len + 2))
    }

    #[inline(always)]
    fn slot(&self) -> usize {
        let words = self.0.as_chunks::<8>().0.iter().map(|word| u64::from_le_bytes(*word));
        let mixed = words.fold(0, |mixed: u64, word| mixed.rotate_left(13) ^ word);
        (mixed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - SLOT_BITS)) as usize
    }
}

impl NameCache {
    pub fn new() -> Self {
        Self { slots: [0; 1 << SLOT_BITS], names: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.names.clear();
    }

    #[inline(always)]
    pub fn get(&self, name: &Name) -> Option<u32> {
        let (cached, tool) = self.names.get(usize::from(self.slots[name.slot()]))?;
        (cached == name).then_some(*tool)
    }

    pub fn insert(&mut self, name: Name, tool: u32) {
        if self.names.len() < MAX_NAMES {
            self.slots[name.slot()] = self.names.len() as u8;
            self.names.push((name, tool));
        }
    }
}
