//! The command `archive`, and archives as inputs.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Folder, call, column, in_project, lines, run, with};

const SESSION: &str = "examples/session.jsonl";

fn with_examples() -> Folder {
    let folder = Folder::new();
    for name in [SESSION, "examples/spans.jsonl", "examples/runs.jsonl", "examples/trace.json"] {
        folder.write(name, fs::read(in_project(name)).unwrap());
    }
    folder
}

/// The figures of a report, without what an archive cuts or cannot know.
fn figures(folder: &Folder, arguments: &str) -> Value {
    let mut report = folder.run(&format!("report {arguments} --format json")).figures();
    report["coverage"]["bytes"].take();
    for cause in report["causes"].as_array_mut().unwrap() {
        cause.as_object_mut().unwrap().retain(|key, _| key != "example" && key != "excerpt");
    }
    report
}

/// A Claude Code call that fails with `error`, if there is one. Without `has_result`, it is still open.
fn claude_call(
    session: &str,
    number: u8,
    command: &str,
    error: Option<&str>,
    has_result: bool,
) -> String {
    let record = |role: &str, message: Value| {
        let time = format!("2026-03-01T10:{number:02}:00Z");
        json!({"parentUuid": null, "sessionId": session, "cwd": "/home/secret-project", "gitBranch": "secret-branch", "type": role, "timestamp": time, "message": message})
    };
    let id = format!("toolu_{number}aaaaaaaaaaaaaaaaaaaa");
    let asks = json!({
        "id": format!("msg_{id}"), "model": "claude-sonnet-4-5", "usage": {"input_tokens": 100, "output_tokens": 10},
        "content": [{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}],
    });
    let answer = json!({"content": [{"type": "tool_result", "tool_use_id": id, "is_error": error.is_some(), "content": error.unwrap_or("a private result")}]});
    lines([record("assistant", asks)].into_iter().chain(has_result.then(|| record("user", answer))))
}

fn session(name: &str, numbers: std::ops::Range<u8>) -> String {
    numbers.map(|number| claude_call(name, number, "git status", None, true)).collect()
}

#[test]
fn an_archive_gives_the_figures_of_its_logs_under_every_filter_and_key() {
    let folder = with_examples();
    for input in [SESSION, "examples/spans.jsonl", "examples/runs.jsonl", "examples/trace.json"] {
        let archive = format!("{}.zst", input.replace('/', "-"));
        folder.run(&format!("archive {input} -o {archive}")).ok();
        for flags in [
            "",
            "--by day,model",
            "--by project,branch,task",
            "--by path",
            "--by prompt,file",
            "--status error",
            "--tool B* --since 2020-01-01",
        ] {
            assert_eq!(
                figures(&folder, &format!("{archive} {flags}")),
                figures(&folder, &format!("{input} {flags}")),
                "{input} {flags}"
            );
        }
        for command in [
            "runs --format csv",
            "turns --format csv",
            "turns --status ok --tool Bash --format csv",
        ] {
            assert_eq!(
                folder.run(&format!("{command} {archive}")).ok(),
                folder.run(&format!("{command} {input}")).ok(),
                "{input} {command}"
            );
        }
        let totals =
            |input: &str| folder.run(&format!("summarize {input}")).json()["totals"].take();
        assert_eq!(totals(&archive), totals(input));
        assert_eq!(
            figures(&folder, &format!("{archive} {input}"))["totals"],
            figures(&folder, input)["totals"]
        );
    }
}

#[test]
fn a_grown_session_is_completed_and_a_deleted_one_is_kept() {
    let open = claude_call("a", 2, "git status", None, false);
    let folder = Folder::with(&[
        ("logs/a.jsonl", &(session("a", 0..2) + &open)),
        ("logs/b.jsonl", &session("b", 10..13)),
    ]);
    folder.run("archive logs -o history.jsonl.gz").ok();
    assert_eq!(figures(&folder, "history.jsonl.gz")["coverage"]["unanswered_calls"], 1);
    folder.write("logs/a.jsonl", session("a", 0..5));
    // A resumed session copies the history of the one before it.
    folder.write("logs/c.jsonl", session("c", 10..15));
    folder.run("archive logs -o once.jsonl").ok();
    fs::remove_file(folder.path("logs/b.jsonl")).unwrap();

    let runs = |inputs: &str| folder.run(&format!("runs {inputs} --format csv")).ok();
    assert_eq!(runs("logs history.jsonl.gz"), runs("once.jsonl"));
    assert!(
        folder
            .run("archive logs -o history.jsonl.gz")
            .stderr
            .contains("has 10 calls (5 new) and 10 turns")
    );
    assert_eq!(runs("history.jsonl.gz"), runs("once.jsonl"));
    assert_eq!(figures(&folder, "history.jsonl.gz")["coverage"]["unanswered_calls"], 0);
    assert_eq!(fs::read(folder.path("history.jsonl.gz")).unwrap()[..2], [0x1F, 0x8B]);

    let split =
        folder.run("compare history.jsonl.gz --at 2026-03-01T10:02:00Z --format json").json();
    assert_eq!(split["all_calls"]["calls"], json!({"base": 5, "new": 5}));
}

