//! Sessions of pi, and of OpenClaw, which is built on it: a header, then an entry a line. What
//! `pi --mode json` prints has the same header and the same messages.

use std::borrow::Cow;

use super::pairing::{AgentPairing, AgentStep, FailedTurn, Spent};
use super::tasks::News;
use crate::error::Place;
use crate::read::formats::extract::content::joined;
use crate::read::formats::extract::extraction::StatedScope;
use crate::read::formats::extract::{Confidence, Extraction, LogFormat, Shape, Traits};
use crate::read::formats::pairing::facts::{Answer, Failed, NewCall};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::timestamps::timestamp_ms;
use crate::read::formats::pairing::{Log, Medium};
use crate::read::formats::usage::StatedUsage;
use crate::scan::json::{Raw, Text, TextOr, TopLevel, object};
use crate::table::{SpentOn, StoppedBy, Usage};

#[derive(Default)]
pub struct Session(AgentPairing);

object! {
    pub struct Entry<'a> {
        r#type: Text<'a> = "type",
        id: Text<'a> = "id",
        parent_id: Text<'a> = "parentId",
        timestamp: Text<'a> = "timestamp",
        cwd: Text<'a> = "cwd",
        message: Message<'a> = "message",
        model: Text<'a> = "model",
        usage: Raw<'a> = "usage",
    }
}

object! {
    struct Message<'a> {
        role: Text<'a> = "role",
        content: TextOr<'a, Block<'a>> = "content",
        provider: Text<'a> = "provider",
        model: Text<'a> = "model",
        usage: Option<StatedUsage<'a>> = "usage",
        tool_call_id: Text<'a> = "toolCallId",
        tool_name: Text<'a> = "toolName",
        is_error: bool = "isError",
        /// In milliseconds since 1970. For the model's message, this is when it was asked for.
        timestamp: Option<u64> = "timestamp",
        duration_ms: Option<u64> = "durationMs",
        stop_reason: Text<'a> = "stopReason",
        error_message: Text<'a> = "errorMessage",
        details: Details<'a> = "details",
        nested_calls: NestedCalls<'a> = "nestedCalls",
    }
}

object! {
    /// The calls that a script has made in code mode.
    struct NestedCalls<'a> {
        calls: Vec<NestedCall<'a>> = "calls",
    }
}

object! {
    struct NestedCall<'a> {
        id: Text<'a> = "id",
        name: Text<'a> = "name",
        arguments: Raw<'a> = "arguments",
        status: Text<'a> = "status",
        duration_ms: Option<u64> = "durationMs",
        error: Option<Text<'a>> = "error",
    }
}

object! {
    /// What OpenClaw's tools say of how they ended.
    #[derive(Clone, Copy)]
    struct Details<'a> {
        status: Text<'a> = "status",
        error: Text<'a> = "error",
        exit_code: Option<i64> = "exitCode",
        /// The name of a command that runs in the background, and all that it has printed.
        session_id: Text<'a> = "sessionId",
        aggregated: Text<'a> = "aggregated",
        /// The tool that a `tool_call` reached, and what that returned.
        tool: Raw<'a> = "tool",
        result: Raw<'a> = "result",
    }
}

object! {
    struct Block<'a> {
        r#type: Text<'a> = "type",
        id: Text<'a> = "id",
        name: Text<'a> = "name",
        arguments: Raw<'a> = "arguments",
        text: Option<Text<'a>> = "text",
        data: Raw<'a> = "data",
    }
}

impl LogFormat for Session {
    const SHAPE: &'static Shape = &Shape::marked_by(&["parentId"]);
    const TRAITS: Traits = Traits {
        places: &[
            &[
                "$PI_CODING_AGENT_SESSION_DIR",
                "$PI_CODING_AGENT_DIR/sessions",
                "~/.pi/agent/sessions",
            ],
            &["$OPENCLAW_STATE_DIR/agents/*/sessions", "~/.openclaw/agents/*/sessions"],
            &[
                "$OPENCLAW_STATE_DIR/agents/*/agent/openclaw-agent.sqlite",
                "~/.openclaw/agents/*/agent/openclaw-agent.sqlite",
            ],
        ],
        may_ask_approval: false,
        ..Traits::AGENT
    };

    type Record<'a> = Entry<'a>;
    type Fact = AgentStep;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        match record.word("type") {
            b"session" => ["id", "timestamp", "cwd"]
                .iter()
                .all(|key| !record.word(key).is_empty())
                .then_some(Confidence::Certain),
            b"message" => {
                let message = record.get("message")?;
                let has_times =
                    record.has("timestamp") && message.at("timestamp").unsigned().is_some();
                (has_times || message.at("role").text() == "toolResult")
                    .then_some(Confidence::Likely)
            }
            b"message_end" => {
                record.get("message")?.at("role").is_given().then_some(Confidence::Certain)
            }
            b"model_change" | b"thinking_level_change" => {
                (record.has("modelId") || record.has("thinkingLevel")).then_some(Confidence::Likely)
            }
            b"agent_settled" => record.has("aborted").then_some(Confidence::Likely),
            // Its messages look like a chat.
            b"agent_end" => record.mentions(r#""stopReason":"#).then_some(Confidence::Unmistakable),
            _ => None,
        }
    }

