//! Our own format.
//!
//! ```text
//!  envelope ─► list ─┬─► pull (struson) ◄─────────┐
//!                    ├─► scan ◄───────────────────┼─ source ◄─ chunk: scanned ahead, by threads
//!                    └─► runs that fit ◄──────────┘
//! ```
//!
//! One thread goes through the input in order, and it alone decides what the bytes mean. struson
//! could do all of that by itself. The scanner and the other threads only save it work.

mod chunk;
mod damaged_lines;
mod envelope;
mod layout;
mod lenient_notes;
mod list;
mod names;
mod pull;
mod scan;
mod source;
mod struson_input;
mod syntax;

pub use lenient_notes::LenientNotes;
pub use pull::{Context, Pull};
pub use source::{Origin, with_source};
#[cfg(feature = "mcp")]
pub use {
    envelope::REPEATED_EVENTS,
    list::{EventList, OnFault},
    source::Source,
};

use crate::error::{Place, Result};
use crate::input::Stream;
use crate::json::TopLevel;
use crate::model::Sink;
use crate::model::rules::{Rules, Wanted};
use crate::tuning::Tuning;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub threads: usize,
    pub lenient: bool,
    pub wanted: Wanted,
    pub tuning: Tuning,
}

impl Default for Settings {
    fn default() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, std::num::NonZeroUsize::get);
        Self { threads, lenient: false, wanted: Wanted::ForSummary, tuning: Tuning::default() }
    }
}

/// What there is to say about an input that was read to its end.
pub struct Outcome {
    pub bytes: u64,
    pub tolerated: LenientNotes,
    /// The place to point at if the whole trace turns out to be empty.
    pub first_array: Option<Place>,
}

pub fn read(mut stream: Stream<'_>, settings: Settings, sink: Sink<'_>) -> Result<Outcome> {
    let file = stream.plain_file();
    let origin = file.as_ref().map_or(Origin::Stream(&mut stream), Origin::File);
    with_source(origin, settings, |source| envelope::read(source, sink))
}

/// Whether an object has the keys that tell an event from a log's record.
pub fn is_marked(record: &TopLevel<'_>) -> bool {
    record.has("tool") && record.has("started_at_ms")
}

/// Whether `json`, which is one whole object, is an event by the rules.
pub fn is_valid_event(mut json: &[u8], lenient: bool) -> bool {
    let tuning = Tuning { scanner: None, chunk_bytes: json.len() + 1, ..Tuning::default() };
    with_source(
        Origin::Stream(&mut json),
        Settings { threads: 1, lenient, wanted: Wanted::ForSummary, tuning },
        |source| {
            let event = Pull::resume(source, Context::BeforeValue, 0).event();
            matches!(event, Ok(Some(values)) if Rules::new(lenient).event(&values).is_ok())
        },
    )
}
