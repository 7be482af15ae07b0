//! The head of a report: what was read, and the totals in words.

use super::{Page, evidence};
use crate::app::request::missing_tokens;
use crate::query::report::{CostSources, Difference, Report, RunSpread, TaskOutcomes, TimeSplit};
use crate::table::cause::CauseKind;
use crate::table::measures::{Gaps, Outcomes};
use crate::table::prices::Usd;
use crate::table::units::{
    self, bytes, count, counted, dollars, duration, mean, percent, share, short_count,
};
use crate::table::{Bound, Coverage, Unit, Zone};

pub const UNKNOWN_FAILURES: &str =
    "failures are unknown: the results have no flag, and their text shows none";
const NAMED_DIFFERENCES: usize = 3;
const TITLE_CHARS: usize = 80;

pub fn head(report: &Report, zone: &Zone) -> Page {
    let has_figures =
        report.totals.total_events > 0 || report.models.as_ref().is_some_and(|it| !it.is_empty());
    let lines = [
        ("Read", Some(coverage(&report.coverage))),
        ("Calls", Some(calls(report))),
        ("Runs", report.runs.as_ref().and_then(|it| runs(it, report.coverage.crash_word()))),
        ("Tasks", report.outcomes.as_ref().and_then(tasks)),
        ("Differ", report.outcomes.as_ref().and_then(|it| differences(it, report))),
        ("Turns", failed_turns(report)),
        ("Time", has_figures.then(|| time(report))),
        ("Tokens", has_figures.then(|| tokens(report))),
        ("Cost", cost(report)),
    ];
    Page {
        title: title(report),
        filters: report.filters.clone(),
        findings: report.findings.iter().map(|finding| evidence::told(finding, zone)).collect(),
        lead: lines.into_iter().filter_map(|(label, text)| Some((label, text?))).collect(),
        ..Page::default()
    }
}

fn title(report: &Report) -> String {
    match report.only_run.as_ref().filter(|run| run.title.is_some()) {
        Some(run) => format!("agenttrace report: {}", run.name(TITLE_CHARS)),
        None => format!("agenttrace report: {}", report.invocation.subject()),
    }
}

/// What was read, and what in it was left out.
pub fn coverage(coverage: &Coverage) -> String {
    let formats: Vec<_> = coverage.formats.iter().map(|format| format.name()).collect();
    let mut text = format!(
        "{}, {} ({})",
        counted(coverage.files, "file"),
        bytes(coverage.bytes),
        formats.join(", ")
    );
    if coverage.passed_over_files > 0 {
        text += &format!(", {} passed over", counted(coverage.passed_over_files, "file"));
    }
    let exceptions = [
        (coverage.skipped_files, "skipped file"),
        (coverage.skipped_records, "skipped record"),
        (coverage.skipped_bytes, "lost byte"),
        (coverage.repaired_events, "repaired event"),
        (coverage.duplicate_calls, "duplicate call"),
        (coverage.unanswered_calls, "unanswered call"),
        (coverage.unmatched_results, "unmatched result"),
        (coverage.undated_calls, "undated call"),
    ];
    for (count, noun) in exceptions.into_iter().filter(|(count, _)| *count > 0) {
        text += &format!(", {}", counted(count, noun));
    }
    text
}

fn calls(Report { totals, filters, all_calls, causes, .. }: &Report) -> String {
    let (errors, is_filtered) = (all_calls.get("errors"), !filters.is_empty());
    let (kept, of_those) = if is_filtered { ("the filter kept ", " of those") } else { ("", "") };
    let calls = format!(
        "{kept}{} of {}",
        counted(totals.total_events, "call"),
        counted(totals.distinct_tools, "tool")
    );
    let (bound, why) = match errors.bound() {
        Some(_) => ("at least ", ": a lower bound, since some results have no flag"),
        None => ("", ""),
    };
    let failed = format!("{bound}{} failed", count(totals.total_errors));
    let stopped = [
        (CauseKind::Refusal, "refused"),
        (CauseKind::Denial, "denied"),
        (CauseKind::Cancellation, "cancelled"),
    ];
    let stopped = stopped.into_iter().filter_map(|(kind, verb)| {
        causes
            .iter()
            .find(|cause| cause.kind == kind)
            .map(|cause| format!("{} {verb}", count(cause.count)))
    });
    let among = match &Vec::from_iter(stopped)[..] {
        [] => String::new(),
        [one] => format!(", including {one}"),
        [others @ .., last] => format!(", including {} and {last}", others.join(", ")),
    };
    match totals.total_events {
        0 if filters.iter().any(|flag| {
            flag.starts_with("--tool") || flag.starts_with("--where") && !flag.contains(['<', '>'])
        }) =>
        {
            "the filter kept none; a name must match whole, so try one such as '*part*'".to_owned()
        }
        0 if is_filtered => "the filter kept none".to_owned(),
        0 => "no tool call that agenttrace recognises".to_owned(),
        _ if !errors.is_known() => format!("{calls}; {UNKNOWN_FAILURES}"),
        all if is_filtered && all == totals.total_errors => format!("{calls}; {failed}{among}"),
        _ => {
            format!(
                "{calls}; {failed} ({}{of_those}){among}{why}",
                units::rate(totals.overall_error_rate)
            )
        }
    }
}

