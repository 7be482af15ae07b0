//! Reads one log, of any format but our own.
//!
//! ```text
//!  framing ─► extract ──────────► apply ────────────► settle ───────────► batches
//!  records    facts: any thread   a log: one file,    copies: all files,  calls and turns:
//!                                 in order            in order            any thread
//! ```
//!
//! Evaluations' runs have no copies, so workers apply and settle them too, a few at a time.
//!
//! To add a format, implement [`LogFormat`] in a file of its own, name it in `format.rs`, and give it
//! a line in the registry.

mod runs;
#[cfg(feature = "parquet")]
mod table;

use runs::RunJobs;
pub use runs::{Runs, TakeRuns};
#[cfg(feature = "parquet")]
pub use table::LogTable;

use super::extract::{Confidence, Extracted, LogFormat, Traits};
use super::format::Format;
use super::framing::{self, Guard};
use super::ledger::Log;
use super::settings::Settings;
use crate::error::{Place, Result};
use crate::input::Stream;
use crate::json::TopLevel;
use crate::pool::Pool;

pub enum LogInput<'a> {
    Text(Stream<'a>),
    #[cfg(feature = "parquet")]
    Table(LogTable),
}

type Read = fn(LogInput<'_>, &Pool, &Settings, Option<Guard>, &mut Log, TakeRuns<'_>) -> Result<()>;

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

    /// A format of runs gives those to `take_runs`, and its log then holds only the file's coverage.
    pub fn read(
        &self,
        input: LogInput<'_>,
        pool: &Pool,
        settings: &Settings,
        guard: Option<Guard>,
        take_runs: TakeRuns<'_>,
    ) -> Result<Log> {
        let (heading, wanted) = (settings.heading(self.format), settings.wanted.clone());
        let mut log = Log::new(self.format, self.traits.has_nested_copies, heading, wanted);
        if self.traits.is_of_agent {
            log.mark_as_agent();
            log.expect_approvals(self.traits.may_ask_approval);
        }
        (self.read)(input, pool, settings, guard, &mut log, take_runs)?;
        log.finish(&settings.beside)
    }
}

fn read<F: LogFormat>(
    input: LogInput<'_>,
    pool: &Pool,
    settings: &Settings,
    guard: Option<Guard>,
    log: &mut Log,
    take_runs: TakeRuns<'_>,
) -> Result<()> {
    let mut format = F::default();
    let mut runs =
        F::TRAITS.is_of_runs.then(|| RunJobs::<F>::new(log, &settings.beside, take_runs));
    let mut take = |extracted: &mut Extracted<F::Fact>, origin: Place| {
        log.count_skipped(extracted.skipped_records, extracted.skipped_bytes);
        (extracted.skipped_records, extracted.skipped_bytes) = (0, 0);
        for (fact, place) in extracted.facts.drain(..) {
            match &mut runs {
                Some(runs) => runs.add(fact, place.after(origin))?,
                None => {
                    log.move_to(place.after(origin));
                    format.apply(fact, place.after(origin), log);
                }
            }
        }
        Ok(())
    };
    let bytes = match input {
        LogInput::Text(mut stream) => {
            framing::read::<F>(&mut stream, pool, settings, guard, &mut take)?
        }
        #[cfg(feature = "parquet")]
        LogInput::Table(table) => table.read::<F>(pool, &settings.wanted, guard, &mut take)?,
    };
    log.count_bytes(bytes);
    match &mut runs {
        Some(runs) => runs.pass_on()?,
        None => format.finish(log),
    }
    Ok(())
}
