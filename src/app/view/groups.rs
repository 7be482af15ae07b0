//! A report's groups.

use super::cell::{Cell, Tone};
use super::grid::{Grid, kind_of};
use super::{Kind, Role, Section};
use crate::query::report::{Measured, Ranking, Report};
use crate::table::units;

/// The values of these keys are the ids of runs.
const OF_RUNS: [&str; 2] = ["session", "run"];

/// The groups beyond the first `len` share a row.
pub fn groups(report: &Report, len: usize) -> Option<Section> {
    let groups = report.groups.as_deref()?;
    let (shown, others) = groups.split_at(len.min(groups.len()));
    let rest = Measured::sum_of(others);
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
    let crashed = if report.coverage.run_noun() == "trace" { "failed traces" } else { "crashed" };
    let grid = Grid::of(shown.iter().chain(&rest))
        .roles(|group| if group.values().is_some() { Role::Item } else { Role::Tail });
    let title = |group: &Measured| {
        let (_, id) = group.keys().find(|(name, _)| OF_RUNS.contains(name))?;
        report.costliest_runs.iter().find(|run| Some(&*run.run) == id)?.title.as_deref()
    };
    with_keys(grid, first, |group| group)
        .cells("title", Kind::Name, 0, |group| {
            Cell::text(units::one_line(title(group).unwrap_or_default()))
        })
        .numbers(
            "runs",
            0,
            |group| if has_several_runs { always("runs")(group) } else { Cell::default() },
        )
        .numbers(crashed, 0, failures("failed"))
        .numbers("solved", 0, always("solve_rate"))
        .numbers("reward", 6, always("mean_reward"))
        .numbers("calls", 0, always("calls"))
        .numbers("failed calls", 0, |group| of_calls("error_rate")(group).alarming())
        .numbers(time, 0, of_calls(of_time))
        .numbers("p95", 5, of_calls("p95_work_ms"))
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
        .note((!others.is_empty()).then(|| {
            format!("The rest are {}.", units::counted(others.len() as u64, "more group"))
        }))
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
            Some((name, Some(id))) if OF_RUNS.contains(&name) => Cell::of_key(id).shortened(),
            Some((_, Some(value))) => Cell::of_key(value),
            _ if row(item).is_model() => Cell::text("(unknown)"),
            _ => Cell::text(if row(item).values().is_some() { "(none)" } else { "(the rest)" })
                .toned(Tone::Faint),
        })
    })
}
