//! The [aliases](crate::read::ledger::aliases) of coding agents' calls and requests. Each is made only from what
//! both a log event and a span say. An agent that sends events has one for every span, so an alias may stand
//! for several.

use super::context::SESSION;
use super::span::Span;
use crate::read::formats::pairing::id::Id;
use crate::scan::json::Text;
use crate::table::Usage;

/// Codex has a name of its own for its session.
pub const CONVERSATION: &str = "conversation.id";

pub fn of_call(session: Text<'_>, id: Text<'_>) -> Id {
    Id::of("call").and(session.spelling()).and(id.spelling())
}

/// Gemini CLI's events have no ids.
pub fn of_tool(session: Text<'_>, tool: &str) -> Id {
    Id::of("tool").and(session.spelling()).and(tool)
}

/// A request that failed has no input. Codex's spans name no session, so its requests have none here.
pub fn of_request(session: Text<'_>, usage: Usage) -> Id {
    let counts = if session == "" { Id::of_counts(usage) } else { Id::of(session.spelling()) };
    counts.and(usage.input_tokens.to_le_bytes())
}

pub fn of_tool_span(span: &Span<'_>, tool: &str) -> Option<Id> {
    if span.name == "tool_call" {
        return Some(of_tool(span.text(SESSION)?, tool));
    }
    let session =
        span.text(if span.name == "claude_code.tool" { SESSION } else { &[CONVERSATION] })?;
    Some(of_call(session, span.text(&["tool_use_id", "gen_ai.tool.call.id", "call_id"])?))
}

pub fn of_request_span(span: &Span<'_>, usage: Usage) -> Option<Id> {
    match span.name.spelling() {
        b"claude_code.llm_request" | b"llm_call" => Some(of_request(span.text(SESSION)?, usage)),
        b"handle_responses" => Some(of_request(Text::default(), usage)),
        _ => None,
    }
}

/// Returns the session that a span names, if it has an alias or is the one that Codex puts round a prompt's requests.
pub fn session_of_agent<'a>(span: &Span<'a>, has_alias: bool) -> Option<Text<'a>> {
    let is_of_agent = has_alias || span.name == "run_turn" && is_of_codex(span);
    is_of_agent.then(|| span.text(SESSION).or(span.text(&[CONVERSATION])))?
}

/// Codex begins a trace for each of its chores, and Gemini CLI one for each round of calls.
pub fn is_root_of_agent(root: &Span<'_>) -> bool {
    root.name == "schedule_tool_calls" || is_of_codex(root)
}

fn is_of_codex(span: &Span<'_>) -> bool {
    span.text(&["target"]).is_some_and(|module| module.spelling().starts_with(b"codex_"))
}
