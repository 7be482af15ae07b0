//! Agents' logs. The records here are made up, in the shapes that real ones have.

mod agents;
mod archiving_again;
mod billing;
mod binary;
mod calls;
mod carried;
pub mod claude_code;
mod codex;
mod copilot;
mod cut_files;
mod dialects;
pub mod dollars;
pub mod failed_turns;
mod faults;
mod folders;
mod gemini;
mod generated;
mod harnesses;
mod joined;
mod json;
mod local;
mod log_events;
mod long;
mod narrow;
mod openhands;
mod otlp;
mod pi;
mod prices;
mod qwen;
mod records;
mod replays;
pub mod runs;
mod steps;
pub mod story;
mod tables;
mod usage;
mod version_1;
pub mod whole_runs;
mod work;

use agenttrace::{Coverage, Format, Input, Reader};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::routes::assert_reads_alike;
use crate::support::{lines, seeded, traces};

/// The events of some files, and what was left out.
fn read(files: &[&str]) -> (Value, Coverage) {
    read_with(&Reader::new(), files.iter().map(|file| file.as_bytes())).unwrap()
}

fn read_with<'a>(
    reader: &Reader,
    files: impl Iterator<Item = &'a [u8]>,
) -> agenttrace::Result<(Value, Coverage)> {
    let mut events = Vec::new();
    let reading = reader.for_each(files.map(|file| Input::reader("t", file)), |event| {
        events.push(json!(event));
        Ok(())
    })?;
    Ok((events.into(), reading.coverage))
}

/// `seconds` after the start of 2026.
fn at(seconds: u64) -> String {
    format!("2026-01-01T00:{:02}:{:02}.000Z", seconds / 60, seconds % 60)
}

fn logs() -> [(Format, String); 12] {
    [
        (Format::ClaudeCode, lines(claude_code::sample())),
        (Format::Codex, lines(codex::sample())),
        (Format::Otlp, lines(otlp::sample())),
        (Format::Pi, lines(agents::pi())),
        (Format::Copilot, lines(agents::copilot())),
        (Format::Gemini, lines(agents::gemini())),
        (Format::Qwen, lines(agents::qwen())),
        (Format::Opencode, lines(agents::opencode_stream())),
        (Format::ClaudeStream, lines(agents::claude_stream())),
        (Format::GeminiStream, lines(gemini::stream())),
        (Format::QwenStream, lines(qwen::stream())),
        (Format::CodexExec, lines(agents::codex_exec(100))),
    ]
}

pub fn any_log() -> impl Strategy<Value = (Format, String)> {
    proptest::sample::select(logs().to_vec())
}

/// A sample of every format, which can all be damaged alike.
fn all_logs() -> Vec<(Format, String)> {
    let runs = [
        (Format::Atif, runs::atif()),
        (Format::Inspect, runs::inspect()),
        (Format::SweAgent, runs::swe_agent()),
        (Format::MiniSweAgent, runs::mini()),
        (Format::Spans, runs::flat_span()),
        (Format::Jaeger, runs::jaeger()),
        (Format::Langfuse, runs::langfuse()),
        (Format::Chat, runs::chat()),
        (Format::OpenHands, json!({ "history": openhands::events() })),
    ];
    logs().into_iter().chain(runs.map(|(format, run)| (format, lines([run])))).collect()
}

#[test]
fn every_format_has_a_sample_that_is_taken_for_it() {
    let mut found: Vec<_> =
        all_logs().iter().map(|(format, log)| (*format, read(&[log]).1.formats)).collect();
    found.sort();
    let expected: Vec<_> =
        Format::ALL[1..].iter().map(|&format| (format, [format].into())).collect();
    assert_eq!(found, expected);
}

fn junk_line() -> impl Strategy<Value = String> {
    prop_oneof![
        "[ -~]{0,40}",
        r#"[\{\}\[\]":,a\\\x00]{1,12}"#,
        Just(r#"{"type":"unknown","status":"x"}"#.to_owned())
    ]
}

/// As lines, as `jq -s .` and `jq .` write it, and as an array on one line.
fn layouts(log: &str) -> [String; 4] {
    let records: Vec<Value> = log.lines().map(|line| line.parse().unwrap()).collect();
    let pretty = lines(records.iter().map(|record| format!("{record:#}")));
    [log.to_owned(), format!("{:#}", json!(records)), pretty, json!(records).to_string()]
}

#[test]
fn every_layout_of_a_log_has_the_same_events_by_every_route() {
    for (format, log) in logs() {
        for layout in layouts(&log) {
            let (events, coverage) = read(&[&layout]);
            assert_eq!(
                (events, coverage.skipped_records),
                (read(&[&log]).0, 0),
                "{format}: {layout}"
            );
            assert_reads_alike(&[layout.as_bytes()]);
        }
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_damaged_log_reads_alike_by_every_route(
        log in (proptest::sample::select(all_logs()), 0..4_usize).prop_flat_map(|((_, log), layout)| traces::mutated(Just(layouts(&log)[layout].repeat(2)))),
    ) {
        assert_reads_alike(&[&log]);
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_repeated_log_has_the_same_events((_, log) in any_log(), times in 2..4_usize) {
        let (expected, once) = read(&[&log]);
        for (events, coverage) in [read(&[&log.repeat(times)]), read(&vec![&*log; times])] {
            prop_assert_eq!(&events, &expected);
            prop_assert_eq!(coverage.unattributed_input_tokens, once.unattributed_input_tokens);
            prop_assert_eq!(coverage.unanswered_calls, once.unanswered_calls);
        }
    }

    #[test]
    fn junk_lines_change_no_event(
        (_, log) in any_log(),
        junk in proptest::collection::vec((any::<proptest::sample::Index>(), junk_line()), 1..6),
    ) {
        let mut all: Vec<&str> = log.lines().collect();
        junk.iter().for_each(|(index, line)| all.insert(index.index(all.len() + 1), line));
        prop_assert_eq!(read(&[&lines(all)]).0, read(&[&log]).0);
    }

    #[test]
    fn a_mutated_log_still_yields_valid_events(
        (format, log) in proptest::sample::select(all_logs()).prop_flat_map(|(format, log)| (Just(format), traces::mutated(Just(log)))),
    ) {
        let (events, _) = read_with(&Reader::new().format(format), [&log[..]].into_iter()).unwrap();
        prop_assert_eq!(&read(&[&events.to_string()]).0, &events);
    }
}
