//! What all kinds of findings share: the report's measures, its evidence, and some words.

use super::{Facts, Finding, FindingKind};
use crate::query::fold::Topic;
use crate::query::report::{Command, Invocation, Measured, Report};
use crate::query::rows::{Call, Exhibit};
use crate::table::cause::CauseId;
use crate::table::filter::{Flag, exact_glob};
use crate::table::prices::{Cost, Usd};
use crate::table::units::{counted, cut, share};

pub const NAME_CHARS: usize = 40;
pub const CAUSE_CHARS: usize = 90;
/// Less time is no finding, whatever its share.
pub const MIN_MS: u64 = 1000;
/// One tool, command or run stands out from this share of the time or the cost.
pub const LARGE_SHARE: f64 = 0.15;
/// What could be avoided altogether is worth a finding from this share.
pub const NOTABLE_SHARE: f64 = 0.02;
/// Naming a tool that has this much says little, so its heaviest command is named instead.
pub const NEARLY_ALL: f64 = 0.9;
pub const MAX_EVIDENCE: usize = 5;

pub struct Found {
    /// The finding's share of the dollars, the time, the runs or the calls.
    pub weight: f64,
    pub finding: Finding,
}

pub struct Finder<'a> {
    pub report: &'a Report,
    pub invocation: &'a Invocation,
    /// The causes, of calls or of turns, that some finding has told of already.
    pub told_causes: Vec<CauseId>,
    /// The tool whose repeats have been told of, with their carried tokens.
    pub told_repeat: Option<(&'a str, u64)>,
}

/// A tool, or one of its subtools.
#[derive(Clone, Copy)]
pub struct Named<'a> {
    pub tool: &'a str,
    pub subtool: Option<&'a str>,
}

impl Found {
    pub fn new(kind: FindingKind, weight: f64, text: String, next: Command, facts: Facts) -> Self {
        let command = next.line.clone();
        Self { weight, finding: Finding { kind, text, command, next, facts, evidence: Vec::new() } }
    }

    /// Where no single rows have been kept, one that sums them up is the evidence.
    pub fn finish(mut self) -> Finding {
        if self.finding.evidence.is_empty() {
            let Facts {
                tool, subtool, name, count, runs, duration_ms, tokens, context_bytes, ..
            } = self.finding.facts.clone();
            let sum = Exhibit {
                name: tool.or(name),
                subtool,
                count,
                of: runs,
                duration_ms,
                tokens,
                context_bytes,
                ..Exhibit::default()
            };
            self.finding.evidence.push(sum);
        }
        self.finding
    }

    pub fn shown_by(mut self, evidence: impl IntoIterator<Item = Exhibit>) -> Self {
        self.finding.evidence.extend(evidence.into_iter().take(MAX_EVIDENCE));
        self
    }
}

impl<'a> Finder<'a> {
    pub fn new(report: &'a Report, invocation: &'a Invocation) -> Self {
        Self { report, invocation, told_causes: Vec::new(), told_repeat: None }
    }

    pub fn is_of_sessions(&self) -> bool {
        self.report.coverage.run_noun() == "session"
    }

    pub fn run_count(&self) -> u64 {
        self.report.all_calls.runs
    }

    pub fn runs(&self, count: u64) -> String {
        counted(count, self.report.coverage.run_noun())
    }

    /// Finds the tool with the most `weight`. If that has `least_share` of the `total`, its heaviest
    /// subtool says more, unless the weight is spread over many or lies with calls that have none.
    pub fn heaviest(
        &self,
        weight: impl Fn(&Measured) -> u64,
        total: u64,
        least_share: f64,
    ) -> Option<(Named<'a>, &'a Measured)> {
        let row = self.report.tools.iter().rev().max_by_key(|tool| weight(tool))?;
        let (tool, subtools) = (row.name(), &row.parts);
        let unnamed = subtools.iter().map(&weight).fold(weight(row), u64::saturating_sub);
        let says_more = |part: &Measured| {
            part.tally.calls == row.tally.calls
                || share(weight(row), total) >= least_share
                    && share(weight(part), total) >= LARGE_SHARE
                    && weight(part) >= unnamed
        };
        Some(match subtools.iter().rev().max_by_key(|it| weight(it)) {
            Some(part) if says_more(part) => (Named { tool, subtool: Some(part.name()) }, part),
            _ => (Named { tool, subtool: None }, row),
        })
    }

    pub fn of_calls(&self, calls: u64) -> f64 {
        share(calls, self.report.totals.total_events)
    }

    pub fn of_time(&self, ms: u64) -> f64 {
        share(ms, self.report.time.total_ms())
    }

    /// Returns what all turns are known to have cost.
    pub fn total_cost(&self) -> Usd {
        self.report.cost().unwrap_or_default().at_least
    }

    pub fn of_cost(&self, cost: Cost) -> f64 {
        share(cost.at_least.billionths(), self.total_cost().billionths())
    }

    /// Estimates what calls that did no good have cost, from what a call and its turn cost in the mean.
    pub fn cost_of_calls(&self, calls: u64) -> Option<Usd> {
        const CENT: u64 = 10_000_000;
        let [failed_turns, requests] =
            self.report.failed_turns().filter(|_| self.report.runs.is_some())?;
        let each = self.report.cost()?.exact()?.billionths()
            / (requests - failed_turns).max(self.report.totals.total_events).max(1);
        Some(Usd(each.saturating_mul(calls))).filter(|cost| cost.billionths() >= CENT)
    }

    /// A share of a cost that leaves something out is one of what is known.
    pub fn whole_cost(&self) -> &'static str {
        if self.report.cost().is_some_and(|cost| cost.is_partial) {
            "the known cost"
        } else {
            "the cost"
        }
    }

    pub fn exhibits(&self, topic: Topic) -> impl Iterator<Item = Exhibit> + use<'a> {
        self.report
            .exhibits
            .iter()
            .filter(move |(of, _)| *of == topic)
            .map(|(_, exhibit)| exhibit.clone())
    }

    /// Returns the calls of one tool on a topic. Only logs have those, so for other traces `calls` stand in.
    pub fn exhibits_of(&self, named: Named<'_>, topic: Topic, calls: &[Call]) -> Vec<Exhibit> {
        let is_named = |exhibit: &Exhibit| {
            exhibit.name.as_deref() == Some(named.tool)
                && (named.subtool.is_none() || exhibit.subtool.as_deref() == named.subtool)
        };
        let own: Vec<_> = self.exhibits(topic).filter(is_named).collect();
        if own.is_empty() {
            calls.iter().cloned().map(Exhibit::from).filter(is_named).collect()
        } else {
            own
        }
    }
}

impl Named<'_> {
    fn whole_name(self) -> String {
        self.subtool
            .map_or_else(|| self.tool.to_owned(), |subtool| format!("{}: {subtool}", self.tool))
    }

    pub fn name(self) -> String {
        cut(&self.whole_name(), NAME_CHARS)
    }

    pub fn flag(self) -> Flag {
        ("--tool", exact_glob(&self.whole_name()))
    }

    pub fn facts(self) -> Facts {
        Facts {
            tool: Some(self.tool.to_owned()),
            subtool: self.subtool.map(str::to_owned),
            ..Facts::default()
        }
    }
}

pub fn times(number: u64) -> String {
    if number == 1 { "once".to_owned() } else { counted(number, "time") }
}
