//! The rows that the fold collects for a report. Their fields are the keys of its JSON.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::exhibit::Exhibit;
use super::position::Position;
use crate::table::cause::{CauseId, CauseKind, Reason};
use crate::table::prices::{Cost, as_carried};
use crate::table::{Event, Rate, SpentOn, Status, Unknown, is_zero};

/// The failures of one tool for one reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cause {
    /// What [`Filter::cause`](crate::Filter::cause) takes.
    pub id: CauseId,
    /// Whether this is an ordinary row, or one that all tools share.
    pub kind: CauseKind,
    /// The tool, for an ordinary row.
    pub tool: Option<String>,
    /// The message, with what varies masked.
    pub cause: String,
    /// How many calls failed.
    pub count: u64,
    /// The time that they took.
    pub total_duration_ms: u64,
    /// The part of that in which their tool is known to have run.
    #[serde(default)]
    pub work_ms: u64,
    /// How many runs have one. The JSON leaves it out where runs are not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runs: Option<u64>,
    /// How many files have one; unknown for the overflow row.
    pub files: Option<u64>,
    /// A merged part had overflowed, so there may have been more than these counts say.
    pub lower_bound: bool,
    /// The first one's message or, if that is long, the lines that name the cause.
    pub example: Option<String>,
    /// If that message is long, the lines round its cause, with `…` for what was cut. Its secrets
    /// are always masked. The JSON leaves it out.
    #[serde(skip)]
    pub excerpt: Option<String>,
    /// Where the first one is.
    pub position: Option<Position>,
    /// A few of them, from different runs where there are such.
    #[serde(skip)]
    pub(crate) exhibits: Vec<Exhibit>,
}

impl Cause {
    pub(crate) fn of(reason: &Reason<'_>) -> Self {
        Self::new(reason.id, reason.kind, reason.tool, &reason.pattern)
    }

    pub(crate) fn new(id: CauseId, kind: CauseKind, tool: &str, pattern: &str) -> Self {
        Self {
            id,
            kind,
            tool: (kind == CauseKind::Failure).then(|| tool.to_owned()),
            cause: pattern.to_owned(),
            count: 0,
            total_duration_ms: 0,
            work_ms: 0,
            runs: None,
            exhibits: Vec::new(),
            files: Some(0),
            lower_bound: false,
            example: None,
            excerpt: None,
            position: None,
        }
    }
}

/// One tool, or one subtool, failing three or more times running in one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Streak {
    /// The tool's name.
    pub tool: String,
    /// The subtool, where there is one.
    pub subtool: Option<String>,
    /// How many times it failed.
    pub errors: u64,
    /// The time that those calls took.
    pub total_duration_ms: u64,
    /// Their input tokens.
    pub input_tokens: u64,
    /// Their output tokens.
    pub output_tokens: u64,
    /// The cause of the first.
    pub cause: String,
    /// Where the first is.
    pub position: Option<Position>,
}

impl Streak {
    /// A streak that begins at `first`, with no failure counted.
    pub(crate) fn new(first: &Event<'_>, cause: &str, position: Option<Position>) -> Self {
        Self {
            tool: first.tool.to_owned(),
            subtool: first.subtool.map(str::to_owned),
            errors: 0,
            total_duration_ms: 0,
            input_tokens: 0,
            output_tokens: 0,
            cause: cause.to_owned(),
            position,
        }
    }
}

/// Three or more calls with the same tool, arguments and result, in one thread with no compaction
/// between. Polls are left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Repeat {
    /// The tool's name.
    pub tool: String,
    /// The subtool, where there is one.
    pub subtool: Option<String>,
    /// How many calls there were, the first included.
    pub count: u64,
    /// The time that they took, if that is known.
    pub total_duration_ms: Option<u64>,
    /// Likewise their carried tokens.
    pub carried_tokens: Option<u64>,
    /// What those cost.
    #[serde(flatten, serialize_with = "as_carried")]
    pub carried_cost: Option<Cost>,
    /// Whose they were.
    pub session: Option<String>,
    /// As [for a call](Call::argument).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub argument: Option<String>,
    /// Where the first is.
    pub position: Option<Position>,
}

/// One call that stands out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Call {
    /// The tool's name.
    pub tool: String,
    /// The subtool, where there is one.
    pub subtool: Option<String>,
    /// When it began.
    pub started_at_ms: u64,
    /// How long it took.
    pub duration_ms: u64,
    /// The part of that which it spent waiting, if it also worked. The JSON leaves it out if there is none.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub waiting_ms: u64,
    /// Whether it failed.
    pub status: Status,
    /// Where the time went, if not into the tool's own work.
    pub spent_on: Option<SpentOn>,
    /// The bytes that it added to the model's context.
    pub context_bytes: Option<u64>,
    /// What the model's later turns spent on reading them again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub carried_tokens: Option<u64>,
    /// The times that were not recorded, and read as 0.
    #[serde(default, skip_serializing_if = "Unknown::is_empty")]
    pub unknown: Unknown,
    /// Its command, path, pattern or URL, if the fold was to [keep those](crate::Fold::with_arguments).
    /// Its secrets are always masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub argument: Option<String>,
    /// Where it is, if it was read from an input.
    pub position: Option<Position>,
}

impl Call {
    pub(crate) fn new(
        event: &Event<'_>,
        argument: Option<&str>,
        position: Option<Position>,
    ) -> Self {
        let &Event { started_at_ms, duration_ms, status, spent_on, context_bytes, .. } = event;
        let (tool, subtool) = (event.tool.to_owned(), event.subtool.map(str::to_owned));
        Self {
            tool,
            subtool,
            started_at_ms,
            duration_ms,
            waiting_ms: if spent_on.is_some() {
                0
            } else {
                duration_ms - event.extras().work_within(duration_ms)
            },
            status,
            spent_on,
            context_bytes,
            carried_tokens: event.carried_tokens,
            unknown: event.unknown,
            argument: argument.map(str::to_owned),
            position,
        }
    }
}

/// One file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Source {
    /// The input's name.
    pub file: Arc<str>,
    /// How many calls it has.
    pub calls: u64,
    /// How many of them failed.
    pub errors: u64,
    /// `errors` over `calls`.
    pub error_rate: Rate,
    /// The time that they took.
    pub total_duration_ms: u64,
}
