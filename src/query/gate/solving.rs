//! Gates on `solve_rate`. That rate leaves out the runs that crashed and the tasks that went missing, so a floor
//! holds only if it would still hold with those taken for unsolved.

use super::{Evidence, Gate, Outcome};
use crate::query::compare::{Change, Comparison, Pair, TaskChanges};
use crate::query::statistics::{LEVEL, chi_squared, sign_test};
use crate::table::Figure;
use crate::table::measures::Group;
use crate::table::units::counted;

impl Gate {
    pub(super) fn outcome_of_solving(
        &self,
        pair: &Pair<'_>,
        tasks: Option<&TaskChanges<'_>>,
        is_noise: bool,
        evidence: Evidence<'_>,
    ) -> Outcome {
        if !pair.knows_tasks() && evidence.comparison.is_some_and(|it| !self.may_pool(it)) {
            return Err("the tasks differ in their attempts, and a snapshot does not say which are of this group".into());
        }
        // A plain value tests the new trace alone.
        let paired = tasks.filter(|_| !self.limit.is_value());
        let rates = paired
            .filter(|tasks| tasks.tasks > 0)
            .map_or(pair.get(self.metric), TaskChanges::rates);
        let how = self.unless_noise(&rates, is_noise, evidence)?;

        let unrewarded = pair.count(Group::unrewarded_runs).new;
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

    /// Whether the attempts at all tasks, taken together, say what the tasks would say one by one.
    fn may_pool(&self, comparison: &Comparison<'_>) -> bool {
        let Some(tasks) = &comparison.outcomes else { return true };
        let Change { base, new } = comparison
            .reports
            .map(|it| it.all_calls.scores.as_ref().is_some_and(|it| it.is_even()));
        tasks.missing == 0 && (self.limit.is_value() || tasks.added == 0 && base && new)
    }
}

/// Returns the shares of all runs that were solved, and how likely chance is to part them as far.
fn rates_of_all_runs(pair: &Pair<'_>, missing_attempts: u64) -> (Change<Figure<'static>>, f64) {
    let (solved, runs) = (pair.count(|of| of.outcomes().solved), pair.count(|of| of.runs));
    let base = [solved.base, runs.base];
    let new = [solved.new, runs.new.saturating_add(missing_attempts)];
    let rates =
        Change { base, new }.map(|[solved, runs]| Figure::share(solved, runs, "has no runs"));
    (rates, chi_squared(base, new))
}
