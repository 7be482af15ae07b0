//! Telemetry other than OTLP's spans: the log events of coding agents, and JavaScript's flat spans.

use serde_json::{Value, json};

use super::claude_code::{result, tool_use};
use super::codex::{header, record};
use super::dollars::MODEL;
use super::otlp::{attributes, batch, span};
use super::replays::count_of_codex;
use super::whole_runs::{figures, report};
use super::{at, read};
use crate::support::routes::assert_reads_alike;
use crate::support::{Folder, column, lines, with};

const SESSION: &str = "3f1c9a52-7be0-4d16-a8c4-52e90b7d61aa";
const CALL: &str = "toolu_01Hq7ZkP3mXw9RbT5vLc2NdY";
const START_MS: u64 = 1_767_225_600_000;

fn event(second: u64, name: &str, pairs: &[(&str, &str)]) -> Value {
    let time = at(second);
    let key_of_session = if name.starts_with("codex.") { "conversation.id" } else { "session.id" };
    // Claude Code has the whole name only in the body.
    let own_name = name.trim_start_matches("claude_code.");
    let common = [(key_of_session, SESSION), ("event.name", own_name), ("event.timestamp", &time)];
    json!({
        "timeUnixNano": ((START_MS + second * 1000) * 1_000_000).to_string(),
        "body": { "stringValue": name }, "attributes": attributes(&[&common, pairs].concat()),
    })
}

fn events(records: &[Value]) -> Value {
    json!({ "resourceLogs": [{ "scopeLogs": [{ "logRecords": records }] }] })
}

/// Claude Code leaves the cache out of its input.
const REQUEST: [(&str, &str); 4] = [
    ("model", MODEL),
    ("input_tokens", "600"),
    ("cache_read_tokens", "400"),
    ("output_tokens", "50"),
];

/// Each agent has one request, a call of 200 ms that succeeds, and a call of 700 ms that fails.
fn claude_code() -> Value {
    events(&[
        event(1, "claude_code.user_prompt", &[("prompt_length", "9")]),
        event(2, "claude_code.api_request", &REQUEST),
        event(
            3,
            "claude_code.tool_result",
            &[
                ("tool_name", "look"),
                ("tool_use_id", CALL),
                ("success", "true"),
                ("duration_ms", "200"),
            ],
        ),
        event(
            5,
            "claude_code.tool_result",
            &[
                ("tool_name", "change"),
                ("tool_use_id", "toolu_01Bv4TnW8sKe6YgJ1pQx7MaF"),
                ("success", "false"),
                ("duration_ms", "700"),
                ("error", "no such file"),
            ],
        ),
    ])
}

fn codex() -> Value {
    let completed = [("event.kind", "response.completed"), ("model", "gpt-5")];
    let usage = [
        ("input_token_count", "1000"),
        ("cached_token_count", "400"),
        ("output_token_count", "50"),
        ("reasoning_token_count", "20"),
    ];
    events(&[
        // The end of a response is told twice, and only once with its usage.
        event(2, "codex.sse_event", &completed),
        event(2, "codex.sse_event", &[&completed[..], &usage].concat()),
        event(
            3,
            "codex.tool_result",
            &[
                ("tool_name", "look"),
                ("call_id", "a"),
                ("success", "true"),
                ("duration_ms", "200"),
                ("output", "fine"),
            ],
        ),
        event(
            5,
            "codex.tool_result",
            &[
                ("tool_name", "change"),
                ("call_id", "b"),
                ("success", "false"),
                ("duration_ms", "700"),
                ("output", "no such file"),
            ],
        ),
    ])
}

fn gemini() -> Value {
    events(&[
        event(
            2,
            "gemini_cli.api_response",
            &[
                ("model", "gemini-2.5-pro"),
                ("input_token_count", "1000"),
                ("cached_content_token_count", "400"),
                ("output_token_count", "30"),
                ("thoughts_token_count", "20"),
                ("total_token_count", "1050"),
            ],
        ),
        event(
            3,
            "gemini_cli.tool_call",
            &[("function_name", "look"), ("success", "true"), ("duration_ms", "200")],
        ),
        event(
            5,
            "gemini_cli.tool_call",
            &[
                ("function_name", "change"),
                ("success", "false"),
                ("duration_ms", "700"),
                ("error", "no such file"),
            ],
        ),
    ])
}

