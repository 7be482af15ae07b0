//! What releases printed, and later ones must keep. Never regenerate a release's file: where a
//! result was wrong, correct that one value, and give the reason in the commit.

use serde_json::Value;

use crate::support::{agenttrace, assert_includes, in_project, run};

#[test]
fn the_first_release_is_kept() {
    assert_keeps_every_status_key_value_flag_and_schema("68e9ec5");
}

#[test]
fn the_second_release_is_kept() {
    assert_keeps_every_status_key_value_flag_and_schema("491be07");
}

fn assert_keeps_every_status_key_value_flag_and_schema(release: &str) {
    let folder = in_project("tests/fixtures/released");
    let requests = std::fs::read(folder.join(format!("{release}.requests.jsonl"))).unwrap();
    let cases = std::fs::read_to_string(folder.join(format!("{release}.jsonl"))).unwrap();
    assert!(cases.lines().count() > 30);
    for case in cases.lines().map(|line| line.parse::<Value>().unwrap()) {
        let arguments = case["arguments"].as_str().unwrap();
        let ran = run(agenttrace().args(arguments.split(' ')).current_dir(&folder), &requests);
        assert_eq!(ran.status, case["status"], "{arguments}: {}", ran.stderr);
        if let Some(flags) = case["flags"].as_array() {
            for flag in flags {
                assert!(ran.stdout.contains(flag.as_str().unwrap()), "{arguments}: {flag}");
            }
        } else {
            let values = serde_json::Deserializer::from_str(&ran.stdout).into_iter::<Value>();
            let mut values: Vec<_> = values.map(Result::unwrap).collect();
            values.sort_by_key(|value| value["id"].as_u64());
            assert_includes(&values.into(), &case["values"], arguments);
        }
    }
}
