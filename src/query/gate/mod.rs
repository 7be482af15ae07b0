//! The gates of `--fail-if` and `--fail-if-any`. They are decided in integers, on the values that the JSON
//! shows, and one passes only if the data shows that it holds.

mod solving;

use std::fmt;

use super::compare::{Change, Comparison, Pair};
use super::report::{Measured, Report};
use crate::error::{Error, ErrorKind, Result};
use crate::table::cause::CauseKind;
use crate::table::filter::Amount;
use crate::table::measures::{Measure, RUN_FIGURES};
use crate::table::{BILLION, Figure, Key, Table, Unit};

const EVERY_TOOL: &str = "*";
/// What a gate can test beside the measures.
const OF_INPUT: [&str; 3] = ["new_causes", "skipped_records", "skipped_files"];

#[derive(Clone)]
pub struct Gate {
    text: String,
    tool: Option<String>,
    pub is_of_groups: bool,
    pub metric: &'static str,
    pub measure: Option<&'static Measure>,
    /// Whether the gate trips on a low value, rather than a high one.
    is_floor: bool,
    limit: Limit,
}

#[derive(Clone, Copy, PartialEq)]
enum Limit {
    Value(i128),
    /// These two are changes from the base: in per cent of its value, and in points of a rate.
    Percent(i128),
    Points(i128),
}

/// The reports that gates are decided on.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub report: &'a Report,
    pub comparison: Option<&'a Comparison<'a>>,
    pub ignores_noise: bool,
}

/// How a gate came out. It has passed if nothing has tripped it.
#[derive(Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Judged {
    /// The gate, as it was given.
    pub gate: String,
    /// How each tool or group has tripped it, in words.
    pub trips: Vec<String>,
}

/// `Ok` says how the gate trips, if it does, and `Err` why it cannot be decided.
type Outcome = Result<Option<String>, String>;

impl Gate {
    pub fn new(text: &str, is_of_groups: bool, has_base: bool) -> Result<Self> {
        let refuse = |why: &str| Error::usage(format!("the gate '{text}' {why}"));
        // A tool's name may hold a colon, and the rest may not.
        let (tool, test) =
            text.rsplit_once(':').map_or((None, text), |(tool, test)| (Some(tool), test));
        let (name, value) = test.split_once(['>', '<']).filter(|_| tool != Some("")).ok_or_else(|| {
            refuse("is malformed: expected [TOOL:]METRIC>VALUE or <VALUE, in quotes so that the shell leaves the > alone")
        })?;
        let (measure, is_floor) =
            (Measure::named(name.trim()), test[name.len()..].starts_with('<'));
        let of_input = OF_INPUT.into_iter().find(|metric| *metric == name.trim());
        let metric = measure.map(|measure| measure.name).or(of_input).ok_or_else(|| {
            refuse(&format!("is unknown: the metric must be one of: {}", Self::metrics()))
        })?;
        let unit = measure.map_or(Unit::Count, |measure| measure.unit);
        let limit = Limit::parse(value.trim(), unit, is_floor).ok_or_else(|| {
            refuse("is malformed: the value must be a number such as 0.05, 200k, 30s or $1, a rise as in >+20%, \
                    a fall as in <-20%, or points of a rate as in <-5pt")
        })?;
        let is_of_tools = measure.map_or(metric == "new_causes", |it| it.table == Table::Calls);
        let is_change = !matches!(limit, Limit::Value(_));
        match tool {
            Some(_) if !is_of_tools => {
                Err(refuse(&format!("names a tool, but {metric} belongs to no tool")))
            }
            _ if is_of_groups && (tool.is_some() || measure.is_none()) => {
                Err(refuse("is of no group"))
            }
            _ if is_change && metric == "new_causes" => Err(refuse("is of a change already")),
            _ if !has_base && (is_change || metric == "new_causes") => {
                Err(refuse("needs two traces; use it with compare"))
            }
            _ => {
                let (text, tool) = (text.to_owned(), tool.map(str::to_owned));
                Ok(Self { text, tool, is_of_groups, metric, measure, is_floor, limit })
            }
        }
    }

    pub fn metrics() -> String {
        format!("{}, {}", Measure::names(), OF_INPUT.join(", "))
    }

