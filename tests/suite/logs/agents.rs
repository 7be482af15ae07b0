//! The other coding agents, and headless streams.

use serde_json::{Value, json};

use super::{at, read};
use crate::support::{Folder, column, lines, with};

pub fn pi() -> Vec<Value> {
    let entry = |second, message: Value| json!({ "type": "message", "id": "e", "parentId": null, "timestamp": at(second), "message": message });
    let call = |id: &str, name: &str| json!({ "type": "toolCall", "id": id, "name": name, "arguments": { "command": "make all" } });
    let usage = json!({ "input": 1, "cacheRead": 4, "cacheWrite": 5, "output": 2 });
    vec![
        json!({ "type": "session", "id": "pi", "timestamp": at(0), "cwd": "/p" }),
        entry(
            1,
            json!({ "role": "assistant", "model": "m", "timestamp": 5, "usage": usage, "content": [call("a", "bash"), call("b", "exec"), call("c", "read")] }),
        ),
        entry(
            3,
            json!({ "role": "toolResult", "toolCallId": "a", "isError": true, "content": [{ "text": "no\n\nCommand exited with code 2" }] }),
        ),
        entry(
            4,
            json!({ "role": "toolResult", "toolCallId": "b", "toolName": "exec", "details": { "exitCode": 1 }, "content": [{ "text": "x" }] }),
        ),
        json!({ "type": "compaction", "id": "f", "parentId": "e", "timestamp": at(5), "usage": usage }),
    ]
}

pub fn copilot() -> Vec<Value> {
    let event = |second, kind: &str, data: Value| json!({ "type": kind, "data": data, "id": format!("e{second}"), "timestamp": at(second), "parentId": null });
    let start = |second, id: &str, name: &str| {
        event(
            second,
            "tool.execution_start",
            json!({ "toolCallId": id, "toolName": name, "arguments": {} }),
        )
    };
    let end = |second, id: &str, success: bool| {
        event(
            second,
            "tool.execution_complete",
            json!({ "toolCallId": id, "success": success, "result": { "content": "no\n<exited with exit code 3>" } }),
        )
    };
    let shutdown = |second, input: u64| {
        event(
            second,
            "session.shutdown",
            json!({ "modelMetrics": { "m": { "usage": { "inputTokens": input, "outputTokens": 1 } } } }),
        )
    };
    vec![
        event(
            0,
            "session.start",
            json!({ "sessionId": "copilot", "selectedModel": "m", "context": { "cwd": "/p" } }),
        ),
        event(
            1,
            "assistant.message",
            json!({ "outputTokens": 8, "toolRequests": [{ "toolCallId": "a" }, { "toolCallId": "b" }] }),
        ),
        start(2, "a", "bash"),
        start(3, "b", "view"),
        end(4, "a", true),
        end(5, "b", true),
        with(start(6, "c", "edit"), "agentId", "helper"),
        event(
            7,
            "permission.completed",
            json!({ "toolCallId": "c", "result": { "kind": "denied-interactively-by-user" } }),
        ),
        end(8, "c", false),
        shutdown(9, 100),
        shutdown(10, 150),
        shutdown(11, 20),
    ]
}

pub fn gemini() -> Vec<Value> {
    let call = |id: &str, status: &str, response: Value| {
        let result = json!([{ "functionResponse": { "id": "other", "response": { "error": "not its own" } } }, { "functionResponse": { "id": id, "response": response } }]);
        json!({ "id": id, "name": "run_shell_command", "args": { "command": "ls" }, "status": status, "timestamp": at(5), "result": result })
    };
    let message = json!({ "id": "m1", "type": "gemini", "timestamp": at(1), "model": "m", "tokens": { "input": 8, "tool": 1, "cached": 4, "output": 1, "thoughts": 2 } });
    let calls = json!([
        call(
            "a",
            "success",
            json!({ "output": "<untrusted_context>\nOutput: no\nExit Code: 2\nProcess Group PGID: 7\n</untrusted_context>" })
        ),
        call(
            "shell-1767225603000-b",
            "success",
            json!({ "output": "Output: x\nExit Code: 1\nwas printed\nProcess Group PGID: 7" })
        ),
        call(
            "c",
            "cancelled",
            json!({ "error": "[Operation Cancelled] Reason: User denied execution." })
        ),
    ]);
    let masked = with(
        message.clone(),
        "toolCalls",
        json!([{ "id": "a", "name": "run_shell_command", "args": {}, "status": "success" }]),
    );
    vec![
        json!({ "sessionId": "gemini", "projectHash": "h" }),
        message.clone(),
        with(message, "toolCalls", calls),
        json!({ "$rewindTo": "m1" }),
        json!({ "$set": { "messages": [masked] } }),
    ]
}

