//! The server's protocol and its inline tool, against the real binary.

use serde_json::{Value, json};

use crate::support::client::Client;
use crate::support::{Folder, agenttrace, call, column, document, event};

fn client() -> Client {
    Client::initialized(agenttrace().arg("mcp"))
}

#[test]
fn each_revision_with_a_handshake_is_served() {
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let mut client = Client::start(&mut agenttrace());
        assert_eq!(client.initialize(version)["protocolVersion"], version);
        assert_eq!(
            client.call("summarize_trace", document(&[event("")])).unwrap()["totals"]["total_events"],
            1
        );
        assert_eq!(client.finish(), [] as [Value; 0]);
    }
}

#[test]
fn the_revision_without_a_handshake_is_served() {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "0" },
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let mut client = Client::start(agenttrace().arg("mcp"));
    assert!(client.request("server/discover", json!({ "_meta": meta }))["result"]["capabilities"]["tools"].is_object());
    assert!(client.request("tools/list", json!({ "_meta": meta }))["result"]["ttlMs"].is_u64());
    let arguments = json!({ "events": [call("a", 0, 1, None)] });
    let reply = client.request(
        "tools/call",
        json!({ "arguments": arguments, "name": "summarize_trace", "_meta": meta }),
    );
    assert_eq!(reply["result"]["structuredContent"]["totals"]["total_events"], 1);
    assert_eq!(reply["result"]["resultType"], "complete");
}

#[test]
fn without_allow_there_is_one_read_only_tool() {
    let mut client = client();
    let tools = &client.request("tools/list", json!({}))["result"]["tools"];
    assert_eq!(column(tools, "name"), json!(["summarize_trace"]));
    assert_eq!(
        (&tools[0]["annotations"]["readOnlyHint"], &tools[0]["annotations"]["openWorldHint"]),
        (&json!(true), &json!(false))
    );
    let fields =
        tools[0]["inputSchema"]["properties"]["events"]["items"]["properties"].as_object().unwrap();
    assert_eq!(fields.values().filter(|field| field["description"].is_string()).count(), 8);
    let reply = client.request(
        "tools/call",
        json!({ "name": "summarize_trace_file", "arguments": { "path": "x" } }),
    );
    assert_eq!(reply["error"]["code"], -32602);
}

#[test]
fn the_tool_takes_a_document_and_no_other_shape() {
    let mut client = client();
    for arguments in [
        event(""),
        format!("[{}]", event("")),
        "{}".into(),
        "null".into(),
        r#"{"events":"[]"}"#.into(),
    ] {
        assert_eq!(
            client.call("summarize_trace", arguments),
            Err("events must be a non-empty array".into())
        );
    }
}

#[test]
fn max_errors_may_come_after_the_events() {
    let mut client = client();
    let events = vec![call("a", 0, 1, Some("x")); 3];
    let summary =
        client.call("summarize_trace", json!({ "events": events, "max_errors": 2.0 })).unwrap();
    assert_eq!(
        (column(&summary["errors"], "index"), &summary["totals"]["total_errors"]),
        (json!([0, 1]), &json!(3))
    );
    let refused = client.call("summarize_trace", json!({ "events": events, "max_errors": -1 }));
    assert_eq!(refused, Err("max_errors must be a non-negative integer".into()));
}

