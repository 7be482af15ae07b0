//! What there is to say beside an answer. The command line prints it on standard error, and an MCP tool
//! returns it as its `caveats`.

use super::Request;
use super::options::Verb;
use crate::query::gate::{Evidence, Gate};
use crate::query::summary::Totals;
use crate::read::files::Reading;
use crate::table::units::{bytes, count, counted};
use crate::table::{Coverage, SkippedFile, Table};

pub struct Note {
    /// What stands before the text on a terminal.
    pub opening: &'static str,
    pub text: String,
    pub weight: Weight,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Weight {
    /// It says that all went as it should.
    Routine,
    Caveat,
    /// Even `--quiet` does not hide it.
    Warning,
}

impl Request {
    pub(crate) fn mention(&mut self, text: String) {
        self.notes.push(Note { opening: "", text, weight: Weight::Routine });
    }

    pub(crate) fn note_all(&mut self, texts: impl IntoIterator<Item = impl Into<String>>) {
        let note = |text: String| Note { opening: "note: ", text, weight: Weight::Caveat };
        self.notes.extend(texts.into_iter().map(Into::into).map(note));
    }

    pub(super) fn warn(&mut self, text: String) {
        self.notes.push(Note { opening: "note: ", text, weight: Weight::Warning });
    }

    /// Says nothing about our own events, unless something in them was repaired or skipped.
    pub(super) fn note_reading(&mut self, reading: &Reading) {
        let Reading { coverage, tolerated, caveats, unknown_key, .. } = reading;
        self.unknown_key.clone_from(unknown_key);
        let Coverage { skipped_files, skipped_records, undated_calls, repaired_events, .. } =
            *coverage;
        // A gate may pass only because input was lost.
        let has_losses = skipped_files > 0 || skipped_records > 0 || undated_calls > 0;
        let weight =
            if has_losses && !self.gates.is_empty() { Weight::Warning } else { Weight::Caveat };
        // The head of a report has the counts, and only losses are worth saying twice.
        let has_head = matches!(self.verb, Verb::Report | Verb::Compare);
        if coverage.has_logs() && (!has_head || skipped_records > 0) || skipped_files > 0 {
            let (text, is_routine) = describe_counts(coverage, !has_head);
            self.notes.push(Note {
                opening: "",
                text,
                weight: if is_routine { Weight::Routine } else { weight },
            });
        }
        let mut add = |opening, text| self.notes.push(Note { opening, text, weight });
        for SkippedFile { file, reason } in &coverage.skipped_examples {
            add("  ", format!("skipped {file}: {reason}"));
        }
        if coverage.skipped_bytes > 0 {
            add("  ", format!("lost to damage: {}", counted(coverage.skipped_bytes, "byte")));
        }
        caveats.iter().for_each(|caveat| add("note: ", caveat.clone()));
        if undated_calls > 0 {
            add(
                "note: ",
                format!(
                    "the filter on time left out {} with no known start",
                    counted(undated_calls, "call")
                ),
            );
        }
        if !tolerated.is_empty()
            || repaired_events > 0
            || !coverage.has_logs() && skipped_records > 0
        {
            add("", format!("lenient: {repaired_events} repaired, {skipped_records} skipped"));
            tolerated.iter().for_each(|example| add("  ", example.to_string()));
        }
        if coverage.failures_lower_bound && !has_head {
            add(
                "note: ",
                "some results have no flag, so the failures are a lower bound".to_owned(),
            );
        }
    }

    /// Warns where a gate holds for less than it seems to.
    pub(super) fn note_on_gates(&mut self, Evidence { report, comparison, .. }: Evidence<'_>) {
        let unrewarded = report.all_calls.unrewarded_runs();
        if let Some(Gate { metric, .. }) = self.gates.iter().find(|gate| gate.is_of_rewards())
            && (1..report.all_calls.runs).contains(&unrewarded)
        {
            self.warn(format!(
                "{metric} leaves out {} without a reward",
                counted(unrewarded, "run")
            ));
        }
        let is_of_all_turns = |gate: &&Gate| gate.is_of(Table::Turns) && !gate.is_of_groups;
        if let Some(Gate { metric, .. }) = self.gates.iter().find(is_of_all_turns)
            && report.has_picked_calls
        {
            self.warn(format!("{metric} is of all turns, not only those of these calls"));
        }
        if let Some(runs) = comparison.and_then(|it| it.unequal_runs())
            && self.gates.iter().any(Gate::compares_totals)
        {
            self.warn(format!(
                "a gate compares the totals of {} and {}; a rate or a mean, such as errors_per_run, allows for that",
                count(runs.base),
                counted(runs.new, "run")
            ));
        }
    }
}

pub fn missing_tokens(coverage: &Coverage, totals: &Totals) -> Option<&'static str> {
    let has_none = totals.total_input_tokens == 0 && totals.total_output_tokens == 0;
    (has_none && coverage.formats.iter().any(|format| !format.records_tool_tokens()))
        .then_some("the trace carries no tokens for tools")
}

/// Also returns whether every count is 0.
fn describe_counts(coverage: &Coverage, has_zeros: bool) -> (String, bool) {
    let formats: Vec<_> = coverage.formats.iter().map(|format| format.name()).collect();
    let mut counts = vec![
        format!("{} skipped", counted(coverage.skipped_files, "other file")),
        format!("{} skipped", counted(coverage.skipped_records, "record")),
        format!("{} repeated", counted(coverage.duplicate_calls, "call")),
        format!("{} unanswered", count(coverage.unanswered_calls)),
    ];
    counts.retain(|count| has_zeros || !count.starts_with('0'));
    if coverage.unmatched_results > 0 {
        counts.push(counted(coverage.unmatched_results, "unmatched result"));
    }
    let (files, size) = (counted(coverage.files, "file"), bytes(coverage.bytes));
    let passed_over = match coverage.passed_over_files {
        0 => String::new(),
        others => format!(" and passed over {}", count(others)),
    };
    let text = format!(
        "read {files} ({}; {size}){passed_over}: {}",
        formats.join(", "),
        counts.join(", ")
    );
    (text, counts.iter().all(|count| count.starts_with('0')))
}
