//! Writes the same calls as each format has them.

use agenttrace::Format;
use serde_json::{Value, json};

use super::Part::{self, Half, Other, Whole};
use super::{Call, INPUT_TOKENS, OUTPUT_TOKENS, Trace};
use crate::logs::at;
use crate::support::with;

type Records = Vec<(Part, Value)>;

impl Call {
    fn id(&self) -> String {
        format!("call{:020}", self.number)
    }

    fn turn(&self) -> String {
        format!("turn{:020}", self.number)
    }

    fn at(&self) -> String {
        at(self.number)
    }

    fn at_ms(&self) -> u64 {
        1_767_225_600_000 + self.number * 1000
    }

    fn either<T>(&self, if_failed: T, otherwise: T) -> T {
        if self.has_failed { if_failed } else { otherwise }
    }

    /// The result, for a format in which only its text can show a failure.
    fn telling_text(&self) -> String {
        format!("{}: {}", self.either("Error", "Found"), self.text)
    }
}

pub fn write(format: Format, calls: &[Call]) -> Trace {
    let of_lines = |header: Option<Value>, write: &dyn Fn(&Call) -> Records| Trace {
        records: header
            .map(|it| (Other, it))
            .into_iter()
            .chain(calls.iter().flat_map(write))
            .collect(),
        wrap: |records| records,
        has_tokens: true,
        has_ids: true,
    };
    let within = |wrap, write: fn(&Call) -> Records| Trace { wrap, ..of_lines(None, &write) };
    let without_tokens = |trace| Trace { has_tokens: false, ..trace };
    let without_ids = |trace| Trace { has_ids: false, ..trace };
    let streamed = |call: &Call| claude(call, "session_id");
    let opening = json!({ "type": "system", "subtype": "init", "session_id": "s" });
    match format {
        Format::ClaudeCode => of_lines(None, &|call| claude(call, "sessionId")),
        Format::ClaudeStream => of_lines(Some(opening), &streamed),
        Format::QwenStream => of_lines(Some(with(opening, "qwen_code_version", "1")), &streamed),
        Format::Codex => {
            let header =
                json!({ "timestamp": at(0), "type": "session_meta", "payload": { "id": "s" } });
            of_lines(Some(header), &codex)
        }
        Format::CodexExec => without_tokens(of_lines(
            Some(json!({ "type": "thread.started", "thread_id": "s" })),
            &codex_exec,
        )),
        Format::Pi => of_lines(
            Some(json!({ "type": "session", "id": "s", "timestamp": at(0), "cwd": "/p" })),
            &pi,
        ),
        Format::Copilot => {
            let header = copilot_event("session.start", 0, json!({ "sessionId": "s" }));
            without_tokens(of_lines(Some(header), &copilot))
        }
        Format::Gemini => of_lines(Some(json!({ "sessionId": "s", "projectHash": "h" })), &gemini),
        Format::GeminiStream => {
            let header =
                json!({ "type": "init", "timestamp": at(0), "session_id": "s", "model": "m" });
            without_tokens(of_lines(Some(header), &gemini_stream))
        }
        Format::Qwen => of_lines(None, &qwen),
        Format::Opencode => of_lines(None, &opencode),
        Format::Otlp => within(
            |spans| vec![json!({ "resourceSpans": [{ "scopeSpans": [{ "spans": spans }] }] })],
            otlp,
        ),
        Format::Spans => without_tokens(of_lines(None, &flat_span)),
        Format::Jaeger => without_tokens(within(
            |spans| vec![json!({ "data": [{ "traceID": "t", "spans": spans }] })],
            jaeger,
        )),
        Format::Langfuse => without_tokens(of_lines(None, &langfuse)),
        Format::Chat => within(|messages| vec![json!({ "messages": messages })], chat),
        Format::Atif => within(
            |steps| vec![json!({ "schema_version": "ATIF-v1.7", "agent": {}, "steps": steps })],
            atif,
        ),
        Format::Inspect => within(
            |events| {
                vec![
                    json!({ "version": 2, "status": "success", "eval": {}, "samples": [{ "id": 1, "epoch": 1, "events": events }] }),
                ]
            },
            inspect,
        ),
        Format::OpenHands => within(|events| vec![json!({ "history": events })], openhands),
        Format::SweAgent => without_ids(without_tokens(within(
            |steps| vec![json!({ "trajectory": steps, "info": {} })],
            swe_agent,
        ))),
        Format::MiniSweAgent => without_ids(without_tokens(within(
            |messages| vec![json!({ "info": { "mini_version": "2" }, "messages": messages })],
            mini,
        ))),
        other => panic!("{other} needs a writer"),
    }
}

