//! `--fail-if` gates. They are decided in integers, on the values that the JSON shows.

mod fixed;
mod metrics;

use std::fmt;
use std::str::FromStr;

use crate::{Comparison, Metrics, Report, RunMetric, Verdict};
use fixed::{Fixed, ONE, dollars, whole};
use metrics::{Figure, METRICS, Metric};

use crate::app::cli::Stop;
use crate::app::render::printable;
use crate::app::view;

const TRIPPED: &str = "gate tripped: ";
const EVERY_TOOL: &str = "*";

#[derive(Clone)]
pub struct Gate {
    text: String,
    tool: Option<String>,
    metric: Metric,
    /// Whether the gate trips on a low value, rather than a high one.
    is_floor: bool,
    /// The limit is a value or, if `is_relative`, a percentage of the base trace's value.
    limit: i128,
    is_relative: bool,
}

/// The reports that gates are decided on. Only `compare` has a base.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub new: &'a Report,
    pub base: Option<(&'a Report, &'a Comparison)>,
    pub ignores_noise: bool,
}

/// Returns a line for each gate that trips. A gate on every tool gives a line for each tool.
pub fn check(gates: &[Gate], evidence: Evidence<'_>) -> Result<Vec<String>, Stop> {
    let lines = gates.iter().map(|gate| {
        gate.check(evidence).map_err(|why| {
            Stop::Failed(printable(&format!("the gate '{gate}' {why}")).into_owned())
        })
    });
    lines.collect::<Result<Vec<_>, _>>().map(|lines| lines.concat())
}

/// Says how each gate came out, given the lines of those that tripped.
pub fn describe(gates: &[Gate], tripped: &[String]) -> Vec<String> {
    let mut lines = Vec::new();
    for gate in gates {
        let opening = format!("{TRIPPED}{gate}: ");
        let hows: Vec<_> = tripped.iter().filter_map(|line| line.strip_prefix(&opening)).collect();
        lines.push(if hows.is_empty() {
            format!("{gate} passed")
        } else {
            format!("{gate} TRIPPED: {}", hows.join("; "))
        });
    }
    lines
}

/// A tripped gate counts even if nobody read the report to its end.
pub fn outcome(tripped: Vec<String>, written: Result<(), Stop>) -> Result<(), Stop> {
    match written {
        Ok(()) | Err(Stop::PipeClosed) if !tripped.is_empty() => Err(Stop::Tripped(tripped)),
        written => written,
    }
}

/// A tool, or all calls, with its metrics in each trace that has it.
#[derive(Clone, Copy)]
struct Subject<'a> {
    tool: Option<&'a str>,
    base: Option<&'a Metrics>,
    new: Option<&'a Metrics>,
}

impl Gate {
    /// Says what the command lacks, if the gate could not be decided whatever the input.
    pub fn misuse(&self, has_base: bool) -> Option<String> {
        let needs = match self.metric.1 {
            Figure::NewCauses if !has_base => "two traces; use it with compare",
            _ if self.is_relative && !has_base => "two traces; use it with compare",
            _ => return None,
        };
        Some(format!("the gate '{self}' needs {needs}"))
    }

    /// Whether an input without calls leaves the gate nothing to look at.
    pub fn is_of_calls(&self) -> bool {
        !matches!(self.metric.1, Figure::OfRuns(..) | Figure::OfFailedTurns(_) | Figure::PerRun(_))
    }

    pub fn is_of_means(&self) -> bool {
        matches!(self.metric.1, Figure::PerRun(_))
    }