#[test]
fn filters_choose_what_is_added_and_drop_nothing() {
    let events = |starts: std::ops::Range<u64>| {
        lines(starts.map(|start| with(call("a", start, 1, None), "team", "blue")))
    };
    let folder = Folder::with(&[("a", &events(0..4)), ("b", &events(4..8))]);
    folder.run("archive a -o history --by team").ok();
    folder.run("archive a b -o history --since 6").ok();
    let report = figures(&folder, "history --by team");
    assert_eq!(report["groups"][0]["key"]["team"], "blue");
    assert_eq!(column(&report["groups"], "calls"), json!([6]));
}

#[test]
fn equal_events_count_as_often_as_one_reading_has_them() {
    let event = with(call("a", 1, 2, None), "session", "s");
    let folder = Folder::with(&[("two", &lines([&event; 2])), ("three", &lines([&event; 3]))]);
    for (input, calls) in [("two", 2), ("three", 3), ("two", 3)] {
        folder.run(&format!("archive {input} -o history")).ok();
        assert_eq!(folder.run("summarize history").json()["totals"]["total_events"], calls);
    }
}

#[test]
fn text_is_cut_and_masked_and_results_are_not_kept() {
    let source = "let hidden = 1;\n".repeat(40);
    let error = format!("String to replace not found in file.\nString: {source}");
    let command =
        format!("curl -H 'Authorization: Bearer abcdefghijklmnop' {}tail", "x".repeat(400));
    let folder = Folder::with(&[(
        "log",
        &(claude_call("a", 0, &command, Some(&error), true) + &session("a", 1..2)),
    )]);
    folder.run("archive log -o history").ok();
    let stored = fs::read_to_string(folder.path("history")).unwrap();
    for text in ["let hidden", "abcdefghijklmnop", "tail", "a private result", "usd"] {
        assert!(!stored.contains(text), "{text}");
    }
    let search = folder.run("calls history --grep curl --format json");
    assert!(search.stderr.contains("--grep sees only"));
    assert_eq!(search.json()["calls"].as_array().unwrap().len(), 1);
    for inputs in ["history", "history log"] {
        folder
            .run(&format!("report {inputs} --grep-result x"))
            .fails(1, "an archive holds no results");
    }
}

#[test]
fn a_team_merges_archives_without_text_and_groups_by_label() {
    let refused = claude_call(
        "secret-a",
        3,
        "git push secret-remote",
        Some("The user doesn't want to proceed with this tool use. secret"),
        true,
    );
    let folder = Folder::with(&[
        ("secret-1", &(session("secret-a", 0..3) + &refused)),
        ("secret-2", &session("secret-b", 5..7)),
    ]);
    folder
        .run("archive secret-1 --no-text --label person=one -o team/one.jsonl")
        .fails(1, "cannot write");
    fs::create_dir(folder.path("team")).unwrap();
    folder.run("archive secret-1 --no-text --label person=one -o team/one.jsonl").ok();
    folder.run("archive secret-2 --no-text --label person=two -o team/two.jsonl").ok();
    // The archive stays without text, and keeps its label, when the flags are forgotten.
    folder.run("archive secret-1 -o team/one.jsonl").ok();
    folder.run("archive team -o all").ok();
    assert!(!fs::read_to_string(folder.path("all")).unwrap().contains("secret"));
    for inputs in ["team", "all", "all team/one.jsonl secret-2"] {
        let report = figures(&folder, &format!("{inputs} --by person --sort person"));
        assert_eq!(
            column(&report["groups"], "key"),
            json!([{"person": "one"}, {"person": "two"}]),
            "{inputs}"
        );
        assert_eq!(column(&report["groups"], "calls"), json!([4, 2]));
        assert_eq!(column(&report["causes"], "kind"), json!(["refusal"]));
        assert_eq!(report["cost_usd"], figures(&folder, "secret-1 secret-2")["cost_usd"]);
    }
    // Part of a session is then in the log, and part only in the archive.
    folder.write("part", session("secret-a", 0..1));
    assert_eq!(figures(&folder, "all part")["runs"]["count"], 2);
    folder.run("archive secret-1 --label model=x -o other").fails(2, "is a built-in key");
    folder.run("archive secret-1 --label person -o other").fails(2, "is not KEY=VALUE");
}

#[test]
fn an_output_that_would_lose_anything_is_refused_and_left_alone() {
    let folder = Folder::with(&[("log", &session("a", 0..3))]);
    folder.run("archive log -o whole").ok();
    let whole = fs::read_to_string(folder.path("whole")).unwrap();
    for (content, flags, cause) in [
        (whole.clone(), "--no-text", "the archive has text"),
        (whole[..whole.len() - 30].to_owned(), "", "the archive is cut short"),
        (whole.replace("git status", "git statue"), "", "its checksum does not match"),
        (whole.replacen(":2,", ":99,", 1), "", "from a newer agenttrace"),
        (whole.repeat(2), "", "something follows its end"),
        (session("a", 0..3), "", "the file is no archive"),
    ] {
        folder.write("out", &content);
        folder.run(&format!("archive log -o out {flags}")).fails(1, cause);
        assert_eq!(fs::read_to_string(folder.path("out")).unwrap(), content);
    }
    folder.pipe(&whole, "report - log").fails(1, "must be a file, and not on a pipe");
    assert_eq!(folder.pipe(&whole, "summarize").json()["totals"]["total_events"], 3);
}

