//! `runs --format records`: the chosen runs of an evaluation, as they were.

use serde_json::{Value, json};

use super::runs::{atif, chat, inspect, mini, swe_agent};
use crate::encodings::gzip;
use crate::support::{Folder, Ran, lines, with};

fn runs() -> [Value; 3] {
    [0, 1, 2].map(|reward| with(with(chat(), "reward", reward), "unread", "é \" } password=sesame"))
}

/// Spells each line of the output compactly.
fn respelled(ran: Ran) -> String {
    lines(ran.ok().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()))
}

#[test]
fn the_chosen_runs_are_written_as_they_were_however_they_were_saved() {
    let (plain, pretty) = (lines(runs()), format!("{:#}", json!(runs())));
    let utf16 = ["\u{feff}", &plain].concat().encode_utf16().flat_map(u16::to_le_bytes).collect();
    let marked = ["\u{feff}", &plain.replace('\n', "\r\n")].concat().into_bytes();
    for bytes in
        [plain.clone().into_bytes(), pretty.into_bytes(), gzip(plain.as_bytes()), marked, utf16]
    {
        let folder = Folder::new();
        folder.write("t", &bytes);
        let flags = "--format records --where reward>=1";
        assert_eq!(respelled(folder.run(&format!("runs t {flags}"))), lines(&runs()[1..]));
        assert_eq!(respelled(folder.pipe(&bytes, &format!("runs {flags}"))), lines(&runs()[1..]));
        assert_eq!(
            respelled(folder.run("runs t --format records --sort reward --top 2")),
            lines([&runs()[2], &runs()[1]])
        );
    }
}

#[test]
fn a_record_keeps_the_spelling_of_its_numbers_and_strings() {
    let record = r#"{"messages":[{"role":"user","content":"\u00e9\/"}],"reward":1.50,"seed":123456789012345678901234567890}"#;
    assert_eq!(Folder::new().pipe(record, "runs --format records").ok(), format!("{record}\n"));
}

#[test]
fn a_record_is_a_whole_trajectory_or_one_sample_of_a_log() {
    for (input, record) in [atif(), mini(), swe_agent()]
        .map(|run| (run.clone(), run))
        .into_iter()
        .chain([(inspect(), inspect()["samples"][0].take())])
    {
        assert_eq!(
            respelled(
                Folder::new()
                    .pipe(format!("{input:#}"), "runs --format records --top 1 --sort order")
            ),
            lines([record])
        );
    }
}

#[test]
fn a_run_of_many_records_is_refused() {
    for log in [lines(super::claude_code::sample()), lines(super::otlp::sample())] {
        Folder::new().pipe(log, "runs --format records").fails(1, "is not one record");
    }
}
