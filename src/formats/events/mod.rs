//! Our own format.
//!
//! ```text
//!  envelope ─► list ─┬─► pull (struson) ◄─┐
//!                    ├─► scan ◄───────────┼─ chunks ◄─ runs: scanned ahead, by threads
//!                    └─► runs that fit ◄──┘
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
mod pull;
mod runs;
mod scan;
mod struson_input;
mod syntax;

pub use lenient_notes::LenientNotes;
pub use pull::{Context, Pull};
#[cfg(feature = "mcp")]
pub use {
    envelope::REPEATED_EVENTS,
    list::{EventList, OnFault},
};

use super::chunks::Chunks;
use super::{Origin, Settings};
use crate::error::{Place, Result};
use crate::json::TopLevel;
use crate::model::Sink;
use crate::model::rules::{Rules, Wanted};
use crate::pool::Pool;
use crate::tuning::Tuning;

/// An input in our format, with its runs of scanned events.
pub type Source<'a> = Chunks<'a, runs::EventRuns>;

pub fn source<'a>(origin: Origin<'a>, pool: &Pool, settings: &'a Settings) -> Source<'a> {
    Chunks::new(origin, pool, settings, || runs::EventRuns::new(settings))
}

/// What there is to say about an input that was read to its end.
pub struct Outcome {
    pub bytes: u64,
    pub tolerated: LenientNotes,
    /// The place to point at if the whole trace turns out to be empty.
    pub first_array: Option<Place>,
}

pub fn read<'a>(
    origin: Origin<'a>,
    pool: &Pool,
    settings: &'a Settings,
    sink: Sink<'_>,
) -> Result<Outcome> {
    envelope::read(&mut source(origin, pool, settings), sink)
}

/// Whether an object has the keys that tell an event from a log's record.
pub fn is_marked(record: &TopLevel<'_>) -> bool {
    record.has("tool") && record.has("started_at_ms")
}

/// Whether `json`, which is one whole object, is an event by the rules.
pub fn is_valid_event(mut json: &[u8], lenient: bool) -> bool {
    let tuning = Tuning { scanner: None, chunk_bytes: json.len() + 1, ..Tuning::default() };
    let settings = Settings { lenient, tuning, wanted: Wanted::ForSummary, prepare: None };
    let mut source = source(Origin::Stream(&mut json), &Pool::THIS_THREAD, &settings);
    let event = Pull::resume(&mut source, Context::BeforeValue, 0).event();
    matches!(event, Ok(Some(values)) if Rules::new(lenient).event(&values).is_ok())
}
