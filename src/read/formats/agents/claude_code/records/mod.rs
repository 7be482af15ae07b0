//! A transcript's records, and the facts that each holds.

mod assistant;
mod replies;
mod subagents;
mod usage;

use super::clues::{Progress, TimedHook};
use super::facts::Fact;
use super::timing::Clue;
use crate::read::formats::agents::pairing::FailedTurn;
use crate::read::formats::extract::Extraction;
use crate::read::formats::extract::content::Content;
use crate::read::formats::extract::extraction::StatedScope;
use crate::read::formats::pairing::facts::SharedScope;
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::timestamps::timestamp_ms;
use crate::read::formats::usage::StatedUsage;
use crate::scan::json::{Raw, Text, TextOr, object};
use crate::table::server_of;

/// Claude Code names this model in the messages that it writes itself.
const SYNTHETIC: &str = "<synthetic>";

object! {
    pub struct Record<'a> {
        pub r#type: Text<'a> = "type",
        pub subtype: Text<'a> = "subtype",
        uuid: Text<'a> = "uuid",
        timestamp: Text<'a> = "timestamp",
        pub session_id: Text<'a> = "sessionId",
        cwd: Text<'a> = "cwd",
        agent_id: Text<'a> = "agentId",
        is_sidechain: bool = "isSidechain",
        is_meta: bool = "isMeta",
        is_compact_summary: bool = "isCompactSummary",
        is_api_error_message: bool = "isApiErrorMessage",
        /// A stream has this on a message that stands for a failed request.
        error: Raw<'a> = "error",
        request_id: Text<'a> = "requestId",
        message: Message<'a> = "message",
        version: Text<'a> = "version",
        permission_mode: Text<'a> = "permissionMode",
        permission_decision: Decision<'a> = "permissionDecision",
        data: Progress<'a> = "data",
        progressing_call: Text<'a> = "parentToolUseID",
        tool_denial_kind: Text<'a> = "toolDenialKind",
        tool_use_result: ToolUseResult<'a> = "toolUseResult",
        /// A queued message is either here or in the attachment's prompt.
        content: Text<'a> = "content",
        attachment: Attachment<'a> = "attachment",
        /// Only Qwen Code's records have this.
        system_payload: Raw<'a> = "systemPayload",
        /// Only our own events have this key, so it rules a record out.
        started_at_ms: Raw<'a> = "started_at_ms",
        /// A stream spells some keys differently.
        streamed_session_id: Text<'a> = "session_id",
        streamed_request_id: Text<'a> = "request_id",
        streamed_agent_id: Text<'a> = "agent_id",
        streamed_result: ToolUseResult<'a> = "tool_use_result",
        parent_call: Text<'a> = "parent_tool_use_id",
        origin: Origin,
    }
}

/// Where a record was found.
#[derive(Clone, Copy, Default, PartialEq)]
enum Origin {
    #[default]
    Transcript,
    Stream,
    /// It is a subagent's, and a `progress` record of its parent repeats it.
    Mirror,
}

object! {
    struct Message<'a> {
        id: Text<'a> = "id",
        model: Text<'a> = "model",
        content: TextOr<'a, Block<'a>> = "content",
        /// It is null in a line that was written before its reply had ended.
        stop_reason: Raw<'a> = "stop_reason",
        usage: Option<StatedUsage<'a>> = "usage",
        diagnostics: Raw<'a> = "diagnostics",
    }
}

object! {
    struct Decision<'a> {
        source: Text<'a> = "source",
    }
}

object! {
    struct Block<'a> {
        r#type: Text<'a> = "type",
        id: Text<'a> = "id",
        name: Text<'a> = "name",
        input: Raw<'a> = "input",
        text: Text<'a> = "text",
        thinking: Text<'a> = "thinking",
        signature: Text<'a> = "signature",
        tool_use_id: Text<'a> = "tool_use_id",
        is_error: bool = "is_error",
        content: Content<'a> = "content",
    }
}

object! {
    struct ToolUseResult<'a> {
        background_task_id: Text<'a> = "backgroundTaskId",
        is_async: bool = "isAsync",
        agent_id: Text<'a> = "agentId",
        duration_ms: Raw<'a> = "durationMs",
        duration_seconds: Raw<'a> = "durationSeconds",
    }
}

