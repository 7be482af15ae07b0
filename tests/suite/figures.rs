//! A figure is exact, a bound or unknown, in every form and for every gate.

use serde_json::{Value, json};

use crate::support::{Folder, call, in_project, lines, with};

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
    for command in ["report t --by tenant", "calls t --where tenant=x"] {
        let said = folder.run(command).stderr;
        assert!(said.contains(r#"the nearest is "app.tenant""#), "{command}: {said}");
    }
    let said = folder.run("report t --since 2026-04-01 --timezone UTC").stderr;
    assert!(
        said.contains("the window of time is empty; the input covers 2026-03-05 00:00:00"),
        "{said}"
    );
}
