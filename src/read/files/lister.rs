//! The destination that keeps the highest single calls.

use std::sync::Arc;

use super::destination::Destination;
use crate::error::{Place, Result};
use crate::query::fold::{Position, Top, keep_highest};
use crate::query::report::{ListedCall, Listing, Selection};
use crate::table::filter::Filter;
use crate::table::secrets::Secrets;
use crate::table::{Batch, Events, Prepare, Row, Wanted};

pub struct Lister<'a> {
    filter: &'a Filter,
    selection: Selection,
    calls: Top<ListedCall>,
    matched: u64,
}

/// How many of some rows the filter kept, and those that may be among the highest.
struct Candidates(u64, Vec<Row>);

impl Candidates {
    fn of(
        filter: &Filter,
        Selection { order, len, .. }: Selection,
        batch: &Batch,
        rows: &[Row],
    ) -> Self {
        let kept = filter.kept_rows(batch, rows);
        let mut highest = (0..kept.len()).collect();
        keep_highest(&mut highest, len, |row| order.rank(batch, &kept[row]));
        Self(kept.len() as u64, highest.into_iter().map(|row| kept[row]).collect())
    }
}

impl<'a> Lister<'a> {
    pub fn new(filter: &'a Filter, selection: Selection) -> Self {
        Self { filter, selection, calls: Top::of_len(selection.len, |call| call.rank), matched: 0 }
    }

    pub fn finish(self) -> Listing {
        Listing::new(
            self.calls.finish(),
            self.matched,
            Secrets::shown_if(self.selection.shows_secrets),
        )
    }
}

impl Destination for Lister<'_> {
    fn wanted(&self) -> Wanted {
        self.filter.add_wants(Wanted {
            arguments: true,
            turns: true,
            ..Wanted::whole_events().with_runs()
        })
    }

    fn prepare(&self) -> Option<Prepare> {
        let (filter, selection) = (self.filter.clone(), self.selection);
        Some(Arc::new(move |batch, rows| Box::new(Candidates::of(&filter, selection, batch, rows))))
    }

    fn record(&mut self, Events { batch, rows, prepared, locate }: Events<'_>) -> Result<()> {
        let Candidates(matched, rows) = match prepared {
            Some(prepared) => *prepared.downcast().expect("`prepare` made it"),
            None => Candidates::of(self.filter, self.selection, batch, rows),
        };
        self.matched += matched;
        for row in &rows {
            let rank = self.selection.order.rank(batch, row);
            if self.calls.admits(rank) {
                let Place { line, byte } = locate(row.mark);
                let position = Position { file: batch.heading.file.clone(), line, byte };
                self.calls.record(ListedCall::new(batch, row, rank, position));
            }
        }
        Ok(())
    }
}
