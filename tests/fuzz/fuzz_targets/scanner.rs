//! The scanner and the chunks must agree with struson reading alone, errors and places included.
//! The first two bytes choose the route.

#![no_main]

use std::num::NonZeroUsize;

use agenttrace::internals::Tuning;
use agenttrace::{Format, Input, Reader};

fn outcome(trace: &[u8], lenient: bool, tuning: Tuning) -> String {
    // Asking for the number of cores reads files, which would take most of the time.
    static READER: std::sync::LazyLock<Reader> = std::sync::LazyLock::new(Reader::new);
    let reader = READER.clone().threads(NonZeroUsize::MIN).format(Format::Events);
    let mut events = String::new();
    let reading =
        reader.lenient(lenient).tuning(tuning).for_each([Input::reader("t", trace)], |event| {
            events += &format!("{event:?}\n");
            Ok(())
        });
    format!("{events}{reading:?}")
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [route, size, trace @ ..] = data else { return };
    // A compressed input can be huge, and tells nothing about the scanner.
    if matches!(trace, [0x1F, 0x8B, ..] | [_, 0xB5 | 0x2A, ..]) {
        return;
    }
    let levels = Tuning::instruction_sets();
    let tuning = Tuning {
        scanner: Some(levels[usize::from(route >> 2) % levels.len()]),
        chunk_bytes: 1 + usize::from(*size).pow(2) / 16,
        window_bytes: if route & 2 == 0 { 1 << 20 } else { 100 },
        ..Tuning::default()
    };
    let authority = Tuning { scanner: None, chunk_bytes: trace.len() + 1, ..tuning };
    let lenient = route & 1 == 1;
    assert_eq!(outcome(trace, lenient, tuning), outcome(trace, lenient, authority));
});
