//! The names of the formats. Flags, schemas and messages all derive from this list.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::Error;

macro_rules! formats {
    ($($variant:ident: $name:literal, $run_noun:literal, $title:literal;)*) => {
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

            /// What its runs are called.
            pub(crate) fn run_noun(self) -> &'static str {
                match self {
                    Self::Events => "run",
                    $(Self::$variant => $run_noun,)*
                }
            }
        }
    };
}

formats! {
    ClaudeCode: "claude-code", "session", "Claude Code transcripts";
    Codex: "codex", "session", "Codex rollouts";
    Otlp: "otlp", "trace", "OpenTelemetry (OTLP/JSON) traces";
    Atif: "atif", "run", "ATIF trajectories";
    Inspect: "inspect", "run", "Inspect logs";
    SweAgent: "swe-agent", "run", "SWE-agent trajectories";
    MiniSweAgent: "mini-swe-agent", "run", "mini-swe-agent trajectories";
    Spans: "spans", "trace", "flat spans";
    Jaeger: "jaeger", "trace", "Jaeger traces";
    Langfuse: "langfuse", "session", "Langfuse observations";
    Chat: "chat", "run", "chat transcripts";
    Pi: "pi", "session", "pi and OpenClaw sessions";
    Copilot: "copilot", "session", "Copilot CLI sessions";
    Gemini: "gemini", "session", "Gemini CLI chats";
    Qwen: "qwen", "session", "Qwen Code chats";
    Opencode: "opencode", "session", "opencode sessions";
    ClaudeStream: "claude-stream", "session", "Claude Code's headless streams";
    CodexExec: "codex-exec", "session", "Codex's headless streams";
    GeminiStream: "gemini-stream", "session", "Gemini CLI's headless streams";
    QwenStream: "qwen-stream", "session", "Qwen Code's headless streams";
    OpenHands: "openhands", "run", "OpenHands' events";
}

impl Format {
    /// Whether its calls can be expected to have tokens. Where they cannot, a total of 0 means
    /// that none were recorded.
    pub(crate) fn records_tool_tokens(self) -> bool {
        use Format::{CodexExec, GeminiStream, Langfuse, SweAgent};
        self.run_noun() != "trace"
            && !matches!(self, CodexExec | GeminiStream | Langfuse | SweAgent)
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
        found.copied().ok_or_else(|| Error::usage(format!("unknown format {name:?}")))
    }
}
