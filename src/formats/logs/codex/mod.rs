//! Codex rollouts: `{timestamp, type, payload}` records, or bare items in the legacy layout.

mod output;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::Deserialize;

use super::content::Content;
use super::facts::{Answer, Arguments, Failed, NewCall, SharedScope, timestamp_ms};
use super::id::Id;
use super::messages::StoredFailure;
use super::{Confidence, Extraction, Framing, Log, LogFormat, shell};
use crate::error::Place;
use crate::json::de::{Raw, TextOr};
use crate::json::{Text, TopLevel};
use crate::model::{SpentOn, Usage};
use output::Output;

#[derive(Default)]
pub struct Rollout {
    session: String,
    scope: SharedScope,
    has_envelopes: bool,
    replay: Replay,
    /// The running total at the last usage. Half of all usage records only repeat it.
    last_total: Option<Tokens>,
    /// The calls since the last usage, and the id of the first, which may have been a copy.
    turn_calls: Vec<usize>,
    turn_first_call: Option<Id>,
    /// The code-mode call that has no output yet.
    open_script: Option<Id>,
    /// Failures that records other than the call's output report.
    late_failures: HashMap<Id, StoredFailure>,
    /// The call that started each running command, by its session id.
    running: HashMap<u64, Id>,
    /// The call that started the command that each open `write_stdin` polls.
    polls: HashMap<Id, Id>,
    /// Calls whose failure a `write_stdin` has reported, so that it counts once.
    reported_by_poll: HashSet<Id>,
}

/// A fork opens with its parent's history, under new timestamps.
#[derive(Default)]
enum Replay {
    #[default]
    None,
    BelowOrdinal(u64),
    /// Until a turn whose id sorts after the session's. Both are UUIDv7, which sort by time.
    UntilOwnTurn,
}

pub struct Fact {
    ordinal: Option<u64>,
    /// The legacy layout has bare items.
    has_envelope: bool,
    kind: Kind,
}

enum Kind {
    Session {
        id: String,
        replay: Replay,
        scope: SharedScope,
    },
    TurnStarted {
        id: String,
    },
    Model(String),
    Usage(Option<u64>, Info),
    Call {
        call: NewCall,
        is_script: bool,
        has_output: bool,
        polled_session: Option<u64>,
    },
    Output {
        id: Id,
        answer: Answer,
        running_session: Option<u64>,
    },
    /// Without an id, it is of the open script.
    LateFailure(Option<Id>, Failed),
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Record<'a> {
    timestamp: Text<'a>,
    ordinal: Option<u64>,
    r#type: Text<'a>,
    payload: Option<Item<'a>>,
}

/// The fields of every kind of payload that we read.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Item<'a> {
    r#type: Text<'a>,
    id: Text<'a>,
    cwd: Text<'a>,
    source: Source<'a>,
    model: Text<'a>,
    forked_from_id: Text<'a>,
    subagent_history_start_ordinal: Option<u64>,
    turn_id: Text<'a>,
    call_id: Text<'a>,
    name: Text<'a>,
    namespace: Text<'a>,
    arguments: Raw<'a>,
    input: Text<'a>,
    action: Raw<'a>,
    output: Content<'a>,
    tools: Raw<'a>,
    info: Option<Info>,
    exit_code: i64,
    aggregated_output: Text<'a>,
    success: Option<bool>,
    stderr: Text<'a>,
    result: McpResult<'a>,
    item: Completed<'a>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Info {
    total_token_usage: Tokens,
    last_token_usage: Tokens,
}

/// The input includes what was cached, and the output includes reasoning.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Tokens {
    input_tokens: u64,
    cached_input_tokens: u64,
    cache_write_input_tokens: u64,
    output_tokens: u64,
}

/// A string, unless the session is a subagent's.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Source<'a> {
    subagent: Subagent<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Subagent<'a> {
    thread_spawn: ThreadSpawn<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ThreadSpawn<'a> {
    parent_thread_id: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", bound(deserialize = "'de: 'a"))]
