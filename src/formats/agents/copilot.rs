//! Sessions of GitHub's Copilot CLI: an event a line, with subagents in the same file.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use serde::Deserialize;

use super::pairing::{AgentPairing, AgentStep, Spent};
use crate::error::Place;
use crate::formats::extract::extraction::StatedScope;
use crate::formats::extract::{Confidence, Extraction, LogFormat, Shape, Traits, shell};
use crate::formats::ledger::facts::{
    Answer, Failed, NewCall, SharedScope, shared_scope, timestamp_ms,
};
use crate::formats::ledger::id::Id;
use crate::formats::ledger::{Log, TurnIndex};
use crate::json::de::Raw;
use crate::json::{Text, TopLevel};
use crate::model::{Scope, SpentOn, StoppedBy, Usage, packed};

/// A request's usage and its message are written together, but subagents' may come between them.
const REMEMBERED_API_CALLS: usize = 32;

#[derive(Default)]
pub struct Session {
    pairing: AgentPairing,
    header: Option<(Id, SharedScope)>,
    /// The turn of each call that was asked for and has not begun.
    requests: HashMap<Id, TurnIndex>,
    denials: HashMap<Id, StoppedBy>,
    /// For each model: its counters at the last shutdown, and the sum of their rises.
    counters: HashMap<Id, [Usage; 2]>,
    shutdowns: HashSet<Id>,
    /// How many requests the last shutdown counted, and how many messages have come since.
    requests_at_shutdown: u64,
    messages_since_shutdown: u64,
    /// Whether the counters of the shutdown that is being read began again from 0.
    was_reset: bool,
    /// The latest requests to a model, each with its turn and whether its usage has been recorded.
    api_calls: VecDeque<(Id, Id, bool)>,
}

pub enum Fact {
    Step(AgentStep),
    /// The model of the events to come, which in older versions name none.
    Model(Box<str>),
    /// A message of the model's or, if `is_usage`, the record of what that used.
    Turn {
        spent: Spent,
        api_call: Option<Id>,
        is_usage: bool,
    },
    Request(Id),
    /// What a compaction has used, which the counters leave out.
    Compacting(Spent),
    Denial(Id, StoppedBy),
    /// The last field is the failure that the result's text tells of, which counts only if the tool
    /// is a shell.
    Result(Id, Answer, Option<Failed>),
    /// The session ends, and says that it has made this many requests. Its counters follow.
    Shutdown {
        requests: u64,
    },
    Counters {
        model: Id,
        spent: Spent,
    },
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Event<'a> {
    r#type: Text<'a>,
    id: Text<'a>,
    timestamp: Text<'a>,
    agent_id: Text<'a>,
    data: Data<'a>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Data<'a> {
    session_id: Text<'a>,
    context: Raw<'a>,
    model: Text<'a>,
    selected_model: Text<'a>,
    new_model: Text<'a>,
    chosen_model: Text<'a>,
    parent_tool_call_id: Text<'a>,
    api_call_id: Text<'a>,
    output_tokens: u64,
    usage: Option<Box<Tokens<'a>>>,
    compaction_tokens_used: Option<Box<Tokens<'a>>>,
    tool_requests: Vec<Request<'a>>,
    tool_call_id: Text<'a>,
    tool_name: Text<'a>,
    mcp_server_name: Text<'a>,
    mcp_tool_name: Text<'a>,
    arguments: Raw<'a>,
    success: Option<bool>,
    is_user_requested: bool,
    result: Outcome<'a>,
    error: Raw<'a>,
    shell_execution: Raw<'a>,
    model_metrics: Raw<'a>,
}

/// The input includes the cache. Older versions have the last three names for a compaction's counts.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Tokens<'a> {
    model: Text<'a>,
    api_call_id: Text<'a>,
    input_tokens: u64,
    output_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    input: u64,
    output: u64,
    cached_input: u64,
}

impl From<&Tokens<'_>> for Usage {
    fn from(tokens: &Tokens<'_>) -> Self {
        Self::of_whole(
            tokens.input_tokens.max(tokens.input),
            tokens.cache_read_tokens.max(tokens.cached_input),
            tokens.cache_write_tokens,
            tokens.output_tokens.max(tokens.output),
        )
    }
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Request<'a> {
    tool_call_id: Text<'a>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Outcome<'a> {
    content: Text<'a>,
    kind: Text<'a>,
}

impl LogFormat for Session {
    const SHAPE: &'static Shape = &Shape::marked_by(&["parentId"]);
    const TRAITS: Traits = Traits {
        places: &[
            &[
                "$COPILOT_HOME/session-state/*/events.jsonl",
                "~/.copilot/session-state/*/events.jsonl",
            ],
            &["$COPILOT_HOME/session-state/*.jsonl", "~/.copilot/session-state/*.jsonl"],
        ],
        ..Traits::AGENT
    };

