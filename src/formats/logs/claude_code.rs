//! Claude Code transcripts: `tool_use` blocks in the assistant's records, `tool_result` blocks in
//! the user's.

use serde::Deserialize;

use super::clip::raw_len;
use super::content::Content;
use super::id::Id;
use super::log::{Answer, Failed, Log, NewCall, Usage};
use super::records::Cut;
use super::{LogReader, shell, timestamp_ms};
use crate::error::Place;
use crate::json::de::{Raw, TextOr};
use crate::json::{Text, TopLevel};
use crate::model::SpentOn;

#[derive(Default)]
pub struct Transcript {
    /// Stands in for a timestamp that is missing.
    last_time_ms: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Record<'a> {
    r#type: Text<'a>,
    timestamp: Text<'a>,
    message: Message<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    id: Text<'a>,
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

impl LogReader for Transcript {
    type Record<'a> = Record<'a>;
    const CUT: Cut = Cut::Lines;

    fn is_marked(record: &TopLevel<'_>) -> bool {
        record.has("parentUuid") && record.has("sessionId")
    }

    /// Some files hold only bookkeeping, and a long message can push `sessionId` out of sight.
    fn is_hinted(record: &TopLevel<'_>) -> bool {
        record.has("parentUuid") && record.is_cut
            || record.is_whole
                && record.has("type")
                && (record.has("sessionId") || record.has("leafUuid"))
            || record.word("type") == b"file-history-snapshot"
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

    fn record(&mut self, record: Record<'_>, json: &[u8], place: Place, log: &mut Log) {
        let Message { id, content, usage } = record.message;
        let blocks = if let TextOr::List(blocks) = &content { &blocks[..] } else { &[] };
        let mut time_ms = || {
            self.last_time_ms = timestamp_ms(record.timestamp).or(self.last_time_ms);
            self.last_time_ms
        };
        let of_type = |name: &'static str| blocks.iter().filter(move |block| block.r#type == name);
        // `progress` records embed copies of subagents' calls, and are left out with the rest.
        if record.r#type == "assistant" {
            let calls: Vec<usize> = of_type("tool_use")
                .filter_map(|block| record_call(block, time_ms(), place, log))
                .collect();
            // Each line of a turn repeats its id and its usage.
            let turn = if id.spelling().is_empty() { json } else { id.spelling() };
            log.turn(Id::of(&[turn]), usage.total(), calls);
        } else if record.r#type == "user" {
            for block in of_type("tool_result") {
                log.answer(
                    Id::of(&[block.tool_use_id.spelling()]),
                    answer(block, time_ms().unwrap_or(0)),
                );
            }
        }
    }
}

impl TurnUsage {
    fn total(&self) -> Usage {
        let cached = self.cache_creation_input_tokens.saturating_add(self.cache_read_input_tokens);
        Usage {
            input_tokens: self.input_tokens.saturating_add(cached),
            output_tokens: self.output_tokens,
        }
    }
}

fn record_call(
    block: &Block<'_>,
    started_at_ms: Option<u64>,
    place: Place,
    log: &mut Log,
) -> Option<usize> {
    let tool = &*block.name.decode();
    let input = (tool == "Bash").then(|| block.input.read::<ShellInput<'_>>()).flatten();
    let call = NewCall {
        tool,
        subtool: input.and_then(|input| shell::label(&input.command.decode())),
        started_at_ms,
        argument_bytes: Some(raw_len(block.input)),
        spent_on: match tool {
            "AskUserQuestion" | "ExitPlanMode" => Some(SpentOn::Waiting),
            "Agent" | "Task" | "TaskOutput" => Some(SpentOn::Delegated),
            _ => None,
        },
    };
    log.call(Id::of(&[block.id.spelling()]), call, place)
}

fn answer(block: &Block<'_>, at_ms: u64) -> Answer {
    let failure = block.is_error.then(|| {
        let text = block.content.joined();
        Failed::new(text.as_deref().map(|text| {
            let inner = text.strip_prefix("<tool_use_error>");
            inner.map_or(text, |inner| inner.strip_suffix("</tool_use_error>").unwrap_or(inner))
        }))
    });
    Answer { at_ms, text_bytes: block.content.text_bytes(), failure, ..Answer::default() }
}
