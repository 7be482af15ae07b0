//! Where batches go. This is all that reading knows of querying.

use std::any::Any;
use std::io::Read;
use std::sync::Arc;

use super::batch::{Events, Prepare};
use super::coverage::Coverage;
use super::wanted::Wanted;
use crate::error::{Error, ErrorKind, Result};

pub trait Sink {
    fn wanted(&self) -> Wanted;

    /// What `record` would like other threads to have done.
    fn prepare(&self) -> Option<Prepare> {
        None
    }

    fn begin_file(&mut self, _name: &str) -> Result<()> {
        Ok(())
    }

    fn record(&mut self, events: Events<'_>) -> Result<()>;

    fn end_file(&mut self) {}

    /// The sink itself, if it can take sums in place of rows.
    fn mergeable(&mut self) -> Result<&mut dyn Mergeable> {
        let message = "a snapshot holds counts, not events; read the trace that it was made from";
        Err(Error::new(ErrorKind::Unsupported, message))
    }
}

/// A sink of sums. Other threads can read whole files into forks of it, and it can take up snapshots.
pub trait Mergeable: Sink + Any + Send {
    /// An empty sink like this one, for files that come later in the trace.
    fn fork(&self) -> Box<dyn Mergeable>;

    /// Whether it is far from every cap, and costs little memory.
    fn is_small(&self) -> bool;

    /// Whether appending a small fork gives what reading its files here would, errors included.
    fn merges_exactly(&self, fork: &dyn Mergeable) -> bool;

    fn load(&self, snapshot: &mut dyn Read, name: &Arc<str>) -> Result<Snapshot>;

    /// Adds a fork, or the sums of a snapshot, as if they followed what it has.
    fn append(&mut self, later: Box<dyn Mergeable>) -> Result<()>;
}

pub struct Snapshot {
    pub sums: Box<dyn Mergeable>,
    pub coverage: Coverage,
    pub has_calls: bool,
    /// Whether it has a turn or a run.
    pub has_others: bool,
}

/// A sink that is no more than a function.
pub struct Each<F>(pub Wanted, pub F);

impl<F: FnMut(Events<'_>) -> Result<()>> Sink for Each<F> {
    fn wanted(&self) -> Wanted {
        self.0.clone()
    }

    fn record(&mut self, events: Events<'_>) -> Result<()> {
        (self.1)(events)
    }
}
