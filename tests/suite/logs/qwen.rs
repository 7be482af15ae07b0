//! Qwen Code, beyond what it has in common with the other agents.

use serde_json::json;

use super::{agents, read};
use crate::support::{column, lines, with};

#[test]
fn a_fork_that_sorts_first_leaves_its_parent_the_calls() {
    let copy = |record| {
        with(with(record, "sessionId", "fork"), "forkedFrom", json!({ "sessionId": "qwen" }))
    };
    let fork = lines(agents::qwen().into_iter().map(copy));
    assert_eq!(column(&read(&[&fork, &lines(agents::qwen())]).0, "session"), json!(["qwen"]));
}
