//! One pass over a list of inputs, on one pool.
//!
//! ```text
//!  workers, a few files each ─┬─ our events ─► a fork of the sink ───────────────┐
//!                             ├─ a snapshot ─► its sums ─────────────────────────┤
//!                             ├─ a log ──────► its parts, for the ledger ────────┼─► in order
//!                             └─ declined ───► read in its turn, by all threads ─┘
//! ```
//!
//! The ledger's rows reach the sink only when all input has been read. So that the order of the
//! inputs holds, whatever follows a log waits too.

use std::collections::VecDeque;
use std::sync::Arc;

use super::ahead::{self, Haul};
use super::file::Content;
use super::intake::{Intake, Terms};
use super::notes::Notes;
use super::pages::WaitingSnapshot;
use super::{Reader, side_logs};
use crate::error::Result;
use crate::read::ledger::Ledger;
use crate::scan::input::{self, Entry, OpenReader, Progress};
use crate::scan::pool::{InOrder, Pool};
use crate::table::{Coverage, Sink, Snapshot};

/// Files vary in size, so each thread has a few jobs to go on with.
const JOBS_PER_THREAD: usize = 4;
/// A job may hold its input, and temporary files of failures, open.
const DESCRIPTORS_PER_JOB: usize = 4;
/// Small files share a job, up to this many and about this many stored bytes.
const FILES_PER_JOB: usize = 64;
const BYTES_PER_JOB: u64 = 1 << 20;

pub type Entries<'a> = VecDeque<(Entry, Option<OpenReader<'a>>)>;

/// What a pass has left to settle and to say.
#[derive(Default)]
pub struct Gathered {
    pub notes: Notes,
    pub caveats: Vec<String>,
    pub has_snapshots: bool,
    pub in_snapshots: Coverage,
    pub waiting_snapshots: Vec<WaitingSnapshot>,
}

pub struct Schedule<'r, 'a> {
    reader: &'r Reader,
    sink: &'r mut dyn Sink,
    ledger: &'r mut Ledger,
    terms: Terms,
    pool: &'r Pool,
    /// Those not yet taken, in order.
    entries: Entries<'a>,
    has_one_file: bool,
    gathered: Gathered,
    /// The last in which a trace was found.
    folder_with_traces: Option<usize>,
}

impl<'r, 'a> Schedule<'r, 'a> {
    pub fn read(
        reader: &'r Reader,
        entries: Entries<'a>,
        pool: &'r Pool,
        sink: &'r mut dyn Sink,
        ledger: &'r mut Ledger,
        terms: Terms,
    ) -> Result<Gathered> {
        for (entry, _) in &entries {
            reader.progress.expect(entry.len);
        }
        let (has_one_file, gathered) = (entries.len() == 1, Gathered::default());
        let mut schedule = Self {
            reader,
            sink,
            ledger,
            terms,
            pool,
            entries,
            has_one_file,
            gathered,
            folder_with_traces: None,
        };
        let ahead = reader.progress.child();
        let result = schedule.take_all(&ahead);
        // After an error, workers may be deep in files that nobody will ask for.
        ahead.cancel();
        result.map(|()| schedule.gathered)
    }

    fn take_all(&mut self, ahead: &Progress) -> Result<()> {
        let depth =
            self.pool.depth(JOBS_PER_THREAD).min(input::descriptor_limit() / DESCRIPTORS_PER_JOB);
        let total_bytes: u64 = self.entries.iter().filter_map(|(entry, _)| entry.len).sum();
        // A file that is most of the work would keep one worker busy while the others wait.
        let goes_ahead =
            |entry: &Entry| depth > 1 && entry.is_file() && entry.len <= Some(total_bytes / 2);
        let shared = Arc::new(self.reader.clone());
        let mut jobs: InOrder<Vec<Haul>> = self.pool.in_order();
        // The entries from the first up to this one have been planned: in a job, or for their turn.
        let mut planned = 0;
        let mut has_job = VecDeque::new();
        loop {
            while jobs.in_flight() < depth.max(1) && planned < self.entries.len() {
                let group =
                    group(self.entries.range(planned..).map(|(entry, _)| entry), goes_ahead);
                planned += group.len().max(1);
                has_job.push_back(!group.is_empty());
                if !group.is_empty() {
                    let sums = self.sink.mergeable().ok().map(|sums| sums.fork());
                    let (wanted, terms) = (self.sink.wanted(), self.terms.clone());
                    let (reader, progress) = (shared.clone(), ahead.clone());
                    jobs.submit(move || {
                        ahead::read(&reader, &group, &wanted, sums.as_deref(), &terms, &progress)
                    });
                }
            }
            let left = self.entries.len();
            match has_job.pop_front() {
                Some(true) => {
                    jobs.next().into_iter().flatten().try_for_each(|haul| self.take_haul(haul))?
                }
                Some(false) => self.read_in_turn()?,
                None => return Ok(()),
            }
            planned -= left - self.entries.len();
        }
    }

