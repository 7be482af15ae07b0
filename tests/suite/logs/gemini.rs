//! Gemini CLI, beyond what it has in common with the other agents.

use serde_json::{Value, json};

use super::{at, read};
use crate::support::{Folder, column, lines};

fn header(session: &str, second: u64) -> Value {
    json!({ "sessionId": session, "projectHash": "h", "startTime": at(second) })
}

/// A message of the model's, whose one call has come this far.
fn message(tool: &str, status: &str, response: Value) -> Value {
    let result = json!([{ "functionResponse": { "id": "a_0", "response": response } }]);
    let call = json!({ "id": "a_0", "name": tool, "status": status, "timestamp": at(3), "result": result });
    let tokens = json!({ "input": 10, "output": 1 });
    json!({ "id": "m1", "type": "gemini", "timestamp": at(1), "model": "m", "tokens": tokens, "toolCalls": [call] })
}

#[test]
fn a_failure_is_told_by_what_the_wrappers_hold() {
    let shell = "run_shell_command";
    let mcp = r#"MCP tool 'bad' reported tool error for function call: {"q":1} with response: [{"functionResponse":{"response":{"content":[{"text":"no such record"}]}}}]"#;
    let timeout = "<untrusted_context source=\"x\">\nCommand was automatically cancelled\n</untrusted_context>";
    for (tool, key, text, expected) in [
        (shell, "output", timeout, json!(["Command was automatically cancelled", null])),
        (
            shell,
            "error",
            "Output: no\nError: (none)\nExit Code: 1\nSignal: (none)",
            json!(["Exit code 1\nno", null]),
        ),
        (
            shell,
            "output",
            "Command was cancelled by user",
            json!(["Command was cancelled by user", "user"]),
        ),
        (shell, "output", "Output: denied by policy", json!([null, null])),
        (
            shell,
            "error",
            "Tool execution denied by policy.",
            json!(["Tool execution denied by policy.", "policy"]),
        ),
        ("mcp_s_bad", "error", mcp, json!(["no such record", null])),
    ] {
        let (events, _) =
            read(&[&lines([header("s", 0), message(tool, "success", json!({ key: text }))])]);
        assert_eq!(json!([events[0]["error"], events[0]["stopped_by"]]), expected, "{text}");
    }
}

#[test]
fn a_scheduled_call_is_no_copy_and_the_next_message_may_answer_it() {
    let scheduled = message("edit", "scheduled", json!(null));
    let (events, coverage) =
        read(&[&lines([&header("s", 0), &scheduled, &message("edit", "success", json!({}))])]);
    assert_eq!((&events[0]["status"], coverage.duplicate_calls), (&json!("ok"), 0));

    let response =
        json!({ "id": "a_0", "response": { "error": "Tool \"edit\" was canceled by the user." } });
    let refusal = json!({ "id": "m2", "type": "user", "timestamp": at(2), "content": [{ "functionResponse": response }] });
    let (events, _) = read(&[&lines([header("s", 0), scheduled, refusal])]);
    assert_eq!(json!([events[0]["stopped_by"], events[0]["duration_ms"]]), json!(["user", 1000]));
}

#[test]
fn imported_calls_belong_to_their_own_session_if_that_is_read() {
    let chat =
        |session, second| lines([header(session, second), message("edit", "success", json!({}))]);
    assert_eq!(column(&read(&[&chat("import", 9), &chat("own", 0)]).0, "session"), json!(["own"]));
    assert_eq!(column(&read(&[&chat("import", 9)]).0, "session"), json!(["import"]));
}

#[test]
fn the_server_of_a_call_is_known_as_for_opencode() {
    let mut chat = message("mcp_my_docs_find", "success", json!({}));
    chat["toolCalls"][0]["displayName"] = "find (my_docs MCP Server)".into();
    let opencode = lines(super::agents::opencode_stream()).replace("edit", "docs_find");
    for (log, server) in [(lines([header("s", 0), chat]), "my_docs"), (opencode, "docs")] {
        let report =
            Folder::new().pipe(log, "report --by server --where server=* --format json").json();
        assert_eq!(column(&report["groups"], "key"), json!([{ "server": server }]));
    }
}

pub fn stream() -> Vec<Value> {
    let denial = json!({ "type": "policy_violation", "message": "not here" });
    let tokens = json!({ "total_tokens": 25, "input_tokens": 20, "output_tokens": 3, "cached": 8 });
    vec![
        json!({ "type": "init", "timestamp": at(0), "session_id": "s", "model": "m" }),
        json!({ "type": "message", "timestamp": at(0), "role": "user", "content": "go" }),
        json!({ "type": "tool_use", "timestamp": at(1), "tool_name": "edit", "tool_id": "a_0", "parameters": {} }),
        json!({ "type": "tool_result", "timestamp": at(3), "tool_id": "a_0", "status": "error", "error": denial }),
        json!({ "type": "result", "timestamp": at(4), "stats": { "models": { "m": tokens } } }),
    ]
}

#[test]
fn a_stream_has_a_lower_bound_of_failures_and_yields_to_its_chat() {
    let (events, coverage) = read(&[&lines(stream())]);
    assert_eq!((&events[0]["stopped_by"], coverage.failures_lower_bound), (&json!("policy"), true));
    assert_eq!(super::agents::counts(&[&stream()]), [1, 0, 20, 5]);
    let chat = [header("s", 0), message("edit", "success", json!({}))];
    assert_eq!(super::agents::counts(&[&stream(), &chat]), [1, 0, 10, 1]);
}

#[test]
fn a_result_that_a_compaction_writes_again_is_not_unmatched() {
    let first = message("edit", "success", json!({}));
    let mut second = first.clone();
    (second["id"], second["toolCalls"][0]["id"]) = (json!("m2"), json!("a_1"));
    let response = json!({ "functionResponse": { "id": "a_0", "response": {} } });
    let again = json!({ "id": "m3", "type": "user", "content": [response] });
    let (events, coverage) = read(&[&lines([header("s", 0), first, second, again])]);
    assert_eq!((column(&events, "status"), coverage.unmatched_results), (json!(["ok", "ok"]), 0));
}
