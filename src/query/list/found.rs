//! What one batch has for a list, worked out on any thread.

use super::plan::{self, Plan};
use crate::table::filter::Sieve;
use crate::table::prices::PricedBatch;
use crate::table::{AnyRow, Batch, Piece, Pieces, Row, Subject, Table};

#[derive(Default)]
pub struct Found {
    /// The calls that may be listed, each with its mark, and how many more the filter has kept.
    pub calls: Vec<(plan::Row, u64)>,
    pub passed_over: u64,
    /// For a list of turns, those that made a call which the filter keeps.
    pub turns_of_calls: Vec<u64>,
    pub pieces: Vec<Piece>,
}

impl Found {
    pub fn new(plan: &Plan, batch: &Batch, rows: &[Row]) -> Self {
        let batch = &PricedBatch::new(&plan.filter.prices, batch);
        let picked = || {
            plan.of_calls.as_ref().map(|it| Sieve::new(it, batch).calls(rows)).unwrap_or_default()
        };
        match plan.table {
            Table::Calls => {
                Self::of_calls(plan, batch, &Sieve::new(&plan.filter, batch).calls(rows))
            }
            Table::Turns => {
                let turns_of_calls =
                    picked().iter().filter_map(|row| batch.links(row).turn).collect();
                Self { turns_of_calls, ..Self::default() }
            }
            Table::Runs => Self { pieces: pieces(plan, batch, rows, &picked()), ..Self::default() },
        }
    }

    fn of_calls(plan: &Plan, batch: &PricedBatch<'_>, kept: &[Row]) -> Self {
        let (mut first, len) = (Vec::from_iter(0..kept.len()), plan.selection.len);
        if plan.sort.is_none() {
            first.truncate(len);
        } else if let Some(column) = plan.sort_column().filter(|_| len < kept.len()) {
            let data: Vec<_> =
                kept.iter().map(|row| column.get(AnyRow::Call(batch, row))).collect();
            first.select_nth_unstable_by(len, |&left, &right| {
                data[left].list_order(&data[right]).then(left.cmp(&right))
            });
            first.truncate(len);
            first.sort_unstable();
        }
        let call = |row: &Row| {
            (
                plan.row(
                    AnyRow::Call(batch, row),
                    &plan.keys_of(Subject::of_call(batch, row), batch),
                ),
                row.mark,
            )
        };
        let mut calls: Vec<_> = first.into_iter().map(|index| call(&kept[index])).collect();
        if plan.is_whole() {
            plan.hide(calls.iter_mut().map(|(row, _)| row));
        }
        Self { passed_over: (kept.len() - calls.len()) as u64, calls, ..Self::default() }
    }
}

fn pieces(plan: &Plan, batch: &PricedBatch<'_>, rows: &[Row], picked: &[Row]) -> Vec<Piece> {
    let mut pieces = Pieces::listed(batch, plan.keys.as_ref());
    let (mut counts, causes) = (Sieve::new(&plan.counts, batch), Sieve::new(&plan.filter, batch));
    counts.add_to(&mut pieces, rows);
    picked.iter().for_each(|row| pieces.pick(Table::Calls, Subject::of_call(batch, row)));
    // A turn or a run that failed for the cause is as good as a call that did.
    for subject in batch.others().filter(|&subject| causes.has_cause(subject)) {
        pieces.pick(Table::Calls, subject);
    }
    if plan.filter.on_columns_of(Table::Turns).next().is_some() {
        let passes = |turn: &&_| plan.passes(Table::Turns, AnyRow::Turn(batch, turn));
        for turn in batch
            .turns
            .iter()
            .filter(passes)
            .filter(|it| !it.is_total && counts.keeps(it.subject()))
        {
            pieces.pick(Table::Turns, turn.subject());
        }
    }
    pieces.finish()
}
