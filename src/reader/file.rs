//! Reads one file, on whichever thread has been given it.

use super::Reader;
use super::destination::Destination;
use crate::error::{Error, ErrorKind, Result};
use crate::filter::Filter;
use crate::fold::Fold;
use crate::formats::detect::{Detected, detect};
use crate::formats::logs::Log;
use crate::formats::{Coverage, Format, Origin, Settings, events};
use crate::input::{Entry, Stream};
use crate::model::Events;
use crate::model::rules::NO_EVENTS;
use crate::pool::Pool;
use crate::snapshot;

const MAX_TOLERATED_EXAMPLES: usize = 6;

pub enum Content {
    /// Whatever events it had have gone to the destination.
    Done(Notes),
    /// Its calls must wait until the copies among them are known.
    Log(Box<Log>),
    Snapshot(Box<Fold>),
}

/// What there is to say about some files, beside their events.
#[derive(Default)]
pub struct Notes {
    pub coverage: Coverage,
    pub tolerated: Vec<Error>,
    /// Before any filter.
    pub has_events: bool,
    /// The error to give if the whole trace turns out to have none.
    pub why_empty: Option<Error>,
}

impl Notes {
    pub fn merge(&mut self, later: Self) {
        self.coverage.merge(&later.coverage);
        self.tolerated.extend(later.tolerated);
        self.tolerated.truncate(MAX_TOLERATED_EXAMPLES);
        self.has_events |= later.has_events;
        self.why_empty = self.why_empty.take().or(later.why_empty);
    }

    pub fn record(&mut self, Events { batch, rows, .. }: &Events<'_>, filter: &Filter) {
        self.has_events |= !rows.is_empty();
        if !filter.keeps_time(None) {
            let undated = rows.iter().filter(|row| batch.start_and_failure(row).is_none());
            self.coverage.undated_calls += undated.count() as u64;
        }
    }
}

impl Reader {
    pub(super) fn settings(&self, destination: &dyn Destination) -> Settings {
        let Self { lenient, tuning, .. } = *self;
        Settings { lenient, tuning, wanted: destination.wanted(), prepare: destination.prepare() }
    }

    pub(super) fn read_file(
        &self,
        entry: &Entry,
        mut stream: Stream<'_>,
        pool: &Pool,
        destination: &mut dyn Destination,
    ) -> Result<Content> {
        match detect(&mut stream, self.format, self.lenient) {
            Detected::Log(kind) => {
                let log =
                    kind.read(stream, pool, &self.settings(destination), self.format.is_some())?;
                Ok(Content::Log(Box::new(log)))
            }
            Detected::Snapshot if !self.filter.keeps_all() => {
                let message = "a filter needs the events, and a snapshot holds only counts; filter the trace instead";
                Err(Error::new(ErrorKind::Unsupported, message))
            }
            Detected::Snapshot => {
                let snapshot = snapshot::load(stream, destination.fold()?.max_errors)?;
                Ok(Content::Snapshot(Box::new(snapshot)))
            }
            // A failed `agenttrace snapshot > part.snap` leaves an empty file, which must not pass for an empty trace.
            Detected::Undecided if entry.has_snapshot_name() => {
                stream.check().map_err(Error::reading)?;
                Err(Error::invalid("the snapshot is cut short or corrupted: it has no header"))
            }
            Detected::Undecided | Detected::Unreadable(_) if entry.is_found => {
                stream.check().map_err(Error::reading)?;
                let coverage = Coverage { skipped_files: 1, ..Coverage::default() };
                Ok(Content::Done(Notes { coverage, ..Notes::default() }))
            }
            Detected::Unreadable(reason) => Err(Error::new(ErrorKind::Unsupported, reason)),
            Detected::Events | Detected::Undecided => {
                self.read_events(&entry.name, stream, pool, destination).map(Content::Done)
            }
        }
    }

    fn read_events(
        &self,
        name: &str,
        mut stream: Stream<'_>,
        pool: &Pool,
        destination: &mut dyn Destination,
    ) -> Result<Notes> {
        let (mut notes, settings) = (Notes::default(), self.settings(destination));
        destination.begin_file(name)?;
        let mut sink = |events: Events<'_>| {
            notes.record(&events, &self.filter);
            destination.record(events)
        };
        let events::Outcome { bytes, tolerated, first_array } =
            events::read(Origin::of(&mut stream), pool, &settings, &mut sink)?;
        destination.end_file();
        notes.coverage.merge(&Coverage {
            skipped_records: tolerated.skipped,
            repaired_events: tolerated.repaired,
            ..Coverage::of_file(Format::Events, bytes)
        });
        notes.tolerated.extend(tolerated.examples.into_iter().map(|example| example.in_file(name)));
        notes.why_empty = (!notes.has_events).then(|| {
            first_array
                .map_or_else(Format::unknown, |place| Error::invalid(NO_EVENTS).at(place))
                .in_file(name)
        });
        Ok(notes)
    }
}
