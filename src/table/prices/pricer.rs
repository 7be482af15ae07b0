//! Prices the single turns and calls of one batch.

use foldhash::HashMap;

use super::cost::{Cost, Usd};
use super::tariff::Tariff;
use super::{Prices, cost_by};
use crate::table::{Batch, Row, ScopeId, Turn, Usage};

pub struct Pricer<'a> {
    prices: &'a Prices,
    batch: &'a Batch,
    /// Finding a model can take several tries, and a batch has few.
    tariffs: HashMap<&'a str, Option<&'a Tariff>>,
}

impl<'a> Pricer<'a> {
    pub fn new(prices: &'a Prices, batch: &'a Batch) -> Self {
        Self { prices, batch, tariffs: HashMap::default() }
    }

    pub fn turn(&mut self, turn: &Turn) -> Cost {
        cost_by(self.tariff(turn.scope), turn.usage, [turn.input_for_tier(); 2])
    }

    /// Returns what later turns paid for reading a call again, if they are known.
    pub fn carried(&mut self, row: &Row) -> Option<Cost> {
        let mix = self.batch.links(row).carried_mix?;
        let usage = mix.usage(self.batch.extras(row).carried_tokens?);
        Some(cost_by(self.tariff(row.scope), usage, [mix.input_tokens(); 2]))
    }

    fn tariff(&mut self, scope: ScopeId) -> Option<&'a Tariff> {
        let (prices, model) = (self.prices, self.batch.part(scope, "model")?);
        *self.tariffs.entry(model).or_insert_with(|| prices.tariff(model))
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
