//! The accumulator behind every command. It sees events, and no bytes.
//!
//! ```text
//!  rows ─► partial (any thread): sums by tool, causes, candidates for the top lists
//!             └─► fold (in trace order): slots, caps, streaks, the list of failures
//! ```

mod detail;
mod failures;
mod logged_keys;
mod masking;
mod partial;
mod tally;
mod tools;

pub(crate) use detail::{
    Attempts, CacheBreaks, Detail, Group, Groups, Histogram, MAX_BUCKETS, Models, Moments,
    OWNER_OF_RUNS, OWNER_OF_TURNS, OpenRuns, Outcomes, Particular, Particulars, Piece, Pieces,
    Profile, RunMoments, RunSum, RunText, Runs, Sums, TaskSum, Tasks, Timeline, Top, Topic,
    TurnTally, keep_highest,
};
pub use detail::{
    Call, Cause, CostlyRun, Exhibit, Grouping, HookTime, Position, Prompt, Repeat, RunMetric,
    Source, Streak,
};
use failures::Failures;
pub(crate) use failures::StoredFailure;
pub(crate) use logged_keys::LoggedKeys;
pub(crate) use partial::{Partial, Recipe};
pub(crate) use tally::{Period, Tally};
use tools::Tools;

use crate::error::{Error, ErrorKind, Place, Result};
use crate::table::prices::Prices;
use crate::table::rules::{self, NO_EVENTS};
use crate::table::secrets::Secrets;
use crate::table::{Batch, Coverage, Event, Events, Format, Heading, Key, Wanted};

/// Fewer than the causes that a table holds.
const SMALL_ROWS: usize = 5000;

/// The running state of an analysis. Its memory grows with the distinct tools, not with the events.
///
/// After an error, a fold holds part of what it was given and should be dropped. The exception is
/// [`record`](Self::record) refusing an invalid event, which changes nothing.
pub struct Fold {
    pub(crate) tools: Tools,
    pub(crate) total: Tally,
    pub(crate) period: Period,
    pub(crate) failures: Failures,
    /// How many failures were asked for. A snapshot may have had fewer to give.
    pub(crate) max_errors: u64,
    pub(crate) coverage: Coverage,
    pub(crate) logged_keys: LoggedKeys,
    pub(crate) detail: Option<Box<Detail>>,
    /// The error for a trace without events. A trace that only a filter has emptied has none.
    pub(crate) why_empty: Option<Error>,
    pub(crate) secrets: Secrets,
    /// For `record`, which takes the same road as a file's events.
    single: Batch,
}

impl Fold {
    /// An empty fold that keeps what a summary needs.
    pub fn new() -> Self {
        Self {
            tools: Tools::default(),
            total: Tally::default(),
            period: Period::EMPTY,
            failures: Failures::new(),
            max_errors: u64::MAX,
            coverage: Coverage::default(),
            logged_keys: LoggedKeys::default(),
            detail: None,
            why_empty: Some(Error::invalid(NO_EVENTS)),
            secrets: Secrets::default(),
            single: Batch::new(Heading { format: Format::Events.name(), ..Heading::default() }),
        }
    }

    /// An empty fold that also keeps what a report or a snapshot needs.
    pub fn detailed() -> Self {
        Self { detail: Some(Box::new(Detail::new())), ..Self::new() }
    }

    /// An empty [detailed](Self::detailed) fold that also keeps groups. A snapshot that is read into
    /// it must have been made with the same keys, or with more.
    pub fn grouped(by: Grouping) -> Self {
        let mut detail = Detail::new();
        (detail.groups, detail.recipe.by) = (Some(Groups::new(by.clone())), Some(by));
        Self { detail: Some(Box::new(detail)), ..Self::new() }
    }

    /// Has a [detailed](Self::detailed) fold keep the command, path, pattern or URL of the calls that
    /// its report lists. A snapshot never holds them.
    #[must_use]
    pub fn with_arguments(mut self) -> Self {
        self.detail.iter_mut().for_each(|detail| detail.recipe.keeps_arguments = true);
        self
    }

    /// Has its report or its snapshot show the passwords, tokens and keys that are otherwise masked.
    /// Arguments and prompts stay masked, and a [summary](Self::into_summary) is always verbatim.
    #[must_use]
    pub fn with_secrets(mut self, shows_secrets: bool) -> Self {
        self.secrets = Secrets::shown_if(shows_secrets);
        self
    }

