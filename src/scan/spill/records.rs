//! A *record* is a key and some bytes. A list of them has the same form in memory and in a temporary file.

use std::{fmt, io};

use postcard::ser_flavors::Flavor;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::spool::spill_error;
use crate::error::Result;

pub type SortKey = [u64; 3];

/// Each record begins with its key and the length of its bytes.
pub const HEAD_BYTES: usize = 4 * size_of::<u64>();

const MAX_NUMBER_BYTES: usize = 10;

/// Records in the order in which they were pushed.
#[derive(Default)]
pub struct Records(Vec<u8>);

impl Records {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_several(&self) -> bool {
        self.iter().nth(1).is_some()
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.0.reserve(bytes);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub fn push(&mut self, [first, second, third]: SortKey, bytes: &[u8]) {
        let head = [first, second, third, bytes.len() as u64].map(u64::to_le_bytes);
        self.0.extend_from_slice(head.as_flattened());
        if !bytes.is_empty() {
            self.0.extend_from_slice(bytes);
        }
    }

    /// Adds a record that [`decode`] turns into `value` again.
    pub fn push_value(&mut self, key: SortKey, value: &impl Serialize) {
        self.push(key, &[]);
        let start = self.0.len();
        postcard::serialize_with_flavor(value, Appender(&mut self.0))
            .expect("every list knows its length");
        let len = (self.0.len() - start) as u64;
        self.0[start - size_of::<u64>()..start].copy_from_slice(&len.to_le_bytes());
    }

    /// Adds whole records, in the form of [`as_bytes`](Self::as_bytes).
    pub fn extend(&mut self, records: &[u8]) {
        self.0.extend_from_slice(records);
    }

    pub fn iter(&self) -> impl Iterator<Item = (SortKey, &[u8])> {
        iter(&self.0)
    }
}

/// Yields the records of a list, given its bytes.
#[inline]
pub fn iter(mut records: &[u8]) -> impl Iterator<Item = (SortKey, &[u8])> {
    std::iter::from_fn(move || {
        let (head, rest) = records.split_first_chunk()?;
        let (key, len) = parse_head(head);
        let bytes;
        (bytes, records) = rest.split_at(len);
        Some((key, bytes))
    })
}

/// Returns a record's key and the length of its bytes.
#[inline]
pub fn parse_head(head: &[u8; HEAD_BYTES]) -> (SortKey, usize) {
    let word = |index: usize| u64::from_le_bytes(head.as_chunks().0[index]);
    ([word(0), word(1), word(2)], word(3) as usize)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|cause| spill_error(io::Error::other(cause)))
}

/// Encodes a hash as its eight bytes, since as a number it would take ten, and far longer. In JSON it is 16
/// hexadecimal digits, since many programs read a number as a float.
pub mod hash {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    #[inline]
    pub fn serialize<S: Serializer>(hash: &u64, serializer: S) -> Result<S::Ok, S::Error> {
        match serializer.is_human_readable() {
            true => serializer.collect_str(&super::Hash(*hash)),
            false => serializer.serialize_bytes(&hash.to_le_bytes()),
        }
    }

    #[inline]
    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        if deserializer.is_human_readable() {
            return u64::from_str_radix(<&str>::deserialize(deserializer)?, 16)
                .map_err(D::Error::custom);
        }
        let bytes = <&[u8]>::deserialize(deserializer)?;
        bytes.try_into().map(u64::from_le_bytes).map_err(D::Error::custom)
    }
}

/// Likewise for a list of hashes.
pub mod hashes {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::Hash;

    pub fn serialize<S: Serializer>(hashes: &[u64], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(hashes.iter().copied().map(Hash))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u64>, D::Error> {
        Ok(Vec::deserialize(deserializer)?.into_iter().map(|Hash(hash)| hash).collect())
    }
}

/// Likewise for a list of pairs of hashes.
pub mod pairs {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::Hash;

    pub fn serialize<S: Serializer>(pairs: &[[u64; 2]], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(pairs.iter().map(|pair| pair.map(Hash)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<[u64; 2]>, D::Error> {
        let pairs = Vec::<[Hash; 2]>::deserialize(deserializer)?;
        Ok(pairs.into_iter().map(|pair| pair.map(|Hash(hash)| hash)).collect())
    }
}

/// A number that is encoded as a [hash](mod@hash). The default stands for none.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Hash(#[serde(with = "hash")] pub u64);

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// Most fields take a few bytes, for which postcard's own flavors would call `memcpy`.
struct Appender<'b>(&'b mut Vec<u8>);

impl Flavor for Appender<'_> {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        if let Ok(word) = <&[u8; 8]>::try_from(bytes) {
            self.0.extend_from_slice(word);
        } else if bytes.len() > MAX_NUMBER_BYTES {
            self.0.extend_from_slice(bytes);
        } else {
            bytes.iter().for_each(|&byte| self.0.push(byte));
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
