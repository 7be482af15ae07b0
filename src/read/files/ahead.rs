//! Reads files before their turn, each on one worker, with our own events going to a fork of the
//! sink, and logs to parts that wait.
//!
//! Like the scanner, a worker yields the result or declines. It declines a file that is better read
//! by all threads together, one that makes its fork too large, and one with any error. The ordered
//! thread then reads that file in its turn, so declining is always safe, and only that thread ever
//! reports an error.

use super::Reader;
use super::file::Content;
use super::intake::{Intake, Terms};
use crate::error::{Error, ErrorKind, Result};
use crate::read::ledger::Part;
use crate::scan::input::{Entry, Progress};
use crate::scan::pool::Pool;
use crate::table::{Events, Mergeable, Sink, Wanted};

/// A longer file that threads can read anywhere is split among them instead.
const MAX_PLAIN_BYTES: u64 = 8 << 20;

/// A file whose parts take more memory than this gives them to the ledger as they come, in its turn.
const MAX_PARTS_BYTES: usize = 8 << 20;

/// What a worker has brought back from consecutive files.
pub struct Haul {
    pub files: usize,
    /// None if they were declined.
    pub content: Option<Content>,
    /// Has their events, if they are in our own format.
    pub fork: Option<Box<dyn Mergeable>>,
    /// A file that has any is a haul by itself.
    pub parts: Vec<Part>,
    /// Has counted their bytes.
    pub progress: Progress,
}

impl Haul {
    fn takes_more(&self) -> bool {
        matches!(self.content, Some(Content::Done(_))) && self.parts.is_empty()
    }
}

/// Without `sums` to fork, events must go to their sink one by one, and are declined.
pub fn read(
    reader: &Reader,
    entries: &[Entry],
    wanted: &Wanted,
    sums: Option<&dyn Mergeable>,
    terms: &Terms,
    progress: &Progress,
) -> Vec<Haul> {
    let mut hauls: Vec<Haul> = Vec::new();
    for entry in entries {
        let earlier = hauls.last_mut().filter(|haul| haul.takes_more());
        let (mut own_fork, progress) = (None, progress.child());
        let mut sink = Fork {
            wanted,
            sums,
            fork: earlier.map_or(&mut own_fork, |haul| &mut haul.fork),
            is_used: false,
        };
        let (mut parts, mut parts_bytes) = (Vec::new(), 0);
        let take = &mut |part: Part| {
            parts_bytes += part.weight();
            parts.push(part);
            if parts_bytes > MAX_PARTS_BYTES { Err(declined()) } else { Ok(()) }
        };
        let content =
            entry.open(None, &progress, &Pool::THIS_THREAD).ok().and_then(|mut stream| {
                let is_for_all = entry.len > Some(MAX_PLAIN_BYTES) && stream.is_plain_file();
                (!is_for_all).then(|| {
                    reader
                        .read_file(
                            entry,
                            stream,
                            &Pool::THIS_THREAD,
                            &mut sink,
                            &mut Intake { terms, take },
                        )
                        .ok()
                })?
            });
        let is_used = sink.is_used;
        match (hauls.last_mut().filter(|haul| haul.takes_more()), content) {
            (
                Some(Haul {
                    files, content: Some(Content::Done(notes)), progress: earlier, ..
                }),
                Some(Content::Done(more)),
            ) if parts.is_empty() => {
                *files += 1;
                notes.merge(*more);
                earlier.adopt(&progress);
            }
            (earlier, content) => {
                // The fork has part of a file that was declined, so the earlier files go with it.
                if let Some(earlier) = earlier.filter(|_| is_used) {
                    earlier.content = None;
                }
                hauls.push(Haul { files: 1, content, fork: own_fork, parts, progress });
            }
        }
    }
    hauls
}

struct Fork<'a> {
    wanted: &'a Wanted,
    sums: Option<&'a dyn Mergeable>,
    /// Made when first needed.
    fork: &'a mut Option<Box<dyn Mergeable>>,
    is_used: bool,
}

impl Sink for Fork<'_> {
    fn wanted(&self) -> Wanted {
        self.wanted.clone()
    }

    fn begin_file(&mut self, name: &str) -> Result<()> {
        self.is_used = true;
        self.mergeable()?.begin_file(name)
    }

    fn record(&mut self, events: Events<'_>) -> Result<()> {
        let fork = self.mergeable()?;
        fork.record(events)?;
        if fork.is_small() { Ok(()) } else { Err(declined()) }
    }

    fn end_file(&mut self) {
        self.fork.iter_mut().for_each(|fork| fork.end_file());
    }

    fn mergeable(&mut self) -> Result<&mut dyn Mergeable> {
        let sums = self.sums.ok_or_else(declined)?;
        Ok(&mut **self.fork.get_or_insert_with(|| sums.fork()))
    }
}

/// Nobody sees it.
fn declined() -> Error {
    Error::new(ErrorKind::Cancelled, "declined")
}
