//! opencode's sessions, in versions 1 and 2: exports, streams, and the lines that its
//! [database](crate::read::formats::containers) is turned into.

use super::pairing::{AgentPairing, AgentStep, FailedTurn, Spent};
use crate::error::Place;
use crate::read::formats::extract::content::{Content, joined};
use crate::read::formats::extract::extraction::StatedScope;
use crate::read::formats::extract::text_failure::Verdict;
use crate::read::formats::extract::{Confidence, Extraction, List, LogFormat, Shape, Traits};
use crate::read::formats::pairing::facts::{Answer, Failed, NewCall, SharedScope};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::{Log, Medium};
use crate::read::formats::usage::StatedUsage;
use crate::scan::json::{Raw, Text, TextOr, TopLevel, object};
use crate::table::{SpentOn, StoppedBy};

const STOPS: [(&str, StoppedBy); 5] = [
    ("The user rejected permission", StoppedBy::User),
    ("The user dismissed", StoppedBy::User),
    ("Tool execution aborted", StoppedBy::User),
    ("The user has specified a rule", StoppedBy::Policy),
    ("This non-interactive run cannot ask", StoppedBy::Policy),
];
/// How the output of a command ends that the user has interrupted.
const ABORTED: &str = "User aborted the command\n</shell_metadata>";

pub struct Sessions(AgentPairing);

impl Default for Sessions {
    fn default() -> Self {
        Self(AgentPairing::with_turns_last())
    }
}

pub enum Fact {
    Step(AgentStep),
    Title(Box<str>),
    /// A stream has no header, so each of its lines names its session.
    Streamed(Id, Option<SharedScope>),
}

object! {
    /// A session, a message of either version, or a line of a stream. Each has only some of the fields.
    pub struct Record<'a> {
        info: Option<Info<'a>> = "info",
        parts: Vec<Part<'a>> = "parts",
        r#type: Text<'a> = "type",
        time: Time = "time",
        model: Raw<'a> = "model",
        text: Text<'a> = "text",
        content: TextOr<'a, Part<'a>> = "content",
        tokens: Option<StatedUsage<'a>> = "tokens",
        cost: Raw<'a> = "cost",
        session: Text<'a> = "sessionID",
        timestamp: Option<u64> = "timestamp",
        part: Option<Part<'a>> = "part",
    }
}

object! {
    /// The description of a session, or of a message in version 1.
    struct Info<'a> {
        id: Text<'a> = "id",
        parent: Text<'a> = "parentID",
        directory: Text<'a> = "directory",
        location: Raw<'a> = "location",
        title: Text<'a> = "title",
        role: Text<'a> = "role",
        model: Text<'a> = "modelID",
        time: Time = "time",
        error: Raw<'a> = "error",
    }
}

object! {
    struct Part<'a> {
        r#type: Text<'a> = "type",
        id: Text<'a> = "id",
        call_id: Text<'a> = "callID",
        tool: Text<'a> = "tool",
        name: Text<'a> = "name",
        text: Text<'a> = "text",
        state: State<'a> = "state",
        error: Raw<'a> = "error",
        time: Time = "time",
        tokens: Option<StatedUsage<'a>> = "tokens",
        cost: Raw<'a> = "cost",
    }
}

object! {
    struct State<'a> {
        status: Text<'a> = "status",
        input: Raw<'a> = "input",
        output: Option<Text<'a>> = "output",
        content: Content<'a> = "content",
        error: Raw<'a> = "error",
        metadata: Raw<'a> = "metadata",
        time: Time = "time",
    }
}

object! {
    #[derive(Clone, Copy)]
    struct Time {
        start: Option<u64> = "start",
        end: Option<u64> = "end",
        created: Option<u64> = "created",
        completed: Option<u64> = "completed",
    }
}

static RECORD: Shape = Shape {
    lists: &[List::array("messages", &MESSAGE)],
    ..Shape::marked_by(&["part", "messages"])
};
static MESSAGE: Shape = Shape::marked_by(&["parts"]);

impl LogFormat for Sessions {
    const SHAPE: &'static Shape = &RECORD;
    const TRAITS: Traits = Traits {
        paths_of_keys: &[("version", "info.version")],
        places: &[&[
            "$XDG_DATA_HOME/opencode/$OPENCODE_DB",
            "~/.local/share/opencode/$OPENCODE_DB",
            "$XDG_DATA_HOME/opencode/opencode*.db",
            "~/.local/share/opencode/opencode*.db",
        ]],
        ..Traits::AGENT
    };

