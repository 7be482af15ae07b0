use serde_json::{Value, json};

use super::{claude_code, codex, otlp};
use crate::encodings::{gzip, zstd};
use crate::support::{Folder, call, column, event, lines};

fn mixed() -> Folder {
    let subagent = lines([
        claude_code::tool_use(1, "m7", "z", "Glob", 1),
        claude_code::result(2, "z", json!(""), false),
    ]);
    let folder = Folder::with(&[
        ("logs/a.jsonl", &lines(claude_code::sample())),
        ("logs/a/subagents/agent.jsonl", &subagent),
        ("logs/a/other/1.json", r#"{"status":"ok","tool":"x","started_at_ms":"no"}"#),
        ("logs/a/other/2.json", "[1, 2"),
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
        ran.stderr.contains("2 other files skipped")
            && ran.stderr.contains("2.json: it is no trace"),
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
    folder.run("summarize logs logs/a/other/1.json").fails(1, "started_at_ms must be");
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
    folder.pipe(&unmarked, "summarize").fails(1, "not a format that agenttrace reads");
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

fn failures(count: usize) -> String {
    lines(vec![call("a", 0, 1, Some("x")); count])
}

/// The calls, and each skipped file with its reason.
fn found(folder: &Folder, flags: &str) -> (u64, Vec<String>) {
    let report = folder.run(&format!("report d --format json {flags}")).json();
    let describe = |skipped: &Value| {
        format!("{}: {}", skipped["file"].as_str().unwrap(), skipped["reason"].as_str().unwrap())
    };
    let skipped = report["coverage"]["skipped_examples"].as_array().unwrap().iter().map(describe);
    (report["totals"]["total_events"].as_u64().unwrap(), skipped.collect())
}

#[test]
fn a_file_with_the_keys_of_an_event_is_read_as_if_it_were_named() {
    let sloppy = event(r#""duration_ms":2.5"#) + "\n" + &failures(9);
    let folder = Folder::with(&[("d/a.jsonl", &event("")), ("d/b.jsonl", &sloppy)]);
    folder.run("report d").fails(1, "events[0].duration_ms must be");
    assert_eq!(found(&folder, "--lenient"), (11, vec![]));
}

#[test]
fn a_long_opening_hides_no_trace() {
    let long = [json!("x".repeat(5 << 20)), json!(vec![[7]; 1_200_000])];
    for value in long {
        let document = json!({ "metadata": value, "events": [call("a", 0, 1, None)] });
        let log = lines([vec![json!({ "note": value })], claude_code::sample()].concat());
        let folder = Folder::with(&[("d/a.json", &document.to_string()), ("d/b.jsonl", &log)]);
        assert_eq!(found(&folder, ""), (4, vec![]));
    }
}

#[test]
fn snapshots_are_read_unless_their_folder_has_traces() {
    let folder = Folder::with(&[("t.json", &failures(2)), ("d/notes.txt", "")]);
    folder.run("snapshot t.json -o d/a.snap").ok();
    folder.run("report t.json -o d/report.json").ok();
    assert_eq!(
        found(&folder, ""),
        (2, vec!["d/report.json: it is no trace in a format that is read".into()])
    );
    assert_eq!(folder.run("summarize t.json d").json()["totals"]["total_events"], 4);
    folder.write("d/z.json", failures(3));
    let (calls, skipped) = found(&folder, "--status error");
    assert_eq!((calls, &*skipped[1]), (3, "d/a.snap: it is a snapshot, and its folder has traces"));
}

#[test]
fn an_events_key_makes_no_document_of_an_event_or_of_a_span() {
    let first = format!(r#"{{"events":[],"x":"{}",{}"#, "x".repeat(100_000), &event("")[1..]);
    let trace = lines([first, event(r#""events":{}"#)]);
    assert_eq!(crate::support::routes::strict(trace).summary()["totals"]["total_events"], 2);

    let span =
        json!({ "name": "chat", "context": { "span_id": "0x1" }, "events": [], "links": [] });
    let folder = Folder::with(&[("d/a.json", &event("")), ("d/spans.json", &format!("{span:#}"))]);
    let report = folder.run("report d --format json").json();
    assert_eq!(report["coverage"]["formats"], json!(["events", "spans"]));
}

#[test]
fn rotated_files_are_read_and_other_compression_is_named() {
    let folder = Folder::with(&[
        ("d/t.jsonl.1", &failures(1)),
        ("d/t.jsonl-20260301", &failures(2)),
        ("d/t.jsonl.bak", &failures(9)),
    ]);
    folder.write("d/t.jsonl.2.gz", gzip(failures(4).as_bytes()));
    folder.write("d/t.jsonl.3.xz", b"\xFD7zXZ\0\0");
    let (calls, skipped) = found(&folder, "");
    assert!(
        calls == 7 && skipped[0].starts_with("d/t.jsonl.3.xz: it is compressed with xz"),
        "{skipped:?}"
    );
}

#[cfg(unix)]
#[test]
fn what_a_live_folder_has_ends_no_run() {
    let folder =
        Folder::with(&[("d/a.json", &event("")), ("d/settings.json", r#"{"events":{"on":true}}"#)]);
    std::os::unix::fs::symlink("gone", folder.path("d/latest.json")).unwrap();
    let expected = [
        "d/latest.json: it is a link that cannot be followed",
        "d/settings.json: its events are no array",
    ];
    assert_eq!(found(&folder, ""), (1, expected.map(String::from).into()));

    let whole = gzip(lines((0..100_000).map(|start| call("a", start, 1, None))).as_bytes());
    folder.write("d/b.json.gz", &whole[..whole.len() / 2]);
    folder.run("report d").fails(1, "cut short");
    for threads in [1, 3] {
        let (calls, skipped) = found(&folder, &format!("--lenient --threads {threads}"));
        assert!(calls == 1 && skipped[0].contains("cut short"), "{calls}: {skipped:?}");
    }
}

#[test]
fn a_file_that_goes_after_the_listing_is_skipped() {
    let folder = Folder::with(&[("d/a.json", &event("")), ("d/b.json", &event(""))]);
    let reader = agenttrace::Reader::new().threads(std::num::NonZeroUsize::MIN);
    let reading = reader.for_each([agenttrace::Input::path(folder.path("d"))], |_| {
        std::fs::remove_file(folder.path("d/b.json"))
    });
    assert!(reading.unwrap().coverage.skipped_examples[0].file.ends_with("b.json"));
}

#[test]
fn leniency_is_suggested_only_where_it_helps() {
    let (foreign, later) = (json!({ "name": "a" }), json!({ "name": "a", "status": 200 }));
    for input in [
        lines([&foreign, &later, &later]),
        json!([foreign, later]).to_string(),
        lines([&later, &later]),
    ] {
        let ran = Folder::new().pipe(&input, "summarize");
        assert!(ran.status == 1 && !ran.stderr.contains("--lenient"), "{input}: {}", ran.stderr);
    }
    Folder::new()
        .pipe(format!("[{foreign},{}]", event("")), "summarize")
        .fails(1, "--lenient would skip");
}

#[test]
fn the_archives_of_openclaw_are_read_but_not_its_backups_or_its_own_traces() {
    let (one, own) = (
        call("a", 0, 1, None).to_string(),
        json!({ "traceSchema": "openclaw-trajectory", "type": "x", "sessionId": "s" }),
    );
    let folder = Folder::with(&[
        ("d/a.jsonl.reset.2026-03-01T04-00-00.000Z.0f3a", &one),
        ("d/a.jsonl.bak.2026-03-01T04-00-00.000Z", &one),
        ("d/a.trajectory.jsonl", &own.to_string()),
    ]);
    let report = folder.run("report d --format json").json();
    assert_eq!(
        (&report["totals"]["total_events"], &report["coverage"]["formats"]),
        (&json!(1), &json!(["events"]))
    );
}

#[test]
fn output_that_spark_has_not_committed_is_left_out_and_named() {
    let one = call("a", 0, 1, None).to_string();
    let folder = Folder::with(&[("d/part-0.json", &one), ("d/_temporary/0/part-0.json", &one)]);
    let ran = folder.run("summarize d");
    assert!(ran.stderr.contains("it is in _temporary"), "{}", ran.stderr);
    assert_eq!(ran.json()["totals"]["total_events"], 1);
    assert_eq!(folder.run("summarize d/_temporary").json()["totals"]["total_events"], 1);
}
