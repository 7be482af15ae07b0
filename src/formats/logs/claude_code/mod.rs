//! Claude Code transcripts: `tool_use` blocks in the assistant's records, `tool_result` blocks in
//! the user's.

use serde::Deserialize;

use super::content::Content;
use super::facts::{Answer, Failed, NewCall, SharedScope, timestamp_ms};
use super::id::Id;
use super::{Confidence, Extraction, Framing, Log, LogFormat, shell};
use crate::error::Place;
use crate::json::de::{Raw, TextOr};
use crate::json::{Text, TopLevel};
use crate::model::{SpentOn, StoppedBy, Usage};

#[derive(Default)]
pub struct Transcript {
    /// The turn of the calls that follow.
    turn: Option<OpenTurn>,
}

struct OpenTurn {
    message: Id,
    identity: Id,
    index: usize,
    input_tokens: u64,
    has_result: bool,
}

/// Each line of a turn repeats its id and its usage.
pub struct TurnLine {
    message: Id,
    /// The request's id is in `message`, and no relay repeats that.
    is_unique: bool,
    at_ms: Option<u64>,
    usage: Usage,
    scope: SharedScope,
}

pub enum Fact {
    Turn(TurnLine),
    Call(NewCall),
    Answer(Id, Answer),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Record<'a> {
    r#type: Text<'a>,
    timestamp: Text<'a>,
    session_id: Text<'a>,
    cwd: Text<'a>,
    tool_denial_kind: Text<'a>,
    request_id: Text<'a>,
    agent_id: Text<'a>,
    message: Message<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    id: Text<'a>,
    model: Text<'a>,
    content: TextOr<'a, Block<'a>>,
    usage: TurnUsage,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TurnUsage {
    input_tokens: u64,
    cache_creation_input_tokens: u64,
    cache_read_input_tokens: u64,
    output_tokens: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Block<'a> {
    r#type: Text<'a>,
    id: Text<'a>,
    name: Text<'a>,
    input: Raw<'a>,
    tool_use_id: Text<'a>,
    is_error: bool,
    content: Content<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ShellInput<'a> {
    command: Text<'a>,
}

impl LogFormat for Transcript {
    const FRAMING: Framing = Framing { path: &[], record_key: "parentUuid" };

    type Record<'a> = Record<'a>;
    type Fact = Fact;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        if record.has("parentUuid") && record.has("sessionId") {
            return Some(Confidence::Certain);
        }
        // Some files hold only bookkeeping, and a long message can push `sessionId` out of sight.
        let is_likely = record.has("parentUuid") && record.is_cut
            || record.is_whole
                && record.has("type")
                && (record.has("sessionId") || record.has("leafUuid"))
            || record.word("type") == b"file-history-snapshot";
        is_likely.then_some(Confidence::Likely)
    }

    fn is_familiar(record: &Record<'_>) -> bool {
        matches!(
            record.r#type.spelling(),
            b"assistant"
                | b"user"
                | b"progress"
                | b"attachment"
                | b"system"
                | b"file-history-snapshot"
        )
    }

    fn extract(record: Record<'_>, out: &mut Extraction<'_, Fact>) {
        let Message { id, model, content, usage } = record.message;
        let blocks = if let TextOr::List(blocks) = &content { &blocks[..] } else { &[] };
        let of_type = |name: &'static str| blocks.iter().filter(move |block| block.r#type == name);
        // `progress` records embed copies of subagents' calls, and are left out with the rest.
        if record.r#type == "assistant" {
            let at_ms = timestamp_ms(record.timestamp);
            let model = if model == "<synthetic>" { Text::default() } else { model };
            let scope =
                out.scope([record.session_id, record.cwd, model, record.agent_id, Text::default()]);
            let is_unique = record.request_id != "";
            let message = Id::given(if id == "" { out.json } else { id.spelling() });
            let message =
                if is_unique { message.and(record.request_id.spelling()) } else { message };
            out.push(Fact::Turn(TurnLine {
                message,
                is_unique,
                at_ms,
                usage: usage.into(),
                scope,
            }));
            of_type("tool_use").for_each(|block| out.push(Fact::Call(call(block, at_ms, out))));
        } else if record.r#type == "user" {
            for block in of_type("tool_result") {
                let mut answer = answer(block, timestamp_ms(record.timestamp), out);
                answer.failure =
                    answer.failure.map(|failed| failed.stopped_by(denier(record.tool_denial_kind)));
                out.push(Fact::Answer(Id::given(block.tool_use_id.spelling()), answer));
            }
        }
    }

    fn apply(&mut self, fact: Fact, place: Place, log: &mut Log) {
        match fact {
            Fact::Turn(line) => self.enter_turn(line, log),
            Fact::Call(call) => {
                if let (Some(index), Some(turn)) = (log.call(&call, place), &self.turn) {
                    log.put_in_turn(index, turn.index);
                }
            }
            Fact::Answer(id, answer) => {
                self.turn.iter_mut().for_each(|turn| turn.has_result = true);
                log.answer(id, answer);
            }
        }
    }
}

