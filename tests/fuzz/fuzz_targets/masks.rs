//! No message makes the masks or the redaction panic, or take more than a fixed time for each byte.

#![no_main]

use std::time::{Duration, Instant};

use agenttrace::{Event, Fold, Status};

/// With the fuzzer's own counters, the masks take a small part of this.
const BUDGET_PER_BYTE: Duration = Duration::from_micros(5);
const FIXED_BUDGET: Duration = Duration::from_millis(1);
/// A pause of the machine is no find, so the quickest try counts.
const TRIES: usize = 5;

fn time_to_report(message: &str) -> Duration {
    let start = Instant::now();
    let (mut event, mut fold) = (Event::new("a", 0, 1, Status::Error), Fold::detailed());
    event.error = Some(message);
    fold.record(&event).unwrap();
    fold.into_report().unwrap();
    start.elapsed()
}

libfuzzer_sys::fuzz_target!(|unit: &str| {
    // Quadratic time needs repetition, which the fuzzer is slow to find by itself.
    for message in [unit.to_owned(), unit.repeat(1024 / unit.len().max(1))] {
        let budget = FIXED_BUDGET + BUDGET_PER_BYTE * message.len() as u32;
        assert!((0..TRIES).any(|_| time_to_report(&message) < budget));
    }
});
