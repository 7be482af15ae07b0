//! Reads how a Codex call ended from the text of its output, since no flag says so.

use crate::read::formats::extract::Extraction;
use crate::read::formats::extract::content::Content;
use crate::read::formats::pairing::facts::{Answer, Failed};
use crate::read::formats::pairing::id::Id;
use crate::scan::json::{Raw, Text, object};
use crate::table::{Steps, StoppedBy, cause};

/// How Codex's own failures begin, beside those of calls that were stopped.
const FAILURE_OPENINGS: &[&str] = &[
    "Agent depth limit reached",
    "agent with id ",
    "code-mode host ",
    "collab spawn failed",
    "collab tool failed",
    "command timed out",
    "error: ",
    "execution error: ",
    "failed in sandbox",
    "failed to parse function arguments",
    "failed to read code-mode host",
    "failed to read file",
    "failed to spawn",
    "patch rejected",
    "resources/list failed",
    "resources/read failed",
    "resources/templates/list failed",
    "tool call error",
    "unable to locate image",
    "unable to process image",
    "unable to read image",
    "unknown MCP server",
    "unsupported call",
    "unsupported custom tool call",
    "unsupported payload",
];
/// What follows the name of one of Codex's tools, such as `write_stdin`, at the start of a failure.
const TOOL_COMPLAINTS: &[&str] = &[
    "can only be used",
    "failed",
    "handler received",
    "is not allowed",
    "is not supported",
    "is unavailable",
    "requires ",
    "verification failed",
    "was cancelled",
    "was requested via",
];
/// Within one of Codex's own failures, these words show that a policy stopped the call. The first
/// phrase would otherwise be taken for the user's refusal.
const POLICY_WORDS: &[&str] = &[
    "rejected by user approval settings",
    "approval policy is",
    "approval required by policy",
    "blocked by policy",
    "rejected by configuration",
    FORBIDDEN_BY_RULE,
    "rejected due to unacceptable risk",
];
/// These words follow the quoted command, and come before the rule's own justification.
const FORBIDDEN_BY_RULE: &str = "` rejected: ";
const HEADER_OPENINGS: [&str; 6] =
    ["Exit code: ", "Chunk ID: ", "Command: ", "Wall time", "Process ", "Script "];

pub struct Output {
    pub id: Id,
    pub answer: Answer,
    pub still_runs: Option<Running>,
    /// Whether the output tells of a command or a script, rather than of Codex failing to run or
    /// find one.
    pub is_of_work: bool,
    pub script_failed: bool,
    /// The subagent that the call has started, if steps are wanted.
    pub spawned: Option<Box<str>>,
}

/// What a later call can poll.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Running {
    /// A command, through `write_stdin`.
    Session(u64),
    /// A script, through `wait`.
    Cell(u64),
}

impl Running {
    pub fn id(self) -> Id {
        match self {
            Self::Session(number) => Id::of("session").and(number.to_le_bytes()),
            Self::Cell(number) => Id::of("cell").and(number.to_le_bytes()),
        }
    }
}

object! {
    /// A result as JSON: an older shell's whole output, or a value that a script printed.
    struct JsonOutput<'a> {
        output: Text<'a> = "output",
        metadata: Metadata<'a> = "metadata",
        exit_code: i64 = "exit_code",
        agent_id: Text<'a> = "agent_id",
        session_id: Option<u64> = "session_id",
        is_error: bool = "isError",
        content: Content<'a> = "content",
    }
}

object! {
    struct Metadata<'a> {
        exit_code: Option<i64> = "exit_code",
        duration_seconds: Raw<'a> = "duration_seconds",
    }
}

