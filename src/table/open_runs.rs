//! The runs of which more may come.

use foldhash::HashMap;

use super::{Batch, Piece, Position, RunKey, RunSum};
use crate::error::Place;

/// A log's run is open from its first batch to the one that ends it. A session of our own events can go on
/// in any later file, and so is open until the input ends.
#[derive(Default)]
pub struct OpenRuns {
    /// Each has its number in the order of first appearance.
    runs: HashMap<RunKey, (u64, RunSum)>,
    opened: u64,
    /// How many of them the filter has kept.
    kept: u64,
}

impl OpenRuns {
    pub fn len(&self) -> usize {
        self.runs.len()
    }

    pub fn kept(&self) -> u64 {
        self.kept
    }

    /// Yields the runs in no order.
    pub fn iter(&self) -> impl Iterator<Item = &RunSum> {
        self.runs.values().map(|(_, run)| run)
    }

    /// Adds a piece that has particulars, with the place of its first call.
    pub fn add_listed(
        &mut self,
        mut piece: Piece,
        batch: &Batch,
        locate: impl FnOnce(u64) -> Place,
    ) {
        // The place of one of our own events takes work to find, and only a run's first is needed.
        let is_needed = batch.has_runs() || !self.runs.contains_key(&piece.key);
        if let Some(particulars) = &mut piece.sum.particulars {
            particulars.file_number = batch.heading.file_number;
            if let Some(mark) = piece.first_mark.filter(|_| is_needed) {
                particulars.begin_at(Position::of(&batch.heading.file, locate(mark)));
            }
        }
        self.add(piece);
    }

    pub fn add(&mut self, Piece { key, sum: piece, .. }: Piece) {
        self.opened += 1;
        let (_, run) = self.runs.entry(key).or_insert_with(|| (self.opened, RunSum::default()));
        self.kept += u64::from(piece.is_kept && !run.is_kept);
        run.merge(piece);
    }

    /// Returns the whole run, if the filter has kept it.
    pub fn end(&mut self, key: &RunKey) -> Option<RunSum> {
        let (_, run) = self.runs.remove(key).filter(|(_, run)| run.is_kept)?;
        self.kept -= 1;
        Some(run)
    }

    /// Adds the open runs of later files.
    pub fn merge(&mut self, later: Self) {
        for (key, sum) in later.in_order() {
            self.add(Piece { key, first_mark: None, sum });
        }
    }

    /// Yields the runs that the filter has kept.
    pub fn close(self) -> impl Iterator<Item = RunSum> {
        self.in_order().map(|(_, run)| run).filter(|run| run.is_kept)
    }

    pub fn in_order(mut self) -> impl Iterator<Item = (RunKey, RunSum)> {
        let mut keys: Vec<_> = self.runs.iter().map(|(key, (number, _))| (*number, *key)).collect();
        keys.sort_unstable();
        keys.into_iter().filter_map(move |(_, key)| Some((key, self.runs.remove(&key)?.1)))
    }
}
