//! The few sentences that open a comparison: what clearly changed, by how much, and where.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::findings::{CAUSE_CHARS, NAME_CHARS, cut};
use super::run_changes::{MIN_RUNS, MeanChange, OutcomesChange, RunsChange};
use super::statistics::Verdict;
use super::{Change, GroupChange, GroupReport, Report, ToolChange};
use crate::query::fold::{Cause, RunMetric};
use crate::table::units::{self, count, counted, duration, percent, share};

const MAX_CHANGES: usize = 4;
/// A part accounts for a change if it has this much of it.
const MOST: f64 = 0.5;
/// A smaller change in a percentile is not worth a sentence.
const NOTABLE_CHANGE: f64 = 0.05;

pub struct Evidence<'a> {
    pub reports: Change<&'a Report>,
    pub runs: Option<&'a RunsChange>,
    pub outcomes: Option<&'a OutcomesChange>,
    pub all_calls: &'a ToolChange,
    pub tools: &'a [ToolChange],
    pub groups: Option<&'a [GroupChange]>,
}

impl Evidence<'_> {
    pub fn sentences(&self) -> Vec<String> {
        let counts = self.runs.and_then(|runs| runs.count.both());
        let has_enough = counts.is_some_and(|counts| counts.base.min(counts.new) >= MIN_RUNS);
        let mut sentences = Vec::from_iter(self.outcomes.map(describe_tasks));
        if let (Some(runs), Some(counts)) = (self.runs, counts) {
            let mut clear: Vec<_> =
                runs.means.iter().filter(|change| change.verdict != Verdict::Unclear).collect();

            // How the runs ended and what they cost come before what they did on the way.
            let rank = |change: &MeanChange| {
                (change.metric.is_rate(), change.metric == RunMetric::CostUsd, change.effect.0)
            };
            clear.sort_by(|left, right| {
                rank(right).partial_cmp(&rank(left)).expect("effects are finite")
            });
            let of = format!("{} and {}", count(counts.base), counted(counts.new, self.noun()));
            if !has_enough {
                sentences
                    .push(format!("With {of}, there are too few to tell a change from chance."));
            } else if clear.is_empty()
                && self.reports.base.moments.is_some()
                && self.reports.new.moments.is_some()
            {
                sentences
                    .push(format!("Over {of}, no mean changed by more than chance would explain."));
            }
            sentences
                .extend(clear.iter().take(MAX_CHANGES).map(|change| self.describe_mean(change)));
        }
        // Calls are the samples only where there are no runs to go by.
        if !has_enough && self.knows_failures() {
            sentences.extend(self.describe_group().or_else(|| self.describe_calls()));
        }
        sentences.extend(self.describe_gaps());
        sentences
    }

    fn noun(&self) -> &'static str {
        let nouns = self.reports.map(|report| report.coverage.run_noun());
        if nouns.base == nouns.new { nouns.new } else { "run" }
    }

    fn knows_failures(&self) -> bool {
        !self.reports.base.has_unknown_failures() && !self.reports.new.has_unknown_failures()
    }

    fn describe_mean(&self, change: &MeanChange) -> String {
        let (metric, noun) = (change.metric, self.noun());
        let Change { base, new } = change.mean.map(|mean| mean.unwrap_or_default().0);
        let subject = match metric {
            RunMetric::RunErrorRate => format!("The share of {noun}s that failed"),
            RunMetric::SolveRate => format!("The share of {noun}s that were solved"),
            _ => format!("{} per {noun}", metric.title()),
        };
        let verb = if change.verdict == Verdict::Rose { "rose" } else { "fell" };
        let by = match (new - base).abs() / base {
            size if metric.is_rate() || size >= 2.0 => String::new(),
            size => format!(" {},", percent(size)),
        };
        let (from, to) = (metric.show(base), metric.show(new));
        let mut text = format!(
            "{subject} {verb}{by} from {from} to {to}, over {} and {}",
            count(change.runs.base),
            counted(change.runs.new, noun)
        );
        let group = self.part_with_most(change, |report| groups_of(report, metric));
        let places: Vec<_> = group
            .into_iter()
            .chain(self.part_with_most(change, |report| parts_of(report, metric)))
            .collect();
        if !places.is_empty() {
            text += &format!(", mostly {}", places.join(" and "));
        }
        text + "."
    }

    /// Names the part that accounts for most of a change. `parts` gives a side's total for each.
    fn part_with_most(
        &self,
        change: &MeanChange,
        parts: impl Fn(&Report) -> Vec<(String, f64)>,
    ) -> Option<String> {
        let mut shifts = IndexMap::<String, f64, RandomState>::default();
        for (report, runs, sign) in
            [(self.reports.base, change.runs.base, -1.0), (self.reports.new, change.runs.new, 1.0)]
        {
            for (name, total) in parts(report) {
                *shifts.entry(name).or_default() += sign * total / runs as f64;
            }
        }
        let difference = change.mean.new?.0 - change.mean.base?.0;
        let accounted = shifts.into_iter().rev().map(|(name, shift)| (name, shift / difference));
        let (name, part) = accounted.max_by(|left, right| left.1.total_cmp(&right.1))?;
        // A part that has far more than the whole change has only taken the place of another.
        (MOST..=1.0 + MOST).contains(&part).then_some(name)
    }

    /// Describes the group that changed most, if its failures or its times did.
    fn describe_group(&self) -> Option<String> {
        let GroupChange { key, change, excess_errors, .. } = self.groups?.first()?;
        let (base, whose) = match change.calls.base {
            0 => (self.all_calls, "for the whole base trace"),
            _ => (change, "before"),
        };
        if *excess_errors != 0 {
            let [was, is] = [base.error_rate.base, change.error_rate.new].map(units::rate);
            return Some(format!(
                "{key}: {is} of {} failed, against {was} {whose}.",
                counted(change.calls.new, "call")
            ));
        }
        let (was, is) = (base.p95_duration_ms.base, change.p95_duration_ms.new);
        let is_timed = base.timed_calls.base > 0 && change.timed_calls.new > 0;
        (is_timed && share(was.abs_diff(is), was) >= NOTABLE_CHANGE)
            .then(|| format!("{key}: p95 is {}, against {} {whose}.", duration(is), duration(was)))
    }

    fn describe_calls(&self) -> Option<String> {
        let has_changed = |tool: &&ToolChange| {
            tool.error_rate.base != tool.error_rate.new && !tool.error_rate_is_noise
        };
        let changed = self.tools.iter().chain([self.all_calls]).find(has_changed)?;
        let whose = changed.tool.as_ref().map_or("all calls".to_owned(), |tool| {
            format!("the calls of {}", cut(tool, NAME_CHARS))
        });
        let (Change { base, new }, calls) = (changed.error_rate, changed.calls);
        let verb = if new > base { "rose" } else { "fell" };
        Some(format!(
            "Failures {verb} from {} to {} of {whose}, over {} and {}.",
            units::rate(base),
            units::rate(new),
            count(calls.base),
            counted(calls.new, "call")
        ))
    }

    /// Says what one side lacks that the other has.
    fn describe_gaps(&self) -> Vec<String> {
        let mut gaps = Vec::new();
        let Change { base, new } = self.reports;
        for (side, own, other) in [("base", base, new), ("new", new, base)] {
            let lacks = |metric: &RunMetric| {
                own.moments_of(*metric).is_none() && other.moments_of(*metric).is_some()
            };
            let lacking: Vec<_> = RunMetric::ALL
                .into_iter()
                .filter(lacks)
                .map(|metric| metric.title().to_lowercase())
                .collect();
            if own.moments.is_none() {
                gaps.push(format!("The {side} trace has a snapshot from before the figures of runs were kept, so runs are not compared."));
            } else if own.runs.is_none() && other.runs.is_some() {
                gaps.push(format!("The {side} trace has no runs, so only calls are compared."));
            } else if !lacking.is_empty() {
                gaps.push(format!(
                    "For the runs of the {side} trace, these are unknown and not compared: {}.",
                    lacking.join(", ")
                ));
            } else if own.scores.is_empty() && !other.scores.is_empty() {
                gaps.push(format!(
                    "The {side} trace has no tasks with rewards, so tasks are not compared."
                ));
            }
        }
        gaps
    }
}

