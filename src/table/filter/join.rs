//! Gives a row the columns of its turn and of its run. Those are whole only after their calls have gone
//! by, so a join looks through all the ledger's rows before any of them reaches a sink.

use std::collections::BTreeMap;

use super::{Filter, Sieve};
use crate::table::cause::{CauseId, OWNER_OF_RUNS, OWNER_OF_TURNS, Reason};
use crate::table::joined::{ColumnName, RowKey};
use crate::table::prices::PricedBatch;
use crate::table::{AnyRow, Batch, Joined, OpenRuns, Pieces, Table, Wanted, packed};

pub struct Join {
    /// The tests that decide what counts towards a run, as they do in a list of runs.
    counts: Filter,
    /// Each of the filter's causes, with the table in which it has been found.
    causes: BTreeMap<CauseId, Table>,
    open: OpenRuns,
    joined: Joined,
}

impl Join {
    /// Most readings need none.
    pub fn new(filter: &Filter, wanted: &Wanted) -> Option<Self> {
        let columns = wanted.joined.clone();
        (!columns.is_empty() || filter.has_causes()).then(|| Self {
            counts: filter.narrowed_to(|key| key.table().is_none() && !key.picks_calls()),
            causes: filter.causes.iter().map(|&id| (id, Table::Calls)).collect(),
            joined: Joined { columns, ..Joined::default() },
            open: OpenRuns::default(),
        })
    }

    pub fn record(&mut self, batch: &Batch) {
        let counts = self.counts.clone();
        let batch = &PricedBatch::new(&counts.prices, batch);
        for turn in &batch.turns {
            let key = (batch.run_key(turn.scope), Some(turn.key));
            self.add(key, AnyRow::Turn(batch, turn));
            self.note_cause(key, OWNER_OF_TURNS, turn.error.map(|error| &batch.texts[error]));
        }
        for note in &batch.notes {
            let key = (batch.run_key(note.scope), None);
            self.note_cause(key, OWNER_OF_RUNS, batch.texts.get(note.error));
        }
        if self.joined.columns.iter().any(|&(table, _)| table == Table::Runs) {
            let mut pieces = Pieces::listed(batch, None);
            Sieve::new(&counts, batch).add_to(&mut pieces, &batch.rows);
            for piece in pieces.finish() {
                self.open.add_listed(piece, batch, |mark| batch.places[mark as usize]);
            }
            for key in &batch.ended_runs {
                if let Some(run) = self.open.end(key) {
                    self.add((*key, None), AnyRow::Run(&run));
                }
            }
        }
    }

    pub fn finish(mut self) -> Joined {
        for (key, run) in std::mem::take(&mut self.open).in_order() {
            self.add((key, None), AnyRow::Run(&run));
        }
        let table_of_causes = self.causes.into_values().min().unwrap_or_default();
        Joined { table_of_causes, ..self.joined }
    }

    fn add(&mut self, key: RowKey, row: AnyRow<'_, '_>) {
        let value = |&(table, name): &ColumnName| table.column(name)?.spelling(row);
        let values: Vec<_> = self.joined.columns.iter().map(value).collect();
        if values.iter().any(Option::is_some) {
            self.joined.values.insert(key, packed::all(values.iter().map(Option::as_deref)).into());
        }
    }

    fn note_cause(&mut self, key: RowKey, owner: &str, error: Option<&str>) {
        let Some(error) = error.filter(|_| !self.causes.is_empty()) else { return };
        if let Some(table) = self.causes.get_mut(&Reason::of(owner, Some(error), None).id) {
            *table = if key.1.is_some() { Table::Turns } else { Table::Runs };
            self.joined.with_cause.insert(key);
        }
    }
}
