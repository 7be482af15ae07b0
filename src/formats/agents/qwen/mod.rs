//! Chats of Qwen Code: records like Claude Code's, round messages and tools like Gemini's.

use serde::Deserialize;

use super::gemini::tools::{self, Part};
use super::pairing::{AgentPairing, AgentStep, Spent};
use crate::error::Place;
use crate::formats::extract::extraction::StatedScope;
use crate::formats::extract::{Confidence, Extraction, LogFormat, Shape, Traits};
use crate::formats::ledger::facts::{Answer, timestamp_ms};
use crate::formats::ledger::id::Id;
use crate::formats::ledger::{Log, Medium};
use crate::json::de::Raw;
use crate::json::{Text, TopLevel};
use crate::model::{StoppedBy, Usage};

#[derive(Default)]
pub struct Chat(AgentPairing);

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Record<'a> {
    r#type: Text<'a>,
    subtype: Text<'a>,
    uuid: Text<'a>,
    timestamp: Text<'a>,
    session_id: Text<'a>,
    agent_id: Text<'a>,
    cwd: Text<'a>,
    model: Text<'a>,
    message: Message<'a>,
    usage_metadata: Tokens,
    tool_call_result: Ending<'a>,
    /// A fork has this on each record that it has copied.
    forked_from: Raw<'a>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    parts: Vec<Part<'a>>,
    /// Only Claude Code's messages have this key, so it rules a record out.
    content: Raw<'a>,
}

#[derive(Deserialize, Default, Clone, Copy)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Ending<'a> {
    status: Text<'a>,
    error_type: Text<'a>,
}

#[derive(Deserialize, Default, Clone, Copy)]
#[serde(default, rename_all = "camelCase")]
struct Tokens {
    prompt_token_count: u64,
    cached_content_token_count: u64,
    candidates_token_count: u64,
    total_token_count: u64,
}

impl LogFormat for Chat {
    const SHAPE: &'static Shape = &Shape::marked_by(&["parentUuid"]);
    const TRAITS: Traits = Traits {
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
    type Fact = AgentStep;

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

    fn extract(record: Record<'_>, out: &mut Extraction<'_, AgentStep>) {
        let (at_ms, parts) = (|| timestamp_ms(record.timestamp), record.message.parts.iter());
        let enter = |out: &mut Extraction<'_, AgentStep>| {
            let scope = out.scope(StatedScope {
                session: record.session_id,
                project: record.cwd,
                model: record.model,
                agent: record.agent_id,
                ..Default::default()
            });
            out.push(AgentStep::Scope(scope));
        };
        match record.r#type.spelling() {
            b"user" => out.push(AgentStep::Prompt(at_ms())),
            b"assistant" => {
                let (tokens, at_ms) = (record.usage_metadata, at_ms());
                let rest = tokens
                    .total_token_count
                    .checked_sub(tokens.prompt_token_count)
                    .filter(|&rest| rest > 0);
                let usage = Usage::of_whole(
                    tokens.prompt_token_count,
                    tokens.cached_content_token_count,
                    0,
                    rest.unwrap_or(tokens.candidates_token_count),
                );
                if record.forked_from.is_given() {
                    out.push(AgentStep::Medium(Medium::Fork { copied_to_ms: at_ms.unwrap_or(0) }));
                }
                enter(out);
                // A subagent's calls come in a record of their own, after the one that has the usage.
                if usage != Usage::default() || record.agent_id == "" {
                    out.push(AgentStep::Turn(Spent {
                        id: Id::of(record.uuid.spelling()),
                        at_ms,
                        usage,
                    }));
                }
                for it in parts.filter_map(|part| part.function_call.as_ref()) {
                    out.push(AgentStep::Call(tools::call(
                        Id::given(it.id.spelling()),
                        it.name,
                        it.args,
                        at_ms,
                        out,
                    )));
                }
            }
            b"tool_result" => {
                for it in parts.filter_map(|part| part.function_response.as_ref()) {
                    let Ending { status, error_type } = record.tool_call_result;
                    let mut answer = tools::answer(it.name, status, &it.response, out);
                    if error_type == "execution_denied" {
                        answer.failure =
                            answer.failure.map(|failed| failed.stopped_by(Some(StoppedBy::Policy)));
                    }
                    out.push(AgentStep::Result(
                        Id::given(it.id.spelling()),
                        Answer { at_ms: at_ms(), ..answer },
                    ));
                }
            }
            b"system" if record.subtype == "chat_compression" => {
                enter(out);
                out.push(AgentStep::Compaction);
            }
            _ => {}
        }
    }

    fn apply(&mut self, step: AgentStep, place: Place, log: &mut Log) {
        self.0.apply(step, place, log);
    }
}