    /// Whether it sets a total beside that of the base.
    pub fn compares_totals(&self) -> bool {
        matches!(self.limit, Limit::Percent(_)) && self.is_of_total()
    }

    pub fn is_of(&self, table: Table) -> bool {
        self.measure.is_some_and(|measure| measure.table == table)
    }

    pub fn is_of_rewards(&self) -> bool {
        matches!(self.metric, "solve_rate" | "mean_reward")
    }

    fn is_of_total(&self) -> bool {
        self.measure.is_some_and(|measure| measure.is_total)
    }

    /// A gate that cannot be decided is an error, unless some other tool or group trips it.
    pub fn judge(&self, evidence: Evidence<'_>) -> Result<Judged> {
        let (mut trips, mut doubts, mut has_decided) = (Vec::new(), Vec::new(), false);
        let undecided = |why: String| self.undecided(&why);
        for pair in self.subjects(evidence).map_err(undecided)? {
            let whose = match pair.row() {
                all if all.layout.keys.is_empty() => String::new(),
                group if self.is_of_groups => format!("{group}: "),
                tool if self.tool.as_deref() == Some(EVERY_TOOL) => format!("{}: ", tool.name()),
                _ => String::new(),
            };
            match self.outcome(&pair, evidence) {
                Ok(how) => {
                    trips.extend(how.map(|how| format!("{whose}{} {how}", self.metric)));
                    has_decided = true;
                }
                Err(why) => {
                    let figures = self.figures(&pair, evidence);
                    let is_bound = figures.new.is_known()
                        && (self.limit.is_value() || figures.base.is_known());
                    doubts.push((
                        is_bound || self.is_of_groups,
                        format!("cannot be decided: {whose}{why}"),
                    ));
                }
            }
        }
        // Among all tools, one that does not record the figure is passed over, unless that is every tool.
        let doubt =
            doubts.into_iter().find(|&(counts, _)| trips.is_empty() && (counts || !has_decided));
        doubt.map_or(Ok(Judged { gate: self.text.clone(), trips }), |(_, why)| Err(undecided(why)))
    }

    pub fn undecided(&self, why: &str) -> Error {
        Error::new(ErrorKind::Undecided, format!("the gate '{self}' {why}"))
    }

