//! A report's groups.

use super::{Cell, Column, Kind, Row, Section, Tone, Top, column, more};
use crate::table::units::short_count;
use crate::{GroupKey, GroupReport, GroupTurns, Ranking, Report};

pub fn groups(report: &Report, top: Top) -> Option<Section> {
    let groups = report.groups.as_deref()?;
    let mut columns = key_columns(&groups.first()?.key);
    let is_by_path = groups[0].key.iter().any(|(name, _)| name == "path");
    let title = format!("Groups by {}", key_names(&groups[0].key));
    columns.extend([
        column("runs", Kind::Number, 0),
        column("failed runs", Kind::Number, 0),
        column("solved", Kind::Number, 0),
        column("reward", Kind::Number, 6),
        column("calls", Kind::Number, 0),
        column("failed", Kind::Number, 0),
        column(
            if report.ranked_by == Ranking::CappedWorkMs { "work" } else { "time" },
            Kind::Number,
            0,
        ),
        column("p95", Kind::Number, 5),
        column("carried", Kind::Number, 2),
        column("carried cost", Kind::Number, if is_by_path { 0 } else { 7 }),
        column("turns", Kind::Number, 4),
        column("failed turns", Kind::Number, 0),
        column("input", Kind::Number, 1),
        column("output", Kind::Number, 3),
        column("cost", Kind::Number, 0),
    ]);
    let has_several_runs = groups.iter().any(|group| group.runs > Some(1));
    let rows = groups.iter().take(top.tools).map(
        |GroupReport { key, metrics, model, runs, outcomes, overflow, lower_bound, .. }| {
            let (stats, timed_calls) = (&metrics.stats, metrics.timed_calls);
            let time = |ms| {
                if stats.calls == 0 { Cell::default() } else { Cell::duration(ms, timed_calls) }
            };
            let count = |count| Cell::known(count, short_count);
            // Calls without any turn come from a log that records none, or only their total.
            let of_turns = |of: fn(GroupTurns) -> Option<u64>| match model
                .map(|model| (model.turns, of(model)))
            {
                Some((Some(0), Some(0))) if stats.calls > 0 => Cell::unknown(),
                _ => count(model.and_then(of)),
            };
            let outcomes = outcomes.unwrap_or_default();
            let mut cells = key_cells(key, *overflow);
            cells.extend([
                count(runs.filter(|_| has_several_runs)),
                Cell::nonzero(outcomes.failed.unwrap_or(0), short_count).toned(Tone::Bad),
                outcomes
                    .solved
                    .map(|solved| Cell::share(solved, outcomes.rewarded))
                    .unwrap_or_default(),
                outcomes.mean_reward.map(Cell::reward).unwrap_or_default(),
                if *lower_bound {
                    Cell::number(stats.calls, short_count).at_least()
                } else {
                    Cell::number(stats.calls, short_count)
                },
                Cell::failed(stats.errors, stats.calls),
                if report.ranked_by == Ranking::CappedWorkMs {
                    time(metrics.work_ms).at_most_if(metrics.bounded_work_ms)
                } else {
                    time(stats.total_duration_ms)
                },
                time(metrics.p95_duration_ms),
                count(metrics.carried_tokens),
                Cell::cost(metrics.carried_cost),
                of_turns(|model| model.turns),
                Cell::nonzero(model.and_then(|model| model.failed_turns).unwrap_or(0), short_count)
                    .toned(Tone::Bad),
                of_turns(|model| model.model_input_tokens),
                of_turns(|model| model.model_output_tokens),
                Cell::cost(model.and_then(|model| model.cost()).filter(|_| !is_by_path)),
            ]);
            Row::new(cells)
        },
    );
    let mut notes =
        Vec::from_iter(more(groups.len(), top.tools, "group").map(|more| format!("…{more}.")));
    if groups.iter().any(|group| group.lower_bound) {
        notes.push(
            "≥ marks a row of lower bounds: a snapshot's table of groups had overflowed."
                .to_owned(),
        );
    }
    Section::table(title, &columns, rows.collect(), notes)
}

pub fn key_names(key: &GroupKey) -> String {
    key.iter().map(|(name, _)| name).collect::<Vec<_>>().join(", ")
}

/// The end of a path, or of a session named after one, is what tells it from others.
pub fn key_columns(key: &GroupKey) -> Vec<Column> {
    let kind = |name: &str| {
        if matches!(name, "project" | "file" | "path" | "session") {
            Kind::Path
        } else {
            Kind::Name
        }
    };
    key.iter()
        .map(|(name, _)| Column {
            header: name.to_string().into(),
            kind: kind(name),
            dispensability: 0,
        })
        .collect()
}

pub fn key_cells(key: &GroupKey, is_overflow: bool) -> Vec<Cell> {
    let none = Cell::text(if is_overflow { "(the rest)" } else { "(none)" }).toned(Tone::Faint);
    key.iter().map(|(_, value)| value.map_or_else(|| none.clone(), Cell::text)).collect()
}
