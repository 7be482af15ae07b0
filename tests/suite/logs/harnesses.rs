//! A run's reward, error, task, model and totals are those that its harness would report.

use serde_json::{Value, json};

use super::dollars::MODEL;
use super::runs::{answers, asks};
use super::whole_runs::{figures, report};
use crate::support::{Folder, lines, with};

/// A step of ATIF with one call.
pub fn step(metrics: Value) -> Value {
    let call = json!({ "tool_call_id": "c", "function_name": "get", "arguments": {} });
    json!({ "source": "agent", "tool_calls": [call], "observation": { "results": [{ "content": "x" }] }, "metrics": metrics })
}

pub fn trajectory(session: &str, model: &str, steps: &[Value]) -> Value {
    json!({ "schema_version": "ATIF-v1.7", "session_id": session, "agent": { "model_name": model }, "steps": steps })
}

fn step_of(input: u64) -> Value {
    step(json!({ "prompt_tokens": input, "completion_tokens": input / 10 }))
}

/// Writes a trial's result, with the members of `more`.
fn write_result(job: &Folder, trial: &str, more: Value) {
    let mut result = json!({ "task_name": trial, "trial_name": trial, "agent_info": { "name": "a", "model_info": { "name": MODEL } } });
    result.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    job.write(&format!("job/{trial}/result.json"), result.to_string());
}

/// Writes a trajectory of one step. `place` is the folder of a trial, or of one of its steps.
fn write_log(job: &Folder, place: &str, model: &str, input: u64) {
    let log = trajectory(place, model, &[step_of(input)]);
    job.write(&format!("job/{place}/agent/trajectory.json"), log.to_string());
}

fn rewarded(reward: u64) -> Value {
    json!({ "verifier_result": { "rewards": { "reward": reward } } })
}

fn raised(result: Value) -> Value {
    with(
        result,
        "exception_info",
        json!({ "exception_type": "Timeout", "exception_message": "too slow" }),
    )
}

/// Some columns of each run in `input`, in the order of the input.
fn runs_in(folder: &Folder, input: &str, keys: &str) -> Value {
    let runs = folder.run(&format!("runs {input} --sort order --format json")).json();
    runs["runs"].as_array().unwrap().iter().map(|run| figures(run, keys)).collect()
}

fn runs(log: &[Value], keys: &str) -> Value {
    runs_in(&Folder::with(&[("t", &lines(log))]), "t", keys)
}

#[test]
fn a_trial_has_the_totals_of_its_result_and_its_steps_are_part_of_them() {
    let totals =
        json!({ "n_input_tokens": 30_000, "n_cache_tokens": 10_000, "n_output_tokens": 3000 });
    for logged in [None, Some(5000)] {
        let job = Folder::new();
        write_result(&job, "a", json!({ "agent_result": totals }));
        job.write("job/a/agent/notes.txt", "");
        if let Some(input) = logged {
            write_log(&job, "a", MODEL, input);
        }
        // The fresh input costs $0.06, the cached $0.003 and the output $0.045.
        let found = runs_in(&job, "job", "input_tokens output_tokens cost_usd");
        assert_eq!(found, json!([[30_000, 3000, 0.108]]), "{logged:?}");
    }
}

#[test]
fn a_trial_of_several_steps_is_one_run_that_fails_with_any_of_them() {
    let used = |input: u64| json!({ "agent_result": { "n_input_tokens": input, "n_output_tokens": input / 10 } });
    for (last, error) in [(used(500), json!(null)), (raised(used(500)), json!("Timeout: too slow"))]
    {
        let job = Folder::new();
        write_result(&job, "a", with(rewarded(1), "step_results", json!([used(200), last])));
        write_log(&job, "a/steps/one", MODEL, 200);
        write_log(&job, "a/steps/two", MODEL, 500);
        let found = runs_in(&job, "job", "task reward calls input_tokens error");
        assert_eq!(found, json!([["a", 1, 2, 700, error]]));
    }
}

#[test]
fn a_reward_that_harbor_calls_invalid_is_left_out_of_the_solve_rate() {
    let job = Folder::new();
    let invalid = with(raised(rewarded(0)), "reward_valid", false);
    for (trial, result) in [("a", rewarded(1)), ("b", raised(rewarded(0))), ("c", invalid)] {
        write_result(&job, trial, result);
        write_log(&job, trial, MODEL, 100);
    }
    let found = figures(&report(&job, "job")["runs"], "count failed solved solve_rate mean_reward");
    assert_eq!(found, json!([3, 2, 1, 0.5, 0.5]));
}

