//! Cuts a long file of sessions or spans into several logs, so that memory does not follow its length.
//! The ledger joins a run that is cut in two, as it joins one that is in two files.

use super::jobs::{Jobs, TakeJobs};
use crate::error::{Place, Result};
use crate::read::formats::extract::LogFormat;
use crate::read::formats::pairing::Log;

/// A call that has no result yet puts off a cut until the part is this many times as long. Its log
/// knows more of its waits than the ledger could.
const PATIENCE: u64 = 8;

pub struct Cuts<'a, F> {
    format: F,
    log: Log,
    /// Where the log began in its file, and how much of that it takes before it may end.
    start_byte: u64,
    part_bytes: u64,
    take: TakeJobs<'a>,
}

impl<'a, F: LogFormat> Cuts<'a, F> {
    pub fn new(log: Log, part_bytes: usize, take: TakeJobs<'a>) -> Self {
        Self { format: F::default(), log, start_byte: 0, part_bytes: part_bytes as u64, take }
    }

    #[cold]
    fn cut(&mut self, place: Place) -> Result<()> {
        let next = self.log.next(0);
        self.format.cut(&mut self.log);
        let log = std::mem::replace(&mut self.log, next);
        self.start_byte = place.byte;
        (self.take)(Box::new(|| log.finish()))
    }
}

impl<F: LogFormat> Jobs<F> for Cuts<'_, F> {
    fn log(&mut self) -> &mut Log {
        &mut self.log
    }

    fn add(&mut self, facts: &mut Vec<(F::Fact, Place)>, origin: Place) -> Result<()> {
        for (fact, place) in facts.drain(..) {
            let place = place.after(origin);
            let bytes = place.byte.saturating_sub(self.start_byte);
            if bytes >= self.part_bytes
                && self.format.may_cut_before(&fact, &self.log)
                && (!self.log.has_open_calls() || bytes / PATIENCE >= self.part_bytes)
            {
                self.cut(place)?;
            }
            self.log.move_to(place);
            self.format.apply(fact, place, &mut self.log);
        }
        Ok(())
    }

    fn finish(self) -> Result<()> {
        let Self { format, mut log, take, .. } = self;
        format.finish(&mut log);
        take(Box::new(|| log.finish()))
    }
}
