//! Our own format.
//!
//! ```text
//!  envelope ─► list ─┬─► pull (struson) ◄─┐
//!                    ├─► scan ◄───────────┼─ chunks ◄─ stretches: scanned ahead, by threads
//!                    └─► stretches that fit ◄──┘
//! ```
//!
//! One thread goes through the input in order, and it alone decides what the bytes mean. struson
//! could do all of that by itself. The scanner and the other threads only save it work.

mod damaged_lines;
mod envelope;
mod layout;
mod lenient_notes;
mod list;
mod names;
mod parts;
mod pull;
mod scan;
mod skeleton;
mod stretches;
mod struson_input;
mod syntax;
mod tokens;

pub use lenient_notes::LenientNotes;
pub use skeleton::skeleton;
#[cfg(feature = "mcp")]
pub use {
    envelope::REPEATED_EVENTS,
    list::{EventList, OnFault},
    pull::{Context, Pull},
};

use super::chunks::Chunks;
use super::{Origin, Settings};
use crate::error::{Place, Result};
use crate::scan::json::TopLevel;
use crate::scan::pool::Pool;
use crate::table::TakeEvents;
use crate::table::rules::Field;

/// An input in our format, with its stretches of scanned events.
pub type EventSource<'a> = Chunks<'a, stretches::EventStretches>;

pub fn source<'a>(origin: Origin<'a>, pool: &Pool, settings: &'a Settings) -> EventSource<'a> {
    Chunks::new(origin, pool, settings, || stretches::EventStretches::new(settings))
}

/// What there is to say about an input that was read to its end.
pub struct Outcome {
    pub bytes: u64,
    pub tolerated: LenientNotes,
    /// The place to point at if the whole trace turns out to be empty.
    pub first_array: Option<Place>,
}

/// `has_events_field` says that the first object is an event, though it has an `events` key.
pub fn read<'a>(
    origin: Origin<'a>,
    pool: &Pool,
    settings: &'a Settings,
    has_events_field: bool,
    sink: TakeEvents<'_>,
) -> Result<Outcome> {
    envelope::read(&mut source(origin, pool, settings), has_events_field, sink)
}

/// Whether an object has the keys that tell an event from a log's record.
pub fn is_marked(record: &TopLevel<'_>) -> bool {
    record.has("tool") && record.has("started_at_ms")
}

pub fn has_required_keys(record: &TopLevel<'_>) -> bool {
    Field::REQUIRED.iter().all(|field| record.has(field.key()))
}
