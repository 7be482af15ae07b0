//! Requests to a model that failed.

use serde_json::{Value, json};

use super::claude_code::{record, result, tool_use};
use super::{agents, at, codex};
use crate::support::{Folder, column, lines, with};

pub fn rate_limit(second: u64) -> Value {
    let error = json!({ "status": 429, "error": { "error": { "message": "Slow down" } } });
    json!({ "type": "system", "subtype": "api_error", "error": error, "uuid": format!("u{second}"), "parentUuid": null, "sessionId": "s", "timestamp": at(second) })
}

fn report(records: &[Value]) -> Value {
    Folder::new().pipe(lines(records), "report --format json").json()
}

#[test]
fn a_session_that_only_met_rate_limits_has_a_report_but_no_summary() {
    let gave_up = record(
        "assistant",
        3,
        json!({ "model": "<synthetic>", "content": [{ "type": "text", "text": "API Error: 500" }] }),
    );
    let log =
        [rate_limit(1), rate_limit(2), rate_limit(2), with(gave_up, "isApiErrorMessage", true)];
    let report = report(&log);
    assert_eq!(
        (&report["models"][0]["turns"], &report["models"][0]["failed_turns"]),
        (&json!(0), &json!(3))
    );
    assert_eq!(
        column(&report["turn_causes"], "example"),
        json!(["429 Slow down", "API Error: 500"])
    );
    assert_eq!(column(&report["turn_causes"], "count"), json!([2, 1]));
    assert!(
        Folder::new().pipe(lines(&log), "report").ok().contains("3 of 3 requests to models failed")
    );
    Folder::new().pipe(lines(&log), "calls").ok();
    Folder::new().pipe(lines(&log), "summarize").fails(1, "events must be a non-empty array");
}

#[test]
fn a_failed_turn_has_the_model_of_its_retry() {
    let mut retry = tool_use(2, "m", "a", "Read", 1);
    retry["message"]["model"] = json!("m1");
    let report = report(&[rate_limit(1), retry, result(3, "a", json!(""), false), rate_limit(4)]);
    let models = &report["models"];
    assert_eq!(
        [column(models, "model"), column(models, "turns"), column(models, "failed_turns")],
        [json!(["m1"]), json!([1]), json!([2])]
    );
}

#[test]
fn their_finding_lists_them_under_a_cause_of_calls_and_under_one_of_turns() {
    let overloaded = with(rate_limit(5), "error", json!({ "status": 529 }));
    let failed_call = [tool_use(2, "m", "a", "Read", 1), result(3, "a", json!("gone"), true)];
    let log = [&failed_call[..], &[rate_limit(4), overloaded, rate_limit(6)]].concat();
    let folder = Folder::new();
    folder.write("t", lines(&log));
    for (causes, failed) in [("causes", 3), ("turn_causes", 2)] {
        let id = report(&log)[causes][0]["id"].take();
        let line = format!("report t --format json --cause {}", id.as_str().unwrap());
        let report = folder.run(&line).json();
        let mut findings = report["findings"].as_array().unwrap().iter();
        let finding = findings.find(|finding| finding["kind"] == "failed_turns").unwrap();
        let command = finding["command"].as_str().unwrap().trim_start_matches("agenttrace ");
        let list = folder.run(&format!("{command} --format json")).json();
        assert_eq!(finding["count"], failed);
        assert_eq!(list["turns"].as_array().unwrap().len(), failed, "{command}");
    }
}

#[test]
fn each_agent_has_its_own_record_of_one() {
    let qwen_event =
        json!({ "uiEvent": { "event.name": "qwen-code.api_error", "error_message": "busy" } });
    let opencode_retry =
        json!({ "type": "retry", "error": { "name": "APIError", "data": { "message": "busy" } } });
    for (log, failure) in [
        (
            codex::sample(),
            json!({ "timestamp": at(9), "type": "event_msg", "payload": { "type": "stream_error", "message": "busy" } }),
        ),
        (agents::codex_exec(100), json!({ "type": "error", "message": "busy" })),
        (
            agents::pi(),
            json!({ "type": "message", "id": "z", "timestamp": at(9), "message": { "role": "assistant", "stopReason": "error", "errorMessage": "busy" } }),
        ),
        (
            agents::copilot(),
            json!({ "type": "session.error", "id": "z", "timestamp": at(9), "data": { "errorType": "query", "message": "busy" } }),
        ),
        (
            agents::gemini(),
            json!({ "id": "z", "type": "error", "timestamp": at(9), "content": "[API Error: busy]" }),
        ),
        (
            agents::qwen(),
            with(with(agents::qwen().remove(0), "uuid", "z"), "systemPayload", qwen_event),
        ),
        (
            agents::opencode_stream(),
            with(agents::opencode_stream().remove(0), "part", opencode_retry),
        ),
        (
            agents::claude_stream(),
            json!({ "type": "system", "subtype": "api_retry", "error": "busy", "session_id": "s" }),
        ),
    ] {
        let [before, after] = [report(&log), report(&[log, vec![failure.clone()]].concat())];
        let sum = |report: &Value, key: &str| -> u64 {
            report["models"]
                .as_array()
                .unwrap()
                .iter()
                .map(|model| model[key].as_u64().unwrap())
                .sum()
        };
        assert_eq!(
            [sum(&after, "failed_turns"), sum(&after, "turns")],
            [1, sum(&before, "turns")],
            "{failure}"
        );
        assert!(after["turn_causes"][0]["example"].as_str().unwrap().contains("busy"), "{failure}");
    }
}

#[test]
fn a_failure_that_is_repeated_up_a_tree_counts_once_and_costs_no_usage() {
    let span = |id: u64, parent: u64, code: &str, attributes: Value| json!({ "name": "n", "context": { "trace_id": "t", "span_id": id }, "parent_id": parent, "start_time": at(1), "status_code": code, "attributes": attributes });
    let chat = json!({ "gen_ai.operation.name": "chat" });
    let agent = json!({ "gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 7 });
    let report = report(&[
        span(3, 2, "ERROR", chat.clone()),
        span(2, 1, "ERROR", chat),
        span(1, 0, "ERROR", agent),
    ]);
    let model = &report["models"][0];
    assert_eq!([&model["turns"], &model["failed_turns"], &model["input_tokens"]], [1, 1, 7]);
}
