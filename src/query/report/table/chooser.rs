//! Keeps the highest of the rows that pass the tests on their columns, or lets them all through.

use super::column::Column;
use crate::error::{Error, Result};
use crate::query::fold::Top;
use crate::table::filter::{Condition, Filter};

/// The name that stands for no column: the rows stay in the order of the trace.
pub const TRACE_ORDER: &str = "order";

pub struct Chooser<Row: 'static> {
    tests: Vec<(&'static Column<Row>, Condition)>,
    sort: Option<&'static Column<Row>>,
    top: Top<(u128, Row)>,
    /// Where every row is wanted as it comes, these are the ones that have not been taken yet.
    passing: Option<Vec<Row>>,
    /// How many rows have passed the tests.
    pub matched: u64,
}

impl<Row> Chooser<Row> {
    /// Takes the tests on these columns out of `filter`.
    pub fn new(
        columns: &'static [Column<Row>],
        filter: &mut Filter,
        sort: &str,
        len: usize,
    ) -> Result<Self> {
        let name = match sort {
            "time" => "started_at_ms",
            "duration" => "duration_ms",
            "size" => "context_bytes",
            "carried" => "carried_tokens",
            name => name,
        };
        let sort = columns.iter().find(|column| column.name == name && column.unit.is_numeric());
        if sort.is_none() && name != TRACE_ORDER {
            return Err(Error::invalid(format!(
                "sort by one of: {}",
                sort_keys(columns).join(", ")
            )));
        }
        let tests =
            columns.iter().filter_map(|column| Some((column, filter.take_condition(column.name)?)));
        Ok(Self {
            tests: tests.collect(),
            sort,
            top: Top::of_len(len, |&(rank, _)| rank),
            passing: None,
            matched: 0,
        })
    }

    /// Of equal rows, the one with the lowest `order` comes first, whenever it is offered.
    pub fn offer(&mut self, row: Row, order: u64) {
        let passes = |(column, condition): &(&Column<Row>, Condition)| {
            condition.holds((column.get)(&row).spelling().as_deref(), None)
        };
        if self.tests.iter().all(passes) {
            self.matched += 1;
            let value = self.sort.map_or(0, |column| (column.get)(&row).rank());
            match &mut self.passing {
                Some(rows) => rows.push(row),
                None => self.top.record((u128::from(value) << 64 | u128::from(!order), row)),
            }
        }
    }

    /// Has every row come out of [`take_passing`](Self::take_passing), in the order of the offers.
    pub fn pass_all(&mut self) {
        self.passing = Some(Vec::new());
    }

    pub fn take_passing(&mut self) -> Vec<Row> {
        self.passing.as_mut().map(std::mem::take).unwrap_or_default()
    }

    pub fn finish(self) -> Vec<Row> {
        self.passing.unwrap_or_else(|| self.top.finish().into_iter().map(|(_, row)| row).collect())
    }
}

pub fn sort_keys<Row>(columns: &[Column<Row>]) -> Vec<&'static str> {
    let numeric =
        columns.iter().filter(|column| column.unit.is_numeric()).map(|column| column.name);
    ["time", "duration", TRACE_ORDER].into_iter().chain(numeric).collect()
}
