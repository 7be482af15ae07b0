//! The prices of one model.

use serde_json::{Map, Value};

use crate::table::cost::{Cost, Usd};
use crate::table::{Region, Service, Terms, Usage};

pub type Entry = Map<String, Value>;

/// The keys of the rates for fresh input, cache reads, cache writes, long writes, and output. A model has
/// long writes of one kind only.
const KEYS: [&[&str]; 5] = [
    &["input_cost_per_token"],
    &["cache_read_input_token_cost"],
    &["cache_creation_input_token_cost"],
    &["cache_creation_input_token_cost_above_1hr", "cache_creation_input_token_cost_above_12hr"],
    &["output_cost_per_token"],
];
/// How those keys end for each service but the standard one.
const SERVICES: [(Service, &str); 4] = [
    (Service::Batch, "_batches"),
    (Service::Flex, "_flex"),
    (Service::Priority, "_priority"),
    (Service::Ultrafast, "_ultrafast"),
];
const FACTORS: &str = "provider_specific_entry";
const SEARCH: &str = "search_context_cost_per_query";

#[derive(Debug)]
pub struct Tariff {
    /// The tiers are in order, and the first is for requests of any size.
    standard: Vec<Tier>,
    /// Each has the same tiers at its own rates.
    of_services: Vec<(Service, Vec<Tier>)>,
    fast_factor: Option<f64>,
    us_factor: Option<f64>,
    eu_factor: Option<f64>,
    per_search: Option<f64>,
}

/// A request whose input is above a size has these rates, for all its tokens.
#[derive(Clone, Copy, Debug)]
struct Tier {
    above_tokens: u64,
    rates: [Option<f64>; KEYS.len()],
}

/// Where an entry has the rates of one tier: under the keys of an object that have an ending.
struct StatedTier<'e> {
    above_tokens: u64,
    object: &'e Entry,
    ending: String,
}

impl Tariff {
    /// Fails with the key of a price that is no amount.
    pub fn of(entry: &Entry) -> Result<Self, String> {
        let (stated, mut standard) = (stated_tiers(entry), Vec::<Tier>::new());
        let base = Tier { above_tokens: 0, rates: [None; KEYS.len()] }.with(entry, "")?;
        for StatedTier { above_tokens, object, ending } in &stated {
            let below = standard.last().filter(|_| !ending.is_empty()).unwrap_or(&base);
            standard.push(Tier { above_tokens: *above_tokens, ..*below }.with(object, ending)?);
        }

        let mut of_services = Vec::new();
        for (service, of_service) in SERVICES {
            let input = amount(stated[0].object, &[KEYS[0][0], of_service].concat())?;
            let usual_input = standard[0].rates[0].filter(|&rate| rate > 0.0);
            let Some((input, usual_input)) = input.zip(usual_input) else { continue };
            // A rate that the entry lacks for a service is taken to differ as that of fresh input does.
            let tier = |(tier, stated): (&Tier, &StatedTier<'_>)| {
                let rates = tier.rates.map(|rate| Some(rate? * (input / usual_input)));
                Tier { rates, ..*tier }.with(stated.object, &[&stated.ending, of_service].concat())
            };
            let tiers = standard.iter().zip(&stated).map(tier);
            of_services.push((service, tiers.collect::<Result<_, _>>()?));
        }

        let within = |object: &str, key| match entry.get(object).and_then(Value::as_object) {
            Some(object) => amount(object, key),
            None => Ok(None),
        };
        Ok(Self {
            standard,
            of_services,
            fast_factor: within(FACTORS, "fast")?,
            us_factor: within(FACTORS, "us")?,
            eu_factor: within(FACTORS, "eu")?,
            per_search: within(SEARCH, "search_context_size_medium")?,
        })
    }

    pub fn has_rates(&self) -> bool {
        self.standard[0].rates.iter().any(Option::is_some)
    }

    /// Yields the sizes of input at which the prices change.
    pub fn limits(&self) -> impl Iterator<Item = u64> {
        self.standard[1..].iter().map(|tier| tier.above_tokens)
    }

