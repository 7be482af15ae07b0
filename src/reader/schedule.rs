//! One pass over a list of inputs.

use std::collections::BTreeMap;

use super::destination::Destination;
use super::{Reader, Reading};
use crate::error::{Error, ErrorKind, Result};
use crate::fold::Fold;
use crate::formats::detect::{Detected, detect};
use crate::formats::logs::{LogKind, Part, Seen};
use crate::formats::{Coverage, Format, Origin, Settings, events};
use crate::input::{Entry, Input, Stream};
use crate::model::Events;
use crate::model::rules::NO_EVENTS;
use crate::pool::Pool;
use crate::snapshot;

const MAX_TOLERATED_EXAMPLES: usize = 6;

pub struct Schedule<'r> {
    reader: &'r Reader,
    pool: Pool,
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
    Log(&'static LogKind, Stream<'a>),
    Snapshot(Box<Fold>),
    NoTrace,
}

impl<'r> Schedule<'r> {
    pub fn run<'a>(
        reader: &'r Reader,
        inputs: impl IntoIterator<Item = Input<'a>>,
        destination: &'r mut dyn Destination,
    ) -> Result<Outcome> {
        let entries = Entry::list(inputs, &crate::formats::extensions(), reader.roots.as_deref())?;
        entries.iter().for_each(|entry| reader.progress.expect(entry.len));
        let failures_wanted = destination.fold().map_or(0, |fold| fold.max_errors);
        let mut schedule = Self {
            reader,
            pool: Pool::new(reader.threads),
            destination,
            seen: BTreeMap::new(),
            has_events: false,
            outcome: Outcome::default(),
        };

        let count = entries.len();
        for (index, entry) in entries.into_iter().enumerate() {
            let name = entry.name().to_owned();
            open(reader, entry, failures_wanted)
                .and_then(|opened| schedule.take(&name, opened, index + 1 == count))
                .map_err(|error| error.in_file(&name))?;
        }
        Ok(schedule.finish())
    }

    fn take(&mut self, name: &str, opened: Opened<'_>, is_last: bool) -> Result<()> {
        let Self { reader, pool, destination, seen, has_events, outcome } = self;
        destination.begin_file(name);
        let settings = Settings {
            lenient: reader.lenient,
            tuning: reader.tuning,
            wanted: destination.wanted(),
            prepare: destination.prepare(),
        };
        let mut sink = |events: Events<'_>| {
            *has_events |= !events.rows.is_empty();
            destination.record(events)
        };
        let coverage = match opened {
            Opened::Events(mut stream) => {
                let events::Outcome { bytes, tolerated, first_array } =
                    events::read(Origin::of(&mut stream), pool, &settings, &mut sink)?;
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
            Opened::Log(kind, stream) => {
                let log = kind.read(stream, pool, &settings, reader.format.is_some())?;
                let settled = seen
                    .entry(kind.format)
                    .or_default()
                    .settle(log, is_last, |at_ms| reader.filter.keeps_time(at_ms));
                for number in 0..settled.part_sizes().len() {
                    let Part { batch, places } = settled.part(number, settings.wanted)?;
                    let locate = &mut |mark| places[mark as usize];
                    sink(Events { batch: &batch, rows: &batch.rows, prepared: None, locate })?;
                }
                settled.log.coverage
            }
            Opened::NoTrace => Coverage { skipped_files: 1, ..Coverage::default() },
            Opened::Snapshot(snapshot) => {
                *has_events |= snapshot.total.calls > 0;
                outcome.reading.coverage.merge(&snapshot.coverage);
                return destination.fold()?.merge(*snapshot);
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
            _ if let Some(kind) =
                reading.coverage.formats.last().and_then(|format| format.log_kind()) =>
            {
                Error::invalid(format!("{NO_EVENTS}: {}", kind.traits.when_empty))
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
    Ok(match detect(&mut stream, reader.format, reader.lenient) {
        Detected::Log(kind) => Opened::Log(kind, stream),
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
