//! The dialects of chats.

use serde_json::{Value, json};

use super::read;
use crate::support::column;

/// Each call's tool and status, and how many calls were unanswered or skipped.
fn calls(log: &Value) -> (Value, Value, u64) {
    let (events, coverage) = read(&[&log.to_string()]);
    assert_eq!(coverage.unmatched_results, 0, "{log}");
    (
        column(&events, "tool"),
        column(&events, "status"),
        coverage.unanswered_calls + coverage.skipped_records,
    )
}

fn sharegpt(messages: &[(&str, &str)]) -> Value {
    json!({ "conversations": messages.iter().map(|(from, value)| json!({ "from": from, "value": value })).collect::<Vec<_>>() })
}

#[test]
fn calls_and_results_may_be_roles_in_any_case() {
    let two = r#"[{"name":"a","arguments":{}},{"name":"b"}]"#;
    for (messages, statuses) in [
        (
            &[("HUMAN", "go"), ("function_call", two), ("Observation", "Error: no"), ("gpt", "so")]
                [..],
            ["error", "ok"],
        ),
        (
            &[("function_call", two), ("observation", "fine"), ("observation", "Error: no")],
            ["ok", "error"],
        ),
        (
            &[
                ("function_call", "{'arguments': {'name': 'x'}, 'name': 'a'}"),
                ("tool_call", r#"{"name":"b"}"#),
                ("observation", ""),
            ],
            ["ok", "ok"],
        ),
    ] {
        assert_eq!(calls(&sharegpt(messages)), (json!(["a", "b"]), json!(statuses), 0));
    }
    assert_eq!(calls(&sharegpt(&[("function_call", "no JSON")])), (json!([]), json!([]), 1));
}

#[test]
fn calls_and_results_may_be_between_tags() {
    let results = "<tool_response>\n{\"name\":\"a\",\"content\":\"Error: no\"}\n</tool_response>\n<tool_response>\nfine\n</tool_response>";
    for asks in [
        "<think><tool_call>{\"name\":\"never\"}</tool_call></think><tool_call>{\"name\":\"a\"}</tool_call><tool_call>{\"name\":\"b\"}",
        "I use <tool_call> tags.\n<tool_call>\n<function=a>\n</function>\n</tool_call><tool_call>b\n<arg_key>k</arg_key></tool_call>",
    ] {
        for role in ["tool", "user"] {
            assert_eq!(
                calls(&sharegpt(&[("gpt", asks), (role, results)])),
                (json!(["a", "b"]), json!(["error", "ok"]), 0),
                "{asks}"
            );
        }
    }
}

#[test]
fn each_message_may_be_json_in_a_string() {
    let run = super::runs::chat();
    let mut strings: Vec<_> =
        run["messages"].as_array().unwrap().iter().map(Value::to_string).collect();
    assert_eq!(calls(&json!({ "messages": strings })), calls(&run));
    strings[1].pop();
    assert_eq!(calls(&json!({ "messages": strings })), (json!([]), json!([]), 1));
}

#[test]
fn each_line_or_element_may_be_a_list_of_messages() {
    let asks =
        |tool| json!({ "role": "assistant", "tool_calls": [{ "function": { "name": tool } }] });
    let lists = [
        json!([asks("open")]),
        json!([{ "metadata": {} }, asks("a"), { "role": "tool", "content": "Error: no" }]),
    ];
    let as_lines = crate::support::lines(&lists);
    for log in [
        format!("{}\n{as_lines}", json!({ "metadata": { "name": "x" } })),
        format!("{:#}", json!(lists)),
        as_lines,
    ] {
        let (events, coverage) = read(&[&log]);
        assert_eq!(
            json!([column(&events, "session"), column(&events, "status")]),
            json!([["t#2"], ["error"]]),
            "{log}"
        );
        assert_eq!((coverage.unanswered_calls, coverage.skipped_records), (1, 0));
        crate::support::routes::assert_reads_alike(&[log.as_bytes()]);
    }
}

#[test]
fn code_in_the_text_before_a_real_call_is_no_call() {
    let run = json!({ "response": { "output": [
        { "type": "message", "role": "assistant", "content": "```python\n1 + 1\n```" },
        { "type": "function_call", "call_id": "1", "name": "run", "arguments": "{}" },
        { "type": "function_call_output", "call_id": "1", "output": "2" },
    ] } });
    assert_eq!(calls(&run), (json!(["run"]), json!(["ok"]), 0));
}
