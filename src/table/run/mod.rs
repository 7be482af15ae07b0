//! The sums of one run, or of a piece of one. Every session of our own events has these until the input
//! ends, so they are small, and what only some runs have is boxed.

mod particulars;
mod texts;

pub use particulars::{Particular, Particulars};
use smol_str::SmolStr;
pub(super) use texts::complete;

use super::cause::CauseId;
use super::prices::{Bill, Cost, Usd};
use super::{Period, Position, Reward, Turn, packed};

/// The texts that every run has room for, in the order in which they are packed.
#[derive(Clone, Copy)]
pub enum RunText {
    Name,
    Title,
    Task,
    /// A report names a session by these two where it has no title to show.
    FirstPrompt,
    Project,
}

pub const RUN_TEXTS: usize = RunText::Project as usize + 1;

#[derive(Default)]
pub struct RunSum {
    pub calls: u64,
    pub errors: u64,
    turns: u32,
    failed_turns: u32,
    /// The input and the output. Both are 0 if none were recorded.
    tokens: [u64; 2],
    priced: Usd,
    has_unpriced_turn: bool,
    has_timed_turn: bool,
    period: Period,
    /// The log has stated the whole run's period, so that of its calls and turns does not count.
    is_period_stated: bool,
    /// Whether the log has said how the run ended.
    pub has_ended: bool,
    /// Whether some of its results have no flag.
    pub may_lack_errors: bool,
    /// Whether the filter has kept anything of the run.
    pub is_kept: bool,
    /// Whether it has a call, and a turn, that a list's tests on those have picked.
    pub has_picked: [bool; 2],
    /// The run's [texts](RunText) and then its value for each key of the grouping, [packed].
    pub(super) texts: Box<str>,
    pub(super) occasional: Option<Box<Occasional>>,
    /// Only a run that is to be listed has these.
    pub particulars: Option<Box<Particulars>>,
}

#[derive(Default)]
pub(super) struct Occasional {
    pub reward: Option<Reward>,
    pub unlogged_cost: Usd,
    pub failure: Option<Box<RunFailure>>,
    /// The causes of its calls' failures, in order of their ids.
    pub causes: Vec<CauseId>,
    /// The tools that an attempt at a task has used, in order.
    pub tools: Vec<SmolStr>,
}

pub struct RunFailure {
    pub message: Box<str>,
    /// Where the log says so.
    pub position: Position,
}

impl RunSum {
    pub fn text(&self, which: RunText) -> Option<&str> {
        packed::parts(&self.texts).nth(which as usize).filter(|text| !text.is_empty())
    }

    pub fn particular(&self, which: Particular) -> Option<&str> {
        self.particulars.as_ref()?.text(which)
    }

    /// Returns where the run's record begins, if that was wanted and the run has just one.
    pub fn record(&self) -> Option<&Position> {
        self.particulars.as_ref().filter(|particulars| particulars.records == 1)?.record.as_deref()
    }

    /// Returns a number by which listed runs sort into the order of the trace.
    pub fn order(&self) -> u64 {
        self.particulars.as_ref().map_or(u64::MAX, |particulars| particulars.order())
    }

    /// Returns the run's values for the keys of the grouping, [packed].
    pub fn group(&self) -> &str {
        packed::after(&self.texts, RUN_TEXTS)
    }

    pub fn reward(&self) -> Option<Reward> {
        self.occasional.as_ref()?.reward
    }

    pub fn failure(&self) -> Option<&RunFailure> {
        self.occasional.as_ref()?.failure.as_deref()
    }

    pub fn causes(&self) -> &[CauseId] {
        self.occasional.as_ref().map_or(&[], |occasional| &occasional.causes)
    }

    pub fn tools(&self) -> &[SmolStr] {
        self.occasional.as_ref().map_or(&[], |occasional| &occasional.tools)
    }

    pub fn tokens(&self) -> Option<[u64; 2]> {
        (self.tokens != [0; 2]).then_some(self.tokens)
    }

    /// Returns the answered turns, which are unknown if the log has no turn at all.
    pub fn turns(&self) -> Option<u64> {
        (self.turns > 0 || self.failed_turns > 0).then_some(self.turns.into())
    }

    /// A chat that has neither usage nor times holds only what was answered.
    pub fn failed_turns(&self) -> Option<u64> {
        let may_show_failures = self.failed_turns > 0 || self.has_amounts() || self.has_timed_turn;
        self.turns().filter(|_| may_show_failures).map(|_| self.failed_turns.into())
    }

    /// A run whose every request failed was free, but one without any record of usage has no known cost.
    pub fn cost(&self) -> Cost {
        let is_unknown = !self.has_amounts() && self.failed_turns == 0;
        let lacks_unlogged = self.unlogged_cost() != Usd::default();
        Cost {
            at_least: self.priced,
            is_partial: self.has_unpriced_turn || is_unknown,
            lacks_unlogged,
        }
    }

