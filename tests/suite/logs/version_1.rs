//! Adding to an archive of version 1. The release that wrote that version has made each fixture.

use std::fs;

use super::replays::counts;
use crate::support::{Folder, in_project, lines};

#[test]
fn a_run_that_version_1_has_unfinished_is_completed() {
    let folder = Folder::new();
    // It has the first two calls of the first run of the example, and no reward.
    let stored = in_project("tests/fixtures/archive-version-1/unfinished.jsonl.zst");
    folder.write("history.zst", fs::read(stored).unwrap());
    folder.write("runs", fs::read(in_project("examples/runs.jsonl")).unwrap());
    assert_eq!(counts(&folder, "history.zst")[..2], [1, 2]);
    folder.run("archive runs -o history.zst").ok();
    assert_eq!(counts(&folder, "history.zst"), counts(&folder, "runs"));
}

#[test]
fn a_conversation_that_version_1_has_counts_once_with_any_part_of_it() {
    let stored =
        |name| fs::read(in_project("tests/fixtures/archive-version-1").join(name)).unwrap();
    let log = String::from_utf8(stored("conversation.jsonl")).unwrap();
    let folder = Folder::with(&[("whole", &log), ("early", &lines(log.lines().take(3)))]);
    for (number, event) in log.lines().enumerate() {
        folder.write(&format!("0123456789abcdef/events/{number}.json"), event);
    }
    folder.write("late", lines(log.lines().skip(3)));
    for input in ["whole", "early", "late", "early late", "0123456789abcdef"] {
        folder.write("history.zst", stored("conversation.jsonl.zst"));
        folder.run(&format!("archive {input} -o history.zst")).ok();
        // Version 1 has left out the last turn, which has no usage.
        let turns = if input == "early" { 2 } else { 3 };
        assert_eq!(counts(&folder, "history.zst"), [1, 2, turns, 35], "{input}");
        assert_eq!(counts(&folder, "history.zst whole"), [1, 2, 3, 35], "{input}");
    }
}

#[test]
fn a_conversation_whose_calls_version_1_has_filtered_out_keeps_its_tokens_once() {
    let fixtures = in_project("tests/fixtures/archive-version-1");
    let folder = Folder::new();
    for name in ["conversation.jsonl", "conversation-failures.jsonl.zst"] {
        folder.write(name, fs::read(fixtures.join(name)).unwrap());
    }
    assert_eq!(
        counts(&folder, "conversation.jsonl conversation-failures.jsonl.zst"),
        [1, 2, 3, 35]
    );
}

#[test]
fn a_timed_run_that_version_1_has_whole_loses_nothing_to_an_earlier_state() {
    let fixtures = in_project("tests/fixtures/archive-version-1");
    let log = fs::read_to_string(fixtures.join("conversation.jsonl")).unwrap();
    let early = format!(r#"{{"history":[{}]}}"#, Vec::from_iter(log.lines().take(3)).join(","));
    let folder = Folder::with(&[("early", &early)]);
    folder.write("history.zst", fs::read(fixtures.join("conversation.jsonl.zst")).unwrap());
    folder.run("archive early -o history.zst").ok();
    assert_eq!(counts(&folder, "history.zst"), [1, 2, 2, 35]);
}

#[test]
fn the_parts_of_a_stream_that_version_1_has_count_once_when_they_are_added_again() {
    let (folder, fixtures) = (Folder::new(), in_project("tests/fixtures/archive-version-1"));
    for name in ["exec-first.jsonl", "exec-rest.jsonl", "exec-total.jsonl", "exec-parts.jsonl.zst"]
    {
        folder.write(name, fs::read(fixtures.join(name)).unwrap());
    }
    folder
        .run("archive exec-first.jsonl exec-rest.jsonl exec-total.jsonl -o exec-parts.jsonl.zst")
        .ok();
    assert_eq!(counts(&folder, "exec-parts.jsonl.zst"), [1, 3, 0, 100]);
}

#[test]
fn spans_that_are_not_in_the_order_of_their_starts_count_once_beside_version_1() {
    let folder = Folder::new();
    for (name, fixture) in
        [("history.zst", "nested-spans.jsonl.zst"), ("spans", "nested-spans.jsonl")]
    {
        folder.write(
            name,
            fs::read(in_project("tests/fixtures/archive-version-1").join(fixture)).unwrap(),
        );
    }
    assert_eq!(counts(&folder, "spans")[1], 1);
    assert_eq!(counts(&folder, "history.zst spans")[1], 1);
    folder.run("archive spans -o history.zst").ok();
    assert_eq!(counts(&folder, "history.zst")[1], 1);
}

/// Each row of `CUTS.tsv` has the name of an archive and the logs, joined, that it is of. The files that were
/// archived are named after their ranges of lines, and so are those of each way to add to it.
#[test]
fn a_log_counts_once_however_it_was_cut_for_version_1_and_is_cut_now() {
    let fixtures = in_project("tests/fixtures/archive-version-1/cut");
    let mut wrong = Vec::new();
    for row in fs::read_to_string(fixtures.join("CUTS.tsv")).unwrap().lines().skip(1) {
        let [name, logs, _, added] = Vec::from_iter(row.split('\t'))[..] else { panic!("{row}") };
        let read = |log| fs::read_to_string(in_project("tests").join(log)).unwrap();
        let log: String = logs.split(' ').map(read).collect();
        let folder = Folder::with(&[("whole", &log)]);
        let expected = figures(&folder, "whole");
        for files in added.split(", ") {
            for file in files.split(' ') {
                let (start, end) = file.split_once('-').unwrap();
                let part = log.lines().take(end.parse().unwrap()).skip(start.parse().unwrap());
                folder.write(file, lines(part));
            }
            folder.write("history.zst", fs::read(fixtures.join(format!("{name}.zst"))).unwrap());
            let beside = figures(&folder, &format!("history.zst {files}"));
            folder.run(&format!("archive {files} -o history.zst")).ok();
            let found = [beside, figures(&folder, "history.zst")];
            if found != [expected; 2] {
                wrong.push(format!("{name} with {files}: {found:?} is not {expected:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Returns the [`counts`], the failures and the prompts.
fn figures(folder: &Folder, inputs: &str) -> ([u64; 4], u64, usize) {
    let report = folder.run(&format!("report {inputs} --format json")).json();
    let prompts = report["prompts"].as_array().map_or(0, Vec::len);
    let [runs, calls, turns, tokens] = counts(folder, inputs);
    // Version 1 has no turns without usage.
    let counts = [runs, calls, if tokens == 0 { 0 } else { turns }, tokens];
    (counts, report["totals"]["total_errors"].as_u64().unwrap(), prompts)
}

#[test]
fn a_rest_that_version_1_has_loses_nothing_to_another_session_of_its_time() {
    let log = fs::read_to_string(in_project("tests/fixtures/faults/codex-fork/a.jsonl")).unwrap();
    let other = lines(log.lines().take(3))
        .replace(r#""c1""#, r#""other""#)
        .replace("10:00:02", "10:00:01")
        .replace("10:00:03", "10:00:09");
    let folder = Folder::with(&[("other", &other)]);
    let stored = in_project("tests/fixtures/archive-version-1/cut/rest.zst");
    folder.write("history.zst", fs::read(stored).unwrap());
    assert_eq!(counts(&folder, "history.zst other")[1..], [3, 2, 3000]);
}
