//! The formats that we read. Each sees bytes and yields events.

mod chunks;
mod coverage;
pub mod detect;
pub mod events;
pub mod logs;

use std::fmt;
use std::str::FromStr;

pub use chunks::Origin;
pub use coverage::Coverage;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::model::Prepare;
use crate::model::rules::{NO_EVENTS, Wanted};
use crate::tuning::Tuning;

/// How to read, whatever the format.
#[derive(Clone)]
pub struct Settings {
    pub lenient: bool,
    pub tuning: Tuning,
    pub wanted: Wanted,
    pub prepare: Option<Prepare>,
}

/// A format of events, or of an agent's log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Format {
    /// Our own events.
    Events,
    /// A Claude Code transcript.
    ClaudeCode,
    /// A Codex rollout.
    Codex,
    /// OpenTelemetry traces, as OTLP/JSON.
    Otlp,
}

impl Format {
    /// Every format.
    pub const ALL: &[Self] = &[Self::Events, Self::ClaudeCode, Self::Codex, Self::Otlp];

    /// The name used by `--from` and in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Events => "events",
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Otlp => "otlp",
        }
    }

    /// For an input that is none of them.
    pub(crate) fn unknown() -> Error {
        Error::invalid(format!(
            "{NO_EVENTS}; agenttrace reads its own events (a document, an array or JSON Lines), \
             Claude Code transcripts, Codex rollouts, OpenTelemetry (OTLP/JSON) traces and snapshots"
        ))
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().find(|format| format.name() == name);
        found.copied().ok_or_else(|| Error::invalid(format!("unknown format {name:?}")))
    }
}
