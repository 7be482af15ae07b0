//! `--fail-if` gates. They are decided in integers, on the values that the JSON shows.

use std::fmt;
use std::str::FromStr;

use agenttrace::{Coverage, Metrics, Report};

use crate::Stop;
use crate::render::printable;

/// Values are fixed-point, with as many places as leave room to multiply a total by a percentage.
const PLACES: usize = 8;
const ONE: u128 = 10_u128.pow(PLACES as u32);

#[derive(Clone, Copy)]
struct Metric(&'static str, Figure);

#[derive(Clone, Copy)]
enum Figure {
    /// Of one tool or of all calls, with the reason why a 0 may stand for unknown.
    OfCalls(fn(&Metrics) -> u128, Basis),
    /// Of what was read.
    OfInput(fn(&Coverage) -> u64),
}

/// What an input must record for a figure to mean anything.
#[derive(Clone, Copy)]
enum Basis {
    Calls,
    Durations,
    Tokens,
    Sizes,
}

const METRICS: [Metric; 19] = {
    use Basis::{Calls, Durations, Sizes, Tokens};
    use Figure::{OfCalls, OfInput};
    [
        Metric("calls", OfCalls(|of| whole(of.stats.calls), Calls)),
        Metric("errors", OfCalls(|of| whole(of.stats.errors), Calls)),
        Metric("error_rate", OfCalls(error_rate, Calls)),
        Metric("total_duration_ms", OfCalls(|of| whole(of.stats.total_duration_ms), Durations)),
        Metric("avg_duration_ms", OfCalls(|of| whole(of.stats.avg_duration_ms), Durations)),
        Metric("max_duration_ms", OfCalls(|of| whole(of.stats.max_duration_ms), Durations)),
        Metric("input_tokens", OfCalls(|of| whole(of.stats.input_tokens), Tokens)),
        Metric("output_tokens", OfCalls(|of| whole(of.stats.output_tokens), Tokens)),
        Metric("timed_calls", OfCalls(|of| whole(of.timed_calls), Calls)),
        Metric("p50_duration_ms", OfCalls(|of| whole(of.p50_duration_ms), Durations)),
        Metric("p95_duration_ms", OfCalls(|of| whole(of.p95_duration_ms), Durations)),
        Metric("p99_duration_ms", OfCalls(|of| whole(of.p99_duration_ms), Durations)),
        Metric("work_ms", OfCalls(|of| whole(of.work_ms), Durations)),
        Metric("capped_work_ms", OfCalls(|of| whole(of.capped_work_ms), Durations)),
        Metric("waiting_ms", OfCalls(|of| whole(of.waiting_ms), Durations)),
        Metric("delegated_ms", OfCalls(|of| whole(of.delegated_ms), Durations)),
        Metric("context_bytes", OfCalls(|of| whole(of.context_bytes), Sizes)),
        Metric("skipped_records", OfInput(|coverage| coverage.skipped_records)),
        Metric("skipped_files", OfInput(|coverage| coverage.skipped_files)),
    ]
};

impl Basis {
    /// What the input fails to record, if the figure of these calls is unknown rather than 0.
    fn lack(self, metrics: &Metrics, is_of_all: bool, report: &Report) -> Option<&'static str> {
        let formats = &report.coverage.formats;
        let is_sparse = formats.iter().any(|format| !format.records_tool_tokens());
        let has_no_tokens =
            |of: &Metrics| of.stats.input_tokens == 0 && of.stats.output_tokens == 0;
        // Among several formats, the tokens of one must not pass for those of all.
        let is_partial = formats.len() > 1
            && is_of_all
            && report.tools.iter().any(|tool| has_no_tokens(&tool.metrics));
        let has_no_turns = report.coverage.has_logs() && report.models.is_none();
        let (lacks, what) = match self {
            Self::Calls => return None,
            Self::Durations => (metrics.timed_calls == 0, "durations"),
            Self::Tokens if is_sparse => (has_no_tokens(metrics) || is_partial, "tokens"),
            Self::Tokens => (has_no_turns && has_no_tokens(&report.all_calls), "tokens"),
            Self::Sizes => (is_sparse && metrics.context_bytes == 0, "sizes of results"),
        };
        (lacks && metrics.stats.calls > 0).then_some(what)
    }
}

#[derive(Clone)]
pub struct Gate {
    text: String,
    tool: Option<String>,
    metric: Metric,
    limit: Limit,
}

#[derive(Clone, Copy)]
enum Limit {
    Above(u128),
    RisePercent(u128),
}

/// A line for each gate that trips.
pub fn check(gates: &[Gate], base: Option<&Report>, new: &Report) -> Result<Vec<String>, Stop> {
    gates.iter().filter_map(|gate| gate.check(base, new).transpose()).collect()
}

