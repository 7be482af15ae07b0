//! Langfuse's observations, from its exports, its API or its pages. They come in no order, as spans do.

use super::otlp::{Export, Fact, Request, ToolSpan};
use super::usage_details::usage;
use crate::error::Place;
use crate::read::formats::extract::extraction::StatedScope;
use crate::read::formats::extract::{Confidence, Extraction, List, LogFormat, Shape, Traits};
use crate::read::formats::pairing::AnySpan;
use crate::read::formats::pairing::Log;
use crate::read::formats::pairing::facts::Arguments;
use crate::read::formats::pairing::facts::{Answer, Failed};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::timestamps::{times_ms, timestamp_ns};
use crate::read::ledger::name_hash;
use crate::scan::json::{Raw, Text, TopLevel, object};
use crate::table::Steps;
use crate::table::{RUN_NAME, RunEnd};

#[derive(Default)]
pub struct Observations(Export);

object! {
    /// An observation, or the document round a list of them. Exports spell keys as the fields here do,
    /// and the API as their aliases.
    pub struct Record<'a> {
        id: Text<'a> = "id",
        trace_id: Text<'a> = "trace_id" | "traceId",
        session_id: Text<'a> = "session_id" | "sessionId",
        r#type: Text<'a> = "type",
        name: Text<'a> = "name",
        start_time: Text<'a> = "start_time" | "startTime",
        end_time: Text<'a> = "end_time" | "endTime",
        level: Option<Text<'a>> = "level",
        status_message: Text<'a> = "status_message" | "statusMessage",
        input: Raw<'a> = "input",
        output: Raw<'a> = "output",
        provided_model_name: Text<'a> = "provided_model_name" | "providedModelName",
        model: Text<'a> = "model",
        usage_details: Raw<'a> = "usage_details" | "usageDetails",
        cost_details: Raw<'a> = "cost_details" | "costDetails",
        total_cost: Raw<'a> = "total_cost" | "totalCost",
        parent_observation_id: Text<'a> = "parent_observation_id" | "parentObservationId",
        trace: Raw<'a> = "trace",
    }
}

/// An observation may be a page that holds others, or a trace that does.
static RECORD: Shape = Shape {
    lists: &[List::array("observations", &RECORD), List::array("data", &RECORD)],
    ..Shape::marked_by(&["trace_id", "traceId"])
};

impl LogFormat for Observations {
    const SHAPE: &'static Shape = &RECORD;
    const TRAITS: Traits = Traits {
        columns: &[
            "id",
            "trace_id",
            "session_id",
            "type",
            "name",
            "start_time",
            "end_time",
            "level",
            "status_message",
            "input",
            "output",
            "provided_model_name",
            "model",
            "usage_details",
            "parent_observation_id",
            "parentObservationId",
            "traceId",
            "sessionId",
            "startTime",
            "endTime",
            "statusMessage",
            "usageDetails",
            "cost_details",
            "costDetails",
            "total_cost",
            "totalCost",
        ],
        when_empty: "the observations hold no tool call that agenttrace recognises, since none has the type TOOL; older integrations write tools as plain spans, which cannot be told from others",
        ..Traits::SPANS
    };

