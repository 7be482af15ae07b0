//! The report's figures, filters, gates and forms.

use agenttrace::{Event, Fold, Status};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::support::{Folder, agenttrace, call, column, in_project, lines, run, seeded, with};

fn report_of(calls: impl Iterator<Item = (u64, u64)>) -> Value {
    let mut fold = Fold::detailed();
    calls.for_each(|(start, duration)| {
        fold.record(&Event::new("a", start, duration, Status::Ok)).unwrap()
    });
    json!(fold.into_report().unwrap())
}

fn any_magnitude(min_shift: u32) -> impl Strategy<Value = u64> {
    (any::<u64>(), min_shift..64).prop_map(|(bits, shift)| bits >> shift)
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn percentiles_are_within_one_percent_of_sorting(mut durations in vec(any_magnitude(11), 1..1500)) {
        let metrics = report_of(durations.iter().map(|&duration| (0, duration)))["all_calls"].take();
        let figure = |name: &str| metrics[name].as_u64().unwrap();
        durations.sort_unstable();
        for percent in [50, 95, 99] {
            let estimate = figure(&format!("p{percent}_duration_ms"));
            let exact = durations[(durations.len() * percent).div_ceil(100) - 1];
            let tolerance = if durations.len() <= 256 { 0 } else { exact / 100 };
            prop_assert!(estimate.abs_diff(exact) <= tolerance && estimate <= figure("max_duration_ms"));
        }
    }

    #[test]
    fn the_timeline_is_bounded_and_ignores_order(starts in (1..64_u32).prop_flat_map(|shift| vec(any_magnitude(shift), 1..60))) {
        let timeline = report_of(starts.iter().map(|&start| (start, 0)))["timeline"].take();
        prop_assert_eq!(&report_of(starts.iter().rev().map(|&start| (start, 0)))["timeline"], &timeline);
        let timeline = timeline.as_array().unwrap();
        prop_assert!(timeline.len() <= 120);
        for bucket in timeline {
            let [start_ms, width_ms, calls] = ["start_ms", "width_ms", "calls"].map(|key| bucket[key].as_u64().unwrap());
            let within = starts.iter().filter(|&&start| start >= start_ms && start - start_ms < width_ms);
            prop_assert_eq!(within.count() as u64, calls);
        }
    }
}

#[test]
fn a_streak_is_one_tool_failing_in_one_file() {
    let (fails, works) = (|tool| call(tool, 0, 10, Some("x")), |tool| call(tool, 0, 1, None));
    let refused = call("a", 0, 99, Some("The user doesn't want to proceed"));
    let sub = |call, label: &str| with(call, "subtool", label);
    let first = [
        fails("a"),
        works("b"),
        fails("a"),
        refused,
        fails("a"),
        fails("a"),
        works("a"),
        fails("a"),
        fails("a"),
    ];
    let second = [
        fails("a"),
        sub(fails("sh"), "x"),
        sub(works("sh"), "y"),
        sub(fails("sh"), "x"),
        sub(fails("sh"), "x"),
    ];
    let folder = Folder::with(&[("first", &lines(first)), ("second", &lines(second))]);
    let report = folder.run("report first second --format json").json();
    assert_eq!(column(&report["streaks"], "total_duration_ms"), json!([40, 30]));
    assert_eq!(column(&report["streaks"], "subtool"), json!([null, "x"]));
    assert_eq!(column(&report["sources"], "errors"), json!([7, 4]));
    assert_eq!(
        folder.run("report first --status error --format json").json()["streaks"],
        json!([])
    );
}

#[test]
fn a_streak_keeps_to_its_session() {
    let step = |session: &str, error| with(call("a", 0, 1, error), "session", session);
    let failed = Some("no");
    let interleaved = [
        step("x", failed),
        step("y", failed),
        step("x", failed),
        step("y", None),
        step("z", failed),
        step("x", failed),
        step("y", failed),
    ];
    let trace = lines(&interleaved);
    let report = Folder::new().pipe(&trace, "report --format json").json();
    assert_eq!(column(&report["streaks"], "errors"), json!([3]));
    crate::support::routes::assert_reads_alike(&[trace.repeat(3).as_bytes()]);

    let pause = lines([step("y", None)]).repeat(140_000);
    let trace = [lines(vec![step("x", failed); 3]), pause, lines(vec![step("x", failed); 4])];
    let report = Folder::new().pipe(trace.concat(), "report --format json").json();
    assert_eq!(column(&report["streaks"], "errors"), json!([4, 3]));
}

#[test]
fn one_stuck_call_does_not_decide_the_ranking_unnoticed() {
    let mut calls = vec![call("stuck", 0, 9_000_000, None)];
    calls.extend(vec![[call("stuck", 0, 1, None), call("busy", 0, 60_000, None)]; 5].concat());
    let folder = Folder::new();
    assert!(
        folder
            .pipe(lines(&calls), "report")
            .ok()
            .contains("One call of 2h30m holds 99.9% of the time of stuck.")
    );

    calls.push(with(call("ask", 0, 500_000, None), "spent_on", "waiting"));
    let tools = &folder.pipe(lines(&calls), "report --format json").json()["tools"];
    assert_eq!(column(tools, "capped_work_ms"), json!([300_000, 120_005, 0]));
    assert_eq!(column(tools, "total_duration_ms"), json!([300_000, 9_000_005, 500_000]));
}

