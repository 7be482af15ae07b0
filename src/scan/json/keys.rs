//! The keys that are read of one kind of object, as a table that is built when the program is.

/// No key that is read is longer.
const KEY_BYTES: usize = 32;
/// The fields that an object has had are the bits of one word.
const MAX_FIELDS: usize = 64;
const NO_KEY: u8 = u8::MAX;

/// A key, padded with zeros. No string in JSON holds a zero, so that keeps keys apart.
type Words = [u64; KEY_BYTES / 8];

#[derive(Clone, Copy)]
pub struct Key {
    words: Words,
    field: u8,
}

impl Key {
    pub const fn new(name: &str, field: u8) -> Self {
        assert!(name.len() <= KEY_BYTES && (field as usize) < MAX_FIELDS);
        let (mut words, mut at) = ([0; _], 0);
        while at < name.len() {
            words[at / 8] |= (name.as_bytes()[at] as u64) << (8 * (at % 8));
            at += 1;
        }
        Self { words, field }
    }
}

/// No two keys share a slot, so finding one takes a multiplication and a comparison.
pub struct Keys {
    keys: &'static [Key],
    multiplier: u64,
    /// The index of the key in each slot.
    slots: [u8; 256],
}

impl Keys {
    /// Tries one multiplier after another. A few dozen keys need about ten tries.
    pub const fn new(keys: &'static [Key]) -> Self {
        let mut table = Self { keys, multiplier: 1, slots: [NO_KEY; _] };
        let (mut placed, mut tries_left) = (0, 1000);
        while placed < keys.len() {
            let slot = table.slot(keys[placed].words);
            if table.slots[slot] == NO_KEY {
                table.slots[slot] = placed as u8;
                placed += 1;
            } else {
                assert!(tries_left > 0, "a key is listed twice");
                table.multiplier = table.multiplier.wrapping_mul(0x9E37_79B9_7F4A_7C15);
                (table.slots, placed, tries_left) = ([NO_KEY; _], 0, tries_left - 1);
            }
        }
        table
    }

    /// Returns the field that the first `len` of these bytes are the key of.
    #[inline(always)]
    pub fn find(&self, text: &[u8], len: usize) -> Option<u8> {
        const ONES_THEN_ZEROS: &[u8] = [[u8::MAX; KEY_BYTES], [0; KEY_BYTES]].as_flattened();
        let mask = words_of(ONES_THEN_ZEROS[KEY_BYTES.checked_sub(len)?..].first_chunk()?);
        let text = text.first_chunk().map_or_else(|| padded(text), words_of);
        let words: Words = std::array::from_fn(|index| text[index] & mask[index]);
        let key = self.keys.get(usize::from(self.slots[self.slot(words)]))?;
        let difference =
            words.iter().zip(key.words).fold(0, |bits, (own, other)| bits | own ^ other);
        (difference == 0).then_some(key.field)
    }

    #[inline(always)]
    const fn slot(&self, [first, second, third, fourth]: Words) -> usize {
        let folded = first.wrapping_add(second.rotate_left(7)) ^ third.wrapping_add(fourth);
        (folded.wrapping_mul(self.multiplier) >> 56) as usize
    }
}

#[inline(always)]
fn words_of(bytes: &[u8; KEY_BYTES]) -> Words {
    std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index]))
}

#[inline(never)]
fn padded(text: &[u8]) -> Words {
    let mut bytes = [0; KEY_BYTES];
    bytes[..text.len()].copy_from_slice(text);
    words_of(&bytes)
}
