//! What an input fails to record, and what that leaves of each kind of figure.

use super::group::Group;
use super::histogram::Histogram;
use super::models::TurnTally;
use crate::table::prices::{Bill, Prices};
use crate::table::{Figure, Shortfall};

const NO_TURNS: &str = "does not record the model's turns";

/// What all rows of one list have in common.
#[derive(Clone, Default)]
pub struct Gaps {
    /// A filter has kept nothing, so every count is 0, whatever the input records.
    pub is_empty: bool,
    pub has_no_calls: bool,
    /// Some results have no flag, and then whether no failure was found without one.
    pub lacks_flags: bool,
    pub lacks_failures: bool,
    /// The input has a format that may not record the tokens and sizes of calls.
    pub is_sparse: bool,
    /// No call of the input has tokens, and so with sizes.
    pub lacks_tokens: bool,
    pub lacks_sizes: bool,
    /// The rows may mix calls that have tokens with calls of a format that has none.
    pub lacks_some_tokens: bool,
    pub lacks_turns: bool,
    /// The rows have our own events, whose tokens belong to no turn.
    pub lacks_some_turns: bool,
    /// The input has a snapshot that is older than failed turns and the outcomes of runs.
    pub lacks_outcomes: bool,
    /// The rows come from a table that overflowed, and may lack some of their calls.
    pub lacks_rows: bool,
    /// The input has a snapshot that is older than these measures.
    pub lacks_sums: Vec<&'static str>,
    /// There are none where no cost applies.
    pub prices: Option<Prices>,
}

/// A group, as a measure sees it.
#[derive(Clone, Copy)]
pub struct Seen<'a> {
    pub group: &'a Group,
    pub gaps: &'a Gaps,
}

type Number = Figure<'static>;

impl std::ops::Deref for Seen<'_> {
    type Target = Group;

    fn deref(&self) -> &Group {
        self.group
    }
}

impl<'a> Seen<'a> {
    pub fn failures(self, figure: Number) -> Number {
        const DOUBT: &str = "does not record flags of failure for these calls";
        let lacks_flags = self.gaps.lacks_flags && self.tally.errors < self.tally.calls;
        figure
            .at_least_if(lacks_flags, DOUBT)
            .unknown_if(lacks_flags && self.gaps.lacks_failures, DOUBT)
    }

    pub fn times(self, figure: Number) -> Number {
        let has_untimed = self.tally.untimed_calls > 0;
        self.of_timed(figure.at_least_if(has_untimed, "does not record durations for some calls"))
    }

    /// Means and percentiles are those of the calls that have a duration.
    pub fn of_timed(self, figure: Number) -> Number {
        let is_untimed = self.tally.calls > 0 && self.tally.timed_calls() == 0;
        figure.unknown_if(is_untimed, "does not record durations for these calls")
    }

    pub fn work(self, figure: Number) -> Number {
        self.times(
            figure.less_by_up_to(self.profile.bounded_work_ms, "records only a bound on some work"),
        )
    }

    /// The figure is the work of one call.
    pub fn typical_work(self, figure: Number) -> Number {
        let slack = self.profile.bounded_work_ms.min(figure.number().unwrap_or(0));
        self.of_timed(
            self.known_or(figure, "does not record the work of single calls")
                .less_by_up_to(slack, "records only a bound on some work"),
        )
    }

    /// Returns the work of the calls, and the most that one had, unless a snapshot has not kept those.
    pub fn works(self) -> Option<(&'a Histogram, u64)> {
        let profile = &self.group.profile;
        if profile.waiting_ms == 0 && profile.delegated_ms == 0 {
            return Some((&profile.durations, self.tally.max_duration_ms));
        }
        let most = profile.max_work_ms.0.filter(|_| !self.gaps.lacks_sums.contains(&"max_work_ms"));
        Some((profile.works(), most?))
    }

    pub fn as_counted(self, figure: Number) -> Number {
        figure
    }

    pub fn waits(self, figure: Number) -> Number {
        let is_bounded = self.profile.bounded_work_ms > 0;
        self.times(figure.at_least_if(is_bounded, "records only a bound on some work"))
    }

