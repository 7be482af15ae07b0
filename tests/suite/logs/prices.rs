//! `--prices`.

use serde_json::{Value, json};

use super::claude_code::{record, sample};
use crate::support::{Folder, column, lines, with};

fn turn(id: &str, model: &str, read: u64) -> Value {
    let usage = json!({
        "input_tokens": 1000, "cache_read_input_tokens": read, "cache_creation_input_tokens": 300,
        "cache_creation": { "ephemeral_1h_input_tokens": 100 }, "output_tokens": 10,
    });
    with(
        record("assistant", 0, json!({ "id": id, "model": model, "usage": usage })),
        "sessionId",
        id,
    )
}

#[test]
fn turns_are_priced_by_kind_and_size_and_never_at_zero() {
    let prices = json!({
        "sample_spec": { "input_cost_per_token": "dollars" },
        "anthropic/large": {
            "input_cost_per_token": 1e-3, "output_cost_per_token": 1e-2, "cache_read_input_token_cost": 1e-5,
            "cache_creation_input_token_cost": 2e-3, "cache_creation_input_token_cost_above_1hr": 4e-3,
            "output_cost_per_token_above_200k_tokens": 1e-1,
        },
        "plain": { "input_cost_per_token": 1e-3, "output_cost_per_token": 0 },
    });
    let turns =
        [turn("a", "large", 1000), turn("b", "large", 300_000), turn("c", "relay/plain", 200)];
    let log = lines(turns) + &lines(sample());
    let folder = Folder::with(&[("t", &log), ("prices", &format!("\u{FEFF}{prices}"))]);
    folder.run("snapshot t --by session -o t.snap").ok();
    for input in ["t", "t.snap"] {
        let ran = folder.run(&format!("report {input} --prices prices --by session --format json"));
        assert!(ran.stderr.contains("there is no price for (unknown)"), "{}", ran.stderr);
        let report = ran.json();
        assert_eq!(column(&report["models"], "cost_usd"), json!([7.71, 1.5, null]));
        assert_eq!(column(&report["groups"], "cost_usd"), json!([null, 1.91, 5.8, 1.5]));
        assert_eq!(
            (report.get("cost_usd"), &report["unpriced_models"]),
            (Some(&json!(null)), &json!([null]))
        );
    }
    assert!(folder.run("report t --prices prices").ok().contains("at least $9.21"));
    folder.run("report t --prices prices --fail-if cost_usd>99").fails(1, "no price for");
    for (gate, status) in
        [("cost_usd>1.5", 0), ("cost_usd>1.49", 3), ("model_input_tokens>1499", 3)]
    {
        let ran =
            folder.run(&format!("report t --prices prices --where session=c --fail-if {gate}"));
        assert_eq!(ran.status, status, "{gate}");
    }
    folder.write("prices", r#"{"m":{"input_cost_per_token":"1"}}"#);
    folder.run("report t --prices prices").fails(1, r#"input_cost_per_token of "m" must be"#);
    folder.run("report t --prices t").fails(1, "invalid prices");
}
