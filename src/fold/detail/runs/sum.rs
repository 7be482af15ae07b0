//! The sums of one run, or of a piece of one. Every session and trace has these until the input ends,
//! so they are small.

use super::particulars::Particulars;
use super::texts::complete;
use crate::fold::detail::rows::Position;
use crate::model::Reward;

#[derive(Default)]
pub struct RunSum {
    pub calls: u64,
    pub errors: u64,
    /// The input and the output, if any were recorded.
    pub tokens: Option<[u64; 2]>,
    pub reward: Option<Reward>,
    /// Whether the log has said how the run ended.
    pub has_ended: bool,
    /// Whether the filter has kept anything of the run.
    pub is_kept: bool,
    pub failure: Option<Box<RunFailure>>,
    /// The run's value for each key of the grouping, [packed](crate::model::packed).
    pub group: Box<str>,
    /// Only a run that is to be listed has these.
    pub particulars: Option<Box<Particulars>>,
}

pub struct RunFailure {
    pub message: Box<str>,
    pub duration_ms: Option<u64>,
    pub position: Position,
}

impl RunSum {
    pub fn add_tokens(&mut self, more: [u64; 2]) {
        if more != [0; 2] {
            let [input, output] = self.tokens.unwrap_or_default();
            self.tokens = Some([input.saturating_add(more[0]), output.saturating_add(more[1])]);
        }
    }

    /// Adds a later piece. What a run's end says of it outranks what its calls and turns say.
    pub fn merge(&mut self, later: Self) {
        let later_wins = later.has_ended && !self.has_ended;
        self.calls += later.calls;
        self.errors += later.errors;
        self.add_tokens(later.tokens.unwrap_or_default());
        self.reward =
            if later_wins { later.reward.or(self.reward) } else { self.reward.or(later.reward) };
        self.has_ended |= later.has_ended;
        self.is_kept |= later.is_kept;
        self.failure = self.failure.take().or(later.failure);
        complete(&mut self.group, &later.group, |_| later_wins);
        match (&mut self.particulars, later.particulars) {
            (Some(own), Some(theirs)) => own.merge(*theirs, later_wins),
            (own @ None, theirs) => *own = theirs,
            (Some(_), None) => {}
        }
    }
}