    pub fn tokens(self, figure: Number) -> Number {
        let Gaps { is_sparse, lacks_tokens, lacks_some_tokens, .. } = *self.gaps;
        let has_none = self.tally.calls > 0 && self.tally.tokens() == 0;
        figure.at_least_if(lacks_some_tokens, "does not record tokens for some calls").unknown_if(
            has_none && (is_sparse || lacks_tokens),
            "does not record tokens for these calls",
        )
    }

    pub fn sizes(self, figure: Number) -> Number {
        let has_none = self.tally.calls > 0 && self.profile.context_bytes == 0;
        let is_unknown = has_none && (self.gaps.is_sparse || self.gaps.lacks_sizes);
        let is_partial = self.has_only_some("sized_calls", self.profile.sized_calls);
        let figure = figure
            .at_least_if(is_partial, "does not record sizes of results for some calls")
            .unknown_if(is_unknown, "does not record sizes of results for these calls");
        self.known_or(figure, "does not record sizes of results for these calls")
    }

    pub fn carried(self, figure: Number) -> Number {
        let is_partial = self.has_only_some("carried_calls", self.profile.carried_calls);
        let figure =
            figure.at_least_if(is_partial, "does not record carried tokens for some calls");
        self.known_or(figure, "does not record carried tokens, or their cost, for these calls")
    }

    /// Only an input that has turns knows how many there were.
    pub fn turns(self, figure: Number) -> Number {
        let lacks_some = self.outcomes().without_turns() > 0 || self.lacks_turns_of_calls();
        figure
            .at_least_if(lacks_some, "does not record the turns of some runs or calls")
            .unknown_if(self.gaps.lacks_turns && !self.gaps.is_empty, NO_TURNS)
    }

    /// The figure is a count of tokens, which the `shortfalls` of turns leave incomplete.
    pub fn usage(self, figure: Number, shortfalls: &[Shortfall]) -> Number {
        const DOUBT: &str = "does not record all the tokens of some turns";
        let is_short = self.models.has_shortfall(shortfalls);
        let is_unknown = is_short && figure.is_zero();
        let figure = figure.at_least_if(is_short || self.outcomes().without_usage > 0, DOUBT);
        self.turns(figure.unknown_if(is_unknown, DOUBT))
    }

    /// Failed turns need no usage. A chat that has neither that nor times holds only what was answered.
    pub fn of_failed_turns(self, figure: Number) -> Number {
        let Gaps { lacks_turns, lacks_outcomes, is_empty, .. } = *self.gaps;
        let TurnTally { turns, failed_turns, usage, duration_ms, .. } = self.models.total();
        let has_only_answers =
            turns > 0 && failed_turns == 0 && !usage.has_amounts() && duration_ms.is_none();
        let figure = figure.unknown_if((lacks_turns || lacks_outcomes) && !is_empty, NO_TURNS);
        figure.unknown_if(has_only_answers, "records no requests that failed")
    }

    pub fn bill(self) -> Option<Bill> {
        let mut bill = self.models.bill(self.gaps.prices.as_ref()?);
        let lacks_usage = self.gaps.lacks_turns
            || self.outcomes().without_usage > 0
            || self.lacks_turns_of_calls();
        bill.cost = bill.cost.partial_if(lacks_usage && !self.gaps.is_empty);
        Some(bill)
    }

    /// `runs` is how many record the figure.
    pub fn of_runs(self, runs: u64, figure: Number, doubt: &'static str) -> Number {
        figure.unknown_if((runs == 0 || self.gaps.lacks_outcomes) && !self.gaps.is_empty, doubt)
    }

    /// A snapshot from before the measure `name` has not counted its calls, and so is taken at its word.
    fn has_only_some(self, name: &str, calls: u64) -> bool {
        calls < self.tally.calls && !self.gaps.lacks_sums.contains(&name)
    }

    /// Calls without any turn were not free.
    fn lacks_turns_of_calls(self) -> bool {
        self.gaps.lacks_some_turns || self.models.is_empty() && !self.is_empty()
    }

    fn known_or(self, figure: Number, doubt: &'static str) -> Number {
        match figure.is_known() {
            false if self.gaps.has_no_calls => Figure::exact(0_u64),
            is_known => figure.unknown_if(!is_known, doubt),
        }
    }
}
