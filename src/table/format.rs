//! The names of the formats. Flags, schemas and messages all derive from this list.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::Error;

macro_rules! formats {
    ($($variant:ident: $name:literal, $title:literal;)*) => {
        /// A format of events, or of an agent's log.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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

            /// What it is, in words for a sentence that lists formats.
            pub(crate) fn title(self) -> &'static str {
                match self {
                    Self::Events => "its own events",
                    $(Self::$variant => $title,)*
                }
            }
        }
    };
}

// New formats go last: the order is part of the API.
formats! {
    ClaudeCode: "claude-code", "Claude Code transcripts";
    Codex: "codex", "Codex rollouts";
    Otlp: "otlp", "OpenTelemetry (OTLP/JSON) traces";
    Atif: "atif", "ATIF trajectories";
    Inspect: "inspect", "Inspect logs";
    SweAgent: "swe-agent", "SWE-agent trajectories";
    MiniSweAgent: "mini-swe-agent", "mini-swe-agent trajectories";
    Spans: "spans", "flat spans";
    Jaeger: "jaeger", "Jaeger traces";
    Langfuse: "langfuse", "Langfuse observations";
    Chat: "chat", "chat transcripts";
    Pi: "pi", "pi and OpenClaw sessions";
    Copilot: "copilot", "Copilot CLI sessions";
    Gemini: "gemini", "Gemini CLI chats";
    Qwen: "qwen", "Qwen Code chats";
    Opencode: "opencode", "opencode sessions";
    ClaudeStream: "claude-stream", "Claude Code's headless streams";
    CodexExec: "codex-exec", "Codex's headless streams";
    GeminiStream: "gemini-stream", "Gemini CLI's headless streams";
    QwenStream: "qwen-stream", "Qwen Code's headless streams";
    OpenHands: "openhands", "OpenHands' events";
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
