//! The runs that cost most.

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use super::sum::{RunSum, RunText};
use crate::query::fold::detail::top::Top;
use crate::table::prices::Cost;

/// One of the runs that cost most or, without prices, that used the most tokens.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CostlyRun {
    /// Its id, which [`Filter::run`](crate::Filter::run) takes.
    pub run: String,
    /// Its title, if the fold was to [keep arguments](crate::Fold::with_arguments).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// When it began.
    pub started_at_ms: Option<u64>,
    /// The time from its first record to its last.
    pub duration_ms: Option<u64>,
    /// How many calls it made.
    pub calls: u64,
    /// How many of them failed.
    pub errors: u64,
    /// All that its models read.
    pub input_tokens: u64,
    /// All that they wrote.
    pub output_tokens: u64,
    /// What that cost.
    #[serde(flatten)]
    pub cost: Cost,
}

pub struct Costliest(pub Top<CostlyRun>);

impl Default for Costliest {
    fn default() -> Self {
        Self(Top::by(|run| rank(run.cost, run.input_tokens, &run.run)))
    }
}

impl Costliest {
    pub fn record(&mut self, run: &RunSum) {
        let (Some([input_tokens, output_tokens]), Some(name)) =
            (run.tokens(), run.text(RunText::Name))
        else {
            return;
        };
        if self.0.admits(rank(run.cost(), input_tokens, name)) {
            self.0.record(CostlyRun {
                run: name.to_owned(),
                title: run.text(RunText::Title).map(str::to_owned),
                started_at_ms: run.started_at_ms(),
                duration_ms: run.duration_ms(),
                calls: run.calls,
                errors: run.errors,
                input_tokens,
                output_tokens,
                cost: run.cost(),
            });
        }
    }
}

/// The name breaks ties, since the order in which runs close depends on how their files were grouped.
fn rank(cost: Cost, input_tokens: u64, name: &str) -> u128 {
    let tokens_and_name = input_tokens.min((1 << 40) - 1) << 24 | xxh3_64(name.as_bytes()) >> 40;
    u128::from(cost.at_least.billionths()) << 64 | u128::from(tokens_and_name)
}
