//! The sink that lists calls, turns or runs.
//!
//! A filter's tests of time, of scope and of the tables above choose what counts, as they do for a report. Its
//! tests of the tables below only choose which rows are listed: those that have such a row, with all their figures.

mod found;
mod kept;
mod plan;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use found::Found;
pub use kept::{List, Listed, figure_in};
pub use plan::{Plan, Row, RowSelection};

use crate::error::{Error, ErrorKind, Result};
use crate::table::filter::Sieve;
use crate::table::prices::PricedBatch;
use crate::table::secrets::Secrets;
use crate::table::{
    AnyRow, Batch, Datum, Events, OpenRuns, Position, Prepare, RunSum, RunText, Sink, Table, Wanted,
};

const TOKENS_IN_NO_TURN: &str =
    "some tokens are stated only as a total, and so are in no turn; their runs have them";

const WHICH_HAVE_RECORDS: &str = "only an evaluation's run can be, as in a chat, a trajectory or a sample of Inspect; \
    sessions, traces and archives have none, and events or show --full write their calls";

pub struct Lister<'a> {
    plan: Arc<Plan>,
    /// It gets each row with its secrets hidden: as it comes if the list is whole, and otherwise at the end.
    take: &'a mut dyn FnMut(Row) -> Result<()>,
    /// Each row has a number by which equal rows are in the order of the trace. There are up to twice as many
    /// as are kept, so that sorting is rare.
    rows: Vec<(Row, u64)>,
    /// What the last row had to sort by when rows were last dropped. No row behind that can be listed.
    floor: Option<(Datum<'static>, u64)>,
    matched: u64,
    /// The turns to come that have a call which the filter keeps.
    with_kept_call: HashSet<u64>,
    /// Whether some tokens were stated only for many turns together.
    has_totals: bool,
    /// Where records are wanted, this is the first run that is not one.
    without_record: Option<String>,
    open: OpenRuns,
    /// In a whole list, these runs have ended, and wait for one that began before them.
    ended: BTreeMap<(u64, u64), Row>,
}

impl<'a> Lister<'a> {
    pub fn new(plan: Plan, take: &'a mut dyn FnMut(Row) -> Result<()>) -> Self {
        Self {
            plan: plan.into(),
            take,
            rows: Vec::new(),
            floor: None,
            matched: 0,
            with_kept_call: HashSet::default(),
            has_totals: false,
            without_record: None,
            open: OpenRuns::default(),
            ended: BTreeMap::new(),
        }
    }

    /// Hands on the rows that are left, and returns how many matched in all.
    pub fn finish(mut self, caveats: &mut Vec<String>) -> Result<u64> {
        for run in std::mem::take(&mut self.open).close() {
            self.add_run(&run);
        }
        if let Some(run) = &self.without_record {
            let run = Secrets::Masked.text(run);
            let message = format!(
                "the run {run:?} is not one record of its input, so it cannot be written as it was"
            );
            return Err(Error::new(ErrorKind::Unsupported, message)
                .with_hint(WHICH_HAVE_RECORDS.to_owned()));
        }
        self.release_runs();
        if !self.plan.is_whole() {
            self.sort();
        }
        self.hand_on(true)?;
        caveats.extend(self.has_totals.then(|| TOKENS_IN_NO_TURN.to_owned()));
        Ok(self.matched)
    }

    fn hand_on(&mut self, needs_hiding: bool) -> Result<()> {
        if needs_hiding {
            self.plan.hide(self.rows.iter_mut().map(|(row, _)| row));
        }
        self.rows.drain(..).try_for_each(|(row, _)| (self.take)(row))
    }

    /// Lets a caller skip making a row that would be dropped.
    fn admits(&self, sorted_by: Option<&Datum<'_>>, number: u64) -> bool {
        let sorted_by = sorted_by.or(self.plan.sort.is_none().then_some(&Datum::Unknown));
        self.floor.as_ref().zip(sorted_by).is_none_or(|((floor, last), sorted_by)| {
            sorted_by.list_order(floor).then(number.cmp(last)).is_lt()
        })
    }

    fn add(&mut self, row: Row, number: u64) {
        self.rows.push((row, number));
        if self.rows.len() / 2 > self.plan.selection.len {
            self.sort();
            self.floor =
                self.rows.last().map(|(row, number)| (self.plan.sorted_by(row).clone(), *number));
        }
    }