    pub fn unlogged_cost(&self) -> Usd {
        self.occasional.as_ref().map_or(Usd::default(), |occasional| occasional.unlogged_cost)
    }

    /// Whether a model has plainly worked in the run, and yet its log records no usage.
    pub fn lacks_usage(&self) -> bool {
        !self.has_amounts() && (self.calls > 0 || self.turns > 0 || self.reward().is_some())
    }

    fn has_amounts(&self) -> bool {
        self.tokens().is_some() || self.priced != Usd::default()
    }

    pub fn started_at_ms(&self) -> Option<u64> {
        (!self.period.is_empty()).then_some(self.period.earliest_start_ms)
    }

    /// One instant says nothing of how long a run took.
    pub fn duration_ms(&self) -> Option<u64> {
        let duration_ms = self.started_at_ms().map(|_| self.period.len_ms())?;
        (duration_ms > 0 || self.is_period_stated).then_some(duration_ms)
    }

    pub(super) fn add_turn(&mut self, turn: &Turn, Bill { cost, unlogged, .. }: Bill) {
        if unlogged != Usd::default() {
            self.occasional.get_or_insert_default().unlogged_cost = self.unlogged_cost() + unlogged;
        }
        self.turns = self.turns.saturating_add(turn.answers);
        self.failed_turns += u32::from(turn.error.is_some());
        self.has_timed_turn |= turn.duration_ms.is_some();
        self.add_usage([turn.usage.input_tokens, turn.usage.output_tokens], cost);
        // In a dialogue, a turn is stamped when its reply comes.
        self.add_period(
            Period::at(turn.at_ms, turn.duration_ms.filter(|_| turn.calls.is_none())),
            false,
        );
    }

    pub(super) fn add_usage(&mut self, tokens: [u64; 2], cost: Cost) {
        self.tokens = [0, 1].map(|side| self.tokens[side].saturating_add(tokens[side]));
        self.priced = self.priced + cost.at_least;
        self.has_unpriced_turn |= cost.is_partial;
    }

    pub(super) fn add_period(&mut self, period: Period, is_stated: bool) {
        if is_stated && !self.is_period_stated {
            (self.period, self.is_period_stated) = (period, true);
        } else if is_stated == self.is_period_stated {
            self.period.merge(period);
        }
    }

    pub(super) fn add_cause(&mut self, id: CauseId) {
        let causes = &mut self.occasional.get_or_insert_default().causes;
        if let Err(index) = causes.binary_search(&id) {
            causes.insert(index, id);
        }
    }

    pub(super) fn add_tool(&mut self, tool: &str) {
        let tools = &mut self.occasional.get_or_insert_default().tools;
        if let Err(index) = tools.binary_search_by(|known| known.as_str().cmp(tool)) {
            tools.insert(index, tool.into());
        }
    }

    /// Adds a later piece. What a run's end says of it outranks what its calls and turns say.
    pub fn merge(&mut self, later: Self) {
        let later_wins = later.has_ended && !self.has_ended;
        self.calls += later.calls;
        self.errors += later.errors;
        self.turns = self.turns.saturating_add(later.turns);
        self.failed_turns = self.failed_turns.saturating_add(later.failed_turns);
        self.add_usage(later.tokens, Cost::from(later.priced).partial_if(later.has_unpriced_turn));
        self.add_period(later.period, later.is_period_stated);
        self.has_timed_turn |= later.has_timed_turn;
        self.has_ended |= later.has_ended;
        self.may_lack_errors |= later.may_lack_errors;
        self.is_kept |= later.is_kept;
        self.has_picked = [0, 1].map(|table| self.has_picked[table] | later.has_picked[table]);
        if self.texts.is_empty() {
            self.texts = later.texts;
        } else {
            complete(&mut self.texts, packed::parts(&later.texts), |position| {
                later_wins || position == RunText::Title as usize
            });
        }
        match (&mut self.occasional, later.occasional) {
            (Some(own), Some(theirs)) => {
                own.reward = if later_wins {
                    theirs.reward.or(own.reward)
                } else {
                    own.reward.or(theirs.reward)
                };
                own.unlogged_cost = own.unlogged_cost + theirs.unlogged_cost;
                own.failure = own.failure.take().or(theirs.failure);
                for id in theirs.causes {
                    self.add_cause(id);
                }
                for tool in &theirs.tools {
                    self.add_tool(tool);
                }
            }
            (own @ None, theirs) => *own = theirs,
            (Some(_), None) => {}
        }
        match (&mut self.particulars, later.particulars) {
            (Some(own), Some(theirs)) => own.merge(*theirs, later_wins),
            (own @ None, theirs) => *own = theirs,
            (Some(_), None) => {}
        }
    }
}