    fn is_familiar(entry: &Entry<'_>) -> bool {
        let kind = entry.r#type.spelling();
        (kind.starts_with(b"message") || kind == b"turn_end") && entry.message.role != ""
            || matches!(kind, b"message_update" | b"agent_end")
    }

    fn extract(entry: &mut Entry<'_>, out: &mut Extraction<'_, AgentStep>) {
        let (message, mut at_ms) = (&entry.message, timestamp_ms(entry.timestamp));
        // No entry names the header.
        out.chain(
            if entry.r#type == "session" { Text::default() } else { entry.id },
            entry.parent_id,
        );
        let kind = match entry.r#type.spelling() {
            b"message_end" => {
                out.push(AgentStep::Medium(Medium::StreamWithOwnIds));
                at_ms = message.end_ms();
                b"message"
            }
            // The other events of a stream tell of the same messages, while those are being written.
            _ if entry.timestamp == "" && entry.r#type != "message" => return,
            kind => kind,
        };
        let spent = |usage: Usage| {
            // An entry's id is short, and version 1 has none.
            let name = if entry.id == "" { out.json } else { entry.id.spelling() };
            let id = Id::of(name).and(entry.timestamp.spelling());
            Spent { id, at_ms, usage }
        };
        let usage = match &message.usage {
            Some(stated) => Some(stated.usage()),
            None => entry.usage.is_given().then(|| StatedUsage::of(entry.usage).usage()),
        };
        let (turn, aside) = match (message.role.spelling(), usage.unwrap_or(Usage::unstated())) {
            // The user may stop a request before it has any answer, and OpenClaw writes messages of its own.
            (b"assistant", usage)
                if message.stop_reason == "aborted" || message.provider == "openclaw" =>
            {
                (Some(spent(usage.or_nothing())), None)
            }
            (b"assistant", usage) => (Some(spent(usage)), None),
            _ => (None, usage.map(spent)),
        };
        let model = message.model.or(entry.model);
        if model != "" {
            let scope = out.scope_of_model(model);
            out.push(AgentStep::Scope(scope));
        }
        if let Some(turn) = turn {
            let (id, at_ms) = (turn.id, turn.at_ms);
            out.push(AgentStep::Turn(turn));
            if message.stop_reason == "error" {
                let failed = Failed::of_text(message.error_message);
                out.push(AgentStep::FailedTurn(FailedTurn { id, at_ms, failed, backoff_ms: 0 }));
            }
        }
        if let Some(aside) = aside {
            out.push(AgentStep::Aside(aside));
        }
        match (kind, message.role.spelling()) {
            (b"session", _) => {
                let scope = out.scope(StatedScope {
                    session: entry.id,
                    project: entry.cwd,
                    ..Default::default()
                });
                out.push(AgentStep::Session(Id::of(entry.id.spelling()), scope));
            }
            (b"compaction", _) => out.push(AgentStep::Compaction),
            (b"message", b"user") => {
                out.push(AgentStep::Prompt(at_ms));
                if let Some(prompt) = out.prompt(at_ms, message.texts().next().unwrap_or_default())
                {
                    out.push(AgentStep::Asked(prompt));
                }
            }
            (b"message", b"assistant") => {
                for block in
                    message.content.list().iter().filter(|block| block.r#type == "toolCall")
                {
                    let (tool, arguments) = block.tool_and_arguments();
                    let call =
                        out.call(Id::recurring(block.id.spelling()), &tool, arguments, at_ms);
                    let spent_on = (tool == "sessions_spawn").then_some(SpentOn::Delegated);
                    out.push(AgentStep::Call(NewCall { spent_on, ..call }));
                }
            }
            (b"message", b"toolResult") => {
                let blocks = message.content.list().iter();
                let texts = message.texts();
                let answer = out.answer(texts.clone());
                let digest = answer
                    .digest
                    .zip(out.digest(blocks.map(|block| block.data.0)))
                    .map(|(texts, images)| texts ^ images);
                let call = Id::recurring(message.tool_call_id.spelling());
                if let Some(step) = about_task(call, message, at_ms) {
                    out.push(step);
                }
                if let Some(server) = message.details.tool.at("mcp.serverName").scalar() {
                    out.push(AgentStep::Server(call, server.into()));
                }
                let started_at_ms =
                    at_ms.map(|end_ms| end_ms.saturating_sub(message.duration_ms.unwrap_or(0)));
                for nested in &message.nested_calls.calls {
                    out.push(AgentStep::Scripted {
                        script: call,
                        made: nested.made(started_at_ms, out),
                    });
                }
                let failure = failure(message, texts);
                let answer =
                    Answer { stated_ms: message.duration_ms, was_held_back: true, ..answer };
                out.push(AgentStep::Result(call, Answer { at_ms, failure, digest, ..answer }));
            }
            _ => {}
        }
    }

    fn apply(&mut self, step: AgentStep, place: Place, log: &mut Log) {
        self.0.apply(step, place, log);
    }

