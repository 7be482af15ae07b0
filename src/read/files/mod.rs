//! From inputs to a sink: lists the files, tells their formats, and reads them as one trace.

mod ahead;
mod archives;
mod beside;
mod companions;
mod each_file;
mod file;
mod harbor;
mod intake;
mod local;
mod mapped_fields;
mod narrow;
mod notes;
mod old_opencode;
mod outcome;
mod own_tables;
mod pages;
mod pass;
mod records;
mod role;
mod schedule;
mod side_logs;
mod stamps;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

pub use local::LocalLogs;
pub use role::{Role, is_archive, open_snapshot};

use crate::error::Error;
use crate::scan::input::Progress;
use crate::scan::pool;
use crate::scan::tuning::Tuning;
use crate::table::filter::Filter;
use crate::table::{Coverage, Format, Mapping, Table};

/// Reads inputs, in the order given, as one trace. The result is the same at any number of threads.
#[derive(Clone, Debug)]
pub struct Reader {
    threads: usize,
    lenient: bool,
    pub(crate) tuning: Tuning,
    pub(crate) format: Option<Format>,
    pub(crate) mapping: Option<Arc<Mapping>>,
    pub(crate) filter: Filter,
    /// The one session that the filter keeps, if that is the last of its input.
    pub(crate) last_session: Option<String>,
    pub(crate) progress: Progress,
    /// Canonical folders that links in a folder must not lead out of.
    pub(crate) roots: Option<Vec<PathBuf>>,
}

/// What a [`Reader`] has to say beside the events.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Reading {
    /// What was read, and what in it did not become an event.
    pub coverage: Coverage,
    /// The first few things that leniency repaired or skipped.
    pub tolerated: Vec<Error>,
    /// What else the user should hear, in words, such as that no call had a key of the filter.
    pub caveats: Vec<String>,
    /// The first key of the user's own that nothing in the input has.
    pub(crate) unknown_key: Option<String>,
    pub(crate) has_snapshots: bool,
    /// The lowest table to which one of the filter's causes belongs.
    pub(crate) table_of_causes: Table,
}

impl Reader {
    /// A strict reader that tells formats by their content and uses all available cores.
    pub fn new() -> Self {
        Self {
            threads: pool::available_threads(),
            lenient: false,
            tuning: Tuning::default(),
            format: None,
            mapping: None,
            filter: Filter::default(),
            last_session: None,
            progress: Progress::default(),
            roots: None,
        }
    }

    /// Uses this many threads, the calling one included.
    #[must_use]
    pub fn threads(mut self, threads: NonZeroUsize) -> Self {
        self.threads = threads.get();
        self
    }

    /// Repairs or skips invalid events and broken lines, and keeps what a cut-off file has.
    #[must_use]
    pub fn lenient(mut self, lenient: bool) -> Self {
        self.lenient = lenient;
        self
    }
}

/// For this package's own tests.
#[cfg(feature = "tuning")]
impl Reader {
    /// How far all its readings have come.
    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// Reads every input as this format.
    #[must_use]
    pub fn format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Chooses the route.
    #[must_use]
    pub fn tuning(mut self, tuning: Tuning) -> Self {
        self.tuning = tuning;
        self
    }
}

impl Default for Reader {
    fn default() -> Self {
        Self::new()
    }
}
