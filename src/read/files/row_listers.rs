//! The destinations that list runs, turns and calls as tables.
//!
//! A filter's tests of time and of scope choose what counts, as they do for a report. Its tests of calls
//! only choose which rows are listed: those that have such a call, with all their figures.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;

use super::destination::Destination;
use crate::error::{Place, Result};
use crate::query::fold::{
    Grouping, OWNER_OF_RUNS, OWNER_OF_TURNS, OpenRuns, Piece, Pieces, Position, RunSum,
};
use crate::query::report::RowSelection;
use crate::query::report::table::calls::{self, CallRow, Owner};
use crate::query::report::table::runs::{self, RunRow};
use crate::query::report::table::turns::{self, TurnRow};
use crate::query::report::table::{Body, Chooser};
use crate::table::filter::Filter;
use crate::table::prices::{Pricer, Prices};
use crate::table::{Batch, Events, Prepare, Row, Status, Subject, Wanted};

const TOKENS_IN_NO_TURN: &str =
    "some tokens are stated only as a total, and so are in no turn; their runs have them";

pub trait RowLister: Destination {
    /// Has the rows come out of `take_passing` as soon as each is whole, unsorted.
    fn pass_all(&mut self);

    fn take_passing(&mut self) -> Body;

    /// Returns the rows that are left, and how many matched in all.
    fn finish(self: Box<Self>, caveats: &mut Vec<String>) -> (Body, u64);
}

/// A filter without the tests that a table makes on its own columns.
struct Choice {
    filter: Filter,
    of_scopes: Filter,
    prices: Prices,
    by: Option<Grouping>,
}

pub struct RunLister {
    choice: Arc<Choice>,
    open: OpenRuns,
    /// Where every row is wanted as it comes, these runs have ended, and wait for one that began before them.
    ended: Option<BTreeMap<(u64, u64), RunRow>>,
    offers: u64,
    chooser: Chooser<RunRow>,
}

pub struct TurnLister {
    choice: Choice,
    status: Option<Status>,
    /// The turns to come that have a call which the filter keeps.
    with_kept_call: HashSet<u64>,
    /// Whether some tokens were stated only for many turns together.
    has_totals: bool,
    chooser: Chooser<TurnRow>,
}

impl Choice {
    fn new(filter: &Filter, selection: &RowSelection) -> Self {
        Self {
            filter: filter.clone(),
            of_scopes: filter.without_tests_of_calls(),
            prices: selection.prices.clone().unwrap_or_default(),
            by: selection.by.clone(),
        }
    }

    fn wanted(&self) -> Wanted {
        let wanted = self.filter.add_wants(Wanted {
            turns: true,
            hints: false,
            ..Wanted::whole_events().with_runs()
        });
        self.by
            .iter()
            .flat_map(|by| by.keys.iter())
            .fold(wanted, |wanted, key| key.add_wants(wanted))
    }

    fn keys(&self, subject: Subject<'_>, batch: &Batch) -> Box<str> {
        self.by.as_ref().map(|by| by.name_of(subject, batch).into()).unwrap_or_default()
    }

    fn calls(&self, batch: &Batch, rows: &[Row]) -> Vec<CallRow> {
        let (mut pricer, mut owners) =
            (Pricer::new(&self.prices, batch), vec![None; batch.scopes.len() + 1]);
        let call = |row: &Row| {
            let owner =
                owners[row.scope.slot()].get_or_insert_with(|| Owner::of(batch, row)).clone();
            CallRow::new(
                batch,
                row,
                owner,
                self.keys(Subject::of_call(batch, row), batch),
                &mut pricer,
            )
        };
        self.filter.kept_rows(batch, rows).iter().map(call).collect()
    }

