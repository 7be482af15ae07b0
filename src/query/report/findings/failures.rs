//! Findings on the calls that failed.

use super::finder::{
    CAUSE_CHARS, Finder, Found, LARGE_SHARE, MAX_EVIDENCE, MIN_MS, NAME_CHARS, NEARLY_ALL,
    NOTABLE_SHARE, Named, times,
};
use super::outcomes::losing;
use super::{Facts, FindingKind};
use crate::query::fold::Cause;
use crate::query::report::Measured;
use crate::query::rows::Exhibit;
use crate::table::Rate;
use crate::table::cause::CauseKind;
use crate::table::filter::exact_glob;
use crate::table::measures::Tally;
use crate::table::prices::{Cost, Usd};
use crate::table::units::{count, counted, cut, dollars, percent, share};

const MIN_FAILURES: u64 = 3;
/// A tool that fails in this share of its calls is broken, whatever the causes.
const BROKEN_SHARE: f64 = 0.5;

impl<'a> Finder<'a> {
    /// Tells of the cause that touches the most runs or else comes most often, and of the one that lost
    /// the most time.
    pub fn failures(&mut self) -> Vec<Found> {
        let is_candidate = |cause: &&Cause| {
            // A shell's bare exit code names nothing to change, and often only means "no match".
            let is_bare = cause
                .cause
                .strip_prefix("Exit code ")
                .is_some_and(|code| code.parse::<i64>().is_ok());
            !matches!(cause.kind, CauseKind::Overflow | CauseKind::Cancellation)
                && !self.told_causes.contains(&cause.id)
                && (!is_bare || self.of_calls(cause.count) >= LARGE_SHARE)
        };
        let causes: Vec<&Cause> = self.report.causes.iter().rev().filter(is_candidate).collect();
        let widest = causes
            .iter()
            .filter(|cause| self.is_frequent(cause))
            .max_by_key(|cause| (cause.runs, cause.count));
        let is_costly = |cause: &&&Cause| {
            cause.work_ms >= MIN_MS && self.of_time(cause.work_ms) >= NOTABLE_SHARE
        };
        let costliest = causes.iter().filter(is_costly).max_by_key(|cause| cause.work_ms);

        let mut found = Vec::new();
        for cause in widest.into_iter().chain(costliest) {
            if !self.told_causes.contains(&cause.id) {
                let alike = self.in_all_tools(cause);
                self.told_causes.extend(alike.iter().map(|it| it.id).chain([cause.id]));
                found.push(if alike.is_empty() {
                    self.failure(cause)
                } else {
                    self.common_failure(&alike)
                });
            }
        }
        found
    }

