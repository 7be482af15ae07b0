//! A filter at work on one batch.

use std::borrow::Cow;

use super::Filter;
use crate::table::prices::PricedBatch;
use crate::table::{Key, Memo, Pieces, Row, Subject, Table};

pub struct Sieve<'a> {
    filter: &'a Filter,
    batch: &'a PricedBatch<'a>,
    memo: Memo<'a, bool>,
}

impl<'a> Sieve<'a> {
    pub fn new(filter: &'a Filter, batch: &'a PricedBatch<'a>) -> Self {
        Self { filter, batch, memo: Memo::new(&filter.keys, &filter.zone) }
    }

    pub fn calls<'r>(&mut self, rows: &'r [Row]) -> Cow<'r, [Row]> {
        if self.filter.keeps_all() {
            return rows.into();
        }
        rows.iter().filter(|row| self.keeps(Subject::of_call(self.batch, row))).copied().collect()
    }

    /// Adds to the pieces of runs all that it keeps of the batch.
    pub fn add_to(&mut self, pieces: &mut Pieces<'_>, rows: &[Row]) {
        let batch = self.batch;
        batch.notes.iter().for_each(|note| pieces.add_note(note, self.keeps(note.subject())));
        self.calls(rows).iter().for_each(|row| pieces.add_call(row));
        batch.turns.iter().filter(|it| self.keeps(it.subject())).for_each(|it| pieces.add_turn(it));
    }

    /// What is no call passes the tests that only calls can take.
    pub fn keeps(&mut self, subject: Subject<'_>) -> bool {
        let (filter, batch) = (self.filter, self.batch);
        let passes = |values: &mut dyn Iterator<Item = Option<Cow<'_, str>>>| {
            let subtool = subject.call.and_then(|row| batch.labels.get(row.subtool));
            filter.keys.iter().zip(&filter.conditions).zip(values).all(
                |((key, condition), value)| {
                    is_exempt(subject, key, value.is_some())
                        || condition.holds(value.as_deref(), subtool.filter(|_| key.name == "tool"))
                },
            )
        };
        filter.keeps_time(subject.at_ms)
            && (filter.keys.is_empty() || self.memo.get(subject, batch, passes))
            && subject.call.is_none_or(|row| self.is_found(row))
            && (!filter.has_causes()
                || self.has_cause(subject)
                || subject.call.is_none() && self.table_of_causes() == Table::Calls)
    }

    /// Whether the subject, or its turn or its run, failed for one of the filter's causes.
    pub fn has_cause(&self, subject: Subject<'_>) -> bool {
        let reason = subject.call.and_then(|row| self.batch.reason(row));
        reason.is_some_and(|reason| self.filter.causes.contains(&reason.id))
            || self.batch.joined.as_ref().is_some_and(|it| it.has_cause(subject.key(self.batch)))
    }

    /// The lowest table of whose rows it may drop some, and keep others of the same scope and time.
    pub fn picks_among(&self) -> Table {
        let of_keys = self.filter.keys.iter().filter_map(Key::table);
        let of_calls = self.filter.tests_calls().then_some(Table::Calls);
        let of_causes = self.filter.has_causes().then(|| self.table_of_causes());
        of_keys.chain(of_calls).chain(of_causes).min().unwrap_or(Table::Runs)
    }

    fn table_of_causes(&self) -> Table {
        self.batch.joined.as_ref().map_or(Table::Calls, |joined| joined.table_of_causes)
    }

    fn is_found(&self, row: &Row) -> bool {
        let Filter { in_arguments, in_results, .. } = self.filter;
        let is_in_error = || self.batch.extras(row).error.is_some_and(|it| in_results.finds(it));
        (in_arguments.is_empty() || self.batch.links(row).is_found_in_arguments)
            && (in_results.is_empty() || self.batch.links(row).is_found_in_result || is_in_error())
    }
}

/// Whether a key is of rows below the subject, and so says nothing of it.
fn is_exempt(subject: Subject<'_>, key: &Key, has_value: bool) -> bool {
    match key.table() {
        _ if subject.call.is_some() => false,
        Some(Table::Calls) => true,
        Some(Table::Turns) => subject.turn.is_none(),
        _ => key.picks_calls() && !has_value,
    }
}
