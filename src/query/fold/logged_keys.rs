//! The keys of the logged calls and turns that a fold has counted. Sums cannot be rid of what two of them
//! share, so snapshots that have a key in common are refused.

use std::ops::Range;
use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::scan::spill::records::Records;
use crate::scan::spill::{Sorted, Sorter, Spool};
use crate::table::LoggedKey;

const IN_MEMORY_BYTES: usize = 1 << 20;
const SORTING_BYTES: usize = 16 << 20;
/// The keys are read back in blocks of this size, and each takes eight bytes.
const BLOCK_BYTES: u64 = 64 << 10;

pub struct LoggedKeys {
    spool: Spool,
    /// Each section of the spool has the index of its snapshot, or none for logs.
    sections: Vec<(Option<usize>, Range<u64>)>,
    snapshots: Vec<Arc<str>>,
}

impl Default for LoggedKeys {
    fn default() -> Self {
        Self { spool: Spool::new(IN_MEMORY_BYTES), sections: Vec::new(), snapshots: Vec::new() }
    }
}

impl LoggedKeys {
    /// Adds keys of logs. The ledger has dropped their copies.
    pub fn record(&mut self, keys: &[LoggedKey]) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let bytes: Vec<[u8; 8]> = keys.iter().map(|key| key.0.to_le_bytes()).collect();
        self.append(None, bytes.as_flattened())
    }

    /// Says that the keys so far are those of one snapshot.
    pub fn name_snapshot(&mut self, name: &Arc<str>) {
        if let [(snapshot @ None, _)] = &mut self.sections[..] {
            *snapshot = Some(0);
            self.snapshots.push(name.clone());
        }
    }

    pub fn merge(&mut self, later: Self) -> Result<()> {
        let first = self.snapshots.len();
        for (snapshot, block) in later.blocks() {
            self.append(snapshot.map(|index| first + index), &later.spool.read(block)?)?;
        }
        self.snapshots.extend(later.snapshots);
        Ok(())
    }

    /// Fails if a snapshot has a call or a turn that another snapshot, or a log, has too.
    pub fn check(&self) -> Result<()> {
        if self.snapshots.is_empty() || self.sections.len() < 2 {
            return Ok(());
        }
        let (mut sorted, mut alike) = (self.sorted()?, Records::default());
        while sorted.take_group(1, &mut alike)? {
            let keys = || alike.iter().map(|([_, key, origin], _)| (LoggedKey(key), origin));
            // The keys of one hash are of few kinds, so any clash involves the first of some kind.
            let firsts = keys().zip([None].into_iter().chain(keys().map(Some)));
            for ((first, origin), _) in
                firsts.filter(|((key, _), before)| before.is_none_or(|it| it.0 != *key))
            {
                if let Some((_, other)) =
                    keys().find(|&(key, other)| other != origin && key.clashes_with(first))
                {
                    return Err(self.refusal([origin.min(other), origin.max(other)]));
                }
            }
            alike.clear();
        }
        Ok(())
    }

    /// Gives `take` each key once, in ascending order.
    pub fn for_each(&self, mut take: impl FnMut(LoggedKey) -> Result<()>) -> Result<()> {
        let (mut sorted, mut equal) = (self.sorted()?, Records::default());
        while let Some([_, key, _]) = sorted.peek() {
            sorted.take_group(2, &mut equal)?;
            equal.clear();
            take(LoggedKey(key))?;
        }
        Ok(())
    }

    fn append(&mut self, snapshot: Option<usize>, bytes: &[u8]) -> Result<()> {
        let added = self.spool.append(bytes)?;
        match self.sections.last_mut() {
            Some((last, section)) if *last == snapshot => section.end = added.end,
            _ => self.sections.push((snapshot, added)),
        }
        Ok(())
    }

    fn blocks(&self) -> impl Iterator<Item = (Option<usize>, Range<u64>)> {
        self.sections.iter().flat_map(|(snapshot, section)| {
            let starts = section.clone().step_by(BLOCK_BYTES as usize);
            starts.map(|start| (*snapshot, start..section.end.min(start + BLOCK_BYTES)))
        })
    }

    /// Each record is a key's hash, the key, and the index of its snapshot. The logs come after all those.
    fn sorted(&self) -> Result<Sorted> {
        let mut sorter = Sorter::new(SORTING_BYTES);
        for (snapshot, block) in self.blocks() {
            let origin = snapshot.unwrap_or(self.snapshots.len()) as u64;
            for &bytes in self.spool.read(block)?.as_chunks().0 {
                let key = LoggedKey(u64::from_le_bytes(bytes));
                sorter.push([key.hash(), key.0, origin], &[])?;
            }
        }
        sorter.finish()
    }

    fn refusal(&self, origins: [u64; 2]) -> Error {
        let [first, second] = origins
            .map(|origin| self.snapshots.get(origin as usize).map_or("the logs", |name| name));
        let message = format!(
            "{first} and {second} hold some of the same calls or turns, which a snapshot cannot count once; \
             join their logs in an archive instead, with: agenttrace archive LOGS -o FILE"
        );
        Error::new(ErrorKind::Unsupported, message)
    }
}
