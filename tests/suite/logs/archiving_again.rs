//! Adding to an archive that has some of the input already.

use std::fs;

use serde_json::{Value, json};

use super::at;
use super::replays::{counts, step, transcript};
use super::runs::{answers, asks};
use crate::support::{Folder, call, column, event, in_project, lines, with};

fn chat(id: &str, calls: usize) -> Value {
    let steps = (0..calls).flat_map(|_| [asks("c", "get"), answers("c", "fine")]);
    json!({ "id": id, "checkpoint": "late", "messages": Vec::from_iter(steps) })
}

/// Writes each state to one file in turn, archives it, and returns the archive's runs and calls.
fn after(states: &[String]) -> [u64; 2] {
    let folder = Folder::new();
    for state in states {
        folder.write("log", state);
        folder.run("archive log -o history").ok();
    }
    let [runs, calls, ..] = counts(&folder, "history");
    [runs, calls]
}

#[test]
fn a_run_is_stored_once_though_it_goes_on_gets_its_reward_or_moves() {
    let scored = |id| with(chat(id, 2), "reward", 1);
    let whole = lines([scored("a"), scored("b")]);
    assert_eq!(after(&[lines([chat("a", 2), chat("b", 1)]), whole.clone()]), [2, 4]);
    let scored_early = with(chat("b", 1), "reward", 1);
    assert_eq!(after(&[lines([scored("a"), scored_early]), whole.clone()]), [2, 4]);
    assert_eq!(after(&[whole, lines([scored("b")])]), [2, 4]);
}

#[test]
fn a_run_is_stored_once_though_its_ending_adds_fields() {
    let unscored = json!({ "messages": [asks("c", "get"), answers("c", "fine")] });
    let scored = with(with(unscored.clone(), "reward", 1), "extracted_answer", "7");
    assert_eq!(after(&[lines([unscored]), lines([scored])]), [1, 1]);
    // mini-swe-agent saves its run after each step, with an empty status until the last.
    let mini = |calls, status: &str| {
        let info = json!({ "exit_status": status, "submission": status });
        let messages = chat("", calls)["messages"].take();
        lines([
            json!({ "info": info, "messages": messages, "trajectory_format": "mini-swe-agent-1.1" }),
        ])
    };
    assert_eq!(after(&[mini(1, ""), mini(2, ""), mini(2, "Submitted")]), [1, 2]);
}

#[test]
fn a_log_of_openhands_is_stored_once_from_before_its_first_action() {
    let event = |number: u64, kind: &str| json!({ "id": format!("{number}-0123456789abcdef"), "timestamp": at(number), "source": "agent", "kind": kind, "tool_name": "get", "tool_call_id": "c" });
    let stats = |number| {
        let used = json!({ "accumulated_token_usage": { "prompt_tokens": 100 * number } });
        with(
            event(number, "ConversationStateUpdateEvent"),
            "value",
            json!({ "usage_to_metrics": { "agent": used } }),
        )
    };
    let log = [stats(1), stats(2), event(3, "ActionEvent"), event(4, "ObservationEvent"), stats(5)];
    let folder = Folder::new();
    for len in [2, 1, 4, 5] {
        folder.write(&format!("states/{len}.jsonl"), lines(&log[..len]));
        folder.run(&format!("archive states/{len}.jsonl -o history")).ok();
        assert_eq!(counts(&folder, "history")[0], 1, "{len}");
    }
    for input in ["history", "states"] {
        assert_eq!(counts(&folder, input), counts(&folder, "states/5.jsonl"), "{input}");
    }
}

