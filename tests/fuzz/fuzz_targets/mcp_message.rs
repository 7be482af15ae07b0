//! The message reader must make the same of a line by any route, and never panic. The first byte
//! chooses the size of a chunk.

#![no_main]

use agenttrace::internals::Tuning;
use agenttrace::internals::describe_messages;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [size, lines @ ..] = data else { return };
    let tuning = Tuning { chunk_bytes: 1 + usize::from(*size).pow(2) / 16, ..Tuning::default() };
    let authority = Tuning { scanner: None, chunk_bytes: lines.len() + 1, ..tuning };
    assert_eq!(describe_messages(lines, tuning), describe_messages(lines, authority));
});
