//! What is said of input that is not read.

use serde_json::json;

use crate::logs::claude_code;
use crate::support::{Folder, lines};

const NOT_READ: &str = "error: not a format that agenttrace reads: ";

#[test]
fn an_unknown_file_is_told_so_first() {
    for (content, description) in [
        (
            r#"{"question":"q","status":"ok"}"#,
            r#"its first record has the keys "question", "status""#,
        ),
        (r#"[{"name":"n","answer":1}]"#, r#"its first record has the keys "name", "answer""#),
        ("[1,2]", "it does not begin with a record that has keys"),
        ("tool,status\na,ok\n", "it begins with no JSON object or array"),
        ("", "it is empty"),
    ] {
        for command in ["report", "calls", "report --lenient"] {
            let ran = Folder::with(&[("t", content)]).run(&format!("{command} t"));
            let error = &ran.stderr[ran.stderr.find("error: ").unwrap()..];
            assert!(error.starts_with(&format!("{NOT_READ}{description}")), "{command}: {error}");
            assert!(error.contains("lists the formats") && !error.contains("--map"), "{error}");
        }
    }
}

#[test]
fn a_summary_keeps_the_contracts_message_as_its_first_line() {
    let ran = Folder::new().pipe(r#"{"question":"q"}"#, "summarize");
    let (first, second) = ran.stderr.split_once('\n').unwrap();
    assert_eq!(first, "error: events must be a non-empty array (stdin, line 1, byte 0)");
    assert!(second.starts_with("hint: not a format that agenttrace reads: its first"), "{second}");
}

#[test]
fn a_record_like_one_call_gets_a_mapping() {
    let record = json!({ "name": "a", "latency_ms": 3, "success": true }).to_string();
    let ran = Folder::new().pipe(record, "report");
    assert!(ran.stderr.starts_with(NOT_READ), "{}", ran.stderr);
    ran.fails(1, "try --map tool=name --map duration_ms=latency_ms --map status=success;");
}

#[test]
fn our_own_events_with_a_fault_are_no_unknown_format() {
    let ran = Folder::new().pipe(r#"{"tool":"a","started_at_ms":0}"#, "report");
    assert!(ran.stderr.starts_with("error: events[0].duration_ms"), "{}", ran.stderr);
}

#[test]
fn a_log_without_calls_may_have_some_that_are_not_recognised() {
    let ran = Folder::new().pipe(lines(&claude_code::sample()[..1]), "calls");
    ran.fails(1, "error: the logs hold no tool call that agenttrace recognises");
}

#[test]
fn a_harnesss_own_files_are_not_reported_as_skipped() {
    let job = crate::support::in_project("tests/fixtures/faults/harbor-job");
    let trajectory = std::fs::read(job.join("build__a1/agent/trajectory.json")).unwrap();
    let folder = Folder::with(&[("d/project/s.jsonl", &lines(claude_code::sample()))]);
    folder.write("d/job/a/agent/trajectory.json", &trajectory);
    let own = [
        "job/result.json",
        "job/a/config.json",
        "job/a/result.json",
        "job/a/verifier/reward.json",
        "job/a/agent/episode-0/debug.json",
        "job/crashed/result.json",
        "project/s.meta.json",
        "project/sessions-index.json",
    ];
    let foreign = ["other/result.json", "project/t.meta.json"];
    for path in own.iter().chain(&foreign) {
        folder.write(&format!("d/{path}"), br#"{"some":"thing"}"#);
    }
    let coverage = folder.run("report d --format json").json()["coverage"].take();
    assert_eq!(
        (&coverage["files"], &coverage["skipped_files"]),
        (&json!(2), &json!(foreign.len()))
    );
}

#[test]
fn the_old_storage_of_opencode_is_named() {
    let folder = Folder::with(&[
        ("opencode/storage/message/ses_1/msg_1.json", r#"{"id":"msg_1","role":"user"}"#),
        ("opencode/storage/part/msg_1/prt_1.json", r#"{"id":"prt_1","type":"tool"}"#),
    ]);
    for path in ["opencode", "opencode/storage/part"] {
        folder.run(&format!("report {path}")).fails(1, "opencode's old storage/ folder");
    }
}
