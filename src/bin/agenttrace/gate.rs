//! `--fail-if` gates. They are decided in integers, on the values that the JSON shows.

use std::fmt;
use std::str::FromStr;

use agenttrace::{Metrics, Report};

use crate::Stop;
use crate::render::printable;

/// Values are fixed-point, with as many places as leave room to multiply a total by a percentage.
const PLACES: usize = 8;
const ONE: u128 = 10_u128.pow(PLACES as u32);

type Metric = (&'static str, fn(&Metrics) -> u128);

const METRICS: [Metric; 17] = [
    ("calls", |metrics| whole(metrics.stats.calls)),
    ("errors", |metrics| whole(metrics.stats.errors)),
    ("error_rate", error_rate),
    ("total_duration_ms", |metrics| whole(metrics.stats.total_duration_ms)),
    ("avg_duration_ms", |metrics| whole(metrics.stats.avg_duration_ms)),
    ("max_duration_ms", |metrics| whole(metrics.stats.max_duration_ms)),
    ("input_tokens", |metrics| whole(metrics.stats.input_tokens)),
    ("output_tokens", |metrics| whole(metrics.stats.output_tokens)),
    ("timed_calls", |metrics| whole(metrics.timed_calls)),
    ("p50_duration_ms", |metrics| whole(metrics.p50_duration_ms)),
    ("p95_duration_ms", |metrics| whole(metrics.p95_duration_ms)),
    ("p99_duration_ms", |metrics| whole(metrics.p99_duration_ms)),
    ("work_ms", |metrics| whole(metrics.work_ms)),
    ("capped_work_ms", |metrics| whole(metrics.capped_work_ms)),
    ("waiting_ms", |metrics| whole(metrics.waiting_ms)),
    ("delegated_ms", |metrics| whole(metrics.delegated_ms)),
    ("context_bytes", |metrics| whole(metrics.context_bytes)),
];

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
        let Some(name) = &self.tool else { return Ok(self.metric.1(&report.all_calls)) };
        let tool = report.tools.iter().find(|tool| tool.tool == *name);
        tool.map(|tool| self.metric.1(&tool.metrics)).ok_or_else(|| {
            let message =
                format!("the gate '{self}' names the tool \"{name}\", which {which} does not have");
            Stop::Failed(printable(&message).into_owned())
        })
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
