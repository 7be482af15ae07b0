//! The sums of some calls, turns and runs, from which every measure follows.

use super::models::Models;
use super::moments::RunMoments;
use super::outcomes::Outcomes;
use super::profile::Profile;
use super::scores::{Score, Scores};
use super::tally::Tally;
use crate::table::RunSum;

#[derive(Clone, Default)]
pub struct Group {
    pub tally: Tally,
    pub profile: Profile,
    pub models: Models,
    pub runs: u64,
    /// Most groups have none of these, and the boxes keep those small.
    pub outcomes: Option<Box<Outcomes>>,
    pub moments: Option<Box<RunMoments>>,
    pub scores: Option<Box<Scores>>,
}

impl Group {
    pub fn record_run(&mut self, run: &RunSum, keeps_moments: bool) {
        self.add_runs(1, &Outcomes::of(run));
        if keeps_moments {
            self.moments.get_or_insert_default().record(run);
        }
    }

    pub fn record_attempt(&mut self, task: &str, run: &RunSum) {
        let Outcomes { solved, rewarded, .. } = Outcomes::of(run);
        let score = Score { solved, attempts: 1, unrewarded: 1 - rewarded };
        self.scores.get_or_insert_default().add(task, score);
    }

    /// A snapshot keeps no moments or scores for its groups, so those may be of only some of their runs.
    pub fn knows_each_run(&self) -> bool {
        let of_all = self.moments.as_ref().and_then(|moments| moments.of("calls"));
        of_all.map_or(0, |moments| moments.count) == self.runs
    }

    pub fn add_runs(&mut self, count: u64, outcomes: &Outcomes) {
        self.runs = self.runs.saturating_add(count);
        if *outcomes != Outcomes::default() {
            self.outcomes.get_or_insert_default().merge(outcomes);
        }
    }

    pub fn outcomes(&self) -> Outcomes {
        self.outcomes.as_deref().copied().unwrap_or_default()
    }

    pub fn unrewarded_runs(&self) -> u64 {
        self.runs.saturating_sub(self.outcomes().rewarded)
    }

    pub fn merge(&mut self, other: &Self) {
        self.tally.merge(&other.tally);
        self.profile.merge(&other.profile);
        self.models.merge(&other.models);
        self.add_runs(other.runs, &other.outcomes());
        if let Some(moments) = &other.moments {
            self.moments.get_or_insert_default().merge(moments);
        }
        for (task, &score) in other.scores.iter().flat_map(|scores| &scores.0) {
            self.scores.get_or_insert_default().add(task, score);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.tally.calls == 0 && self.models.is_empty() && self.runs == 0
    }

    /// The time that was neither waiting nor delegated.
    pub fn work_ms(&self) -> u64 {
        self.tally.total_duration_ms - self.profile.waiting_ms - self.profile.delegated_ms
    }

    /// That time, with no call counted for more than two minutes unless its work was measured.
    pub fn ranked_work_ms(&self) -> u64 {
        self.profile.capped_work_ms + self.profile.measured_past_cap_ms
    }

    /// The work that is neither a bound nor past the cap, on which a finding can rest.
    pub fn sure_work_ms(&self) -> u64 {
        self.ranked_work_ms().min(self.work_ms() - self.profile.bounded_work_ms)
    }

    /// How many requests failed, and how many there were.
    pub fn failed_turns(&self) -> [u64; 2] {
        let total = self.models.total();
        [total.failed_turns, total.failed_turns.saturating_add(total.turns)]
    }
}
