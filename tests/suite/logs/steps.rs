//! `show`: one run step by step, and two side by side.

use serde_json::{Value, json};

use super::claude_code::{record, result, tool_use};
use super::otlp::{batch, model_span, span, tool};
use super::runs::{answers, asks as calls};
use super::story::{asks, session};
use crate::support::{Folder, call, column, lines, with};

/// Gives each step as its kind, indented by its depth, with what names it.
fn outline(shown: &Value) -> Vec<String> {
    let of_step = |step: &Value| {
        let name = ["tool", "name", "text"].iter().find_map(|key| step[key].as_str());
        let indent = " ".repeat(step["depth"].as_u64().unwrap() as usize);
        format!("{indent}{} {}", step["kind"].as_str().unwrap(), name.unwrap_or(""))
            .trim_end()
            .to_owned()
    };
    shown["steps"].as_array().unwrap().iter().map(of_step).collect()
}

fn shown(input: impl AsRef<[u8]>, flags: &str) -> Value {
    Folder::new().pipe(input, &format!("show {flags} --format json")).json()
}

/// An attempt whose calls of `bash` have these arguments.
fn attempt(id: &str, arguments: &[&str]) -> Value {
    let exchange = |arguments: &&str| {
        let mut asked = calls("c", "bash");
        asked["tool_calls"][0]["function"]["arguments"] = (*arguments).into();
        [asked, answers("c", "fine")]
    };
    json!({ "id": id, "reward": 0, "messages": Vec::from_iter(arguments.iter().flat_map(exchange)) })
}

#[test]
fn a_session_is_its_prompts_with_their_turns_calls_and_subagents() {
    let folder = session();
    folder.run("archive d -o a.jsonl").ok();
    let expected = [
        "prompt log in with password=<redacted>",
        " turn",
        "  call Agent",
        "   turn",
        "    call Read",
        "prompt again",
        " turn",
        " turn",
    ];
    for input in ["d", "a.jsonl"] {
        let shown = folder.run(&format!("show {input} --format json")).json();
        assert_eq!(outline(&shown), expected, "{input}");
        assert_eq!(
            shown["run"],
            folder.run(&format!("runs {input} --format json")).json()["runs"][0]
        );
        assert_eq!(shown["steps"][0]["started_at_ms"], 1_767_225_610_000_u64);
    }
    let second = folder.run("show d --prompt 2 --format json").json();
    assert_eq!(outline(&second), expected[5..]);
    assert_eq!(column(&second["unanswered_calls"], "name"), json!(["Read"]));
    folder.run("show d --prompt 3").fails(2, "no prompt 3");
    let text = folder.run("show d").ok();
    for mark in ["failed: no", "Slow down", "follows a compaction", "has no result"] {
        assert!(text.contains(mark), "{mark}\n{text}");
    }
}

#[test]
fn a_step_has_the_columns_of_its_table() {
    let folder = session();
    let shown = folder.run("show d --format json").json();
    for (table, kind) in [("calls", "call"), ("turns", "turn")] {
        let listed = folder.run(&format!("{table} d --format jsonl")).ok();
        let steps = Vec::from_iter(
            shown["steps"].as_array().unwrap().iter().filter(|step| step["kind"] == kind),
        );
        assert_eq!(steps.len(), listed.lines().count());
        for row in listed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
            let has_row = |step: &&&Value| {
                row.as_object().unwrap().iter().all(|(key, value)| step[key] == *value)
            };
            assert_eq!(steps.iter().filter(has_row).count(), 1, "{row}");
        }
    }
}

#[test]
fn every_format_shows_as_many_calls_as_its_run_has() {
    for (format, log) in super::all_logs() {
        let listed = Folder::new().pipe(&log, "runs --format json").json();
        for run in listed["runs"].as_array().unwrap() {
            let shown = shown(
                &log,
                &run["run"].as_str().map(|id| format!("--run {id}")).unwrap_or_default(),
            );
            let kinds = column(&shown["steps"], "kind");
            assert_eq!(
                run["calls"],
                kinds.as_array().unwrap().iter().filter(|it| *it == "call").count(),
                "{format:?}"
            );
        }
    }
}

