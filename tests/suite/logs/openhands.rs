//! OpenHands' events.

use serde_json::{Value, json};

use super::{agents, at, read};
use crate::support::{column, lines};

pub fn events() -> Vec<Value> {
    let response = json!({ "id": "r", "model": "m", "usage": { "prompt_tokens": 10, "completion_tokens": 2 } });
    let metadata = json!({ "function_name": "execute_bash", "model_response": response });
    let runs = |id: u64| json!({ "id": id, "timestamp": at(1), "source": "agent", "action": "run", "args": { "command": "make" }, "tool_call_metadata": metadata });
    let ran = |id: u64, cause: u64, code: i64| json!({ "id": id, "timestamp": at(id), "source": "agent", "observation": "run", "cause": cause, "content": "no", "extras": { "metadata": { "exit_code": code } } });
    let total =
        json!({ "accumulated_token_usage": { "prompt_tokens": 25, "completion_tokens": 3 } });
    vec![
        json!({ "id": 0, "source": "user", "action": "recall", "args": {} }),
        json!({ "id": 1, "source": "environment", "observation": "recall", "cause": 0, "content": "" }),
        runs(2),
        runs(3),
        ran(4, 3, -1),
        ran(5, 2, 2),
        json!({ "id": 6, "source": "agent", "action": "finish", "llm_metrics": total }),
    ]
}

#[test]
fn events_may_be_lines_an_array_or_a_list_of_a_run() {
    let events = events();
    for log in [
        events.clone(),
        vec![json!(events)],
        vec![json!({ "history": events })],
        vec![json!({ "trajectory": events })],
    ] {
        let (found, coverage) = read(&[&lines(&log)]);
        let fields =
            ["error", "duration_ms", "subtool", "input_tokens"].map(|key| column(&found, key));
        assert_eq!(
            json!(fields),
            json!([["Exit code 2\nno", null], [4000, 3000], ["make", "make"], [5, 5]])
        );
        assert_eq!((agents::counts(&[&log]), coverage.unmatched_results), ([2, 0, 25, 3], 0));
    }
}

#[test]
fn an_older_observation_follows_its_action() {
    let pair = |action: &str, observation: &str| json!([{ "action": action, "args": {}, "message": "" }, { "observation": observation, "content": "no", "message": "" }]);
    let run = json!({ "history": [pair("message", "null"), pair("think", "think"), pair("read", "error")], "report": { "resolved": true } });
    let (events, coverage) = read(&[&run.to_string()]);
    let fields = ["tool", "status", "outcome"].map(|key| column(&events, key));
    assert_eq!(
        (json!(fields), coverage.unmatched_results),
        (json!([["think", "read"], ["ok", "error"], ["true", "true"]]), 0)
    );
}

#[test]
fn the_events_of_the_sdk_pair_by_the_id_of_the_call() {
    let event = |kind: &str, call: &str, observation: Value| json!({ "id": format!("{kind}{call}"), "source": "agent", "kind": kind, "tool_name": "terminal", "tool_call_id": call, "observation": observation });
    let log = lines([
        event("ActionEvent", "a", json!(null)),
        event("ActionEvent", "b", json!(null)),
        event("UserRejectObservation", "b", json!(null)),
        event("ObservationEvent", "a", json!({ "content": [{ "text": "no" }], "exit_code": 1 })),
        event("ObservationEvent", "c", json!({})),
    ]);
    let (events, coverage) = read(&[&log]);
    assert_eq!(
        json!([events[0]["error"], events[1]["stopped_by"], coverage.unmatched_results]),
        json!(["Exit code 1\nno", "user", 1])
    );
}
