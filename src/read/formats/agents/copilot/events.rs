//! Copilot's events, and the facts that each holds.

use super::shell_note::{ShellNote, shell_note};
use crate::read::formats::agents::pairing::{AgentStep, FailedTurn, Spent};
use crate::read::formats::agents::tasks::News;
use crate::read::formats::extract::Extraction;
use crate::read::formats::extract::extraction::StatedScope;
use crate::read::formats::pairing::Medium;
use crate::read::formats::pairing::facts::{Answer, Failed, NewCall, SharedScope};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::timestamps::timestamp_ms;
use crate::read::formats::usage::{Cache, StatedUsage};
use crate::scan::json::{Raw, Text, object};
use crate::table::{Shortfall, SpentOn, StoppedBy, Usage};

pub enum Fact {
    Step(AgentStep),
    /// The model of the events to come, which in older versions name none.
    Model(Box<str>),
    /// A message of the model's or, if `is_usage`, the record of what that used.
    Turn {
        spent: Spent,
        api_call: Option<Id>,
        is_usage: bool,
        /// Whether a message shows no sign of coming from a model.
        may_be_own: bool,
    },
    FailedTurn {
        turn: FailedTurn,
        is_summary: bool,
    },
    /// A call is asked for. A poll is marked if its message shows no sign of coming from a model.
    Request {
        call: Id,
        may_be_own_poll: bool,
    },
    /// The call that begins next polls this shell.
    Poll {
        call: Id,
        shell: Id,
    },
    /// The scope is that of all the stream.
    EndOfStream(SharedScope),
    /// What a compaction has used, which the counters leave out.
    Compacting(Spent),
    Approval(Id, Option<u64>),
    Denial(Id, StoppedBy),
    Result(Id, Answer, Box<ShellNote>),
    /// The session ends, and says that it has made this many requests. Its counters follow.
    Shutdown {
        requests: u64,
    },
    Counters {
        model: Id,
        spent: Spent,
    },
}

object! {
    pub struct Event<'a> {
        r#type: Text<'a> = "type",
        id: Text<'a> = "id",
        parent_id: Text<'a> = "parentId",
        timestamp: Text<'a> = "timestamp",
        agent_id: Text<'a> = "agentId",
        /// Only a stream has events that are ephemeral, and only its last line names the session.
        ephemeral: bool = "ephemeral",
        session_id: Text<'a> = "sessionId",
        data: Data<'a> = "data",
    }
}

object! {
    struct Data<'a> {
        session_id: Text<'a> = "sessionId",
        context: Raw<'a> = "context",
        content: Text<'a> = "content",
        model: Text<'a> = "model",
        selected_model: Text<'a> = "selectedModel",
        new_model: Text<'a> = "newModel",
        chosen_model: Text<'a> = "chosenModel",
        parent_tool_call_id: Text<'a> = "parentToolCallId",
        api_call_id: Text<'a> = "apiCallId",
        output_tokens: u64 = "outputTokens",
        usage: Raw<'a> = "usage",
        compaction_tokens_used: Raw<'a> = "compactionTokensUsed",
        tool_requests: Vec<Request<'a>> = "toolRequests",
        tool_call_id: Text<'a> = "toolCallId",
        tool_name: Text<'a> = "toolName",
        mcp_server_name: Text<'a> = "mcpServerName",
        mcp_tool_name: Text<'a> = "mcpToolName",
        arguments: Raw<'a> = "arguments",
        success: Option<bool> = "success",
        is_user_requested: bool = "isUserRequested",
        result: Outcome<'a> = "result",
        error: Raw<'a> = "error",
        shell_execution: Raw<'a> = "shellExecution",
        model_metrics: Raw<'a> = "modelMetrics",
        /// Only a notification has this.
        kind: Raw<'a> = "kind",
    }
}

object! {
    struct Request<'a> {
        name: Text<'a> = "name",
        tool_call_id: Text<'a> = "toolCallId",
    }
}

object! {
    struct Outcome<'a> {
        content: Text<'a> = "content",
        kind: Text<'a> = "kind",
    }
}

