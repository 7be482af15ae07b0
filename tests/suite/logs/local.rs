//! Logs in their usual places, under a home that each test makes.

use std::time::{Duration, SystemTime};

use rusqlite::Connection;
use serde_json::{Value, json};

use super::{agents, claude_code, codex};
use crate::support::client::Client;
use crate::support::{Folder, column, lines, run, with};

const DATABASE: &str = ".local/share/opencode/opencode.db";
const SUBAGENT: &str = ".gemini/tmp/p/chats/gemini/kid.jsonl";

/// The connection keeps its rows in the write-ahead log for as long as it is open.
fn database(home: &Folder) -> Connection {
    let database = Connection::open(home.write(DATABASE, "")).unwrap();
    let schema = "PRAGMA journal_mode = WAL;
        CREATE TABLE session (id, parent_id, directory, time_created);
        CREATE TABLE session_v2 (id, parent_id, directory, time_created);
        CREATE TABLE message (id, session_id, time_created, data);
        CREATE TABLE part (id, message_id, data);
        CREATE TABLE session_message (session_id, type, seq, data);
        INSERT INTO session VALUES ('ses_old', NULL, '/p', 1), ('ses_fork', NULL, '/p', 2), ('ses_new', NULL, '/p', 3);
        INSERT INTO session_v2 VALUES ('ses_new', 'ses_old', '/p', 3);";
    database.execute_batch(schema).unwrap();
    for (session, created) in [("ses_old", 990), ("ses_fork", 990), ("ses_new", 991)] {
        let info = json!({ "role": "assistant", "time": { "created": created } }).to_string();
        database.execute("INSERT INTO message VALUES (?1, ?1, 1, ?2)", [session, &info]).unwrap();
        for (number, part) in agents::opencode_parts().as_array().unwrap().iter().enumerate() {
            database
                .execute(
                    "INSERT INTO part VALUES (?, ?, ?)",
                    [&number.to_string(), session, &format!("{part:#}")],
                )
                .unwrap();
        }
    }
    let insert = "INSERT INTO session_message VALUES ('ses_new', 'assistant', 1, ?)";
    database.execute(insert, [agents::opencode_v2_message().to_string()]).unwrap();
    database
}

