//! The input rules and the summary. Each case runs by every route, and through the MCP server.

use serde_json::{Value, json};

use crate::support::client::Client;
use crate::support::routes::{assert_reads_alike, strict};
use crate::support::{Folder, agenttrace, call, column, document, event, in_project, lines};

const NO_EVENTS: &str = "events must be a non-empty array";

/// The summary, or the error without its place, of a document on one line.
fn outcome(document: &str) -> Result<Value, String> {
    let outcome = strict(document);
    let result = match &outcome.result {
        Ok(_) => Ok(outcome.summary()),
        Err(error) => {
            Err(error.rsplit_once(" (t, ").map_or(&**error, |(cause, _)| cause).to_owned())
        }
    };
    let through_mcp =
        Client::initialized(agenttrace().arg("mcp")).call("summarize_trace", document);
    assert_eq!(through_mcp, result, "through MCP");
    result
}

/// The event comes third, where the scanner has learned a layout.
fn as_third(event: String) -> Result<Value, String> {
    outcome(&document(&[self::event(""), self::event(""), event, self::event("")]))
}

#[test]
fn the_worked_example_is_printed_byte_for_byte() {
    let expected = r#"{
  "tools": [
    {
      "tool": "search",
      "calls": 2,
      "errors": 0,
      "error_rate": 0,
      "total_duration_ms": 210,
      "avg_duration_ms": 105,
      "max_duration_ms": 120,
      "input_tokens": 580,
      "output_tokens": 144
    },
    {
      "tool": "fetch",
      "calls": 1,
      "errors": 1,
      "error_rate": 1,
      "total_duration_ms": 450,
      "avg_duration_ms": 450,
      "max_duration_ms": 450,
      "input_tokens": 120,
      "output_tokens": 0
    }
  ],
  "errors": [
    {
      "index": 1,
      "tool": "fetch",
      "error": "connection timed out"
    }
  ],
  "totals": {
    "total_events": 3,
    "distinct_tools": 2,
    "total_errors": 1,
    "overall_error_rate": 0.3333,
    "total_duration_ms": 660,
    "wall_clock_ms": 690,
    "total_input_tokens": 700,
    "total_output_tokens": 144
  }
}
"#;
    let trace = std::fs::read_to_string(in_project("examples/trace.json")).unwrap();
    assert_eq!(strict(&trace).result.unwrap(), expected);
    assert_eq!(
        outcome(&trace.replace(['\r', '\n'], "")),
        Ok(serde_json::from_str(expected).unwrap())
    );
}

#[test]
fn halves_round_up() {
    let events: Vec<_> = (0..32)
        .map(|index| call("a", 0, 100 + index % 2, (index == 0).then_some("x")).to_string())
        .collect();
    let tool = &outcome(&document(&events)).unwrap()["tools"][0];
    assert_eq!(
        (tool["error_rate"].to_string(), &tool["avg_duration_ms"]),
        ("0.0313".into(), &json!(101))
    );
}