#[test]
fn a_fault_before_the_id_still_gets_its_reply() {
    let mut client = client();
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let long = "1".repeat(500_000);
    let huge = event(r#""duration_ms":9223372036854775807"#);
    for (events, cause) in [
        (vec![event(r#""duration_ms":1e400"#)], "events[1].duration_ms must be"),
        (vec![event(&format!(r#""x":{deep}"#))], "nesting is deeper"),
        (vec![event(&format!(r#""tool":"{long}""#))], "a tool name is longer"),
        (vec![event(&format!(r#""{long}":1"#))], "a key is longer"),
        (vec![event(&format!(r#""duration_ms":{long}"#))], "a number is longer"),
        (vec![huge; 3], "total_duration_ms passes"),
        (vec!["7".into(), "{}".into()], "events[1] must be an object"),
    ] {
        let events = [vec![event("")], events, vec![event(""); 20_000]].concat();
        let error = client.call("summarize_trace", document(&events)).unwrap_err();
        assert!(error.starts_with(cause), "{error}");
    }
    client.send(format!(r#"{{"method":"ping","params":{{"_meta":{{"a":{deep},"b":"\ud800","c":1e400}}}},"jsonrpc":"2.0","id":"p"}}"#));
    assert_eq!(client.receive(), json!({ "jsonrpc": "2.0", "id": "p", "result": {} }));
}

#[test]
fn what_is_no_request_gets_an_error_and_ends_nothing() {
    let mut client = client();
    for (line, id, code) in [
        (&b"not json"[..], json!(null), -32700),
        (b"\xFF\xFE", json!(null), -32700),
        (
            br#"{"jsonrpc":"2.0","id":5,"method":"tools/call","params":{"arguments":{"events":[{"#,
            json!(5),
            -32700,
        ),
        (br#"{"jsonrpc":"2.0","id":5,"method":"ping"} and more"#, json!(5), -32700),
        (b"7", json!(null), -32600),
        (br#"{"id":"x","method":"ping"}"#, json!("x"), -32600),
        (br#"{"jsonrpc":"2.0","id":1.5,"method":"ping"}"#, json!(1.5), -32600),
        (br#"{"jsonrpc":"2.0","id":5,"method":"nope"}"#, json!(5), -32601),
        (br#"{"jsonrpc":"2.0","id":5,"method":"tools/call","params":{}}"#, json!(5), -32602),
        (br#"{"jsonrpc":"2.0","id":5,"method":"tools/call","params":7}"#, json!(5), -32602),
    ] {
        client.send(line);
        let reply = client.receive();
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&id, &json!(code)), "{reply}");
    }
    client.send(
        r#"[{"jsonrpc":"2.0","id":8,"method":"ping"},{"jsonrpc":"2.0","id":9,"method":"ping"}]"#,
    );
    assert_eq!(column(&client.receive(), "id"), json!([8, 9]));
    client.send("\r\n{\"jsonrpc\":\"2.0\",\"id\":3,\"result\":{}}\r");
    assert_eq!(client.request("ping", json!({}))["result"], json!({}));
}

#[test]
fn requests_in_flight_at_the_end_are_all_answered() {
    let mut client = client();
    let params =
        json!({ "name": "summarize_trace", "arguments": { "events": [call("a", 0, 1, None)] } });
    // Each id is used twice.
    (0..100).for_each(|request| client.send_request(request / 2, "tools/call", params.clone()));
    assert_eq!(
        client.finish().iter().filter(|reply| reply["result"]["isError"] == false).count(),
        100
    );
}

#[test]
fn without_a_command_a_trace_gets_the_usage() {
    for input in
        ["", "hello\n", &event(r#""id":1,"method":"get""#), &document(&vec![event(""); 10_000])]
    {
        Folder::new().pipe(input, "").fails(2, "agenttrace summarize");
    }
}

fn ping(id: usize) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": "ping" })
}

#[test]
fn a_batch_is_served_in_the_revision_that_has_them() {
    let mut client = Client::start(agenttrace().arg("mcp"));
    client.initialize("2025-03-26");
    let params =
        json!({ "name": "summarize_trace", "arguments": { "events": [call("a", 0, 1, None)] } });
    let summarize =
        json!({ "jsonrpc": "2.0", "id": "s", "method": "tools/call", "params": params });
    let notice = json!({ "jsonrpc": "2.0", "method": "notifications/roots/list_changed" });
    client.send(json!([notice]).to_string());
    client.send(json!([ping(1), notice, summarize, 7]).to_string());
    let replies = client.receive().as_array().unwrap().clone();
    let reply = |id: Value| replies.iter().find(|reply| reply["id"] == id).unwrap();
    assert_eq!((replies.len(), &reply(json!(1))["result"]), (3, &json!({})));
    assert_eq!(reply(json!("s"))["result"]["structuredContent"]["totals"]["total_events"], 1);
    assert_eq!(reply(Value::Null)["error"]["code"], -32600);

    let mut send_pings = |count| {
        client.send((0..count).map(ping).collect::<Value>().to_string());
        client.receive()
    };
    assert_eq!(send_pings(100).as_array().unwrap().len(), 100);
    for count in [0, 101, 5000] {
        assert_eq!(send_pings(count)["error"]["message"], "a batch must have 1 to 100 messages");
    }
}

#[test]
fn an_unreadable_id_is_null_or_absent_as_the_revision_has_it() {
    for (version, id) in [
        ("2025-03-26", Some(&Value::Null)),
        ("2025-06-18", Some(&Value::Null)),
        ("2025-11-25", None),
    ] {
        let mut client = Client::start(agenttrace().arg("mcp"));
        client.initialize(version);
        client.send("not json");
        assert_eq!(client.receive().get("id"), id, "{version}");
    }
}

#[test]
fn a_client_may_write_every_request_before_it_reads() {
    use std::io::Write;
    use std::process::Stdio;

    let mut server =
        agenttrace().arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let client = json!({ "name": "test", "version": "0" });
    let params =
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
    let opening = json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params });
    let requests = crate::support::lines([opening].into_iter().chain((1..20_000).map(ping)));
    server.stdin.take().unwrap().write_all(requests.as_bytes()).unwrap();
    let output = server.wait_with_output().unwrap();
    let replies = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let mut ids: Vec<_> = replies.map(|reply| reply.unwrap()["id"].as_u64().unwrap()).collect();
    ids.sort_unstable();
    assert!(ids.into_iter().eq(0..20_000));
}
