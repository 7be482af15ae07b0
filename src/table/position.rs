//! Places in the input.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::Place;

/// Where an event, or the log's record of a call, begins.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Position {
    /// The input's name.
    pub file: Arc<str>,
    /// The line, from 1.
    pub line: u64,
    /// The offset in the decompressed text, from 0.
    pub byte: u64,
}

impl Position {
    pub(crate) fn of(file: &Arc<str>, Place { line, byte }: Place) -> Self {
        Self { file: file.clone(), line, byte }
    }

    /// Returns a number by which positions sort, given that of the file. It tells apart the first million
    /// files, and the first 16 TiB of each.
    pub(crate) fn order(&self, file_number: u32) -> u64 {
        const BYTE_BITS: u32 = 44;
        u64::from(file_number).min(u64::MAX >> BYTE_BITS) << BYTE_BITS
            | self.byte.min((1 << BYTE_BITS) - 1)
    }
}
