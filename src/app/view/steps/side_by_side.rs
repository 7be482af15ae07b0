//! Two runs, from the call at which they part.

use super::{head, line};
use crate::app::view::cell::Cell;
use crate::app::view::grid::Grid;
use crate::app::view::{Kind, Page, Section};
use crate::query::steps::{Difference, RunSteps, Step};
use crate::table::units::{self, count, counted};
use crate::table::{Figures, Unit};

const SIDES: [&str; 2] = ["First", "Second"];
/// Without `--full`, this much of a call's arguments is shown, round where they first differ.
const ARGUMENTS_CHARS: usize = 800;

pub fn page(runs: &[RunSteps; 2], difference: Option<&Difference>, most_lines: usize) -> Page {
    let calls = runs.each_ref().map(|run| Vec::from_iter(run.calls()));
    let describe = |run: &RunSteps| {
        let ending =
            head::outcome(run).map(|outcome| format!("; {}", outcome.text)).unwrap_or_default();
        format!("{}: {}{ending}", head::name(run), head::took(run))
    };
    let mut page = Page {
        title: format!("agenttrace show: {} beside {}", head::name(&runs[0]), head::name(&runs[1])),
        lead: SIDES.into_iter().zip(runs.iter().map(describe)).collect(),
        ..Page::default()
    };
    let Some(&Difference { number }) = difference else {
        page.summary
            .push(format!("Both runs make the same {}.", counted(calls[0].len() as u64, "call")));
        return page;
    };
    let same = counted(number as u64 - 1, "call");
    page.summary.push(match calls.each_ref().map(|calls| calls.len() < number) {
        [true, _] => format!(
            "The first run ends after {same}, which the second makes too before it goes on."
        ),
        [_, true] => format!(
            "The second run ends after {same}, which the first makes too before it goes on."
        ),
        _ if number == 1 => "The runs part at their first call.".to_owned(),
        _ => format!("The runs part at call {}, after the same {same}.", count(number as u64)),
    });
    page.sections = [parting(&calls, number), from_there(&calls, number, most_lines)]
        .into_iter()
        .flatten()
        .collect();
    page
}

/// Two calls may differ where their lines are cut, so these have their arguments.
fn parting(calls: &[Vec<&Step>; 2], number: usize) -> Option<Section> {
    let both = Vec::from_iter(
        SIDES
            .into_iter()
            .zip(calls)
            .filter_map(|(side, calls)| Some((side, *calls.get(number - 1)?))),
    );
    let arguments = |call: &Step| {
        line::readable(&call.text("arguments").or(call.text("argument")).unwrap_or_default())
    };
    let texts = Vec::from_iter(both.iter().map(|(_, call)| arguments(call)));
    let (same_chars, looks_alike) = match &texts[..] {
        [first, second] => (
            first.chars().zip(second.chars()).take_while(|(left, right)| left == right).count(),
            first == second,
        ),
        _ => (0, false),
    };
    let round_difference =
        |text: String| match same_chars.checked_sub(ARGUMENTS_CHARS / 2).filter(|_| !looks_alike) {
            Some(skipped @ 1..) => units::cut(
                &String::from_iter(['…'].into_iter().chain(text.chars().skip(skipped))),
                ARGUMENTS_CHARS,
            ),
            _ => units::cut(&text, ARGUMENTS_CHARS),
        };
    let is_hidden = looks_alike && both[0].1.text("tool") == both[1].1.text("tool");
    Grid::of(&both)
        .note(is_hidden.then_some(
            "What differs is hidden here: a masked secret, or whether a value is a string.",
        ))
        .in_sequence(|_| 0)
        .cells("run", Kind::Label, 0, |(side, _)| Cell::text(side.to_lowercase()))
        .cells("tool", Kind::Step, 0, |(_, call)| Cell::text(call.text("tool").unwrap_or_default()))
        .cells("arguments", Kind::Block, 0, |(_, call)| match call.text("result") {
            Some(_) => Cell::text(arguments(call)),
            None => Cell::text(round_difference(arguments(call))),
        })
        .cells("result", Kind::Block, 0, |(_, call)| {
            Cell::text(call.text("result").unwrap_or_default())
        })
        .section(format!("Call {}", count(number as u64)))
}

fn from_there(calls: &[Vec<&Step>; 2], number: usize, most_lines: usize) -> Option<Section> {
    let positions = Vec::from_iter(number - 1..calls[0].len().max(calls[1].len()));
    let mut grid = Grid::first(&positions, most_lines, "call")
        .numbers("#", 0, |&at| Cell::number(Unit::Count, at as u64 + 1));
    for (side, calls) in SIDES.into_iter().zip(calls) {
        let of = |cell: fn(&Step) -> Cell| {
            move |&at: &usize| calls.get(at).map(|call| cell(call)).unwrap_or_default()
        };
        grid = grid
            .cells(&side.to_lowercase(), Kind::Name, 0, of(line::name))
            .cells("status", Kind::Label, 0, of(line::status))
            .numbers(
                "time",
                1,
                of(|call| {
                    call.figure("duration_ms")
                        .map(|(unit, it)| Cell::of(unit, &it))
                        .unwrap_or_default()
                }),
            );
    }
    grid.in_sequence(|_| 0).section("Side by side from there")
}
