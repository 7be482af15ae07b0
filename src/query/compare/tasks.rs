//! How the tasks of two traces fared.

use std::cmp::Ordering;

use serde::{Serialize, Serializer};

use super::pair::Change;
use crate::query::report::Measured;
use crate::query::statistics::{Verdict, sign_test};
use crate::table::measures::{Score, Scores};
use crate::table::{Figure, Rate, is_zero, rounded_quotient};

const NAMED_TASKS: usize = 20;
/// A task that was always solved counts this much. Any number of attempts up to 16 divides it.
const WHOLE_TASK: u64 = 720_720_000;

/// How the tasks that both sides have fared. An attempt without a reward, as after a crash, did not solve its task.
#[derive(Default, Serialize)]
pub struct TaskChanges<'a> {
    pub tasks: u64,
    /// Those of which a higher share of the attempts is solved in the new trace, and a lower.
    pub gained: u64,
    pub lost: u64,
    /// Those that no attempt of either side has solved.
    pub never_solved: u64,
    /// The tasks of each kind, by name. The JSON has only the first few.
    #[serde(serialize_with = "first_few")]
    pub gained_tasks: Vec<&'a str>,
    #[serde(serialize_with = "first_few")]
    pub lost_tasks: Vec<&'a str>,
    #[serde(serialize_with = "first_few")]
    pub never_solved_tasks: Vec<&'a str>,
    #[serde(serialize_with = "first_few", skip_serializing_if = "Vec::is_empty")]
    pub missing_tasks: Vec<&'a str>,
    #[serde(serialize_with = "first_few", skip_serializing_if = "Vec::is_empty")]
    pub added_tasks: Vec<&'a str>,
    /// The mean, over the tasks, of the share of a task's attempts that were solved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub solve_rate: Option<Change<Rate>>,
    /// That of the exact sign test on the tasks that were gained and lost.
    pub p_value: f64,
    pub verdict: Verdict,
    /// The tasks that only the base has, and that only the new trace has.
    #[serde(skip_serializing_if = "is_zero")]
    pub missing: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub added: u64,
    /// The attempts at the shared tasks that have no reward.
    #[serde(skip_serializing_if = "has_none")]
    pub unrewarded: Change<u64>,
    /// Each task's share of solved attempts, summed over the shared tasks and over the missing ones.
    #[serde(skip)]
    solved: Change<u64>,
    #[serde(skip)]
    solved_of_missing: u64,
    /// How many attempts the missing tasks had, and how many of those tasks the base has solved at all.
    #[serde(skip)]
    pub missing_attempts: u64,
    #[serde(skip)]
    pub missing_solved_tasks: u64,
}

impl<'a> TaskChanges<'a> {
    pub(super) fn of(rows: Change<&'a Measured>) -> Option<Self> {
        let scores = rows.map(telling_scores).both()?;
        if !scores.base.has_rewards() && !scores.new.has_rewards() {
            return None;
        }
        let mut changes = Self::default();
        for (task, base) in &scores.base.0 {
            let Some(new) = scores.new.0.get(task) else {
                changes.missing += 1;
                changes.missing_tasks.push(task);
                changes.missing_solved_tasks += u64::from(base.solved > 0);
                changes.missing_attempts = changes.missing_attempts.saturating_add(base.attempts);
                changes.solved_of_missing += solved_part(base);
                continue;
            };
            changes.tasks += 1;
            changes.solved.base += solved_part(base);
            changes.solved.new += solved_part(new);
            changes.unrewarded.base = changes.unrewarded.base.saturating_add(base.unrewarded);
            changes.unrewarded.new = changes.unrewarded.new.saturating_add(new.unrewarded);
            let crossed =
                |own: &Score, other: &Score| u128::from(own.solved) * u128::from(other.attempts);
            let (count, names) = match crossed(new, base).cmp(&crossed(base, new)) {
                Ordering::Greater => (&mut changes.gained, &mut changes.gained_tasks),
                Ordering::Less => (&mut changes.lost, &mut changes.lost_tasks),
                Ordering::Equal if base.solved == 0 => {
                    (&mut changes.never_solved, &mut changes.never_solved_tasks)
                }
                Ordering::Equal => continue,
            };
            *count += 1;
            names.push(task);
        }
        changes.added_tasks = scores
            .new
            .0
            .keys()
            .filter(|task| !scores.base.0.contains_key(*task))
            .map(|task| &**task)
            .collect();
        changes.added = changes.added_tasks.len() as u64;
        changes.p_value = sign_test(changes.gained, changes.lost);
        changes.solve_rate = (changes.tasks > 0)
            .then(|| changes.solved.map(|solved| Rate::new(solved, changes.tasks * WHOLE_TASK)));
        Some(changes)
    }

    /// Returns `solve_rate` as figures.
    pub fn rates(&self) -> Change<Figure<'static>> {
        rates(self.solved, self.tasks)
    }

    /// Likewise over all tasks of the base, with the missing ones unsolved in the new trace.
    pub fn rates_with_missing(&self) -> Change<Figure<'static>> {
        let solved = Change { base: self.solved.base + self.solved_of_missing, ..self.solved };
        rates(solved, self.tasks + self.missing)
    }
}

/// Runs without any reward may just not record them, unless they are all known to have failed.
fn telling_scores(row: &Measured) -> Option<&Scores> {
    row.scores.as_deref().filter(|scores| scores.has_rewards() || row.outcomes().failed == row.runs)
}

fn solved_part(score: &Score) -> u64 {
    rounded_quotient(u128::from(score.solved) * u128::from(WHOLE_TASK), score.attempts)
}

fn rates(solved: Change<u64>, tasks: u64) -> Change<Figure<'static>> {
    solved.map(|solved| Figure::share(solved, tasks * WHOLE_TASK, "has no tasks"))
}

fn first_few<S: Serializer>(tasks: &[&str], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(tasks.iter().take(NAMED_TASKS))
}

fn has_none(counts: &Change<u64>) -> bool {
    *counts == Change::default()
}
