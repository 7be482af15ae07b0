//! The formats that we read. Each sees bytes and yields events.

mod chunks;
mod coverage;
pub mod detect;
pub mod events;
pub mod logs;
mod registry;

pub use chunks::Origin;
pub use coverage::{Coverage, SkippedFile};
pub use registry::{Format, extensions};

use crate::model::{Prepare, Wanted};
use crate::tuning::Tuning;

/// How to read, whatever the format.
#[derive(Clone)]
pub struct Settings {
    pub lenient: bool,
    pub tuning: Tuning,
    pub wanted: Wanted,
    pub prepare: Option<Prepare>,
}
