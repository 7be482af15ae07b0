//! A hash of all that has happened in a run, by which a run is recognized at the start of another.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::formats::ledger::Log;
use crate::formats::ledger::facts::{Answer, NewCall};

#[derive(Default)]
pub struct History {
    hash: u64,
    /// Runs that begin alike but have had no call yet have nothing that could count twice.
    has_call: bool,
}

impl History {
    /// Notes that a message begins or that the run ends, either of which could be the end of a run.
    pub fn pause(&mut self, log: &mut Log) {
        if self.has_call {
            log.hash_run(self.hash);
        }
        self.add(0);
    }

    pub fn add_call(&mut self, call: &NewCall) {
        self.has_call = true;
        self.add(call.id.short());
        self.add(call.arguments.as_ref().map_or(0, |arguments| arguments.fingerprint));
        self.hash = xxh3_64_with_seed(call.tool.as_bytes(), self.hash);
    }

    /// Notes a result, or any other message to the model.
    pub fn add_answer(&mut self, answer: &Answer) {
        self.add(answer.text_bytes);
    }

    fn add(&mut self, number: u64) {
        self.hash = xxh3_64_with_seed(&number.to_le_bytes(), self.hash);
    }
}
