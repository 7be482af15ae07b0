//! `--by`.

use agenttrace::Input;
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::{Folder, call, column, in_project, lines, routes, seeded, with};

const DAY_MS: u64 = 86_400_000;

fn trace(calls: &[(u8, u8, u64, bool)]) -> String {
    lines(calls.iter().map(|&(session, team, ms, failed)| {
        let call =
            call(["a", "mcp__s__t"][ms as usize % 2], ms % 3 * DAY_MS, ms, failed.then_some("no"));
        let call = with(call, "meta", json!({ "team": (team > 0).then_some(team) }));
        with(call, "session", format!("s{session}"))
    }))
}

#[test]
fn a_group_has_its_key_in_order_and_a_tools_metrics() {
    let folder =
        Folder::with(&[("t", &trace(&[(1, 0, 4, false), (2, 7, 9, true), (1, 0, 2, true)]))]);
    let ran = folder.run("report t --by session,meta.team,nope --format json");
    assert!(ran.stderr.contains(r#"nothing in the trace has the key "nope""#), "{}", ran.stderr);
    let report = ran.json();
    let groups = &report["groups"];
    assert_eq!(
        column(groups, "key").to_string(),
        r#"[{"session":"s2","meta.team":"7","nope":null},{"session":"s1","meta.team":null,"nope":null}]"#
    );
    assert_eq!(column(groups, "p95_duration_ms"), json!([9, 4]));
    assert_eq!(groups[0].get("turns"), Some(&Value::Null));
    let by_server = folder.run("report t --by day,server --format json").json();
    assert_eq!(by_server["groups"][2]["key"], json!({ "day": "1970-01-03", "server": null }));
    assert_eq!(by_server["groups"][0]["key"]["server"], "s");
    assert_eq!(by_server["groups"][0].get("turns"), None);
    assert!(folder.run("report t --by session").ok().contains("Groups by session"));
    folder.run("report t --by day,day").fails(2, "different keys");
}

#[test]
fn the_turns_of_groups_add_up_to_the_models() {
    let logs =
        ["claude-code.jsonl", "codex.jsonl"].map(|name| in_project("tests/fixtures").join(name));
    let mut command = Folder::new().command("report --by format,model --format json");
    let report = crate::support::run(command.current_dir(in_project("")).args(logs), b"").json();
    let sum = |list: &str, key| {
        column(&report[list], key)
            .as_array()
            .unwrap()
            .iter()
            .map(|count| count.as_u64().unwrap())
            .sum::<u64>()
    };
    assert!(sum("models", "input_tokens") > 0);
    assert_eq!(sum("groups", "model_input_tokens"), sum("models", "input_tokens"));
    assert_eq!(sum("groups", "turns"), sum("models", "turns"));
}

#[test]
fn groups_past_the_cap_share_a_row() {
    let trace = lines((0..100_050).map(|id| with(call("a", 0, 1, None), "id", id)));
    let report = json!(
        crate::support::request(&[("by", "id")])
            .report(vec![Input::reader("t", trace.as_bytes())])
            .unwrap()
    );
    let groups = report["groups"].as_array().unwrap();
    let last = json!(groups.last());
    assert_eq!(
        (groups.len(), &last["overflow"], &last["calls"]),
        (100_001, &json!(true), &json!(50))
    );
    // The 50 calls of that row may be of one group or of many.
    let (folder, gate) = (Folder::with(&[("t", &trace)]), "report t --by id --fail-if-any");
    assert_eq!(folder.run(&format!("{gate} calls>50")).status, 0);
    folder.run(&format!("{gate} calls>10")).fails(1, "it stands for many groups");
}

#[test]
fn a_snapshot_answers_only_for_the_groups_that_it_has() {
    let folder = Folder::with(&[("t", &trace(&[(1, 1, 4, false)]))]);
    folder.run("snapshot t -o plain.snap").ok();
    folder.run("snapshot t --by day -o day.snap").ok();
    folder.run("report plain.snap --by day").fails(1, "the snapshot has no groups");
    folder.run("report day.snap --by session").fails(1, "has groups by day (UTC), so it cannot");
    folder.run("report day.snap --by day --timezone Asia/Tokyo").fails(1, "day (Asia/Tokyo)");
    assert!(folder.run("snapshot day.snap plain.snap").stderr.contains("has no groups"));
    assert_eq!(folder.run("report day.snap --format json").json().get("groups"), None);
}

proptest! {
    #![proptest_config(seeded(20))]

    #[test]
    fn snapshots_merge_their_groups_exactly(
        parts in vec(vec((0..3_u8, 0..3_u8, 0..1000_u64, any::<bool>()), 1..400), 2..4),
    ) {
        let folder = Folder::new();
        for (index, part) in parts.iter().enumerate() {
            folder.write(&format!("traces/{index}.jsonl"), trace(part));
            folder.run(&format!("snapshot traces/{index}.jsonl --by session,meta.team,tool -o {index}.snap")).ok();
        }
        let names: Vec<_> = (0..parts.len()).map(|index| format!("{index}.snap")).collect();
        folder.run(&format!("snapshot {} -o all", names.join(" "))).ok();
        for by in ["session,meta.team,tool", "meta.team,session"] {
            let report = |input| folder.run(&format!("report {input} --by {by} --format json")).figures();
            prop_assert_eq!(report("all"), report("traces --threads 3"));
        }
    }
}

#[test]
fn groups_are_alike_by_every_route() {
    let calls: Vec<_> = (0..40).map(|n| (n / 7, n % 3, u64::from(n), n % 4 == 0)).collect();
    routes::assert_reads_alike(&[trace(&calls).as_bytes()]);
}

#[test]
fn groups_that_an_overflow_row_may_hide_calls_of_are_lower_bounds() {
    let event = |number: u32| crate::support::event(&format!(r#""session":"s{number}","ver":"1""#));
    let folder = Folder::with(&[("t", &lines((0..100_001).map(event)))]);
    folder.run("snapshot t --by session,ver -o t.snap").ok();
    let first_group = |arguments: &str| {
        folder.run(&format!("report {arguments} --format json")).json()["groups"][0].take()
    };
    let by_version = first_group("t.snap --by ver");
    assert_eq!((&by_version["calls"], &by_version["lower_bound"]), (&json!(100_000), &json!(true)));
    let text = folder.run("report t.snap t.snap --by session,ver").ok();
    assert!(text.contains("≥2"), "{text}");
    assert!(!folder.run("report t.snap --by session,ver").ok().contains('≥'));
}

#[test]
fn a_secret_in_the_value_of_any_key_is_masked() {
    let event = |secret: &str| {
        crate::support::event(&format!(r#""url":"https://x/?token={secret}","api_key":"{secret}""#))
    };
    let folder =
        Folder::with(&[("t", &lines([event("sesame1"), event("sesame2"), event("sesame2")]))]);
    for command in ["report t", "compare t t"] {
        let page = (command == "report t").then_some("html");
        for form in ["text", "markdown", "json"].into_iter().chain(page) {
            let shown = |flag| {
                folder.run(&format!("{command} --by url,api_key --format {form} {flag}")).ok()
            };
            assert!(
                !shown("").contains("sesame") && shown("--no-redact").contains("sesame"),
                "{command} {form}"
            );
        }
    }
    let groups = folder.run("compare t t --by url --format json").json()["groups"].take();
    assert!(
        groups
            .as_array()
            .unwrap()
            .iter()
            .all(|group| group["calls"]["base"] == group["calls"]["new"]),
        "{groups}"
    );
}
