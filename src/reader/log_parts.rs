//! Has workers turn settled logs into prepared events, and passes those on in order.

use std::sync::Arc;

use super::destination::Destination;
use super::notes::Notes;
use crate::error::Result;
use crate::filter::Filter;
use crate::formats::ledger::{Part, Settled};
use crate::model::{Events, Prepare, Prepared};
use crate::pool::{InOrder, Pool};

/// The parts of small logs share a job, until that has about this many calls.
const CALLS_PER_JOB: usize = 512;
const JOBS_PER_THREAD: usize = 2;

pub struct LogParts<'a> {
    prepare: Option<Prepare>,
    filter: &'a Filter,
    jobs: InOrder<Result<Vec<Ready>>>,
    depth: usize,
    /// For the next job: each log, and the number of a part.
    waiting: Vec<(Arc<Settled>, usize)>,
    waiting_calls: usize,
    pub notes: Notes,
}

struct Ready {
    begins_file: bool,
    ends_file: bool,
    part: ReadyPart,
}

/// A part of a log, with all the work done on it that any thread can do.
pub struct ReadyPart {
    part: Part,
    prepared: Option<Prepared>,
}

impl ReadyPart {
    pub fn new(log: &Settled, number: usize, prepare: &Option<Prepare>) -> Result<Self> {
        let part = log.part(number)?;
        let prepared = prepare.as_ref().map(|prepare| prepare(&part.batch, &part.batch.rows));
        Ok(Self { part, prepared })
    }

    pub fn pass_on(
        self,
        destination: &mut dyn Destination,
        notes: &mut Notes,
        filter: &Filter,
    ) -> Result<()> {
        let Self { part: Part { batch, places }, prepared } = self;
        let locate = &mut |mark| places[mark as usize];
        let events = Events { batch: &batch, rows: &batch.rows, prepared, locate };
        notes.record(&events, filter);
        destination.record(events)
    }
}

impl<'a> LogParts<'a> {
    pub fn new(pool: &Pool, prepare: Option<Prepare>, filter: &'a Filter) -> Self {
        let (jobs, depth) = (pool.in_order(), pool.depth(JOBS_PER_THREAD));
        Self {
            prepare,
            filter,
            jobs,
            depth,
            waiting: Vec::new(),
            waiting_calls: 0,
            notes: Notes::default(),
        }
    }

    pub fn add(&mut self, settled: Settled, destination: &mut dyn Destination) -> Result<()> {
        let sizes = settled.part_sizes();
        let log = Arc::new(settled);
        for (number, size) in sizes.enumerate() {
            self.waiting.push((log.clone(), number));
            self.waiting_calls += size;
            if self.waiting_calls >= CALLS_PER_JOB {
                self.submit();
                self.pass_on(self.depth - 1, destination)?;
            }
        }
        Ok(())
    }

    /// Passes on all that has been added.
    pub fn flush(&mut self, destination: &mut dyn Destination) -> Result<()> {
        if !self.waiting.is_empty() {
            self.submit();
        }
        self.pass_on(0, destination)
    }

    fn submit(&mut self) {
        let (waiting, prepare) = (std::mem::take(&mut self.waiting), self.prepare.clone());
        self.waiting_calls = 0;
        let make_ready = move |(settled, number): (Arc<Settled>, usize)| {
            let is_file = settled.coverage().files > 0;
            Ok(Ready {
                begins_file: is_file && number == 0,
                ends_file: is_file && number + 1 == settled.part_sizes().len(),
                part: ReadyPart::new(&settled, number, &prepare)?,
            })
        };
        self.jobs.submit(|| waiting.into_iter().map(make_ready).collect());
    }

    fn pass_on(&mut self, jobs_to_leave: usize, destination: &mut dyn Destination) -> Result<()> {
        while self.jobs.in_flight() > jobs_to_leave
            && let Some(job) = self.jobs.next()
        {
            for Ready { begins_file, ends_file, part } in job? {
                if begins_file {
                    destination.begin_file(&part.part.batch.heading.file)?;
                }
                part.pass_on(destination, &mut self.notes, self.filter)?;
                if ends_file {
                    destination.end_file();
                }
            }
        }
        Ok(())
    }
}
