//! What turns cost, by a table that the user gives.

use std::io::Read;

use foldhash::HashMap;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::error::{Error, ErrorKind, Result};
use crate::fold::{BAND_LIMITS, Models, TurnTally};
use crate::input::{Entry, Input, Progress};
use crate::model::{Turn, Usage};
use crate::pool::Pool;

const MAX_TABLE_BYTES: u64 = 64 << 20;
/// The table lists some makers' own prices only under such a prefix.
const MAKERS: [&str; 3] = ["anthropic", "openai", "gemini"];

/// Prices for tokens, in the form of LiteLLM's `model_prices_and_context_window.json`.
#[derive(Clone, Debug)]
pub struct Prices(HashMap<String, Map<String, Value>>);

/// US dollars, to nine places. It serializes as a number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usd(pub(crate) u64);

impl Prices {
    /// Reads a table.
    pub fn read(input: Input<'_>) -> Result<Self> {
        let pool = &Pool::THIS_THREAD;
        let found =
            Entry::list([input], &[], None, pool)?.pop().filter(|(it, _)| it.folder.is_none());
        let (entry, reader) = found.ok_or_else(|| Error::invalid("the prices must be a file"))?;
        let read = || {
            let mut json = Vec::new();
            let stream = entry.open(reader, &Progress::default(), pool)?;
            stream.take(MAX_TABLE_BYTES).read_to_end(&mut json).map_err(Error::reading)?;
            if json.len() as u64 == MAX_TABLE_BYTES {
                return Err(Error::new(ErrorKind::Limit, "the prices pass the limit of 64 MiB"));
            }
            Self::parse(&json).map_err(|cause| Error::invalid(format!("invalid prices: {cause}")))
        };
        read().map_err(|error| error.in_file(&entry.name))
    }

    fn parse(json: &[u8]) -> Result<Self, String> {
        let mut table: HashMap<String, Map<String, Value>> =
            serde_json::from_slice(json).map_err(|error| error.to_string())?;
        // The table's first entry explains the others.
        table.remove("sample_spec");
        let is_price =
            |key: &str| key.contains("cost_per_token") || key.contains("input_token_cost");
        let is_valid =
            |price: &Value| price.is_null() || price.as_f64().is_some_and(|price| price >= 0.0);
        let entries =
            table.iter().flat_map(|(model, entry)| entry.iter().map(move |member| (model, member)));
        let wrong = entries.filter(|(_, (key, price))| is_price(key) && !is_valid(price));
        match wrong.map(|(model, (key, _))| (model, key)).min() {
            Some((model, key)) => Err(format!("{key} of {model:?} must be a non-negative number")),
            None => Ok(Self(table)),
        }
    }

    /// None if any of the models has no price.
    pub(crate) fn cost(&self, models: &Models) -> Option<Usd> {
        models.bands().map(|(model, band, tally)| self.cost_of(model, band, tally)).sum()
    }

    pub(crate) fn cost_of_turn(&self, model: Option<&str>, turn: &Turn) -> Option<Usd> {
        let (band, tally) = TurnTally::of(turn);
        self.cost_of(model, band, tally)
    }

    fn cost_of(&self, model: Option<&str>, band: u8, tally: TurnTally) -> Option<Usd> {
        // Requests that failed without using anything are free, whichever model they went to.
        if tally.usage == Usage::default() {
            return Some(Usd(0));
        }
        let model = model?;
        let bare = model.rsplit('/').next()?;
        let by_maker = || MAKERS.iter().find_map(|maker| self.0.get(&format!("{maker}/{bare}")));
        let entry = self.0.get(model).or_else(|| self.0.get(bare)).or_else(by_maker)?;
        // A large request has prices of its own, for all its tokens.
        let price = |key: &str| {
            let limits = BAND_LIMITS[..band.into()].iter().rev();
            let mut dearer = limits.map(|limit| format!("{key}_above_{}k_tokens", limit / 1000));
            dearer.find_map(|key| entry.get(&key)?.as_f64()).or_else(|| entry.get(key)?.as_f64())
        };
        let Usage {
            input_tokens,
            cache_read_tokens,
            cache_write_tokens,
            hour_write_tokens,
            output_tokens,
        } = tally.usage;
        let input = price("input_cost_per_token");
        let write = price("cache_creation_input_token_cost").or(input);
        let bill = [
            (
                input_tokens.saturating_sub(cache_read_tokens).saturating_sub(cache_write_tokens),
                input,
            ),
            (cache_read_tokens, price("cache_read_input_token_cost").or(input)),
            (cache_write_tokens.saturating_sub(hour_write_tokens), write),
            (hour_write_tokens, price("cache_creation_input_token_cost_above_1hr").or(write)),
            (output_tokens, price("output_cost_per_token")),
        ];
        let used = bill.into_iter().filter(|&(tokens, _)| tokens > 0);
        let dollars: Option<f64> = used.map(|(tokens, price)| Some(tokens as f64 * price?)).sum();
        Some(Usd((dollars? * 1e9).round() as u64))
    }
}

impl Usd {
    /// The exact value.
    pub fn billionths(self) -> u64 {
        self.0
    }
}

impl From<Usd> for f64 {
    fn from(amount: Usd) -> Self {
        amount.0 as Self / 1e9
    }
}

impl std::iter::Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        Self(amounts.fold(0, |sum, amount| sum.saturating_add(amount.0)))
    }
}

impl Serialize for Usd {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64((*self).into())
    }
}
