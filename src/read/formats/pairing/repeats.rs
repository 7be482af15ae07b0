//! Calls that brought nothing new: the same tool, arguments and result, in one dialogue, with no
//! compaction between.

use std::num::NonZeroU64;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::facts::NewCall;
use super::index::{CallIndex, EntryIndex};
use crate::table::is_poll;

/// For each call of a log, a hash that only its repeats share. The list is empty unless repeats are
/// needed.
#[derive(Default)]
pub struct Repeats(Vec<Option<NonZeroU64>>);

impl Repeats {
    /// `context` numbers the call's dialogue, and the compactions that it has had.
    pub fn call(&mut self, call: &NewCall, context: [u64; 2]) {
        let hash = match &call.arguments {
            Some(arguments) if arguments.bytes > 0 && !arguments.sleeps && !is_poll(&call.tool) => {
                let parts =
                    [arguments.fingerprint, xxh3_64(call.tool.as_bytes()), context[0], context[1]];
                NonZeroU64::new(xxh3_64(parts.map(u64::to_le_bytes).as_flattened()))
            }
            _ => None,
        };
        self.0.push(hash);
    }

    /// A call whose result is unknown repeats nothing.
    pub fn answer(&mut self, call: CallIndex, result: Option<u64>) {
        if let Some(hash) = self.0.get_mut(call.get()) {
            let joined = |(hash, result): (NonZeroU64, u64)| {
                xxh3_64_with_seed(&result.to_le_bytes(), hash.get())
            };
            *hash = hash.zip(result).map(joined).and_then(NonZeroU64::new);
        }
    }

    /// Returns 0 for a call that has no hash.
    pub fn of(&self, call: CallIndex) -> u64 {
        self.0.get(call.get()).copied().flatten().map_or(0, NonZeroU64::get)
    }
}
