//! The distinct messages of one log: those of its failures, and the texts of its notes.

use super::facts::Failed;
use super::id::{ById, Id};
use crate::read::ledger::{TextAt, TextWriter};
use crate::table::StoppedBy;

#[derive(Clone, Copy)]
pub struct StoredFailure {
    pub(super) message: TextAt,
    pub(super) stopped_by: Option<StoppedBy>,
}

pub struct Messages {
    stored: ById<TextAt>,
    pub texts: TextWriter,
}

impl Messages {
    pub fn new(texts: TextWriter) -> Self {
        Self { stored: ById::default(), texts }
    }

    pub fn store(&mut self, failed: Failed) -> StoredFailure {
        let message = failed.message.map(|(text, hash)| self.store_hashed(&text, hash));
        StoredFailure { message: message.unwrap_or_default(), stopped_by: failed.stopped_by }
    }

    pub fn store_text(&mut self, text: &str) -> TextAt {
        self.store_hashed(text, Id::of(text))
    }

    fn store_hashed(&mut self, text: &str, hash: Id) -> TextAt {
        self.stored.get(hash).copied().unwrap_or_else(|| {
            let address = self.texts.push(text);
            self.stored.insert(hash, address);
            address
        })
    }
}