#[test]
fn a_trial_that_crashed_before_its_trajectory_has_the_same_name_for_its_model() {
    let job = Folder::new();
    let names = json!({ "config": { "agent": { "model_name": "lab/m" } }, "agent_info": { "model_info": { "name": "m", "provider": "lab" } } });
    write_result(&job, "a", names.clone());
    write_log(&job, "a", "lab/m", 100);
    write_result(&job, "b", raised(names));
    assert_eq!(runs_in(&job, "job", "model"), json!([["lab/m"], ["lab/m"]]));
}

#[test]
fn an_unfinished_trial_is_a_run_but_no_part_of_the_error_rate() {
    let job = Folder::new();
    for trial in ["a", "b", "c"] {
        write_log(&job, trial, MODEL, 100);
    }
    write_result(&job, "a", rewarded(1));
    write_result(&job, "b", raised(json!({})));
    assert_eq!(
        figures(&report(&job, "job")["runs"], "count failed run_error_rate"),
        json!([3, 1, 0.5])
    );
}

#[test]
fn final_metrics_count_as_far_as_they_exceed_the_steps() {
    let totals = json!({ "total_prompt_tokens": 8000, "total_completion_tokens": 800 });
    for step in [step(json!(null)), step_of(3000), step_of(8000)] {
        let log = with(trajectory("s", MODEL, &[step]), "final_metrics", totals.clone());
        assert_eq!(
            runs(&[log], "input_tokens output_tokens cost_usd"),
            json!([[8000, 800, 0.036]])
        );
    }
}

fn model_event(model: &str, input: u64) -> Value {
    json!({ "event": "model", "model": model, "input": [], "output": { "usage": { "input_tokens": input, "output_tokens": 1 } } })
}

/// A log of Inspect with a sample for each of `scores`, numbered from 1.
fn inspect(task: &str, scores: &[Value]) -> Value {
    let sample = |(id, scores)| json!({ "id": id, "epoch": 1, "messages": [], "events": [model_event("solver", 10)], "scores": scores });
    let samples: Vec<_> = (1..).zip(scores).map(sample).collect();
    json!({ "version": 2, "status": "success", "eval": { "task": task, "model": "solver" }, "samples": samples })
}

fn scored(value: &str) -> Value {
    json!({ "match": { "value": value } })
}

/// Inspect writes its header before its samples, which an object with sorted keys does not quite do.
fn written(log: &Value) -> String {
    let members = ["version", "status", "eval", "results", "stats", "samples"].into_iter();
    let members: Vec<_> =
        members.filter_map(|key| Some(format!("\"{key}\":{}", log.get(key)?))).collect();
    format!("{{{}}}", members.join(","))
}

fn samples(log: &Value, keys: &str) -> Value {
    runs_in(&Folder::with(&[("t", &written(log))]), "t", keys)
}

#[test]
fn the_reward_of_a_sample_is_from_the_headline_scorer_or_else_the_first() {
    let plain = inspect("t", &[json!({ "form": { "value": "C" }, "truth": { "value": "I" } })]);
    let headline = json!({ "scorer": "truth" });
    let mut in_task = plain.clone();
    in_task["eval"]["headline_metric"] = headline.clone();
    let in_results = with(plain.clone(), "results", json!({ "headline": headline }));
    for (log, reward) in [(plain, 1), (in_task, 0), (in_results, 0)] {
        assert_eq!(samples(&log, "reward"), json!([[reward]]), "{log}");
    }
}

#[test]
fn the_words_of_inspect_are_rewards() {
    let log = inspect("t", &["yes", "no", "C", "P", "I", "N"].map(scored));
    assert_eq!(samples(&log, "reward"), json!([[1], [0], [1], [0.5], [0], [0]]));
}

#[test]
fn samples_of_two_tasks_are_different_problems_though_their_ids_are_equal() {
    let [sums, maps] = [("sums", "C"), ("maps", "I")]
        .map(|(task, value)| written(&inspect(task, &[scored(value)])));
    let folder = Folder::with(&[("a", &sums), ("b", &maps)]);
    assert_eq!(runs_in(&folder, "a b", "task reward"), json!([["sums:1", 1], ["maps:1", 0]]));
}

#[test]
fn a_grader_is_not_the_model_of_a_sample_though_it_reads_more() {
    let mut log = inspect("t", &[scored("C")]);
    let grading = with(model_event("judge", 9000), "role", "grader");
    log["samples"][0]["events"].as_array_mut().unwrap().push(grading);
    assert_eq!(samples(&log, "model"), json!([["solver"]]));
}

