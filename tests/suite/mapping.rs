//! `--map`.

use agenttrace::Input;
use agenttrace::internals::Tuning;
use serde_json::{Value, json};

use crate::support::{Folder, column, lines, routes};

/// The events, which every route must agree on, or the error.
fn read(records: &[Value], pairs: &str) -> Result<Value, String> {
    let mapping = Vec::from_iter(pairs.split(' ').map(|pair| ("map", pair)));
    let text = lines(records).repeat(3);
    let by = |tuning| {
        let (reader, mut events) =
            (crate::support::request(&mapping).reader().tuning(tuning), Vec::new());
        let read = reader.for_each([Input::reader("t", text.as_bytes())], |event| {
            events.push(json!(event));
            Ok(())
        });
        read.map(|_| events).map_err(|error| error.to_string())
    };
    let expected = by(Tuning { scanner: None, ..Tuning::default() });
    routes::tunings(text.len()).into_iter().for_each(|tuning| assert_eq!(by(tuning), expected));
    expected.map(|events| json!(events[..records.len()]))
}

#[test]
fn times_have_units_and_may_be_unknown() {
    let records = [
        json!({ "name": "a", "at": "2026-01-01T01:00:00+01:00", "took": 0.0125, "fine": true, "status": 200 }),
        json!({ "name": "b", "at": 5, "took": null, "fine": "Timeout", "error": "slow", "events": [] }),
        json!({ "name": "c", "took": "2", "fine": "completed", "error": null, "run": 7 }),
    ];
    let events =
        read(&records, "tool=name started_at_ms=at duration_ms=took:s status=fine session=run")
            .unwrap();
    assert_eq!(column(&events, "started_at_ms"), json!([1_767_225_600_000_u64, 5, 0]));
    assert_eq!(column(&events, "duration_ms"), json!([13, 0, 2000]));
    assert_eq!(column(&events, "unknown"), json!([null, ["duration_ms"], ["started_at_ms"]]));
    assert_eq!(column(&events, "status"), json!(["ok", "error", "ok"]));
    assert_eq!((&events[1]["error"], &events[2]["session"]), (&json!("slow"), &json!("7")));
}

#[test]
fn paths_may_be_nested_and_an_end_stands_for_the_duration() {
    let record = json!({ "call": { "name": "a", "bad": true }, "name": "b", "bad": false, "from": 2_000_000, "to": 9_000_000 });
    for (pairs, tool, status) in
        [("tool=call.name status=!call.bad", "a", "error"), ("tool=name status=!bad", "b", "ok")]
    {
        let events = read(
            std::slice::from_ref(&record),
            &format!("{pairs} started_at_ms=from:ns ended_at_ms=to:ns"),
        )
        .unwrap();
        assert_eq!(
            (&events[0]["tool"], &events[0]["status"], &events[0]["duration_ms"]),
            (&json!(tool), &json!(status), &json!(7))
        );
    }
}

#[test]
fn what_is_no_status_is_named_and_unknown_records_get_a_suggestion() {
    let records =
        [json!({ "name": "a", "state": "ok" }), json!({ "name": "a", "state": "pending" })];
    let error = read(&records, "tool=name status=state").unwrap_err();
    assert!(error.contains(r#"the status of record 1, at "state", is "pending""#), "{error}");
    let folder = Folder::with(&[(
        "t",
        r#"{"toolName":"a","ts":1767225600,"latency":0.5,"is_error":false}"#,
    )]);
    let flags = "--map tool=toolName --map started_at_ms=ts:s --map duration_ms=latency:s --map 'status=!is_error'";
    folder.run("summarize t").fails(1, flags);
    assert_eq!(
        folder.run(&format!("summarize t {}", flags.replace('\'', ""))).json()["totals"]["total_duration_ms"],
        500
    );
    folder.run("summarize t --map tool=toolName").fails(1, "is missing");
    folder.run("summarize t --map colour=x").fails(2, "the field is one of");
}

#[test]
fn a_path_that_finds_nothing_gets_a_note() {
    let record = r#"{"name":"a","took":1,"status":"ok"}"#;
    for (path, note) in [("took", ""), ("tok", "note: --map found no duration_ms at \"tok\"\n")] {
        let ran = Folder::new()
            .pipe(record, &format!("summarize --map tool=name --map duration_ms={path}"));
        assert_eq!((ran.status, &*ran.stderr), (0, note));
    }
}

#[test]
fn a_mapping_of_a_known_format_gets_a_note() {
    let log = crate::support::lines(crate::logs::claude_code::sample());
    for command in ["summarize", "report", "calls", "events"] {
        let ran = Folder::new().pipe(&log, &format!("{command} --map tool=nothing"));
        assert!(ran.status == 0 && ran.stderr.contains("--map had no effect"), "{}", ran.stderr);
    }
}

#[test]
fn an_unused_path_of_a_start_or_a_message_gets_a_note_in_every_command() {
    for command in ["summarize", "report", "calls", "events"] {
        for (status, notes) in [("ok", 1), ("failed", 2)] {
            let record = json!({ "name": "a", "status": status }).to_string();
            let flags = "--map tool=name --map started_at_ms=at --map error=why";
            let ran = Folder::new().pipe(record, &format!("{command} {flags}"));
            assert_eq!(ran.stderr.matches("--map found no").count(), notes, "{}", ran.stderr);
        }
    }
}
