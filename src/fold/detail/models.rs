//! Model turns, added up by model.

use smol_str::SmolStr;

use crate::model::{Batch, Turn, Usage, known_sum};

/// The first this many models by name are told apart, and the rest count as unknown. Which those
/// are does not depend on the order in which turns or tables are merged.
const MAX_MODELS: usize = 10_000;

/// The sizes of input past which some providers charge more. A turn's *band* is how many it passes.
pub const BAND_LIMITS: [u64; 5] = [128_000, 200_000, 256_000, 272_000, 512_000];

/// The sums of some turns, which saturate.
#[derive(Clone, Copy, Default)]
pub struct TurnTally {
    /// The turns that were answered.
    pub turns: u64,
    pub failed_turns: u64,
    pub usage: Usage,
    /// The time of those turns whose time is known, if there are any.
    pub duration_ms: Option<u64>,
    /// The part of that time which failed turns took.
    pub retry_ms: u64,
}

impl TurnTally {
    /// Returns a turn's band, and its tally.
    pub fn of(&Turn { usage, duration_ms, is_total, error, .. }: &Turn) -> (u8, Self) {
        let band = BAND_LIMITS.partition_point(|&limit| limit < usage.input_tokens && !is_total);
        let (turns, failed_turns) = ((!is_total && error.is_none()).into(), error.is_some().into());
        let retry_ms = duration_ms.unwrap_or(0) * failed_turns;
        (band as u8, Self { turns, failed_turns, usage, duration_ms, retry_ms })
    }

    pub fn merge(&mut self, other: Self) {
        self.turns = self.turns.saturating_add(other.turns);
        self.failed_turns = self.failed_turns.saturating_add(other.failed_turns);
        self.usage = self.usage.zip(other.usage, u64::saturating_add);
        self.duration_ms = known_sum(self.duration_ms, other.duration_ms);
        self.retry_ms = self.retry_ms.saturating_add(other.retry_ms);
    }
}

/// Turns by the model's name, which is empty if it is unknown, and by band. Each group has such a
/// table, and most groups have one model or none, so the table is a sorted list.
#[derive(Default)]
pub struct Models {
    rows: Vec<(SmolStr, u8, TurnTally)>,
    /// How many different names the rows have, apart from the empty one.
    name_count: usize,
}

impl Models {
    pub fn record_turn(&mut self, batch: &Batch, turn: &Turn) {
        let (band, tally) = TurnTally::of(turn);
        self.record(batch.scopes.get(turn.scope).model, band, tally);
    }

    pub fn record(&mut self, model: Option<&str>, band: u8, tally: TurnTally) {
        let name = model.unwrap_or_default();
        match self.rows.binary_search_by(|known| (&*known.0, known.1).cmp(&(name, band))) {
            Ok(index) => self.rows[index].2.merge(tally),
            Err(index) => {
                let has_name = |index: usize| self.rows.get(index).is_some_and(|it| it.0 == name);
                let is_new = !has_name(index) && !has_name(index.wrapping_sub(1));
                self.name_count += usize::from(is_new && !name.is_empty());
                // A long list is worth its spare room, since growing by one would copy it each time.
                if self.rows.len() < 8 {
                    self.rows.reserve_exact(1);
                }
                self.rows.insert(index, (name.into(), band, tally));
                if self.name_count > MAX_MODELS {
                    self.unname_last();
                }
            }
        }
    }

    #[cold]
    fn unname_last(&mut self) {
        let last_len = self.by_model().next_back().map_or(0, <[_]>::len);
        self.name_count -= 1;
        for (_, band, tally) in self.rows.split_off(self.rows.len() - last_len) {
            self.record(None, band, tally);
        }
    }

    fn by_model(&self) -> impl DoubleEndedIterator<Item = &[(SmolStr, u8, TurnTally)]> {
        self.rows.chunk_by(|left, right| left.0 == right.0)
    }

    pub fn merge(&mut self, other: &Self) {
        for (model, band, tally) in other.bands() {
            self.record(model, band, tally);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn total(&self) -> TurnTally {
        let mut total = TurnTally::default();
        for (.., tally) in self.bands() {
            total.merge(tally);
        }
        total
    }

    pub fn bands(&self) -> impl Iterator<Item = (Option<&str>, u8, TurnTally)> {
        self.rows
            .iter()
            .map(|(name, band, tally)| ((!name.is_empty()).then_some(&**name), *band, *tally))
    }

    /// Each model by itself.
    pub fn split(&self) -> impl Iterator<Item = (Option<&str>, Self)> {
        self.by_model().map(|bands| {
            let name = Some(&*bands[0].0).filter(|name| !name.is_empty());
            (name, Self { rows: bands.to_vec(), name_count: name.is_some().into() })
        })
    }
}
