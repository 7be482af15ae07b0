//! What a gate can test.

use super::fixed::{ONE, quotient_up, whole};
use crate::{Coverage, Metrics, ModelReport, Report, RunMetric, RunOutcomes};

#[derive(Clone, Copy)]
pub struct Metric(pub &'static str, pub Figure);

#[derive(Clone, Copy)]
pub enum Figure {
    /// Of one tool or of all calls, with the reason why a 0 may stand for unknown.
    OfCalls(fn(&Metrics) -> i128, Basis),
    /// Of what was read.
    OfInput(fn(&Coverage) -> u64),
    /// Summed over the models.
    OfModels(fn(&ModelReport) -> Option<u64>),
    /// Of how the runs ended, with what an input must record for that.
    OfRuns(fn(&RunOutcomes) -> Option<i128>, &'static str),
    /// Of the requests that failed, and of all requests.
    OfFailedTurns(fn(u64, u64) -> i128),
    /// The mean for a run.
    PerRun(RunMetric),
    Cost,
    NewCauses,
}

/// What an input must record for a figure to mean anything.
#[derive(Clone, Copy)]
pub enum Basis {
    Calls,
    Failures,
    Durations,
    Tokens,
    Sizes,
    Turns,
}

pub const METRICS: &[Metric] = {
    use Basis::{Calls, Durations, Failures, Sizes, Tokens, Turns};
    use Figure::{Cost, NewCauses, OfCalls, OfFailedTurns, OfInput, OfModels, OfRuns, PerRun};
    const ENDS: &str = "whether its runs failed";
    const REWARDS: &str = "rewards";
    &[
        Metric("calls", OfCalls(|of| whole(of.stats.calls), Calls)),
        Metric("errors", OfCalls(|of| whole(of.stats.errors), Failures)),
        Metric("error_rate", OfCalls(|of| rate(of.stats.errors, of.stats.calls), Failures)),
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
        Metric("ranked_work_ms", OfCalls(|of| whole(of.ranked_work_ms), Durations)),
        Metric("bounded_work_ms", OfCalls(|of| whole(of.bounded_work_ms), Durations)),
        Metric("hook_ms", OfCalls(|of| whole(of.hook_ms), Durations)),
        Metric("approval_ms", OfCalls(|of| whole(of.approval_ms), Durations)),
        Metric("approval_calls", OfCalls(|of| whole(of.approval_calls), Durations)),
        Metric("delegated_ms", OfCalls(|of| whole(of.delegated_ms), Durations)),
        Metric("context_bytes", OfCalls(|of| whole(of.context_bytes), Sizes)),
        Metric(
            "bytes_per_call",
            OfCalls(|of| whole(of.context_bytes / of.stats.calls.max(1)), Sizes),
        ),
        Metric(
            "total_tokens",
            OfCalls(
                |of| whole(of.stats.input_tokens.saturating_add(of.stats.output_tokens)),
                Tokens,
            ),
        ),
        Metric("tokens_per_call", OfCalls(|of| whole(of.tokens_per_call()), Tokens)),
        Metric("carried_tokens", OfCalls(|of| whole(of.carried_tokens.unwrap_or(0)), Turns)),
        Metric("turns", OfModels(|model| Some(model.turns))),
        Metric("model_input_tokens", OfModels(|model| Some(model.input_tokens))),
        Metric("model_output_tokens", OfModels(|model| Some(model.output_tokens))),
        Metric("cache_read_tokens", OfModels(|model| Some(model.cache_read_tokens))),
        Metric("cache_write_tokens", OfModels(|model| Some(model.cache_write_tokens))),
        Metric("model_duration_ms", OfModels(|model| model.duration_ms)),
        Metric("failed_turns", OfFailedTurns(|failed, _| whole(failed))),
        Metric("turn_error_rate", OfFailedTurns(rate)),
        Metric("failed_runs", OfRuns(|of| of.failed.map(whole), ENDS)),
        Metric("run_error_rate", OfRuns(|of| Some(rate(of.failed?, of.ended)), ENDS)),
        Metric("solve_rate", OfRuns(|of| Some(rate(of.solved?, of.rewarded)), REWARDS)),
        Metric("mean_reward", OfRuns(mean_reward, REWARDS)),
        Metric("calls_per_run", PerRun(RunMetric::Calls)),
        Metric("errors_per_run", PerRun(RunMetric::Errors)),
        Metric("turns_per_run", PerRun(RunMetric::Turns)),
        Metric("failed_turns_per_run", PerRun(RunMetric::FailedTurns)),
        Metric("input_tokens_per_run", PerRun(RunMetric::InputTokens)),
        Metric("cost_usd_per_run", PerRun(RunMetric::CostUsd)),
        Metric("duration_ms_per_run", PerRun(RunMetric::DurationMs)),
        Metric("cost_usd", Cost),
        Metric("new_causes", NewCauses),
        Metric("skipped_records", OfInput(|coverage| coverage.skipped_records)),
        Metric("skipped_files", OfInput(|coverage| coverage.skipped_files)),
    ]
};

impl Basis {
    /// What the input fails to record, if the figure of these calls is unknown rather than 0.
    pub fn lack(self, metrics: &Metrics, is_of_all: bool, report: &Report) -> Option<&'static str> {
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
            Self::Failures => (report.has_unknown_failures(), "flags of failure"),
            Self::Durations => (metrics.timed_calls == 0, "durations"),
            Self::Tokens if is_sparse => (has_no_tokens(metrics) || is_partial, "tokens"),
            Self::Tokens => (has_no_turns && has_no_tokens(&report.all_calls), "tokens"),
            Self::Turns => (metrics.carried_tokens.is_none(), "carried tokens"),
            Self::Sizes => (is_sparse && metrics.context_bytes == 0, "sizes of results"),
        };
        (lacks && metrics.stats.calls > 0).then_some(what)
    }
}

/// Returns a rate as it is shown, to four places. One that is shown as 0 in spite of failures has still
/// risen from zero.
fn rate(part: u64, all: u64) -> i128 {
    let all = i128::from(all.max(1));
    match (i128::from(part) * 20_000 + all) / (2 * all) {
        0 => quotient_up(whole(part), all),
        shown => shown * ONE / 10_000,
    }
}

fn mean_reward(outcomes: &RunOutcomes) -> Option<i128> {
    Some(i128::from(outcomes.mean_reward?.billionths()) * ONE / 1_000_000_000)
}
