//! The reader of logs' JSON, against serde_json.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{claude_code, read};
use crate::support::{lines, seeded, traces};

/// A call whose result has this `content`, and one more member that is ignored.
fn log(content: &str, ignored: &str) -> String {
    let result = claude_code::result(2, "a", json!("@"), true).to_string();
    let result = result.replace(r#""@""#, &format!(r#"{content},"x":{ignored}"#));
    lines([claude_code::tool_use(1, "m", "a", "Read", 1).to_string(), result])
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_text_has_the_same_characters_and_size(pieces in proptest::collection::vec(traces::text(), 1..20)) {
        let content = pieces.iter().map(|piece| &piece[1..piece.len() - 1]).collect::<Vec<_>>().join(" ");
        let content = format!("\"{}\"", content.replace(r"\ud83d", "").replace(r"\uDE00", "").replace(r"\ude00", r"\ud83d\ude00"));
        let expected: String = serde_json::from_str(&content).unwrap();
        let (events, _) = read(&[&log(&content, "0")]);
        prop_assert_eq!(&events[0]["context_bytes"], 22 + expected.len());
        prop_assert_eq!(&events[0]["error"], &expected);
    }

    /// A value that is skipped needs only closed strings and balanced brackets.
    #[test]
    fn json_is_never_damage_and_an_open_string_or_bracket_always_is(value in traces::mutated(traces::ignored())) {
        let value = String::from_utf8_lossy(&value).replace('\n', " ");
        let log = log("0", &value);
        let line = log.lines().nth(1).unwrap();
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(line).is_ok();
        let skipped = read(&[&log]).1.skipped_records;
        prop_assert!(!is_json || skipped == 0);
        prop_assert!(is_closed(line) || skipped > 0);
    }
}

fn is_closed(line: &str) -> bool {
    let (mut in_string, mut is_escaped, mut open) = (false, false, [0; 2]);
    for byte in line.bytes() {
        match byte {
            b'"' if !is_escaped => in_string = !in_string,
            b'{' | b'[' if !in_string => open[usize::from(byte == b'[')] += 1,
            b'}' | b']' if !in_string => open[usize::from(byte == b']')] -= 1,
            _ => {}
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    !in_string && open == [0; 2]
}

#[test]
fn a_value_that_is_read_must_be_json() {
    let call = claude_code::tool_use(1, "m", "a", "Read", 77).to_string();
    for (right, wrong) in
        [(":77", ":7x7"), (":77", ":"), (r#""Read""#, r#""Read"x"#), (r#""name":"#, "name:")]
    {
        let (_, coverage) = read(&[&lines([&call, &call.replace(right, wrong)])]);
        assert_eq!(coverage.skipped_records, 1, "{wrong}");
    }
}

#[test]
fn deep_values_close_with_the_right_brackets() {
    let nested = |value: Value, level: usize| {
        if level % 7 < 3 { json!([value, 0]) } else { json!({ "a": value, "b": 0 }) }
    };
    let deep = (0..200).fold(json!(0), nested).to_string();
    assert_eq!(read(&[&log("0", &deep)]).1.skipped_records, 0);
    for (at, _) in deep.match_indices(']') {
        assert_eq!(
            read(&[&log("0", &format!("{}}}{}", &deep[..at], &deep[at + 1..]))]).1.skipped_records,
            1
        );
    }
}

/// Writes every character of every string and key as an escape.
pub fn escaped(value: &serde_json::Value) -> String {
    let string = |text: &str| {
        format!(
            "\"{}\"",
            text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect::<String>()
        )
    };
    match value {
        serde_json::Value::String(text) => string(text),
        serde_json::Value::Array(items) => {
            format!("[{}]", items.iter().map(escaped).collect::<Vec<_>>().join(","))
        }
        serde_json::Value::Object(members) => {
            let members =
                members.iter().map(|(key, value)| format!("{}:{}", string(key), escaped(value)));
            format!("{{{}}}", members.collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    }
}

#[test]
fn any_legal_escaping_gives_the_same_events() {
    for (format, log) in super::all_logs() {
        let as_go_and_php = log.replace('<', r"\u003c").replace('>', r"\u003e").replace('/', r"\/");
        let wholly = crate::support::lines(log.lines().map(|line| escaped(&line.parse().unwrap())));
        for other in [as_go_and_php, wholly] {
            assert_eq!(super::read(&[&other]).0, super::read(&[&log]).0, "{format}: {other}");
        }
    }
}

/// Writes every whole number with a fraction, as a data frame does.
pub fn with_fractions(value: &serde_json::Value) -> String {
    match value {
        serde_json::Value::Number(number) if !number.is_f64() => format!("{number}.0"),
        serde_json::Value::Array(items) => {
            format!("[{}]", items.iter().map(with_fractions).collect::<Vec<_>>().join(","))
        }
        serde_json::Value::Object(members) => {
            let members =
                members.iter().map(|(key, value)| format!("{key:?}:{}", with_fractions(value)));
            format!("{{{}}}", members.collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    }
}

#[test]
fn whole_numbers_may_have_fractions() {
    for (format, log) in super::all_logs() {
        let other =
            crate::support::lines(log.lines().map(|line| with_fractions(&line.parse().unwrap())));
        let [events, expected] = [&other, &log].map(|log| super::read(&[log]).0);
        for key in ["tool", "error", "started_at_ms", "duration_ms", "input_tokens"] {
            assert_eq!(
                crate::support::column(&events, key),
                crate::support::column(&expected, key),
                "{format}: {key}"
            );
        }
    }
}
