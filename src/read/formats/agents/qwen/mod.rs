//! Chats of Qwen Code: records like Claude Code's, round messages and tools like Gemini's.

pub mod stream;
mod telemetry;

use foldhash::HashMap;
use telemetry::{Requests, UiEvent};

use super::gemini::tools::{self, Part};
use super::pairing::{AgentPairing, AgentStep, FailedTurn, Spent};
use crate::error::Place;
use crate::read::formats::extract::extraction::StatedScope;
use crate::read::formats::extract::{Confidence, Extraction, LogFormat, Shape, Traits};
use crate::read::formats::pairing::facts::{Answer, SharedScope};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::timestamps::timestamp_ms;
use crate::read::formats::pairing::{Log, Medium};
use crate::read::formats::usage::StatedUsage;
use crate::read::ledger::rows::{Reply, ReplyKind};
use crate::scan::json::{Raw, Text, TopLevel, object};
use crate::table::{StoppedBy, Usage};

#[derive(Default)]
pub struct Chat {
    pairing: AgentPairing,
    session: Option<Id>,
    requests: Requests,
    /// What telemetry has said of the calls whose results have not come yet.
    durations_ms: HashMap<Id, u64>,
}

pub enum Fact {
    Step(AgentStep),
    /// A chat has no header, so each record names its session.
    Enter(Id, SharedScope),
    /// A script's call names its session too, which matters only where a file begins with one.
    Resume(Id, SharedScope),
    /// A result names its run, in which its call may be in another file.
    Result {
        run: u64,
        call: Id,
        answer: Answer,
    },
    /// Telemetry reports a request to a model, after the record with this id.
    Request(Spent, Id),
    /// Telemetry says how long a call took, which may be in another file of this run.
    Lasted {
        run: u64,
        call: Id,
        at_ms: Option<u64>,
        duration_ms: u64,
    },
}

object! {
    pub struct Record<'a> {
        r#type: Text<'a> = "type",
        subtype: Text<'a> = "subtype",
        uuid: Text<'a> = "uuid",
        parent_uuid: Text<'a> = "parentUuid",
        timestamp: Text<'a> = "timestamp",
        session_id: Text<'a> = "sessionId",
        agent_id: Text<'a> = "agentId",
        cwd: Text<'a> = "cwd",
        model: Text<'a> = "model",
        message: Message<'a> = "message",
        usage_metadata: Option<StatedUsage<'a>> = "usageMetadata",
        tool_call_result: Ending<'a> = "toolCallResult",
        /// A fork has this on each record that it has copied.
        forked_from: Raw<'a> = "forkedFrom",
        system_payload: Payload<'a> = "systemPayload",
    }
}

object! {
    struct Payload<'a> {
        ui_event: Option<UiEvent<'a>> = "uiEvent",
    }
}

object! {
    struct Message<'a> {
        parts: Vec<Part<'a>> = "parts",
        /// Only Claude Code's messages have this key, so it rules a record out.
        content: Raw<'a> = "content",
    }
}

object! {
    #[derive(Clone, Copy)]
    struct Ending<'a> {
        status: Text<'a> = "status",
        error_type: Text<'a> = "errorType",
        duration_ms: Option<u64> = "durationMs",
    }
}

impl LogFormat for Chat {
    const SHAPE: &'static Shape = &Shape::marked_by(&["parentUuid"]);
    const TRAITS: Traits = Traits {
        paths_of_keys: &[("branch", "gitBranch"), ("version", "version")],
        telemetry_ending: Some(".telemetry.json"),
        model_in_meta: Some("persistedCliFlags.model"),
        places: &[
            &[
                "$QWEN_RUNTIME_DIR/projects/*/chats",
                "$QWEN_HOME/projects/*/chats",
                "~/.qwen/projects/*/chats",
            ],
            &[
                "$QWEN_RUNTIME_DIR/projects/*/subagents",
                "$QWEN_HOME/projects/*/subagents",
                "~/.qwen/projects/*/subagents",
            ],
        ],
        ..Traits::AGENT
    };