    fn check(&self, evidence: Evidence<'_>) -> Result<Vec<String>, String> {
        let base = evidence.base.map(|(base, _)| base);
        let [base_tools, new_tools] = [base, Some(evidence.new)].map(|report| {
            let tools = report.into_iter().flat_map(|report| &report.tools);
            let all = report.map(|report| (None, &report.all_calls));
            tools
                .map(|tool| (Some(&*tool.tool), &tool.metrics))
                .chain(all)
                .collect::<foldhash::HashMap<_, _>>()
        });
        let subject = |tool| Subject {
            tool,
            base: base_tools.get(&tool).copied(),
            new: new_tools.get(&tool).copied(),
        };
        let line = |whose: &str, how| format!("{TRIPPED}{self}: {whose}{} {how}", self.metric.0);
        if self.tool.as_deref() != Some(EVERY_TOOL) {
            let how = self.check_one(subject(self.tool.as_deref()), evidence)?;
            return Ok(how.map(|how| line("", how)).into_iter().collect());
        }
        // A tool for which the gate cannot be decided is passed over, unless that is every tool.
        let (mut lines, mut refusals) = (Vec::new(), Vec::new());
        for tool in &evidence.new.tools {
            match self.check_one(subject(Some(&tool.tool)), evidence) {
                Ok(Some(how)) => lines.push(line(&format!("{}: ", tool.tool), how)),
                Ok(None) => {}
                Err(why) => refusals.push(why),
            }
        }
        let has_decided_none = refusals.len() == evidence.new.tools.len();
        if has_decided_none && let Some(why) = refusals.pop() {
            return Err(why);
        }
        Ok(lines)
    }

    /// Says how the gate trips for one subject, or returns `None` if the gate holds.
    fn check_one(
        &self,
        subject: Subject<'_>,
        evidence: Evidence<'_>,
    ) -> Result<Option<String>, String> {
        let which = if evidence.base.is_some() { "the new trace" } else { "the trace" };
        let unknown = match self.value(subject.tool, subject.new, evidence, which) {
            Ok(value) => return self.judge(value, subject, evidence),
            Err(why) => why,
        };
        // A cost that leaves something out can only be higher, so it may be over a limit already.
        if matches!(self.metric.1, Figure::Cost)
            && !self.is_floor
            && let Some(least) = evidence.new.cost_usd_at_least
            && let Some(how) = self.judge(dollars(least), subject, evidence)?
        {
            return Ok(Some(format!("{how}, at least")));
        }
        Err(unknown)
    }

    /// Likewise, once the new trace's figure is known.
    fn judge(
        &self,
        value: i128,
        subject: Subject<'_>,
        evidence: Evidence<'_>,
    ) -> Result<Option<String>, String> {
        let before = evidence.base.map(|(base, _)| {
            self.value(
                subject.tool,
                subject.base,
                Evidence { new: base, ..evidence },
                "the base trace",
            )
        });
        let past = |value: i128, limit: i128| {
            let by = if self.is_floor {
                limit.saturating_sub(value)
            } else {
                value.saturating_sub(limit)
            };
            by.max(0)
        };
        let [moved, side] = if self.is_floor { ["fell", "under"] } else { ["rose", "over"] };
        let (how, is_of_change) = match before {
            Some(before) if self.is_relative => {
                let before = before?;
                let change = past(value, before) * 100 * ONE;
                let by = change
                    .checked_div(before.abs())
                    .map(|by| format!(", by {}%", Fixed(by - by % (ONE / 100))));
                let how = format!(
                    "{moved} from {} to {}{}",
                    Fixed(before),
                    Fixed(value),
                    by.unwrap_or_default()
                );
                ((change > before.abs().saturating_mul(self.limit)).then_some(how), true)
            }
            before => {
                let by = past(value, self.limit);
                let was_within =
                    before.is_some_and(|before| before.is_ok_and(|it| past(it, self.limit) == 0));
                (
                    (by > 0).then(|| format!("is {}, {side} by {}", Fixed(value), Fixed(by))),
                    was_within,
                )
            }
        };
        if is_of_change && self.is_ignored_noise(subject.tool, evidence) {
            return Ok(None);
        }
        Ok(how)
    }

    fn is_ignored_noise(&self, tool: Option<&str>, evidence: Evidence<'_>) -> bool {
        let Some((_, comparison)) = evidence.base else { return false };
        let is_unclear = |metric| {
            comparison
                .runs
                .as_ref()
                .is_some_and(|runs| runs.get(metric).verdict == Verdict::Unclear)
        };
        match self.metric {
            _ if !evidence.ignores_noise => false,
            Metric(_, Figure::PerRun(metric)) => is_unclear(metric),
            Metric("run_error_rate", _) => is_unclear(RunMetric::RunErrorRate),
            // The test by task can see a change that the one by run cannot.
            Metric("solve_rate", _) => {
                is_unclear(RunMetric::SolveRate)
                    && comparison
                        .outcomes
                        .as_ref()
                        .is_none_or(|tasks| tasks.verdict == Verdict::Unclear)
            }
            Metric("error_rate", _) => {
                let mut changes = comparison.tools.iter().chain([&comparison.all_calls]);
                changes.any(|change| change.tool.as_deref() == tool && change.error_rate_is_noise)
            }
            _ => false,
        }
    }

