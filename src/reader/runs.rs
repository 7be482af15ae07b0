//! Has workers finish the runs of one file, and passes their events on in order. Runs have no
//! copies, so they wait neither for their file's turn nor for its end.

use std::sync::Arc;

use super::destination::Destination;
use super::log_parts::ReadyPart;
use super::notes::Notes;
use crate::error::Result;
use crate::filter::Filter;
use crate::formats::Coverage;
use crate::formats::ledger::{Log, Seen, Settled};
use crate::formats::logs::Runs;
use crate::model::Prepare;
use crate::pool::{InOrder, Pool};

const JOBS_PER_THREAD: usize = 2;

pub struct RunParts<'a> {
    destination: &'a mut dyn Destination,
    filter: &'a Filter,
    prepare: Option<Prepare>,
    jobs: InOrder<Result<(Coverage, Vec<ReadyPart>)>>,
    depth: usize,
    notes: Notes,
}

impl<'a> RunParts<'a> {
    pub fn new(pool: &Pool, destination: &'a mut dyn Destination, filter: &'a Filter) -> Self {
        let (jobs, depth) = (pool.in_order(), pool.depth(JOBS_PER_THREAD));
        let (prepare, notes) = (destination.prepare(), Notes::default());
        Self { destination, filter, prepare, jobs, depth, notes }
    }

    pub fn add(&mut self, runs: Runs) -> Result<()> {
        match runs {
            Runs::Unpaired(pair) => {
                let prepare = self.prepare.clone();
                self.submit(move || {
                    let (settled, coverage) = settle(pair()?);
                    let numbers = 0..settled.part_sizes().len();
                    let parts = numbers.map(|number| ReadyPart::new(&settled, number, &prepare));
                    Ok((coverage, parts.collect::<Result<_>>()?))
                })
            }
            // All the parts of a long run together might not fit in memory.
            Runs::Paired(log) => {
                let (settled, coverage) = settle(*log);
                self.notes.coverage.merge(&coverage);
                let settled = Arc::new(settled);
                for number in 0..settled.part_sizes().len() {
                    let (settled, prepare) = (settled.clone(), self.prepare.clone());
                    self.submit(move || {
                        Ok((Coverage::default(), vec![ReadyPart::new(&settled, number, &prepare)?]))
                    })?;
                }
                Ok(())
            }
        }
    }

    /// `file` is the log that is left when all its runs have been added.
    pub fn finish(mut self, file: Log) -> Result<Notes> {
        self.pass_on(0)?;
        self.notes.coverage.merge(&settle(file).1);
        Ok(self.notes)
    }

    fn submit(
        &mut self,
        job: impl FnOnce() -> Result<(Coverage, Vec<ReadyPart>)> + Send + 'static,
    ) -> Result<()> {
        self.jobs.submit(job);
        self.pass_on(self.depth - 1)
    }

    fn pass_on(&mut self, jobs_to_leave: usize) -> Result<()> {
        while self.jobs.in_flight() > jobs_to_leave
            && let Some(job) = self.jobs.next()
        {
            let (coverage, parts) = job?;
            self.notes.coverage.merge(&coverage);
            for part in parts {
                part.pass_on(self.destination, &mut self.notes, self.filter)?;
            }
        }
        Ok(())
    }
}

fn settle(log: Log) -> (Settled, Coverage) {
    let mut seen = Seen::default();
    let settled = seen.settle(log, true);
    let mut coverage = settled.coverage().clone();
    coverage.unanswered_calls += seen.unanswered_calls();
    (settled, coverage)
}
