//! Calls whose start or duration was not recorded, and calls that were only partly work.

use serde_json::{Value, json};

use crate::support::routes::strict;
use crate::support::{Folder, call, column, event, lines};

fn with(mut call: Value, key: &str, value: Value) -> Value {
    call[key] = value;
    call
}

fn trace() -> String {
    lines([
        call("a", 1_000_000, 100, None),
        with(call("a", 0, 0, None), "unknown", json!(["started_at_ms", "duration_ms"])),
        with(call("a", 7, 300, None), "unknown", json!(["started_at_ms"])),
        with(call("b", 1_000_050, 9999, Some("no")), "unknown", json!(["duration_ms", "tool"])),
    ])
}

#[test]
fn an_unknown_time_moves_no_figure() {
    let summary = strict(trace()).summary();
    assert_eq!(summary["totals"]["wall_clock_ms"], 100);
    assert_eq!(summary["totals"]["timed_calls"], 2);
    assert_eq!(column(&summary["tools"], "avg_duration_ms"), json!([200, 0]));
    assert_eq!(column(&summary["tools"], "timed_calls"), json!([2, 0]));

    let report = Folder::new().pipe(trace(), "report --format json").json();
    assert_eq!(report["all_calls"]["p50_duration_ms"], 100);
    assert_eq!(column(&report["slowest"], "duration_ms"), json!([300, 100]));
    assert_eq!(report["slowest"][0]["unknown"], json!(["started_at_ms"]));
    let timeline = report["timeline"].as_array().unwrap();
    assert_eq!(timeline[0]["start_ms"], 1_000_000);
    assert_eq!(timeline.iter().map(|bucket| bucket["calls"].as_u64().unwrap()).sum::<u64>(), 2);
}

#[test]
fn events_and_snapshots_keep_what_is_unknown() {
    let folder = Folder::with(&[("t", &trace())]);
    for command in ["events t", "snapshot t"] {
        assert_eq!(
            folder.pipe(folder.run(command).ok(), "summarize").ok(),
            folder.run("summarize t").ok()
        );
    }
    let failed = folder.run("events t --status error").json();
    assert_eq!((&failed["duration_ms"], &failed["unknown"]), (&json!(0), &json!(["duration_ms"])));
    let ran = folder.run("events t --until 2000000");
    assert!(ran.stderr.contains("left out 2 calls with no known start"), "{}", ran.stderr);
    assert_eq!(ran.ok().lines().count(), 2);
}

#[test]
fn a_summary_has_timed_calls_only_when_some_call_lacks_a_duration() {
    for unknown in
        ["[]", r#"["started_at_ms"]"#, r#""duration_ms""#, r#"[["duration_ms"],7]"#, "null"]
    {
        let trace = lines(vec![event(&format!(r#""unknown":{unknown}"#)); 3]);
        assert!(!strict(trace).result.unwrap().contains("timed_calls"), "{unknown}");
    }
}

#[test]
fn the_text_never_shows_an_unknown_time_as_zero() {
    let folder = Folder::with(&[
        (
            "t",
            &event(
                r#""unknown":["started_at_ms","duration_ms"],"status":"error","context_bytes":5"#,
            ),
        ),
        ("timed", &event("")),
    ]);
    let text = folder.run("report t").ok();
    assert!(text.contains("Time    not recorded") && !text.contains("0ms"), "{text}");
    assert!(folder.run("report t timed").ok().contains("no duration is recorded for 1 call"));
    assert!(folder.run("compare timed t").ok().contains("2ms→?"));
}

#[test]
fn work_is_a_part_of_the_duration() {
    let partly = |tool, work_ms: u64| with(call(tool, 0, 100, None), "work_ms", work_ms.into());
    let trace = lines([
        partly("a", 101),
        with(partly("b", 40), "spent_on", "delegated".into()),
        partly("c", 30),
    ]);
    let tools = &Folder::new().pipe(trace, "report --format json").json()["tools"];
    assert_eq!(column(tools, "work_ms"), json!([100, 40, 30]));
    assert_eq!(column(tools, "delegated_ms"), json!([0, 60, 0]));
    assert_eq!(column(tools, "waiting_ms"), json!([0, 0, 70]));
}
