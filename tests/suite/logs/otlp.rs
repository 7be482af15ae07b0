use serde_json::{Value, json};

use super::read;
use crate::support::{Folder, column, lines};

pub fn attributes(pairs: &[(&str, &str)]) -> Value {
    pairs
        .iter()
        .map(|(key, value)| json!({ "key": key, "value": { "stringValue": value } }))
        .collect()
}

pub fn span(id: &str, name: &str, pairs: &[(&str, &str)]) -> Value {
    json!({
        "traceId": "t", "spanId": id, "name": name, "attributes": attributes(pairs),
        "startTimeUnixNano": "1767225600000499999", "endTimeUnixNano": 1_767_225_600_002_999_998_u64,
    })
}

pub fn tool(id: &str, name: &str) -> Value {
    span(
        id,
        "execute_tool",
        &[("gen_ai.operation.name", "execute_tool"), ("gen_ai.tool.name", name)],
    )
}

fn with(mut span: Value, key: &str, value: Value) -> Value {
    span[key] = value;
    span
}

pub fn batch(spans: &[Value]) -> Value {
    let resource = json!({ "attributes": attributes(&[("note", r#"{"spans":[{"#)]) });
    json!({ "resourceSpans": [{ "resource": resource, "scopeSpans": [{ "spans": spans }] }] })
}

pub fn sample() -> Vec<Value> {
    vec![
        batch(&[tool("1", "a"), span("2", "chat", &[])]),
        batch(&[with(tool("3", "b"), "status", json!({ "code": 2 }))]),
    ]
}

#[test]
fn every_layout_has_the_same_events() {
    let (expected, _) = read(&[&lines(sample())]);
    assert_eq!(column(&expected, "duration_ms"), json!([2, 2]));
    let array = Value::from(sample());
    let tempo = format!("{:#}{:#}", array[0], array[1])
        .replace("resourceSpans", "batches")
        .replace("scopeSpans", "instrumentationLibrarySpans");
    for layout in [array.to_string(), format!("{array:#}"), tempo] {
        let (events, coverage) = read(&[&layout]);
        assert_eq!((&events, coverage.skipped_records), (&expected, 0));
    }
}

#[test]
fn each_convention_names_its_tool() {
    let spans = [
        span("1", "x", &[("mcp.method.name", "tools/call"), ("gen_ai.tool.name", "mcp")]),
        span("2", "x", &[("openinference.span.kind", "TOOL"), ("tool.name", "openinference")]),
        span("3", "x", &[("traceloop.span.kind", "tool"), ("traceloop.entity.name", "traceloop")]),
        span("4", "x", &[("ai.operationId", "ai.toolCall"), ("ai.toolCall.name", "vercel")]),
        span("5", "running tool", &[("gen_ai.tool.name", "pydantic")]),
        span(
            "6",
            "fallback",
            &[("gen_ai.operation.name", "execute_tool"), ("gen_ai.usage.input_tokens", "7")],
        ),
        span("7", "chat", &[("gen_ai.tool.name", "no call"), ("gen_ai.usage.input_tokens", "900")]),
    ];
    let (events, _) = read(&[&batch(&spans).to_string()]);
    assert_eq!(
        column(&events, "tool"),
        json!(["mcp", "openinference", "traceloop", "vercel", "pydantic", "fallback"])
    );
    assert_eq!(column(&events, "input_tokens"), json!([0, 0, 0, 0, 0, 7]));
}

#[test]
fn a_failure_takes_the_best_message_that_it_has() {
    let typed =
        |id| span(id, "x", &[("gen_ai.operation.name", "execute_tool"), ("error.type", "Timeout")]);
    let exception = json!([{ "name": "exception", "attributes": attributes(&[("exception.message", "raised")]) }]);
    let spans = [
        with(typed("1"), "status", json!({ "code": "STATUS_CODE_ERROR", "message": "stated" })),
        with(typed("2"), "events", exception.clone()),
        typed("3"),
        with(tool("4", "a"), "status", json!({ "code": 2 })),
        with(tool("5", "a"), "events", exception),
    ];
    let (events, _) = read(&[&batch(&spans).to_string()]);
    assert_eq!(column(&events, "error"), json!(["stated", "raised", "Timeout", null, null]));
    assert_eq!(column(&events, "status"), json!(["error", "error", "error", "error", "ok"]));
}

#[test]
fn a_call_traced_at_several_layers_counts_once() {
    let inside = |span, parent: &str| with(span, "parentSpanId", parent.into());
    let outer = with(tool("1", "a"), "status", json!({ "code": 2 }));
    let spans = [
        inside(tool("3", "a"), "2"),
        inside(tool("2", "a"), "1"),
        inside(tool("4", "b"), "1"),
        outer,
    ];
    assert_eq!(
        column(&read(&[&lines(spans.map(|span| batch(&[span])))]).0, "status"),
        json!(["ok", "error"])
    );
}

#[test]
fn a_line_cut_anywhere_is_counted_and_costs_no_other() {
    let [first, cut, last] = [["1", "2"], ["3", "4"], ["5", "6"]]
        .map(|ids| batch(&ids.map(|id| tool(id, id))).to_string());
    for len in r#"{"resourceSpans":"#.len()..cut.len() {
        for line_end in ["\n", ""] {
            let (events, coverage) =
                read(&[&format!("{first}\n{}{line_end}{last}\n", &cut[..len])]);
            let tools = column(&events, "tool").to_string();
            assert!(
                tools.starts_with(r#"["1","2""#) && tools.ends_with(r#""5","6"]"#),
                "at {len}: {tools}"
            );
            assert_eq!(coverage.skipped_records, 1, "at {len}");
        }
    }
}

#[test]
fn a_long_span_is_clipped_and_keeps_its_size() {
    let long = span(
        "1",
        "a",
        &[("output.value", &"{\n".repeat(900_000)), ("openinference.span.kind", "TOOL")],
    );
    let (events, _) = read(&[&format!("{:#}", batch(&[long, tool("2", "b")]))]);
    assert_eq!(column(&events, "context_bytes"), json!([1_800_000, null]));
}

#[test]
fn what_cannot_be_read_or_is_not_there_is_said() {
    let folder = Folder::new();
    folder
        .pipe(b"\x0a\x9d\x01\x0a\x1c\x0a\x1a\x0a\x0cservice.name\x12", "summarize")
        .fails(1, "OTLP message 1");
    folder.pipe(r#"{"resourceLogs":[]}"#, "summarize").fails(1, "only the events of Claude Code");
    assert!(
        folder.pipe(lines(sample()), "summarize").stderr.contains("carries no tokens for tools")
    );
}

#[test]
fn a_client_and_a_server_may_write_separate_files() {
    let client = batch(&[tool("1", "a")]).to_string();
    let server = batch(&[with(tool("2", "a"), "parentSpanId", "1".into())]).to_string();
    for files in [[&*client, &server], [&server, &client]] {
        assert_eq!(column(&read(&files).0, "tool"), json!(["a"]));
    }
}

#[test]
fn a_span_without_a_start_has_no_duration() {
    let span = with(tool("1", "a"), "startTimeUnixNano", Value::Null);
    assert_eq!(
        column(&read(&[&batch(&[span]).to_string()]).0, "unknown"),
        json!([["started_at_ms", "duration_ms"]])
    );
}

#[test]
fn claude_code_has_the_outcome_on_a_child_span_in_any_file() {
    let child = |id, name: &str, parent: &str, pairs: &[(&str, &str)]| {
        let pairs = [pairs, &[("tool_name", "Bash")]].concat();
        with(span(id, &format!("claude_code.tool.{name}"), &pairs), "parentSpanId", parent.into())
    };
    let children = batch(&[
        with(
            child("3", "execution", "1", &[]),
            "status",
            json!({ "code": 2, "message": "ShellError" }),
        ),
        child("4", "blocked_on_user", "2", &[("decision", "reject")]),
    ]);
    let calls = batch(&[tool("1", "Bash"), tool("2", "Bash")]);
    for files in [
        vec![lines([&children, &calls])],
        vec![lines([&calls, &children])],
        vec![lines([&children]), lines([&calls])],
    ] {
        let (events, _) = read(&files.iter().map(String::as_str).collect::<Vec<_>>());
        assert_eq!(column(&events, "error"), json!(["ShellError", "rejected"]));
        assert_eq!(column(&events, "stopped_by"), json!([null, "user"]));
    }
}

#[test]
fn wrappers_and_bookkeeping_are_no_calls_and_a_handled_error_is_a_failure() {
    let client = |id| span(id, "MCP send tools/call get", &[("mcp.method.name", "tools/call")]);
    let output = |id, json: Value| {
        span(
            id,
            "lookup",
            &[("openinference.span.kind", "TOOL"), ("output.value", &json.to_string())],
        )
    };
    let spans = [
        with(client("2"), "parentSpanId", "1".into()),
        tool("1", "tracker_get"),
        client("3"),
        tool("4", "(merged tools)"),
        output(
            "5",
            json!({ "type": "tool", "data": { "type": "tool", "content": "no city", "status": "error" } }),
        ),
        output("6", json!({ "build": 7, "status": "error" })),
    ];
    let (events, _) = read(&[&batch(&spans).to_string()]);
    assert_eq!(column(&events, "tool"), json!(["tracker_get", "get", "lookup", "lookup"]));
    assert_eq!(column(&events, "error"), json!([null, null, "no city", null]));
}

#[test]
fn a_missing_bracket_or_quote_costs_one_span_and_its_bytes_are_counted() {
    let spans: Vec<_> = (0..5000).map(|id| tool(&id.to_string(), "a")).collect();
    let (whole, damaged) = (batch(&spans).to_string(), spans[10].to_string());
    let start = whole.find(&damaged).unwrap();
    for (at, _) in damaged
        .match_indices(['{', '}', ']', '"'])
        .filter(|(at, found)| *found != "\"" || at % 7 == 0)
    {
        let (events, coverage) =
            read(&[&format!("{}{}", &whole[..start + at], &whole[start + at + 1..])]);
        assert_eq!(
            (events.as_array().unwrap().len(), coverage.skipped_records),
            (4999, 1),
            "at {at}"
        );
        assert_eq!(coverage.skipped_bytes, damaged.len() as u64, "at {at}");
    }
}

pub fn model_span(id: &str, parent: &str, input_tokens: &str) -> Value {
    let usage = [("gen_ai.usage.input_tokens", input_tokens), ("gen_ai.request.model", "m")];
    with(span(id, "chat", &usage), "parentSpanId", parent.into())
}

#[test]
fn only_the_innermost_span_with_usage_is_a_turn() {
    let spans = [
        model_span("inner", "plain", "100"),
        with(span("plain", "step", &[]), "parentSpanId", "agent".into()),
        model_span("second", "agent", "20"),
        model_span("agent", "", "120"),
        tool("1", "a"),
    ];
    for cut in 0..spans.len() {
        let folder = Folder::with(&[
            ("a", &lines([batch(&spans[..cut])])),
            ("b", &lines([batch(&spans[cut..])])),
        ]);
        let report = folder.run("report a b --format json").json();
        assert_eq!(column(&report["models"], "turns"), json!([2]), "{cut}");
        assert_eq!(report["models"][0]["duration_ms"], 4);
        assert_eq!(report["coverage"]["unattributed_input_tokens"], 120);
        assert_eq!(report["context"]["other_tokens"], 120);
        assert_eq!(report["totals"]["total_input_tokens"], 0);
    }
}

#[test]
fn a_key_is_an_attribute_of_the_span_its_resource_or_its_root() {
    let resource =
        |version: &str| json!({ "attributes": attributes(&[("service.version", version)]) });
    let scoped = |spans: &[Value]| json!([{ "scope": { "name": "x" }, "spans": spans }]);
    let mut own = tool("2", "b");
    own["attributes"]
        .as_array_mut()
        .unwrap()
        .push(json!({ "key": "service.version", "value": { "intValue": 9 } }));
    let groups = json!([
        { "resource": resource("1"), "scopeSpans": scoped(&[tool("1", "a"), own]) },
        { "scopeSpans": scoped(&[tool("3", "c")]) },
        { "scopeSpans": scoped(&[with(tool("4", "d"), "traceId", "u".into())]), "resource": resource("2") },
        { "scopeSpans": scoped(&[span("5", "root", &[("session.id", "chat")])]) },
    ]);
    let export = format!("{:#}", json!({ "resourceSpans": groups }));
    let report = Folder::new()
        .pipe(&export, "report --by tool,service.version,session --format json")
        .json();
    let keys = column(&report["groups"], "key");
    assert_eq!(column(&keys, "service.version"), json!(["1", "9", "1", "2"]));
    assert_eq!(column(&keys, "session"), json!(["chat", "chat", "chat", "u"]));
    crate::support::routes::assert_reads_alike(&[export
        .replace("service.version", "service.name")
        .as_bytes()]);
}

#[test]
fn usage_that_is_repeated_up_a_tree_counts_once_in_any_order_of_files() {
    let span = |id: &str, parent: &str, tokens: Option<u64>| {
        let usage = tokens.map(
            |tokens| json!({ "key": "gen_ai.usage.input_tokens", "value": { "intValue": tokens } }),
        );
        let span = json!({ "traceId": "t", "spanId": id, "parentSpanId": parent, "startTimeUnixNano": "1", "attributes": Vec::from_iter(usage) });
        json!({ "resourceSpans": [{ "scopeSpans": [{ "spans": [span] }] }] }).to_string()
    };
    let folder = crate::support::Folder::with(&[
        ("top", &span("top", "", Some(30))),
        ("middle", &span("middle", "top", None)),
        ("leaves", &(span("a", "middle", Some(10)) + &span("b", "middle", Some(20)))),
    ]);
    for files in
        ["top middle leaves", "leaves middle top", "middle leaves top", "top leaves middle"]
    {
        let model = folder
            .pipe(crate::support::event(""), &format!("report - {files} --format json"))
            .json()["models"][0]
            .take();
        assert_eq!((&model["turns"], &model["input_tokens"]), (&json!(2), &json!(30)), "{files}");
    }
}
