//! No output has a secret unless it is verbatim by definition, or was asked to show them.

use serde_json::{Value, json};

use crate::support::client::Client;
use crate::support::{Folder, call, column, lines, with};

/// Every secret here has this in it.
const MARK: &str = "sesame";

fn session(model: &str, calls: &[(Value, &str)]) -> String {
    let record = |second: usize, kind: &str, message: Value| {
        let timestamp = format!("2026-03-01T09:00:{second:02}Z");
        json!({ "type": kind, "parentUuid": null, "sessionId": "s", "cwd": "/shop", "timestamp": timestamp, "message": message })
    };
    let prompt = record(0, "user", json!({ "role": "user", "content": "Use DB_PASS=sesame" }));
    let exchanges = calls.iter().enumerate().flat_map(|(index, (input, error))| {
        let id = format!("toolu_{index:020}x");
        let call = json!({ "type": "tool_use", "id": id, "name": "Bash", "input": input });
        let usage = json!({ "input_tokens": 1000, "output_tokens": 50 });
        let result =
            json!({ "type": "tool_result", "tool_use_id": id, "content": error, "is_error": true });
        [
            record(
                2 * index + 1,
                "assistant",
                json!({ "id": id, "model": model, "usage": usage, "content": [call] }),
            ),
            record(2 * index + 2, "user", json!({ "role": "user", "content": [result] })),
        ]
    });
    lines([prompt].into_iter().chain(exchanges))
}

/// Has a secret in each kind of text that a trace has.
fn traces() -> Folder {
    let noise = "noise\n".repeat(200);
    let cut_from_program = format!("{noise}mysql -u root \\\n  -psesame failed\n{noise}");
    let command = |command: Value| json!({ "command": command });
    let failure =
        (command(json!("curl -u me:sesame url")), "Command failed: mysql -p'7 a/b sesame'");
    let log = session(
        "http://me:sesame@host/model",
        &[
            failure.clone(),
            failure.clone(),
            failure,
            (command(json!(["sshpass", "-p", "open sesame", "ssh", "host"])), &cut_from_program),
            (json!({ "keystrokes": "su\n" }), "no db://me:sesame@host/a"),
        ],
    );
    let events = ["sesame1", "sesame2"].map(|secret| {
        let url = format!("https://host/?token={secret}");
        let event = call(&format!("GET {url}"), 0, 1, Some(&format!("DB_PASS={secret} failed")));
        let event = with(with(event, "subtool", format!("mysql -p{secret}")), "session", &*url);
        with(with(event, "task", &*url), "url", url)
    });
    Folder::with(&[("in/log.jsonl", &log), ("in/events.jsonl", &lines(events))])
}

#[test]
fn every_command_masks_unless_it_is_verbatim() {
    let folder = traces();
    let help = folder.run("--help").ok();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let listed = listed.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let commands: Vec<_> = listed.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(commands.len() > 10, "{help}");
    for command in commands {
        let (flags, forms): (&str, &[&str]) = match command {
            "help" | "completions" | "mcp" => continue,
            "summarize" | "events" => {
                assert!(folder.run(&format!("{command} in")).ok().contains(MARK));
                continue;
            }
            "report" => {
                ("--all --arguments --by url,model", &["text", "markdown", "json", "html", "csv"])
            }
            "compare" => ("in/events.jsonl --by url", &["text", "markdown", "json", "html"]),
            "show" => ("--run s --full", &["text", "markdown", "json", "html"]),
            "calls" | "runs" | "turns" => ("", &["text", "json", "html", "csv", "jsonl"]),
            "archive" => ("--by url -o -", &[""]),
            _ => ("--by url", &[""]),
        };
        for form in forms {
            let format = if form.is_empty() { "" } else { "--format" };
            let shown = folder.run(&format!("{command} in {flags} {format} {form}")).ok();
            let leaks: Vec<_> = shown.lines().filter(|line| line.contains(MARK)).collect();
            assert!(leaks.is_empty(), "{command} {form}: {leaks:?}");
        }
    }
}

