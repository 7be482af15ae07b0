//! Model turns, added up by model.

use smol_str::SmolStr;

use crate::model::{Batch, Turn, Usage, known_sum};

/// Models past the first this many count as unknown.
const MAX_MODELS: usize = 10_000;

/// Its sums saturate.
#[derive(Clone, Copy, Default)]
pub struct TurnTally {
    pub turns: u64,
    pub usage: Usage,
    /// Of the turns for which it is known, if there are any.
    pub duration_ms: Option<u64>,
}

impl TurnTally {
    pub fn merge(&mut self, other: Self) {
        self.turns = self.turns.saturating_add(other.turns);
        self.usage = self.usage.zip(other.usage, u64::saturating_add);
        self.duration_ms = known_sum(self.duration_ms, other.duration_ms);
    }
}

/// By the model's name, which is empty if it is unknown. Each group has one, and most of those have
/// one model or none, so it is a sorted list.
#[derive(Default)]
pub struct Models(Vec<(SmolStr, TurnTally)>);

impl Models {
    pub fn record_turn(&mut self, batch: &Batch, turn: &Turn) {
        let &Turn { scope, usage, duration_ms, .. } = turn;
        self.record(batch.scopes.get(scope).model, TurnTally { turns: 1, usage, duration_ms });
    }

    pub fn record(&mut self, model: Option<&str>, tally: TurnTally) {
        let name = model.unwrap_or_default();
        match self.0.binary_search_by(|(known, _)| known.as_str().cmp(name)) {
            Ok(index) => self.0[index].1.merge(tally),
            Err(_) if self.0.len() >= MAX_MODELS && model.is_some() => self.record(None, tally),
            Err(index) => {
                self.0.reserve_exact(1);
                self.0.insert(index, (name.into(), tally));
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|(model, tally)| self.record(model, tally));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn total(&self) -> TurnTally {
        let mut total = TurnTally::default();
        self.iter().for_each(|(_, tally)| total.merge(tally));
        total
    }

    pub fn iter(&self) -> impl Iterator<Item = (Option<&str>, TurnTally)> {
        self.0.iter().map(|(name, tally)| (Some(&**name).filter(|name| !name.is_empty()), *tally))
    }
}
