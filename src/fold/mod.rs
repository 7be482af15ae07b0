//! The accumulator behind every command. It sees events, in trace order, and no bytes.

mod detail;
mod failures;
mod tally;
mod tools;

pub use detail::{Call, Cause, Position, Source, Streak};
pub(crate) use detail::{Detail, MAX_BUCKETS, Profile, Timeline};
use failures::Failures;
pub(crate) use tally::{Period, Tally};
use tools::Tools;

use crate::error::{Error, ErrorKind, Place, Result};
use crate::formats::Coverage;
use crate::model::rules::{self, NO_EVENTS};
use crate::model::{Batch, Event, Events, Row, Status};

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
    /// How many sets of logs went in, each rid of its copies apart from the others.
    pub(crate) log_parts: u64,
    pub(crate) detail: Option<Box<Detail>>,
    /// The error for a trace without events. A trace that only a filter has emptied has none.
    pub(crate) why_empty: Option<Error>,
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
            log_parts: 0,
            detail: None,
            why_empty: Some(Error::invalid(NO_EVENTS)),
            single: Batch::default(),
        }
    }

    /// An empty fold that also keeps what a report or a snapshot needs.
    pub fn detailed() -> Self {
        Self { detail: Some(Box::new(Detail::new())), ..Self::new() }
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
        batch.push(&event, 0);
        let result = self.record_all(Events {
            batch: &batch,
            rows: batch.rows(),
            locate: &mut |_| Place::START,
        });
        self.single = batch;
        result
    }

    /// Adds the trace that `other` has folded, as if it followed this one. Into a detailed fold,
    /// only a detailed one can be merged.
    pub fn merge(&mut self, mut other: Self) -> Result<()> {
        let their_detail = if self.detail.is_some() { Some(other.take_detail()?) } else { None };
        self.end_file();
        let before = self.total;
        self.total.checked_merge(&other.total)?;
        self.period.merge(other.period);
        self.coverage.merge(&other.coverage);
        self.log_parts = self.log_parts.saturating_add(other.log_parts);
        let mut slots = Vec::with_capacity(other.tools.len());
        for (name, tally) in other.tools.iter() {
            let slot = self.tools.slot(name)?;
            self.tools.tally_mut(slot).merge(tally);
            slots.push(slot);
        }
        for failure in other.failures.iter()? {
            let failure = failure?;
            self.failures.record(
                before.calls + failure.index,
                slots[failure.slot],
                failure.message.as_deref(),
            )?;
        }
        // The list is always the trace's first failures, so it ends where a part's list was cut.
        if other.failures.len() < other.total.errors {
            self.failures.shorten(self.failures.len());
        }
        if let (Some(detail), Some(theirs)) = (&mut self.detail, their_detail) {
            detail.merge(theirs, &slots);
        }
        Ok(())
    }

    /// What this fold cannot answer because it was merged from parts, in words for the user.
    pub fn caveats(&self) -> Vec<String> {
        let (listed, errors) = (self.failures.len(), self.total.errors);
        let shortened = (listed < errors.min(self.max_errors)).then(|| {
            format!("only the first {listed} of {errors} failures are listed, because a snapshot's list was shortened; the counts are exact")
        });
        let copies = (self.log_parts > 1).then(|| {
            "snapshots of agents' logs keep no call ids, so a call that was copied into two separate snapshots counts twice".to_owned()
        });
        shortened.into_iter().chain(copies).collect()
    }

    pub(crate) fn record_all(&mut self, mut events: Events<'_>) -> Result<()> {
        // Two copies of the loop, so that a summary pays nothing for the report.
        match self.detail.take() {
            None => self.record_rows(&mut events, None),
            Some(mut detail) => {
                let result = self.record_rows(&mut events, Some(&mut detail));
                self.detail = Some(detail);
                result
            }
        }
    }

    #[inline(always)]
    fn record_rows(
        &mut self,
        events: &mut Events<'_>,
        mut detail: Option<&mut Detail>,
    ) -> Result<()> {
        const UNKNOWN: usize = usize::MAX;
        let batch = events.batch;
        // A tool gets its slot at its first row, since the batch may name others that are not used.
        let mut slots = vec![UNKNOWN; batch.tool_count()];
        let (mut total, mut period) = (self.total, self.period);
        for row in events.rows {
            let call = Tally::of(row);
            total.checked_merge(&call)?;
            period.merge(Period::of(row));
            let slot = &mut slots[row.tool as usize];
            if *slot == UNKNOWN {
                std::hint::cold_path();
                *slot = self.tools.slot(batch.tool(row))?;
                detail.iter_mut().for_each(|detail| detail.add_tool(*slot));
            }
            self.tools.tally_mut(*slot).merge(&call);
            if row.extras != Row::PLAIN {
                total.errors +=
                    u64::from(self.record_failure(total.calls - 1, *slot, row, batch)?);
            }
            if let Some(detail) = &mut detail {
                detail.record(*slot, row, events);
            }
        }
        (self.total, self.period) = (total, period);
        Ok(())
    }

    /// Returns whether the row was a failure.
    #[inline(never)]
    fn record_failure(
        &mut self,
        index: u64,
        slot: usize,
        row: &Row,
        batch: &Batch,
    ) -> Result<bool> {
        let Some(extras) = batch.extras(row).filter(|extras| extras.status == Status::Error) else {
            return Ok(false);
        };
        self.tools.tally_mut(slot).errors += 1;
        self.failures.record(index, slot, extras.error).map(|()| true)
    }

    pub(crate) fn end_file(&mut self) {
        if let Some(detail) = &mut self.detail {
            detail.end_file(&self.total);
        }
    }

    pub(crate) fn require_events(&mut self) -> Result<()> {
        self.why_empty.take().filter(|_| self.total.calls == 0).map_or(Ok(()), Err)
    }

    pub(crate) fn take_detail(&mut self) -> Result<Detail> {
        self.end_file();
        let missing =
            || Error::new(ErrorKind::Unsupported, "this needs a fold made with Fold::detailed");
        self.detail.take().map(|detail| *detail).ok_or_else(missing)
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
