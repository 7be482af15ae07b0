//! Model turns, added up by model.

use smol_str::SmolStr;

use crate::model::{Batch, Turn, Usage, known_sum};

/// Models past the first this many count as unknown.
const MAX_MODELS: usize = 10_000;

/// The sizes of input past which some providers charge more. A turn's *band* is how many it passes.
pub const BAND_LIMITS: [u64; 5] = [128_000, 200_000, 256_000, 272_000, 512_000];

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

/// By the model's name, which is empty if it is unknown, and by band. Each group has one, and most of
/// those have one model or none, so it is a sorted list.
#[derive(Default)]
pub struct Models(Vec<(SmolStr, u8, TurnTally)>);

impl Models {
    pub fn record_turn(&mut self, batch: &Batch, turn: &Turn) {
        let &Turn { scope, usage, duration_ms, is_total, .. } = turn;
        let band = BAND_LIMITS.partition_point(|&limit| limit < usage.input_tokens && !is_total);
        let tally = TurnTally { turns: (!is_total).into(), usage, duration_ms };
        self.record(batch.scopes.get(scope).model, band as u8, tally);
    }

    pub fn record(&mut self, model: Option<&str>, band: u8, tally: TurnTally) {
        let name = model.unwrap_or_default();
        match self.0.binary_search_by(|known| (&*known.0, known.1).cmp(&(name, band))) {
            Ok(index) => self.0[index].2.merge(tally),
            Err(_) if self.0.len() >= MAX_MODELS && model.is_some() => {
                self.record(None, band, tally)
            }
            Err(index) => {
                self.0.reserve_exact(1);
                self.0.insert(index, (name.into(), band, tally));
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.bands().for_each(|(model, band, tally)| self.record(model, band, tally));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn total(&self) -> TurnTally {
        let mut total = TurnTally::default();
        self.bands().for_each(|(.., tally)| total.merge(tally));
        total
    }

    pub fn bands(&self) -> impl Iterator<Item = (Option<&str>, u8, TurnTally)> {
        self.0
            .iter()
            .map(|(name, band, tally)| ((!name.is_empty()).then_some(&**name), *band, *tally))
    }

    /// Each model by itself.
    pub fn split(&self) -> impl Iterator<Item = (Option<&str>, Self)> {
        let models = self.0.chunk_by(|left, right| left.0 == right.0);
        models.map(|bands| ((!bands[0].0.is_empty()).then_some(&*bands[0].0), Self(bands.to_vec())))
    }
}