struct McpResult<'a> {
    ok: McpContent<'a>,
    err: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct McpContent<'a> {
    is_error: bool,
    content: Content<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Completed<'a> {
    status: Text<'a>,
    exit_code: i64,
    aggregated_output: Option<Text<'a>>,
    stderr: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ShellArguments<'a> {
    #[serde(alias = "cmd")]
    command: TextOr<'a, Text<'a>>,
    session_id: Option<u64>,
}

impl LogFormat for Rollout {
    const FRAMING: Framing = Framing { path: &[], record_key: "payload" };

    type Record<'a> = Record<'a>;
    type Fact = Fact;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        let is_legacy_header = record.is_whole
            && ["id", "timestamp", "instructions"].iter().all(|key| record.has(key));
        match record.word("type") {
            _ if is_legacy_header => Some(Confidence::Certain),
            b"session_meta" if record.has("payload") => Some(Confidence::Certain),
            b"response_item" | b"event_msg" if record.has("payload") => Some(Confidence::Likely),
            _ => None,
        }
    }

    fn is_familiar(record: &Record<'_>) -> bool {
        let kind = record.r#type.spelling();
        let is_legacy_item =
            matches!(kind, b"function_call" | b"function_call_output" | b"reasoning" | b"message");
        is_legacy_item || record.payload.is_some() && record.timestamp != "" && !kind.is_empty()
    }

    fn extract(record: Record<'_>, out: &mut Extraction<'_, Fact>) {
        let at_ms = || timestamp_ms(record.timestamp);
        let kind = match (&record.payload, record.r#type.spelling()) {
            (None, _) => Raw(out.json).read().and_then(|item| response_item(&item, at_ms(), out)),
            (Some(item), b"response_item") => response_item(item, at_ms(), out),
            (Some(item), b"session_meta") => Some(session(item, out)),
            (Some(item), b"turn_context") => Some(Kind::Model(item.model.decode().into())),
            (Some(item), b"event_msg") => match item.r#type.spelling() {
                b"token_count" => item.info.map(|info| Kind::Usage(at_ms(), info)),
                b"task_started" => Some(Kind::TurnStarted { id: item.turn_id.decode().into() }),
                _ => late_failure(item).map(|(call, failure)| Kind::LateFailure(call, failure)),
            },
            _ => None,
        };
        if let Some(kind) = kind {
            out.push(Fact {
                ordinal: record.ordinal,
                has_envelope: record.payload.is_some(),
                kind,
            });
        }
    }

    fn apply(&mut self, Fact { ordinal, has_envelope, kind }: Fact, place: Place, log: &mut Log) {
        // Among envelopes, a bare item is what remains of a damaged one.
        if self.has_envelopes && !has_envelope {
            return;
        }
        self.has_envelopes = has_envelope;
        let is_replayed = self.is_replayed(&kind, ordinal);
        match kind {
            Kind::Usage(at_ms, info) => self.usage(at_ms, info, is_replayed, log),
            Kind::Call { .. } if is_replayed => log.coverage.duplicate_calls += 1,
            _ if is_replayed => {}
            Kind::Session { id, replay, scope } => {
                (self.session, self.replay, self.turn_first_call) = (id, replay, None);
                self.turn_calls.clear();
                self.scope = scope.clone();
                log.enter_scope(scope);
            }
            Kind::TurnStarted { .. } => {}
            Kind::Model(model) => {
                let [session, project, _, agent, outcome] = (*self.scope).clone();
                log.enter_scope(Arc::new([session, project, model, agent, outcome]));
            }
            Kind::Call { call, is_script, has_output, polled_session } => {
                self.turn_first_call.get_or_insert(call.id);
                self.open_script = is_script.then_some(call.id).or(self.open_script);
                let origin = polled_session.and_then(|session| self.running.get(&session));
                self.polls.extend(origin.map(|&origin| (call.id, origin)));
                self.turn_calls.extend(log.call(&call, place));
                if !has_output {
                    log.answer(call.id, Answer::default());
                }
            }
            Kind::Output { id, answer, running_session } => {
                match (self.polls.remove(&id), running_session) {
                    (Some(origin), _) if answer.failure.is_some() => {
                        _ = self.reported_by_poll.insert(origin)
                    }
                    (None, Some(session)) => _ = self.running.insert(session, id),
                    _ => {}
                }
                self.open_script.take_if(|script| *script == id);
                log.answer(id, answer);
            }
            Kind::LateFailure(call, failure) => {
                let call = call.or(self.open_script);
                self.late_failures.extend(call.map(|call| (call, log.messages.store(failure))));
            }
        }
    }

    fn finish(self, log: &mut Log) {
        for (call, message) in self.late_failures {
            if let Some(index) =
                log.calls.index_of(call).filter(|_| !self.reported_by_poll.contains(&call))
            {
                log.fail(index, message);
            }
        }
    }
}

