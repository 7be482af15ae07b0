//! Finds the runs that begin with the whole of an earlier one.

use foldhash::HashSet;

/// At least this many of the latest runs are remembered, and at most twice as many.
const REMEMBERED_RUNS: usize = 50_000;

/// Hashes of a log's runs: for each run, that of each of its proper beginnings, and then of all of it.
#[derive(Default)]
pub struct Beginnings {
    hashes: Vec<u64>,
    /// Where each run's hashes end.
    ends: Vec<usize>,
}

impl Beginnings {
    /// Notes the hash of the current run so far.
    pub fn add(&mut self, hash: u64) {
        self.hashes.push(hash);
    }

    pub(super) fn end_run(&mut self) {
        self.ends.push(self.hashes.len());
    }

    pub(super) fn forget_run(&mut self) {
        self.hashes.truncate(self.ends.last().copied().unwrap_or(0));
    }
}

/// The latest runs of one file.
#[derive(Default)]
pub struct Overlaps {
    newer: HashSet<u64>,
    older: HashSet<u64>,
}

impl Overlaps {
    /// Takes the next runs of the file, and returns how many of them extend an earlier one.
    pub fn count(&mut self, Beginnings { hashes, ends }: &Beginnings) -> u64 {
        let (mut count, mut start) = (0, 0);
        for &end in ends {
            if let Some((&whole, beginnings)) = hashes[start..end].split_last() {
                count += u64::from(
                    beginnings
                        .iter()
                        .any(|hash| self.newer.contains(hash) || self.older.contains(hash)),
                );
                if self.newer.len() == REMEMBERED_RUNS {
                    self.older = std::mem::take(&mut self.newer);
                }
                self.newer.insert(whole);
            }
            start = end;
        }
        count
    }
}
