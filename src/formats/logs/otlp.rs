//! OpenTelemetry traces as OTLP/JSON: a tool span is a call together with its result.

use serde::Deserialize;

use super::LogReader;
use super::clip::text_len;
use super::id::Id;
use super::log::{Answer, Failed, Log, NewCall, Usage};
use super::records::Cut;
use crate::error::Place;
use crate::json::de::Raw;
use crate::json::{Cursor, Text, TopLevel, is_whitespace};

const NANOSECONDS_PER_MS: u64 = 1_000_000;
const TOOL_NAME: &str = "gen_ai.tool.name";

/// An attribute and a value that make a span a tool call, and the attributes that may name the tool.
const CONVENTIONS: [(&str, &str, &[&str]); 5] = [
    ("gen_ai.operation.name", "execute_tool", &[TOOL_NAME]),
    ("mcp.method.name", "tools/call", &[TOOL_NAME]),
    ("openinference.span.kind", "TOOL", &["tool.name"]),
    ("traceloop.span.kind", "tool", &[TOOL_NAME, "traceloop.entity.name"]),
    ("ai.operationId", "ai.toolCall", &["ai.toolCall.name"]),
];
const INPUT_TOKENS: [&str; 3] =
    ["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"];
const OUTPUT_TOKENS: [&str; 3] =
    ["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"];
const ARGUMENTS: [&str; 5] = [
    "gen_ai.tool.call.arguments",
    "input.value",
    "traceloop.entity.input",
    "ai.toolCall.args",
    "tool_arguments",
];
const RESULT: [&str; 5] = [
    "gen_ai.tool.call.result",
    "output.value",
    "traceloop.entity.output",
    "ai.toolCall.result",
    "tool_response",
];

#[derive(Default)]
pub struct Export;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Span<'a> {
    trace_id: Text<'a>,
    span_id: Text<'a>,
    parent_span_id: Text<'a>,
    name: Text<'a>,
    start_time_unix_nano: Option<u64>,
    end_time_unix_nano: u64,
    attributes: Vec<Attribute<'a>>,
    events: Vec<SpanEvent<'a>>,
    status: SpanStatus<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Attribute<'a> {
    key: Text<'a>,
    value: AnyValue<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct AnyValue<'a> {
    string_value: Text<'a>,
    #[serde(alias = "doubleValue")]
    int_value: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct SpanEvent<'a> {
    name: Text<'a>,
    attributes: Vec<Attribute<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct SpanStatus<'a> {
    code: Raw<'a>,
    message: Text<'a>,
}

impl LogReader for Export {
    type Record<'a> = Span<'a>;
    const CUT: Cut = Cut::Spans;

    fn is_marked(record: &TopLevel<'_>) -> bool {
        record.has("resourceSpans")
    }

