//! Lays a report or a comparison out as sections and tables, which each renderer then draws.
//! Every string here may hold text from a trace, so the renderers escape them all.

mod comparison;
mod evidence;
mod first_screen;
mod groups;
mod listing;
mod models;
mod outcomes;
mod report;
mod rows;
mod run_changes;
mod runs;
mod story;
mod terms;
mod time;
mod tools;

use std::borrow::Cow;

use crate::{Bucket, Cause, CauseKind, Cost, Finding, Position, Reward, Unknown, Usd, Zone};
pub use comparison::comparison;
pub use first_screen::first_screen;
pub use listing::listing;
pub use models::missing_cost;
pub use report::{missing_tokens, report};
pub use rows::rows;
pub use terms::terms;

use crate::app::cli::form::Form;
use crate::table::units;

const UNKNOWN: &str = "?";

/// The most rows of one list that a page holds unless more are asked for.
pub const PAGE_ROWS: usize = 2000;

/// A report keeps this many of its slowest calls, its streaks and the like.
const KEPT_ROWS: usize = 100;

#[derive(Default)]
pub struct Page {
    pub title: &'static str,
    /// Those in force, as flags.
    pub filters: Vec<String>,
    /// The sentences that open a comparison.
    pub summary: Vec<String>,
    pub findings: Vec<Finding>,
    /// The rows behind each finding, which only a page has room for.
    pub evidence: Vec<Option<Section>>,
    /// What was read, and the totals.
    pub lead: Vec<(&'static str, String)>,
    pub sections: Vec<Section>,
    pub footer: Option<String>,
}

pub struct Section {
    pub title: String,
    pub body: Body,
    pub notes: Vec<String>,
}

pub enum Body {
    Table(Table),
    Timeline(Vec<Bucket>, Zone),
}

pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
}

#[derive(Clone)]
pub struct Column {
    pub header: Cow<'static, str>,
    pub kind: Kind,
    /// On a narrow screen, the columns with the highest number go first. Those with 0 stay.
    pub dispensability: u8,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Short text that is never cut.
    Label,
    /// A name, cut at its end if need be.
    Name,
    /// A message, cut at its end, and given most of the spare width.
    Message,
    /// A message that a terminal shows on lines of its own, below the row.
    Below,
    /// A path, cut at its start.
    Path,
    Number,
    /// A share, with a bar.
    Share,
    /// Calls by duration, which only a page has room for.
    Distribution,
}

pub struct Row {
    pub cells: Vec<Cell>,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Item,
    /// Part of the item above.
    Nested,
    /// Stands for the items that were not shown.
    Tail,
    /// Likewise for the parts of the item above.
    NestedTail,
}

#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    pub tone: Tone,
    /// What a number sorts by, and for a share, the length of its bar from 0 to 1.
    pub value: Option<f64>,
    pub distribution: Vec<u64>,
    /// More on the cell, where there is room.
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tone {
    #[default]
    Plain,
    Faint,
    Bad,
    Good,
}

/// How many rows to show.
#[derive(Clone, Copy)]
pub struct Top {
    pub tools: usize,
    pub subtools: usize,
    /// Further tools, and further subtools of each, that are shown because they always fail.
    pub failing: usize,
    pub causes: usize,
    /// For the lists of calls, streaks and files.
    pub calls: usize,
    pub prompts: usize,
}

impl Top {
    pub fn new(asked: Option<usize>, form: Form) -> Self {
        let (tools, subtools, causes, calls) = match (asked, form) {
            (Some(top), _) => (top, top, top, top),
            (None, Form::Text) => (16, 5, 10, 5),
            (None, Form::Markdown | Form::Json) => (10, 5, 10, 10),
            (None, Form::Html) => (PAGE_ROWS, PAGE_ROWS, PAGE_ROWS, KEPT_ROWS),
        };
        Self { tools, subtools, failing: 20, causes, calls, prompts: asked.unwrap_or(PAGE_ROWS) }
    }
}