object! {
    struct Attachment<'a> {
        r#type: Text<'a> = "type",
        prompt: Content<'a> = "prompt",
        added_names: Raw<'a> = "addedNames",
    }
}

impl Record<'_> {
    pub fn is_familiar(&self) -> bool {
        // Qwen Code's records differ only in their messages.
        let is_common = match self.r#type.spelling() {
            b"assistant" | b"user" => !matches!(self.message.content, TextOr::Neither),
            b"progress" | b"attachment" | b"queue-operation" => true,
            b"permission-mode" | b"last-prompt" | b"ai-title" => true,
            b"system" => !self.system_payload.is_given(),
            _ => false,
        };
        is_common && self.session_id != "" && self.started_at_ms.0.is_empty()
            || self.r#type == "file-history-snapshot"
    }

    pub fn is_streamed(&self) -> bool {
        self.streamed_session_id != ""
            && self.session_id == ""
            && self.started_at_ms.0.is_empty()
            && self.r#type != ""
    }

    /// Respells a stream's record as a transcript would have it.
    pub fn transcribe(&mut self) {
        (self.session_id, self.request_id) = (self.streamed_session_id, self.streamed_request_id);
        self.agent_id = self.streamed_agent_id.or(self.parent_call);
        self.tool_use_result = std::mem::take(&mut self.streamed_result);
        self.origin = Origin::Stream;
    }

    pub fn extract(&self, out: &mut Extraction<'_, Fact>) {
        let blocks = self.message.content.list();
        // A result may answer the call of another session, which this one has resumed.
        if self.r#type != "user" {
            out.confine_to(self.session_id);
        }
        if out.wanted().hints {
            self.extract_timing(out);
        }
        match self.r#type.spelling() {
            b"assistant"
                if self.is_api_error_message
                    || self.message.model == SYNTHETIC && self.error.is_given() =>
            {
                self.failed_turn(blocks.first().map(|block| block.text).unwrap_or_default(), out);
            }
            b"assistant" => self.assistant(blocks, out),
            b"system" if self.subtype == "api_error" || self.subtype == "api_retry" => {
                // Older versions have only the provider's own reply, within the error.
                let paths =
                    ["formatted", "error.error.message", "error.message", "message", "cause.code"];
                let said =
                    paths.iter().fold(Raw::default(), |found, path| found.or(self.error.at(path)));
                let status =
                    self.error.at("status").or(Raw(out.json).at("error_status")).text().spelling();
                let said = said.or(self.error).text().spelling();
                let status = if said.starts_with(status) { &[] } else { status };
                let message = [b"\"", [status, said].join(&b' ').trim_ascii(), b"\""].concat();
                self.failed_turn(Raw(&message).text(), out);
            }
            b"user" => {
                if blocks.iter().all(|block| block.r#type != "tool_result") {
                    let at_ms = out.time_for_turns(self.timestamp);
                    out.push(Fact::Prompt(Id::of(self.session_id.spelling()), at_ms));
                    // An editor puts what it has open in blocks before the user's own words.
                    let text = self.message.content.text().or(blocks
                        .iter()
                        .rev()
                        .map(|block| block.text)
                        .find(|text| *text != ""));
                    if !self.is_meta
                        && !self.is_compact_summary
                        && let Some(prompt) = out.prompt(at_ms, text.unwrap_or_default())
                    {
                        let scope = self.scope(Text::default(), out);
                        out.push(Fact::Asked(prompt, scope));
                    }
                }
                self.subagent(
                    blocks.first().map(|it| it.tool_use_id),
                    self.tool_use_result.agent_id,
                    out,
                );
                if let TextOr::Text(text) = self.message.content {
                    self.notifications(text, out);
                }
                for block in blocks {
                    match block.r#type.spelling() {
                        b"tool_result" => out.push(Fact::Reply(self.reply(
                            block,
                            timestamp_ms(self.timestamp),
                            out,
                        ))),
                        _ => self.notifications(block.text, out),
                    }
                }
            }
            b"system" if self.subtype == "compact_boundary" => {
                let scope = self.scope(Text::default(), out);
                out.push(Fact::Compaction(scope));
            }
            b"ai-title" | b"custom-title" | b"summary" if out.wanted().titles => {
                let record = Raw(out.json);
                let title =
                    record.at("aiTitle").or(record.at("customTitle")).or(record.at("summary"));
                if let Some(title) = out.title(title.text()) {
                    let scope = (self.session_id != "").then(|| self.scope(Text::default(), out));
                    out.push(Fact::Title(title, scope));
                }
            }
            b"progress" => self.mirror(out),
            b"cost-state" if out.wanted().turns => self.cost_state(out),
            b"queue-operation" => self.notifications(self.content, out),
            b"attachment"
                if self.attachment.r#type == "deferred_tools_delta" && out.wanted().turns =>
            {
                self.offer(self.attachment.added_names, out)
            }
            b"attachment" => {
                for text in self.attachment.prompt.texts() {
                    self.notifications(text, out);
                }
            }
            _ => {}
        }
    }

    fn extract_timing(&self, out: &mut Extraction<'_, Fact>) {
        if self.permission_mode != "" {
            out.push(Fact::BypassesPermissions(self.permission_mode == "bypassPermissions"));
        }
        let (record, mut hook) = (Raw(out.json), None);
        match self.r#type.spelling() {
            b"progress" => {
                if let Some(clue) = self.data.clue(self.timestamp, self.version) {
                    out.push(Fact::Clue(Id::given(self.progressing_call.spelling()), clue));
                }
            }
            b"call-started" => {
                let call = Id::given(record.at("toolUseId").text().spelling());
                out.push(Fact::Clue(call, Clue::Started { at_ms: timestamp_ms(self.timestamp) }));
            }
            b"attachment" if self.attachment.r#type.spelling().starts_with(b"hook_") => {
                hook = TimedHook::of_attachment(record.at("attachment"), self.timestamp);
            }
            b"system" if self.subtype == "stop_hook_summary" => {
                hook = TimedHook::of_summary(record, self.timestamp)
            }
            _ => {}
        }
        if let Some(hook) = hook {
            let scope = self.scope(Text::default(), out);
            out.push(Fact::Hook(Box::new(hook), scope));
        }
    }

    fn failed_turn(&self, message: Text<'_>, out: &mut Extraction<'_, Fact>) {
        // A fork gives the records that it copies another session, but keeps their ids.
        let name = Raw(out.json).at("uuid").or(Raw(out.json)).0;
        let at_ms = timestamp_ms(self.timestamp.or(Raw(out.json).at("written_at").text()));
        let backoff = Raw(out.json).at("retryInMs").or(Raw(out.json).at("retry_delay_ms"));
        let turn = FailedTurn {
            backoff_ms: backoff.scaled(0).unwrap_or(0),
            ..FailedTurn::new(name, at_ms, message)
        };
        let scope = self.scope(Text::default(), out);
        out.push(Fact::FailedTurn { session: Id::of(self.session_id.spelling()), scope, turn });
    }

    /// `tools` is a list of names.
    pub fn offer(&self, tools: Raw<'_>, out: &mut Extraction<'_, Fact>) {
        let tools: Vec<Text<'_>> = tools.read().unwrap_or_default();
        let mut servers: Vec<Box<str>> =
            tools.iter().filter_map(|tool| Some(server_of(&tool.decode())?.into())).collect();
        servers.dedup();
        let scope = self.scope(Text::default(), out);
        out.push(Fact::Offers { servers, at_ms: timestamp_ms(self.timestamp), scope });
    }

    pub fn scope(&self, model: Text<'_>, out: &mut Extraction<'_, Fact>) -> SharedScope {
        let model = if model == SYNTHETIC { Text::default() } else { model };
        // Older versions keep subagents in their parent's file, and give them no id.
        let is_unnamed = self.is_sidechain && self.agent_id == "";
        let agent = if is_unnamed { Text::plain("sidechain") } else { self.agent_id };
        out.scope(StatedScope {
            session: self.session_id,
            project: self.cwd,
            model,
            agent,
            ..Default::default()
        })
    }
}
