//! Where a reader's events go.

use std::io;

use crate::error::{Error, ErrorKind, Result};
use crate::fold::Fold;
use crate::model::rules::Wanted;
use crate::model::{Event, Events};

pub trait Destination {
    fn begin_file(&mut self, _name: &str) {}

    fn wanted(&self) -> Wanted;

    fn record_all(&mut self, events: Events<'_>) -> Result<()>;

    fn end_file(&mut self) {}

    /// How many failures of a snapshot are worth loading.
    fn failures_wanted(&self) -> u64;

    fn merge(&mut self, snapshot: Fold) -> Result<()>;
}

impl Destination for Fold {
    fn wanted(&self) -> Wanted {
        if self.detail.is_some() { Wanted::ForReport } else { Wanted::ForSummary }
    }

    fn begin_file(&mut self, name: &str) {
        if let Some(detail) = &mut self.detail {
            detail.begin_file(name, &self.total);
        }
    }

    fn record_all(&mut self, events: Events<'_>) -> Result<()> {
        Fold::record_all(self, events)
    }

    fn end_file(&mut self) {
        Fold::end_file(self);
    }

    fn failures_wanted(&self) -> u64 {
        self.max_errors
    }

    fn merge(&mut self, snapshot: Fold) -> Result<()> {
        Fold::merge(self, snapshot)
    }
}

pub struct ForEach<F>(pub F);

impl<F: FnMut(&Event<'_>) -> io::Result<()>> Destination for ForEach<F> {
    fn wanted(&self) -> Wanted {
        Wanted::All
    }

    fn record_all(&mut self, events: Events<'_>) -> Result<()> {
        events
            .rows
            .iter()
            .try_for_each(|row| self.0(&events.batch.event(row)))
            .map_err(Error::writing)
    }

    fn failures_wanted(&self) -> u64 {
        0
    }

    fn merge(&mut self, _: Fold) -> Result<()> {
        Err(Error::new(
            ErrorKind::Unsupported,
            "a snapshot holds counts, not events; read the trace that it was made from",
        ))
    }
}
