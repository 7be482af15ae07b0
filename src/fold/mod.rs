//! The accumulator behind every command. It sees events, in trace order, and no bytes.

mod coverage;
mod failures;
mod tally;
mod tools;

pub use coverage::Coverage;
pub(crate) use failures::Failures;
pub(crate) use tally::{Span, Tally};
pub(crate) use tools::Tools;

use crate::error::Place;
use crate::event::rules::{self, NO_EVENTS};
use crate::event::{Batch, Events};
use crate::{Error, Event, Result, Status, Summary};

/// The running state of an analysis. Its memory grows with the distinct tools, not with the events.
///
/// After an error other than [`record`](Self::record) refusing an invalid event, a fold holds part
/// of what it was given, and should be dropped.
pub struct Fold {
    pub(crate) tools: Tools,
    pub(crate) total: Tally,
    pub(crate) span: Span,
    pub(crate) failures: Failures,
    pub(crate) coverage: Coverage,
    /// For `record`, which takes the same road as a file's events.
    single: Batch,
}

impl Fold {
    /// An empty fold that keeps what a summary needs.
    pub fn new() -> Self {
        Self {
            tools: Tools::default(),
            total: Tally::default(),
            span: Span::EMPTY,
            failures: Failures::new(),
            coverage: Coverage::default(),
            single: Batch::default(),
        }
    }

    /// Lists only the first `count` failures. No count changes.
    #[must_use]
    pub fn max_errors(mut self, count: u64) -> Self {
        self.failures.shorten(count);
        self
    }

    /// Adds an event of your own, under the same rules and limits as one in a file.
    pub fn record(&mut self, event: &Event<'_>) -> Result<()> {
        let event = rules::check(*event, self.total.calls)?;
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

    /// Ends the fold. A trace without events is an error.
    pub fn into_summary(self) -> Result<Summary> {
        if self.total.calls == 0 {
            return Err(Error::invalid(NO_EVENTS));
        }
        Ok(Summary::new(self))
    }

    pub(crate) fn record_all(&mut self, events: Events<'_>) -> Result<()> {
        const UNKNOWN: usize = usize::MAX;
        let Events { batch, rows, .. } = events;
        // A tool gets its slot at its first row, since the batch may name others that are not used.
        let mut slots = vec![UNKNOWN; batch.tool_count()];
        let (mut total, mut span) = (self.total, self.span);
        for row in rows {
            let index = total.calls;
            let extras = batch.extras(row);
            let failed = extras.is_some_and(|extras| extras.status == Status::Error);
            let call = Tally { errors: failed.into(), ..Tally::of(row) };
            total.checked_merge(&call)?;
            span.merge(Span::of(row));
            let slot = &mut slots[row.tool as usize];
            if *slot == UNKNOWN {
                *slot = self.tools.slot(batch.tool(row))?;
            }
            self.tools.tally_mut(*slot).merge(&call);
            if failed {
                self.failures.record(index, *slot, extras.and_then(|extras| extras.error))?;
            }
        }
        (self.total, self.span) = (total, span);
        Ok(())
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
