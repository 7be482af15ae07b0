//! The distinct messages of one log: those of its failures, and the texts of its notes.

use super::facts::Failed;
use super::id::{ById, Id};
use super::spool::Spool;
use crate::error::Result;
use crate::model::StoppedBy;

#[derive(Clone, Copy)]
pub struct StoredFailure {
    /// The message's number among the log's messages.
    message: Option<u32>,
    pub(super) stopped_by: Option<StoppedBy>,
}

pub struct Messages {
    /// A message has the same index here as in `texts`.
    hashes: ById<()>,
    pub texts: Spool,
}

impl Messages {
    pub fn new() -> Self {
        Self { hashes: ById::default(), texts: Spool::new() }
    }

    pub fn store(&mut self, failed: Failed) -> StoredFailure {
        let message = failed.message.map(|(text, hash)| self.store_hashed(&text, hash));
        StoredFailure { message, stopped_by: failed.stopped_by }
    }

    /// Stores any other text, and returns its number.
    pub fn store_text(&mut self, text: &str) -> u32 {
        self.store_hashed(text, Id::of(text))
    }

    fn store_hashed(&mut self, text: &str, hash: Id) -> u32 {
        self.hashes.index_of(hash).unwrap_or_else(|| {
            self.texts.push(text);
            self.hashes.insert(hash, ())
        }) as u32
    }

    pub fn text<'b>(&self, number: u32, buffer: &'b mut Vec<u8>) -> Result<Option<&'b str>> {
        Ok(self.texts.get(number as usize..number as usize + 1, buffer)?.next())
    }

    pub fn get<'b>(
        &self,
        failure: StoredFailure,
        buffer: &'b mut Vec<u8>,
    ) -> Result<Option<&'b str>> {
        failure.message.map_or(Ok(None), |number| self.text(number, buffer))
    }
}
