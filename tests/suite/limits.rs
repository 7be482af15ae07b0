//! Each limit, at its value and just past it.

use std::io::{self, Read};

use agenttrace::{ErrorKind, Event, Fold, Input, Status, summarize};

use crate::support::routes::strict;
use crate::support::{document, event, lines};

const KIB_64: usize = 64 << 10;

#[track_caller]
fn assert_limit(limit: usize, cause: &str, members: impl Fn(usize) -> String) {
    let trace = |size| document(&[event(""), event(&members(size)), event("")]);
    assert_eq!(strict(trace(limit)).summary()["totals"]["total_events"], 3);
    let error = strict(trace(limit + 1)).result.unwrap_err();
    assert!(error.starts_with(cause) && error.contains("line 1, byte"), "{error}");
}

#[test]
fn tokens_that_are_read_may_have_64_kib() {
    assert_limit(KIB_64, "a tool name is longer", |len| format!(r#""tool":"{}""#, "x".repeat(len)));
    assert_limit(KIB_64, "a key is longer", |len| format!(r#""{}":0"#, "x".repeat(len)));
    assert_limit(KIB_64, "a key is longer", |len| format!(r#""{}":0"#, r"\u0078".repeat(len)));
    assert_limit(KIB_64, "a number is longer", |len| {
        format!(r#""input_tokens":1.{}"#, "0".repeat(len - 2))
    });
}

#[test]
fn a_message_may_have_16_mib() {
    assert_limit(16 << 20, "an error message is longer", |len| {
        format!(r#""error":"{}""#, "x".repeat(len))
    });
}

#[test]
fn nesting_may_have_1000_levels() {
    assert_limit(1000, "nesting is deeper", |depth| {
        format!(r#""x":{}{}"#, "[".repeat(depth - 3), "]".repeat(depth - 3))
    });
}

#[test]
fn what_is_ignored_has_no_limit() {
    let long = "1".repeat(5 << 20);
    let ignored = event(&format!(r#""x":{{"{long}":{long}}}"#));
    let trace = format!(
        r#"{{"tool":"{long}","duration_ms":{long},"events":[{0},{ignored},{0}]}}"#,
        event("")
    );
    assert_eq!(strict(trace).summary()["totals"]["total_events"], 3);
}

#[test]
fn numbers_are_exact_to_2_to_the_63_and_totals_to_2_to_the_64() {
    let tokens = |count: u64| event(&format!(r#""output_tokens":{count}"#));
    let max = i64::MAX as u64;
    assert_eq!(
        strict(lines([max, max, 1].map(tokens))).summary()["totals"]["total_output_tokens"],
        u64::MAX
    );
    let error = strict(lines([max, max, 2].map(tokens)) + "{oops").result.unwrap_err();
    assert_eq!(error, "total_output_tokens passes the limit of 2^64 - 1 (18446744073709551615)");
    assert!(strict(tokens(max + 1)).result.unwrap_err().contains("within the limit of 2^63 - 1"));
    let late = event(&format!(r#""started_at_ms":{max},"duration_ms":{max}"#));
    assert_eq!(strict(lines([event(""), late])).summary()["totals"]["wall_clock_ms"], 2 * max - 1);
}

#[test]
fn an_endless_token_is_refused_without_reading_it_all() {
    for (opening, byte) in [
        (r#"{"tool":""#, b'x'),
        (r#"[{"error":""#, b'x'),
        (r#"{""#, b'x'),
        (r#"[{"duration_ms":"#, b'1'),
        (r#"{"x":"#, b'['),
    ] {
        // A first object's `tool` may yet turn out to be a document's ignored field.
        let before = if opening.starts_with(r#"{"tool"#) { event("") } else { String::new() };
        let endless = before.as_bytes().chain(opening.as_bytes()).chain(io::repeat(byte));
        assert_eq!(
            summarize(Input::reader("t", endless)).unwrap_err().kind(),
            ErrorKind::Limit,
            "{opening}"
        );
    }
}

#[test]
fn recorded_events_follow_the_same_rules() {
    let mut fold = Fold::new();
    let error = fold.record(&Event::new("", 0, 0, Status::Ok)).unwrap_err();
    assert_eq!(error.to_string(), "events[0].tool must be a non-empty string");
    assert!(fold.record(&Event::new("a", u64::MAX, 0, Status::Ok)).is_err());
    fold.record(&Event::new("a", 5, 7, Status::Error)).unwrap();
    let totals = fold.into_summary().unwrap().totals();
    assert_eq!((totals.total_events, totals.total_errors, totals.wall_clock_ms), (1, 1, 7));
}
