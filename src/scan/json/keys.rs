//! The keys that are read of one kind of object, as a table that is built when the program is.

/// Nearly every key is told from all others by this many bytes and its length, and most are no longer.
pub const OPENING_BYTES: usize = 16;
/// The fields that an object has had are the bits of one word.
const MAX_FIELDS: u8 = 64;
const NO_KEY: u8 = u8::MAX;

/// For each length, the bits of an opening that belong to a key of that length.
static MASKS: [u128; OPENING_BYTES + 1] = {
    let (mut masks, mut len) = ([u128::MAX; _], 0);
    while len < OPENING_BYTES {
        masks[len] = (1 << (8 * len)) - 1;
        len += 1;
    }
    masks
};

#[derive(Clone, Copy)]
pub struct Key {
    opening: u128,
    name: &'static [u8],
    field: u8,
}

impl Key {
    pub const fn new(name: &'static str, field: u8) -> Self {
        assert!(field < MAX_FIELDS);
        Self { opening: u128::from_le_bytes(padded(name.as_bytes())), name: name.as_bytes(), field }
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
            let slot = table.slot(keys[placed].opening, keys[placed].name.len());
            if table.slots[slot] == NO_KEY {
                table.slots[slot] = placed as u8;
                placed += 1;
            } else {
                assert!(tries_left > 0, "two keys have the same length and the same opening");
                table.multiplier = table.multiplier.wrapping_mul(0x9E37_79B9_7F4A_7C15);
                (table.slots, placed, tries_left) = ([NO_KEY; _], 0, tries_left - 1);
            }
        }
        table
    }

    /// Returns the field that a key names.
    pub fn find(&self, key: &[u8]) -> Option<u8> {
        self.find_at(key, &padded(key))
    }

    /// Likewise, given the bytes from the key's start on, which may go on past its end.
    #[inline(always)]
    pub fn find_at(&self, key: &[u8], from_start: &[u8; OPENING_BYTES]) -> Option<u8> {
        let opening = u128::from_le_bytes(*from_start) & MASKS[key.len().min(OPENING_BYTES)];
        let known = self.keys.get(usize::from(self.slots[self.slot(opening, key.len())]))?;
        // No string in JSON holds a zero, so the padding of a short key stands for its length.
        let is_same = known.opening == opening && (key.len() < OPENING_BYTES || known.name == key);
        is_same.then_some(known.field)
    }

    #[inline(always)]
    const fn slot(&self, opening: u128, len: usize) -> usize {
        let folded = (opening as u64).wrapping_add((opening >> 64) as u64).wrapping_add(len as u64);
        (folded.wrapping_mul(self.multiplier) >> 56) as usize
    }
}

const fn padded(key: &[u8]) -> [u8; OPENING_BYTES] {
    let (mut opening, len) =
        ([0; _], if key.len() < OPENING_BYTES { key.len() } else { OPENING_BYTES });
    opening.split_at_mut(len).0.copy_from_slice(key.split_at(len).0);
    opening
}