impl Output {
    pub fn read<Fact>(
        id: Id,
        content: &Content<'_>,
        answer: Answer,
        out: &Extraction<'_, Fact>,
    ) -> Self {
        let mut output = Self {
            id,
            answer,
            still_runs: None,
            is_of_work: true,
            script_failed: false,
            spawned: None,
        };
        let text = content.joined().unwrap_or_default();
        let (header, body) = split_header(&text);
        let value =
            |label: &str| header.lines().find_map(|line| line.strip_prefix(label)).map(str::trim);
        let seconds = value("Wall time")
            .and_then(|time| time.trim_start_matches(':').split_whitespace().next());
        output.answer.stated_ms = seconds.and_then(|seconds| Raw(seconds.as_bytes()).thousandths());
        let number = |label| value(label)?.parse().ok();
        output.still_runs = (number("Process running with session ID ").map(Running::Session))
            .or_else(|| number("Script running with cell ID ").map(Running::Cell));
        output.answer.failure = if header.starts_with("Script ") {
            output.script_failed = header.starts_with("Script failed");
            output.of_script(&text, body)
        } else if let Some(code) = exit_code(header) {
            (code != 0).then(|| Failed::with_exit_code(code, body))
        } else if let Some(json) = as_json(&text)
            && let Some(code) = json.metadata.exit_code
        {
            output.answer.stated_ms = json.metadata.duration_seconds.thousandths();
            (code != 0).then(|| Failed::with_exit_code(code, &json.output.decode()))
        } else {
            // Some versions put nothing but the time before what Codex itself has to say.
            let is_own = header.starts_with("Wall time") && !header.contains('\n');
            let said = if is_own { body } else { &text };
            output.is_of_work = !is_codex_failure(said);
            (!output.is_of_work).then(|| codex_failure(said))
        };
        if out.wanted().steps > Steps::None && text.starts_with(r#"{"agent_id""#) {
            output.spawned = as_json(&text).map(|json| json.agent_id.decode().into());
        }
        output.answer.is_found = out.wanted().in_results.finds_in_json(&text);
        output.answer.whole = out.whole_result(content.texts());
        // The header has a time and an id, which never repeat.
        let failure = output.answer.failure.as_ref().map_or("", Failed::text);
        output.answer.digest =
            out.digest([body, failure].map(str::as_bytes).into_iter().chain(content.images()));
        output
    }

    /// Without items, what a script printed is all that tells how its calls ended.
    fn of_script(&mut self, text: &str, body: &str) -> Option<Failed> {
        if self.script_failed {
            let error =
                body.rsplit_once("Script error:\n").map_or(body, |(_, error)| error).trim_start();
            return Some(codex_failure(if error.is_empty() { text } else { error }));
        }
        let body = body.trim_start();
        let (header, printed) = split_header(body);
        if let Some(code) = exit_code(header) {
            return (code != 0).then(|| Failed::with_exit_code(code, printed));
        }
        body.lines().filter_map(as_json).find_map(|json| {
            self.still_runs = self.still_runs.or(json.session_id.map(Running::Session));
            match json.exit_code {
                0 => json.is_error.then(|| Failed::new(json.content.joined().as_deref())),
                code => Some(Failed::with_exit_code(code, &json.output.decode())),
            }
        })
    }
}

pub fn is_codex_failure(text: &str) -> bool {
    let tool_len =
        text.bytes().take(40).take_while(|byte| byte.is_ascii_lowercase() || *byte == b'_').count();
    let complaint = text[tool_len..].strip_prefix(' ').filter(|_| text[..tool_len].contains('_'));
    complaint.is_some_and(|rest| TOOL_COMPLAINTS.iter().any(|words| rest.starts_with(words)))
        || FAILURE_OPENINGS.iter().any(|opening| text.starts_with(opening))
        || text.starts_with('`') && text.contains(FORBIDDEN_BY_RULE)
        || cause::stopped_by(text).is_some()
}

/// Says who stopped a call. `text` is in Codex's own words, and may have the reason anywhere in it.
pub fn stopped_by(text: &str) -> Option<StoppedBy> {
    if POLICY_WORDS.iter().any(|words| text.contains(words)) {
        Some(StoppedBy::Policy)
    } else if text.contains("rejected by user") {
        Some(StoppedBy::User)
    } else {
        None
    }
}

fn codex_failure(text: &str) -> Failed {
    Failed::new(Some(text)).stopped_by(stopped_by(text).filter(|_| is_codex_failure(text)))
}

fn exit_code(header: &str) -> Option<i64> {
    let labels = ["Exit code: ", "Process exited with code "];
    header
        .lines()
        .find_map(|line| labels.iter().find_map(|label| line.strip_prefix(label)))?
        .trim()
        .parse()
        .ok()
}

fn as_json(text: &str) -> Option<JsonOutput<'_>> {
    if text.starts_with('{') { Raw(text.as_bytes()).read() } else { None }
}

/// Splits a text at its first `Output:` line. The command's own output may look like a header.
fn split_header(text: &str) -> (&str, &str) {
    if !HEADER_OPENINGS.iter().any(|opening| text.starts_with(opening)) {
        return ("", text);
    }
    // An echoed command can span lines, and say anything.
    let after_command =
        if text.starts_with("Command: ") { text.find("\nChunk ID: ") } else { None };
    let text = &text[after_command.unwrap_or(0)..];
    let only_time = || text.split_once('\n').filter(|_| text.starts_with("Wall time"));
    let (header, body) = text.split_once("\nOutput:").or_else(only_time).unwrap_or(("", text));
    (header, body.strip_prefix('\n').or(body.strip_prefix("\r\n")).unwrap_or(body))
}
