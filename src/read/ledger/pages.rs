//! Has workers make the pages, in the order of the output. A piece that is all there is of its run is
//! settled only here, so that it is decoded once and never sorted.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use super::page::Page;
use super::piece::{File, Piece, part_of};
use super::second_look::SecondLook;
use super::settle::{Settler, Tally, place_key};
use super::shelf::{Shelf, Stretch};
use crate::error::Result;
use crate::scan::pool::{InOrder, Pool};
use crate::scan::spill::records::{Records, decode};
use crate::scan::spill::{Sorted, Spool};
use crate::table::filter::Join;
use crate::table::{Joined, Steps, Table};

/// Small parts share a job until it has about this many bytes.
pub const JOB_BYTES: usize = 128 << 10;
pub const JOBS_PER_THREAD: usize = 2;

pub struct Pages {
    /// It is complete only after the last page.
    pub tally: Tally,
    settler: Arc<Settler>,
    stretches: VecDeque<Stretch>,
    /// The pieces of all other runs, settled already, under their [`place_key`]s.
    settled: Sorted,
    jobs: InOrder<Result<Done>>,
    depth: usize,
    ready: std::vec::IntoIter<Leaf>,
    /// The pieces so far of a part that has several stretches.
    begun: Vec<Piece>,
    replay: Option<Replay>,
}

/// The pages that a join has looked through, which wait to be read again.
struct Replay {
    spool: Spool,
    /// Each page's host and its bytes.
    pages: VecDeque<(usize, Range<u64>)>,
    joined: Arc<Joined>,
}

struct Task {
    stretch: Stretch,
    begins_part: bool,
    ends_part: bool,
    /// What has been settled already. A record without bytes stands for a piece that is not to be here.
    settled: Records,
    /// The pieces of other parts that have been moved here.
    guests: Records,
}

#[derive(Default)]
struct Done {
    leaves: Vec<Leaf>,
    tally: Tally,
}

enum Leaf {
    Whole(Page),
    Some { pieces: Vec<Piece>, ends_part: bool },
}

impl Pages {
    pub(super) fn new(
        settler: Arc<Settler>,
        mut stretches: Vec<Stretch>,
        settled: Sorted,
        tally: Tally,
        pool: &Pool,
    ) -> Self {
        stretches.sort_by_key(|it| settler.shelf.file_of(part_of(it.serials.start)).1);
        Self {
            tally,
            settler,
            stretches: stretches.into(),
            settled,
            jobs: pool.in_order(),
            depth: pool.depth(JOBS_PER_THREAD),
            ready: Vec::new().into_iter(),
            begun: Vec::new(),
            replay: None,
        }
    }

    /// Returns a place to keep pages in, if they are to be looked at again.
    pub fn second_look(&self) -> Option<SecondLook> {
        (self.shelf().wanted.steps == Steps::OfSessions)
            .then(|| SecondLook::new(self.shelf().clone()))
    }

