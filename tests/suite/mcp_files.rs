//! The tools that `--allow` adds.

use serde_json::{Value, json};

use crate::encodings::zstd;
use crate::support::client::Client;
use crate::support::{Folder, call, column, event, lines, with};

fn client(folder: &Folder) -> Client {
    Client::initialized(&mut folder.command("mcp --allow in"))
}

/// A small file that takes long to read: `frames` times 10 MB of events.
fn slow_trace(folder: &Folder, frames: usize) {
    folder.write("in/slow.zst", zstd((event("") + "\n").repeat(170_000).as_bytes()).repeat(frames));
}

#[test]
fn the_tools_give_what_the_commands_print() {
    let base = lines([call("a", 0, 5, None), call("b", 9, 7, Some("HTTP 500"))]);
    let folder =
        Folder::with(&[("in/base", &base), ("in/new", &lines([call("a", 0, 50, Some("x"))]))]);
    let mut client = client(&folder);
    assert_eq!(
        client.call("summarize_trace_file", json!({ "path": "base" })),
        Ok(folder.run("summarize in/base").json())
    );

    let report = client
        .call("report_trace_file", json!({ "path": "in/base", "tool": "b", "since": 9 }))
        .unwrap();
    assert_eq!(
        report["tools"],
        folder.run("report in/base --tool b --format json").json()["tools"]
    );
    let comparison = client
        .call("compare_trace_files", json!({ "base": "base", "new": folder.path("in/new") }))
        .unwrap();
    assert_eq!(
        comparison["tools"],
        folder.run("compare in/base in/new --format json").json()["tools"]
    );
    assert_eq!(column(&comparison["gone_tools"], "tool"), json!(["b"]));
    assert_eq!(
        client.call("report_trace_file", json!({})),
        Err("path must be a non-empty string".into())
    );
}

#[test]
fn replies_fit_32_kb_and_say_what_they_lack() {
    let trace = |prefix: &str| {
        lines((0..700).map(|index| {
            call(
                &format!("{prefix}{index}{}", "\u{1}".repeat(400)),
                index,
                1,
                Some(&"\"é".repeat(3000)),
            )
        }))
    };
    let folder = Folder::with(&[("in/a", &trace("a")), ("in/b", &trace("b"))]);
    let mut client = client(&folder);
    for (name, list) in [
        ("summarize_trace_file", "errors"),
        ("report_trace_file", "causes"),
        ("compare_trace_files", "new_tools"),
    ] {
        client.send_request(
            1,
            "tools/call",
            json!({ "name": name, "arguments": { "path": "a", "base": "a", "new": "b" } }),
        );
        let line = client.receive_line();
        assert!(line.len() <= 32_000, "{name}: {}", line.len());
        let reply = &serde_json::from_str::<Value>(&line).unwrap()["result"]["structuredContent"];
        assert_eq!(
            reply[list].as_array().unwrap().len() as u64 + reply["omitted"][list].as_u64().unwrap(),
            700,
            "{name}"
        );
    }
}

#[test]
#[cfg(unix)]
fn nothing_outside_the_allowed_folder_is_read_or_revealed() {
    use std::os::unix::fs::symlink;
    let secret = call("secret", 0, 1, None).to_string();
    let folder = Folder::with(&[
        ("in/a.json", &event("")),
        ("in-too/s.json", &secret),
        ("out/s.json", &secret),
    ]);
    for (target, link) in [
        ("../out/s.json", "in/file.json"),
        ("../out", "in/folder"),
        ("../gone", "in/broken.json"),
        (".", "in/loop"),
    ] {
        symlink(target, folder.path(link)).unwrap();
    }
    let mut client = client(&folder);
    let mut read =
        |path: &str| client.call("summarize_trace_file", json!({ "path": folder.path(path) }));
    let refusal = read("out/missing.json").unwrap_err();
    for path in [
        "out/s.json",
        "in/../out/s.json",
        "in-too/s.json",
        "in/file.json",
        "in/folder/s.json",
        "in/broken.json",
        "",
    ] {
        assert_eq!(read(path).unwrap_err(), refusal, "{path}");
    }
    assert_eq!(read("out/../in/a.json"), read("missing/../in/a.json"));
    assert_eq!(column(&read("in").unwrap()["tools"], "calls"), json!([1]));
    folder.run("mcp --allow missing").fails(1, "allowed folder");
}

