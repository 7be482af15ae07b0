//! How the attempts at each task ended, by which two sides are compared task by task.

use std::collections::BTreeMap;

#[derive(Clone, Default)]
pub struct Scores(pub BTreeMap<Box<str>, Score>);

/// These sums saturate.
#[derive(Clone, Copy, Default)]
pub struct Score {
    pub solved: u64,
    /// Those without a reward are included.
    pub attempts: u64,
    pub unrewarded: u64,
}

impl Scores {
    pub fn add(&mut self, task: &str, more: Score) {
        let own = self.0.entry(task.into()).or_default();
        own.solved = own.solved.saturating_add(more.solved);
        own.attempts = own.attempts.saturating_add(more.attempts);
        own.unrewarded = own.unrewarded.saturating_add(more.unrewarded);
    }

    pub fn has_rewards(&self) -> bool {
        self.0.values().any(|score| score.unrewarded < score.attempts)
    }

    /// Whether all tasks had as many attempts, so that pooling those favours none.
    pub fn is_even(&self) -> bool {
        let attempts = || self.0.values().map(|score| score.attempts);
        attempts().min() == attempts().max()
    }
}
