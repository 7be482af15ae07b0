//! Reads one file, on whichever thread has been given it.

use std::io;
use std::sync::Arc;

use super::intake::Intake;
use super::notes::Notes;
use super::{Reader, beside, companions, harbor, own_tables};
use crate::error::{Error, ErrorKind, Result};
use crate::read::archive;
use crate::read::formats::containers::{Binary, Opened};
use crate::read::formats::detect::{Detected, detect};
use crate::read::formats::logs::{LogInput, LogKind};
use crate::read::formats::pairing::Log;
use crate::read::formats::unknown::{self, UnknownInput};
use crate::read::formats::{Beside, Origin, Settings, events, format_guard};
use crate::read::ledger::{EventParts, Layout, RunKind, Source, TextStore, TextWriter};
use crate::scan::input::{Entry, OpenReader, Stream};
use crate::scan::pool::Pool;
use crate::scan::tuning::Tuning;
use crate::table::rules::NO_EVENTS;
use crate::table::{Coverage, Events, Format, OWN_FIELDS, Sink, Snapshot, TakeEvents, Wanted};

const UNFORESEEN_ARCHIVE: &str = "an archive among other inputs must be a file, and not on a pipe, so that what they share counts once";

pub enum Content {
    /// Whatever rows it had have gone to the sink or to the ledger.
    Done(Box<Notes>),
    Snapshot(Box<Snapshot>),
}

impl Content {
    pub fn skipped(entry: &Entry, reason: &str) -> Self {
        Self::Done(Box::new(Notes {
            coverage: Coverage::of_skipped(&entry.name, reason),
            ..Notes::default()
        }))
    }
}

impl Reader {
    pub(super) fn bare_settings(
        &self,
        entry: &Entry,
        mut wanted: Wanted,
        texts: Arc<TextStore>,
    ) -> Settings {
        let Self { lenient, tuning, .. } = *self;
        self.mapping.iter().for_each(|mapping| wanted = wanted.mapped(mapping.clone()));
        let (file, beside) = (entry.name.as_str().into(), Beside::default());
        Settings {
            file,
            file_number: entry.number,
            texts,
            beside,
            lenient,
            tuning,
            wanted,
            prepare: None,
        }
    }

