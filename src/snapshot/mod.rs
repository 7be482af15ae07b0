//! The fold's whole state, stored. `docs/snapshots.md` specifies the format.
//!
//! Every version that was ever released must stay readable. To change what a line means, raise
//! [`VERSION`], and keep reading the old meaning.

mod load;
mod save;

use std::borrow::Cow;
use std::sync::Arc;

pub use load::load;
use serde::{Deserialize, Serialize};

use crate::fold::{Call, Cause, Period, Profile, Streak, Tally, Timeline};
use crate::formats::Coverage;

const VERSION: u64 = 1;

/// The first line. Its version must be readable whatever else a later one changes.
#[derive(Serialize, Deserialize)]
struct Header {
    agenttrace_snapshot: u64,
    #[serde(default)]
    masks: u32,
}

/// Every other line. A `tool` that is a number counts the `tool` lines, from 0.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line<'a> {
    Trace {
        coverage: Coverage,
        span: Option<Period>,
        has_hints: bool,
        log_parts: u64,
    },
    Tool {
        name: Cow<'a, str>,
        tally: Tally,
        profile: Profile,
    },
    Subtool {
        tool: usize,
        name: Cow<'a, str>,
        tally: Tally,
        profile: Profile,
    },
    Timeline(Timeline),
    Cause(Cause),
    Streak(Streak),
    Slowest(Call),
    Largest(Call),
    Source {
        file: Arc<str>,
        calls: u64,
        errors: u64,
        total_duration_ms: u64,
    },
    Failure {
        index: u64,
        tool: usize,
        error: Option<Cow<'a, str>>,
    },
    /// The CRC-32 of all the lines before, without their line ends, which git may change.
    End {
        crc32: u32,
    },
}
