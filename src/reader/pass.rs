//! Lists the files behind some inputs, and chooses how they are read.

use super::destination::Destination;
use super::outcome::Outcome;
use super::schedule::{Entries, Schedule};
use super::{Reader, archives, harbor, old_opencode};
use crate::error::Result;
use crate::formats;
use crate::input::{Entry, Input};
use crate::pool::Pool;
use crate::report::Invocation;

impl Reader {
    pub(super) fn read<'a>(
        &self,
        inputs: impl IntoIterator<Item = Input<'a>>,
        destination: &mut dyn Destination,
    ) -> Result<Outcome> {
        let pool = Pool::new(self.threads, self.tuning.caller_helps);
        let inputs = Vec::from_iter(inputs);
        let invocation = self.invocation(&inputs);
        let mut entries = Entries::from(Entry::list(
            inputs,
            &formats::extensions(),
            self.roots.as_deref(),
            &pool,
        )?);
        harbor::skip_second_logs(&mut entries);
        old_opencode::skip_storage(&mut entries);
        let mut outcome = if entries.len() > 1
            && !destination.wanted().identities
            && archives::has_archive(&entries)
        {
            self.read_through_archive(entries, pool, destination)?
        } else {
            Schedule::read(self, entries, pool, destination)?
        };
        outcome.reading.invocation =
            Invocation { has_snapshots: outcome.reading.invocation.has_snapshots, ..invocation };
        Ok(outcome)
    }
}
