//! Sums up what one batch has of each run, on any thread.

use foldhash::{HashMap, HashMapExt};

use super::cause::{self, CauseId};
use super::prices::{Cost, PricedBatch};
use super::run::{RunFailure, RunSum, complete};
use super::{
    Grouping, Label, Note, NoteKind, Period, Position, Reward, Row, RunKey, Status, Subject, Table,
    Turn, packed,
};

pub struct Piece {
    pub key: RunKey,
    /// The mark of the piece's first call.
    pub first_mark: Option<u64>,
    pub sum: RunSum,
}

pub struct Pieces<'a> {
    batch: &'a PricedBatch<'a>,
    is_log: bool,
    by: Option<&'a Grouping>,
    /// Whether the runs are to be listed, and so get their particulars.
    are_listed: bool,
    keeps_titles: bool,
    pieces: Vec<Piece>,
    /// For each piece, whether its run may have a task. A log says which only at the run's end.
    may_be_attempt: Vec<bool>,
    of_key: HashMap<RunKey, usize>,
    /// The piece of each scope that has come up. The first is for no scope.
    of_scope: Vec<Option<usize>>,
}

impl<'a> Pieces<'a> {
    pub fn new(batch: &'a PricedBatch<'a>, by: Option<&'a Grouping>) -> Self {
        let (of_scope, runs) = (vec![None; batch.scopes.len() + 1], batch.runs.len());
        Self {
            batch,
            is_log: batch.has_runs(),
            by,
            are_listed: false,
            keeps_titles: false,
            pieces: Vec::with_capacity(runs),
            may_be_attempt: Vec::with_capacity(runs),
            of_key: HashMap::with_capacity(runs),
            of_scope,
        }
    }

    /// Makes pieces that have their particulars too.
    pub fn listed(batch: &'a PricedBatch<'a>, by: Option<&'a Grouping>) -> Self {
        Self { are_listed: true, keeps_titles: true, ..Self::new(batch, by) }
    }

    pub fn with_titles(self, keeps_titles: bool) -> Self {
        Self { keeps_titles, ..self }
    }

    /// Adds a note, which says something of its run even if the filter has not kept it.
    pub fn add_note(&mut self, note: &Note, is_kept: bool) {
        if note.kind.is_for_show() {
            return self.add_record(note);
        }
        let (batch, index) = (self.batch, self.index_of(note.subject()));
        if note.kind.closes_run() && !self.pieces[index].sum.has_ended {
            self.describe(index, note.subject(), true);
            if let Some(particulars) = &mut self.pieces[index].sum.particulars
                && self.may_be_attempt[index]
            {
                particulars.state_model(batch.scopes.get(note.scope).model);
            }
        }
        let sum = &mut self.pieces[index].sum;
        // A title or a hook is no work, so neither makes a run by itself.
        sum.is_kept |= is_kept && !matches!(note.kind, NoteKind::Title | NoteKind::Hook);
        sum.has_ended |= note.kind == NoteKind::End;
        if note.kind == NoteKind::Hook {
            return;
        }
        sum.add_period(
            Period::at(note.at_ms, note.duration_ms),
            note.at_ms.and(note.duration_ms).is_some(),
        );
        if matches!(note.kind, NoteKind::End | NoteKind::Stop | NoteKind::Title)
            && (note.text, note.task) != (Label::NONE, Label::NONE)
        {
            let title = batch.texts.get(note.text).filter(|_| self.keeps_titles);
            complete(
                &mut sum.texts,
                [None, title, batch.texts.get(note.task)].map(Option::unwrap_or_default),
                |_| true,
            );
        }
        if note.kind == NoteKind::Prompt && note.prompt == 1 && self.keeps_titles {
            complete(
                &mut sum.texts,
                ["", "", "", batch.texts.get(note.text).unwrap_or_default()],
                |_| false,
            );
        }
        // A title may stand before the first record of its run.
        if let Some(particulars) = &mut sum.particulars
            && note.kind != NoteKind::Title
        {
            particulars.begin_at(Position::of(&batch.heading.file, note.place));
        }
        if let Some(message) = batch.texts.get(note.error) {
            sum.occasional.get_or_insert_default().failure.get_or_insert_with(|| {
                Box::new(RunFailure {
                    message: cause::example(message).into(),
                    position: Position::of(&batch.heading.file, note.place),
                })
            });
        }
    }

