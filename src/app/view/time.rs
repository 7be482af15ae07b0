//! What a report shows of the time that was no tool's work.

use super::{Cell, Kind, Row, Section, Top, column, more};
use crate::table::units::{counted, duration, short_count};
use crate::{Report, TimeSplit};

/// Splits the time for the head.
pub fn describe(report: &Report) -> String {
    let Report { totals, all_calls, timeline, .. } = report;
    let TimeSplit { model_ms, tool_ms, hook_ms, retry_ms, waiting_ms, .. } = report.time;
    let untimed_calls = totals.total_events - all_calls.timed_calls;
    let mut parts = Vec::from_iter(model_ms.map(|ms| format!("{} in the model", duration(ms))));
    match tool_ms {
        Some(ms) if all_calls.bounded_work_ms > 0 => {
            parts.push(format!("at most {} in tools", duration(ms)))
        }
        Some(ms) => parts.push(format!("{} in tools", duration(ms))),
        None if untimed_calls > 0 && model_ms.is_some() => {
            parts.push("unknown in tools".to_owned())
        }
        None => {}
    }
    // Without turns, nothing else accounts for the time of subagents.
    let delegated_ms = if model_ms.is_some() { 0 } else { all_calls.delegated_ms };
    for (ms, what) in [
        (hook_ms, "in hooks"),
        (retry_ms, "in retries"),
        (delegated_ms, "in subagents"),
        (waiting_ms, "waiting"),
    ] {
        if ms > 0 {
            parts.push(format!("{} {what}", duration(ms)));
        }
    }
    let mut text = if parts.is_empty() { "not recorded".to_owned() } else { parts.join(", ") };
    match all_calls.approval_ms {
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

pub fn approvals(report: &Report, top: Top) -> Option<Section> {
    let columns = [
        column("command", Kind::Name, 0),
        column("calls", Kind::Number, 0),
        column("waiting", Kind::Number, 0),
    ];
    let rows = report.approvals.iter().take(top.causes).map(|it| {
        Row::new([
            Cell::tool(&it.tool, it.subtool.as_deref()),
            Cell::number(it.approval_calls, short_count),
            Cell::number(it.approval_ms, duration),
        ])
    });
    let notes = more(report.approvals.len(), top.causes, "command").map(|more| format!("…{more}."));
    Section::table(
        "Waited most often for approvals or hooks",
        &columns,
        rows.collect(),
        Vec::from_iter(notes),
    )
}

pub fn hooks(report: &Report, top: Top) -> Option<Section> {
    let columns = [
        column("hook", Kind::Message, 0),
        column("times", Kind::Number, 0),
        column("time", Kind::Number, 0),
    ];
    let rows = report.hooks.iter().take(top.causes).map(|it| {
        Row::new([
            Cell::text(it.hook.trim_start()),
            Cell::number(it.count, short_count),
            Cell::number(it.total_duration_ms, duration),
        ])
    });
    let notes = more(report.hooks.len(), top.causes, "hook").map(|more| format!("…{more}."));
    Section::table("Hooks", &columns, rows.collect(), Vec::from_iter(notes))
}
