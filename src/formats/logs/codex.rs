//! Codex rollouts: `{timestamp, type, payload}` records, or bare items in the legacy layout.

use foldhash::{HashMap, HashSet};
use serde::Deserialize;

use super::clip::{raw_len, text_len};
use super::codex_output::{Output, exit_failure};
use super::content::Content;
use super::id::Id;
use super::log::{Answer, Failed, Log, NewCall, Usage};
use super::records::Cut;
use super::{LogReader, shell, timestamp_ms};
use crate::cause;
use crate::error::Place;
use crate::json::de::{Raw, TextOr};
use crate::json::{Text, TopLevel};
use crate::model::SpentOn;

#[derive(Default)]
pub struct Rollout {
    session: Vec<u8>,
    has_envelopes: bool,
    time_ms: Option<u64>,
    replay: Replay,
    /// The running total at the last usage. Half of all usage records only repeat it.
    last_total: Option<Tokens>,
    /// The calls since the last usage, and the id of the first, which may have been a copy.
    turn_calls: Vec<usize>,
    turn_first_call: Option<Vec<u8>>,
    /// The code-mode call that has no output yet.
    open_script: Option<Id>,
    /// Failures that records other than the call's output report.
    late_failures: HashMap<Id, Failed>,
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

#[derive(Default, Deserialize)]
#[serde(default)]
struct Info {
    total_token_usage: Tokens,
    last_token_usage: Tokens,
}

/// Cached and reasoning tokens are included in these.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Tokens {
    input_tokens: u64,
    output_tokens: u64,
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

impl LogReader for Rollout {
    type Record<'a> = Record<'a>;
    const CUT: Cut = Cut::Lines;

    fn is_marked(record: &TopLevel<'_>) -> bool {
        record.word("type") == b"session_meta" && record.has("payload")
            || record.is_whole
                && ["id", "timestamp", "instructions"].iter().all(|key| record.has(key))
    }

    fn is_hinted(record: &TopLevel<'_>) -> bool {
        matches!(record.word("type"), b"response_item" | b"event_msg") && record.has("payload")
    }

    fn is_familiar(record: &Record<'_>) -> bool {
        let kind = record.r#type.spelling();
        let is_legacy_item =
            matches!(kind, b"function_call" | b"function_call_output" | b"reasoning" | b"message");
        is_legacy_item || record.payload.is_some() && record.timestamp != "" && !kind.is_empty()
    }

    fn record(&mut self, record: Record<'_>, json: &[u8], place: Place, log: &mut Log) {
        self.time_ms = timestamp_ms(record.timestamp).or(self.time_ms);
        let Some(item) = record.payload else {
            // Among envelopes, a bare item is what remains of a damaged one.
            if !self.has_envelopes
                && let Some(item) = Raw(json).read()
            {
                self.response_item(&item, json, place, log);
            }
            return;
        };
        self.has_envelopes |= record.timestamp != "";
        let is_replayed = self.is_replayed(record.r#type, record.ordinal, &item);
        match record.r#type.spelling() {
            b"event_msg" if item.r#type == "token_count" => self.usage(&item, is_replayed, log),
            b"response_item" if is_replayed => {
                log.coverage.duplicate_calls +=
                    u64::from(item.r#type.spelling().ends_with(b"_call"));
            }
            _ if is_replayed => {}
            b"session_meta" => self.begin_session(&item),
            b"response_item" => self.response_item(&item, json, place, log),
            b"event_msg" => self.late_failures.extend(late_failure(&item, self.open_script)),
            _ => {}
        }
    }

    fn finish(self, log: &mut Log) {
        for (call, failure) in self.late_failures {
            if !self.reported_by_poll.contains(&call) {
                log.fail(call, failure);
            }
        }
    }
}

impl Rollout {
    fn begin_session(&mut self, header: &Item<'_>) {
        self.session = header.id.spelling().to_vec();
        self.turn_calls.clear();
        self.turn_first_call = None;
        self.replay = match header.subagent_history_start_ordinal {
            Some(ordinal) => Replay::BelowOrdinal(ordinal),
            None if header.forked_from_id != "" => Replay::UntilOwnTurn,
            None => Replay::None,
        };
    }

    fn is_replayed(&mut self, kind: Text<'_>, ordinal: Option<u64>, item: &Item<'_>) -> bool {
        let is_newer = |id: Text<'_>| id.spelling() > &self.session[..];
        let has_ended = match self.replay {
            Replay::None => true,
            // A session that was appended to this file.
            _ if kind == "session_meta" && is_newer(item.id) => true,
            Replay::BelowOrdinal(first) if let Some(ordinal) = ordinal => ordinal >= first,
            _ => item.r#type == "task_started" && is_newer(item.turn_id),
        };
        if has_ended {
            self.replay = Replay::None;
        }
        !has_ended
    }

