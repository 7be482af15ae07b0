//! What surrounds the events: documents, bare arrays, or nothing but whitespace.

use struson::reader::ValueType;

use super::list::{EventList, OnFault, SKIP_EVENT};
use super::pull::{Context, Pull};
use super::tokens::Separator;
use super::{EventSource, Outcome, damaged_lines};
use crate::error::{Error, ErrorKind, Place, Result};
use crate::table::TakeEvents;
use crate::table::rules::{NO_EVENTS, Values};

pub const REPEATED_EVENTS: &str = "the key \"events\" is repeated";

const SKIP_LINE: &str = "skip this line";

/// The first value decides the shape of the whole input.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Undecided,
    /// Objects with an `events` key, or bare arrays.
    Documents,
    /// Events, the first of which fits on a line.
    Lines,
    /// Events, the first of which does not, so a broken one has no known end.
    Events,
}

struct Envelope<'k> {
    list: EventList<'k>,
    lenient: bool,
    has_events_field: bool,
    shape: Shape,
    /// Where the first array of events begins.
    first_array: Option<Place>,
    /// Lines that begin before this offset were once taken for the rest of a broken one. Each must
    /// now stand alone, or a series of broken lines would be read again for every one of them.
    reread_until: u64,
}

pub fn read(
    source: &mut EventSource<'_>,
    has_events_field: bool,
    sink: TakeEvents<'_>,
) -> Result<Outcome> {
    let lenient = source.settings.lenient;
    let list = EventList::new(
        sink,
        if lenient { OnFault::Tolerate } else { OnFault::Stop },
        source.settings,
    );
    let has_damaged_start = damaged_lines::has_damaged_start(source);
    let shape = if has_damaged_start && lenient { Shape::Lines } else { Shape::Undecided };
    let mut envelope =
        Envelope { list, lenient, has_events_field, shape, first_array: None, reread_until: 0 };
    match envelope.read_values(source) {
        Err(error) if has_damaged_start && !lenient && envelope.list.count == 0 => {
            return Err(error.with_remedy(SKIP_LINE));
        }
        Err(error) if error.is_cut_off() && error.lenient_remedy().is_none() => {
            if lenient {
                envelope.list.tolerated.skip(error);
            } else if envelope.list.count > 0 {
                return Err(error.with_remedy("keep the complete events"));
            } else {
                return Err(error);
            }
        }
        // Skipping helps only if some event is left.
        Err(error)
            if error.lenient_remedy() == Some(SKIP_EVENT)
                && envelope.list.count == 1
                && !damaged_lines::has_event_ahead(source) =>
        {
            return Err(error.without_remedy());
        }
        result => result?,
    }
    let bytes = source.window.end();
    Ok(Outcome { bytes, tolerated: envelope.list.tolerated, first_array: envelope.first_array })
}

