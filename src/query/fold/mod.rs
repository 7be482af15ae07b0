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

use std::sync::Arc;

pub use detail::Cause;
pub(crate) use detail::{
    Attempts, Detail, Groups, MAX_BUCKETS, MIN_START_TOKENS, Recipe as DetailRecipe, Spending,
    Story, Subtools, TaskSum, Timeline, Topic,
};
use failures::Failures;
pub(crate) use failures::StoredFailure;
pub(crate) use logged_keys::LoggedKeys;
pub(crate) use partial::{Partial, Recipe};

use super::group_by::GroupBy;
use crate::error::{Error, ErrorKind, Place, Result};
use crate::limits::{self, Limit};
use crate::table::filter::Filter;
use crate::table::measures::Tally;
use crate::table::rules::{self, NO_EVENTS};
use crate::table::secrets::Secrets;
use crate::table::{Batch, Coverage, Event, Events, Format, Heading, Period};

/// The running state of an analysis. Its memory grows with the distinct tools, not with the events.
///
/// After an error, a fold holds part of what it was given and should be dropped. The exception is
/// [`record`](Self::record) refusing an invalid event, which changes nothing.
pub struct Fold {
    /// A tool's number here is its *slot*.
    pub(crate) tools: GroupBy<Tally, { limits::TOOLS }>,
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
    pub(crate) filter: Arc<Filter>,
    /// For `record`, which takes the same road as a file's events.
    pub(crate) single: Batch,
}

impl Fold {
    /// An empty fold that keeps what a summary needs.
    pub fn new() -> Self {
        Self {
            tools: GroupBy::default(),
            total: Tally::default(),
            period: Period::EMPTY,
            failures: Failures::new(),
            max_errors: u64::MAX,
            coverage: Coverage::default(),
            logged_keys: LoggedKeys::default(),
            detail: None,
            why_empty: Some(Error::invalid(NO_EVENTS)),
            secrets: Secrets::default(),
            filter: Arc::default(),
            single: Batch::new(Heading { format: Format::Events.name(), ..Heading::default() }),
        }
    }

    /// An empty fold that also keeps what a report or a snapshot needs.
    pub fn detailed() -> Self {
        Self::of(DetailRecipe::default())
    }

    pub(crate) fn of(recipe: DetailRecipe) -> Self {
        Self { detail: Some(Box::new(Detail::new(recipe))), ..Self::new() }
    }

    /// Has its report or its snapshot show the passwords, tokens and keys that are otherwise masked.
    /// Arguments and prompts stay masked, and a [summary](Self::into_summary) is always verbatim.
    #[must_use]
    pub fn with_secrets(mut self, shows_secrets: bool) -> Self {
        self.secrets = Secrets::shown_if(shows_secrets);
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
        let partial = self.recipe().filtered_partial(&batch, &batch.rows);
        let locate = &mut |_| Place::START;
        let result = self.merge_partial(
            partial,
            Events { batch: &batch, rows: &batch.rows, prepared: None, locate },
        );
        self.single = batch;
        result
    }

    /// Adds the trace that `other` has folded, as if it followed this one. The caller checks the logged keys
    /// once all have been merged.
    pub(crate) fn merge(&mut self, mut other: Self) -> Result<()> {
        let their_detail = if self.detail.is_some() { Some(other.take_detail()?) } else { None };
        self.detail.iter_mut().for_each(|detail| detail.end_file(&self.total));
        let before = self.total;
        self.total.checked_merge(&other.total)?;
        self.period.merge(other.period);
        self.coverage.merge(&other.coverage);
        self.logged_keys.merge(other.logged_keys)?;
        let slots = other.tools.iter().map(|(name, tally)| self.add_tool(name, tally));
        let slots: Vec<_> = slots.collect::<Result<_, _>>()?;
        self.failures.append(&other.failures, before.calls, &slots)?;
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
    pub(crate) fn caveats(&self) -> Vec<String> {
        let (listed, errors, mut caveats) = (self.failures.len(), self.total.errors, Vec::new());
        if listed < errors.min(self.max_errors) {
            caveats.push(format!(
                "only the first {listed} of {errors} failures are listed, because a snapshot's list was \
                 shortened; the counts are exact"
            ));
        }
        let Some(detail) = &self.detail else { return caveats };
        if detail.lacks.outcomes {
            caveats.push(
                "a snapshot is older than failed turns, cache breaks and the outcomes and costs of runs, which \
                 are therefore unknown; it may count waits as work, and of runs it has only those of evaluations"
                    .to_owned(),
            );
        } else if detail.lacks.dollars {
            caveats.push(
                "a snapshot was made at other prices, so the costs of its runs, prompts and carried tokens are \
                 unknown"
                    .to_owned(),
            );
        }
        caveats
    }

    /// Counts some calls of a tool, and returns its slot.
    #[inline]
    pub(crate) fn add_tool(&mut self, name: &str, tally: &Tally) -> Result<usize, Limit> {
        let slot = self.tools.number(name).ok_or(Limit::Tools)?;
        if self.tools.key_bytes() > limits::TOOL_NAMES_BYTES {
            return Err(Limit::ToolNames);
        }
        self.tools[slot].merge(tally);
        Ok(slot)
    }

    /// What a thread needs to make this fold's partials.
    pub(crate) fn recipe(&self) -> Recipe {
        let detail = self.detail.as_ref().map(|detail| detail.recipe.clone());
        Recipe { filter: self.filter.clone(), lists_failures: self.failures.room() > 0, detail }
    }

    /// `partial` must have been made from `events`.
    pub(crate) fn merge_partial(&mut self, partial: Partial, events: Events<'_>) -> Result<()> {
        let (before, rows) = (self.total, partial.kept.as_deref().unwrap_or(events.rows));
        let events = Events { rows, prepared: None, batch: events.batch, locate: events.locate };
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
            slots.push(self.add_tool(&events.batch.labels[*tool], tally)?);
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

    pub(crate) fn require_events(&mut self) -> Result<()> {
        let is_empty = self.total.calls == 0 && !self.has_others();
        self.why_empty.take().filter(|_| is_empty).map_or(Ok(()), Err)
    }

    /// Whether the fold holds anything beside calls.
    pub(crate) fn has_others(&self) -> bool {
        self.detail.as_ref().is_some_and(|detail| detail.has_others())
    }

    fn take_detail(&mut self) -> Result<Detail> {
        let missing =
            || Error::new(ErrorKind::Unsupported, "this needs a fold made with Fold::detailed");
        let mut detail = *self.detail.take().ok_or_else(missing)?;
        detail.end_file(&self.total);
        detail.subtools.collect(&detail.recipe.backlog, &mut detail.tools);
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
