//! The first screen, and what it says to fix.

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::support::{Folder, call, column, in_project, lines, run, seeded, with};

fn shell_call(subtool: &str, ms: u64, error: Option<&str>) -> Value {
    with(call("Bash", 0, ms, error), "subtool", subtool)
}

/// What a finding's command lists, as a shell would run it.
fn listed(folder: &Folder, command: &str) -> Value {
    let words = shlex::split(command).unwrap();
    assert_eq!(words[..2], ["agenttrace", "calls"]);
    run(folder.command("").args(&words[1..]).args(["--format", "json", "--top", "999"]), b"").json()
        ["calls"]
        .clone()
}

#[test]
fn findings_are_ranked_and_their_commands_list_their_calls() {
    let folder = Folder::with(&[(
        "t",
        &std::fs::read_to_string(in_project("examples/session.jsonl")).unwrap(),
    )]);
    let findings = &folder.run("report t --format json").json()["findings"];
    assert_eq!(column(findings, "kind"), json!(["time", "tokens", "failure"]));
    let counts = findings
        .as_array()
        .unwrap()
        .iter()
        .map(|it| listed(&folder, it["command"].as_str().unwrap()).as_array().unwrap().len());
    assert_eq!(counts.collect::<Vec<_>>(), [50, 83, 14]);

    let narrowed = &folder
        .run("report t --format json --tool Bash --tool Read --since 2026-03-09T10:00")
        .json()["findings"][0];
    assert_eq!(
        narrowed["command"],
        "agenttrace calls t --since 2026-03-09T10:00 --tool 'Bash: cargo test' --sort duration"
    );
    folder.run("snapshot t -o t.snap").ok();
    assert_eq!(
        folder.run("report t.snap --format json").json()["findings"][0]["command"],
        "agenttrace report t.snap --all"
    );
}

#[test]
fn a_healthy_trace_has_none() {
    let calls = (0..900).map(|index| {
        with(
            call(["a", "b", "c"][index % 3], 0, 100, (index == 7).then_some("no")),
            "input_tokens",
            500,
        )
    });
    assert_eq!(
        Folder::new().pipe(lines(calls), "report --format json").json()["findings"],
        json!([])
    );
}

#[test]
fn a_name_stays_text_in_a_command_and_a_secret_stays_hidden() {
    let long = "long ".repeat(30);
    for name in ["$(touch x); `y` 'z' \"!", "-*[a]{b,c}?…", "a\n\x1b[2Jb", &long] {
        let trace = [
            call(name, 0, 9000, None),
            call("-x", 0, 1, None),
            call("other", 0, 1, Some("password=hunter2hunter2")),
        ];
        let folder = Folder::with(&[("it's", &lines(trace))]);
        let findings = folder.run("report it's --format json").json()["findings"].clone();
        assert!(
            !findings.to_string().contains("hunter2") && findings[1]["kind"] == "failure",
            "{findings}"
        );
        let text = folder.run("report it's --all").ok();
        let printed = &text[text.find("agenttrace calls").unwrap()..text.find("\n2.").unwrap()];
        for command in [findings[0]["command"].as_str().unwrap(), &printed.replace("\\\n", "")] {
            assert_eq!(column(&listed(&folder, command), "tool"), json!([name]), "{command}");
        }
    }
}

#[test]
fn every_form_names_its_filters() {
    let folder =
        Folder::with(&[("t", &lines([call("a", 0, 1, Some("no")), call("a", 0, 1, None)]))]);
    for command in ["report t", "calls t", "compare t t"] {
        for form in ["text", "markdown", "json", "html"]
            .into_iter()
            .filter(|form| (command, *form) != ("compare t t", "html"))
        {
            let output = folder.run(&format!("{command} --status error --format {form}")).ok();
            assert!(output.contains("--status error") && !output.contains("(100%)"), "{output}");
        }
    }
}

#[test]
fn subtools_add_up_and_one_that_always_fails_is_shown() {
    let slow = (0..30).map(|index| shell_call(&format!("slow{index}"), 9000, None));
    let trace = lines(slow.chain([shell_call("mix", 1, Some("no")), call("Bash", 0, 1, None)]));
    let text = Folder::new().pipe(trace, "report").ok();
    let nested = text
        .lines()
        .filter(|line| line.starts_with("  ") && line.contains('%') && !line.starts_with("   "));
    let calls =
        |line: &str| line.split_whitespace().find_map(|word| word.parse::<u64>().ok()).unwrap();
    assert_eq!(nested.map(calls).sum::<u64>(), 32, "{text}");
    assert!(text.contains("\n  mix "), "{text}");
}

