//! What calls cost on later turns.

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::claude_code::{record, result};
use super::read;
use crate::support::{Folder, column, lines, seeded, with};

/// A turn with this input, whose calls each add this many bytes.
fn turn(number: usize, input: u64, sizes: &[usize]) -> Vec<Value> {
    let id = |call| format!("toolu_{number:08}_call{call}x");
    let blocks = (0..sizes.len())
        .map(|call| json!({ "type": "tool_use", "id": id(call), "name": "Read", "input": 0 }));
    let usage = json!({ "input_tokens": input, "output_tokens": 1 });
    let message = json!({ "id": format!("m{number}"), "content": blocks.collect::<Vec<_>>(), "usage": usage });
    let results = sizes
        .iter()
        .enumerate()
        .map(|(call, size)| result(1, &id(call), json!("x".repeat(size - 1)), false));
    [record("assistant", 0, message)].into_iter().chain(results).collect()
}

fn compaction() -> Vec<Value> {
    vec![with(record("system", 0, Value::Null), "subtype", "compact_boundary")]
}

fn report(files: &[Vec<Value>]) -> Value {
    let folder = Folder::new();
    (0..)
        .zip(files)
        .for_each(|(name, file)| drop(folder.write(&format!("{name}.jsonl"), lines(file))));
    folder.run("report . --format json").json()
}

#[test]
fn each_turn_charges_every_layer() {
    let log = [
        turn(0, 1000, &[300, 100]),
        // A rise of 200 is split 150 to 50.
        turn(1, 1200, &[10]),
        // A rise of 100 gives the call its 10 bytes, and 90 to the conversation.
        turn(2, 1300, &[]),
        // A small fall takes those, and 20 of the 50.
        turn(3, 1180, &[500]),
        compaction(),
        turn(4, 1100, &[]),
        turn(5, 400, &[]),
    ]
    .concat();
    assert_eq!(column(&read(&[&lines(&log)]).0, "carried_tokens"), json!([450, 130, 10, 0]));
    let context = json!({ "start_tokens": 5400, "conversation_tokens": 190, "call_tokens": 590, "other_tokens": 0 });
    assert_eq!(report(&[log])["context"], context);
}

#[test]
fn a_copied_call_is_part_of_the_start_and_a_subagent_has_its_own_stack() {
    let first = [turn(0, 1000, &[100]), turn(1, 1100, &[])].concat();
    let subagent =
        turn(7, 50, &[5]).into_iter().map(|record| with(record, "agentId", "helper")).collect();
    let later =
        turn(2, 1130, &[]).into_iter().map(|record| with(record, "timestamp", super::at(9)));
    let resumed = [first.clone(), subagent, later.collect()].concat();
    let resumed = resumed.into_iter().map(|record| with(record, "sessionId", "next")).collect();
    let context = json!({ "start_tokens": 3150, "conversation_tokens": 30, "call_tokens": 100, "other_tokens": 0 });
    assert_eq!(report(&[first, resumed])["context"], context);
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn the_parts_add_up_to_the_models_input(
        steps in vec((0..3000_u64, vec(1..400_usize, 0..4), 0..12_u8), 1..25),
        copied in any::<proptest::sample::Index>(),
    ) {
        let mut input = 0;
        let turns = steps.iter().enumerate().map(|(number, (change, sizes, kind))| {
            input = match kind { 0 => *change, 1 => input - input.min(change / 9), _ => input + change / 3 };
            let mut records = turn(number, input, sizes);
            match kind {
                2 => records.extend(compaction()),
                3 if !sizes.is_empty() => drop(records.pop()),
                4 => records.iter_mut().for_each(|record| record["agentId"] = "helper".into()),
                _ => {}
            }
            records
        });
        let turns: Vec<_> = turns.chain([turn(99, 1, &[1])]).collect();
        let report = report(&[turns[..copied.index(turns.len())].concat(), turns.concat()]);
        let parts: u64 = report["context"].as_object().unwrap().values().map(|part| part.as_u64().unwrap()).sum();
        prop_assert_eq!(&json!(parts), &report["models"][0]["input_tokens"]);
        prop_assert_eq!(&report["context"]["call_tokens"], &report["all_calls"]["carried_tokens"]);
    }
}
