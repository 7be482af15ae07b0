//! How the runs of two traces differ in the mean, and which differences are more than chance.

use serde::{Serialize, Serializer};

use super::pair::{Change, Pair};
use super::tasks::TaskChanges;
use crate::query::report::Measured;
use crate::query::statistics::{self, LEVEL, Verdict};
use crate::table::Unit;
use crate::table::measures::{RUN_FIGURES, RunFigure};

/// With fewer runs on a side, every verdict is unclear.
pub const MIN_RUNS: u64 = 3;
/// The first question weighs this many times as much as all others together. So six tasks that all change
/// one way are still a verdict.
const FIRST_WEIGHT: f64 = 2.0;

#[derive(Serialize)]
pub struct RunChanges {
    /// How many runs each side has, where that is known.
    pub count: Change<Option<u64>>,
    #[serde(flatten, serialize_with = "by_name")]
    pub means: Vec<MeanChange>,
}

/// One figure's mean for a run, on both sides.
#[derive(Serialize)]
pub struct MeanChange {
    #[serde(skip)]
    pub figure: &'static RunFigure,
    #[serde(flatten)]
    pub mean: Change<Option<f64>>,
    /// How many runs each mean is of.
    pub runs: Change<u64>,
    /// The 95% interval of the new mean less the base's.
    pub interval: Option<[f64; 2]>,
    /// It is corrected for the other figures. One that could not differ is not tested.
    pub p_value: Option<f64>,
    pub verdict: Verdict,
    /// Whether the test was made task by task.
    #[serde(skip)]
    pub is_paired: bool,
    /// The difference in standard deviations, by which figures of different units are ranked.
    #[serde(skip)]
    pub(super) effect: f64,
}

impl<'a> Pair<'a> {
    /// Compares the row's runs, and its tasks.
    pub fn changes_of_runs(&self) -> (Option<RunChanges>, Option<TaskChanges<'a>>) {
        let Some(rows) = self.sides.both() else { return (None, None) };
        let mut tasks = if self.knows_tasks() { TaskChanges::of(rows) } else { None };
        (RunChanges::of(rows, tasks.as_mut()), tasks)
    }

    /// Whether the attempts at each task are known, as they are except for a group from a snapshot.
    pub fn knows_tasks(&self) -> bool {
        let sides = [self.sides.base, self.sides.new];
        sides.into_iter().flatten().all(|row| row.layout.keys.is_empty() || row.knows_each_run())
    }
}

impl RunChanges {
    /// Gives `tasks` their verdict too, which is the one on solving.
    fn of(rows: Change<&Measured>, tasks: Option<&mut TaskChanges<'_>>) -> Option<Self> {
        let count = rows.map(|row| (row.runs > 0).then_some(row.runs));
        count.base.or(count.new)?;
        let mut changes =
            Self { count, means: RUN_FIGURES.iter().map(|it| MeanChange::of(it, rows)).collect() };
        let solving = changes.means.iter_mut().find(|it| it.figure.name == "solve_rate");
        if let Some((solving, tasks)) = solving.zip(tasks.as_deref().filter(|it| it.tasks > 0)) {
            solving.p_value = (tasks.gained + tasks.lost > 0).then_some(tasks.p_value);
            (solving.is_paired, solving.effect) = (true, tasks.gained as f64 - tasks.lost as f64);
        }
        changes.decide();
        if let Some(tasks) = tasks {
            let solving = changes.get("solve_rate");
            tasks.verdict = solving.verdict;
            if !solving.is_paired {
                tasks.p_value = solving.p_value.unwrap_or(1.0);
            }
        }
        Some(changes)
    }

    pub fn get(&self, name: &str) -> &MeanChange {
        self.means.iter().find(|it| it.figure.name == name).expect("it is a figure of a run")
    }

    /// The first question is whether runs were solved or, where that is not tested, whether they failed.
    fn decide(&mut self) {
        let first =
            ["solve_rate", "run_error_rate"].into_iter().find(|it| self.get(it).p_value.is_some());
        let mut tested: Vec<_> = self.means.iter_mut().filter(|it| it.p_value.is_some()).collect();
        let first_weight = FIRST_WEIGHT * tested.len().saturating_sub(1).max(1) as f64;
        let weight = |change: &MeanChange| {
            if Some(change.figure.name) == first { first_weight } else { 1.0 }
        };
        let tests: Vec<_> =
            tested.iter().map(|it| (it.p_value.unwrap_or(1.0), weight(it))).collect();
        for (change, p_value) in tested.iter_mut().zip(statistics::holm(&tests)) {
            let spans_zero = change.interval.is_some_and(|[low, high]| low <= 0.0 && high >= 0.0);
            let is_clear = p_value < LEVEL && (change.is_paired || !spans_zero);
            (change.p_value, change.verdict) =
                (Some(p_value), Verdict::of(is_clear, change.effect));
        }
    }
}

impl MeanChange {
    /// Whether chance could explain the change. What was not compared is not known to be noise.
    pub fn is_noise(&self) -> bool {
        self.verdict == Verdict::Unclear && (self.is_paired || self.mean.both().is_some())
    }

    fn of(figure: &'static RunFigure, rows: Change<&Measured>) -> Self {
        let moments = rows.map(|row| row.seen().moments(figure));
        let mut change = Self {
            figure,
            mean: moments.map(|moments| Some(moments?.mean() * figure.scale())),
            runs: moments.map(|moments| moments.map_or(0, |moments| moments.count)),
            interval: None,
            p_value: None,
            verdict: Verdict::Unclear,
            is_paired: false,
            effect: 0.0,
        };
        let Some(Change { base, new }) =
            moments.both().filter(|it| it.base.count.min(it.new.count) > 1)
        else {
            return change;
        };
        let (interval, p_value) = match figure.unit {
            Unit::Rate => {
                (statistics::interval_of_shares(&base, &new), statistics::fisher(&base, &new))
            }
            _ => statistics::compare_means(&base, &new),
        };
        let (difference, spread) =
            (new.mean() - base.mean(), statistics::pooled_variance(&base, &new).sqrt());
        let could_differ =
            base.count.min(new.count) >= MIN_RUNS && (spread > 0.0 || difference != 0.0);
        change.interval = Some(interval.map(|end| end * figure.scale()));
        change.p_value = could_differ.then_some(p_value);
        change.effect = difference / spread.max(1e-9);
        change
    }
}

fn by_name<S: Serializer>(means: &[MeanChange], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(means.iter().map(|change| (change.figure.name, change)))
}