    type Record<'a> = Event<'a>;
    type Fact = Fact;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        match record.word("type") {
            b"session.start" => {
                record.get("data")?.at("sessionId").is_given().then_some(Confidence::Certain)
            }
            b"tool.execution_start" => {
                record.get("data")?.at("toolCallId").is_given().then_some(Confidence::Likely)
            }
            _ => None,
        }
    }

    fn is_familiar(event: &Event<'_>) -> bool {
        event.r#type.spelling().contains(&b'.') && event.id != "" && event.timestamp != ""
    }

    fn extract(event: Event<'_>, out: &mut Extraction<'_, Fact>) {
        let data = &event.data;
        let (at_ms, call) =
            (|| timestamp_ms(event.timestamp), || Id::given(data.tool_call_id.spelling()));
        let spent = |usage| Spent { id: Id::of(event.id.spelling()), at_ms: at_ms(), usage };
        let enter = |model, out: &mut Extraction<'_, Fact>| {
            let scope = out.scope(StatedScope {
                model,
                agent: event.agent_id.or(data.parent_tool_call_id),
                ..Default::default()
            });
            out.push(Fact::Step(AgentStep::Scope(scope)));
        };
        match event.r#type.spelling() {
            b"session.start" => {
                let scope = out.scope(StatedScope {
                    session: data.session_id,
                    project: data.context.at("cwd").text(),
                    ..Default::default()
                });
                out.push(Fact::Step(AgentStep::Session(Id::of(data.session_id.spelling()), scope)));
            }
            b"user.message" => out.push(Fact::Step(AgentStep::Prompt(at_ms()))),
            b"session.usage_record" => {
                let Some(tokens) = data.usage.as_deref() else { return };
                enter(tokens.model, out);
                out.push(Fact::Turn {
                    spent: spent(tokens.into()),
                    api_call: id_of(tokens.api_call_id),
                    is_usage: true,
                });
            }
            b"assistant.message" => {
                enter(data.model, out);
                let spent = spent(Usage { output_tokens: data.output_tokens, ..Usage::default() });
                out.push(Fact::Turn { spent, api_call: id_of(data.api_call_id), is_usage: false });
                for request in &data.tool_requests {
                    out.push(Fact::Request(Id::given(request.tool_call_id.spelling())));
                }
            }
            b"tool.execution_start" => {
                let tool = match data.mcp_server_name.decode() {
                    server if server.is_empty() => data.tool_name.decode(),
                    server => {
                        format!("mcp__{server}__{}", data.mcp_tool_name.or(data.tool_name).decode())
                            .into()
                    }
                };
                let spent_on = match &*tool {
                    "task" | "read_agent" => Some(SpentOn::Delegated),
                    "ask_user" | "exit_plan_mode" => Some(SpentOn::Waiting),
                    _ => None,
                };
                enter(data.model, out);
                out.push(Fact::Step(AgentStep::Call(NewCall {
                    spent_on,
                    ..out.call(call(), &tool, data.arguments, at_ms())
                })));
            }
            b"tool.execution_complete" if !data.is_user_requested => {
                let message = data.error.at("message").or(data.error).text();
                let (content, code) =
                    (data.result.content, data.shell_execution.at("exitCode").signed());
                let failure = match code {
                    _ if data.success == Some(false) => Some(Failed::new(
                        Some(&*message.or(content).decode()).filter(|text| !text.is_empty()),
                    )),
                    None | Some(0) => None,
                    Some(code) => Some(
                        exit_note(content)
                            .unwrap_or_else(|| Failed::with_exit_code(code, &content.decode())),
                    ),
                };
                let answer = Answer {
                    at_ms: at_ms(),
                    failure,
                    ..out.answer([content.or(message)].into_iter())
                };
                out.push(Fact::Result(call(), answer, exit_note(content)));
            }
            b"permission.completed" => match data.result.kind.spelling() {
                b"denied-interactively-by-user" => out.push(Fact::Denial(call(), StoppedBy::User)),
                kind if kind.starts_with(b"denied-") => {
                    out.push(Fact::Denial(call(), StoppedBy::Policy))
                }
                _ => {}
            },
            b"session.compaction_complete" => {
                let tokens = data.compaction_tokens_used.as_deref();
                enter(tokens.map(|tokens| tokens.model).unwrap_or_default(), out);
                if let Some(tokens) = tokens {
                    out.push(Fact::Compacting(spent(tokens.into())));
                }
                if data.success == Some(true) {
                    out.push(Fact::Step(AgentStep::Compaction));
                }
            }
            b"session.shutdown" => {
                let requests = data
                    .model_metrics
                    .members()
                    .filter_map(|(_, it)| it.at("requests.count").unsigned());
                out.push(Fact::Shutdown { requests: requests.fold(0, u64::saturating_add) });
                for (model, metrics) in data.model_metrics.members() {
                    let usage =
                        (&metrics.at("usage").read::<Tokens<'_>>().unwrap_or_default()).into();
                    enter(model, out);
                    out.push(Fact::Counters {
                        model: Id::of(model.spelling()),
                        spent: spent(usage),
                    });
                }
            }
            _ => {}
        }
        let model = data.chosen_model.or(data.new_model).or(data.selected_model);
        if model != "" && model != "auto" {
            out.push(Fact::Model(model.decode().into()));
        }
    }

    fn apply(&mut self, fact: Fact, place: Place, log: &mut Log) {
        match fact {
            Fact::Step(step) => {
                match &step {
                    AgentStep::Session(id, scope) => self.header = Some((*id, scope.clone())),
                    AgentStep::Call(call) => self.pairing.turn = self.requests.remove(&call.id),
                    _ => {}
                }
                self.pairing.apply(step, place, log);
            }
            Fact::Model(model) => {
                let header = self.header.as_ref().map_or("", |(_, scope)| scope);
                log.begin_group();
                log.scope_group(shared_scope(
                    Scope { model: Some(&model), ..Scope::of(packed::parts(header)) }.parts(),
                ));
            }
            Fact::Turn { mut spent, api_call, is_usage } => {
                self.messages_since_shutdown += u64::from(!is_usage);
                if let Some(api_call) = api_call {
                    spent.id = self.turn_of(api_call, spent.id, is_usage);
                }
                self.pairing.apply(AgentStep::Turn(spent), place, log);
            }
            Fact::Compacting(Spent { id, at_ms, usage }) => {
                log.aside_beyond_totals(id, at_ms, usage)
            }
            Fact::Request(call) => {
                if let Some(turn) = self.pairing.turn {
                    self.requests.insert(call, turn);
                }
            }
            Fact::Denial(call, by) => {
                self.denials.insert(call, by);
            }
            Fact::Result(call, answer, in_text) => {
                let is_shell = |_: &Failed| {
                    log.find_call(call).is_some_and(|call| {
                        shell::is_shell(log.tool_of(call))
                            || log.tool_of(call).ends_with("powershell")
                    })
                };
                let denier = self.denials.remove(&call);
                let failure = answer
                    .failure
                    .or(in_text.filter(is_shell))
                    .map(|failed| failed.stopped_by(denier));
                log.answer(call, Answer { failure, ..answer });
            }
            // Newer versions go on counting when a session is resumed, and older ones begin again.
            // The number of messages shows which of the two has happened.
            Fact::Shutdown { requests } => {
                let messages = std::mem::take(&mut self.messages_since_shutdown);
                let before = std::mem::replace(&mut self.requests_at_shutdown, requests);
                self.was_reset = requests.abs_diff(messages)
                    < requests.abs_diff(before.saturating_add(messages));
            }
            Fact::Counters { model, spent: Spent { id, at_ms, usage } } => {
                if self.shutdowns.insert(id.with(model)) {
                    let session = self.header.as_ref().map_or(Id::NONE, |&(id, _)| id);
                    let key = session.with(model);
                    let [last, sum] = self.counters.entry(key).or_default();
                    let rise = if self.was_reset || usage.input_tokens < last.input_tokens {
                        usage
                    } else {
                        usage.zip(*last, u64::saturating_sub)
                    };
                    (*last, *sum) = (usage, sum.zip(rise, u64::saturating_add));
                    log.enter_session(session);
                    log.running_total(key, at_ms, *sum);
                }
            }
        }
    }
}

