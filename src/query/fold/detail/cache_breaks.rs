//! The breaks of the prompt cache, added up by reason.

use std::collections::BTreeMap;

use smol_str::SmolStr;

use super::models::{Models, TurnTally};
use crate::table::prices::Prices;
use crate::table::{Batch, Turn};

/// Each break counts as a turn, whose usage is the tokens that it lost. So any table can price them.
#[derive(Default)]
pub struct CacheBreaks(pub BTreeMap<SmolStr, Models>);

impl CacheBreaks {
    pub fn record(&mut self, batch: &Batch, turn: &Turn, prices: &Prices) {
        let Some(found) = turn.cache_break else { return };
        let usage = turn.lost_usage(found.lost_tokens);
        let tally = TurnTally {
            turns: 1,
            usage,
            inputs: Some([turn.usage.input_tokens; 2]),
            ..TurnTally::default()
        };
        self.0.entry(batch.texts[found.reason].into()).or_default().record(
            batch.part(turn.scope, "model"),
            tally,
            prices,
        );
    }

    pub fn merge(&mut self, other: &Self) {
        for (reason, models) in &other.0 {
            self.0.entry(reason.clone()).or_default().merge(models);
        }
    }
}
