//! How much of a call's time was work, and what the rest waited for.

use serde_json::{Value, json};

use super::claude_code::{record, result, tool_use};
use super::failed_turns::rate_limit;
use super::{agents, at, read};
use crate::support::{Folder, column, lines, with};

fn call(id: &str, tool: &str, [start, end]: [u64; 2]) -> [Value; 2] {
    [tool_use(start, id, id, tool, 1), result(end, id, json!(id), false)]
}

fn progress(second: u64, call: &str, data: Value) -> Value {
    json!({ "type": "progress", "sessionId": "s", "timestamp": at(second), "parentToolUseID": call, "data": data })
}

fn running(second: u64, call: &str, elapsed: u64) -> Value {
    progress(second, call, json!({ "type": "bash_progress", "elapsedTimeSeconds": elapsed }))
}

fn hook_began(second: u64, call: &str) -> Value {
    let data = json!({ "type": "hook_progress", "hookName": "PreToolUse:Edit", "command": "bash ~/bin/guard.sh --key=hunter2" });
    progress(second, call, data)
}

fn hook_ended(second: u64, call: &str, name: &str, ms: u64) -> Value {
    let hook = json!({ "type": "hook_success", "hookName": name, "toolUseID": call, "command": "lint.py", "durationMs": ms });
    json!({ "type": "attachment", "sessionId": "s", "timestamp": at(second), "attachment": hook })
}

/// Returns each call's work, bounded work, hooks and approval, in seconds.
fn split(log: &[Value]) -> Vec<[u64; 4]> {
    let (events, _) = read(&[&lines(log)]);
    let parts = |event: &Value| {
        let ms = |key: &str| event[key].as_u64();
        [
            ms("work_ms").or(ms("duration_ms")),
            ms("bounded_work_ms"),
            ms("hook_ms"),
            ms("approval_ms"),
        ]
        .map(|ms| ms.unwrap_or(0) / 1000)
    };
    events.as_array().unwrap().iter().map(parts).collect()
}

fn report(log: &[Value]) -> Value {
    Folder::new().pipe(lines(log), "report --format json").json()
}

#[test]
fn progress_measures_a_command_and_bounds_those_without_any() {
    let [begun, ended] = call("b", "Bash", [100, 700]);
    let log = [
        &call("a", "Bash", [0, 90])[..],
        &[begun, running(698, "b", 298), running(699, "b", 299), ended],
    ]
    .concat();
    assert_eq!(split(&log), [[3, 3, 0, 87], [300, 0, 0, 300]]);
    let tool = &report(&log)["tools"][0];
    assert_eq!(
        [&tool["capped_work_ms"], &tool["ranked_work_ms"], &tool["waiting_ms"]],
        [123_000, 303_000, 387_000]
    );
}

#[test]
fn without_progress_a_command_is_bounded_by_its_timeout_and_an_edit_by_two_seconds() {
    let mut patient = call("b", "Bash", [1000, 1500]);
    patient[0]["message"]["content"][0]["input"]["timeout"] = json!(400_000);
    let log = [
        call("a", "Bash", [0, 900]),
        patient,
        call("c", "Edit", [2000, 2060]),
        call("d", "Read", [2100, 2101]),
    ]
    .concat();
    assert_eq!(split(&log), [[120, 120, 0, 780], [400, 400, 0, 100], [2, 2, 0, 58], [1, 0, 0, 0]]);

    let report = report(&log);
    assert_eq!(column(&report["findings"], "kind"), json!(["waiting"]));
    assert_eq!(
        report["approvals"][0],
        json!({ "tool": "Bash", "subtool": "git push", "approval_calls": 2, "approval_ms": 880_000 })
    );
    assert_eq!(
        column(&report["findings"][0]["evidence"], "duration_ms"),
        json!([780_000, 100_000, 58_000])
    );
    let text = Folder::new().pipe(lines(&log), "report").ok();
    assert!(
        text.contains("at most 8m43s in tools, at least 15m38s waiting for approvals")
            && text.contains("≤8m40s"),
        "{text}"
    );
}

#[test]
fn a_start_and_timed_hooks_leave_exactly_the_work() {
    let [begun, ended] = call("a", "Bash", [0, 30]);
    let started = json!({ "type": "call-started", "timestamp": at(20), "toolUseId": "a" });
    let log = [
        begun,
        started,
        hook_ended(2, "a", "PreToolUse:Bash", 2000),
        ended,
        hook_ended(30, "a", "PostToolUse:Bash", 3000),
    ];
    assert_eq!(split(&log), [[7, 0, 5, 18]]);
    assert_eq!(
        column(&report(&log)["hooks"], "hook"),
        json!(["PostToolUse:Bash (lint.py)", "PreToolUse:Bash (lint.py)"])
    );
}

#[test]
fn a_hook_without_a_time_takes_the_wait_only_if_no_approval_can_have_been_asked() {
    let [begun, ended] = call("a", "Edit", [0, 60]);
    let prompt =
        with(record("user", 0, json!({ "content": "go" })), "permissionMode", "bypassPermissions");
    let allowed = with(ended.clone(), "permissionDecision", json!({ "source": "config" }));
    assert_eq!(split(&[begun.clone(), hook_began(0, "a"), ended.clone()]), [[2, 2, 0, 58]]);
    for log in [
        vec![prompt, begun.clone(), hook_began(0, "a"), ended],
        vec![begun, hook_began(0, "a"), allowed],
    ] {
        assert_eq!(split(&log), [[2, 2, 58, 0]]);
        let report = report(&log);
        assert_eq!(report["findings"][0]["name"], "PreToolUse:Edit (guard.sh)");
        assert!(!report.to_string().contains("hunter2"));
    }
}

