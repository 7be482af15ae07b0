//! The runs of which more may come.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::pieces::Piece;
use super::sum::RunSum;
use crate::model::RunKey;

#[derive(Default)]
pub struct OpenRuns {
    /// A session or a trace can go on in any later file. These are in order of first appearance.
    lasting: IndexMap<RunKey, RunSum, RandomState>,
    /// These are the few numbered runs whose ends are in the next batches.
    numbered: HashMap<RunKey, RunSum>,
    /// How many of both the filter has kept.
    kept: u64,
}

impl OpenRuns {
    pub fn len(&self) -> usize {
        self.lasting.len()
    }

    pub fn kept(&self) -> u64 {
        self.kept
    }

    /// Yields the names of the groups that the kept runs will join.
    pub fn group_names(&self) -> impl Iterator<Item = &str> {
        self.lasting.values().filter(|run| run.is_kept).map(RunSum::group)
    }

    pub fn has(&self, piece: &Piece) -> bool {
        self.lasting.contains_key(&piece.key)
    }

    /// Returns the whole run if this piece has closed it, and the filter has kept it.
    pub fn add(&mut self, Piece { key, is_numbered, sum: piece, .. }: Piece) -> Option<RunSum> {
        let run = if is_numbered {
            self.numbered.entry(key).or_default()
        } else {
            self.lasting.entry(key).or_default()
        };
        self.kept += u64::from(piece.is_kept && !run.is_kept);
        run.merge(piece);
        if !(is_numbered && run.has_ended) {
            return None;
        }
        let run = self.numbered.remove(&key).filter(|run| run.is_kept)?;
        self.kept -= 1;
        Some(run)
    }

    /// Adds the open runs of later files.
    pub fn merge(&mut self, later: Self) {
        for (key, sum) in later.lasting {
            self.add(Piece { key, is_numbered: false, first_mark: None, sum });
        }
    }

    /// Yields the runs that the filter has kept.
    pub fn close(self) -> impl Iterator<Item = RunSum> {
        self.lasting.into_values().filter(|run| run.is_kept)
    }
}