#[test]
fn every_file_tool_masks_unless_told_not_to() {
    let folder = traces();
    let mut client = Client::initialized(&mut folder.command("mcp --allow ."));
    let shown = client.call("show_trace_run", json!({ "path": "in", "run": ["s"], "full": true }));
    assert!(!shown.unwrap().to_string().contains(MARK));
    for tool in ["summarize_trace_file", "report_trace_file", "list_trace_calls", "list_trace_runs"]
    {
        for no_redact in [false, true] {
            let reply = client.call(tool, json!({ "path": "in", "no_redact": no_redact })).unwrap();
            assert_eq!(reply.to_string().contains(MARK), no_redact, "{tool}: {reply}");
        }
    }
}

#[test]
fn a_masked_snapshot_equals_its_trace() {
    let folder = traces();
    folder.run("snapshot in --by url -o masked.snap").ok();
    let verbatim = folder.run("snapshot in --by url --no-redact").ok();
    assert!(verbatim.contains(MARK));
    folder.write("verbatim.snap", verbatim);
    let masked = std::fs::read_to_string(folder.path("masked.snap")).unwrap();
    assert!(!folder.run("snapshot verbatim.snap").ok().contains(MARK) && !masked.contains(MARK));
    let report = |input| folder.run(&format!("report {input} --by url --format json")).figures();
    let compared = |base| folder.run(&format!("compare {base} in --by url --format json")).json();
    for snapshot in ["masked.snap", "verbatim.snap"] {
        assert_eq!(report(snapshot), report("in"), "{snapshot}");
        let (of_snapshot, of_trace) = (compared(snapshot), compared("in"));
        for key in
            ["all_calls", "tools", "new_tools", "new_causes", "gone_causes", "groups", "models"]
        {
            assert_eq!(of_snapshot[key], of_trace[key], "{snapshot}: {key}");
        }
    }
}

#[test]
fn a_cause_has_one_id_whatever_its_secret_and_wherever_it_is_stored() {
    let failure = |secret| call("a", 0, 1, Some(&format!("mysql -p{secret} failed")));
    let folder = Folder::with(&[("t", &lines(["open", "sesame"].map(failure)))]);
    folder.run("archive t -o kept").ok();
    let causes =
        |input| folder.run(&format!("report {input} --format json")).json()["causes"].take();
    assert_eq!(column(&causes("t"), "cause"), json!(["mysql -p<redacted> failed"]));
    assert_eq!(column(&causes("t"), "id"), column(&causes("kept"), "id"));
}

#[test]
fn an_archive_without_text_names_no_script_and_no_account() {
    let model = "arn:aws:bedrock:us-east-1:111122223333:inference-profile/us.anthropic.claude-sonnet-4-5-20250929-v1:0";
    let inputs =
        [json!({ "command": "./payroll.sh && git status" }), json!({ "command": "hunter2" })];
    let folder = Folder::with(&[("log", &session(model, &inputs.map(|input| (input, "no"))))]);
    let shared = folder.run("archive log --no-text -o -").ok();
    for private in ["111122223333", "payroll", "hunter"] {
        assert!(!shared.contains(private), "{private}");
    }
    let report = folder.pipe(shared, "report --format json").json();
    assert_eq!(column(&report["tools"][0]["subtools"], "subtool"), json!(["git"]));
    assert!(report["cost_usd"].as_f64().unwrap() > 0.0);
    assert_eq!(report["cost_usd"], folder.run("report log --format json").json()["cost_usd"]);
}

#[test]
fn keys_that_are_typed_at_a_prompt_are_no_subtool() {
    let calls = [
        json!({ "keystrokes": "su admin\n" }),
        json!({ "keystrokes": "hunter two\n" }),
        json!({ "command": "hunter two", "is_input": "true" }),
        json!({ "command": "hunter2" }),
    ];
    let messages = calls.iter().enumerate().flat_map(|(index, arguments)| {
        let function = json!({ "name": "execute_bash", "arguments": arguments.to_string() });
        let id = index.to_string();
        [
            json!({ "role": "assistant", "tool_calls": [{ "id": id, "type": "function", "function": function }] }),
            json!({ "role": "tool", "tool_call_id": id, "content": "" }),
        ]
    });
    let chat = json!({ "messages": messages.collect::<Vec<_>>() }).to_string();
    let listed = Folder::new().pipe(chat, "calls --sort order --format json").json();
    assert_eq!(column(&listed["calls"], "subtool"), json!(["su", null, null, null]));
}
