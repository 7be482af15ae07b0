//! The sums of subtools, which workers add up once the ordered thread has accepted their rows.
//!
//! A chunk can hold hundreds of subtools, each with a histogram of its own. A worker cannot count
//! its rows at once, since its stretch may be a wrong guess. But sums commute, so any thread may
//! count them at any time after that is decided.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::profile::{Profile, Sums};
use crate::query::fold::tally::Tally;

/// So many threads can count at once. Each table may come to hold every subtool.
const TABLES: usize = 4;
/// Past this many, the ordered thread does not wait for a worker to come by.
const MAX_WAITING: usize = 32;

/// The calls of one subtool, or those of one tool that have no subtool.
#[derive(Clone, Default)]
pub struct PartSums {
    /// The tally is kept for a subtool only.
    pub tally: Tally,
    pub sums: Sums,
    /// How many of the known durations are this part's.
    pub timed_calls: usize,
}

/// Some parts of a partial that the ordered thread has accepted.
pub struct Accepted {
    pub parts: Vec<PartSums>,
    /// The known durations, part after part.
    pub durations: Vec<u64>,
    /// For each part, the index of its subtool. A part without one has been counted already.
    pub subtools: Vec<Option<u32>>,
}

/// By the subtool's index.
type Table = Vec<(Tally, Profile)>;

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

    /// Takes the sums of all that has been added. A subtool's index may come more than once.
    pub fn take_sums(&self) -> impl Iterator<Item = (usize, (Tally, Profile))> {
        // With every table held, no thread is in the middle of counting.
        let mut tables = self.tables.each_ref().map(lock);
        self.count_waiting(&mut tables[0]);
        let tables = tables.map(|mut table| std::mem::take(&mut *table));
        tables.into_iter().flat_map(|table| table.into_iter().enumerate())
    }

    fn count_waiting(&self, table: &mut Table) {
        let waiting = std::mem::take(&mut *lock(&self.waiting));
        for Accepted { parts, durations, subtools } in waiting {
            let mut later_durations = &durations[..];
            for (part, subtool) in parts.iter().zip(subtools) {
                let durations;
                (durations, later_durations) = later_durations.split_at(part.timed_calls);
                let Some(index) = subtool.map(|index| index as usize) else { continue };
                if table.len() <= index {
                    table.resize_with(index + 1, Default::default);
                }
                let (tally, profile) = &mut table[index];
                tally.merge(&part.tally);
                profile.sums.merge(&part.sums);
                profile.durations.record_all(durations);
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
