//! The log events of Claude Code, Codex and Gemini CLI, which is what their telemetry sends by default. An event
//! is written when its call or its request has ended. A session's events are one run.

use std::borrow::Cow;

use foldhash::HashMap;

use super::context::SESSION;
use super::span::{Attribute, Span};
use super::{Fact, aliases, context, conventions, usage};
use crate::error::Place;
use crate::read::formats::agents::codex::output::{Output, Running};
use crate::read::formats::agents::gemini;
use crate::read::formats::agents::tasks::{News, Tasks};
use crate::read::formats::extract::Extraction;
use crate::read::formats::extract::content::Content;
use crate::read::formats::pairing::facts::{Answer, Arguments, Failed, NewCall};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::timestamps::{times_ms, timestamp_ms};
use crate::read::formats::pairing::{CallIndex, Log};
use crate::scan::json::{Raw, Text};
use crate::table::{SpentOn, StoppedBy, Usage};

/// These tell an event without an id from the others of its moment.
const TELLING: [&str; 9] = [
    "event.name",
    "event.sequence",
    "event.timestamp",
    "duration_ms",
    "function_name",
    "content_length",
    "success",
    "model",
    "input_token_count",
];

pub struct Event {
    /// It is the same in every copy of the event's batch.
    id: Id,
    alias: Id,
    told: Told,
}

enum Told {
    Call(NewCall, Answer, Part),
    Request { times_ms: [Option<u64>; 2], usage: Usage, failure: Option<Failed> },
}

/// What a call of Codex has to do with others.
#[derive(Clone, Copy)]
enum Part {
    None,
    /// It has left a command running.
    Begins(Running),
    /// It has asked about such a command, which may have ended.
    Polls {
        command: Running,
        has_ended: bool,
    },
    /// It is a script in code mode, and has come after the calls that it made.
    Script,
    MadeByScript,
}

/// What a log's events have left open.
#[derive(Default)]
pub struct Events {
    /// How often each id has come in the current batch, in which equal events are different ones.
    in_batch: HashMap<Id, u32>,
    commands: Tasks,
    /// For each session, the first call that a running script has made, and whether any has failed.
    scripts: HashMap<u64, (CallIndex, bool)>,
}

/// A record with its session and its times.
struct Record<'r, 'a> {
    fields: &'r Span<'a>,
    session: Text<'a>,
    /// The start and the duration.
    times_ms: [Option<u64>; 2],
    id: Id,
}

/// A log record is read as a span that has only attributes.
pub fn extract(fields: &mut Span<'_>, json: Raw<'_>, out: &mut Extraction<'_, Fact>) {
    let (body, stated) = (json.at("body.stringValue").text(), fields.text(&["event.name"]));
    let name = match stated {
        Some(name) if name.spelling().contains(&b'.') => name.decode(),
        // Claude Code has the whole name only in the body.
        Some(name) if body == "" => format!("claude_code.{}", name.decode()).into(),
        _ => body.or(json.at("eventName").text()).decode(),
    };
    let session =
        fields.text(SESSION).or(fields.text(&[aliases::CONVERSATION])).unwrap_or_default();
    let written_ns =
        ["timeUnixNano", "observedTimeUnixNano"].map(|key| json.at(key).unsigned().unwrap_or(0));
    let end_ms = timestamp_ms(fields.text(&["event.timestamp"]).unwrap_or_default())
        .or_else(|| times_ms(written_ns.into_iter().find(|&ns| ns > 0), None)[0]);
    let duration_ms = fields.count(&["duration_ms"]);
    let start_ms = end_ms.map(|end_ms| end_ms.saturating_sub(duration_ms.unwrap_or(0)));
    let moment = Id::of(session.spelling()).and(written_ns.map(u64::to_le_bytes).as_flattened());
    let id =
        TELLING.iter().fold(moment, |id, key| id.and(&*fields.scalar(&[key]).unwrap_or_default()));

    let record = Record { fields, session, times_ms: [start_ms, duration_ms], id };
    let event = match name.split_once('.').unwrap_or_default() {
        ("claude_code", kind) => record.of_claude_code(kind, out),
        ("codex", kind) => record.of_codex(kind, out),
        ("gemini_cli", kind) => record.of_gemini(kind, out),
        _ => None,
    };
    let Some(event) = event.filter(|it| out.wanted().turns || matches!(it.told, Told::Call(..)))
    else {
        return;
    };
    // The agent's own log of the session is of the same run.
    out.push(Fact::Trace(out.run_of_session(session)));
    if !out.wanted().parts.is_empty() {
        let quoted = [b"\"", session.spelling(), b"\""].concat();
        let attributes = std::mem::take(&mut fields.attributes);
        let mut in_session = Span { attributes, ..Span::default() };
        in_session.attributes.push(Attribute::plain(Text::plain(SESSION[0]), Raw(&quoted)));
        out.push(Fact::Scope(context::scope(&in_session, out)));
    }
    out.push(Fact::Event(event.into()));
}