#[test]
fn the_parts_of_the_time_agree_with_the_tables_and_a_copy_adds_nothing() {
    let stop = json!({
        "type": "system", "subtype": "stop_hook_summary", "sessionId": "s", "timestamp": at(80),
        "hookInfos": [{ "command": "say done", "durationMs": 1000 }, { "command": "./test.sh", "durationMs": 9000 }],
    });
    let [begun, ended] = call("a", "Edit", [10, 70]);
    let log = [
        record("user", 0, json!({ "content": "go" })),
        with(rate_limit(2), "retryInMs", 5000),
        begun,
        hook_ended(14, "a", "PreToolUse:Edit", 4000),
        ended,
        // This one ran after the result was written.
        hook_ended(71, "a", "PostToolUse:Edit", 1000),
        stop,
    ];
    let folder = Folder::with(&[("t", &lines(&log))]);
    folder.run("snapshot t -o t.snap").ok();
    for inputs in ["t", "t t", "t.snap"] {
        let report = folder.run(&format!("report {inputs} --format json")).json();
        assert_eq!(
            report["time"],
            json!({ "model_ms": 3000, "tool_ms": 2000, "hook_ms": 14_000, "retry_ms": 7000, "waiting_ms": 54_000 })
        );
        assert_eq!(column(&report["hooks"], "total_duration_ms"), json!([9000, 4000, 1000]));
        assert_eq!(
            [&report["all_calls"]["hook_ms"], &report["models"][0]["retry_ms"]],
            [4000, 7000]
        );
    }
    let of_events = folder.pipe(folder.run("events t").ok(), "report --format json").json();
    assert_eq!(
        [&of_events["all_calls"]["hook_ms"], &of_events["all_calls"]["approval_ms"]],
        [4000, 54_000]
    );
}

#[test]
fn a_background_command_works_until_it_ends_and_its_poll_waits_for_no_approval() {
    let mut poll = call("p", "TaskOutput", [20, 400]);
    poll[0]["message"]["content"][0]["input"] = json!({ "task_id": "b7" });
    poll[1]["message"]["content"][0]["content"] =
        json!("<task_id>b7</task_id><status>completed</status>");
    let begun = [
        tool_use(0, "a", "a", "Bash", 1),
        result(1, "a", json!("Command running in background with ID: b7."), false),
    ];
    assert_eq!(split(&[begun, poll].concat()), [[400, 0, 0, 0], [0, 0, 0, 0]]);
}

#[test]
fn a_failure_loses_only_the_time_that_its_tool_ran() {
    let log = [
        tool_use(0, "a", "a", "Bash", 1),
        running(2999, "a", 2),
        result(3000, "a", json!("Exit code 1\nE   no"), true),
    ];
    let report = report(&log);
    assert_eq!(
        [&report["causes"][0]["total_duration_ms"], &report["causes"][0]["work_ms"]],
        [3_000_000, 3000]
    );
}

#[test]
fn a_refusal_in_the_users_own_words_is_a_refusal() {
    let words = |id| result(9, id, json!("no, use the other file"), true);
    let decided = with(
        with(words("a"), "toolDenialKind", "permission-rule"),
        "permissionDecision",
        json!({ "source": "user_reject" }),
    );
    let report = report(&[
        tool_use(0, "a", "a", "Bash", 1),
        decided,
        tool_use(0, "b", "b", "ExitPlanMode", 1),
        words("b"),
    ]);
    assert_eq!(
        (column(&report["causes"], "kind"), &report["totals"]["total_errors"]),
        (json!(["refusal"]), &json!(2))
    );
}

#[test]
fn codex_and_copilot_say_when_their_tools_ran() {
    let line = |second, kind: &str, payload: Value| json!({ "timestamp": at(second), "type": kind, "payload": payload });
    let rollout = |policy: &str| {
        [
            line(0, "session_meta", json!({ "id": "s" })),
            line(0, "turn_context", json!({ "approval_policy": policy })),
            line(
                0,
                "response_item",
                json!({ "type": "function_call", "call_id": "a", "name": "shell", "arguments": "{}" }),
            ),
            line(
                50,
                "response_item",
                json!({ "type": "function_call_output", "call_id": "a", "output": "Exit code: 0\nWall time: 4 seconds\nOutput:\n" }),
            ),
        ]
    };
    assert_eq!(split(&rollout("on-request")), [[4, 0, 0, 46]]);
    assert_eq!(split(&rollout("never")), [[4, 0, 0, 0]]);

    let event = |second, kind: &str, data: Value| json!({ "type": kind, "id": kind, "parentId": null, "timestamp": at(second), "data": data });
    let session = [
        agents::copilot().remove(0),
        event(0, "tool.execution_start", json!({ "toolCallId": "a", "toolName": "bash" })),
        event(
            40,
            "permission.completed",
            json!({ "toolCallId": "a", "result": { "kind": "approved" } }),
        ),
        event(50, "tool.execution_complete", json!({ "toolCallId": "a", "success": true })),
    ];
    assert_eq!(split(&session), [[10, 0, 0, 40]]);
}
