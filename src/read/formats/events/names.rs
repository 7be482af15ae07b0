//! Recognizes a short name seen before, without a branch that depends on its length.

use fearless_simd::prelude::*;
use fearless_simd::u8x32;

use crate::table::Label;

pub const NAME_BYTES: usize = 32;
const SLOT_BITS: u32 = 12;
const MAX_NAMES: usize = 1 << u8::BITS;

/// A direct-mapped cache in front of [`Labels::intern`](crate::table::Labels::intern). Names made to
/// collide merely miss it, so its hash needs no seed.
pub struct NameCache {
    /// Indexes into `names`. A stale one is harmless, since the name is compared.
    slots: [u8; 1 << SLOT_BITS],
    /// Only the first `len` are in use.
    names: [(Name, Label); MAX_NAMES],
    len: usize,
}

/// The bytes up to and including the first quote, padded with zeros.
#[derive(Clone, Copy, PartialEq)]
pub struct Name([u8; NAME_BYTES]);

impl Name {
    /// No input gives this, since there are bytes after its quote.
    const UNUSED: Self = Self([b'"'; NAME_BYTES]);

    /// The name, and its length with the quote. That passes `NAME_BYTES` if there is no quote.
    #[inline(always)]
    pub fn at_start_of<S: Simd>(simd: S, bytes: &[u8; NAME_BYTES]) -> (Self, usize) {
        let block = u8x32::load_array_ref(simd, bytes);
        let quote = (block.simd_eq(b'"').to_bitmask() as u32).trailing_zeros();
        let lanes = u8x32::load_array(simd, std::array::from_fn(|lane| lane as u8));
        let name = lanes.simd_le(quote as u8).select(block, u8x32::splat(simd, 0));
        (Self(name.to_array()), quote as usize + 1)
    }

    #[inline(always)]
    fn slot(&self) -> usize {
        let words = self.0.as_chunks::<8>().0.iter().map(|word| u64::from_le_bytes(*word));
        let mixed = words.take(3).fold(0, |mixed: u64, word| mixed.rotate_left(13) ^ word);
        (mixed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - SLOT_BITS)) as usize
    }
}

impl NameCache {
    pub fn new() -> Self {
        Self { slots: [0; 1 << SLOT_BITS], names: [(Name::UNUSED, Label::NONE); MAX_NAMES], len: 0 }
    }

    pub fn clear(&mut self) {
        self.names[..self.len].fill((Name::UNUSED, Label::NONE));
        self.len = 0;
    }

    #[inline(always)]
    pub fn get(&self, name: &Name) -> Option<Label> {
        let (cached, label) = &self.names[usize::from(self.slots[name.slot()])];
        (cached == name).then_some(*label)
    }

    /// `name` must be the whole spelling of a valid name.
    pub fn insert(&mut self, name: Name, label: Label) {
        if self.len < MAX_NAMES {
            self.slots[name.slot()] = self.len as u8;
            self.names[self.len] = (name, label);
            self.len += 1;
        }
    }
}
