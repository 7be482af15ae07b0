//! Reads one file, on whichever thread has been given it.

use std::io;

use super::destination::Destination;
use super::{Reader, beside};
use crate::error::{Error, ErrorKind, Result};
use crate::filter::Filter;
use crate::fold::Fold;
use crate::formats::detect::{Detected, detect};
use crate::formats::ledger::{Log, Part, Seen};
use crate::formats::logs::TakeRuns;
use crate::formats::{
    Beside, Coverage, Format, Origin, Settings, events, format_guard, suggestion,
};
use crate::input::{Entry, OpenReader, Stream};
use crate::model::rules::NO_EVENTS;
use crate::model::{Events, Sink, Subject, Zone};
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

impl Content {
    pub fn skipped(entry: &Entry, reason: &str) -> Self {
        Self::Done(Notes {
            coverage: Coverage::of_skipped(&entry.name, reason),
            ..Notes::default()
        })
    }
}

/// What there is to say about some files, beside their events.
#[derive(Default)]
pub struct Notes {
    pub coverage: Coverage,
    pub tolerated: Vec<Error>,
    /// Before any filter.
    pub has_events: bool,
    /// A bit for each of the filter's [keys](Filter::part_keys) that some call had.
    pub keys_found: u32,
    /// The error to give if the whole trace turns out to have none.
    pub why_empty: Option<Error>,
}

impl Notes {
    pub fn merge(&mut self, later: Self) {
        self.coverage.merge(&later.coverage);
        self.tolerated.extend(later.tolerated);
        self.tolerated.truncate(MAX_TOLERATED_EXAMPLES);
        self.has_events |= later.has_events;
        self.keys_found |= later.keys_found;
        self.why_empty = self.why_empty.take().or(later.why_empty);
    }

    pub fn record(&mut self, Events { batch, rows, .. }: &Events<'_>, filter: &Filter) {
        self.has_events |= !rows.is_empty();
        if !filter.keeps_time(None) {
            let undated = rows.iter().filter(|row| batch.start_and_failure(row).is_none());
            self.coverage.undated_calls += undated.count() as u64;
        }
        for (index, key) in filter.part_keys().enumerate() {
            let has_it =
                |row| key.value(Subject::of_call(batch, row), batch, &Zone::default()).is_some();
            if self.keys_found >> index & 1 == 0 && rows.iter().any(has_it) {
                self.keys_found |= 1 << index;
            }
        }
        let mut keeps = filter.test(batch);
        for turn in batch.turns.iter().filter(|turn| !turn.is_attributed && keeps(turn.subject())) {
            let Coverage {
                unattributed_input_tokens: input,
                unattributed_output_tokens: output,
                ..
            } = &mut self.coverage;
            *input = input.saturating_add(turn.usage.input_tokens);
            *output = output.saturating_add(turn.usage.output_tokens);
        }
    }
}

impl Reader {
    pub(super) fn settings(&self, entry: &Entry, destination: &dyn Destination) -> Settings {
        let Self { lenient, tuning, .. } = *self;
        let (mut wanted, prepare) = (destination.wanted(), destination.prepare());
        self.mapping.iter().for_each(|mapping| wanted = wanted.mapped(mapping.clone()));
        Settings {
            beside: Beside::default(),
            file: entry.name.as_str().into(),
            lenient,
            tuning,
            wanted,
            prepare,
        }
    }

