//! Sums up what one batch has of each run, on any thread.

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::sum::{RunFailure, RunSum};
use super::texts::complete;
use crate::cause;
use crate::fold::detail::grouping::Grouping;
use crate::fold::detail::rows::Position;
use crate::model::{
    Batch, NUMBERED_RUN, Note, NoteKind, RUN_ID, Reward, Row, ScopeId, Status, Subject, Turn,
};

/// A hash of what tells a run from all others that are open.
pub type RunKey = [u64; 2];

pub struct Piece {
    pub key: RunKey,
    /// Whether nothing of the run can come after its end, as in an evaluation.
    pub is_numbered: bool,
    /// The mark of the piece's first call.
    pub first_mark: Option<u64>,
    pub sum: RunSum,
}

/// Says what a turn of a model cost, in billionths of a dollar, if there is a price for it.
pub type Pricer<'a> = &'a dyn Fn(Option<&str>, &Turn) -> Option<u64>;

pub struct Pieces<'a> {
    batch: &'a Batch,
    is_log: bool,
    by: Option<&'a Grouping>,
    /// This is set if the runs are to be listed.
    pricer: Option<Pricer<'a>>,
    pieces: Vec<Piece>,
    of_key: HashMap<RunKey, usize>,
    /// The piece of each scope that has come up. The first is for no scope.
    of_scope: Vec<Option<usize>>,
}

impl<'a> Pieces<'a> {
    pub fn new(batch: &'a Batch, by: Option<&'a Grouping>) -> Self {
        let of_scope = vec![None; batch.scopes.len() + 1];
        Self {
            batch,
            is_log: batch.has_runs(),
            by,
            pricer: None,
            pieces: Vec::new(),
            of_key: HashMap::default(),
            of_scope,
        }
    }

    /// Makes pieces that have their particulars too.
    pub fn to_list(batch: &'a Batch, pricer: Pricer<'a>) -> Self {
        Self { pricer: Some(pricer), ..Self::new(batch, None) }
    }

    /// Adds a note, which says something of its run even if the filter has not kept it. Notes come
    /// first, so that runs close in the order of their ends.
    pub fn add_note(&mut self, note: &Note, is_kept: bool) {
        let (batch, index) = (self.batch, self.index_of(note.subject()));
        if note.kind == NoteKind::End && !self.pieces[index].sum.has_ended {
            self.describe(index, note.subject(), true);
        }
        let sum = &mut self.pieces[index].sum;
        // A title or a hook is no work, so neither makes a run by itself.
        sum.is_kept |= is_kept && !matches!(note.kind, NoteKind::Title | NoteKind::Hook);
        sum.has_ended |= note.kind == NoteKind::End;
        if let Some(particulars) = &mut sum.particulars {
            particulars.add_note(batch, note);
        }
        if let Some(message) = batch.texts.get(note.error) {
            sum.failure.get_or_insert_with(|| {
                let position = Position::of(&batch.heading.file, note.place);
                Box::new(RunFailure {
                    message: cause::example(message).into(),
                    duration_ms: note.duration_ms,
                    position,
                })
            });
        }
    }

    pub fn add_call(&mut self, row: &Row, is_kept: bool) {
        let subject = Subject { call: None, ..Subject::of_call(self.batch, row) };
        let index = self.index_of(subject);
        let Piece { sum, first_mark, .. } = &mut self.pieces[index];
        first_mark.get_or_insert(row.mark);
        sum.is_kept |= is_kept;
        sum.calls += 1;
        sum.errors += u64::from(self.batch.extras(row).status == Status::Error);
        if let Some(particulars) = &mut sum.particulars {
            particulars.add_call(self.batch, row);
        }
        // Our own events have no turns to take a run's tokens from.
        if !self.is_log {
            sum.add_tokens([row.input_tokens, row.output_tokens]);
        }
    }

    pub fn add_turn(&mut self, turn: &Turn, is_kept: bool) {
        let index = self.index_of(turn.subject());
        let sum = &mut self.pieces[index].sum;
        sum.is_kept |= is_kept;
        sum.add_tokens([turn.usage.input_tokens, turn.usage.output_tokens]);
        if let (Some(particulars), Some(pricer)) = (&mut sum.particulars, self.pricer) {
            particulars.add_turn(
                self.batch,
                turn,
                pricer(self.batch.scopes.get(turn.scope).model, turn),
            );
        }
    }

    pub fn finish(self) -> Vec<Piece> {
        self.pieces
    }

    #[inline]
    fn index_of(&mut self, subject: Subject<'_>) -> usize {
        let slot = if subject.scope == ScopeId::NONE { 0 } else { subject.scope.index() + 1 };
        if let Some(index) = self.of_scope[slot] {
            return index;
        }
        let own_id = self.batch.part(subject.scope, RUN_ID);
        let hash = xxh3_128(
            own_id.or_else(|| self.batch.run_name(subject.scope)).unwrap_or_default().as_bytes(),
        );
        let key = [hash as u64, (hash >> 64) as u64];
        let index = *self.of_key.entry(key).or_insert(self.pieces.len());
        if index == self.pieces.len() {
            let is_numbered = own_id.is_some_and(|id| id.starts_with(NUMBERED_RUN));
            let sum =
                RunSum { particulars: self.pricer.map(|_| Box::default()), ..RunSum::default() };
            self.pieces.push(Piece { key, is_numbered, first_mark: None, sum });
        }
        self.describe(index, subject, false);
        self.of_scope[slot] = Some(index);
        index
    }

    /// Gives a run what a scope says of it. Unless the scope `wins`, that is only what the run lacks.
    fn describe(&mut self, index: usize, subject: Subject<'_>, wins: bool) {
        let (batch, sum) = (self.batch, &mut self.pieces[index].sum);
        if sum.reward.is_none() || wins {
            sum.reward = batch.part(subject.scope, "outcome").and_then(Reward::of).or(sum.reward);
        }
        if let Some(particulars) = &mut sum.particulars {
            particulars.describe(batch, subject.scope, wins);
        }
        if let Some(by) = self.by {
            complete(&mut sum.group, &by.name_of(subject, batch), |_| wins);
        }
    }
}