pub fn qwen() -> Vec<Value> {
    let record = |second, kind: &str, part: Value| json!({ "uuid": format!("u{second}"), "parentUuid": null, "sessionId": "qwen", "cwd": "/p", "timestamp": at(second), "type": kind, "message": { "parts": [part] } });
    let call = record(
        1,
        "assistant",
        json!({ "functionCall": { "id": "a", "name": "run_shell_command", "args": { "command": "ls" } } }),
    );
    let output = "Command: ls\nOutput: no\nError: (none)\nExit Code: 1\nSignal: (none)\nProcess Group PGID: 3";
    vec![
        json!({ "uuid": "u", "parentUuid": null, "sessionId": "qwen", "type": "system", "subtype": "ui_telemetry", "systemPayload": {} }),
        with(
            call,
            "usageMetadata",
            json!({ "promptTokenCount": 10, "cachedContentTokenCount": 5, "candidatesTokenCount": 1, "totalTokenCount": 13 }),
        ),
        record(
            2,
            "tool_result",
            json!({ "functionResponse": { "id": "a", "name": "run_shell_command", "response": { "output": output } } }),
        ),
    ]
}

pub fn opencode_parts() -> Value {
    let call = |id: &str, tool: &str, state: Value| json!({ "type": "tool", "tool": tool, "callID": id, "state": with(state, "time", json!({ "start": 1000, "end": 1007 })) });
    json!([
        call("a", "bash", json!({ "status": "completed", "output": "no", "metadata": { "exit": 1 } })),
        call("b", "bash", json!({ "status": "completed", "output": "slow", "metadata": { "exit": null } })),
        call("c", "invalid", json!({ "status": "completed", "input": { "tool": "nope" }, "output": "invalid" })),
        call("d", "edit", json!({ "status": "error", "error": "The user rejected permission to use this" })),
        call("e", "read", json!({ "status": "running" })),
        { "type": "step-finish", "tokens": { "input": 4, "output": 4, "reasoning": 4, "cache": { "read": 4 } } },
    ])
}

pub fn opencode_stream() -> Vec<Value> {
    opencode_parts()
        .as_array()
        .unwrap()
        .iter()
        .map(|part| json!({ "type": "x", "timestamp": 1010, "sessionID": "ses_1", "part": part }))
        .collect()
}

pub fn opencode_v2_message() -> Value {
    let state = json!({ "status": "completed", "input": { "command": "ls" }, "content": [{ "text": "slow" }], "metadata": { "timeout": true } });
    let call = json!({ "type": "tool", "id": "a", "name": "shell", "state": state, "time": { "created": 2000, "completed": 2003 } });
    json!({ "time": { "created": 1990 }, "model": { "id": "m" }, "content": [call], "tokens": { "total": 9, "input": 5, "output": 4, "reasoning": 3 } })
}

fn opencode_export(message: Value) -> Vec<Value> {
    vec![json!({ "info": { "id": "ses_1", "directory": "/p" }, "messages": [message] })]
}

fn opencode_v1_export() -> Vec<Value> {
    opencode_export(
        json!({ "info": { "role": "assistant", "modelID": "m", "time": { "created": 990 } }, "parts": opencode_parts() }),
    )
}

fn claude_messages(output_tokens: u64) -> [Value; 2] {
    let id = "toolu_0123456789abcdef";
    let usage = json!({ "input_tokens": 10, "output_tokens": output_tokens });
    [
        json!({ "type": "assistant", "message": { "id": "m1", "model": "m", "usage": usage, "content": [{ "type": "tool_use", "id": id, "name": "Write", "input": {} }] } }),
        json!({ "type": "user", "timestamp": at(2), "message": { "content": [{ "type": "tool_result", "tool_use_id": id, "is_error": true, "content": "no" }] } }),
    ]
}

pub fn claude_stream() -> Vec<Value> {
    let usage = json!({ "m[1m]": { "inputTokens": 10, "outputTokens": 50 }, "small": { "cacheReadInputTokens": 7 } });
    let result = json!({ "type": "result", "modelUsage": usage, "permission_denials": [{ "tool_use_id": "toolu_0123456789abcdef" }] });
    let [asks, answers] = claude_messages(1);
    [json!({ "type": "system", "subtype": "init", "cwd": "/p" }), asks, answers, result]
        .map(|record| with(record, "session_id", "s"))
        .into()
}

