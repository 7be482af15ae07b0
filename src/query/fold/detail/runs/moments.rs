//! The sums from which the mean of some figure of a run follows, and how much it varies.

use serde::Serialize;

use super::sum::RunSum;

/// A figure that each run has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunMetric {
    /// 1 if the run ended with an error, and otherwise 0.
    RunErrorRate,
    /// 1 if it was solved, and otherwise 0.
    SolveRate,
    /// Its calls.
    Calls,
    /// Those that failed.
    Errors,
    /// Its answered turns.
    Turns,
    /// Its failed ones.
    FailedTurns,
    /// All that its models read.
    InputTokens,
    /// What it cost.
    CostUsd,
    /// The time from its first record to its last.
    DurationMs,
}

impl RunMetric {
    pub(crate) const ALL: [Self; 9] = [
        Self::RunErrorRate,
        Self::SolveRate,
        Self::Calls,
        Self::Errors,
        Self::Turns,
        Self::FailedTurns,
        Self::InputTokens,
        Self::CostUsd,
        Self::DurationMs,
    ];

    /// Whether the mean is a share of the runs.
    pub fn is_rate(self) -> bool {
        matches!(self, Self::RunErrorRate | Self::SolveRate)
    }

    /// A cost is in billionths of a dollar.
    fn of(self, run: &RunSum) -> Option<u64> {
        match self {
            Self::RunErrorRate => run.has_ended.then(|| run.failure().is_some().into()),
            Self::SolveRate => Some(run.reward()?.is_solved().into()),
            Self::Calls => Some(run.calls),
            Self::Errors => Some(run.errors),
            Self::Turns => Some(run.turns()?[0]),
            Self::FailedTurns => Some(run.turns()?[1]),
            Self::InputTokens => Some(run.tokens()?[0]),
            Self::CostUsd => Some(run.cost().exact()?.billionths()),
            Self::DurationMs => run.duration_ms(),
        }
    }
}

/// These are of the runs for which a figure is known. They are integers, and so merge exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Moments {
    pub count: u64,
    pub sum: u128,
    pub squares: u128,
}

/// The moments of each [`RunMetric`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunMoments(pub [Moments; RunMetric::ALL.len()]);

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
    pub fn record(&mut self, run: &RunSum) {
        for (moments, metric) in self.0.iter_mut().zip(RunMetric::ALL) {
            if let Some(value) = metric.of(run).map(u128::from) {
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
        let fits = |(moments, metric): (&Moments, RunMetric)| {
            moments.count <= runs && (!metric.is_rate() || moments.sum <= moments.count.into())
        };
        self.0.iter().zip(RunMetric::ALL).all(fits)
    }
}
