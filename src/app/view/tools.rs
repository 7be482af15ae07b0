//! A report's sections about tools: where the time went, and what filled the context.

use std::cmp::Reverse;

use super::{Cell, Kind, Role, Row, Section, Top, column};
use crate::table::units::{self, counted, duration, short_count};
use crate::{Metrics, Ranking, Report, ToolReport};

/// With fewer calls, one of them holding most of the time is no surprise.
const MIN_CALLS_FOR_OUTLIER: u64 = 5;

const MIN_CONTEXT_BYTES: u64 = 2000;

const LOWER_BOUND_NOTE: &str = "≥ marks a lower bound: a snapshot's table of subtools was full.";

pub fn by_time(report: &Report, top: Top) -> Option<Section> {
    let is_capped = report.ranked_by == Ranking::CappedWorkMs;
    let columns = [
        column("tool", Kind::Name, 0),
        column("calls", Kind::Number, 0),
        column("failed", Kind::Number, 0),
        column("share", Kind::Share, 1),
        column(if is_capped { "work" } else { "total" }, Kind::Number, 0),
        column("hooks", Kind::Number, 2),
        column("waiting", Kind::Number, 2),
        column("p50", Kind::Number, 3),
        column("p95", Kind::Number, 2),
        column("max", Kind::Number, 4),
        column(
            if report.all_calls.carried_tokens.is_some() { "carried" } else { "tokens" },
            Kind::Number,
            6,
        ),
        column("carried cost", Kind::Number, 5),
        column("durations", Kind::Distribution, 0),
    ];
    let always_fails =
        |of: &Metrics| if of.stats.errors == of.stats.calls { of.stats.errors } else { 0 };
    let in_any_part = |tool: &ToolReport| {
        tool.subtools
            .iter()
            .map(|it| always_fails(&it.metrics))
            .fold(always_fails(&tool.metrics), u64::max)
    };
    let (shown, mut rows, mut bound_note) =
        (pick(&report.tools, top.tools, top.failing, in_any_part), Vec::new(), None);
    for ToolReport { tool, metrics, subtools, .. } in &shown {
        rows.push(row(report, tool, metrics, &[], Role::Item));
        let nested = pick(subtools, top.subtools, top.failing, |it| always_fails(&it.metrics));
        for it in &nested {
            let mut row = row(report, &it.subtool, &it.metrics, &[], Role::Nested);
            if it.lower_bound {
                let calls = &mut row.cells[1];
                *calls = std::mem::take(calls).at_least();
                bound_note = Some(LOWER_BOUND_NOTE.to_owned());
            }
            rows.push(row);
        }
        let nested: Vec<_> = nested.iter().map(|it| &it.metrics).collect();
        if (1..metrics.stats.calls).contains(&nested.iter().map(|it| it.stats.calls).sum()) {
            rows.push(row(report, "(the rest)", metrics, &nested, Role::NestedTail));
        }
    }
    if let hidden @ 1.. = report.tools.len() - shown.len() {
        let shown: Vec<_> = shown.iter().map(|tool| &tool.metrics).collect();
        rows.push(row(
            report,
            &format!("({} more)", units::count(hidden as u64)),
            &report.all_calls,
            &shown,
            Role::Tail,
        ));
    }

    let (title, note) = if is_capped {
        ("Tools by work", set_apart(&report.all_calls))
    } else if report.ranked_by == Ranking::Calls {
        ("Tools by calls", None)
    } else {
        ("Tools by total time", outlier(&shown))
    };
    Section::table(title, &columns, rows, note.into_iter().chain(bound_note).collect())
}

/// The first `len` items, and the `more` that have the most `failures`, in order.
fn pick<T>(items: &[T], len: usize, more: usize, failures: impl Fn(&T) -> u64) -> Vec<&T> {
    let mut failing: Vec<_> =
        (len..items.len()).filter(|&index| failures(&items[index]) > 0).collect();
    failing.sort_by_cached_key(|&index| Reverse(failures(&items[index])));
    failing.truncate(more);
    failing.sort_unstable();
    items.iter().take(len).chain(failing.into_iter().map(|index| &items[index])).collect()
}

