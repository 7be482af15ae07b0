//! Filters on keys, and time zones.

use serde_json::json;

use crate::support::{Folder, call, column, in_project, lines, with};

/// 2026-03-01T23:30:00Z, which is the next day in Paris.
const LATE_MS: u64 = 1_772_407_800_000;

#[test]
fn the_time_zone_governs_dates_and_the_times_shown() {
    let folder = Folder::with(&[("t", &lines([call("a", LATE_MS, 1, None)]))]);
    let calls = |flags: &str| {
        folder.run(&format!("report t --format json {flags}")).json()["all_calls"]["calls"].clone()
    };
    assert_eq!(calls("--since 2026-03-02"), json!(0));
    assert_eq!(calls("--since 2026-03-02 --timezone Europe/Paris"), json!(1));
    assert_eq!(calls("--until yesterday"), json!(1));
    assert_eq!(calls("--since today"), json!(0));
    let mut local = folder.command("report t --timezone local --format html");
    let page = crate::support::run(local.env("TZ", "Asia/Tokyo"), b"").ok();
    assert!(page.contains("2026-03-02 08:30:00"), "{page}");
    folder.run("report t --timezone Mars").fails(2, r#""Mars" is no time zone"#);
}

#[test]
fn where_tests_any_key() {
    let of = |tool, version: serde_json::Value| {
        with(call(tool, LATE_MS, 1, None), "service", json!({ "version": version }))
    };
    let trace = [
        of("a", json!("1.0")),
        of("mcp__db__query", json!(2)),
        with(call("c", 0, 1, Some("no")), "service.version", "3"),
        with(call("d", 0, 1, None), "subtool", "x [y]"),
    ];
    let folder = Folder::with(&[("t", &lines(trace))]);
    for (flags, expected) in [
        ("service.version=1.*", json!(["a"])),
        ("service.version=2 --where service.version=3", json!(["mcp__db__query", "c"])),
        ("service.version!=2 --where service.version!=3", json!(["a", "d"])),
        ("service.version=", json!(["d"])),
        ("service.version=* --where status=error", json!(["c"])),
        ("server=db", json!(["mcp__db__query"])),
        ("day=2026-03-02 --timezone Europe/Paris --where tool!=a", json!(["mcp__db__query"])),
        ("file=t --where format=events --where subtool=x*", json!(["d"])),
    ] {
        let written = folder.run(&format!("events t --where {flags}")).ok();
        let events = written.lines().map(|line| line.parse::<serde_json::Value>().unwrap());
        assert_eq!(column(&events.collect(), "tool"), expected, "{flags}");
    }
    let ran = folder.run("events t --where sesion=x");
    assert!(ran.stderr.contains(r#"nothing in the trace has the key "sesion""#), "{}", ran.stderr);
    folder.run("events t --where session").fails(2, "is not KEY=GLOB");
}

#[test]
fn tests_of_time_and_scope_apply_to_turns() {
    let log = std::fs::read(in_project("tests/fixtures/claude-code.jsonl")).unwrap();
    let report =
        |flags: &str| Folder::new().pipe(&log, &format!("report --format json {flags}")).json();
    let all = report("");
    assert_ne!(all["coverage"]["unattributed_input_tokens"], 0);
    for flags in ["--since 2030-01-01", "--where session=other"] {
        let none = report(flags);
        assert_eq!(none["coverage"]["unattributed_input_tokens"], 0, "{flags}");
        assert!(none["models"].as_array().is_none_or(Vec::is_empty), "{flags}");
    }
    assert_eq!(report("--where tool=none")["models"], all["models"]);
}

#[test]
fn a_name_that_a_report_prints_is_a_filter() {
    let of = |tool, subtool: &str| with(call(tool, 0, 1, None), "subtool", subtool);
    let trace = lines([
        of("Bash", "mix"),
        of("Bash", "git [a]dd"),
        of("Other", "mix"),
        call("a: b", 0, 1, None),
        call("é{\\\n", 0, 1, None),
    ]);
    for (filter, expected) in [
        (["--tool", "Bash: mix"], 1),
        (["--tool", "*: mix"], 2),
        (["--tool", "Bash: git [a…"], 1),
        (["--tool", "a: b"], 1),
        (["--tool", "*mix"], 0),
        (["--where", "tool!=Bash: mix"], 4),
        (["--where", "subtool=(none)"], 2),
        (["--tool", "?[{]\\?"], 1),
        (["--tool", "[è-ê]*"], 1),
        (["--tool", "é{\\\n"], 1),
        (["--tool", "{Ba,Ot}{sh,her}"], 3),
    ] {
        let ran = crate::support::run(
            crate::support::agenttrace().arg("events").args(filter),
            trace.as_bytes(),
        );
        assert_eq!(ran.ok().lines().count(), expected, "{filter:?}");
    }
}

#[test]
fn a_value_can_be_compared_as_a_number_a_version_or_a_time() {
    let event = |size: &str, version: &str| {
        crate::support::event(&format!(r#""size":{size},"v":"{version}""#))
    };
    let trace = crate::support::lines([
        event("9", "2.9.0"),
        event("10.5", "2.10.1"),
        event(r#""large""#, ""),
    ]);
    for (conditions, kept) in [
        ("size>9", 1),
        ("size>=9", 2),
        ("size>=9 size<10", 1),
        ("size<=-1", 0),
        ("v>2.9.5", 1),
        ("v<3", 2),
        ("duration_ms<=2", 3),
        ("started_at_ms<1970-01-02", 3),
    ] {
        let flags = conditions.replace(' ', " --where ");
        let events = Folder::new().pipe(&trace, &format!("events --where {flags}")).ok();
        assert_eq!(events.lines().count(), kept, "{conditions}");
    }
    Folder::new().pipe(&trace, "events --where size>").fails(2, "nor a comparison");
}