/// One run is worth a line only if its end is known.
fn runs(runs: &RunSpread, crashed: &str) -> Option<String> {
    let (Outcomes { ended, rewarded, .. }, get) =
        (runs.outcomes.outcomes(), |name| runs.outcomes.get(name));
    let part = |part: u64, whole: u64, what: &str| {
        let of = if whole < runs.count { format!(" of {}", count(whole)) } else { String::new() };
        format!("{}{of} {what} ({})", count(part), percent(share(part, whole)))
    };
    let mut clauses = vec![count(runs.count)];
    clauses.extend(
        get("failed")
            .number()
            .filter(|&failed| failed > 0)
            .map(|failed| part(failed, ended, crashed)),
    );
    clauses.extend(get("solved").number().map(|solved| part(solved, rewarded, "solved")));
    let reward = Some(get("mean_reward")).filter(|mean| mean.is_known());
    clauses.extend(
        reward.map(|mean| format!("mean reward {}", units::number(&mean.datum, Unit::Reward))),
    );
    let mut text = clauses.join(", ");
    if runs.count == 1 {
        return (clauses.len() > 1).then_some(text);
    }
    let spread = |noun, p50, p95| format!("{} {noun} (p95 {})", short_count(p50), short_count(p95));
    text += &format!("; in the median {}", spread("calls", runs.p50_calls, runs.p95_calls));
    let Gaps { lacks_flags, lacks_failures, .. } = runs.outcomes.layout.gaps;
    if !lacks_failures {
        let sign = if lacks_flags { Bound::AtLeast.sign() } else { "" };
        text += &format!(", {sign}{}", spread("of them failed", runs.p50_errors, runs.p95_errors));
    }
    if let Some((p50, p95)) = runs.p50_tokens.zip(runs.p95_tokens) {
        text += &format!(", {}", spread("tokens", p50, p95));
    }
    Some(text)
}

fn tasks(outcomes: &TaskOutcomes) -> Option<String> {
    // For one attempt, the line on runs has said it all.
    if outcomes.attempts == 1 {
        return None;
    }
    let mut text = format!("{}, {} solved", count(outcomes.tasks), percent(outcomes.solve_rate));
    text.extend(
        outcomes.standard_error.map(|error| format!(" (standard error {})", percent(error))),
    );
    if let ([_, .., any], [_, .., all]) = (&outcomes.pass_at_k[..], &outcomes.pass_all_k[..]) {
        let k = outcomes.pass_at_k.len();
        text += &format!("; pass@{k} {}, pass^{k} {}", percent(*any), percent(*all));
    }
    if outcomes.attempts > outcomes.tasks {
        text += &format!(
            "; {} always solved, {} never",
            count(outcomes.always_solved),
            count(outcomes.never_solved)
        );
    }
    if outcomes.left_out > 0 {
        text += &format!("; {} without a reward left out", counted(outcomes.left_out, "run"));
    }
    Some(text)
}

fn differences(outcomes: &TaskOutcomes, report: &Report) -> Option<String> {
    if outcomes.differences.is_empty() {
        let compared = outcomes.tested.iter().filter_map(|&figure| match figure {
            "errors" => report.all_calls.get("errors").is_known().then_some("failed calls"),
            "tool" => Some("tools"),
            figure => Some(figure),
        });
        let compared = Some(Vec::from_iter(compared).join(", ")).filter(|it| !it.is_empty())?;
        return Some(format!(
            "unsolved attempts differ in no clear way from solved ones at the same task, in: {compared}"
        ));
    }
    let describe = |Difference { figure, tool, failed, solved, .. }: &Difference| {
        let [failed, solved] = [*failed, *solved];
        match tool {
            Some(tool) => format!("{} use {tool} against {}", percent(failed), percent(solved)),
            None => {
                let noun = if *figure == "errors" { "failed calls" } else { figure };
                format!("{} {noun} against {}", mean(failed), mean(solved))
            }
        }
    };
    let described: Vec<_> =
        outcomes.differences.iter().take(NAMED_DIFFERENCES).map(describe).collect();
    Some(format!(
        "unsolved attempts differ from solved ones at the same task: {}",
        described.join("; ")
    ))
}

fn failed_turns(report: &Report) -> Option<String> {
    let [failed, all] = report.failed_turns().filter(|&[failed, _]| failed > 0)?;
    let share = percent(share(failed, all));
    Some(format!("{} of {} to models failed ({share})", count(failed), counted(all, "request")))
}

