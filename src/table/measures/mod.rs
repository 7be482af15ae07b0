//! The measures of a group of rows. Reports, sorting, gates, comparisons, exports, the help and the MCP
//! schemas all follow from this one list.

mod gaps;
mod group;
mod histogram;
mod models;
mod moments;
mod outcomes;
mod profile;
mod scores;
mod tally;

use std::sync::LazyLock;

pub use gaps::{Gaps, Seen};
pub use group::Group;
pub use histogram::{Histogram, by_owner};
pub use models::{Models, TurnTally};
pub use moments::{Moments, RUN_FIGURES, RunFigure, RunMoments};
pub use outcomes::Outcomes;
pub use profile::{Profile, Times, UNMEASURED_CAP_MS};
use profile::{Sum, with_summed_measures};
pub use scores::{Score, Scores};
pub use tally::Tally;

use super::Absent::{self, Always, Null, Omitted, Rare, Zero};
use super::Table::{self, Calls, Runs, Turns};
use super::Unit::{self, Bytes, Count, Dollars, Duration, Rate};
use super::prices::{Bill, Usd};
use super::{Figure, Reward, Shortfall, Usage, rounded_quotient};

type Finish = dyn Fn(Seen<'_>) -> Figure<'static> + Send + Sync;

pub struct Measure {
    pub name: &'static str,
    /// The table whose rows it measures.
    pub table: Table,
    pub unit: Unit,
    pub absent: Absent,
    /// Whether it can only grow with more rows, unlike a rate or a mean.
    pub is_total: bool,
    finish: Box<Finish>,
}

const NO_CALLS: &str = "has no such calls";
const NO_ENDS: &str = "does not record whether its runs failed";
const NO_REWARDS: &str = "does not record rewards";

pub static MEASURES: LazyLock<Vec<Measure>> = LazyLock::new(|| {
    [of_calls(), summed(), of_turns(), of_runs(), means()].into_iter().flatten().collect()
});

fn of_calls() -> Vec<Measure> {
    let percentile = |name, percent| {
        Calls.typical(name, Duration, Zero, move |of| {
            let value = of.profile.durations.percentile(percent, of.tally.max_duration_ms);
            of.of_timed(Figure::known_or(value, NO_CALLS))
        })
    };
    let of_work = |name, percent| {
        Calls.typical(name, Duration, Absent::Omitted, move |of| {
            let value = of.works().and_then(|(works, most)| works.percentile(percent, most));
            of.typical_work(Figure::exact(value))
        })
    };
    vec![
        Calls.total("calls", Count, Zero, |of| Figure::exact(of.tally.calls)),
        Calls.total("errors", Count, Zero, |of| of.failures(Figure::exact(of.tally.errors))),
        Calls.typical("error_rate", Rate, Zero, |of| {
            of.failures(Figure::share(of.tally.errors, of.tally.calls, NO_CALLS))
        }),
        Calls.total("total_duration_ms", Duration, Zero, |of| {
            of.times(Figure::exact(of.tally.total_duration_ms))
        }),
        Calls.typical("avg_duration_ms", Duration, Zero, |of| {
            of.of_timed(mean(of.tally.total_duration_ms, of.tally.timed_calls()))
        }),
        Calls.typical("max_duration_ms", Duration, Zero, |of| {
            of.times(
                Figure::exact(of.tally.max_duration_ms).unknown_if(of.tally.calls == 0, NO_CALLS),
            )
        }),
        Calls.total("input_tokens", Count, Zero, |of| {
            of.tokens(Figure::exact(of.tally.input_tokens))
        }),
        Calls.total("output_tokens", Count, Zero, |of| {
            of.tokens(Figure::exact(of.tally.output_tokens))
        }),
        Calls
            .total("total_tokens", Count, Always, |of| of.tokens(Figure::exact(of.tally.tokens()))),
        Calls.typical("tokens_per_call", Count, Always, |of| {
            of.tokens(mean(of.tally.tokens(), of.tally.calls))
        }),
        Calls.typical("bytes_per_call", Bytes, Always, |of| {
            of.sizes(Figure::exact(of.profile.context_bytes / of.tally.calls.max(1)))
                .unknown_if(of.tally.calls == 0, NO_CALLS)
        }),
        Calls.total("timed_calls", Count, Zero, |of| Figure::exact(of.tally.timed_calls())),
        percentile("p50_duration_ms", 50),
        percentile("p95_duration_ms", 95),
        percentile("p99_duration_ms", 99),
        of_work("p50_work_ms", 50),
        of_work("p95_work_ms", 95),
        Calls.total("work_ms", Duration, Zero, |of| of.work(Figure::exact(of.work_ms()))),
        Calls.total("ranked_work_ms", Duration, Zero, |of| {
            of.work(Figure::exact(of.ranked_work_ms()))
        }),
    ]
}

macro_rules! summed {
    (|$call:ident| $($(#[$meta:meta])* $name:ident: $sum:ty = $add:expr => $unit:ident, $absent:ident, $gaps:ident;)*) => {
        fn summed() -> Vec<Measure> {
            vec![$(Calls.total(stringify!($name), $unit, $absent, |of| {
                let is_partial = of.gaps.lacks_sums.contains(&stringify!($name));
                of.$gaps(of.profile.$name.figure()).at_least_if(is_partial, "has a snapshot that lacks it")
            })),*]
        }
    };
}
with_summed_measures!(summed);

fn of_turns() -> Vec<Measure> {
    let tokens = |name, absent, count: fn(Usage) -> u64, shortfalls: &'static [Shortfall]| {
        Turns.total(name, Count, absent, move |of| {
            of.usage(Figure::exact(count(of.models.total().usage)), shortfalls)
        })
    };
    let of_input = &[Shortfall::Input, Shortfall::All];
    let of_cache = &[Shortfall::Cache, Shortfall::Input, Shortfall::All];
    let of_output = &[Shortfall::Placeholder, Shortfall::Output, Shortfall::All];
    vec![
        Turns.total("turns", Count, Null, |of| {
            let TurnTally { turns, failed_turns, usage, .. } = of.models.total();
            let has_only_totals = turns == 0 && failed_turns == 0 && !usage.is_nothing();
            of.turns(Figure::exact(turns))
                .unknown_if(has_only_totals, "states only totals of tokens")
        }),
        Turns.total("failed_turns", Count, Null, |of| {
            of.of_failed_turns(Figure::exact(of.failed_turns()[0]))
        }),
        Turns.typical("turn_error_rate", Rate, Omitted, |of| {
            let [failed, all] = of.failed_turns();
            of.of_failed_turns(Figure::share(failed, all, "has no such turns"))
        }),
        tokens("model_input_tokens", Null, |usage| usage.input_tokens, of_input),
        tokens("cache_read_tokens", Always, |usage| usage.cache_read_tokens, of_cache),
        tokens("cache_write_tokens", Always, |usage| usage.cache_write_tokens, of_cache),
        tokens("model_output_tokens", Null, |usage| usage.output_tokens, of_output),
        Turns.total("model_duration_ms", Duration, Always, |of| {
            let TurnTally { duration_ms, has_untimed, .. } = of.models.total();
            let duration_ms = duration_ms.or(of.gaps.is_empty.then_some(0));
            let figure =
                Figure::known_or(duration_ms, "does not record the times of the model's turns");
            of.turns(figure.at_least_if(has_untimed, "does not record the times of some turns"))
        }),
        Turns.total("retry_ms", Duration, Always, |of| {
            of.of_failed_turns(Figure::exact(of.models.total().retry_ms))
        }),
        Turns.total("cost_usd", Dollars, Omitted, |of| {
            of_bill(of, |bill| Figure::from(bill.cost).more_by_up_to(bill.unlogged))
        }),
        Turns.total("unlogged_cost_usd", Dollars, Rare, |of| {
            of_bill(of, |bill| Figure::exact(bill.unlogged))
        }),
    ]
}

fn of_bill(of: Seen<'_>, figure: fn(Bill) -> Figure<'static>) -> Figure<'static> {
    let bill = of.bill().or(of.gaps.is_empty.then(Bill::default));
    bill.map_or(Figure::unknown("does not record what the model's turns used"), figure)
}

fn of_runs() -> Vec<Measure> {
    let failed = |name, absent| {
        Runs.total(name, Count, absent, |of| {
            of.of_runs(of.outcomes().ended, Figure::exact(of.outcomes().failed), NO_ENDS)
        })
    };
    vec![
        Runs.total("runs", Count, Null, |of| Figure::exact(of.runs)),
        failed("failed", Null),
        failed("failed_runs", Always),
        Runs.typical("run_error_rate", Rate, Null, |of| {
            let Outcomes { failed, ended, .. } = of.outcomes();
            of.of_runs(ended, Figure::share(failed, ended, NO_ENDS), NO_ENDS)
        }),
        Runs.total("solved", Count, Null, |of| {
            of.of_runs(of.outcomes().rewarded, Figure::exact(of.outcomes().solved), NO_REWARDS)
        }),
        Runs.typical("solve_rate", Rate, Null, |of| {
            let Outcomes { solved, rewarded, .. } = of.outcomes();
            of.of_runs(rewarded, Figure::share(solved, rewarded, NO_REWARDS), NO_REWARDS)
        }),
        Runs.typical("mean_reward", Unit::Reward, Null, |of| {
            let Outcomes { reward_billionths, rewarded, .. } = of.outcomes();
            let mean = reward_billionths.checked_div(rewarded.into());
            let mean = mean.and_then(|mean| mean.try_into().ok()).map(Reward);
            of.of_runs(rewarded, Figure::known_or(mean, NO_REWARDS), NO_REWARDS)
        }),
    ]
}

fn means() -> Vec<Measure> {
    let mean = |figure: &'static RunFigure| {
        Runs.typical(figure.measure, figure.unit, Always, move |of| {
            let mean = of.moments(figure).map(|moments| moments.mean() * figure.scale());
            let mean = Figure::known_or(mean, "does not record that for its runs");
            match figure.name {
                "errors" => of.failures(mean),
                "cost_usd" => {
                    let Usd(unlogged) = of.bill().unwrap_or_default().unlogged;
                    mean.more_by_up_to(Usd(unlogged / of.runs.max(1)))
                }
                _ => mean,
            }
        })
    };
    RUN_FIGURES.iter().filter(|figure| figure.unit != Rate).map(mean).collect()
}

