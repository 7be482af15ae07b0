//! One pass over a list of inputs.
//!
//! ```text
//!  workers, a file each:  open, detect ─┬─ a log: read it whole ───┐
//!                                       ├─ a snapshot: load it ────┼─► this thread, in order
//!                                       └─ our events: leave open ─┘
//! ```
//!
//! Our own format has no bound on what a file yields, so it waits for its turn, and then has all
//! the threads to itself.

use std::collections::BTreeMap;

use super::destination::Destination;
use super::{Reader, Reading};
use crate::error::{Error, ErrorKind, Result};
use crate::filter::Filter;
use crate::fold::Fold;
use crate::formats::detect::{Detected, detect};
use crate::formats::logs::{Log, Seen};
use crate::formats::{Coverage, Format, events};
use crate::input::{Entry, Input, Stream};
use crate::model::rules::NO_EVENTS;
use crate::model::{Events, Row};
use crate::pool::with_pool;
use crate::snapshot;

/// Files vary in size, so each thread has a few to go on with. Each may hold a descriptor.
const FILES_PER_THREAD: usize = 4;
const MAX_FILES_AHEAD: usize = 128;
const MAX_TOLERATED_EXAMPLES: usize = 6;

pub struct Schedule<'r> {
    reader: &'r Reader,
    destination: &'r mut dyn Destination,
    /// Ids mean nothing across formats.
    seen: BTreeMap<Format, Seen>,
    has_events: bool,
    outcome: Outcome,
}

#[derive(Default)]
pub struct Outcome {
    pub reading: Reading,
    /// The part of the coverage that merged snapshots have not brought along themselves.
    pub outside_snapshots: Coverage,
    /// Set if the inputs had no events, before any filter.
    pub why_empty: Option<Error>,
}

enum Opened<'a> {
    Events(Stream<'a>),
    Log(Box<Log>),
    Snapshot(Box<Fold>),
    NoTrace,
}

impl<'r> Schedule<'r> {
    pub fn run<'a>(
        reader: &'r Reader,
        inputs: impl IntoIterator<Item = Input<'a>>,
        destination: &'r mut dyn Destination,
    ) -> Result<Outcome> {
        let entries = Entry::list(inputs, reader.roots.as_deref())?;
        entries.iter().for_each(|entry| reader.progress.expect(entry.len));
        let (threads, failures_wanted) = (reader.settings.threads, destination.failures_wanted());
        let ahead = if threads == 1 {
            1
        } else {
            threads.saturating_mul(FILES_PER_THREAD).min(MAX_FILES_AHEAD)
        };
        let mut schedule = Self {
            reader,
            destination,
            seen: BTreeMap::new(),
            has_events: false,
            outcome: Outcome::default(),
        };

        let work =
            |entry: Entry<'a>| (entry.name().to_owned(), open(reader, entry, failures_wanted));
        with_pool(threads, work, |mut pool| -> Result<()> {
            let mut entries = entries.into_iter().peekable();
            loop {
                // A worker that waited on a pipe could keep an earlier file's error from ending us.
                while let Some(entry) = entries.next_if(|entry| {
                    pool.in_flight() == 0 || pool.in_flight() < ahead && entry.len.is_some()
                }) {
                    pool.submit(entry);
                }
                let Some((name, opened)) = pool.next() else { return Ok(()) };
                let is_last = pool.in_flight() == 0 && entries.peek().is_none();
                opened
                    .and_then(|opened| schedule.take(&name, opened, is_last))
                    .map_err(|error| error.in_file(&name))?;
            }
        })?;
        Ok(schedule.finish())
    }

    fn take(&mut self, name: &str, opened: Opened<'_>, is_last: bool) -> Result<()> {
        let Self { reader, destination, seen, has_events, outcome } = self;
        destination.begin_file(name);
        let settings = events::Settings { wanted: destination.wanted(), ..reader.settings };
        let mut sink = |events: Events<'_>| {
            *has_events |= !events.rows.is_empty();
            record_kept(&reader.filter, events, *destination)
        };
        let coverage = match opened {
            Opened::Events(stream) => {
                let events::Outcome { bytes, tolerated, first_array } =
                    events::read(stream, settings, &mut sink)?;
                let examples = &mut outcome.reading.tolerated;
                examples
                    .extend(tolerated.examples.into_iter().map(|example| example.in_file(name)));
                examples.truncate(MAX_TOLERATED_EXAMPLES);
                outcome.why_empty.get_or_insert_with(|| match first_array {
                    Some(place) => Error::invalid(NO_EVENTS).at(place).in_file(name),
                    None => Format::unknown().in_file(name),
                });
                Coverage {
                    skipped_records: tolerated.skipped,
                    repaired_events: tolerated.repaired,
                    ..Coverage::of_file(Format::Events, bytes)
                }
            }
            Opened::Log(log) => {
                seen.entry(log.format).or_default().record(*log, is_last, &mut sink)?
            }
            Opened::NoTrace => Coverage { skipped_files: 1, ..Coverage::default() },
            Opened::Snapshot(snapshot) => {
                *has_events |= snapshot.total.calls > 0;
                outcome.reading.coverage.merge(&snapshot.coverage);
                return destination.merge(*snapshot);
            }
        };
        outcome.outside_snapshots.merge(&coverage);
        destination.end_file();
        Ok(())
    }

    fn finish(self) -> Outcome {
        let Outcome { mut reading, mut outside_snapshots, why_empty } = self.outcome;
        outside_snapshots.unanswered_calls = self.seen.values().map(Seen::unanswered_calls).sum();
        reading.coverage.merge(&outside_snapshots);
        let why_empty = (!self.has_events).then(|| match why_empty {
            _ if reading.coverage.formats.contains(&Format::Otlp) => Error::invalid(format!(
                "{NO_EVENTS}: no span is a tool call, and OTLP logs or metrics are not read"
            )),
            _ if reading.coverage.has_logs() => {
                Error::invalid(format!("{NO_EVENTS}: the logs hold no tool call with a result"))
            }
            Some(error) => error,
            None if reading.coverage.files > 0 => Error::invalid(NO_EVENTS),
            None => Format::unknown(),
        });
        Outcome { reading, outside_snapshots, why_empty }
    }
}

