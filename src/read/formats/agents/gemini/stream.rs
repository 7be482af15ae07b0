//! What `gemini -p --output-format stream-json` prints. It has no exit codes, and only a total of
//! the tokens.

use super::tools;
use crate::error::Place;
use crate::read::formats::agents::pairing::{AgentPairing, AgentStep, Spent};
use crate::read::formats::extract::extraction::StatedScope;
use crate::read::formats::extract::{Confidence, Extraction, LogFormat, Shape, Traits};
use crate::read::formats::pairing::facts::Answer;
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::timestamps::timestamp_ms;
use crate::read::formats::pairing::{Log, Medium};
use crate::read::formats::usage::StatedUsage;
use crate::scan::json::{Raw, Text, TopLevel, object};
use crate::table::{Format, StoppedBy};

#[derive(Default)]
pub struct Stream(AgentPairing);

object! {
    pub struct Event<'a> {
        r#type: Text<'a> = "type",
        timestamp: Text<'a> = "timestamp",
        session_id: Text<'a> = "session_id",
        model: Text<'a> = "model",
        tool_id: Text<'a> = "tool_id",
        tool_name: Text<'a> = "tool_name",
        parameters: Raw<'a> = "parameters",
        status: Text<'a> = "status",
        output: Text<'a> = "output",
        error: Raw<'a> = "error",
        stats: Raw<'a> = "stats",
    }
}

impl LogFormat for Stream {
    const SHAPE: &'static Shape = &Shape::marked_by(&["tool_id", "session_id"]);
    const TRAITS: Traits = Traits { stream_of: Some(Format::Gemini), ..Traits::AGENT };

    type Record<'a> = Event<'a>;
    type Fact = AgentStep;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        let has_all = |keys: &[&str]| keys.iter().all(|key| record.has(key));
        match record.word("type") {
            b"init" if has_all(&["session_id", "timestamp", "model"]) => Some(Confidence::Certain),
            b"tool_use" | b"tool_result" if has_all(&["tool_id", "timestamp"]) => {
                Some(Confidence::Certain)
            }
            b"tool_use" if has_all(&["tool_id", "tool_name"]) => Some(Confidence::Likely),
            b"result"
                if has_all(&["timestamp", "status"])
                    && record.get("stats")?.at("total_tokens").is_given() =>
            {
                Some(Confidence::Certain)
            }
            _ => None,
        }
    }

    fn is_familiar(event: &Event<'_>) -> bool {
        event.tool_id != "" || event.r#type == "message" && event.timestamp != ""
    }

    fn extract(event: &mut Event<'_>, out: &mut Extraction<'_, AgentStep>) {
        let (at_ms, call) =
            (timestamp_ms(event.timestamp), Id::recurring(event.tool_id.spelling()));
        match event.r#type.spelling() {
            b"init" => {
                let scope = out.scope(StatedScope {
                    session: event.session_id,
                    model: event.model,
                    ..Default::default()
                });
                out.push(AgentStep::Session(Id::of(event.session_id.spelling()), scope));
            }
            b"tool_use" => {
                out.push(AgentStep::Call(tools::call(
                    call,
                    event.tool_name,
                    event.parameters,
                    at_ms,
                    out,
                )));
                if let Some(server) = tools::server(event.tool_name, Text::default()) {
                    out.push(AgentStep::Server(call, server));
                }
            }
            b"tool_result" => {
                out.push(AgentStep::Result(call, Answer { at_ms, ..event.answer(out) }))
            }
            b"result" => {
                // Older versions do not split the total by model.
                let mut models: Vec<_> = event.stats.at("models").members().collect();
                if models.is_empty() {
                    models.push((Text::default(), event.stats));
                }
                for (model, counts) in models {
                    let usage = StatedUsage::of(counts).usage();
                    let scope = out.scope_of_model(model);
                    out.push(AgentStep::Scope(scope));
                    out.push(AgentStep::Total(Spent {
                        id: Id::of(out.json).and(model.spelling()),
                        at_ms,
                        usage,
                    }));
                }
            }
            _ => {}
        }
    }

    fn apply(&mut self, step: AgentStep, place: Place, log: &mut Log) {
        log.mark_as(Medium::StreamWithOwnIds);
        self.0.apply(step, place, log);
    }

    fn may_cut_before(&self, step: &AgentStep, log: &Log) -> bool {
        step.begins_new_session(log)
    }
}

impl Event<'_> {
    fn answer(&self, out: &Extraction<'_, AgentStep>) -> Answer {
        // A result does not name its tool, but its id mostly begins with that name.
        let is_of_shell = self.tool_id.strip_prefix(tools::SHELL).is_some();
        let text = self.error.at("message").text().or(self.output);
        let is_denied = self.error.at("type").text() == "policy_violation";
        let failure = tools::failure(is_of_shell, self.status == "error", text)
            .map(|failed| failed.stopped_by(is_denied.then_some(StoppedBy::Policy)));
        // What is printed is the text for the user, so it says nothing of repeats.
        Answer { failure, is_guess: true, digest: None, ..out.answer([text].into_iter()) }
    }
}