pub fn codex_exec(total: u64) -> Vec<Value> {
    let item = |kind: &str, item: Value| json!({ "type": format!("item.{kind}"), "item": item });
    let command = json!({ "id": "item_0", "type": "command_execution", "command": "/bin/zsh -lc 'git push'" });
    vec![
        json!({ "type": "thread.started", "thread_id": "t" }),
        item("started", with(command.clone(), "status", "in_progress")),
        item("completed", with(with(command, "exit_code", 1), "aggregated_output", "no")),
        item(
            "completed",
            json!({ "id": "item_1", "type": "mcp_tool_call", "server": "s", "tool": "t", "status": "declined" }),
        ),
        item("completed", json!({ "id": "item_2", "type": "reasoning" })),
        item("started", json!({ "id": "item_3", "type": "file_change" })),
        json!({ "type": "turn.completed", "usage": { "input_tokens": total, "cached_input_tokens": 50, "output_tokens": 9 } }),
    ]
}

/// Calls, unanswered calls, and all input and output tokens.
pub fn counts(logs: &[&[Value]]) -> [u64; 4] {
    let logs: Vec<_> = logs.iter().map(|log| lines(*log)).collect();
    let (events, coverage) = read(&logs.iter().map(String::as_str).collect::<Vec<_>>());
    let events = events.as_array().unwrap();
    let sum = |key| events.iter().filter_map(|event| event[key].as_u64()).sum::<u64>();
    assert_eq!(coverage.skipped_records, 0);
    [
        events.len() as u64,
        coverage.unanswered_calls,
        sum("input_tokens") + coverage.unattributed_input_tokens,
        sum("output_tokens") + coverage.unattributed_output_tokens,
    ]
}

#[test]
fn each_agent_gives_its_calls() {
    let gemini_document = vec![with(gemini()[0].clone(), "messages", json!([gemini()[2]]))];
    let opencode_v2 = opencode_export(with(opencode_v2_message(), "type", "assistant"));
    let gemini_fields = json!({ "error": ["Exit code 2\nno", null, "[Operation Cancelled] Reason: User denied execution."], "duration_ms": [4000, 2000, 4000], "stopped_by": [null, null, "user"], "session": ["gemini", "gemini", "gemini"] });
    let opencode_fields = json!({ "tool": ["bash", "bash", "nope", "edit"], "error": ["Exit code 1\nno", "slow", "invalid", "The user rejected permission to use this"], "stopped_by": [null, null, null, "user"], "input_tokens": [2, 2, 2, 2] });
    for (log, expected, fields) in [
        (
            pi(),
            [2, 1, 20, 4],
            json!({ "error": ["Exit code 2\nno", "Exit code 1\nx"], "duration_ms": [2000, 3000], "subtool": ["make", "make"], "project": ["/p", "/p"], "model": ["m", "m"] }),
        ),
        (
            copilot(),
            [3, 0, 170, 8],
            json!({ "status": ["error", "ok", "error"], "output_tokens": [4, 4, 0], "agent": [null, null, "helper"], "stopped_by": [null, null, "user"], "model": ["m", "m", "m"] }),
        ),
        (gemini(), [3, 0, 9, 3], gemini_fields.clone()),
        (gemini_document, [3, 0, 9, 3], gemini_fields),
        (
            qwen(),
            [1, 0, 10, 3],
            json!({ "error": ["Exit code 1\nno"], "subtool": ["ls"], "session": ["qwen"] }),
        ),
        (opencode_stream(), [4, 1, 8, 8], opencode_fields.clone()),
        (opencode_v1_export(), [4, 1, 8, 8], opencode_fields),
        (
            opencode_v2,
            [1, 0, 5, 4],
            json!({ "error": ["slow"], "duration_ms": [3], "model": ["m"], "project": ["/p"] }),
        ),
        (
            claude_stream(),
            [1, 0, 17, 50],
            json!({ "unknown": [["started_at_ms", "duration_ms"]], "stopped_by": ["policy"], "project": ["/p"] }),
        ),
        (
            codex_exec(100),
            [2, 1, 100, 9],
            json!({ "tool": ["command_execution", "mcp__s__t"], "subtool": ["git push", null], "stopped_by": [null, "user"] }),
        ),
    ] {
        assert_eq!(counts(&[&log]), expected, "{log:?}");
        let (events, _) = read(&[&lines(&log)]);
        for (key, values) in fields.as_object().unwrap() {
            assert_eq!(&column(&events, key), values, "{key}: {log:?}");
        }
    }
}

