//! What a format of logs implements, and the helpers with which it extracts a record's facts.

pub mod content;
mod extracted;
pub mod extraction;
mod prompt;
mod quoting;
mod shape;
pub mod shell;
pub mod text_failure;
mod well_known;

pub use extracted::Extracted;
pub use extraction::{Cut, Extraction, Facts};
pub use shape::{List, Shape, Ties, WrittenAs};

use super::pairing::Log;
use crate::error::Place;
use crate::read::ledger::RunKind;
use crate::scan::json::{Object, TopLevel};
use crate::table::Format;

/// A format of logs. Its value is the state of reading one file.
pub trait LogFormat: Default + Send + 'static {
    /// The shape of its top-level objects.
    const SHAPE: &'static Shape;
    const TRAITS: Traits = Traits::AGENT;

    /// The fields that it reads. Absent ones, and those of another type, take their defaults.
    type Record<'a>: Object<'a>;
    /// What is worth keeping of a record. It should be small, and leave `apply` little to do.
    type Fact: Send + 'static;

    /// What a top-level object, of which only the start may be at hand, says for the format.
    fn sniff(record: &TopLevel<'_>) -> Option<Confidence>;

    /// Whether a record is plainly one of this format's own, which spares a second look at its keys.
    fn is_familiar(_: &Self::Record<'_>) -> bool {
        false
    }

    /// Runs on any thread and in any order, so it sees nothing but the record. That is large, and so is only lent.
    fn extract(record: &mut Self::Record<'_>, out: &mut Extraction<'_, Self::Fact>);

    /// Likewise for a [heading](Shape): what an object says before its first list.
    fn extract_heading(_: Self::Record<'_>, _: &mut Extraction<'_, Self::Fact>) {}

    /// The fact, if there is one, that an array at the top of the file has ended.
    fn end_of_array() -> Option<Self::Fact> {
        None
    }

    /// Gets the facts of a file in order, each with the place of its record.
    fn apply(&mut self, fact: Self::Fact, place: Place, log: &mut Log);

    /// In a format of runs, whether this is a run's last fact. What follows it may be applied to a
    /// new state and a new log. It sees all facts in order, with a state that none is applied to.
    fn ends_run(&mut self, _: &Self::Fact) -> bool {
        false
    }

    /// Makes such a new state from the one that has seen all facts. It has what the file has said of all its runs.
    fn for_later_runs(&self) -> Self {
        Self::default()
    }

    /// In any other format, whether the log may end before this fact, which then begins a new one.
    fn may_cut_before(&self, _: &Self::Fact, _: &Log) -> bool {
        false
    }

    /// Ends a log at such a cut.
    fn cut(&mut self, log: &mut Log) {
        std::mem::take(self).finish(log);
    }

    fn finish(self, _log: &mut Log) {}
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confidence {
    /// Enough, should nothing else in the input's opening decide.
    Likely,
    Certain,
    /// It has what sets it apart from a relative, which will claim it too.
    Unmistakable,
}

/// What the rest of the program needs to know about a format.
pub struct Traits {
    /// Beyond those of JSON.
    pub more_extensions: &'static [&'static str],
    /// The top-level keys that it reads, which are the columns needed of a table.
    #[cfg_attr(not(feature = "parquet"), allow(dead_code))]
    pub columns: &'static [&'static str],
    /// Whether its runs are sessions, traces or attempts.
    pub runs: RunKind,
    /// A call's time may include a wait for the user's approval, unless its log says otherwise.
    pub may_ask_approval: bool,
    /// Where the logs of a session's subagents are, in the folder that is named after its file.
    pub subagents_folder: Option<&'static str>,
    /// A log's name, with this in place of `.jsonl`, is a further log of its session.
    pub telemetry_ending: Option<&'static str>,
    /// The name of a folder of logs, and of the file beside it that names their project.
    pub project_file: Option<(&'static str, &'static str)>,
    /// The keys that it has under names of its own, each with its dotted path in a record that states
    /// a scope.
    pub paths_of_keys: &'static [(&'static str, &'static str)],
    /// Where a subagent's model is, as a dotted path into the `.meta.json` beside its log.
    pub model_in_meta: Option<&'static str>,
    /// The format of the transcripts that its runs also write.
    pub stream_of: Option<Format>,
    /// Where the agent keeps its logs. Each place has alternatives, of which the first counts whose
    /// `$VARIABLE` is set. The rest of a path may have wildcards.
    pub places: &'static [&'static [&'static str]],
    /// Why a log of it may have no events.
    pub when_empty: &'static str,
    /// Why an input cannot be read, if it is a relative of the format. It gets an opening that no
    /// format has claimed, and whether that is all of the input.
    pub unreadable: fn(&[u8], bool) -> Option<&'static str>,
}

impl Traits {
    pub const AGENT: Self = Self {
        more_extensions: &[],
        columns: &[],
        runs: RunKind::Session,
        may_ask_approval: true,
        subagents_folder: None,
        telemetry_ending: None,
        project_file: None,
        paths_of_keys: &[],
        model_in_meta: None,
        stream_of: None,
        places: &[],
        when_empty: "the logs hold no tool call that agenttrace recognises, or none with a result",
        unreadable: |_, _| None,
    };
    pub const SPANS: Self = Self {
        runs: RunKind::Trace,
        when_empty: "the spans hold no tool call that agenttrace recognises",
        ..Self::AGENT
    };
    pub const RUNS: Self = Self {
        runs: RunKind::Attempt,
        when_empty: "the runs hold no tool call that agenttrace recognises, or none with a result",
        ..Self::AGENT
    };
}
