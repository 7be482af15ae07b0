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

    #[test]
    fn a_record_is_damaged_exactly_when_it_is_not_json(value in traces::mutated(traces::ignored())) {
        let value = String::from_utf8_lossy(&value).replace('\n', " ");
        let log = log("0", &value);
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(log.lines().nth(1).unwrap()).is_ok();
        prop_assert_eq!(read(&[&log]).1.skipped_records, u64::from(!is_json));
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
