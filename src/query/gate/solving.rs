//! Gates on `solve_rate`. That rate leaves out the runs that crashed and the tasks that went missing, so a floor
//! holds only if it would still hold with those taken for unsolved.

use super::{Evidence, Gate, Outcome, is_unclear};
use crate::query::compare::{Change, Pair, TaskChanges};
use crate::query::statistics::{LEVEL, chi_squared, sign_test};
use crate::table::Figure;
use crate::table::units::counted;

impl Gate {
    pub(super) fn outcome_of_solving(
        &self,
        pair: &Pair<'_>,
        plain: &Change<Figure<'_>>,
        evidence: Evidence<'_>,
    ) -> Outcome {
        let tasks = evidence.comparison.and_then(|comparison| comparison.outcomes.as_ref());
        let of_all = evidence.comparison.filter(|_| !self.is_of_groups);
        let is_noise = of_all.is_some_and(|comparison| is_unclear(comparison, "solve_rate"));
        // A plain value tests the new trace alone, and a group does not know its tasks.
        let paired = tasks.filter(|_| of_all.is_some() && !self.limit.is_value());
        let by_task = paired.filter(|tasks| tasks.tasks > 0).map(TaskChanges::rates);
        let how = self.unless_noise(by_task.as_ref().unwrap_or(plain), is_noise, evidence)?;

        let unrewarded = pair.count(|of| of.runs.saturating_sub(of.outcomes().rewarded)).new;
        let missing = tasks.map_or(0, |tasks| tasks.missing);
        if how.is_some() || !self.is_floor || unrewarded == 0 && missing == 0 {
            return Ok(how);
        }
        let (worst, p_value) = match paired {
            Some(tasks) => (
                tasks.rates_with_missing(),
                sign_test(tasks.gained, tasks.lost + tasks.missing_solved_tasks),
            ),
            None => rates_of_all_runs(pair, tasks.map_or(0, |tasks| tasks.missing_attempts)),
        };
        if self.unless_noise(&worst, is_noise && p_value >= LEVEL, evidence)?.is_none() {
            return Ok(None);
        }
        let lacking = [
            (missing > 0).then(|| format!("{missing} of the base's tasks, which are missing")),
            (unrewarded > 0).then(|| format!("{} without a reward", counted(unrewarded, "run"))),
        ];
        let lacking: Vec<_> = lacking.into_iter().flatten().collect();
        Err(format!("it would trip if these counted as unsolved: {}", lacking.join(", and ")))
    }
}

/// Returns the shares of all runs that were solved, and how likely chance is to part them as far. Any of the
/// missing attempts may have belonged to this row.
fn rates_of_all_runs(pair: &Pair<'_>, missing_attempts: u64) -> (Change<Figure<'static>>, f64) {
    let (solved, runs) = (pair.count(|of| of.outcomes().solved), pair.count(|of| of.runs));
    let base = [solved.base, runs.base];
    let new = [solved.new, runs.new.saturating_add(missing_attempts.min(runs.base))];
    let rates =
        Change { base, new }.map(|[solved, runs]| Figure::share(solved, runs, "has no runs"));
    (rates, chi_squared(base, new))
}
