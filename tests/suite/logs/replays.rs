//! What one log repeats of another counts once.

use serde_json::{Value, json};

use super::agents::claude_stream;
use super::at;
use super::claude_code::{result, tool_use};
use super::runs::{answers, asks, inspect};
use crate::support::{Folder, column, lines, with};

/// Returns the runs, the calls, the turns and the input tokens of a report.
pub fn counts(folder: &Folder, inputs: &str) -> [u64; 4] {
    let report = folder.run(&format!("report {inputs} --format json")).json();
    let models = report["models"].as_array().cloned().unwrap_or_default();
    let sum = |key| models.iter().filter_map(|model| model[key].as_u64()).sum();
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let (runs, calls) = (count(&report["runs"]["count"]), count(&report["totals"]["total_events"]));
    [runs, calls, sum("turns"), sum("input_tokens")]
}

/// Asserts the [`counts`] of some files in either order, and when they are archived one by one.
#[track_caller]
pub fn assert_counts(files: &[(&str, &str)], expected: [u64; 4]) {
    let folder = Folder::with(files);
    let mut names: Vec<&str> = files.iter().map(|&(name, _)| name).collect();
    for archive in ["forward", "backward"] {
        assert_eq!(counts(&folder, &names.join(" ")), expected, "{archive}");
        for name in &names {
            folder.run(&format!("archive {name} -o {archive}")).ok();
        }
        assert_eq!(counts(&folder, archive), expected, "archived {archive}");
        names.reverse();
    }
}

/// A turn of Claude Code with 101 input tokens, and the result of its call.
pub fn step(session: &str, number: u64) -> [Value; 2] {
    let (turn, call) = (format!("msg_{number:020}"), format!("toolu_{number:020}"));
    let second = 10 * number;
    [tool_use(second, &turn, &call, "Bash", 1), result(second + 1, &call, json!("done"), false)]
        .map(|record| with(with(record, "sessionId", session), "requestId", format!("r{number}")))
}

pub fn transcript(session: &str, steps: std::ops::Range<u64>) -> String {
    lines(steps.flat_map(|number| step(session, number)))
}

#[test]
fn a_side_question_adds_only_its_own_request() {
    let aside = (1..4).flat_map(|number| step("s", number)).map(|record| {
        let request = format!("other {}", record["requestId"]);
        let record = with(with(record, "requestId", request), "isSidechain", true);
        with(record, "agentId", "aside_question-7")
    });
    assert_counts(&[("main", &transcript("s", 1..3)), ("aside", &lines(aside))], [1, 3, 3, 303]);
}

pub fn of_codex(second: u64, kind: &str, payload: Value) -> Value {
    json!({ "timestamp": at(second), "type": kind, "payload": payload })
}

pub fn count_of_codex(second: u64, last: u64, total: u64) -> Value {
    let [last, total] = [last, total].map(|it| json!({ "input_tokens": it, "output_tokens": 1 }));
    let info = json!({ "last_token_usage": last, "total_token_usage": total });
    of_codex(second, "event_msg", json!({ "type": "token_count", "info": info }))
}

#[test]
fn a_spawned_subagent_of_codex_adds_only_its_own_request() {
    let (record, used) = (of_codex, count_of_codex);
    let history = [used(1, 100, 100), used(2, 200, 300)];
    let parent = record(0, "session_meta", json!({ "id": "parent" }));
    let source = json!({ "subagent": { "thread_spawn": { "parent_thread_id": "parent" } } });
    let child = record(9, "session_meta", json!({ "id": "child", "source": source }));
    let parent = lines([&parent].into_iter().chain(&history));
    let child = lines([&child].into_iter().chain(&history).chain([&used(10, 400, 700)]));
    let folder = Folder::with(&[("parent", &parent), ("child", &child)]);
    for inputs in ["parent child", "child parent"] {
        assert_eq!(counts(&folder, inputs)[2..], [3, 700], "{inputs}");
    }
}

