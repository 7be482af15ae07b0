//! Tables of the causes of failures.

use std::cmp::Reverse;

use super::cell::{Cell, Tone};
use super::grid::Grid;
use super::{Kind, Section, Top};
use crate::query::fold::Cause;
use crate::query::report::Report;
use crate::table::cause::{CauseKind, with_line_breaks};
use crate::table::{Figure, Unit, units};

pub fn of_calls(report: &Report, top: Top) -> Option<Section> {
    ranked(&report.causes, report.coverage.has_several_files(), top).section("Failures by cause")
}

pub fn of_runs(report: &Report, top: Top) -> Option<Section> {
    ranked(&report.run_causes, false, top).section(if report.coverage.run_noun() == "trace" {
        "Failed traces by cause"
    } else {
        "Crashed runs by cause"
    })
}

pub fn of_turns(report: &Report, top: Top) -> Option<Section> {
    ranked(&report.turn_causes, false, top).section("Failed turns by cause")
}

fn ranked(causes: &[Cause], has_several_files: bool, top: Top) -> Grid<'_, Cause> {
    let (has_several_runs, mut ranked) =
        (causes.iter().any(|cause| cause.runs > Some(1)), Vec::from_iter(causes));
    if has_several_runs {
        ranked.sort_by_key(|cause| Reverse(cause.runs));
    }
    let is_shown =
        |&(index, cause): &(usize, &Cause)| index < top.causes || cause.kind == CauseKind::Overflow;
    let (shown, others): (Vec<_>, Vec<_>) = ranked.into_iter().enumerate().partition(is_shown);
    let shown = Vec::from_iter(shown.into_iter().map(|(_, cause)| cause));
    let failures = others.iter().map(|(_, cause)| cause.count).fold(0, u64::saturating_add);
    let more = units::more(causes.len(), shown.len(), "cause");
    let more = more.map(|more| format!("…{more}, with {}.", units::counted(failures, "failure")));
    let note = "≥ marks a lower bound: a snapshot's table of causes had overflowed.";
    let note = shown.iter().any(|cause| cause.lower_bound).then_some(note);
    columns(Grid::of(shown).note(more), has_several_files, has_several_runs).note(note)
}

pub fn columns(
    grid: Grid<'_, Cause>,
    has_several_files: bool,
    has_several_runs: bool,
) -> Grid<'_, Cause> {
    let is_ordinary = |cause: &Cause| cause.kind == CauseKind::Failure;
    let tone = |cause: &Cause| if is_ordinary(cause) { Tone::Plain } else { Tone::Faint };
    let sum = |cause: &Cause, unit, sum: u64| {
        Cell::nonzero(unit, &Figure::exact(sum).at_least_if(cause.lower_bound, ""))
    };
    grid.cells("id", Kind::Label, 0, |cause| Cell::text(cause.id.to_string()).toned(Tone::Faint))
        .numbers("count", 0, |cause| sum(cause, Unit::Count, cause.count))
        .numbers("runs", 0, |cause| {
            Cell::number(Unit::Count, cause.runs.filter(|_| has_several_runs))
        })
        // A failed turn or run has no tool, and all its time was lost.
        .numbers("time", 1, |cause| match is_ordinary(cause) && cause.tool.is_none() {
            true => sum(cause, Unit::Duration, cause.total_duration_ms),
            false => sum(cause, Unit::Duration, cause.work_ms),
        })
        .numbers("files", 3, |cause| {
            Cell::number(Unit::Count, cause.files.filter(|_| has_several_files))
        })
        .cells("tool", Kind::Name, 0, |cause| {
            Cell::text(cause.tool.as_deref().unwrap_or(if is_ordinary(cause) {
                ""
            } else {
                "(any)"
            }))
            .toned(tone(cause))
        })
        .cells("cause", Kind::Message, 0, |cause| {
            let text =
                if is_ordinary(cause) { cause.cause.clone() } else { format!("[{}]", cause.cause) };
            Cell {
                detail: cause
                    .excerpt
                    .as_ref()
                    .or(cause.example.as_ref())
                    .map(|it| with_line_breaks(it).into()),
                ..Cell::text(text).toned(tone(cause))
            }
        })
        .cells("first at", Kind::Path, 2, |cause| {
            Cell::of(Unit::Position, &Figure::exact(cause.position.clone()))
        })
}