#[cfg(unix)]
#[test]
fn a_write_that_is_cut_off_leaves_the_old_archive_whole() {
    let folder = Folder::with(&[("small", &session("a", 0..1)), ("large", &session("b", 1..50))]);
    folder.run("archive small -o history").ok();
    let before = fs::read(folder.path("history")).unwrap();
    // At the limit on a file's size, the process is killed or, if it ignores that signal, its write fails.
    for trap in ["", "trap '' XFSZ;"] {
        let script = format!("{trap} ulimit -f 4; exec \"$0\" archive large -o history");
        let mut command = std::process::Command::new("sh");
        let ran = command
            .args(["-c", &script, env!("CARGO_BIN_EXE_agenttrace")])
            .current_dir(folder.path(""))
            .output()
            .unwrap();
        assert!(!ran.status.success());
        assert_eq!(fs::read(folder.path("history")).unwrap(), before);
    }
}

#[test]
fn every_kind_of_archive_of_version_1_opens_whole_and_takes_its_logs_again() {
    let fixtures = in_project("tests/fixtures/archive-version-1");
    let folder = Folder::new();
    let in_the_project = |arguments: &str| {
        let ran = run(folder.command(arguments).current_dir(in_project("")), b"");
        assert_eq!(ran.status, 0, "{arguments}: {}", ran.stderr);
        ran
    };
    for row in fs::read_to_string(fixtures.join("ARCHIVES.tsv")).unwrap().lines().skip(1) {
        let [name, flags, inputs] = Vec::from_iter(row.split('\t'))[..] else { panic!("{row}") };
        let stored = fs::read(fixtures.join(format!("{name}.jsonl.zst"))).unwrap();
        let archive = folder.write(&format!("{name}.zst"), stored).display().to_string();
        let released = fs::read(fixtures.join(format!("{name}.report.json"))).unwrap();
        let mut released: Value = serde_json::from_slice(&released).unwrap();
        let report =
            |inputs: &str| in_the_project(&format!("report {inputs} --format json")).json();
        let opened = report(&archive);
        // That release gave the carried cost of some calls as if it were that of all.
        let is_partial = opened["all_calls"].get("carried_tokens_at_least").is_some();
        if is_partial && released["all_calls"]["carried_cost_usd"].is_number() {
            let cost = released["all_calls"]["carried_cost_usd"].take();
            released["all_calls"]["carried_cost_usd_at_least"] = cost;
        }
        for (key, expected) in released.as_object().unwrap() {
            crate::support::assert_includes(&opened[key], expected, &format!("{name}: {key}"));
        }

        in_the_project(&format!("archive {inputs} {flags} -o {archive}"));
        let anew = folder.path(&format!("{name}.new")).display().to_string();
        in_the_project(&format!("archive {inputs} {flags} -o {anew}"));
        let (added_to, anew) = (report(&archive), report(&anew));
        for key in ["totals", "models", "runs", "cost_usd"] {
            assert_eq!(added_to[key], anew[key], "{name}, added to: {key}");
        }
    }
}

#[test]
fn an_archive_of_version_1_opens_and_still_knows_its_rows() {
    let folder = Folder::new();
    for name in [
        "archive-version-1.jsonl.zst",
        "faults/claude-edit-cycle.jsonl",
        "faults/codex-poll.jsonl",
        "faults/otlp-outage.jsonl",
        "faults/hermes-tags.jsonl",
    ] {
        folder.write(name, fs::read(in_project("tests/fixtures").join(name)).unwrap());
    }
    let of_logs = figures(&folder, "faults");
    let [alone, beside] =
        ["", "faults"].map(|logs| figures(&folder, &format!("archive-version-1.jsonl.zst {logs}")));
    for key in ["totals", "models", "runs"] {
        assert_eq!(beside[key], of_logs[key], "{key}");
    }
    // Version 1 has no turns without usage, and no pauses before the retries in a trace.
    assert_eq!(alone["totals"], of_logs["totals"]);
    assert_eq!(alone["runs"]["count"], of_logs["runs"]["count"]);
    for key in
        ["model", "failed_turns", "input_tokens", "cache_read_tokens", "output_tokens", "cost_usd"]
    {
        // The last model has only such turns.
        let mut expected = column(&of_logs["models"], key);
        expected.as_array_mut().unwrap().pop();
        assert_eq!(column(&alone["models"], key), expected, "{key}");
    }
}

#[test]
fn an_archive_without_rows_says_so() {
    let folder = Folder::with(&[("t", &crate::support::event(""))]);
    folder.run("archive t --tool other -o kept").ok();
    folder.run("calls kept").fails(1, "the archive has no rows");
}
