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
    /// It names the inputs.
    pub subject: String,
    pub coverage: Coverage,
}

pub struct Listed<'a>(&'a List, &'a Row);

impl List {
    pub fn new(plan: &Plan, filters: Vec<String>) -> Self {
        let columns = plan.selection.columns(plan.table);
        let columns = columns.into_iter().map(|(name, unit)| (name.to_owned(), unit)).collect();
        let (table, sort, coverage) = (plan.table, plan.sort, Coverage::default());
        Self {
            table,
            columns,
            sort,
            rows: Vec::new(),
            matched: 0,
            filters,
            subject: String::new(),
            coverage,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Listed<'_>> {
        self.rows.iter().map(|row| Listed(self, row))
    }
}

impl Figures for Listed<'_> {
    fn figure(&self, name: &str) -> Option<(Unit, Figure<'_>)> {
        figure_in(self.0.columns.iter().map(|(name, unit)| (&**name, *unit)), self.1, name)
    }
}

/// A figure takes its bound from the column that has its name and a bound's ending. Where a transcript leaves
/// out some of the output, that and the cost are lower bounds too.
pub fn figure_in<'c, 'r>(
    columns: impl Iterator<Item = (&'c str, Unit)> + Clone,
    row: &'r Row,
    name: &str,
) -> Option<(Unit, Figure<'r>)> {
    let find =
        |is_it: &dyn Fn(&str) -> bool| columns.clone().zip(row).find(|((it, _), _)| is_it(it));
    let known = |is_it: &dyn Fn(&str) -> bool| {
        find(is_it).map(|(_, datum)| datum).filter(|it| **it != Datum::Unknown)
    };
    let ((_, unit), datum) = find(&|it| it == name)?;
    let least = known(&|it| it.strip_prefix(name) == Some(Bound::AtLeast.ending()));
    let is_short = matches!(name, "cost_usd" | "output_tokens")
        && known(&|it| it == "unlogged_cost_usd").is_some();
    let datum = match least.unwrap_or(datum) {
        Datum::Text(text) => Datum::from(&**text),
        other => other.clone(),
    };
    Some((unit, Figure::exact(datum).at_least_if(least.is_some() || is_short, "")))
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
