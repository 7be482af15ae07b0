//! The formats that we read. Each sees bytes and yields events.

pub mod events;

use serde::{Deserialize, Serialize};

use crate::Error;

/// A format of events or of an agent's log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Format {
    /// Our own events.
    Events,
}

impl Format {
    /// For an input that is none of them.
    pub(crate) fn unknown() -> Error {
        Error::invalid(format!(
            "{}; agenttrace reads its own events (as {{\"events\": [...]}}, an array or JSON Lines)",
            crate::event::rules::NO_EVENTS
        ))
    }
}
