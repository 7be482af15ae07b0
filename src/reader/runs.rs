//! Has workers finish the runs of one file, and passes their events on in order. Runs have no
//! copies, so they wait neither for their file's turn nor for its end.

use std::sync::Arc;

use super::destination::Destination;
use super::log_parts::ReadyPart;
use super::notes::Notes;
use crate::error::Result;
use crate::filter::Filter;
use crate::formats::Coverage;
use crate::formats::ledger::{Beginnings, Log, Overlaps, Seen, Settled};
use crate::formats::logs::Runs;
use crate::model::Prepare;
use crate::pool::{InOrder, Pool};

const JOBS_PER_THREAD: usize = 2;

/// What a job has made of some runs.
#[derive(Default)]
struct Done {
    coverage: Coverage,
    beginnings: Beginnings,
    parts: Vec<ReadyPart>,
}

pub struct RunParts<'a> {
    destination: &'a mut dyn Destination,
    filter: &'a Filter,
    prepare: Option<Prepare>,
    jobs: InOrder<Result<Done>>,
    overlaps: Overlaps,
    depth: usize,
    notes: Notes,
}

impl<'a> RunParts<'a> {
    pub fn new(pool: &Pool, destination: &'a mut dyn Destination, filter: &'a Filter) -> Self {
        let (jobs, depth) = (pool.in_order(), pool.depth(JOBS_PER_THREAD));
        let (prepare, notes) = (destination.prepare(), Notes::default());
        Self { destination, filter, prepare, jobs, overlaps: Overlaps::default(), depth, notes }
    }

    pub fn add(&mut self, runs: Runs) -> Result<()> {
        match runs {
            Runs::Unpaired(pair) => {
                let prepare = self.prepare.clone();
                self.submit(move || {
                    let (settled, done) = settle(pair()?);
                    let numbers = 0..settled.part_sizes().len();
                    let parts = numbers.map(|number| ReadyPart::new(&settled, number, &prepare));
                    Ok(Done { parts: parts.collect::<Result<_>>()?, ..done })
                })
            }
            // All the parts of a long run together might not fit in memory.
            Runs::Paired(log) => {
                let (settled, done) = settle(*log);
                self.submit(|| Ok(done))?;
                let settled = Arc::new(settled);
                for number in 0..settled.part_sizes().len() {
                    let (settled, prepare) = (settled.clone(), self.prepare.clone());
                    self.submit(move || {
                        Ok(Done {
                            parts: vec![ReadyPart::new(&settled, number, &prepare)?],
                            ..Done::default()
                        })
                    })?;
                }
                Ok(())
            }
        }
    }

    /// `file` is the log that is left when all its runs have been added.
    pub fn finish(mut self, file: Log) -> Result<Notes> {
        self.pass_on(0)?;
        self.notes.coverage.merge(&settle(file).1.coverage);
        Ok(self.notes)
    }

    fn submit(&mut self, job: impl FnOnce() -> Result<Done> + Send + 'static) -> Result<()> {
        self.jobs.submit(job);
        self.pass_on(self.depth - 1)
    }

    fn pass_on(&mut self, jobs_to_leave: usize) -> Result<()> {
        while self.jobs.in_flight() > jobs_to_leave
            && let Some(job) = self.jobs.next()
        {
            let Done { mut coverage, beginnings, parts } = job?;
            coverage.overlapping_runs = self.overlaps.count(&beginnings);
            self.notes.coverage.merge(&coverage);
            for part in parts {
                part.pass_on(self.destination, &mut self.notes, self.filter)?;
            }
        }
        Ok(())
    }
}

fn settle(mut log: Log) -> (Settled, Done) {
    let (mut seen, beginnings) = (Seen::default(), log.take_beginnings());
    seen.survey(&mut log);
    let settled = seen.settle(log, true);
    let mut coverage = settled.coverage().clone();
    coverage.unanswered_calls += seen.unanswered_calls();
    (settled, Done { coverage, beginnings, parts: Vec::new() })
}
