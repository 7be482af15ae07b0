//! The events that report a call's end: `item_completed`, and the older `…_end` events.

use std::borrow::Cow;

use smol_str::{SmolStr, format_smolstr};

use super::output;
use crate::read::formats::argument;
use crate::read::formats::extract::content::Content;
use crate::read::formats::extract::{Extraction, shell};
use crate::read::formats::pairing::facts::{Arguments, Failed, NewCall};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::quote::Quote;
use crate::scan::json::{Raw, Text, object};
use crate::table::StoppedBy;

pub struct Ending {
    /// The call as the event describes it, in case it has no record of its own.
    pub call: NewCall,
    /// Whether the event then counts as a call. Other kinds only end a call that has a record.
    pub is_call: bool,
    pub at_ms: Option<u64>,
    pub stated_ms: Option<u64>,
    pub process: Option<u64>,
    pub failure: Option<Failed>,
    /// Whether the search in results has found something.
    pub is_found: bool,
    pub result: Option<Quote>,
}

object! {
    /// The fields of both an item and an older event, which mostly agree.
    pub struct Report<'a> {
        r#type: Text<'a> = "type",
        id: Text<'a> = "id",
        call_id: Text<'a> = "call_id",
        status: Text<'a> = "status",
        success: Option<bool> = "success",
        duration: Option<Duration> = "duration",
        source: Text<'a> = "source",
        process_id: Raw<'a> = "process_id",
        command: Vec<Text<'a>> = "command",
        changes: Raw<'a> = "changes",
        arguments: Raw<'a> = "arguments",
        exit_code: i64 = "exit_code",
        aggregated_output: Option<Text<'a>> = "aggregated_output",
        stderr: Option<Text<'a>> = "stderr",
        server: Text<'a> = "server",
        tool: Text<'a> = "tool",
        invocation: Invocation<'a> = "invocation",
        result: McpResult<'a> = "result",
        error: Raw<'a> = "error",
    }
}

object! {
    struct Duration {
        secs: u64 = "secs",
        nanos: u64 = "nanos",
    }
}

object! {
    struct Invocation<'a> {
        server: Text<'a> = "server",
        tool: Text<'a> = "tool",
        arguments: Raw<'a> = "arguments",
    }
}

object! {
    /// An item has the result itself, and an event has it under `Ok`.
    struct McpResult<'a> {
        is_error: bool = "isError",
        content: Content<'a> = "content",
        ok: Raw<'a> = "Ok",
        err: Option<Text<'a>> = "Err",
    }
}

object! {
    struct Described<'a> {
        message: Option<Text<'a>> = "message",
    }
}

impl<'a> Report<'a> {
    pub fn ending<Fact>(&self, at_ms: Option<u64>, out: &Extraction<'_, Fact>) -> Option<Ending> {
        let mcp_name = |server: Text<'_>, tool: Text<'_>| {
            format_smolstr!("mcp__{}__{}", server.decode(), tool.decode())
        };
        let (tool, is_call): (SmolStr, _) = match self.r#type.spelling() {
            // The user's own command is no call, and what is typed to a command has a call already.
            _ if matches!(self.source.spelling(), b"user_shell" | b"unified_exec_interaction") => {
                return None;
            }
            _ if matches!(self.status.spelling(), b"in_progress" | b"inProgress") => return None,
            b"CommandExecution" | b"exec_command_end" => ("exec_command".into(), true),
            b"FileChange" | b"patch_apply_end" => ("apply_patch".into(), true),
            b"McpToolCall" => (mcp_name(self.server, self.tool), true),
            b"mcp_tool_call_end" => (mcp_name(self.invocation.server, self.invocation.tool), true),
            b"DynamicToolCall" | b"dynamic_tool_call_response" => (self.tool.decode().into(), true),
            b"CollabAgentToolCall" => (SmolStr::default(), false),
            _ => return None,
        };
        let stated_ms = self.duration.as_ref().map(|duration| {
            duration
                .secs
                .saturating_mul(1000)
                .saturating_add(duration.nanos.saturating_add(500_000) / 1_000_000)
        });
        let words: Vec<_> = self.command.iter().map(|word| word.decode()).collect();
        let mut arguments =
            Arguments { shown: out.shown(|| self.argument(&words)), ..Arguments::default() };
        out.examine(&mut arguments, || {
            let json = self.changes.or(self.arguments).or(self.invocation.arguments);
            if words.is_empty() {
                String::from_utf8_lossy(json.0)
            } else {
                argument::of_words(&words).into()
            }
        });
        arguments.path =
            self.changes.members().next().map(|(path, _)| path.decode().into()).or(arguments.path);
        let output = self.aggregated_output.into_iter().chain(self.result.content.texts());
        Some(Ending {
            call: NewCall {
                id: Id::given(if self.call_id == "" { self.id } else { self.call_id }.spelling()),
                tool,
                subtool: shell::label_of_words(&words).map(Into::into),
                started_at_ms: at_ms.zip(stated_ms).map(|(end, ms)| end.saturating_sub(ms)),
                arguments: Some(arguments),
                spent_on: None,
            },
            is_call,
            at_ms,
            stated_ms,
            process: self.process_id.unsigned(),
            failure: self.failure(),
            is_found: out.finds_in_result(output.clone()),
            result: out.whole_result(output),
        })
    }

    pub fn is_prompt(&self) -> bool {
        self.r#type == "UserMessage"
    }

    fn argument(&self, command: &[Cow<'_, str>]) -> Option<Box<str>> {
        let paths: Vec<_> = self.changes.members().map(|(path, _)| path.decode()).collect();
        argument::of_text(&argument::of_words(if command.is_empty() { &paths } else { command }))
            .or_else(|| {
                [self.arguments, self.invocation.arguments].into_iter().find_map(argument::of_json)
            })
    }

    fn failure(&self) -> Option<Failed> {
        let wrapped = self.result.ok.read::<McpResult<'a>>();
        let result = wrapped.as_ref().unwrap_or(&self.result);
        let error = self.error.read::<Described<'a>>().and_then(|error| error.message);
        let error =
            error.or(self.error.read().filter(|text: &Text<'a>| *text != "")).or(self.result.err);
        let is_declined = self.status == "declined";
        let has_failed = self.status == "failed"
            || self.success == Some(false)
            || result.is_error
            || error.is_some();
        (has_failed || is_declined || self.exit_code != 0).then(|| {
            let said = error
                .or(self.aggregated_output)
                .or(self.stderr)
                .map(Text::decode)
                .or_else(|| result.content.joined());
            if is_declined {
                let failed = Failed::new(said.as_deref());
                let by = output::stopped_by(failed.text()).or(Some(StoppedBy::User));
                failed.stopped_by(by)
            } else if self.exit_code != 0 {
                Failed::with_exit_code(self.exit_code, &said.unwrap_or_default())
            } else {
                Failed::new(said.as_deref())
            }
        })
    }
}
