//! What a comparison shows of runs and tasks.

use super::{Cell, Kind, Row, Section, Tone, Top, column, more};
use crate::table::units;
use crate::{Change, Comparison, MeanChange, RunMetric, Verdict};

pub fn means(comparison: &Comparison) -> Option<Section> {
    let runs = comparison.runs.as_ref()?;
    let columns = [
        column("for a run", Kind::Name, 0),
        column("base", Kind::Number, 0),
        column("new", Kind::Number, 0),
        column("95% interval of the change", Kind::Number, 1),
        column("verdict", Kind::Label, 0),
    ];
    let is_telling = |change: &&MeanChange| {
        [change.mean.base, change.mean.new]
            .iter()
            .any(|mean| mean.is_some_and(|it| f64::from(it) > 0.0))
    };
    let rows = runs.means.iter().filter(is_telling).map(
        |&MeanChange { metric, mean, interval, verdict, .. }| {
            let side = |mean: Option<crate::Real>| {
                mean.map_or_else(Cell::unknown, |mean| Cell::text(metric.show(mean.into())))
            };
            let signed = |end: f64| {
                format!("{}{}", if end < 0.0 { '-' } else { '+' }, metric.show(end.abs()))
            };
            let interval = interval
                .map(|[low, high]| format!("{} to {}", signed(low.into()), signed(high.into())));
            Row::new([
                Cell::text(metric.title().to_lowercase()),
                side(mean.base),
                side(mean.new),
                Cell::text(interval.unwrap_or_default()),
                verdict_cell(metric, verdict),
            ])
        },
    );
    let [base, new] = [runs.count.base, runs.count.new]
        .map(|count| count.map_or("none".to_owned(), units::count));
    Section::table(format!("Runs ({base} against {new})"), &columns, rows.collect(), Vec::new())
}

fn verdict_cell(metric: RunMetric, verdict: Verdict) -> Cell {
    let tone = match (metric, verdict) {
        (_, Verdict::Unclear) => Tone::Faint,
        // More calls or turns are neither good nor bad.
        (RunMetric::Calls | RunMetric::Turns, _) => Tone::Plain,
        _ if (metric == RunMetric::SolveRate) == (verdict == Verdict::Rose) => Tone::Good,
        _ => Tone::Bad,
    };
    Cell::text(word(verdict)).toned(tone)
}

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Rose => "rose",
        Verdict::Fell => "fell",
        Verdict::Unclear => "unclear",
    }
}

pub fn tasks(comparison: &Comparison, top: Top) -> Option<Section> {
    let outcomes = comparison.outcomes.as_ref()?;
    let columns = [
        column("change", Kind::Label, 0),
        column("tasks", Kind::Number, 0),
        column("first by name", Kind::Message, 0),
    ];
    let sides = [
        ("lost", outcomes.lost, &outcomes.lost_tasks),
        ("gained", outcomes.gained, &outcomes.gained_tasks),
    ];
    let rows =
        sides.into_iter().filter(|&(_, count, _)| count > 0).map(|(change, count, names)| {
            let shown = &names[..names.len().min(top.causes)];
            let names: Vec<_> =
                shown.iter().cloned().chain(more(count as usize, shown.len(), "task")).collect();
            Row::new([
                Cell::text(change),
                Cell::number(count, units::count),
                Cell::text(names.join(", ")),
            ])
        });
    Section::table("Tasks", &columns, rows.collect(), Vec::new())
}

/// A total follows the number of runs, so the cost for a run comes first.
pub fn cost(comparison: &Comparison) -> Option<String> {
    let Change { base, new } = comparison.cost?;
    let [base, new] = [base, new].map(units::cost);
    base.as_ref().or(new.as_ref())?;
    let [base, new] = [base, new].map(|cost| cost.unwrap_or("unknown".to_owned()));
    let change = comparison.runs.as_ref().map(|runs| runs.get(RunMetric::CostUsd));
    Some(
        match change.and_then(|change| Some((change.mean.base?, change.mean.new?, change.verdict)))
        {
            Some((was, is, verdict)) => {
                let [was, is] = [was, is].map(|mean| RunMetric::CostUsd.show(mean.into()));
                format!("{was} → {is} for a run ({}); {base} → {new} in all", word(verdict))
            }
            None => format!("{base} → {new} in all"),
        },
    )
}
