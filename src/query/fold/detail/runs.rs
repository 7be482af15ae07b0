//! What is kept of the runs that have been closed, beside the sums of their groups.

use xxhash_rust::xxh3::xxh3_64;

use super::tasks::Tasks;
use crate::query::rows::CostlyRun;
use crate::query::top::Top;
use crate::table::measures::Histogram;
use crate::table::prices::Cost;
use crate::table::{RunSum, RunText};

pub struct Runs {
    /// The calls, the failures and the tokens of each run, with the most of each.
    pub spreads: [(Histogram, u64); 3],
    pub costliest: Top<CostlyRun>,
    pub tasks: Tasks,
}

impl Default for Runs {
    fn default() -> Self {
        let costliest = Top::by(|run: &CostlyRun| rank(run.cost_usd, run.input_tokens, &run.run));
        Self { spreads: Default::default(), costliest, tasks: Tasks::default() }
    }
}

impl Runs {
    pub fn record(&mut self, run: &RunSum) {
        let tokens = run.tokens().map(|[input, output]| input.saturating_add(output));
        for ((values, max), value) in
            self.spreads.iter_mut().zip([Some(run.calls), Some(run.errors), tokens])
        {
            values.record_all(value.as_slice());
            *max = value.unwrap_or(0).max(*max);
        }
        if let Some((tokens, name)) = run.tokens().zip(run.text(RunText::Name))
            && self.costliest.admits(rank(run.cost(), tokens[0], name))
        {
            self.costliest.record(CostlyRun::new(run, name, tokens));
        }
        self.tasks.record(run);
    }

    pub fn merge(&mut self, other: Self) {
        for ((values, max), theirs) in self.spreads.iter_mut().zip(&other.spreads) {
            values.merge(&theirs.0);
            *max = theirs.1.max(*max);
        }
        self.costliest.merge(other.costliest);
        self.tasks.merge(other.tasks);
    }
}

/// The name breaks ties, since the order in which runs close depends on how their files were grouped.
fn rank(cost: Cost, input_tokens: u64, name: &str) -> u128 {
    let tokens_and_name = input_tokens.min((1 << 40) - 1) << 24 | xxh3_64(name.as_bytes()) >> 40;
    u128::from(cost.at_least.billionths()) << 64 | u128::from(tokens_and_name)
}
