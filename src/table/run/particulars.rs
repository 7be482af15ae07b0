//! What a list of runs shows of each, beyond the sums that a report needs.

use super::texts::complete;
use crate::table::{Batch, Position, ScopeId, Turn, packed};

/// The texts of a listed run, in the order in which they are packed.
#[derive(Clone, Copy)]
pub enum Particular {
    Outcome,
    Project,
    Model,
}

#[derive(Default)]
pub struct Particulars {
    texts: Box<str>,
    /// This is 0 if no turn has stated its input.
    pub peak_input_tokens: u64,
    /// Whether a harness has named the model, which is then the run's whichever others took part.
    is_model_stated: bool,
    /// Where the run begins, and the number of that file.
    pub position: Option<Position>,
    pub file_number: u32,
    /// How many records hold the run, and where one of them begins. Both are known only if they are wanted.
    pub records: u8,
    pub record: Option<Box<Position>>,
}

impl Particulars {
    pub fn text(&self, which: Particular) -> Option<&str> {
        packed::parts(&self.texts).nth(which as usize).filter(|text| !text.is_empty())
    }

    /// Takes what a scope says of the run. Unless the scope `wins`, that is only what the run lacks.
    pub fn describe(&mut self, batch: &Batch, scope: ScopeId, wins: bool) {
        let own = batch.scopes.get(scope);
        let model = own.model.filter(|_| self.peak_input_tokens == 0 && !self.is_model_stated);
        complete(
            &mut self.texts,
            [own.outcome, own.project, model].map(Option::unwrap_or_default),
            |_| wins,
        );
    }

    pub fn state_model(&mut self, model: Option<&str>) {
        self.is_model_stated |= model.is_some();
        complete(&mut self.texts, ["", "", model.unwrap_or_default()], |_| true);
    }

    pub fn add_turn(&mut self, batch: &Batch, turn: &Turn) {
        // A run's model is that of its largest turn, and so not one that only wrote a title.
        if !turn.is_total && turn.usage.input_tokens > self.peak_input_tokens {
            self.peak_input_tokens = turn.usage.input_tokens;
            let model = batch.scopes.get(turn.scope).model;
            if !self.is_model_stated && model != self.text(Particular::Model) {
                complete(&mut self.texts, ["", "", model.unwrap_or_default()], |_| true);
            }
        }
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

    pub fn merge(&mut self, later: Self, later_wins: bool) {
        let (own_peak, later_peak) = (self.peak_input_tokens, later.peak_input_tokens);
        let takes_model = !self.is_model_stated
            && (later.is_model_stated || later_peak > own_peak || later_wins && own_peak == 0);
        self.is_model_stated |= later.is_model_stated;
        complete(&mut self.texts, packed::parts(&later.texts), |position| {
            if position == Particular::Model as usize { takes_model } else { later_wins }
        });
        self.peak_input_tokens = own_peak.max(later_peak);
        let begins_earlier = later.order() < self.order();
        self.records = self.records.saturating_add(later.records);
        self.record = self.record.take().or(later.record);
        if begins_earlier {
            (self.position, self.file_number) = (later.position, later.file_number);
        }
    }
}