    /// Returns the causes of all tools that fail in these words, unless the fault lies with this cause's tool. It
    /// does if that has them twice as often as the others.
    fn in_all_tools(&self, cause: &Cause) -> Vec<&'a Cause> {
        let is_alike = |other: &&Cause| {
            other.tool.is_some() && cause.tool.is_some() && other.cause == cause.cause
        };
        let alike: Vec<&Cause> = self.report.causes.iter().filter(is_alike).collect();
        let calls_of = |cause: &Cause| self.tool_of(cause).map_or(0, |tool| tool.tally.calls);
        let others = || alike.iter().filter(|other| other.id != cause.id);
        let (failures, calls) =
            (others().map(|it| it.count).sum(), others().map(|it| calls_of(it)).sum());
        let is_common = failures >= MIN_FAILURES
            && 2.0 * share(failures, calls) > share(cause.count, calls_of(cause));
        if is_common { alike } else { Vec::new() }
    }

    fn tool_of(&self, cause: &Cause) -> Option<&'a Measured> {
        self.report.tools.iter().find(|tool| Some(tool.name()) == cause.tool.as_deref())
    }

    /// `alike` are of different tools, and have one message.
    fn common_failure(&self, alike: &[&Cause]) -> Found {
        let [failures, work_ms] =
            [|it: &&Cause| it.count, |it: &&Cause| it.work_ms].map(|of| alike.iter().map(of).sum());
        let (message, cost) = (&alike[0].cause, self.cost_of_calls(failures));
        let text = format!(
            "{} of {} failed ({} of all calls){}, with: {}",
            counted(failures, "call"),
            counted(alike.len() as u64, "tool"),
            percent(self.of_calls(failures)),
            losses(work_ms, cost),
            cut(message, CAUSE_CHARS)
        );
        let reach = alike
            .iter()
            .map(|cause| self.reach(cause, failures))
            .fold(self.of_time(work_ms), f64::max);
        let facts = Facts {
            count: Some(failures),
            share: Some(Rate::new(failures, self.report.totals.total_events)),
            duration_ms: Some(work_ms).filter(|&ms| ms > 0),
            cost_usd: cost.map(Cost::from),
            ..Facts::default()
        };
        let command = self
            .invocation
            .list("calls", &[("--where", format!("call.cause={}", exact_glob(message)))]);
        let evidence = (0..MAX_EVIDENCE)
            .flat_map(|round| alike.iter().filter_map(move |it| it.exhibits.get(round).cloned()));
        Found::new(FindingKind::Failure, reach, text, command, facts).shown_by(evidence)
    }

    fn is_frequent(&self, cause: &Cause) -> bool {
        let is_unhealthy = self.of_calls(self.report.totals.total_errors) >= NOTABLE_SHARE / 2.0;
        // A person who says no now and then has found no fault.
        if cause.kind == CauseKind::Refusal {
            return cause.count >= MIN_FAILURES && self.of_calls(cause.count) >= LARGE_SHARE;
        }
        is_unhealthy && cause.count >= MIN_FAILURES
            || self.of_calls(cause.count) >= 2.5 * NOTABLE_SHARE
    }

    fn failure(&self, cause: &Cause) -> Found {
        let calls = self.tool_of(cause).unwrap_or(&self.report.all_calls).tally.calls;
        let (at_least, part) =
            (if cause.lower_bound { "at least " } else { "" }, percent(share(cause.count, calls)));
        let mut text = match (&cause.tool, cause.kind) {
            (Some(tool), _) => format!(
                "{} failed {at_least}{} ({part} of its calls)",
                cut(tool, NAME_CHARS),
                times(cause.count)
            ),
            (None, CauseKind::Refusal) => {
                format!("The user refused {} ({part} of all calls)", counted(cause.count, "call"))
            }
            (None, _) => format!(
                "A rule or a hook denied {} ({part} of all calls)",
                counted(cause.count, "call")
            ),
        };
        let runs = cause.runs.filter(|_| self.run_count() > 1);
        if let Some(runs) = runs {
            text += &format!(" in {} of {}", count(runs), self.runs(self.run_count()));
        }
        if let Some(streak) = self.report.streaks.iter().find(|streak| {
            Some(&streak.tool) == cause.tool.as_ref()
                && *streak.cause == cause.cause
                && streak.errors <= cause.count
        }) {
            text += &format!(", up to {} in a row", count(streak.errors));
        }
        let cost = self.cost_of_calls(cause.count);
        text += &losses(cause.work_ms, cost);
        text += &if cause.tool.is_some() {
            format!(", with: {}", cut(&cause.cause, CAUSE_CHARS))
        } else {
            ".".to_owned()
        };

        let weight = self.reach(cause, cause.count).max(self.of_time(cause.work_ms));
        let facts = Facts {
            tool: cause.tool.clone(),
            cause: Some(cause.id),
            count: Some(cause.count),
            runs,
            share: Some(Rate::new(cause.count, calls)),
            duration_ms: Some(cause.work_ms).filter(|&ms| ms > 0),
            cost_usd: cost.map(Cost::from),
            ..Facts::default()
        };
        let command = self.invocation.list("calls", &[("--cause", cause.id.to_string())]);
        let first = cause
            .exhibits
            .is_empty()
            .then(|| Exhibit { position: cause.position.clone(), ..Exhibit::default() });
        Found::new(FindingKind::Failure, weight, text, command, facts)
            .shown_by(cause.exhibits.iter().cloned().chain(first))
    }

    /// Weighs failures by the runs that a cause of theirs touches or, without several runs, by their number.
    fn reach(&self, cause: &Cause, failures: u64) -> f64 {
        match cause.runs.filter(|_| self.run_count() > 1) {
            // A run that has a failure is not lost with it, so it counts for half.
            Some(runs) => share(runs, self.run_count()) / 2.0,
            None => self.of_calls(failures),
        }
    }

    /// Tells of a tool or a command that mostly fails, unless a cause of it has been told of.
    pub fn failing_tool(&self) -> Option<Found> {
        let broken = |of: &Measured| {
            // A call that was refused has never run, and so says nothing of its tool.
            let errors = of.tally.errors - of.profile.stopped_calls;
            if share(errors, of.tally.calls) >= BROKEN_SHARE { errors } else { 0 }
        };
        let (named, row) = self.heaviest(broken, self.report.totals.total_errors, NEARLY_ALL)?;
        let (errors, calls) = (broken(row), row.tally.calls);
        let causes =
            || self.report.causes.iter().filter(|cause| cause.tool.as_deref() == Some(named.tool));
        let told: u64 = causes()
            .filter(|cause| self.told_causes.contains(&cause.id))
            .map(|cause| cause.count)
            .sum();
        let first = causes().next()?;
        let Tally { errors: all_errors, calls: all_calls, .. } = self.report.all_calls.tally;
        let of_others = share(all_errors - row.tally.errors, all_calls - calls);
        if errors < MIN_FAILURES
            || 2.0 * of_others > share(errors, calls)
            || 2 * told > errors
            || causes().map(|cause| cause.count).sum::<u64>() < errors
        {
            return None;
        }
        let how_many = if errors == calls { "all".to_owned() } else { count(errors) };
        let text = format!(
            "{} failed in {how_many} of its {}, for causes such as: {}",
            named.name(),
            counted(calls, "call"),
            cut(&first.cause, CAUSE_CHARS)
        );
        let facts =
            Facts { count: Some(errors), share: Some(Rate::new(errors, calls)), ..named.facts() };
        let command = self.invocation.list("calls", &[named.flag(), ("--status", "error".into())]);
        let evidence = causes().flat_map(|cause| cause.exhibits.first().cloned());
        Some(
            Found::new(FindingKind::FailingTool, self.reach(first, errors), text, command, facts)
                .shown_by(evidence),
        )
    }

    /// Tells of the longest streak, unless its cause has been told of.
    pub fn streak(&self) -> Option<Found> {
        let streak = self.report.streaks.first()?;
        let is_its = |cause: &&Cause| {
            cause.tool.as_ref() == Some(&streak.tool) && cause.cause == *streak.cause
        };
        let cause = self.report.causes.iter().find(is_its);
        let of_calls = self.of_calls(streak.errors);
        if cause.is_some_and(|cause| self.told_causes.contains(&cause.id))
            || of_calls < NOTABLE_SHARE
        {
            return None;
        }
        let weight = cause.map_or(of_calls, |cause| self.reach(cause, streak.errors).min(of_calls));
        let named = Named { tool: &streak.tool, subtool: streak.subtool.as_deref() };
        let cost = self.cost_of_calls(streak.errors);
        let lost = cost
            .map(|cost| format!(", losing about {}", dollars(cost.billionths())))
            .unwrap_or_default();
        let text = format!(
            "{} failed {} in a row ({} of all calls){lost}, first with: {}",
            named.name(),
            times(streak.errors),
            percent(of_calls),
            cut(&streak.cause, CAUSE_CHARS)
        );
        let mut flags = vec![named.flag(), ("--status", "error".into())];
        if let Some(first) =
            streak.position.as_ref().filter(|_| self.report.coverage.has_several_files())
        {
            flags.push(("--where", format!("file={}", exact_glob(&first.file))));
        }
        let share = Some(Rate::new(streak.errors, self.report.totals.total_events));
        let facts = Facts {
            count: Some(streak.errors),
            share,
            cost_usd: cost.map(Cost::from),
            ..named.facts()
        };
        let first = Exhibit {
            name: Some(streak.tool.clone()),
            subtool: streak.subtool.clone(),
            position: streak.position.clone(),
            ..Exhibit::default()
        };
        Some(
            Found::new(
                FindingKind::Loop,
                weight,
                text,
                self.invocation.list("calls", &flags),
                facts,
            )
            .shown_by([first]),
        )
    }
}

fn losses(work_ms: u64, cost: Option<Usd>) -> String {
    let joint = if work_ms >= MIN_MS { " and" } else { ", losing" };
    losing(work_ms)
        + &cost
            .map(|cost| format!("{joint} about {}", dollars(cost.billionths())))
            .unwrap_or_default()
}
