//! From inputs to a fold.

use std::num::NonZeroUsize;

use crate::event::rules::NO_EVENTS;
use crate::formats::events::{self, Settings};
use crate::input::Entry;
use crate::tuning::Tuning;
use crate::{Coverage, Error, Fold, Format, Input, Progress, Result};

/// Reads inputs as one trace. The result is the same at any number of threads.
#[derive(Clone, Debug)]
pub struct Reader {
    settings: Settings,
    progress: Progress,
}

/// What a [`Reader`] has to say beside the events.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Reading {
    /// What was read, and what in it did not become an event.
    pub coverage: Coverage,
    /// The first few things that leniency repaired or skipped.
    pub tolerated: Vec<Error>,
}

impl Reader {
    /// A strict reader that uses all available cores.
    pub fn new() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let settings = Settings { threads, lenient: false, tuning: Tuning::default() };
        Self { settings, progress: Progress::default() }
    }

    /// Uses this many threads, the calling one included.
    #[must_use]
    pub fn threads(mut self, threads: NonZeroUsize) -> Self {
        self.settings.threads = threads.get();
        self
    }

    /// Repairs or skips invalid events and broken lines, and keeps what a cut-off file has.
    #[must_use]
    pub fn lenient(mut self, lenient: bool) -> Self {
        self.settings.lenient = lenient;
        self
    }

    /// Reports to `progress`, and stops when it is cancelled.
    #[must_use]
    pub fn progress(mut self, progress: Progress) -> Self {
        self.progress = progress;
        self
    }

    /// Chooses the route, for tests.
    #[cfg(feature = "tuning")]
    #[must_use]
    pub fn tuning(mut self, tuning: Tuning) -> Self {
        self.settings.tuning = tuning;
        self
    }

    /// Reads `inputs`, in order, into `fold`.
    pub fn fold<'a>(
        &self,
        inputs: impl IntoIterator<Item = Input<'a>>,
        fold: &mut Fold,
    ) -> Result<Reading> {
        let entries = Entry::list(inputs, None)?;
        entries.iter().for_each(|entry| self.progress.expect(entry.len));
        let mut reading = Reading::default();
        let mut empty = None;
        for entry in entries {
            let name = entry.name().to_owned();
            let outcome = entry
                .open(&self.progress)
                .and_then(|stream| {
                    events::read(stream, self.settings, &mut |events| fold.record_all(events))
                })
                .map_err(|error| error.in_file(&name))?;
            reading.coverage.merge(&Coverage {
                skipped_records: outcome.tolerated.skipped,
                repaired_events: outcome.tolerated.repaired,
                ..Coverage::of_file(Format::Events, outcome.bytes)
            });
            reading
                .tolerated
                .extend(outcome.tolerated.examples.into_iter().map(|note| note.in_file(&name)));
            empty.get_or_insert_with(|| {
                let error = outcome.first_array.map(|place| Error::invalid(NO_EVENTS).at(place));
                error.unwrap_or_else(Format::unknown).in_file(&name)
            });
        }
        fold.coverage.merge(&reading.coverage);
        empty.filter(|_| fold.total.calls == 0).map_or(Ok(reading), Err)
    }
}

impl Default for Reader {
    fn default() -> Self {
        Self::new()
    }
}