/// A tripped gate counts even if nobody read the report to its end.
pub fn outcome(tripped: Vec<String>, written: Result<(), Stop>) -> Result<(), Stop> {
    match written {
        Ok(()) | Err(Stop::PipeClosed) if !tripped.is_empty() => Err(Stop::Tripped(tripped)),
        written => written,
    }
}

impl Gate {
    pub fn is_relative(&self) -> bool {
        matches!(self.limit, Limit::RisePercent(_))
    }

    fn check(&self, base: Option<&Report>, new: &Report) -> Result<Option<String>, Stop> {
        let value =
            self.value_in(new, if base.is_some() { "the new trace" } else { "the trace" })?;
        let how = match (self.limit, base) {
            (Limit::RisePercent(percent), Some(base)) => {
                let before = self.value_in(base, "the base trace")?;
                let rise = value.saturating_sub(before) * 100 * ONE;
                (rise > before.saturating_mul(percent)).then(|| {
                    let by = rise
                        .checked_div(before)
                        .map(|by| format!(", by {}%", Fixed(by - by % (ONE / 100))));
                    format!(
                        "rose from {} to {}{}",
                        Fixed(before),
                        Fixed(value),
                        by.unwrap_or_default()
                    )
                })
            }
            (Limit::Above(limit) | Limit::RisePercent(limit), _) => (value > limit)
                .then(|| format!("is {}, over by {}", Fixed(value), Fixed(value - limit))),
        };
        Ok(how.map(|how| format!("gate tripped: {self}: {} {how}", self.metric.0)))
    }

    fn value_in(&self, report: &Report, which: &str) -> Result<u128, Stop> {
        let refuse =
            |why: String| Stop::Failed(printable(&format!("the gate '{self}' {why}")).into_owned());
        let (value, basis) = match self.metric.1 {
            Figure::OfInput(value) => return Ok(whole(value(&report.coverage))),
            Figure::OfCalls(value, basis) => (value, basis),
        };
        let metrics = match &self.tool {
            None => &report.all_calls,
            Some(name) => {
                let tool = report.tools.iter().find(|tool| tool.tool == *name);
                let missing =
                    || refuse(format!("names the tool \"{name}\", which {which} does not have"));
                &tool.ok_or_else(missing)?.metrics
            }
        };
        match basis.lack(metrics, self.tool.is_none(), report) {
            Some(what) => Err(refuse(format!(
                "cannot be decided: {which} does not record {what} for these calls"
            ))),
            None => Ok(value(metrics)),
        }
    }
}

impl FromStr for Gate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A tool's name may hold a colon, and the rest may not.
        let (tool, test) =
            text.rsplit_once(':').map_or((None, text), |(tool, test)| (Some(tool), test));
        let (name, value) = test.split_once('>').filter(|_| tool != Some("")).ok_or(
            "expected [TOOL:]METRIC>VALUE, in quotes so that the shell leaves the > alone",
        )?;
        let metric =
            METRICS.into_iter().find(|metric| metric.0 == name.trim()).ok_or_else(|| {
                format!("the metric must be one of: {}", METRICS.map(|metric| metric.0).join(", "))
            })?;
        if tool.is_some() && matches!(metric.1, Figure::OfInput(_)) {
            return Err(format!("{} belongs to no tool", metric.0));
        }
        let value = value.trim();
        let limit = match value.strip_prefix('+').and_then(|rise| rise.strip_suffix('%')) {
            Some(percent) => parse_fixed(percent).map(Limit::RisePercent),
            None => parse_fixed(value).map(Limit::Above),
        };
        let limit =
            limit.ok_or("the value must be a number such as 0.05, or a rise such as +20%")?;
        Ok(Self { text: text.to_owned(), tool: tool.map(str::to_owned), metric, limit })
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A rate that is shown as 0 in spite of failures has still risen from zero.
fn error_rate(Metrics { stats, .. }: &Metrics) -> u128 {
    match stats.error_rate.ten_thousandths() {
        0 => whole(stats.errors).div_ceil(stats.calls.max(1).into()),
        shown => u128::from(shown) * ONE / 10_000,
    }
}

fn whole(value: u64) -> u128 {
    u128::from(value) * ONE
}

/// Drops any further places, which cannot change whether a value is greater.
fn parse_fixed(text: &str) -> Option<u128> {
    let (integer, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = [integer, fraction].concat();
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(())?;
    format!("{integer}{fraction:0<PLACES$.PLACES$}").parse().ok()
}

struct Fixed(u128);

impl fmt::Display for Fixed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = format!("{}.{:0PLACES$}", self.0 / ONE, self.0 % ONE);
        f.write_str(digits.trim_end_matches('0').trim_end_matches('.'))
    }
}
