//! The records that the fold collects for a report. Snapshots store them, so a field keeps its name and its
//! meaning. They never store what a user wrote.

use std::sync::Arc;

use super::record::{FailedCalls, record};
use crate::error::Place;
use crate::table::prices::{Cost, Usd};
use crate::table::units::{self, cut};
use crate::table::{
    Batch, Figure, Figures, Position, Rate, Row, RunSum, RunText, SpentOn, Status, Subject, Unit,
    Unknown, without_worktree,
};

record! {
    /// One call that stands out.
    pub struct Call {
        tool: String => Name, Null;
        subtool: Option<String> => Name, Null;
        started_at_ms: Option<u64> => Time, Zero;
        duration_ms: Option<u64> => Duration, Zero;
        /// The part of that which it spent waiting, if it also worked.
        waiting_ms: u64 => Duration, Rare;
        status: Status => Name, Null;
        spent_on: Option<SpentOn> => Name, Null;
        context_bytes: Option<u64> => Bytes, Null;
        carried_tokens: Option<u64> => Count, Omitted;
        /// Before version 4, a snapshot stored an unknown time as 0, and named it here.
        #[serde(skip_serializing)]
        unknown: Unknown => Name, Always;
        #[serde(skip)]
        argument: Option<String> => Words, Omitted;
        position: Option<Position> => Position, Null;
    }
}

record! {
    /// One tool, or one subtool, failing three or more times running in one file.
    pub struct Streak {
        tool: String => Name, Null;
        subtool: Option<String> => Name, Null;
        errors: u64 => Count, Null;
        total_duration_ms: u64 => Duration, Null;
        input_tokens: u64 => Count, Null;
        output_tokens: u64 => Count, Null;
        /// The pattern of the first failure, which is made from a masked message.
        cause: Arc<str> => Message, Null;
        position: Option<Position> => Position, Null;
    }
}

record! {
    /// Three or more calls with the same tool, arguments and result, in one thread with no compaction
    /// between. Polls are left out.
    pub struct Repeat {
        tool: String => Name, Null;
        subtool: Option<String> => Name, Null;
        count: u64 => Count, Null;
        total_duration_ms: Option<u64> => Duration, Null;
        carried_tokens: Option<u64> => Count, Null;
        #[serde(rename = "carried_cost")]
        carried_cost_usd: Option<Cost> => Dollars, Omitted;
        session: Option<String> => Path, Null;
        #[serde(skip)]
        argument: Option<String> => Words, Omitted;
        position: Option<Position> => Position, Null;
    }
}

record! {
    /// The calls of one file.
    pub struct Source {
        file: Arc<str> => Path, Null;
        calls: u64 => Count, Null;
        errors: FailedCalls => Count, Null;
        #[serde(skip)]
        error_rate: Rate => Rate, Null;
        total_duration_ms: u64 => Duration, Null;
    }
}

record! {
    /// The times that one hook ran for a known duration.
    pub struct HookTime {
        /// What it ran on and its program, as in `PreToolUse:Bash (lint.sh)`.
        hook: String => Message, Null;
        count: u64 => Count, Null;
        total_duration_ms: u64 => Duration, Null;
    }
}

record! {
    /// One of the runs that cost most or, without prices, that used the most tokens.
    pub struct CostlyRun {
        run: String => Path, Null;
        /// A session without a title has its first prompt here.
        #[serde(skip)]
        title: Option<String> => Words, Omitted;
        project: Option<String> => Path, Omitted;
        started_at_ms: Option<u64> => Time, Null;
        duration_ms: Option<u64> => Duration, Null;
        calls: u64 => Count, Null;
        errors: FailedCalls => Count, Null;
        input_tokens: u64 => Count, Null;
        output_tokens: u64 => Count, Null;
        #[serde(rename = "cost")]
        cost_usd: Cost => Dollars, Null;
    }
}

record! {
    /// A prompt, and all that followed it until the next one. Subagents' work is included.
    pub struct Prompt {
        /// Its number in the session, from 1. What came before the first prompt has none.
        prompt: Option<u32> => Count, Null;
        #[serde(skip)]
        text: Option<String> => Words, Omitted;
        started_at_ms: Option<u64> => Time, Null;
        /// The time from then to the last turn or result.
        duration_ms: Option<u64> => Duration, Null;
        turns: u64 => Count, Null;
        failed_turns: u64 => Count, Null;
        calls: u64 => Count, Null;
        errors: FailedCalls => Count, Null;
        open_calls: u64 => Count, Null;
        input_tokens: Option<u64> => Count, Null;
        output_tokens: Option<u64> => Count, Null;
        #[serde(rename = "cost")]
        cost_usd: Option<Cost> => Dollars, Omitted;
        /// The height of the context: the most that the main agent read in one turn.
        peak_input_tokens: Option<u64> => Count, Null;
        compactions: u64 => Count, Null;
        position: Option<Position> => Position, Null;
    }
}