    type Record<'a> = Record<'a>;
    type Fact = Fact;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        let spellings = [["trace_id", "start_time"], ["traceId", "startTime"]];
        let is_row = record.has("type")
            && spellings.iter().any(|keys| keys.iter().all(|key| record.has(key)));
        let mentions = |key: &&str| record.mentions(&format!("\"{key}\""));
        let has_list = ["observations", "data"]
            .iter()
            .any(|key| record.get(key).is_some_and(|it| it.0.starts_with(b"[")));
        let is_document =
            has_list && mentions(&"type") && spellings.iter().any(|keys| keys.iter().all(mentions));
        (is_row || is_document).then_some(Confidence::Certain)
    }

    fn is_familiar(record: &Record<'_>) -> bool {
        record.trace_id != "" && record.start_time != ""
    }

    fn extract(record: &mut Record<'_>, out: &mut Extraction<'_, Fact>) {
        let of_page = [record.trace.at("id").text(), record.trace.at("sessionId").text()];
        let [trace_name, session] =
            [record.trace_id.or(of_page[0]).or(record.id), record.session_id.or(of_page[1])];
        let (trace, wants_scope) = (Id::of(trace_name.spelling()), !out.wanted().parts.is_empty());
        out.push(Fact::Trace(name_hash(trace_name.decode().as_bytes())));
        let metadata =
            if out.wanted().identities { Raw(out.json).at("metadata") } else { Raw::default() };
        let own = metadata.members().filter(|(_, value)| value.scalar().is_some());
        let own = own.map(|(key, _)| format!("metadata.{}", key.decode()));
        let names: Vec<_> = own.filter(|key| out.wanted().lacks_field(key)).collect();
        if !names.is_empty() {
            out.push(Fact::UnwantedFields(names.join("\n")));
        }
        if wants_scope && session != "" {
            out.push(Fact::Session(session.decode().into()));
        }
        let id = trace.and(if record.id == "" { out.json } else { record.id.spelling() });
        let times_ms = times_ms(timestamp_ns(record.start_time), timestamp_ns(record.end_time));
        let is_shown = out.wanted().steps >= Steps::Brief
            && record.r#type != ""
            && out.wanted().shows_run(&trace_name.decode());
        let span = is_shown.then(|| {
            let parent = record.parent_observation_id;
            let parent = (parent != "").then(|| trace.and(parent.spelling()));
            let (name, failure) = (record.name.decode().into(), record.failure());
            Fact::Span(Box::new(AnySpan { id, parent, name, times_ms, failure }))
        });
        let fact = match record.r#type.spelling() {
            b"TOOL" => Some(Fact::Tool(Box::new(record.tool(id, times_ms, out)))),
            b"GENERATION" | b"EMBEDDING" => {
                // No generation repeats the usage of another, so each is taken to stand directly in its trace.
                out.push(Fact::Link { span: id, parent: trace });
                let failure = record.failure().filter(|_| out.wanted().turns);
                let usage = record.usage_details.unquoted(|details| {
                    record
                        .cost_details
                        .unquoted(|costs| usage(details, costs.at("total").or(record.total_cost)))
                });
                Some(Fact::Model(Box::new(Request { id, times_ms, usage, failure, alias: None })))
            }
            // A call or a turn may stand directly in its trace, and its failure is then its own.
            [_, ..] if out.wanted().needs_roots() && record.parent_observation_id == "" => {
                Some(Fact::Root(Box::new(RunEnd {
                    times_ms,
                    title: out.title(record.name),
                    error: record.failure().map(|failed| failed.text().into()),
                    ..RunEnd::default()
                })))
            }
            _ if is_shown => None,
            _ => return,
        };
        if wants_scope {
            let model = record.provided_model_name.or(record.model);
            let stated = StatedScope {
                session: Some(trace_name.decode()),
                model: Some(model.decode()),
                ..Default::default()
            };
            out.offer_fields();
            let scope = out.scope_with_fields(stated, |key| match key {
                RUN_NAME => None,
                _ => Raw(out.json).at(key).scalar(),
            });
            out.push(Fact::Scope(scope));
        }
        span.into_iter().chain(fact).for_each(|fact| out.push(fact));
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

impl Record<'_> {
    fn failure(&self) -> Option<Failed> {
        self.level.filter(|level| *level == "ERROR").map(|_| Failed::of_text(self.status_message))
    }

    fn tool(
        &self,
        id: Id,
        [at_ms, stated_ms]: [Option<u64>; 2],
        out: &Extraction<'_, Fact>,
    ) -> ToolSpan {
        // An export can leave the name and the level out.
        let name =
            ["execute_tool ", "running tool: "].iter().find_map(|it| self.name.strip_prefix(it));
        let name = name.unwrap_or(self.name).or(Text::plain("(unnamed)"));
        let answer = match self.output.0.first() {
            Some(b'{' | b'[') => {
                let is_found =
                    out.wanted().in_results.finds_in_json(&String::from_utf8_lossy(self.output.0));
                let Arguments { bytes, whole, .. } = out.json_arguments(self.output);
                Answer {
                    text_bytes: bytes,
                    whole: whole.filter(|_| out.wanted().steps == Steps::Whole),
                    is_found,
                    ..Answer::default()
                }
            }
            _ => out.answer([self.output.text()].into_iter()),
        };
        let answer = Answer {
            stated_ms,
            failure: self.failure(),
            is_guess: self.level.is_none(),
            digest: answer.digest.filter(|_| self.output.is_given()),
            ..answer
        };
        let call = out.call(id, &name.decode(), self.input.or(Raw::default()), at_ms);
        ToolSpan {
            call,
            answer: (self.end_time != "").then_some(answer),
            tokens: [0; 2],
            parent: None,
            is_mcp_client: false,
            alias: None,
        }
    }
}
