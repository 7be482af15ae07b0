//! Which spans are tool calls, and how they ended, by the conventions of each producer.

use super::span::Span;
use super::{Fact, aliases, usage};
use crate::limits;
use crate::read::formats::agents::gemini;
use crate::read::formats::extract::Extraction;
use crate::read::formats::extract::content::Content;
use crate::read::formats::pairing::facts::{Answer, Arguments, Failed, NewCall};
use crate::read::formats::pairing::id::Id;
use crate::scan::json::{Needle, Raw, Text, object};
use crate::table::{SpentOn, StoppedBy};

const GEMINI_CALL: &str = "gen_ai.output.messages";
const TOOL_NAME: &str = "gen_ai.tool.name";
/// An attribute, the values that make a span a tool call, and the attributes that may name the tool.
const CONVENTIONS: [(&str, &[&str], &[&str]); 6] = [
    ("gen_ai.operation.name", &["execute_tool", "tool_call"], &[TOOL_NAME]),
    ("mcp.method.name", &["tools/call"], &[TOOL_NAME]),
    ("openinference.span.kind", &["TOOL"], &["tool.name"]),
    ("traceloop.span.kind", &["tool"], &[TOOL_NAME, "traceloop.entity.name"]),
    ("ai.operationId", &["ai.toolCall"], &["ai.toolCall.name"]),
    ("langfuse.observation.type", &["tool", "TOOL"], &[TOOL_NAME]),
];
const ARGUMENTS: &[&str] = &[
    "gen_ai.tool.call.arguments",
    "input.value",
    "traceloop.entity.input",
    "ai.toolCall.args",
    "tool_arguments",
    "langfuse.observation.input",
];
const RESULT: &[&str] = &[
    "gen_ai.tool.call.result",
    "output.value",
    "traceloop.entity.output",
    "ai.toolCall.result",
    "tool_response",
    "langfuse.observation.output",
];

pub struct ToolSpan {
    pub call: NewCall,
    pub answer: Option<Answer>,
    /// Only the span's own tokens count, because a model's usage is repeated all the way up the
    /// tree.
    pub tokens: [u64; 2],
    pub parent: Option<Id>,
    /// An MCP client's span stands inside the framework's span of the same call, which may name the
    /// tool otherwise.
    pub is_mcp_client: bool,
    pub alias: Option<Id>,
}

/// Claude Code keeps a call's outcome on two children of its span: the wait for approval, and the
/// execution.
pub struct Phase {
    /// The call has the id of the phase's parent span.
    pub call: NewCall,
    pub duration_ms: Option<u64>,
    pub is_wait: bool,
    pub failure: Option<Failed>,
}

object! {
    /// A result as JSON: LangChain's `ToolMessage`, bare or wrapped, or an MCP result.
    struct ToolMessage<'a> {
        r#type: Text<'a> = "type",
        status: Text<'a> = "status",
        is_error: bool = "isError",
        content: Content<'a> = "content",
        data: Raw<'a> = "data" | "kwargs" | "output",
    }
}

pub fn fact(span: &Span<'_>, out: &Extraction<'_, Fact>) -> Option<Fact> {
    let is_wait = span.name == "claude_code.tool.blocked_on_user";
    let is_phase = is_wait || span.name == "claude_code.tool.execution";
    let tool =
        if is_phase { span.text(&["tool_name"]).unwrap_or(span.name) } else { tool_name(span)? }
            .decode();
    let (id, parent) = span.ids(out.json);
    let [started_at_ms, duration_ms] = span.times_ms();
    let texts = [ARGUMENTS, RESULT].map(|keys| span.text(keys).ok_or_else(|| span.structure(keys)));
    let [arguments, result] = texts.each_ref().map(|found| match found {
        Ok(text) => Some(*text),
        Err(quoted) => quoted.as_deref().map(|quoted| Raw(quoted).text()),
    });
    // MCP's spans are named `tools/call NAME`, after whatever the library puts first.
    let mcp_name =
        tool.split_once("tools/call ").map(|(_, name)| name).filter(|name| !name.is_empty());
    let mut call = NewCall {
        id,
        tool: mcp_name.unwrap_or(&tool).into(),
        subtool: None,
        started_at_ms,
        arguments: arguments
            .map(|text| out.text_arguments(text))
            .or(result.map(|_| Arguments::default())),
        spent_on: None,
    };
    if is_phase {
        let failure = if is_wait { rejection(span) } else { failure(span) };
        if !is_wait && failure.is_none() {
            return None;
        }
        return Some(Fact::Phase(Box::new(Phase {
            call: NewCall { id: parent?, ..call },
            duration_ms,
            is_wait,
            failure,
        })));
    }
    let failure = match failure(span).map(|failed| (control_flow(span, &failed), failed)) {
        Some((Some(ControlFlow::Pause), _)) => {
            call.spent_on = Some(SpentOn::Waiting);
            None
        }
        Some((Some(ControlFlow::Handoff), _)) => None,
        Some((None, failed)) => Some(failed),
        None => result.and_then(handled_failure).or_else(|| failure_in_gemini(span, &tool)),
    };
    let used = usage::of_span(span);
    Some(Fact::Tool(Box::new(ToolSpan {
        call,
        answer: Some(Answer {
            stated_ms: duration_ms,
            text_bytes: result.map_or(0, |text| out.text_len(text)),
            digest: result.and_then(|text| out.digest([text.spelling()])),
            failure,
            is_found: out.finds_in_result(result),
            whole: out.whole_result(result),
            ..Answer::default()
        }),
        tokens: [used.input_tokens, used.output_tokens].map(|tokens| tokens.min(limits::NUMBER)),
        alias: aliases::of_tool_span(span, &tool),
        parent,
        is_mcp_client: mcp_name.is_some() || tool == "tools/call",
    })))
}

