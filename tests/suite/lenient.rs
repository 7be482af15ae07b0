//! What `--lenient` repairs, skips and still refuses.

use serde_json::json;

use crate::support::routes::{lenient, strict};
use crate::support::{Folder, column, document, event, lines};

#[test]
fn it_repairs_what_scripts_write() {
    let sloppy = r#"{"tool":"a","started_at_ms":" 10 ","duration_ms":2.5,"status":" ERROR ","error":null,"input_tokens":null,"output_tokens":"1e2"}"#;
    let clean =
        r#"{"tool":"a","started_at_ms":10,"duration_ms":3,"status":"error","output_tokens":100}"#;
    let outcome = lenient(lines([sloppy; 5]));
    assert_eq!(outcome.result, strict(lines([clean; 5])).result);
    assert_eq!((outcome.repaired, outcome.skipped, outcome.notes.len()), (5, 0, 3));
    assert_eq!(
        outcome.notes[1],
        format!("repaired events[1].started_at_ms (t, line 2, byte {})", sloppy.len() + 1)
    );
    assert_eq!(strict(sloppy).remedy.as_deref(), Some("repair this event"));
}

#[test]
fn indexes_count_the_events_kept() {
    let trace = document(&[
        event(""),
        "7".into(),
        event(r#""duration_ms":-3"#),
        event(r#""status":"error""#),
    ]);
    let outcome = lenient(&trace);
    assert_eq!((column(&outcome.summary()["errors"], "index"), outcome.skipped), (json!([1]), 2));
    assert_eq!(strict(&trace).remedy.as_deref(), Some("skip this event"));
}

#[test]
fn a_line_cut_anywhere_costs_only_itself() {
    let (good, whole) = (event(""), event(r#""args":{"list":[1,{"a":"b"}]}"#));
    for len in 1..whole.len() {
        let outcome = lenient(lines([&*good, &whole[..len], &good, &good]));
        assert_eq!(
            (&outcome.summary()["totals"]["total_events"], outcome.skipped),
            (&json!(3), 1),
            "at {len}"
        );
    }
    for first in [
        "Starting agent",
        r#"ol":"a"}"#,
        r#"{"tool":"a","#,
        r#"{"tool":"#,
        r#"0,"a":2}"#,
        "[INFO] go",
        "2026-01-01 go",
    ] {
        assert_eq!(
            strict(lines([first, &good, &good])).remedy.as_deref(),
            Some("skip this line"),
            "{first}"
        );
        assert_eq!(
            lenient(lines([first, &good, &good])).summary()["totals"]["total_events"],
            2,
            "{first}"
        );
    }
}

#[test]
fn a_cut_off_file_keeps_its_complete_events() {
    let whole = document(&[event(""), event(""), event("")]);
    let cut = &whole[..whole.len() - 10];
    assert_eq!(lenient(cut).summary()["totals"]["total_events"], 2);
    assert_eq!(strict(cut).remedy.as_deref(), Some("keep the complete events"));
}

#[test]
fn broken_json_outside_json_lines_is_still_an_error() {
    let spread = event("").replace(',', ",\n");
    for trace in
        [format!("[\n{0},\n{{oops}},\n{0}]", event("")), format!("{spread}\n{{oops}}\n{spread}")]
    {
        assert!(lenient(&trace).result.unwrap_err().starts_with("invalid JSON"));
        assert_eq!(strict(&trace).remedy, None);
    }
}

#[test]
fn the_command_says_what_it_let_through() {
    let folder = Folder::with(&[
        ("t.jsonl", &lines([event(""), event(r#""error":null"#), "{".into()])),
        ("none.json", "[7]"),
    ]);
    folder.run("summarize t.jsonl").fails(1, "hint: --lenient would repair this event");
    let ran = folder.run("summarize t.jsonl --lenient");
    assert!(
        ran.stderr.starts_with(
            "lenient: 1 repaired, 1 skipped\n  repaired events[1].error (t.jsonl, line 2"
        ),
        "{}",
        ran.stderr
    );
    assert_eq!(folder.run("summarize t.jsonl --lenient -q").stderr, "");
    folder.run("summarize none.json --lenient").fails(1, "events must be a non-empty array");
}

#[test]
fn broken_lines_that_open_values_are_each_counted_once() {
    let good = event("");
    let outcome =
        lenient(lines([vec![&*good], vec![r#"{"tool":"a","x":"#; 1200], vec![&*good; 2]].concat()));
    assert_eq!((&outcome.summary()["totals"]["total_events"], outcome.skipped), (&json!(3), 1200));
    assert!(outcome.notes[0].contains("(t, line 2,"), "{}", outcome.notes[0]);

    // Too far to go back: the lines that went with it are counted too.
    let long = event(&format!(r#""x":"{}""#, "x".repeat(5 << 20)));
    let outcome = lenient(lines([&*good, r#"{"x":"#, &long, &good, &good]));
    assert_eq!((&outcome.summary()["totals"]["total_events"], outcome.skipped), (&json!(2), 3));
}
