//! The prices of one model.

use serde_json::{Map, Value};

use super::cost::{Cost, Usd};
use crate::table::Usage;

/// The keys of the prices for fresh input, cache reads, cache writes, writes for an hour, and output.
const KEYS: [&str; 5] = [
    "input_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
    "cache_creation_input_token_cost_above_1hr",
    "output_cost_per_token",
];

/// The tiers are in order, and the first is for requests of any size.
#[derive(Debug)]
pub struct Tariff(Vec<Tier>);

/// A request whose input is above a size has these prices, for all its tokens.
#[derive(Clone, Copy, Debug)]
struct Tier {
    above_tokens: u64,
    prices: [Option<f64>; KEYS.len()],
}

impl Tariff {
    /// Fails with the key of a price that is no amount.
    pub fn of(entry: &Map<String, Value>) -> Result<Self, String> {
        let base = Tier { above_tokens: 0, prices: [None; KEYS.len()] }.with(entry, "")?;
        let mut tiers = Vec::new();
        // Other services than models have tiers too, which have no range of tokens.
        for tier in entry.get("tiered_pricing").and_then(Value::as_array).into_iter().flatten() {
            if let (Some(above), Some(tier)) = (tier["range"][0].as_f64(), tier.as_object()) {
                tiers.push(Tier { above_tokens: above as u64, ..base }.with(tier, "")?);
            }
        }
        tiers.sort_by_key(|tier| tier.above_tokens);
        if !tiers.is_empty() {
            return Ok(Self(tiers));
        }

        let mut sizes: Vec<u64> = entry.keys().filter_map(|key| thousands_in(key)).collect();
        sizes.sort_unstable();
        sizes.dedup();
        tiers.push(base);
        for thousands in sizes {
            let tier =
                Tier { above_tokens: thousands.saturating_mul(1000), ..tiers[tiers.len() - 1] };
            tiers.push(tier.with(entry, &format!("_above_{thousands}k_tokens"))?);
        }
        Ok(Self(tiers))
    }

    /// Yields the sizes of input at which the prices change.
    pub fn limits(&self) -> impl Iterator<Item = u64> {
        self.0[1..].iter().map(|tier| tier.above_tokens)
    }

    /// Prices requests whose inputs were each between two sizes. If those are in tiers with different
    /// prices, only the cheapest is certain.
    pub fn cost(&self, usage: Usage, inputs: [u64; 2]) -> Cost {
        let [first, last] =
            inputs.map(|input| self.0[1..].partition_point(|tier| tier.above_tokens < input));
        let costs = self.0[first.min(last)..=last].iter().map(|tier| tier.cost(usage));
        let least = |left: Cost, right: Cost| Cost {
            at_least: left.at_least.min(right.at_least),
            is_partial: left.is_partial || left != right,
        };
        costs.reduce(least).unwrap_or(Cost::UNKNOWN)
    }
}

impl Tier {
    /// Takes the prices that an entry has under keys with this ending.
    fn with(mut self, entry: &Map<String, Value>, ending: &str) -> Result<Self, String> {
        for (price, key) in self.prices.iter_mut().zip(KEYS) {
            let key = [key, ending].concat();
            if let Some(value) = entry.get(&key).filter(|value| !value.is_null()) {
                *price = Some(value.as_f64().filter(|&price| price >= 0.0).ok_or(key)?);
            }
        }
        Ok(self)
    }

    fn cost(&self, usage: Usage) -> Cost {
        let [input, read, write, hour_write, output] = self.prices;
        let bill = [
            (usage.fresh_tokens(), input),
            (usage.cache_read_tokens, read.or(input)),
            (usage.cache_write_tokens.saturating_sub(usage.hour_write_tokens), write.or(input)),
            (usage.hour_write_tokens, hour_write.or(write).or(input)),
            (usage.output_tokens, output),
        ];
        let (mut dollars, mut is_partial) = (0.0, false);
        for (tokens, price) in bill {
            dollars += tokens as f64 * price.unwrap_or(0.0);
            is_partial |= tokens > 0 && price.is_none();
        }
        Cost { at_least: Usd((dollars * 1e9).round() as u64), is_partial }
    }
}

/// Reads the 200 of `output_cost_per_token_above_200k_tokens`.
fn thousands_in(key: &str) -> Option<u64> {
    let (price, thousands) = key.strip_suffix("k_tokens")?.rsplit_once("_above_")?;
    thousands.parse().ok().filter(|_| KEYS.contains(&price))
}
