//! Joins a reader to each sink. Reading and querying meet nowhere else.

use std::io;

use crate::error::{Error, Result};
use crate::query::compare::Splitter;
use crate::query::fold::Fold;
use crate::query::list::{Lister, Plan, Row, RowSelection};
use crate::read::files::{Reader, Reading};
use crate::read::ledger::SecondLook;
use crate::scan::input::Input;
use crate::table::filter::{Rule, Sieve, Split};
use crate::table::prices::PricedBatch;
use crate::table::{Datum, Each, Event, Events, Table, Wanted};

impl Reader {
    /// Reads `inputs` into `fold`. Within one such reading, copies of a logged row count once, and a run is
    /// joined from all its files.
    pub fn fold<'a>(
        &self,
        inputs: impl IntoIterator<Item = Input<'a>>,
        fold: &mut Fold,
    ) -> Result<Reading> {
        self.fold_and_keep(inputs, fold).map(|(reading, _)| reading)
    }

    /// Also returns the sessions, if the fold wants their steps.
    pub(super) fn fold_and_keep<'a>(
        &self,
        inputs: impl IntoIterator<Item = Input<'a>>,
        fold: &mut Fold,
    ) -> Result<(Reading, Option<SecondLook>)> {
        self.prepare(fold, false);
        let is_summary = fold.detail.is_none();
        let word = |error: Error| if is_summary { error.in_contract_terms() } else { error };
        let outcome = self.read(inputs, fold).map_err(word)?;
        fold.coverage.merge(&outcome.outside_snapshots);
        fold.logged_keys.check()?;
        fold.why_empty = outcome.why_empty.map(word);
        Ok((outcome.reading, outcome.second_look))
    }

    /// Calls `on_event` with each event of `inputs`, in order, until it fails.
    pub fn for_each<'a>(
        &self,
        inputs: impl IntoIterator<Item = Input<'a>>,
        mut on_event: impl FnMut(&Event<'_>) -> io::Result<()>,
    ) -> Result<Reading> {
        let record = |Events { batch, rows, .. }: Events<'_>| {
            let rows =
                Sieve::new(&self.filter, &PricedBatch::new(&self.filter.prices, batch)).calls(rows);
            rows.iter().try_for_each(|row| on_event(&batch.event(row))).map_err(Error::writing)
        };
        let sink = &mut Each(self.filter.add_wants(Wanted::whole_events()), record);
        self.read(inputs, sink).map(|outcome| outcome.reading)
    }

    /// Calls `on_row` with each chosen row of a table, as a value for each of the selection's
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
        let plan = Plan::new(table, selection.clone(), &self.filter)?;
        let take = &mut |row: Row| on_row(&row).map_err(Error::writing);
        self.list(inputs.into_iter().collect(), plan, take).map(|(_, reading)| reading)
    }

    /// Returns how many rows matched in all.
    pub(super) fn list(
        &self,
        inputs: Vec<Input<'_>>,
        plan: Plan,
        take: &mut dyn FnMut(Row) -> Result<()>,
    ) -> Result<(u64, Reading)> {
        let mut lister = Lister::new(plan, take);
        let mut outcome = self.read(inputs, &mut lister)?;
        let matched = lister.finish(&mut outcome.reading.caveats)?;
        outcome.why_empty.map_or(Ok((matched, outcome.reading)), Err)
    }

    /// Reads `inputs` once, into the base fold and the new one. A side that gets nothing is an error.
    pub(super) fn fold_split(
        &self,
        inputs: Vec<Input<'_>>,
        split: &Split,
        folds: &mut [Fold; 2],
    ) -> Result<Reading> {
        const HINT: &str = "a report by the same key, or by day, lists what the input has; an archive keeps a \
                            field of your own only if --by named it";
        let picks_outcomes =
            matches!(&split.rule, Rule::By(filters, _) if filters[0].picks_outcomes());
        folds.iter_mut().for_each(|fold| self.prepare(fold, picks_outcomes));
        let mut splitter = Splitter::new(folds, &split.rule);
        let mut outcome = self.read(inputs, &mut splitter)?;
        outcome.reading.caveats.extend(splitter.caveats());
        outcome.why_empty.map_or(Ok(()), Err)?;
        for (fold, name) in folds.iter_mut().zip(&split.names) {
            if fold.total.calls == 0 && !fold.has_others() {
                let why: String =
                    outcome.reading.caveats.iter().map(|it| format!("; {it}")).collect();
                let message = format!("nothing is on the side {name:?} of the split{why}");
                return Err(Error::invalid(message).with_hint(HINT.to_owned()));
            }
            fold.coverage.merge(&outcome.outside_snapshots);
        }
        Ok(outcome.reading)
    }

    fn prepare(&self, fold: &mut Fold, picks_outcomes: bool) {
        fold.filter = self.filter.clone().into();
        if let Some(detail) = &mut fold.detail {
            detail.recipe.ignores_streaks = picks_outcomes || self.filter.picks_outcomes();
        }
    }
}
