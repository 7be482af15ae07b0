//! What turns cost, by the built-in list prices or by a table that the user gives.

mod cost;
mod priced_batch;
mod tariff;

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Arc, LazyLock};

pub use cost::{Cost, Usd};
use foldhash::fast::RandomState;
use indexmap::IndexMap;
pub use priced_batch::PricedBatch;
use serde_json::{Map, Value};
use tariff::Tariff;

use crate::error::{Error, ErrorKind, Result};
use crate::scan::input::{Entry, Input, Progress};
use crate::scan::pool::Pool;
use crate::table::Usage;

const MAX_TABLE_BYTES: u64 = 64 << 20;
/// The table lists some makers' own prices only under such a prefix.
const MAKERS: [&str; 3] = ["anthropic", "openai", "gemini"];
/// Turns are always summed apart on either side of these sizes of input, at which some provider's prices
/// change. So a snapshot can be priced by another table than the one that it was made with.
const USUAL_LIMITS: [u64; 9] =
    [0, 32_000, 100_000, 128_000, 200_000, 252_000, 256_000, 272_000, 512_000];

/// Prices for tokens, in the form of LiteLLM's `model_prices_and_context_window.json`. The default is
/// a built-in list of Anthropic's, OpenAI's and Google's prices.
#[derive(Clone, Debug, Default)]
pub struct Prices(Option<Arc<Table>>);

#[derive(Debug)]
struct Table {
    tariffs: IndexMap<String, Tariff, RandomState>,
    /// The usual limits and the table's own, in order.
    limits: Vec<u64>,
    list_date: Option<String>,
}

impl Table {
    fn parse(json: &[u8]) -> Result<Self, String> {
        let mut entries: BTreeMap<String, Map<String, Value>> =
            serde_json::from_slice(json).map_err(|error| error.to_string())?;
        // This entry explains the others.
        let about = entries.remove("sample_spec").unwrap_or_default();
        let list_date = about.get("list_prices_of").and_then(Value::as_str).map(str::to_owned);

        let (mut tariffs, mut limits) = (IndexMap::default(), USUAL_LIMITS.to_vec());
        for (model, entry) in entries {
            let tariff = Tariff::of(&entry)
                .map_err(|key| format!("{key} of {model:?} must be a non-negative number"))?;
            limits.extend(tariff.limits());
            tariffs.insert(model, tariff);
        }
        limits.sort_unstable();
        limits.dedup();
        Ok(Self { tariffs, limits, list_date })
    }
}

impl Prices {
    /// The built-in list is parsed only when a price is needed, which a summary never does.
    fn table(&self) -> &Table {
        static LIST: LazyLock<Table> =
            LazyLock::new(|| Table::parse(include_bytes!("list.json")).expect("the list is valid"));
        self.0.as_deref().unwrap_or_else(|| &LIST)
    }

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
            Table::parse(&json)
                .map(|table| Self(Some(table.into())))
                .map_err(|cause| Error::invalid(format!("invalid prices: {cause}")))
        };
        read().map_err(|error| error.in_file(&entry.name))
    }

    /// The day on which the built-in prices were current. A table of the user's has none.
    pub fn list_date(&self) -> Option<&str> {
        self.table().list_date.as_deref()
    }

    /// Returns a number that two sizes of input share only if no model has different prices for them.
    pub(crate) fn band(&self, input_tokens: u64) -> u32 {
        let passed = self.table().limits.partition_point(|&limit| limit < input_tokens);
        let above = passed.checked_sub(1).map_or(0, |last| self.table().limits[last] + 1);
        above.try_into().unwrap_or(u32::MAX)
    }

    /// Prices requests to a model whose inputs were each between two sizes.
    pub(crate) fn cost(&self, model: Option<&str>, usage: Usage, inputs: [u64; 2]) -> Cost {
        cost_by(model.and_then(|model| self.tariff(model)), usage, inputs)
    }

    pub(crate) fn has(&self, model: Option<&str>) -> bool {
        model.is_some_and(|model| self.tariff(model).is_some())
    }

    fn tariff(&self, model: &str) -> Option<&Tariff> {
        self.number_of(model).map(|number| &self.table().tariffs[number])
    }

    /// Finds a model's place in the table.
    fn number_of(&self, model: &str) -> Option<usize> {
        let (exact, bare) =
            (|name: &str| self.table().tariffs.get_index_of(name), model.rsplit('/').next()?);
        let find = |name: &str| {
            exact(name)
                .or_else(|| MAKERS.iter().find_map(|maker| exact(&format!("{maker}/{name}"))))
        };
        exact(model).or_else(|| find(bare)).or_else(|| find(&as_anthropic_spells(bare)?))
    }
}

/// Requests that failed without using anything are free, whichever model they went to.
fn cost_by(tariff: Option<&Tariff>, usage: Usage, inputs: [u64; 2]) -> Cost {
    match tariff {
        _ if usage == Usage::default() => Cost::default(),
        Some(tariff) => tariff.cost(usage, inputs),
        None => Cost::UNKNOWN,
    }
}

/// Undoes the spellings of Copilot (`claude-sonnet-4.5`), Vertex AI (`claude-…@20250929`) and Bedrock
/// (`us.anthropic.claude-…-v1:0`).
fn as_anthropic_spells(model: &str) -> Option<String> {
    let name = &model[model.find("claude-")?..];
    let name = name
        .rsplit_once("-v")
        .filter(|(_, end)| end.starts_with(['1', '2']))
        .map_or(name, |(name, _)| name);
    Some(name.replace(['.', '@'], "-"))
}