#[test]
fn a_run_in_a_stream_and_a_transcript_counts_once_in_either_order() {
    let transcribed =
        |record| with(with(with(record, "sessionId", "s"), "parentUuid", ""), "requestId", "r");
    let rollout = vec![
        json!({ "type": "session_meta", "timestamp": at(0), "payload": { "id": "t" } }),
        json!({ "type": "response_item", "timestamp": at(1), "payload": { "type": "web_search_call" } }),
    ];
    for (stream, transcript, expected) in [
        (claude_stream(), claude_messages(40).map(transcribed).into(), [1, 0, 17, 50]),
        (opencode_stream(), opencode_v1_export(), [4, 1, 8, 8]),
        (codex_exec(100), rollout, [1, 0, 0, 0]),
    ] {
        assert_eq!(
            [counts(&[&stream, &transcript]), counts(&[&transcript, &stream])],
            [expected; 2],
            "{stream:?}"
        );
    }
}

#[test]
fn a_resumed_run_has_new_calls_and_a_running_total() {
    let (first, second) = (codex_exec(100), codex_exec(250));
    assert_eq!(
        [
            counts(&[&first, &second]),
            counts(&[&second, &first]),
            counts(&[&[first, second].concat()])
        ],
        [[4, 2, 250, 9]; 3]
    );
}

#[test]
fn a_total_covers_the_turns_of_its_session_wherever_they_are() {
    let renamed = |from: &str, to: &str| -> Vec<Value> {
        let text = lines(claude_stream())
            .replace("m1", to)
            .replace("toolu_", to)
            .replace(from, &format!("{from}0"));
        text.lines().map(|line| line.parse().unwrap()).collect()
    };
    // Another session, and then the first again, whose total has grown.
    let log = [
        claude_stream(),
        renamed(r#""session_id":"s"#, "other"),
        renamed(r#""inputTokens":10"#, "later"),
    ]
    .concat();
    assert_eq!(counts(&[&log]), [3, 0, 107 + 17, 50 + 50]);
}

#[test]
fn a_turn_that_a_fork_has_copied_still_accounts_for_its_own_session() {
    let transcript = |session: &str| -> Vec<Value> {
        let mark = |record| {
            with(with(with(record, "sessionId", session), "parentUuid", ""), "requestId", "r")
        };
        claude_messages(40).map(mark).into()
    };
    assert_eq!(counts(&[&transcript("fork"), &transcript("s"), &claude_stream()]), [1, 0, 17, 50]);
}

#[test]
fn a_total_that_a_fork_has_inherited_counts_once() {
    let parent = lines(claude_stream());
    let other =
        parent.replace(r#""s""#, r#""other""#).replace("m1", "m2").replace("toolu_", "other_");
    let fork = other.replace(r#""inputTokens":10"#, r#""inputTokens":20"#);
    let input_tokens = |files: &[&str]| {
        let (events, coverage) = read(files);
        let of_calls = events.as_array().unwrap().iter().map(|event| &event["input_tokens"]);
        of_calls.filter_map(Value::as_u64).sum::<u64>() + coverage.unattributed_input_tokens
    };
    assert_eq!([&parent, &other, &fork].map(|log| input_tokens(&[log])), [17, 17, 27]);
    assert_eq!(input_tokens(&[&parent, &other]), 34);
    assert_eq!(input_tokens(&[&parent, &fork]), 27);
    assert_eq!(input_tokens(&[&fork, &parent]), 27);
}

#[test]
fn a_turn_that_a_fork_has_copied_adds_no_time() {
    let time = json!({ "created": 990, "completed": 1010 });
    let session = lines(opencode_export(
        json!({ "info": { "role": "assistant", "time": time }, "parts": opencode_parts() }),
    ));
    let model_ms = |log: &str| {
        Folder::new().pipe(log, "report --format json").json()["models"][0]["duration_ms"].take()
    };
    assert_eq!(
        model_ms(&(session.clone() + &session.replace("ses_1", "ses_fork"))),
        model_ms(&session)
    );
    assert_eq!(model_ms(&session), 13);
}

/// A stream of opencode's with one command, which has ended in this state.
fn opencode_command(output: &str, metadata: Value) -> String {
    let state = json!({ "status": "completed", "output": output, "metadata": metadata });
    json!({ "type": "x", "sessionID": "ses_1", "part": { "type": "tool", "tool": "bash", "state": state } }).to_string()
}

#[test]
fn a_command_that_was_interrupted_in_opencode_is_a_refusal() {
    let output = "so far\n\n<shell_metadata>\nUser aborted the command\n</shell_metadata>";
    assert_eq!(
        read(&[&opencode_command(output, json!({ "exit": null }))]).0[0]["stopped_by"],
        "user"
    );
}

#[test]
fn the_failures_of_a_sanitized_export_are_a_lower_bound() {
    for (metadata, expected) in [(json!({ "redacted": "x" }), true), (json!({ "exit": 0 }), false)]
    {
        assert_eq!(read(&[&opencode_command("x", metadata)]).1.failures_lower_bound, expected);
    }
}