    fn may_cut_before(&self, step: &AgentStep, log: &Log) -> bool {
        step.begins_new_session(log)
    }

    fn finish(self, log: &mut Log) {
        self.0.finish(log);
    }
}

/// OpenClaw's `exec` may leave its command running, and `process` then polls that.
fn about_task(call: Id, result: &Message<'_>, at_ms: Option<u64>) -> Option<AgentStep> {
    let Details { status, session_id, exit_code, aggregated, .. } = result.details;
    if session_id == "" {
        return None;
    }
    let task = Id::of(session_id.spelling());
    if result.tool_name != "process" {
        return (status == "running").then_some(AgentStep::Task { call, task });
    }
    let failure = match exit_code {
        None | Some(0) if status != "failed" => None,
        None | Some(0) => Some(Failed::new(joined(result.texts()).as_deref())),
        Some(code) => Some(Failed::with_exit_code(code, &aggregated.decode())),
    };
    let news = News { at_ms, is_of_shell: true, has_ended: status != "running", failure };
    Some(AgentStep::News { task, news: Box::new(news), poll: Some(call) })
}

impl<'a> Block<'a> {
    /// OpenClaw reaches most of its tools through `tool_call`, by an id such as `mcp:kit:kit__get`.
    fn tool_and_arguments(&self) -> (Cow<'a, str>, Raw<'a>) {
        if self.name == "tool_call"
            && let Some(id) = self.arguments.at("id").scalar()
        {
            let tool = id.rsplit_once(':').map_or(&*id, |(_, tool)| tool);
            return (tool.to_owned().into(), self.arguments.at("args"));
        }
        (self.name.decode(), self.arguments)
    }
}

impl NestedCall<'_> {
    /// The log does not say when the call began, so it is given the start of its script.
    fn made(
        &self,
        started_at_ms: Option<u64>,
        out: &Extraction<'_, AgentStep>,
    ) -> Box<(NewCall, Answer)> {
        let call = out.call(
            Id::recurring(self.id.spelling()),
            &self.name.decode(),
            self.arguments,
            started_at_ms,
        );
        let failure =
            (self.status != "ok").then(|| failure_of_text(self.error.map(Text::decode), None));
        Box::new((call, Answer { stated_ms: self.duration_ms, failure, ..Answer::default() }))
    }
}

impl<'a> Message<'a> {
    fn end_ms(&self) -> Option<u64> {
        let writing_ms = if self.role == "assistant" { self.duration_ms } else { None };
        Some(self.timestamp?.saturating_add(writing_ms.unwrap_or(0)))
    }

    fn texts(&self) -> impl Iterator<Item = Text<'a>> + Clone {
        self.content
            .text()
            .into_iter()
            .chain(self.content.list().iter().filter_map(|block| block.text))
    }
}

fn failure<'a>(result: &Message<'a>, texts: impl Iterator<Item = Text<'a>>) -> Option<Failed> {
    let Details { status, error, exit_code, .. } = result.details;
    let runs_commands = result.tool_name == "exec" || result.tool_name == "process";
    let stated = exit_code.filter(|&code| code != 0 && runs_commands);
    if status == "error" && error != "" {
        return Some(Failed::new(Some(&error.decode())));
    }
    if !result.is_error
        && stated.is_none()
        && status != "error"
        && !(runs_commands && status == "failed")
    {
        return None;
    }
    // `tool_call` wraps what its tool said in a warning that is the same for all.
    let blocks: Vec<Block<'_>> = result.details.result.at("content").read().unwrap_or_default();
    let text = joined(blocks.iter().filter_map(|block| block.text)).or_else(|| joined(texts));
    Some(failure_of_text(text, stated))
}

/// `stated` is the exit code, if the log has that apart from the text.
fn failure_of_text(text: Option<Cow<'_, str>>, stated: Option<i64>) -> Failed {
    let Some(text) = text else {
        return stated.map_or(Failed::new(None), |code| Failed::with_exit_code(code, ""));
    };
    // A shell says in its last line how it ended. That line moves to the front, where a cause is
    // read.
    let (output, last) = text.trim_end().rsplit_once('\n').unwrap_or(("", &text));
    let in_text = last.strip_prefix("Command exited with code ").and_then(|code| code.parse().ok());
    if let Some(code) = in_text {
        Failed::with_exit_code(code, output.trim_end())
    } else if let Some(code) = stated {
        Failed::with_exit_code(code, &text)
    } else if last.starts_with("Command timed out") || last == "Command aborted" {
        Failed::new(Some(format!("{last}\n{output}").trim_end())).stopped_by(stopped_by(last))
    } else {
        Failed::new(Some(&text)).stopped_by(stopped_by(&text))
    }
}

/// pi has no flag for a call that was stopped, only these whole messages.
fn stopped_by(message: &str) -> Option<StoppedBy> {
    match message.trim_end() {
        "Command aborted" | "Operation aborted" => Some(StoppedBy::User),
        "Tool execution was blocked" => Some(StoppedBy::Policy),
        _ => None,
    }
}
