//! Sessions of GitHub's Copilot CLI: an event a line, with subagents in the same file. What
//! `copilot --output-format json` prints has the same events, but no header and no usage.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use serde::Deserialize;

use super::pairing::{AgentPairing, AgentStep, Spent};
use super::tasks::News;
use crate::error::Place;
use crate::formats::extract::extraction::StatedScope;
use crate::formats::extract::{Confidence, Extraction, LogFormat, Shape, Traits, shell};
use crate::formats::ledger::facts::{
    Answer, Failed, NewCall, SharedScope, shared_scope, timestamp_ms,
};
use crate::formats::ledger::id::Id;
use crate::formats::ledger::{Log, Medium, TurnIndex};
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
    /// The shell that each poll without a result yet is asking about.
    polls: HashMap<Id, Id>,
    /// The polls that Copilot has made by itself, which are no calls of the model's.
    own_polls: HashSet<Id>,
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
    /// A call is asked for. A poll is marked if its message shows no sign of coming from a model.
    Request {
        call: Id,
        may_be_own_poll: bool,
    },
    /// The call that begins next polls this shell.
    Poll {
        call: Id,
        shell: Id,
    },
    /// The scope is that of all the stream.
    EndOfStream(SharedScope),
    /// What a compaction has used, which the counters leave out.
    Compacting(Spent),
    Denial(Id, StoppedBy),
    Result(Id, Answer, Box<ShellNote>),
    /// The session ends, and says that it has made this many requests. Its counters follow.
    Shutdown {
        requests: u64,
    },
    Counters {
        model: Id,
        spent: Spent,
    },
}

/// What a result says of a command. It counts only if the tool is a shell's.
#[derive(Default)]
pub struct ShellNote {
    failure: Option<Failed>,
    has_ended: bool,
    /// The shell in which the command is still running.
    running_in: Option<Id>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Event<'a> {
    r#type: Text<'a>,
    id: Text<'a>,
    timestamp: Text<'a>,
    agent_id: Text<'a>,
    /// Only a stream has events that are ephemeral, and only its last line names the session.
    ephemeral: bool,
    session_id: Text<'a>,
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
    /// Only a notification has this.
    kind: Raw<'a>,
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
    name: Text<'a>,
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
            kind if kind.contains(&b'.') && record.has("ephemeral") && record.has("parentId") => {
                Some(Confidence::Certain)
            }
            _ => None,
        }
    }

    fn is_familiar(event: &Event<'_>) -> bool {
        event.r#type.spelling().contains(&b'.') && event.id != "" && event.timestamp != ""
            || event.r#type == "result" && event.session_id != ""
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
            b"result" => {
                let scope =
                    out.scope(StatedScope { session: event.session_id, ..Default::default() });
                out.push(Fact::EndOfStream(scope));
            }
            b"model.call_start" if event.ephemeral => {
                out.push(Fact::Step(AgentStep::Medium(Medium::Stream)))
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
                    let may_be_own_poll = is_poll(&request.name.decode())
                        && data.api_call_id == ""
                        && data.model == "";
                    out.push(Fact::Request {
                        call: Id::given(request.tool_call_id.spelling()),
                        may_be_own_poll,
                    });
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
                if is_poll(&tool) {
                    let shell = data.arguments.at("shellId").or(data.arguments.at("sessionId"));
                    out.push(Fact::Poll { call: call(), shell: Id::of(shell.text().spelling()) });
                }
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
                    _ if data.success == Some(false) => {
                        let by = match data.error.at("code").text().spelling() {
                            b"rejected" => Some(StoppedBy::User),
                            b"denied" => Some(StoppedBy::Policy),
                            _ => None,
                        };
                        let text = message.or(content).decode();
                        Some(
                            Failed::new(Some(&*text).filter(|text| !text.is_empty()))
                                .stopped_by(by),
                        )
                    }
                    None | Some(0) => None,
                    Some(code) => Some(
                        shell_note(content)
                            .failure
                            .unwrap_or_else(|| Failed::with_exit_code(code, &content.decode())),
                    ),
                };
                let answer = Answer {
                    at_ms: at_ms(),
                    failure,
                    ..out.answer([content.or(message)].into_iter())
                };
                let note = shell_note(content);
                let note = ShellNote { has_ended: note.has_ended || code.is_some(), ..note };
                out.push(Fact::Result(call(), answer, Box::new(note)));
            }
            b"system.notification"
                if data.kind.at("type").text().spelling().starts_with(b"shell_") =>
            {
                let code = data.kind.at("exitCode").signed().filter(|&code| code != 0);
                let failure = code.map(|code| Failed::with_exit_code(code, ""));
                let has_ended = data.kind.at("type").text().spelling().ends_with(b"_completed");
                let news = Box::new(News { at_ms: at_ms(), is_of_shell: true, has_ended, failure });
                let task = Id::of(data.kind.at("shellId").text().spelling());
                out.push(Fact::Step(AgentStep::News { task, news, poll: None }));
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
                    AgentStep::Call(call) if self.own_polls.contains(&call.id) => return,
                    AgentStep::Call(call) => self.pairing.turn = self.requests.remove(&call.id),
                    _ => {}
                }
                self.pairing.apply(step, place, log);
            }
            Fact::EndOfStream(scope) => {
                log.mark_as(Medium::Stream);
                log.scope_group(scope);
                log.begin_group();
            }
            Fact::Model(model) => {
                // The events of a stream, which has no header, all name their model.
                let Some((_, header)) = &self.header else { return };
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
            Fact::Poll { call, shell } => {
                self.polls.insert(call, shell);
            }
            // Older versions name neither a model nor a request in any message.
            Fact::Request { call, may_be_own_poll: true } if !self.api_calls.is_empty() => {
                self.own_polls.insert(call);
            }
            Fact::Request { call, .. } => {
                if let Some(turn) = self.pairing.turn {
                    self.requests.insert(call, turn);
                }
            }
            Fact::Denial(call, by) => {
                self.denials.insert(call, by);
            }
            Fact::Result(call, answer, note) => self.answer(call, answer, *note, place, log),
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

    fn finish(self, log: &mut Log) {
        self.pairing.finish(log);
    }
}

