//! Grouping failures by cause.

use serde_json::{Value, json};

use crate::support::{Folder, call, column, lines};

fn causes_of(messages: &[&str]) -> Value {
    let trace = lines(messages.iter().map(|message| call("a", 0, 10, Some(message))));
    Folder::new().pipe(trace, "report --format json").json()["causes"].clone()
}

/// A word that no mask touches, different for each number.
pub fn word(number: usize) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'p')).collect()
}

#[test]
fn what_varies_is_one_cause_and_codes_are_two() {
    let causes = causes_of(&[
        "HTTP 401",
        "no file /a/1.txt",
        "HTTP 504",
        "timeout after 30s",
        "no file /srv/b.rs",
        "timeout after 1500 ms",
    ]);
    assert_eq!(
        column(&causes, "cause"),
        json!(["no file <path>", "timeout after <time>", "HTTP 401", "HTTP 504"])
    );
    assert_eq!(column(&causes, "total_duration_ms"), json!([20, 20, 10, 10]));
    assert_eq!(
        (&causes[0]["example"], &causes[0]["position"]["line"]),
        (&json!("no file /a/1.txt"), &json!(2))
    );
}

#[test]
fn a_long_output_is_known_by_its_most_telling_line() {
    let padding = "collecting\n".repeat(200);
    for (message, cause) in [
        (
            format!("Exit code 1\nbuild failed\n{padding}TypeError: no x\nValueError: y"),
            "Exit code 1: TypeError: no x",
        ),
        (
            format!("Exit code: 2\n{padding}rm: Permission denied"),
            "Exit code 2: rm: Permission denied",
        ),
        (format!("\nstarting\n{padding}"), "starting"),
        (format!("{padding}Script error:\nnot allowed"), "not allowed"),
        (format!("Command failed with exit code 2\n{padding}Error: a"), "Exit code 2: Error: a"),
        (
            format!("(no output)\n{padding}ended after exceeding timeout 300 ms"),
            "ended after exceeding timeout <time>",
        ),
        ("Exit code 137".to_owned(), "Exit code 137"),
        (
            format!(
                "Exit code 1\n{padding}    assert \"Error: none\" not in page\n>   assert total == 3\nE   assert 2 == 3"
            ),
            "Exit code 1: E assert <n> == <n>",
        ),
        (
            format!("{padding}Pre-commit validation failed:\n\n- the linter found unused imports"),
            "Pre-commit validation failed: - the linter found unused imports",
        ),
        (
            format!(
                "Exit code 1\ncmd/a.go:1: : # example.org/a [example.org/a.test]\ncmd/a_test.go:9:2: undefined: parse\n{padding}"
            ),
            "Exit code 1: <path>: undefined: parse",
        ),
        ("Not in file.\nString: except KeyError:".to_owned(), "Not in file."),
    ] {
        let causes = causes_of(&[&message]);
        assert_eq!(causes[0]["cause"], cause);
        assert_eq!(causes_of(&[causes[0]["example"].as_str().unwrap()])[0]["id"], causes[0]["id"]);
    }
}

#[test]
fn refusals_and_cancellations_each_share_one_row() {
    let messages = [
        "The user doesn't want to proceed.",
        "aborted by user after 3s",
        "Sibling tool call errored",
    ];
    let trace = lines(
        ["a", "b"].iter().flat_map(|tool| messages.map(|message| call(tool, 0, 1, Some(message)))),
    );
    let causes = &Folder::new().pipe(trace, "report --format json").json()["causes"];
    assert_eq!(
        (column(causes, "kind"), column(causes, "count")),
        (json!(["refusal", "cancellation"]), json!([4, 2]))
    );
}

