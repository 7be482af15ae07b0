//! Runs, records and tables that are long or odd.

use serde_json::json;

use super::claude_code::{result, tool_use};
use super::read;
use super::runs::{answers, asks};
use crate::support::{Folder, column, lines};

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
