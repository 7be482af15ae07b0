//! How well the tasks were solved, and what sets the failed attempts at a task apart.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::query::fold::{Attempts, TaskSum};
use crate::query::statistics::{LEVEL, Pairs, holm};

const MAX_K: u64 = 16;
/// With fewer tasks that have both kinds of attempt, nothing is tested.
const MIN_MIXED_TASKS: u64 = 5;

/// How well the tasks were solved, over the runs that have a task and a reward.
#[derive(Clone, Serialize)]
pub struct TaskOutcomes {
    /// How many different tasks there are.
    pub tasks: u64,
    /// How many attempts they had.
    pub attempts: u64,
    /// How many more runs had a task and no reward, as when they crashed.
    pub left_out: u64,
    /// The share of the attempts that were solved.
    pub solve_rate: f64,
    /// Its standard error, clustered by task. It is unknown for one task.
    pub standard_error: Option<f64>,
    /// For k from 1, the chance that any of k attempts solves a task.
    pub pass_at_k: Vec<f64>,
    /// Likewise the chance that all of them do.
    pub pass_all_k: Vec<f64>,
    /// The tasks that every attempt solved.
    pub always_solved: u64,
    /// The tasks that none did.
    pub never_solved: u64,
    /// What sets failed attempts apart within the other tasks, the surest first.
    pub differences: Vec<Difference>,
    /// The figures in which such a difference was looked for.
    #[serde(skip)]
    pub tested: Vec<&'static str>,
}

/// A figure that differs between the failed and the solved attempts at the same task.
#[derive(Clone, Serialize)]
pub struct Difference {
    /// It is `calls`, `errors` or `tokens`, or `tool` for the share of attempts that used one.
    pub figure: &'static str,
    /// That tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The mean, over the tasks, of the mean of a task's failed attempts.
    pub failed: f64,
    /// Likewise of its solved ones.
    pub solved: f64,
    /// How many tasks have both.
    pub tasks: u64,
    /// The p-value of a paired t-test, corrected for the number of figures that were tested.
    pub p_value: f64,
}

impl TaskOutcomes {
    pub(super) fn of(by_name: &[(&str, &TaskSum)], left_out: u64) -> Option<Self> {
        let scores =
            || by_name.iter().map(|(_, sum)| sum.score()).filter(|&[_, rewarded]| rewarded > 0);
        let fewest = scores().map(|[_, attempts]| attempts).min()?;
        let [solved, attempts] =
            [0, 1].map(|side| scores().map(|score| score[side]).fold(0, u64::saturating_add));
        let (count, rate) = (scores().count() as f64, solved as f64 / attempts as f64);
        let residuals: f64 = scores()
            .map(|[solved, attempts]| (solved as f64 - rate * attempts as f64).powi(2))
            .sum();
        let mean_over_tasks = |of: &dyn Fn([u64; 2]) -> f64| scores().map(of).sum::<f64>() / count;
        let (differences, tested) = differences(by_name);
        let ks = 1..=fewest.min(MAX_K);
        Some(Self {
            tasks: scores().count() as u64,
            attempts,
            left_out,
            solve_rate: rate,
            standard_error: (count > 1.0)
                .then(|| (residuals * count / (count - 1.0)).sqrt() / attempts as f64),
            pass_at_k: ks
                .clone()
                .map(|k| {
                    mean_over_tasks(&|[solved, all]| 1.0 - chance_of_only(all - solved, all, k))
                })
                .collect(),
            pass_all_k: ks
                .map(|k| mean_over_tasks(&|[solved, all]| chance_of_only(solved, all, k)))
                .collect(),
            always_solved: scores().filter(|[solved, all]| solved == all).count() as u64,
            never_solved: scores().filter(|&[solved, _]| solved == 0).count() as u64,
            differences,
            tested,
        })
    }
}

/// Returns the chance that `k` attempts, drawn from `all`, are all among `some`.
fn chance_of_only(some: u64, all: u64, k: u64) -> f64 {
    (0..k).map(|drawn| some.saturating_sub(drawn) as f64 / (all - drawn) as f64).product()
}

/// Also returns the figures that were tested.
fn differences(by_name: &[(&str, &TaskSum)]) -> (Vec<Difference>, Vec<&'static str>) {
    let (mut mixed, mut with_tokens) = (0, 0);
    let ([mut calls, mut errors, mut tokens], mut tools) =
        ([Pairs::default(); 3], BTreeMap::<&str, Pairs>::new());
    for (_, sum) in by_name.iter().filter(|(_, sum)| sum.attempts.iter().all(|side| side.count > 0))
    {
        let means =
            |of: fn(Attempts) -> u64| sum.attempts.map(|side| of(side) as f64 / side.count as f64);
        mixed += 1;
        calls.add(means(|side| side.calls));
        errors.add(means(|side| side.errors));
        if sum.attempts.iter().all(|side| side.with_tokens > 0) {
            with_tokens += 1;
            tokens.add(sum.attempts.map(|side| side.tokens as f64 / side.with_tokens as f64));
        }
        for (tool, users) in &sum.users {
            tools
                .entry(tool)
                .or_default()
                .add([0, 1].map(|side| f64::from(users[side]) / sum.attempts[side].count as f64));
        }
    }

    let figures = [
        ("calls", None, calls, mixed),
        ("errors", None, errors, mixed),
        ("tokens", None, tokens, with_tokens),
    ];
    let of_tools = tools.into_iter().map(|(tool, pairs)| ("tool", Some(tool), pairs, mixed));
    let tested: Vec<_> = figures
        .into_iter()
        .chain(of_tools)
        .filter(|&(.., tasks)| tasks >= MIN_MIXED_TASKS)
        .collect();
    let p_values: Vec<_> =
        tested.iter().map(|(_, _, pairs, tasks)| (pairs.p_value(*tasks), 1.0)).collect();
    let (mut differences, mut figures) = (Vec::new(), Vec::from_iter(tested.iter().map(|it| it.0)));
    figures.dedup();
    for ((figure, tool, pairs, tasks), p_value) in tested.into_iter().zip(holm(&p_values)) {
        if p_value < LEVEL {
            let [failed, solved] = pairs.sums.map(|sum| sum / tasks as f64);
            differences.push(Difference {
                figure,
                tool: tool.map(str::to_owned),
                failed,
                solved,
                tasks,
                p_value,
            });
        }
    }
    differences.sort_by(|left, right| left.p_value.total_cmp(&right.p_value));
    (differences, figures)
}
