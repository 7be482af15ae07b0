//! One tool call: what every format yields and all that the fold sees.

use serde::{Deserialize, Serialize};

/// One tool call. It serializes as an event of our own format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Event<'a> {
    /// The tool's name; never empty.
    pub tool: &'a str,
    /// When the call began, on any epoch.
    pub started_at_ms: u64,
    /// How long the call took.
    pub duration_ms: u64,
    /// Whether the call failed.
    pub status: Status,
    /// Why the call failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<&'a str>,
    /// Tokens that the model read for this call.
    pub input_tokens: u64,
    /// Tokens that the model wrote for this call.
    pub output_tokens: u64,
    /// A short label within the tool, such as `git commit` for a shell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subtool: Option<&'a str>,
    /// Bytes of arguments and result text that the call added to the model's context.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_bytes: Option<u64>,
    /// Where the time went, if not into the tool's own work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spent_on: Option<SpentOn>,
}

impl<'a> Event<'a> {
    /// An event of the four required fields. Set the others on the result.
    pub fn new(tool: &'a str, started_at_ms: u64, duration_ms: u64, status: Status) -> Self {
        Self {
            tool,
            started_at_ms,
            duration_ms,
            status,
            error: None,
            input_tokens: 0,
            output_tokens: 0,
            subtool: None,
            context_bytes: None,
            spent_on: None,
        }
    }
}

/// How a call ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// The call succeeded.
    #[default]
    Ok,
    /// The call failed.
    Error,
}

/// Time that was not the tool's own work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SpentOn {
    /// Waiting for the user.
    Waiting,
    /// Handed to a subagent.
    Delegated,
}