impl Record<'_, '_> {
    fn of_claude_code(&self, kind: &str, out: &Extraction<'_, Fact>) -> Option<Event> {
        let failure = match kind {
            "api_request" => {
                return Some(self.request(self.session, usage::of_claude_code(self.fields)));
            }
            "api_error" => return Some(self.failed_request(&["error"])),
            "tool_result" => self.failure(&["error", "error_type"]),
            // A call that is not allowed has no result.
            "tool_decision" => Some(conventions::rejection(self.fields)?),
            _ => return None,
        };
        let details = self.text("tool_parameters").decode();
        let [server, own_name] = ["mcp_server_name", "mcp_tool_name"]
            .map(|key| Raw(details.as_bytes()).at(key).scalar());
        let tool = match server.zip(own_name) {
            Some((server, tool)) => Cow::Owned(format!("mcp__{server}__{tool}")),
            None => self.text("tool_name").decode(),
        };
        let mut call = self.call(&tool, "tool_input", out);
        call.spent_on = match &*tool {
            "AskUserQuestion" | "ExitPlanMode" => Some(SpentOn::Waiting),
            "Agent" | "Task" | "TaskOutput" => Some(SpentOn::Delegated),
            _ => None,
        };
        if let Some(bytes) = self.fields.count(&["tool_input_size_bytes"]) {
            call.arguments = Some(Arguments { bytes, ..call.arguments.unwrap_or_default() });
        }
        let text_bytes = self.fields.count(&["tool_result_size_bytes"]).unwrap_or(0);
        Some(self.answered(
            "tool_use_id",
            call,
            Answer { failure, text_bytes, ..Answer::default() },
            Part::None,
        ))
    }

    fn of_codex(&self, kind: &str, out: &Extraction<'_, Fact>) -> Option<Event> {
        let has_failed = self.text("error.message") != ""
            || self.fields.count(&["http.response.status_code"]).is_some_and(|code| code >= 400);
        match kind {
            "tool_result" => Some(self.call_of_codex(out)),
            "api_request" | "sse_event" | "websocket_request" if has_failed => {
                Some(self.failed_request(&["error.message"]))
            }
            // The end of a response has a second event, without its usage.
            "sse_event" if self.fields.count(&["input_token_count"]).is_some() => {
                Some(self.request(Text::default(), usage::of_bare_attributes(self.fields).usage()))
            }
            _ => None,
        }
    }

    /// Codex calls a command that ran a success, so its output says how it ended, as in a rollout.
    fn call_of_codex(&self, out: &Extraction<'_, Fact>) -> Event {
        let (name, namespace) =
            (self.text("tool_name").decode(), self.text("tool_namespace").decode());
        let tool =
            if namespace.starts_with("mcp") { format!("{namespace}__{name}").into() } else { name };
        let text = self.text("output");
        let Output { mut answer, still_runs, is_of_work, .. } =
            Output::read(Id::NONE, &Content::Text(text), out.answer([text].into_iter()), out);
        answer.failure = answer.failure.or_else(|| self.failure(&["output"]));
        let arguments = self.text("arguments").decode();
        let polled = Raw(arguments.as_bytes()).at("session_id").unsigned().filter(|_| is_of_work);
        let part = match (polled.map(Running::Session), still_runs) {
            (Some(command), _) => Part::Polls { command, has_ended: still_runs.is_none() },
            _ if tool == "exec" => Part::Script,
            _ if self.text("call_id").spelling().starts_with(b"exec-") => Part::MadeByScript,
            (None, Some(command)) => Part::Begins(command),
            (None, None) => Part::None,
        };
        self.answered("call_id", self.call(&tool, "arguments", out), answer, part)
    }

    fn of_gemini(&self, kind: &str, out: &Extraction<'_, Fact>) -> Option<Event> {
        match kind {
            "api_response" => {
                let mut stated = usage::of_bare_attributes(self.fields);
                // The request's span has only the plain count.
                let alias = aliases::of_request(self.session, stated.without_total().usage());
                stated.add(b"tool", self.fields.value("tool_token_count"));
                Some(Event { alias, ..self.request(self.session, stated.usage()) })
            }
            "api_error" => Some(self.failed_request(&["error.message", "error"])),
            "tool_call" => {
                let tool = self.text("function_name").decode();
                let by = (self.text("decision") == "reject").then_some(StoppedBy::User);
                let message =
                    self.fields.text(&["error", "error.message", "error_type"]).unwrap_or_default();
                let failure = gemini::tools::failure(false, self.has_failed(), message);
                let answer = Answer {
                    stated_ms: self.times_ms[1],
                    failure: failure.map(|failed| failed.stopped_by(by)),
                    text_bytes: self.fields.count(&["content_length"]).unwrap_or(0),
                    // The event of a command has neither its exit code nor its output.
                    is_guess: tool == gemini::tools::SHELL,
                    ..Answer::default()
                };
                let told = Told::Call(self.call(&tool, "function_args", out), answer, Part::None);
                Some(Event { id: self.id, alias: aliases::of_tool(self.session, &tool), told })
            }
            _ => None,
        }
    }