/// Returns a prompt that comes just before the call, if the format is a transcript.
pub fn prompt(format: Format, call: &Call) -> Option<Value> {
    let (id, text) = (format!("prompt{:020}", call.number), format!("Do step {}.", call.number));
    let at = format!("{}.500Z", at(call.number - 1).trim_end_matches(".000Z"));
    let record = match format {
        Format::ClaudeCode => {
            json!({ "parentUuid": null, "uuid": id, "sessionId": "s", "type": "user", "message": { "content": text } })
        }
        Format::Codex => {
            json!({ "type": "event_msg", "payload": { "type": "user_message", "message": text } })
        }
        Format::Pi => {
            json!({ "type": "message", "id": id, "parentId": null, "message": { "role": "user", "content": [{ "type": "text", "text": text }] } })
        }
        Format::Copilot => copilot_event("user.message", call.number, json!({ "content": text })),
        Format::Gemini => json!({ "id": id, "type": "user", "content": [{ "text": text }] }),
        Format::Qwen => {
            json!({ "uuid": id, "parentUuid": null, "sessionId": "s", "type": "user", "message": { "parts": [{ "text": text }] } })
        }
        _ => return None,
    };
    Some(with(record, "timestamp", at))
}

fn openai_usage() -> Value {
    json!({ "prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS })
}

fn usage() -> Value {
    json!({ "input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS })
}

fn short_usage() -> Value {
    json!({ "input": INPUT_TOKENS, "output": OUTPUT_TOKENS })
}

fn claude(call: &Call, session_key: &str) -> Records {
    let record = |kind: &str, message: Value| json!({ "parentUuid": null, "type": kind, "message": message, "timestamp": call.at(), session_key: "s" });
    let asks = json!({ "type": "tool_use", "id": call.id(), "name": call.tool, "input": {} });
    let answers = json!({ "type": "tool_result", "tool_use_id": call.id(), "content": call.text, "is_error": call.has_failed });
    vec![
        (
            Half,
            record("assistant", json!({ "id": call.turn(), "content": [asks], "usage": usage() })),
        ),
        (Half, record("user", json!({ "content": [answers] }))),
    ]
}

fn codex(call: &Call) -> Records {
    let record = |kind: &str, payload: Value| json!({ "timestamp": call.at(), "type": kind, "payload": payload });
    let asks = json!({ "type": "function_call", "call_id": call.id(), "name": "shell", "arguments": "{}" });
    let output =
        format!("Exit code: {}\nWall time: 1 seconds\nOutput:\n{}", call.either(1, 0), call.text);
    let answers = json!({ "type": "function_call_output", "call_id": call.id(), "output": output });
    let total = json!({ "input_tokens": INPUT_TOKENS * call.number, "output_tokens": OUTPUT_TOKENS * call.number });
    let info = json!({ "total_token_usage": total, "last_token_usage": usage() });
    vec![
        (Half, record("response_item", asks)),
        (Half, record("response_item", answers)),
        (Other, record("event_msg", json!({ "type": "token_count", "info": info }))),
    ]
}

fn codex_exec(call: &Call) -> Records {
    let item = json!({ "id": format!("item_{}", call.number), "type": "command_execution", "command": call.tool });
    let ended =
        with(with(item.clone(), "exit_code", call.either(1, 0)), "aggregated_output", &*call.text);
    vec![
        (Half, json!({ "type": "item.started", "item": item })),
        (Half, json!({ "type": "item.completed", "item": ended })),
    ]
}

fn pi(call: &Call) -> Records {
    let entry = |id: String, message: Value| json!({ "type": "message", "id": id, "parentId": null, "timestamp": call.at(), "message": message });
    let asks = json!({ "type": "toolCall", "id": call.id(), "name": call.tool, "arguments": {} });
    let answers = json!({ "role": "toolResult", "toolCallId": call.id(), "isError": call.has_failed, "content": [{ "text": call.text }] });
    vec![
        (
            Half,
            entry(
                call.turn(),
                json!({ "role": "assistant", "usage": short_usage(), "content": [asks] }),
            ),
        ),
        (Half, entry(call.id(), answers)),
    ]
}

fn copilot_event(kind: &str, number: u64, data: Value) -> Value {
    json!({ "type": kind, "data": data, "id": format!("{kind}{number}"), "timestamp": at(number), "parentId": null })
}

fn copilot(call: &Call) -> Records {
    let asks = json!({ "toolCallId": call.id(), "toolName": call.tool, "arguments": {} });
    let answers = json!({ "toolCallId": call.id(), "success": !call.has_failed, "result": { "content": call.text } });
    vec![
        (Half, copilot_event("tool.execution_start", call.number, asks)),
        (Half, copilot_event("tool.execution_complete", call.number, answers)),
    ]
}

fn gemini_response(call: &Call) -> Value {
    json!({ "functionResponse": { "id": call.id(), "name": call.tool, "response": { call.either("error", "output"): call.telling_text() } } })
}

fn gemini(call: &Call) -> Records {
    let made = json!({ "id": call.id(), "name": call.tool, "args": {}, "status": "scheduled" });
    let asks = json!({ "id": call.turn(), "type": "gemini", "timestamp": call.at(), "tokens": short_usage(), "toolCalls": [made] });
    let answers = json!({ "id": call.id(), "type": "user", "timestamp": call.at(), "content": [gemini_response(call)] });
    vec![(Half, asks), (Half, answers)]
}

fn gemini_stream(call: &Call) -> Records {
    let event = json!({ "timestamp": call.at(), "tool_id": call.id() });
    let asks = with(with(event.clone(), "type", "tool_use"), "tool_name", call.tool);
    let answers =
        with(with(event, "type", "tool_result"), "status", call.either("error", "success"));
    vec![(Half, asks), (Half, with(answers, "output", &*call.text))]
}

fn qwen(call: &Call) -> Records {
    let record = |id: String, kind: &str, part: Value| json!({ "uuid": id, "parentUuid": null, "sessionId": "s", "timestamp": call.at(), "type": kind, "message": { "parts": [part] } });
    let asks = record(
        call.turn(),
        "assistant",
        json!({ "functionCall": { "id": call.id(), "name": call.tool, "args": {} } }),
    );
    let tokens = json!({ "promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS });
    vec![
        (Half, with(asks, "usageMetadata", tokens)),
        (Half, record(call.id(), "tool_result", gemini_response(call))),
    ]
}

fn opencode(call: &Call) -> Records {
    let event = |kind: &str, part: Value| json!({ "type": kind, "timestamp": call.at_ms(), "sessionID": "ses_1", "part": with(part, "messageID", call.turn()) });
    let time = json!({ "start": call.at_ms(), "end": call.at_ms() + 1 });
    let state = json!({ "status": call.either("error", "completed"), call.either("error", "output"): call.text, "time": time });
    vec![
        (
            Whole,
            event(
                "tool_use",
                json!({ "id": call.id(), "type": "tool", "tool": call.tool, "callID": call.id(), "state": state }),
            ),
        ),
        (
            Other,
            event(
                "step_finish",
                json!({ "id": call.turn(), "type": "step-finish", "tokens": short_usage() }),
            ),
        ),
    ]
}

fn otlp(call: &Call) -> Records {
    let text = |key: &str, value: &str| json!({ "key": key, "value": { "stringValue": value } });
    let count = |key: &str, value: u64| json!({ "key": format!("gen_ai.usage.{key}"), "value": { "intValue": value } });
    let span = |id: u64, attributes: Value| {
        let at_ns = call.at_ms() * 1_000_000;
        json!({ "traceId": "0a".repeat(16), "spanId": format!("{id:016x}"), "name": "n", "startTimeUnixNano": at_ns, "endTimeUnixNano": at_ns + 1, "attributes": attributes })
    };
    let of_turn = json!([
        text("gen_ai.operation.name", "chat"),
        count("input_tokens", INPUT_TOKENS),
        count("output_tokens", OUTPUT_TOKENS)
    ]);
    let of_call =
        json!([text("gen_ai.operation.name", "execute_tool"), text("gen_ai.tool.name", call.tool)]);
    let status = json!({ "code": call.either(2, 1), "message": call.text });
    vec![
        (Other, span(call.number * 2, of_turn)),
        (Whole, with(span(call.number * 2 + 1, of_call), "status", status)),
    ]
}

fn flat_span(call: &Call) -> Records {
    let status = json!({ "status_code": call.either("ERROR", "OK"), "description": call.text });
    vec![(
        Whole,
        json!({ "name": call.tool, "context": { "trace_id": "t", "span_id": call.id() }, "span_kind": "TOOL", "start_time": call.at_ms(), "end_time": call.at_ms(), "status": status, "attributes": { "tool.name": call.tool } }),
    )]
}

fn jaeger(call: &Call) -> Records {
    let tags = json!([{ "key": "gen_ai.operation.name", "value": "execute_tool" }, { "key": "error", "value": call.has_failed }, { "key": "note", "value": call.text }]);
    vec![(
        Whole,
        json!({ "traceID": "t", "spanID": call.id(), "operationName": call.tool, "startTime": call.at_ms() * 1000, "duration": 1, "tags": tags }),
    )]
}

fn langfuse(call: &Call) -> Records {
    vec![(
        Whole,
        json!({ "id": call.id(), "trace_id": "t", "type": "TOOL", "name": call.tool, "level": call.either("ERROR", "DEFAULT"), "start_time": call.at(), "end_time": call.at(), "output": call.text }),
    )]
}

fn chat(call: &Call) -> Records {
    let asks = json!({ "id": call.id(), "function": { "name": call.tool, "arguments": "{}" } });
    vec![
        (Half, json!({ "role": "assistant", "tool_calls": [asks], "usage": openai_usage() })),
        (
            Half,
            json!({ "role": "tool", "tool_call_id": call.id(), "content": call.telling_text() }),
        ),
    ]
}

fn atif(call: &Call) -> Records {
    let asks = json!({ "tool_call_id": call.id(), "function_name": call.tool, "arguments": {} });
    let answers = json!({ "source_call_id": call.id(), "content": call.telling_text() });
    vec![(
        Whole,
        json!({ "step_id": call.number, "source": "agent", "tool_calls": [asks], "observation": { "results": [answers] }, "metrics": openai_usage() }),
    )]
}

fn inspect(call: &Call) -> Records {
    let error = call.either(json!({ "type": "unknown", "message": call.text }), json!(null));
    vec![
        (
            Other,
            json!({ "uuid": call.turn(), "event": "model", "model": "m", "input": [], "output": { "usage": usage() } }),
        ),
        (
            Whole,
            json!({ "uuid": call.id(), "event": "tool", "id": call.id(), "function": call.tool, "arguments": {}, "result": call.text, "error": error }),
        ),
    ]
}

fn openhands(call: &Call) -> Records {
    let response = json!({ "id": call.turn(), "model": "m", "usage": openai_usage() });
    let metadata = json!({ "function_name": call.tool, "model_response": response });
    let extras = json!({ "metadata": { "exit_code": call.either(1, 0) } });
    vec![
        (
            Half,
            json!({ "id": call.number * 2, "source": "agent", "action": "run", "args": { "command": "make" }, "tool_call_metadata": metadata }),
        ),
        (
            Half,
            json!({ "id": call.number * 2 + 1, "source": "agent", "observation": "run", "cause": call.number * 2, "content": call.text, "extras": extras }),
        ),
    ]
}

fn swe_agent(call: &Call) -> Records {
    vec![(Whole, json!({ "action": call.tool, "observation": call.telling_text() }))]
}

fn mini(call: &Call) -> Records {
    vec![
        (Half, json!({ "role": "assistant", "extra": { "actions": [{ "command": call.tool }] } })),
        (
            Half,
            json!({ "role": "user", "extra": { "returncode": call.either(1, 0), "raw_output": call.text } }),
        ),
    ]
}
