//! The few sentences that open a comparison: what clearly changed, by how much, and where.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::run_changes::{MIN_RUNS, MeanChange};
use super::shifts::against_base;
use super::tasks::TaskChanges;
use super::{Change, Comparison, Pair};
use crate::query::fold::Cause;
use crate::query::report::{CAUSE_CHARS, Measured, NAME_CHARS, Report};
use crate::query::statistics::{LEVEL, Verdict, holm};
use crate::table::measures::{RUN_FIGURES, RunFigure};
use crate::table::units::{self, count, counted, cut, duration, percent, share};
use crate::table::{BILLION, Unit};

const MAX_CHANGES: usize = 4;
/// A part accounts for a change if it has this much of it.
const MOST: f64 = 0.5;
/// A smaller change in a percentile is not worth a sentence.
const NOTABLE_CHANGE: f64 = 0.05;

impl Comparison<'_> {
    pub(super) fn sentences(&self) -> Vec<String> {
        let counts = self.runs.as_ref().and_then(|runs| runs.count.both());
        let has_enough = counts.is_some_and(|counts| counts.base.min(counts.new) >= MIN_RUNS);
        let mut sentences = Vec::from_iter(self.outcomes.as_ref().map(describe_tasks));
        if let (Some(runs), Some(counts)) = (&self.runs, counts) {
            let mut clear: Vec<_> =
                runs.means.iter().filter(|change| change.verdict != Verdict::Unclear).collect();

            // How the runs ended and what they cost come before what they did on the way.
            let rank = |change: &MeanChange| {
                (
                    change.figure.unit == Unit::Rate,
                    change.figure.unit == Unit::Dollars,
                    change.effect.abs(),
                )
            };
            clear.sort_by(|left, right| {
                rank(right).partial_cmp(&rank(left)).expect("effects are finite")
            });
            let of = format!("{} and {}", count(counts.base), counted(counts.new, self.noun()));
            if !has_enough {
                sentences
                    .push(format!("With {of}, there are too few to tell a change from chance."));
            } else if clear.is_empty()
                && !lacks_outcomes(self.reports.base)
                && !lacks_outcomes(self.reports.new)
            {
                sentences
                    .push(format!("Over {of}, no mean changed by more than chance would explain."));
            }
            // The sentence on tasks has the verdict on solving.
            clear.retain(|change| !change.is_paired);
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
        let errors = self.all_calls.get("errors");
        errors.base.is_known() && errors.new.is_known()
    }

    fn describe_mean(&self, change: &MeanChange) -> String {
        let (figure, noun) = (change.figure, self.noun());
        let Change { base, new } = change.mean.map(|mean| mean.unwrap_or_default());
        let subject = match figure.name {
            "run_error_rate" => {
                format!("The share of {noun}s that {}", self.reports.new.coverage.crash_word())
            }
            "solve_rate" => format!("The share of {noun}s that were solved"),
            _ => format!("{} per {noun}", figure.title),
        };
        let verb = if change.verdict == Verdict::Rose { "rose" } else { "fell" };
        let by = match (new - base).abs() / base {
            size if figure.unit == Unit::Rate || size >= 2.0 => String::new(),
            size => format!(" {},", percent(size)),
        };
        let (from, to) = (figure.show(base), figure.show(new));
        let mut text = format!(
            "{subject} {verb}{by} from {from} to {to}, over {} and {}",
            count(change.runs.base),
            counted(change.runs.new, noun)
        );
        let group = self.part_with_most(change, |report| groups_of(report, figure));
        let places: Vec<_> = group
            .into_iter()
            .chain(self.part_with_most(change, |report| parts_of(report, figure)))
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
        let difference = change.mean.new? - change.mean.base?;
        let accounted = shifts.into_iter().rev().map(|(name, shift)| (name, shift / difference));
        let (name, part) = accounted.max_by(|left, right| left.1.total_cmp(&right.1))?;
        // A part that has far more than the whole change has only taken the place of another.
        (MOST..=1.0 + MOST).contains(&part).then_some(name)
    }

    /// Describes the group that changed most, if its failures or its times did.
    fn describe_group(&self) -> Option<String> {
        let groups = self.groups.as_deref()?;
        let against: Vec<_> =
            groups.iter().map(|group| against_base(group, self.reports.base)).collect();
        let (group, key) = (against.first()?, groups[0].row());
        let is_new = groups[0].count(|of| of.tally.calls).base == 0;
        let whose = if is_new { "for the whole base trace" } else { "before" };
        if first_clear(&against) == Some(0) {
            let Change { base, new } = error_rates(group);
            let calls = counted(group.count(|of| of.tally.calls).new, "call");
            return Some(format!("{key}: {new} of {calls} failed, against {base} {whose}."));
        }
        let Change { base, new } =
            group.get("p95_duration_ms").map(|figure| figure.number()).both()?;
        (share(base.abs_diff(new), base) >= NOTABLE_CHANGE).then(|| {
            format!("{key}: p95 is {}, against {} {whose}.", duration(new), duration(base))
        })
    }

    fn describe_calls(&self) -> Option<String> {
        let pairs: Vec<_> = self.tools.iter().copied().chain([self.all_calls]).collect();
        // A change that all tools share is none of any one of them.
        let excess =
            |pair: &Pair<'_>| pair.excess(|of| of.tally.errors, |of| of.tally.calls) as f64;
        let changed = pairs[first_clear(&pairs)?];
        let is_shared = (0.0..MOST).contains(&(excess(&changed) / excess(&self.all_calls)));
        let changed = if is_shared && !self.all_calls.is_noise { self.all_calls } else { changed };
        let whose = match changed.row().name() {
            "" => "all calls".to_owned(),
            tool => format!("the calls of {}", cut(tool, NAME_CHARS)),
        };
        let (Change { base, new }, calls) =
            (error_rates(&changed), changed.count(|of| of.tally.calls));
        let has_risen = excess(&changed) > 0.0;
        Some(format!(
            "Failures {} from {base} to {new} of {whose}, over {} and {}.",
            if has_risen { "rose" } else { "fell" },
            count(calls.base),
            counted(calls.new, "call")
        ))
    }

    /// Says what one side lacks that the other has.
    fn describe_gaps(&self) -> Vec<String> {
        let mut gaps = Vec::new();
        let Change { base, new } = self.reports;
        for (side, own, other) in [("base", base, new), ("new", new, base)] {
            let has = |report: &Report, figure| report.all_calls.seen().moments(figure).is_some();
            let is_by_task =
                |figure: &RunFigure| figure.name == "solve_rate" && self.outcomes.is_some();
            let lacking = (RUN_FIGURES.iter())
                .filter(|figure| !has(own, figure) && has(other, figure) && !is_by_task(figure));
            let lacking: Vec<_> = lacking.map(|figure| figure.title.to_lowercase()).collect();
            if lacks_outcomes(own) {
                gaps.push(format!("The {side} trace has a snapshot from before the figures of runs were kept, so runs are not compared."));
            } else if own.runs.is_none() && other.runs.is_some() {
                gaps.push(format!("The {side} trace has no runs, so only calls are compared."));
            } else if !lacking.is_empty() {
                gaps.push(format!(
                    "For the runs of the {side} trace, these are unknown and not compared: {}.",
                    lacking.join(", ")
                ));
            } else if self.outcomes.is_none() && own.outcomes.is_none() && other.outcomes.is_some()
            {
                gaps.push(format!(
                    "The {side} trace has no tasks with rewards, so tasks are not compared."
                ));
            }
        }
        gaps
    }
}

