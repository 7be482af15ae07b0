//! Small logs in `tests/fixtures/faults`, each of a kind that is easy to miscount.

use serde_json::{Value, json};

use crate::support::expected::wrong_rows;
use crate::support::{agenttrace, column, in_project, run};

fn output(arguments: &[&str], name: &str) -> String {
    run(agenttrace().args(arguments).arg(in_project("tests/fixtures/faults").join(name)), b"").ok()
}

fn events(name: &str) -> Value {
    output(&["events"], name).lines().map(|line| line.parse::<Value>().unwrap()).collect()
}

fn report(name: &str) -> Value {
    output(&["report", "--format", "json"], name).parse().unwrap()
}

/// Calls, failures, and all input tokens.
fn counts(name: &str) -> [u64; 3] {
    let report = report(name);
    let count = |section: &str, key: &str| report[section][key].as_u64().unwrap();
    let input_tokens =
        count("totals", "total_input_tokens") + count("coverage", "unattributed_input_tokens");
    [count("totals", "total_events"), count("totals", "total_errors"), input_tokens]
}

#[test]
fn every_listed_log_has_its_expected_counts() {
    let folder = in_project("tests/fixtures/faults");
    let table = std::fs::read_to_string(folder.join("EXPECTED.tsv")).unwrap();
    assert_eq!(wrong_rows(&table, &folder, &["traj-damaged.json"]), [""; 0]);
}

#[test]
fn a_reused_id_makes_no_copy() {
    assert_eq!(
        column(&events("claude-reused-ids.jsonl"), "status"),
        json!(["ok", "error", "ok", "error"])
    );
    assert_eq!(counts("claude-gateway"), [6, 0, 12_000]);

    let log = std::fs::read_to_string(in_project("tests/fixtures/faults/claude-reused-ids.jsonl"))
        .unwrap();
    let calls = |files: &[&str]| super::read(files).0.as_array().unwrap().len();
    assert_eq!(calls(&[&log.repeat(3)]), 4);
    assert_eq!(calls(&[&log, &log]), 4);
    assert_eq!(calls(&[&log, &log.replace("T10:", "T11:")]), 8);
}

#[test]
fn a_long_id_that_a_relay_repeats_makes_no_copy() {
    let log = std::fs::read_to_string(in_project("tests/fixtures/faults/claude-gateway/a.jsonl"))
        .unwrap();
    let (events, _) = super::read(&[&log.replace("relay", "msg_relayedrelayedrelayed")]);
    assert_eq!(column(&events, "input_tokens"), json!([1000, 2000, 3000]));
}

#[test]
fn calls_that_were_stopped_share_a_row_and_make_no_streak() {
    assert_eq!(
        column(&report("claude-refusal.jsonl")["causes"], "kind"),
        json!(["refusal", "cancellation"])
    );
    let direct = report("claude-denials.jsonl");
    let events = output(&["events"], "claude-denials.jsonl");
    for report in
        [direct, run(agenttrace().args(["report", "--format", "json"]), events.as_bytes()).json()]
    {
        assert_eq!(column(&report["causes"], "kind"), json!(["denial"]));
        assert_eq!((&report["causes"][0]["count"], &report["streaks"]), (&json!(3), &json!([])));
    }
}

