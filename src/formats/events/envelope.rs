//! What surrounds the events: documents, bare arrays, or nothing but whitespace.

use struson::reader::ValueType;

use super::list::{EventList, OnFault};
use super::pull::{Context, Pull};
use super::scan::Separator;
use super::source::Source;
use super::{Outcome, syntax};
use crate::error::Place;
use crate::event::Sink;
use crate::event::rules::{NO_EVENTS, Values};
use crate::formats::Format;
use crate::{Error, ErrorKind, Result};

pub const REPEATED_EVENTS: &str = "the key \"events\" is repeated";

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
    shape: Shape,
    /// Where the first array of events begins.
    first_array: Option<Place>,
}

pub fn read(source: &mut Source<'_>, sink: Sink<'_>) -> Result<Outcome> {
    let lenient = source.settings.lenient;
    let list = EventList::new(sink, if lenient { OnFault::Tolerate } else { OnFault::Stop });
    let mut envelope = Envelope { list, lenient, shape: Shape::Undecided, first_array: None };
    match envelope.read_values(source) {
        Err(error) if error.message() == syntax::CUT_OFF && error.lenient_remedy().is_none() => {
            if lenient {
                envelope.list.tolerated.skip(error);
            } else if envelope.list.count > 0 {
                return Err(error.with_remedy("keep the complete events"));
            } else {
                return Err(error);
            }
        }
        result => result?,
    }
    let bytes = source.window.offset() + source.window.unread().len() as u64;
    Ok(Outcome { bytes, tolerated: envelope.list.tolerated, first_array: envelope.first_array })
}

impl Envelope<'_> {
    fn read_values(&mut self, source: &mut Source<'_>) -> Result<()> {
        while source.skip_blank().map_err(Error::reading)? {
            match self.shape {
                Shape::Undecided | Shape::Documents => self.read_document_or_first_event(source)?,
                Shape::Lines | Shape::Events => self.read_event(source)?,
            }
            if matches!(self.shape, Shape::Lines | Shape::Events) {
                self.list.scan_ahead(source, Separator::Whitespace)?;
            }
        }
        Ok(())
    }

    fn read_event(&mut self, source: &mut Source<'_>) -> Result<()> {
        let mut pull = Pull::resume(source, Context::BeforeValue, 0);
        let place = pull.place();
        match pull.event() {
            Ok(values) => {
                pull.hand_back()?;
                self.list.accept(values.as_ref(), place)
            }
            Err(error) if self.shape == Shape::Lines => self.broken_line(&mut pull, error),
            Err(error) => Err(error),
        }
    }

    fn broken_line(&mut self, pull: &mut Pull<'_, '_>, error: Error) -> Result<()> {
        if error.kind() != ErrorKind::Syntax {
            return Err(error);
        } else if !self.lenient {
            return Err(error.with_remedy("skip this line"));
        }
        self.list.count += 1;
        self.list.tolerated.skip(error);
        pull.abandon_line()
    }

    fn read_document_or_first_event(&mut self, source: &mut Source<'_>) -> Result<()> {
        let mut pull = Pull::resume(source, Context::BeforeValue, 0);
        let start = pull.place();
        let mut values = Values::default();
        let opening = match open(&mut pull, &mut values) {
            Ok(opening) => opening,
            Err(error) => {
                // A first line that is cut is noticed on the next one.
                let last_line = start.line + u64::from(values.has_required_field());
                let is_broken_line = self.shape == Shape::Undecided
                    && error.line() <= Some(last_line)
                    && (self.lenient || values.has_required_field());
                return if is_broken_line {
                    self.broken_line(&mut pull, error)
                } else {
                    Err(error)
                };
            }
        };
        match opening {
            Opening::Array => self.begin_array(pull).and_then(|()| self.list.read_array(source, 1)),
            Opening::EventsKey => {
                if pull.peek()? != ValueType::Array {
                    return Err(Error::invalid(NO_EVENTS).at(pull.place()));
                }
                self.begin_array(pull)?;
                self.list.read_array(source, 2)?;
                finish_document(Pull::resume(source, Context::AfterMember, 1))
            }
            Opening::Other if self.shape == Shape::Undecided && values.has_required_field() => {
                pull.hand_back()?;
                self.shape =
                    if pull.place().line == start.line { Shape::Lines } else { Shape::Events };
                match pull.passed_limit {
                    Some(limit) => Err(limit),
                    None => self.list.accept(Some(&values), start),
                }
            }
            Opening::Other if self.shape == Shape::Undecided => Err(Format::unknown().at(start)),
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
fn open(pull: &mut Pull<'_, '_>, values: &mut Values) -> Result<Opening> {
    match pull.peek()? {
        ValueType::Array => return Ok(Opening::Array),
        ValueType::Object => pull.begin_object()?,
        _ => return Ok(Opening::Other),
    }
    while let Some(key) = pull.next_key()? {
        if key == "events" {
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
