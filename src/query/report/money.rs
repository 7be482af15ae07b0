//! What a report says of costs.

use std::cmp::Reverse;

use serde::Serialize;

use crate::query::fold::{CacheBreaks, Models};
use crate::table::prices::{Cost, Prices};

/// The turns that sent again what the turn before them had left in the provider's cache.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CacheBreaksReport {
    /// All of them.
    #[serde(flatten)]
    pub total: CacheLoss,
    /// Those of each reason, the costliest first.
    pub by_reason: Vec<CacheLoss>,
}

/// Some breaks of the cache.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CacheLoss {
    /// The reason that the provider gave, or else `model_changed`, `pause` or `unknown`. A total has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// How many there were.
    pub count: u64,
    /// The tokens that they had to send again.
    pub lost_tokens: u64,
    /// What was paid for those, less the price of reading them from the cache.
    #[serde(flatten)]
    pub cost: Cost,
}

impl CacheBreaksReport {
    pub(super) fn of(breaks: &CacheBreaks, prices: &Prices) -> Self {
        let mut report = Self::default();
        for (reason, models) in &breaks.0 {
            let loss = CacheLoss::of(reason, models, prices);
            report.total.count = report.total.count.saturating_add(loss.count);
            report.total.lost_tokens = report.total.lost_tokens.saturating_add(loss.lost_tokens);
            report.total.cost.merge(loss.cost);
            report.by_reason.push(loss);
        }
        report.by_reason.sort_by_key(|loss| Reverse((loss.cost.at_least, loss.lost_tokens)));
        report
    }
}

impl CacheLoss {
    fn of(reason: &str, models: &Models, prices: &Prices) -> Self {
        let total = models.total();
        let cost =
            models.cost_by(|model, lost, inputs| prices.cost_of_missing(model, lost, inputs));
        Self {
            reason: Some(reason.to_owned()),
            count: total.turns,
            lost_tokens: total.usage.input_tokens,
            cost,
        }
    }
}
