//! The destinations that list runs and turns.
//!
//! A filter's tests of time and of scope choose what counts, as they do for a report. Its tests of calls
//! only choose which rows are listed: those that have such a call, with all their figures.

use std::sync::Arc;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::destination::Destination;
use crate::error::Result;
use crate::filter::Filter;
use crate::fold::{OWNER_OF_RUNS, OWNER_OF_TURNS, OpenRuns, Piece, Pieces, Position, RunSum};
use crate::model::{Batch, Events, Prepare, Row, Status, Wanted};
use crate::prices::{Pricer, Prices};
use crate::report::RowSelection;
use crate::report::table::runs::{self, RunRow};
use crate::report::table::turns::{self, TurnRow};
use crate::report::table::{Body, Chooser};

/// A filter without the tests that a table makes on its own columns.
struct Choice {
    filter: Filter,
    of_scopes: Filter,
    prices: Prices,
}

/// Numbers the files in the order in which they come.
#[derive(Default)]
struct FileNumbers(IndexSet<Arc<str>, RandomState>);

pub struct RunLister {
    choice: Arc<Choice>,
    files: FileNumbers,
    open: OpenRuns,
    chooser: Chooser<RunRow>,
}

pub struct TurnLister {
    choice: Choice,
    status: Option<Status>,
    files: FileNumbers,
    /// The turns to come that have a call which the filter keeps.
    with_kept_call: HashSet<u32>,
    /// Whether some tokens were stated only for many turns together.
    pub has_totals: bool,
    chooser: Chooser<TurnRow>,
}

impl Choice {
    fn new(filter: &Filter, selection: &RowSelection) -> Self {
        Self {
            filter: filter.clone(),
            of_scopes: filter.without_tests_of_calls(),
            prices: selection.prices.clone().unwrap_or_default(),
        }
    }

    fn wanted(&self) -> Wanted {
        self.filter.add_wants(Wanted {
            turns: true,
            hints: false,
            ..Wanted::whole_events().with_runs()
        })
    }

    fn pieces(&self, batch: &Batch, rows: &[Row]) -> Vec<Piece> {
        let (mut pieces, mut counts) =
            (Pieces::new(batch, None, &self.prices).listed(), self.of_scopes.test(batch));
        let picks_calls = self.filter.picks_calls();
        for note in &batch.notes {
            let has_cause = || {
                batch
                    .texts
                    .get(note.error)
                    .is_some_and(|error| self.filter.names_cause(OWNER_OF_RUNS, error))
            };
            pieces.add_note(note, counts(note.subject()) && (!picks_calls || has_cause()));
        }
        let kept = self.filter.kept_rows(batch, rows);
        let mut kept = kept.iter().peekable();
        for row in self.of_scopes.kept_rows(batch, rows).iter() {
            pieces.add_call(row, kept.next_if(|kept| kept.mark == row.mark).is_some());
        }
        for turn in batch.turns.iter().filter(|turn| counts(turn.subject())) {
            pieces.add_turn(turn, !picks_calls);
        }
        pieces.finish()
    }
}

impl FileNumbers {
    fn of(&mut self, batch: &Batch) -> u32 {
        self.0.insert_full(batch.heading.file.clone()).0 as u32
    }
}

impl RunLister {
    /// Takes the tests on the table's columns out of `filter`.
    pub fn new(filter: &mut Filter, selection: &RowSelection) -> Result<Self> {
        let chooser = Chooser::new(runs::COLUMNS, filter, &selection.sort, selection.len)?;
        let choice = Choice::new(filter, selection).into();
        Ok(Self { choice, files: FileNumbers::default(), open: OpenRuns::default(), chooser })
    }

    /// Returns the rows, and how many matched.
    pub fn finish(mut self) -> (Body, u64) {
        for run in std::mem::take(&mut self.open).close() {
            self.offer(run);
        }
        let matched = self.chooser.matched;
        (Body::Runs(self.chooser.finish()), matched)
    }

    fn offer(&mut self, run: RunSum) {
        let row = RunRow::new(run);
        let order = row.order();
        self.chooser.offer(row, order);
    }
}

impl Destination for RunLister {
    fn wanted(&self) -> Wanted {
        Wanted { titles: true, ..self.choice.wanted() }.with_parts(["task"])
    }

    fn prepare(&self) -> Option<Prepare> {
        let choice = self.choice.clone();
        Some(Arc::new(move |batch, rows| Box::new(choice.pieces(batch, rows))))
    }

    fn record(&mut self, Events { batch, rows, prepared, locate }: Events<'_>) -> Result<()> {
        let pieces: Vec<Piece> = match prepared {
            Some(prepared) => *prepared.downcast().expect("`prepare` made it"),
            None => self.choice.pieces(batch, rows),
        };
        let (file_number, is_log) = (self.files.of(batch), batch.has_runs());
        for mut piece in pieces {
            // The place of one of our own events takes work to find, and only a run's first is needed.
            let first_mark = piece.first_mark.filter(|_| is_log || !self.open.has(&piece));
            if let Some(particulars) = &mut piece.sum.particulars {
                particulars.file_number = file_number;
                if let Some(mark) = first_mark {
                    particulars.begin_at(Position::of(&batch.heading.file, locate(mark)));
                }
            }
            if let Some(run) = self.open.add(piece) {
                self.offer(run);
            }
        }
        Ok(())
    }
}

impl TurnLister {
    /// Takes the tests on the table's columns out of `filter`, that of the status too.
    pub fn new(filter: &mut Filter, selection: &RowSelection) -> Result<Self> {
        let chooser = Chooser::new(turns::COLUMNS, filter, &selection.sort, selection.len)?;
        let status = filter.take_status();
        let (files, with_kept_call) = Default::default();
        Ok(Self {
            choice: Choice::new(filter, selection),
            status,
            files,
            with_kept_call,
            has_totals: false,
            chooser,
        })
    }

    /// Returns the rows, and how many matched.
    pub fn finish(self) -> (Body, u64) {
        let matched = self.chooser.matched;
        (Body::Turns(self.chooser.finish()), matched)
    }
}

impl Destination for TurnLister {
    fn wanted(&self) -> Wanted {
        self.choice.wanted()
    }

    fn record(&mut self, Events { batch, rows, .. }: Events<'_>) -> Result<()> {
        let Choice { filter, of_scopes, prices } = &self.choice;
        if filter.picks_calls() {
            self.with_kept_call.extend(
                filter.kept_rows(batch, rows).iter().filter_map(|row| batch.links(row).turn),
            );
        }
        let (file_number, mut counts) = (self.files.of(batch), of_scopes.test(batch));
        let mut pricer = Pricer::new(prices, batch);
        for turn in &batch.turns {
            let is_picked = !filter.picks_calls()
                || self.with_kept_call.remove(&turn.number)
                || turn
                    .error
                    .is_some_and(|error| filter.names_cause(OWNER_OF_TURNS, &batch.texts[error]));
            let status = if turn.error.is_some() { Status::Error } else { Status::Ok };
            if !is_picked
                || self.status.is_some_and(|wanted| wanted != status)
                || !counts(turn.subject())
            {
                continue;
            } else if turn.is_total {
                self.has_totals = true;
                continue;
            }
            let row = TurnRow::new(batch, turn, &mut pricer);
            let order = row.position.order(file_number);
            self.chooser.offer(row, order);
        }
        Ok(())
    }
}
