//! What was read, and what in it did not become an event.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Format;

/// What was read, and what in it did not become an event.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Coverage {
    /// Traces and logs read. A snapshot stands for the files that it was made from.
    pub files: u64,
    /// Their length, decompressed.
    pub bytes: u64,
    /// Their formats, and those of the files that were passed over.
    pub formats: BTreeSet<Format>,
    /// Logs that were not read, since they could not change the answer to a narrow question.
    #[serde(default)]
    pub passed_over_files: u64,
    /// Files in folders that were no trace, or could not be read.
    pub skipped_files: u64,
    /// The first few of them.
    #[serde(default)]
    pub skipped_examples: Vec<SkippedFile>,
    /// Damaged records of logs, and events or lines that leniency skipped.
    pub skipped_records: u64,
    /// What the damage in logs has cost. One damaged stretch can hold many records.
    #[serde(default)]
    pub skipped_bytes: u64,
    /// Events that leniency repaired.
    pub repaired_events: u64,
    /// Further copies of a call, as resumed and forked sessions make them.
    pub duplicate_calls: u64,
    /// Calls without a result.
    pub unanswered_calls: u64,
    /// Calls that a filter on time left out because their start is unknown.
    #[serde(default)]
    pub undated_calls: u64,
    /// Some calls had no flag, and only their text could show a failure, so there may have been more.
    #[serde(default)]
    pub failures_lower_bound: bool,
    /// Results whose call is in no file of their run.
    #[serde(default)]
    pub unmatched_results: u64,
    /// Input tokens of model turns without an answered call.
    pub unattributed_input_tokens: u64,
    /// Output tokens of those turns.
    pub unattributed_output_tokens: u64,
}

/// A file in a folder that was skipped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SkippedFile {
    /// Its path.
    pub file: String,
    /// Why, in words for the user.
    pub reason: String,
}

const SKIPPED_EXAMPLES: usize = 5;

impl Coverage {
    pub(crate) fn of_skipped(file: &str, reason: &str) -> Self {
        let example = SkippedFile { file: file.to_owned(), reason: reason.to_owned() };
        Self { skipped_files: 1, skipped_examples: vec![example], ..Self::default() }
    }

    pub(crate) fn of_file(format: Format, bytes: u64) -> Self {
        Self { files: 1, bytes, formats: [format].into(), ..Self::default() }
    }

    /// Whether any of the files was an agent's log, rather than our own events.
    pub fn has_logs(&self) -> bool {
        self.formats.iter().any(|&format| format != Format::Events)
    }

    /// Whether a place must name its file to be found.
    pub(crate) fn has_several_files(&self) -> bool {
        self.files.saturating_add(self.passed_over_files) > 1
    }

    /// What the runs of these files are called: `session`, `trace` or, for any other kind or a mix, `run`.
    pub fn run_noun(&self) -> &'static str {
        let mut nouns = self.formats.iter().map(|format| format.run_noun());
        let first = nouns.next().unwrap_or("run");
        if nouns.all(|noun| noun == first) { first } else { "run" }
    }

    /// Says that a run has ended with an error, in a word that neither a call nor an unsolved task has there.
    pub(crate) fn crash_word(&self) -> &'static str {
        if self.run_noun() == "trace" { "failed" } else { "crashed" }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.formats.extend(&other.formats);
        self.failures_lower_bound |= other.failures_lower_bound;
        let room = SKIPPED_EXAMPLES.saturating_sub(self.skipped_examples.len());
        self.skipped_examples.extend(other.skipped_examples.iter().take(room).cloned());
        for (count, more) in [
            (&mut self.files, other.files),
            (&mut self.bytes, other.bytes),
            (&mut self.passed_over_files, other.passed_over_files),
            (&mut self.skipped_files, other.skipped_files),
            (&mut self.skipped_records, other.skipped_records),
            (&mut self.skipped_bytes, other.skipped_bytes),
            (&mut self.repaired_events, other.repaired_events),
            (&mut self.duplicate_calls, other.duplicate_calls),
            (&mut self.unanswered_calls, other.unanswered_calls),
            (&mut self.undated_calls, other.undated_calls),
            (&mut self.unmatched_results, other.unmatched_results),
            (&mut self.unattributed_input_tokens, other.unattributed_input_tokens),
            (&mut self.unattributed_output_tokens, other.unattributed_output_tokens),
        ] {
            *count = count.saturating_add(more);
        }
    }
}