#[test]
fn a_crash_of_swe_agent_fails_its_run_and_a_limit_does_not() {
    for (status, error) in [
        ("submitted", None),
        ("exit_cost", None),
        ("submitted (exit_context)", None),
        ("exit_error", Some("exit_error")),
        ("exit_environment_error", Some("exit_environment_error")),
        ("submitted (exit_api)", Some("exit_api")),
    ] {
        let log = json!({ "trajectory": [{ "action": "ls", "observation": "a" }], "info": { "exit_status": status } });
        let folder = Folder::with(&[("t", &log.to_string())]);
        assert_eq!(runs_in(&folder, "t", "error"), json!([[error]]), "{status}");
        let gate = folder.run("report t --fail-if run_error_rate>0");
        assert_eq!(gate.status, if error.is_some() { 3 } else { 0 }, "{status}");
    }
}

#[test]
fn a_simulation_of_tau2_has_the_model_of_its_file_and_fails_by_its_reason_for_ending() {
    let simulation = |reason| {
        let usage = json!({ "prompt_tokens": 4000, "completion_tokens": 100 });
        json!({ "termination_reason": reason, "messages": [with(asks("c", "get"), "usage", usage), answers("c", "x")] })
    };
    let simulations = ["user_stop", "max_steps", "agent_error", "too_many_errors"].map(simulation);
    let log = json!({ "info": { "agent_info": { "llm": "gpt-5" }, "user_info": { "llm": "other" } }, "simulations": simulations });
    let expected = [None, None, Some("agent_error"), Some("too_many_errors")]
        .map(|error| json!([error, "gpt-5", 0.006]));
    assert_eq!(runs(&[log], "error model cost_usd"), json!(expected));
}

#[test]
fn an_error_fails_a_conversation_of_openhands_unless_the_agent_goes_on() {
    let action = |id: &str| json!({ "id": id, "kind": "ActionEvent", "source": "agent", "tool_name": "terminal", "tool_call_id": id, "action": { "command": "ls" } });
    let error = json!({ "id": "e", "kind": "ConversationErrorEvent", "source": "environment", "code": "Overloaded", "detail": "try later" });
    let events =
        [action("a"), error, action("b")].map(|event| with(event, "timestamp", super::at(1)));
    assert_eq!(runs(&[json!(events[..2])], "error"), json!([["Overloaded: try later"]]));
    assert_eq!(runs(&[json!(events)], "error"), json!([[null]]));
}

#[test]
fn a_row_of_the_resolver_is_a_run_whose_task_is_its_issue() {
    let row = |number: u64, history: Value, success: bool, error: Option<&str>| {
        let issue = json!({ "owner": "o", "repo": "r", "number": number });
        json!({ "issue": issue, "issue_type": "issue", "history": history, "success": success, "error": error })
    };
    // The resolver writes arguments and extras into the events themselves.
    let history = json!([{ "action": "run", "command": "make" }, { "observation": "run", "content": "no", "exit_code": 2 }]);
    let log = [row(1, json!([]), false, Some("no sandbox")), row(2, history, true, None)];
    assert_eq!(
        runs(&log, "task reward error calls errors"),
        json!([["o/r#1", 0, "no sandbox", 0, 0], ["o/r#2", 1, null, 1, 1]])
    );
}

#[test]
fn a_chat_may_stand_under_history() {
    let log = json!({ "history": [asks("c", "get"), answers("c", "Error: no")], "reward": 1 });
    assert_eq!(runs(&[log], "calls errors reward"), json!([[1, 1, 1]]));
}

#[test]
fn an_empty_rollout_of_nemo_gym_is_a_run_wherever_it_stands() {
    let rollout = |task: u64, response: Value, reward: u64| json!({ "_ng_task_index": task, "_ng_rollout_index": 0, "response": response, "reward": reward });
    let output = json!([{ "type": "function_call", "call_id": "c", "name": "get" }, { "type": "function_call_output", "call_id": "c", "output": "x" }]);
    for empty in [json!({ "output": [] }), json!({}), json!(null)] {
        let log = [
            rollout(0, empty.clone(), 0),
            rollout(1, json!({ "output": output }), 1),
            rollout(2, empty, 0),
        ];
        assert_eq!(runs(&log, "calls reward"), json!([[0, 0], [1, 1], [0, 0]]), "{}", log[0]);
    }
}

#[test]
fn each_reply_in_a_chat_is_a_turn_even_without_usage() {
    let closing = json!({ "role": "assistant", "content": "Done." });
    let messages =
        json!([{ "role": "user", "content": "Go." }, asks("a", "get"), answers("a", "x"), closing]);
    // Two items in a row are the parallel calls of one reply.
    let call = |id| json!({ "type": "function_call", "call_id": id, "name": "get" });
    let result = |id| json!({ "type": "function_call_output", "call_id": id, "output": "x" });
    let items = [call("a"), call("b"), result("a"), result("b"), call("c"), result("c")];
    let log = [json!({ "messages": messages }), json!({ "response": { "output": items } })];
    assert_eq!(runs(&log, "turns calls cost_usd"), json!([[2, 1, null], [2, 3, null]]));
}