    /// Has a [detailed](Self::detailed) fold take each `session` of our own events for a run, as a
    /// comparison of runs needs. Its memory then follows the sessions.
    #[must_use]
    pub fn with_runs_of_events(mut self) -> Self {
        if let Some(detail) = &mut self.detail {
            detail.recipe.has_runs_of_events = true;
        }
        self
    }

    /// Has a [detailed](Self::detailed) fold price its turns by this table, rather than at list prices.
    #[must_use]
    pub fn with_prices(mut self, prices: Prices) -> Self {
        if let Some(detail) = &mut self.detail {
            detail.recipe.prices = prices;
        }
        self
    }

    /// Lists only the first `count` failures. No count changes.
    #[must_use]
    pub fn max_errors(mut self, count: u64) -> Self {
        self.max_errors = self.max_errors.min(count);
        self.failures.shorten(count);
        self
    }

    /// Adds an event of your own, under the same rules and limits as one in a file.
    pub fn record(&mut self, event: &Event<'_>) -> Result<()> {
        let event = rules::check(*event, self.total.calls)?;
        if let Some(detail) = &mut self.detail {
            detail.ensure_file(&self.total);
        }
        let mut batch = std::mem::take(&mut self.single);
        batch.clear();
        let scope = batch.scopes.intern(event.scope.parts());
        batch.push(&event, scope, 0);
        let partial = self.recipe().partial(&batch, &batch.rows, &[]);
        let locate = &mut |_| Place::START;
        let result = self.merge_partial(
            partial,
            Events { batch: &batch, rows: &batch.rows, prepared: None, locate },
        );
        self.single = batch;
        result
    }

