//! A list whose rows have been kept, and its JSON.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::plan::{Plan, Row};
use crate::table::{Absent, Bound, Coverage, Datum, Figure, Figures, JsonRow, Table, Unit};

pub struct List {
    pub table: Table,
    pub columns: Vec<(String, Unit)>,
    /// The column that the rows are sorted by.
    pub sort: Option<usize>,
    pub rows: Vec<Row>,
    /// How many rows the filter has kept, listed or not.
    pub matched: u64,
    pub filters: Vec<String>,
    pub coverage: Coverage,
}

pub struct Listed<'a>(&'a List, &'a Row);

impl List {
    pub fn new(plan: &Plan, filters: Vec<String>) -> Self {
        let columns = plan.selection.columns(plan.table);
        let columns = columns.into_iter().map(|(name, unit)| (name.to_owned(), unit)).collect();
        let (table, sort, coverage) = (plan.table, plan.sort, Coverage::default());
        Self { table, columns, sort, rows: Vec::new(), matched: 0, filters, coverage }
    }

    pub fn iter(&self) -> impl Iterator<Item = Listed<'_>> {
        self.rows.iter().map(|row| Listed(self, row))
    }
}

/// A figure takes its bound from the column that has its name and a bound's ending.
impl Figures for Listed<'_> {
    fn figure(&self, name: &str) -> Option<(Unit, Figure<'_>)> {
        let find = |name: &str| self.0.columns.iter().zip(self.1).find(|((it, _), _)| it == name);
        let (&(_, unit), datum) = find(name)?;
        let least = find(&[name, Bound::AtLeast.ending()].concat())
            .filter(|(_, it)| **it != Datum::Unknown);
        let figure = Figure::exact(least.map_or(datum, |(_, least)| least).clone());
        Some((unit, figure.at_least_if(least.is_some(), "")))
    }
}

/// A call's row is also an event, which can be read again. So it spells what it lacks as an event does.
impl Serialize for Listed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut row = JsonRow::new(serializer.serialize_map(None)?);
        for ((name, _), datum) in self.0.columns.iter().zip(self.1) {
            let (datum, absent) = match &**name {
                _ if self.0.table != Table::Calls => (datum, Absent::Null),
                "run" | "argument" | "position" => (datum, Absent::Null),
                "started_at_ms" | "duration_ms" => (datum, Absent::Zero),
                "input_tokens" | "output_tokens" if *datum == Datum::Unknown => {
                    (&Datum::Number(0), Absent::Null)
                }
                "bounded_work_ms" | "hook_ms" | "approval_ms" => (datum, Absent::Rare),
                _ => (datum, Absent::Omitted),
            };
            row.add(name, &Figure::exact(datum.clone()), absent)?;
        }
        row.end()
    }
}

impl Serialize for List {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry(self.table.name(), &Vec::from_iter(self.iter()))?;
        if !self.filters.is_empty() {
            object.serialize_entry("filters", &self.filters)?;
        }
        object.end()
    }
}
