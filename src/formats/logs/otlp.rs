//! OpenTelemetry traces as OTLP/JSON: a tool span is a call together with its result.

use serde::Deserialize;

use super::facts::{Answer, Arguments, Failed, NewCall};
use super::id::Id;
use super::{Confidence, Extraction, Framing, Log, LogFormat, Traits};
use crate::error::Place;
use crate::json::de::Raw;
use crate::json::{Cursor, Text, TopLevel, is_whitespace};
use crate::limits;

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

pub struct ToolSpan {
    call: NewCall,
    answer: Answer,
    /// Only the span's own: a model's usage is repeated all the way up the tree.
    tokens: [u64; 2],
    parent: Option<Id>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Span<'a> {
    trace_id: Text<'a>,
    span_id: Text<'a>,
    parent_span_id: Text<'a>,
    name: Text<'a>,
    start_time_unix_nano: Raw<'a>,
    end_time_unix_nano: Raw<'a>,
    attributes: Vec<Attribute<'a>>,
    /// Read only for a failure.
    events: Raw<'a>,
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
    int_value: Raw<'a>,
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

impl LogFormat for Export {
    /// The second spellings are Tempo's.
    const FRAMING: Framing = Framing {
        path: &[
            &["resourceSpans", "batches"],
            &["scopeSpans", "instrumentationLibrarySpans"],
            &["spans"],
        ],
        record_key: "startTimeUnixNano",
    };
    const TRAITS: Traits = Traits {
        records_tool_tokens: false,
        has_nested_copies: true,
        when_empty: "no span is a tool call, and OTLP logs or metrics are not read",
        unreadable,
        ..Traits::AGENT
    };

    type Record<'a> = Span<'a>;
    type Fact = ToolSpan;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        if record.has("resourceSpans") {
            return Some(Confidence::Certain);
        }
        // Tempo's two layouts, whose keys alone could be anyone's, and other signals before any spans.
        let is_tempo = (record.has("batches") || record.has("trace"))
            && (record.mentions(r#""scopeSpans""#)
                || record.mentions(r#""instrumentationLibrarySpans""#));
        (is_tempo || is_other_signal(record)).then_some(Confidence::Likely)
    }

    /// Another format cannot begin inside a `spans` array.
    fn is_familiar(_: &Span<'_>) -> bool {
        true
    }

    fn extract(span: Span<'_>, out: &mut Extraction<'_, ToolSpan>) {
        let Some(tool) = span.tool_name() else { return };
        let trace = Id::of(span.trace_id.spelling());
        let [arguments, result] = [ARGUMENTS, RESULT].map(|keys| text_of(&span.attributes, &keys));
        // Protobuf cannot tell a time of 0 from none.
        let [start, end] = [span.start_time_unix_nano, span.end_time_unix_nano]
            .map(|ns| ns.unsigned().filter(|&ns| ns > 0));
        out.push(ToolSpan {
            call: NewCall {
                id: trace.and(if span.span_id == "" { out.json } else { span.span_id.spelling() }),
                tool: tool.decode().into(),
                subtool: None,
                started_at_ms: start.map(milliseconds),
                arguments: arguments
                    .map(|text| out.text_arguments(text))
                    .or(result.map(|_| Arguments::default())),
                spent_on: None,
            },
            answer: Answer {
                stated_ms: start
                    .zip(end)
                    .map(|(start, end)| milliseconds(end.saturating_sub(start))),
                text_bytes: result.map_or(0, |text| out.text_len(text)),
                failure: span.failure(),
                ..Answer::default()
            },
            tokens: [INPUT_TOKENS, OUTPUT_TOKENS].map(|keys| span.count(&keys).min(limits::NUMBER)),
            parent: (span.parent_span_id != "").then(|| trace.and(span.parent_span_id.spelling())),
        });
    }

    fn apply(
        &mut self,
        ToolSpan { call, answer, tokens, parent }: ToolSpan,
        place: Place,
        log: &mut Log,
    ) {
        let Some(index) = log.call(&call, place) else { return };
        log.answer(call.id, answer);
        log.own_tokens.extend((tokens != [0; 2]).then_some((index as u32, tokens)));
        log.parents.extend(parent.map(|parent| (index as u32, parent)));
    }
}

impl<'a> Span<'a> {
    /// `None` for a span that is no tool call.
    fn tool_name(&self) -> Option<Text<'a>> {
        let is_marked = |key, value: &str| {
            text_of(&self.attributes, &[key]).is_some_and(|text| {
                text == value || text.spelling().contains(&b'\\') && text.decode() == value
            })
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
            let events: Vec<SpanEvent<'_>> = self.events.read().unwrap_or_default();
            let mut exceptions = events.iter().filter(|event| event.name == "exception");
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
            value.int_value.unsigned().or_else(|| value.string_value.decode().parse().ok())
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
fn unreadable(prefix: &[u8], is_all: bool) -> Option<&'static str> {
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
