//! A figure is exact, a bound or unknown, in every form and for every gate.

use serde_json::{Value, json};

use crate::support::{Folder, call, column, in_project, lines, with};

fn with_example(name: &str) -> Folder {
    let folder = Folder::new();
    folder.write("t", std::fs::read(in_project(name)).unwrap());
    folder
}

/// The field of a CSV's first row under a header.
fn field(csv: &str, name: &str) -> Option<String> {
    let mut rows = csv.lines().map(|line| line.split(','));
    rows.next()?
        .zip(rows.next()?)
        .find(|(header, _)| *header == name)
        .map(|(_, field)| field.to_owned())
}

#[test]
fn a_bound_is_marked_in_every_form_and_decides_only_what_it_can() {
    let folder = with_example("examples/runs.jsonl");
    let tool = &folder.run("report t --format json").json()["tools"][0];
    assert_eq!([&tool["errors"], &tool["errors_at_least"]], [30, 30]);
    assert_eq!(
        field(&folder.run("report t --format csv").ok(), "errors_at_least").as_deref(),
        Some("30")
    );
    for form in ["text", "markdown", "html"] {
        assert!(folder.run(&format!("report t --format {form}")).ok().contains("≥38%"), "{form}");
    }
    assert_eq!(folder.run("report t --fail-if errors>29").status, 3);
    assert_eq!(folder.run("report t --fail-if errors<30").status, 0);
    for gate in ["errors>30", "errors<31", "error_rate>0.9"] {
        folder
            .run(&format!("report t --fail-if {gate}"))
            .fails(1, "does not record flags of failure");
    }
}

#[test]
fn nothing_unknown_is_zero_in_csv() {
    let folder = with_example("examples/runs.jsonl");
    let (tool, csv) = (
        folder.run("report t --format json").json()["tools"][0].take(),
        folder.run("report t --format csv").ok(),
    );
    let unknown = tool["unknown"].as_array().unwrap();
    assert!(
        unknown.contains(&json!("p95_duration_ms")) && unknown.contains(&json!("input_tokens"))
    );
    for name in unknown.iter().filter_map(Value::as_str) {
        assert_eq!(field(&csv, name).as_deref(), Some(""), "{name}");
    }
}

#[test]
fn a_count_of_nothing_is_zero_and_a_rate_of_nothing_is_unknown() {
    let folder = with_example("examples/spans.jsonl");
    for count in ["errors", "failed_turns", "failed_runs", "total_duration_ms", "cost_usd"] {
        assert_eq!(
            folder.run(&format!("report t --since 2030-01-01 --fail-if {count}>0")).status,
            0,
            "{count}"
        );
    }
    for rate in
        ["error_rate", "turn_error_rate", "run_error_rate", "avg_duration_ms", "calls_per_run"]
    {
        folder
            .run(&format!("report t --since 2030-01-01 --fail-if {rate}>0.5"))
            .fails(1, "cannot be decided");
    }
}

#[test]
fn a_gate_for_each_group_names_those_that_trip_it() {
    let of = |team: &str, error| with(call("a", 0, 1, error), "team", team);
    let folder = Folder::with(&[(
        "t",
        &lines([of("x", None), of("y", Some("no")), of("z", Some("no")), of("z", None)]),
    )]);
    let ran = folder.run("report t --by team --fail-if-any error_rate>0.3");
    let named: Vec<_> = ran.stderr.lines().map(|line| line.split(": ").nth(2).unwrap()).collect();
    assert_eq!((ran.status, named), (3, vec!["team=z", "team=y"]));
    assert_eq!(folder.run("report t --by team --fail-if-any errors>1").status, 0);
    folder.run("report t --fail-if-any errors>1").fails(2, "needs --by");
    folder.run("report t --by team --fail-if-any solve_rate<1").fails(1, "cannot be decided");
}

#[test]
fn under_a_filter_on_calls_a_group_has_no_cost_of_its_own() {
    let folder = with_example("tests/fixtures/claude-code.jsonl");
    let group = |filter: &str| {
        folder.run(&format!("report t --by session --format json {filter}")).json()["groups"][0]
            .take()
    };
    assert!(group("")["model_input_tokens"].is_u64());
    let picked = group("--tool Bash");
    assert!(
        picked["calls"].as_u64() > Some(0)
            && picked["model_input_tokens"].is_null()
            && picked["cost_usd"].is_null(),
        "{picked}"
    );
}

