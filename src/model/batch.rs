//! Events that one thread has parsed and another will fold, when their turn comes.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{Event, SpentOn, Status};
use crate::error::{Place, Result};

/// Takes events in trace order.
pub type Sink<'a> = &'a mut dyn FnMut(Events<'_>) -> Result<()>;

/// Consecutive events of one input.
pub struct Events<'a> {
    pub batch: &'a Batch,
    pub rows: &'a [Row],
    /// Turns a row's `mark` into the place where its event starts. Few rows are ever asked about,
    /// so lines are not counted for the rest.
    pub locate: &'a mut dyn FnMut(u64) -> Place,
}

/// Events stored flat, with each tool's name kept once, so that hashing names is the parsing
/// thread's work and the ordered fold only has to add.
#[derive(Default)]
pub struct Batch {
    rows: Vec<Row>,
    extras: Vec<Extras<Range<usize>>>,
    names: Vec<Range<usize>>,
    /// Indexes into `names`.
    name_table: HashTable<u32>,
    hasher: RandomState,
    /// What every range above points into.
    text: String,
}

/// The part of an event that every event has.
#[derive(Clone, Copy)]
pub struct Row {
    pub started_at_ms: u64,
    pub duration_ms: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Means something only to [`Events::locate`].
    pub mark: u64,
    /// From [`Batch::intern`].
    pub tool: u32,
    /// From [`Batch::add_extras`], or [`Row::PLAIN`].
    pub extras: u32,
}

impl Row {
    /// The `extras` of a successful call without hints.
    pub const PLAIN: u32 = u32::MAX;
}

/// The part of an event that most events lack.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Extras<Text> {
    pub status: Status,
    pub error: Option<Text>,
    pub subtool: Option<Text>,
    pub context_bytes: Option<u64>,
    pub spent_on: Option<SpentOn>,
}

impl Batch {
    pub fn clear(&mut self) {
        self.rows.clear();
        self.extras.clear();
        self.names.clear();
        self.name_table.clear();
        self.text.clear();
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub fn tool_count(&self) -> usize {
        self.names.len()
    }

    pub fn push(&mut self, event: &Event<'_>, mark: u64) {
        let &Event { started_at_ms, duration_ms, input_tokens, output_tokens, .. } = event;
        let &Event { status, error, subtool, context_bytes, spent_on, .. } = event;
        let tool = self.intern(event.tool);
        let extras = self.add_extras(Extras { status, error, subtool, context_bytes, spent_on });
        let row =
            Row { started_at_ms, duration_ms, input_tokens, output_tokens, mark, tool, extras };
        self.push_row(row);
    }

    #[inline(always)]
    pub fn push_row(&mut self, row: Row) {
        self.rows.push(row);
    }

    /// The number by which this batch's rows name the tool.
    pub fn intern(&mut self, name: &str) -> u32 {
        let Self { names, name_table, hasher, text, .. } = self;
        let hash = |name: &[u8]| {
            let mut hasher = hasher.build_hasher();
            hasher.write(name);
            hasher.finish()
        };
        let stored = |tool: &u32| &text.as_bytes()[names[*tool as usize].clone()];
        let name_hash = hash(name.as_bytes());
        if let Some(&tool) = name_table.find(name_hash, |tool| stored(tool) == name.as_bytes()) {
            return tool;
        }
        let tool = names.len() as u32;
        name_table.insert_unique(name_hash, tool, |tool| hash(stored(tool)));
        names.push(store(text, name));
        tool
    }

    pub fn add_extras(&mut self, extras: Extras<&str>) -> u32 {
        if extras == Extras::default() {
            return Row::PLAIN;
        }
        self.extras.push(Extras {
            status: extras.status,
            error: extras.error.map(|error| store(&mut self.text, error)),
            subtool: extras.subtool.map(|subtool| store(&mut self.text, subtool)),
            context_bytes: extras.context_bytes,
            spent_on: extras.spent_on,
        });
        self.extras.len() as u32 - 1
    }

    #[inline]
    pub fn tool(&self, row: &Row) -> &str {
        &self.text[self.names[row.tool as usize].clone()]
    }

    #[inline]
    pub fn extras(&self, row: &Row) -> Option<Extras<&str>> {
        let extras = self.extras.get(row.extras as usize)?;
        let text = |range: &Range<usize>| &self.text[range.clone()];
        Some(Extras {
            status: extras.status,
            error: extras.error.as_ref().map(text),
            subtool: extras.subtool.as_ref().map(text),
            context_bytes: extras.context_bytes,
            spent_on: extras.spent_on,
        })
    }

    pub fn event(&self, row: &Row) -> Event<'_> {
        let Extras { status, error, subtool, context_bytes, spent_on } =
            self.extras(row).unwrap_or_default();
        Event {
            error,
            input_tokens: row.input_tokens,
            output_tokens: row.output_tokens,
            subtool,
            context_bytes,
            spent_on,
            ..Event::new(self.tool(row), row.started_at_ms, row.duration_ms, status)
        }
    }
}

fn store(text: &mut String, piece: &str) -> Range<usize> {
    text.push_str(piece);
    text.len() - piece.len()..text.len()
}
