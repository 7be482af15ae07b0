//! The requests to a model that failed.

use foldhash::HashMap;

use super::facts::Failed;
use super::index::TurnIndex;
use super::messages::{Messages, StoredFailure};
use crate::error::Result;

pub struct FailedTurns {
    failures: HashMap<TurnIndex, StoredFailure>,
    /// These are apart from the calls' messages, since turns may leave their log without its calls.
    pub messages: Messages,
}

impl Default for FailedTurns {
    fn default() -> Self {
        Self { failures: HashMap::default(), messages: Messages::new() }
    }
}

impl FailedTurns {
    pub fn is_empty(&self) -> bool {
        self.failures.is_empty()
    }

    pub fn add(&mut self, turn: TurnIndex, failed: Failed) {
        self.failures.insert(turn, self.messages.store(failed));
    }

    pub fn forget(&mut self, turn: TurnIndex) {
        self.failures.remove(&turn);
    }

    pub fn has(&self, turn: TurnIndex) -> bool {
        self.failures.contains_key(&turn)
    }

    /// Returns `None` for a turn that did not fail, and an empty text for a failure without a message.
    pub fn message<'b>(&self, turn: TurnIndex, buffer: &'b mut Vec<u8>) -> Result<Option<&'b str>> {
        let Some(&failure) = self.failures.get(&turn) else { return Ok(None) };
        Ok(Some(self.messages.get(failure, buffer)?.unwrap_or_default()))
    }
}
