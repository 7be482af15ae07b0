//! Runs, records and tables that are long or odd.

use serde_json::{Value, json};

use super::claude_code::{result, tool_use};
use super::read;
use super::runs::{answers, asks, atif, chat, inspect, jaeger};
use crate::support::routes::assert_reads_alike;
use crate::support::{Folder, column, in_project, lines, with};

#[test]
fn more_models_than_are_told_apart_give_the_same_bytes_at_any_thread_count() {
    let folder = Folder::new();
    for file in 0..6 {
        let turns = (0..3000).map(|turn| {
            let mut record = tool_use(1, &format!("m{file}-{turn}"), "a", "Read", 1);
            record["message"]["model"] =
                format!("model-{}", (turn * 6 + file) * 7919 % 18_000).into();
            record["message"]["content"] = "words".into();
            record
        });
        let call = [tool_use(1, "m", "a", "Read", 0), result(2, "a", "".into(), false)];
        folder.write(&format!("d/{file}.jsonl"), lines(turns.chain(call)));
    }
    let report =
        |threads| folder.run(&format!("report d --format json --threads {threads}")).json();
    let models = report(1)["models"].take();
    assert_eq!(report(3)["models"], models);
    let turns = models.as_array().unwrap().iter().map(|model| model["turns"].as_u64().unwrap());
    assert_eq!((turns.len(), turns.sum::<u64>()), (10_001, 18_001));
}

#[test]
fn results_that_match_no_call_leave_the_calls_open() {
    let calls = (0..40_000).map(|call| asks(&format!("call-{call}"), "get"));
    let strays = (0..40_000).map(|call| answers(&format!("other-{call}"), "fine"));
    let messages: Vec<_> = calls.chain(strays).chain([answers("call-7", "Error: late")]).collect();
    let (events, coverage) = read(&[&json!({ "messages": messages }).to_string()]);
    assert_eq!(column(&events, "error"), json!(["Error: late"]));
    assert_eq!(coverage.unanswered_calls, 39_999);
}

/// The calls, the failures and the skipped records of a log.
fn counts(log: impl AsRef<[u8]>) -> [u64; 3] {
    let report = Folder::new().pipe(log, "report --format json").json();
    let (totals, coverage) = (&report["totals"], &report["coverage"]);
    [&totals["total_events"], &totals["total_errors"], &coverage["skipped_records"]]
        .map(|count| count.as_u64().unwrap())
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(in_project("tests/fixtures/faults").join(name)).unwrap()
}

/// A run of `calls` calls, each with the two messages that `exchange` gives for its number.
fn long_run(calls: usize, exchange: impl Fn(usize) -> [Value; 2]) -> Value {
    json!({ "messages": (0..calls).flat_map(exchange).collect::<Vec<_>>(), "reward": 1 })
}

fn asks_with(id: &str, name: &str, arguments: Value) -> Value {
    let call =
        json!({ "id": id, "function": { "name": name, "arguments": arguments.to_string() } });
    json!({ "role": "assistant", "tool_calls": [call] })
}

#[test]
fn messages_in_one_long_string_are_all_read() {
    assert_eq!(counts(fixture("string-messages.parquet")), [83, 2, 0]);
    let run = long_run(1000, |_| [asks("c", "get"), answers("c", &"Error: x\n".repeat(1000))]);
    let quoted = run["messages"].to_string();
    assert_eq!(counts(json!({ "messages": quoted }).to_string()), [1000, 1000, 0]);
    let damaged = json!({ "messages": quoted[..quoted.len() - 1] });
    assert_eq!(counts(lines([chat(), damaged, chat()])), [4, 2, 1]);
}

#[test]
fn a_long_run_is_judged_as_a_short_one_is() {
    let filler = "Let me think. ".repeat(160);
    let say = |role: &str, text: String| json!({ "role": role, "content": text });
    let written = long_run(2000, |_| {
        let call = format!("{filler}\n<function=get>\n</function>\n{filler}");
        [say("assistant", call), say("user", "done".to_owned())]
    });
    assert_eq!(counts(written.to_string()), [2000, 0, 0]);

    let quoted_calls = long_run(2000, |_| {
        let turn = asks_with("c", "get", json!({ "text": filler.repeat(2) }));
        [with(turn.clone(), "tool_calls", turn["tool_calls"].to_string()), answers("c", "")]
    });
    assert_eq!(counts(quoted_calls.to_string()), [2000, 0, 0]);

    let exit_codes = long_run(2000, |_| {
        let result = json!({ "output": filler, "exit_code": 1, "more": filler });
        [asks("c", "bash"), answers("c", &result.to_string())]
    });
    assert_eq!(counts(exit_codes.to_string()), [2000, 2000, 0]);
}

#[test]
fn calls_that_differ_only_in_the_middle_are_no_repeat() {
    let repeats = |calls: usize, half_bytes: usize, middle: fn(usize) -> usize| {
        let half = "x".repeat(half_bytes);
        let run = long_run(calls, |call| {
            let content = format!("{half}{:04}{half}", middle(call));
            [asks_with("c", "write_file", json!({ "content": content })), answers("c", "ok")]
        });
        column(
            &Folder::new().pipe(run.to_string(), "report --format json").json()["repeats"],
            "count",
        )
    };
    assert_eq!(repeats(3000, 1000, |call| call), json!([]));
    // These arguments are too long to hold, and are clipped.
    assert_eq!(repeats(3, 4_300_000, |call| call), json!([]));
    assert_eq!(repeats(3, 4_300_000, |_| 7), json!([3]));
}

