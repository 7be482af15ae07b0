//! A report's groups.

use std::sync::Arc;

use serde::{Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64;

use super::{Metrics, RunOutcomes};
use crate::query::fold::{Group, Groups, TurnTally};
use crate::table::packed;
use crate::table::prices::{Cost, Prices, Usd};
use crate::table::secrets::Secrets;

/// The calls and turns that have the same value for each key of a [`Grouping`](crate::Grouping).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct GroupReport {
    /// Those values.
    pub key: GroupKey,
    /// Its calls.
    #[serde(flatten)]
    pub metrics: Metrics,
    /// Its turns, unless a key is one that only calls have, such as `tool`.
    #[serde(flatten)]
    pub model: Option<GroupTurns>,
    /// Its runs, if the report has any and the keys are those of whole runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs: Option<u64>,
    /// How those runs ended.
    #[serde(flatten)]
    pub outcomes: Option<RunOutcomes>,
    /// It stands for all groups past the first 100,000, and has no values.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub overflow: bool,
    /// Some of its calls may be missing, since they were in the overflow row of a merged snapshot.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lower_bound: bool,
}

/// A group's value for each key. It serializes as an object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GroupKey {
    names: Arc<[String]>,
    /// [Packed](packed), since there can be many groups.
    values: Box<str>,
    /// A hash of the values, once secrets in them have been hidden. It keeps such groups apart.
    hidden: u64,
}

/// The model's turns in a group. They are unknown where a report has no `models`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct GroupTurns {
    /// How many there were.
    pub turns: Option<u64>,
    /// How many more requests failed.
    pub failed_turns: Option<u64>,
    /// All that the model read in them.
    pub model_input_tokens: Option<u64>,
    /// All that it wrote.
    pub model_output_tokens: Option<u64>,
    /// What that cost, unless it leaves something out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<Option<Usd>>,
    /// In that case, the least that it can have cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd_at_least: Option<Usd>,
}

impl GroupTurns {
    /// What the turns cost, as far as that is known.
    pub fn cost(&self) -> Option<Cost> {
        Cost::of_keys(self.cost_usd, self.cost_usd_at_least)
    }
}

impl GroupKey {
    /// Each key's name with its value, if there is one.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let mut values = packed::parts(&self.values);
        self.names
            .iter()
            .map(move |name| (&**name, values.next().filter(|value| !value.is_empty())))
    }

    pub(super) fn redact(&mut self) {
        let mut values = String::with_capacity(self.values.len());
        for (name, value) in self.iter().map(|(name, value)| (name, value.unwrap_or_default())) {
            packed::push(&mut values, &Secrets::Masked.value(name, value));
        }
        if *self.values != values {
            self.hidden ^= xxh3_64(self.values.as_bytes());
            self.values = values.into();
        }
    }
}

/// A key is shown as `--where` takes it, as in `service=billing, version=2`.
impl std::fmt::Display for GroupKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let pairs: Vec<_> = self
            .iter()
            .map(|(name, value)| format!("{name}={}", value.unwrap_or("(none)")))
            .collect();
        f.write_str(&pairs.join(", "))
    }
}

impl Serialize for GroupKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

/// In order of first appearance.
pub fn rows(
    groups: Groups,
    knows_turns: bool,
    knows_outcomes: bool,
    has_runs: bool,
    prices: Option<&Prices>,
) -> Vec<GroupReport> {
    let names: Arc<[String]> = groups.by.keys.iter().map(|key| key.name.clone()).collect();
    let (includes_turns, mut rows) =
        (groups.by.includes_turns(), Vec::with_capacity(groups.len() + 1));
    let includes_runs = has_runs && groups.by.includes_runs();
    let may_lack_calls = groups.may_lack_calls;
    groups.for_each(|values, group| {
        let outcomes = RunOutcomes::of(group.outcomes(), knows_outcomes);
        let without_usage = group.outcomes().without_usage;
        let Group { tally, profile, models, runs, .. } = group;
        // Turns and runs lack some keys, but were kept in case the groups are added up by the others.
        if tally.calls == 0 && !includes_runs && (!includes_turns || models.is_empty()) {
            return;
        }
        let TurnTally { turns, failed_turns, usage, .. } = models.total();
        // Calls without any turn were not free.
        let lacks_usage = !knows_turns || models.is_empty() || without_usage > 0;
        let cost = prices.map(|prices| models.cost(prices).partial_if(lacks_usage));
        rows.push(GroupReport {
            key: GroupKey {
                names: names.clone(),
                values: values.unwrap_or_default().into(),
                hidden: 0,
            },
            metrics: Metrics::of(&tally, &profile),
            model: includes_turns.then(|| GroupTurns {
                turns: knows_turns.then_some(turns),
                failed_turns: (knows_turns && knows_outcomes).then_some(failed_turns),
                model_input_tokens: knows_turns.then_some(usage.input_tokens),
                model_output_tokens: knows_turns.then_some(usage.output_tokens),
                cost_usd: cost.map(Cost::exact),
                cost_usd_at_least: cost.and_then(Cost::bound),
            }),
            runs: includes_runs.then_some(runs),
            outcomes: includes_runs.then_some(outcomes),
            overflow: values.is_none(),
            lower_bound: may_lack_calls && values.is_some(),
        });
    });
    rows
}
