//! A call, a turn or a note, as far as keys see it.

use super::joined::RowKey;
use super::{Batch, Note, Row, ScopeId, Turn};

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub scope: ScopeId,
    pub at_ms: Option<u64>,
    /// The number of the latest prompt, or 0 for none.
    pub prompt: u32,
    /// The key of the turn that it is, or that made it.
    pub turn: Option<u64>,
    pub call: Option<&'a Row>,
}

impl<'a> Subject<'a> {
    #[inline]
    pub fn of_call(batch: &Batch, row: &'a Row) -> Self {
        let (links, at_ms) = (batch.links(row), batch.start_of(row));
        Self { scope: row.scope, at_ms, prompt: links.prompt, turn: links.turn, call: Some(row) }
    }

    pub fn of_scope(scope: ScopeId, at_ms: Option<u64>) -> Self {
        Self { scope, at_ms, prompt: 0, turn: None, call: None }
    }

    pub fn key(&self, batch: &Batch) -> RowKey {
        (batch.run_key(self.scope), self.turn)
    }
}

impl Turn {
    pub fn subject(&self) -> Subject<'static> {
        Subject {
            prompt: self.prompt,
            turn: Some(self.key),
            ..Subject::of_scope(self.scope, self.at_ms)
        }
    }
}

impl Note {
    pub fn subject(&self) -> Subject<'static> {
        Subject { prompt: self.prompt, ..Subject::of_scope(self.scope, self.at_ms) }
    }
}

impl Batch {
    /// Yields all that the batch has beside its calls.
    pub fn others<'a>(&self) -> impl Iterator<Item = Subject<'a>> {
        let turns = self.turns.iter().map(|turn| -> Subject<'a> { turn.subject() });
        turns.chain(self.notes.iter().map(|note| -> Subject<'a> { note.subject() }))
    }
}