/// Returns `None` for a span that is no tool call.
fn tool_name<'a>(span: &Span<'a>) -> Option<Text<'a>> {
    // Older versions of pydantic-ai and of Claude Code mark a call by its name alone.
    if span.name == "running tool" || span.name == "claude_code.tool" {
        return span.text(&[TOOL_NAME, "tool_name"]).or(Some(span.name));
    }
    let is_marked = |key, values: &[&str]| {
        span.text(&[key]).is_some_and(|text| values.contains(&&*text.decode()))
    };
    let mut conventions =
        CONVENTIONS.iter().filter(|(key, values, _)| is_marked(key, values)).peekable();
    conventions.peek()?;
    let name = conventions.find_map(|(_, _, names)| span.text(names)).unwrap_or(span.name);
    // Google's ADK adds one span for the joint result of parallel calls.
    (name != "(merged tools)").then_some(name)
}

pub fn failure(span: &Span<'_>) -> Option<Failed> {
    let error_type = span.text(&["error.type"]);
    let has_failed = span.has_error_status()
        || error_type.is_some()
        || span.count(&["error.type"]).is_some_and(|code| code > 0)
        || span.text(&["langfuse.observation.level"]).is_some_and(|level| level == "ERROR");
    has_failed.then(|| {
        let message = Some(span.status.message)
            .filter(|message| *message != "")
            .or_else(|| span.exception()[1])
            .or_else(|| span.text(&["langfuse.observation.status_message", "error"]))
            .or(error_type);
        Failed::new(message.map(Text::decode).as_deref())
    })
}

/// Some frameworks raise an exception to pause or to hand over, and that is no failure.
pub fn real_failure(span: &Span<'_>) -> Option<Failed> {
    failure(span).filter(|failed| control_flow(span, failed).is_none())
}

/// The span does not tell a rule's denial from a request that nobody could approve.
pub fn rejection(span: &Span<'_>) -> Option<Failed> {
    if span.text(&["decision"])? != "reject" {
        return None;
    }
    let source = span.text(&["source"]).unwrap_or_default().decode();
    let by = if source == "hook" { StoppedBy::Policy } else { StoppedBy::User };
    Some(
        Failed::new(Some(format!("rejected: {source}").trim_end_matches([':', ' '])))
            .stopped_by(Some(by)),
    )
}

/// LangGraph steers with exceptions, which tracers record as errors.
enum ControlFlow {
    Pause,
    Handoff,
}

fn control_flow(span: &Span<'_>, failed: &Failed) -> Option<ControlFlow> {
    let named = |name: &str| match name.rsplit('.').next()? {
        "GraphInterrupt" | "NodeInterrupt" => Some(ControlFlow::Pause),
        "ParentCommand" => Some(ControlFlow::Handoff),
        _ => None,
    };
    static LANGGRAPH: Needle = Needle::new("langgraph");
    let may_say = LANGGRAPH.is_in(span.events.0);
    let thrown = if may_say { span.exception()[0] } else { None };
    let class = thrown.or_else(|| span.text(&["error.type"]));
    class
        .and_then(|class| named(&class.decode()))
        .or_else(|| named(failed.text().split(['(', ':']).next()?))
}

/// A framework that hands an error back to the model leaves the span's status alone.
fn handled_failure(result: Text<'_>) -> Option<Failed> {
    let spelling = result.spelling();
    static ERROR: Needle = Needle::new("rror");
    if !spelling.starts_with(b"{") || !ERROR.is_in(spelling) {
        return None;
    }
    let json = result.decode();
    let outer: ToolMessage<'_> = Raw(json.as_bytes()).read()?;
    let has_failed = |message: &ToolMessage<'_>| {
        message.is_error || message.r#type == "tool" && message.status == "error"
    };
    let message = std::iter::successors(Some(outer), |message| message.data.read())
        .take(3)
        .find(has_failed)?;
    Some(Failed::new(message.content.joined().as_deref()))
}

/// Gemini CLI marks a span only if its tool throws. Any other failure is in the call that it has for its output.
fn failure_in_gemini(span: &Span<'_>, tool: &str) -> Option<Failed> {
    let json = span.text(&[GEMINI_CALL]).filter(|_| span.name == "tool_call")?.decode();
    let call = Raw(json.as_bytes());
    let parts: Vec<Raw<'_>> = call.at("response.responseParts").read().unwrap_or_default();
    let response = parts.first().copied().unwrap_or_default().at("functionResponse.response");
    let is_flagged = matches!(call.at("status").text().spelling(), b"error" | b"cancelled");
    let text = response.at("error").or(response.at("output")).or(call.at("response.resultDisplay"));
    gemini::tools::failure(tool == gemini::tools::SHELL, is_flagged, text.text())
}

/// Whether an attribute is read even if it is long.
#[cfg(feature = "protobuf")]
pub fn is_text_that_is_read(key: &[u8], span_name: &[u8]) -> bool {
    let names = CONVENTIONS.iter().flat_map(|(_, _, names)| *names);
    let others =
        ["error", "error.type", "exception.message", "langfuse.observation.status_message"];
    let of_log_events =
        ["arguments", "error.message", "function_args", "output", "tool_input", "tool_parameters"];
    names
        .chain(ARGUMENTS)
        .chain(RESULT)
        .chain(super::context::SESSION)
        .chain(&others)
        .chain(&usage::LONG_ATTRIBUTES)
        .chain(&of_log_events)
        .chain((span_name == b"tool_call").then_some(&GEMINI_CALL))
        .any(|it| it.as_bytes() == key)
}