    fn subjects<'a>(
        &self,
        Evidence { report, comparison, .. }: Evidence<'a>,
    ) -> Result<Vec<Pair<'a>>, String> {
        let base = comparison.map(|comparison| comparison.reports.base);
        let pairs = |rows: fn(&Report) -> &[Measured]| {
            Pair::all_of(Change { base: base.map_or(&[][..], rows), new: rows(report) })
        };
        let tools = || pairs(|report| &report.tools).filter(|tool| tool.sides.new.is_some());
        let of_all = || pairs(|report| std::slice::from_ref(&report.all_calls)).collect();
        let subjects: Vec<_> = match self.tool.as_deref() {
            _ if self.is_of_groups => {
                if let Some(key) = key_of_no_group(report) {
                    return Err(format!("cannot be decided: no group has a value for {key:?}"));
                }
                if self.is_of(Table::Turns) && report.has_picked_calls {
                    return Err("cannot be decided: under a filter that picks among calls, a group has no turns of its own".into());
                }
                // A group that has gone has counts of 0, but no rate that a plain value could test. If tasks
                // went missing with it, though, a floor on their rewards must not pass them over.
                let lacks_tasks =
                    comparison.and_then(|it| it.outcomes.as_ref()).is_some_and(|it| it.missing > 0);
                let tests_gone = !self.limit.is_value()
                    || self.is_of_total()
                    || lacks_tasks && self.is_floor && self.is_of_rewards();
                pairs(|report| report.groups.as_deref().unwrap_or_default())
                    .filter(|group| tests_gone || group.sides.new.is_some())
                    .collect()
            }
            None => of_all(),
            Some(EVERY_TOOL) => {
                tools().filter(|it| self.limit.is_value() || it.sides.base.is_some()).collect()
            }
            Some(name) => {
                let lacks =
                    |which| format!("names the tool \"{name}\", which {which} does not have");
                match tools().find(|tool| tool.row().name() == name) {
                    None => {
                        return Err(lacks(if base.is_some() {
                            "the new trace"
                        } else {
                            "the trace"
                        }));
                    }
                    Some(tool) if !self.limit.is_value() && tool.sides.base.is_none() => {
                        return Err(lacks("the base trace"));
                    }
                    Some(tool) => vec![tool],
                }
            }
        };
        match subjects.is_empty() {
            false => Ok(subjects),
            // Without any tool or group, the trace as a whole says what a count or a rate of nothing is.
            true if self.limit.is_value() => Ok(of_all()),
            true => Err("cannot be decided: the traces have nothing in common to test".to_owned()),
        }
    }

    fn figures(&self, pair: &Pair<'_>, evidence: Evidence<'_>) -> Change<Figure<'static>> {
        let reports = evidence
            .comparison
            .map_or(Change { base: evidence.report, new: evidence.report }, |it| it.reports);
        match self.metric {
            "skipped_records" => {
                reports.map(|report| Figure::exact(report.coverage.skipped_records))
            }
            "skipped_files" => reports.map(|report| Figure::exact(report.coverage.skipped_files)),
            "new_causes" => {
                let causes = evidence.comparison.into_iter().flat_map(|it| &it.new_causes);
                let tool = self.tool.as_ref().map(|_| pair.row().name());
                let causes = causes.filter(|it| tool.is_none() || it.cause.tool.as_deref() == tool);
                let uncertain = causes.clone().filter(|it| it.uncertain).count() as u64;
                let has_overflowed =
                    reports.new.causes.iter().any(|it| it.kind == CauseKind::Overflow);
                let count = Figure::exact(causes.count() as u64)
                    .less_by_up_to(uncertain, "is set beside a base whose failures are unknown, or whose table of causes is full")
                    .at_least_if(has_overflowed, "has more causes than its table holds");
                Change { base: Figure::default(), new: pair.row().seen().failures(count) }
            }
            metric => pair.get(metric),
        }
    }

    fn outcome(&self, pair: &Pair<'_>, evidence: Evidence<'_>) -> Outcome {
        let figures = self.figures(pair, evidence);
        if pair.row().values().is_none() {
            // The sum of many groups proves that each is under a ceiling, but not that one is over it.
            // Their rate, or a floor, proves only the reverse.
            let proves_pass = self.is_of_total() && !self.is_floor;
            let how = self.decide(&figures, evidence)?;
            let is_proof = self.limit.is_value() && how.is_none() == proves_pass;
            return if is_proof { Ok(how) } else { Err("it stands for many groups".into()) };
        }
        // Comparing runs takes a test for each figure, which only solving and noise call for.
        let compares_runs = self.metric == "solve_rate" || evidence.ignores_noise;
        let of_runs = RUN_FIGURES.iter().find(|figure| figure.measure == self.metric);
        let Some(figure) = of_runs.filter(|_| compares_runs) else {
            let is_noise = self.metric == "error_rate" && pair.is_noise;
            return self.unless_noise(&figures, is_noise, evidence);
        };
        let (runs, tasks) = pair.changes_of_runs();
        let is_noise = runs.is_some_and(|runs| runs.get(figure.name).is_noise());
        match self.metric {
            "solve_rate" => self.outcome_of_solving(pair, tasks.as_ref(), is_noise, evidence),
            _ => self.unless_noise(&figures, is_noise, evidence),
        }
    }

    /// A value that was past the limit in the base too is no change, and so no noise.
    fn unless_noise(
        &self,
        figures: &Change<Figure<'_>>,
        is_noise: bool,
        evidence: Evidence<'_>,
    ) -> Outcome {
        let before = Change { base: Figure::default(), new: figures.base.clone() };
        let is_change = !self.limit.is_value() || self.decide(&before, evidence) == Ok(None);
        let how = self.decide(figures, evidence)?;
        Ok(how.filter(|_| !(evidence.ignores_noise && is_noise && is_change)))
    }

    fn decide(&self, Change { base, new }: &Change<Figure<'_>>, evidence: Evidence<'_>) -> Outcome {
        let which = if evidence.comparison.is_some() { "the new trace" } else { "the trace" };
        let doubt = |figure: &Figure<'_>, which: &str, report: &Report| {
            let of_cost = report.missing_cost().filter(|_| self.metric == "cost_usd");
            of_cost.unwrap_or_else(|| format!("{which} {}", figure.doubt))
        };
        let of_new = || doubt(new, which, evidence.report);
        let of_base = || {
            doubt(
                base,
                "the base trace",
                evidence.comparison.map_or(evidence.report, |it| it.reports.base),
            )
        };
        // A floor is a ceiling on the negated values.
        let sign = if self.is_floor { -1 } else { 1 };
        let oriented = |[shown, least, most]: [i128; 3]| {
            if self.is_floor { [-shown, -most, -least] } else { [shown, least, most] }
        };
        let [value, least, most] = oriented(new.range().ok_or_else(of_new)?);
        let before = if self.limit.is_value() {
            [0; 3]
        } else {
            oriented(base.range().ok_or_else(of_base)?)
        };
        let [limit, lowest_limit, highest_limit] = before.map(|before| match self.limit {
            Limit::Value(limit) => sign * limit,
            Limit::Percent(percent) => before.saturating_add(part_of(before.abs(), percent)),
            Limit::Points(points) => before.saturating_add(points / 100),
        });
        if most <= lowest_limit {
            return Ok(None);
        } else if least <= highest_limit {
            let (figure, why) =
                if new.sign().is_empty() { (base, of_base()) } else { (new, of_new()) };
            let (sign, [shown, ..]) = (figure.sign(), figure.range().unwrap_or_default());
            return Err(format!("{} is {sign}{}, and {why}", self.metric, Amount(shown)));
        }
        let [moved, side] = if self.is_floor { ["fell", "under"] } else { ["rose", "over"] };
        let (shown, change) =
            (format!("{}{}", new.sign(), Amount(sign * value)), value - before[0]);
        if self.limit.is_value() {
            return Ok(Some(format!("is {shown}, {side} by {}", Amount(value - limit))));
        }
        let two_places = |billionths: i128| {
            let raised = billionths.saturating_add(BILLION / 200);
            Amount(raised - raised % (BILLION / 100))
        };
        let mut how = format!("{moved} from {} to {shown}", Amount(sign * before[0]));
        let percent = change.saturating_mul(100 * BILLION).checked_div(before[0].abs());
        how.extend(percent.map(|percent| format!(", by {}%", two_places(percent))));
        if self.measure.is_some_and(|measure| measure.unit == Unit::Rate) {
            how += &format!(" ({} points)", two_places(100 * change));
        }
        Ok(Some(how))
    }
}

