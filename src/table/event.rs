//! One tool call: what every format yields and all that the fold sees.

use serde::{Deserialize, Serialize, Serializer};

use super::Scope;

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
    /// The input tokens that the model's later turns spent on reading those again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub carried_tokens: Option<u64>,
    /// Where the time went, if not into the tool's own work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spent_on: Option<SpentOn>,
    /// The part of the duration that was the tool's own work, where that is known. The rest went
    /// to `spent_on`, or else to waiting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub work_ms: Option<u64>,
    /// The part of the work that is only an upper bound, because it may hide a wait.
    #[serde(skip_serializing_if = "is_zero")]
    pub bounded_work_ms: u64,
    /// The part of the waiting that hooks are known to have taken.
    #[serde(skip_serializing_if = "is_zero")]
    pub hook_ms: u64,
    /// The part of the waiting that went to an approval, or to hooks that the log does not name.
    #[serde(skip_serializing_if = "is_zero")]
    pub approval_ms: u64,
    /// What stopped a failed call, if its tool was not at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_by: Option<StoppedBy>,
    /// The times that were not recorded. They read as 0, and count towards no figure.
    #[serde(skip_serializing_if = "Unknown::is_empty")]
    pub unknown: Unknown,
    /// Whose call it was.
    #[serde(flatten)]
    pub scope: Scope<'a>,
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
            carried_tokens: None,
            spent_on: None,
            work_ms: None,
            bounded_work_ms: 0,
            hook_ms: 0,
            approval_ms: 0,
            stopped_by: None,
            unknown: Unknown::default(),
            scope: Scope::default(),
        }
    }
}

pub fn is_zero(number: &u64) -> bool {
    *number == 0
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

impl Status {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Error => "error",
        }
    }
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

impl SpentOn {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Delegated => "delegated",
        }
    }
}

/// What stopped a call, where its tool was not at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum StoppedBy {
    /// The user refused or interrupted it.
    User,
    /// A permission rule, a hook or a classifier denied it.
    Policy,
    /// The agent's own program cancelled it, as when a sibling failed or the turn ended.
    Harness,
}

impl StoppedBy {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Policy => "policy",
            Self::Harness => "harness",
        }
    }
}

/// Which of a call's times are unknown. It serializes as a list of their keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Vec<String>")]
#[non_exhaustive]
pub struct Unknown {
    /// When the call began.
    pub started_at_ms: bool,
    /// How long it took.
    pub duration_ms: bool,
}

impl Unknown {
    /// Whether both times are known.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Adds the time with this key. Any other word changes nothing.
    pub(crate) fn insert(&mut self, key: &str) {
        self.started_at_ms |= key == "started_at_ms";
        self.duration_ms |= key == "duration_ms";
    }
}

impl From<Vec<String>> for Unknown {
    fn from(keys: Vec<String>) -> Self {
        let mut unknown = Self::default();
        keys.iter().for_each(|key| unknown.insert(key));
        unknown
    }
}

impl Serialize for Unknown {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let keys = [
            self.started_at_ms.then_some("started_at_ms"),
            self.duration_ms.then_some("duration_ms"),
        ];
        serializer.collect_seq(keys.into_iter().flatten())
    }
}
