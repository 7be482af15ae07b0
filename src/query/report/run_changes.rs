//! How the runs of two traces differ: in the mean, and task by task.

use serde::{Serialize, Serializer};

use super::statistics::{self, LEVEL, Real, Verdict};
use super::{Change, Report, unit_of};
use crate::query::fold::RunMetric;

/// With fewer runs on a side, every verdict is unclear.
pub const MIN_RUNS: u64 = 3;
const NAMED_TASKS: usize = 20;

/// How the runs changed. It serializes with a key for each [`RunMetric`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RunsChange {
    /// How many runs each side has, where that is known.
    pub count: Change<Option<u64>>,
    /// Every figure of a run.
    #[serde(flatten, serialize_with = "by_metric")]
    pub means: Vec<MeanChange>,
}

/// One figure's mean for a run, on both sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MeanChange {
    /// The figure.
    #[serde(skip)]
    pub metric: RunMetric,
    /// Its mean on each side, where that is known.
    #[serde(flatten)]
    pub mean: Change<Option<Real>>,
    /// How many runs each mean is of.
    pub runs: Change<u64>,
    /// The 95% interval of the new mean less the base's.
    pub interval: Option<[Real; 2]>,
    /// Whether the difference is more than chance.
    pub verdict: Verdict,
    /// The difference in standard deviations, by which figures of different units are ranked.
    #[serde(skip)]
    pub(super) effect: Real,
}

/// How the tasks that both sides have fared.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct OutcomesChange {
    /// How many there are.
    pub tasks: u64,
    /// Those of which a higher share of the attempts is solved in the new trace.
    pub gained: u64,
    /// Those of which a lower share is.
    pub lost: u64,
    /// The first of the gained tasks, by name.
    pub gained_tasks: Vec<String>,
    /// Likewise of the lost ones.
    pub lost_tasks: Vec<String>,
    /// The p-value of the exact sign test on those two counts.
    pub p_value: Real,
    /// Whether they differ by more than chance.
    pub verdict: Verdict,
}

impl RunsChange {
    pub(super) fn of(reports: Change<&Report>) -> Option<Self> {
        let count = reports.map(|report| report.runs.map(|runs| runs.count));
        count.base.or(count.new)?;
        Some(Self {
            count,
            means: RunMetric::ALL.map(|metric| MeanChange::of(metric, reports)).into(),
        })
    }

    /// The change in one figure.
    pub fn get(&self, metric: RunMetric) -> &MeanChange {
        &self.means[metric as usize]
    }
}

impl MeanChange {
    fn of(metric: RunMetric, reports: Change<&Report>) -> Self {
        let moments = reports.map(|report| report.moments_of(metric));
        let mut change = Self {
            metric,
            mean: reports.map(|report| report.mean_per_run(metric).map(Real)),
            runs: moments.map(|moments| moments.map_or(0, |moments| moments.count)),
            interval: None,
            verdict: Verdict::Unclear,
            effect: Real(0.0),
        };
        let Some(Change { base, new }) =
            moments.both().filter(|it| it.base.count.min(it.new.count) > 1)
        else {
            return change;
        };
        let interval = match metric.is_rate() {
            true => statistics::interval_of_shares(&base, &new),
            false => statistics::interval_of_means(&base, &new),
        };
        let is_clear = base.count.min(new.count) >= MIN_RUNS
            && (interval[0] > 0.0 || interval[1] < 0.0)
            && (!metric.is_rate() || statistics::fisher(&base, &new) < LEVEL);
        let difference = new.mean() - base.mean();
        change.interval = Some(interval.map(|end| Real(end * unit_of(metric))));
        change.verdict = Verdict::of(is_clear, difference);
        change.effect =
            Real(difference.abs() / statistics::pooled_variance(&base, &new).sqrt().max(1e-9));
        change
    }
}

impl OutcomesChange {
    pub(super) fn of(reports: Change<&Report>) -> Option<Self> {
        if reports.base.scores.is_empty() || reports.new.scores.is_empty() {
            return None;
        }
        let (mut tasks, mut gained, mut lost) = (0, Vec::new(), Vec::new());
        for (task, [solved, attempts]) in &reports.new.scores {
            let Ok(index) = reports.base.scores.binary_search_by(|(other, _)| other.cmp(task))
            else {
                continue;
            };
            let [base_solved, base_attempts] = reports.base.scores[index].1.map(u128::from);
            tasks += 1;
            match (u128::from(*solved) * base_attempts).cmp(&(base_solved * u128::from(*attempts)))
            {
                std::cmp::Ordering::Greater => gained.push(&**task),
                std::cmp::Ordering::Less => lost.push(&**task),
                std::cmp::Ordering::Equal => {}
            }
        }
        let first =
            |tasks: &[&str]| tasks.iter().take(NAMED_TASKS).map(|&task| task.to_owned()).collect();
        let p_value = statistics::sign_test(gained.len() as u64, lost.len() as u64);
        Some(Self {
            tasks,
            gained: gained.len() as u64,
            lost: lost.len() as u64,
            gained_tasks: first(&gained),
            lost_tasks: first(&lost),
            p_value: Real(p_value),
            verdict: Verdict::of(p_value < LEVEL, gained.len() as f64 - lost.len() as f64),
        })
    }
}

fn by_metric<S: Serializer>(means: &[MeanChange], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(means.iter().map(|change| (change.metric, change)))
}
