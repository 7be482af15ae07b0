//! Outcomes task by task, in a report and in a comparison.

use serde_json::{Value, json};

use crate::support::{Folder, lines};

/// A chat run that calls each of these tools once.
fn attempt(task: &str, reward: Option<u8>, tools: &[&str]) -> Value {
    let mut messages = vec![json!({"role": "user", "content": "go"})];
    for (id, name) in tools.iter().enumerate() {
        let call = json!({"id": id.to_string(), "type": "function", "function": {"name": name, "arguments": "{}"}});
        messages.push(json!({"role": "assistant", "tool_calls": [call]}));
        messages.push(json!({"role": "tool", "tool_call_id": id.to_string(), "content": "fine"}));
    }
    json!({"task_id": task, "reward": reward, "messages": messages})
}

/// Each item is a task's rewards, as digits.
fn tasks(rewards: &[&str]) -> String {
    let of_task = |(task, rewards): (usize, &&str)| -> Vec<_> {
        rewards
            .bytes()
            .map(|digit| attempt(&format!("t{task}"), Some(digit - b'0'), &["a"]))
            .collect()
    };
    lines(rewards.iter().enumerate().flat_map(of_task))
}

#[test]
fn pass_at_k_goes_as_far_as_the_fewest_attempts() {
    let crashed = lines([attempt("t0", None, &["a"])]);
    let folder = Folder::with(&[("runs", &(tasks(&["11", "000", "1000", "10"]) + &crashed))]);
    let outcomes = folder.run("report runs --format json").json()["outcomes"].take();
    let counts = ["tasks", "attempts", "left_out", "always_solved", "never_solved"]
        .map(|key| outcomes[key].clone());
    assert_eq!(counts, [4, 11, 1, 1, 1].map(Value::from));
    assert_eq!(outcomes["solve_rate"], 4.0 / 11.0);
    assert_eq!(outcomes["pass_at_k"], json!([1.75 / 4.0, 2.5 / 4.0]));
    assert_eq!(outcomes["pass_all_k"], json!([1.75 / 4.0, 0.25]));

    folder.write("many", tasks(&[&"1".repeat(20)]));
    let outcomes = folder.run("report many --format json").json()["outcomes"].take();
    assert_eq!(outcomes["pass_at_k"].as_array().unwrap().len(), 16);
    assert_eq!(outcomes["standard_error"], Value::Null);
}

#[test]
fn a_hard_task_does_not_pass_for_a_difference() {
    // Hard tasks take many calls and mostly fail, but within each, only the check sets attempts apart.
    let mut runs = Vec::new();
    for task in 0..12 {
        let (calls, solved) = if task % 2 == 0 { (9, 1) } else { (2, 3) };
        for number in 0..4 {
            let mut tools = vec!["step"; calls];
            tools[0] = if number < solved { "check" } else { "step" };
            runs.push(attempt(&format!("t{task}"), Some((number < solved).into()), &tools));
        }
    }
    let folder = Folder::with(&[("runs", &lines(runs))]);
    let report = folder.run("report runs --format json").json();
    let [difference] = &report["outcomes"]["differences"].as_array().unwrap()[..] else {
        panic!("{report}")
    };
    assert_eq!(
        ["tool", "failed", "solved", "tasks"].map(|key| difference[key].clone()),
        [json!("check"), json!(0.0), json!(1.0), json!(12)]
    );

    folder.run("snapshot runs -o runs.snap").ok();
    assert_eq!(folder.run("report runs.snap --format json").json()["outcomes"], report["outcomes"]);
}

#[test]
fn tasks_are_compared_where_both_sides_have_them() {
    let outcomes = |base: &[&str], new: &[&str]| {
        let folder = Folder::with(&[("a", &tasks(base)), ("b", &tasks(new))]);
        folder.run("compare a b --format json").json()["outcomes"].take()
    };
    let two_of_eight = outcomes(&["0"; 8], &["1", "1", "0", "0", "0", "0", "0", "0", "1"]);
    let expected = json!({
        "tasks": 8, "gained": 2, "lost": 0, "gained_tasks": ["t0", "t1"], "lost_tasks": [], "p_value": 0.5, "verdict": "unclear", "added": 1,
        "solve_rate": { "base": 0, "new": 0.25 }, "added_tasks": ["t8"],
        "never_solved": 6, "never_solved_tasks": ["t2", "t3", "t4", "t5", "t6", "t7"],
    });
    assert_eq!(two_of_eight, expected);
    assert_eq!(outcomes(&["10"; 6], &["110"; 6])["verdict"], "rose");
    assert_eq!(outcomes(&["10"; 6], &["100"; 6])["verdict"], "fell");
    assert_eq!(outcomes(&["10"; 6], &["1100"; 6])["gained"], 0);
}
