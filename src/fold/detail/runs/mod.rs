//! How runs vary.

use super::Histogram;
use crate::model::Run;

/// The calls, the failures and the tokens of each run, with the most of each.
#[derive(Default)]
pub struct Runs(pub [(Histogram, u64); 3]);

impl Runs {
    pub fn record(&mut self, run: &Run) {
        for ((values, max), value) in
            self.0.iter_mut().zip([Some(run.calls), Some(run.errors), run.tokens])
        {
            values.record_all(value.as_slice());
            *max = value.unwrap_or(0).max(*max);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for ((values, max), theirs) in self.0.iter_mut().zip(&other.0) {
            values.merge(&theirs.0);
            *max = theirs.1.max(*max);
        }
    }
}