/// The runs, calls, failed calls, turns, input tokens and output tokens.
fn totals(folder: &Folder, inputs: &str) -> [u64; 6] {
    let report = report(folder, inputs);
    let count = |value: &Value| value.as_u64().unwrap();
    let sum = |key| report["models"].as_array().unwrap().iter().map(|it| count(&it[key])).sum();
    let [calls, errors] = ["calls", "errors"].map(|key| count(&report["all_calls"][key]));
    [
        count(&report["runs"]["count"]),
        calls,
        errors,
        sum("turns"),
        sum("input_tokens"),
        sum("output_tokens"),
    ]
}

/// A summary keeps no scopes, and so finds copies without them.
fn summed_calls(folder: &Folder, inputs: &str) -> Value {
    let summary = folder.run(&format!("summarize --input {}", inputs.replace(' ', " --input ")));
    summary.json()["totals"]["total_events"].take()
}

const ONCE: [u64; 6] = [1, 2, 1, 1, 1000, 50];

#[test]
fn each_agents_events_are_calls_and_turns() {
    for (log, model) in [(claude_code(), MODEL), (codex(), "gpt-5"), (gemini(), "gemini-2.5-pro")] {
        let log = lines([log]);
        let (calls, _) = read(&[&log]);
        // An event is written when its call has ended.
        assert_eq!(
            json!(
                ["tool", "error", "started_at_ms", "duration_ms", "session"]
                    .map(|key| column(&calls, key))
            ),
            json!([
                ["look", "change"],
                [null, "no such file"],
                [START_MS + 2800, START_MS + 4300],
                [200, 700],
                [SESSION, SESSION]
            ]),
            "{model}"
        );
        let report = report(&Folder::with(&[("t", &log)]), "t");
        assert_eq!(
            figures(
                &report["models"][0],
                "model turns input_tokens cache_read_tokens output_tokens"
            ),
            json!([model, 1, 1000, 400, 50])
        );
        assert_reads_alike(&[log.as_bytes()]);
    }
}

#[test]
fn each_agents_failed_request_is_a_failed_turn() {
    for (name, key) in [
        ("claude_code.api_error", "error"),
        ("codex.api_request", "error.message"),
        ("gemini_cli.api_error", "error.message"),
    ] {
        let log = events(&[event(1, name, &[("model", "m"), (key, "overloaded")])]);
        let turns = Folder::new().pipe(lines([log]), "turns --format json").json();
        assert_eq!(column(&turns["turns"], "error"), json!(["overloaded"]), "{name}");
    }
}

#[test]
fn a_batch_that_was_sent_twice_counts_once() {
    for log in [claude_code(), codex(), gemini()] {
        let folder = Folder::with(&[
            ("a", &lines([&log])),
            ("b", &lines([&log])),
            ("twice", &lines([&log, &log])),
        ]);
        for inputs in ["a", "a b", "twice"] {
            assert_eq!(totals(&folder, inputs), ONCE, "{inputs} of {log}");
        }
    }
}

#[test]
fn equal_events_within_one_batch_are_different_calls() {
    let call = event(
        3,
        "gemini_cli.tool_call",
        &[("function_name", "look"), ("success", "true"), ("duration_ms", "1")],
    );
    let log = events(&[call.clone(), call]);
    assert_eq!(column(&read(&[&lines([&log, &log])]).0, "tool"), json!(["look", "look"]));
}

#[test]
fn a_call_and_a_request_that_also_have_spans_count_once_even_if_archived_apart() {
    let session = [("session.id", SESSION)];
    let spans = batch(&[
        span("1", "claude_code.llm_request", &[&session[..], &REQUEST].concat()),
        span("2", "claude_code.tool", &[session[0], ("tool_name", "look"), ("tool_use_id", CALL)]),
    ]);
    let log = claude_code();
    let folder = Folder::with(&[
        ("events", &lines([&log])),
        ("spans", &lines([&spans])),
        ("both", &lines([&log, &spans])),
    ]);
    for (input, archive) in [("events", "e"), ("spans", "s"), ("events", "all"), ("spans", "all")] {
        folder.run(&format!("archive {input} -o {archive}.jsonl")).ok();
    }
    for inputs in [
        "both",
        "events spans",
        "spans events",
        "e.jsonl s.jsonl",
        "e.jsonl spans",
        "s.jsonl events",
        "all.jsonl",
    ] {
        assert_eq!(totals(&folder, inputs)[1..], ONCE[1..], "{inputs}");
        assert_eq!(summed_calls(&folder, inputs), 2, "{inputs}");
    }
}

