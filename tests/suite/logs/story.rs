//! The story of one session.

use serde_json::{Value, json};

use super::claude_code::{record, result, tool_use};
use super::failed_turns::rate_limit;
use crate::support::{Folder, column, lines, with};

pub fn asks(second: u64, text: &str) -> Value {
    record("user", second, json!({ "content": text }))
}

/// Has two prompts. A subagent works after the first, in a file of its own.
pub fn session() -> Folder {
    let main = [
        json!({ "type": "ai-title", "aiTitle": "Use password=sesame1", "sessionId": "s" }),
        asks(10, "log in with password=sesame1"),
        with(asks(11, "a reminder"), "isMeta", true),
        tool_use(12, "m1", "a", "Agent", 2),
        result(20, "a", json!("no"), true),
        asks(100, "again"),
        rate_limit(101),
        with(record("system", 102, json!(null)), "subtype", "compact_boundary"),
        tool_use(103, "m2", "b", "Read", 3),
    ];
    let subagent =
        [asks(13, "help"), tool_use(14, "m3", "c", "Read", 4), result(15, "c", json!(""), false)];
    Folder::with(&[
        ("d/s.jsonl", &lines(main)),
        (
            "d/s/subagents/agent-1.jsonl",
            &lines(subagent.map(|record| with(record, "agentId", "1"))),
        ),
    ])
}

#[test]
fn each_prompt_has_a_row_with_its_subagents_work_and_its_marks() {
    let folder = session();
    folder.run("snapshot d -o d.snap").ok();
    for input in ["d", "d.snap"] {
        let prompts = folder.run(&format!("report {input} --format json")).json()["prompts"].take();
        for (key, expected) in [
            ("prompt", [1, 2]),
            ("duration_ms", [10_000, 3000]),
            ("turns", [2, 1]),
            ("calls", [2, 0]),
            ("errors", [1, 0]),
            ("output_tokens", [6, 3]),
            ("peak_input_tokens", [101, 101]),
            ("failed_turns", [0, 1]),
            ("compactions", [0, 1]),
            ("open_calls", [0, 1]),
        ] {
            assert_eq!(column(&prompts, key), json!(expected), "{input}: {key}");
        }
    }
    assert!(folder.run("report d --all").ok().contains("1 compaction"));
    assert_eq!(folder.run("events d --where prompt=1").ok().lines().count(), 2);
}

#[test]
fn a_prompt_is_shown_only_where_arguments_are_and_masked() {
    let folder = session();
    for command in ["report d --format json", "report d --format html", "snapshot d"] {
        assert!(!folder.run(command).ok().contains("log in"), "{command}");
    }
    let shown = folder.run("report d --format json --arguments").ok();
    assert!(shown.contains("log in with") && !shown.contains("sesame"), "{shown}");
}

#[test]
fn two_sessions_have_no_story_until_one_is_chosen() {
    let folder = session();
    folder.write("d/t.jsonl", with(asks(1, "other"), "sessionId", "t").to_string());
    let report = |flags: &str| folder.run(&format!("report d --format json{flags}")).json();
    assert_eq!((&report("")["runs"]["count"], report("").get("prompts")), (&json!(2), None));
    assert_eq!(column(&report(" --run s")["prompts"], "calls"), json!([2, 0]));
}