fn describe_tasks(outcomes: &OutcomesChange) -> String {
    let verdict = match outcomes.verdict {
        _ if outcomes.tasks == 0 => return "The two sides have no task in common.".to_owned(),
        Verdict::Rose => "a clear gain",
        Verdict::Fell => "a clear loss",
        Verdict::Unclear => "chance could explain that",
    };
    format!(
        "Of {} on both sides, {} did better and {} worse: {verdict}.",
        counted(outcomes.tasks, "task"),
        count(outcomes.gained),
        count(outcomes.lost)
    )
}

/// Returns each group's total of a figure.
fn groups_of(report: &Report, metric: RunMetric) -> Vec<(String, f64)> {
    let total = |group: &GroupReport| {
        Some(match metric {
            RunMetric::RunErrorRate => group.outcomes?.failed? as f64,
            RunMetric::SolveRate => group.outcomes?.solved? as f64,
            RunMetric::Calls => group.metrics.stats.calls as f64,
            RunMetric::Errors => group.metrics.stats.errors as f64,
            RunMetric::Turns => group.model?.turns? as f64,
            RunMetric::FailedTurns => group.model?.failed_turns? as f64,
            RunMetric::InputTokens => group.model?.model_input_tokens? as f64,
            RunMetric::CostUsd => group.model?.cost_usd??.into(),
            RunMetric::DurationMs => group.metrics.stats.total_duration_ms as f64,
        })
    };
    let groups = report.groups.iter().flatten().filter(|group| !group.overflow);
    groups
        .filter_map(|group| {
            Some((format!("in {}", cut(&group.key.to_string(), CAUSE_CHARS)), total(group)?))
        })
        .collect()
}