#[test]
fn a_long_read_reports_progress_answers_pings_and_can_be_cancelled() {
    let folder = Folder::new();
    // 100 GB: the test ends only if cancelling works.
    slow_trace(&folder, 10_000);
    let mut client = client(&folder);
    let params = json!({ "name": "summarize_trace_file", "arguments": { "path": "slow.zst" }, "_meta": { "progressToken": "t" } });
    client.send_request(1, "tools/call", params);
    let [first, second] =
        [(); 2].map(|()| client.receive()["params"]["progress"].as_f64().unwrap());
    assert!(first < second);
    client.send_request(2, "ping", json!({}));
    while client.receive()["id"] != 2 {}
    client.send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } }).to_string());
    assert!(client.finish().iter().all(|message| message["method"] == "notifications/progress"));
}

#[test]
fn cancelling_frees_a_turn_for_the_reads_that_wait() {
    let folder = Folder::with(&[("in/quick", &event(""))]);
    slow_trace(&folder, 10_000);
    let mut client = client(&folder);
    for (id, path) in (1..).zip(["slow.zst", "slow.zst", "quick"]) {
        client.send_request(
            id,
            "tools/call",
            json!({ "name": "summarize_trace_file", "arguments": { "path": path } }),
        );
    }
    assert_eq!(
        client.call("summarize_trace", json!({ "events": [call("a", 0, 1, None)] })).map(drop),
        Ok(())
    );
    for id in [1, 2] {
        client.send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } }).to_string());
    }
    assert_eq!(column(&client.finish().into(), "id"), json!([3]));
}

#[test]
fn a_repeated_open_id_holds_up_no_ping_or_cancellation() {
    let folder = Folder::new();
    slow_trace(&folder, 10_000);
    let mut client = client(&folder);
    let params = json!({ "name": "summarize_trace_file", "arguments": { "path": "slow.zst" } });
    (0..3).for_each(|_| client.send_request(5, "tools/call", params.clone()));
    assert_eq!(client.request("ping", json!({}))["result"], json!({}));
    client.send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 5 } }).to_string());
    assert_eq!(client.finish(), [] as [Value; 0]);
}

#[test]
fn the_tools_group_filter_list_and_name_unknown_arguments() {
    let of = |session: &str, start| with(call("a", start, 5, None), "session", session);
    let folder = Folder::with(&[("in/t", &lines([of("x", 1), of("y", 2), of("z", 3)]))]);
    let mut client = client(&folder);
    let arguments = json!({ "path": "t", "by": ["session"], "where": ["session!=y"], "session": "x", "order": "size", "new": null });
    let report = client.call("report_trace_file", arguments).unwrap();
    assert_eq!(column(&column(&report["groups"], "key"), "session"), json!(["x", "z"]));
    let caveats =
        ["session", "order"].map(|key| format!("the argument {key:?} is unknown, and was ignored"));
    assert_eq!(report["caveats"], json!(caveats));
    let comparison = client
        .call("compare_trace_files", json!({ "base": "t", "new": "t", "by": "session" }))
        .unwrap();
    assert_eq!(comparison["groups"].as_array().unwrap().len(), 3);
    let listing =
        client.call("list_trace_calls", json!({ "path": "t", "top": 2, "where": [] })).unwrap();
    assert_eq!(
        (column(&listing["calls"], "session"), &listing["matched"]),
        (json!(["z", "y"]), &json!(3))
    );
    let too_many = json!({ "path": "t", "where": vec!["session=x"; 20_000] });
    assert_eq!(
        client.call("list_trace_calls", too_many),
        Err("where must be a list of strings".into())
    );
}

