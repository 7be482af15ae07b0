//! How the tasks of two traces fared.

use std::cmp::Ordering;

use serde::Serialize;

use super::pair::Change;
use crate::query::report::{Report, Score};
use crate::query::statistics::{Verdict, sign_test};
use crate::table::is_zero;

const NAMED_TASKS: usize = 20;

/// How the tasks that both sides have fared. An attempt without a reward, as after a crash, did not solve its task.
#[derive(Default, Serialize)]
pub struct TaskChanges<'a> {
    pub tasks: u64,
    /// Those of which a higher share of the attempts is solved in the new trace, and a lower.
    pub gained: u64,
    pub lost: u64,
    /// The first of each, by name.
    pub gained_tasks: Vec<&'a str>,
    pub lost_tasks: Vec<&'a str>,
    /// That of the exact sign test on those two counts.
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
    /// How many attempts at the shared tasks were solved, and how many there were.
    #[serde(skip)]
    pub solved: Change<[u64; 2]>,
    /// Likewise at the missing tasks, and how many of those tasks the base has solved at all.
    #[serde(skip)]
    pub solved_of_missing: [u64; 2],
    #[serde(skip)]
    pub missing_solved_tasks: u64,
}

impl<'a> TaskChanges<'a> {
    pub(super) fn of(reports: Change<&'a Report>) -> Option<Self> {
        reports.map(|report| report.outcomes.as_ref()).both()?;
        let add = |sum: &mut [u64; 2], score: &Score| {
            *sum = [sum[0].saturating_add(score.solved), sum[1].saturating_add(score.attempts)];
        };
        let (mut changes, new_scores) = (Self::default(), &reports.new.scores);
        for base in &reports.base.scores {
            let Ok(index) = new_scores.binary_search_by(|new| new.task.cmp(&base.task)) else {
                changes.missing += 1;
                changes.missing_solved_tasks += u64::from(base.solved > 0);
                add(&mut changes.solved_of_missing, base);
                continue;
            };
            let new = &new_scores[index];
            changes.tasks += 1;
            add(&mut changes.solved.base, base);
            add(&mut changes.solved.new, new);
            changes.unrewarded.base = changes.unrewarded.base.saturating_add(base.unrewarded);
            changes.unrewarded.new = changes.unrewarded.new.saturating_add(new.unrewarded);
            let crossed =
                |own: &Score, other: &Score| u128::from(own.solved) * u128::from(other.attempts);
            let (count, names) = match crossed(new, base).cmp(&crossed(base, new)) {
                Ordering::Greater => (&mut changes.gained, &mut changes.gained_tasks),
                Ordering::Less => (&mut changes.lost, &mut changes.lost_tasks),
                Ordering::Equal => continue,
            };
            *count += 1;
            names.extend((names.len() < NAMED_TASKS).then_some(&*base.task));
        }
        changes.added = new_scores.len() as u64 - changes.tasks;
        changes.p_value = sign_test(changes.gained, changes.lost);
        Some(changes)
    }
}

fn has_none(counts: &Change<u64>) -> bool {
    *counts == Change::default()
}
