//! Chats of Gemini CLI: a header and then a message a line, or formerly one document. A message is
//! written again, whole, at each change.

pub mod stream;
pub mod tools;

use std::path::Path;

use foldhash::HashMap;
use tools::{Part, Response, answer, call};

use super::pairing::{AgentPairing, AgentStep, FailedTurn, Spent};
use crate::error::Place;
use crate::read::formats::extract::extraction::StatedScope;
use crate::read::formats::extract::{Confidence, Extraction, List, LogFormat, Shape, Traits};
use crate::read::formats::pairing::facts::{Answer, NewCall, shared_scope};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::timestamps::timestamp_ms;
use crate::read::formats::pairing::{Log, Medium};
use crate::read::formats::usage::StatedUsage;
use crate::scan::json::{Raw, Text, TextOr, TopLevel, object};
use crate::table::Scope;

#[derive(Default)]
pub struct Chat {
    pairing: AgentPairing,
    /// When the session began. Any older message has been imported from another.
    started_at_ms: Option<u64>,
    /// For each of the calls' own ids, the id here of the latest call that had it. A compaction
    /// writes the results of earlier messages again.
    calls: HashMap<Id, Id>,
}

pub enum Fact {
    Step(AgentStep),
    /// A call, as one of the copies of its message has it. `name` is its own id, which may recur.
    Call {
        call: NewCall,
        name: Id,
        /// Whether the copy is in a list that replaces the whole history.
        is_rewritten: bool,
    },
    /// A result that the user's message passes to the model. For some, that is the only record.
    Response {
        name: Id,
        answer: Answer,
    },
    Start(Option<u64>),
    /// A subagent's chat begins. Only the file's folder names its parent.
    Subagent(Box<str>),
}

object! {
    pub struct Record<'a> {
        session_id: Text<'a> = "sessionId",
        project_hash: Text<'a> = "projectHash",
        kind: Text<'a> = "kind",
        start_time: Text<'a> = "startTime",
        set: Raw<'a> = "$set",
        messages: Raw<'a> = "messages",
        id: Text<'a> = "id",
        r#type: Text<'a> = "type",
        timestamp: Text<'a> = "timestamp",
        model: Text<'a> = "model",
        tokens: StatedUsage<'a> = "tokens",
        content: TextOr<'a, Part<'a>> = "content",
        tool_calls: Vec<Call<'a>> = "toolCalls",
    }
}

object! {
    struct Call<'a> {
        id: Text<'a> = "id",
        name: Text<'a> = "name",
        display_name: Text<'a> = "displayName",
        args: Raw<'a> = "args",
        status: Text<'a> = "status",
        timestamp: Text<'a> = "timestamp",
        result: TextOr<'a, Part<'a>> = "result",
    }
}

static RECORD: Shape = Shape {
    lists: &[List::array("messages", &MESSAGE)],
    ..Shape::marked_by(&["type", "projectHash"])
};
static MESSAGE: Shape = Shape::marked_by(&["type"]);

impl LogFormat for Chat {
    const SHAPE: &'static Shape = &RECORD;
    const TRAITS: Traits = Traits {
        project_file: Some(("chats", ".project_root")),
        // The second place is where it writes from within the sandbox of macOS.
        places: &[
            &["$GEMINI_CLI_HOME/.gemini/tmp/*/chats", "~/.gemini/tmp/*/chats"],
            &["$GEMINI_CLI_HOME/.cache/.gemini/tmp/*/chats", "~/.cache/.gemini/tmp/*/chats"],
        ],
        ..Traits::AGENT
    };

    type Record<'a> = Record<'a>;
    type Fact = Fact;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        if record.has("sessionId") && record.has("projectHash") {
            return Some(Confidence::Unmistakable);
        }
        let is_update = record.get("$set").is_some_and(|set| {
            ["lastUpdated", "messages", "summary"].iter().any(|key| set.at(key).is_given())
        });
        let is_prompt = record.word("type") == b"user"
            && record.members().map(|(key, _)| key).eq(["id", "timestamp", "type", "content"])
            && record.mentions(r#""content":[{"#);
        (is_update || is_prompt || record.word("type") == b"gemini" && record.has("id"))
            .then_some(Confidence::Likely)
    }

    fn is_familiar(record: &Record<'_>) -> bool {
        record.set.is_given()
            || record.session_id != "" && record.project_hash != ""
            || record.id != "" && (record.r#type == "gemini" || record.r#type == "user")
    }

    fn extract_heading(record: Record<'_>, out: &mut Extraction<'_, Fact>) {
        record.header(out);
    }

    fn extract(record: &mut Record<'_>, out: &mut Extraction<'_, Fact>) {
        record.header(out);
        record.message(false, out);
        let copies = record.set.at("messages").or(record.messages);
        if copies.is_given() {
            for message in &copies.read::<Vec<Record<'_>>>().unwrap_or_default() {
                message.message(record.set.is_given(), out);
            }
        }
    }

