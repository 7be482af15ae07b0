//! What a comparison shows of runs and tasks.

use super::cell::{Cell, Tone};
use super::grid::Grid;
use super::{Kind, Section, Top};
use crate::query::compare::{Change, Comparison, MeanChange, Verdict};
use crate::table::{Unit, units};

pub fn means(comparison: &Comparison<'_>) -> Option<Section> {
    let runs = comparison.runs.as_ref()?;
    let by_task = comparison.outcomes.as_ref().and_then(|tasks| tasks.solve_rate);
    // A verdict by task stands beside the figures that it is about.
    let mean = |change: &MeanChange| match by_task.filter(|_| change.is_paired) {
        Some(rates) => rates.map(|rate| Some(f64::from(rate))),
        None => change.mean,
    };
    let is_telling = |it: &&MeanChange| mean(it).base > Some(0.0) || mean(it).new > Some(0.0);
    let count = runs.count.map(|count| count.map_or("none".to_owned(), units::count));
    Grid::of(runs.means.iter().filter(is_telling))
        .cells("for a run", Kind::Name, 0, |it| Cell::text(it.figure.title.to_lowercase()))
        .numbers("base", 0, |it| Cell::number(it.figure.unit, mean(it).base))
        .numbers("new", 0, |it| Cell::number(it.figure.unit, mean(it).new))
        .numbers("95% interval of the change", 1, |it| Cell::text(interval(it).unwrap_or_default()))
        .cells("verdict", Kind::Label, 0, verdict)
        .section(format!("Runs ({} against {})", count.base, count.new))
}

/// A change in a rate is in points, so that nobody takes it for a share of the rate.
fn interval(change: &MeanChange) -> Option<String> {
    let is_rate = change.figure.unit == Unit::Rate;
    let size =
        |size: f64| if is_rate { units::mean(100.0 * size) } else { change.figure.show(size) };
    // The interval is that of two unrelated samples, and would contradict a verdict on pairs.
    let ends = change.interval.filter(|_| !change.is_paired)?;
    let [low, high] =
        ends.map(|end| format!("{}{}", if end < 0.0 { '-' } else { '+' }, size(end.abs())));
    Some(format!("{low} to {high}{}", if is_rate { " points" } else { "" }))
}

fn verdict(&MeanChange { figure, verdict, is_paired, .. }: &MeanChange) -> Cell {
    let tone = match (figure.name, verdict) {
        (_, Verdict::Unclear) => Tone::Faint,
        // More calls or turns are neither good nor bad.
        ("calls" | "turns", _) => Tone::Plain,
        (name, _) if (name == "solve_rate") == (verdict == Verdict::Rose) => Tone::Good,
        _ => Tone::Bad,
    };
    Cell::text([word(verdict), if is_paired { ", by task" } else { "" }].concat()).toned(tone)
}

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Rose => "rose",
        Verdict::Fell => "fell",
        Verdict::Unclear => "unclear",
    }
}

pub fn tasks(comparison: &Comparison<'_>, top: Top) -> Option<Section> {
    let tasks = comparison.outcomes.as_ref()?;
    let sides =
        [("lost", tasks.lost, &tasks.lost_tasks), ("gained", tasks.gained, &tasks.gained_tasks)];
    Grid::of(sides.iter().filter(|&&(_, count, _)| count > 0))
        .cells("change", Kind::Label, 0, |&(change, ..)| Cell::text(change))
        .numbers("tasks", 0, |&(_, count, _)| Cell::number(Unit::Count, count))
        .cells("first by name", Kind::Message, 0, |&(_, count, names)| {
            let shown = &names[..names.len().min(top.causes)];
            let more = units::more(count as usize, shown.len(), "task");
            Cell::text(Vec::from_iter(shown.iter().copied().chain(more.as_deref())).join(", "))
        })
        .section("Tasks")
}

/// A total follows the number of runs, so the cost for a run comes first.
pub fn cost(comparison: &Comparison<'_>) -> Option<String> {
    let Change { base, new } =
        comparison.reports.map(|report| report.cost()).both()?.map(units::cost);
    base.as_ref().or(new.as_ref())?;
    let [base, new] = [base, new].map(|cost| cost.unwrap_or("unknown".to_owned()));
    let for_a_run = comparison.runs.as_ref().map(|runs| runs.get("cost_usd")).and_then(|change| {
        let Change { base, new } = change.mean.both()?.map(|mean| change.figure.show(mean));
        Some(format!("{base} → {new} for a run ({}); ", word(change.verdict)))
    });
    let whose = if comparison.reports.new.has_picked_calls {
        "for all turns, not only those of these calls"
    } else {
        "in all"
    };
    Some(format!("{}{base} → {new} {whose}", for_a_run.unwrap_or_default()))
}
