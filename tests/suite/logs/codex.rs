use serde_json::{Value, json};

use super::{at, read};
use crate::support::cuts::harmful_cuts;
use crate::support::{Folder, column, lines};

pub fn record(kind: &str, seconds: u64, payload: Value) -> Value {
    json!({ "timestamp": at(seconds), "type": kind, "payload": payload })
}

pub fn header(payload: Value) -> Value {
    record("session_meta", 0, payload)
}

pub fn call(id: &str, name: &str, arguments: Value) -> Value {
    record(
        "response_item",
        1,
        json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string() }),
    )
}

pub fn output(id: &str, output: impl Into<Value>) -> Value {
    record(
        "response_item",
        2,
        json!({ "type": "function_call_output", "call_id": id, "output": output.into() }),
    )
}

pub fn message(payload: Value) -> Value {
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
    assert_eq!(statuses(&[&start, &end, &poll]), json!(["error", "ok"]));
    assert_eq!(statuses(&[&start, &poll, &end]), json!(["error", "ok"]));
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

fn script(id: &str, input: &str) -> Value {
    record(
        "response_item",
        1,
        json!({ "type": "custom_tool_call", "call_id": id, "name": "exec", "input": input }),
    )
}

fn command_item(id: &str, command: &str, exit_code: i64) -> Value {
    let status = if exit_code == 0 { "completed" } else { "failed" };
    let item = json!({ "type": "CommandExecution", "id": id, "command": ["sh", "-c", command], "status": status, "exit_code": exit_code });
    message(json!({ "type": "item_completed", "item": item }))
}

#[test]
fn the_items_of_a_script_are_the_calls_and_share_its_tokens() {
    let events = events_of([
        script("a", r#"await tools.exec_command({cmd: "git log"}); tools.exec_command({})"#),
        command_item("exec-1", "git log", 2),
        command_item("exec-2", "ls", 0),
        output("a", "Script completed\nOutput:\n"),
        usage(100, 100),
        script("b", "tools.one(); tools.two()"),
        output("b", "Script completed\nOutput:\n"),
    ]);
    assert_eq!(column(&events, "tool"), json!(["exec_command", "exec_command", "exec"]));
    assert_eq!(column(&events, "subtool"), json!(["git log", "ls", null]));
    assert_eq!(column(&events, "error"), json!(["Exit code 2", null, null]));
    assert_eq!(column(&events, "input_tokens"), json!([50, 50, 0]));
}

#[test]
fn a_script_is_a_call_beside_its_items_only_for_a_failure_of_its_own() {
    for (exit_code, thrown, tools) in [
        (0, "TypeError: no", json!(["exec", "exec_command"])),
        (0, "apply_patch verification failed: no", json!(["apply_patch", "exec_command"])),
        (-1, "exec_command failed: no", json!(["exec_command"])),
    ] {
        let failed = output("a", format!("Script failed\nOutput:\nScript error:\n{thrown}"));
        let events = events_of([
            script("a", "tools.exec_command({})"),
            command_item("exec-1", "ls", exit_code),
            failed,
        ]);
        assert_eq!((column(&events, "tool"), &events[0]["status"]), (tools, &json!("error")));
    }
}

#[test]
fn a_script_that_polls_leaves_the_failure_to_the_command() {
    let printed = |json: Value| format!("Script completed\nOutput:\n{json}");
    let events = events_of([
        script("a", "text(await tools.exec_command({cmd: 'make'}))"),
        output("a", printed(json!({ "session_id": 9 }))),
        script("b", "text(await tools.write_stdin({session_id: 9}))"),
        output("b", printed(json!({ "exit_code": 2 }))),
    ]);
    assert_eq!(column(&events, "status"), json!(["error", "ok"]));
    assert_eq!(column(&events, "work_ms"), json!([null, 0]));
}

#[test]
fn an_end_counts_once_wherever_it_stands() {
    let [call, end, output] =
        [call("a", "shell", json!({})), command_item("a", "ls", 1), output("a", "done")];
    for records in [
        vec![&call, &end, &output],
        vec![&end, &call, &output],
        vec![&call, &output, &end],
        vec![&call, &end],
    ] {
        let events = events_of(records.into_iter().cloned());
        assert_eq!(
            (column(&events, "tool"), column(&events, "status")),
            (json!(["shell"]), json!(["error"]))
        );
    }
    let succeeded =
        events_of([call, command_item("a", "ls", 0), self::output("a", "error: only words")]);
    assert_eq!(succeeded[0]["status"], "ok");
}

#[test]
fn a_fork_skips_the_history_that_it_replays() {
    let turn = |id: &str| message(json!({ "type": "task_started", "turn_id": id }));
    let mut replayed = [vec![turn("6")], sample()].concat();
    replayed.iter_mut().for_each(|record| record["timestamp"] = at(0).into());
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

#[test]
fn a_command_that_a_rule_forbids_is_a_denial() {
    let reason =
        "`/bin/bash -lc 'touch x'` rejected: policy forbids commands starting with `touch`";
    let wrapped =
        format!(r#"exec_command failed: CreateProcess {{ message: "Rejected(\"{reason}\")" }}"#);
    for text in [reason, &wrapped] {
        let events = events_of([call("a", "exec_command", json!({})), output("a", text)]);
        assert_eq!(events[0]["stopped_by"], "policy", "{text}");
    }
}

/// Three replies without a count: one of 3 s with two calls, one of 2 s, and after another prompt one of 1 s.
fn without_counts() -> String {
    let item = |second, payload| record("response_item", second, payload);
    let said = |second, role: &str| item(second, json!({ "type": "message", "role": role }));
    let call = |second, id: &str| {
        item(second, json!({ "type": "function_call", "call_id": id, "name": "get" }))
    };
    let output = |second, id: &str| {
        item(second, json!({ "type": "function_call_output", "call_id": id, "output": "x" }))
    };
    lines([
        header(json!({ "id": "5" })),
        said(1, "user"),
        item(2, json!({ "type": "reasoning" })),
        call(3, "a"),
        call(4, "b"),
        record("event_msg", 4, json!({ "type": "token_count", "info": null })),
        output(5, "a"),
        output(6, "b"),
        said(8, "assistant"),
        said(9, "user"),
        said(10, "assistant"),
    ])
}

#[test]
fn a_session_without_counts_has_a_turn_for_each_reply() {
    let log = without_counts();
    let (first, rest) = (lines(log.lines().take(4)), lines(log.lines().skip(4)));
    let folder = Folder::with(&[("t", &log), ("copy", &log), ("first", &first), ("rest", &rest)]);
    for inputs in ["t", "t copy", "rest first", "first t rest"] {
        let turns =
            folder.run(&format!("turns {inputs} --sort started_at_ms --format json")).json();
        let columns =
            ["duration_ms", "calls", "input_tokens"].map(|key| column(&turns["turns"], key));
        assert_eq!(
            json!(columns),
            json!([[1000, 2000, 3000], [0, 0, 2], [null, null, null]]),
            "{inputs}"
        );
    }
}

#[test]
fn a_session_without_counts_may_be_cut_at_any_line() {
    assert_eq!(harmful_cuts(&without_counts()), []);
}
