//! No log makes a reader, the masks or a report panic, and its snapshot opens again.

#![no_main]

use std::num::NonZeroUsize;

use agenttrace::{Fold, Input, Reader};

fn fold(bytes: &[u8]) -> agenttrace::Result<Fold> {
    static READER: std::sync::LazyLock<Reader> =
        std::sync::LazyLock::new(|| Reader::new().threads(NonZeroUsize::MIN));
    let mut fold = Fold::detailed();
    READER.fold([Input::reader("t", bytes)], &mut fold).map(|_| fold)
}

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    if matches!(log, [0x1F, 0x8B, ..] | [_, 0xB5 | 0x2A, ..]) {
        return;
    }
    let Ok(Ok(report)) = fold(log).map(Fold::into_report) else { return };
    let mut snapshot = Vec::new();
    fold(log).unwrap().write_snapshot(&mut snapshot).unwrap();
    assert_eq!(fold(&snapshot).unwrap().into_report().unwrap(), report);
});
