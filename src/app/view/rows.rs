//! The layout of a list of runs or of turns.

use super::{Cell, Column, Kind, Page, Row, Section, Tone};
use crate::table::units::{self, count, counted, duration, short_count};
use crate::{Datum, Rows, Table, Unit, Zone};

/// On a narrow screen, the columns that stand last here go first. Any other always stays.
const DISPENSABLE: [&str; 17] = [
    "input_tokens",
    "model",
    "duration_ms",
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
/// A random id is shown by at least this many of its first characters.
const ID_CHARS: usize = 8;
const ERROR_CHARS: usize = 150;

pub fn rows(rows: &Rows, sort: &str, zone: &Zone) -> Page {
    let (table, data) = (rows.table(), rows.iter().collect::<Vec<_>>());
    let described = rows.columns();
    // A terminal shows long texts below their row, and so after all other columns.
    let mut order: Vec<usize> = (0..described.len()).collect();
    order.sort_by_key(|&index| matches!(described[index].1, Unit::Words | Unit::Message));
    let columns: Vec<_> = order.iter().map(|&index| column(described[index], sort)).collect();
    let id_chars = id_chars(&data);
    let shown = data.iter().map(|row| {
        Row::new(
            order
                .iter()
                .map(|&index| cell(&row[index], described[index], id_chars, zone))
                .collect::<Vec<_>>(),
        )
    });
    let is_dated = |row: &Vec<Datum<'_>>| {
        row.iter()
            .zip(&described)
            .any(|(datum, (_, unit))| *unit == Unit::Time && *datum != Datum::Unknown)
    };
    let is_dated = data.iter().any(is_dated);
    let title = match sort {
        "time" | "started_at_ms" if is_dated => "Latest first".to_owned(),
        "time" | "started_at_ms" | "order" => "In the order of the trace".to_owned(),
        column => format!("Highest {column} first"),
    };
    let title = if is_dated { format!("{title} ({zone})") } else { title };
    let (page_title, noun) = if table == Table::Runs {
        ("agenttrace runs", "run")
    } else {
        ("agenttrace turns", "turn")
    };
    Page {
        title: page_title,
        lead: vec![(
            "Listed",
            format!("{} of {}", count(data.len() as u64), counted(rows.matched, noun)),
        )],
        sections: Section::table(title, &columns, shown.collect(), Vec::new())
            .into_iter()
            .collect(),
        filters: rows.filters.clone(),
        ..Page::default()
    }
}

fn column((name, unit): (&str, Unit), sort: &str) -> Column {
    let header = match name {
        "started_at_ms" => "started",
        "duration_ms" => "time",
        "peak_input_tokens" => "peak",
        "position" => "at",
        "cost_usd_at_least" => "at least",
        _ => name.trim_end_matches("_tokens").trim_end_matches("_usd"),
    };
    let kind = match unit {
        Unit::Time => Kind::Label,
        Unit::Id | Unit::Path | Unit::Position => Kind::Path,
        Unit::Words | Unit::Message => Kind::Below,
        _ if unit.is_numeric() => Kind::Number,
        _ => Kind::Name,
    };
    let is_sorted_by = name == sort || name == "duration_ms" && sort == "duration";
    let position = DISPENSABLE.iter().position(|it| *it == name).filter(|_| !is_sorted_by);
    Column {
        header: header.replace('_', " ").into(),
        kind,
        dispensability: position.map_or(0, |it| it as u8 + 1),
    }
}

fn cell(datum: &Datum<'_>, (name, unit): (&str, Unit), id_chars: usize, zone: &Zone) -> Cell {
    match (datum, unit) {
        (&Datum::Number(ms), Unit::Time) => {
            Cell::number(ms, |ms| units::time(ms, 0, zone)).toned(Tone::Faint)
        }
        (&Datum::Number(ms), Unit::Duration) => Cell::number(ms, duration),
        (&Datum::Number(failed), _) if name == "failed_turns" => {
            Cell::nonzero(failed, short_count).toned(Tone::Bad)
        }
        (&Datum::Number(number), _) => Cell::number(number, short_count),
        (&Datum::Reward(reward), _) => Cell::reward(reward),
        // "At least nothing" would read as a price.
        (Datum::Dollars(cost), _) if name == "cost_usd_at_least" && cost.billionths() == 0 => {
            Cell::default()
        }
        (&Datum::Dollars(cost), _) => Cell::cost(Some(cost.into())),
        (Datum::Position(position), _) => Cell::position(Some(position)),
        (Datum::Text(id), Unit::Id) if is_random(id) => Cell {
            detail: Some(id.to_string()),
            ..Cell::text(&id[..id.floor_char_boundary(id_chars)])
        },
        (Datum::Text(error), Unit::Message) => {
            let mut start: String = error.chars().take(ERROR_CHARS).collect();
            start.extend((start.len() < error.len()).then_some('…'));
            Cell::text(format!("failed: {start}")).toned(Tone::Bad)
        }
        (Datum::Text(text), _) => Cell::text(&**text),
        // These are absent, rather than unknown, for most rows.
        _ if matches!(name, "cost_usd_at_least" | "lost_tokens") => Cell::default(),
        _ if unit.is_numeric() => Cell::unknown(),
        _ => Cell::default(),
    }
}

/// Whether an id is a UUID or the like, whose start says as much as all of it.
fn is_random(id: &str) -> bool {
    id.len() >= 2 * ID_CHARS && id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// Returns how many characters it takes to tell the listed ids apart. Each row's first value is its run.
fn id_chars(data: &[Vec<Datum<'_>>]) -> usize {
    let mut ids = Vec::new();
    for row in data {
        if let Datum::Text(id) = &row[0]
            && is_random(id)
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
