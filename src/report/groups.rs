//! A report's groups.

use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::{Metrics, Prices, Usd};
use crate::fold::{Groups, TurnTally};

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
    /// It stands for all groups past the first 100,000, and has no values.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub overflow: bool,
}

/// Each key's name with its value, if there is one. It serializes as an object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GroupKey(pub Vec<(Arc<str>, Option<String>)>);

/// The model's turns in a group. They are unknown where a report has no `models`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct GroupTurns {
    /// How many there were.
    pub turns: Option<u64>,
    /// All that the model read in them.
    pub model_input_tokens: Option<u64>,
    /// All that it wrote.
    pub model_output_tokens: Option<u64>,
    /// With prices, what that cost, unless they lack one of the models.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<Option<Usd>>,
}

impl Serialize for GroupKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// In order of first appearance.
pub fn rows(groups: &Groups, knows_turns: bool, prices: Option<&Prices>) -> Vec<GroupReport> {
    let names: Vec<Arc<str>> = groups.by.keys.iter().map(|key| key.name.as_str().into()).collect();
    let rows = groups.iter().map(|(values, group)| {
        let value = |index: usize| values.as_ref()?[index].map(str::to_owned);
        let key = names.iter().enumerate().map(|(index, name)| (name.clone(), value(index)));
        let TurnTally { turns, usage, .. } = group.models.total();
        GroupReport {
            key: GroupKey(key.collect()),
            metrics: Metrics::of(&group.tally, &group.profile),
            model: groups.by.includes_turns().then_some(GroupTurns {
                turns: knows_turns.then_some(turns),
                model_input_tokens: knows_turns.then_some(usage.input_tokens),
                model_output_tokens: knows_turns.then_some(usage.output_tokens),
                cost_usd: prices.map(|prices| prices.cost(&group.models).filter(|_| knows_turns)),
            }),
            overflow: values.is_none(),
        }
    });
    // A turn has no tool, but it was kept in case the groups are added up by their other keys.
    rows.filter(|row| row.model.is_some() || row.metrics.stats.calls > 0).collect()
}
