//! One trace gives the same figures however it is stored.

use agenttrace::Format;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::writers::write;
use super::{Call, Figures, calls, formats, losses};
use crate::logs::json::{escaped, with_fractions};
use crate::support::protobuf::{encode, with_length};
use crate::support::{lines, seeded};

fn assert_figures(format: Format, calls: &[Call], spelling: &str, files: &[Vec<u8>]) {
    let expected = Figures::of(calls, write(format, calls).has_tokens);
    let (found, coverage) =
        Figures::read(files).unwrap_or_else(|error| panic!("{format}, {spelling}: {error}"));
    assert_eq!((found, losses(&coverage)), (expected, 0), "{format}, {spelling}");
    assert_eq!(coverage.formats, [format].into(), "{spelling}");
}

fn in_string(value: &mut Value) {
    *value = value.to_string().into();
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn in_any_layout_and_with_any_spelling_of_text_and_numbers(calls in calls()) {
        for format in formats() {
            let values = write(format, &calls).values();
            for (spelling, file) in [
                ("lines", lines(&values)),
                ("an array", json!(values).to_string()),
                ("indented, for Windows", format!("\u{feff}{:#}", json!(values)).replace('\n', "\r\n")),
                ("escaped", lines(values.iter().map(escaped))),
                ("escaped as Go and PHP do", lines(&values).replace('<', "\\u003c").replace('/', "\\/")),
                ("with fractions", lines(values.iter().map(with_fractions))),
            ] {
                assert_figures(format, &calls, spelling, &[file.into()]);
            }
        }
    }

    #[test]
    fn in_several_files(calls in calls()) {
        for format in formats() {
            let (first, second) = calls.split_at(calls.len() / 2);
            let files = [first, second].map(|calls| lines(write(format, calls).values()).into_bytes());
            assert_figures(format, &calls, "two files", &files);
        }
    }

    #[test]
    fn with_lists_as_json_in_strings(calls in calls(), depths: [bool; 3]) {
        let mut run = write(Format::Chat, &calls).values().remove(0);
        for message in run["messages"].as_array_mut().unwrap() {
            if depths[0] && let Some(calls) = message.get_mut("tool_calls") {
                in_string(calls);
            }
            if depths[1] {
                in_string(message);
            }
        }
        if depths[2] {
            in_string(&mut run["messages"]);
        }
        assert_figures(Format::Chat, &calls, "strings", &[run.to_string().into()]);
    }

    #[test]
    fn as_protobuf(calls in calls()) {
        let message = encode(&write(Format::Otlp, &calls).values()[0]);
        assert_figures(Format::Otlp, &calls, "framed protobuf", &[with_length(&message)]);
        assert_figures(Format::Otlp, &calls, "protobuf", &[message]);
    }
}

proptest! {
    #![proptest_config(seeded(2))]

    #[test]
    fn with_results_longer_than_any_buffer(mut calls in calls()) {
        for call in &mut calls {
            call.text = format!("{}.", call.text).repeat(1_500_000 / (call.text.len() + 1));
        }
        for format in formats() {
            assert_figures(format, &calls, "long", &[lines(write(format, &calls).values()).into()]);
        }
    }
}
