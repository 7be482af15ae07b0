//! The attempts at each task, with the failed ones summed apart from the solved ones.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::query::group_by::{GroupBy, Merge};
use crate::table::secrets::masked;
use crate::table::{RunSum, RunText};

#[derive(Default)]
pub struct Tasks {
    pub sums: GroupBy<TaskSum>,
    /// The runs that have a task and no reward. Before version 4, a snapshot did not say which task.
    pub unrewarded: u64,
}

/// Each pair is of the attempts that failed, and of those that were solved.
#[derive(Default)]
pub struct TaskSum {
    pub attempts: [Attempts; 2],
    pub unrewarded: u64,
    /// For each tool, in order of name, how many attempts used it.
    pub users: Vec<(SmolStr, [u32; 2])>,
}

/// These sums saturate.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Attempts {
    pub count: u64,
    pub calls: u64,
    pub errors: u64,
    /// How many attempts record tokens, and their input and output together.
    pub with_tokens: u64,
    pub tokens: u64,
}

impl TaskSum {
    /// Returns how many attempts were solved, and how many have a reward.
    pub fn score(&self) -> [u64; 2] {
        let [failed, solved] = self.attempts.map(|attempts| attempts.count);
        [solved, failed.saturating_add(solved)]
    }

    fn add_users(&mut self, tool: SmolStr, more: [u32; 2]) {
        match self.users.binary_search_by(|(known, _)| known.cmp(&tool)) {
            Ok(at) => {
                self.users[at].1 =
                    [0, 1].map(|side| self.users[at].1[side].saturating_add(more[side]))
            }
            Err(at) => self.users.insert(at, (tool, more)),
        }
    }
}

impl Merge for TaskSum {
    fn merge_later(&mut self, later: Self) {
        for (own, more) in self.attempts.iter_mut().zip(later.attempts) {
            own.count = own.count.saturating_add(more.count);
            own.calls = own.calls.saturating_add(more.calls);
            own.errors = own.errors.saturating_add(more.errors);
            own.with_tokens = own.with_tokens.saturating_add(more.with_tokens);
            own.tokens = own.tokens.saturating_add(more.tokens);
        }
        self.unrewarded = self.unrewarded.saturating_add(later.unrewarded);
        self.users.reserve_exact(later.users.len().saturating_sub(self.users.len()));
        later.users.into_iter().for_each(|(tool, more)| self.add_users(tool, more));
    }
}

impl Tasks {
    pub fn record(&mut self, run: &RunSum) {
        let Some(task) = run.text(RunText::Task) else { return };
        let mut sum = TaskSum { unrewarded: run.reward().is_none().into(), ..TaskSum::default() };
        if let Some(reward) = run.reward() {
            let tokens = run.tokens().map(|[input, output]| input.saturating_add(output));
            sum.attempts[usize::from(reward.is_solved())] = Attempts {
                count: 1,
                calls: run.calls,
                errors: run.errors,
                with_tokens: tokens.is_some().into(),
                tokens: tokens.unwrap_or(0),
            };
            let users = sum.attempts.map(|attempts| attempts.count as u32);
            sum.users = run.tools().iter().map(|tool| (tool.clone(), users)).collect();
        }
        self.unrewarded += sum.unrewarded;
        self.sums.row(task).merge_later(sum);
    }

    pub fn merge(&mut self, other: Self) {
        self.unrewarded = self.unrewarded.saturating_add(other.unrewarded);
        self.sums.merge(other.sums);
    }

    pub fn mask(&mut self) {
        self.sums.rename(masked);
        let tools: foldhash::HashSet<_> =
            self.sums.iter().flat_map(|(_, sum)| &sum.users).map(|(tool, _)| tool).collect();
        if tools.iter().any(|tool| masked(tool) != tool.as_str()) {
            for sum in self.sums.rows_mut() {
                for (tool, users) in std::mem::take(&mut sum.users) {
                    sum.add_users(masked(&tool).into(), users);
                }
            }
        }
    }

    /// The order of names makes sums of floats the same however the runs were read.
    pub fn by_name(&self) -> Vec<(&str, &TaskSum)> {
        let mut tasks: Vec<_> = self.sums.iter().collect();
        tasks.sort_unstable_by_key(|&(task, _)| task);
        tasks
    }
}
