//! `compare`, and its gates.

use serde_json::json;

use crate::support::{Folder, call, column, lines, with};

fn runs() -> Folder {
    let calls = |tool: &str, count: u64, failing: u64, duration_ms: u64, message: &str| {
        lines(
            (0..count)
                .map(|index| call(tool, index, duration_ms, (index < failing).then_some(message))),
        )
    };
    let base = [
        calls("steady", 10, 0, 5, ""),
        calls("rare", 4, 0, 50, ""),
        calls("fetch", 200, 2, 100, "HTTP 500"),
        calls("old", 1, 0, 1, ""),
    ];
    let new = [
        calls("steady", 10, 0, 5, ""),
        calls("rare", 4, 1, 55, "boom"),
        calls("fetch", 200, 40, 120, "HTTP 429"),
        calls("young", 1, 0, 1, ""),
    ];
    Folder::with(&[("base", &base.concat()), ("new", &new.concat())])
}

#[test]
fn changes_come_biggest_first_and_noise_is_marked() {
    let folder = runs();
    let comparison = folder.run("compare base new --format json").json();
    assert_eq!(column(&comparison["tools"], "tool"), json!(["fetch", "rare", "steady"]));
    assert_eq!(column(&comparison["tools"], "error_rate_is_noise"), json!([false, true, false]));
    assert_eq!(comparison["tools"][0]["error_rate"], json!({ "base": 0.01, "new": 0.2 }));
    assert_eq!(
        ["new_tools", "gone_tools"].map(|key| column(&comparison[key], "tool")),
        [json!(["young"]), json!(["old"])]
    );
    assert_eq!(
        ["new_causes", "gone_causes"].map(|key| column(&comparison[key], "cause")),
        [json!(["HTTP 429", "boom"]), json!(["HTTP 500"])]
    );
    insta::assert_snapshot!("text", folder.run("compare base new").ok());
    insta::assert_snapshot!(
        "markdown",
        folder.run("compare -i base -i new --format markdown --tool fetch").ok()
    );
}

#[test]
fn gates_test_the_new_run_or_its_rise() {
    let folder = runs();
    for (gate, status, said) in [
        ("fetch:p95_duration_ms>+20%", 0, ""),
        ("fetch:p95_duration_ms>+19.9%", 3, "p95_duration_ms rose from 100 to 120, by 20%"),
        ("rare:errors>+1000%", 3, "errors rose from 0 to 1"),
        ("steady:errors>+0%", 0, ""),
        ("error_rate>0.1", 3, "error_rate is 0.1907, over by 0.0907"),
        ("young:calls>1", 0, ""),
        ("young:calls>+1%", 1, "the base trace does not have"),
        ("old:calls>1", 1, "the new trace does not have"),
    ] {
        let ran = folder.run(&format!("compare base new --fail-if {gate}"));
        assert!(ran.status == status && ran.stderr.contains(said), "{gate}: {}", ran.stderr);
    }
}

#[test]
fn a_rate_that_rounds_to_zero_has_still_risen_from_it() {
    let run = |error| {
        lines((0..30_000).map(|index| call("a", 0, 1, (index == 0).then_some(error).flatten())))
    };
    let folder = Folder::with(&[("base", &run(None)), ("new", &run(Some("x")))]);
    for (gate, status) in [("error_rate>+20%", 3), ("error_rate>0", 3), ("error_rate>0.00004", 0)] {
        assert_eq!(
            folder.run(&format!("compare base new --fail-if {gate}")).status,
            status,
            "{gate}"
        );
    }
}

#[test]
fn a_cause_that_rises_at_a_steady_error_rate_is_shown() {
    let run = |syntax_errors| {
        let error = |index| {
            (index < 100).then_some(if index < syntax_errors { "SyntaxError" } else { "HTTP 500" })
        };
        lines((0..1000).map(|index| call("a", 0, 1, error(index))))
    };
    let folder = Folder::with(&[("base", &run(1)), ("new", &run(99)), ("near", &run(2))]);
    let changed = |new| {
        folder.run(&format!("compare base {new} --format json")).json()["changed_causes"].clone()
    };
    assert_eq!(
        column(&changed("new"), "count"),
        json!([{ "base": 1, "new": 99 }, { "base": 99, "new": 1 }])
    );
    assert_eq!(changed("near"), json!([]));
    assert!(folder.run("compare base new").ok().contains("1→99"));
}

#[test]
fn the_group_that_broke_comes_first_even_if_it_is_new() {
    let calls = |service: &str, version: u8, failing: u64, duration_ms| {
        let call = |index| call("a", 0, duration_ms, (index < failing).then_some("no"));
        lines((0..100).map(|index| with(with(call(index), "service", service), "version", version)))
    };
    let base = calls("search", 1, 2, 10) + &calls("billing", 1, 2, 10);
    let new =
        calls("search", 2, 3, 90) + &calls("billing", 1, 1, 10) + &calls("billing", 2, 40, 10);
    let text = Folder::with(&[("base", &base), ("new", &new)])
        .run("compare base new --by service,version")
        .ok();
    let expected = "service=billing, version=2: 40% of 100 calls failed, against 2.0% for the whole base trace.";
    assert_eq!(text.lines().next(), Some(expected));
}

#[test]
fn models_are_compared() {
    let fixtures = crate::support::in_project("tests/fixtures");
    let mut command = Folder::new().command("compare claude-code.jsonl codex.jsonl --format json");
    let models = crate::support::run(command.current_dir(fixtures), b"").json()["models"].clone();
    let turns = column(&models, "turns");
    assert!(column(&turns, "base") != column(&turns, "new"), "{models}");
}

#[test]
fn gates_take_floors_every_tool_new_causes_and_noise() {
    let folder = runs();
    for (gate, status, said) in [
        ("calls<216", 3, "calls is 215, under by 1"),
        ("calls<215", 0, ""),
        ("calls<215.000000001", 3, ""),
        ("calls<-0%", 0, ""),
        ("*:error_rate>0.21", 3, "*:error_rate>0.21: rare: error_rate is 0.25"),
        ("*:p95_duration_ms>+15%", 3, "fetch: p95_duration_ms rose"),
        ("*:p95_duration_ms>+20%", 0, ""),
        ("*:carried_tokens>1", 1, "does not record carried tokens"),
        ("tokens_per_call>0", 0, ""),
        ("new_causes>1", 3, "new_causes is 2"),
        ("rare:new_causes>1", 0, ""),
        ("rare:error_rate>+1% --ignore-noise", 0, ""),
        ("rare:error_rate>0.1 --ignore-noise", 0, ""),
        ("rare:error_rate<0.3 --ignore-noise", 3, ""),
        ("*:error_rate>+1% --ignore-noise", 3, "fetch"),
        ("model_input_tokens>1", 1, "cannot be decided"),
        ("cost_usd>1", 1, "cannot be decided"),
        ("calls<+1%", 2, "a fall"),
    ] {
        let ran = folder.run(&format!("compare base new --fail-if {gate}"));
        assert!(ran.status == status && ran.stderr.contains(said), "{gate}: {}", ran.stderr);
    }
    assert!(
        folder
            .run("compare new base --fail-if errors<-50%")
            .stderr
            .contains("fell from 41 to 2, by 95.12%")
    );
    folder.run("report new --fail-if new_causes>0").fails(2, "needs two traces");
}