#[test]
fn a_failure_that_changes_between_edits_is_no_retry() {
    assert_eq!(report("claude-edit-cycle.jsonl")["streaks"], json!([]));
    let log = std::fs::read_to_string(in_project("tests/fixtures/faults/claude-edit-cycle.jsonl"))
        .unwrap();
    let unchanged = log
        .replace("4 tests FAILED: lex", "9 tests FAILED: parse")
        .replace("1 test FAILED: emit", "9 tests FAILED: parse");
    for log in [unchanged, log.replace(r#""Edit""#, r#""Read""#)] {
        let report = run(agenttrace().args(["report", "--format", "json"]), log.as_bytes()).json();
        assert_eq!(column(&report["streaks"], "errors"), json!([3]));
    }
}

#[test]
fn codex_charges_a_command_with_what_its_polls_report() {
    for (name, duration_ms) in [("codex-poll.jsonl", 119_000), ("codex-wait.jsonl", 59_000)] {
        let events = events(name);
        let (commands, polls): (Vec<_>, Vec<_>) =
            events.as_array().unwrap().iter().partition(|event| event["subtool"] == "cargo test");
        assert_eq!(
            (commands.len(), &commands[0]["status"], &commands[0]["duration_ms"]),
            (1, &json!("error"), &json!(duration_ms))
        );
        assert!(!polls.is_empty());
        for poll in polls {
            assert!(
                poll["status"] == "ok" && poll["work_ms"] == 0 && poll["duration_ms"] != 0,
                "{poll}"
            );
        }
    }
}

#[test]
fn codex_counts() {
    assert_eq!(counts("codex-exit-in-output.jsonl"), [3, 2, 0]);
    assert_eq!(counts("codex-harness-errors.jsonl"), [8, 8, 0]);
    assert_eq!(counts("codex-mcp-end-only.jsonl"), [2, 1, 0]);
    assert_eq!(counts("codex-compaction.jsonl"), [2, 0, 201_500]);
    assert_eq!(counts("codex-fork"), [3, 0, 3500]);
    assert_eq!(counts("codex-fork/b.jsonl"), [1, 0, 500]);
    let stopped_by = column(&events("codex-harness-errors.jsonl"), "stopped_by");
    assert_eq!(stopped_by, json!(["user", null, null, null, null, "user", null, null]));
}

#[test]
fn a_script_is_named_after_what_it_calls() {
    let events = events("codex-script-names.jsonl");
    assert_eq!(
        column(&events, "tool"),
        json!(["mcp__db__query", "apply_patch", "exec_command", "exec_command", "shell_command"])
    );
    assert_eq!(column(&events, "subtool"), json!([null, null, "rg", "git diff", "dotnet test"]));
}

#[test]
fn a_background_command_gets_what_its_poll_reports() {
    let events = events("claude-task-output.jsonl");
    assert_eq!(column(&events, "error"), json!(["Exit code 1", null]));
    assert_eq!(column(&events, "duration_ms"), json!([302_000, 300_000]));
    let all = &report("claude-task-output.jsonl")["all_calls"];
    assert_eq!((&all["work_ms"], &all["delegated_ms"]), (&json!(302_000), &json!(0)));
}

#[test]
fn a_time_that_the_tool_states_is_its_work() {
    let all = &report("claude-stated-time.jsonl")["all_calls"];
    let times = ["total_duration_ms", "work_ms", "waiting_ms"].map(|key| all[key].clone());
    assert_eq!(times, [3_480_000, 4000, 3_476_000]);
}

#[test]
fn the_shells_of_windows_are_unwrapped() {
    let events = events("codex-windows.jsonl");
    assert_eq!(
        column(&events, "subtool"),
        json!(["git status", "dotnet test", "gradlew.bat", "npm test"])
    );
    assert_eq!(events[2]["error"], "Exit code 3221225477");
    let log = [
        super::claude_code::tool_use(1, "m", "a", "PowerShell", 1),
        super::claude_code::result(2, "a", json!(""), false),
    ];
    assert_eq!(super::read(&[&crate::support::lines(log)]).0[0]["subtool"], "git push");
}

#[test]
fn spans_of_gemini_langfuse_and_langgraph() {
    assert_eq!(counts("otlp-gemini.json"), [1, 0, 0]);
    assert_eq!(counts("otlp-langfuse.json"), [1, 1, 0]);
    let paused = &events("otlp-graph-interrupt.json")[0];
    assert_eq!((&paused["status"], &paused["spent_on"]), (&json!("ok"), &json!("waiting")));
}

#[test]
fn a_result_without_its_call_and_a_call_without_a_name_are_counted() {
    assert_eq!(report("result-without-call.jsonl")["coverage"]["unmatched_results"], 1);
    let messages = [super::runs::asks("a", ""), super::runs::answers("b", "fine")];
    let (_, coverage) = super::read(&[&json!({ "messages": messages }).to_string()]);
    assert_eq!((coverage.skipped_records, coverage.unmatched_results), (1, 1));
}

#[test]
fn a_poll_of_openclaw_ends_the_command_that_it_names() {
    let events = events("openclaw-background.jsonl");
    assert_eq!(column(&events, "error"), json!(["Exit code 2\nno rule", null]));
    assert_eq!(column(&events, "duration_ms"), json!([12_000, 2000]));
    assert_eq!(column(&events, "work_ms"), json!([null, 0]));
}

#[test]
fn part_of_a_word_makes_no_edit_and_no_poll() {
    assert_eq!(column(&report("streak-credit.jsonl")["streaks"], "errors"), json!([4]));
    assert_eq!(column(&report("repeat-pollution.jsonl")["repeats"], "count"), json!([4]));
}

#[test]
fn rows_that_each_repeat_the_history_are_one_run() {
    assert_eq!(report("cumulative-steps.jsonl")["runs"]["count"], 1);
    // An attempt that has its reward is over, though another may do all that it did and more.
    let step = [super::runs::asks("c", "a"), super::runs::answers("c", "fine")];
    let scored = |messages: &[_]| json!({ "reward": 0, "messages": messages });
    let log = crate::support::lines([scored(&step), scored(&[step.clone(), step].concat())]);
    assert_eq!(super::read(&[&log]).0.as_array().unwrap().len(), 3);
    // Attempts at one task may begin alike, and then part.
    let (asks, answers) = (super::runs::asks("c", "a"), super::runs::answers("c", "fine"));
    let gives_up =
        json!({ "messages": [asks, answers, { "role": "assistant", "content": "done" }] });
    let goes_on = json!({ "messages": [asks, answers, asks, answers] });
    let log = crate::support::lines([&gives_up, &goes_on, &gives_up]);
    assert_eq!(super::read(&[&log]).0.as_array().unwrap().len(), 4);
}

#[test]
fn each_command_on_a_screen_gets_the_error_below_it() {
    let traceback = "Traceback (most recent call last):\n  File \"x.py\", line 1\nKeyError: 3";
    assert_eq!(
        column(&events("harbor-job"), "error"),
        json!([null, "bash: mak: command not found", traceback])
    );

    let calls = ["ls\n", "mak\n"].map(
        |keys| json!({ "function_name": "bash_command", "arguments": { "keystrokes": keys } }),
    );
    let screen =
        "Current Terminal Screen:\n$ old\nfatal: old\n$ ls\na\n$ mak\nsh: mak: not found\n$";
    let step = json!({ "source": "agent", "tool_calls": calls, "observation": { "results": [{ "content": screen }] } });
    let run = json!({ "schema_version": "ATIF-v1.5", "steps": [step] });
    assert_eq!(column(&super::read(&[&run.to_string()]).0, "status"), json!(["ok", "error"]));
}

#[test]
fn failures_that_no_text_shows_are_unknown() {
    let job = in_project("tests/fixtures/faults/harbor-job");
    let ran = |arguments: &str| run(agenttrace().args(arguments.split(' ')).current_dir(&job), b"");
    for command in ["report build__a1", "compare build__a2 build__a1"] {
        let text = ran(command).ok();
        let is_of_runs =
            |line: &&str| line.starts_with("crashed runs") || line.starts_with("solved runs");
        let text = text.lines().filter(|line| !is_of_runs(line)).collect::<Vec<_>>().join("\n");
        assert!(
            text.contains("failures are unknown")
                && !text.contains(" 0%")
                && !text.contains("→0%")
                && !text.contains("Only"),
            "{text}"
        );
        ran(&format!("{command} --fail-if error_rate>0.5"))
            .fails(1, "does not record flags of failure");
    }
    assert_eq!(ran("report build__a2 --fail-if error_rate>0.5").status, 3);
}
