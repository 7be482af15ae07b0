//! The few facts of a report that are most worth acting on.

mod failures;
mod finder;
mod money;
mod outcomes;
mod time;

pub use finder::{CAUSE_CHARS, NAME_CHARS};
use finder::{Finder, Found};
use serde::Serialize;

use super::{Command, Invocation, Report};
use crate::query::record::{all_shown, record, shown};
use crate::query::rows::Exhibit;
use crate::table::Rate;
use crate::table::cause::CauseId;
use crate::table::prices::Cost;

const MAX_FINDINGS: usize = 5;

/// One fact, with its evidence.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub(crate) kind: FindingKind,
    /// A sentence with its figures.
    pub text: String,
    /// What lists the rows behind it, quoted for a POSIX shell.
    pub command: String,
    #[serde(skip)]
    pub(crate) next: Command,
    #[serde(flatten, serialize_with = "shown")]
    facts: Facts,
    /// The first few rows behind it.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "all_shown")]
    pub(crate) evidence: Vec<Exhibit>,
}

record! {
    /// What the sentence of a finding names, and how much.
    pub struct Facts {
        tool: Option<String> => Name, Omitted;
        subtool: Option<String> => Name, Omitted;
        /// The run, prompt, hook, group or reason.
        name: Option<String> => Name, Omitted;
        cause: Option<CauseId> => Name, Omitted;
        /// How many calls, turns or runs the finding counts, and how many runs they touch.
        count: Option<u64> => Count, Omitted;
        runs: Option<u64> => Count, Omitted;
        #[serde(skip)]
        share: Option<Rate> => Rate, Omitted;
        duration_ms: Option<u64> => Duration, Omitted;
        tokens: Option<u64> => Count, Omitted;
        context_bytes: Option<u64> => Bytes, Omitted;
        cost_usd: Option<Cost> => Dollars, Omitted;
    }
}

/// What a [`Finding`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    /// A cause of failed calls.
    Failure,
    /// A tool that fails in much of its use, for different causes.
    FailingTool,
    /// The tool or command that worked the longest.
    Time,
    /// Time spent waiting for approvals.
    Waiting,
    /// The tool whose calls cost the most tokens.
    Tokens,
    /// A context that was unusually large before the first call.
    StartingContext,
    /// A call that was made again and again, with the same result or failing each time.
    Loop,
    /// MCP servers that were on offer and never called.
    UnusedServer,
    /// How many runs were solved.
    Outcome,
    /// Runs that ended with an error.
    FailedRuns,
    /// Requests to models that failed.
    FailedTurns,
    /// A group that has most of the failures.
    Group,
    /// The run that cost most.
    CostlyRun,
    /// The prompt of one session that cost most.
    CostlyPrompt,
    /// Breaks of the prompt cache.
    CacheBreaks,
    /// A slow hook.
    Hook,
}

/// What the input is about leads. The rest follow by their share of the dollars, the time or the runs.
pub fn of(report: &Report, invocation: &Invocation) -> Vec<Finding> {
    let mut finder = Finder::new(report, invocation);
    let mut leading = vec![finder.outcome(), finder.failed_runs()];
    let mut others = Vec::new();
    if finder.is_of_sessions() {
        leading.push(finder.costly_run().or_else(|| finder.costly_prompt()));
        others.push(finder.failed_turns());
    } else {
        leading.push(finder.failed_turns());
        others.push(finder.costly_run().filter(|found| found.weight >= finder::LARGE_SHARE));
    }
    leading.push(finder.failing_group());

    // A failure is told before the streak, the repeat or the time that it may account for.
    others.extend(finder.failures().into_iter().map(Some));
    others.extend([
        finder.failing_tool(),
        finder.streak(),
        finder.repeat(),
        finder.tokens(),
        finder.work(),
    ]);
    others.extend([
        finder.cache_breaks(),
        finder.starting_context(),
        finder.approvals(),
        finder.hook(),
    ]);
    others.push(finder.unused_servers());
    let mut others: Vec<Found> = others.into_iter().flatten().collect();
    others.sort_by(|left, right| right.weight.total_cmp(&left.weight));

    let all = leading.into_iter().flatten().chain(others);
    all.take(MAX_FINDINGS).map(Found::finish).collect()
}