    fn text(&self, key: &str) -> Text<'_> {
        self.fields.text(&[key]).unwrap_or_default()
    }

    fn has_failed(&self) -> bool {
        self.fields.value("success").text() == "false"
    }

    /// The message is the first of these attributes.
    fn failure(&self, keys: &[&str]) -> Option<Failed> {
        self.has_failed().then(|| Failed::of_text(self.fields.text(keys).unwrap_or_default()))
    }

    fn call(&self, tool: &str, key_of_arguments: &str, out: &Extraction<'_, Fact>) -> NewCall {
        let arguments = self.fields.value(key_of_arguments);
        let call = out.call(Id::NONE, tool, arguments, self.times_ms[0]);
        NewCall { arguments: call.arguments.filter(|_| arguments.is_given()), ..call }
    }

    /// `key` is the attribute that has the call's id.
    fn answered(&self, key: &str, call: NewCall, answer: Answer, part: Part) -> Event {
        let (name, answer) = (self.text(key), Answer { stated_ms: self.times_ms[1], ..answer });
        let alias = aliases::of_call(self.session, name);
        let id = if Id::given(name.spelling()).may_recur() { self.id.with(alias) } else { alias };
        Event { id, alias, told: Told::Call(call, answer, part) }
    }

    fn request(&self, session_in_span: Text<'_>, usage: Usage) -> Event {
        let told = Told::Request { times_ms: self.times_ms, usage, failure: None };
        let id = self.id.with(Id::of_counts(usage));
        Event { id, alias: aliases::of_request(session_in_span, usage), told }
    }

    fn failed_request(&self, keys_of_message: &[&str]) -> Event {
        let failure = Some(Failed::of_text(self.fields.text(keys_of_message).unwrap_or_default()));
        let told = Told::Request { times_ms: self.times_ms, usage: Usage::default(), failure };
        Event { id: self.id, alias: aliases::of_request(self.session, Usage::default()), told }
    }
}

impl Events {
    pub fn apply(&mut self, Event { id, alias, told }: Event, place: Place, log: &mut Log) {
        let equals = self.in_batch.entry(id).and_modify(|count| *count += 1).or_default();
        // A call that has an id of its own is the same however often it is told.
        let id = if id == alias { id } else { id.and(equals.to_le_bytes()) };
        match told {
            Told::Request { .. } if log.has_turn(id) => return,
            Told::Request { times_ms, usage, failure } => log.request(id, times_ms, usage, failure),
            Told::Call(call, answer, part) => {
                let Some(index) = log.call(&NewCall { id, ..call }, place) else { return };
                self.answer(index, answer, part, call.started_at_ms, log);
            }
        }
        log.alias_event(alias);
    }

    fn answer(
        &mut self,
        call: CallIndex,
        mut answer: Answer,
        part: Part,
        at_ms: Option<u64>,
        log: &mut Log,
    ) {
        let session = log.visited_run();
        let task = |command: Running| command.id().and(session.to_le_bytes());
        let mut heir = None;
        match part {
            Part::Begins(command) => self.commands.begin(task(command), call, true, log),
            Part::Polls { command, has_ended } if self.commands.has(task(command)) => {
                let at_ms = at_ms.map(|at_ms| at_ms.saturating_add(answer.stated_ms.unwrap_or(0)));
                let news =
                    News { at_ms, is_of_shell: true, has_ended, failure: answer.failure.take() };
                self.commands.record(session, task(command), news, log);
                log.make_poll(call);
            }
            Part::MadeByScript => {
                self.scripts.entry(session).or_insert((call, false)).1 |= answer.failure.is_some()
            }
            // A script that has made calls is a call itself only if it failed for a reason of its own.
            Part::Script => {
                let made = self.scripts.remove(&session);
                heir = made.filter(|&(_, has_failed)| has_failed || answer.failure.is_none());
            }
            Part::None | Part::Polls { .. } => {}
        }
        match heir {
            Some((first_call, _)) => log.supersede(call, first_call),
            None => log.answer_at(call, answer),
        }
    }

    pub fn end_batch(&mut self) {
        self.in_batch.clear();
    }

    pub fn finish(self, log: &mut Log) {
        self.commands.finish(log);
    }
}
