//! The story of one session: a row for each prompt.

use super::cell::Cell;
use super::grid::Grid;
use super::{Kind, Section};
use crate::query::report::Report;
use crate::query::rows::Prompt;
use crate::table::units::counted;
use crate::table::{Figure, Unit, Zone};

/// Where there are more prompts than `rows`, the costliest and the latest are shown.
pub fn story(report: &Report, rows: usize, zone: &Zone) -> Option<Section> {
    let (earlier, latest) = report.prompts.split_at(report.prompts.len().saturating_sub(rows));
    let mut shown: Vec<&Prompt> = latest.iter().collect();
    let cost = |prompt: &&Prompt| prompt.cost_usd.map(|cost| cost.at_least);
    if let Some(costliest) = earlier.iter().max_by_key(cost)
        && !shown.is_empty()
        && cost(&costliest) > shown.iter().map(cost).max().flatten()
    {
        shown[0] = costliest;
    }
    Grid::of(shown)
        .out_of(report.prompts.len(), "prompt")
        .numbers("#", 0, |it| {
            it.prompt.map(|number| Cell::number(Unit::Count, number)).unwrap_or_default()
        })
        .started(6, zone)
        .figure("time", "duration_ms", 0)
        .figure("cost", "cost_usd", 0)
        .figure("turns", "turns", 3)
        .figure("calls", "calls", 0)
        .failures("errors", "errors", 1)
        .figure("input", "input_tokens", 4)
        .figure("output", "output_tokens", 5)
        .figure("context", "peak_input_tokens", 2)
        .cells("marks", Kind::Name, 0, |it| Cell::text(marks(it)))
        .cells("prompt", Kind::Message, 0, |it| {
            Cell::text(
                Vec::from_iter(it.text.as_deref().unwrap_or_default().split_whitespace()).join(" "),
            )
        })
        .cells("at", Kind::Path, 7, |it| {
            Cell::of(
                Unit::Position,
                &Figure::exact(it.position.clone().filter(|_| it.text.is_none())),
            )
        })
        .section("Prompts")
}

fn marks(prompt: &Prompt) -> String {
    let counts = [
        (prompt.compactions, "compaction"),
        (prompt.failed_turns, "failed turn"),
        (prompt.open_calls, "open call"),
    ];
    let marks = counts.into_iter().filter(|&(count, _)| count > 0);
    marks.map(|(count, noun)| counted(count, noun)).collect::<Vec<_>>().join(", ")
}