fn home() -> Folder {
    let stray = crate::support::event("");
    let subagent = lines(agents::gemini())
        .replace(r#""sessionId":"gemini""#, r#""sessionId":"kid","kind":"subagent""#)
        .replace("m1", "m2");
    Folder::with(&[
        (".claude/projects/p/a.jsonl", &lines(claude_code::sample())),
        (".claude/history.jsonl", &stray),
        (".codex/archived_sessions/a.jsonl", &lines(codex::sample())),
        (".openclaw/agents/main/sessions/a.jsonl", &lines(agents::pi())),
        (".copilot/session-state/a/events.jsonl", &lines(agents::copilot())),
        (".copilot/session-state/a/files/x.json", &stray),
        (".copilot/session-state/b/events.jsonl", ""),
        (".gemini/tmp/p/chats/session-a.jsonl", &lines(agents::gemini())),
        (SUBAGENT, &subagent),
        (".gemini/tmp/p/.project_root", "/real/project\n"),
        (".gemini/tmp/p/logs.json", &stray),
        (".qwen/projects/p/chats/a.jsonl", &lines(agents::qwen())),
        (".local/share/opencode/auth.json", &stray),
    ])
}

fn touch(home: &Folder, name: &str) {
    let file = std::fs::File::options().append(true).open(home.path(name)).unwrap();
    file.set_modified(SystemTime::now() + Duration::from_secs(60)).unwrap();
}

#[test]
fn a_live_database_is_read_whole_and_each_call_once() {
    let home = Folder::new();
    let writer = database(&home);
    writer.execute_batch("BEGIN IMMEDIATE; DELETE FROM part").unwrap();
    let command = format!("report {DATABASE} --by session,agent --format json");
    let report = home.run(&command).json();
    let mut groups: Vec<_> = report["groups"]
        .as_array()
        .unwrap()
        .iter()
        .map(|group| json!([group["calls"], group["key"], group["model_input_tokens"]]))
        .collect();
    groups.sort_by_key(Value::to_string);
    assert_eq!(
        json!(groups),
        json!([[1, { "session": "ses_old", "agent": "ses_new" }, 5], [4, { "session": "ses_old", "agent": null }, 8]])
    );

    drop(writer);
    let bytes = std::fs::read(home.path(DATABASE)).unwrap();
    assert_eq!(home.pipe(&bytes, "report --format json").json()["totals"], report["totals"]);
    home.pipe(&bytes[..bytes.len() / 2], "report").fails(1, "the database cannot be read");
    Connection::open(home.path("other.db")).unwrap().execute_batch("CREATE TABLE t (x)").unwrap();
    home.run("report other.db").fails(1, "not opencode's");
}

#[test]
fn local_reads_every_agent_and_nothing_beside() {
    let home = home();
    let _writer = database(&home);
    let ran = home.run("report --local --format json");
    assert!(
        ran.stderr.contains("found codex in ") && !ran.stderr.contains(".pi"),
        "{}",
        ran.stderr
    );
    assert_eq!(
        ran.json()["coverage"]["formats"],
        json!(["claude-code", "codex", "pi", "copilot", "gemini", "qwen", "opencode"])
    );
    home.run("snapshot --local -o all.snap").ok();
    assert_eq!(home.run("summarize --local").ok(), home.run("summarize all.snap").ok());
    assert_eq!(home.run("compare all.snap --local --format json").json()["new_tools"], json!([]));
}

#[test]
fn an_override_replaces_its_place_and_finding_nothing_lists_them() {
    let home = Folder::with(&[
        (".pi/agent/sessions/a.jsonl", &lines(agents::pi())),
        ("else[where]/sessions/a.jsonl", &lines(agents::qwen())),
    ]);
    let in_place = |folder| {
        run(
            home.command("report --local --format json")
                .env("PI_CODING_AGENT_DIR", home.path(folder)),
            b"",
        )
    };
    assert_eq!(in_place("else[where]").json()["coverage"]["formats"], json!(["qwen"]));
    in_place("nowhere").fails(1, "archived_sessions, ");
    home.run("report").fails(1, "it is empty");
}

#[test]
fn the_last_session_has_its_subagents() {
    let home = home();
    touch(&home, SUBAGENT);
    touch(&home, ".copilot/session-state/b/events.jsonl");
    let calls = home.run("calls --last-session --format json").json()["calls"].clone();
    assert_eq!(
        (column(&calls, "session"), column(&calls, "project")),
        (json!(vec!["gemini"; 5]), json!(vec!["/real/project"; 5]))
    );
    home.pipe(lines(agents::pi()), "report - --last-session").fails(1, "not on a pipe");
}

#[test]
fn an_agent_can_ask_about_its_own_work() {
    let home = home();
    let mut client = Client::initialized(&mut home.command("mcp --local"));
    let mut ask = |arguments: Value| {
        client.request("tools/call", json!({ "name": "list_trace_calls", "arguments": arguments }))
            ["result"]
            .clone()
    };
    touch(&home, SUBAGENT);
    assert_eq!(
        ask(json!({ "last_session": true }))["structuredContent"]["calls"][0]["project"],
        "/real/project"
    );
    home.write(".pi/agent/sessions/new.jsonl", lines(agents::pi()));
    assert_eq!(ask(json!({ "path": "~/.pi/agent/sessions" }))["structuredContent"]["matched"], 2);
    for beside in
        [".claude/history.jsonl", ".local/share/opencode/auth.json", ".gemini/tmp/p/logs.json"]
    {
        assert_eq!(
            ask(with(json!({}), "path", format!("~/{beside}")))["isError"],
            true,
            "{beside}"
        );
    }
}

#[test]
fn a_relative_database_and_a_sandboxed_chat_are_found() {
    let home = Folder::with(&[(".cache/.gemini/tmp/p/chats/a.jsonl", &lines(agents::gemini()))]);
    drop(database(&home));
    let moved = home.path(".local/share/opencode/mine.db");
    std::fs::rename(home.path(DATABASE), &moved).unwrap();
    for name in ["mine.db".as_ref(), moved.as_os_str()] {
        let ran = run(home.command("report --local --format json").env("OPENCODE_DB", name), b"");
        assert_eq!(ran.json()["coverage"]["formats"], json!(["gemini", "opencode"]));
    }
}

fn names_in(folder: &std::path::Path) -> Vec<std::ffi::OsString> {
    let mut names: Vec<_> =
        folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    names
}

#[test]
fn nothing_is_left_beside_a_database() {
    let (home, copies) = (Folder::new(), Folder::new());
    let writer = database(&home);
    for ending in ["", "-wal"] {
        copies.write(
            &format!("d/with-log.db{ending}"),
            std::fs::read(home.path(&format!("{DATABASE}{ending}"))).unwrap(),
        );
    }
    drop(writer);
    copies.write("d/closed.db", std::fs::read(home.path(DATABASE)).unwrap());
    let foreign = "PRAGMA journal_mode = WAL; CREATE TABLE t (x)";
    Connection::open(copies.path("d/foreign.db")).unwrap().execute_batch(foreign).unwrap();

    let before = names_in(&copies.path("d"));
    for input in ["d/with-log.db", "d/closed.db", "d"] {
        assert_eq!(copies.run(&format!("summarize {input}")).json()["totals"]["total_events"], 5);
    }
    assert_eq!(names_in(&copies.path("d")), before);
}

#[test]
#[cfg(unix)]
fn a_database_on_a_pipe_never_has_a_name_while_it_has_content() {
    use std::io::Write;

    let (home, temporary) = (Folder::new(), Folder::new());
    drop(database(&home));
    let mut command = home.command("summarize");
    let mut child = command
        .env("TMPDIR", temporary.path(""))
        .stdin(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    // The pipe holds far less than this, so the copy is well under way once all is written.
    let bytes = [std::fs::read(home.path(DATABASE)).unwrap(), vec![0; 8 << 20]].concat();
    child.stdin.as_mut().unwrap().write_all(&bytes).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(names_in(&temporary.path("")).len(), 0);
}

#[test]
fn the_database_of_openclaw_has_the_lines_of_its_sessions() {
    let home = Folder::new();
    let database =
        Connection::open(home.write(".openclaw/agents/main/agent/openclaw-agent.sqlite", ""))
            .unwrap();
    let schema = "CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd);
        CREATE TABLE session_transcript_cold_archives (session_id);
        INSERT INTO session_transcript_cold_archives VALUES ('cold');";
    database.execute_batch(schema).unwrap();
    for (seq, entry) in (0_u32..).zip(agents::pi()).collect::<Vec<_>>().into_iter().rev() {
        let frame =
            (seq % 2 == 1).then(|| zstd::encode_all(entry.to_string().as_bytes(), 1).unwrap());
        let json = frame.is_none().then(|| entry.to_string());
        database
            .execute("INSERT INTO transcript_events VALUES ('pi', ?, ?, ?)", (seq, json, frame))
            .unwrap();
    }
    assert_eq!(home.run("events --local").ok(), home.pipe(lines(agents::pi()), "events").ok());
    assert_eq!(home.run("report --local --format json").json()["coverage"]["skipped_records"], 1);
}