#[test]
fn only_failed_calls_are_listed_with_the_message_that_they_had() {
    let members =
        [r#""status":"error""#, r#""error":"unlisted""#, r#""status":"error","error":"""#];
    let errors = &outcome(&document(&members.map(event))).unwrap()["errors"];
    assert_eq!(
        errors,
        &json!([{ "index": 0, "tool": "a", "error": null }, { "index": 2, "tool": "a", "error": "" }])
    );
}

#[test]
fn each_broken_rule_has_its_message() {
    let integer = "must be a non-negative integer";
    for (members, message) in [
        (r#""tool":"""#, "tool must be a non-empty string".to_owned()),
        (r#""tool":7"#, "tool must be a non-empty string".to_owned()),
        (r#""started_at_ms":-1"#, format!("started_at_ms {integer}")),
        (r#""duration_ms":1.5"#, format!("duration_ms {integer}")),
        (r#""duration_ms":"1""#, format!("duration_ms {integer}")),
        (r#""status":"OK""#, r#"status must be "ok" or "error""#.to_owned()),
        (r#""error":null"#, "error must be a string".to_owned()),
        (r#""input_tokens":null"#, format!("input_tokens {integer}")),
        (r#""output_tokens":1e-1"#, format!("output_tokens {integer}")),
        (
            r#""output_tokens":[],"status":1,"tool":null"#,
            "tool must be a non-empty string".to_owned(),
        ),
    ] {
        assert_eq!(as_third(event(members)), Err(format!("events[2].{message}")));
    }
    assert_eq!(as_third("[]".into()), Err("events[2] must be an object".into()));
    assert_eq!(as_third("{}".into()), Err("events[2].tool must be a non-empty string".into()));
    assert_eq!(
        as_third(r#"{"tool":"a"}"#.into()),
        Err(format!("events[2].started_at_ms {integer}"))
    );
}

#[test]
fn the_list_must_be_one_non_empty_array() {
    for document in [r#"{"events":[]}"#, r#"{"events":{}}"#, r#"{"events":null}"#] {
        assert_eq!(outcome(document), Err(NO_EVENTS.into()));
    }
    let repeated = format!(r#"{{"events":[{0}],"\u0065vents":[{0}]}}"#, event(""));
    assert_eq!(outcome(&repeated), Err(r#"the key "events" is repeated"#.into()));
    for unknown in ["", " \n", "{}", r#"{"calls":[]}"#, "7"] {
        let error = strict(unknown).result.unwrap_err();
        assert!(error.starts_with(NO_EVENTS), "{error}");
    }
}

#[test]
fn json_is_read_as_javascript_reads_it() {
    for (spelling, value) in [
        ("1.0", 1),
        ("1e3", 1000),
        ("-0", 0),
        ("12.5E+1", 125),
        ("0e999999999999", 0),
        ("9007199254740993", (1_u64 << 53) + 1),
    ] {
        let summary = as_third(event(&format!(r#""input_tokens":{spelling}"#))).unwrap();
        assert_eq!(summary["totals"]["total_input_tokens"], value, "{spelling}");
    }
    let summary = as_third(event(
        r#""tool":7,"\u0074ool":"\ud83d \ud83d\ude00 \\ud83d","x":["\udc00",1e400]"#,
    ))
    .unwrap();
    assert_eq!(column(&summary["tools"], "tool"), json!(["a", "\u{FFFD} 😀 \\ud83d"]));
}

#[test]
fn a_wrong_hint_is_ignored() {
    let long =
        format!(r#""subtool":"{}","context_bytes":1{}"#, "x".repeat(70_000), "0".repeat(70_000));
    for hints in [r#""subtool":7,"context_bytes":-1,"spent_on":{}"#, &long] {
        assert_eq!(as_third(event(hints)), as_third(event("")));
    }
}

#[test]
fn a_subtool_is_read_after_events_that_have_none() {
    let subtools = ["null", r#""git""#, "7", r#""ls""#];
    let trace =
        lines(subtools.map(|it| event(&format!(r#""subtool":{it}"#))).iter().cycle().take(8));
    let events = Folder::new().pipe(trace, "events -").ok();
    let events: Value = events.lines().map(|line| line.parse::<Value>().unwrap()).collect();
    assert_eq!(
        column(&events, "subtool"),
        json!([null, "git", null, "ls", null, "git", null, "ls"])
    );
}

/// The scanner learns from the first events how the next are written.
#[test]
fn the_type_of_one_value_does_not_change_how_the_next_is_read() {
    let keys = "error input_tokens subtool context_bytes carried_tokens spent_on work_ms stopped_by unknown session";
    let values = ["null", r#""waiting""#, r#" "user""#, "7", r#"["duration_ms"]"#];
    for key in keys.split(' ') {
        for first in values {
            let values = [first, first].into_iter().chain(values);
            let trace = lines(values.map(|value| event(&format!(r#""{key}":{value}"#))));
            assert_reads_alike(&[trace.as_bytes()]);
        }
    }
}

#[test]
fn every_shape_gives_the_same_summary() {
    let events = [call("a", 5, 1, None), call("b", 1, 9, Some("x")), call("a", 7, 3, None)]
        .map(|call| call.to_string());
    let expected = strict(document(&events)).result.unwrap();
    for shape in [
        format!("[{}]", events.join(",")),
        lines(&events),
        events.join(" \r\n\r\n"),
        events.concat(),
        document(&events[..1]) + &document(&[]) + "\n\u{FEFF}" + &document(&events[1..]),
        format!(
            r#"{{"tool":"x","status":[],"events":[{}],"more":[{}]}}"#,
            events.join(","),
            events.join(",")
        ),
    ] {
        assert_eq!(strict(&shape).result.as_ref(), Ok(&expected), "{shape}");
    }
}

#[test]
fn an_error_names_the_first_fault_and_its_place() {
    let good = event("");
    let after_two = |rest: &[u8]| {
        strict([format!("{good}\r\n{good}\r\n").as_bytes(), rest].concat()).result.unwrap_err()
    };
    let at = |cause: &str, line, offset: usize| {
        format!("{cause} (t, line {line}, byte {})", 2 * (good.len() + 2) + offset)
    };
    assert_eq!(after_two(b"  {}\n{]"), at("events[2].tool must be a non-empty string", 3, 2));
    assert_eq!(after_two(b"{\"a\":1,\n}"), at("invalid JSON: trailing comma", 3, 6));
    assert_eq!(
        after_two(b"{\"a\":\r\n NaN}"),
        at("invalid JSON: NaN and Infinity are not numbers", 4, 8)
    );
    assert_eq!(after_two(b"```"), at("invalid JSON: a Markdown code fence is not JSON", 3, 0));
    assert_eq!(
        after_two(b"{'a':1}"),
        at("invalid JSON: strings need straight double quotes", 3, 1)
    );
    assert_eq!(
        after_two(b"{\"a\":\"\xC3\xA9\xE9x\"}"),
        at("invalid UTF-8; save the trace as UTF-8", 3, 8)
    );
    assert_eq!(
        after_two(b"{\"a\":\"\\x\"}"),
        at("invalid JSON: unknown escape; a backslash is written as two", 3, 6)
    );
}

#[test]
fn a_document_cut_anywhere_is_refused() {
    let whole = document(&[event(""), event(r#""x":["\ud83d\ude00é",true,-1.5e3]"#)]);
    for len in 1..whole.len() {
        let error = strict(&whole.as_bytes()[..len]).result.unwrap_err();
        assert!(error.contains("unexpected end of input"), "at {len}: {error}");
    }
}

#[test]
fn names_that_look_alike_stay_apart() {
    let long = "x".repeat(31);
    let names = [
        "a",
        r#"a\""#,
        r#"a\"b"#,
        r"a\u0000",
        &long,
        &format!("{long}y"),
        &format!("{long}z"),
        &format!("{long}yy"),
    ];
    let events: Vec<_> = names
        .iter()
        .cycle()
        .take(32)
        .map(|name| event("").replace(r#""a""#, &format!("\"{name}\"")))
        .collect();
    assert_eq!(
        column(&outcome(&document(&events)).unwrap()["tools"], "calls"),
        json!([4, 4, 4, 4, 4, 4, 4, 4])
    );
}

#[test]
fn a_long_ignored_string_is_checked_to_its_end() {
    use crate::support::routes::strict;
    for unit in ["x", "é", "😀", r"\ud83d\ude00", r#"\\\"a"#] {
        let half = unit.repeat(8500 / unit.len());
        let trace = |fault: &[u8]| {
            let opening = format!(r#"{{"note":"a{half}"#);
            let closing = format!(r#"{half}","events":[{}]}}"#, crate::support::event(""));
            (opening.len(), [opening.as_bytes(), fault, closing.as_bytes()].concat())
        };
        assert_eq!(strict(trace(br"\udc00").1).summary()["totals"]["total_events"], 1);
        for fault in [&b"\n"[..], b"\xE2\x82", b"\x80", br"\q", br"\u12"] {
            let (at, trace) = trace(fault);
            assert!(strict(&trace).result.is_err(), "{unit} {fault:?}");
            assert!(strict(&trace[..at + 1]).result.is_err(), "{unit} {fault:?}");
        }
    }
}