    type Record<'a> = Record<'a>;
    type Fact = Fact;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        let is_session =
            record.get("info").is_some_and(|info| info.at("id").0.starts_with(b"\"ses_"));
        let is_streamed = ["type", "sessionID", "part"].iter().all(|key| record.has(key));
        (is_session || is_streamed).then_some(Confidence::Unmistakable)
    }

    fn is_familiar(record: &Record<'_>) -> bool {
        record.part.is_some() || record.time.created.is_some() || !record.parts.is_empty()
    }

    fn extract_heading(mut record: Record<'_>, out: &mut Extraction<'_, Fact>) {
        Self::extract(&mut record, out);
    }

    fn extract(record: &mut Record<'_>, out: &mut Extraction<'_, Fact>) {
        match (&record.info, &record.part) {
            (_, Some(part)) => {
                if part.r#type == "text" || part.r#type == "reasoning" {
                    return;
                }
                let scope = (!out.wanted().parts.is_empty()).then(|| {
                    out.scope(StatedScope { session: record.session, ..Default::default() })
                });
                out.push(Fact::Streamed(Id::of(record.session.spelling()), scope));
                if part.r#type == "step-start" {
                    out.push(Fact::Step(AgentStep::Prompt(record.timestamp)));
                }
                part.extract(
                    Time { created: record.timestamp, completed: record.timestamp, ..record.time },
                    out,
                );
            }
            (Some(info), _) if info.role == "" => {
                let agent = if info.parent == "" { Text::default() } else { info.id };
                let project = info.directory.or(info.location.at("directory").text());
                let scope = out.scope(StatedScope {
                    session: info.parent.or(info.id),
                    project,
                    agent,
                    ..Default::default()
                });
                out.push(Fact::Step(AgentStep::Session(Id::of(info.id.spelling()), scope)));
                if let Some(title) = out.title(info.title).filter(|_| agent == "") {
                    out.push(Fact::Title(title));
                }
            }
            (Some(info), _) => {
                message(info.model, info.time, &record.parts, out);
                failed_turn(info.error, info.time.created, out);
                let text = record
                    .parts
                    .iter()
                    .find(|part| part.r#type == "text")
                    .filter(|_| info.role == "user");
                if let Some(prompt) = text.and_then(|part| out.prompt(info.time.created, part.text))
                {
                    out.push(Fact::Step(AgentStep::Asked(prompt)));
                }
            }
            _ if record.r#type == "assistant" => {
                message(record.model.at("id").text(), record.time, record.content.list(), out);
                if record.tokens.is_some() {
                    end_turn(record.tokens.as_ref(), record.cost, record.time, out);
                }
            }
            _ if record.r#type == "user" => {
                if let Some(prompt) = out.prompt(record.time.created, record.text) {
                    out.push(Fact::Step(AgentStep::Asked(prompt)));
                }
            }
            _ if record.r#type == "compaction" => {
                out.push(Fact::Step(AgentStep::Compaction));
                if record.tokens.is_some() {
                    let spent = spent(record.tokens.as_ref(), record.cost, record.time);
                    out.push(Fact::Step(AgentStep::Aside(spent)));
                }
            }
            _ => {}
        }
    }

    fn apply(&mut self, fact: Fact, place: Place, log: &mut Log) {
        match fact {
            Fact::Step(step) => self.0.apply(step, place, log),
            Fact::Title(title) => log.note_title(&title),
            Fact::Streamed(session, scope) => {
                log.mark_as(Medium::Stream);
                log.enter_session(session);
                if let Some(scope) = scope {
                    log.enter_scope(scope);
                }
            }
        }
    }

    fn may_cut_before(&self, fact: &Fact, log: &Log) -> bool {
        match fact {
            Fact::Step(step) => step.begins_new_session(log),
            Fact::Streamed(session, _) => !log.has_had_session(*session),
            Fact::Title(_) => false,
        }
    }

    fn finish(self, log: &mut Log) {
        self.0.finish(log);
    }
}

fn message(model: Text<'_>, time: Time, parts: &[Part<'_>], out: &mut Extraction<'_, Fact>) {
    let scope = out.scope_of_model(model);
    out.push(Fact::Step(AgentStep::Scope(scope)));
    out.push(Fact::Step(AgentStep::Prompt(time.created)));
    for part in parts {
        part.extract(time, out);
    }
}

/// A fork renews every id, so a failed request is known by its time and its error.
fn failed_turn(error: Raw<'_>, at_ms: Option<u64>, out: &mut Extraction<'_, Fact>) {
    if error.is_given() && error.at("name").text() != "MessageAbortedError" {
        let message = error.at("data.message").or(error.at("name")).text();
        let name = [&at_ms.unwrap_or(0).to_le_bytes(), message.spelling()].concat();
        out.push(Fact::Step(AgentStep::FailedTurn(FailedTurn::new(&name, at_ms, message))));
    }
}

/// opencode names an MCP server's tool `SERVER_TOOL`, and few of its own have an underscore.
fn server_of(tool: &str) -> Option<&str> {
    let is_own = matches!(tool, "apply_patch" | "plan_enter" | "plan_exit")
        || tool.starts_with("lsp_")
        || tool.contains("_mcp_resource");
    if is_own { None } else { Some(tool.split_once('_')?.0) }
}

