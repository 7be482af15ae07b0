//! The hashes that keys are made from. Archives store keys, so these must not change.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub fn name_hash(name: impl AsRef<[u8]>) -> u64 {
    xxh3_64(name.as_ref())
}

/// Returns what stands for a name where no text is kept.
pub fn hashed_name(name: &str) -> String {
    format!("{:016x}", name_hash(name))
}

/// Hashes some numbers together.
pub fn mix<const N: usize>(numbers: [u64; N]) -> u64 {
    xxh3_64(numbers.map(u64::to_le_bytes).as_flattened())
}

/// Returns the key of the row that is the `number`-th, from 0, to have `key`.
pub fn numbered(key: u64, number: u64) -> u64 {
    if number == 0 { key } else { xxh3_64_with_seed(&number.to_le_bytes(), key) }
}