#[test]
fn the_stream_of_a_fork_adds_what_it_states_as_its_own() {
    let parent = lines(claude_stream());
    let mut fork = claude_stream();
    let own = fork[3]["modelUsage"].clone();
    fork[3]["modelUsage"]["m[1m]"]["inputTokens"] = 5000.into();
    fork[3]["model_usage_since_last_result"] = own;
    let fork =
        lines(fork).replace(r#""s""#, r#""fork""#).replace("m1", "m2").replace("toolu_", "other_");
    assert_counts(&[("fork", &fork)], [1, 1, 1, 17]);
    assert_counts(&[("parent", &parent), ("fork", &fork)], [2, 2, 2, 34]);
}

#[test]
fn a_fork_with_a_transcript_and_a_stream_has_its_own_turns_once() {
    let counts = |input: u64| json!({ "m": { "inputTokens": input, "outputTokens": input / 101 } });
    let end = json!({ "type": "result", "modelUsage": counts(404), "model_usage_since_last_result": counts(202) });
    let own = (3..5).flat_map(|number| step("fork", number)).map(|mut record| {
        let members = record.as_object_mut().unwrap();
        members.retain(|key, _| ["type", "message", "timestamp"].contains(&&**key));
        record
    });
    let stream =
        [json!({ "type": "system", "subtype": "init" })].into_iter().chain(own).chain([end]);
    let stream = lines(stream.map(|record| with(record, "session_id", "fork")));
    let (parent, fork) = (transcript("parent", 1..3), transcript("fork", 1..5));
    assert_counts(&[("parent", &parent), ("fork", &fork), ("stream", &stream)], [2, 4, 4, 404]);
}

#[test]
fn what_a_subagent_has_used_is_not_taken_for_another_streams() {
    let mut stream = claude_stream();
    stream[3]["modelUsage"]["small"]["cacheReadInputTokens"] = 500.into();
    let message =
        json!({ "id": "m9", "model": "small", "usage": { "input_tokens": 3 }, "content": [] });
    stream.insert(2, json!({ "type": "assistant", "message": message, "parent_tool_use_id": "toolu_0123456789abcdef", "session_id": "s" }));
    let other = lines(claude_stream())
        .replace(r#""s""#, r#""other""#)
        .replace("m1", "m2")
        .replace("toolu_", "other_");
    assert_counts(&[("a", &lines(stream)), ("b", &other)], [2, 2, 3, 510 + 17]);
}

#[test]
fn a_trajectory_is_known_by_its_session_only_if_that_can_be_its_own() {
    let log = |session: &str, task: &str| {
        let mut trajectory = with(super::runs::atif(), "session_id", session);
        trajectory["steps"][1]["step_id"] = 2.into();
        with(trajectory, "task_id", task).to_string()
    };
    let unique = log("0b9d6c3e-52f1-4a87-b3c4-7e1f0a9d2c6b", "a");
    assert_counts(&[("a", &unique), ("b", &unique)], [1, 2, 2, 20]);
    let [first, second] = ["a", "b"].map(|task| log("THE_ID_OF_EVERY_SESSION", task));
    assert_counts(&[("a", &first), ("b", &second)], [2, 4, 4, 40]);
}

#[test]
fn a_sample_that_a_retry_has_taken_over_is_one_run() {
    let log = |uuids: &[&str]| {
        let sample = |uuid: &&str| with(inspect()["samples"][0].take(), "uuid", *uuid);
        with(inspect(), "samples", Vec::from_iter(uuids.iter().map(sample))).to_string()
    };
    let [first, second, third] =
        ["Kq3TtVw8nMxYb2RfUe7LpA", "Zc5HsNd4gJwPq9XaVt2MeB", "Fy6BmRk7uDsLn3WcQh8TjC"];
    let files = [("failed", &*log(&[first, second])), ("retry", &*log(&[first, second, third]))];
    assert_counts(&files, [3, 3, 3, 30]);
}

#[test]
fn equal_chats_and_events_in_different_files_all_count_until_an_archive_has_them() {
    let chat = json!({ "messages": [asks("c", "get"), answers("c", "fine")] }).to_string();
    for record in [chat, crate::support::event("")] {
        let folder = Folder::with(&[("a", &record), ("b", &record), ("c", &record)]);
        folder.run("archive a b -o both").ok();
        for (inputs, calls) in [("a b", 2), ("both", 2), ("both a", 2), ("both a b c", 3)] {
            assert_eq!(counts(&folder, inputs)[1], calls, "{inputs} of {record}");
        }
    }
}

#[test]
fn a_resumed_session_has_its_own_steps_whatever_its_file_is_called() {
    let (first, resumed) = (transcript("first", 1..3), transcript("resumed", 1..4));
    assert_counts(&[("a", &first), ("b", &resumed)], [2, 3, 3, 303]);
    let folder = Folder::with(&[("a", &first), ("b", &resumed)]);
    for inputs in ["a b", "b a"] {
        let runs = folder.run(&format!("runs {inputs} --sort calls --format json")).json();
        assert_eq!(column(&runs["runs"], "run"), json!(["first", "resumed"]), "{inputs}");
        assert_eq!(column(&runs["runs"], "calls"), json!([2, 1]), "{inputs}");
    }
}

#[test]
fn snapshots_that_hold_one_call_are_refused_and_others_merge() {
    let folder = Folder::with(&[
        ("first", &transcript("first", 1..3)),
        ("resumed", &transcript("resumed", 1..4)),
        ("other", &transcript("other", 5..7)),
        ("events", &crate::support::event("")),
    ]);
    for name in ["first", "resumed", "other", "events"] {
        folder.run(&format!("snapshot {name} -o {name}.snap")).ok();
    }
    folder.run("snapshot first.snap other.snap -o joined.snap").ok();
    assert_eq!(counts(&folder, "joined.snap"), counts(&folder, "first other"));
    assert_eq!(counts(&folder, "events.snap events.snap")[1], 2);
    for inputs in [
        "first.snap resumed.snap",
        "first.snap resumed",
        "resumed first.snap",
        "joined.snap first.snap",
    ] {
        folder.run(&format!("report {inputs}")).fails(1, "agenttrace archive");
    }
}

#[test]
fn a_snapshot_of_an_unfinished_stream_is_refused_beside_the_whole() {
    let start = json!({ "type": "thread.started", "thread_id": "t" });
    let item = json!({ "id": "item_1", "type": "command_execution", "command": "ls" });
    let early = lines([start, json!({ "type": "item.completed", "item": item })]);
    let end =
        |tokens| lines([json!({ "type": "turn.completed", "usage": { "input_tokens": tokens } })]);
    let folder = Folder::with(&[("early", &early), ("whole", &(early.clone() + &end(10)))]);
    for name in ["early", "whole"] {
        folder.run(&format!("snapshot {name} -o {name}.snap")).ok();
    }
    for inputs in ["early.snap whole.snap", "whole early.snap"] {
        folder.run(&format!("report {inputs}")).fails(1, "agenttrace archive");
    }
}
