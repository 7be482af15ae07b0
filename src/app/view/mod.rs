//! Lays a report, a comparison or a list out as sections and tables, which each renderer then draws.
//! Every string here may hold text from a trace, so the renderers escape them all.

mod causes;
mod cell;
mod comparison;
mod evidence;
mod first_screen;
mod grid;
mod groups;
mod head;
mod list;
mod report;
mod run_changes;
mod story;
mod terms;
mod tools;

pub use cell::{Cell, Tone};
pub use comparison::comparison;
pub use first_screen::first_screen;
pub use list::list;
pub use report::report;
pub use terms::terms;

use crate::app::form::Form;
use crate::query::report::{Bucket, Finding};
use crate::query::top::KEPT;
use crate::table::Zone;

/// The most rows of one list that a page holds unless more are asked for.
pub const PAGE_ROWS: usize = 2000;

#[derive(Default)]
pub struct Page {
    pub title: String,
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
    pub header: String,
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
            (None, Form::Html) => (PAGE_ROWS, PAGE_ROWS, PAGE_ROWS, KEPT),
            (None, _) => (10, 5, 10, 10),
        };
        Self { tools, subtools, failing: 20, causes, calls, prompts: asked.unwrap_or(PAGE_ROWS) }
    }
}

impl Role {
    pub fn is_nested(self) -> bool {
        matches!(self, Self::Nested | Self::NestedTail)
    }
}
