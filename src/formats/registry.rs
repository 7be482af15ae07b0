//! The list of formats. Flags, schemas, messages and detection all derive from it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::extract::Confidence;
use super::logs::LogKind;
use super::{agents, evals, spans};
use crate::error::Error;
use crate::json::TopLevel;
use crate::model::rules::NO_EVENTS;

macro_rules! formats {
    ($($variant:ident: $name:literal, $title:literal, $reader:ty;)*) => {
        /// A format of events, or of an agent's log.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Format {
            /// Our own events.
            #[serde(rename = "events")]
            Events,
            $(#[doc = $title] #[serde(rename = $name)] $variant,)*
        }

        impl Format {
            /// Every format.
            pub const ALL: &[Self] = &[Self::Events, $(Self::$variant),*];

            /// The name used by `--from` and in reports.
            pub fn name(self) -> &'static str {
                match self {
                    Self::Events => "events",
                    $(Self::$variant => $name,)*
                }
            }
        }

        pub const LOG_KINDS: &[LogKind] = &[$(LogKind::of::<$reader>(Format::$variant, $title)),*];
    };
}

// New formats go last: the order is part of the API.
formats! {
    ClaudeCode: "claude-code", "Claude Code transcripts", agents::claude_code::Transcript;
    Codex: "codex", "Codex rollouts", agents::codex::Rollout;
    Otlp: "otlp", "OpenTelemetry (OTLP/JSON) traces", spans::otlp::Export;
    Atif: "atif", "ATIF trajectories", evals::atif::Trajectory;
    Inspect: "inspect", "Inspect logs", evals::inspect::EvalLog;
    SweAgent: "swe-agent", "SWE-agent trajectories", evals::swe_agent::Trajectory;
    MiniSweAgent: "mini-swe-agent", "mini-swe-agent trajectories", evals::chat::Mini;
    Spans: "spans", "flat spans", spans::flat::Spans;
    Jaeger: "jaeger", "Jaeger traces", spans::jaeger::Traces;
    Langfuse: "langfuse", "Langfuse observations", spans::langfuse::Observations;
    Chat: "chat", "chat transcripts", evals::chat::Chat;
    Pi: "pi", "pi and OpenClaw sessions", agents::pi::Session;
    Copilot: "copilot", "Copilot CLI sessions", agents::copilot::Session;
    Gemini: "gemini", "Gemini CLI chats", agents::gemini::Chat;
    Qwen: "qwen", "Qwen Code chats", agents::qwen::Chat;
    Opencode: "opencode", "opencode sessions", agents::opencode::Sessions;
    ClaudeStream: "claude-stream", "Claude Code's headless streams", agents::claude_code::stream::Stream;
    CodexExec: "codex-exec", "Codex's headless streams", agents::codex::exec::Stream;
}

impl Format {
    /// Whether its calls can be expected to have tokens. Where they cannot, a total of 0 means
    /// that none were recorded.
    pub fn records_tool_tokens(self) -> bool {
        self.log_kind().is_none_or(|kind| kind.traits.records_tool_tokens)
    }

    /// The formats of logs in words, for a sentence that lists what can be read.
    pub fn describe_logs() -> String {
        LOG_KINDS.iter().map(|kind| kind.title).collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn log_kind(self) -> Option<&'static LogKind> {
        LOG_KINDS.iter().find(|kind| kind.format == self)
    }

    /// For an input that is none of them.
    pub(crate) fn unknown() -> Error {
        Error::invalid(format!(
            "{NO_EVENTS}; agenttrace reads its own events (a document, an array or JSON Lines), {} and snapshots",
            Self::describe_logs()
        ))
    }
}

/// The surest claim to a record. Among equals it is the first.
pub fn claim(
    kinds: &'static [LogKind],
    record: &TopLevel<'_>,
) -> Option<(&'static LogKind, Confidence)> {
    let claims = kinds.iter().rev().filter_map(|kind| Some((kind, (kind.sniff)(record)?)));
    claims.max_by_key(|&(_, confidence)| confidence)
}

/// How the names of files that may be traces end.
pub fn extensions() -> Vec<&'static str> {
    let of_logs = LOG_KINDS.iter().flat_map(|kind| kind.traits.more_extensions);
    [".json", ".jsonl", ".ndjson"]
        .iter()
        .chain(of_logs)
        .chain(&super::containers::EXTENSIONS)
        .copied()
        .collect()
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