pub fn is_familiar(event: &Event<'_>) -> bool {
    event.r#type.spelling().contains(&b'.') && event.id != "" && event.timestamp != ""
        || event.r#type == "result" && event.session_id != ""
}

pub fn extract(event: &Event<'_>, out: &mut Extraction<'_, Fact>) {
    let data = &event.data;
    // No event names an ephemeral one.
    out.chain(if event.ephemeral { Text::default() } else { event.id }, event.parent_id);
    let (at_ms, call) =
        (|| timestamp_ms(event.timestamp), || Id::given(data.tool_call_id.spelling()));
    let spent = |usage| Spent { id: Id::of(event.id.spelling()), at_ms: at_ms(), usage };
    let enter = |model, out: &mut Extraction<'_, Fact>| {
        let scope = out.scope(StatedScope {
            model,
            agent: event.agent_id.or(data.parent_tool_call_id),
            ..Default::default()
        });
        out.push(Fact::Step(AgentStep::Scope(scope)));
    };
    match event.r#type.spelling() {
        b"session.start" => {
            let scope = out.scope(StatedScope {
                session: data.session_id,
                project: data.context.at("cwd").text(),
                ..Default::default()
            });
            out.push(Fact::Step(AgentStep::Session(Id::of(data.session_id.spelling()), scope)));
        }
        b"result" => {
            let scope = out.scope(StatedScope { session: event.session_id, ..Default::default() });
            out.push(Fact::EndOfStream(scope));
        }
        b"model.call_start" | b"tool.execution_partial_result" | b"assistant.idle"
            if event.ephemeral =>
        {
            out.push(Fact::Step(AgentStep::Medium(Medium::Stream)))
        }
        b"user.message" => {
            out.push(Fact::Step(AgentStep::Prompt(at_ms())));
            if let Some(prompt) = out.prompt(at_ms(), data.content) {
                enter(Text::default(), out);
                out.push(Fact::Step(AgentStep::Asked(prompt)));
            }
        }
        // Only a stream has the first, for each attempt. The second ends a request's last attempt.
        kind @ (b"model.call_failure" | b"session.error") => {
            let data = Raw(out.json).at("data");
            let is_of_model = matches!(
                data.at("errorType").text().spelling(),
                b"" | b"query" | b"rate_limit" | b"quota"
            );
            if is_of_model || data.at("statusCode").is_given() {
                let message = data.at("errorMessage").or(data.at("message")).text();
                enter(data.at("model").text(), out);
                let turn = FailedTurn::new(event.id.spelling(), at_ms(), message);
                out.push(Fact::FailedTurn { turn, is_summary: kind == b"session.error" });
            }
        }
        b"session.usage_record" if data.usage.is_given() => {
            enter(data.usage.at("model").text(), out);
            out.push(Fact::Turn {
                spent: spent(usage_in(data.usage)),
                api_call: id_of(data.usage.at("apiCallId").text()),
                is_usage: true,
                may_be_own: false,
            });
        }
        b"assistant.message" => {
            enter(data.model, out);
            let shortfall = if data.output_tokens > 0 { Shortfall::Input } else { Shortfall::All };
            let spent =
                spent(Usage { output_tokens: data.output_tokens, shortfall, ..Usage::default() });
            let may_be_own = data.api_call_id == "" && data.model == "" && data.output_tokens == 0;
            out.push(Fact::Turn {
                spent,
                api_call: id_of(data.api_call_id),
                is_usage: false,
                may_be_own,
            });
            for request in &data.tool_requests {
                let may_be_own_poll =
                    is_poll(&request.name.decode()) && data.api_call_id == "" && data.model == "";
                out.push(Fact::Request {
                    call: Id::given(request.tool_call_id.spelling()),
                    may_be_own_poll,
                });
            }
        }
        b"tool.execution_start" => {
            let tool = match data.mcp_server_name.decode() {
                server if server.is_empty() => data.tool_name.decode(),
                server => {
                    format!("mcp__{server}__{}", data.mcp_tool_name.or(data.tool_name).decode())
                        .into()
                }
            };
            let spent_on = match &*tool {
                "task" | "read_agent" => Some(SpentOn::Delegated),
                "ask_user" | "exit_plan_mode" => Some(SpentOn::Waiting),
                _ => None,
            };
            if is_poll(&tool) {
                let shell = data.arguments.at("shellId").or(data.arguments.at("sessionId"));
                out.push(Fact::Poll { call: call(), shell: Id::of(shell.text().spelling()) });
            }
            enter(data.model, out);
            out.push(Fact::Step(AgentStep::Call(NewCall {
                spent_on,
                ..out.call(call(), &tool, data.arguments, at_ms())
            })));
        }
        b"tool.execution_complete" if !data.is_user_requested => {
            let message = data.error.at("message").or(data.error).text();
            let (content, code) =
                (data.result.content, data.shell_execution.at("exitCode").signed());
            let failure = match code {
                _ if data.success == Some(false) => {
                    let by = match data.error.at("code").text().spelling() {
                        b"rejected" => Some(StoppedBy::User),
                        b"denied" => Some(StoppedBy::Policy),
                        _ => None,
                    };
                    let text = message.or(content).decode();
                    Some(Failed::new(Some(&*text).filter(|text| !text.is_empty())).stopped_by(by))
                }
                None | Some(0) => None,
                Some(code) => Some(
                    shell_note(content)
                        .failure
                        .unwrap_or_else(|| Failed::with_exit_code(code, &content.decode())),
                ),
            };
            let answer =
                Answer { at_ms: at_ms(), failure, ..out.answer([content.or(message)].into_iter()) };
            let note = shell_note(content);
            let note = ShellNote { has_ended: note.has_ended || code.is_some(), ..note };
            out.push(Fact::Result(call(), answer, Box::new(note)));
        }
        b"system.notification" if data.kind.at("type").text().spelling().starts_with(b"shell_") => {
            let code = data.kind.at("exitCode").signed().filter(|&code| code != 0);
            let failure = code.map(|code| Failed::with_exit_code(code, ""));
            let has_ended = data.kind.at("type").text().spelling().ends_with(b"_completed");
            let news = Box::new(News { at_ms: at_ms(), is_of_shell: true, has_ended, failure });
            let task = Id::of(data.kind.at("shellId").text().spelling());
            out.push(Fact::Step(AgentStep::News { task, news, poll: None }));
        }
        b"permission.completed" => match data.result.kind.spelling() {
            b"denied-interactively-by-user" => out.push(Fact::Denial(call(), StoppedBy::User)),
            kind if kind.starts_with(b"denied-") => {
                out.push(Fact::Denial(call(), StoppedBy::Policy))
            }
            _ => out.push(Fact::Approval(call(), at_ms())),
        },
        b"session.compaction_complete" => {
            let tokens = data.compaction_tokens_used;
            enter(tokens.at("model").text(), out);
            if tokens.is_given() {
                out.push(Fact::Compacting(spent(usage_in(tokens))));
            }
            if data.success == Some(true) {
                out.push(Fact::Step(AgentStep::Compaction));
            }
        }
        b"session.shutdown" => {
            let requests = data
                .model_metrics
                .members()
                .filter_map(|(_, it)| it.at("requests.count").unsigned());
            out.push(Fact::Shutdown { requests: requests.fold(0, u64::saturating_add) });
            for (model, metrics) in data.model_metrics.members() {
                let usage = usage_in(metrics.at("usage")).or_nothing();
                enter(model, out);
                out.push(Fact::Counters { model: Id::of(model.spelling()), spent: spent(usage) });
            }
        }
        _ => {}
    }
    let model = data.chosen_model.or(data.new_model).or(data.selected_model);
    if model != "" && model != "auto" {
        out.push(Fact::Model(model.decode().into()));
    }
}

/// What Copilot calls a cost is a number of premium requests.
fn usage_in(counts: Raw<'_>) -> Usage {
    let mut stated = StatedUsage::default();
    for (key, value) in counts.members().filter(|(key, _)| *key != "cost") {
        stated.add(key.spelling(), value);
    }
    stated.usage_with(Cache::WithinInput)
}

fn id_of(name: Text<'_>) -> Option<Id> {
    (name != "").then(|| Id::of(name.spelling()))
}

fn is_poll(tool: &str) -> bool {
    matches!(tool, "read_bash" | "read_powershell")
}
