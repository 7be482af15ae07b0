//! Decides once what a result shows, as sections of tables and charts, which each renderer then draws.
//! Every string here may hold text from a trace, so the renderers escape them all.

mod causes;
mod cell;
mod chart;
mod comparison;
mod dollars;
mod evidence;
mod first_screen;
mod grid;
mod groups;
mod head;
mod list;
mod report;
mod run_changes;
mod steps;
mod story;
mod terms;
mod tools;

pub use cell::{Cell, Tone};
pub use chart::{Chart, Series};
pub use comparison::comparison;
pub use first_screen::first_screen;
pub use list::list;
pub use report::report;
pub use steps::{Room, showing};
pub use terms::terms;

use crate::app::form::Form;
use crate::query::top::KEPT;
use crate::table::{Unit, units};

/// The most rows of one list that a page holds unless more are asked for.
const PAGE_ROWS: usize = 2000;

/// Every form draws these in this order.
#[derive(Default)]
pub struct Page {
    pub title: String,
    /// Those in force, as flags.
    pub filters: Vec<String>,
    /// The sentences that open a comparison.
    pub summary: Vec<String>,
    /// What the user has asked for by name, and so comes before the findings.
    pub opening: Vec<Section>,
    pub findings: Vec<Told>,
    /// What was read, and the totals.
    pub lead: Vec<(&'static str, String)>,
    pub sections: Vec<Section>,
    /// Only the first screen has one. It says how to see the rest.
    pub footer: Option<String>,
}

/// A finding. The first screen has no room for its evidence, and may have none for its command.
pub struct Told {
    pub text: String,
    pub command: Option<String>,
    pub evidence: Option<Section>,
}

pub struct Section {
    pub title: String,
    pub body: Body,
    pub notes: Vec<String>,
    /// What some of its rows open to.
    pub inside: Vec<Section>,
}

pub enum Body {
    Table(Table),
    Chart(Chart),
}

pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    /// Whether the order of its rows is what it shows, so that they must not be sorted.
    pub is_sequence: bool,
}

#[derive(Clone)]
pub struct Column {
    pub header: String,
    pub kind: Kind,
    /// On a narrow screen, the columns with the highest number go first. Those with 0 stay.
    pub dispensability: u8,
    /// If its cells add up, this is their unit.
    pub sum: Option<Unit>,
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
    /// A text that is shown whole below the row, with its own line breaks.
    Block,
    /// The name of a step, which is indented by its row's depth.
    Step,
    /// A path, cut at its start.
    Path,
    Number,
    /// A share, with a bar.
    Share,
    /// When a step ran, as a bar.
    Bar,
    /// Calls by duration, which only a page has room for.
    Distribution,
}

pub struct Row {
    pub cells: Vec<Cell>,
    pub role: Role,
    pub depth: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Item,
    /// It opens a part of a sequence.
    Heading,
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
    pub groups: usize,
}

impl Top {
    pub const GROUPS: usize = 100;

    pub fn new(asked: Option<usize>, form: Form) -> Self {
        let (tools, subtools, causes, calls) = match (asked, form) {
            (Some(top), _) => (top, top, top, top),
            (None, Form::Text) => (16, 5, 10, 5),
            (None, Form::Html) => (PAGE_ROWS, PAGE_ROWS, PAGE_ROWS, KEPT),
            (None, _) => (10, 5, 10, 10),
        };
        let groups = asked.unwrap_or(if form == Form::Html { PAGE_ROWS } else { Self::GROUPS });
        Self {
            tools,
            subtools,
            failing: 20,
            causes,
            calls,
            prompts: asked.unwrap_or(PAGE_ROWS),
            groups,
        }
    }
}

impl Page {
    pub fn all_sections(&self) -> impl Iterator<Item = &Section> + Clone {
        self.opening.iter().chain(&self.sections)
    }
}

impl Section {
    fn new(title: impl Into<String>, body: Body) -> Self {
        Self { title: title.into(), body, notes: Vec::new(), inside: Vec::new() }
    }

    pub fn table(&self) -> Option<&Table> {
        if let Body::Table(table) = &self.body { Some(table) } else { None }
    }
}

/// Says how much a page holds.
pub fn page_limits() -> String {
    format!(
        "A list that is cut short says so below it. Without --top, a table holds {} rows, a run {} lines of steps, and a session or a prompt that a report opens {} lines.",
        units::count(PAGE_ROWS as u64),
        units::count(steps::PAGE_LINES as u64),
        units::count(steps::OPENED_LINES as u64),
    )
}

/// Names the row that stands for some others.
fn more(rows: usize) -> String {
    format!("({} more)", units::count(rows as u64))
}

impl Role {
    pub fn is_nested(self) -> bool {
        matches!(self, Self::Nested | Self::NestedTail)
    }
}
