//! Records events from your own code, with no trace file at all.
//!
//! `cargo run --example record_events`

use agenttrace::{Event, Fold, Status};

fn main() -> agenttrace::Result<()> {
    let mut fold = Fold::detailed();
    fold.record(&Event::new("search", 1000, 120, Status::Ok))?;
    for (started_at_ms, message) in [(1120, "timed out after 450 ms"), (1600, "timed out after 2s")]
    {
        let mut event = Event::new("fetch", started_at_ms, 450, Status::Error);
        event.error = Some(message);
        event.input_tokens = 120;
        fold.record(&event)?;
    }
    for cause in fold.into_report()?.causes {
        println!("{} times: {}", cause.count, cause.cause);
    }
    Ok(())
}
