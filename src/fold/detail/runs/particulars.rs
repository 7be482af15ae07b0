//! What a list of runs shows of each, beyond the sums that a report needs.

use super::texts::complete;
use crate::fold::detail::rows::Position;
use crate::fold::tally::Period;
use crate::model::{Batch, Note, NoteKind, Row, ScopeId, Turn, known_sum, packed};

/// The texts of a run, in the order in which they are packed.
#[derive(Clone, Copy)]
pub enum RunText {
    Name,
    Title,
    Task,
    Outcome,
    Project,
    Model,
}

const TEXTS: usize = RunText::Model as usize + 1;

pub struct Particulars {
    texts: Box<str>,
    pub turns: u32,
    pub failed_turns: u32,
    /// This is 0 if no turn has stated its input.
    pub peak_input_tokens: u64,
    /// The cost of the turns that have a price, and whether there are others.
    pub cost_billionths: Option<u64>,
    pub has_unpriced_turn: bool,
    period: Period,
    /// The log has stated the whole run's period, so that of its calls and turns does not count.
    is_period_stated: bool,
    /// Where the run begins, and the number of that file.
    pub position: Option<Position>,
    pub file_number: u32,
}

impl Default for Particulars {
    fn default() -> Self {
        Self {
            texts: Box::default(),
            turns: 0,
            failed_turns: 0,
            peak_input_tokens: 0,
            cost_billionths: None,
            has_unpriced_turn: false,
            period: Period::EMPTY,
            is_period_stated: false,
            position: None,
            file_number: 0,
        }
    }
}

impl Particulars {
    pub fn text(&self, which: RunText) -> Option<&str> {
        packed::parts(&self.texts).nth(which as usize).filter(|text| !text.is_empty())
    }

    pub fn started_at_ms(&self) -> Option<u64> {
        (!self.period.is_empty()).then_some(self.period.earliest_start_ms)
    }

    /// One instant says nothing of how long a run took.
    pub fn duration_ms(&self) -> Option<u64> {
        let duration_ms = self.period.latest_finish_ms - self.started_at_ms()?;
        (duration_ms > 0 || self.is_period_stated).then_some(duration_ms)
    }

    /// Takes what a scope says of the run. Unless the scope `wins`, that is only what the run lacks.
    pub(super) fn describe(&mut self, batch: &Batch, scope: ScopeId, wins: bool) {
        let own = batch.scopes.get(scope);
        // A log's task is in a note, since its field `task` may be something else.
        let task = if batch.has_runs() { None } else { batch.part(scope, "task") };
        let model = own.model.filter(|_| self.peak_input_tokens == 0);
        self.add_texts([batch.run_name(scope), None, task, own.outcome, own.project, model], wins);
    }

    pub(super) fn add_note(&mut self, batch: &Batch, note: &Note) {
        match note.kind {
            NoteKind::End | NoteKind::Title => {
                let [title, task] = [note.text, note.task].map(|label| batch.texts.get(label));
                self.add_texts([None, title, task, None, None, None], true);
            }
            NoteKind::Prompt | NoteKind::OpenCall => {}
            NoteKind::Hook => return,
        }
        self.add_period(
            period(note.at_ms, note.duration_ms),
            note.at_ms.and(note.duration_ms).is_some(),
        );
        // A title may stand before the first record of its run.
        if note.kind != NoteKind::Title {
            self.begin_at(Position::of(&batch.heading.file, note.place));
        }
    }

    pub(super) fn add_call(&mut self, batch: &Batch, row: &Row) {
        let at_ms = batch.start_and_failure(row).map(|(at_ms, _)| at_ms);
        self.add_period(period(at_ms, Some(row.duration_ms)), false);
    }

    /// `cost_billionths` is `None` if the turn has no price.
    pub(super) fn add_turn(&mut self, batch: &Batch, turn: &Turn, cost_billionths: Option<u64>) {
        self.turns += u32::from(!turn.is_total && turn.error.is_none());
        self.failed_turns += u32::from(turn.error.is_some());
        self.add_cost(cost_billionths, cost_billionths.is_none());
        // A run's model is that of its largest turn, and so not one that only wrote a title.
        if !turn.is_total && turn.usage.input_tokens > self.peak_input_tokens {
            self.peak_input_tokens = turn.usage.input_tokens;
            let model = batch.scopes.get(turn.scope).model;
            if model != self.text(RunText::Model) {
                self.add_texts([None, None, None, None, None, model], true);
            }
        }
        // In a dialogue, a turn is stamped when its reply comes.
        self.add_period(
            period(turn.at_ms, turn.duration_ms.filter(|_| turn.calls.is_none())),
            false,
        );
        if self.position.as_ref().is_none_or(|first| first.byte > turn.place.byte) {
            self.begin_at(Position::of(&batch.heading.file, turn.place));
        }
    }

    /// Takes a position in the piece's own file for the run's, if it is the earliest.
    pub fn begin_at(&mut self, position: Position) {
        if self.position.as_ref().is_none_or(|first| first.byte > position.byte) {
            self.position = Some(position);
        }
    }

    /// Returns a number by which runs sort into the order of the trace.
    pub fn order(&self) -> u64 {
        self.position.as_ref().map_or(u64::MAX, |position| position.order(self.file_number))
    }

    pub(super) fn merge(&mut self, later: Self, later_wins: bool) {
        let (own_peak, later_peak) = (self.peak_input_tokens, later.peak_input_tokens);
        complete(&mut self.texts, &later.texts, |position| match position {
            _ if position == RunText::Title as usize => true,
            _ if position == RunText::Model as usize => {
                later_peak > own_peak || later_wins && own_peak == 0
            }
            _ => later_wins,
        });
        self.turns = self.turns.saturating_add(later.turns);
        self.failed_turns = self.failed_turns.saturating_add(later.failed_turns);
        self.peak_input_tokens = own_peak.max(later_peak);
        self.add_cost(later.cost_billionths, later.has_unpriced_turn);
        self.add_period(later.period, later.is_period_stated);
        if later.order() < self.order() {
            (self.position, self.file_number) = (later.position, later.file_number);
        }
    }

    fn add_texts(&mut self, texts: [Option<&str>; TEXTS], wins: bool) {
        let mut all = String::with_capacity(128);
        for text in texts {
            packed::push(&mut all, text.unwrap_or_default());
        }
        complete(&mut self.texts, &all, |_| wins);
    }

    fn add_cost(&mut self, billionths: Option<u64>, is_unpriced: bool) {
        self.cost_billionths = known_sum(self.cost_billionths, billionths);
        self.has_unpriced_turn |= is_unpriced;
    }

    fn add_period(&mut self, period: Period, is_stated: bool) {
        if is_stated && !self.is_period_stated {
            (self.period, self.is_period_stated) = (period, true);
        } else if is_stated == self.is_period_stated {
            self.period.merge(period);
        }
    }
}

fn period(at_ms: Option<u64>, duration_ms: Option<u64>) -> Period {
    at_ms.map_or(Period::EMPTY, |at_ms| Period {
        earliest_start_ms: at_ms,
        latest_finish_ms: at_ms.saturating_add(duration_ms.unwrap_or(0)),
    })
}
