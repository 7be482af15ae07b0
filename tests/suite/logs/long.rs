//! Runs, records and tables that are long or odd.

use super::claude_code::{result, tool_use};
use crate::support::{Folder, lines};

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