    /// Adds the trace that `other` has folded, as if it followed this one. Into a detailed fold,
    /// only a detailed one can be merged. Snapshots that hold the same logged calls or turns are refused.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        self.append(other)?;
        self.logged_keys.check()
    }

    /// Merges, and leaves it to the caller to check the logged keys once all have been merged.
    pub(crate) fn append(&mut self, mut other: Self) -> Result<()> {
        let their_detail = if self.detail.is_some() { Some(other.take_detail()?) } else { None };
        self.end_file();
        let before = self.total;
        self.total.checked_merge(&other.total)?;
        self.period.merge(other.period);
        self.coverage.merge(&other.coverage);
        self.logged_keys.merge(other.logged_keys)?;
        let mut slots = Vec::with_capacity(other.tools.len());
        for (name, tally) in other.tools.iter() {
            let slot = self.tools.slot(name)?;
            self.tools.tally_mut(slot).merge(tally);
            slots.push(slot);
        }
        let mut failures = other.failures.read()?;
        while self.failures.room() > 0
            && let Some(failure) = failures.next()?
        {
            self.failures.record(
                before.calls + failure.index,
                slots[failure.slot],
                failure.message,
            )?;
        }
        drop(failures);
        // The list is always the trace's first failures, so it ends where a part's list was cut.
        if other.failures.len() < other.total.errors {
            self.failures.shorten(self.failures.len());
        }
        if let (Some(detail), Some(theirs)) = (&mut self.detail, their_detail) {
            detail.merge(theirs, &slots)?;
        }
        Ok(())
    }

    /// What this fold cannot answer, mostly because it was merged from parts, in words for the user.
    pub fn caveats(&self) -> Vec<String> {
        let (listed, errors) = (self.failures.len(), self.total.errors);
        let shortened = (listed < errors.min(self.max_errors)).then(|| {
            format!("only the first {listed} of {errors} failures are listed, because a snapshot's list was shortened; the counts are exact")
        });
        let detail = self.detail.as_ref().filter(|detail| detail.recipe.by.is_some());
        let absent =
            detail.into_iter().flat_map(|detail| detail.absent_keys()).map(Key::note_on_absence);
        let old = self.detail.as_ref().is_some_and(|detail| detail.lacks_outcomes).then(|| {
            "a snapshot is older than failed turns, cache breaks and the outcomes and costs of runs, which are therefore unknown; it may count waits as work, and of runs it has only those of evaluations".to_owned()
        });
        let repriced = self.detail.as_ref().is_some_and(|detail| detail.lacks_dollars && !detail.lacks_outcomes).then(|| {
"a snapshot was made at other prices, so the costs of its runs, prompts and carried tokens are unknown".to_owned() });
        shortened.into_iter().chain(old).chain(repriced).chain(absent).collect()
    }

    /// Whether snapshots with groups were merged with input that lacks them. Otherwise a snapshot of
    /// this fold keeps their groups, even if it was not made to [group](Self::grouped).
    pub fn has_dropped_groups(&self) -> bool {
        self.detail.as_ref().is_some_and(|detail| detail.has_dropped_groups)
    }

    pub(crate) fn prices(&self) -> Prices {
        self.detail.as_ref().map(|detail| detail.recipe.prices.clone()).unwrap_or_default()
    }

    pub(crate) fn wanted(&self) -> Wanted {
        let Some(detail) = &self.detail else { return Wanted::default() };
        let arguments = detail.recipe.keeps_arguments;
        let wanted =
            Wanted { hints: true, turns: true, arguments, titles: arguments, ..Wanted::default() };
        let wanted = if detail.recipe.has_runs_of_events {
            wanted.with_parts(["outcome", "task"])
        } else {
            wanted
        };
        let keys = detail.recipe.by.iter().flat_map(|by| by.keys.iter());
        keys.fold(wanted.with_runs(), |wanted, key| key.add_wants(wanted))
    }

    /// An empty fold like this one, for files that come later in the trace.
    pub(crate) fn fork(&self) -> Self {
        let detail = self.detail.as_ref().map(|detail| Box::new(detail.fork()));
        Self { detail, ..Self::new().max_errors(self.max_errors) }
    }

    /// Whether it is far from every cap, and costs little memory.
    pub(crate) fn is_small(&self) -> bool {
        self.tools.len() + self.detail.as_ref().map_or(0, |detail| detail.capped_rows())
            < SMALL_ROWS
    }

    /// Whether merging a small fork gives what reading its files here would, errors included.
    pub(crate) fn merges_exactly(&self, fork: &Self) -> bool {
        let has_room = self
            .detail
            .as_ref()
            .zip(fork.detail.as_ref())
            .is_none_or(|(mine, theirs)| mine.has_room_for(theirs));
        has_room && { self.total }.checked_merge(&fork.total).is_ok()
    }

    /// What a thread needs to make this fold's partials.
    pub(crate) fn recipe(&self) -> Recipe {
        let detail = self.detail.as_ref().map(|detail| detail.recipe.clone());
        Recipe { lists_failures: self.failures.room() > 0, detail }
    }

    /// `partial` must have been made from `events`.
    pub(crate) fn merge_partial(&mut self, partial: Partial, events: Events<'_>) -> Result<()> {
        let before = self.total;
        if partial.may_have_wrapped || self.total.checked_merge(&partial.total).is_err() {
            // Row by row, so that the total that is named does not depend on where chunks end.
            let mut total = before;
            events.rows.iter().try_for_each(|row| total.checked_merge(&Tally::of(row)))?;
            self.total.merge(&partial.total);
        }
        self.period.merge(partial.period);
        self.logged_keys.record(&events.batch.keys)?;
        let mut slots = Vec::with_capacity(partial.tools.len());
        for (tool, tally) in &partial.tools {
            let slot = self.tools.slot(&events.batch.labels[*tool])?;
            self.tools.tally_mut(slot).merge(tally);
            slots.push(slot);
        }
        for failure in partial.failures.iter() {
            self.failures.record(
                before.calls + failure.index,
                slots[failure.slot],
                failure.message,
            )?;
        }
        if let (Some(detail), Some(partial)) = (&mut self.detail, partial.detail) {
            detail.merge_partial(partial, &slots, events);
        }
        Ok(())
    }

    pub(crate) fn begin_file(&mut self, name: &str) {
        if let Some(detail) = &mut self.detail {
            detail.begin_file(name, &self.total);
        }
    }

    pub(crate) fn end_file(&mut self) {
        if let Some(detail) = &mut self.detail {
            detail.end_file(&self.total);
        }
    }

    pub(crate) fn require_events(&mut self) -> Result<()> {
        let is_empty = self.total.calls == 0 && !self.has_others();
        self.why_empty.take().filter(|_| is_empty).map_or(Ok(()), Err)
    }

    /// Whether the fold holds anything beside calls.
    pub(crate) fn has_others(&self) -> bool {
        self.detail.as_ref().is_some_and(|detail| !detail.models.is_empty() || detail.has_runs())
    }

    fn take_detail(&mut self) -> Result<Detail> {
        self.end_file();
        let missing =
            || Error::new(ErrorKind::Unsupported, "this needs a fold made with Fold::detailed");
        let mut detail = *self.detail.take().ok_or_else(missing)?;
        detail.collect_backlog();
        Ok(detail)
    }
}

impl Default for Fold {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Fold {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Fold").field("events", &self.total.calls).finish_non_exhaustive()
    }
}
