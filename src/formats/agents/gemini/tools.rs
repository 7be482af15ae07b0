//! The calls and results of Gemini CLI's tools, which Qwen Code has inherited.

use serde::Deserialize;

use crate::formats::extract::{Extraction, text_failure};
use crate::formats::ledger::facts::{Answer, Failed, NewCall};
use crate::formats::ledger::id::Id;
use crate::json::Text;
use crate::json::de::Raw;
use crate::model::{SpentOn, StoppedBy};

const SHELL: &str = "run_shell_command";
const TRAILER_KEYS: [&str; 4] = ["Exit Code", "Signal", "Background PIDs", "Process Group PGID"];

/// A piece of a message, in the shape of Google's API.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Part<'a> {
    pub function_call: Option<Function<'a>>,
    pub function_response: Option<Function<'a>>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Function<'a> {
    pub id: Text<'a>,
    pub name: Text<'a>,
    pub args: Raw<'a>,
    pub response: Response<'a>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Response<'a> {
    output: Text<'a>,
    error: Raw<'a>,
}

pub fn call<Fact>(
    id: Id,
    tool: Text<'_>,
    args: Raw<'_>,
    at_ms: Option<u64>,
    out: &Extraction<'_, Fact>,
) -> NewCall {
    let spent_on = match tool.spelling() {
        b"ask_user" | b"ask_user_question" | b"exit_plan_mode" => Some(SpentOn::Waiting),
        b"invoke_agent" | b"agent" => Some(SpentOn::Delegated),
        _ => None,
    };
    NewCall { spent_on, ..out.call(id, &tool.decode(), args, at_ms) }
}

pub fn answer<Fact>(
    tool: Text<'_>,
    status: Text<'_>,
    response: &Response<'_>,
    out: &Extraction<'_, Fact>,
) -> Answer {
    let has_error = text_failure::is_something(response.error);
    let text = response.error.at("message").or(response.error).text().or(response.output);
    let failure = if has_error || status == "error" || status == "cancelled" {
        let message = text.decode();
        let is_refused = ["User denied execution", "User did not allow tool call"]
            .iter()
            .any(|words| message.contains(words));
        Some(
            Failed::new(Some(&*message).filter(|message| !message.is_empty()))
                .stopped_by(is_refused.then_some(StoppedBy::User)),
        )
    } else if tool == SHELL {
        shell_failure(&text.decode())
    } else {
        None
    };
    Answer { failure, ..out.answer([text].into_iter()) }
}

/// A command that failed is logged as a success. Only the last lines of its result say otherwise.
fn shell_failure(text: &str) -> Option<Failed> {
    let text = text
        .trim()
        .trim_start_matches("<untrusted_context>")
        .trim_end_matches("</untrusted_context>")
        .trim();
    if text.starts_with("Command was cancelled")
        || text.starts_with("Command was automatically cancelled")
    {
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