#[test]
fn a_result_that_is_too_long_to_hold_keeps_its_verdict_and_its_size() {
    let output = "a \"line\" of 😀\n".repeat(500_000);
    let result = json!({ "output": output, "exit_code": 3 }).to_string();
    let run = json!({ "messages": [asks("c", "bash"), answers("c", &result)], "reward": 0 });
    for text in [run.to_string(), run.to_string().replace('😀', r"\ud83d\ude00")] {
        let (events, coverage) = read(&[&text]);
        assert!(events[0]["error"].as_str().unwrap().starts_with("Exit code 3\na \"line\""));
        assert_eq!(events[0]["context_bytes"], r#"{"command":"git push"}"#.len() + result.len());
        assert_eq!((&events[0]["outcome"], coverage.skipped_records), (&json!("0"), 0));
    }
}

#[test]
fn a_run_of_very_many_messages_is_one_run() {
    let exchange = format!("{},{}", asks("c", "get"), answers("c", "fine"));
    let run = format!(r#"{{"messages":[{}],"reward":1}}"#, vec![exchange; 110_000].join(","));
    let folder = Folder::with(&[("t", &lines([chat().to_string(), run, chat().to_string()]))]);
    let report =
        |threads| folder.run(&format!("report t --by session --format json --threads {threads}"));
    assert_eq!(report(1).ok(), report(3).ok());
    let groups = report(2).json()["groups"].take();
    assert_eq!(column(&groups, "calls"), json!([110_000, 2, 2]));
    assert_eq!(column(&column(&groups, "key"), "session"), json!(["t#2", "t#1", "t#3"]));
}

#[test]
fn damage_costs_a_chat_only_the_run_that_it_is_in() {
    assert_eq!(counts(fixture("traj-damaged.json")), [99, 0, 1]);
    let run = chat().to_string();
    for len in 1..run.len() {
        let cut = &run[..len];
        for log in [format!("{run}\n{cut}\n{run}\n{run}\n"), format!("{run}\n{cut}{run}\n{run}")] {
            let (events, coverage) = read(&[&log]);
            assert_eq!(
                (events.as_array().unwrap().len(), coverage.skipped_records),
                (6, 1),
                "{cut}"
            );
        }
    }
}

#[test]
fn the_numbers_that_python_writes_and_json_lacks_are_unknown() {
    for number in ["NaN", "Infinity", "-Infinity"] {
        let run = with(with(chat(), "reward", "@"), "scores", json!([{ "a": "@" }]));
        let (events, coverage) = read(&[&lines([&run, &run]).replace(r#""@""#, number)]);
        assert_eq!((column(&events, "outcome"), coverage.skipped_records), (json!(vec![(); 4]), 0));
    }
}

#[test]
fn the_first_of_a_chats_lists_counts_wherever_it_stands() {
    let list = |tool| json!([asks("c", tool), answers("c", "")]);
    for run in [
        json!({ "completion": list("no"), "messages": list("yes"), "traj": list("no") }),
        json!({ "messages": list("no"), "response": { "output": list("yes"), "model": "m" } }),
        json!({ "messages": [], "traj": list("no").to_string(), "trajectory": list("yes") }),
    ] {
        let (events, coverage) = read(&[&run.to_string()]);
        assert_eq!((column(&events, "tool"), coverage.unanswered_calls), (json!(["yes"]), 0));
    }
}

#[test]
fn any_field_round_a_list_can_be_a_key() {
    let response = json!({ "output": chat()["messages"], "status": "done" });
    let run = json!({ "prompt": { "kind": "short" }, "response": response });
    let report = Folder::new()
        .pipe(run.to_string(), "report --by prompt.kind,response.status --format json");
    assert_eq!(
        report.json()["groups"][0]["key"],
        json!({ "prompt.kind": "short", "response.status": "done" })
    );
}

/// Small chunks put workers deep inside each of these.
#[test]
fn one_long_document_reads_alike_by_every_route() {
    let lengthened = |mut document: Value, list: &str| {
        let list = document.pointer_mut(list).unwrap();
        *list = (0..12).flat_map(|_| list.as_array().unwrap().clone()).collect();
        document
    };
    let sample = lengthened(inspect(), "/samples/0/events");
    for document in [
        lengthened(chat(), "/messages"),
        lengthened(json!({ "info": {}, "simulations": [chat()] }), "/simulations"),
        lengthened(lengthened(atif(), "/steps"), "/subagent_trajectories"),
        lengthened(jaeger(), "/data/0/spans"),
        with(sample.clone(), "samples", json!([sample["samples"][0], sample["samples"][0]])),
    ] {
        assert_reads_alike(&[lines([&document, &document]).as_bytes()]);
        assert_reads_alike(&[format!("{document:#}").as_bytes()]);
    }
}

#[test]
fn a_jaeger_span_takes_the_tags_of_its_process_from_after_it() {
    let span = |id: &str, process: &str| {
        with(with(jaeger()["data"][0]["spans"][0].clone(), "spanID", id), "processID", process)
    };
    let processes = json!({ "p": { "serviceName": "a" }, "q": { "serviceName": "b" } });
    let spans =
        [span("1", "p"), span("2", "q"), span("3", "p"), with(span("4", "other"), "traceID", "u")];
    let answer = json!({ "data": [{ "traceID": "t", "spans": spans, "processes": processes }] });
    let report = Folder::new().pipe(answer.to_string(), "report --by service.name --format json");
    let groups = report.json()["groups"].take();
    assert_eq!(column(&column(&groups, "key"), "service.name"), json!(["a", "b", null]));
    assert_eq!(column(&groups, "calls"), json!([2, 1, 1]));
}