    fn sort(&mut self) {
        self.rows.sort_by(|(left, left_number), (right, right_number)| {
            self.plan
                .sorted_by(left)
                .list_order(self.plan.sorted_by(right))
                .then(left_number.cmp(right_number))
        });
        self.rows.truncate(self.plan.selection.len);
    }

    fn add_calls(&mut self, found: Found, Events { batch, locate, .. }: Events<'_>) {
        for (mut row, mark) in found.calls {
            if self.admits(Some(self.plan.sorted_by(&row)), self.matched) {
                Plan::place_call(&mut row, || Position::of(&batch.heading.file, locate(mark)));
                self.add(row, self.matched);
            }
            self.matched += 1;
        }
        self.matched += found.passed_over;
    }

    fn add_turns(&mut self, found: Found, batch: &Batch) {
        let plan = self.plan.clone();
        let batch = &PricedBatch::new(&plan.filter.prices, batch);
        let (mut counts, causes) =
            (Sieve::new(&plan.counts, batch), Sieve::new(&plan.filter, batch));
        self.with_kept_call.extend(found.turns_of_calls);
        for turn in &batch.turns {
            let (subject, row) = (turn.subject(), AnyRow::Turn(batch, turn));
            let is_picked = plan.of_calls.is_none()
                || self.with_kept_call.remove(&turn.key)
                || causes.has_cause(subject);
            if !is_picked || !counts.keeps(subject) || !plan.passes(Table::Turns, row) {
                continue;
            } else if turn.is_total {
                self.has_totals = true;
                continue;
            }
            self.matched += 1;
            let number =
                Position::of(&batch.heading.file, turn.place).order(batch.heading.file_number);
            if self.admits(plan.sorted_by_column(row).as_ref(), number) {
                self.add(plan.row(row, &plan.keys_of(subject, batch)), number);
            }
        }
    }

    fn add_runs(&mut self, found: Found, Events { batch, locate, .. }: Events<'_>) {
        for piece in found.pieces {
            self.open.add_listed(piece, batch, &mut *locate);
        }
        for key in &batch.ended_runs {
            if let Some(run) = self.open.end(key) {
                self.add_run(&run);
            }
        }
        if !batch.ended_runs.is_empty() {
            self.release_runs();
        }
    }

    fn add_run(&mut self, run: &RunSum) {
        let (plan, row) = (&self.plan, AnyRow::Run(run));
        let [has_call, has_turn] = run.has_picked;
        let is_picked = (has_call || plan.of_calls.is_none())
            && (has_turn || plan.filter.on_columns_of(Table::Turns).next().is_none());
        if !is_picked || !plan.passes(Table::Runs, row) {
            return;
        }
        self.matched += 1;
        if plan.is_of_records && run.record().is_none() {
            self.without_record
                .get_or_insert_with(|| run.text(RunText::Name).unwrap_or_default().to_owned());
        }
        if plan.is_whole() {
            self.ended.insert((run.order(), self.matched), plan.row(row, run.group()));
        } else if self.admits(plan.sorted_by_column(row).as_ref(), run.order()) {
            self.add(plan.row(row, run.group()), run.order());
        }
    }

    /// Lets go of the runs that have ended, and that began before all that are still open.
    fn release_runs(&mut self) {
        // A trace of which the filter has kept nothing may lie in files that a narrow question passes over, so
        // its root must have no say in the order.
        let may_be_listed =
            |run: &&RunSum| !self.ended.is_empty() && (run.is_kept || !run.has_ended);
        let first_open = self.open.iter().filter(may_be_listed).map(RunSum::order).min();
        while let Some(first) = self
            .ended
            .first_entry()
            .filter(|first| first_open.is_none_or(|open| first.key().0 < open))
        {
            self.rows.push((first.remove(), 0));
        }
    }
}

impl Sink for Lister<'_> {
    fn wanted(&self) -> Wanted {
        self.plan.wanted()
    }

    fn prepare(&self) -> Option<Prepare> {
        let plan = self.plan.clone();
        Some(Arc::new(move |batch, rows| Box::new(Found::new(&plan, batch, rows))))
    }

    fn record(&mut self, mut events: Events<'_>) -> Result<()> {
        let found = events.take_prepared(|batch, rows| Found::new(&self.plan, batch, rows));
        match self.plan.table {
            Table::Calls => self.add_calls(found, events),
            Table::Turns => self.add_turns(found, events.batch),
            Table::Runs => self.add_runs(found, events),
        }
        // The workers have hidden the secrets of calls.
        if self.plan.is_whole() { self.hand_on(self.plan.table != Table::Calls) } else { Ok(()) }
    }
}
