//! What goes to standard error.

use std::io::Write;

use crate::app::render::printable;
use crate::table::units::{bytes, count, counted};
use crate::{Coverage, Reading, SkippedFile};

pub const NO_CALL_TO_GATE: &str =
    "note: the gates saw nothing: the filter kept no call, or the trace has none";

/// Unlike `eprintln!`, it does not panic when standard error is full or closed.
pub fn say(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

pub fn note(text: &str) {
    say(&printable(&format!("note: {text}")));
}

/// Whether some of the input is missing from the figures.
pub fn has_losses(coverage: &Coverage) -> bool {
    let Coverage { skipped_files, skipped_records, undated_calls, .. } = *coverage;
    skipped_files > 0 || skipped_records > 0 || undated_calls > 0
}

/// Says nothing about our own events, unless something in them was repaired or skipped.
pub fn describe(reading @ Reading { coverage, .. }: &Reading) {
    if coverage.has_logs() || coverage.skipped_files > 0 {
        say(&counts(coverage, true));
    }
    details(reading);
    if coverage.failures_lower_bound {
        note("some results have no flag, so the failures are a lower bound");
    }
}

/// Likewise for a report, whose head has the counts. Only losses are worth saying twice.
pub fn add_to_head(reading @ Reading { coverage, .. }: &Reading) {
    if coverage.has_logs() && coverage.skipped_records > 0 || coverage.skipped_files > 0 {
        say(&counts(coverage, false));
    }
    details(reading);
}

fn counts(coverage: &Coverage, has_zeros: bool) -> String {
    let formats: Vec<_> = coverage.formats.iter().map(|format| format.name()).collect();
    let counts = [
        format!("{} skipped", counted(coverage.skipped_files, "other file")),
        format!("{} skipped", counted(coverage.skipped_records, "record")),
        format!("{} repeated", counted(coverage.duplicate_calls, "call")),
        format!("{} unanswered", count(coverage.unanswered_calls)),
    ];
    let mut counts: Vec<_> =
        counts.into_iter().filter(|count| has_zeros || !count.starts_with('0')).collect();
    if coverage.unmatched_results > 0 {
        counts.push(counted(coverage.unmatched_results, "unmatched result"));
    }
    format!(
        "read {} ({}; {}): {}",
        counted(coverage.files, "file"),
        formats.join(", "),
        bytes(coverage.bytes),
        counts.join(", ")
    )
}

fn details(Reading { coverage, tolerated, caveats, .. }: &Reading) {
    for SkippedFile { file, reason, .. } in &coverage.skipped_examples {
        say(&printable(&format!("  skipped {file}: {reason}")));
    }
    if coverage.skipped_bytes > 0 {
        say(&format!("  lost to damage: {}", counted(coverage.skipped_bytes, "byte")));
    }
    for caveat in caveats {
        note(caveat);
    }
    if coverage.undated_calls > 0 {
        say(&format!(
            "note: the filter on time left out {} with no known start",
            counted(coverage.undated_calls, "call")
        ));
    }
    if !tolerated.is_empty()
        || coverage.repaired_events > 0
        || !coverage.has_logs() && coverage.skipped_records > 0
    {
        say(&format!(
            "lenient: {} repaired, {} skipped",
            coverage.repaired_events, coverage.skipped_records
        ));
        tolerated.iter().for_each(|example| say(&format!("  {}", printable(&example.to_string()))));
    }
}