    fn take_haul(&mut self, Haul { files, content, fork, parts, progress }: Haul) -> Result<()> {
        let mut content = content.filter(|_| !self.is_at_snapshot_among_traces());
        if let (Some(Content::Done(_)), Some(fork)) = (&content, fork) {
            let sums = self.sink.mergeable()?;
            if !self.terms.takes_events && sums.merges_exactly(&*fork) {
                sums.append(fork)?
            } else {
                content = None
            }
        }
        let Some(content) = content else {
            progress.retract();
            return (0..files).try_for_each(|_| self.read_in_turn());
        };
        parts.into_iter().try_for_each(|part| self.ledger.add(part))?;
        let (entry, _) = self.entries.drain(..files).next().expect("a haul has a file");
        self.take(entry, content)
    }

    fn read_in_turn(&mut self) -> Result<()> {
        let is_skipped = self.is_at_snapshot_among_traces();
        let (entry, open_reader) = self.entries.pop_front().expect("it was planned");
        if is_skipped {
            let skipped = Content::skipped(&entry, "it is a snapshot, and its folder has traces");
            return self.take(entry, skipped);
        }
        let intake = &mut Intake { terms: &self.terms, take: &mut |part| self.ledger.add(part) };
        let read = || match self.reader.open_or_skip(&entry, open_reader, self.pool)? {
            Ok(stream) => self.reader.read_file(&entry, stream, self.pool, self.sink, intake),
            Err(skipped) => Ok(skipped),
        };
        let content = read().map_err(|error| error.in_file(&entry.name))?;
        self.take(entry, content)
    }

    /// Such a snapshot was most likely made from them. A folder's snapshots are listed last.
    fn is_at_snapshot_among_traces(&self) -> bool {
        let (entry, _) = &self.entries[0];
        entry.folder.is_some()
            && entry.folder == self.folder_with_traces
            && entry.has_snapshot_name()
    }

    fn take(&mut self, entry: Entry, content: Content) -> Result<()> {
        let gathered = &mut self.gathered;
        match content {
            Content::Done(notes) => {
                if notes.coverage.files > 0 || notes.has_archive {
                    self.folder_with_traces = entry.folder;
                }
                if self.has_one_file {
                    gathered.caveats.extend(side_logs::missing_subagents(&entry, &notes));
                }
                gathered.notes.merge(*notes);
            }
            Content::Snapshot(snapshot) => {
                let Snapshot { sums, coverage, has_calls, has_others } = *snapshot;
                gathered.notes.has_events |= has_calls;
                gathered.notes.has_others |= has_others;
                gathered.has_snapshots = true;
                gathered.in_snapshots.merge(&coverage);
                if self.ledger.is_empty() {
                    self.sink
                        .mergeable()?
                        .append(sums)
                        .map_err(|error| error.in_file(&entry.name))?;
                } else {
                    gathered.waiting_snapshots.push(WaitingSnapshot {
                        number: entry.number,
                        name: entry.name,
                        sums,
                    });
                }
            }
        }
        self.terms.takes_events |= !self.ledger.is_empty();
        Ok(())
    }
}

/// The files of the next job. There are none if the first entry must wait for its turn.
fn group<'e>(
    entries: impl Iterator<Item = &'e Entry>,
    goes_ahead: impl Fn(&Entry) -> bool,
) -> Vec<Entry> {
    let (mut group, mut bytes) = (Vec::<Entry>::new(), 0);
    for entry in entries.take(FILES_PER_JOB).take_while(|entry| goes_ahead(entry)) {
        // A snapshot is several times larger in memory, and whether it counts depends on the files before it.
        let joins = |first: &Entry| {
            first.folder == entry.folder && !first.has_snapshot_name() && !entry.has_snapshot_name()
        };
        if bytes >= BYTES_PER_JOB || !group.first().is_none_or(joins) {
            break;
        }
        bytes += entry.len.unwrap_or(0);
        group.push(entry.clone());
    }
    group
}
