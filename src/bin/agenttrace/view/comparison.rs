//! The layout of a comparison.

use agenttrace::{CauseChange, Change, Comparison, ToolChange, ToolReport};

use super::report::describe_coverage;
use super::{
    CAUSE_COLUMNS, Cell, Kind, Page, Role, Row, Section, Tone, Top, cause_row, column, more,
};
use crate::units::{self, duration, short_count};

/// A smaller change is not coloured: percentiles alone may be off by 1%.
const NOTABLE_CHANGE: f64 = 0.05;

pub fn comparison(comparison: &Comparison, top: Top) -> Page {
    let Change { base, new } = &comparison.coverage;
    let sections = [
        changes(comparison, top),
        tools("New tools", &comparison.new_tools, top),
        tools("Gone tools", &comparison.gone_tools, top),
        causes("New causes", &comparison.new_causes, new.files > 1, top),
        causes("Gone causes", &comparison.gone_causes, base.files > 1, top),
    ];
    Page {
        title: "agenttrace comparison",
        lead: vec![("Base", describe_coverage(base)), ("New", describe_coverage(new))],
        sections: sections.into_iter().flatten().collect(),
    }
}

fn changes(comparison: &Comparison, top: Top) -> Option<Section> {
    let columns = [
        column("tool", Kind::Name, 0),
        column("calls", Kind::Number, 0),
        column("failed", Kind::Number, 0),
        column("p50", Kind::Number, 2),
        column("p95", Kind::Number, 0),
        column("tokens/call", Kind::Number, 1),
    ];
    let shown: Vec<_> =
        comparison.tools.iter().take(top.tools).chain([&comparison.all_calls]).collect();
    let noise = shown.iter().any(|tool| tool.error_rate_is_noise);
    let notes = [
        more(comparison.tools.len(), top.tools, "tool")
            .map(|more| format!("…{more}, with smaller changes.")),
        noise.then(|| {
            "~ marks a change in error rate that these call counts cannot tell from noise."
                .to_owned()
        }),
    ];
    let rows = shown.into_iter().map(change_row).collect();
    Section::table("Changes, biggest first", &columns, rows, notes.into_iter().flatten().collect())
}

fn change_row(tool: &ToolChange) -> Row {
    let Change { base, new } = tool.error_rate;
    let error_rate = match format!("{}→{}", units::rate(base), units::rate(new)) {
        _ if base == new => Cell::text(units::rate(new)).toned(Tone::Faint),
        text if tool.error_rate_is_noise => Cell::text(format!("~{text}")).toned(Tone::Faint),
        text => Cell::text(text).toned(if new > base { Tone::Bad } else { Tone::Good }),
    };
    let calls = change(tool.calls, short_count);
    let time = |times: Change<u64>| match tool.timed_calls {
        Change { base: 1.., new: 1.. } => change(times, duration),
        Change { base: 0, new: 0 } => Cell::unknown(),
        Change { base: 0, .. } => Cell::text(format!("?→{}", duration(times.new))),
        Change { .. } => Cell::text(format!("{}→?", duration(times.base))),
    };
    let has_tokens = tool.tokens_per_call != Change { base: 0, new: 0 };
    let cells = [
        Cell::text(tool.tool.as_deref().unwrap_or("(all calls)")),
        // More calls are neither good nor bad.
        if calls.tone == Tone::Faint { calls } else { calls.toned(Tone::Plain) },
        error_rate,
        time(tool.p50_duration_ms),
        time(tool.p95_duration_ms),
        if has_tokens { change(tool.tokens_per_call, short_count) } else { Cell::default() },
    ];
    Row { cells: cells.into(), role: if tool.tool.is_some() { Role::Item } else { Role::Tail } }
}

/// The new value, and how far it is from the base.
fn change(Change { base, new }: Change<u64>, unit: fn(u64) -> String) -> Cell {
    let size = units::share(base.abs_diff(new), base);
    let text = match (base, new) {
        _ if base == new => return Cell::number(new, unit).toned(Tone::Faint),
        (0, _) => format!("0→{}", unit(new)),
        _ if size >= 9.0 => format!("{} ×{}", unit(new), short_count(new / base)),
        _ => format!("{} {}{:.0}%", unit(new), if new > base { '+' } else { '-' }, size * 100.0),
    };
    let tone = match new > base {
        _ if size < NOTABLE_CHANGE => Tone::Plain,
        true => Tone::Bad,
        false => Tone::Good,
    };
    Cell { detail: Some(format!("was {}", unit(base))), ..Cell::text(text).toned(tone) }
}

fn tools(title: &str, tools: &[ToolReport], top: Top) -> Option<Section> {
    let columns = [
        column("tool", Kind::Name, 0),
        column("calls", Kind::Number, 0),
        column("failed", Kind::Number, 0),
        column("total", Kind::Number, 0),
        column("p95", Kind::Number, 1),
    ];
    let rows = tools.iter().take(top.tools).map(|ToolReport { tool, metrics, .. }| {
        Row::new([
            Cell::text(tool),
            Cell::number(metrics.stats.calls, short_count),
            Cell::text(units::rate(metrics.stats.error_rate)),
            Cell::duration(metrics.stats.total_duration_ms, metrics.timed_calls),
            Cell::duration(metrics.p95_duration_ms, metrics.timed_calls),
        ])
    });
    let notes = more(tools.len(), top.tools, "tool").map(|more| format!("…{more}."));
    Section::table(title, &columns, rows.collect(), notes.into_iter().collect())
}

fn causes(
    title: &str,
    causes: &[CauseChange],
    has_several_files: bool,
    top: Top,
) -> Option<Section> {
    let rows =
        causes.iter().take(top.causes).map(|change| cause_row(&change.cause, has_several_files));
    let notes = [
        more(causes.len(), top.causes, "cause").map(|more| format!("…{more}.")),
        causes.iter().any(|change| change.uncertain).then(|| {
            "The other run's table of causes was full, so it may have these too.".to_owned()
        }),
    ];
    Section::table(title, &CAUSE_COLUMNS, rows.collect(), notes.into_iter().flatten().collect())
}