impl Rollout {
    fn is_replayed(&mut self, kind: &Kind, ordinal: Option<u64>) -> bool {
        let has_ended = match (&self.replay, kind) {
            (Replay::None, _) => true,
            // A session that was appended to this file.
            (_, Kind::Session { id, .. }) if *id > self.session => true,
            (&Replay::BelowOrdinal(first), _) if ordinal.is_some() => ordinal >= Some(first),
            (_, Kind::TurnStarted { id }) => *id > self.session,
            _ => false,
        };
        if has_ended {
            self.replay = Replay::None;
        }
        !has_ended
    }

    fn usage(&mut self, at_ms: Option<u64>, info: Info, is_replayed: bool, log: &mut Log) {
        let Info { total_token_usage: total, last_token_usage: last } = info;
        if self.last_total.replace(total) == Some(total) || is_replayed {
            return;
        }
        // A turn has no id. A call's id survives being copied to a session of another name.
        let owner = self.turn_first_call.take().unwrap_or_else(|| Id::of(&self.session));
        let id = owner.and(total.input_tokens.to_le_bytes()).and(total.output_tokens.to_le_bytes());
        let usage = Usage {
            input_tokens: last.input_tokens,
            cache_read_tokens: last.cached_input_tokens,
            cache_write_tokens: last.cache_write_input_tokens,
            output_tokens: last.output_tokens,
        };
        let turn = log.turn(id, at_ms, usage);
        self.turn_calls.drain(..).for_each(|call| log.put_in_turn(call, turn));
    }
}

fn session(header: &Item<'_>, out: &mut Extraction<'_, Fact>) -> Kind {
    let replay = match header.subagent_history_start_ordinal {
        Some(ordinal) => Replay::BelowOrdinal(ordinal),
        None if header.forked_from_id != "" => Replay::UntilOwnTurn,
        None => Replay::None,
    };
    let (none, parent) = (Text::default(), header.source.subagent.thread_spawn.parent_thread_id);
    let (session, agent) = if parent == "" { (header.id, none) } else { (parent, header.id) };
    let scope = out.scope([session, header.cwd, none, agent, none]);
    Kind::Session { id: header.id.decode().into(), replay, scope }
}

fn response_item(item: &Item<'_>, at_ms: Option<u64>, out: &Extraction<'_, Fact>) -> Option<Kind> {
    let name = [item.call_id, item.id].into_iter().find(|name| *name != "");
    let id = || Id::given(name.map_or(out.json, Text::spelling));
    Some(match item.r#type.spelling() {
        b"function_call" | b"custom_tool_call" | b"local_shell_call" | b"tool_search_call" => {
            call(id(), item, at_ms, true, out)
        }
        b"web_search_call" | b"image_generation_call" => call(id(), item, at_ms, false, out),
        kind if kind.ends_with(b"_output") => output(id(), item, at_ms, out),
        _ => return None,
    })
}