#[test]
fn a_command_of_the_agent_itself_is_no_prompt() {
    let log = [
        asks(0, "<command-name>/model</command-name>"),
        asks(1, "<local-command-stdout>Set</local-command-stdout>"),
        asks(
            2,
            "<command-message>fix</command-message>\n<command-name>/fix</command-name>\n<command-args>it</command-args>",
        ),
        tool_use(3, "m", "a", "Read", 1),
        result(4, "a", json!(""), false),
        asks(5, "[Request interrupted by user]"),
        asks(6, "<task-notification>\n<task-id>b7</task-id>\n</task-notification>"),
        asks(7, "/exit"),
    ];
    assert_eq!(outline(&shown(lines(log), "")), ["prompt /fix it", " turn", "  call Read"]);
}

#[test]
fn a_subagent_of_codex_stands_below_the_call_that_spawned_it() {
    use super::codex::{call, header, output};
    let exchange = |id, tool, said: &str| [call(id, tool, json!({})), output(id, said)];
    let parent = [
        exchange("a", "spawn_agent", r#"{"agent_id":"child"}"#),
        exchange("b", "wait_agent", "{}"),
    ];
    let source = json!({ "subagent": { "thread_spawn": { "parent_thread_id": "parent" } } });
    let folder = Folder::with(&[
        (
            "d/1.jsonl",
            &lines([header(json!({ "id": "parent" }))].into_iter().chain(parent.concat())),
        ),
        (
            "d/2.jsonl",
            &lines(
                [header(json!({ "id": "child", "source": source }))]
                    .into_iter()
                    .chain(exchange("c", "shell", "")),
            ),
        ),
    ]);
    let mut steps = outline(&folder.run("show d --format json").json());
    steps.retain(|step| step.contains("call"));
    assert_eq!(steps, [" call spawn_agent", "   call shell", " call wait_agent"]);
}

#[test]
fn input_that_is_known_only_as_a_total_is_charged_to_no_turn_or_prompt() {
    let event = |second, kind: &str, data: Value| json!({ "type": kind, "data": data, "id": format!("e{second}"), "timestamp": super::at(second), "parentId": null });
    let answer = |second: u64| {
        event(
            second,
            "assistant.message",
            json!({ "messageId": format!("m{second}"), "content": "", "outputTokens": 100 }),
        )
    };
    let model = "claude-sonnet-4.5";
    let log = lines([
        event(0, "session.start", json!({ "sessionId": "s", "selectedModel": model })),
        event(1, "user.message", json!({ "content": "one" })),
        answer(2),
        event(3, "user.message", json!({ "content": "two" })),
        answer(4),
        event(
            5,
            "session.shutdown",
            json!({ "modelMetrics": { model: { "usage": { "inputTokens": 90_000, "outputTokens": 200 } } } }),
        ),
    ]);
    let shown = shown(&log, "");
    assert_eq!(
        (column(&shown["steps"], "input_tokens"), &shown["run"]["input_tokens"]),
        (json!([null, null, null, null]), &json!(90_000))
    );
    let prompts = Folder::new().pipe(&log, "report --format json").json()["prompts"].take();
    assert_eq!(column(&prompts, "input_tokens"), json!([90_000, null, null]));
    let text = Folder::new().pipe(&log, "show").ok();
    assert!(
        text.contains("90,000 input tokens only in a total") && text.contains("≥$0.0015"),
        "{text}"
    );
}

#[test]
fn a_trace_is_a_tree_of_all_its_spans() {
    let below = |span: Value, parent: &str| with(span, "parentSpanId", parent);
    let failed =
        with(span("db", "SELECT", &[]), "status", json!({ "code": 2, "message": "locked" }));
    let spans = [
        below(failed, "t1"),
        below(tool("t1", "search"), "root"),
        model_span("m", "root", "100"),
        span("root", "POST /ask", &[]),
    ];
    let trace = lines(spans.map(|span| batch(&[span])));
    let shown = shown(&trace, "");
    assert_eq!(outline(&shown), ["span POST /ask", " call search", "  span SELECT", " turn chat"]);
    assert_eq!(
        (&shown["steps"][2]["error"], &shown["steps"][3]["input_tokens"]),
        (&json!("locked"), &json!(100))
    );
    assert_eq!(Folder::new().pipe(&trace, "show").ok().matches("████████████").count(), 4);
}

#[test]
fn spans_that_are_each_others_parents_are_all_shown() {
    let spans =
        [with(tool("a", "x"), "parentSpanId", "b"), with(span("b", "y", &[]), "parentSpanId", "a")];
    assert_eq!(outline(&shown(batch(&spans).to_string(), "")), ["call x", " span y"]);
}

#[test]
fn an_attempt_is_its_messages_and_calls_and_then_its_outcome() {
    let messages = [
        json!({ "role": "user", "content": "Push it" }),
        calls("c", "bash"),
        answers("c", "one\ntwo"),
        json!({ "role": "assistant", "content": "Done" }),
    ];
    let run = json!({ "messages": messages, "reward": 0 }).to_string();
    assert_eq!(outline(&shown(&run, "")), ["prompt Push it", " turn", "  call bash", " turn Done"]);
    assert_eq!(shown(&run, "")["steps"][2].get("result"), None);
    let whole = &shown(&run, "--full")["steps"][2];
    assert_eq!(
        (&whole["arguments"], &whole["result"]),
        (&json!(r#"{"command":"git push"}"#), &json!("one\ntwo"))
    );
    let text = Folder::new().pipe(&run, "show --full").ok();
    assert!(
        text.contains("> one\n") && text.ends_with("not solved, with a reward of 0\n"),
        "{text}"
    );
}

#[test]
fn a_run_that_is_not_named_for_sure_is_a_misuse_that_lists_the_runs() {
    let runs =
        lines(["ab", "abc", "abd", "x"].map(|id| with(call("t", 0, 1, None), "session", id)));
    let ran = |flags: &str| Folder::new().pipe(&runs, &format!("show {flags}"));
    ran("").fails(2, "has 4 runs");
    let ambiguous = ran("--run a");
    assert!(
        ambiguous.stderr.contains("  abd  ") && !ambiguous.stderr.contains("  x  "),
        "{}",
        ambiguous.stderr
    );
    ambiguous.fails(2, "3 runs have an id");
    ran("--run q").fails(2, "no run has");
    ran("--run ab --run abc --run x").fails(2, "twice");
    assert_eq!(shown(&runs, "--run ab")["run"]["run"], "ab");
    assert_eq!(outline(&shown(lines([call("t", 0, 1, None)]), "")), ["call t"]);
}

#[test]
fn a_thousand_calls_can_be_skimmed_and_their_failure_stands_out() {
    let exchange = |number: u64| {
        let (id, name) = (format!("c{number}"), ["Read", "Grep", "Glob"][number as usize % 3]);
        [
            tool_use(2 * number, &id, &id, name, 1),
            result(2 * number + 1, &id, json!("it broke"), number == 500),
        ]
    };
    let log = lines(
        [record("user", 0, json!({ "content": "go" }))]
            .into_iter()
            .chain((1..=1000).flat_map(exchange)),
    );
    let text = Folder::new().pipe(&log, "show").ok();
    assert!(
        text.lines().count() < 30
            && text.contains("failed: it broke")
            && text.contains("Grep ×167"),
        "{text}"
    );
    assert!(Folder::new().pipe(&log, "show --full").ok().lines().count() > 2000);
    let part = shown(&log, "--skip 10 --top 5");
    assert_eq!(
        (outline(&part).len(), &part["earlier_steps"], &part["later_steps"]),
        (5, &json!(10), &json!(1986))
    );
}

#[test]
fn two_runs_part_at_the_first_call_whose_decoded_arguments_differ() {
    let long = |end: &str| json!({ "command": "x".repeat(5000) + end }).to_string();
    for (first, second, expected) in [
        (
            &[r#"{"a":"é","b":[1]}"#, "{}"][..],
            &[r#"{ "b": [1], "a": "\u00e9" }"#, "{}"][..],
            json!(null),
        ),
        (&["{}", r#"{"a":1}"#], &["{}", r#"{"a":2}"#], json!(2)),
        (&["{}"], &["{}", "{}"], json!(2)),
        (&[&*long("a")], &[&*long("b")], json!(1)),
    ] {
        let runs = lines([attempt("one", first), attempt("two", second)]);
        let ids = column(
            &Folder::new().pipe(&runs, "runs --sort order --format json").json()["runs"],
            "run",
        );
        let flags =
            format!("--run {} --run {}", ids[0].as_str().unwrap(), ids[1].as_str().unwrap());
        assert_eq!(shown(&runs, &flags)["first_difference"], expected, "{first:?}");
        let text = Folder::new().pipe(&runs, &format!("show {flags}")).ok();
        assert_eq!(text.contains("Side by side from there"), !expected.is_null(), "{text}");
        assert_eq!(text.contains("xxxb"), expected == 1, "{text}");
    }
}
