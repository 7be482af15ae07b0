//! One pass over a list of inputs, on one pool.
//!
//! ```text
//!  workers, a few files each ─┬─ our events ─► a fork of the fold ───────────────┐
//!                             ├─ a snapshot ─► its fold ─────────────────────────┤
//!                             ├─ a log ──────► (copies, in order) ─► its parts ──┼─► in order
//!                             └─ declined ───► read in its turn, by all threads ─┘
//! ```

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::Arc;

use super::ahead::{self, Piece};

use super::destination::Destination;
use super::file::Content;
use super::log_parts::LogParts;
use super::notes::{Notes, note_on_misplaced};
use super::outcome::Outcome;
use super::{Reader, subagents};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::ledger::{Log, Medium, Seen};
use crate::formats::{Coverage, Format};
use crate::input::{self, Entry, OpenReader, Progress};

use crate::pool::{InOrder, Pool};

/// Files vary in size, so each thread has a few jobs to go on with.
const JOBS_PER_THREAD: usize = 4;
/// A job may hold its input, and temporary files of failures, open.
const DESCRIPTORS_PER_JOB: usize = 4;
/// Small files share a job, up to this many and about this many stored bytes.
const FILES_PER_JOB: usize = 64;
const BYTES_PER_JOB: u64 = 1 << 20;
/// Past either, the first of the held logs no longer waits.
const MAX_HELD_LOGS: usize = 1000;
const MAX_HELD_BYTES: u64 = 1 << 30;
/// More notes about single files would only repeat the point.
const MAX_CAVEATS: usize = 5;

const UNFORESEEN_ARCHIVE: &str = "an archive among other inputs must be named by its own path, so that what they share counts once";

pub type Entries<'a> = VecDeque<(Entry, Option<OpenReader<'a>>)>;

pub struct Schedule<'r, 'a> {
    reader: &'r Reader,
    destination: &'r mut dyn Destination,
    pool: Pool,
    /// Those not yet taken, in order.
    entries: Entries<'a>,
    paths: Vec<Box<Path>>,
    caveats: Vec<String>,
    has_snapshots: bool,
    /// Whether an archive can be read as it comes, since it is alone or goes into another.
    takes_archives: bool,
    /// The logs that wait for the others, in the order in which they will be settled.
    held: VecDeque<Log>,
    held_bytes: u64,
    /// Ids mean nothing across agents.
    seen: BTreeMap<Format, Seen>,
    log_parts: LogParts<'r>,
    notes: Notes,
    in_snapshots: Coverage,
    /// The last in which a trace was found.
    folder_with_traces: Option<usize>,
}

impl<'r, 'a> Schedule<'r, 'a> {
    pub fn read(
        reader: &'r Reader,
        entries: Entries<'a>,
        pool: Pool,
        destination: &'r mut dyn Destination,
    ) -> Result<Outcome> {
        for (entry, _) in &entries {
            reader.progress.expect(entry.len);
        }
        let takes_archives = entries.len() == 1 || destination.wanted().identities;
        let mut schedule = Self {
            reader,
            log_parts: LogParts::new(&pool, destination.prepare(), &reader.filter),
            destination,
            pool,
            paths: subagents::paths(&entries),
            caveats: Vec::new(),
            has_snapshots: false,
            takes_archives,
            entries,
            held: VecDeque::new(),
            held_bytes: 0,
            seen: BTreeMap::new(),
            notes: Notes::default(),
            in_snapshots: Coverage::default(),
            folder_with_traces: None,
        };
        let ahead = reader.progress.child();
        let result = schedule.take_all(&ahead);
        // After an error, workers may be deep in files that nobody will ask for.
        ahead.cancel();
        result.map(|()| schedule.finish())
    }