    /// Prices requests whose inputs were each between two sizes. If those are in tiers with different
    /// prices, only the cheapest is certain.
    pub fn cost(&self, usage: Usage, inputs: [u64; 2]) -> Cost {
        let Terms { service, is_fast, region } = usage.terms;
        let own = self.of_services.iter().find(|&&(known, _)| known == service);
        // Where a dearer way of serving has no price, the standard one is a lower bound. A cheaper way has none.
        let (tiers, lacks_service) = match (own, service) {
            (Some((_, tiers)), _) => (tiers, false),
            (None, Service::Batch | Service::Flex) => return Cost::UNKNOWN,
            (None, _) => (&self.standard, service != Service::Standard),
        };
        let of_region = match region {
            Region::Global => None,
            Region::Us => self.us_factor,
            Region::Eu => self.eu_factor,
        };
        let factor = self.fast_factor.filter(|_| is_fast).unwrap_or(1.0) * of_region.unwrap_or(1.0);
        let of_searches = f64::from(usage.searches) * self.per_search.unwrap_or(0.0);
        let lacks_price = lacks_service
            || is_fast && self.fast_factor.is_none()
            || usage.searches > 0 && self.per_search.is_none();

        let [first, last] =
            inputs.map(|input| tiers[1..].partition_point(|tier| tier.above_tokens < input));
        let costs = tiers[first.min(last)..=last].iter().map(|tier| {
            let (dollars, lacks_rate) = tier.dollars(usage);
            // The cast rounds down, and is much quicker than `round`.
            let billionths = (dollars * factor + of_searches) * 1e9 + 0.5;
            Cost::from(Usd(billionths as u64)).partial_if(lacks_rate || lacks_price)
        });
        let least = |left: Cost, right: Cost| {
            Cost::from(left.at_least.min(right.at_least))
                .partial_if(left.is_partial || left != right)
        };
        costs.reduce(least).unwrap_or(Cost::UNKNOWN)
    }
}

impl Tier {
    /// Takes the rates that an object has under keys with this ending.
    fn with(mut self, object: &Entry, ending: &str) -> Result<Self, String> {
        for (rate, keys) in self.rates.iter_mut().zip(KEYS) {
            for key in keys {
                *rate = amount(object, &[key, ending].concat())?.or(*rate);
            }
        }
        Ok(self)
    }

    /// Returns what the tokens cost, and whether some have no rate.
    fn dollars(&self, usage: Usage) -> (f64, bool) {
        let [input, read, write, long_write, output] = self.rates;
        let bill = [
            (usage.fresh_tokens(), input),
            (usage.cache_read_tokens, read.or(input)),
            (usage.cache_write_tokens.saturating_sub(usage.long_write_tokens), write.or(input)),
            (usage.long_write_tokens, long_write.or(write).or(input)),
            (usage.output_tokens, output),
        ];
        let (mut dollars, mut lacks_rate) = (0.0, false);
        for (tokens, rate) in bill {
            dollars += tokens as f64 * rate.unwrap_or(0.0);
            lacks_rate |= tokens > 0 && rate.is_none();
        }
        (dollars, lacks_rate)
    }
}

/// Returns at least one tier, in order. An entry lists its tiers with their ranges, or else has keys for them.
fn stated_tiers(entry: &Entry) -> Vec<StatedTier<'_>> {
    // Other services than models have tiers too, which have no range of tokens.
    let listed = entry.get("tiered_pricing").and_then(Value::as_array).into_iter().flatten();
    let listed = listed.filter_map(|tier| {
        let (above_tokens, object) = (tier["range"][0].as_f64()? as u64, tier.as_object()?);
        Some(StatedTier { above_tokens, object, ending: String::new() })
    });
    let mut tiers: Vec<_> = listed.collect();
    if tiers.is_empty() {
        tiers.push(StatedTier { above_tokens: 0, object: entry, ending: String::new() });
        tiers.extend(entry.keys().filter_map(|key| thousands_in(key)).map(|thousands| {
            let ending = format!("_above_{thousands}k_tokens");
            StatedTier { above_tokens: thousands.saturating_mul(1000), object: entry, ending }
        }));
    }
    tiers.sort_by_key(|tier| tier.above_tokens);
    tiers.dedup_by_key(|tier| tier.above_tokens);
    tiers
}

/// Fails with the key if its value is no amount.
fn amount(object: &Entry, key: &str) -> Result<Option<f64>, String> {
    let value = object.get(key).filter(|value| !value.is_null());
    value.map(|value| value.as_f64().filter(|&it| it >= 0.0).ok_or(key.to_owned())).transpose()
}

/// Reads the 200 of `output_cost_per_token_above_200k_tokens`.
fn thousands_in(key: &str) -> Option<u64> {
    let (rate, thousands) = key.strip_suffix("k_tokens")?.rsplit_once("_above_")?;
    thousands.parse().ok().filter(|_| KEYS.iter().any(|keys| keys.contains(&rate)))
}