fn time(report: &Report) -> String {
    let Report { totals, all_calls, timeline, .. } = report;
    let TimeSplit { model_ms, tool_ms, hook_ms, retry_ms, waiting_ms, .. } = report.time;
    let untimed_calls = totals.total_events - all_calls.tally.timed_calls();
    let at_least = |is_so: bool| if is_so { "at least " } else { "" };
    let of_model = at_least(all_calls.get("model_duration_ms").bound().is_some());
    let mut parts =
        Vec::from_iter(model_ms.map(|ms| format!("{of_model}{} in the model", duration(ms))));
    match tool_ms {
        Some(ms) if all_calls.profile.bounded_work_ms > 0 => {
            parts.push(format!("at most {} in tools", duration(ms)))
        }
        Some(ms) => parts.push(format!("{} in tools", duration(ms))),
        None if untimed_calls > 0 && model_ms.is_some() => {
            parts.push("unknown in tools".to_owned())
        }
        None => {}
    }
    // Without turns, nothing else accounts for the time of subagents.
    let delegated_ms = if model_ms.is_some() { 0 } else { all_calls.profile.delegated_ms };
    for (ms, what) in [
        (hook_ms, "in hooks"),
        (retry_ms, "in retries"),
        (delegated_ms, "in subagents"),
        (waiting_ms, "waiting"),
    ] {
        if ms > 0 {
            let is_least = what == "waiting" && all_calls.profile.bounded_work_ms > 0;
            parts.push(format!("{}{} {what}", at_least(is_least), duration(ms)));
        }
    }
    let mut text = if parts.is_empty() { "not recorded".to_owned() } else { parts.join(", ") };
    match all_calls.profile.approval_ms {
        0 => {}
        ms if duration(ms) == duration(waiting_ms) => text += " for approvals or hooks",
        ms => text += &format!(" ({} for approvals or hooks)", duration(ms)),
    }
    if !timeline.is_empty() {
        let overlap = if totals.total_duration_ms > totals.wall_clock_ms {
            ", some side by side"
        } else {
            ""
        };
        text += &format!("; the calls span {}{overlap}", duration(totals.wall_clock_ms));
    }
    if untimed_calls > 0 && tool_ms.is_some() {
        text += &format!("; no duration is recorded for {}", counted(untimed_calls, "call"));
    }
    text
}

fn tokens(Report { coverage, totals, models, all_calls, .. }: &Report) -> String {
    let side = |measure, tokens| match all_calls.get(measure) {
        _ if models.is_none() => short_count(tokens),
        figure if figure.says_anything() => [figure.sign(), &short_count(tokens)].concat(),
        _ => "unknown".to_owned(),
    };
    let in_and_out = |input, output| {
        format!(
            "{} in, {} out",
            side("model_input_tokens", input),
            side("model_output_tokens", output)
        )
    };
    let (usage, input, output) =
        (all_calls.models.total().usage, totals.total_input_tokens, totals.total_output_tokens);
    match (models.as_ref().filter(|_| usage.has_tokens()), missing_tokens(coverage, totals)) {
        (Some(_), _) if usage.cache_read_tokens == 0 => {
            in_and_out(usage.input_tokens, usage.output_tokens)
        }
        (Some(_), _) => format!(
            "{}; {} of the input came from the cache",
            in_and_out(usage.input_tokens, usage.output_tokens),
            percent(share(usage.cache_read_tokens, usage.input_tokens))
        ),
        (None, Some(missing)) => missing.to_owned(),
        (None, None) if input == 0 && (coverage.has_logs() || output == 0) => {
            "not recorded".to_owned()
        }
        (None, None) => in_and_out(input, output),
    }
}

fn cost(report: &Report) -> Option<String> {
    let cost = report.cost()?;
    let least = cost.at_least.billionths();
    let mut amount = dollars(least);
    amount.extend(
        report.has_picked_calls.then_some(" for all turns, not only those of these calls,"),
    );
    amount += &sources(report);
    let amount = amount.trim_end_matches(',');
    let mut text = match report.missing_cost() {
        None => amount.to_owned(),
        Some(missing) if least == 0 => format!("unknown: {missing}"),
        Some(missing) if !cost.is_partial => {
            format!("{}{amount}: {missing}", Bound::AtLeast.sign())
        }
        Some(missing) => format!("at least {amount}: {missing}"),
    };
    if let Some(breaks) = report.cache_breaks.as_ref().map(|it| &it.total).filter(|it| it.count > 0)
    {
        text += &format!("; {}", counted(breaks.count, "cache break"));
        text.extend(units::cost(breaks.cost_usd).map(|amount| format!(" cost {amount}")));
    }
    Some(text)
}

/// Says where the cost comes from, in words that follow its amount.
fn sources(report: &Report) -> String {
    let CostSources { list_usd, prices_usd, stated_usd } =
        report.cost_sources.clone().unwrap_or_default();
    let listed = format!("at list prices of {}", report.list_prices_of.unwrap_or_default());
    let mut parts = vec![
        (list_usd, &*listed),
        (prices_usd, "at your prices"),
        (stated_usd, "as the logs state"),
    ];
    parts.retain(|(amount, _)| amount.billionths() > 0);
    match parts[..] {
        [] => String::new(),
        [(_, source)] => format!(" {source}"),
        _ => {
            let named = |(amount, source): &(Usd, &str)| {
                format!("{} {source}", dollars(amount.billionths()))
            };
            format!(" ({})", Vec::from_iter(parts.iter().map(named)).join(", "))
        }
    }
}