#[test]
fn rows_that_differ_in_anything_are_all_kept() {
    assert_eq!(after(&[lines([chat("a", 1)]), lines([chat("b", 1)])]), [2, 2]);
    let failure = |message| lines([call("a", 0, 1, Some(message))]);
    assert_eq!(after(&[failure("no room"), failure("no route")])[1], 2);
    assert_eq!(after(&[event(r#""ticket":1"#), event(r#""ticket":2"#)])[1], 2);
}

#[test]
fn a_stream_that_names_its_session_last_is_one_run() {
    let record = |second, kind: &str, data| json!({ "type": kind, "data": data, "id": format!("e{second}"), "timestamp": at(second), "parentId": null });
    let id = "call_01234567890123456789";
    let running = lines([
        with(record(0, "session.tools_updated", json!({ "model": "m" })), "ephemeral", true),
        record(0, "user.message", json!({ "content": "Build it." })),
        record(1, "tool.execution_start", json!({ "toolCallId": id, "toolName": "bash" })),
        record(2, "tool.execution_complete", json!({ "toolCallId": id, "success": true })),
    ]);
    let end = json!({ "type": "result", "timestamp": at(3), "sessionId": "s", "exitCode": 0 });
    assert_eq!(after(&[running.clone(), running.clone() + &lines([&end])]), [1, 1]);
    let folder = Folder::with(&[("other", &transcript("other", 1..2))]);
    for state in [lines(running.lines().take(2)), running + &lines([end])] {
        folder.write("log", state);
        folder.run("archive log other -o history").ok();
    }
    assert_eq!(counts(&folder, "history")[0], 2);
}

#[test]
fn a_root_that_repeats_its_turns_usage_adds_nothing_once_that_turn_is_only_in_the_archive() {
    let span = |id: u32, parent: Value, kind: &str| {
        let attributes = json!({ "openinference.span.kind": kind, "llm.model_name": "m", "llm.token_count.prompt": 40 });
        json!({ "name": "n", "context": { "trace_id": 1, "span_id": id }, "parent_id": parent, "start_time": 1_767_225_600, "attributes": attributes }).to_string()
    };
    let folder =
        Folder::with(&[("a", &span(2, json!(1), "LLM")), ("b", &span(1, json!(null), "LLM"))]);
    for name in ["b", "a"] {
        folder.run(&format!("archive {name} -o history")).ok();
    }
    assert_eq!(counts(&folder, "history")[2..], [1, 40]);
}

#[test]
fn a_trial_is_stored_once_before_and_after_its_result() {
    let folder = Folder::new();
    let trial = in_project("tests/fixtures/faults/harbor-job/sort__b1");
    let copy =
        |name: &str| folder.write(&format!("job/t/{name}"), fs::read(trial.join(name)).unwrap());
    for name in ["agent/trajectory.json", "result.json"] {
        copy(name);
        folder.run("archive job -o history").ok();
    }
    let runs = |input| folder.run(&format!("runs {input} --format csv")).ok();
    assert_eq!(runs("history"), runs("job"));
}

#[test]
fn a_row_keeps_its_first_label() {
    let folder = Folder::with(&[("a", &transcript("a", 1..3)), ("e", &event(""))]);
    folder.run("archive a e --label setup=old -o history").ok();
    folder.write("a", transcript("a", 1..4));
    folder.write("e", lines([event(""), event(r#""duration_ms":9"#)]));
    folder.run("archive a e --label setup=new -o history").ok();
    let report = folder.run("report history --by setup --sort setup --format json").json();
    assert_eq!(column(&report["groups"], "key"), json!([{ "setup": "new" }, { "setup": "old" }]));
    assert_eq!(column(&report["groups"], "calls"), json!([2, 3]));
}

#[test]
fn a_row_keeps_its_first_label_among_several_copies() {
    let [early, whole] = [1..3, 1..4].map(|steps| transcript("s", steps));
    let folder = Folder::with(&[("b", &early)]);
    folder.run("archive b --status ok --label setup=old -o history").ok();
    for (name, log) in [("a", early.clone() + "\n"), ("b", early + "\n\n"), ("c", whole)] {
        folder.write(name, log);
    }
    folder.run("archive a b c --label setup=new -o history").ok();
    assert_eq!(counts(&folder, "history --where setup=old")[1], 2);
}

#[test]
fn a_filtered_archive_of_a_longer_log_takes_no_call_from_an_earlier_one() {
    let log =
        fs::read_to_string(in_project("tests/fixtures/faults/codex-script-names.jsonl")).unwrap();
    for (len, tool, calls) in [(5, "shell_command", 2), (9, "shell_command", 4)] {
        let folder = Folder::with(&[("early", &lines(log.lines().take(len))), ("whole", &log)]);
        folder.run("archive early -o history").ok();
        folder.run(&format!("archive whole --tool {tool} -o filtered")).ok();
        folder.run("archive filtered -o history").ok();
        assert_eq!(counts(&folder, "history")[1], calls, "{len}, {tool}");
    }
}

#[test]
fn own_fields_are_kept_or_named() {
    let folder =
        Folder::with(&[("runs", &lines([chat("a", 1)])), ("events", &event(r#""ticket":1"#))]);
    let said = |flags| folder.run(&format!("archive runs events -o history {flags}")).stderr;
    assert!(said("").contains("does not keep these fields: checkpoint, id, ticket"));
    // The logs are still there, so the rows that it has get the fields too.
    assert!(!said("--by checkpoint,id,ticket").contains("does not keep"));
    for filter in ["checkpoint=late", "ticket=1"] {
        assert_eq!(counts(&folder, &format!("history --where {filter}"))[1], 1, "{filter}");
    }
    assert_eq!(counts(&folder, "history")[1], 2);
}

#[test]
fn a_log_beside_an_archive_is_searched_whole() {
    let [mut asks, answers] = step("live", 1);
    asks["message"]["content"][0]["input"]["command"] = ("echo; ".repeat(100) + "reboot").into();
    let folder =
        Folder::with(&[("old", &transcript("old", 2..3)), ("live", &lines([asks, answers]))]);
    folder.run("archive old live -o history").ok();
    assert_eq!(counts(&folder, "history live --grep reboot")[1], 1);
}

#[test]
fn a_file_is_passed_over_only_while_its_bytes_are_the_same() {
    let folder = Folder::with(&[("a", &transcript("a", 1..3)), ("b", &transcript("b", 3..5))]);
    folder.run("archive a b -o history").ok();
    let stored = fs::read(folder.path("history")).unwrap();
    fs::rename(folder.path("a"), folder.path("c")).unwrap();
    assert!(folder.run("archive b c -o history").stderr.contains("passed over 2 files"));
    assert_eq!(fs::read(folder.path("history")).unwrap(), stored);
    // This has the length of the file that it replaces.
    folder.write("b", transcript("b", 5..7));
    assert!(folder.run("archive b c -o history").stderr.contains("passed over 1 file"));
    assert_eq!(counts(&folder, "history")[..2], [2, 6]);
}

#[test]
fn an_archive_without_text_is_the_same_whatever_files_and_projects_are_called() {
    let stored = |name: &str| {
        let log = (1..3).flat_map(|number| step("s", number)).map(|it| with(it, "cwd", name));
        let files = [("log", lines(log)), ("runs", lines([chat("a", 1)])), ("events", event(""))];
        let folder = Folder::new();
        for (kind, content) in files {
            folder.write(&format!("{name}/{name}-{kind}.jsonl"), content);
        }
        folder.run(&format!("archive {name} --no-text -o history")).ok();
        let stored = fs::read_to_string(folder.path("history")).unwrap();
        // A stamp is a hash of all of a file's bytes, and the last line sums up the others.
        let is_row =
            |line: &&str| !line.starts_with(r#"{"seen""#) && !line.starts_with(r#"{"end""#);
        lines(stored.lines().filter(is_row))
    };
    assert_eq!(stored("apple"), stored("lemon"));
}

#[test]
fn a_guess_at_the_fields_of_a_run_cannot_be_confirmed_without_its_texts() {
    let identity = |prompt: &str| {
        let messages =
            json!([{ "role": "user", "content": prompt }, asks("c", "get"), answers("c", "fine")]);
        let folder = Folder::with(&[(
            "runs",
            &lines([json!({ "id": "a.py", "project": "shop", "messages": messages })]),
        )]);
        let stored = folder.run("archive runs --no-text -o -").ok();
        let mut lines = stored.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        lines.find_map(|line| line.pointer("/piece/identity").cloned()).unwrap()
    };
    let (real, guessed) = (identity("Fix it."), identity("Any it."));
    for hash in ["name", "steady_fields", "fields"] {
        assert_ne!(real[hash], guessed[hash], "{hash}");
    }
}

#[test]
fn a_temporary_folder_that_takes_nothing_is_an_error_that_loses_nothing() {
    let folder = Folder::with(&[("small", &transcript("a", 1..2))]);
    // The rows of these events are more than the ledger holds in memory.
    folder.write("large", lines((0..300_000).map(|start| call("a", start, 1, None))));
    folder.run("archive small -o history").ok();
    let before = fs::read(folder.path("history")).unwrap();
    let mut command = folder.command("archive large -o history");
    for name in ["TMPDIR", "TMP"] {
        command.env(name, folder.path("missing"));
    }
    crate::support::run(&mut command, b"").fails(1, "temporary folder");
    assert_eq!(fs::read(folder.path("history")).unwrap(), before);
}

#[test]
fn a_run_that_was_archived_before_its_first_turn_leaves_no_empty_run() {
    let run = |task: &str, calls| {
        let mut run = chat("", calls);
        run["messages"]
            .as_array_mut()
            .unwrap()
            .insert(0, json!({ "role": "user", "content": task }));
        run
    };
    let unanswered = lines([run("Sort it.", 0), run("Sort it.", 0), run("Test it.", 0)]);
    assert_eq!(
        after(&[unanswered.clone(), lines([run("Sort it.", 2), run("Test it.", 1)])]),
        [3, 3]
    );
    assert_eq!(after(&[unanswered, lines([run("Mend it.", 1)])]), [4, 1]);
}

#[test]
fn events_without_text_are_told_apart_by_the_fields_that_are_kept() {
    let folder = Folder::new();
    for (tickets, calls) in [([1, 2], 2), ([2, 3], 3), ([3, 1], 3)] {
        folder.write("log", lines(tickets.map(|ticket| event(&format!(r#""ticket":{ticket}"#)))));
        folder.run("archive log --no-text --by ticket --label team=blue -o history").ok();
        assert_eq!(counts(&folder, "history")[1], calls, "{tickets:?}");
    }
}

#[test]
fn a_trial_with_an_id_is_one_run_in_any_folder_and_any_number_of_steps() {
    let result =
        json!({ "id": "6f1c2a9e-0b7d-4c35-9e48-2d5a7b3c1f0e", "task_name": "sort" }).to_string();
    let first = super::runs::atif().to_string();
    let continued = first.replace(r#""function_name":"a""#, r#""function_name":"c""#);
    let folder = Folder::with(&[
        ("t/result.json", &result),
        ("t/agent/trajectory.json", &first),
        ("copy/result.json", &result),
        ("copy/agent/trajectory.json", &first),
    ]);
    assert_eq!(counts(&folder, "t copy"), counts(&folder, "t"));
    folder.run("archive t -o history").ok();
    folder.write("t/agent/trajectory.cont-1.json", continued);
    folder.run("archive t/agent/trajectory.cont-1.json -o history").ok();
    assert_eq!(counts(&folder, "history"), counts(&folder, "t"));
    assert_eq!(counts(&folder, "t")[..2], [1, 4]);
}