record! {
    /// One call, turn, prompt or run behind a finding.
    pub struct Exhibit {
        run: Option<String> => Path, Omitted;
        /// A call's tool, a hook's name, the reason for a break of the cache, a run's task, or a prompt's number.
        name: Option<String> => Name, Omitted;
        subtool: Option<String> => Name, Omitted;
        /// Its argument, prompt or title.
        #[serde(skip)]
        text: Option<String> => Words, Omitted;
        started_at_ms: Option<u64> => Time, Omitted;
        /// The time that the finding is about, such as a call's work or its wait, and likewise the tokens.
        duration_ms: Option<u64> => Duration, Omitted;
        tokens: Option<u64> => Count, Omitted;
        #[serde(skip)]
        context_bytes: Option<u64> => Bytes, Omitted;
        /// A row that stands for many has how many of them the finding is about, and how many there are.
        #[serde(skip)]
        count: Option<u64> => Count, Omitted;
        #[serde(skip)]
        of: Option<u64> => Count, Omitted;
        cost_usd: Option<Usd> => Dollars, Omitted;
        /// A run's or a prompt's cost, with what it leaves out.
        #[serde(skip)]
        marked_cost: Option<Cost> => Dollars, Always;
        position: Option<Position> => Position, Omitted;
    }
}

impl Call {
    pub fn new(batch: &Batch, row: &Row, position: Option<Position>) -> Self {
        let extras = batch.extras(row);
        let waiting_ms = row.duration_ms - extras.work_within(row.duration_ms);
        Self {
            tool: batch.labels[row.tool].to_owned(),
            subtool: batch.labels.get(row.subtool).map(str::to_owned),
            started_at_ms: batch.start_of(row),
            duration_ms: (!extras.unknown.duration_ms).then_some(row.duration_ms),
            waiting_ms: if extras.spent_on.is_some() { 0 } else { waiting_ms },
            status: extras.status,
            spent_on: extras.spent_on,
            context_bytes: row.context_bytes(),
            carried_tokens: extras.carried_tokens,
            unknown: Unknown::default(),
            argument: batch.argument(row).map(str::to_owned),
            position,
        }
    }
}

impl CostlyRun {
    pub fn new(run: &RunSum, name: &str, [input_tokens, output_tokens]: [u64; 2]) -> Self {
        Self {
            run: name.to_owned(),
            title: run.text(RunText::Title).or(run.text(RunText::FirstPrompt)).map(str::to_owned),
            project: run.text(RunText::Project).map(str::to_owned),
            started_at_ms: run.started_at_ms(),
            duration_ms: run.duration_ms(),
            calls: run.calls,
            errors: run.errors.into(),
            input_tokens,
            output_tokens,
            cost_usd: run.cost(),
        }
    }

    /// Names the run for people. A random id says nothing, so its start stands beside the title or the project.
    pub fn name(&self, chars: usize) -> String {
        let id = units::short_id(&self.run);
        let folder = self
            .project
            .as_deref()
            .and_then(|it| without_worktree(it).rsplit(['/', '\\']).find(|name| !name.is_empty()));
        match (&self.title, folder) {
            (Some(title), _) => {
                format!("\"{}\" ({})", cut(&units::one_line(title), chars), cut(id, chars))
            }
            (None, Some(folder)) if id != self.run => format!("{id} in {}", cut(folder, chars)),
            _ => cut(id, chars),
        }
    }
}

impl Prompt {
    /// Where a transcript leaves out some of the output, this marks that as a lower bound, as its cost is.
    pub fn marked(&self, name: &str) -> Option<(Unit, Figure<'_>)> {
        let is_short =
            name == "output_tokens" && self.cost_usd.is_some_and(|cost| cost.lacks_unlogged);
        self.figure(name).map(|(unit, figure)| (unit, figure.at_least_if(is_short, "")))
    }

    /// Prompts are ranked by their dollars, and without those by their input and their calls.
    pub fn weight(&self) -> (Usd, Option<u64>, u64) {
        (self.cost_usd.unwrap_or_default().at_least, self.input_tokens, self.calls)
    }
}

impl Exhibit {
    pub fn of_call(batch: &Batch, row: &Row, position: Option<Position>) -> Self {
        let call = Call::new(batch, row, position);
        let run = Self::run_of(batch, row).map(str::to_owned);
        Self {
            run,
            duration_ms: call.duration_ms,
            tokens: None,
            context_bytes: None,
            ..call.into()
        }
    }

    /// Our own events are no runs in a report.
    pub fn run_of<'a>(batch: &'a Batch, row: &Row) -> Option<&'a str> {
        batch.run_name(row.scope).filter(|_| batch.has_runs())
    }

    /// Makes that of a turn or a note.
    pub fn at(batch: &Batch, of: Subject<'_>, duration_ms: Option<u64>, place: Place) -> Self {
        Self {
            run: batch.run_name(of.scope).map(str::to_owned),
            started_at_ms: of.at_ms,
            duration_ms,
            position: Some(Position::of(&batch.heading.file, place)),
            ..Self::default()
        }
    }

    pub fn of_run(run: &RunSum) -> Self {
        Self {
            run: run.text(RunText::Name).map(str::to_owned),
            name: run.text(RunText::Task).map(str::to_owned),
            started_at_ms: run.started_at_ms(),
            duration_ms: run.duration_ms(),
            ..Self::default()
        }
    }
}

impl From<Call> for Exhibit {
    fn from(call: Call) -> Self {
        Self {
            name: Some(call.tool),
            subtool: call.subtool,
            text: call.argument,
            started_at_ms: call.started_at_ms,
            duration_ms: call.duration_ms.map(|ms| ms.saturating_sub(call.waiting_ms)),
            tokens: call.carried_tokens,
            context_bytes: call.context_bytes,
            position: call.position,
            ..Self::default()
        }
    }
}