#[test]
fn what_says_nothing_is_left_out() {
    let log = lines([with(shell_call("ls", 5, None), "context_bytes", 109)]);
    let folder = Folder::with(&[
        ("a", &log),
        ("b", &log),
        ("c", &lines(crate::logs::claude_code::sample())),
    ]);
    let text = folder.run("report a b --all").ok();
    assert!(
        ["Largest", "Worst", "0 in, 0 out", "approval", "context ("]
            .iter()
            .all(|word| !text.contains(word)),
        "{text}"
    );
    assert_eq!(folder.run("report c").stderr, "");
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn the_text_fits_one_screen(
        calls in vec(("[a-c]|[a-z日 ]{1,80}", "[a-z]{1,2}|.{1,60}", 0..900_000_u64, proptest::option::of(".{0,300}")), 1..120),
        flags in proptest::sample::select(vec!["", "--by session", "--by tool,subtool --status error", "--tool * --since 0"]),
        name in "[a-z]{1,200}",
    ) {
        let event = |(tool, subtool, ms, error): &(String, String, u64, Option<String>)| {
            with(with(with(call(tool, *ms, *ms, error.as_deref()), "subtool", &**subtool), "context_bytes", *ms), "session", &**subtool)
        };
        let text = Folder::with(&[(&name, &lines(calls.iter().map(event)))]).run(&format!("report {name} {flags}")).ok();
        // Groups that were asked for are all shown, however many lines they take.
        prop_assert!((text.lines().count() <= 40 || flags.starts_with("--by")) && text.lines().all(|line| line.width() <= 100), "{text}");
    }
}

#[test]
fn a_command_is_named_only_where_it_says_more_than_its_tool() {
    let first = |calls: Vec<Value>| {
        Folder::new().pipe(lines(calls), "report --format json").json()["findings"][0]["text"]
            .clone()
    };
    let unnamed = vec![call("Bash", 0, 30_000, None), shell_call("cat", 10_000, None)];
    assert_eq!(first(unnamed), "Bash took 40.0s in 2 calls, 100% of the tools' work.");
    let sized = |subtool, bytes: u64| with(shell_call(subtool, 1, None), "context_bytes", bytes);
    assert_eq!(
        first(vec![sized("find", 30_000), sized("ls", 10_000)]),
        "Bash: find put 30.0 kB into the context in 1 call, 75% of what all calls did."
    );
}

#[test]
fn a_listed_failure_shows_its_cause_however_late_that_comes() {
    let message = "compiling\n".repeat(50) + "error: the cause";
    let text = Folder::new().pipe(lines([call("a", 0, 1, Some(&message))]), "calls").ok();
    assert!(text.contains("failed: error: the cause"), "{text}");
}

#[test]
fn a_filter_that_keeps_nothing_shows_no_figure() {
    let folder = Folder::with(&[("t", &lines([call("search", 0, 1, None)]))]);
    let [report, comparison] = ["report t", "compare t t"]
        .map(|command| folder.run(&format!("{command} --tool sea")).ok());
    assert!(report.contains("kept none") && !report.contains("0ms"), "{report}");
    assert!(!comparison.contains("0%"), "{comparison}");
}

#[test]
fn a_finding_lists_no_more_calls_than_the_filter_kept() {
    let subtools = (0..10).map(|number| format!("git {number}")).chain(["make".to_owned()]);
    let calls = subtools.map(|subtool| with(call("Bash", 0, 9000, None), "subtool", subtool));
    let folder = Folder::with(&[("t", &lines(calls))]);
    let ran = crate::support::run(
        folder.command("report t --format json").args(["--tool", "Bash: git *"]),
        b"",
    );
    assert_eq!(
        ran.json()["findings"][0]["command"],
        "agenttrace calls t --tool 'Bash: git *' --sort duration"
    );
}

#[test]
fn a_command_lists_the_turns_and_runs_that_its_finding_counted_under_a_filter() {
    for (example, filter, kind, table) in [
        ("claude-code", "--tool Read", "cache_breaks", "turns"),
        ("claude-code", "--where path=*.md", "cache_breaks", "turns"),
        ("spans", "--where model=", "failed_runs", "runs"),
        ("claude-code", "--where run.cost_usd>0.5", "costly_prompt", "turns"),
    ] {
        let folder = Folder::new();
        folder.write("t", std::fs::read(in_project(&format!("examples/{example}.jsonl"))).unwrap());
        let report = folder.run(&format!("report t --format json {filter}")).json();
        let findings = report["findings"].as_array().unwrap();
        let finding = findings.iter().find(|finding| finding["kind"] == kind).unwrap();
        let words = shlex::split(finding["command"].as_str().unwrap()).unwrap();
        let list = run(folder.command("").args(&words[1..]).args(["--format", "json"]), b"").json();
        assert_eq!(list[table].as_array().unwrap().len(), finding["count"], "{finding}");
    }
}
