//! A report's groups.

use super::cell::{Cell, Tone};
use super::grid::{Grid, kind_of};
use super::{Kind, Section, Top};
use crate::query::report::{Measured, Ranking, Report};

pub fn groups(report: &Report, top: Top) -> Option<Section> {
    let groups = report.groups.as_deref()?;
    let first = groups.first()?;
    let is_by_path = first.keys().any(|(name, _)| name == "path");
    let has_several_runs = groups.iter().any(|group| group.runs > 1);
    let [time, of_time] = match report.ranked_by {
        Ranking::RankedWorkMs => ["work", "work_ms"],
        _ => ["time", "total_duration_ms"],
    };
    // A key may have the name of a measure, so each is asked for as a measure.
    let if_so = |is_shown: fn(&Measured) -> bool, name| {
        move |group: &Measured| {
            if is_shown(group) { group.cell(name, Cell::of) } else { Cell::default() }
        }
    };
    let (always, of_calls) =
        (|name| if_so(|_| true, name), |name| if_so(|group| group.tally.calls > 0, name));
    let failures = |name| move |group: &Measured| group.cell(name, Cell::nonzero).alarming();
    let note = "≥ marks a lower bound: a snapshot's table of groups had overflowed.";
    with_keys(Grid::first(groups, top.tools, "group"), first, |group| group)
        .numbers(
            "runs",
            0,
            |group| if has_several_runs { always("runs")(group) } else { Cell::default() },
        )
        .numbers("failed runs", 0, failures("failed"))
        .numbers("solved", 0, always("solve_rate"))
        .numbers("reward", 6, always("mean_reward"))
        .numbers("calls", 0, always("calls"))
        .numbers("failed", 0, |group| of_calls("error_rate")(group).alarming())
        .numbers(time, 0, of_calls(of_time))
        .numbers("p95", 5, of_calls("p95_duration_ms"))
        .numbers("carried", 2, of_calls("carried_tokens"))
        .numbers(
            "carried cost",
            if is_by_path || report.has_picked_calls { 0 } else { 7 },
            of_calls("carried_cost_usd"),
        )
        .numbers("turns", 4, always("turns"))
        .numbers("failed turns", 0, failures("failed_turns"))
        .numbers("input", 1, always("model_input_tokens"))
        .numbers("output", 3, always("model_output_tokens"))
        .numbers(
            "cost",
            0,
            |group| if is_by_path { Cell::default() } else { always("cost_usd")(group) },
        )
        .note(first.layout.gaps.lacks_rows.then_some(note))
        .section(format!("Groups by {}", key_names(first)))
}

pub fn key_names(group: &Measured) -> String {
    group.keys().map(|(name, _)| name).collect::<Vec<_>>().join(", ")
}

/// Adds a column for each key of `first`.
pub fn with_keys<'a, T>(
    grid: Grid<'a, T>,
    first: &Measured,
    row: fn(&T) -> &Measured,
) -> Grid<'a, T> {
    first.layout.keys.iter().enumerate().fold(grid, |grid, (position, (name, unit))| {
        let kind = if kind_of(*unit) == Kind::Path { Kind::Path } else { Kind::Name };
        grid.cells(name, kind, 0, |item| match row(item).keys().nth(position) {
            Some((_, Some(value))) => Cell::text(value),
            _ if row(item).is_model() => Cell::text("(unknown)"),
            _ => Cell::text(if row(item).values().is_some() { "(none)" } else { "(the rest)" })
                .toned(Tone::Faint),
        })
    })
}
