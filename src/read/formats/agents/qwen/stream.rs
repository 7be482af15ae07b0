//! What `qwen -p --output-format stream-json` prints: the shapes of Claude Code's stream, round the
//! tools and the counts of a chat.

use crate::error::Place;
use crate::read::formats::agents::gemini::tools;
use crate::read::formats::agents::pairing::{AgentPairing, AgentStep, Spent};
use crate::read::formats::extract::content::Content;
use crate::read::formats::extract::extraction::StatedScope;
use crate::read::formats::extract::{Confidence, Extraction, LogFormat, Shape, Traits};
use crate::read::formats::pairing::facts::{Answer, Failed, SharedScope};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::{Log, Medium};
use crate::read::formats::usage::{Cache, StatedUsage};
use crate::scan::json::{Raw, Text, TextOr, TopLevel, object};
use crate::table::{Format, StoppedBy, Usage};

#[derive(Default)]
pub struct Stream(AgentPairing);

pub enum Fact {
    Step(AgentStep),
    /// Each record names its session, so a file need not begin with the header.
    Enter(Id, SharedScope),
    /// A result, with the failure that it tells of if it proves to be a shell's.
    Result {
        run: u64,
        call: Id,
        answer: Answer,
        of_shell: Option<Box<Failed>>,
    },
    Denial(Id),
    /// What the session has used so far.
    Total(Id, Usage),
}

object! {
    pub struct Record<'a> {
        r#type: Text<'a> = "type",
        subtype: Text<'a> = "subtype",
        session_id: Text<'a> = "session_id",
        cwd: Text<'a> = "cwd",
        model: Text<'a> = "model",
        parent_tool_use_id: Text<'a> = "parent_tool_use_id",
        message: Message<'a> = "message",
        usage: Raw<'a> = "usage",
        permission_denials: Vec<Block<'a>> = "permission_denials",
    }
}

object! {
    struct Message<'a> {
        id: Text<'a> = "id",
        model: Text<'a> = "model",
        content: TextOr<'a, Block<'a>> = "content",
        usage: Raw<'a> = "usage",
    }
}

object! {
    struct Block<'a> {
        r#type: Text<'a> = "type",
        id: Text<'a> = "id",
        name: Text<'a> = "name",
        input: Raw<'a> = "input",
        tool_use_id: Text<'a> = "tool_use_id",
        is_error: bool = "is_error",
        content: Content<'a> = "content",
    }
}

impl LogFormat for Stream {
    const SHAPE: &'static Shape = &Shape::marked_by(&["session_id"]);
    const TRAITS: Traits = Traits {
        paths_of_keys: &[("version", "qwen_code_version")],
        stream_of: Some(Format::Qwen),
        ..Traits::AGENT
    };

    type Record<'a> = Record<'a>;
    type Fact = Fact;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        // Claude Code gives a message the provider's id, and states no total of input and output.
        let is_own = match record.word("type") {
            b"assistant" => record.get("uuid").is_some_and(|uuid| {
                record.get("message").is_some_and(|it| it.at("id").0 == uuid.0)
            }),
            b"result" => {
                !record.has("modelUsage")
                    && record.has("num_turns")
                    && record.get("usage")?.at("total_tokens").is_given()
            }
            _ => false,
        };
        ((is_own || record.has("qwen_code_version")) && record.has("session_id"))
            .then_some(Confidence::Unmistakable)
    }

    fn is_familiar(record: &Record<'_>) -> bool {
        let is_opening = record.r#type == "init" || record.subtype == "init";
        record.session_id != "" && record.r#type != "" && !is_opening
    }

    fn extract(record: &mut Record<'_>, out: &mut Extraction<'_, Fact>) {
        let Record { session_id: session, cwd: project, model, message, .. } = &record;
        let id = Id::of(session.spelling());
        let blocks = |kind| message.content.list().iter().filter(move |block| block.r#type == kind);
        match record.r#type.spelling() {
            b"system" if record.subtype == "init" => {
                let scope = out.scope(StatedScope {
                    session: *session,
                    project: *project,
                    model: *model,
                    ..Default::default()
                });
                out.push(Fact::Step(AgentStep::Session(id, scope)));
            }
            b"assistant" => {
                let scope = out.scope(StatedScope {
                    session: *session,
                    model: message.model,
                    agent: record.parent_tool_use_id,
                    ..Default::default()
                });
                out.push(Fact::Enter(id, scope));
                let spent = Spent {
                    id: Id::of(message.id.spelling()),
                    at_ms: None,
                    usage: usage_in(message.usage).or_nothing(),
                };
                out.push(Fact::Step(AgentStep::Turn(spent)));
                for block in blocks("tool_use") {
                    let call = tools::call(
                        Id::given(block.id.spelling()),
                        block.name,
                        block.input,
                        None,
                        out,
                    );
                    out.push(Fact::Step(AgentStep::Call(call)));
                }
            }
            b"user" => {
                for block in blocks("tool_result") {
                    out.push(block.result(out.run_of_session(*session), out));
                }
            }
            b"result" => {
                for denial in &record.permission_denials {
                    out.push(Fact::Denial(Id::given(denial.tool_use_id.spelling())));
                }
                let scope = out.scope(StatedScope { session: *session, ..Default::default() });
                out.push(Fact::Enter(id, scope));
                out.push(Fact::Total(id, usage_in(record.usage)));
            }
            _ => {}
        }
    }

    fn apply(&mut self, fact: Fact, place: Place, log: &mut Log) {
        log.mark_as(Medium::StreamWithOwnIds);
        match fact {
            Fact::Step(step) => self.0.apply(step, place, log),
            Fact::Enter(session, scope) => {
                log.enter_session(session);
                log.enter_scope(scope);
            }
            Fact::Result { run, call, mut answer, of_shell } => {
                // A call of another file is taken for a shell's, if its result reads like one.
                if let Some(failed) = of_shell
                    && log.find_call(call).is_none_or(|call| log.tool_of(call) == tools::SHELL)
                {
                    answer.failure = Some(*failed);
                }
                log.answer_in(run, call, answer);
            }
            Fact::Denial(call) => {
                if let Some(index) = log.find_call(call) {
                    log.deny(index, StoppedBy::Policy);
                }
            }
            Fact::Total(session, usage) => {
                log.running_total(session, None, usage);
            }
        }
    }

    fn may_cut_before(&self, fact: &Fact, log: &Log) -> bool {
        matches!(fact, Fact::Step(step) if step.begins_new_session(log))
    }
}

impl Block<'_> {
    fn result(&self, run: u64, out: &Extraction<'_, Fact>) -> Fact {
        let text = self.content.texts().next().unwrap_or_default();
        // The text of a success is the one for the user, so it says nothing of repeats.
        let failure = tools::failure(false, self.is_error, text);
        let answer = Answer { failure, digest: None, ..out.answer(self.content.texts()) };
        let may_tell = self.is_error || text.spelling().starts_with(b"Command ");
        let of_shell =
            if may_tell { tools::failure(true, self.is_error, text).map(Box::new) } else { None };
        Fact::Result { run, call: Id::given(self.tool_use_id.spelling()), answer, of_shell }
    }
}

/// Qwen Code has Anthropic's names, but counts the cache as Google does.
fn usage_in(counts: Raw<'_>) -> Usage {
    StatedUsage::of(counts).usage_with(Cache::WithinInput)
}
