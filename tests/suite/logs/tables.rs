//! The tables of runs and of turns.

use serde_json::{Value, json};

use super::runs::chat;
use super::story::session;
use super::whole_runs::fault;
use crate::support::{Folder, assert_includes, call, column, lines, with};

fn rows(folder: &Folder, command: &str) -> Value {
    let table = command.split(' ').next().unwrap();
    folder.run(&format!("{command} --format json")).json()[table].take()
}

#[test]
fn a_session_is_one_row_with_its_subagents_and_a_masked_title() {
    let (folder, at_ms) = (session(), 1_767_225_610_000_u64);
    let runs = rows(&folder, "runs d");
    let expected = json!([{
        "run": "s", "task": null, "outcome": null, "reward": null, "error": null, "started_at_ms": at_ms,
        "duration_ms": 93_000, "calls": 2, "errors": 1, "turns": 3, "failed_turns": 1, "input_tokens": 303,
        "output_tokens": 9, "peak_input_tokens": 101, "cost_usd": null, "position": { "line": 2 },
    }]);
    assert_includes(&runs, &expected, "runs");
    let title = runs[0]["title"].as_str().unwrap();
    assert!(title.starts_with("Use password=") && !title.contains("sesame"), "{title}");
}

#[test]
fn a_failed_request_is_a_turn_whose_status_is_error() {
    let folder = session();
    let turns = rows(&folder, "turns d --sort order");
    assert_eq!(column(&turns, "status"), json!(["ok", "error", "ok", "ok"]));
    assert_eq!(column(&turns, "prompt"), json!([1, 2, 2, 1]));
    assert_eq!(column(&turns, "input_tokens"), json!([101, null, 101, 101]));
    assert_eq!(column(&turns, "agent"), json!([null, null, null, "1"]));
    let cause = folder.run("report d --format json").json()["turn_causes"][0]["id"].take();
    for filter in
        ["--status error", "--where status=error", &format!("--cause {}", cause.as_str().unwrap())]
    {
        assert_eq!(
            column(&rows(&folder, &format!("turns d {filter}")), "error"),
            json!(["429 Slow down"]),
            "{filter}"
        );
    }
    assert_eq!(column(&rows(&folder, "turns d --tool Read"), "agent"), json!(["1"]));
}

#[test]
fn a_filter_on_calls_lists_whole_runs_and_a_column_wins_over_a_field() {
    let mut clean = with(with(chat(), "task_id", "clean"), "errors", 5);
    clean["messages"][1]["content"] = json!("pushed");
    let folder = Folder::with(&[(
        "t",
        &lines([with(chat(), "task_id", "failing"), clean, with(chat(), "reward", 0)]),
    )]);
    let runs = |flags: &str, key| column(&rows(&folder, &format!("runs t {flags}")), key);
    assert_eq!(runs("--where reward>=1 --where errors<1", "task"), json!(["clean"]));
    assert_eq!(runs("--where task=failing", "run"), json!(["t#1"]));
    assert_eq!(runs("--status error", "calls"), json!([2, 2]));
    assert_eq!(runs("--grep-result pushed", "run"), json!(["t#2"]));
    assert_eq!(runs("--sort reward --top 2", "run"), json!(["t#1", "t#2"]));
    folder.run("runs t --sort colour").fails(2, "possible values");
}

#[test]
fn the_top_rows_are_exact_among_many_runs() {
    let run = |number: u64| with(chat(), "reward", (number * 7919 % 3000) as i64 - 1500);
    let folder = Folder::with(&[("t", &lines((0..3000).map(run)))]);
    assert_eq!(
        column(&rows(&folder, "runs t --sort reward --top 3"), "reward"),
        json!([1499, 1498, 1497])
    );
    assert_eq!(rows(&folder, "runs t --top all").as_array().unwrap().len(), 3000);
}

#[test]
fn a_trace_has_its_whole_id_and_the_text_shows_a_start_that_run_takes_back() {
    let (folder, outage) = (Folder::new(), fault("otlp-outage.jsonl"));
    let [solved] =
        &rows(&folder, &format!("runs {outage} --where error=")).as_array().unwrap().clone()[..]
    else {
        panic!()
    };
    let id = solved["run"].as_str().unwrap();
    let text = folder.run(&format!("runs {outage} --top all")).ok();
    assert!(id.len() == 32 && text.contains(&id[..8]) && !text.contains(id), "{text}");
    for table in ["runs", "turns", "calls"] {
        let listed = column(&rows(&folder, &format!("{table} {outage} --run {}", &id[..8])), "run");
        assert!(
            listed[0] == id && listed.as_array().unwrap().iter().all(|run| run == id),
            "{table}"
        );
    }
}

#[test]
fn a_crashed_trial_has_its_name_its_task_and_its_error() {
    let runs =
        rows(&Folder::new(), &format!("runs {} --where error=Runtime*", fault("harbor-job")));
    let expected = json!([{ "run": "sort__b2", "task": "sort", "model": "m1", "reward": null, "calls": 0, "turns": null, "duration_ms": 300_000 }]);
    assert_includes(&runs, &expected, "runs");
}

#[test]
fn our_own_events_have_runs_only_in_this_table() {
    let event = |session: &str, at_ms| {
        with(with(call("a", at_ms, 5, None), "session", session), "task", "t1")
    };
    let folder = Folder::with(&[(
        "t",
        &lines([event("x", 0), with(event("y", 3), "input_tokens", 7), event("x", 10)]),
    )]);
    let expected = json!([
        { "run": "x", "task": "t1", "calls": 2, "duration_ms": 15, "turns": null, "input_tokens": null, "position": { "line": 1 } },
        { "run": "y", "task": "t1", "calls": 1, "duration_ms": 5, "turns": null, "input_tokens": 7, "position": { "line": 2 } },
    ]);
    assert_includes(&rows(&folder, "runs t --sort order"), &expected, "runs");
    assert_eq!(rows(&folder, "turns t"), json!([]));
    assert_eq!(folder.run("report t --format json").json().get("runs"), None);
}