#[test]
fn an_id_lists_its_events() {
    let trace = lines([
        call("a", 0, 1, Some("HTTP 500")),
        call("b", 1, 1, Some("HTTP 500")),
        call("a", 2, 1, Some("HTTP 500")),
    ]);
    let folder = Folder::with(&[("t", &trace), ("u", &trace)]);
    let cause = &folder.run("report t u --format json").json()["causes"][0];
    assert_eq!((&cause["count"], &cause["files"]), (&json!(4), &json!(2)));
    let events = folder.run(&format!("events t --cause {}", cause["id"].as_str().unwrap())).ok();
    assert_eq!(
        events.lines().map(|event| event.contains(r#""tool":"a""#)).collect::<Vec<_>>(),
        [true, true]
    );
}

#[test]
fn the_first_10000_are_kept_at_any_thread_count() {
    let trace = lines((0..10_005).chain(0..2).map(|number| call("a", 0, 1, Some(&word(number)))));
    let folder = Folder::with(&[("t", &trace)]);
    let ran = folder.run("report t --format json --threads 1");
    assert_eq!(folder.run("report t --format json --threads 4").ok(), ran.stdout);
    let causes = &ran.json()["causes"];
    assert_eq!((&causes[1]["count"], &causes[9_999]["cause"]), (&json!(2), &json!(word(9_999))));
    assert_eq!(
        (&causes[10_000]["kind"], &causes[10_000]["count"]),
        (&json!("overflow"), &json!(5))
    );
    assert_eq!(causes[0]["lower_bound"], false);

    let from_snapshot = folder.pipe(folder.run("snapshot t").ok(), "report --format json").json();
    assert_eq!(from_snapshot["causes"][0]["lower_bound"], true);
}

#[test]
fn a_label_names_the_fault_and_not_what_surrounds_it() {
    let trace =
        std::fs::read(crate::support::in_project("tests/fixtures/faults/causes.jsonl")).unwrap();
    assert_eq!(
        column(&Folder::new().pipe(trace, "report --format json").json()["causes"], "cause"),
        json!([
            "Exit code 128: fatal: The current branch <name> has no upstream branch.",
            "Hook checks failed: [TYPES]",
            "Exit code 1: <path>: \"os\" imported and not used",
            "Exit code 2: ** (RuntimeError) no :secret_key_base",
            "E TypeError: missing <n> required positional argument",
            "E ConnectionRefusedError: [Errno 111]",
            "Exit code 1: error: undefined function <path>",
        ])
    );
    for path in [r"C:\new\name", r"src\new.rs", r".\node_modules", r"app\node_modules\x"] {
        assert_eq!(
            causes_of(&[&format!("no file {path} here")])[0]["cause"],
            "no file <path> here"
        );
    }
}

#[test]
fn secrets_reach_no_report_unless_asked_for_and_change_no_id() {
    let message = "login with password=sesame failed: Bearer opensecret";
    let trace = lines(vec![call("a", 0, 1, Some(message)); 3]);
    let folder = Folder::with(&[("t.json", &trace), ("ok.json", &crate::support::event(""))]);
    let forms =
        ["text", "markdown", "json", "html"].map(|form| format!("report t.json --format {form}"));
    for command in forms.into_iter().chain(["compare ok.json t.json --format json".to_owned()]) {
        let shown = folder.run(&command).ok();
        assert!(!shown.contains("sesa") && !shown.contains("opensec"), "{command}: {shown}");
        assert!(folder.run(&format!("{command} --no-redact")).ok().contains("sesa"), "{command}");
    }
    let id = |flag| {
        folder.run(&format!("report t.json --format json {flag}")).json()["causes"][0]["id"].clone()
    };
    assert_eq!(id(""), id("--no-redact"));
    assert!(folder.run("summarize t.json").ok().contains(message));

    let mut client =
        crate::support::client::Client::initialized(&mut folder.command("mcp --allow ."));
    let mut reply = |no_redact: bool| {
        client
            .call("report_trace_file", json!({ "path": "t.json", "no_redact": no_redact }))
            .unwrap()
    };
    assert_eq!(
        [false, true].map(|no_redact| reply(no_redact).to_string().contains("sesame")),
        [false, true]
    );
}

#[test]
fn a_page_marks_where_a_long_example_was_cut() {
    let message = format!("{0}before\nerror: the cause\nafter\n{0}", "noise\n".repeat(200));
    let folder = Folder::with(&[("t", &lines([call("a", 0, 1, Some(&message))]))]);
    folder.run("snapshot t -o t.snap").ok();
    for input in ["t", "t.snap"] {
        let page = folder.run(&format!("report {input} --format html")).ok();
        assert!(
            page.contains("<pre>…\nnoise\nnoise\nbefore\nerror: the cause\nafter\n")
                && page.contains("noise\n…</pre>")
        );
    }
}
