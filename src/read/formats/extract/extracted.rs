//! The facts of some records, which wait for their turn.

use crate::error::Place;
use crate::read::formats::pairing::id::Id;

pub struct Extracted<Fact> {
    /// Each has the place of its record.
    pub facts: Vec<(Fact, Place)>,
    /// The records among them that could not be read, and the bytes that were lost with those.
    pub skipped_records: u64,
    pub skipped_bytes: u64,
    /// Where each record names the one before it: that before the first of them, and the last.
    pub previous: Option<Id>,
    pub last: Option<Id>,
}

impl<Fact> Extracted<Fact> {
    pub fn new() -> Self {
        Self { facts: Vec::new(), skipped_records: 0, skipped_bytes: 0, previous: None, last: None }
    }

    pub fn skip(&mut self, records: u64, bytes: u64) {
        self.skipped_records += records;
        self.skipped_bytes += bytes;
    }

    /// Leaves room for about as many facts again.
    pub fn take(&mut self) -> Self {
        let facts = Vec::with_capacity(self.facts.len() + self.facts.len() / 4);
        std::mem::replace(self, Self { facts, ..Self::new() })
    }
}
