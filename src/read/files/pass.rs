//! Lists the files behind some inputs, reads them, and passes on what the ledger makes of their logs.

use super::destination::Destination;
use super::intake::Terms;
use super::outcome::Outcome;
use super::pages::PageReader;
use super::schedule::{Entries, Gathered, Schedule};
use super::{Reader, archives, harbor, old_opencode};
use crate::error::{Error, Result};
use crate::query::report::Invocation;
use crate::read::ledger::{Ledger, Pages, Purpose};
use crate::read::{archive, formats};
use crate::scan::input::{Entry, Input};
use crate::scan::pool::Pool;
use crate::table::Wanted;

impl Reader {
    pub(super) fn read<'a>(
        &self,
        inputs: impl IntoIterator<Item = Input<'a>>,
        destination: &mut dyn Destination,
    ) -> Result<Outcome> {
        let pool = &Pool::new(self.threads, self.tuning.caller_helps);
        let inputs = Vec::from_iter(inputs);
        let invocation = self.invocation(&inputs);
        let entries = self.entries(inputs, pool)?;

        // A log's rows go to their runs by their scopes, if they have any.
        let shown = destination.wanted();
        let mut wanted =
            if shown.parts.is_empty() { shown.clone() } else { shown.clone().with_runs() };
        let has_archives =
            entries.len() > 1 && archives::keys_of_archives(&entries, pool).is_some();
        if has_archives {
            archive::check_wanted(&wanted)?;
            wanted = archive::add_wants(wanted, []);
        }
        let mut ledger =
            Ledger::new(Wanted { parts: wanted.parts.clone(), ..shown }, self.tuning.ledger_bytes);
        let takes_archives = has_archives || entries.len() == 1;
        let terms = Terms {
            wanted,
            texts: ledger.texts(),
            takes_events: has_archives,
            takes_archives,
            is_only_input: entries.len() == 1,
        };
        let gathered = Schedule::read(self, entries, pool, destination, &mut ledger, terms)?;

        let mut pages = self.settle(ledger, Purpose::Answer, pool)?;
        let Gathered { mut notes, mut caveats, has_snapshots, in_snapshots, waiting_snapshots } =
            gathered;
        if notes.has_archive {
            notes.coverage.files = pages.count_files();
        }
        notes.merge(
            PageReader::new(destination, &self.filter, waiting_snapshots, pool)
                .read(&mut pages, &self.progress)?,
        );
        notes.add_tally(pages.tally, &mut caveats);
        let mut outcome = Outcome::of(self, notes, in_snapshots, destination, caveats);
        outcome.reading.invocation = Invocation { has_snapshots, ..invocation };
        Ok(outcome)
    }

    pub(super) fn entries<'a>(
        &self,
        inputs: impl IntoIterator<Item = Input<'a>>,
        pool: &Pool,
    ) -> Result<Entries<'a>> {
        let mut entries = Entries::from(Entry::list(
            inputs,
            &formats::extensions(),
            self.roots.as_deref(),
            pool,
        )?);
        harbor::skip_second_logs(&mut entries);
        old_opencode::skip_storage(&mut entries);
        Ok(entries)
    }

    pub(super) fn settle(&self, ledger: Ledger, purpose: Purpose, pool: &Pool) -> Result<Pages> {
        ledger.settle(purpose, pool, || self.progress.check_cancelled().map_err(Error::reading))
    }
}
