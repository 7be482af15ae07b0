//! The distinct tools, in order of first appearance.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::Tally;
use crate::limits::{self, Limit};

/// A tool's *slot* is its index here, and never changes.
#[derive(Default)]
pub struct Tools {
    /// Names come from outside, so the hasher is seeded.
    tallies: IndexMap<Box<str>, Tally, RandomState>,
    name_bytes: usize,
}

impl Tools {
    pub fn len(&self) -> usize {
        self.tallies.len()
    }

    /// Adds the tool if it is new.
    pub fn slot(&mut self, name: &str) -> Result<usize, Limit> {
        if let Some(slot) = self.tallies.get_index_of(name) {
            return Ok(slot);
        } else if self.len() == limits::TOOLS {
            return Err(Limit::Tools);
        } else if self.name_bytes + name.len() > limits::TOOL_NAMES_BYTES {
            return Err(Limit::ToolNames);
        }
        self.name_bytes += name.len();
        Ok(self.tallies.insert_full(name.into(), Tally::default()).0)
    }

    pub fn name(&self, slot: usize) -> &str {
        self.tallies.get_index(slot).expect("slots are never removed").0
    }

    #[inline(always)]
    pub fn tally_mut(&mut self, slot: usize) -> &mut Tally {
        &mut self.tallies[slot]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Tally)> {
        self.tallies.iter().map(|(name, tally)| (&**name, tally))
    }
}