impl Session {
    /// Joins a message and its usage in one turn, which is known by the event that came first. Some
    /// relays give every request one id, so a second usage begins another turn.
    fn turn_of(&mut self, api_call: Id, event: Id, is_usage: bool) -> Id {
        let mut latest_first = self.api_calls.iter_mut().rev();
        if let Some((_, turn, has_usage)) = latest_first.find(|(known, ..)| *known == api_call)
            && *has_usage != is_usage
        {
            *has_usage = true;
            return *turn;
        }
        if self.api_calls.len() == REMEMBERED_API_CALLS {
            self.api_calls.pop_front();
        }
        self.api_calls.push_back((api_call, event, is_usage));
        event
    }
}

fn id_of(name: Text<'_>) -> Option<Id> {
    (name != "").then(|| Id::of(name.spelling()))
}

/// The failure that a shell's result ends with, as in `<exited with exit code 1>`.
fn exit_note(content: Text<'_>) -> Option<Failed> {
    let spelling = content.spelling();
    let end = spelling.strip_suffix(br"\n").unwrap_or(spelling);
    if !end.ends_with(b">") || end.ends_with(b" code 0>") {
        return None;
    }
    let text = content.decode();
    let (output, note) = text.trim_end().strip_suffix('>')?.rsplit_once('<')?;
    let (how, code) = note.rsplit_once(" with exit code ")?;
    if how != "exited" && !how.ends_with("completed") {
        return None;
    }
    Some(Failed::with_exit_code(code.parse().ok()?, output.trim()))
}
