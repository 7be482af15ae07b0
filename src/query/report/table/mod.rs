//! The tables of runs, turns and calls. Each table's columns are described once, in its own file.

pub(crate) mod calls;
mod chooser;
mod column;
pub(crate) mod runs;
pub(crate) mod turns;

use std::borrow::Cow;

use calls::CallRow;
pub(crate) use chooser::{Chooser, TRACE_ORDER};
use column::Column;
pub use column::{Datum, Unit};
use runs::RunRow;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use turns::TurnRow;

use crate::query::fold::Grouping;
use crate::table::packed;
use crate::table::prices::Prices;
use crate::table::secrets::Secrets;

/// What the rows of a list are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Table {
    /// Coding agents' sessions, evaluations' attempts, and traces.
    Runs,
    /// Requests to models, answered or not.
    Turns,
    /// Calls of tools.
    Calls,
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
    /// Whether to leave in texts the secrets that are otherwise masked.
    pub shows_secrets: bool,
    /// Without these, costs are at list prices.
    pub prices: Option<Prices>,
    /// Each of these keys becomes a column, unless the table has one of its name.
    pub by: Option<Grouping>,
}

/// Some rows of a table. It serializes as the JSON that `agenttrace runs` or `turns` prints.
pub struct Rows {
    /// How many rows the filter kept, listed or not. The JSON leaves it out.
    pub matched: u64,
    /// The filters in force, as flags. The JSON leaves it out if there are none.
    pub filters: Vec<String>,
    pub(crate) body: Body,
    pub(crate) secrets: Secrets,
    pub(crate) by: Option<Grouping>,
}

pub(crate) enum Body {
    Runs(Vec<RunRow>),
    Turns(Vec<TurnRow>),
    Calls(Vec<CallRow>),
}

impl Table {
    /// The table's key in the JSON, which is also its command.
    pub fn name(self) -> &'static str {
        match self {
            Self::Runs => "runs",
            Self::Turns => "turns",
            Self::Calls => "calls",
        }
    }

    /// The name and the unit of each column, in order.
    pub fn columns(self) -> Vec<(&'static str, Unit)> {
        match self {
            Self::Runs => runs::COLUMNS.iter().map(|column| (column.name, column.unit)).collect(),
            Self::Turns => turns::COLUMNS.iter().map(|column| (column.name, column.unit)).collect(),
            Self::Calls => calls::COLUMNS.iter().map(|column| (column.name, column.unit)).collect(),
        }
    }

    /// What the rows can be sorted by: a numeric column, or `order` for that of the trace.
    pub fn sort_keys(self) -> Vec<&'static str> {
        match self {
            Self::Runs => chooser::sort_keys(runs::COLUMNS),
            Self::Turns => chooser::sort_keys(turns::COLUMNS),
            Self::Calls => chooser::sort_keys(calls::COLUMNS),
        }
    }
}

impl RowSelection {
    /// Every row, in the order of the trace. [Iterating](crate::Reader::for_each_row) over such rows keeps none.
    pub fn all() -> Self {
        Self { sort: TRACE_ORDER.to_owned(), len: usize::MAX, ..Self::default() }
    }

    /// The name and the unit of each column that rows will have: those of the table, and then the keys.
    pub fn columns(&self, table: Table) -> Vec<(&str, Unit)> {
        columns_with_keys(table, self.by.as_ref())
    }
}

fn columns_with_keys(table: Table, by: Option<&Grouping>) -> Vec<(&str, Unit)> {
    let keys = new_keys(table, by).into_iter().flatten().map(|name| (name, Unit::Name));
    table.columns().into_iter().chain(keys).collect()
}

/// Returns the name of each key, unless the table has such a column.
fn new_keys(table: Table, by: Option<&Grouping>) -> Vec<Option<&str>> {
    let (columns, keys) = (table.columns(), by.into_iter().flat_map(|by| by.keys.iter()));
    keys.map(|key| Some(&*key.name).filter(|name| columns.iter().all(|(column, _)| column != name)))
        .collect()
}

impl Default for RowSelection {
    /// The latest 20, with their secrets hidden.
    fn default() -> Self {
        Self { sort: "time".to_owned(), len: 20, shows_secrets: false, prices: None, by: None }
    }
}

impl Rows {
    /// Which table the rows are of.
    pub fn table(&self) -> Table {
        match self.body {
            Body::Runs(_) => Table::Runs,
            Body::Turns(_) => Table::Turns,
            Body::Calls(_) => Table::Calls,
        }
    }

    /// The name and the unit of each column: those of the table, and then any keys.
    pub fn columns(&self) -> Vec<(&str, Unit)> {
        columns_with_keys(self.table(), self.by.as_ref())
    }

    /// Yields each row, as a value for each of the [columns](Self::columns).
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Vec<Datum<'_>>> {
        let len = match &self.body {
            Body::Runs(rows) => rows.len(),
            Body::Turns(rows) => rows.len(),
            Body::Calls(rows) => rows.len(),
        };
        let mut finisher = Finisher {
            secrets: self.secrets,
            keys: new_keys(self.table(), self.by.as_ref()),
            harmless: Vec::new(),
        };
        (0..len).map(move |index| match &self.body {
            Body::Runs(rows) => finisher.row(runs::COLUMNS, &rows[index], rows[index].keys()),
            Body::Turns(rows) => finisher.row(turns::COLUMNS, &rows[index], &rows[index].keys),
            Body::Calls(rows) => finisher.row(calls::COLUMNS, &rows[index], &rows[index].keys),
        })
    }
}

/// Cuts the texts of rows, and hides their secrets.
struct Finisher<'a> {
    secrets: Secrets,
    keys: Vec<Option<&'a str>>,
    /// For each column, the latest text that had no secret. The next row mostly has the same.
    harmless: Vec<&'a str>,
}

impl<'a> Finisher<'a> {
    fn row<Row>(&mut self, columns: &[Column<Row>], row: &'a Row, keys: &'a str) -> Vec<Datum<'a>> {
        self.harmless.resize(columns.len(), "");
        let mut data = Vec::with_capacity(columns.len() + self.keys.len());
        for (column, harmless) in columns.iter().zip(&mut self.harmless) {
            data.push(match (column.get)(row) {
                Datum::Text(Cow::Borrowed(text)) if text != *harmless => {
                    let shown = match column.unit {
                        Unit::Words => self.secrets.opening(text),
                        _ => self.secrets.text(text),
                    };
                    *harmless = if matches!(shown, Cow::Borrowed(_)) { text } else { "" };
                    Datum::Text(shown)
                }
                Datum::Text(Cow::Owned(text)) => {
                    Datum::Text(self.secrets.text(&text).into_owned().into())
                }
                other => other,
            });
        }
        let mut values = packed::parts(keys);
        for key in &self.keys {
            let value = values.next().filter(|value| !value.is_empty());
            data.extend(key.map(|name| match value {
                Some(value) => Datum::Text(self.secrets.value(name, value)),
                None => Datum::Unknown,
            }));
        }
        data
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
        let columns = self.0.columns();
        serializer.collect_seq(self.0.iter().map(|row| AsObject(&columns, row)))
    }
}

struct AsObject<'a>(&'a [(&'a str, Unit)], Vec<Datum<'a>>);

impl Serialize for AsObject<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, _)| name).zip(&self.1))
    }
}
