//! The distinct failure messages of one log.

use super::facts::Failed;
use super::id::ById;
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
        let message = failed.message.map(|(text, hash)| {
            self.hashes.index_of(hash).unwrap_or_else(|| {
                self.texts.push(&text);
                self.hashes.insert(hash, ())
            }) as u32
        });
        StoredFailure { message, stopped_by: failed.stopped_by }
    }

    pub fn get<'b>(
        &self,
        failure: StoredFailure,
        buffer: &'b mut Vec<u8>,
    ) -> Result<Option<&'b str>> {
        let Some(index) = failure.message.map(|index| index as usize) else { return Ok(None) };
        Ok(self.texts.get(index..index + 1, buffer)?.next())
    }
}