    fn apply(&mut self, fact: Fact, place: Place, log: &mut Log) {
        if let Fact::Step(AgentStep::Turn(Spent { at_ms: Some(at_ms), .. })) = fact
            && Some(at_ms) < self.started_at_ms
        {
            log.mark_as(Medium::Fork { copied_to_ms: at_ms });
        }
        let step = match fact {
            Fact::Start(at_ms) => {
                self.started_at_ms = at_ms;
                return;
            }
            Fact::Subagent(id) => {
                let folder = Path::new(log.file()).parent().and_then(Path::file_name);
                let parent = folder.and_then(|name| name.to_str()).filter(|name| *name != "chats");
                let scope = Scope {
                    session: Some(parent.unwrap_or(&id)),
                    agent: Some(&id),
                    ..Scope::default()
                };
                AgentStep::Session(Id::of(&*id), shared_scope(scope.parts()))
            }
            Fact::Call { call, name, is_rewritten } => {
                self.calls.insert(name, call.id);
                // The message is written again at each change of status, perhaps with its arguments masked.
                if log.find_call(call.id).is_some() {
                    return;
                }
                let id = call.id;
                self.pairing.apply(AgentStep::Call(call), place, log);
                // Its first copy may be in an earlier file.
                if let Some(index) = log.find_call(id).filter(|_| is_rewritten) {
                    log.liken_call(index, id, true);
                }
                return;
            }
            Fact::Response { name, answer } => {
                AgentStep::Result(*self.calls.get(&name).unwrap_or(&name), answer)
            }
            Fact::Step(step) => step,
        };
        self.pairing.apply(step, place, log);
    }

    /// A result in a later file has only the call's own id.
    fn finish(self, log: &mut Log) {
        for (name, id) in self.calls {
            if let Some(index) = log.find_unanswered(id) {
                log.liken_call(index, name, false);
            }
        }
    }
}

impl Record<'_> {
    fn header(&self, out: &mut Extraction<'_, Fact>) {
        if self.project_hash == "" {
            return;
        }
        out.push(Fact::Start(timestamp_ms(self.start_time)));
        let session = self.session_id;
        if self.kind == "subagent" {
            out.push(Fact::Subagent(session.decode().into()));
        } else {
            let scope = out.scope(StatedScope { session, ..Default::default() });
            out.push(Fact::Step(AgentStep::Session(Id::of(session.spelling()), scope)));
        }
    }

    fn message(&self, is_rewritten: bool, out: &mut Extraction<'_, Fact>) {
        let (id, at_ms) = (Id::of(self.id.spelling()), timestamp_ms(self.timestamp));
        if self.r#type == "user" {
            out.push(Fact::Step(AgentStep::Prompt(at_ms)));
            let text = self
                .content
                .text()
                .or_else(|| self.content.list().iter().find_map(|part| part.text));
            // Gemini CLI opens a session with a message of its own.
            let text = text.filter(|text| text.strip_prefix("<session_context>").is_none());
            if let Some(prompt) = text.and_then(|text| out.prompt(at_ms, text)) {
                out.push(Fact::Step(AgentStep::Asked(prompt)));
            }
            for result in
                self.content.list().iter().filter_map(|part| part.function_response.as_ref())
            {
                let answer =
                    Answer { at_ms, ..answer(result.name, Text::default(), &result.response, out) };
                out.push(Fact::Response { name: Id::given(result.id.spelling()), answer });
            }
        } else if let Some(text) = self.content.text().filter(|_| self.r#type == "error") {
            if text.spelling().starts_with(b"[API Error") {
                out.push(Fact::Step(AgentStep::FailedTurn(FailedTurn::new(
                    self.id.spelling(),
                    at_ms,
                    text,
                ))));
            }
        } else if self.r#type == "gemini" {
            // Gemini CLI writes messages of its own too, which name no model.
            let usage = self.tokens.usage();
            let usage = if self.model == "" { usage.or_nothing() } else { usage };
            let scope = out.scope_of_model(self.model);
            out.push(Fact::Step(AgentStep::Scope(scope)));
            out.push(Fact::Step(AgentStep::Turn(Spent { id, at_ms, usage })));
        }
        for (number, it) in self.tool_calls.iter().enumerate() {
            let name = Id::given(it.id.spelling());
            let call_id = if it.id == "" {
                id.and(number.to_le_bytes())
            } else if name.may_recur() {
                name.with(id)
            } else {
                name
            };
            let call = call(call_id, it.name, it.args, time_in(it.id).or(at_ms), out);
            out.push(Fact::Call { call, name, is_rewritten });
            if let Some(server) = tools::server(it.name, it.display_name) {
                out.push(Fact::Step(AgentStep::Server(call_id, server)));
            }
            if matches!(it.status.spelling(), b"success" | b"error" | b"cancelled") {
                let mut results =
                    it.result.list().iter().filter_map(|part| part.function_response.as_ref());
                let own = results.find(|result| result.id == it.id || result.id == "");
                let answer = answer(
                    it.name,
                    it.status,
                    own.map_or(&Response::default(), |own| &own.response),
                    out,
                );
                out.push(Fact::Step(AgentStep::Result(
                    call_id,
                    Answer { at_ms: timestamp_ms(it.timestamp), ..answer },
                )));
            }
        }
    }
}

/// Old files pile the calls of several turns on one message, but their ids hold a time.
fn time_in(id: Text<'_>) -> Option<u64> {
    let mut pieces = id.spelling().split(|byte| b"-_".contains(byte)).skip(1);
    pieces
        .find(|piece| piece.len() == 13 && piece.iter().all(u8::is_ascii_digit))
        .and_then(|digits| Raw(digits).unsigned())
}
