//! The formats that we read. Each sees bytes and yields events.

mod agents;
mod chunks;
pub mod containers;
mod coverage;
pub mod detect;
pub mod evals;
pub mod events;
mod extract;
mod format_guard;
mod framing;
pub mod ledger;
pub mod logs;
mod registry;
mod spans;
pub mod suggestion;

use std::sync::Arc;

pub use chunks::Origin;
pub use coverage::{Coverage, SkippedFile};
pub use registry::{Format, LOG_KINDS, extensions};

use crate::model::{Heading, Prepare, Wanted};
use crate::tuning::Tuning;

/// How to read, whatever the format.
#[derive(Clone)]
pub struct Settings {
    /// The name of the input.
    pub file: Arc<str>,
    pub beside: Beside,
    pub lenient: bool,
    pub tuning: Tuning,
    pub wanted: Wanted,
    pub prepare: Option<Prepare>,
}

/// What other files say of all the calls in an input.
#[derive(Clone, Default)]
pub struct Beside {
    pub project: Option<String>,
    pub outcome: Option<String>,
}

impl Settings {
    pub fn heading(&self, format: Format) -> Heading {
        let (file, parts) = (self.file.clone(), self.wanted.parts.clone());
        Heading { file, format: format.name(), parts }
    }
}
