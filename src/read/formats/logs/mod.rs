//! Reads one log, of any format but our own.
//!
//! ```text
//!  framing ─► extract ──────────► apply ────────────► finish ──────────► the ledger
//!  records    facts: any thread   a log: in order     a part: any thread
//! ```
//!
//! A long file becomes several logs, wherever its format allows a cut. Evaluations' runs have nothing to
//! do with each other, so workers apply them too, a few at a time.
//!
//! To add a format, implement [`LogFormat`] in a file of its own, name it in `format.rs`, and give it
//! a line in the registry.

mod cuts;
mod jobs;
mod runs;
#[cfg(feature = "parquet")]
mod table;

use cuts::Cuts;
use jobs::Jobs;
pub use jobs::{LogJob, TakeJobs};
use runs::RunJobs;
#[cfg(feature = "parquet")]
pub use table::LogTable;

use super::extract::{Confidence, Extracted, LogFormat, Traits};
use super::framing::{self, Guard};
use super::pairing::Log;
use super::settings::Settings;
use crate::error::{Place, Result};
use crate::read::ledger::RunKind;
use crate::scan::input::Stream;
use crate::scan::json::TopLevel;
use crate::scan::pool::Pool;
use crate::table::Format;

pub enum LogInput<'a> {
    Text(Stream<'a>),
    #[cfg(feature = "parquet")]
    Table(LogTable),
}

type Read = fn(LogInput<'_>, &Pool, &Settings, Option<Guard>, Log, TakeJobs<'_>) -> Result<()>;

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

    /// Gives `take` a job for each part of the file, in order.
    pub fn read(
        &self,
        input: LogInput<'_>,
        pool: &Pool,
        settings: &Settings,
        guard: Option<Guard>,
        take: TakeJobs<'_>,
    ) -> Result<()> {
        (self.read)(input, pool, settings, guard, self.new_log(settings), take)
    }

    pub fn new_log(&self, settings: &Settings) -> Log {
        let may_ask_approval = self.traits.runs == RunKind::Session && self.traits.may_ask_approval;
        Log::new(settings, self.format, self.family(), self.traits.runs, may_ask_approval)
    }

    /// Returns the format of the transcripts that share ids with this one, which is mostly itself.
    pub fn family(&self) -> Format {
        self.traits.stream_of.unwrap_or(self.format)
    }
}

fn read<F: LogFormat>(
    input: LogInput<'_>,
    pool: &Pool,
    settings: &Settings,
    guard: Option<Guard>,
    log: Log,
    take: TakeJobs<'_>,
) -> Result<()> {
    if matches!(F::TRAITS.runs, RunKind::Attempt) {
        read_into(input, pool, settings, guard, RunJobs::<F>::new(log, take))
    } else {
        read_into(
            input,
            pool,
            settings,
            guard,
            Cuts::<F>::new(log, settings.tuning.part_bytes, take),
        )
    }
}

fn read_into<F: LogFormat>(
    input: LogInput<'_>,
    pool: &Pool,
    settings: &Settings,
    guard: Option<Guard>,
    mut jobs: impl Jobs<F>,
) -> Result<()> {
    let (mut has_begun, mut last) = (false, None);
    let mut take = |extracted: &mut Extracted<F::Fact>, origin: Place| {
        if let Some(previous) = extracted.previous.take()
            && !std::mem::replace(&mut has_begun, true)
        {
            jobs.log().note_previous(previous);
        }
        last = extracted.last.take().or(last);
        jobs.log().count_skipped(extracted.skipped_records, extracted.skipped_bytes);
        (extracted.skipped_records, extracted.skipped_bytes) = (0, 0);
        jobs.add(&mut extracted.facts, origin)
    };
    let bytes = match input {
        LogInput::Text(mut stream) => {
            framing::read::<F>(&mut stream, pool, settings, guard, &mut take)?
        }
        #[cfg(feature = "parquet")]
        LogInput::Table(table) => table.read::<F>(pool, &settings.wanted, guard, &mut take)?,
    };
    jobs.log().count_bytes(bytes);
    if let Some(last) = last {
        jobs.log().note_last(last);
    }
    jobs.finish()
}
