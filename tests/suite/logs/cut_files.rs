//! Logs that are cut into files in the middle of a turn or a call.

use serde_json::{Value, json};

use super::at;
use super::claude_code::{result, tool_use};
use super::replays::{assert_counts, count_of_codex, counts, of_codex, transcript};
use crate::support::{Folder, column, lines, with};

#[test]
fn a_turn_whose_id_recurs_is_one_though_its_lines_are_in_two_files() {
    let line = |second: u64| tool_use(second, "msg_1", &format!("toolu_{second:020}"), "Bash", 1);
    let answer =
        |second: u64| result(second + 2, &format!("toolu_{second:020}"), json!("done"), false);
    let prompt = json!({ "type": "user", "parentUuid": null, "timestamp": at(0), "message": { "content": "Go." } });
    let file = |records: Vec<Value>| {
        lines(records.into_iter().map(|it| with(with(it, "sessionId", "s"), "requestId", "")))
    };
    let (first, rest) = (file(vec![prompt, line(1)]), file(vec![line(2), answer(1), answer(2)]));
    assert_counts(&[("first", &first), ("rest", &rest)], [1, 2, 1, 101]);
    let folder = Folder::with(&[("first", &first), ("rest", &rest)]);
    let calls = folder.run("calls first rest --format json").json();
    let mut tokens = Vec::from_iter(
        column(&calls["calls"], "input_tokens").as_array().unwrap().iter().map(Value::as_u64),
    );
    tokens.sort_unstable();
    assert_eq!(tokens, [Some(50), Some(51)]);
}

#[test]
fn a_file_of_qwen_may_begin_with_a_result() {
    let record = |second, kind: &str, part| json!({ "uuid": format!("u{second}"), "parentUuid": null, "sessionId": "s", "timestamp": at(second), "type": kind, "message": { "parts": [part] } });
    let call = record(1, "assistant", json!({ "functionCall": { "id": "c", "name": "get" } }));
    let result =
        record(2, "tool_result", json!({ "functionResponse": { "id": "c", "name": "get" } }));
    let folder = Folder::with(&[("first", &lines([call])), ("rest", &lines([result]))]);
    assert_eq!(counts(&folder, "rest first")[..2], [1, 1]);
}

#[test]
fn the_rest_of_a_file_that_names_no_session_gets_a_note() {
    let event = |second, kind: &str| json!({ "type": kind, "timestamp": at(second), "data": { "toolCallId": "c", "toolName": "get" } });
    let rest = lines([event(1, "tool.execution_start"), event(2, "tool.execution_complete")]);
    let folder = Folder::with(&[("other", &transcript("s", 1..2)), ("rest", &rest)]);
    assert!(
        folder.run("report other rest --format json").stderr.contains("names no session: 1 log")
    );
    assert!(!folder.run("report rest --format json").stderr.contains("names no session"));
}

#[test]
fn the_rest_of_a_rollout_keeps_its_model_and_adds_no_repeated_count() {
    let header = of_codex(0, "session_meta", json!({ "id": "s" }));
    let settings = of_codex(0, "turn_context", json!({ "model": "m" }));
    let first = lines([&header, &settings, &count_of_codex(1, 100, 100)]);
    let rest = lines([header, count_of_codex(2, 100, 100), count_of_codex(3, 200, 300)]);
    let whole = first.clone() + &lines(rest.lines().skip(1));
    let folder = Folder::with(&[("first", &first), ("rest", &rest), ("whole", &whole)]);
    for inputs in ["whole", "rest first", "first rest whole"] {
        assert_eq!(counts(&folder, inputs)[2..], [2, 300], "{inputs}");
        let turns = folder.run(&format!("turns {inputs} --format json")).json();
        assert_eq!(column(&turns["turns"], "model"), json!(["m", "m"]), "{inputs}");
    }
}