#[test]
fn events_count_beside_the_spans_of_another_service() {
    let spans = batch(&[span(
        "1",
        "x",
        &[("gen_ai.operation.name", "execute_tool"), ("gen_ai.tool.name", "look")],
    )]);
    let folder = Folder::with(&[("t", &lines([spans, claude_code()]))]);
    assert_eq!(totals(&folder, "t"), [2, 3, 1, 1, 1000, 50]);
}

#[test]
fn a_flat_span_from_javascript_has_its_times_as_seconds_and_nanoseconds() {
    let span = |id: &str, attributes: Value, code: u64| {
        json!({
            "name": "x", "spanContext": { "traceId": "t", "spanId": id }, "attributes": attributes, "status": { "code": code },
            "startTime": [START_MS / 1000, 900_000_000], "endTime": [START_MS / 1000 + 1, 150_000_000], "events": [],
        })
    };
    let spans = [
        span(
            "1",
            json!({ "gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 300, "gen_ai.usage.output_tokens": 20 }),
            0,
        ),
        span("2", json!({ "ai.operationId": "ai.toolCall", "ai.toolCall.name": "look" }), 2),
    ];
    for log in [lines(&spans), json!(spans).to_string()] {
        let (calls, _) = read(&[&log]);
        assert_eq!(
            figures(&calls[0], "tool started_at_ms duration_ms"),
            json!(["look", START_MS + 900, 250])
        );
        assert_eq!(totals(&Folder::with(&[("t", &log)]), "t"), [1, 1, 1, 1, 300, 20]);
    }
}

#[test]
fn a_sessions_transcript_replaces_its_events_and_their_spans() {
    let own = [tool_use(2, "m", CALL, "look", 70), result(3, CALL, json!("fine"), false)];
    let of_call = [("session.id", SESSION), ("tool_name", "look"), ("tool_use_id", CALL)];
    let folder = Folder::with(&[
        ("events", &lines([claude_code()])),
        ("spans", &lines([batch(&[span("2", "claude_code.tool", &of_call)])])),
        ("own", &lines(own.map(|record| with(record, "sessionId", SESSION)))),
    ]);
    folder.run("archive events own -o history").ok();
    for inputs in ["own", "events own", "own spans", "spans own events", "history", "history spans"]
    {
        assert_eq!(totals(&folder, inputs), [1, 1, 0, 1, 101, 70], "{inputs}");
        assert_eq!(summed_calls(&folder, inputs), 1, "{inputs}");
    }
}

#[test]
fn a_transcript_replaces_only_the_agents_spans_of_its_own_session() {
    let own = [tool_use(2, "m", CALL, "look", 70), result(3, CALL, json!("fine"), false)];
    let of_call = |session| [("session.id", session), ("tool_name", "look"), ("tool_use_id", CALL)];
    let of_server = [("gen_ai.operation.name", "execute_tool"), ("gen_ai.tool.name", "query")];
    let logged = [
        span("1", "claude_code.llm_request", &[&of_call(SESSION)[..1], &REQUEST].concat()),
        span("2", "claude_code.tool", &of_call(SESSION)),
    ];
    let others = [
        with(span("3", "x", &[&of_call(SESSION)[..1], &of_server].concat()), "parentSpanId", "2"),
        span("4", "claude_code.tool", &of_call("other")),
    ];
    let folder = Folder::with(&[
        ("logged", &lines([batch(&logged)])),
        ("others", &lines([batch(&others)])),
        ("own", &lines(own.map(|record| with(record, "sessionId", SESSION)))),
    ]);
    for archiving in ["logged own -o both", "logged -o spans --no-text", "own -o bare --no-text"] {
        folder.run(&format!("archive {archiving}")).ok();
    }
    for inputs in ["logged own", "own logged", "both", "both logged", "spans own", "bare logged"] {
        assert_eq!(totals(&folder, inputs), [1, 1, 0, 1, 101, 70], "{inputs}");
        assert_eq!(summed_calls(&folder, inputs), 1, "{inputs}");
    }
    assert_eq!(totals(&folder, "logged others own"), [2, 3, 0, 1, 101, 70]);
    assert_eq!(summed_calls(&folder, "logged others own"), 3);
}

#[test]
fn a_rollout_replaces_the_requests_below_its_own_prompts_spans() {
    let prompt = |id, session| {
        span(id, "run_turn", &[("target", "codex_core::tasks"), ("conversation.id", session)])
    };
    let request = |id, parent: &str, input| {
        let usage = [("gen_ai.usage.input_tokens", input), ("gen_ai.usage.output_tokens", "1")];
        with(span(id, "handle_responses", &usage), "parentSpanId", parent)
    };
    let spans = [
        request("2", "1", "700"),
        request("4", "3", "20"),
        with(prompt("3", "subagent"), "parentSpanId", "1"),
        prompt("1", SESSION),
    ];
    let call = record("response_item", 1, json!({ "type": "web_search_call", "id": "w" }));
    let own = [header(json!({ "id": SESSION })), call, count_of_codex(2, 700, 700)];
    let folder = Folder::with(&[("spans", &lines([batch(&spans)])), ("own", &lines(own))]);
    assert_eq!(totals(&folder, "spans own")[3..5], [2, 720]);
}

#[test]
fn a_rollout_replaces_its_events_wherever_it_is_cut() {
    let call = record("response_item", 1, json!({ "type": "web_search_call", "id": "w" }));
    let own = [header(json!({ "id": SESSION })), call, count_of_codex(2, 700, 700)];
    for cut in 1..own.len() {
        let (first, rest) = (lines(&own[..cut]), lines(&own[cut..]));
        let folder = Folder::with(&[("events", &lines([codex()])), ("a", &first), ("b", &rest)]);
        assert_eq!(totals(&folder, "events a b")[..5], [1, 1, 0, 1, 700], "{cut}");
    }
}

#[test]
fn a_subagents_transcript_leaves_the_events_of_its_session() {
    let own = [tool_use(2, "m", "inner", "fetch", 70), result(3, "inner", json!("fine"), false)];
    let own = own.map(|record| with(with(record, "sessionId", SESSION), "agentId", "a1"));
    let folder = Folder::with(&[("events", &lines([claude_code()])), ("own", &lines(own))]);
    assert_eq!(totals(&folder, "events own")[1], 3);
    assert_eq!(summed_calls(&folder, "events own"), 3);
}

#[test]
fn a_subagents_rollout_replaces_its_events_though_it_is_in_another_session() {
    let source = json!({ "subagent": { "thread_spawn": { "parent_thread_id": "parent" } } });
    let rollout = |id: &str| {
        let call = json!({ "type": "web_search_call", "id": "w" });
        let header = header(json!({ "id": id, "source": source }));
        lines([header, record("response_item", 1, call), count_of_codex(2, 700, 700)])
    };
    let (own, other) = (rollout(SESSION), rollout("other"));
    let folder = Folder::with(&[("events", &lines([codex()])), ("own", &own), ("other", &other)]);
    for archiving in ["events own -o history", "own -o bare --no-text", "events -o early"] {
        folder.run(&format!("archive {archiving}")).ok();
    }
    for inputs in ["events own", "own events", "history", "bare events", "early own"] {
        assert_eq!(totals(&folder, inputs)[..5], [1, 1, 0, 1, 700], "{inputs}");
        assert_eq!(summed_calls(&folder, inputs), 1, "{inputs}");
    }
    assert_eq!(totals(&folder, "events other")[..5], [2, 3, 1, 2, 1700]);
}

#[test]
fn the_trace_of_an_agents_chore_is_no_run() {
    let chore = batch(&[span("1", "auth", &[("target", "codex_login::auth::manager")])]);
    let folder = Folder::with(&[("t", &lines([codex(), chore]))]);
    assert_eq!(totals(&folder, "t"), ONCE);
}
