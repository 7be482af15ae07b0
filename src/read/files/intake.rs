//! The way from a file to the ledger.

use std::sync::Arc;

use super::notes::Notes;
use crate::error::Result;
use crate::read::formats::logs::{LogJob, TakeJobs};
use crate::read::formats::pairing::LogPart;
use crate::read::ledger::{Part, TextStore};
use crate::scan::pool::{InOrder, Pool};
use crate::table::{Usage, Wanted};

const JOBS_PER_THREAD: usize = 2;

/// What any thread needs to make parts for one ledger.
#[derive(Clone)]
pub struct Terms {
    pub wanted: Wanted,
    pub texts: Arc<TextStore>,
    /// Whether our own events go to the ledger too, rather than straight to their sink.
    pub takes_events: bool,
    /// Whether an archive may be read, since it is alone or the logs are read as it has them.
    pub takes_archives: bool,
    /// Whether the ledger gets no other input, so that a lone part need not be encoded.
    pub is_only_input: bool,
}

pub struct Intake<'a> {
    pub terms: &'a Terms,
    pub take: &'a mut dyn FnMut(Part) -> Result<()>,
}

impl Intake<'_> {
    /// Has workers do the jobs that `read` makes, and takes their parts in order.
    pub fn take_jobs(
        &mut self,
        pool: &Pool,
        read: impl FnOnce(TakeJobs<'_>) -> Result<()>,
    ) -> Result<Notes> {
        let (mut jobs, mut notes) = (pool.in_order(), Notes::default());
        let (mut of_file, mut file) = ([Usage::default(); 2], None);
        let mut pass_on = |jobs: &mut InOrder<Result<LogPart>>, jobs_to_leave| -> Result<()> {
            while jobs.in_flight() > jobs_to_leave
                && let Some(job) = jobs.next()
            {
                let LogPart { part, coverage, lacks_subagents, disagreements, evaluation } = job?;
                of_file = [0, 1].map(|side| [of_file[side], evaluation[side]].into_iter().sum());
                file.get_or_insert_with(|| part.file.name.clone());
                notes.disagreements.merge(disagreements);
                notes.coverage.merge(&coverage);
                notes.lacks_subagents |= lacks_subagents;
                (self.take)(part)?;
            }
            Ok(())
        };
        let then = |job: LogJob, seal: fn(&mut Part)| {
            move || {
                let mut done = job()?;
                seal(&mut done.part);
                Ok(done)
            }
        };
        let (mut lone_job, mut may_be_lone) = (None, self.terms.is_only_input);
        read(&mut |job: LogJob| {
            if std::mem::take(&mut may_be_lone) {
                lone_job = Some(job);
                return Ok(());
            }
            for job in lone_job.take().into_iter().chain([job]) {
                jobs.submit(then(job, Part::encode));
            }
            pass_on(&mut jobs, pool.depth(JOBS_PER_THREAD) - 1)
        })?;
        if let Some(job) = lone_job {
            jobs.submit(then(job, Part::leave_loose));
        }
        pass_on(&mut jobs, 0)?;
        if let Some(file) = file {
            notes.disagreements.compare_evaluation(of_file, &file);
        }
        Ok(notes)
    }
}
