//! Traces of different formats, joined with `cat`.

use agenttrace::{ErrorKind, Format, Reader};
use serde_json::json;

use super::{logs, read, read_with};
use crate::support::{call, lines};

fn traces() -> impl Iterator<Item = (Format, String)> {
    let event = call("own", 0, 1, None);
    let ours = [lines([&event]), json!({ "events": [event] }).to_string()];
    logs().into_iter().chain(ours.map(|trace| (Format::Events, trace)))
}

#[test]
fn a_second_format_is_refused_where_it_begins() {
    for (format, log) in logs() {
        for (other, trace) in traces().filter(|(other, _)| *other != format) {
            for first in [&log, log.trim_end()] {
                let joined = format!("{first}{trace}");
                let error = read_with(&Reader::new(), [joined.as_bytes()].into_iter()).unwrap_err();
                let cause = format!("the format changes from {format} to {other};");
                assert!(error.message().starts_with(&cause), "{error}");
                assert_eq!(error.kind(), ErrorKind::Invalid);
                assert_eq!(error.byte(), Some(first.len() as u64), "{error}");
                assert_eq!(error.line(), Some(first.matches('\n').count() as u64 + 1));
            }
        }
    }
}

#[test]
fn a_named_format_is_picked_out() {
    // These streams have the records of Claude Code's transcript.
    let streams = [Format::ClaudeStream, Format::QwenStream];
    let logs = || logs().into_iter().filter(|(format, _)| !streams.contains(format));
    let joined: String = logs().map(|(_, log)| log).collect();
    for (format, log) in logs() {
        let picked = read_with(&Reader::new().format(format), [joined.as_bytes()].into_iter());
        assert_eq!(picked.unwrap().0, read(&[&log]).0, "{format}");
    }
}

#[test]
fn a_record_that_only_holds_events_is_no_second_format() {
    let event = call("own", 0, 1, None);
    let new_type = json!({ "type": "telemetry", "events": [event] }).to_string();
    let stray_span = json!({ "spanId": "1", "events": [{ "name": "exception" }] }).to_string();
    let cut = format!(r#"{{"type":"assistant","input":{event}"#);
    for (format, log) in logs() {
        for record in [&new_type, &stray_span, &cut] {
            assert_eq!(read(&[&format!("{log}{record}\n")]).0, read(&[&log]).0, "{format}");
        }
    }
}

#[test]
fn a_line_that_lost_its_start_is_no_second_format() {
    for (format, log) in logs() {
        let expected = read(&[&log]).0;
        for line in log.lines() {
            for (at, _) in line.match_indices('{') {
                assert_eq!(read(&[&format!("{log}{}\n", &line[at..])]).0, expected, "{format}");
            }
        }
    }
}

#[test]
fn a_snapshot_or_an_event_that_resembles_a_record_is_refused_too() {
    let snapshot =
        std::fs::read_to_string(crate::support::in_project("tests/fixtures/version-1.snap"))
            .unwrap();
    let lookalikes =
        [r#""type":"assistant","sessionId":"s","parentUuid":null"#, r#""type":"message""#];
    for (format, log) in logs() {
        for appended in lookalikes.map(crate::support::event).iter().chain([&snapshot]) {
            let error =
                read_with(&Reader::new(), [format!("{log}{appended}").as_bytes()].into_iter())
                    .unwrap_err();
            assert!(error.message().starts_with("the format changes"), "{format}: {error}");
        }
    }
}

#[test]
fn from_is_suggested_only_where_two_formats_claim_a_record() {
    let hint = |second: String| {
        let joined = lines(super::agents::claude_stream()) + &second;
        let error = read_with(&Reader::new(), [joined.as_bytes()].into_iter()).unwrap_err();
        error.hint().map(str::to_owned)
    };
    assert!(hint(lines(super::qwen::stream())).unwrap().contains("--from qwen-stream"));
    assert_eq!(hint(lines(super::codex::sample())), None);
}