impl Page {
    /// Shows each share of failures as unknown.
    fn hide_failures(&mut self) {
        for section in &mut self.sections {
            let Body::Table(Table { columns, rows }) = &mut section.body else { continue };
            let Some(index) = columns.iter().position(|column| column.header == "failed") else {
                continue;
            };
            for row in rows {
                row.cells[index] = Cell::unknown();
            }
        }
    }
}

impl Section {
    /// A table without rows makes no section, and a column without any known content is left out.
    fn table(
        title: impl Into<String>,
        columns: &[Column],
        mut rows: Vec<Row>,
        notes: Vec<String>,
    ) -> Option<Self> {
        let has_content = |cell: &Cell| {
            !cell.text.is_empty() && (&*cell.text, cell.tone) != (UNKNOWN, Tone::Faint)
                || cell.distribution.iter().any(|&calls| calls > 0)
        };
        let used: Vec<bool> = (0..columns.len())
            .map(|index| rows.iter().any(|row| has_content(&row.cells[index])))
            .collect();
        for row in &mut rows {
            let mut used = used.iter();
            row.cells.retain(|_| used.next() == Some(&true));
        }
        let columns = columns
            .iter()
            .zip(used)
            .filter(|&(_, is_used)| is_used)
            .map(|(column, _)| column.clone())
            .collect();
        (!rows.is_empty()).then(|| Self {
            title: title.into(),
            body: Body::Table(Table { columns, rows }),
            notes,
        })
    }
}

const fn column(header: &'static str, kind: Kind, dispensability: u8) -> Column {
    Column { header: Cow::Borrowed(header), kind, dispensability }
}

impl Role {
    pub fn is_nested(self) -> bool {
        matches!(self, Self::Nested | Self::NestedTail)
    }
}

impl Row {
    fn new(cells: impl Into<Vec<Cell>>) -> Self {
        Self { cells: cells.into(), role: Role::Item }
    }
}

impl Cell {
    fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    fn number(value: u64, unit: impl Fn(u64) -> String) -> Self {
        Self { value: Some(value as f64), ..Self::text(unit(value)) }
    }

    /// Blank for zero, so that a column of them disappears.
    fn nonzero(value: u64, unit: fn(u64) -> String) -> Self {
        if value == 0 { Self::default() } else { Self::number(value, unit) }
    }

    /// Blank if it is unknown, likewise.
    fn known(value: Option<u64>, unit: fn(u64) -> String) -> Self {
        value.map(|value| Self::number(value, unit)).unwrap_or_default()
    }

    /// A figure of time, over this many calls with a known duration.
    fn duration(ms: u64, timed_calls: u64) -> Self {
        if timed_calls == 0 { Self::unknown() } else { Self::number(ms, units::duration) }
    }

    /// Marks a figure as a lower bound.
    fn at_least(self) -> Self {
        if self.text.is_empty() { self } else { Self { text: format!("≥{}", self.text), ..self } }
    }

    /// Marks a time as an upper bound, if a part of it is only that.
    fn at_most_if(self, bounded_ms: u64) -> Self {
        if bounded_ms == 0 { self } else { Self { text: format!("≤{}", self.text), ..self } }
    }

    fn unknown() -> Self {
        Self::text(UNKNOWN).toned(Tone::Faint)
    }

    fn share(part: u64, whole: u64) -> Self {
        let share = units::share(part, whole);
        Self { value: Some(share), ..Self::text(units::percent(share)) }
    }

    fn reward(reward: Reward) -> Self {
        Self { value: Some(reward.into()), ..Self::text(runs::reward(reward)) }
    }

    /// Blank where no cost applies.
    fn cost(cost: Option<Cost>) -> Self {
        let Some(cost) = cost else { return Self::default() };
        let amount = Self {
            value: Some(cost.at_least.into()),
            ..Self::text(units::dollars(cost.at_least.billionths()))
        };
        match cost.bound() {
            Some(least) if least == Usd::default() => Self::unknown(),
            Some(_) => amount.at_least(),
            None => amount,
        }
    }