/// Returns the causes, the tools or the kinds of time that a figure is made of.
fn parts_of(report: &Report, metric: RunMetric) -> Vec<(String, f64)> {
    let of_causes = |causes: &[Cause]| {
        let describe = |cause: &Cause| match &cause.tool {
            Some(tool) => {
                format!("in {}, with: {}", cut(tool, NAME_CHARS), cut(&cause.cause, CAUSE_CHARS))
            }
            None => format!("with: {}", cut(&cause.cause, CAUSE_CHARS)),
        };
        causes
            .iter()
            .map(|cause| (describe(cause).trim_end_matches('.').to_owned(), cause.count as f64))
            .collect()
    };
    let of_tools = |how: &str, total: fn(&super::Metrics) -> f64| -> Vec<_> {
        report
            .tools
            .iter()
            .map(|tool| (format!("{how} {}", cut(&tool.tool, NAME_CHARS)), total(&tool.metrics)))
            .collect()
    };
    let with = |parts: Vec<_>, more: &[(&str, f64)]| {
        parts
            .into_iter()
            .chain(more.iter().map(|&(name, total)| (name.to_owned(), total)))
            .collect()
    };
    let time = report.time;
    match metric {
        RunMetric::RunErrorRate => of_causes(&report.run_causes),
        RunMetric::Errors => of_causes(&report.causes),
        RunMetric::FailedTurns => of_causes(&report.turn_causes),
        RunMetric::Calls => of_tools("in", |tool| tool.stats.calls as f64),
        RunMetric::InputTokens => with(
            of_tools("from the results of", |tool| tool.carried_tokens.unwrap_or(0) as f64),
            &[(
                "from the starting context",
                report.context.unwrap_or_default().start_tokens as f64,
            )],
        ),
        RunMetric::CostUsd => with(
            of_tools("from the results of", |tool| {
                tool.carried_cost.unwrap_or_default().at_least.into()
            }),
            &[(
                "from cache breaks",
                report
                    .cache_breaks
                    .as_ref()
                    .map_or(0.0, |breaks| breaks.total.cost.at_least.into()),
            )],
        ),
        RunMetric::DurationMs => with(
            of_tools("in", |tool| tool.sure_work_ms() as f64),
            &[
                ("in the model", time.model_ms.unwrap_or(0) as f64),
                ("in hooks", time.hook_ms as f64),
                ("in retries", time.retry_ms as f64),
                ("in waiting", time.waiting_ms as f64),
            ],
        ),
        RunMetric::SolveRate | RunMetric::Turns => Vec::new(),
    }
}

impl RunMetric {
    /// What the figure is called, as at the start of a sentence.
    pub fn title(self) -> &'static str {
        match self {
            Self::RunErrorRate => "Failed runs",
            Self::SolveRate => "Solved runs",
            Self::Calls => "Calls",
            Self::Errors => "Failed calls",
            Self::Turns => "Turns",
            Self::FailedTurns => "Failed turns",
            Self::InputTokens => "Input tokens",
            Self::CostUsd => "Cost",
            Self::DurationMs => "Time",
        }
    }

    /// Spells a mean of the figure, or the size of a difference, for people.
    pub fn show(self, mean: f64) -> String {
        match self {
            Self::RunErrorRate | Self::SolveRate => percent(mean),
            // The runs of a fleet can cost far less than a cent each.
            Self::CostUsd if mean > 0.0 && mean < 0.1 => format!("${mean:.4}"),
            Self::CostUsd => units::dollars((mean * 1e9).round() as u64),
            Self::DurationMs => duration(mean.round() as u64),
            _ => units::mean(mean),
        }
    }
}
