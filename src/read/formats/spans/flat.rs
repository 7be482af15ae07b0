//! Spans as plain objects: Python's console exporter, Phoenix's API and data frames, and what JavaScript's
//! SDK gives to an exporter. Only the envelope differs from OTLP's.

use super::otlp::span::{Attribute, Span, attributes};
use super::otlp::{Export, Fact};
use crate::error::Place;
use crate::read::formats::extract::{Confidence, Extraction, List, LogFormat, Shape, Traits};
use crate::read::formats::pairing::Log;
use crate::read::formats::pairing::timestamps::timestamp_ns;
use crate::scan::json::{Raw, Text, TopLevel};

#[derive(Default)]
pub struct Spans(Export);

/// Whether a record is one such span. Most have an `events` key, as our own documents do.
pub fn is_span(record: &TopLevel<'_>) -> bool {
    let has_id = record.has("context") && record.mentions(r#""span_id""#)
        || ["span_id", "spanId", "context.span_id", "spanContext", "_spanContext"]
            .iter()
            .any(|key| record.has(key))
        || ["traceId", "id", "timestamp", "duration"].iter().all(|key| record.has(key));
    let has_time =
        ["start_time", "startTime", "events", "duration"].iter().any(|key| record.has(key));
    // An OTLP span by itself is what remains of a damaged batch.
    let is_other = record.has("startTimeUnixNano") || record.mentions(r#""started_at_ms""#);
    has_id && has_time && record.has("name") && !is_other
}

/// A record is a span, or a document that holds spans.
static RECORD: Shape = Shape {
    lists: &[List::array("spans", &RECORD), List::array("data", &RECORD)],
    ..Shape::marked_by(&["start_time", "startTime", "duration"])
};

impl LogFormat for Spans {
    const SHAPE: &'static Shape = &RECORD;
    const TRAITS: Traits = Traits::SPANS;

    type Record<'a> = Raw<'a>;
    type Fact = Fact;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        let has_list = ["spans", "data"]
            .iter()
            .any(|key| record.get(key).is_some_and(|it| it.0.starts_with(b"[")));
        let is_document = has_list
            && [["span_id", "start_time"], ["spanId", "startTime"]]
                .iter()
                .any(|keys| keys.iter().all(|key| record.mentions(&format!("\"{key}\""))));
        (is_document || is_span(record)).then_some(Confidence::Certain)
    }

    fn is_familiar(record: &Raw<'_>) -> bool {
        record.members().take(8).any(|(key, _)| key == "start_time" || key == "startTime")
    }

    fn extract(record: &mut Raw<'_>, out: &mut Extraction<'_, Fact>) {
        let (mut span, mut times, mut fallbacks) = (Span::default(), [None; 2], Vec::new());
        let mut duration_ns = None;
        for (key, value) in record.members().filter(|(_, value)| value.is_given()) {
            match key.spelling() {
                b"name" => span.name = value.text(),
                b"context" => {
                    (span.trace_id, span.span_id) =
                        (id(value.at("trace_id")), id(value.at("span_id")))
                }
                b"spanContext" | b"_spanContext" => {
                    (span.trace_id, span.span_id) =
                        (id(value.at("traceId")), id(value.at("spanId")))
                }
                b"parentSpanContext" => span.parent_span_id = id(value.at("spanId")),
                b"id" => span.span_id = span.span_id.or(id(value)),
                b"timestamp" => times[0] = times[0].or(time_ns(value)),
                // JavaScript's console exporter has microseconds.
                b"duration" | b"_duration" => {
                    duration_ns = pair_ns(value)
                        .or(value.thousandths().filter(|_| record.at("timestamp").is_given()))
                }
                b"trace_id" | b"traceId" | b"context.trace_id" => span.trace_id = id(value),
                b"span_id" | b"spanId" | b"context.span_id" => span.span_id = id(value),
                b"parent_id" | b"parent_span_id" | b"parentSpanId" | b"parentId" => {
                    span.parent_span_id = id(value)
                }
                b"parent" => span.parent_span_id = id(value.at("span_id")),
                b"start_time" | b"startTime" => times[0] = time_ns(value),
                b"end_time" | b"endTime" => times[1] = time_ns(value),
                b"attributes" => span.attributes.extend(attributes(value)),
                b"resource" => fallbacks.extend(attributes(
                    value.at("attributes").or(value.at("_attributes")).or(value),
                )),
                b"events" | b"span_events" => span.events = value,
                b"span_kind" => {
                    fallbacks.push(Attribute::plain(Text::plain("openinference.span.kind"), value))
                }
                b"status_code" => span.status.code = status(value),
                b"status_message" => span.status.message = value.text(),
                b"status" => {
                    span.status.code =
                        status(value.at("status_code").or(value.at("code")).or(value));
                    span.status.message = value.at("description").or(value.at("message")).text();
                }
                _ => {
                    if let Some(key) = key.strip_prefix("attributes.") {
                        span.attributes.push(Attribute::plain(key, value));
                    }
                }
            }
        }
        times[1] =
            times[1].or(times[0].zip(duration_ns).map(|(start, ns)| start.saturating_add(ns)));
        span.attributes.extend(fallbacks);
        Export::extract_span(&Span { times_ns: Some(times), ..span }, out);
    }

    fn apply(&mut self, fact: Fact, place: Place, log: &mut Log) {
        self.0.apply(fact, place, log);
    }

    fn may_cut_before(&self, fact: &Fact, _: &Log) -> bool {
        matches!(fact, Fact::Trace(_))
    }

    fn finish(self, log: &mut Log) {
        self.0.finish(log);
    }
}

fn id(value: Raw<'_>) -> Text<'_> {
    value.text().strip_prefix("0x").unwrap_or(value.text())
}

fn status(code: Raw<'_>) -> Raw<'_> {
    let is_error = code.text().spelling().to_ascii_lowercase().ends_with(b"error");
    if is_error { Raw(b"2") } else { code }
}

/// A number is in whichever of seconds, milliseconds, microseconds and nanoseconds puts it after 1973.
fn time_ns(value: Raw<'_>) -> Option<u64> {
    const EARLIEST_NS: u64 = 100_000_000_000_000_000;
    let of_number = || {
        [0, 3, 6, 9]
            .into_iter()
            .find_map(|exponent| value.scaled(exponent).filter(|&ns| ns >= EARLIEST_NS))
    };
    of_number().or_else(|| pair_ns(value)).or_else(|| timestamp_ns(value.text()))
}

/// JavaScript has a pair of seconds and nanoseconds.
fn pair_ns(value: Raw<'_>) -> Option<u64> {
    let pair: Vec<Raw<'_>> = value.0.starts_with(b"[").then(|| value.read())??;
    let [seconds, nanoseconds] = pair[..] else { return None };
    seconds.scaled(9)?.checked_add(nanoseconds.unsigned()?)
}
