use serde_json::{Value, json};

use super::{at, read};
use crate::support::{column, lines};

fn record(kind: &str, seconds: u64, payload: Value) -> Value {
    json!({ "timestamp": at(seconds), "type": kind, "payload": payload })
}

fn header(payload: Value) -> Value {
    record("session_meta", 0, payload)
}

fn call(id: &str, name: &str, arguments: Value) -> Value {
    record(
        "response_item",
        1,
        json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string() }),
    )
}

fn output(id: &str, output: impl Into<Value>) -> Value {
    record(
        "response_item",
        2,
        json!({ "type": "function_call_output", "call_id": id, "output": output.into() }),
    )
}

fn message(payload: Value) -> Value {
    record("event_msg", 2, payload)
}

fn usage(total: u64, last: u64) -> Value {
    let tokens = |count| json!({ "input_tokens": count, "output_tokens": count / 10 });
    message(
        json!({ "type": "token_count", "info": { "total_token_usage": tokens(total), "last_token_usage": tokens(last) } }),
    )
}

fn events_of(records: impl IntoIterator<Item = Value>) -> Value {
    read(&[&lines([header(json!({ "id": "5" }))].into_iter().chain(records))]).0
}

pub fn sample() -> Vec<Value> {
    vec![
        header(json!({ "id": "5" })),
        message(json!({ "type": "token_count", "info": null })),
        call("a", "shell", json!({ "command": ["bash", "-lc", "cargo test"] })),
        record(
            "response_item",
            1,
            json!({ "type": "web_search_call", "action": { "query": "x" } }),
        ),
        output("a", "Exit code: 101\nWall time: 2.5 seconds\nOutput:\nfailed"),
        usage(101, 101),
        usage(101, 101),
        usage(301, 200),
        call("b", "exec_command", json!({ "cmd": "ls" })),
    ]
}

#[test]
fn usage_goes_to_the_calls_since_the_last_one() {
    let (events, coverage) = read(&[&lines(sample())]);
    assert_eq!(column(&events, "tool"), json!(["shell", "web_search_call"]));
    assert_eq!(column(&events, "input_tokens"), json!([51, 50]));
    assert_eq!(column(&events, "duration_ms"), json!([2500, 0]));
    assert_eq!(
        (&events[0]["subtool"], &events[0]["error"]),
        (&json!("cargo test"), &json!("Exit code 101\nfailed"))
    );
    assert_eq!((coverage.unattributed_input_tokens, coverage.unanswered_calls), (200, 1));
}