#[test]
fn a_trajectory_adds_the_provider_that_its_trials_result_leaves_out() {
    let agent = json!({ "name": "a", "model_name": "openai/gpt-4o" });
    let steps = json!([{ "step_id": 1, "source": "user", "message": "Go." }]);
    let trajectory = json!({ "schema_version": "ATIF-v1.5", "agent": agent, "steps": steps });
    let info = json!({ "model_info": { "name": "gpt-4o" } });
    let result = json!({ "task_name": "t", "trial_name": "t__1", "agent_info": info });
    let folder = Folder::with(&[
        ("job/t__1/agent/trajectory.json", &trajectory.to_string()),
        ("job/t__1/result.json", &result.to_string()),
    ]);
    assert_eq!(folder.run("runs job --format json").json()["runs"][0]["model"], "openai/gpt-4o");
}

#[test]
fn the_failed_turns_of_a_chat_are_unknown_unless_it_records_usage() {
    let bare = json!({ "messages": [asks("c", "get"), answers("c", "fine")] });
    let counted =
        with(bare.clone(), "usage", json!({ "prompt_tokens": 9, "completion_tokens": 1 }));
    assert_eq!(runs(&[bare, counted], "turns failed_turns"), json!([[1, null], [1, 0]]));
}

#[test]
fn a_chats_turns_add_up_alike_whether_they_are_counted_or_listed() {
    let says = |model: &str| json!({ "role": "assistant", "content": "So.", "model": model });
    let counted = with(says("a"), "usage", json!({ "prompt_tokens": 9, "completion_tokens": 1 }));
    let user = json!({ "role": "user", "content": "Go." });
    let replies = [says("a"), says("a"), counted, says("a"), says("b"), says("b"), says("b")];
    let messages = Vec::from_iter(replies.into_iter().flat_map(|reply| [user.clone(), reply]));
    let folder =
        Folder::with(&[("t", &lines([json!({ "messages": messages, "agent_cost": 0.7 })]))]);
    folder.run("archive t -o kept").ok();
    let [of_log, of_archive] = ["t", "kept"].map(|input| report(&folder, input)["models"].take());
    assert_eq!(of_log, of_archive);
    assert_eq!(runs_in(&folder, "t", "turns cost_usd"), json!([[7, 0.7]]));
    let listed = folder.run("turns t --format json").json();
    assert_eq!(listed["turns"].as_array().unwrap().len(), 7);
}

#[test]
fn a_chat_may_have_more_turns_than_one_row_can_count() {
    let messages = vec![json!({ "role": "assistant", "content": "So." }); 70_000];
    assert_eq!(runs(&[json!({ "messages": messages })], "turns"), json!([[70_000]]));
}

#[test]
fn the_total_of_an_inspect_log_is_compared_with_its_samples() {
    let notes = |input_tokens: u64| {
        let usage = json!({ "solver": { "input_tokens": input_tokens, "output_tokens": 3000 } });
        // So many samples take several jobs.
        let log = inspect("quiz", &vec![scored("C"); 3000]);
        let log = written(&with(log, "stats", json!({ "model_usage": usage })));
        Folder::with(&[("t", &log)]).run("report t --format json").stderr
    };
    assert!(!notes(30_000).contains("against"));
    let expected = "t states 30,500 input tokens, against 30,000 in the runs that are here";
    assert!(notes(30_500).contains(expected), "{}", notes(30_500));
}

#[test]
fn the_totals_of_a_harbor_job_are_compared_with_its_trials() {
    let job = Folder::new();
    let used = |times: u64| json!({ "n_input_tokens": 100 * times, "n_output_tokens": 10 * times, "cost_usd": 0.1 * times as f64 });
    job.write("job/result.json", json!({ "n_total_trials": 3, "stats": used(3) }).to_string());
    let notes_with = |trial: &str| {
        write_result(&job, trial, json!({ "agent_result": used(1) }));
        write_log(&job, trial, "unlisted", 100);
        job.run("report job --format json").stderr
    };
    let expected =
        "job/result.json states a cost of $0.30, against $0.10 in the runs that are here";
    assert!(notes_with("a").contains(expected));
    assert!(notes_with("b").contains("states 300 input tokens, against 200"));
    assert!(!notes_with("c").contains("against"));
}
