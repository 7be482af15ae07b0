//! No log makes a reader, the masks or a report panic, its snapshot opens again, and small
//! chunks change nothing. A line of JSON in a log is damaged only if serde_json says so.

#![no_main]

use std::num::NonZeroUsize;

use agenttrace::internals::Tuning;
use agenttrace::{Fold, Format, Input, Reader};

static READER: std::sync::LazyLock<Reader> =
    std::sync::LazyLock::new(|| Reader::new().threads(NonZeroUsize::MIN));

fn events(reader: Reader, bytes: &[u8]) -> (String, Option<u64>) {
    let mut text = String::new();
    let reading = reader.for_each([Input::reader("t", bytes)], |event| {
        text += &format!("{event:?}");
        Ok(())
    });
    (format!("{text}{reading:?}"), reading.ok().map(|reading| reading.coverage.skipped_records))
}

fn compare_with_serde_json(value: &str) {
    let line = format!(r#"{{"x":[{value}]}}"#);
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&line).is_ok();
    // Two whole records on one line are no damage, and depth has a limit.
    if !value.contains(['\n', '\0']) && !value.contains("]}") && value.len() < 900 {
        let (_, skipped) = events(READER.clone().format(Format::ClaudeCode), line.as_bytes());
        assert!(!is_json || skipped == Some(0));
    }
}

fn fold(bytes: &[u8]) -> agenttrace::Result<Fold> {
    let mut fold = Fold::detailed();
    READER.fold([Input::reader("t", bytes)], &mut fold).map(|_| fold)
}

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    if matches!(log, [0x1F, 0x8B, ..] | [_, 0xB5 | 0x2A, ..]) {
        return;
    }
    str::from_utf8(log).into_iter().for_each(compare_with_serde_json);
    let in_chunks = Tuning { chunk_bytes: 1 + log.len() % 200, ..Tuning::default() };
    assert_eq!(events(READER.clone().tuning(in_chunks), log), events(READER.clone(), log));
    let Ok(Ok(report)) = fold(log).map(Fold::into_report) else { return };
    let mut snapshot = Vec::new();
    fold(log).unwrap().write_snapshot(&mut snapshot).unwrap();
    assert_eq!(
        format!("{:?}", fold(&snapshot).unwrap().into_report().unwrap()),
        format!("{report:?}")
    );
});
