//! Has workers turn the ledger's pages into prepared events, and passes those on in order.

use std::collections::VecDeque;
use std::sync::Arc;

use super::notes::Notes;
use crate::error::{Error, Result};
use crate::read::ledger::{Page, Pages, SecondLook};
use crate::scan::input::Progress;
use crate::scan::pool::{InOrder, Pool};
use crate::table::filter::Filter;
use crate::table::{Batch, Events, Mergeable, Prepare, Prepared, Sink};

/// The slices of small pages share a job, until that has about this many rows.
const ROWS_PER_JOB: usize = 512;
const JOBS_PER_THREAD: usize = 2;

/// A snapshot that came after a log, and waits for the rows of that.
pub struct WaitingSnapshot {
    pub number: u32,
    pub name: String,
    pub sums: Box<dyn Mergeable>,
}

pub struct PageReader<'a> {
    sink: &'a mut dyn Sink,
    filter: &'a Filter,
    prepare: Option<Prepare>,
    jobs: InOrder<Result<Vec<Ready>>>,
    depth: usize,
    /// For the next job: each page, and the number of a slice.
    waiting: Vec<(Arc<Page>, usize)>,
    waiting_rows: usize,
    /// The rank of the file that the sink is in.
    file: Option<u32>,
    snapshots: VecDeque<WaitingSnapshot>,
    notes: Notes,
}

/// A slice with all the work done on it that any thread can do.
struct Ready {
    /// The name and the rank of its page's host.
    file: (Arc<str>, u32),
    batch: Batch,
    prepared: Option<Prepared>,
}

impl<'a> PageReader<'a> {
    pub fn new(
        sink: &'a mut dyn Sink,
        filter: &'a Filter,
        snapshots: Vec<WaitingSnapshot>,
        pool: &Pool,
    ) -> Self {
        Self {
            prepare: sink.prepare(),
            sink,
            filter,
            jobs: pool.in_order(),
            depth: pool.depth(JOBS_PER_THREAD),
            waiting: Vec::new(),
            waiting_rows: 0,
            file: None,
            snapshots: snapshots.into(),
            notes: Notes::default(),
        }
    }

    pub fn read(
        mut self,
        pages: &mut Pages,
        mut second_look: Option<&mut SecondLook>,
        progress: &Progress,
    ) -> Result<Notes> {
        while let Some(page) = pages.next()? {
            second_look.iter_mut().try_for_each(|kept| kept.keep(&page))?;
            let (sizes, page) = (page.slice_sizes(), Arc::new(page));
            for (number, size) in sizes.enumerate() {
                self.waiting.push((page.clone(), number));
                self.waiting_rows += size;
                if self.waiting_rows >= ROWS_PER_JOB {
                    progress.check_cancelled().map_err(Error::reading)?;
                    self.submit();
                    self.pass_on(self.depth - 1)?;
                }
            }
        }
        if !self.waiting.is_empty() {
            self.submit();
        }
        self.pass_on(0)?;
        self.end_file(u32::MAX)?;
        Ok(self.notes)
    }

    fn submit(&mut self) {
        let (waiting, prepare) = (std::mem::take(&mut self.waiting), self.prepare.clone());
        self.waiting_rows = 0;
        let make_ready = move |(page, number): (Arc<Page>, usize)| {
            let (batch, (file, rank)) = (page.slice(number)?, page.host());
            let prepared = prepare.as_ref().map(|prepare| prepare(&batch, &batch.rows));
            Ok(Ready { file: (file.name.clone(), *rank), batch, prepared })
        };
        self.jobs.submit(|| waiting.into_iter().map(make_ready).collect());
    }

    fn pass_on(&mut self, jobs_to_leave: usize) -> Result<()> {
        while self.jobs.in_flight() > jobs_to_leave
            && let Some(job) = self.jobs.next()
        {
            for Ready { file: (name, rank), batch, prepared } in job? {
                if self.file != Some(rank) {
                    self.end_file(rank)?;
                    self.file = Some(rank);
                    self.sink.begin_file(&name)?;
                }
                let locate = &mut |mark| batch.places[mark as usize];
                let events = Events { batch: &batch, rows: &batch.rows, prepared, locate };
                self.notes.record(&events, self.filter)?;
                self.sink.record(events)?;
            }
        }
        Ok(())
    }

    /// Ends the current file, and merges the snapshots that come before the file with `next_rank`.
    fn end_file(&mut self, next_rank: u32) -> Result<()> {
        if self.file.take().is_some() {
            self.sink.end_file();
        }
        while let Some(snapshot) =
            self.snapshots.pop_front_if(|snapshot| snapshot.number < next_rank)
        {
            self.sink
                .mergeable()?
                .append(snapshot.sums)
                .map_err(|error| error.in_file(&snapshot.name))?;
        }
        Ok(())
    }
}