    fn failed(errors: u64, calls: u64) -> Self {
        match (errors, calls) {
            (_, 0) => Self::default(),
            (0, _) => Self::share(errors, calls).toned(Tone::Faint),
            _ => Self::share(errors, calls).toned(Tone::Bad),
        }
    }

    fn tool(tool: &str, subtool: Option<&str>) -> Self {
        Self::text(subtool.map_or_else(|| tool.to_owned(), |subtool| format!("{tool}: {subtool}")))
    }

    fn start(at_ms: u64, unknown: Unknown, zone: &Zone) -> Self {
        match unknown.started_at_ms {
            true => Self::unknown(),
            false => Self::number(at_ms, |ms| units::time(ms, 0, zone)).toned(Tone::Faint),
        }
    }

    fn position(position: Option<&Position>) -> Self {
        let Some(Position { file, line, byte, .. }) = position else { return Self::default() };
        // In a document that is all on one line, only the offset helps.
        let text = if *line == 1 && *byte > 0 {
            format!("{file} byte {byte}")
        } else {
            format!("{file}:{line}")
        };
        Self {
            detail: Some(format!("{file}, line {line}, byte {byte}")),
            ..Self::text(text).toned(Tone::Faint)
        }
    }

    fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }
}

const CAUSE_COLUMNS: [Column; 8] = [
    column("id", Kind::Label, 0),
    column("count", Kind::Number, 0),
    column("runs", Kind::Number, 0),
    column("time", Kind::Number, 1),
    column("files", Kind::Number, 3),
    column("tool", Kind::Name, 0),
    column("cause", Kind::Message, 0),
    column("first at", Kind::Path, 2),
];

fn cause_row(cause: &Cause, has_several_files: bool, has_several_runs: bool) -> Row {
    let at_least = |cell: Cell| if cause.lower_bound { cell.at_least() } else { cell };
    let tone = if cause.kind == CauseKind::Failure { Tone::Plain } else { Tone::Faint };
    let text = if cause.kind == CauseKind::Failure {
        cause.cause.clone()
    } else {
        format!("[{}]", cause.cause)
    };
    Row::new([
        Cell::text(cause.id.to_string()).toned(Tone::Faint),
        at_least(Cell::number(cause.count, units::short_count)),
        Cell::known(cause.runs.filter(|_| has_several_runs), units::short_count),
        // A failed turn or run has no tool, and all its time was lost.
        at_least(Cell::nonzero(
            if cause.kind == CauseKind::Failure && cause.tool.is_none() {
                cause.total_duration_ms
            } else {
                cause.work_ms
            },
            units::duration,
        )),
        Cell::nonzero(cause.files.filter(|_| has_several_files).unwrap_or(0), units::short_count),
        Cell::text(cause.tool.as_deref().unwrap_or(if cause.kind == CauseKind::Failure {
            ""
        } else {
            "(any)"
        }))
        .toned(tone),
        Cell {
            detail: cause.excerpt.clone().or_else(|| cause.example.clone()),
            ..Cell::text(text).toned(tone)
        },
        Cell::position(cause.position.as_ref()),
    ])
}

/// "and 12 more causes", if there are any.
fn more(total: usize, shown: usize, noun: &str) -> Option<String> {
    let hidden = total.checked_sub(shown).filter(|&hidden| hidden > 0)?;
    Some(format!("and {}", units::counted(hidden as u64, &format!("more {noun}"))))
}

/// Notes what is missing from a list of which a report has kept only the top.
fn cut_short(kept: usize, shown: usize, noun: &str) -> Vec<String> {
    match more(kept, shown, noun) {
        _ if kept >= KEPT_ROWS => vec![format!(
            "These are the top {}; a report keeps no more than {KEPT_ROWS}.",
            kept.min(shown)
        )],
        Some(more) => vec![format!("…{more}.")],
        None => Vec::new(),
    }
}