    type Record<'a> = Record<'a>;
    type Fact = Fact;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        if !record.has("parentUuid") || !record.has("sessionId") {
            return None;
        }
        let has_parts = record.get("message").is_some_and(|it| {
            it.at("parts").is_given()
                || it.0 == b"{"
                    && record.mentions(r#""parts":"#)
                    && !record.mentions(r#""content":"#)
        });
        (has_parts || record.has("systemPayload")).then_some(Confidence::Unmistakable)
    }

    fn is_familiar(record: &Record<'_>) -> bool {
        record.session_id != "" && record.uuid != "" && !record.message.content.is_given()
    }

    fn extract(record: &mut Record<'_>, out: &mut Extraction<'_, Fact>) {
        match (record.r#type.spelling(), record.subtype.spelling()) {
            (b"user", subtype) => {
                out.push(Fact::Step(AgentStep::Prompt(record.at_ms())));
                let text = record
                    .message
                    .parts
                    .iter()
                    .find_map(|part| part.text)
                    .filter(|_| subtype.is_empty());
                if let Some(prompt) = text.and_then(|text| out.prompt(record.at_ms(), text)) {
                    record.enter(record.model, out);
                    out.push(Fact::Step(AgentStep::Asked(prompt)));
                }
            }
            (b"assistant", _) => record.extract_turn(out),
            (b"tool_result", _) => record.extract_results(out),
            (b"system", b"ui_telemetry") => record.extract_telemetry(out),
            (b"system", b"chat_compression") => {
                record.enter(record.model, out);
                out.push(Fact::Step(AgentStep::Compaction));
            }
            _ => {}
        }
    }

    fn apply(&mut self, fact: Fact, place: Place, log: &mut Log) {
        match fact {
            Fact::Resume(session, _) if self.session == Some(session) => {}
            Fact::Enter(session, scope) | Fact::Resume(session, scope) => {
                if self.session.replace(session) != Some(session) {
                    std::mem::take(&mut self.requests).finish(log);
                    log.enter_session(session);
                }
                log.enter_scope(scope);
            }
            Fact::Request(spent, parent) => self.requests.report(spent, parent, log),
            Fact::Lasted { run, call, at_ms, duration_ms } => {
                if log.find_call(call).is_none() {
                    let mut reply = Reply::new(ReplyKind::Lasted, at_ms);
                    reply.head.duration_ms = Some(duration_ms).into();
                    log.reply_elsewhere(run, call, reply, None);
                } else if log.find_unanswered(call).is_some() {
                    self.durations_ms.insert(call, duration_ms);
                }
            }
            Fact::Result { run, call, answer } if log.find_call(call).is_none() => {
                log.answer_in(run, call, answer)
            }
            Fact::Result { call, mut answer, .. } => {
                answer.stated_ms = self.durations_ms.remove(&call).or(answer.stated_ms);
                self.pairing.apply(AgentStep::Result(call, answer), place, log);
            }
            Fact::Step(step) => {
                let usage_of_turn =
                    if let AgentStep::Turn(spent) = &step { Some(spent.usage) } else { None };
                self.pairing.apply(step, place, log);
                if let Some((usage, turn)) = usage_of_turn.zip(self.pairing.turn) {
                    self.requests.message(turn, usage, log);
                }
            }
        }
    }

    fn may_cut_before(&self, fact: &Fact, log: &Log) -> bool {
        matches!(fact, Fact::Enter(session, _) if !log.has_had_session(*session))
    }

    fn finish(self, log: &mut Log) {
        self.requests.finish(log);
    }
}

impl Record<'_> {
    fn at_ms(&self) -> Option<u64> {
        timestamp_ms(self.timestamp)
    }

    fn spent(&self, usage: Usage) -> Spent {
        Spent { id: Id::of(self.uuid.spelling()), at_ms: self.at_ms(), usage }
    }

    fn enter(&self, model: Text<'_>, out: &mut Extraction<'_, Fact>) {
        self.name_session(Fact::Enter, model, out);
    }

    fn name_session(
        &self,
        fact: fn(Id, SharedScope) -> Fact,
        model: Text<'_>,
        out: &mut Extraction<'_, Fact>,
    ) {
        let scope = out.scope(StatedScope {
            session: self.session_id,
            project: self.cwd,
            model,
            agent: self.agent_id,
            ..Default::default()
        });
        out.push(fact(Id::of(self.session_id.spelling()), scope));
    }

    fn extract_turn(&self, out: &mut Extraction<'_, Fact>) {
        let spent =
            self.spent(self.usage_metadata.as_ref().map_or(Usage::unstated(), |it| it.usage()));
        let at_ms = spent.at_ms;
        if self.forked_from.is_given() {
            out.push(Fact::Step(AgentStep::Medium(Medium::Fork {
                copied_to_ms: at_ms.unwrap_or(0),
            })));
        }
        self.enter(self.model, out);
        // A subagent's calls come in a record of their own, after the one that has the usage.
        if spent.usage.has_tokens() || self.agent_id == "" {
            out.push(Fact::Step(AgentStep::Turn(spent)));
        }
        for it in self.message.parts.iter().filter_map(|part| part.function_call.as_ref()) {
            let call = tools::call(Id::given(it.id.spelling()), it.name, it.args, at_ms, out);
            out.push(Fact::Step(AgentStep::Call(call)));
        }
    }

    fn extract_results(&self, out: &mut Extraction<'_, Fact>) {
        let Ending { status, error_type, duration_ms } = self.tool_call_result;
        let run = out.run_of_session(self.session_id);
        for it in self.message.parts.iter().filter_map(|part| part.function_response.as_ref()) {
            let mut answer = tools::answer(it.name, status, &it.response, out);
            if error_type == "execution_denied" {
                answer.failure =
                    answer.failure.map(|failed| failed.stopped_by(Some(StoppedBy::Policy)));
            }
            let answer = Answer {
                at_ms: self.at_ms(),
                stated_ms: duration_ms,
                was_held_back: true,
                ..answer
            };
            out.push(Fact::Result { run, call: Id::given(it.id.spelling()), answer });
        }
    }

    fn extract_telemetry(&self, out: &mut Extraction<'_, Fact>) {
        let Some(event) = &self.system_payload.ui_event else { return };
        match event.name.spelling() {
            b"qwen-code.api_response" if event.subagent_name == "" => {
                self.enter(event.model, out);
                let parent = Id::of(self.parent_uuid.spelling());
                out.push(Fact::Request(self.spent(event.usage()), parent));
            }
            b"qwen-code.api_error" => {
                self.enter(event.model, out);
                let turn = FailedTurn::new(
                    self.uuid.spelling(),
                    self.at_ms(),
                    event.error_message.or(event.error),
                );
                out.push(Fact::Step(AgentStep::FailedTurn(turn)));
            }
            b"qwen-code.tool_call" if event.parent_call_id != "" => {
                let (script, made) = (
                    Id::given(event.parent_call_id.spelling()),
                    Box::new(event.made(self.at_ms(), out)),
                );
                self.name_session(Fact::Resume, self.model, out);
                out.push(Fact::Step(AgentStep::Scripted { script, made }));
            }
            b"qwen-code.tool_call" => {
                if let Some(duration_ms) = event.duration_ms {
                    let (run, call) =
                        (out.run_of_session(self.session_id), Id::given(event.call_id.spelling()));
                    out.push(Fact::Lasted { run, call, at_ms: self.at_ms(), duration_ms });
                }
            }
            _ => {}
        }
    }
}