fn mean(sum: u64, calls: u64) -> Figure<'static> {
    Figure::known_or((calls > 0).then(|| rounded_quotient(sum.into(), calls)), NO_CALLS)
}

impl Seen<'_> {
    /// The mean of the runs that happen to have a price would pass for that of all.
    pub fn moments(self, figure: &RunFigure) -> Option<Moments> {
        let moments =
            self.moments.as_ref().filter(|_| self.knows_each_run() && !self.gaps.lacks_outcomes)?;
        let is_partial = match figure.name {
            "cost_usd" => self.bill().is_none_or(|bill| bill.cost.is_partial),
            "errors" => self.gaps.lacks_failures,
            _ => false,
        };
        moments.of(figure.name).filter(|_| !is_partial)
    }
}

impl Table {
    fn total(
        self,
        name: &'static str,
        unit: Unit,
        absent: Absent,
        finish: impl Fn(Seen<'_>) -> Figure<'static> + Send + Sync + 'static,
    ) -> Measure {
        Measure { name, table: self, unit, absent, is_total: true, finish: Box::new(finish) }
    }

    fn typical(
        self,
        name: &'static str,
        unit: Unit,
        absent: Absent,
        finish: impl Fn(Seen<'_>) -> Figure<'static> + Send + Sync + 'static,
    ) -> Measure {
        Measure { is_total: false, ..self.total(name, unit, absent, finish) }
    }
}

impl Measure {
    pub fn named(name: &str) -> Option<&'static Self> {
        static BY_NAME: LazyLock<foldhash::HashMap<&str, &Measure>> =
            LazyLock::new(|| MEASURES.iter().map(|measure| (measure.name, measure)).collect());
        BY_NAME.get(name).copied()
    }

    pub fn names() -> String {
        MEASURES.iter().map(|measure| measure.name).collect::<Vec<_>>().join(", ")
    }

    pub fn of(&self, seen: Seen<'_>) -> Figure<'static> {
        const DOUBT: &str = "has a snapshot whose table had overflowed";
        let figure = (self.finish)(seen).at_least_if(seen.gaps.lacks_rows, DOUBT);
        figure
            .less_by_up_to(if seen.gaps.lacks_rows && !self.is_total { u64::MAX } else { 0 }, DOUBT)
    }
}
