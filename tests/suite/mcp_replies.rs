//! What a client's model has to read: the list of tools, and replies that say what to ask next.

use serde_json::{Value, json};

use crate::support::client::Client;
use crate::support::{agenttrace, column, in_project};

fn client() -> Client {
    Client::initialized(agenttrace().args(["mcp", "--allow"]).arg(in_project("examples")))
}

/// Returns the key and the length of the longest list in a value, apart from those that are never cut.
fn longest_list<'a>(key: &'a str, value: &'a Value) -> (usize, &'a str) {
    match value {
        _ if ["unknown", "caveats", "summary", "interval", "next"].contains(&key) => (0, key),
        Value::Array(items) => {
            items.iter().map(|item| longest_list(key, item)).fold((items.len(), key), Ord::max)
        }
        Value::Object(members) => {
            members.iter().map(|(key, it)| longest_list(key, it)).fold((0, key), Ord::max)
        }
        _ => (0, key),
    }
}

#[test]
fn the_list_of_tools_takes_at_most_8_kb() {
    let mut client = client();
    client.send_request(1, "tools/list", json!({}));
    let line = client.receive_line();
    assert!(line.len() <= 8000 && line.contains("show_trace_run"), "{} bytes: {line}", line.len());
}

#[test]
fn top_bounds_every_list() {
    let mut client = client();
    for (tool, arguments) in [
        ("summarize_trace_file", json!({ "path": "session.jsonl" })),
        ("report_trace_file", json!({ "path": "session.jsonl" })),
        ("report_trace_file", json!({ "path": "claude-code.jsonl", "by": ["tool"] })),
        ("report_trace_file", json!({ "path": "runs.jsonl" })),
        (
            "compare_trace_files",
            json!({ "path": "runs.jsonl", "split": "checkpoint=v1,v2", "by": ["task"] }),
        ),
        ("list_trace_runs", json!({ "path": "spans.jsonl" })),
        ("show_trace_run", json!({ "path": "claude-code.jsonl", "run": ["fix"] })),
    ] {
        let reply = client.call(tool, crate::support::with(arguments, "top", 2)).unwrap();
        let (len, key) = longest_list("", &reply);
        assert_eq!(len, 2, "{tool}: {key}");
    }
}

#[test]
fn a_finding_gives_the_next_call_which_finds_its_rows() {
    let mut client = client();
    let tools = client.request("tools/list", json!({}))["result"]["tools"].take();
    for path in ["session.jsonl", "claude-code.jsonl", "runs.jsonl", "spans.jsonl"] {
        let report = client.call("report_trace_file", json!({ "path": path })).unwrap();
        assert!(!report.to_string().contains("agenttrace "), "{report}");
        assert_ne!(report["findings"], json!([]));
        for Next { tool, arguments } in
            serde_json::from_value::<Vec<Next>>(column(&report["findings"], "next")).unwrap()
        {
            let schema = &tools.as_array().unwrap().iter().find(|it| it["name"] == *tool).unwrap()
                ["inputSchema"];
            for (name, value) in arguments.as_object().unwrap() {
                assert_eq!(
                    schema["properties"][name]["type"],
                    if value.is_array() { "array" } else { "string" },
                    "{name}"
                );
            }
            assert!(
                client.call(&tool, &arguments).unwrap()["matched"].as_u64() > Some(0),
                "{tool} {arguments}"
            );
        }
    }
}

#[derive(serde::Deserialize)]
struct Next {
    tool: String,
    arguments: Value,
}

#[test]
fn a_run_is_read_a_page_at_a_time() {
    let (mut client, mut kinds) = (client(), Vec::new());
    loop {
        let arguments =
            json!({ "path": "claude-code.jsonl", "run": ["fix"], "skip": kinds.len(), "top": 9 });
        let page = client.call("show_trace_run", arguments).unwrap();
        kinds.extend(column(&page["steps"], "kind").as_array().unwrap().clone());
        if page.get("later_steps").is_none() {
            break;
        }
    }
    assert_eq!(kinds.iter().filter(|kind| *kind == "call").count(), 16);
    let refusal =
        client.call("show_trace_run", json!({ "path": "claude-code.jsonl" })).unwrap_err();
    assert!(refusal.contains("bump-deps"), "{refusal}");
    let both = client
        .call(
            "show_trace_run",
            json!({ "path": "claude-code.jsonl", "run": ["fix", "bump"], "top": 1 }),
        )
        .unwrap();
    assert_eq!(
        (both["runs"].as_array().unwrap().len(), both["first_difference"].is_u64()),
        (2, true)
    );
}
