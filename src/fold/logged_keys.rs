//! The keys of the logged calls and turns that a fold has counted. Sums cannot be rid of what two of them
//! share, so snapshots that have a key in common are refused.

use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use tempfile::SpooledTempFile;

use crate::error::{Error, ErrorKind, Result};
use crate::model::LoggedKey;
use crate::spill::records::Records;
use crate::spill::{Sorted, Sorter};

const IN_MEMORY_BYTES: usize = 4 << 20;
const SORTING_BYTES: usize = 16 << 20;

pub struct LoggedKeys {
    /// Each key takes eight bytes.
    spool: SpooledTempFile,
    /// Each stretch of the spool has the index of its snapshot, or none for logs, and its number of keys.
    stretches: Vec<(Option<usize>, u64)>,
    snapshots: Vec<Arc<str>>,
}

impl Default for LoggedKeys {
    fn default() -> Self {
        Self {
            spool: SpooledTempFile::new(IN_MEMORY_BYTES),
            stretches: Vec::new(),
            snapshots: Vec::new(),
        }
    }
}

impl LoggedKeys {
    /// Adds keys of logs. The ledger has dropped their copies.
    pub fn record(&mut self, keys: &[LoggedKey]) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let bytes: Vec<[u8; 8]> = keys.iter().map(|key| key.0.to_le_bytes()).collect();
        self.spool.write_all(bytes.as_flattened()).map_err(spool_error)?;
        match self.stretches.last_mut() {
            Some((None, len)) => *len += keys.len() as u64,
            _ => self.stretches.push((None, keys.len() as u64)),
        }
        Ok(())
    }

    /// Says that the keys so far are those of one snapshot.
    pub fn name_snapshot(&mut self, name: &Arc<str>) {
        if let [(snapshot @ None, _)] = &mut self.stretches[..] {
            *snapshot = Some(0);
            self.snapshots.push(name.clone());
        }
    }

    pub fn merge(&mut self, mut later: Self) -> Result<()> {
        later
            .spool
            .rewind()
            .and_then(|()| io::copy(&mut later.spool, &mut self.spool))
            .map_err(spool_error)?;
        let first = self.snapshots.len();
        self.stretches.extend(
            later.stretches.iter().map(|&(snapshot, len)| (snapshot.map(|it| first + it), len)),
        );
        self.snapshots.extend(later.snapshots);
        Ok(())
    }

    /// Fails if a snapshot has a call or a turn that another snapshot, or a log, has too.
    pub fn check(&mut self) -> Result<()> {
        if self.snapshots.is_empty() || self.stretches.len() < 2 {
            return Ok(());
        }
        let (mut sorted, mut alike) = (self.sorted()?, Records::default());
        while sorted.take_group(1, &mut alike)? {
            let keys = || alike.iter().map(|([_, key, origin], _)| (LoggedKey(key), origin));
            // The keys of one hash are of at most three kinds, so any clash involves the first of some kind.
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
    pub fn for_each(&mut self, mut take: impl FnMut(LoggedKey) -> Result<()>) -> Result<()> {
        let (mut sorted, mut equal) = (self.sorted()?, Records::default());
        while let Some([_, key, _]) = sorted.peek() {
            sorted.take_group(2, &mut equal)?;
            equal.clear();
            take(LoggedKey(key))?;
        }
        Ok(())
    }

    /// Each record is a key's hash, the key, and the index of its snapshot. The logs come after all those.
    fn sorted(&mut self) -> Result<Sorted> {
        self.spool.rewind().map_err(spool_error)?;
        let (mut sorter, mut input) = (Sorter::new(SORTING_BYTES), BufReader::new(&mut self.spool));
        for &(snapshot, len) in &self.stretches {
            for _ in 0..len {
                let mut bytes = [0; 8];
                input.read_exact(&mut bytes).map_err(spool_error)?;
                let key = LoggedKey(u64::from_le_bytes(bytes));
                sorter.push(
                    [key.hash(), key.0, snapshot.unwrap_or(self.snapshots.len()) as u64],
                    &[],
                )?;
            }
        }
        self.spool.seek(SeekFrom::End(0)).map_err(spool_error)?;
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

fn spool_error(cause: io::Error) -> Error {
    Error::in_temporary_folder("the keys of logged calls", cause)
}
