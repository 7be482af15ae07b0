//! What a lenient read let through.

use crate::error::{Error, Place};
use crate::table::rules::Field;

/// How many of each kind are described, rather than only counted.
const EXAMPLES: u64 = 3;

#[derive(Debug, Default)]
pub struct LenientNotes {
    pub repaired: u64,
    pub skipped: u64,
    /// The first few of each, in order.
    pub examples: Vec<Error>,
}

impl LenientNotes {
    pub fn repair(&mut self, index: u64, field: Field, place: impl FnOnce() -> Place) {
        self.repaired += 1;
        if self.repaired <= EXAMPLES {
            let message = format!("repaired events[{index}].{}", field.key());
            self.examples.push(Error::invalid(message).at(place()));
        }
    }

    pub fn skip(&mut self, fault: Error) {
        self.skipped += 1;
        if self.skipped <= EXAMPLES {
            self.examples.push(fault.reworded(|cause| format!("skipped: {cause}")));
        }
    }
}
