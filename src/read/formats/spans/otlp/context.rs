//! What a span says beside any tool call: whose it is, and what a model used in it.

use super::span::Span;
use crate::read::formats::extract::Extraction;
use crate::read::formats::extract::extraction::StatedScope;
use crate::read::formats::pairing::facts::SharedScope;
use crate::read::formats::spans::usage_details;
use crate::scan::json::Text;
use crate::scan::json::de::Raw;
use crate::table::{RUN_NAME, Usage};

pub const SESSION: &[&str] = &["session.id", "gen_ai.conversation.id"];
const MODEL: &[&str] = &[
    "gen_ai.response.model",
    "gen_ai.request.model",
    "llm.model_name",
    "ai.model.id",
    "langfuse.observation.model.name",
    "model",
];
const AGENT: &[&str] = &["gen_ai.agent.name", "agent.name", "agent_id"];

pub const USAGE_DETAILS: &str = "langfuse.observation.usage_details";
pub const INPUT_TOKENS: &[&str] = &[
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.prompt_tokens",
    "llm.token_count.prompt",
    "ai.usage.inputTokens",
    "ai.usage.promptTokens",
];
pub const OUTPUT_TOKENS: &[&str] = &[
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
    "ai.usage.outputTokens",
    "ai.usage.completionTokens",
];
const CACHE_READ_TOKENS: &[&str] = &[
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "llm.token_count.prompt_details.cache_read",
    "ai.usage.cachedInputTokens",
];
const CACHE_WRITE_TOKENS: &[&str] = &[
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_write_input_tokens",
    "llm.token_count.prompt_details.cache_write",
];

/// Reads the scope of a span, or of a resource. A span's trace stands in for a missing session.
pub fn scope<Fact>(span: &Span<'_>, out: &Extraction<'_, Fact>) -> SharedScope {
    let own_session = span.scalar(SESSION);
    let has_session = own_session.is_some();
    let session = own_session.or_else(|| Some(span.trace_id.decode()));
    let field = |key: &str| match key {
        RUN_NAME => has_session.then(|| span.trace_id.decode()),
        _ => span.scalar(&[key]),
    };
    let stated = StatedScope {
        session,
        project: field("project"),
        model: span.scalar(MODEL),
        agent: span.scalar(AGENT),
        outcome: field("outcome"),
    };
    for search in out.wanted().open_searches() {
        span.attributes.iter().for_each(|attribute| search.offer(&attribute.key.decode()));
    }
    out.scope_with_fields(stated, field)
}

/// Whether an attribute is one that instrumentation writes, rather than one of the user's own.
pub fn is_of_convention(key: Text<'_>) -> bool {
    const NAMESPACES: [&str; 16] = [
        "ai.",
        "error.",
        "exception.",
        "gen_ai.",
        "input.",
        "langfuse.observation.",
        "llm.",
        "mcp.",
        "openinference.",
        "otel.",
        "output.",
        "session.id",
        "telemetry.",
        "tool.",
        "traceloop.entity.",
        "traceloop.span.",
    ];
    NAMESPACES.iter().any(|namespace| key.spelling().starts_with(namespace.as_bytes()))
}

/// Whether a span is a request to a model. One that failed has no usage to show that.
pub fn is_request(span: &Span<'_>) -> bool {
    let text = |key| span.text(&[key]).map(Text::spelling);
    if let Some(operation) = text("gen_ai.operation.name") {
        return matches!(
            operation,
            b"chat" | b"text_completion" | b"generate_content" | b"embeddings"
        );
    } else if let Some(kind) = text("openinference.span.kind") {
        return matches!(kind, b"LLM" | b"EMBEDDING");
    } else if let Some(operation) = text("ai.operationId") {
        return operation.ends_with(b".doGenerate") || operation.ends_with(b".doStream");
    } else if let Some(kind) = text("langfuse.observation.type") {
        return kind.eq_ignore_ascii_case(b"generation");
    }
    span.name == "claude_code.llm_request"
        || span.text(&["llm.request.type", "gen_ai.request.model"]).is_some()
}

/// Returns `None` if the span used no tokens.
pub fn usage(span: &Span<'_>) -> Option<Usage> {
    if span.count(INPUT_TOKENS).or(span.count(OUTPUT_TOKENS)).is_none() {
        if let Some(details) = span.text(&[USAGE_DETAILS]) {
            let usage = usage_details::usage(Raw(details.decode().as_bytes()));
            return (usage != Usage::default()).then_some(usage);
        }
        if span.name != "claude_code.llm_request" {
            return None;
        }
        // Older versions of Claude Code have only names of their own, and their input leaves the
        // cache out.
        let keys = ["input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens"];
        let [fresh, output, read, written] = keys.map(|key| span.count(&[key]).unwrap_or(0));
        return Some(Usage::of_disjoint(fresh, read, written, output));
    }
    let keys = [INPUT_TOKENS, OUTPUT_TOKENS, CACHE_READ_TOKENS, CACHE_WRITE_TOKENS];
    let [input, output, read, written] = keys.map(|keys| span.count(keys).unwrap_or(0));
    let usage = Usage::of_whole(input, read, written, output);
    (usage != Usage::default()).then_some(usage)
}
