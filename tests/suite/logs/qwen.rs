//! Qwen Code, beyond what it has in common with the other agents.

use serde_json::{Value, json};

use super::whole_runs::figures;
use super::{agents, at, read};
use crate::support::{Folder, column, lines, with};

#[test]
fn a_fork_that_sorts_first_leaves_its_parent_the_calls() {
    let copy = |record| {
        with(with(record, "sessionId", "fork"), "forkedFrom", json!({ "sessionId": "qwen" }))
    };
    let fork = lines(agents::qwen().into_iter().map(copy));
    assert_eq!(column(&read(&[&fork, &lines(agents::qwen())]).0, "session"), json!(["qwen"]));
}

/// A chat whose records come a second apart.
fn chat(records: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let complete = |(second, record): (u64, Value)| {
        let record = with(with(record, "uuid", format!("u{second}")), "timestamp", at(second));
        with(with(record, "sessionId", "s"), "parentUuid", "")
    };
    (0..).zip(records).map(complete).collect()
}

fn asks(tool: &str, args: Value) -> Value {
    let call = json!({ "id": "call_0123456789abcdef", "name": tool, "args": args });
    json!({ "type": "assistant", "message": { "parts": [{ "functionCall": call }] } })
}

fn uses(record: Value, input: u64) -> Value {
    with(
        record,
        "usageMetadata",
        json!({ "promptTokenCount": input, "totalTokenCount": input + 1 }),
    )
}

fn answers(response: Value) -> Value {
    let result = json!({ "id": "call_0123456789abcdef", "response": response });
    json!({ "type": "tool_result", "message": { "parts": [{ "functionResponse": result }] } })
}

#[test]
fn a_record_without_usage_continues_the_turn_of_a_subagent() {
    let thinks = uses(json!({ "type": "assistant", "message": { "parts": [] } }), 10);
    let denial = with(
        answers(json!({ "error": "no" })),
        "toolCallResult",
        json!({ "errorType": "execution_denied" }),
    );
    let records = [thinks, asks("tool_call", json!({ "name": "mcp__s__t" })), denial];
    let (events, _) = read(&[&lines(chat(records.map(|record| with(record, "agentId", "kid"))))]);
    let found = ["tool", "input_tokens", "stopped_by"].map(|key| &events[0][key]);
    assert_eq!(json!(found), json!(["mcp__s__t", 10, "policy"]));
}

#[test]
fn the_model_of_a_subagent_is_in_the_file_beside_its_log() {
    let log = lines(chat([asks("ls", json!({})), answers(json!({}))]));
    let meta = json!({ "persistedCliFlags": { "model": "m" } }).to_string();
    let folder = Folder::with(&[("agent-a.jsonl", &log), ("agent-a.meta.json", &meta)]);
    assert_eq!(folder.run("events agent-a.jsonl").json()["model"], "m");
}

fn telemetry(name: &str, event: Value) -> Value {
    let event = with(event, "event.name", format!("qwen-code.{name}"));
    json!({ "type": "system", "subtype": "ui_telemetry", "systemPayload": { "uiEvent": event } })
}

#[test]
fn telemetry_adds_durations_and_the_requests_that_left_no_message() {
    let request = |input: u64| {
        telemetry(
            "api_response",
            json!({ "input_token_count": input, "total_token_count": input + 1 }),
        )
    };
    let lasted =
        telemetry("tool_call", json!({ "call_id": "call_0123456789abcdef", "duration_ms": 7 }));
    let log = chat([
        request(10),
        request(10),
        request(300),
        uses(asks("ls", json!({})), 10),
        lasted,
        answers(json!({})),
    ]);
    assert_eq!(agents::counts(&[&log]), [1, 0, 320, 3]);
    assert_eq!(agents::counts(&[&log, &log]), [1, 0, 320, 3]);
    assert_eq!(read(&[&lines(log)]).0[0]["duration_ms"], 7);
}

