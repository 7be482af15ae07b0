//! Lists of runs and of turns. Each table's columns are described once, in its own file.

mod chooser;
mod column;
pub(crate) mod runs;
pub(crate) mod turns;

use std::borrow::Cow;

pub(crate) use chooser::Chooser;
use column::Column;
pub use column::{Datum, Unit};
use runs::RunRow;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use turns::TurnRow;

use super::listing::finish_argument;
use crate::cause;
use crate::prices::Prices;

/// What the rows of a list are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Table {
    /// Coding agents' sessions, evaluations' attempts, and traces.
    Runs,
    /// Requests to models, answered or not.
    Turns,
}

/// Which rows to list.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RowSelection {
    /// One of the table's [sort keys](Table::sort_keys). The highest comes first, and a row for which it is
    /// unknown last.
    pub sort: String,
    /// How many rows to keep.
    pub len: usize,
    /// Whether to leave in texts what a [report](crate::Report::redact) hides.
    pub shows_secrets: bool,
    /// Without these, costs are at list prices.
    pub prices: Option<Prices>,
}

/// Some rows of a table. It serializes as the JSON that `agenttrace runs` or `turns` prints.
pub struct Rows {
    /// How many rows the filter kept, listed or not. The JSON leaves it out.
    pub matched: u64,
    /// The filters in force, as flags. The JSON leaves it out if there are none.
    pub filters: Vec<String>,
    pub(crate) body: Body,
    pub(crate) shows_secrets: bool,
}

pub(crate) enum Body {
    Runs(Vec<RunRow>),
    Turns(Vec<TurnRow>),
}

impl Table {
    /// The table's key in the JSON, which is also its command.
    pub fn name(self) -> &'static str {
        match self {
            Self::Runs => "runs",
            Self::Turns => "turns",
        }
    }

    /// The name and the unit of each column, in order.
    pub fn columns(self) -> Vec<(&'static str, Unit)> {
        match self {
            Self::Runs => runs::COLUMNS.iter().map(|column| (column.name, column.unit)).collect(),
            Self::Turns => turns::COLUMNS.iter().map(|column| (column.name, column.unit)).collect(),
        }
    }

    /// What the rows can be sorted by: a numeric column, or `order` for that of the trace.
    pub fn sort_keys(self) -> Vec<&'static str> {
        match self {
            Self::Runs => chooser::sort_keys(runs::COLUMNS),
            Self::Turns => chooser::sort_keys(turns::COLUMNS),
        }
    }
}

impl Default for RowSelection {
    /// The latest 20, with their secrets hidden.
    fn default() -> Self {
        Self { sort: "time".to_owned(), len: 20, shows_secrets: false, prices: None }
    }
}

impl Rows {
    /// Which table the rows are of.
    pub fn table(&self) -> Table {
        match self.body {
            Body::Runs(_) => Table::Runs,
            Body::Turns(_) => Table::Turns,
        }
    }

    /// Yields each row, as a value for each of the table's [columns](Table::columns).
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Vec<Datum<'_>>> {
        let len = match &self.body {
            Body::Runs(rows) => rows.len(),
            Body::Turns(rows) => rows.len(),
        };
        (0..len).map(|index| match &self.body {
            Body::Runs(rows) => self.shown(runs::COLUMNS, &rows[index]),
            Body::Turns(rows) => self.shown(turns::COLUMNS, &rows[index]),
        })
    }

    fn shown<'a, Row>(&self, columns: &[Column<Row>], row: &'a Row) -> Vec<Datum<'a>> {
        let show = |column: &Column<Row>| match (column.get)(row) {
            Datum::Text(text) => {
                let mut text = text.into_owned();
                if column.unit == Unit::Words {
                    finish_argument(&mut text, self.shows_secrets);
                } else if !self.shows_secrets {
                    cause::redact(&mut text);
                }
                Datum::Text(Cow::Owned(text))
            }
            other => other,
        };
        columns.iter().map(show).collect()
    }
}

impl std::fmt::Debug for Rows {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl Serialize for Rows {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry(self.table().name(), &AsList(self))?;
        if !self.filters.is_empty() {
            object.serialize_entry("filters", &self.filters)?;
        }
        object.end()
    }
}

struct AsList<'a>(&'a Rows);

impl Serialize for AsList<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let columns = self.0.table().columns();
        serializer.collect_seq(self.0.iter().map(|row| AsObject(&columns, row)))
    }
}

struct AsObject<'a>(&'a [(&'static str, Unit)], Vec<Datum<'a>>);

impl Serialize for AsObject<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, _)| name).zip(&self.1))
    }
}
