//! What `claude -p --output-format stream-json` prints: a transcript's messages under other keys,
//! and a result with the true use of tokens.

use super::facts::Fact;
use super::records::Record;
use super::{Transcript, background};
use crate::error::Place;
use crate::read::formats::extract::{Confidence, Extraction, LogFormat, Shape, Traits};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::timestamps::timestamp_ms;
use crate::read::formats::pairing::{Log, Medium};
use crate::read::formats::usage::StatedUsage;
use crate::scan::json::{Raw, Text, TopLevel};
use crate::table::{Format, Usage};

#[derive(Default)]
pub struct Stream(Transcript);

impl LogFormat for Stream {
    const SHAPE: &'static Shape = &Shape::marked_by(&["session_id"]);
    const TRAITS: Traits = Traits {
        paths_of_keys: &[("version", "claude_code_version"), ("agent_type", "subagent_type")],
        stream_of: Some(Format::ClaudeCode),
        ..Traits::AGENT
    };

    type Record<'a> = Record<'a>;
    type Fact = Fact;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        if !record.has("session_id") || record.has("sessionId") {
            return None;
        }
        match record.word("type") {
            b"system" if record.has("subtype") => Some(Confidence::Certain),
            b"assistant" | b"user" if record.has("message") => Some(Confidence::Likely),
            b"result" if record.has("modelUsage") => Some(Confidence::Certain),
            _ => None,
        }
    }

    fn is_familiar(record: &Record<'_>) -> bool {
        // The streams of other agents differ from this one in how they open.
        record.is_streamed() && record.r#type != "init" && record.subtype != "init"
    }

    fn extract(record: &mut Record<'_>, out: &mut Extraction<'_, Fact>) {
        record.transcribe();
        let (json, none) = (Raw(out.json), Text::default());
        match (record.r#type.spelling(), record.subtype.spelling()) {
            (b"system", b"init") => {
                let scope = record.scope(none, out);
                out.push(Fact::Start(scope));
                if out.wanted().turns {
                    record.offer(json.at("tools"), out);
                }
            }
            (b"system", b"task_notification") => {
                let fields = ["status", "summary"].map(|key| (key, json.at(key).text().decode()));
                let field = |wanted: &str| {
                    fields.iter().find(|(key, _)| *key == wanted).map(|(_, value)| &**value)
                };
                let news = background::news(
                    field,
                    "",
                    timestamp_ms(json.at("timestamp").or(json.at("written_at")).text()),
                );
                out.push(Fact::Notification {
                    run: out.run_of_session(record.session_id),
                    task: Id::of(json.at("task_id").text().spelling()),
                    news: Box::new(news),
                });
            }
            (b"result", _) => {
                for denial in
                    json.at("permission_denials").read::<Vec<Raw<'_>>>().unwrap_or_default()
                {
                    out.push(Fact::Denial(Id::given(denial.at("tool_use_id").text().spelling())));
                }
                let since_last_result = json.at("model_usage_since_last_result");
                for (model, counts) in json.at("modelUsage").members() {
                    let own_counts = since_last_result.members().find(|(name, _)| *name == model);
                    let own_usage = since_last_result
                        .is_given()
                        .then(|| usage_of(own_counts.unwrap_or_default().1));
                    // Messages name a model without the size of its context, as in `[1m]`.
                    let name =
                        model.head(memchr::memchr(b'[', model.spelling()).unwrap_or(usize::MAX));
                    let (session, scope) =
                        (Id::of(record.session_id.spelling()), record.scope(name, out));
                    out.push(Fact::Total {
                        session,
                        model: Id::of(model.spelling()),
                        usage: usage_of(counts),
                        own_usage,
                        scope,
                    });
                }
            }
            _ => record.extract(out),
        }
    }

    fn apply(&mut self, fact: Fact, place: Place, log: &mut Log) {
        log.mark_as(Medium::Stream);
        self.0.apply(fact, place, log);
    }

    fn may_cut_before(&self, fact: &Fact, _: &Log) -> bool {
        matches!(fact, Fact::Start(_))
    }

    fn finish(self, log: &mut Log) {
        self.0.finish(log);
    }
}

fn usage_of(counts: Raw<'_>) -> Usage {
    StatedUsage::of(counts).usage().or_nothing()
}
