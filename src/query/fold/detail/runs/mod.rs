//! Runs: a coding agent's sessions, an evaluation's attempts, and traces.
//!
//! ```text
//!  a batch ─► pieces (any thread): its calls, turns and notes, summed by run
//!                └─► open runs (in trace order) ─► closed: when a batch ends them, or else with all input
//! ```

mod costly;
mod moments;
mod open;
mod outcomes;
mod particulars;
mod pieces;
mod sum;
mod tasks;
mod texts;

use costly::Costliest;
pub use costly::CostlyRun;
pub use moments::{Moments, RunMetric, RunMoments};
pub use open::OpenRuns;
pub use outcomes::Outcomes;
pub use particulars::{Particular, Particulars};
pub use pieces::{Piece, Pieces};
pub use sum::{RunSum, RunText};
pub use tasks::{Attempts, TaskSum, Tasks};

use super::histogram::Histogram;

/// What is kept of the runs that have been closed.
#[derive(Default)]
pub struct Runs {
    pub count: u64,
    /// The calls, the failures and the tokens of each run, with the most of each.
    pub spreads: [(Histogram, u64); 3],
    pub outcomes: Outcomes,
    pub costliest: Costliest,
    pub moments: RunMoments,
    pub tasks: Tasks,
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
        self.count += 1;
        self.costliest.record(run);
        self.moments.record(run);
        self.tasks.record(run);
        self.outcomes.merge(&Outcomes::of(run));
    }

    pub fn merge(&mut self, other: Self) {
        self.costliest.0.merge(other.costliest.0);
        for ((values, max), theirs) in self.spreads.iter_mut().zip(&other.spreads) {
            values.merge(&theirs.0);
            *max = theirs.1.max(*max);
        }
        self.moments.merge(&other.moments);
        self.tasks.merge(&other.tasks);
        self.count = self.count.saturating_add(other.count);
        self.outcomes.merge(&other.outcomes);
    }
}
