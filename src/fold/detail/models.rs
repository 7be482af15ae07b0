//! Model turns, added up by model.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::model::{Batch, Turn, Usage};

/// Models past the first this many count as unknown.
const MAX_MODELS: usize = 10_000;

/// Its sums saturate.
#[derive(Clone, Copy, Default)]
pub struct TurnTally {
    pub turns: u64,
    pub usage: Usage,
}

impl TurnTally {
    pub fn merge(&mut self, other: Self) {
        self.turns = self.turns.saturating_add(other.turns);
        self.usage = self.usage.zip(other.usage, u64::saturating_add);
    }
}

/// By the model's name, which is empty if it is unknown, in order of first appearance.
#[derive(Default)]
pub struct Models(IndexMap<Box<str>, TurnTally, RandomState>);

impl Models {
    pub fn of(batch: &Batch, turns: &[Turn]) -> Self {
        let mut models = Self::default();
        for turn in turns {
            models.record(
                batch.scopes.get(turn.scope).model,
                TurnTally { turns: 1, usage: turn.usage },
            );
        }
        models
    }

    pub fn record(&mut self, model: Option<&str>, tally: TurnTally) {
        let name = model.unwrap_or_default();
        if let Some(known) = self.0.get_mut(name) {
            return known.merge(tally);
        }
        let name = if self.0.len() < MAX_MODELS { name } else { "" };
        self.0.entry(name.into()).or_default().merge(tally);
    }

    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|(model, tally)| self.record(model, tally));
    }

    pub fn iter(&self) -> impl Iterator<Item = (Option<&str>, TurnTally)> {
        self.0.iter().map(|(name, &tally)| (Some(&**name).filter(|name| !name.is_empty()), tally))
    }
}