    /// Yields the files that had rows.
    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.shelf().files.iter().map(|(file, _)| file).filter(|file| file.has_rows)
    }

    /// Returns how many those are, where the states of one file count once.
    pub fn count_files(&self) -> u64 {
        let files = self.shelf().files.iter().filter(|(file, _)| file.has_rows);
        BTreeSet::from_iter(files.map(|&(_, rank)| rank)).len() as u64
    }

    /// Shows `join` every row. The pages then come again, with what it has found.
    pub fn join(&mut self, mut join: Join, go_on: impl Fn() -> Result<()>) -> Result<()> {
        let (mut spool, mut pages) = (Spool::new(JOB_BYTES), VecDeque::new());
        while let Some(page) = self.next()? {
            go_on()?;
            for number in 0..page.slice_sizes().len() {
                join.record(&page.slice(number)?);
            }
            let mut pieces = Records::default();
            page.pieces.iter().for_each(|piece| pieces.push_value([0, 0, piece.serial], piece));
            pages.push_back((page.host, spool.append(pieces.as_bytes())?));
        }
        self.replay = Some(Replay { spool, pages, joined: join.finish().into() });
        Ok(())
    }

    /// Returns the [table of the filter's causes](Joined::table_of_causes), as the join has found it.
    pub fn table_of_causes(&self) -> Table {
        self.replay.as_ref().map_or(Table::Calls, |replay| replay.joined.table_of_causes)
    }

    pub fn next(&mut self) -> Result<Option<Page>> {
        if let Some(Replay { spool, pages, joined }) = &mut self.replay {
            let Some((host, bytes)) = pages.pop_front() else { return Ok(None) };
            let mut pieces = Records::default();
            pieces.extend(&spool.read(bytes)?);
            let mut page = Page::new(self.settler.shelf.clone(), host, decode_all(&pieces)?);
            page.joined = Some(joined.clone());
            return Ok(Some(page));
        }
        loop {
            match self.ready.next() {
                Some(Leaf::Whole(page)) => return Ok(Some(page)),
                Some(Leaf::Some { mut pieces, ends_part }) => {
                    self.begun.append(&mut pieces);
                    if ends_part && !self.begun.is_empty() {
                        let (host, pieces) =
                            (self.begun[0].part(), std::mem::take(&mut self.begun));
                        return Ok(Some(Page::new(self.shelf().clone(), host, pieces)));
                    }
                }
                None => {
                    self.submit()?;
                    let Some(done) = self.jobs.next().transpose()? else { return Ok(None) };
                    self.tally.merge(done.tally);
                    self.ready = done.leaves.into_iter();
                }
            }
        }
    }

    fn shelf(&self) -> &Arc<Shelf> {
        &self.settler.shelf
    }

    fn submit(&mut self) -> Result<()> {
        while self.jobs.in_flight() < self.depth && !self.stretches.is_empty() {
            let (mut tasks, mut bytes, settler) = (Vec::new(), 0, self.settler.clone());
            while bytes < JOB_BYTES
                && let Some(stretch) = self.stretches.pop_front()
            {
                bytes +=
                    stretch.bytes.as_ref().map_or(JOB_BYTES, |it| (it.end - it.start) as usize);
                tasks.push(self.task(stretch)?);
            }
            self.jobs.submit(move || {
                let mut done = Done::default();
                tasks.into_iter().try_for_each(|task| task.work(&settler, &mut done))?;
                Ok(done)
            });
        }
        Ok(())
    }

    fn task(&mut self, stretch: Stretch) -> Result<Task> {
        let (part, mut settled, mut guests) =
            (part_of(stretch.serials.start), Records::default(), Records::default());
        let ends_part =
            self.stretches.front().is_none_or(|next| part_of(next.serials.start) != part);
        let end = place_key(self.shelf(), part, stretch.serials.end);
        while self.settled.peek().is_some_and(|key| key < end) {
            self.settled.take_group(3, &mut settled)?;
        }
        if ends_part && self.settled.peek().is_some_and(|[host, ..]| host == end[0]) {
            self.settled.take_group(1, &mut guests)?;
        }
        let begins_part = stretch.serials.start as u32 == 1;
        Ok(Task { stretch, begins_part, ends_part, settled, guests })
    }
}

impl Task {
    fn work(self, settler: &Settler, done: &mut Done) -> Result<()> {
        let (shelf, host) = (&settler.shelf, part_of(self.stretch.serials.start));
        let mut pieces = Vec::with_capacity(self.stretch.serials.clone().count());
        let mut settled = self.settled.iter().map(|([.., serial], _)| serial).peekable();
        shelf.take(&self.stretch, |serial| settled.next_if_eq(&serial).is_none(), &mut pieces)?;
        pieces
            .retain_mut(|piece| shelf.shows(piece) && settler.settle_alone(piece, &mut done.tally));
        if !self.settled.is_empty() {
            pieces.append(&mut decode_all(&self.settled)?);
            pieces.sort_by_cached_key(|piece| piece.serial);
        }
        if !(self.begins_part && self.ends_part) {
            done.leaves.push(Leaf::Some { pieces, ends_part: self.ends_part });
        } else if !pieces.is_empty() {
            done.leaves.push(Leaf::Whole(Page::new(shelf.clone(), host, pieces)));
        }
        for guests in
            decode_all(&self.guests)?.chunk_by_mut(|left, right| left.part() == right.part())
        {
            let guests = guests.iter_mut().map(std::mem::take).collect();
            done.leaves.push(Leaf::Whole(Page::new(shelf.clone(), host, guests)));
        }
        Ok(())
    }
}

fn decode_all(records: &Records) -> Result<Vec<Piece>> {
    let pieces = records.iter().filter(|(_, bytes)| !bytes.is_empty());
    pieces.map(|([.., serial], bytes)| Ok(Piece { serial, ..decode(bytes)? })).collect()
}