    fn take_all(&mut self, ahead: &Progress) -> Result<()> {
        let depth =
            self.pool.depth(JOBS_PER_THREAD).min(input::descriptor_limit() / DESCRIPTORS_PER_JOB);
        let total_bytes: u64 = self.entries.iter().filter_map(|(entry, _)| entry.len).sum();
        // A file that is most of the work would keep one worker busy while the others wait.
        let goes_ahead =
            |entry: &Entry| depth > 1 && entry.is_file() && entry.len <= Some(total_bytes / 2);
        let shared = Arc::new(self.reader.clone());
        let mut jobs: InOrder<Vec<Piece>> = self.pool.in_order();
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
                    let fold = self.destination.fold().ok().map(|fold| fold.fork());
                    let wanted = self.destination.wanted();
                    let (reader, progress) = (shared.clone(), ahead.clone());
                    jobs.submit(move || {
                        ahead::read(&reader, &group, &wanted, fold.as_ref(), &progress)
                    });
                }
            }
            let left = self.entries.len();
            match has_job.pop_front() {
                Some(true) => jobs
                    .next()
                    .into_iter()
                    .flatten()
                    .try_for_each(|piece| self.take_piece(piece))?,
                Some(false) => self.read_in_turn()?,
                None if !self.held.is_empty() => self.settle_held()?,
                None => return self.log_parts.flush(self.destination),
            }
            planned -= left - self.entries.len();
        }
    }

    fn take_piece(&mut self, Piece { files, content, fork, progress }: Piece) -> Result<()> {
        let mut content = content.filter(|_| !self.is_at_snapshot_among_traces());
        if let (Some(Content::Done(_)), Some(fork)) = (&content, fork) {
            self.log_parts.flush(self.destination)?;
            let fold = self.destination.fold()?;
            if fold.merges_exactly(&fork) { fold.merge(*fork)? } else { content = None }
        }
        let Some(content) = content else {
            progress.retract();
            return (0..files).try_for_each(|_| self.read_in_turn());
        };
        let (entry, _) = self.entries.drain(..files).next().expect("a piece has a file");
        self.take(entry, content)
    }

    fn read_in_turn(&mut self) -> Result<()> {
        self.log_parts.flush(self.destination)?;
        let is_skipped = self.is_at_snapshot_among_traces();
        let (entry, open_reader) = self.entries.pop_front().expect("it was planned");
        if is_skipped {
            let skipped = Content::skipped(&entry, "it is a snapshot, and its folder has traces");
            return self.take(entry, skipped);
        }
        let read = || match self.reader.open_or_skip(&entry, open_reader, &self.pool)? {
            Ok(stream) => self.reader.read_file(&entry, stream, &self.pool, self.destination),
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
        let (files_before, folder) = (self.notes.coverage.files, entry.folder);
        let is_log = matches!(content, Content::Log(_));
        match content {
            Content::Done(notes) if notes.has_archive && !self.takes_archives => {
                return Err(
                    Error::new(ErrorKind::Unsupported, UNFORESEEN_ARCHIVE).in_file(&entry.name)
                );
            }
            Content::Done(notes) => self.notes.merge(*notes),
            Content::Log(log) => {
                if self.caveats.len() < MAX_CAVEATS {
                    self.caveats.extend(subagents::missing(&entry, &log, &self.paths));
                }
                self.hold_or_settle(*log)?;
            }
            Content::Snapshot(snapshot) => {
                self.log_parts.flush(self.destination)?;
                self.notes.has_events |= snapshot.total.calls > 0;
                self.notes.has_others |= snapshot.has_others();
                self.has_snapshots = true;
                self.in_snapshots.merge(&snapshot.coverage);
                self.destination
                    .fold()?
                    .merge(*snapshot)
                    .map_err(|error| error.in_file(&entry.name))?;
            }
        }
        if is_log || self.notes.coverage.files > files_before {
            self.folder_with_traces = folder;
        }
        Ok(())
    }

    /// A stream waits for the end, since its transcript may yet come, and says more. A fork likewise
    /// waits for its parent, the turns among spans for the rest of their trees, and all spans for the
    /// attributes of their roots. In a split by time, every log waits for the rest of its runs.
    fn hold_or_settle(&mut self, mut log: Log) -> Result<()> {
        self.seen_of(&log).survey(&mut log);
        if log.needs_later_files() {
            return self.hold(log);
        }
        let is_only_log = self.entries.is_empty() && self.held.is_empty();
        if !is_only_log && let Some(turns) = log.split_off_turns() {
            self.hold(turns)?;
        }
        self.settle(log)
    }

    fn hold(&mut self, log: Log) -> Result<()> {
        // Streams of all kinds keep their order among themselves.
        let rank = |log: &Log| log.medium().min(Medium::Stream);
        let position = self.held.partition_point(|held| rank(held) <= rank(&log));
        self.held_bytes += log.bytes();
        self.held.insert(position, log);
        while self.held.len() > MAX_HELD_LOGS || self.held_bytes > MAX_HELD_BYTES {
            self.settle_held()?;
        }
        Ok(())
    }

    fn settle_held(&mut self) -> Result<()> {
        let Some(log) = self.held.pop_front() else { return Ok(()) };
        self.held_bytes -= log.bytes();
        self.settle(log)
    }

    fn settle(&mut self, log: Log) -> Result<()> {
        let (has_read_all, has_more_held) = (self.entries.is_empty(), !self.held.is_empty());
        let seen = self.seen_of(&log);
        if has_read_all {
            seen.end_survey();
        }
        let settled = seen.settle(log, has_read_all && !has_more_held);
        self.notes.coverage.merge(settled.coverage());
        self.log_parts.add(settled, self.destination)
    }

    fn seen_of(&mut self, log: &Log) -> &mut Seen {
        let stream_of = log.format().log_kind().and_then(|kind| kind.traits.stream_of);
        self.seen.entry(stream_of.unwrap_or(log.format())).or_default()
    }

    fn finish(mut self) -> Outcome {
        self.notes.merge(self.log_parts.notes);
        self.notes.coverage.unanswered_calls +=
            self.seen.values().map(Seen::unanswered_calls).sum::<u64>();
        let misplaced = note_on_misplaced(self.seen.values().map(Seen::misplaced_runs).sum());
        let caveats = misplaced.into_iter().chain(self.caveats).collect();
        let mut outcome =
            Outcome::of(self.reader, self.notes, self.in_snapshots, self.destination, caveats);
        outcome.reading.invocation.has_snapshots = self.has_snapshots;
        outcome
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