fn lacks_outcomes(report: &Report) -> bool {
    report.all_calls.layout.gaps.lacks_outcomes
}

fn error_rates(pair: &Pair<'_>) -> Change<String> {
    pair.get("error_rate")
        .map(|rate| [rate.sign(), &units::number(&rate.datum, Unit::Rate)].concat())
}

/// Finds the first of some rows whose error rate changed by more than chance, given how many were tested.
fn first_clear(pairs: &[Pair<'_>]) -> Option<usize> {
    let could_differ = |pair: &Pair<'_>| pair.count(|of| of.tally.errors) != Change::default();
    let (places, tests): (Vec<_>, Vec<_>) = pairs
        .iter()
        .enumerate()
        .filter(|(_, it)| could_differ(it))
        .map(|(at, it)| (at, (it.p_value(), 1.0)))
        .unzip();
    holm(&tests).into_iter().position(|p_value| p_value < LEVEL).map(|test| places[test])
}

fn describe_tasks(outcomes: &TaskChanges<'_>) -> String {
    let verdict = match outcomes.verdict {
        _ if outcomes.tasks == 0 => return "The two sides have no task in common.".to_owned(),
        Verdict::Rose => "a clear gain",
        Verdict::Fell => "a clear loss",
        Verdict::Unclear => "chance could explain that",
    };
    let mut text = format!(
        "Of {} on both sides, {} did better and {} worse: {verdict}.",
        counted(outcomes.tasks, "task"),
        count(outcomes.gained),
        count(outcomes.lost)
    );
    if let Change { base, new } = outcomes.unrewarded
        && base + new > 0
    {
        text += &format!(
            " An attempt without a reward, as after a crash, counts as unsolved: the base has {}, and the new trace {}.",
            count(base),
            count(new)
        );
    }
    if outcomes.missing > 0 {
        let (missing, solved) =
            (counted(outcomes.missing, "task"), count(outcomes.missing_solved_tasks));
        text += &format!(
            " The new trace lacks {missing} of the base, which had solved {solved} of those."
        );
    }
    if outcomes.added > 0 {
        text += &format!(" The base lacks {} of the new trace.", counted(outcomes.added, "task"));
    }
    text
}

/// Returns each group's total of a figure.
fn groups_of(report: &Report, figure: &RunFigure) -> Vec<(String, f64)> {
    let total = |group: &Measured| {
        let total = Some(group.get(figure.total))
            .filter(|it| figure.unit != Unit::Dollars || it.bound().is_none());
        let total = total?.datum.billionths()? as f64 / BILLION as f64;
        Some((format!("in {}", cut(&group.to_string(), CAUSE_CHARS)), total))
    };
    report
        .groups
        .iter()
        .flatten()
        .filter(|group| group.values().is_some())
        .filter_map(total)
        .collect()
}

/// Returns the causes, the tools or the kinds of time that a figure is made of.
fn parts_of(report: &Report, figure: &RunFigure) -> Vec<(String, f64)> {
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
    let of_tools = |how: &str, total: fn(&Measured) -> f64| -> Vec<_> {
        report
            .tools
            .iter()
            .map(|tool| (format!("{how} {}", cut(tool.name(), NAME_CHARS)), total(tool)))
            .collect()
    };
    let with = |parts: Vec<_>, more: &[(&str, f64)]| {
        parts
            .into_iter()
            .chain(more.iter().map(|&(name, total)| (name.to_owned(), total)))
            .collect()
    };
    let time = &report.time;
    match figure.name {
        "run_error_rate" => of_causes(&report.run_causes),
        "errors" => of_causes(&report.causes),
        "failed_turns" => of_causes(&report.turn_causes),
        "calls" => of_tools("in", |tool| tool.tally.calls as f64),
        "input_tokens" => with(
            of_tools("from the results of", |tool| tool.profile.carried_tokens.unwrap_or(0) as f64),
            &[(
                "from the starting context",
                report.context.unwrap_or_default().start_tokens as f64,
            )],
        ),
        "cost_usd" => with(
            of_tools("from the results of", |tool| {
                tool.profile.carried_cost_usd.unwrap_or_default().at_least.into()
            }),
            &[(
                "from cache breaks",
                report
                    .cache_breaks
                    .as_ref()
                    .map_or(0.0, |breaks| breaks.total.cost_usd.at_least.into()),
            )],
        ),
        "duration_ms" => with(
            of_tools("in", |tool| tool.sure_work_ms() as f64),
            &[
                ("in the model", time.model_ms.unwrap_or(0) as f64),
                ("in hooks", time.hook_ms as f64),
                ("in retries", time.retry_ms as f64),
                ("in waiting", time.waiting_ms as f64),
            ],
        ),
        _ => Vec::new(),
    }
}
