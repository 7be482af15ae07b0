//! The layout of a list of calls, runs or turns.

use super::cell::{Cell, Tone};
use super::grid::Grid;
use super::{Kind, Page};
use crate::query::list::{List, Listed};
use crate::table::units::{ID_CHARS, count, counted, is_random_id};
use crate::table::{Bound, Datum, Figure, Figures, Table, Unit, Zone, cause};

/// On a narrow screen, the columns that stand last here go first. Any other always stays.
const DISPENSABLE: [&str; 19] = [
    "input_tokens",
    "model",
    "duration_ms",
    "carried_tokens",
    "context_bytes",
    "started_at_ms",
    "turns",
    "failed_turns",
    "output_tokens",
    "prompt",
    "peak_input_tokens",
    "cache_read_tokens",
    "agent",
    "project",
    "cache_write_tokens",
    "lost_tokens",
    "outcome",
    "status",
    "position",
];
/// A call has many more columns, of which a page shows only the one that is sorted by.
const OF_CALLS: [&str; 9] = [
    "run",
    "tool",
    "argument",
    "started_at_ms",
    "duration_ms",
    "error",
    "context_bytes",
    "carried_tokens",
    "position",
];
/// About two lines of a terminal.
const ERROR_BYTES: usize = 150;

pub fn list(list: &List, zone: &Zone) -> Page {
    let (rows, sort) = (Vec::from_iter(list.iter()), list.sort.map(|column| &list.columns[column]));
    let is_sorted_by = |name: &str| {
        sort.is_some_and(|(sort, _)| sort.trim_end_matches(Bound::AtLeast.ending()) == name)
    };
    let is_shown = |(name, _): &&(String, Unit)| match list.table.column(name) {
        Some(_) if list.table == Table::Calls => OF_CALLS.contains(&&**name) || is_sorted_by(name),
        column => column.is_none() || !name.ends_with(Bound::AtLeast.ending()),
    };
    // A terminal shows long texts below their row, and so after all other columns.
    let mut columns: Vec<_> = list.columns.iter().filter(is_shown).collect();
    columns.sort_by_key(|(_, unit)| matches!(unit, Unit::Words | Unit::Message));
    let id_chars = id_chars(&list.rows);
    let verb = if list.table == Table::Runs { list.coverage.crash_word() } else { "failed" };
    let grid = columns.into_iter().fold(Grid::of(&rows), |grid, (name, unit)| {
        let (header, position) = (&header(name), DISPENSABLE.iter().position(|it| it == name));
        let dispensability = position.filter(|_| !is_sorted_by(name)).map_or(0, |it| it as u8 + 1);
        match (&**name, unit) {
            ("started_at_ms", _) => grid.started(dispensability, zone),
            ("tool", _) => grid.tool(header, name),
            ("failed_turns", _) => grid.failures(header, name, dispensability),
            // This is absent, rather than unknown, for most rows.
            ("lost_tokens", _) => grid.figure_as(header, name, dispensability, |unit, it| {
                Cell::nonzero(unit, &Figure::exact(it.number().unwrap_or(0)))
            }),
            ("error", _) => grid.cells(header, Kind::Below, 0, |row| error(row, verb)),
            (_, Unit::Words | Unit::Message) => grid.cells(header, Kind::Below, 0, |row| {
                Cell::text(text(row, name).unwrap_or_default())
            }),
            (_, Unit::Id) => grid.figure_as(header, name, dispensability, |unit, it| {
                shortened(Cell::of(unit, it), id_chars)
            }),
            _ => grid.figure(header, name, dispensability),
        }
    });
    let is_dated = rows.iter().any(|row| text(row, "started_at_ms").is_some());
    let title = match sort.map(|(name, unit)| (&**name, unit)) {
        Some(("started_at_ms", _)) if is_dated => "Latest first".to_owned(),
        Some(("started_at_ms", _)) | None => "In the order of the trace".to_owned(),
        Some(("duration_ms", _)) => "Slowest first".to_owned(),
        Some(("context_bytes", _)) => "Largest first".to_owned(),
        Some((name, unit)) if unit.is_numeric() => format!("Highest {name} first"),
        Some((name, _)) => format!("In order of {name}"),
    };
    Page {
        title: format!("agenttrace {}: {}", list.table.name(), list.subject),
        lead: vec![(
            "Listed",
            format!("{} of {}", count(rows.len() as u64), counted(list.matched, list.table.noun())),
        )],
        sections: Vec::from_iter(grid.section(if is_dated {
            format!("{title} ({zone})")
        } else {
            title
        })),
        filters: list.filters.clone(),
        ..Page::default()
    }
}

fn header(name: &str) -> String {
    let header = match name {
        "duration_ms" => "time",
        "context_bytes" => "size",
        "peak_input_tokens" => "peak",
        "position" => "at",
        _ => name.trim_end_matches("_tokens").trim_end_matches("_usd").trim_end_matches("_ms"),
    };
    header.replace('_', " ")
}

fn text(row: &Listed<'_>, name: &str) -> Option<String> {
    row.figure(name)?.1.datum.into_spelling().map(String::from)
}

fn error(row: &Listed<'_>, verb: &str) -> Cell {
    let has_failed = text(row, "status").is_some_and(|status| status == "error");
    let message = text(row, "error").or(has_failed.then(|| "(no message)".to_owned()));
    let cell = |message: String| {
        Cell::text(format!(
            "{verb}: {}",
            cause::within(&cause::with_line_breaks(&message), ERROR_BYTES)
        ))
    };
    message.map(cell).unwrap_or_default().toned(Tone::Bad)
}

fn shortened(id: Cell, chars: usize) -> Cell {
    if is_random_id(&id.text) {
        Cell { text: id.text.chars().take(chars).collect(), detail: Some(id.text), ..id }
    } else {
        id
    }
}

/// Returns how many characters it takes to tell the listed ids apart. Each row's first value is its run.
fn id_chars(data: &[Vec<Datum<'_>>]) -> usize {
    let mut ids = Vec::new();
    for row in data {
        if let Datum::Text(id) = &row[0]
            && is_random_id(id)
        {
            ids.push(id.as_bytes());
        }
    }
    ids.sort_unstable();
    ids.dedup();
    let shared = |pair: &[&[u8]]| {
        pair[0].iter().zip(pair[1]).take_while(|(left, right)| left == right).count()
    };
    ids.windows(2).map(|pair| shared(pair) + 1).fold(ID_CHARS, usize::max)
}