    /// Tempo's two layouts, whose keys alone could be anyone's, and other signals before any spans.
    fn is_hinted(record: &TopLevel<'_>) -> bool {
        is_other_signal(record)
            || (record.has("batches") || record.has("trace"))
                && (record.mentions(r#""scopeSpans""#)
                    || record.mentions(r#""instrumentationLibrarySpans""#))
    }

    /// Another format cannot begin inside a `spans` array.
    fn is_familiar(_: &Span<'_>) -> bool {
        true
    }

    fn record(&mut self, span: Span<'_>, json: &[u8], place: Place, log: &mut Log) {
        let Some(tool) = span.tool_name() else { return };
        let in_trace = |span_id: &[u8]| Id::of(&[span.trace_id.spelling(), span_id]);
        let id = in_trace(if span.span_id == "" { json } else { span.span_id.spelling() });
        let sizes = [text_of(&span.attributes, &ARGUMENTS), text_of(&span.attributes, &RESULT)];
        let start = span.start_time_unix_nano.unwrap_or(span.end_time_unix_nano);
        let call = NewCall {
            tool: &tool.decode(),
            subtool: None,
            started_at_ms: Some(milliseconds(start)),
            argument_bytes: sizes.into_iter().flatten().map(text_len).reduce(u64::saturating_add),
            spent_on: None,
        };
        let Some(index) = log.call(id, call, place) else { return };
        let stated_ms = milliseconds(span.end_time_unix_nano.saturating_sub(start));
        log.answer(id, Answer { stated_ms, failure: span.failure(), ..Answer::default() });
        // Only the span's own usage: a model's is repeated all the way up the tree.
        let usage = Usage {
            input_tokens: span.count(&INPUT_TOKENS),
            output_tokens: span.count(&OUTPUT_TOKENS),
        };
        if usage.input_tokens > 0 || usage.output_tokens > 0 {
            log.turn(id, usage, [index]);
        }
        if span.parent_span_id != "" {
            log.parents.push((index as u32, in_trace(span.parent_span_id.spelling())));
        }
    }
}

impl<'a> Span<'a> {
    /// `None` for a span that is no tool call.
    fn tool_name(&self) -> Option<Text<'a>> {
        let is_marked = |key, value: &str| {
            text_of(&self.attributes, &[key]).is_some_and(|text| text.decode() == value)
        };
        let mut conventions =
            CONVENTIONS.iter().filter(|(key, value, _)| is_marked(key, value)).peekable();
        // Older versions of pydantic-ai mark a call by its name alone.
        if self.name == "running tool" {
            return text_of(&self.attributes, &[TOOL_NAME]).or(Some(self.name));
        }
        conventions.peek()?;
        conventions.find_map(|(_, _, names)| text_of(&self.attributes, names)).or(Some(self.name))
    }

    fn failure(&self) -> Option<Failed> {
        let error_type = text_of(&self.attributes, &["error.type"]);
        let is_error = matches!(self.status.code.0, b"2" | br#""2""# | br#""STATUS_CODE_ERROR""#);
        (is_error || error_type.is_some() || self.count(&["error.type"]) > 0).then(|| {
            let mut exceptions = self.events.iter().filter(|event| event.name == "exception");
            let message = Some(self.status.message)
                .filter(|message| *message != "")
                .or_else(|| {
                    exceptions.find_map(|event| text_of(&event.attributes, &["exception.message"]))
                })
                .or(error_type);
            Failed::new(message.map(Text::decode).as_deref())
        })
    }

    fn count(&self, keys: &[&str]) -> u64 {
        let count = |value: &AnyValue<'_>| {
            value.int_value.or_else(|| value.string_value.decode().parse().ok())
        };
        values_of(&self.attributes, keys).find_map(count).unwrap_or(0)
    }
}

/// In the order of `keys`.
fn values_of<'r, 'a>(
    attributes: &'r [Attribute<'a>],
    keys: &'r [&str],
) -> impl Iterator<Item = &'r AnyValue<'a>> {
    let find = |key: &&str| attributes.iter().find(|attribute| attribute.key == *key);
    keys.iter().filter_map(find).map(|attribute| &attribute.value)
}

/// The first of `keys` that holds a string with something in it.
fn text_of<'a>(attributes: &[Attribute<'a>], keys: &[&str]) -> Option<Text<'a>> {
    values_of(attributes, keys).map(|value| value.string_value).find(|text| *text != "")
}

/// Halves round up.
fn milliseconds(nanoseconds: u64) -> u64 {
    nanoseconds.saturating_add(NANOSECONDS_PER_MS / 2) / NANOSECONDS_PER_MS
}

fn is_other_signal(record: &TopLevel<'_>) -> bool {
    record.has("resourceLogs") || record.has("resourceMetrics")
}

/// Why an input cannot be read, if it is OTLP of another kind. Its `prefix` has no spans in it.
pub fn unreadable(prefix: &[u8], is_all: bool) -> Option<&'static str> {
    if is_all && is_other_signal(&TopLevel::read(&mut Cursor::new(prefix))) {
        return Some(
            "this OTLP file holds only logs or metrics; tool calls are in traces (resourceSpans)",
        );
    }
    // The first field has the tag 0x0A, after a four-byte length if the Collector wrote it. The tags
    // and lengths that follow are control bytes that JSON lacks.
    let ([0x0A, message @ ..] | [0, _, _, _, 0x0A, message @ ..]) = prefix else { return None };
    let is_binary = |&byte: &u8| (1..b' ').contains(&byte) && !is_whitespace(byte);
    let is_protobuf = message.iter().take(1 << 10).any(is_binary);
    is_protobuf.then_some("this looks like OTLP protobuf; export the traces as OTLP/JSON")
}
