//! Pictures of where the dollars went: by day, by model and by project.

use std::cmp::Reverse;

use jiff::ToSpan;
use jiff::civil::Date;

use super::cell::Cell;
use super::chart::{Chart, Point, Series};
use super::grid::Grid;
use super::{Body, Kind, Role, Section, Top};
use crate::query::report::Report;
use crate::table::prices::Cost;
use crate::table::units::{self, dollars};
use crate::table::{Figure, Unit, Zone};

/// Up to this many days read better as rows, each with its figure.
const FEW_DAYS: usize = 7;

pub fn by_day(report: &Report, max_points: usize, zone: &Zone) -> Option<Section> {
    let days = &report.cost_by_day;
    if days.len() <= FEW_DAYS {
        let rows = days.iter().map(|it| (it.day.clone(), it.cost_usd)).collect();
        return bars(format!("Dollars by day ({zone})"), "day", rows, FEW_DAYS);
    }
    let dated: Vec<(Date, Cost)> =
        days.iter().filter_map(|it| Some((it.day.as_ref()?.parse().ok()?, it.cost_usd))).collect();
    let ((first, _), (last, _)) = (*dated.first()?, *dated.last()?);
    let offset = |day: Date| (day - first).get_days() as usize;
    let width = (offset(last) + 1).div_ceil(max_points.max(2));
    let mut costs = vec![Cost::default(); offset(last) / width + 1];
    dated.iter().for_each(|&(day, cost)| costs[offset(day) / width].merge(cost));

    let date = |offset: usize| first.saturating_add((offset as i64).days()).min(last).to_string();
    let point = |index: usize| {
        let (tick, end) = (date(index * width), date((index + 1) * width - 1));
        Point { range: if tick == end { end } else { format!("{tick} to {end}") }, tick }
    };
    let bars: Vec<_> = costs
        .iter()
        .map(|&it| (it.at_least.billionths(), Cell::of(Unit::Dollars, &it.into()).text))
        .collect();
    let top = dollars(bars.iter().map(|bar| bar.0).max()?);
    let series = vec![Series { label: "cost", is_bad: false, bars, top }];
    let chart =
        Chart { points: (0..costs.len()).map(point).collect(), end: last.to_string(), series };
    let undated = days.iter().find(|it| it.day.is_none()).and_then(|it| units::cost(it.cost_usd));
    let title = format!("Dollars by day ({} a bar, {zone})", units::counted(width as u64, "day"));
    let notes =
        Vec::from_iter(undated.map(|cost| format!("It leaves out {cost} that has no date.")));
    Some(Section { notes, ..Section::new(title, Body::Chart(chart)) })
}

pub fn by_model(report: &Report, top: Top) -> Option<Section> {
    let mut rows = Vec::new();
    for model in report.models.as_ref()? {
        rows.push((
            Some(model.name().to_owned()).filter(|name| !name.is_empty()),
            model.seen().bill()?.cost,
        ));
    }
    rows.sort_by_key(|(_, cost)| Reverse(cost.at_least));
    bars("Dollars by model".to_owned(), "model", rows, top.causes)
}

pub fn by_project(report: &Report, top: Top) -> Option<Section> {
    let rows = report.cost_by_project.iter().map(|it| (it.project.clone(), it.cost_usd)).collect();
    bars("Dollars by project".to_owned(), "project", rows, top.causes)
}

/// One row would only repeat the head.
fn bars(
    title: String,
    key: &str,
    mut rows: Vec<(Option<String>, Cost)>,
    len: usize,
) -> Option<Section> {
    let sum =
        |rows: &[(_, Cost)]| rows.iter().fold(Cost::default(), |sum, &(_, cost)| sum.plus(cost));
    let total =
        Some(sum(&rows).at_least.billionths()).filter(|&total| total > 0 && rows.len() > 1)?;
    let rest = rows.split_off(len.min(rows.len()));
    let own = rows
        .into_iter()
        .map(|(name, cost)| (name.unwrap_or("(none)".to_owned()), cost, Role::Item));
    let tail = (!rest.is_empty()).then(|| (super::more(rest.len()), sum(&rest), Role::Tail));
    let rows = Vec::from_iter(own.chain(tail));
    Grid::of(&rows)
        .roles(|&(.., role)| role)
        .cells(key, if key == "project" { Kind::Path } else { Kind::Name }, 0, |(name, ..)| {
            Cell::text(name)
        })
        .numbers("cost", 0, |&(_, cost, _)| Cell::of(Unit::Dollars, &Figure::from(cost)))
        .cells("share", Kind::Share, 0, |&(_, cost, _)| match units::cost(cost) {
            Some(_) => Cell::share(cost.at_least.billionths(), total),
            None => Cell::unknown(),
        })
        .section(title)
}