fn words(at_ms: Option<u64>, out: &mut Extraction<'_, Fact>) {
    if out.wanted().turns {
        out.push(Fact::Step(AgentStep::Words(at_ms)));
    }
}

fn end_turn<'a>(
    tokens: Option<&StatedUsage<'a>>,
    cost: Raw<'a>,
    time: Time,
    out: &mut Extraction<'_, Fact>,
) {
    words(time.completed, out);
    out.push(Fact::Step(AgentStep::EndOfTurn(spent(tokens, cost, time))));
}

fn spent<'a>(
    tokens: Option<&StatedUsage<'a>>,
    cost: Raw<'a>,
    Time { created: at_ms, .. }: Time,
) -> Spent {
    let usage = tokens.copied().unwrap_or_default().with_cost(cost).usage();
    // A fork renews every id, but keeps times and counts.
    let key = [at_ms.unwrap_or(0), usage.input_tokens, usage.output_tokens];
    Spent { id: Id::of(key.map(u64::to_le_bytes).as_flattened()), at_ms, usage }
}

impl Part<'_> {
    /// `time` belongs to the message that holds the part.
    fn extract(&self, time: Time, out: &mut Extraction<'_, Fact>) {
        match self.r#type.spelling() {
            b"tool" => self.call(out),
            b"retry" => failed_turn(self.error, self.time.created, out),
            b"step-finish" => end_turn(self.tokens.as_ref(), self.cost, time, out),
            b"compaction" => out.push(Fact::Step(AgentStep::Compaction)),
            _ => {}
        }
    }

    fn call(&self, out: &mut Extraction<'_, Fact>) {
        let (state, tool) = (&self.state, self.tool.or(self.name));
        let (id, start_ms) = (
            Id::recurring(self.call_id.or(self.id).spelling()),
            state.time.start.or(self.time.created),
        );
        let name = if tool == "invalid" { state.input.at("tool").text().or(tool) } else { tool };
        let name = name.decode();
        let spent_on = match &*name {
            "task" | "subagent" => Some(SpentOn::Delegated),
            "question" => Some(SpentOn::Waiting),
            _ => None,
        };
        words(start_ms, out);
        out.push(Fact::Step(AgentStep::Call(NewCall {
            spent_on,
            ..out.call(id, &name, state.input, start_ms)
        })));
        if let Some(server) = server_of(&name).filter(|_| tool != "invalid") {
            out.push(Fact::Step(AgentStep::Server(id, server.into())));
        }
        if state.status != "completed" && state.status != "error" {
            return;
        }
        let error =
            Some(state.error.at("message").or(state.error).text()).filter(|error| *error != "");
        let whole = error.or(state.output);
        let texts = whole.into_iter().chain(state.content.texts().filter(move |_| whole.is_none()));
        let failure = match self.verdict(tool) {
            Verdict::Succeeded => None,
            Verdict::Failed => {
                let message = joined(texts.clone());
                let is_refused = state.error.at("type").text() == "permission.rejected";
                let stop = STOPS.iter().find(|(words, _)| {
                    message.as_ref().is_some_and(|text| text.starts_with(words))
                });
                let is_aborted =
                    message.as_ref().is_some_and(|text| text.trim_end().ends_with(ABORTED));
                let by = stop
                    .map(|&(_, by)| by)
                    .or((is_refused || is_aborted).then_some(StoppedBy::User));
                Some(Failed::new(message.as_deref()).stopped_by(by))
            }
            Verdict::FailedWithCode(code) => {
                Some(Failed::with_exit_code(code, &joined(texts.clone()).unwrap_or_default()))
            }
        };
        let at_ms = state.time.end.or(self.time.completed);
        // A sanitized export has lost the metadata that says how a command ended.
        let is_guess =
            (tool == "bash" || tool == "shell") && state.metadata.at("redacted").is_given();
        out.push(Fact::Step(AgentStep::Result(
            id,
            Answer { at_ms, failure, is_guess, ..out.answer(texts) },
        )));
    }

    fn verdict(&self, tool: Text<'_>) -> Verdict {
        if self.state.status == "error" || tool == "invalid" {
            return Verdict::Failed;
        }
        if tool != "bash" && tool != "shell" {
            return Verdict::Succeeded;
        }
        // A command that failed is logged as completed, so its metadata decides.
        let metadata = self.state.metadata.at("metadata").or(self.state.metadata);
        for (key, value) in metadata.members() {
            if key.spelling() == b"exit" && value.signed() != Some(0) {
                return value.signed().map_or(Verdict::Failed, Verdict::FailedWithCode);
            }
            if key.spelling() == b"timeout" && value.0 == b"true" {
                return Verdict::Failed;
            }
        }
        Verdict::Succeeded
    }
}
