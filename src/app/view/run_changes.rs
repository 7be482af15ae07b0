//! What a comparison shows of runs and tasks.

use super::cell::{Cell, Tone};
use super::grid::Grid;
use super::{Kind, Section, Top};
use crate::query::compare::{Change, Comparison, MeanChange, Verdict};
use crate::query::report::Report;
use crate::table::{Figure, Unit, units};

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
    let coverage = comparison.coverage.new;
    // A mean is a bound where the total that it comes from is one.
    let cell = |change: &MeanChange, mean: Option<f64>, side: &Report| {
        let is_least = matches!(change.figure.name, "errors" | "cost_usd")
            && !side.all_calls.get(change.figure.total).sign().is_empty();
        Cell::of(change.figure.unit, &Figure::exact(mean).at_least_if(is_least, ""))
    };
    let seems_clear = |it: &MeanChange| {
        it.verdict == Verdict::Unclear
            && !it.is_paired
            && it.interval.is_some_and(|[low, high]| low * high > 0.0)
    };
    Grid::of(runs.means.iter().filter(is_telling))
        .cells("for a run", Kind::Name, 0, |it| match it.figure.name {
            "run_error_rate" => {
                Cell::text(format!("{} {}s", coverage.crash_word(), coverage.run_noun()))
            }
            _ => Cell::text(it.figure.title.to_lowercase()),
        })
        .numbers("base", 0, |it| cell(it, mean(it).base, comparison.reports.base))
        .numbers("new", 0, |it| cell(it, mean(it).new, comparison.reports.new))
        .numbers("95% interval of the change", 1, |it| Cell::text(interval(it).unwrap_or_default()))
        .cells("verdict", Kind::Label, 0, verdict)
        .note(runs.means.iter().any(seems_clear).then_some("A verdict allows for the number of figures, and an interval does not, so one may leave out 0 though it is unclear."))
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

fn verdict(&MeanChange { figure, verdict, is_paired, p_value, .. }: &MeanChange) -> Cell {
    if p_value.is_none() && verdict == Verdict::Unclear {
        return Cell::text("not tested").toned(Tone::Faint);
    }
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
    let kinds = [
        ("lost", &tasks.lost_tasks),
        ("gained", &tasks.gained_tasks),
        ("never solved", &tasks.never_solved_tasks),
        ("only in the base", &tasks.missing_tasks),
        ("only in the new", &tasks.added_tasks),
    ];
    Grid::of(kinds.iter().filter(|(_, names)| !names.is_empty()))
        .cells("change", Kind::Label, 0, |&(change, _)| Cell::text(change))
        .numbers("tasks", 0, |(_, names)| Cell::number(Unit::Count, names.len() as u64))
        .cells("names", Kind::Below, 0, |(_, names)| {
            let more = units::more(names.len(), top.causes, "task");
            Cell::text(
                Vec::from_iter(names.iter().take(top.causes).copied().chain(more.as_deref()))
                    .join(", "),
            )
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
