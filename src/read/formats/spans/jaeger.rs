//! What Jaeger answers a query with: traces, each with its spans and their processes.

use foldhash::HashMap;

use super::otlp::span::{Attribute, Span, SpanStatus};
use super::otlp::{Export, Fact};
use crate::error::Place;
use crate::read::formats::extract::{Confidence, Extraction, List, LogFormat, Shape, Traits};
use crate::read::formats::pairing::Log;
use crate::read::formats::pairing::facts::SharedScope;
use crate::read::formats::pairing::id::Id;
use crate::scan::json::{Raw, Text, TopLevel, object};

#[derive(Default)]
pub struct Traces {
    export: Export,
    /// A trace names its processes after its spans, so the facts of those wait for its end.
    waiting: Vec<(Fact, Place)>,
    processes: HashMap<Id, SharedScope>,
    /// The place of the trace that is being read, which is that of all its calls.
    place: Option<Place>,
}

object! {
    /// A span, or the trace round some. Times are in microseconds.
    pub struct Record<'a> {
        trace_id: Text<'a> = "traceID",
        span_id: Text<'a> = "spanID",
        process_id: Text<'a> = "processID",
        operation_name: Text<'a> = "operationName",
        references: Vec<Raw<'a>> = "references",
        start_time: Raw<'a> = "startTime",
        duration: Raw<'a> = "duration",
        tags: Vec<Tag<'a>> = "tags",
        logs: Vec<SpanLog<'a>> = "logs",
        processes: Raw<'a> = "processes",
    }
}

object! {
    struct SpanLog<'a> {
        fields: Vec<Tag<'a>> = "fields",
    }
}

object! {
    struct Tag<'a> {
        key: Text<'a> = "key",
        value: Raw<'a> = "value",
    }
}

/// A trace may stand by itself, too.
static ANSWER: Shape = Shape {
    lists: &[List::array("data", &TRACE), List::array("spans", &SPAN)],
    ..Shape::marked_by(&["data", "spans"])
};
static TRACE: Shape =
    Shape { lists: &[List::array("spans", &SPAN)], ..Shape::marked_by(&["spans"]) };
static SPAN: Shape = Shape::marked_by(&["operationName"]);

impl LogFormat for Traces {
    const SHAPE: &'static Shape = &ANSWER;
    const TRAITS: Traits = Traits::SPANS;

    type Record<'a> = Record<'a>;
    type Fact = Fact;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        let has_spans = record.mentions(r#""spanID""#) && record.mentions(r#""operationName""#);
        ((record.has("data") || record.has("traceID")) && has_spans).then_some(Confidence::Certain)
    }

    fn is_familiar(record: &Record<'_>) -> bool {
        record.operation_name != "" && record.span_id != ""
    }

    fn extract_heading(_: Record<'_>, out: &mut Extraction<'_, Fact>) {
        out.push(Fact::EndOfResource);
    }

    fn extract(record: &mut Record<'_>, out: &mut Extraction<'_, Fact>) {
        if out.lists().last() == Some(&"spans") {
            out.push(Fact::Process(Id::of(record.process_id.spelling())));
            return Export::extract_span(&record.span(), out);
        }
        for (id, process) in record.processes.members() {
            let tags: Vec<Tag<'_>> = process.at("tags").read().unwrap_or_default();
            let service = Attribute::plain(Text::plain("service.name"), process.at("serviceName"));
            let attributes = tags.iter().map(|tag| Attribute::plain(tag.key, tag.value));
            let attributes = attributes.chain([service]).collect();
            out.push(Fact::Process(Id::of(id.spelling())));
            Export::extract_resource(&Span { attributes, ..Span::default() }, out);
        }
        out.push(Fact::EndOfResource);
    }

    /// A trace both begins and ends with `EndOfResource`.
    fn apply(&mut self, fact: Fact, place: Place, log: &mut Log) {
        match (fact, self.waiting.last()) {
            (Fact::EndOfResource, _) => {
                self.end_trace(log);
                self.place = Some(place);
            }
            (Fact::Resource(scope), Some((Fact::Process(id), _))) => {
                self.processes.insert(*id, scope);
            }
            (fact, _) => self.waiting.push((fact, self.place.unwrap_or(place))),
        }
    }

    fn may_cut_before(&self, _: &Fact, _: &Log) -> bool {
        self.waiting.is_empty()
    }

    fn finish(self, log: &mut Log) {
        self.export.finish(log);
    }
}

impl Traces {
    fn end_trace(&mut self, log: &mut Log) {
        let mut current = None;
        for (fact, place) in self.waiting.drain(..) {
            match fact {
                Fact::Process(id) if current == Some(id) => {}
                Fact::Process(id) => {
                    current = Some(id);
                    log.begin_group();
                    if let Some(scope) = self.processes.get(&id) {
                        log.scope_group(scope.clone());
                    }
                }
                fact => {
                    log.move_to(place);
                    self.export.apply(fact, place, log);
                }
            }
        }
        self.processes.clear();
    }
}

impl<'a> Record<'a> {
    fn span(&self) -> Span<'a> {
        let logged = self.logs.iter().flat_map(|log| &log.fields);
        let tag = |key: &str| {
            let tag = self.tags.iter().chain(logged.clone()).find(|tag| tag.key == key);
            tag.map(|tag| tag.value.text()).unwrap_or_default()
        };
        let has_failed = tag("error") == "true" || tag("otel.status_code") == "ERROR";
        let message = tag("otel.status_description").or(tag("exception.message"));
        let parent = self.references.iter().find(|it| it.at("refType").text() == "CHILD_OF");
        let parent = parent
            .or_else(|| self.references.iter().find(|it| it.at("traceID").text() == self.trace_id));
        let tags = self.tags.iter().filter(|tag| tag.key != "error");
        let start_ns = self.start_time.scaled(3);
        let end_ns = start_ns.zip(self.duration.scaled(3)).map(|(at, ns)| at.saturating_add(ns));
        Span {
            trace_id: self.trace_id,
            span_id: self.span_id,
            parent_span_id: parent.map(|it| it.at("spanID").text()).unwrap_or_default(),
            name: self.operation_name,
            attributes: tags.map(|tag| Attribute::plain(tag.key, tag.value)).collect(),
            status: SpanStatus { code: Raw(if has_failed { b"2" } else { b"0" }), message },
            times_ns: Some([start_ns, end_ns]),
            ..Span::default()
        }
    }
}