#[test]
fn a_bound_may_have_a_unit_and_one_that_is_not_understood_is_refused() {
    let of = |ms, tokens: u64| with(call("a", 1_772_668_800_000, ms, None), "input_tokens", tokens);
    let folder =
        Folder::with(&[("t", &lines([of(29_000, 9), of(31_000, 250_000), of(100_000, 1_000)]))]);
    for (test, count) in [
        ("duration_ms>30s", 2),
        ("duration_ms>1m", 1),
        ("input_tokens>200k", 1),
        ("input_tokens>=10", 2),
    ] {
        assert_eq!(
            folder.run(&format!("events t --where {test}")).ok().lines().count(),
            count,
            "{test}"
        );
    }
    for test in ["duration_ms>soon", "input_tokens>1,5", "cost_usd>1s", "day>03/01/2026"] {
        folder.run(&format!("calls t --where {test}")).fails(2, "cannot be compared");
    }
    for digits in ["20260305", "2027", "1772668800"] {
        folder.run(&format!("events t --since {digits}")).fails(2, "could be read in several ways");
    }
}

#[test]
fn a_mistyped_key_names_the_nearest_and_an_empty_window_the_span() {
    let event = with(call("a", 1_772_668_800_000, 1, None), "app", json!({ "tenant": "x" }));
    let folder = Folder::with(&[("t", &lines([event]))]);
    for command in [
        "report t --by tenant",
        "calls t --where tenant=x",
        "runs t --by tenant",
        "compare t --split tenant=x,y",
    ] {
        let said = folder.run(command).stderr;
        assert!(said.contains(r#"the nearest is "app.tenant""#), "{command}: {said}");
    }
    let said = folder.run("report t --since 2026-04-01 --timezone UTC").stderr;
    assert!(
        said.contains("the window of time is empty; the input covers 2026-03-05 00:00:00"),
        "{said}"
    );
}

#[test]
fn a_sum_over_calls_of_which_only_some_record_it_is_a_lower_bound() {
    let sized = with(with(call("a", 0, 1, None), "context_bytes", 100), "carried_tokens", 100);
    let folder = Folder::with(&[("t", &lines([sized, call("a", 0, 1, None)]))]);
    for measure in ["context_bytes", "max_context_bytes", "carried_tokens", "bytes_per_call"] {
        folder.run(&format!("report t --fail-if {measure}>150")).fails(1, "for some calls");
        assert_eq!(folder.run(&format!("report t --fail-if {measure}>40")).status, 3, "{measure}");
    }
}

#[test]
fn the_time_of_turns_of_which_only_some_are_timed_is_a_lower_bound() {
    let turn = |id: &str, end: Option<&str>| {
        json!({
            "id": id, "trace_id": "t", "type": "GENERATION", "start_time": "2026-01-01 00:00:00",
            "end_time": end, "usage_details": { "input": 5, "output": 5 }
        })
    };
    let folder =
        Folder::with(&[("t", &lines([turn("1", Some("2026-01-01 00:00:01")), turn("2", None)]))]);
    folder.run("snapshot t -o s").ok();
    for input in ["t", "s"] {
        let gate = format!("report {input} --fail-if model_duration_ms>2s");
        folder.run(&gate).fails(1, "the times of some turns");
    }
}

#[test]
fn a_run_in_which_no_failure_was_found_without_flags_has_an_unknown_count() {
    let folder = with_example("examples/runs.jsonl");
    let csv = folder.run("runs t --where errors<1 --format csv").ok();
    assert_eq!(["errors", "errors_at_least"].map(|name| field(&csv, name).unwrap()), ["", ""]);
    let list = folder.run("runs t --where errors<1 --format json").json();
    assert_eq!(list["runs"][0]["errors_at_least"], 0);
}

#[test]
fn a_run_with_only_a_lower_bound_on_its_cost_is_sorted_and_chosen_by_that() {
    let turn = |trace: &str, model: &str, input: u64| {
        json!({
            "id": model, "trace_id": trace, "type": "GENERATION", "start_time": "2026-01-01 00:00:00",
            "model": model, "usage_details": { "input": input, "output": 0 }
        })
    };
    let turns = [
        turn("cheap", "m", 2),
        turn("partly", "m", 5),
        turn("partly", "x", 1),
        turn("unpriced", "x", 9),
    ];
    let prices = r#"{"m": {"input_cost_per_token": 1, "output_cost_per_token": 1}}"#;
    let folder = Folder::with(&[("t", &lines(turns)), ("p", prices)]);
    let runs = |command: &str| {
        let mut list = folder.run(&format!("{command} t --prices p --format json")).json();
        column(&list[command.split(' ').next().unwrap()].take(), "run")
    };
    assert_eq!(runs("runs --sort cost_usd"), json!(["partly", "cheap", "unpriced"]));
    assert_eq!(runs("runs --where cost_usd>$3"), json!(["partly"]));
    assert_eq!(runs("runs --where cost_usd<$9"), json!(["cheap"]));
    assert_eq!(runs("turns --where run.cost_usd>$3"), json!(["partly", "partly"]));
}

#[test]
fn a_gate_on_each_of_no_groups_or_tools_is_a_gate_on_nothing() {
    let folder = Folder::with(&[
        ("t", &lines([with(call("a", 0, 1, None), "team", "x")])),
        ("other", &lines([with(call("b", 0, 1, None), "team", "y")])),
    ]);
    for gate in ["--by tool --fail-if-any error_rate>0.1", "--fail-if *:error_rate>0.1"] {
        folder.run(&format!("report t --tool nothing {gate}")).fails(1, "cannot be decided");
    }
    assert_eq!(folder.run("report t --tool nothing --by tool --fail-if-any errors>0").status, 0);
    folder.run("compare t other --fail-if *:p95_duration_ms>+20%").fails(1, "nothing in common");
    folder.run("report t -q --by taem --fail-if-any errors>0").fails(1, r#"a value for "taem""#);
    // The group that has gone has no rate, but it has no calls either.
    assert_eq!(folder.run("compare t other --by team --fail-if-any error_rate>0.1").status, 0);
    assert_eq!(folder.run("compare t other --by team --fail-if-any calls<1").status, 3);
}

#[test]
fn causes_that_are_new_are_a_lower_bound_where_results_have_no_flag() {
    with_example("examples/runs.jsonl")
        .run("compare t t --fail-if new_causes>0")
        .fails(1, "flags of failure");
}

#[test]
fn a_bound_on_a_key_of_the_calendar_is_the_stretch_that_its_time_lies_in() {
    // These are 13:30 and 14:30 on Thursday, 5 March 2026, which is in week 10.
    let at = |ms| call("a", ms, 1, None);
    let folder = Folder::with(&[("t", &lines([at(1_772_717_400_000), at(1_772_721_000_000)]))]);
    let run = |test: &str| folder.run(&format!("events t --timezone UTC --where {test}"));
    for (test, count) in [
        ("hour>=2026-03-05T14:00", 1),
        ("minute<2026-03-05T14:30", 1),
        ("day<=2026-03-05", 2),
        ("day>=2026-03", 2),
        ("month>=2026-03-01", 2),
        ("month<2027", 2),
        ("week>=2026-12-01", 0),
        ("week>=2026-W10", 2),
    ] {
        assert_eq!(run(test).ok().lines().count(), count, "{test}");
    }
    for test in ["week>=2026-03", "day>=2026-W10", "day>=2026-13-01", "hour>=14"] {
        run(test).fails(2, "cannot be compared");
    }
    folder.write("t", lines([with(at(0), "hour", 15), with(at(0), "hour", 9)]));
    assert_eq!(run("field.hour>=14").ok().lines().count(), 1);
}

#[test]
fn a_field_or_a_folder_chooses_the_same_runs_in_every_command() {
    let of = |session: &str| with(call("a", 0, 1, None), "session", session);
    let fields = [("reward", "1"), ("run", "nightly"), ("title", "fix")];
    let marked =
        fields.into_iter().fold(of("marked"), |event, (key, value)| with(event, key, value));
    let folder = Folder::with(&[
        ("d/model=m/task=t/a.jsonl", &lines([marked])),
        ("d/b.jsonl", &lines([of("plain")])),
    ]);
    for test in ["reward=1", "reward>=1", "run=nightly", "title=fix", "model=m", "task=t"] {
        for table in ["calls", "runs"] {
            let list = folder.run(&format!("{table} d --where {test} --format json")).json();
            assert_eq!(column(&list[table], "run"), json!(["marked"]), "{table} {test}");
        }
    }
}

#[test]
fn a_gate_does_not_pass_on_a_filter_whose_key_nothing_has() {
    let folder = with_example("examples/claude-code.jsonl");
    folder
        .run("report t --where sesion=x --fail-if errors>0")
        .fails(1, "nothing has the key \"sesion\"");
    folder.run("compare t t --where sesion=x --fail-if errors>0").fails(1, "nothing has the key");
    assert_eq!(folder.run("report t --where session=x --fail-if errors>0").status, 0);
    assert_eq!(folder.run("report t --where sesion!=x --fail-if calls>0").status, 3);
    let note = folder.run("report t --where run.durtion_ms>1").stderr;
    assert!(note.contains("the nearest is \"run.duration_ms\""), "{note}");
}

#[test]
fn an_archive_says_why_its_filter_keeps_nothing() {
    let folder = with_example("examples/spans.jsonl");
    let notes = |filter: &str| folder.run(&format!("archive t -o a {filter}")).stderr;
    assert!(notes("--where servce.version=2.3.0").contains("the nearest is \"service.version\""));
    assert!(notes("--since 2026-12-01").contains("the input covers 2026-03-09"));
    // The second time, the archive has these rows already.
    for _ in 0..2 {
        let notes = notes("--where service.version=2.3.0 --since 2026-03-01");
        assert!(!notes.contains("nothing in the trace") && !notes.contains("empty"), "{notes}");
    }
    folder.run("archive t -o b --since 20260301").fails(2, "20260301");
}

#[test]
fn a_field_equals_a_number_that_is_typed_with_a_unit() {
    let events = [json!(5), json!(200_000), json!("200k")]
        .map(|size| with(call("a", 0, 1, None), "size", size));
    let folder = Folder::with(&[("t", &lines(events))]);
    let count = |test: &str| folder.run(&format!("events t --where {test}")).ok().lines().count();
    assert_eq!(["size=200k", "size!=200k", "size=200000"].map(count), [2, 1, 1]);
}

#[test]
fn a_report_names_the_times_and_failures_that_it_does_not_know() {
    let report = with_example("examples/runs.jsonl").run("report t --format json").json();
    assert_eq!(report["time"]["unknown"], json!(["hook_ms", "retry_ms", "waiting_ms"]));
    assert_eq!(report["runs"]["p95_errors_at_least"], report["runs"]["p95_errors"]);
    let report = with_example("examples/claude-code.jsonl").run("report t --format json").json();
    assert!(report["time"]["unknown"].is_null() && report["runs"]["p95_errors_at_least"].is_null());
}

#[test]
fn a_comparison_of_some_calls_says_that_its_cost_is_of_all_turns() {
    let compared = with_example("examples/claude-code.jsonl")
        .run("compare t -q --split tool=Read,Bash --fail-if cost_usd>+1%");
    for text in [compared.stdout.split_whitespace().collect::<Vec<_>>().join(" "), compared.stderr]
    {
        assert!(text.contains("all turns, not only those of these calls"), "{text}");
    }
}

#[test]
fn turns_that_a_log_states_only_as_a_total_are_not_counted_as_none() {
    let folder = Folder::with(&[(
        "t",
        &lines([
            json!({ "type": "thread.started", "thread_id": "s" }),
            json!({ "type": "item.completed", "item": { "id": "item_0", "type": "command_execution", "command": "ls", "exit_code": 0, "status": "completed" } }),
            json!({ "type": "turn.completed", "usage": { "input_tokens": 100, "output_tokens": 10 } }),
        ]),
    )]);
    folder.run("report t --fail-if turns>0").fails(1, "states only totals");
    assert_eq!(folder.run("runs t --format json").json()["runs"][0]["turns"], Value::Null);
}

#[test]
fn a_gate_on_the_turns_of_groups_blames_the_filter_that_took_them_away() {
    let folder = with_example("examples/claude-code.jsonl");
    folder
        .run("report t --tool Bash --by day --fail-if-any cost_usd>1")
        .fails(1, "picks among calls");
}