fn open<'a>(reader: &Reader, entry: Entry<'a>, failures_wanted: u64) -> Result<Opened<'a>> {
    let (is_found, has_snapshot_name) = (entry.is_found, entry.has_snapshot_name());
    let mut stream = entry.open(&reader.progress)?;
    Ok(match detect(&mut stream, reader.format, reader.settings.lenient) {
        Detected::Log(kind) => {
            Opened::Log(Box::new(kind.read(&mut stream, reader.format.is_some())?))
        }
        Detected::Snapshot if !reader.filter.keeps_all() => {
            let message = "a filter needs the events, and a snapshot holds only counts; filter the trace instead";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Detected::Snapshot => Opened::Snapshot(Box::new(snapshot::load(stream, failures_wanted)?)),
        // A failed `agenttrace snapshot > part.snap` leaves an empty file, which must not pass for an empty trace.
        Detected::Undecided if has_snapshot_name => {
            stream.check().map_err(Error::reading)?;
            return Err(Error::invalid("the snapshot is cut short or corrupted: it has no header"));
        }
        Detected::Undecided | Detected::Unreadable(_) if is_found => {
            stream.check().map_err(Error::reading)?;
            Opened::NoTrace
        }
        Detected::Unreadable(reason) => return Err(Error::new(ErrorKind::Unsupported, reason)),
        Detected::Events | Detected::Undecided => Opened::Events(stream),
    })
}

fn record_kept(
    filter: &Filter,
    events: Events<'_>,
    destination: &mut dyn Destination,
) -> Result<()> {
    if filter.keeps_all() {
        return destination.record_all(events);
    }
    let Events { batch, rows, locate } = events;
    let mut kept_tools = vec![None; batch.labels.len()];
    let is_kept = |row: &&Row| {
        *kept_tools[row.tool.index()]
            .get_or_insert_with(|| filter.keeps_tool(&batch.labels[row.tool]))
            && filter.keeps_call(&batch.event(row))
    };
    let rows: Vec<Row> = rows.iter().filter(is_kept).copied().collect();
    destination.record_all(Events { batch, rows: &rows, locate })
}