    fn add_record(&mut self, note: &Note) {
        if note.kind == NoteKind::Record {
            let index = self.index_of(note.subject());
            if let Some(particulars) = &mut self.pieces[index].sum.particulars {
                particulars.records = particulars.records.saturating_add(1);
                particulars.record =
                    Some(Position::of(&self.batch.heading.file, note.place).into());
            }
        }
    }

    pub fn add_call(&mut self, row: &Row) {
        let subject = Subject { call: None, ..Subject::of_call(self.batch, row) };
        let index = self.index_of(subject);
        let Piece { sum, first_mark, .. } = &mut self.pieces[index];
        first_mark.get_or_insert(row.mark);
        sum.is_kept = true;
        sum.calls += 1;
        sum.may_lack_errors |= self.batch.heading.may_lack_errors;
        if !self.are_listed && self.may_be_attempt[index] {
            sum.add_tool(&self.batch.labels[row.tool]);
        }
        sum.errors += u64::from(self.batch.extras(row).status == Status::Error);
        sum.add_period(Period::at(subject.at_ms, Some(row.duration_ms)), false);
        // Our own events have no turns to take a run's tokens from, and do not say what was cached.
        if !self.is_log {
            sum.add_usage([row.input_tokens, row.output_tokens], Cost::UNKNOWN);
        }
    }

    /// Notes the cause of a call that has been added.
    pub fn add_cause(&mut self, row: &Row, id: CauseId) {
        let index = self.index_of(Subject::of_scope(row.scope, None));
        self.pieces[index].sum.add_cause(id);
    }

    pub fn add_turn(&mut self, turn: &Turn) {
        let index = self.index_of(turn.subject());
        let sum = &mut self.pieces[index].sum;
        sum.is_kept = true;
        sum.add_turn(turn, self.batch.bill(turn));
        if let Some(particulars) = &mut sum.particulars {
            particulars.add_turn(self.batch, turn);
        }
    }

    /// Notes that a list's tests on a table have picked a row of the subject's run.
    pub fn pick(&mut self, table: Table, subject: Subject<'_>) {
        let index = self.index_of(subject);
        self.pieces[index].sum.has_picked[table as usize] = true;
    }

    pub fn finish(self) -> Vec<Piece> {
        self.pieces
    }

    #[inline]
    fn index_of(&mut self, subject: Subject<'_>) -> usize {
        let slot = subject.scope.slot();
        if let Some(index) = self.of_scope[slot] {
            return index;
        }
        let key = self.batch.run_key(subject.scope);
        let index = *self.of_key.entry(key).or_insert(self.pieces.len());
        if index == self.pieces.len() {
            let mut sum = RunSum::default();
            sum.particulars = self.are_listed.then(Box::default);
            self.may_be_attempt.push(
                self.batch.runs.get(subject.scope.index()).is_some_and(|run| run.is_attempt)
                    || !self.is_log && self.batch.part(subject.scope, "task").is_some(),
            );
            self.pieces.push(Piece { key, first_mark: None, sum });
        }
        self.describe(index, subject, false);
        self.of_scope[slot] = Some(index);
        index
    }

    /// Gives a run what a scope says of it. Unless the scope `wins`, that is only what the run lacks.
    fn describe(&mut self, index: usize, subject: Subject<'_>, wins: bool) {
        let (batch, sum) = (self.batch, &mut self.pieces[index].sum);
        if (wins || sum.reward().is_none())
            && let Some(reward) = batch.part(subject.scope, "outcome").and_then(Reward::of)
        {
            sum.occasional.get_or_insert_default().reward = Some(reward);
        }
        if let Some(particulars) = &mut sum.particulars {
            particulars.describe(batch, subject.scope, wins);
        }
        if sum.texts.is_empty() || wins || self.by.is_some() || !self.is_log {
            // A log's task is in a note, since its field `task` may be something else.
            let task = if self.is_log { None } else { batch.part(subject.scope, "task") };
            let project =
                batch.part(subject.scope, "project").filter(|_| self.is_log && !self.are_listed);
            let own = [batch.run_name(subject.scope), None, task, None, project]
                .map(Option::unwrap_or_default);
            let group = self.by.map(|by| by.name_of(subject, batch)).unwrap_or_default();
            complete(&mut sum.texts, own.into_iter().chain(packed::parts(&group)), |_| wins);
        }
    }
}
