//! The few facts of a report that are most worth acting on.

mod costs;
mod failures;
mod loops;

use serde::Serialize;

use super::{Invocation, Metrics, Report, ToolReport};
use crate::filter::{Flag, exact_glob};
use crate::units::{counted, share};

const MAX_FINDINGS: usize = 5;
const NAME_CHARS: usize = 40;
const CAUSE_CHARS: usize = 90;

/// Less time is no finding, whatever its share.
const MIN_MS: u64 = 1000;
/// Of the time or the tokens, for a command or a tool.
const LARGE_SHARE: f64 = 0.15;
/// Naming a tool that has this much says little, so its heaviest command is named instead.
const NEARLY_ALL: f64 = 0.9;
/// Of the calls or their time, for a failure or a loop.
const NOTABLE_SHARE: f64 = 0.02;

/// One fact, with its evidence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What it is about.
    pub kind: FindingKind,
    /// A sentence with its figure and its share.
    pub text: String,
    /// What shows the calls behind it, quoted for a POSIX shell.
    pub command: String,
}

/// What a [`Finding`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// A cause that lost the most time, or that came most often.
    Failure,
    /// A tool or a command that has many of the failures, for different causes.
    FailingTool,
    /// The tool or command that took the most time.
    Time,
    /// Time spent waiting.
    Waiting,
    /// The tool whose calls cost the most tokens.
    Tokens,
    /// What was in the context before the first call.
    StartingContext,
    /// A call that was made again and again, with the same result or failing each time.
    Loop,
    /// MCP servers that were on offer and never called.
    UnusedServer,
}

/// With its share of the calls, the time or the tokens.
type Ranked = (f64, Finding);

struct Finder<'a> {
    report: &'a Report,
    invocation: &'a Invocation,
}

/// A tool, or one of its subtools.
#[derive(Clone, Copy)]
struct Named<'a> {
    tool: &'a str,
    subtool: Option<&'a str>,
    metrics: &'a Metrics,
}

/// The costliest first. Failures, time and tokens each have a place before any has a second.
pub fn of(report: &Report, invocation: &Invocation) -> Vec<Finding> {
    let finder = Finder { report, invocation };
    let (causes, by_share) =
        (finder.causes(), |left: &Ranked, right: &Ranked| right.0.total_cmp(&left.0));
    let [costliest, commonest] = causes.map(|cause| finder.failure(cause?));
    let mut failures = vec![costliest, commonest, finder.failing_tool(causes)];
    // Where failures are spread over many causes, their tool says more than the commonest.
    failures.sort_by_key(|found| found.as_ref().is_none_or(|(part, _)| *part < NOTABLE_SHARE));
    let families = [failures, vec![finder.time()], vec![finder.tokens()]];
    let others = [
        finder.starting_context(),
        finder.waiting(),
        finder.repeat().or_else(|| finder.streak()),
        finder.unused_servers(),
    ];
    let (mut kept, mut rest) = (Vec::new(), Vec::from_iter(others.into_iter().flatten()));
    for family in families {
        let mut found = family.into_iter().flatten();
        kept.extend(found.next());
        rest.extend(found);
    }
    rest.sort_by(by_share);
    kept.extend(rest);
    kept.truncate(MAX_FINDINGS);
    kept.sort_by(by_share);
    kept.into_iter().map(|(_, finding)| finding).collect()
}

impl<'a> Finder<'a> {
    /// The tool with the most `weight`. If that has `least_share` of the `total`, its heaviest subtool
    /// says more, unless the weight is spread over many or lies with calls that have none.
    fn heaviest(
        &self,
        weight: impl Fn(&Metrics) -> u64,
        total: u64,
        least_share: f64,
    ) -> Option<Named<'a>> {
        let ToolReport { tool, metrics, subtools } =
            self.report.tools.iter().rev().max_by_key(|tool| weight(&tool.metrics))?;
        let unnamed = subtools
            .iter()
            .map(|it| weight(&it.metrics))
            .fold(weight(metrics), u64::saturating_sub);
        let says_more = |part: &Metrics| {
            part.stats.calls == metrics.stats.calls
                || share(weight(metrics), total) >= least_share
                    && share(weight(part), total) >= LARGE_SHARE
                    && weight(part) >= unnamed
        };
        let part = subtools
            .iter()
            .rev()
            .max_by_key(|it| weight(&it.metrics))
            .filter(|it| says_more(&it.metrics));
        Some(Named {
            tool,
            subtool: part.map(|it| &*it.subtool),
            metrics: part.map_or(metrics, |it| &it.metrics),
        })
    }

    fn of_calls(&self, calls: u64) -> f64 {
        share(calls, self.report.totals.total_events)
    }

    fn of_time(&self, ms: u64) -> f64 {
        share(ms, self.report.totals.total_duration_ms)
    }

    fn found(&self, kind: FindingKind, part: f64, text: String, flags: &[Flag]) -> Option<Ranked> {
        Some((part, Finding { kind, text, command: self.invocation.calls(flags) }))
    }
}

impl Named<'_> {
    fn whole_name(self) -> String {
        self.subtool
            .map_or_else(|| self.tool.to_owned(), |subtool| format!("{}: {subtool}", self.tool))
    }

    fn name(self) -> String {
        cut(&self.whole_name(), NAME_CHARS)
    }

    fn flag(self) -> Flag {
        ("--tool", exact_glob(&self.whole_name()))
    }
}

fn times(number: u64) -> String {
    if number == 1 { "once".to_owned() } else { counted(number, "time") }
}

fn cut(text: &str, chars: usize) -> String {
    text.char_indices()
        .nth(chars)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