    pub(super) fn read_file(
        &self,
        entry: &Entry,
        mut stream: Stream<'_>,
        pool: &Pool,
        destination: &mut dyn Destination,
    ) -> Result<Content> {
        let settings = self.settings(entry, destination);
        let mut detected = self.detect(entry, &mut stream, &settings);
        if let Detected::Binary(binary) = detected {
            let detect = |json: &mut Stream<'_>| detect(json, self.format, &settings, || None);
            (stream, detected) = binary.open(stream, entry.path(), pool, &settings, detect)?;
        }
        match detected {
            Detected::Binary(_) => Err(Format::unknown()),
            Detected::Log(kind) => {
                let roots = self.roots.as_deref();
                let beside =
                    settings.wanted.parts.first().map(|_| beside::read(entry, kind, roots));
                let settings = Settings { beside: beside.unwrap_or_default(), ..settings };
                let guard = format_guard::guard(kind.format, self.format.is_some());
                let read =
                    |take_runs: TakeRuns<'_>| kind.read(stream, pool, &settings, guard, take_runs);
                match kind.traits.is_of_runs {
                    true => self.read_runs(&entry.name, read, destination).map(Content::Done),
                    false => read(&mut |_| Ok(())).map(|log| Content::Log(Box::new(log))),
                }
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
            Detected::Undecided(_) if entry.has_snapshot_name() => {
                stream.check().map_err(Error::reading)?;
                Err(Error::invalid("the snapshot is cut short or corrupted: it has no header"))
            }
            Detected::Undecided(reason) | Detected::Unreadable(reason)
                if entry.folder.is_some() =>
            {
                stream.check().map_err(Error::reading)?;
                Ok(Content::skipped(entry, reason))
            }
            Detected::Unreadable(reason) => Err(Error::new(ErrorKind::Unsupported, reason)),
            detected @ (Detected::Events { .. } | Detected::Undecided(_)) => {
                let has_events_field =
                    matches!(detected, Detected::Events { has_events_field: true });
                let is_unknown =
                    matches!(detected, Detected::Undecided(_)) && self.mapping.is_none();
                let hint = is_unknown.then(|| suggestion::for_mapping(stream.prefix(0))).flatten();
                let read = |sink: Sink<'_>| {
                    events::read(Origin::of(&mut stream), pool, &settings, has_events_field, sink)
                };
                let notes = self.read_events(&entry.name, read, destination);
                notes.map(Content::Done).map_err(|error| error.with_hint(hint))
            }
        }
    }

    pub(super) fn detect(
        &self,
        entry: &Entry,
        stream: &mut Stream<'_>,
        settings: &Settings,
    ) -> Detected {
        let again = self.progress.child();
        let reopen =
            || entry.is_file().then(|| entry.open(None, &again, &Pool::THIS_THREAD).ok())?;
        let detected = detect(stream, self.format, settings, reopen);
        again.retract();
        detected
    }

    /// Opens a file. One that was found in a live folder may have gone, and a lenient reader also
    /// passes over one that cannot be read. That must be known before any of its events count, so
    /// it decompresses the file once in advance.
    pub(super) fn open_or_skip<'a>(
        &self,
        entry: &Entry,
        reader: Option<OpenReader<'a>>,
        pool: &Pool,
    ) -> Result<Result<Stream<'a>, Content>> {
        let opened = entry.open(reader, &self.progress, pool).and_then(|mut stream| {
            if self.lenient && entry.folder.is_some() && !stream.is_plain_file() {
                let trial = self.progress.child();
                let read = entry.open(None, &trial, pool).and_then(|mut stream| {
                    io::copy(&mut stream, &mut io::sink()).map_err(Error::reading)
                });
                trial.retract();
                read?;
            }
            Ok(stream)
        });
        match opened {
            Ok(stream) => Ok(Ok(stream)),
            Err(error) => match error.io_error().filter(|_| entry.folder.is_some()) {
                Some(cause) if cause.kind() == io::ErrorKind::NotFound => {
                    Ok(Err(Content::skipped(entry, &cause.to_string())))
                }
                Some(_) if self.lenient => Ok(Err(Content::skipped(entry, error.message()))),
                Some(_) => Err(error.with_remedy("skip this file")),
                None => Err(error),
            },
        }
    }

    /// Runs have no copies, so they need not wait for their file's turn, nor for its end.
    fn read_runs(
        &self,
        name: &str,
        read: impl FnOnce(TakeRuns<'_>) -> Result<Log>,
        destination: &mut dyn Destination,
    ) -> Result<Notes> {
        let mut notes = Notes::default();
        destination.begin_file(name)?;
        let mut take_runs = |log| {
            let mut seen = Seen::default();
            let settled = seen.settle(log, true);
            notes.coverage.merge(settled.coverage());
            notes.coverage.unanswered_calls += seen.unanswered_calls();
            (0..settled.part_sizes().len()).try_for_each(|number| {
                let Part { batch, places } = settled.part(number)?;
                let locate = &mut |mark| places[mark as usize];
                let events = Events { batch: &batch, rows: &batch.rows, prepared: None, locate };
                notes.record(&events, &self.filter);
                destination.record(events)
            })
        };
        read(&mut take_runs).and_then(&mut take_runs)?;
        destination.end_file();
        Ok(notes)
    }

    fn read_events(
        &self,
        name: &str,
        read: impl FnOnce(Sink<'_>) -> Result<events::Outcome>,
        destination: &mut dyn Destination,
    ) -> Result<Notes> {
        let mut notes = Notes::default();
        destination.begin_file(name)?;
        let mut sink = |events: Events<'_>| {
            notes.record(&events, &self.filter);
            destination.record(events)
        };
        let events::Outcome { bytes, tolerated, first_array } = read(&mut sink)?;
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