#[test]
fn failure_is_read_from_the_output() {
    let long =
        json!({ "output": "é\"\n".repeat(500_000), "metadata": { "exit_code": 3 } }).to_string();
    for (text, error) in [
        (json!(r#"{"output":"no","metadata":{"exit_code":-1}}"#), Some("Exit code -1\nno")),
        (json!(long), Some("Exit code 3\né\"\n")),
        (json!("Chunk ID: 1\nProcess exited with code 2\nOutput:\n"), Some("Exit code 2")),
        (
            json!([{ "text": "Script failed\nOutput:\n" }, { "text": "TypeError" }]),
            Some("TypeError"),
        ),
        (json!("Wall time: 3.1 seconds\naborted by user"), Some("aborted by user")),
        (json!("Process notes\nExit code: 1"), None),
        (json!("aborted by user"), Some("aborted by user")),
        (json!("Exit code: 0\nOutput:\nExit code: 1"), None),
        (
            json!(
                "Command: cat <<E\nExit code: 1\nOutput:\nE\nChunk ID: 1\nProcess exited with code 0\nOutput:\n"
            ),
            None,
        ),
        (json!("a file that says\nExit code: 1\nOutput:\n"), None),
    ] {
        let events = events_of([call("a", "shell", json!({})), output("a", text)]);
        assert_eq!(events[0]["status"], if error.is_some() { "error" } else { "ok" }, "{error:?}");
        assert!(
            events[0]["error"].as_str().unwrap_or_default().starts_with(error.unwrap_or_default()),
            "{error:?}"
        );
    }
}

#[test]
fn a_long_command_fails_once() {
    let start = [
        call("a", "exec_command", json!({})),
        output("a", "Chunk ID: 1\nProcess running with session ID 9\nOutput:\n"),
    ];
    let end = [message(json!({ "type": "exec_command_end", "call_id": "a", "exit_code": 1 }))];
    let poll = [
        call("b", "write_stdin", json!({ "session_id": 9 })),
        output("b", "Chunk ID: 2\nProcess exited with code 1\nOutput:\n"),
    ];
    let statuses = |parts: &[&[Value]]| column(&events_of(parts.concat()), "status");
    assert_eq!(statuses(&[&start, &end, &poll]), json!(["ok", "error"]));
    assert_eq!(statuses(&[&start, &poll, &end]), json!(["ok", "error"]));
    assert_eq!(statuses(&[&start, &end]), json!(["error"]));
}

#[test]
fn an_mcp_call_has_its_namespace_and_the_status_of_its_end() {
    let mut call = call("a", "get", json!({}));
    call["payload"]["namespace"] = json!("mcp__tracker__");
    let end = json!({ "type": "mcp_tool_call_end", "call_id": "a", "result": { "Ok": { "isError": true, "content": [{ "text": "gone" }] } } });
    let events = events_of([call, message(end), output("a", "gone")]);
    assert_eq!(
        (&events[0]["tool"], &events[0]["error"]),
        (&json!("mcp__tracker__get"), &json!("gone"))
    );
}

#[test]
fn code_mode_is_named_after_its_one_tool() {
    let script = |id: &str, input: &str| {
        record(
            "response_item",
            1,
            json!({ "type": "custom_tool_call", "call_id": id, "name": "exec", "input": input }),
        )
    };
    let failed = message(
        json!({ "type": "item_completed", "item": { "status": "failed", "exit_code": 2 } }),
    );
    let events = events_of([
        script("a", r#"await tools.exec_command({cmd: "git log"}); tools.exec_command({})"#),
        failed.clone(),
        output("a", "Script completed\nOutput:\n"),
        failed,
        script("b", "tools.one(); tools.two()"),
        output("b", "Script completed\nOutput:\n"),
    ]);
    assert_eq!(column(&events, "tool"), json!(["exec_command", "exec"]));
    assert_eq!(column(&events, "subtool"), json!(["git log", null]));
    assert_eq!(column(&events, "error"), json!(["Exit code 2", null]));
}

#[test]
fn a_fork_skips_the_history_that_it_replays() {
    let turn = |id: &str| message(json!({ "type": "task_started", "turn_id": id }));
    let replayed = [vec![turn("6")], sample()].concat();
    let own = vec![
        turn("8"),
        usage(301, 200),
        call("c", "own", json!({})),
        output("c", "done"),
        usage(331, 30),
    ];
    for mut fork in [
        json!({ "forked_from_id": "5" }),
        json!({ "subagent_history_start_ordinal": replayed.len() + 1 }),
    ] {
        fork["id"] = json!("7");
        let mut records = [vec![header(fork)], replayed.clone(), own.clone()].concat();
        records
            .iter_mut()
            .enumerate()
            .for_each(|(ordinal, record)| record["ordinal"] = ordinal.into());
        let (events, coverage) = read(&[&lines(records)]);
        assert_eq!(
            (column(&events, "input_tokens"), coverage.unattributed_input_tokens),
            (json!([30]), 0)
        );
    }
}

#[test]
fn the_legacy_layout_has_no_times() {
    let header = json!({ "id": "5", "timestamp": at(3), "instructions": null });
    let (events, _) = read(&[&lines([
        &header,
        &call("a", "shell", json!({}))["payload"],
        &output("a", "done")["payload"],
    ])]);
    assert_eq!(events[0]["unknown"], json!(["started_at_ms", "duration_ms"]));
}