impl Limit {
    fn parse(value: &str, unit: Unit, is_floor: bool) -> Option<Self> {
        let size = |text: &str| {
            Amount::parse(text, Unit::Count, false).map(|it| it.0).filter(|&it| it >= 0)
        };
        let change = value.strip_prefix(if is_floor { '-' } else { '+' }).unwrap_or_default();
        if let Some(percent) = change.strip_suffix('%') {
            return size(percent).map(Self::Percent);
        } else if let Some(points) = change.strip_suffix("pt").filter(|_| unit == Unit::Rate) {
            return size(points).map(Self::Points);
        }
        // A bare `20%` may as well be meant as a change, and only a reward can be negative.
        let Amount(limit) =
            Amount::parse(value, unit, is_floor).filter(|_| !value.ends_with('%'))?;
        (limit >= 0 || unit == Unit::Reward).then_some(Self::Value(limit))
    }

    fn is_value(self) -> bool {
        matches!(self, Self::Value(_))
    }
}

/// Takes so many per cent of a number. Both are in billionths, whose product may not fit.
fn part_of(whole: i128, percent: i128) -> i128 {
    let of_units = (whole / BILLION).saturating_mul(percent) / 100;
    of_units.saturating_add((whole % BILLION).saturating_mul(percent) / (100 * BILLION))
}

/// A mistyped key puts everything into one group, which would hide the groups that were meant.
fn key_of_no_group(report: &Report) -> Option<&str> {
    let groups = report.groups.as_deref()?;
    let is_users_own = |name| Key::new(name, Table::Calls).is_ok_and(|key| key.is_users_own());
    let has_value =
        |name| groups.iter().flat_map(Measured::keys).any(|it| it.0 == name && it.1.is_some());
    groups
        .first()?
        .keys()
        .map(|(name, _)| name)
        .find(|&name| is_users_own(name) && !has_value(name))
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