impl Session {
    fn answer(
        &mut self,
        call: Id,
        mut answer: Answer,
        note: ShellNote,
        place: Place,
        log: &mut Log,
    ) {
        let (polled, is_own) = (self.polls.remove(&call), self.own_polls.remove(&call));
        let is_shell = is_own
            || log.find_call(call).is_some_and(|call| {
                shell::is_shell(log.tool_of(call)) || log.tool_of(call).ends_with("powershell")
            });
        if is_shell {
            answer.failure = answer.failure.or(note.failure);
        }
        match (polled, note.running_in) {
            // A poll that fails without an exit code has itself gone wrong.
            (Some(task), _) if note.has_ended || answer.failure.is_none() => {
                let failure =
                    answer.failure.as_ref().map(|failed| Failed::new(Some(failed.text())));
                let news = News {
                    at_ms: answer.at_ms,
                    is_of_shell: true,
                    has_ended: note.has_ended,
                    failure,
                };
                self.pairing.apply(
                    AgentStep::News { task, news: Box::new(news), poll: Some(call) },
                    place,
                    log,
                );
            }
            (None, Some(task)) if is_shell => {
                self.pairing.apply(AgentStep::Task { call, task }, place, log)
            }
            _ => {}
        }
        if !is_own {
            let denier = self.denials.remove(&call);
            answer.failure = answer.failure.map(|failed| failed.stopped_by(denier));
            self.pairing.apply(AgentStep::Result(call, answer), place, log);
        }
    }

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

fn is_poll(tool: &str) -> bool {
    matches!(tool, "read_bash" | "read_powershell")
}

/// Reads the note that a shell's result ends with, such as `<exited with exit code 1>` or
/// `<command with shellId: 3 is still running…>`.
fn shell_note(content: Text<'_>) -> ShellNote {
    let spelling = content.spelling();
    let end = spelling.strip_suffix(br"\n").unwrap_or(spelling);
    if !end.ends_with(b">") || end.ends_with(b" code 0>") {
        return ShellNote { has_ended: end.ends_with(b" exit code 0>"), ..ShellNote::default() };
    }
    let text = content.decode();
    let (output, note) = text.trim_end().trim_end_matches('>').rsplit_once('<').unwrap_or_default();
    if let Some((how, code)) = note.rsplit_once(" with exit code ")
        && (how == "exited" || how.ends_with("completed"))
        && let Ok(code) = code.parse()
    {
        let failure = Some(Failed::with_exit_code(code, output.trim()));
        return ShellNote { failure, has_ended: true, running_in: None };
    }
    let shell = note.strip_prefix("command ").and_then(|note| note.split_once("Id: "));
    let running_in = shell
        .and_then(|(_, rest)| rest.split_whitespace().next())
        .map(|id| Id::of(id.trim_end_matches(['.', ','])));
    ShellNote { running_in, ..ShellNote::default() }
}
