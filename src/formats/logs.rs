//! Agents' own logs.
//!
//! ```text
//!  cutter ─► extract ─────────► apply ──────────► copies ──────────► settled ─► batches
//!  records   facts: any thread  log: one file,    all files,         calls and turns:
//!                               in order          in order           any thread
//! ```
//!
//! To add a format, implement [`LogFormat`] in a file of its own, and give it a line in the registry.

use super::extract::{Confidence, Extracted, LogFormat, Traits};
use super::framing::Guard;
use super::ledger::Log;
use super::{Format, Settings, framing};
use crate::error::{Place, Result};
use crate::input::Stream;
use crate::json::TopLevel;
use crate::pool::Pool;

/// Takes some whole runs of a log that is still being read.
pub type TakeRuns<'a> = &'a mut dyn FnMut(Log) -> Result<()>;

type Read =
    fn(&mut Stream<'_>, &Pool, &Settings, Option<Guard>, &mut Log, TakeRuns<'_>) -> Result<()>;

/// A [`LogFormat`], as a value that can stand in a list.
pub struct LogKind {
    pub format: Format,
    pub traits: Traits,
    pub sniff: fn(&TopLevel<'_>) -> Option<Confidence>,
    read: Read,
}

impl LogKind {
    pub const fn of<F: LogFormat>(format: Format) -> Self {
        Self { format, traits: F::TRAITS, sniff: F::sniff, read: read::<F> }
    }

    pub fn read(
        &'static self,
        mut stream: Stream<'_>,
        pool: &Pool,
        settings: &Settings,
        guard: Option<Guard>,
        take_runs: TakeRuns<'_>,
    ) -> Result<Log> {
        let (heading, wanted) = (settings.heading(self.format), settings.wanted.clone());
        let mut log = Log::new(self.format, self.traits.has_nested_copies, heading, wanted);
        let finish = |log: Log| log.finish(&settings.beside);
        (self.read)(&mut stream, pool, settings, guard, &mut log, &mut |runs| {
            take_runs(finish(runs)?)
        })?;
        finish(log)
    }
}

fn read<F: LogFormat>(
    stream: &mut Stream<'_>,
    pool: &Pool,
    settings: &Settings,
    guard: Option<Guard>,
    log: &mut Log,
    take_runs: TakeRuns<'_>,
) -> Result<()> {
    let mut format = F::default();
    let mut take = |extracted: &mut Extracted<F::Fact>, origin: Place| {
        log.count_skipped(extracted.skipped_records, extracted.skipped_bytes);
        (extracted.skipped_records, extracted.skipped_bytes) = (0, 0);
        for (fact, place) in extracted.facts.drain(..) {
            format.apply(fact, Place { line: origin.line + place.line, ..place }, log);
        }
        log.take_finished_runs().try_for_each(&mut *take_runs)
    };
    let bytes = framing::read::<F>(stream, pool, settings, guard, &mut take)?;
    log.count_bytes(bytes);
    format.finish(log);
    log.take_finished_runs().try_for_each(take_runs)
}