#[test]
fn the_slowest_calls_are_found_where_they_are() {
    let events: Vec<_> = (0..30_000)
        .map(|index| call("a", index, index * 7919 % 30_011, None).to_string())
        .collect();
    let trace = format!("[\n {}]", events.join(",\n "));
    let folder = Folder::with(&[("t", &trace)]);
    let slowest = &folder.run("report t --format json --top 100 --threads 3").json()["slowest"];
    assert_eq!(
        (slowest.as_array().unwrap().len(), &slowest[0]["duration_ms"]),
        (100, &json!(30_010))
    );
    for call in slowest.as_array().unwrap() {
        let [index, line, byte] =
            [&call["started_at_ms"], &call["position"]["line"], &call["position"]["byte"]]
                .map(|n| n.as_u64().unwrap() as usize);
        assert!(line == index + 2 && trace[byte..].starts_with(&events[index]), "{call}");
    }
}

#[test]
fn filters_choose_the_events() {
    let day = 86_400_000;
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let calls = [
        call("mcp__a", day - 1, 1, None),
        call("mcp__b/c", day, 2, Some("x")),
        call("d", 2 * day, 4, None),
        call("d", now, 8, None),
    ];
    let folder = Folder::with(&[("t", &lines(calls))]);
    for (filters, total_ms) in [
        ("--tool mcp__*", 3),
        ("--tool mcp__a --tool d", 13),
        ("--status ok --tool mcp*", 1),
        ("--since 1970-01-02 --until 1970-01-03", 2),
        ("--until 1970-01-02T01:00:00+01:00", 1),
        ("--since 86400001", 12),
        ("--since 7d", 8),
        ("--tool {d,mcp__a}", 13),
        ("--tool none", 0),
    ] {
        assert_eq!(
            folder.run(&format!("report t --format json {filters}")).json()["totals"]["total_duration_ms"],
            total_ms,
            "{filters}"
        );
    }
}

#[test]
fn a_gate_trips_with_status_3_after_the_report() {
    let folder =
        Folder::with(&[("t", &lines([call("db:get", 0, 2500, Some("x")), call("b", 0, 1, None)]))]);
    let ran = folder.run("report t --fail-if db:get:p95_duration_ms>2000 --fail-if error_rate>0.05 --fail-if b:errors>0");
    assert_eq!((ran.status, ran.stdout), (3, folder.run("report t --fail-if error_rate>0.5").ok()));
    assert_eq!(
        ran.stderr,
        "gate tripped: db:get:p95_duration_ms>2000: p95_duration_ms is 2500, over by 500\n\
         gate tripped: error_rate>0.05: error_rate is 0.5, over by 0.45\n"
    );
    for gate in ["calls", "calls>", "calls>=1", "speed>1", ":calls>1", "calls>5%", "calls>+5%"] {
        folder.run(&format!("report t --fail-if {gate}")).fails(2, gate);
    }
    folder.run("report t --fail-if gone:calls>1").fails(1, r#"the tool "gone""#);

    let tool = folder.run("report t --format json").json()["tools"][0].clone();
    for (key, value) in tool.as_object().unwrap().iter().filter(|(_, value)| value.is_number()) {
        let is_unknown = tool["unknown"].as_array().unwrap().contains(&json!(key));
        assert_eq!(
            folder.run(&format!("report t --fail-if db:get:{key}>{value}")).status,
            i32::from(is_unknown),
            "{key}"
        );
    }
}

#[test]
fn text_from_a_trace_stays_text() {
    let hostile =
        "\x1b[2J\u{9b}\u{202E}\n<img src=x>|[a](b)@me 接続がタイムアウトしました".repeat(4);
    let call = with(call(&hostile, 0, 1, Some(&hostile)), "subtool", &hostile[..20]);
    let folder = Folder::with(&[("t", &lines(vec![call; 5])), ("u", &crate::support::event(""))]);
    for command in [
        "report t",
        "report t --format markdown",
        "report t --format html",
        "compare u t",
        "compare u t --format markdown",
    ] {
        let output = folder.run(command).ok();
        assert!(!output.contains(['\x1b', '\u{9b}', '\u{202E}']), "{command}");
        assert!(!command.contains("--format") || !output.contains("<img"), "{command}");
        assert!(
            !command.contains("markdown") || !output.contains("[a](b)") && !output.contains("@me"),
            "{command}"
        );
    }
    for columns in [50, 80, 140] {
        let text = run(folder.command("report t").env("COLUMNS", columns.to_string()), b"").ok();
        assert!(text.lines().all(|line| line.width() <= columns), "{text}");
    }
}

#[test]
fn the_forms_look_as_they_did() {
    let output = |columns: &str, arguments: &[&str]| {
        let mut command = agenttrace();
        run(
            command.current_dir(in_project("examples")).env("COLUMNS", columns).args(arguments),
            b"",
        )
        .ok()
    };
    insta::assert_snapshot!("text_80", output("80", &["report", "session.jsonl"]));
    insta::assert_snapshot!("text_140", output("140", &["report", "session.jsonl", "--all"]));
    insta::assert_snapshot!("text_plain", output("80", &["report", "trace.json"]));
    insta::assert_snapshot!(
        "markdown",
        output("80", &["report", "session.jsonl", "--format", "markdown", "--top", "2"])
    );
}

#[test]
fn a_glob_matches_characters() {
    let trace = lines(["a日b", "文"].map(|tool| call(tool, 0, 1, None)));
    let report = Folder::new().pipe(trace, "report --format json --tool a?b --tool [日本]*").json();
    assert_eq!(column(&report["tools"], "tool"), json!(["a日b"]));
}
