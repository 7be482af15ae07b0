//! What Jaeger answers a query with: traces, each with its spans and their processes.

use serde::Deserialize;

use super::otlp::span::{Attribute, Span, SpanStatus};
use super::otlp::{Export, Fact};
use crate::error::Place;
use crate::formats::extract::{Confidence, Extraction, LogFormat, Traits};
use crate::formats::framing::{Framing, Outline};
use crate::formats::ledger::Log;
use crate::json::de::Raw;
use crate::json::{Text, TopLevel};

#[derive(Default)]
pub struct Traces(Export);

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Trace<'a> {
    spans: Vec<JaegerSpan<'a>>,
    processes: Raw<'a>,
}

/// Jaeger's times are in microseconds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct JaegerSpan<'a> {
    #[serde(rename = "traceID")]
    trace_id: Text<'a>,
    #[serde(rename = "spanID")]
    span_id: Text<'a>,
    #[serde(rename = "processID")]
    process_id: Text<'a>,
    operation_name: Text<'a>,
    references: Vec<Raw<'a>>,
    start_time: Raw<'a>,
    duration: Raw<'a>,
    tags: Vec<Tag<'a>>,
    logs: Vec<SpanLog<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct SpanLog<'a> {
    fields: Vec<Tag<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Tag<'a> {
    key: Text<'a>,
    value: Raw<'a>,
}

impl LogFormat for Traces {
    const FRAMING: Framing = Framing::top_level("traceID");
    const OUTLINE: Option<Outline> = Some(Outline::of(&["data"], &[]));
    const TRAITS: Traits = Traits::SPANS;

    type Record<'a> = Trace<'a>;
    type Fact = Fact;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        let has_spans = record.mentions(r#""spanID""#) && record.mentions(r#""operationName""#);
        ((record.has("data") || record.has("traceID")) && has_spans).then_some(Confidence::Certain)
    }

    fn extract(trace: Trace<'_>, out: &mut Extraction<'_, Fact>) {
        for span in &trace.spans {
            let process = trace.processes.at(&span.process_id.decode());
            let of_process: Vec<Tag<'_>> = process.at("tags").read().unwrap_or_default();
            let tags =
                span.tags.iter().chain(&of_process).map(|tag| Attribute::plain(tag.key, tag.value));
            let service = Attribute::plain(Text::plain("service.name"), process.at("serviceName"));
            let logged = span.logs.iter().flat_map(|log| &log.fields);
            let tag = |key: &str| {
                span.tags
                    .iter()
                    .chain(logged.clone())
                    .find(|tag| tag.key == key)
                    .map(|tag| tag.value.text())
                    .unwrap_or_default()
            };
            let has_failed = tag("error") == "true" || tag("otel.status_code") == "ERROR";
            let message = tag("otel.status_description").or(tag("exception.message"));
            let parent = span.references.iter().find(|it| it.at("refType").text() == "CHILD_OF");
            let start = span.start_time.scaled(3);
            let span = Span {
                trace_id: span.trace_id,
                span_id: span.span_id,
                parent_span_id: parent.map(|it| it.at("spanID").text()).unwrap_or_default(),
                name: span.operation_name,
                attributes: tags.filter(|tag| tag.key != "error").chain([service]).collect(),
                status: SpanStatus { code: Raw(if has_failed { b"2" } else { b"0" }), message },
                times_ns: Some([
                    start,
                    start.zip(span.duration.scaled(3)).map(|(start, ns)| start.saturating_add(ns)),
                ]),
                ..Span::default()
            };
            Export::extract(span, out);
        }
    }

    fn apply(&mut self, fact: Fact, place: Place, log: &mut Log) {
        self.0.apply(fact, place, log);
    }

    fn finish(self, log: &mut Log) {
        self.0.finish(log);
    }
}
