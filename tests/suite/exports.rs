//! Tables as JSON Lines, CSV and Parquet. `packaging/test` reads them with other people's libraries.

use agenttrace::Input;
use serde_json::{Value, json};

use crate::support::{Folder, call, in_project, lines, with};

fn rows(jsonl: &str) -> Vec<Value> {
    jsonl.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_table_has_every_row_in_order_unless_told_otherwise() {
    let folder = Folder::with(&[(
        "t",
        &lines((0..30).map(|number| call("a", number, 100 - number % 7, None))),
    )]);
    let starts = |flags: &str| -> Vec<_> {
        rows(&folder.run(&format!("calls t --format jsonl {flags}")).ok())
            .iter()
            .map(|row| row["started_at_ms"].as_u64().unwrap())
            .collect()
    };
    assert_eq!(starts(""), Vec::from_iter(0..30));
    assert_eq!(starts("--top 2"), [29, 28]);
    assert_eq!(starts("--sort duration")[..3], [0, 7, 14]);
    assert_eq!(starts("--sort duration").len(), 30);
}

#[test]
fn a_call_has_its_cause_its_keys_and_nulls_for_what_is_unknown() {
    let folder = Folder::with(&[(
        "runs",
        &std::fs::read_to_string(in_project("examples/runs.jsonl")).unwrap(),
    )]);
    folder.run("calls runs --status error --by task,checkpoint,tool -o calls.jsonl").ok();
    let calls = rows(&std::fs::read_to_string(folder.path("calls.jsonl")).unwrap());
    let cause = folder.run("report runs --format json").json()["causes"][0].take();
    assert_eq!(json!(calls.len()), cause["count"]);
    let expected = [
        ("cause_id", &cause["id"]),
        ("cause", &cause["cause"]),
        ("task", &json!("parse")),
        ("checkpoint", &json!("v1")),
    ];
    for (key, value) in expected {
        assert_eq!(&calls[0][key], value, "{key}");
    }
    for key in ["started_at_ms", "duration_ms", "work_ms", "input_tokens"] {
        assert_eq!(calls[0].get(key), Some(&Value::Null), "{key}");
    }
    let runs = rows(&folder.run("runs runs --by checkpoint --format jsonl").ok());
    assert_eq!(runs.iter().filter(|run| run["checkpoint"] == "v2").count(), 24);
}

#[test]
fn csv_quotes_its_text_and_disarms_formulas() {
    let events = ["=1+1", "+a", "-b", "@c", " =d", "e,\"f\""]
        .map(|tool| with(call(tool, 0, 1, Some("Bearer abcdefghijkl")), "team", tool));
    let folder = Folder::with(&[("t", &lines(events))]);
    let calls = folder.run("calls t --format csv").ok();
    let groups = folder.run("report t --by team --format csv").ok();
    for field in ["'=1+1,", "'+a,", "'-b,", "'@c,", "' =d,", r#""e,""f""","#] {
        assert!(calls.contains(&format!(",{field}")), "{field} in {calls}");
        assert!(groups.contains(&format!("\n{field}1,1,")), "{field} in {groups}");
    }
    assert!(groups.starts_with("team,calls,errors,") && !calls.contains("abcdefghijkl"));
    assert!(folder.run("report t --format csv").ok().starts_with("tool,calls,errors,"));
}

#[test]
fn parquet_of_several_row_groups_reads_back_as_the_same_calls() {
    let event = |number: u64| {
        call(
            ["a", "a", "é"][number as usize % 3],
            number,
            number % 5,
            number.is_multiple_of(9).then_some("no"),
        )
    };
    let folder = Folder::with(&[("t", &lines((0..70_000).map(event)))]);
    folder.run("calls t -o calls.parquet").ok();
    assert_eq!(folder.run("summarize calls.parquet").ok(), folder.run("summarize t").ok());
}

#[test]
fn a_failed_reading_leaves_no_file() {
    let folder = Folder::with(&[("t", &(lines([call("a", 0, 1, None)]) + "{\"tool\":7}\n"))]);
    folder.run("calls t -o calls.csv").fails(1, "tool");
    assert!(!folder.path("calls.csv").exists());
}

#[test]
fn the_library_reports_in_one_call_what_the_command_does() {
    let path = in_project("examples/session.jsonl");
    let mut report = agenttrace::report(Input::path(&path)).unwrap();
    report.keep_top(10);
    assert_eq!(
        json!(report),
        crate::support::run(Folder::new().command("report --format json").arg(&path), b"").json()
    );
}

#[test]
fn a_negative_number_stays_a_number_in_csv() {
    let events = ["-0.5", "-1+1"].map(|value| with(call("a", 0, 1, None), "shift", value));
    let csv = Folder::new().pipe(lines(events), "calls --by shift --format csv").ok();
    assert_eq!(
        Vec::from_iter(csv.lines().filter_map(|row| row.rsplit(',').next())),
        ["shift", "-0.5", "'-1+1"]
    );
}
