//! Agents' own logs.
//!
//! ```text
//!  cutter ─► extract ─────────► apply ──────────► copies ──────────► settled ─► batches
//!  records   facts: any thread  log: one file,    all files,         calls and turns:
//!                               in order          in order           any thread
//! ```
//!
//! To add a format, implement [`LogFormat`] in a file of its own, and give it a line in the registry.

use super::extract::{Confidence, LogFormat, Traits};
use super::format_guard::FormatGuard;
use super::ledger::Log;
use super::{Format, Settings, framing};
use crate::error::Result;
use crate::input::Stream;
use crate::json::TopLevel;
use crate::pool::Pool;

/// Takes some whole runs of a log that is still being read.
pub type TakeRuns<'a> = &'a mut dyn FnMut(Log) -> Result<()>;

type Read =
    fn(&mut Stream<'_>, &Pool, &Settings, FormatGuard, &mut Log, TakeRuns<'_>) -> Result<()>;

/// A [`LogFormat`], as a value that can stand in a list.
pub struct LogKind {
    pub format: Format,
    pub traits: Traits,
    pub sniff: fn(&TopLevel<'_>) -> Option<Confidence>,
    read: Read,
}

impl LogKind {
    pub const fn of<F: LogFormat>(format: Format) -> Self {
        Self { format, traits: F::TRAITS, sniff: F::sniff, read: framing::read::<F> }
    }

    /// `is_named` says that the user chose the format.
    pub fn read(
        &'static self,
        mut stream: Stream<'_>,
        pool: &Pool,
        settings: &Settings,
        is_named: bool,
        take_runs: TakeRuns<'_>,
    ) -> Result<Log> {
        let guard = if is_named { FormatGuard::Unchecked } else { FormatGuard::Only(self.format) };
        let (heading, wanted) = (settings.heading(self.format), settings.wanted.clone());
        let mut log = Log::new(self.format, self.traits.has_nested_copies, heading, wanted);
        let finish = |log: Log| log.finish(&settings.beside);
        (self.read)(&mut stream, pool, settings, guard, &mut log, &mut |runs| {
            take_runs(finish(runs)?)
        })?;
        finish(log)
    }
}
