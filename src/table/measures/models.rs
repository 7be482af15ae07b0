//! Model turns, added up by model.

use smol_str::SmolStr;

use crate::table::prices::{Bill, Cost, PricedBatch, Prices, Rates};
use crate::table::secrets::{Mask, masked};
use crate::table::{Shortfall, Terms, Turn, Usage, compare_bytes, known_sum};

/// The first this many models by name are told apart, and the rest count as unknown. Which those
/// are does not depend on the order in which turns or tables are merged.
const MAX_MODELS: usize = 10_000;

/// The sums of some turns, which saturate.
#[derive(Clone, Copy, Default)]
pub struct TurnTally {
    /// The turns that were answered.
    pub turns: u64,
    pub failed_turns: u64,
    pub usage: Usage,
    /// The time of those turns whose time is known, if there are any.
    pub duration_ms: Option<u64>,
    pub has_untimed: bool,
    /// The part of that time which failed turns took.
    pub retry_ms: u64,
    /// The least and the most input of one turn, which decide the tier of prices.
    pub inputs: Option<[u64; 2]>,
}

impl TurnTally {
    pub fn of(turn: &Turn) -> Self {
        let &Turn { usage, duration_ms, is_total, answers, error, .. } = turn;
        let (turns, failed_turns) = (answers.into(), error.is_some().into());
        let retry_ms = duration_ms.unwrap_or(0) * failed_turns;
        Self {
            turns,
            failed_turns,
            usage,
            duration_ms,
            has_untimed: !is_total && duration_ms.is_none(),
            retry_ms,
            inputs: Some([turn.input_for_tier(); 2]),
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.turns = self.turns.saturating_add(other.turns);
        self.failed_turns = self.failed_turns.saturating_add(other.failed_turns);
        self.usage = self.usage.zip(other.usage, u64::saturating_add);
        self.duration_ms = known_sum(self.duration_ms, other.duration_ms);
        self.has_untimed |= other.has_untimed;
        self.retry_ms = self.retry_ms.saturating_add(other.retry_ms);
        self.inputs = match (self.inputs, other.inputs) {
            (Some(own), Some(theirs)) => Some([own[0].min(theirs[0]), own[1].max(theirs[1])]),
            (own, theirs) => own.or(theirs),
        };
    }
}

/// What turns must share for their sum to be billed as each of them would be.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    /// The [bands](Prices::band) of their least and their most input.
    bands: [u32; 2],
    terms: Terms,
    shortfall: Shortfall,
    has_tokens: bool,
    has_stated_cost: bool,
}

type Row = (SmolStr, Class, TurnTally);

/// Turns by the model's name, which is empty if it is unknown, and by class. Each group has such a
/// table, and most groups have one model or none, so the table is a sorted list.
#[derive(Clone, Default)]
pub struct Models {
    rows: Vec<Row>,
    /// How many different names the rows have, apart from the empty one.
    name_count: usize,
}

impl Models {
    pub fn record_turn(&mut self, batch: &PricedBatch<'_>, turn: &Turn) {
        self.record(batch.part(turn.scope, "model"), TurnTally::of(turn), batch.prices);
    }

    pub fn record(&mut self, model: Option<&str>, tally: TurnTally, prices: &Prices) {
        let class = Class {
            bands: tally.inputs.unwrap_or_default().map(|input| prices.band(input)),
            terms: tally.usage.terms,
            shortfall: tally.usage.shortfall,
            has_tokens: tally.usage.has_tokens(),
            has_stated_cost: tally.usage.has_stated_cost(),
        };
        self.add(model, class, tally);
    }

    fn add(&mut self, model: Option<&str>, class: Class, tally: TurnTally) {
        let name = model.unwrap_or_default();
        let to_own = |known: &Row| compare_bytes(&known.0, name).then(known.1.cmp(&class));
        match self.rows.binary_search_by(to_own) {
            Ok(index) => self.rows[index].2.merge(tally),
            Err(index) => {
                let has_name = |index: usize| self.rows.get(index).is_some_and(|it| it.0 == name);
                let is_new = !has_name(index) && !has_name(index.wrapping_sub(1));
                self.name_count += usize::from(is_new && !name.is_empty());
                // A long list is worth its spare room, since growing by one would copy it each time.
                if self.rows.len() < 8 {
                    self.rows.reserve_exact(1);
                }
                self.rows.insert(index, (name.into(), class, tally));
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
        for (_, class, tally) in self.rows.split_off(self.rows.len() - last_len) {
            self.add(None, class, tally);
        }
    }

    fn by_model(&self) -> impl DoubleEndedIterator<Item = &[Row]> {
        self.rows.chunk_by(|left, right| left.0 == right.0)
    }

    pub fn merge(&mut self, other: &Self) {
        for (name, class, tally) in &other.rows {
            self.add(Some(name), *class, *tally);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn total(&self) -> TurnTally {
        let mut total = TurnTally::default();
        for (_, tally) in self.classes() {
            total.merge(tally);
        }
        total
    }

    pub fn classes(&self) -> impl Iterator<Item = (Option<&str>, TurnTally)> {
        self.rows.iter().map(|(name, _, tally)| ((!name.is_empty()).then_some(&**name), *tally))
    }

    /// Whether any turn or total has something to price.
    pub fn has_amounts(&self) -> bool {
        self.rows.iter().any(|(_, _, tally)| tally.usage.has_amounts())
    }

    /// Whether the counts of some turn fall short in one of these ways.
    pub fn has_shortfall(&self, kinds: &[Shortfall]) -> bool {
        self.rows.iter().any(|(_, class, _)| kinds.contains(&class.shortfall))
    }

    pub fn bill(&self, prices: &Prices) -> Bill {
        let mut bill = Bill::default();
        for (model, TurnTally { usage, inputs, .. }) in self.classes() {
            bill.merge(Bill::of(prices.rates(model), usage, inputs.unwrap_or_default()));
        }
        bill
    }

    /// `price` gets a model's rates, what some of its turns used, and their least and most input.
    pub fn cost_by(
        &self,
        prices: &Prices,
        price: fn(Option<Rates<'_>>, Usage, [u64; 2]) -> Cost,
    ) -> Cost {
        let mut cost = Cost::default();
        for (model, TurnTally { usage, inputs, .. }) in self.classes() {
            cost.merge(price(prices.rates(model), usage, inputs.unwrap_or_default()));
        }
        cost
    }

    /// Each model by itself.
    pub fn split(&self) -> impl Iterator<Item = (Option<&str>, Self)> {
        self.by_model().map(|rows| {
            let name = Some(&*rows[0].0).filter(|name| !name.is_empty());
            (name, Self { rows: rows.to_vec(), name_count: name.is_some().into() })
        })
    }
}

impl Mask for Models {
    fn mask(&mut self) {
        for (name, class, tally) in std::mem::take(self).rows {
            self.add(Some(&masked(&name)), class, tally);
        }
    }
}
