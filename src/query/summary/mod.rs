//! The summary: tools, errors and totals.

mod json;

use std::io::Write;

use serde::Serialize;

use crate::error::Result;
use crate::query::fold::{Fold, StoredFailure};
use crate::table::measures::Tally;
use crate::table::{Coverage, Rate, rounded_quotient};

/// Which tools did the work, which calls failed, and the totals.
///
/// The failures may be waiting in a temporary file, so reading them can fail.
#[derive(Debug)]
pub struct Summary(Fold);

/// One tool's line in a [`Summary`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ToolSummary<'a> {
    /// The tool's name.
    pub tool: &'a str,
    /// Its calls.
    #[serde(flatten)]
    pub stats: Stats,
    /// How many of them have a known duration. It is there only if some call of the trace lacks one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timed_calls: Option<u64>,
}

/// The counts for a group of calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// How many calls there were.
    pub calls: u64,
    /// How many of them failed.
    pub errors: u64,
    /// `errors` over `calls`.
    pub error_rate: Rate,
    /// The sum of their durations.
    pub total_duration_ms: u64,
    /// The mean of the known durations, halves rounded up.
    pub avg_duration_ms: u64,
    /// The longest duration.
    pub max_duration_ms: u64,
    /// The sum of their input tokens.
    pub input_tokens: u64,
    /// The sum of their output tokens.
    pub output_tokens: u64,
}

/// One failed call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Failure<'a> {
    /// The call's position in the trace, from 0.
    pub index: u64,
    /// The tool's name.
    pub tool: &'a str,
    /// The call's message, if it had one.
    pub error: Option<String>,
}

/// The trace as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Totals {
    /// How many calls there were.
    pub total_events: u64,
    /// How many different tools were called.
    pub distinct_tools: u64,
    /// How many calls failed.
    pub total_errors: u64,
    /// `total_errors` over `total_events`.
    pub overall_error_rate: Rate,
    /// The sum of all durations.
    pub total_duration_ms: u64,
    /// The latest known finish minus the earliest known start.
    pub wall_clock_ms: u64,
    /// The sum of all input tokens.
    pub total_input_tokens: u64,
    /// The sum of all output tokens.
    pub total_output_tokens: u64,
    /// How many calls have a known duration. It is there only if some call lacks one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timed_calls: Option<u64>,
}

impl Fold {
    /// Ends the fold with a summary. A trace without events is an error.
    pub fn into_summary(mut self) -> Result<Summary> {
        self.require_events()?;
        Ok(Summary(self))
    }
}

impl Summary {
    /// The tools, in order of first appearance.
    pub fn tools(&self) -> impl ExactSizeIterator<Item = ToolSummary<'_>> {
        let has_untimed = self.0.total.untimed_calls > 0;
        self.0.tools.iter().map(move |(tool, tally)| ToolSummary {
            tool,
            stats: Stats::of(tally),
            timed_calls: has_untimed.then(|| tally.timed_calls()),
        })
    }

    /// The failed calls, in trace order.
    pub fn errors(&self) -> Result<impl Iterator<Item = Result<Failure<'_>>>> {
        let failure = |stored: StoredFailure<'_>| {
            let (tool, error) = (self.0.tools.key(stored.slot), stored.text().map(String::from));
            Ok(Failure { index: stored.index, tool, error })
        };
        Ok(self.0.failures.blocks().flat_map(move |block| match block {
            Ok((block, len)) => block.iter().take(len).map(failure).collect(),
            Err(error) => vec![Err(error)],
        }))
    }

    /// The totals.
    pub fn totals(&self) -> Totals {
        Totals::of(&self.0)
    }

    /// What was read.
    pub fn coverage(&self) -> &Coverage {
        &self.0.coverage
    }

    /// Writes what `agenttrace summarize` prints. `output` needs no buffering.
    pub fn write_json(&self, output: impl Write) -> Result<()> {
        json::write(self, output)
    }
}

impl Stats {
    pub(crate) fn of(tally: &Tally) -> Self {
        Self {
            calls: tally.calls,
            errors: tally.errors,
            error_rate: Rate::new(tally.errors, tally.calls),
            total_duration_ms: tally.total_duration_ms,
            avg_duration_ms: rounded_quotient(tally.total_duration_ms.into(), tally.timed_calls()),
            max_duration_ms: tally.max_duration_ms,
            input_tokens: tally.input_tokens,
            output_tokens: tally.output_tokens,
        }
    }
}

impl Totals {
    pub(crate) fn of(fold: &Fold) -> Self {
        let Fold { total, .. } = fold;
        Self {
            total_events: total.calls,
            distinct_tools: fold.tools.len() as u64,
            total_errors: total.errors,
            overall_error_rate: Rate::new(total.errors, total.calls),
            total_duration_ms: total.total_duration_ms,
            wall_clock_ms: fold.period.len_ms(),
            total_input_tokens: total.input_tokens,
            total_output_tokens: total.output_tokens,
            timed_calls: (total.untimed_calls > 0).then(|| total.timed_calls()),
        }
    }
}
