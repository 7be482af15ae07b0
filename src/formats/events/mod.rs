//! Our own format.
//!
//! ```text
//!  envelope ─► list ─┬─► pull (struson) ◄─ feed ◄─┐
//!                    ├─► scan ◄───────────────────┼─ source ◄─ chunk: scanned ahead, by threads
//!                    └─► runs that fit ◄──────────┘
//! ```
//!
//! One thread goes through the input in order, and it alone decides what the bytes mean. struson
//! could do all of that by itself. The scanner and the other threads only save it work.

mod chunk;
mod envelope;
mod feed;
mod layout;
mod list;
mod names;
mod pull;
mod scan;
mod source;
mod syntax;
mod tolerated;

use source::{Origin, with_source};
pub use tolerated::Tolerated;

use crate::Result;
use crate::error::Place;
use crate::event::Sink;
use crate::input::Stream;
use crate::tuning::Tuning;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub threads: usize,
    pub lenient: bool,
    pub tuning: Tuning,
}

/// What there is to say about an input that was read to its end.
pub struct Outcome {
    pub bytes: u64,
    pub tolerated: Tolerated,
    /// The place to point at if the whole trace turns out to be empty.
    pub first_array: Option<Place>,
}

pub fn read(mut stream: Stream<'_>, settings: Settings, sink: Sink<'_>) -> Result<Outcome> {
    let file = stream.plain_file();
    let origin = file.as_ref().map_or(Origin::Stream(&mut stream), Origin::File);
    with_source(origin, settings, |source| envelope::read(source, sink))
}