/// For the calls of `whole`, less those of `parts`. Percentiles cannot be subtracted, so with any
/// parts it has none.
fn row(report: &Report, name: &str, whole: &Metrics, parts: &[&Metrics], role: Role) -> Row {
    let sum = |of: &dyn Fn(&Metrics) -> u64| {
        parts.iter().map(|part| of(part)).fold(of(whole), u64::saturating_sub)
    };
    let timed_calls = sum(&|metrics| metrics.timed_calls);
    let time = |ms| Cell::duration(ms, timed_calls);
    let single = Some(whole).filter(|_| parts.is_empty());
    // Percentiles are of whole durations, and would pass for work where calls have waited.
    let has_waits = report.all_calls.waiting_ms > report.all_calls.work_ms / 10;
    let own = |of: fn(&Metrics) -> u64| {
        single.filter(|_| !has_waits).map(|metrics| time(of(metrics))).unwrap_or_default()
    };
    let ranked_ms = sum(&|metrics| report.ranked_by.time_ms(metrics));
    let (calls, errors) =
        (sum(&|metrics| metrics.stats.calls), sum(&|metrics| metrics.stats.errors));
    let cells = [
        Cell::text(name),
        Cell::number(calls, short_count),
        Cell::failed(errors, calls),
        if report.ranked_by == Ranking::Calls {
            Cell::share(calls, report.all_calls.stats.calls)
        } else if timed_calls == 0 {
            Cell::default()
        } else {
            Cell::share(ranked_ms, report.ranked_by.time_ms(&report.all_calls))
        },
        time(sum(&|metrics| metrics.work_ms)).at_most_if(sum(&|metrics| metrics.bounded_work_ms)),
        Cell::nonzero(sum(&|metrics| metrics.hook_ms), duration),
        Cell::nonzero(sum(&|metrics| metrics.waiting_ms - metrics.hook_ms), duration),
        own(|metrics| metrics.p50_duration_ms),
        own(|metrics| metrics.p95_duration_ms),
        own(|metrics| metrics.stats.max_duration_ms),
        match report.all_calls.carried_tokens {
            Some(_) => {
                Cell::nonzero(sum(&|metrics| metrics.carried_tokens.unwrap_or(0)), short_count)
            }
            None => Cell::nonzero(
                sum(&|metrics| {
                    metrics.stats.input_tokens.saturating_add(metrics.stats.output_tokens)
                }),
                short_count,
            ),
        },
        Cell::cost(
            single
                .filter(|metrics| metrics.carried_tokens > Some(0))
                .and_then(|metrics| metrics.carried_cost),
        ),
        Cell {
            distribution: single
                .map(|metrics| metrics.calls_by_doubling.clone())
                .unwrap_or_default(),
            ..Cell::default()
        },
    ];
    Row { cells: cells.into(), role }
}

fn set_apart(all: &Metrics) -> Option<String> {
    let parts = [
        (all.delegated_ms, "that was handed to subagents"),
        (all.work_ms - all.ranked_work_ms, "past 2m of unmeasured calls"),
    ];
    let parts: Vec<_> = parts
        .iter()
        .filter(|(ms, _)| *ms > 0)
        .map(|(ms, what)| format!("{} {what}", duration(*ms)))
        .collect();
    (!parts.is_empty()).then(|| format!("The shares leave out {}.", parts.join(", ")))
}

fn outlier(tools: &[&ToolReport]) -> Option<String> {
    let ToolReport { tool, metrics: Metrics { stats, .. }, .. } = tools.iter().find(|tool| {
        let stats = &tool.metrics.stats;
        tool.metrics.timed_calls >= MIN_CALLS_FOR_OUTLIER
            && stats.max_duration_ms > stats.total_duration_ms / 2
    })?;
    let share = units::percent(units::share(stats.max_duration_ms, stats.total_duration_ms));
    Some(format!(
        "One call of {} holds {share} of the time of {tool}.",
        duration(stats.max_duration_ms)
    ))
}

/// By carried tokens where they are known, and otherwise by size.
pub fn by_context(report: &Report, top: Top) -> Option<Section> {
    let columns = [
        column("tool", Kind::Name, 0),
        column("share", Kind::Share, 0),
        column("carried", Kind::Number, 0),
        column("size", Kind::Number, 0),
        column("per call", Kind::Number, 1),
    ];
    let all = &report.all_calls;
    (all.context_bytes >= MIN_CONTEXT_BYTES || all.carried_tokens > Some(0)).then_some(())?;
    let weight = |of: &Metrics| {
        all.carried_tokens.map_or(of.context_bytes, |_| of.carried_tokens.unwrap_or(0))
    };
    let context = report.context.filter(|_| all.carried_tokens.is_some());
    let total = context.map_or(weight(all), |context| context.total());
    let mut tools: Vec<_> = report.tools.iter().filter(|tool| weight(&tool.metrics) > 0).collect();
    tools.sort_by_key(|tool| Reverse(weight(&tool.metrics)));
    let rows = tools.iter().take(top.calls).map(|ToolReport { tool, metrics, .. }| {
        Row::new([
            Cell::text(tool),
            Cell::share(weight(metrics), total),
            Cell::known(metrics.carried_tokens, short_count),
            Cell::number(metrics.context_bytes, units::bytes),
            Cell::number(metrics.context_bytes / metrics.stats.calls.max(1), units::bytes),
        ])
    });
    let rest = context.into_iter().flat_map(|context| {
        [
            ("(starting context)", context.start_tokens),
            ("(conversation)", context.conversation_tokens),
            ("(other)", context.other_tokens),
        ]
    });
    let rest = rest.filter(|&(_, tokens)| tokens > 0).map(|(name, tokens)| {
        let cells = [
            Cell::text(name),
            Cell::share(tokens, total),
            Cell::number(tokens, short_count),
            Cell::default(),
            Cell::default(),
        ];
        Row { cells: cells.into(), role: Role::Tail }
    });
    let title = match all.carried_tokens {
        Some(_) => format!("What the input was ({} tokens)", short_count(total)),
        None => format!(
            "What fills the context ({} from {})",
            units::bytes(total),
            counted(tools.len() as u64, "tool")
        ),
    };
    Section::table(title, &columns, rows.chain(rest).collect(), Vec::new())
}