    pub(super) fn read_file(
        &self,
        entry: &Entry,
        mut stream: Stream<'_>,
        pool: &Pool,
        sink: &mut dyn Sink,
        intake: &mut Intake<'_>,
    ) -> Result<Content> {
        let settings =
            self.bare_settings(entry, intake.terms.wanted.clone(), intake.terms.texts.clone());
        let mut detected = self.detect(entry, &mut stream, &settings);
        if let Detected::Binary(binary) = detected {
            if self.lenient
                && entry.folder.is_some()
                && let Err(error) = self.try_whole(entry, binary, pool, &settings)
            {
                return Ok(Content::skipped(entry, error.message()));
            }
            let detect = |json: &mut Stream<'_>| detect(json, self.format, &settings, || None);
            let progress = stream.progress.clone();
            match binary.open(stream, entry.path(), pool, &settings)? {
                Opened::Json(json) => {
                    stream = json;
                    detected = detect(&mut stream);
                }
                #[cfg(feature = "parquet")]
                Opened::Table(table)
                    if entry.folder.is_some() && own_tables::has_our_columns(table.columns()) =>
                {
                    return Ok(Content::skipped(entry, own_tables::REASON));
                }
                #[cfg(feature = "parquet")]
                Opened::Table(table) => {
                    let opening = table.lines(None, &Pool::THIS_THREAD)?;
                    let mut opening = Stream::of_json(opening, &progress);
                    detected = detect(&mut opening);
                    if matches!(detected, Detected::Undecided(_)) {
                        opening.check().map_err(Error::reading)?;
                    }
                    for search in settings.wanted.open_searches() {
                        table.columns().for_each(|name| search.offer(name));
                    }
                    let keys = detected.keys(&settings);
                    if let Detected::Log(kind) = detected {
                        let input = LogInput::Table(crate::read::formats::logs::LogTable {
                            table,
                            keys,
                            progress,
                        });
                        return self.read_log(entry, kind, input, pool, settings, intake);
                    }
                    stream = Stream::of_json(table.lines(keys.as_deref(), pool)?, &progress);
                }
                #[cfg(feature = "sqlite")]
                Opened::Log(format, lines) => {
                    let kind = format.log_kind().expect("it is in the registry");
                    (stream, detected) = (lines, Detected::Log(kind));
                }
                Opened::Unreadable(reason) => {
                    stream = Stream::of_json(io::empty(), &progress);
                    detected = Detected::Unreadable(reason);
                }
            }
        }
        if matches!(detected, Detected::Undecided(_))
            && let Some(log) = self.lone_trial(entry, &settings)
        {
            let notes = intake.take_jobs(pool, |take| take(Box::new(|| log.finish())))?;
            return Ok(Content::Done(Box::new(notes)));
        }
        match detected {
            Detected::Binary(_) => Err(unknown::nothing_read("it holds another binary file")),
            Detected::Log(kind) => {
                self.read_log(entry, kind, LogInput::Text(stream), pool, settings, intake)
            }
            Detected::Archive if !intake.terms.takes_archives => {
                Err(Error::new(ErrorKind::Unsupported, UNFORESEEN_ARCHIVE))
            }
            Detected::Archive => {
                let mut bytes = 0;
                let mut notes = intake.take_jobs(pool, |take| {
                    archive::load(stream, Source(entry.number), &settings, take)
                        .map(|len| bytes = len)
                })?;
                (notes.has_archive, notes.coverage.bytes) = (true, bytes);
                Ok(Content::Done(Box::new(notes)))
            }
            Detected::Snapshot if !self.filter.keeps_all() => {
                let message = "a filter needs the events, and a snapshot holds only counts; filter the trace instead";
                Err(Error::new(ErrorKind::Unsupported, message))
            }
            Detected::Snapshot => {
                let snapshot = sink.mergeable()?.load(&mut stream, &settings.file)?;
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
                if entry.path().is_some_and(companions::is_companion) {
                    return Ok(Content::Done(self.notes_on_companion(entry, &settings).into()));
                }
                Ok(Content::skipped(entry, reason))
            }
            Detected::Unreadable(reason) => Err(Error::new(ErrorKind::Unsupported, reason)),
            detected @ (Detected::Events { .. } | Detected::Undecided(_)) => {
                let settings = self.settings_for_events(entry, settings, sink, intake);
                let has_events_field =
                    matches!(detected, Detected::Events { has_events_field: true });
                let is_unknown = matches!(detected, Detected::Undecided(_))
                    && self.mapping.is_none()
                    && self.format.is_none();
                let unknown = if is_unknown { UnknownInput::of(stream.prefix(0)) } else { None };
                if unknown.is_some() {
                    // The input may only look so because it could not be read.
                    stream.check().map_err(Error::reading)?;
                }
                let explain = |error| match &unknown {
                    Some(unknown) => unknown.explain(error),
                    None => error,
                };
                let read = |take: TakeEvents<'_>| {
                    events::read(Origin::of(&mut stream), pool, &settings, has_events_field, take)
                };
                let mut notes = self.read_events(&settings, read, sink, intake).map_err(explain)?;
                notes.why_empty = notes.why_empty.map(explain);
                Ok(Content::Done(Box::new(notes)))
            }
        }
    }

    fn notes_on_companion(&self, entry: &Entry, settings: &Settings) -> Notes {
        // A trial's result that has a trajectory is a companion too, and has no totals of a job.
        let may_be_of_job =
            settings.wanted.turns && entry.path().is_some_and(harbor::is_lone_result);
        let check = || beside::check_job(entry, &settings.file, self.roots.as_deref());
        Notes { disagreements: may_be_of_job.then(check).unwrap_or_default(), ..Notes::default() }
    }

    /// Makes the log of a Harbor trial that has a result and no trajectory, if runs are wanted.
    fn lone_trial(&self, entry: &Entry, settings: &Settings) -> Option<Log> {
        (settings.wanted.turns && entry.path().is_some_and(harbor::is_lone_result)).then_some(())?;
        let kind = Format::Atif.log_kind().expect("it is in the registry");
        let beside = Some(beside::read(entry, kind, self.roots.as_deref()))
            .filter(|it| it.trial.is_some())?;
        let mut log = kind.new_log(&Settings { beside, ..settings.clone() });
        log.count_bytes(entry.len.unwrap_or(0));
        Some(log)
    }

    /// Reads all of a binary file for nothing, since damage must be known before any of its events
    /// count.
    fn try_whole(
        &self,
        entry: &Entry,
        binary: Binary,
        pool: &Pool,
        settings: &Settings,
    ) -> Result<()> {
        let trial = self.progress.child();
        let drain = |json: &mut dyn io::Read| {
            io::copy(json, &mut io::sink()).map(drop).map_err(Error::reading)
        };
        let read = entry.open(None, &trial, pool).and_then(|stream| {
            match binary.open(stream, entry.path(), pool, settings)? {
                Opened::Json(mut json) => drain(&mut json),
                #[cfg(feature = "parquet")]
                Opened::Table(table) => drain(&mut table.lines(None, pool)?),
                #[cfg(feature = "sqlite")]
                Opened::Log(_, mut lines) => drain(&mut lines),
                Opened::Unreadable(_) => Ok(()),
            }
        });
        trial.retract();
        read
    }

    pub(super) fn detect(
        &self,
        entry: &Entry,
        stream: &mut Stream<'_>,
        settings: &Settings,
    ) -> Detected {
        if entry.folder.is_some() && own_tables::is_in_lines(stream) {
            return Detected::Undecided(own_tables::REASON);
        }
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

    fn read_log(
        &self,
        entry: &Entry,
        kind: &LogKind,
        input: LogInput<'_>,
        pool: &Pool,
        mut settings: Settings,
        intake: &mut Intake<'_>,
    ) -> Result<Content> {
        // A trial's result says which attempts are one, so every command needs it.
        if !settings.wanted.parts.is_empty() || kind.traits.runs == RunKind::Attempt {
            settings.beside = beside::read(entry, kind, self.roots.as_deref());
        }
        if settings.beside.trial.is_some() {
            // The trial names the run, whatever name the log has for it.
            settings.wanted.runs = Default::default();
        }
        settings.wanted.paths_of_keys = kind.traits.paths_of_keys;
        let guard = format_guard::guard(kind.format, self.format.is_some());
        let notes =
            intake.take_jobs(pool, |take| kind.read(input, pool, &settings, guard, take))?;
        Ok(Content::Done(Box::new(notes)))
    }

    fn settings_for_events(
        &self,
        entry: &Entry,
        of_ledger: Settings,
        sink: &dyn Sink,
        intake: &Intake<'_>,
    ) -> Settings {
        let mut settings = match intake.terms.takes_events {
            true => of_ledger,
            false => Settings {
                prepare: sink.prepare(),
                ..self.bare_settings(entry, sink.wanted(), Arc::default())
            },
        };
        settings.wanted.parts = settings.wanted.parts_without_runs();
        // Only struson looks at the fields that are not wanted.
        if settings.wanted.identities {
            let mut parts = settings.wanted.parts.to_vec();
            parts.resize(intake.terms.wanted.parts.len(), String::new());
            settings.wanted.parts = parts.into_iter().chain([OWN_FIELDS.to_owned()]).collect();
            settings.tuning = Tuning { scanner: None, ..settings.tuning };
        }
        settings
    }

    fn read_events(
        &self,
        settings: &Settings,
        read: impl FnOnce(TakeEvents<'_>) -> Result<events::Outcome>,
        sink: &mut dyn Sink,
        Intake { terms, take }: &mut Intake<'_>,
    ) -> Result<Notes> {
        let (name, mut notes) = (&*settings.file, Notes::default());
        let mut parts = terms.takes_events.then(|| {
            let (file, texts) =
                (settings.ledger_file(Format::Events), TextWriter::new(terms.texts.clone()));
            EventParts::new(file, Layout::new(&terms.wanted), terms.wanted.identities, texts)
        });
        if parts.is_none() {
            sink.begin_file(name)?;
        }
        let mut take_events = |events: Events<'_>| {
            if let Some(mapping) = &self.mapping {
                notes.mapped_fields.record(&events, mapping);
            }
            match &mut parts {
                Some(parts) => parts.record(events, &mut **take),
                None => {
                    notes.record(&events, &self.filter)?;
                    sink.record(events)
                }
            }
        };
        let events::Outcome { bytes, tolerated, first_array } = read(&mut take_events)?;
        match parts {
            Some(mut parts) => take(parts.end_part()?)?,
            None => sink.end_file(),
        }
        notes.coverage.merge(&Coverage {
            skipped_records: tolerated.skipped,
            repaired_events: tolerated.repaired,
            ..Coverage::of_file(Format::Events, bytes)
        });
        notes.tolerated.extend(tolerated.examples.into_iter().map(|example| example.in_file(name)));
        notes.why_empty = (!notes.has_events).then(|| {
            let error = Error::invalid(NO_EVENTS).in_file(name);
            match first_array {
                Some(place) => error.at(place),
                None => error,
            }
        });
        Ok(notes)
    }
}