impl Transcript {
    /// Some relays give every response one id. A turn's input is the same on all its lines, and
    /// grows once it has had a result, which tells the next turn from it.
    fn enter_turn(
        &mut self,
        TurnLine { message, is_unique, at_ms, usage, scope }: TurnLine,
        log: &mut Log,
    ) {
        let input_tokens = usage.input_tokens;
        let continued = self.turn.take().filter(|turn| {
            let has_grown = turn.has_result
                && turn.input_tokens.min(input_tokens) > 0
                && turn.input_tokens != input_tokens;
            turn.message == message && !has_grown
        });
        let identity = match &continued {
            _ if is_unique => message,
            Some(turn) => turn.identity,
            None if message.may_recur() => message.and(at_ms.unwrap_or(input_tokens).to_le_bytes()),
            None => message.and(input_tokens.to_le_bytes()),
        };
        log.enter_scope(scope);
        let (index, has_result) =
            (log.turn(identity, at_ms, usage), continued.is_some_and(|turn| turn.has_result));
        self.turn = Some(OpenTurn { message, identity, index, input_tokens, has_result });
    }
}

impl From<TurnUsage> for Usage {
    /// The log's three kinds of input do not overlap.
    fn from(usage: TurnUsage) -> Self {
        let (read, written) = (usage.cache_read_input_tokens, usage.cache_creation_input_tokens);
        Self {
            input_tokens: usage.input_tokens.saturating_add(read).saturating_add(written),
            cache_read_tokens: read,
            cache_write_tokens: written,
            output_tokens: usage.output_tokens,
        }
    }
}

fn call(block: &Block<'_>, started_at_ms: Option<u64>, out: &Extraction<'_, Fact>) -> NewCall {
    let tool = &*block.name.decode();
    let input = (tool == "Bash").then(|| block.input.read::<ShellInput<'_>>()).flatten();
    NewCall {
        id: Id::given(block.id.spelling()),
        tool: tool.into(),
        subtool: input.and_then(|input| shell::label(&input.command.decode())).map(Into::into),
        started_at_ms,
        arguments: Some(out.json_arguments(block.input)),
        spent_on: match tool {
            "AskUserQuestion" | "ExitPlanMode" => Some(SpentOn::Waiting),
            "Agent" | "Task" | "TaskOutput" => Some(SpentOn::Delegated),
            _ => None,
        },
    }
}

/// The other kinds are `permission-rule` and the three of `automode`, so far.
fn denier(kind: Text<'_>) -> Option<StoppedBy> {
    match kind.spelling() {
        b"" => None,
        b"user-rejected" | b"interrupted" => Some(StoppedBy::User),
        b"cancelled" => Some(StoppedBy::Harness),
        _ => Some(StoppedBy::Policy),
    }
}

fn answer(block: &Block<'_>, at_ms: Option<u64>, out: &Extraction<'_, Fact>) -> Answer {
    let failure = block.is_error.then(|| {
        let text = block.content.joined();
        Failed::new(text.as_deref().map(|text| {
            let inner = text.strip_prefix("<tool_use_error>");
            inner.map_or(text, |inner| inner.strip_suffix("</tool_use_error>").unwrap_or(inner))
        }))
    });
    Answer { at_ms, text_bytes: block.content.text_bytes(out), failure, ..Answer::default() }
}