fn call(
    id: Id,
    item: &Item<'_>,
    at_ms: Option<u64>,
    has_output: bool,
    out: &Extraction<'_, Fact>,
) -> Kind {
    let mut tool = if item.name == "" { item.r#type.decode() } else { item.name.decode() };
    // A function's arguments are JSON within a string.
    let quoted = item.arguments.read::<Text<'_>>().filter(|text| *text != "");
    let (mut subtool, mut is_script, mut polled_session) = (None, false, None);
    if item.namespace.spelling().starts_with(b"mcp") {
        let server = item.namespace.decode();
        tool = format!("{}__{}", server.trim_end_matches('_'), tool.trim_start_matches('_')).into();
    } else if tool == "exec" && item.r#type == "custom_tool_call" {
        let script = item.input.decode();
        is_script = true;
        tool = only_tool_in(&script).unwrap_or("exec").to_owned().into();
        subtool = command_in(&script).and_then(|command| shell::label(&command));
    } else if tool.contains("shell")
        || matches!(&*tool, "exec_command" | "container.exec" | "write_stdin")
    {
        let unquoted = quoted.unwrap_or(item.input).decode();
        let json = if unquoted.is_empty() { item.action } else { Raw(unquoted.as_bytes()) };
        let ShellArguments { command, session_id } = json.read().unwrap_or_default();
        subtool = match command {
            TextOr::Text(script) => shell::label(&script.decode()),
            TextOr::List(words) => {
                shell::label_of_words(&words.into_iter().map(Text::decode).collect::<Vec<_>>())
            }
            TextOr::Neither => None,
        };
        polled_session = session_id;
    }
    let arguments: Arguments = match quoted.or(Some(item.input).filter(|input| *input != "")) {
        Some(text) => out.text_arguments(text),
        None => {
            out.json_arguments(if item.action.0.is_empty() { item.arguments } else { item.action })
        }
    };
    let spent_on = match &*tool {
        "request_user_input" | "request_permissions" => Some(SpentOn::Waiting),
        "spawn_agent" | "wait_agent" | "resume_agent" | "send_input" => Some(SpentOn::Delegated),
        _ => None,
    };
    let (tool, subtool) = (tool.into(), subtool.map(Into::into));
    let call =
        NewCall { id, tool, subtool, started_at_ms: at_ms, arguments: Some(arguments), spent_on };
    Kind::Call { call, is_script, has_output, polled_session }
}

fn output(id: Id, item: &Item<'_>, at_ms: Option<u64>, out: &Extraction<'_, Fact>) -> Kind {
    let text = item.output.joined().unwrap_or_default();
    let Output { failure, stated_ms, session } = Output::read(&text);
    let text_bytes = item.output.text_bytes(out) + out.json_arguments(item.tools).bytes;
    let answer = Answer { at_ms, stated_ms, text_bytes, failure, work_ms: None };
    Kind::Output { id, answer, running_session: session }
}

/// The failure that an `event_msg` reports, and the call that it belongs to.
fn late_failure(event: &Item<'_>) -> Option<(Option<Id>, Failed)> {
    let call = Some(Id::given(event.call_id.spelling()));
    let failed = |message: Option<Text<'_>>| Failed::new(message.map(Text::decode).as_deref());
    let Item { result, item, .. } = event;
    Some(match event.r#type.spelling() {
        b"exec_command_end" if event.exit_code != 0 => {
            (call, Failed::with_exit_code(event.exit_code, &event.aggregated_output.decode()))
        }
        b"patch_apply_end" if event.success == Some(false) => (call, failed(Some(event.stderr))),
        b"mcp_tool_call_end" if result.err.is_some() => (call, failed(result.err)),
        b"mcp_tool_call_end" if result.ok.is_error => {
            (call, Failed::new(result.ok.content.joined().as_deref()))
        }
        // In code mode the output says `Script completed` even so.
        b"item_completed" if item.status == "failed" => {
            let output = item.aggregated_output.or(item.stderr);
            let failure = match item.exit_code {
                0 => failed(output),
                code => Failed::with_exit_code(code, &output.unwrap_or_default().decode()),
            };
            (None, failure)
        }
        _ => return None,
    })
}

/// The one distinct `tools.NAME(` in a code-mode script.
fn only_tool_in(script: &str) -> Option<&str> {
    let mut names = script.split("tools.").skip(1).filter_map(|rest| {
        let (name, rest) = rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && c != '_')?);
        (!name.is_empty() && rest.starts_with('(')).then_some(name)
    });
    let first = names.next()?;
    names.all(|name| name == first).then_some(first)
}

/// The start of the first `cmd` string in a code-mode script.
fn command_in(script: &str) -> Option<String> {
    let (_, after) = script.split_once("tools.exec_command(")?.1.split_once("cmd")?;
    let value = after.trim_start_matches(['"', '\'']).trim_start().strip_prefix(':')?.trim_start();
    Some(value.strip_prefix(['"', '\'', '`'])?.replace("\\n", "\n"))
}