#[test]
fn runs_and_turns_are_listed_as_the_commands_list_them() {
    let outage = std::fs::read_to_string(crate::support::in_project(
        "tests/fixtures/faults/otlp-outage.jsonl",
    ))
    .unwrap();
    let folder = Folder::with(&[("in/t", &outage)]);
    let mut client = client(&folder);
    for (table, matched) in [("runs", 20), ("turns", 40)] {
        let arguments =
            json!({ "path": "t", "where": ["error=*imit*"], "sort": "duration_ms", "top": 2 });
        let listed = client.call(&format!("list_trace_{table}"), arguments).unwrap();
        let command =
            format!("{table} in/t --where error=*imit* --sort duration_ms --top 2 --format json");
        assert_eq!(
            column(&listed[table], "run"),
            column(&folder.run(&command).json()[table], "run")
        );
        assert_eq!(
            (listed[table].as_array().unwrap().len(), &listed["matched"]),
            (2, &json!(matched))
        );
    }
}

#[test]
fn a_cut_reply_keeps_the_leaders() {
    let slow =
        (0..900).map(|index| call(&format!("slow{}", index % 600), index, 1000 + index, None));
    let large = with(call("Read", 0, 1, None), "context_bytes", 9000);
    let folder =
        Folder::with(&[("in/t", &lines(slow.chain([large, call("broken", 0, 1, Some("no"))])))]);
    let mut client = client(&folder);
    let [default, long] = [json!(null), json!(400)]
        .map(|top| client.call("report_trace_file", json!({ "path": "t", "top": top })).unwrap());
    let tools = column(&default["tools"], "tool");
    assert!(
        ["Read", "broken", "slow299"]
            .iter()
            .all(|name| tools.as_array().unwrap().contains(&json!(name))),
        "{tools}"
    );
    assert!(long["tools"].as_array().unwrap().len() > tools.as_array().unwrap().len());
    assert_eq!(default["slowest"][0]["position"]["file"], "t");
}

#[test]
fn the_groups_that_were_asked_for_come_first_and_all_of_them_in_brief() {
    let event = |number: u64| {
        crate::support::call(&format!("tool {}", number % 50), number * 8_640_000, 5, Some("no"))
    };
    let folder = Folder::with(&[("t", &crate::support::lines((0..620).map(event)))]);
    let mut client = Client::initialized(&mut folder.command("mcp --allow ."));
    let report = client.call("report_trace_file", json!({"path": "t", "by": ["day"]})).unwrap();
    let brief = report["groups_in_brief"].as_array().unwrap();
    assert_eq!(brief.len(), 1 + 62);
    assert_eq!(
        [&brief[0][0], &brief[0][1], &brief[62][0], &brief[62][1]],
        [&json!("day"), &json!("calls"), &json!("1970-03-03"), &json!(10)]
    );
    assert!(
        report["groups"].as_array().unwrap().len() > 2 * report["tools"].as_array().unwrap().len()
    );
    assert!(client.request("tools/list", json!({})).to_string().len() < 18_500);

    let untimed = |number| crate::support::with(event(number), "unknown", json!(["duration_ms"]));
    folder.write(
        "t",
        crate::support::lines((0..620).map(|it| if it < 15 { untimed(it) } else { event(it) })),
    );
    let report = client.call("report_trace_file", json!({"path": "t", "by": ["day"]})).unwrap();
    let brief = &report["groups_in_brief"];
    let time =
        brief[0].as_array().unwrap().iter().position(|name| name == "total_duration_ms").unwrap();
    assert_eq!(
        [1, 2, 3].map(|row| brief[row][time].clone()),
        [json!(null), json!("≥25"), json!(50)]
    );
}
