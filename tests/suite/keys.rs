//! The keys that are worked out, rather than read from a field.

use serde_json::{Value, json};

use crate::logs::claude_code::{result, tool_use};
use crate::support::{Folder, call, lines, with};

/// Returns the values of `key` in the groups that have calls, in the order of the report.
fn values(folder: &Folder, arguments: &str, key: &str) -> Value {
    let report = folder.run(&format!("report {arguments} --by {key} --format json")).json();
    let groups = report["groups"].as_array().unwrap().iter().filter(|group| group["calls"] != 0);
    groups.map(|group| group["key"][key].clone()).collect()
}

#[test]
fn hours_weeks_and_months_go_by_the_zone_and_are_in_order() {
    let new_year_ms = 1_767_225_600_000;
    let folder = Folder::with(&[(
        "t",
        &lines([call("a", new_year_ms, 9, None), call("a", new_year_ms - 2_400_000, 1, None)]),
    )]);
    assert_eq!(values(&folder, "t", "hour"), json!(["2025-12-31 23:00", "2026-01-01 00:00"]));
    assert_eq!(values(&folder, "t", "month"), json!(["2025-12", "2026-01"]));
    assert_eq!(values(&folder, "t", "week"), json!(["2026-W01"]));
    assert_eq!(
        values(&folder, "t --timezone Asia/Kolkata", "hour"),
        json!(["2026-01-01 04:00", "2026-01-01 05:00"])
    );
}

#[test]
fn a_field_wins_over_a_folder_and_that_over_what_is_worked_out() {
    let plain =
        with(with(call("a", 0, 2, None), "outcome", "P"), "project", "/r/.claude/worktrees/w");
    let trace = lines([plain.clone(), with(with(plain, "reward", "high"), "team", "own")]);
    let folder = Folder::with(&[("d/team=a%20b/month=03/t.json", &trace)]);
    assert_eq!(values(&folder, "d", "reward"), json!(["0.5", "high"]));
    assert_eq!(values(&folder, "d", "team"), json!(["a b", "own"]));
    assert_eq!(values(&folder, "d", "month"), json!(["03"]));
    assert_eq!(values(&folder, "d", "repo"), json!(["/r"]));
}

#[test]
fn a_transcript_has_branches_versions_types_of_agents_and_paths() {
    let reads = |id: &str, branch: &str| {
        let mut asks =
            with(with(tool_use(1, id, id, "Read", 1), "gitBranch", branch), "version", "2.1.0");
        asks["message"]["content"][0]["input"] = json!({ "file_path": format!("/{id}.rs") });
        lines([asks, result(2, id, json!(""), false)])
    };
    let folder = Folder::with(&[
        ("d/s.jsonl", &reads("a", "main")),
        ("d/s/subagents/agent-1.jsonl", &reads("b", "fix")),
        ("d/s/subagents/agent-1.meta.json", r#"{"agentType":"Explore"}"#),
    ]);
    assert_eq!(values(&folder, "d", "branch"), json!(["main", "fix"]));
    assert_eq!(values(&folder, "d", "version"), json!(["2.1.0"]));
    assert_eq!(values(&folder, "d", "agent_type"), json!([null, "Explore"]));
    assert_eq!(values(&folder, "d", "path"), json!(["/a.rs", "/b.rs"]));
    assert_eq!(values(&folder, "d --where path=*b.rs", "branch"), json!(["fix"]));
}

#[test]
fn groups_sort_by_any_figure_and_by_keys_as_numbers() {
    let event = |size: Value, duration_ms| with(call("a", 0, duration_ms, None), "size", size);
    let trace = lines([
        event(json!(10), 1),
        event(json!(null), 9),
        event(json!(9), 2),
        event(json!(10), 0),
    ]);
    let folder = Folder::with(&[("t", &trace)]);
    assert_eq!(values(&folder, "t --sort size", "size"), json!(["9", "10", null]));
    assert_eq!(values(&folder, "t --sort calls", "size"), json!(["10", null, "9"]));
    folder.run("report t --by size --sort colour").fails(2, "groups sort by");
    folder.run("report t --sort calls").fails(2, "only groups");

    let job = crate::logs::whole_runs::fault("harbor-job");
    let report = folder.run(&format!("report {job} --by task --format json")).json();
    for figure in report["groups"][0]
        .as_object()
        .unwrap()
        .keys()
        .filter(|key| !matches!(&***key, "key" | "unknown"))
    {
        folder.run(&format!("report {job} --by task --sort {figure}")).ok();
    }
}