impl Envelope<'_> {
    fn read_values(&mut self, source: &mut EventSource<'_>) -> Result<()> {
        while source.skip_blank().map_err(Error::reading)? {
            match self.shape {
                Shape::Undecided | Shape::Documents => self.read_document_or_first_event(source)?,
                Shape::Lines | Shape::Events => self.read_event(source)?,
            }
            let is_rereading = source.window.offset() < self.reread_until;
            if matches!(self.shape, Shape::Lines | Shape::Events) && !is_rereading {
                self.list.scan_ahead(source, Separator::Whitespace)?;
            }
        }
        Ok(())
    }

    fn read_event(&mut self, source: &mut EventSource<'_>) -> Result<()> {
        let start = source.window.place();
        if start.byte < self.reread_until
            && !damaged_lines::starts_with_whole_value(source.window.unread())
        {
            self.skip_lines(1, broken_line(start));
            return source.skip_line().map_err(Error::reading);
        }
        let mut pull = Pull::resume(source, Context::BeforeValue, 0);
        let error = match pull.event() {
            Ok(values) => {
                return pull.hand_back().and_then(|()| self.list.accept(values, start));
            }
            Err(error) => error,
        };
        let ran_on = error.line() > Some(start.line);
        let is_damage =
            error.kind() == ErrorKind::Syntax || error.kind() == ErrorKind::Limit && ran_on;
        if self.shape != Shape::Lines || !is_damage {
            return Err(error);
        } else if !self.lenient {
            return Err(error.with_remedy(SKIP_LINE));
        }
        self.reread_until = self.reread_until.max(pull.abandon_line()?);
        let lines = source.window.place().line - start.line + 1;
        self.skip_lines(lines, if ran_on { broken_line(start) } else { error });
        Ok(())
    }

    fn skip_lines(&mut self, count: u64, why: Error) {
        self.list.count += count;
        self.list.tolerated.skip(why);
        self.list.tolerated.skipped += count - 1;
    }

    fn read_document_or_first_event(&mut self, source: &mut EventSource<'_>) -> Result<()> {
        let is_mapped = source.settings.wanted.mapping.is_some();
        let mut pull = Pull::resume(source, Context::BeforeValue, 0);
        let start = pull.place();
        let is_mapped_record = is_mapped && pull.peek()? == ValueType::Object;
        let mut values = Values::default();
        match open(&mut pull, &mut values, self.has_events_field)? {
            Opening::Array => self.begin_array(pull).and_then(|()| self.list.read_array(source, 1)),
            Opening::EventsKey => {
                if pull.peek()? != ValueType::Array {
                    return Err(Error::invalid(NO_EVENTS).at(pull.place()));
                }
                self.begin_array(pull)?;
                self.list.read_array(source, 2)?;
                finish_document(Pull::resume(source, Context::AfterMember, 1))
            }
            Opening::Other
                if self.shape == Shape::Undecided
                    && (values.has_required_field() || is_mapped_record) =>
            {
                pull.hand_back()?;
                self.shape =
                    if pull.place().line == start.line { Shape::Lines } else { Shape::Events };
                match pull.passed_limit {
                    Some(limit) => Err(limit),
                    None => self.list.accept(Some(values), start),
                }
            }
            Opening::Other => Err(Error::invalid(NO_EVENTS).at(start)),
        }
    }

    fn begin_array(&mut self, mut pull: Pull<'_, '_>) -> Result<()> {
        self.shape = Shape::Documents;
        self.first_array.get_or_insert(pull.place());
        pull.begin_array()?;
        pull.hand_back()
    }
}

fn broken_line(start: Place) -> Error {
    Error::new(ErrorKind::Syntax, "invalid JSON: the line is not a whole value").at(start)
}

enum Opening {
    /// An array is next.
    Array,
    /// The value of an object's `events` key is next.
    EventsKey,
    /// A whole object without that key was read, or a value of another kind is next.
    Other,
}

/// Reads a top-level value as far as it takes to tell what it is. An object may turn out to be an
/// event, so its fields are gathered in `values`.
fn open(pull: &mut Pull<'_, '_>, values: &mut Values, has_events_field: bool) -> Result<Opening> {
    match pull.peek()? {
        ValueType::Array => return Ok(Opening::Array),
        ValueType::Object => pull.begin_object()?,
        _ => return Ok(Opening::Other),
    }
    while let Some(key) = pull.next_key()? {
        if key == "events" && !has_events_field {
            return Ok(Opening::EventsKey);
        }
        // In a document, `tool` or `error` is an ignored field, and may be of any length.
        pull.is_patient = matches!(pull.peek()?, ValueType::String | ValueType::Number);
        pull.member(&key, values)?;
        pull.is_patient = false;
    }
    Ok(Opening::Other)
}

fn finish_document(mut pull: Pull<'_, '_>) -> Result<()> {
    loop {
        pull.has_next()?;
        let place = pull.place();
        match pull.next_key()?.as_deref() {
            Some("events") => return Err(Error::invalid(REPEATED_EVENTS).at(place)),
            Some(_) => pull.skip_value()?,
            None => return pull.hand_back(),
        }
    }
}
