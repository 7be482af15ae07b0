//! The calls and results of Gemini CLI's tools, which Qwen Code has inherited.

use std::borrow::Cow;

use crate::read::formats::extract::content::Content;
use crate::read::formats::extract::{Extraction, text_failure};
use crate::read::formats::pairing::facts::{Answer, Failed, NewCall};
use crate::read::formats::pairing::id::Id;
use crate::scan::json::{Raw, Text, object};
use crate::table::{SpentOn, StoppedBy};

pub const SHELL: &str = "run_shell_command";
const TRAILER_KEYS: [&str; 4] = ["Exit Code", "Signal", "Background PIDs", "Process Group PGID"];
/// How a shell's result opens that has no such trailer. Only streams have the last two.
const SHELL_FAILURES: [&str; 3] = [
    "Command was automatically cancelled",
    "Command terminated by signal",
    "Command exited with code",
];
/// These words, anywhere in the message of a call that is flagged, say who stopped it.
const STOPS: [(&str, StoppedBy); 8] = [
    ("User denied execution", StoppedBy::User),
    ("User did not allow tool call", StoppedBy::User),
    ("was canceled by the user", StoppedBy::User),
    ("[Operation Cancelled]", StoppedBy::User),
    ("denied by policy", StoppedBy::Policy),
    ("Tool execution blocked", StoppedBy::Policy),
    ("denied by permission rules", StoppedBy::Policy),
    ("but that permission was declined", StoppedBy::Policy),
];

object! {
    /// A piece of a message, in the shape of Google's API.
    pub struct Part<'a> {
        pub text: Option<Text<'a>> = "text",
        pub function_call: Option<Function<'a>> = "functionCall",
        pub function_response: Option<Function<'a>> = "functionResponse",
    }
}

object! {
    pub struct Function<'a> {
        pub id: Text<'a> = "id",
        pub name: Text<'a> = "name",
        pub args: Raw<'a> = "args",
        pub response: Response<'a> = "response",
    }
}

object! {
    pub struct Response<'a> {
        output: Text<'a> = "output",
        error: Raw<'a> = "error",
    }
}

pub fn call<Fact>(
    id: Id,
    tool: Text<'_>,
    args: Raw<'_>,
    at_ms: Option<u64>,
    out: &Extraction<'_, Fact>,
) -> NewCall {
    // Qwen Code reaches the tools that it has loaded late through this one.
    let (tool, args) = match tool.spelling() {
        b"tool_call" if args.at("name").text() != "" => {
            (args.at("name").text(), args.at("arguments"))
        }
        _ => (tool, args),
    };
    let spent_on = match tool.spelling() {
        b"ask_user" | b"ask_user_question" | b"exit_plan_mode" => Some(SpentOn::Waiting),
        b"invoke_agent" | b"agent" => Some(SpentOn::Delegated),
        _ => None,
    };
    NewCall { spent_on, ..out.call(id, &tool.decode(), args, at_ms) }
}

/// The MCP server of a tool that is shown as `TOOL (SERVER MCP Server)`, or named `mcp_SERVER_TOOL`.
pub fn server(tool: Text<'_>, shown_as: Text<'_>) -> Option<Box<str>> {
    if shown_as.spelling().ends_with(b" MCP Server)") {
        let shown_as = shown_as.decode();
        return Some(shown_as.strip_suffix(" MCP Server)")?.split_once(" (")?.1.into());
    }
    Some(tool.strip_prefix("mcp_")?.decode().split_once('_')?.0.into())
}

pub fn answer<Fact>(
    tool: Text<'_>,
    status: Text<'_>,
    response: &Response<'_>,
    out: &Extraction<'_, Fact>,
) -> Answer {
    let has_error = text_failure::is_something(response.error);
    let text = response.error.at("message").or(response.error).text().or(response.output);
    let is_flagged = has_error || status == "error" || status == "cancelled";
    let mut failure = failure(tool == SHELL, is_flagged, text);
    if status == "cancelled" {
        failure = failure.map(|failed| failed.stopped_by(Some(StoppedBy::User)));
    }
    Answer { failure, ..out.answer([text].into_iter()) }
}

/// Judges the text of a result, which `is_flagged` if the log says that the call failed.
pub fn failure(is_of_shell: bool, is_flagged: bool, text: Text<'_>) -> Option<Failed> {
    if !is_of_shell && !is_flagged {
        return None;
    }
    let text = text.decode();
    let text = unwrapped(&text);
    if is_of_shell && let Some(failed) = shell_failure(text) {
        return Some(failed);
    }
    let by = STOPS.iter().find(|(words, _)| text.contains(words)).map(|&(_, by)| by);
    let message = mcp_error(text).unwrap_or(text.into());
    is_flagged
        .then(|| Failed::new(Some(&*message).filter(|message| !message.is_empty())).stopped_by(by))
}

/// Takes off the tags round a result, of which the first may have attributes.
fn unwrapped(text: &str) -> &str {
    let text = text.trim().trim_end_matches("</untrusted_context>");
    let tagged = text.strip_prefix("<untrusted_context").and_then(|rest| rest.split_once('>'));
    tagged.map_or(text, |(_, inner)| inner).trim()
}

/// What an MCP server has said. The message round that quotes the arguments, which would make each
/// failure a cause of its own.
fn mcp_error(message: &str) -> Option<Cow<'_, str>> {
    let (_, json) = message.strip_prefix("MCP tool ")?.split_once(" with response: ")?;
    let parts: Vec<Raw<'_>> = Raw(json.as_bytes()).read().unwrap_or_default();
    let response = parts.first().copied().unwrap_or_default().at("functionResponse.response");
    let content: Content<'_> =
        response.at("content").or(response.at("error.content")).read().unwrap_or_default();
    content.joined().or_else(|| response.at("error.message").scalar()).or(Some(json.into()))
}

/// A command that failed is logged as a success. Only the last lines of its result say otherwise.
fn shell_failure(text: &str) -> Option<Failed> {
    if text.starts_with("Command was cancelled") || text.starts_with("Command cancelled") {
        return Some(Failed::new(Some(text)).stopped_by(Some(StoppedBy::User)));
    }
    if SHELL_FAILURES.iter().any(|opening| text.starts_with(opening)) {
        return Some(Failed::new(Some(text)));
    }
    let (mut rest, mut values) = (text, [None; TRAILER_KEYS.len()]);
    // The keys come in order, once each, so a line of output that looks like one ends the search.
    for (key, value) in TRAILER_KEYS.iter().zip(&mut values).rev() {
        let (before, line) = rest.rsplit_once('\n').unwrap_or(("", rest));
        if let Some(found) = line.strip_prefix(key).and_then(|line| line.strip_prefix(": ")) {
            (rest, *value) =
                (before, Some(found.trim()).filter(|found| !matches!(*found, "0" | "(none)")));
        }
    }
    let output = rest.split_once("Output: ").map_or(rest, |(_, output)| output);
    let output =
        output.trim_end().trim_end_matches("Error: (none)").trim_start_matches("(empty)").trim();
    match values {
        [Some(code), ..] => Some(Failed::with_exit_code(code.parse().ok()?, output)),
        [None, Some(signal), ..] => {
            Some(Failed::new(Some(format!("Ended by signal {signal}\n{output}").trim_end())))
        }
        _ => None,
    }
}
