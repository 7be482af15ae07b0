use serde_json::json;

use super::{claude_code, codex, otlp};
use crate::encodings::{gzip, zstd};
use crate::support::{Folder, call, column, lines};

fn mixed() -> Folder {
    let subagent = lines([
        claude_code::tool_use(1, "m7", "z", "Glob", 1),
        claude_code::result(2, "z", json!(""), false),
    ]);
    let folder = Folder::with(&[
        ("logs/a.jsonl", &lines(claude_code::sample())),
        ("logs/a/subagents/agent.jsonl", &subagent),
        ("logs/a/tool-results/1.json", r#"{"status":"ok","tool":"x","started_at_ms":"no"}"#),
        ("logs/a/tool-results/2.json", "[1, 2"),
        ("logs/d.ndjson", &call("own", 0, 1, None).to_string()),
        ("logs/notes.txt", &call("unread", 0, 1, None).to_string()),
    ]);
    folder.write("logs/b.jsonl.zst", zstd(lines(codex::sample()).as_bytes()));
    folder.write("logs/c.json.gz", gzip(lines(otlp::sample()).as_bytes()));
    folder
}

#[test]
fn a_folder_is_read_in_path_order_at_any_thread_count() {
    let folder = mixed();
    let ran = folder.run("summarize logs --threads 1");
    assert!(
        ran.stderr.starts_with("read 5 files (events, claude-code, codex, otlp;"),
        "{}",
        ran.stderr
    );
    assert!(
        ran.stderr.contains("2 other files skipped") && ran.stderr.lines().count() == 1,
        "{}",
        ran.stderr
    );
    assert_eq!(folder.run("summarize logs --threads 7").ok(), ran.stdout);
    assert_eq!(folder.pipe(folder.run("events logs").ok(), "summarize").ok(), ran.stdout);
    assert_eq!(
        column(&ran.json()["tools"], "tool"),
        json!(["Bash", "Task", "Edit", "Glob", "shell", "web_search_call", "a", "b", "own"])
    );
}

#[test]
fn a_file_that_is_named_or_unreadable_is_an_error() {
    let folder = mixed();
    folder.run("summarize logs logs/a/tool-results/1.json").fails(1, "started_at_ms must be");
    folder.write("logs/e.json.gz", &gzip(b"{}")[..12]);
    folder.run("summarize logs").fails(1, "e.json.gz)");
}

#[test]
fn a_log_without_calls_is_an_error_only_alone() {
    let folder = Folder::with(&[
        ("idle", &lines(&claude_code::sample()[..1])),
        ("busy", &lines(codex::sample())),
    ]);
    folder.run("summarize idle").fails(1, "events must be a non-empty array");
    assert_eq!(folder.run("events idle").ok(), "");
    assert_eq!(folder.run("summarize idle busy").ok(), folder.run("summarize busy").ok());
}

#[test]
fn from_overrides_detection() {
    let folder = Folder::new();
    let unmarked = lines(&claude_code::sample()[1..])
        .replace("parentUuid", "parent")
        .replace("sessionId", "session");
    folder.pipe(&unmarked, "summarize").fails(1, "Claude Code transcripts");
    assert_eq!(
        folder.pipe(&unmarked, "summarize --from claude-code").json()["totals"]["total_events"],
        3
    );
    folder
        .pipe(lines(codex::sample()), "summarize --from events")
        .fails(1, "events must be a non-empty array");
}

#[test]
fn detection_looks_past_long_bookkeeping() {
    let bookkeeping = json!({ "note": "x".repeat(300_000) });
    let log = lines([vec![bookkeeping; 3], claude_code::sample()].concat());
    assert_eq!(Folder::new().pipe(log, "summarize").json()["totals"]["total_events"], 3);
}

#[test]
fn our_own_events_are_not_taken_for_a_log() {
    let folder = Folder::new();
    let first = json!({ "type": "call", "sessionId": "s", "tool": "a" });
    folder.pipe(lines([&first, &first]), "summarize").fails(1, "events[0].started_at_ms");
    for key in ["instructions", "resourceSpans"] {
        let document = json!({ "id": 1, "timestamp": 1, key: "x".repeat(70_000), "events": [call("a", 0, 1, None)] });
        assert_eq!(
            folder.pipe(document.to_string(), "summarize").json()["totals"]["total_events"],
            1
        );
    }
}

#[test]
fn nothing_in_a_folder_counts_twice() {
    let folder = Folder::with(&[("d/a/t.json", &call("a", 0, 1, None).to_string())]);
    folder.run("snapshot d -o d/base.snap").ok();
    #[cfg(unix)]
    for (target, link) in [("a/t.json", "d/latest.json"), ("a", "d/b"), ("a", "d/c")] {
        std::os::unix::fs::symlink(target, folder.path(link)).unwrap();
    }
    assert_eq!(folder.run("summarize d").json()["totals"]["total_events"], 1);

    folder.write("only/a.snap", folder.run("snapshot d").ok());
    assert_eq!(folder.run("summarize only").ok(), folder.run("summarize d").ok());
    folder.write("only/b.snap", "");
    folder.run("summarize only").fails(1, "the snapshot is cut short");
}
