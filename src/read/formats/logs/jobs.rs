//! The jobs that finish the parts of a log.

use crate::error::{Place, Result};
use crate::read::formats::extract::LogFormat;
use crate::read::formats::pairing::{Log, LogPart};

/// Any thread can do it.
pub type LogJob = Box<dyn FnOnce() -> Result<LogPart> + Send>;
pub type TakeJobs<'a> = &'a mut dyn FnMut(LogJob) -> Result<()>;

/// Makes jobs of a file's facts.
pub trait Jobs<F: LogFormat> {
    /// Returns the log of the next job.
    fn log(&mut self) -> &mut Log;
    /// Takes all of `facts`, whose places are counted from `origin`.
    fn add(&mut self, facts: &mut Vec<(F::Fact, Place)>, origin: Place) -> Result<()>;
    /// Passes on all that has been added since the last job.
    fn finish(self) -> Result<()>;
}
