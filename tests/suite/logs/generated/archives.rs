//! What holds for an archive of every format.

use agenttrace::internals::Archive;
use agenttrace::{Format, Input, Reader};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::writers::write;
use super::{Call, calls, formats};
use crate::support::{lines, seeded};

fn archive(before: Option<&[u8]>, inputs: &[&[u8]], has_text: bool) -> Vec<u8> {
    let mut archive = before
        .map_or_else(Archive::new, |before| Archive::open(Input::reader("a", before)).unwrap());
    if !has_text {
        archive = archive.without_text().unwrap();
    }
    Reader::new()
        .archive(inputs.iter().map(|input| Input::reader("t", *input)), &mut archive)
        .unwrap();
    let mut stored = Vec::new();
    archive.write(&mut stored).unwrap();
    stored
}

fn figures(input: &[u8]) -> Value {
    let report = crate::support::report(&Reader::new(), [Input::reader("t", input)]).unwrap();
    ["totals", "all_calls", "tools", "models", "runs", "context", "time", "timeline"]
        .map(|key| report[key].clone())
        .into()
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn overlapping_steps_equal_one(calls in calls(), lens in prop::collection::vec(1..6_usize, 1..4), has_text: bool) {
        for format in formats() {
            let log = |len: usize| lines(write(format, &calls[..len.min(calls.len())]).values()).into_bytes();
            let whole = log(calls.len());
            let once = archive(None, &[&whole], has_text);
            prop_assert_eq!(figures(&once), figures(&whole), "{}", format);

            // The whole log comes at some step, and shorter states of it before and after.
            let mut steps: Vec<_> = lens.iter().map(|&len| log(len)).collect();
            steps.insert(lens[0] % (steps.len() + 1), whole.clone());
            let mut in_steps = None;
            for step in &steps {
                in_steps = Some(archive(in_steps.as_deref(), &[step], has_text));
            }
            prop_assert_eq!(figures(&in_steps.unwrap()), figures(&once), "{}", format);

            let apart: Vec<_> = steps.iter().map(|step| archive(None, &[step], has_text)).collect();
            let merged = archive(None, &apart.iter().map(Vec::as_slice).collect::<Vec<_>>(), has_text);
            prop_assert_eq!(figures(&merged), figures(&once), "{}", format);
        }
    }
}

const MARKER: &str = "zqxmarker";

/// Plants the marker in the `target`-th text of a value, at any depth, and returns whether there is one.
fn plant(value: &mut Value, target: &mut usize) -> bool {
    match value {
        Value::String(text) if *target == 0 => {
            // A text that holds JSON gets the marker in its own first text.
            *text = if text.starts_with('{') {
                text.replacen(r#":""#, &format!(r#":"{MARKER} "#), 1)
            } else {
                format!("{text} {MARKER}")
            };
            true
        }
        Value::String(_) => {
            *target -= 1;
            false
        }
        Value::Array(items) => items.iter_mut().any(|item| plant(item, target)),
        Value::Object(members) => members.values_mut().any(|member| plant(member, target)),
        _ => false,
    }
}

/// Asserts that an archive without text has the marker only in the name of a tool, a program or a model.
fn assert_hides_marker(stored: &[u8], what: &str) {
    for line in str::from_utf8(stored).unwrap().lines().filter(|line| line.contains(MARKER)) {
        let mut line: Value = serde_json::from_str(line).unwrap();
        for (list, key) in
            [("calls", "tool"), ("calls", "subtool"), ("scopes", "model"), ("scopes", "server")]
        {
            for row in line["piece"][list].as_array_mut().into_iter().flatten() {
                row[key].take();
            }
        }
        assert!(!line.to_string().contains(MARKER), "{what}: {line}");
    }
}

#[test]
fn no_text_of_any_format_reaches_an_archive_without_text() {
    let call = |number, has_failed| Call {
        number,
        tool: "get",
        has_failed,
        text: "some words".to_owned(),
    };
    for format in formats() {
        let (records, mut shown) =
            (json!(write(format, &[call(1, true), call(2, false)]).values()), 0);
        for target in 0.. {
            let mut planted = records.clone();
            if !plant(&mut planted, &mut { target }) {
                break;
            }
            let log = lines(planted.as_array().unwrap());
            // The marker may have spoiled a word that the format needs.
            if Reader::new()
                .archive([Input::reader(MARKER, log.as_bytes())], &mut Archive::new())
                .is_err()
            {
                continue;
            }
            let with_text = archive(None, &[log.as_bytes()], true);
            shown += usize::from(str::from_utf8(&with_text).unwrap().contains(MARKER));
            for input in [log.as_bytes(), &with_text] {
                assert_hides_marker(&archive(None, &[input], false), format.name());
            }
        }
        assert!(shown > 1, "{format}: an archive with text should show some markers");
    }
}

#[test]
fn a_log_may_be_archived_after_any_of_its_lines() {
    let call =
        |number| Call { number, tool: "get", has_failed: number == 2, text: "words".to_owned() };
    let written =
        formats().map(|format| (format, lines(write(format, &[1, 2, 3].map(call)).values())));
    let telemetry =
        std::fs::read_to_string(crate::support::in_project("tests/fuzz/seeds/logs/qwen")).unwrap();
    for (format, log) in written.chain([(Format::Qwen, telemetry)]) {
        let mut archive = Archive::new();
        for (end, _) in log.match_indices('\n') {
            // The first few lines may have nothing to keep.
            let _ = Reader::new()
                .format(format)
                .archive([Input::reader("t", &log.as_bytes()[..=end])], &mut archive);
        }
        let mut stored = Vec::new();
        archive.write(&mut stored).unwrap();
        assert_eq!(figures(&stored), figures(log.as_bytes()), "{format}");
    }
}
