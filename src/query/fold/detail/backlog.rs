//! The sums of subtools, which workers add up once the ordered thread has accepted their rows.
//!
//! A chunk can hold hundreds of subtools, each with a histogram of its own. A worker cannot count
//! its rows at once, since its stretch may be a wrong guess. But sums commute, so any thread may
//! count them at any time after that is decided.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::calls::{CallSums, Sums};
use super::streaks::Owner;
use crate::table::measures::{Group, Times};

/// So many threads can count at once. Each table may come to hold every subtool.
const TABLES: usize = 4;
/// Past this many, the ordered thread does not wait for a worker to come by.
const MAX_WAITING: usize = 32;

/// The parts of a partial that the ordered thread has accepted. Those that are no subtool's have been
/// counted already.
pub struct Accepted {
    pub sums: CallSums,
    pub owners: Vec<Owner>,
}

/// By the subtool's number.
type Table = Vec<Group>;

#[derive(Default)]
pub struct Backlog {
    waiting: Mutex<Vec<Accepted>>,
    tables: [Mutex<Table>; TABLES],
}

impl Backlog {
    pub fn add(&self, accepted: Accepted) {
        let mut waiting = lock(&self.waiting);
        waiting.push(accepted);
        if waiting.len() > MAX_WAITING {
            drop(waiting);
            self.count_waiting(&mut lock(&self.tables[0]));
        }
    }

    /// Counts what is waiting, unless other threads hold all the tables.
    pub fn work_off(&self) {
        if let Some(mut table) = self.tables.iter().find_map(|table| table.try_lock().ok()) {
            self.count_waiting(&mut table);
        }
    }

    /// Takes the sums of all that has been added. A subtool's number may come more than once.
    pub fn take_sums(&self) -> impl Iterator<Item = (usize, Group)> {
        // With every table held, no thread is in the middle of counting.
        let mut tables = self.tables.each_ref().map(lock);
        self.count_waiting(&mut tables[0]);
        let tables = tables.map(|mut table| std::mem::take(&mut *table));
        tables.into_iter().flat_map(|table| table.into_iter().enumerate())
    }

    fn count_waiting(&self, table: &mut Table) {
        let waiting = std::mem::take(&mut *lock(&self.waiting));
        for accepted in waiting {
            for (number, sums, _) in accepted.subtools() {
                table.resize_with(table.len().max(number + 1), Group::default);
                sums.add_to(&mut table[number], Times::default());
            }
            // Most buckets are not in the cache. A loop that does nothing else waits for many at once.
            for (number, _, times) in accepted.subtools() {
                table[number].profile.record_times(times);
            }
        }
    }
}

impl Accepted {
    /// Yields the number of each subtool, with its sums and its times.
    fn subtools(&self) -> impl Iterator<Item = (usize, &Sums, Times<'_>)> {
        self.sums.iter().zip(&self.owners).filter_map(|((sums, times), owner)| match *owner {
            Owner::Subtool(number) => Some((number, sums, times)),
            Owner::Tool(_) | Owner::PastCap(_) => None,
        })
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
