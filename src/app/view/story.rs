//! The story of one session: a row for each prompt.

use std::cmp::Reverse;

use super::cell::Cell;
use super::grid::Grid;
use super::{Kind, Role, Section};
use crate::query::report::Report;
use crate::query::rows::Prompt;
use crate::table::units::{counted, one_line};
use crate::table::{Figure, Figures, Unit, Zone};

/// One prompt, or all those that have no row of their own.
enum Line<'a> {
    One(&'a Prompt),
    Rest(Vec<&'a Prompt>),
}

impl Figures for Line<'_> {
    fn figure(&self, name: &str) -> Option<(Unit, Figure<'_>)> {
        match self {
            Self::One(prompt) => prompt.marked(name),
            Self::Rest(_) if matches!(name, "started_at_ms" | "peak_input_tokens") => None,
            Self::Rest(prompts) => {
                // A prompt that got no answer has used nothing, though it has no figure to say so.
                let counts = |it: &&&Prompt| {
                    it.turns + it.calls > 0 || it.figure(name).is_some_and(|(_, it)| it.is_known())
                };
                Figure::sum(prompts.iter().filter(counts).filter_map(|it| it.marked(name)))
            }
        }
    }
}

/// Where there are more prompts than `rows`, the costliest are shown, in their order.
pub fn story(report: &Report, rows: usize, zone: &Zone) -> Option<Section> {
    let mut shown = Vec::from_iter(&report.prompts);
    shown.sort_by_key(|prompt| Reverse(prompt.weight()));
    // A row for the rest would take the room of the one prompt that it stands for.
    let rest = shown.split_off(if shown.len() <= rows + 1 { shown.len() } else { rows });
    let title = match shown.first().map(|prompt| prompt.weight()) {
        _ if rest.is_empty() => "Prompts",
        Some((cost, ..)) if cost.billionths() > 0 => "Costliest prompts",
        _ => "Largest prompts",
    };
    shown.sort_by_key(|prompt| prompt.prompt);
    let lines = Vec::from_iter(
        shown.into_iter().map(Line::One).chain((!rest.is_empty()).then_some(Line::Rest(rest))),
    );
    let of_one = |cell: fn(&Prompt) -> Cell| {
        move |line: &Line<'_>| {
            if let Line::One(prompt) = line { cell(prompt) } else { Cell::default() }
        }
    };
    Grid::of(&lines)
        .roles(|line| if matches!(line, Line::One(_)) { Role::Item } else { Role::Tail })
        .numbers("#", 0, |line| match line {
            Line::One(it) => {
                it.prompt.map(|number| Cell::number(Unit::Count, number)).unwrap_or_default()
            }
            Line::Rest(prompts) => Cell::text(super::more(prompts.len())),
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
        .cells("marks", Kind::Name, 0, |line| Cell::text(marks(line)))
        .cells(
            "prompt",
            Kind::Message,
            0,
            of_one(|it| Cell::text(one_line(it.text.as_deref().unwrap_or_default()))),
        )
        .cells(
            "at",
            Kind::Path,
            7,
            of_one(|it| {
                Cell::of(
                    Unit::Position,
                    &Figure::exact(it.position.clone().filter(|_| it.text.is_none())),
                )
            }),
        )
        .section(title)
}

fn marks(line: &Line<'_>) -> String {
    let kinds = [
        ("compactions", "compaction"),
        ("failed_turns", "failed turn"),
        ("open_calls", "open call"),
    ];
    let mark = |(name, noun)| {
        Some(counted(line.figure(name)?.1.number().filter(|&count| count > 0)?, noun))
    };
    let is_of_none = matches!(line, Line::One(Prompt { prompt: None, .. }));
    Vec::from_iter(
        is_of_none
            .then(|| "of no one prompt".to_owned())
            .into_iter()
            .chain(kinds.into_iter().filter_map(mark)),
    )
    .join(", ")
}
