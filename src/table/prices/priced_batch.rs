//! Prices the single turns and calls of one batch.

use std::cell::{Cell, RefCell};
use std::ops::Deref;

use foldhash::HashMap;

use super::cost::{Cost, Usd};
use super::tariff::Tariff;
use super::{Prices, cost_by};
use crate::table::{Batch, Row, ScopeId, Turn, Usage};

/// A batch, with the prices of its rows.
pub struct PricedBatch<'a> {
    pub prices: &'a Prices,
    batch: &'a Batch,
    /// Finding a model can take several tries, and a batch has few.
    numbers: RefCell<HashMap<String, Option<usize>>>,
    /// Neighbouring rows mostly share their scope, and so the number of their tariff.
    latest: Cell<(ScopeId, Option<usize>)>,
}

impl<'a> PricedBatch<'a> {
    pub fn new(prices: &'a Prices, batch: &'a Batch) -> Self {
        Self {
            prices,
            batch,
            numbers: RefCell::default(),
            latest: Cell::new((ScopeId::NONE, None)),
        }
    }

    pub fn cost(&self, turn: &Turn) -> Cost {
        cost_by(self.tariff(turn.scope), turn.usage, [turn.input_for_tier(); 2])
    }

    /// Returns what later turns paid for reading a call again, if they are known.
    #[inline]
    pub fn carried_cost(&self, row: &Row) -> Option<Cost> {
        let mix = self.batch.links(row).carried_mix?;
        let usage = mix.usage(self.batch.extras(row).carried_tokens?);
        Some(cost_by(self.tariff(row.scope), usage, [mix.input_tokens(); 2]))
    }

    fn tariff(&self, scope: ScopeId) -> Option<&'a Tariff> {
        if self.latest.get().0 != scope {
            self.latest.set((scope, self.number_of(scope)));
        }
        Some(&self.prices.table().tariffs[self.latest.get().1?])
    }

    fn number_of(&self, scope: ScopeId) -> Option<usize> {
        let model = self.batch.part(scope, "model")?;
        let mut numbers = self.numbers.borrow_mut();
        let known = numbers.get(model).copied();
        known.unwrap_or_else(|| {
            *numbers.entry(model.to_owned()).or_insert(self.prices.number_of(model))
        })
    }
}

impl Deref for PricedBatch<'_> {
    type Target = Batch;

    fn deref(&self) -> &Batch {
        self.batch
    }
}

impl Prices {
    /// Returns what some input cost beyond the price of reading all of it from the cache.
    pub(crate) fn cost_of_missing(
        &self,
        model: Option<&str>,
        lost: Usage,
        inputs: [u64; 2],
    ) -> Cost {
        let paid = self.cost(model, lost, inputs);
        let read = self.cost(model, Usage::of_disjoint(0, lost.input_tokens, 0, 0), inputs);
        Cost { at_least: Usd(paid.at_least.0.saturating_sub(read.at_least.0)), ..paid }
            .partial_if(read.is_partial)
    }
}
