//! Reads how a Codex call ended from the text of its output, since no flag says so.

use serde::Deserialize;

use crate::formats::logs::facts::Failed;
use crate::json::de::Raw;
use crate::json::{Decimal, Text};

/// How the outputs of failures without an exit code begin.
const FAILURE_OPENINGS: [&str; 7] = [
    "apply_patch verification failed",
    "tool call error",
    "failed in sandbox",
    "error: ",
    "unsupported call",
    "aborted by user",
    "Script failed",
];
const HEADER_OPENINGS: [&str; 6] =
    ["Exit code: ", "Chunk ID: ", "Command: ", "Wall time", "Process ", "Script "];

#[derive(Default)]
pub struct Output {
    pub failure: Option<Failed>,
    pub stated_ms: Option<u64>,
    /// The command is still running, under this id, and a later `write_stdin` may report its exit.
    pub session: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct JsonOutput<'a> {
    output: Text<'a>,
    metadata: Metadata<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Metadata<'a> {
    exit_code: Option<i64>,
    duration_seconds: Raw<'a>,
}

impl Output {
    pub fn read(text: &str) -> Self {
        if text.starts_with('{')
            && let Some(JsonOutput { output, metadata }) = Raw(text.as_bytes()).read()
            && let Some(code) = metadata.exit_code
        {
            let seconds = str::from_utf8(metadata.duration_seconds.0).unwrap_or_default();
            let failure = (code != 0).then(|| Failed::with_exit_code(code, &output.decode()));
            return Self { failure, stated_ms: milliseconds(seconds), session: None };
        }
        let (header, body) = split_header(text);
        let value = |label: &str| header.lines().find_map(|line| line.strip_prefix(label));
        let code = value("Exit code: ").or_else(|| value("Process exited with code "));
        let failure = match code.and_then(|code| code.trim().parse().ok()) {
            Some(0) => None,
            Some(code) => Some(Failed::with_exit_code(code, body)),
            None => {
                // Some versions put nothing but the time before what Codex itself has to say.
                let is_own = header.starts_with("Wall time") && !header.contains('\n');
                let said = if is_own { body } else { text };
                let is_failure = FAILURE_OPENINGS.iter().any(|opening| said.starts_with(opening));
                let message = if body.trim().is_empty() { text } else { body.trim_start() };
                is_failure.then(|| Failed::new(Some(message)))
            }
        };
        let seconds = value("Wall time")
            .and_then(|time| time.trim_start_matches(':').split_whitespace().next());
        Self {
            failure,
            stated_ms: seconds.and_then(milliseconds),
            session: value("Process running with session ID ")
                .and_then(|id| id.trim().parse().ok()),
        }
    }
}

/// The lines above `Output:`, and those below. The command's own output may look like a header.
fn split_header(text: &str) -> (&str, &str) {
    if !HEADER_OPENINGS.iter().any(|opening| text.starts_with(opening)) {
        return ("", text);
    }
    // An echoed command can span lines, and say anything.
    let after_command = text.starts_with("Command: ").then(|| text.find("\nChunk ID: ")).flatten();
    let text = &text[after_command.unwrap_or(0)..];
    let only_time = || text.split_once('\n').filter(|_| text.starts_with("Wall time"));
    let (header, body) = text.split_once("\nOutput:").or_else(only_time).unwrap_or(("", text));
    (header, body.strip_prefix('\n').unwrap_or(body))
}

fn milliseconds(seconds: &str) -> Option<u64> {
    Decimal::parse(&format!("{seconds}e3")).and_then(Decimal::rounded)
}