    fn pieces(&self, batch: &Batch, rows: &[Row]) -> Vec<Piece> {
        let (mut pieces, mut counts) = (
            Pieces::new(batch, self.by.as_ref(), &self.prices).listed(),
            self.of_scopes.test(batch),
        );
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

impl RunLister {
    /// Takes the tests on the table's columns out of `filter`.
    pub fn new(filter: &mut Filter, selection: &RowSelection) -> Result<Self> {
        let chooser = Chooser::new(runs::COLUMNS, filter, &selection.sort, selection.len)?;
        let choice = Choice::new(filter, selection).into();
        Ok(Self { choice, open: OpenRuns::default(), ended: None, offers: 0, chooser })
    }

    fn offer(&mut self, run: RunSum) {
        let row = RunRow::new(run);
        let order = row.order();
        match &mut self.ended {
            Some(ended) => {
                self.offers += 1;
                ended.insert((order, self.offers), row);
            }
            None => self.chooser.offer(row, order),
        }
    }

    /// Passes on the runs that have ended, and that began before all that are still open.
    fn release(&mut self) {
        let Some(ended) = &mut self.ended else { return };
        let open = self.open.iter().filter_map(|run| run.particulars.as_ref());
        let first_open = open.map(|particulars| particulars.order()).min();
        while let Some(first) =
            ended.first_entry().filter(|first| first_open.is_none_or(|open| first.key().0 < open))
        {
            let ((order, _), row) = first.remove_entry();
            self.chooser.offer(row, order);
        }
    }
}

impl RowLister for RunLister {
    fn pass_all(&mut self) {
        self.ended = Some(BTreeMap::new());
        self.chooser.pass_all();
    }

    fn take_passing(&mut self) -> Body {
        Body::Runs(self.chooser.take_passing())
    }

    fn finish(mut self: Box<Self>, _: &mut Vec<String>) -> (Body, u64) {
        for run in std::mem::take(&mut self.open).close() {
            self.offer(run);
        }
        self.release();
        let matched = self.chooser.matched;
        (Body::Runs(self.chooser.finish()), matched)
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
        let (file_number, is_log) = (batch.heading.file_number, batch.has_runs());
        for mut piece in pieces {
            // The place of one of our own events takes work to find, and only a run's first is needed.
            let first_mark = piece.first_mark.filter(|_| is_log || !self.open.has(&piece));
            if let Some(particulars) = &mut piece.sum.particulars {
                particulars.file_number = file_number;
                if let Some(mark) = first_mark {
                    particulars.begin_at(Position::of(&batch.heading.file, locate(mark)));
                }
            }
            self.open.add(piece);
        }
        for key in &batch.ended_runs {
            if let Some(run) = self.open.end(key) {
                self.offer(run);
            }
        }
        if !batch.ended_runs.is_empty() {
            self.release();
        }
        Ok(())
    }
}

impl TurnLister {
    /// Takes the tests on the table's columns out of `filter`, that of the status too.
    pub fn new(filter: &mut Filter, selection: &RowSelection) -> Result<Self> {
        let chooser = Chooser::new(turns::COLUMNS, filter, &selection.sort, selection.len)?;
        let status = filter.take_status();
        Ok(Self {
            choice: Choice::new(filter, selection),
            status,
            with_kept_call: HashSet::default(),
            has_totals: false,
            chooser,
        })
    }
}

impl RowLister for TurnLister {
    fn pass_all(&mut self) {
        self.chooser.pass_all();
    }

    fn take_passing(&mut self) -> Body {
        Body::Turns(self.chooser.take_passing())
    }

    fn finish(self: Box<Self>, caveats: &mut Vec<String>) -> (Body, u64) {
        caveats.extend(self.has_totals.then(|| TOKENS_IN_NO_TURN.to_owned()));
        let matched = self.chooser.matched;
        (Body::Turns(self.chooser.finish()), matched)
    }
}

impl Destination for TurnLister {
    fn wanted(&self) -> Wanted {
        self.choice.wanted()
    }

    fn record(&mut self, Events { batch, rows, .. }: Events<'_>) -> Result<()> {
        let Choice { filter, of_scopes, prices, .. } = &self.choice;
        if filter.picks_calls() {
            self.with_kept_call.extend(
                filter.kept_rows(batch, rows).iter().filter_map(|row| batch.links(row).turn),
            );
        }
        let (file_number, mut counts) = (batch.heading.file_number, of_scopes.test(batch));
        let mut pricer = Pricer::new(prices, batch);
        for turn in &batch.turns {
            let is_picked = !filter.picks_calls()
                || self.with_kept_call.remove(&turn.key)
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
            let row =
                TurnRow::new(batch, turn, self.choice.keys(turn.subject(), batch), &mut pricer);
            let order = row.position.order(file_number);
            self.chooser.offer(row, order);
        }
        Ok(())
    }
}

pub struct CallLister {
    choice: Arc<Choice>,
    chooser: Chooser<CallRow>,
}

impl CallLister {
    /// Every test of the filter is one of calls already, so none is left for the columns.
    pub fn new(filter: &Filter, selection: &RowSelection) -> Result<Self> {
        let chooser =
            Chooser::new(calls::COLUMNS, &mut Filter::default(), &selection.sort, selection.len)?;
        Ok(Self { choice: Choice::new(filter, selection).into(), chooser })
    }
}

impl RowLister for CallLister {
    fn pass_all(&mut self) {
        self.chooser.pass_all();
    }

    fn take_passing(&mut self) -> Body {
        Body::Calls(self.chooser.take_passing())
    }

    fn finish(self: Box<Self>, _: &mut Vec<String>) -> (Body, u64) {
        let matched = self.chooser.matched;
        (Body::Calls(self.chooser.finish()), matched)
    }
}

impl Destination for CallLister {
    fn wanted(&self) -> Wanted {
        Wanted { hints: true, arguments: true, ..self.choice.wanted() }
    }

    fn prepare(&self) -> Option<Prepare> {
        let choice = self.choice.clone();
        Some(Arc::new(move |batch, rows| Box::new(choice.calls(batch, rows))))
    }

    fn record(&mut self, Events { batch, rows, prepared, locate }: Events<'_>) -> Result<()> {
        let calls: Vec<CallRow> = match prepared {
            Some(prepared) => *prepared.downcast().expect("`prepare` made it"),
            None => self.choice.calls(batch, rows),
        };
        for mut call in calls {
            Place { line: call.position.line, byte: call.position.byte } = locate(call.mark());
            self.chooser.offer(call, self.chooser.matched);
        }
        Ok(())
    }
}
