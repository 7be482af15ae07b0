//! The attempts at each task, with the failed ones summed apart from the solved ones.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::sum::{RunSum, RunText};
use crate::table::{Label, Labels};

#[derive(Default)]
pub struct Tasks {
    sums: IndexMap<Box<str>, TaskSum, RandomState>,
    tool_names: Labels,
    /// The runs that have a task and no reward.
    pub unrewarded: u64,
}

/// Each pair is of the attempts that failed, and of those that were solved.
#[derive(Default)]
pub struct TaskSum {
    pub attempts: [Attempts; 2],
    /// For each tool, how many attempts used it.
    users: Vec<(Label, [u32; 2])>,
}

/// These sums saturate.
#[derive(Clone, Copy, Default)]
pub struct Attempts {
    pub count: u64,
    pub calls: u64,
    pub errors: u64,
    /// How many attempts record tokens, and their input and output together.
    pub with_tokens: u64,
    pub tokens: u64,
}

impl Attempts {
    fn merge(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.calls = self.calls.saturating_add(other.calls);
        self.errors = self.errors.saturating_add(other.errors);
        self.with_tokens = self.with_tokens.saturating_add(other.with_tokens);
        self.tokens = self.tokens.saturating_add(other.tokens);
    }
}

impl TaskSum {
    /// Returns how many attempts were solved, and how many there were.
    pub fn score(&self) -> [u64; 2] {
        let [failed, solved] = self.attempts.map(|attempts| attempts.count);
        [solved, failed.saturating_add(solved)]
    }
}

impl Tasks {
    pub fn record(&mut self, run: &RunSum) {
        let Some(task) = run.text(RunText::Task) else { return };
        let Some(reward) = run.reward() else {
            self.unrewarded += 1;
            return;
        };
        let tokens = run.tokens().map(|[input, output]| input.saturating_add(output));
        let (side, mut attempts, mut users) =
            (usize::from(reward.is_solved()), [Attempts::default(); 2], [0; 2]);
        attempts[side] = Attempts {
            count: 1,
            calls: run.calls,
            errors: run.errors,
            with_tokens: tokens.is_some().into(),
            tokens: tokens.unwrap_or(0),
        };
        users[side] = 1;
        self.add(task, attempts, run.tools().iter().map(|tool| (&**tool, users)));
    }

    /// `users` has, for each tool, how many of these attempts used it.
    pub fn add<'a>(
        &mut self,
        task: &str,
        attempts: [Attempts; 2],
        users: impl Iterator<Item = (&'a str, [u32; 2])>,
    ) {
        let index = self
            .sums
            .get_index_of(task)
            .unwrap_or_else(|| self.sums.insert_full(task.into(), TaskSum::default()).0);
        let sum = &mut self.sums[index];
        for (own, more) in sum.attempts.iter_mut().zip(attempts) {
            own.merge(more);
        }
        for (tool, more) in users {
            let tool = self.tool_names.intern(tool);
            match sum.users.binary_search_by_key(&tool.index(), |(known, _)| known.index()) {
                Ok(at) => {
                    sum.users[at].1 =
                        [0, 1].map(|side| sum.users[at].1[side].saturating_add(more[side]))
                }
                Err(at) => sum.users.insert(at, (tool, more)),
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.unrewarded = self.unrewarded.saturating_add(other.unrewarded);
        for (task, sum) in &other.sums {
            self.add(task, sum.attempts, other.users(sum));
        }
    }

    /// The order of names makes sums of floats the same however the runs were read.
    pub fn by_name(&self) -> Vec<(&str, &TaskSum)> {
        let mut tasks: Vec<_> = self.sums.iter().map(|(task, sum)| (&**task, sum)).collect();
        tasks.sort_unstable_by_key(|&(task, _)| task);
        tasks
    }

    /// Yields each tool of one of these tasks, with how many attempts used it.
    pub fn users<'a>(&'a self, sum: &'a TaskSum) -> impl Iterator<Item = (&'a str, [u32; 2])> {
        sum.users.iter().map(|&(tool, users)| (&self.tool_names[tool], users))
    }
}
