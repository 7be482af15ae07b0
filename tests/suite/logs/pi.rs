//! pi, beyond what it has in common with the other agents.

use serde_json::{Value, json};

use super::{agents, at, read};
use crate::support::{column, lines, with};

/// A session whose one turn calls `bash` as `a`, and gets this result two seconds later.
fn with_result(result: Value) -> String {
    let result = with(with(result, "role", "toolResult"), "toolCallId", "a");
    let entry = json!({ "type": "message", "id": "r", "timestamp": at(3), "message": result });
    lines(agents::pi()[..2].iter().chain([&entry]))
}

#[test]
fn a_stated_duration_counts_in_place_of_the_gap() {
    let (events, _) = read(&[&with_result(json!({ "durationMs": 53 }))]);
    assert_eq!(column(&events, "duration_ms"), json!([53]));
}

#[test]
fn an_abort_is_a_refusal_and_a_block_a_denial() {
    for (text, by) in [
        ("so far\n\nCommand aborted", json!("user")),
        ("Tool execution was blocked", json!("policy")),
        ("The port was blocked", json!(null)),
    ] {
        let (events, _) = read(&[&with_result(json!({ "isError": true, "content": text }))]);
        assert_eq!(events[0]["stopped_by"], by, "{text}");
    }
}

#[test]
fn the_calls_of_a_script_stand_for_it_unless_it_failed_by_itself() {
    let good = json!({ "id": "a/1", "name": "read", "status": "ok", "durationMs": 36 });
    let bad = json!({ "id": "a/2", "name": "bash", "status": "error", "durationMs": 8, "error": "no\n\nCommand exited with code 1" });
    for (calls, has_failed, errors) in [
        (json!([good, bad]), false, json!([null, "Exit code 1\nno"])),
        (json!([good, bad]), true, json!([null, "Exit code 1\nno"])),
        (json!([good]), true, json!(["thrown", null])),
    ] {
        let result = json!({ "isError": has_failed, "content": "thrown", "nestedCalls": { "calls": calls } });
        let (events, _) = read(&[&with_result(result)]);
        assert_eq!(
            (column(&events, "error"), column(&events, "input_tokens")),
            (errors, json!([5, 5]))
        );
    }
}

pub fn stream() -> Vec<Value> {
    let session = agents::pi();
    let mut stream = vec![session[0].clone(), json!({ "type": "agent_start" })];
    for (entry, at_ms) in session[1..4].iter().zip([1000, 3000, 4000]) {
        let message = with(entry["message"].clone(), "timestamp", at_ms);
        stream.push(json!({ "type": "message_update", "usage": { "input": 1 } }));
        for kind in ["message_start", "message_end", "turn_end"] {
            stream.push(json!({ "type": kind, "message": message }));
        }
    }
    stream.push(json!({ "type": "agent_end", "messages": [session[1]["message"]] }));
    stream
}

#[test]
fn a_stream_has_the_calls_of_its_session_and_yields_to_it() {
    let (events, _) = read(&[&lines(stream())]);
    assert_eq!(column(&events, "duration_ms"), json!([2000, 3000]));
    assert_eq!(agents::counts(&[&stream()]), [2, 1, 10, 2]);
    assert_eq!(agents::counts(&[&stream(), &agents::pi()]), agents::counts(&[&agents::pi()]));
}

#[test]
fn openclaws_tool_call_is_the_tool_that_it_reaches() {
    let arguments = json!({ "id": "mcp:kit:kit__get", "args": {} });
    let call =
        json!({ "type": "toolCall", "id": "c", "name": "tool_call", "arguments": arguments });
    let details = json!({
        "tool": { "mcp": { "serverName": "kit" } },
        "result": { "content": [{ "type": "text", "text": "no such key" }] },
    });
    let messages = [
        json!({ "role": "assistant", "content": [call] }),
        json!({ "role": "toolResult", "toolCallId": "c", "content": "A WARNING", "isError": true, "details": details }),
    ];
    let log = lines(messages.map(|message| json!({ "type": "message", "message": message })));
    let event = crate::support::Folder::new().pipe(log, "events --where server=kit").json();
    assert_eq!((&event["tool"], &event["error"]), (&json!("kit__get"), &json!("no such key")));
}
