//! Evaluation and training runs.

use agenttrace::Format;
use serde_json::{Value, json};

use super::read;
use crate::support::routes::assert_reads_alike;
use crate::support::{Folder, column, lines, with};

pub fn asks(id: &str, name: &str) -> Value {
    json!({ "role": "assistant", "tool_calls": [{ "id": id, "function": { "name": name, "arguments": r#"{"command":"git push"}"# } }] })
}

pub fn answers(id: &str, text: &str) -> Value {
    json!({ "role": "tool", "tool_call_id": id, "content": text })
}

pub fn chat() -> Value {
    let messages = [
        asks("c", "bash"),
        answers("c", "Error: no"),
        asks("c", "get"),
        answers("c", "fine"),
        asks("d", "get"),
    ];
    json!({ "task": "a", "messages": messages, "reward": 1.0 })
}

pub fn atif() -> Value {
    let step = |name: &str, result: Value| {
        let call = json!({ "tool_call_id": "c", "function_name": name, "arguments": {} });
        json!({ "source": "agent", "tool_calls": [call], "observation": { "results": [result] }, "metrics": { "prompt_tokens": 10 } })
    };
    let copied = crate::support::with(step("old", json!({})), "is_copied_context", true);
    let steps = [copied, step("a", json!({ "content": "x", "extra": { "is_error": true } }))];
    let subagent = json!({ "trajectory_id": "helper", "steps": [step("b", json!({ "source_call_id": "c", "content": "y" }))] });
    json!({ "schema_version": "ATIF-v1.7", "agent": { "model_name": "m" }, "steps": steps, "subagent_trajectories": [subagent], "session_id": "s" })
}

pub fn inspect() -> Value {
    let long = "attachment://1";
    let events = json!([
        { "event": "model", "model": "m", "input": [], "output": { "usage": { "input_tokens": 5, "input_tokens_cache_read": 5, "output_tokens": 1, "total_tokens": 11 } } },
        { "event": "span_begin", "type": "tool", "id": "span" },
        { "event": "tool", "id": "c", "function": "bash", "arguments": { "command": long }, "result": "no", "timestamp": "2026-01-01T00:00:00", "completed": "2026-01-01T00:00:02Z" },
        { "event": "sandbox", "action": "exec", "span_id": "span", "result": 2, "output": "no" },
    ]);
    let asked = json!({ "role": "assistant", "tool_calls": [{ "id": "c", "function": "bash", "arguments": { "command": "make" } }] });
    let sample = json!({ "id": 1, "epoch": 2, "messages": [asked], "events": events, "scores": { "first": { "value": "C" }, "second": { "value": "@" } } });
    json!({ "version": 2, "status": "success", "eval": {}, "samples": [sample] })
}

pub fn swe_agent() -> Value {
    let steps = json!([{ "action": "open a.py", "observation": "The path a.py does not exist", "execution_time": 0.5 }, { "action": "", "observation": "" }]);
    json!({ "attempts": [{ "trajectory": steps }, { "trajectory": steps }], "trajectory": steps, "info": { "exit_status": "submitted", "model_stats": { "tokens_sent": 9 } } })
}

pub fn mini() -> Value {
    let turn = json!({ "role": "assistant", "extra": { "actions": [{ "command": "ls" }], "timestamp": 1_767_225_600.5 } });
    let result = json!({ "role": "user", "extra": { "returncode": 2, "raw_output": "no", "timestamp": 1_767_225_601 } });
    json!({ "info": { "mini_version": "2", "exit_status": "Submitted" }, "messages": [turn, result] })
}

pub fn langfuse() -> Value {
    json!({ "id": "1", "trace_id": "t", "type": "TOOL", "name": "execute_tool get", "level": "ERROR", "start_time": "2026-01-01 00:00:00.100000", "end_time": "2026-01-01 00:00:01" })
}

pub fn flat_span() -> Value {
    let attributes = json!({ "tool.name": "get" });
    json!({ "name": "x", "context": { "trace_id": 1, "span_id": 2 }, "span_kind": "TOOL", "start_time": 1_767_225_600_000_u64, "end_time": 1_767_225_600_007_u64, "status": { "status_code": "error" }, "attributes": attributes, "events": [] })
}

pub fn jaeger() -> Value {
    let tags = json!([{ "key": "gen_ai.operation.name", "value": "execute_tool" }, { "key": "error", "value": true }]);
    let span = json!({ "traceID": "t", "spanID": "1", "operationName": "get", "startTime": 1000, "duration": 2500, "tags": tags });
    json!({ "data": [{ "traceID": "t", "spans": [span] }] })
}

#[test]
fn each_format_gives_its_calls_in_any_layout() {
    for (run, key, expected) in [
        (chat(), "error", json!(["Error: no", null])),
        (chat(), "session", json!(["t#1", "t#1"])),
        (chat(), "outcome", json!(["1", "1"])),
        (chat(), "subtool", json!(["git push", null])),
        (json!({ "messages": chat()["messages"].to_string() }), "tool", json!(["bash", "get"])),
        (
            json!({ "info": {}, "simulations": [chat(), chat()] }),
            "session",
            json!(["t#1", "t#1", "t#2", "t#2"]),
        ),
        (chat()["messages"].clone(), "tool", json!(["bash", "get"])),
        (atif(), "status", json!(["error", "ok"])),
        (atif(), "agent", json!([null, "helper"])),
        (atif(), "session", json!(["s", "s"])),
        (inspect(), "error", json!(["Exit code 2\nno"])),
        (inspect(), "subtool", json!(["make"])),
        (inspect(), "input_tokens", json!([10])),
        (inspect(), "session", json!(["1_epoch_2"])),
        (inspect(), "outcome", json!(["C"])),
        (swe_agent(), "duration_ms", json!([500, 500])),
        (swe_agent(), "status", json!(["error", "error"])),
        (mini(), "duration_ms", json!([500])),
        (mini(), "outcome", json!(["Submitted"])),
        (langfuse(), "duration_ms", json!([900])),
        (flat_span(), "duration_ms", json!([7])),
        (flat_span(), "status", json!(["error"])),
        (jaeger(), "duration_ms", json!([3])),
        (jaeger(), "status", json!(["error"])),
    ] {
        for text in [run.to_string(), format!("{run:#}").replace('\n', "\r\n")] {
            let (events, coverage) = read(&[&text.replace(r#""@""#, "NaN")]);
            assert_eq!(
                (column(&events, key), coverage.skipped_records),
                (expected.clone(), 0),
                "{key}: {text}"
            );
        }
    }
}

#[test]
fn the_traces_of_langfuse_are_runs_within_their_session() {
    let of = |trace| with(with(langfuse(), "trace_id", trace), "session_id", "s");
    let folder = Folder::with(&[("t", &lines([of("a"), of("b")]))]);
    folder.run("archive t -o stored").ok();
    for input in ["t", "stored"] {
        let calls =
            folder.run(&format!("calls {input} --sort order --format json")).json()["calls"].take();
        assert_eq!(
            [column(&calls, "run"), column(&calls, "session")],
            [json!(["a", "b"]), json!(["s", "s"])]
        );
    }
}

#[test]
fn an_archive_that_is_appended_to_a_log_is_refused() {
    let folder = Folder::with(&[("t", &lines([langfuse(), json!({ "agenttrace_archive": 2 })]))]);
    folder.run("report t").fails(1, "to an archive");
}

#[test]
fn failures_are_told_from_text() {
    for (text, has_failed) in [
        ("OBSERVATION:\n<returncode>1</returncode>", true),
        ("<returncode>0</returncode>\nError: printed", false),
        ("<exception>slow</exception>\n<returncode>-1</returncode>", true),
        ("Chunk ID: a\nWall time: 1\nProcess exited with code 3", true),
        ("Error: still going\n[Command finished with exit code 0]\n", false),
        ("[The command completed with exit code -1.]", false),
        (r#"{"metadata":{"exit_code":1}}"#, true),
        (r#"{"error":"","errors":2}"#, false),
        (r#"{"status":"error"}"#, true),
        ("ERROR: no", true),
        ("no error: fine", false),
    ] {
        let (events, coverage) =
            read(&[&json!({ "messages": [asks("c", "a"), answers("c", text)] }).to_string()]);
        assert_eq!(
            (events[0]["status"] == "error", coverage.failures_lower_bound),
            (has_failed, true),
            "{text}"
        );
    }
}

#[test]
fn calls_in_text_count_if_they_ran() {
    let say = |role: &str, text: &str| json!({ "role": role, "content": text });
    let messages = [
        say("assistant", "So.\n<function=edit>\n<parameter=path>a</parameter>\n</function>"),
        say("user", "done"),
        say("assistant", "```python\nprint()\n```"),
        say("user", "Thanks!"),
        say("assistant", "```\nsubmit\n```"),
        say("user", "OBSERVATION: ok"),
    ];
    assert_eq!(
        column(&read(&[&json!({ "messages": messages }).to_string()]).0, "tool"),
        json!(["edit", "submit"])
    );
}

#[test]
fn many_runs_are_summed_up_and_show_no_times() {
    let log = lines((0..400).map(|_| chat()));
    assert_reads_alike(&[log.as_bytes()]);
    let folder = Folder::with(&[("t", &log)]);
    folder.run("snapshot t --by task -o t.snap").ok();
    for input in ["t", "t.snap"] {
        let report = folder.run(&format!("report {input} --by task --format json")).json();
        let runs = json!({ "count": 400, "p50_calls": 2, "p95_calls": 2, "p50_errors": 1, "p95_errors": 1, "p50_tokens": null, "p95_tokens": null,
            "p50_errors_at_least": 1, "p95_errors_at_least": 1,
            "failed": 0, "run_error_rate": 0, "solved": 400, "solve_rate": 1, "mean_reward": 1 });
        assert_eq!((&report["runs"], &report["ranked_by"]), (&runs, &json!("calls")));
        assert_eq!(
            (&report["coverage"]["unanswered_calls"], &report["groups"][0]["key"]["task"]),
            (&json!(400), &json!("a"))
        );
    }
    let text = folder.run("report t").ok();
    assert!(text.contains("lower bound") && !text.contains("0ms"), "{text}");
    // Only the failures of `get` are unknown. Times, which no call has, get no column.
    assert_eq!(text.matches('?').count(), 1, "{text}");
}

#[test]
fn a_harbor_trial_counts_once_and_has_its_reward() {
    let result =
        |reward: f64| json!({ "verifier_result": { "rewards": { "reward": reward } } }).to_string();
    let folder = Folder::with(&[
        ("job/a/agent/trajectory.json", &atif().to_string()),
        ("job/a/agent/mini-swe-agent.trajectory.json", &mini().to_string()),
        ("job/a/result.json", &result(1.0)),
        ("job/b/agent/trajectory.json", &atif().to_string()),
        ("job/b/agent/sessions/x.jsonl", &lines(super::claude_code::sample())),
        ("job/b/result.json", &result(0.5)),
        ("job/tool-results/c.json", &chat().to_string()),
    ]);
    let report = folder.run("report job --by outcome --format json").json();
    assert_eq!(column(&report["groups"], "key"), json!([{ "outcome": "1" }, { "outcome": "0.5" }]));
    assert_eq!(
        (column(&report["groups"], "calls"), &report["runs"]["count"]),
        (json!([1, 2]), &json!(2))
    );
}

#[test]
fn groups_count_their_runs() {
    let runs = [1, 0, 1].map(|reward| with(chat(), "reward", reward));
    let folder = Folder::with(&[("t", &lines(runs))]);
    folder.run("snapshot t --by tool,outcome -o t.snap").ok();
    for input in ["t", "t.snap"] {
        let groups = |by| {
            folder.run(&format!("report {input} --by {by} --format json")).json()["groups"].take()
        };
        assert_eq!(column(&groups("outcome"), "runs"), json!([2, 1]));
        assert!(
            groups("tool")
                .as_array()
                .unwrap()
                .iter()
                .all(|group| group.get("runs").is_none() && group["calls"] != 0)
        );
    }
}

#[test]
fn steps_of_other_shapes_are_not_swe_agents() {
    let steps = json!([{ "action": { "name": "noop" }, "observation": "calm" }]);
    let output = json!([{ "type": "function_call", "call_id": "c", "name": "noop" }]);
    let run = json!({ "response": { "output": output }, "trajectory": steps });
    let (_, coverage) = read(&[&run.to_string()]);
    assert_eq!((coverage.formats, coverage.unanswered_calls), ([Format::Chat].into(), 1));
}
