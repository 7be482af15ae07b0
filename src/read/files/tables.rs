//! Reads inputs as a table of runs, turns or calls.

use std::io;

use super::destination::Destination;
use super::row_listers::{CallLister, RowLister, RunLister, TurnLister};
use super::{Reader, Reading};
use crate::error::{Error, Result};
use crate::query::report::table::{Body, TRACE_ORDER};
use crate::query::report::{Datum, RowSelection, Rows, Table};
use crate::scan::input::Input;
use crate::table::secrets::Secrets;
use crate::table::{Events, Prepare, Wanted};

/// Hands on the rows of a lister after each batch.
struct Draining<'a> {
    lister: &'a mut dyn RowLister,
    take: &'a mut dyn FnMut(Body) -> Result<()>,
}

impl Destination for Draining<'_> {
    fn wanted(&self) -> Wanted {
        self.lister.wanted()
    }

    fn prepare(&self) -> Option<Prepare> {
        self.lister.prepare()
    }

    fn record(&mut self, events: Events<'_>) -> Result<()> {
        self.lister.record(events)?;
        (self.take)(self.lister.take_passing())
    }
}

impl Reader {
    /// Lists rows of `inputs`. Where the filter tests a key that is also a column of runs or turns, it
    /// tests the column. With a test of calls, it lists the runs or turns that have such a call.
    pub fn list_rows<'a>(
        &self,
        inputs: impl IntoIterator<Item = Input<'a>>,
        table: Table,
        selection: &RowSelection,
    ) -> Result<(Rows, Reading)> {
        let (reader, mut lister) = self.lister(table, selection)?;
        let mut outcome = reader.read(inputs, &mut *lister)?;
        let (body, matched) = lister.finish(&mut outcome.reading.caveats);
        let rows = Rows {
            matched,
            filters: outcome.reading.invocation.filters(),
            ..rows_of(body, selection)
        };
        outcome.why_empty.map_or(Ok((rows, outcome.reading)), Err)
    }

    /// Calls `on_row` with the same rows, as a value for each of the selection's
    /// [columns](RowSelection::columns), until it fails. [All rows](RowSelection::all) come as soon as each is
    /// whole, and are not kept. The rows of logs are whole only when all inputs have been read.
    ///
    /// ```
    /// use agenttrace::{Datum, Input, Reader, RowSelection, Table};
    ///
    /// let (selection, mut calls) = (RowSelection::all(), 0);
    /// let column = selection.columns(Table::Runs).iter().position(|(name, _)| *name == "calls").unwrap();
    /// Reader::new().for_each_row([Input::path("examples/spans.jsonl")], Table::Runs, &selection, |row| {
    ///     if let Datum::Number(count) = row[column] {
    ///         calls += count;
    ///     }
    ///     Ok(())
    /// })?;
    /// assert_eq!(calls, 48);
    /// # Ok::<(), agenttrace::Error>(())
    /// ```
    pub fn for_each_row<'a>(
        &self,
        inputs: impl IntoIterator<Item = Input<'a>>,
        table: Table,
        selection: &RowSelection,
        mut on_row: impl FnMut(&[Datum<'_>]) -> io::Result<()>,
    ) -> Result<Reading> {
        let (reader, mut lister) = self.lister(table, selection)?;
        if selection.sort == TRACE_ORDER && selection.len == usize::MAX {
            lister.pass_all();
        }
        let mut take = |body| {
            rows_of(body, selection).iter().try_for_each(|row| on_row(&row)).map_err(Error::writing)
        };
        let mut outcome =
            reader.read(inputs, &mut Draining { lister: &mut *lister, take: &mut take })?;
        take(lister.finish(&mut outcome.reading.caveats).0)?;
        outcome.why_empty.map_or(Ok(outcome.reading), Err)
    }

    /// Returns a lister, and a reader without the tests that the lister makes itself.
    fn lister(&self, table: Table, selection: &RowSelection) -> Result<(Self, Box<dyn RowLister>)> {
        let mut reader = self.clone();
        let lister: Box<dyn RowLister> = match table {
            Table::Runs => Box::new(RunLister::new(&mut reader.filter, selection)?),
            Table::Turns => Box::new(TurnLister::new(&mut reader.filter, selection)?),
            Table::Calls => Box::new(CallLister::new(&reader.filter, selection)?),
        };
        Ok((reader, lister))
    }
}

fn rows_of(body: Body, selection: &RowSelection) -> Rows {
    Rows {
        matched: 0,
        filters: Vec::new(),
        body,
        secrets: Secrets::shown_if(selection.shows_secrets),
        by: selection.by.clone(),
    }
}
