//! Agents' own logs.
//!
//! ```text
//!  cutter ─► extract ─────────► apply ──────────► copies ──────────► settled ─► batches
//!  records   facts: any thread  log: one file,    all files,         calls and turns:
//!                               in order          in order           any thread
//! ```
//!
//! To add a format, implement [`LogFormat`] in a file of its own, and give it a line in the registry.

mod argument;
pub mod atif;
pub mod chat;
pub mod claude_code;
pub mod codex;
mod content;
mod conversation;
mod copies;
pub mod copilot;
mod cutter;
mod extraction;
mod facts;
mod format_guard;
pub mod gemini;
mod id;
pub mod inspect;
pub mod langfuse;
mod layers;
mod log;
mod messages;
mod nested_spans;
pub mod opencode;
pub mod otlp;
mod packed;
pub mod pi;
pub mod qwen;
mod repeats;
mod run;
mod scoping;
mod settled;
mod shell;
mod spool;
pub mod swe_agent;
mod text_failure;
mod threads;
mod totals;

pub use copies::Seen;
use cutter::{Framing, Outline};
use extraction::Extraction;
use format_guard::FormatGuard;
pub use log::{Log, Source};
pub use run::outcome_text;
use serde::Deserialize;
pub use settled::{Part, Settled};

use super::{Format, Settings};
use crate::error::{Place, Result};
use crate::input::Stream;
use crate::json::TopLevel;
use crate::pool::Pool;

/// A format of logs. Its value is the state of reading one file.
pub trait LogFormat: Default + 'static {
    const FRAMING: Framing;
    /// For a format whose records may stand in a document.
    const OUTLINE: Option<Outline> = None;
    const TRAITS: Traits = Traits::AGENT;

    /// The fields that it reads. Absent ones, and those of another type, take their defaults.
    type Record<'a>: Deserialize<'a>;
    /// What is worth keeping of a record. It should be small, and leave `apply` little to do.
    type Fact: Send;

    /// What a top-level object, of which only the start may be at hand, says for the format.
    fn sniff(record: &TopLevel<'_>) -> Option<Confidence>;

    /// Whether a record is plainly of this format, which spares a second look for another.
    fn is_familiar(_: &Self::Record<'_>) -> bool {
        false
    }

    /// Runs on any thread and in any order, so it sees nothing but the record.
    fn extract(record: Self::Record<'_>, out: &mut Extraction<'_, Self::Fact>);

    /// Likewise for the heading of a [group](Framing::heading_key), or what comes before a [list](Outline).
    fn extract_heading(_: Self::Record<'_>, _: &mut Extraction<'_, Self::Fact>) {}

    /// Gets the facts of a file in order, each with the place of its record.
    fn apply(&mut self, fact: Self::Fact, place: Place, log: &mut Log);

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
    /// Its logs are runs that have nothing to do with each other, so each can be passed on as it ends.
    pub is_of_runs: bool,
    pub records_tool_tokens: bool,
    /// Whether a call that was made directly inside one of the same tool is a copy of it.
    pub has_nested_copies: bool,
    /// Where the logs of a session's subagents are, in the folder that is named after its file.
    pub subagents_folder: Option<&'static str>,
    /// The name of a folder of logs, and of the file beside it that names their project.
    pub project_file: Option<(&'static str, &'static str)>,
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
    const AGENT: Self = Self {
        more_extensions: &[],
        columns: &[],
        is_of_runs: false,
        records_tool_tokens: true,
        has_nested_copies: false,
        subagents_folder: None,
        project_file: None,
        stream_of: None,
        places: &[],
        when_empty: "the logs hold no tool call with a result",
        unreadable: |_, _| None,
    };
    const SPANS: Self = Self {
        records_tool_tokens: false,
        has_nested_copies: true,
        when_empty: "no span is a tool call",
        ..Self::AGENT
    };
    const RUNS: Self = Self {
        is_of_runs: true,
        when_empty: "the runs hold no tool call with a result",
        ..Self::AGENT
    };
}

/// Takes some whole runs of a log that is still being read.
pub type TakeRuns<'a> = &'a mut dyn FnMut(Log) -> Result<()>;

type Read =
    fn(&mut Stream<'_>, &Pool, &Settings, FormatGuard, &mut Log, TakeRuns<'_>) -> Result<()>;

/// A [`LogFormat`], as a value that can stand in a list.
pub struct LogKind {
    pub format: Format,
    pub title: &'static str,
    pub traits: Traits,
    pub sniff: fn(&TopLevel<'_>) -> Option<Confidence>,
    read: Read,
}

impl LogKind {
    pub const fn of<F: LogFormat>(format: Format, title: &'static str) -> Self {
        Self { format, title, traits: F::TRAITS, sniff: F::sniff, read: cutter::read::<F> }
    }

    /// `is_named` says that the user chose the format.
    pub fn read(
        &'static self,
        mut stream: Stream<'_>,
        pool: &Pool,
        settings: &Settings,
        is_named: bool,
        take_runs: TakeRuns<'_>,
    ) -> Result<Log> {
        let guard = if is_named { FormatGuard::Unchecked } else { FormatGuard::Only(self.format) };
        let mut log = Log::new(self, settings.heading(self.format), settings.wanted.clone());
        let finish = |log: Log| log.finish(&settings.beside);
        (self.read)(&mut stream, pool, settings, guard, &mut log, &mut |runs| {
            take_runs(finish(runs)?)
        })?;
        finish(log)
    }
}
