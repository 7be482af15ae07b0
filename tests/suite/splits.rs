//! One input as the two sides of a comparison.

use serde_json::{Value, json};

use crate::support::client::Client;
use crate::support::{Folder, in_project, lines};
use crate::verdicts::session;

fn example(name: &str) -> String {
    std::fs::read_to_string(in_project("examples").join(name)).unwrap()
}

fn assert_same_figures(left: &Value, right: &Value) {
    for key in ["runs", "outcomes", "tools", "all_calls", "models", "cost"] {
        assert_eq!(left[key], right[key], "{key}");
    }
}

#[test]
fn a_split_by_a_key_equals_two_inputs_by_every_route() {
    let runs = example("runs.jsonl");
    let folder = Folder::with(&[("all.jsonl", &runs)]);
    for side in ["v1", "v2"] {
        folder.write(
            side,
            lines(runs.lines().filter(|run| run.contains(&format!(r#""checkpoint":"{side}""#)))),
        );
    }
    let apart = folder.run("compare v1 v2 --format json").json();
    let split = folder.run("compare all.jsonl --split checkpoint=v1,v2 --format json").json();
    assert_eq!(split["split"], json!({"base": "checkpoint=v1", "new": "checkpoint=v2"}));
    assert_same_figures(&split, &apart);
    assert_same_figures(
        &folder.pipe(&runs, "compare --split checkpoint=*1,*2 --format json --threads 1").json(),
        &apart,
    );

    let mut client = Client::initialized(&mut folder.command("mcp --allow ."));
    let arguments = json!({"path": "all.jsonl", "split": "checkpoint=v1,v2"});
    assert_same_figures(&client.call("compare_trace_files", arguments).unwrap(), &apart);
}

#[test]
fn a_run_stays_whole_on_the_side_on_which_it_began() {
    // The second session goes on past the split.
    let sides = [
        [session("a", 0, 3, 0), session("b", 990, 5, 1)].concat(),
        [session("c", 1000, 7, 0), session("d", 2000, 2, 2)].concat(),
    ];
    let folder = Folder::with(&[
        ("all", &lines(sides.concat())),
        ("base", &lines(&sides[0])),
        ("new", &lines(&sides[1])),
    ]);
    let split = folder.run("compare all --at 1000 --format json").json();
    assert_eq!(split["all_calls"]["calls"], json!({"base": 8, "new": 9}));
    assert_same_figures(&split, &folder.run("compare base new --format json").json());
}

#[test]
fn a_session_goes_by_its_earliest_file_wherever_that_stands() {
    let call = |session: &str, id: &str, day: u8| {
        let record = |role: &str, block: Value| {
            let time = format!("2026-03-{day:02}T10:00:00Z");
            json!({"parentUuid": null, "sessionId": session, "type": role, "timestamp": time, "message": {"content": [block]}})
        };
        let id = format!("toolu_{id}aaaaaaaaaaaaaaaaaa");
        lines([
            record("assistant", json!({"type": "tool_use", "id": id, "name": "Read", "input": {}})),
            record("user", json!({"type": "tool_result", "tool_use_id": id, "content": "text"})),
        ])
    };
    let folder = Folder::with(&[
        (".claude/projects/p/a.jsonl", &call("early", "1", 9)),
        (".claude/projects/p/b.jsonl", &call("late", "2", 9)),
        (".claude/projects/p/c.jsonl", &call("early", "3", 1)),
    ]);
    let split = folder.run("compare --local --at 2026-03-05 --format json").json();
    assert_eq!(split["all_calls"]["calls"], json!({"base": 2, "new": 1}));
    assert_eq!(split["runs"]["count"], json!({"base": 1, "new": 1}));
}

#[test]
fn a_bad_deploy_is_named_with_its_cause() {
    let folder = Folder::with(&[("spans", &example("spans.jsonl"))]);
    let split =
        folder.run("compare spans --split service.version=2.3.0,2.4.0 --format json").json();
    assert_eq!(split["runs"]["run_error_rate"]["verdict"], "rose");
    assert!(
        split["summary"][0].as_str().unwrap().starts_with("The share of traces that failed rose"),
        "{}",
        split["summary"]
    );
}

#[test]
fn a_split_that_cannot_be_made_names_the_cause() {
    let folder = Folder::with(&[
        ("runs", &example("runs.jsonl")),
        ("events", &lines(session("a", 0, 3, 0))),
    ]);
    folder.run("snapshot events -o events.snap").ok();
    folder
        .run("compare runs --split checkpoint=v1,v3")
        .fails(1, r#"nothing is on the side "checkpoint=v3""#);
    folder
        .run("compare runs --split colour=a,b")
        .fails(1, "left out of both sides: 151 calls without the key");
    folder.run("compare runs --at 2026-01-01").fails(1, "no known start");
    folder.run("compare events.snap --at 5").fails(1, "a snapshot holds counts");
    for malformed in ["checkpoint", "checkpoint=v1", "checkpoint=v1,v1", "checkpoint=a,b,c"] {
        folder.run(&format!("compare runs --split {malformed}")).fails(2, "is not KEY=OLD,NEW");
    }
}