#[test]
fn telemetry_in_a_file_beside_the_chat_gives_what_it_gives_within_it() {
    let request = |input: u64| {
        let counts = json!({ "input_token_count": input, "total_token_count": input + 1 });
        telemetry("api_response", counts)
    };
    let says = || json!({ "type": "assistant", "message": { "parts": [{ "text": "so" }] } });
    for duration_ms in [7, 1500] {
        let lasted = json!({ "call_id": "call_0123456789abcdef", "duration_ms": duration_ms });
        // The first reply is discarded, the last request is a compaction's, and all but that are alike.
        let mut records = vec![request(10), request(10), uses(asks("ls", json!({})), 10)];
        records.extend([telemetry("tool_call", lasted), answers(json!({}))]);
        records.push(telemetry("api_error", json!({ "error_message": "429" })));
        records.extend((0..3).flat_map(|_| [request(10), uses(says(), 10)]));
        let whole = chat(records.into_iter().chain([request(300)]));
        let (mut messages, mut beside) = (Vec::<Value>::new(), Vec::new());
        for record in whole.iter().cloned() {
            let parent = messages.last().map_or(Value::Null, |last| last["uuid"].clone());
            let file = if record["type"] == "system" { &mut beside } else { &mut messages };
            file.push(with(record, "parentUuid", parent));
        }
        let folder = Folder::with(&[
            ("whole.jsonl", &lines(&whole)),
            ("chats/s.jsonl", &lines(messages)),
            ("chats/s.telemetry.json", &lines(beside)),
            ("chats/s.title.json", r#"{"version":1}"#),
        ]);
        folder.run("archive chats -o history").ok();
        let found = |input: &str| {
            let report = folder.run(&format!("report {input} --format json")).json();
            let summary = folder.run(&format!("summarize {input}")).json();
            json!([
                figures(&report["models"][0], "turns failed_turns input_tokens"),
                figures(&report["all_calls"], "total_duration_ms work_ms waiting_ms"),
                summary["tools"][0]["total_duration_ms"],
                report["coverage"]["skipped_files"],
            ])
        };
        let expected = json!([[6, 1, 350], [duration_ms, duration_ms, 0], duration_ms, 0]);
        for input in ["whole.jsonl", "chats", "chats/s.jsonl", "history", "history chats"] {
            assert_eq!(found(input), expected, "{input}");
        }
    }
}

#[test]
fn the_calls_of_a_script_stand_for_it() {
    let made = |id: &str, success: bool| {
        let call =
            json!({ "call_id": id, "function_name": "ls", "success": success, "duration_ms": 5 });
        telemetry("tool_call", with(call, "parent_call_id", "call_0123456789abcdef"))
    };
    let log =
        chat([asks("exec", json!({})), made("1", false), made("2", true), answers(json!({}))]);
    assert_eq!(column(&read(&[&lines(log)]).0, "status"), json!(["error", "ok"]));
}

pub fn stream() -> Vec<Value> {
    let call = json!({ "type": "tool_use", "id": "call_0123456789abcdef", "name": "run_shell_command", "input": {} });
    let result = json!({ "type": "tool_result", "tool_use_id": call["id"], "is_error": true, "content": "Output: no\nExit Code: 2" });
    let usage = |input: u64| json!({ "input_tokens": input, "cache_read_input_tokens": 4, "output_tokens": 1 });
    let records = [
        json!({ "type": "system", "subtype": "init", "qwen_code_version": "1" }),
        json!({ "type": "assistant", "message": { "id": "m1", "content": [call], "usage": usage(10) } }),
        json!({ "type": "user", "message": { "content": [result] } }),
        json!({ "type": "result", "usage": usage(25) }),
    ];
    records.map(|record| with(record, "session_id", "s")).into()
}

#[test]
fn a_stream_counts_the_cache_once_and_yields_to_its_chat() {
    assert_eq!(read(&[&lines(stream())]).0[0]["error"], "Exit code 2\nno");
    assert_eq!(agents::counts(&[&stream()]), [1, 0, 25, 1]);
    let chat = chat([uses(asks("run_shell_command", json!({})), 25), answers(json!({}))]);
    assert_eq!(agents::counts(&[&stream(), &chat]), [1, 0, 25, 1]);
}
