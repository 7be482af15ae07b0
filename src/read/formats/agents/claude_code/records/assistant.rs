//! A line of the model's: its turn, and the calls that it makes.

use super::{Block, Message, Origin, Record};
use crate::read::formats::agents::claude_code::facts::{Fact, TurnLine};
use crate::read::formats::agents::claude_code::timing::Command;
use crate::read::formats::extract::{Extraction, shell};
use crate::read::formats::pairing::facts::NewCall;
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::timestamps::timestamp_ms;
use crate::read::formats::usage::StatedUsage;
use crate::scan::json::{Needle, Raw, Text, object};
use crate::table::{SpentOn, Usage};

object! {
    struct Input<'a> {
        command: Text<'a> = "command",
        timeout: Raw<'a> = "timeout",
        task_id: Text<'a> = "task_id" | "bash_id",
    }
}

impl Record<'_> {
    pub(super) fn assistant(&self, blocks: &[Block<'_>], out: &mut Extraction<'_, Fact>) {
        let (Message { id, model, usage, .. }, at_ms) =
            (&self.message, timestamp_ms(self.timestamp));
        let is_unique = self.request_id != "";
        let message = Id::given(if *id == "" { out.json } else { id.spelling() });
        let bare_message = (is_unique && !message.may_recur()).then_some(message);
        let message = if is_unique { message.and(self.request_id.spelling()) } else { message };
        let scope = self.scope(*model, out);
        let (session, (own_usage, written)) =
            (Id::of(self.session_id.spelling()), self.usage(blocks, out));
        out.push(Fact::Turn(TurnLine {
            session,
            message,
            is_unique,
            bare_message,
            is_of_subagent: self.is_sidechain || self.agent_id != "",
            at_ms,
            is_mirrored: self.origin == Origin::Mirror,
            usage: own_usage,
            written,
            scope,
        }));
        if self.message.diagnostics.is_given()
            && let Some(reason) = self.message.diagnostics.at("cache_miss_reason.type").scalar()
        {
            out.push(Fact::CacheMiss(reason.into()));
        }
        for block in blocks {
            match block.r#type.spelling() {
                b"tool_use" | b"server_tool_use" | b"mcp_tool_use" => {
                    out.push(call(block, at_ms, self.version, out));
                    if matches!(block.name.spelling(), b"Agent" | b"Task")
                        && out.wanted().part("agent_type").is_some()
                        && let Some(kind) = block.input.at("subagent_type").scalar()
                    {
                        out.push(Fact::Delegation(Id::given(block.id.spelling()), kind.into()));
                    }
                }
                kind if kind.ends_with(b"_tool_result") => {
                    out.push(Fact::Reply(self.reply(block, at_ms, out)))
                }
                _ => {}
            }
        }
        // The turn's usage is the sum of its `message` iterations alone, and most turns have just one.
        static ITERATION: Needle = Needle::new("output_tokens");
        let Raw(list) = usage.as_ref().map(|it| it.iterations).unwrap_or_default();
        if !ITERATION.find(list).is_some_and(|first| ITERATION.is_in(&list[first + 1..])) {
            return;
        }
        let iterations: Vec<Raw<'_>> = Raw(list).read().unwrap_or_default();
        for (number, &side) in iterations.iter().enumerate() {
            if matches!(side.at("type").text().spelling(), b"advisor_message" | b"compaction") {
                let scope = self.scope(side.at("model").text().or(*model), out);
                let used = StatedUsage::of(side).usage().or_nothing();
                // A compaction is made by the turn's own request, and so on its terms.
                let terms = if side.at("model").is_given() { used.terms } else { own_usage.terms };
                out.push(Fact::SideTurn { number, at_ms, usage: Usage { terms, ..used }, scope });
            }
        }
    }
}

fn call(
    block: &Block<'_>,
    started_at_ms: Option<u64>,
    version: Text<'_>,
    out: &Extraction<'_, Fact>,
) -> Fact {
    let tool = &*block.name.decode();
    let input = || block.input.read::<Input<'_>>().unwrap_or_default();
    let script = (matches!(tool, "Bash" | "PowerShell") && out.wanted().hints).then(input);
    let subtool = script.as_ref().and_then(|script| shell::label(&script.command.decode()));
    let command = script.map(|script| Command {
        timeout_ms: script.timeout.unsigned(),
        version: Id::of(version.spelling()),
    });
    let call = NewCall {
        id: Id::given(block.id.spelling()),
        tool: tool.into(),
        subtool: subtool.map(Into::into),
        started_at_ms,
        arguments: Some(out.json_arguments(block.input)),
        spent_on: match tool {
            "AskUserQuestion" | "ExitPlanMode" => Some(SpentOn::Waiting),
            "Agent" | "Task" | "TaskOutput" => Some(SpentOn::Delegated),
            _ => None,
        },
    };
    let polls =
        matches!(tool, "TaskOutput" | "BashOutput").then(|| Id::of(input().task_id.spelling()));
    Fact::Call { call, polls, command }
}