    /// Returns the gate's figure in `evidence.new`. Messages call that trace `which`.
    fn value(
        &self,
        tool: Option<&str>,
        metrics: Option<&Metrics>,
        evidence: Evidence<'_>,
        which: &str,
    ) -> Result<i128, String> {
        let (report, name) = (evidence.new, tool.unwrap_or_default());
        let metrics = metrics
            .ok_or_else(|| format!("names the tool \"{name}\", which {which} does not have"))?;
        let unrecorded = |what: &str| format!("cannot be decided: {which} does not record {what}");
        match self.metric.1 {
            Figure::OfCalls(value, basis) => match basis.lack(metrics, tool.is_none(), report) {
                Some(what) => Err(unrecorded(&format!("{what} for these calls"))),
                None => Ok(value(metrics)),
            },
            Figure::OfInput(value) => Ok(whole(value(&report.coverage))),
            Figure::OfModels(value) => {
                let sum =
                    report.models.iter().flatten().filter_map(value).reduce(u64::saturating_add);
                sum.map(whole).ok_or_else(|| unrecorded("that of the model's turns"))
            }
            Figure::OfRuns(value, what) => {
                report.runs.and_then(|runs| value(&runs.outcomes)).ok_or_else(|| unrecorded(what))
            }
            Figure::OfFailedTurns(value) => {
                let [failed, all] =
                    report.failed_turns().ok_or_else(|| unrecorded("the model's turns"))?;
                Ok(value(failed, all))
            }
            Figure::PerRun(metric) => {
                let mean =
                    report.mean_per_run(metric).ok_or_else(|| unrecorded("that for its runs"))?;
                Ok((mean * ONE as f64).round() as i128)
            }
            Figure::Cost => match report.cost_usd.flatten() {
                Some(cost) => Ok(dollars(cost)),
                None => Err(match view::missing_cost(report) {
                    Some(missing) => format!("cannot be decided: {missing}"),
                    None => unrecorded("the model's turns"),
                }),
            },
            Figure::NewCauses => {
                let causes =
                    evidence.base.into_iter().flat_map(|(_, comparison)| &comparison.new_causes);
                Ok(whole(
                    causes.filter(|it| tool.is_none() || it.cause.tool.as_deref() == tool).count()
                        as u64,
                ))
            }
        }
    }
}

impl FromStr for Gate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A tool's name may hold a colon, and the rest may not.
        let (tool, test) =
            text.rsplit_once(':').map_or((None, text), |(tool, test)| (Some(tool), test));
        let (name, value) = test.split_once(['>', '<']).filter(|_| tool != Some("")).ok_or(
            "expected [TOOL:]METRIC>VALUE or <VALUE, in quotes so that the shell leaves the > alone",
        )?;
        let metric = *METRICS.iter().find(|metric| metric.0 == name.trim()).ok_or_else(|| {
            let names: Vec<_> = METRICS.iter().map(|metric| metric.0).collect();
            format!("the metric must be one of: {}", names.join(", "))
        })?;
        if tool.is_some() && !matches!(metric.1, Figure::OfCalls(..) | Figure::NewCauses) {
            return Err(format!("{} belongs to no tool", metric.0));
        }
        let (value, is_floor) = (value.trim(), test[name.len()..].starts_with('<'));
        let change = value
            .strip_prefix(if is_floor { '-' } else { '+' })
            .and_then(|it| it.strip_suffix('%'));
        let limit = match change {
            Some(_) if matches!(metric.1, Figure::NewCauses) => None,
            Some(percent) => fixed::parse(percent, false),
            // Only a reward can be negative.
            None => match value.strip_prefix('-').filter(|_| metric.0 == "mean_reward") {
                Some(size) => fixed::parse(size, !is_floor).map(|size| -size),
                None => fixed::parse(value, is_floor),
            },
        };
        let limit = limit.ok_or(
            "the value must be a number such as 0.05, a rise as in >+20%, or a fall as in <-20%",
        )?;
        let (text, tool) = (text.to_owned(), tool.map(str::to_owned));
        Ok(Self { text, tool, metric, is_floor, limit, is_relative: change.is_some() })
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
