//! Gathers the facts of whole runs into jobs. Runs have nothing to do with each other, so any thread
//! can pair them.
//!
//! Where a job ends depends on the facts alone, and so no result depends on the threads or the
//! chunks.

use crate::error::{Place, Result};
use crate::formats::extract::LogFormat;
use crate::formats::ledger::Log;
use crate::formats::settings::Beside;

/// A job ends with the first run that gives it this many facts.
const FACTS_PER_JOB: usize = 2048;
/// Facts hold failures' texts, so no more than this many wait. A run that has more is paired as it
/// is read.
const MAX_WAITING_FACTS: usize = 8192;

/// Some whole runs of a log that is still being read.
pub enum Runs {
    /// A job that pairs them, and gives a small log.
    Unpaired(Box<dyn FnOnce() -> Result<Log> + Send>),
    /// A log of any size.
    Paired(Box<Log>),
}

pub type TakeRuns<'a> = &'a mut dyn FnMut(Runs) -> Result<()>;

pub struct RunJobs<'a, F: LogFormat> {
    /// The reader's state and the log for the next job. They are new unless `is_long`.
    format: F,
    log: Log,
    is_long: bool,
    waiting: Vec<(F::Fact, Place)>,
    /// A state that only tells where runs end.
    onlooker: F,
    /// How many runs of the file have ended.
    ended: u64,
    beside: &'a Beside,
    take: TakeRuns<'a>,
}

impl<'a, F: LogFormat> RunJobs<'a, F> {
    pub fn new(file: &Log, beside: &'a Beside, take: TakeRuns<'a>) -> Self {
        let (format, log) = (F::default(), file.for_runs_after(0));
        Self {
            onlooker: F::default(),
            format,
            log,
            is_long: false,
            waiting: Vec::new(),
            ended: 0,
            beside,
            take,
        }
    }

    #[inline]
    pub fn add(&mut self, fact: F::Fact, place: Place) -> Result<()> {
        let ends_run = self.onlooker.ends_run(&fact);
        self.waiting.push((fact, place));
        self.ended += u64::from(ends_run);
        if ends_run && (self.is_long || self.waiting.len() >= FACTS_PER_JOB) {
            return self.pass_on();
        }
        if self.waiting.len() >= MAX_WAITING_FACTS {
            self.is_long = true;
            for (fact, place) in self.waiting.drain(..) {
                self.log.move_to(place);
                self.format.apply(fact, place, &mut self.log);
            }
        }
        Ok(())
    }

    /// Passes on all that has been added since the last job.
    pub fn pass_on(&mut self) -> Result<()> {
        let room = Vec::with_capacity(self.waiting.len() + self.waiting.len() / 8);
        let facts = std::mem::replace(&mut self.waiting, room);
        let next_log = self.log.for_runs_after(self.ended);
        let mut log = std::mem::replace(&mut self.log, next_log);
        let (mut format, beside) = (std::mem::take(&mut self.format), self.beside.clone());
        let pair = move || {
            for (fact, place) in facts {
                log.move_to(place);
                format.apply(fact, place, &mut log);
            }
            format.finish(&mut log);
            log.finish(&beside)
        };
        if std::mem::take(&mut self.is_long) {
            (self.take)(Runs::Paired(Box::new(pair()?)))
        } else {
            (self.take)(Runs::Unpaired(Box::new(pair)))
        }
    }
}
