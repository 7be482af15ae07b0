//! The sums from which the mean of some figure of a run follows, and how much it varies.

use crate::table::{Datum, RunSum, Unit, units};

/// A figure that each run has, and of which comparisons and gates take the mean.
pub struct RunFigure {
    /// Its key in a comparison.
    pub name: &'static str,
    /// The measure that is its mean.
    pub measure: &'static str,
    /// The measure of which a group has the sum.
    pub total: &'static str,
    /// What it is called at the start of a sentence.
    pub title: &'static str,
    pub unit: Unit,
    /// A cost is in billionths of a dollar, and a rate is 1 or 0.
    of: fn(&RunSum) -> Option<u64>,
}

/// Snapshots store their moments in this order.
pub static RUN_FIGURES: [RunFigure; 9] = [
    figure(["run_error_rate", "run_error_rate", "failed", "Failed runs"], Unit::Rate, |run| {
        run.has_ended.then(|| run.failure().is_some().into())
    }),
    figure(["solve_rate", "solve_rate", "solved", "Solved runs"], Unit::Rate, |run| {
        Some(run.reward()?.is_solved().into())
    }),
    figure(["calls", "calls_per_run", "calls", "Calls"], Unit::Count, |run| Some(run.calls)),
    figure(["errors", "errors_per_run", "errors", "Failed calls"], Unit::Count, |run| {
        Some(run.errors)
    }),
    figure(["turns", "turns_per_run", "turns", "Turns"], Unit::Count, RunSum::turns),
    figure(
        ["failed_turns", "failed_turns_per_run", "failed_turns", "Failed turns"],
        Unit::Count,
        RunSum::failed_turns,
    ),
    figure(
        ["input_tokens", "input_tokens_per_run", "model_input_tokens", "Input tokens"],
        Unit::Count,
        |run| Some(run.tokens()?[0]),
    ),
    figure(["cost_usd", "cost_usd_per_run", "cost_usd", "Cost"], Unit::Dollars, |run| {
        Some(run.cost().exact()?.billionths())
    }),
    figure(
        ["duration_ms", "duration_ms_per_run", "total_duration_ms", "Time"],
        Unit::Duration,
        RunSum::duration_ms,
    ),
];

const fn figure(
    [name, measure, total, title]: [&'static str; 4],
    unit: Unit,
    of: fn(&RunSum) -> Option<u64>,
) -> RunFigure {
    RunFigure { name, measure, total, title, unit, of }
}

impl RunFigure {
    /// Turns what its moments are of into its unit.
    pub fn scale(&self) -> f64 {
        if self.unit == Unit::Dollars { 1e-9 } else { 1.0 }
    }

    /// Spells a mean of the figure for people.
    pub fn show(&self, mean: f64) -> String {
        units::number(&Datum::Mean(mean), self.unit)
    }
}

/// These are of the runs for which a figure is known. They are integers, and so merge exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Moments {
    pub count: u64,
    pub sum: u128,
    pub squares: u128,
}

/// The moments of each [`RunFigure`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunMoments(pub [Moments; RUN_FIGURES.len()]);

impl Moments {
    fn merge(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.sum = self.sum.saturating_add(other.sum);
        self.squares = self.squares.saturating_add(other.squares);
    }

    pub fn mean(&self) -> f64 {
        self.sum as f64 / self.count as f64
    }

    /// Returns the sample's variance. The subtraction is in integers wherever those have room for it.
    pub fn variance(&self) -> f64 {
        let count = self.count as f64;
        let exact = self.squares.checked_mul(self.count.into()).zip(self.sum.checked_mul(self.sum));
        let spread = match exact {
            Some((scaled_squares, squared_sum)) => {
                scaled_squares.saturating_sub(squared_sum) as f64
            }
            None => (self.squares as f64 * count - (self.sum as f64).powi(2)).max(0.0),
        };
        spread / (count * (count - 1.0))
    }
}

impl RunMoments {
    /// Returns those of the figure with this name, if any run has it.
    pub fn of(&self, name: &str) -> Option<Moments> {
        let position = RUN_FIGURES.iter().position(|figure| figure.name == name)?;
        Some(self.0[position]).filter(|moments| moments.count > 0)
    }

    pub fn record(&mut self, run: &RunSum) {
        for (moments, figure) in self.0.iter_mut().zip(&RUN_FIGURES) {
            if let Some(value) = (figure.of)(run).map(u128::from) {
                moments.merge(Moments { count: 1, sum: value, squares: value * value });
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (own, theirs) in self.0.iter_mut().zip(other.0) {
            own.merge(theirs);
        }
    }

    /// Whether this many runs could have had these moments.
    pub fn fits(&self, runs: u64) -> bool {
        let fits = |(moments, figure): (&Moments, &RunFigure)| {
            moments.count <= runs
                && (figure.unit != Unit::Rate || moments.sum <= moments.count.into())
        };
        self.0.iter().zip(&RUN_FIGURES).all(fits)
    }
}
