//! Logs that are cut into files in the middle of a turn or a call.

use serde_json::{Value, json};

use super::at;
use super::claude_code::{result, tool_use};
use super::replays::{assert_counts, count_of_codex, counts, of_codex, transcript};
use crate::support::cuts::harmful_cuts;
use crate::support::{Folder, column, in_project, lines, with};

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
fn a_rest_that_nothing_ties_to_a_session_gets_a_note() {
    let event = |second, kind: &str| json!({ "type": kind, "timestamp": at(second), "data": { "toolCallId": "c", "toolName": "get" } });
    let rest = lines([event(1, "tool.execution_start"), event(2, "tool.execution_complete")]);
    let folder = Folder::with(&[("other", &transcript("s", 1..2)), ("rest", &rest)]);
    assert!(
        folder
            .run("report other rest --format json")
            .stderr
            .contains("nothing shows its session: 1 log")
    );
    assert!(!folder.run("report rest --format json").stderr.contains("a run by itself"));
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

#[test]
fn a_session_may_be_cut_at_any_line() {
    let seeds = "claude-stream codex codex-exec qwen";
    let faults = "claude-reused-ids claude-task-output codex-poll codex-wait copilot-legs openclaw-background";
    let seeds = seeds.split(' ').map(|name| format!("tests/fuzz/seeds/logs/{name}"));
    let faults = faults.split(' ').map(|name| format!("tests/fixtures/faults/{name}.jsonl"));
    let harmful = seeds.chain(faults).filter_map(|name| {
        let cuts = harmful_cuts(&std::fs::read_to_string(in_project(&name)).unwrap());
        (!cuts.is_empty()).then(|| format!("{name}: {cuts:?}"))
    });
    assert_eq!(Vec::from_iter(harmful), [""; 0]);
}

/// The header and the messages of a session of pi, whose entries each name the one before.
fn of_pi(session: &str, first_second: u64) -> Vec<Value> {
    let id = |number: u64| (number > 0).then(|| format!("{session}{number}"));
    let message = |number: u64| {
        let message = json!({ "role": "assistant", "model": "m", "timestamp": 0, "content": [], "usage": { "input": 100 * number } });
        json!({ "type": "message", "id": id(number), "parentId": id(number - 1), "timestamp": at(first_second + 2 * number), "message": message })
    };
    let header = json!({ "type": "session", "id": session, "timestamp": at(0), "cwd": "/p" });
    [header].into_iter().chain((1..=3).map(message)).collect()
}

fn turns_of_sessions(folder: &Folder, inputs: &str) -> [Value; 2] {
    let report =
        folder.run(&format!("report {inputs} --by session --sort session --format json")).json();
    ["key", "turns"].map(|key| column(&report["groups"], key))
}

#[test]
fn rests_find_their_own_sessions_among_several_that_ran_at_once() {
    let (one, other) = (of_pi("one", 0), of_pi("other", 1));
    let folder = Folder::new();
    for (name, part) in [
        ("a", &one[3..]),
        ("b", &other[2..]),
        ("c", &one[2..3]),
        ("d", &one[..2]),
        ("e", &other[..2]),
    ] {
        folder.write(name, lines(part));
    }
    let expected = [json!([{ "session": "one" }, { "session": "other" }]), json!([3, 3])];
    assert_eq!(turns_of_sessions(&folder, "a b c d e"), expected);
    for name in ["a", "b", "c", "d", "e"] {
        folder.run(&format!("archive {name} -o history")).ok();
    }
    assert_eq!(turns_of_sessions(&folder, "history"), expected);
}

#[test]
fn a_rest_whose_beginning_is_missing_joins_no_other_session() {
    let (earlier, later) = (of_pi("earlier", 0), of_pi("later", 600));
    assert_counts(&[("whole", &lines(earlier)), ("rest", &lines(&later[2..]))], [2, 0, 5, 1100]);
}

#[test]
fn a_rest_takes_its_session_from_an_archive_without_text() {
    let log = of_pi("s", 0);
    let folder = Folder::with(&[("first", &lines(&log[..2])), ("rest", &lines(&log[2..]))]);
    for name in ["first", "rest"] {
        folder.run(&format!("archive {name} --no-text -o history")).ok();
    }
    assert_eq!(turns_of_sessions(&folder, "history")[1], json!([3]));
}

/// Returns the lines of a fixture up to a cut, and those after it.
fn parts(fixture: &str, line: usize) -> [String; 2] {
    let log =
        std::fs::read_to_string(in_project(&format!("tests/fixtures/faults/{fixture}"))).unwrap();
    [lines(log.lines().take(line)), lines(log.lines().skip(line))]
}

#[test]
fn a_turn_of_codex_is_one_though_its_two_records_of_usage_are_parted() {
    let [first, rest] = parts("codex-compaction.jsonl", 6);
    assert!(
        first.contains("token_usage_record")
            && rest.lines().next().unwrap().contains("token_count")
    );
    assert_counts(&[("first", &first), ("rest", &rest)], [1, 2, 3, 201_500]);
}

#[test]
fn a_usage_record_without_a_total_counts_once_wherever_it_is() {
    let [whole, _] = parts("codex-compaction.jsonl", 14);
    // A first part of three lines has no row, so an archive lacks its model.
    let cuts = harmful_cuts(&whole);
    assert!(cuts.iter().all(|&(line, _)| line <= 3), "{cuts:?}");
    let ([first, _], [_, last]) =
        (parts("codex-compaction.jsonl", 11), parts("codex-compaction.jsonl", 12));
    let record = lines(whole.lines().skip(11).take(1));
    assert_counts(&[("a", &first), ("b", &record), ("c", &last)], [1, 2, 3, 201_500]);
}

/// The lines of a run of `codex exec` that has run these commands and used so many tokens.
fn of_exec(commands: &[&str], input_tokens: u64) -> Vec<Value> {
    let items = commands.iter().enumerate().flat_map(|(number, command)| {
        let item = json!({ "id": format!("item_{number}"), "type": "command_execution", "command": command });
        ["item.started", "item.completed"].map(|kind| json!({ "type": kind, "item": item }))
    });
    let end = json!({ "type": "turn.completed", "usage": { "input_tokens": input_tokens } });
    [json!({ "type": "thread.started", "thread_id": "t" })]
        .into_iter()
        .chain(items)
        .chain([end])
        .collect()
}

#[test]
fn parts_of_codex_exec_may_overlap_in_any_way() {
    let log = of_exec(&["ls", "make", "make"], 100);
    for (start, end) in (1..log.len()).flat_map(|end| (1..=end).map(move |start| (start, end))) {
        let (first, rest, middle) =
            (lines(&log[..end]), lines(&log[start..]), lines(&log[start..=end]));
        let folder = Folder::with(&[("first", &first), ("rest", &rest), ("middle", &middle)]);
        folder.write("whole", lines(&log));
        for inputs in ["rest first", "middle whole"] {
            assert_eq!(counts(&folder, inputs), counts(&folder, "whole"), "{inputs} {start} {end}");
        }
    }
}

#[test]
fn the_rest_of_a_resumed_run_of_codex_exec_is_no_copy_of_the_first() {
    let (first, resumed) = (of_exec(&["make"], 100), of_exec(&["make"], 250));
    let (head, rest) = (lines(first.iter().chain(&resumed[..1])), lines(&resumed[1..]));
    let unended = lines(&resumed[1..3]);
    let folder = Folder::with(&[("head", &head), ("rest", &rest), ("unended", &unended)]);
    for inputs in ["head rest", "head unended"] {
        assert_eq!(counts(&folder, inputs)[..2], [1, 2], "{inputs}");
    }
}

#[test]
fn the_rest_of_a_forks_replay_is_not_its_own_work() {
    for line in 2..10 {
        let [first, rest] = parts("codex-fork/b.jsonl", line);
        let folder = Folder::with(&[("first", &first), ("rest", &rest)]);
        assert_eq!(counts(&folder, "rest first"), [1, 1, 1, 500], "{line}");
    }
}

#[test]
fn the_rest_of_a_parent_is_not_taken_for_its_forks_replay() {
    let expected = [2, 3, 3, 3500];
    for (in_parent, in_fork) in [(1, 2), (1, 4), (3, 4), (5, 7), (8, 9)] {
        let [parent, its_rest] = parts("codex-fork/a.jsonl", in_parent);
        let [fork, replay] = parts("codex-fork/b.jsonl", in_fork);
        let files = [("a", &*parent), ("b", &its_rest), ("c", &fork), ("d", &replay)];
        let folder = Folder::with(&files);
        folder.run("archive a b c d -o history").ok();
        for inputs in ["a b c d", "history", "history d b"] {
            assert_eq!(counts(&folder, inputs), expected, "{in_parent}, {in_fork}: {inputs}");
        }
    }
}

#[test]
fn a_replay_is_known_again_after_an_archive_has_dropped_it() {
    let [fork, rest] = parts("codex-fork/b.jsonl", 2);
    // The replay takes a moment, and so goes on past the time of its header.
    let rest = rest.replace("10:01:40.000", "10:01:40.005");
    let folder = Folder::with(&[("fork", &fork), ("rest", &rest)]);
    folder.run("archive fork rest -o history").ok();
    assert_eq!(counts(&folder, "history rest"), [1, 1, 1, 500]);
}

#[test]
fn a_header_is_archived_by_itself_and_only_once() {
    let [header, rest] = parts("codex-wait.jsonl", 1);
    let (second, third) = (lines(rest.lines().take(4)), lines(rest.lines().skip(4)));
    assert_counts(&[("a", &header), ("b", &second), ("c", &third)], [1, 2, 2, 0]);

    let folder = Folder::new();
    for state in [header.clone(), header.clone() + "\n", header + &rest] {
        folder.write("log", state);
        folder.run("archive log -o history").ok();
        let stored = std::fs::read_to_string(folder.path("history")).unwrap();
        assert_eq!(stored.matches(r#"{"piece":"#).count(), 1, "{stored}");
    }
}

#[test]
fn an_archive_keeps_a_result_whose_id_other_calls_have_too() {
    for line in [1, 3, 5] {
        let [first, rest] = parts("claude-reused-ids.jsonl", line);
        assert_counts(&[("first", &first), ("rest", &rest)], [1, 4, 4, 4000]);
    }
}

#[test]
fn a_call_that_gemini_writes_again_with_masked_arguments_is_one() {
    let log = std::fs::read_to_string(in_project("tests/fuzz/seeds/logs/gemini")).unwrap();
    let (first, rest) = log.split_at(log.find(r#"{"$set""#).unwrap());
    let folder = Folder::with(&[("whole", &log), ("first", first), ("rest", rest)]);
    assert_eq!(counts(&folder, "rest first"), counts(&folder, "whole"));
}

fn of_gemini(session: &str, second: u64) -> [Value; 2] {
    let turn = json!({ "id": format!("{session}1"), "type": "gemini", "timestamp": at(second), "model": "m", "tokens": { "input": 100 } });
    [json!({ "sessionId": session, "projectHash": "h" }), turn]
}

#[test]
fn a_guess_at_a_session_is_told_of_and_gives_way_to_a_later_log() {
    let (one, other) = (of_gemini("one", 1), of_gemini("other", 2));
    let folder = Folder::with(&[
        ("one", &lines(one)),
        ("rest", &lines(&other[1..])),
        ("other", &lines(other)),
    ]);
    folder.run("archive one rest -o history").ok();
    for inputs in ["one rest", "history"] {
        assert_eq!(turns_of_sessions(&folder, inputs)[1], json!([2]), "{inputs}");
        let said = folder.run(&format!("report {inputs} --format json")).stderr;
        assert!(said.contains("the only session that it can go on from"), "{said}");
    }
    folder.run("archive other -o history").ok();
    assert_eq!(turns_of_sessions(&folder, "history")[1], json!([1, 1]));
}

#[test]
fn a_short_id_joins_no_logs_that_are_days_apart() {
    let call =
        json!({ "type": "function_call", "name": "get", "call_id": "call_1", "arguments": "{}" });
    let first = lines([
        of_codex(0, "session_meta", json!({ "id": "s" })),
        of_codex(1, "response_item", call),
    ]);
    let output = json!({ "type": "function_call_output", "call_id": "call_1", "output": "done" });
    let rest = lines([of_codex(2, "response_item", output), count_of_codex(3, 100, 900)]);
    for (day, calls) in [("2026-01-01", 1), ("2026-01-11", 0), ("2025-12-21", 0)] {
        let folder = Folder::with(&[("first", &first), ("rest", &rest.replace("2026-01-01", day))]);
        assert_eq!(counts(&folder, "first rest")[1], calls, "{day}");
    }
}

#[test]
fn records_that_only_look_like_those_of_a_rest_are_passed_over() {
    let strangers = [
        json!({ "id": "1", "timestamp": at(0), "type": "user", "content": "hello" }),
        json!({ "id": "1", "type": "user.created", "timestamp": at(0), "data": {} }),
        json!({ "type": "result", "timestamp": at(0), "status": "ok", "stats": {} }),
        json!({ "$set": { "a": 1 } }),
    ];
    for stranger in strangers {
        let folder = Folder::with(&[("log", &(transcript("s", 1..2) + &lines([&stranger])))]);
        assert_eq!(counts(&folder, "log")[1], 1, "{stranger}");
    }
}
