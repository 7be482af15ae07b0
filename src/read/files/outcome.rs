//! What there is to say when all inputs have been read.

use super::notes::Notes;
use super::{Reader, Reading};
use crate::error::Error;
use crate::read::formats::unknown;
use crate::table::rules::NO_EVENTS;
use crate::table::{Coverage, Format, Sink, SkippedFile, units};

const UNUSED_MAPPING: &str = "--map had no effect: it is for records of your own, and every input is in a format that agenttrace knows";
const SEES_CUT_TEXT: &str = "with an archive, --grep sees only the first 300 characters of a call's command, path, pattern or URL";
const NOTHING_TO_SEARCH: &str =
    "events have no arguments to search, and of a result only its error";

pub struct Outcome {
    pub reading: Reading,
    /// The part of the coverage that merged snapshots have not brought along themselves.
    pub outside_snapshots: Coverage,
    /// Set if the inputs had no events, before any filter.
    pub why_empty: Option<Error>,
}

impl Outcome {
    /// `later_caveats` follow those that the notes give rise to.
    pub fn of(
        reader: &Reader,
        notes: Notes,
        in_snapshots: Coverage,
        sink: &dyn Sink,
        later_caveats: Vec<String>,
    ) -> Self {
        let Notes {
            coverage: outside_snapshots,
            tolerated,
            has_events,
            has_others,
            has_archive,
            period,
            has_row_in_time,
            keys_found,
            mapped_fields,
            why_empty,
            lacks_subagents: _,
        } = notes;
        // A snapshot's groups may have a key that nothing else has.
        let sees_all_keys = in_snapshots.files == 0;
        let mut coverage = in_snapshots;
        coverage.merge(&outside_snapshots);
        // A summary is of calls alone.
        let has_events = has_events || has_others && sink.wanted().turns;
        let why_empty = (!has_events).then(|| explain_emptiness(&coverage, why_empty, has_archive));

        let keys =
            reader.filter.doubtful_keys().enumerate().filter(|_| has_events && sees_all_keys);
        let missing = keys.filter(|(index, _)| keys_found >> index & 1 == 0);
        let mut caveats: Vec<_> = missing.map(|(_, key)| key.note_on_absence()).collect();
        if !period.is_empty() && !has_row_in_time {
            let [first, last] = [period.earliest_start_ms, period.latest_finish_ms]
                .map(|ms| units::time(ms, 0, &reader.filter.zone));
            caveats.push(format!(
                "the window of time is empty; the input covers {first} to {last} ({})",
                reader.filter.zone
            ));
        }
        match &reader.mapping {
            Some(_) if has_archive => {}
            Some(mapping) if outside_snapshots.formats.contains(&Format::Events) => {
                caveats.extend(mapped_fields.notes_on_unused(mapping));
            }
            Some(_) => caveats.push(UNUSED_MAPPING.to_owned()),
            None => {}
        }
        if reader.filter.searches() {
            caveats.extend(
                coverage.formats.contains(&Format::Events).then(|| NOTHING_TO_SEARCH.to_owned()),
            );
            caveats.extend(has_archive.then(|| SEES_CUT_TEXT.to_owned()));
        }
        caveats.extend(later_caveats);
        let reading = Reading { coverage, tolerated, caveats, has_snapshots: false };
        Self { reading, outside_snapshots, why_empty }
    }
}

/// Says why the inputs had no events. `of_file` is what a file of our own events had to say.
fn explain_emptiness(coverage: &Coverage, of_file: Option<Error>, has_archive: bool) -> Error {
    let no_events = Error::invalid(NO_EVENTS);
    if let Some(kind) = coverage.formats.last().and_then(|format| format.log_kind()) {
        no_events.caused_by(kind.traits.when_empty.to_owned())
    } else if let Some(error) = of_file {
        error
    } else if has_archive {
        no_events.caused_by("the archive has no rows".to_owned())
    } else if coverage.files > 0 {
        no_events
    } else if let Some(SkippedFile { file, reason }) = coverage.skipped_examples.first() {
        unknown::nothing_read(&format!("{file} was skipped: {reason}"))
    } else {
        unknown::nothing_read("no file was found that may be a trace")
    }
}
