//! What there is to say when all inputs have been read.

use super::notes::Notes;
use super::{Reader, Reading};
use crate::error::Error;
use crate::read::formats::unknown;
use crate::read::ledger::SecondLook;
use crate::table::rules::NO_EVENTS;
use crate::table::{Coverage, Format, Key, Sink, SkippedFile};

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
    /// The sessions, if the sink wanted their steps.
    pub second_look: Option<SecondLook>,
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
            coverage: mut outside_snapshots,
            tolerated,
            has_events,
            has_others,
            has_archive,
            survey,
            mapped_fields,
            why_empty,
            lacks_subagents: _,
            disagreements: _,
        } = notes;
        outside_snapshots.undated_calls += survey.undated_calls;
        outside_snapshots.failures_lower_bound &= !survey.avoids_logs_without_flags(&reader.filter);
        // A snapshot's groups may have a key that nothing else has.
        let sees_all_keys = in_snapshots.files == 0;
        let mut coverage = in_snapshots;
        coverage.merge(&outside_snapshots);
        // A summary is of calls alone.
        let has_events = has_events || has_others && sink.wanted().turns;
        let why_empty = (!has_events).then(|| explain_emptiness(&coverage, why_empty, has_archive));

        let missing =
            || survey.missing_keys(&reader.filter).filter(|_| has_events && sees_all_keys);
        let mut caveats: Vec<_> = missing().map(Key::note_on_absence).collect();
        caveats.extend(survey.note_on_window(&reader.filter));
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
        let unknown_key = missing().find(|key| key.is_users_own()).map(|key| key.name.clone());
        let reading = Reading { coverage, tolerated, caveats, unknown_key, ..Reading::default() };
        Self { reading, outside_snapshots, why_empty, second_look: None }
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