    fn usage(&mut self, item: &Item<'_>, is_replayed: bool, log: &mut Log) {
        let Some(Info { total_token_usage: total, last_token_usage: last }) = item.info else {
            return;
        };
        if self.last_total.replace(total) == Some(total) || is_replayed {
            return;
        }
        // A turn has no id. A call's id survives being copied to a session of another name.
        let first_call = self.turn_first_call.take();
        let owner = first_call.as_ref().unwrap_or(&self.session);
        let id =
            Id::of(&[owner, &total.input_tokens.to_le_bytes(), &total.output_tokens.to_le_bytes()]);
        let usage = Usage { input_tokens: last.input_tokens, output_tokens: last.output_tokens };
        log.turn(id, usage, self.turn_calls.drain(..));
    }

    fn response_item(&mut self, item: &Item<'_>, json: &[u8], place: Place, log: &mut Log) {
        let name = [item.call_id, item.id].into_iter().find(|name| *name != "");
        let name = name.map_or(json, Text::spelling);
        let id = Id::of(&[name]);
        let has_output = match item.r#type.spelling() {
            b"function_call" | b"custom_tool_call" | b"local_shell_call" | b"tool_search_call" => {
                true
            }
            b"web_search_call" | b"image_generation_call" => false,
            kind if kind.ends_with(b"_output") => return self.output(id, item, log),
            _ => return,
        };
        self.turn_first_call.get_or_insert_with(|| name.to_vec());
        self.call(id, item, place, log);
        if !has_output {
            log.answer(id, Answer::default());
        }
    }

    fn call(&mut self, id: Id, item: &Item<'_>, place: Place, log: &mut Log) {
        let mut tool = if item.name == "" { item.r#type.decode() } else { item.name.decode() };
        // A function's arguments are JSON within a string.
        let quoted = item.arguments.read::<Text<'_>>().filter(|text| *text != "");
        let mut subtool = None;
        if item.namespace.spelling().starts_with(b"mcp") {
            let server = item.namespace.decode();
            tool = format!("{}__{}", server.trim_end_matches('_'), tool.trim_start_matches('_'))
                .into();
        } else if tool == "exec" && item.r#type == "custom_tool_call" {
            let script = item.input.decode();
            self.open_script = Some(id);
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
            let origin = session_id.and_then(|session| self.running.get(&session));
            self.polls.extend(origin.map(|&origin| (id, origin)));
        }
        let arguments = quoted.map_or_else(|| raw_len(item.arguments), text_len);
        let call = NewCall {
            tool: &tool,
            subtool,
            started_at_ms: self.time_ms,
            argument_bytes: Some(
                arguments.saturating_add(text_len(item.input)).saturating_add(raw_len(item.action)),
            ),
            spent_on: match &*tool {
                "request_user_input" | "request_permissions" => Some(SpentOn::Waiting),
                "spawn_agent" | "wait_agent" | "resume_agent" | "send_input" => {
                    Some(SpentOn::Delegated)
                }
                _ => None,
            },
        };
        self.turn_calls.extend(log.call(id, call, place));
    }

    fn output(&mut self, id: Id, item: &Item<'_>, log: &mut Log) {
        let text = item.output.joined().unwrap_or_default();
        let Output { failure, stated_ms, session } = Output::read(&text);
        match (self.polls.remove(&id), session) {
            (Some(origin), _) if failure.is_some() => drop(self.reported_by_poll.insert(origin)),
            (None, Some(session)) => drop(self.running.insert(session, id)),
            _ => {}
        }
        if failure.is_some() {
            self.late_failures.remove(&id);
        }
        self.open_script.take_if(|script| *script == id);
        let text_bytes = item.output.text_bytes().saturating_add(raw_len(item.tools));
        let is_refusal = cause::is_refusal(&text);
        log.answer(
            id,
            Answer { at_ms: self.time_ms.unwrap_or(0), stated_ms, text_bytes, failure, is_refusal },
        );
    }
}

/// The failure that an `event_msg` reports, and the call that it belongs to.
fn late_failure(event: &Item<'_>, open_script: Option<Id>) -> Option<(Id, Failed)> {
    let call = Id::of(&[event.call_id.spelling()]);
    let failed = |message: Option<Text<'_>>| Failed::new(message.map(Text::decode).as_deref());
    let Item { result, item, .. } = event;
    Some(match event.r#type.spelling() {
        b"exec_command_end" if event.exit_code != 0 => {
            (call, exit_failure(event.exit_code, &event.aggregated_output.decode()))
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
                code => exit_failure(code, &output.unwrap_or_default().decode()),
            };
            (open_script?, failure)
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
