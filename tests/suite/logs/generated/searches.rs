//! Searches in arguments and results.

use agenttrace::Format;
use serde_json::json;

use super::writers::write;
use super::{Call, formats};
use crate::logs::claude_code::{result, tool_use};
use crate::logs::read_with;
use crate::support::{Folder, lines, request};

fn count(log: &str, filter: (&str, &str)) -> usize {
    let (events, _) =
        read_with(&request(&[filter]).reader(), [log.as_bytes()].into_iter()).unwrap();
    events.as_array().unwrap().len()
}

#[test]
fn a_result_is_searched_decoded_in_every_format_that_has_results() {
    let call =
        |number, text: &str| Call { number, tool: "get", has_failed: false, text: text.to_owned() };
    let calls = [call(1, "one\n\"é\" two"), call(2, "other")];
    // The writers of these three give a success no result.
    for format in formats().filter(|it| ![Format::Otlp, Format::Spans, Format::Jaeger].contains(it))
    {
        let log = lines(write(format, &calls).values());
        assert_eq!(count(&log, ("grep_result", "^\"é\" t")), 1, "{format}");
    }
}

#[test]
fn arguments_are_searched_whole_and_decoded() {
    let mut asks = tool_use(1, "m", "a", "Bash", 1);
    let script = format!("{}\nrm -rf \"tests\"", "x".repeat(10_000));
    asks["message"]["content"][0]["input"] =
        json!({ "command": script, "then": ["git", "push"], "why": "tidy" });
    let log = lines([asks, result(2, "a", json!("gone"), false)]);
    for (pattern, found) in
        [(r#"^rm -rf "tests"$"#, 1), ("^git push$", 1), ("(?i)TIDY", 1), ("gone", 0), ("^tests", 0)]
    {
        assert_eq!(count(&log, ("grep", pattern)), found, "{pattern}");
    }
    Folder::new().pipe(log, "calls --grep (").fails(2, "is no regular expression: unclosed group");
}
