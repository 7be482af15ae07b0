//! Lists the files behind some inputs, reads them, and passes on what the ledger makes of their logs.

use super::intake::Terms;
use super::outcome::Outcome;
use super::pages::PageReader;
use super::schedule::{Entries, Gathered, Schedule};
use super::{Reader, archives, harbor, old_opencode, side_logs};
use crate::error::{Error, Result};
use crate::read::archive;
use crate::read::ledger::{Ledger, Pages, Purpose};
use crate::scan::input::Input;
use crate::scan::pool::Pool;
use crate::table::filter::Join;
use crate::table::{Sink, Wanted};

impl Reader {
    /// Gives `sink` the rows of `inputs`. Within one reading, copies of a logged row count once, and a run is
    /// joined from all its files.
    pub(crate) fn read<'a>(
        &self,
        inputs: impl IntoIterator<Item = Input<'a>>,
        sink: &mut dyn Sink,
    ) -> Result<Outcome> {
        let pool = &self.pool();
        self.read_entries(self.entries(inputs, pool)?, sink, pool)
    }

    pub(super) fn pool(&self) -> Pool {
        Pool::new(self.threads, self.tuning.caller_helps)
    }

    pub(super) fn read_entries(
        &self,
        mut entries: Entries<'_>,
        sink: &mut dyn Sink,
        pool: &Pool,
    ) -> Result<Outcome> {
        let shown = sink.wanted();
        let passed_over = self.pass_over(&mut entries, &shown, pool);

        // A log's rows go to their runs by their scopes, if they have any.
        let mut wanted =
            if shown.parts.is_empty() { shown.clone() } else { shown.clone().with_runs() };
        let has_archives =
            entries.len() > 1 && archives::keys_of_archives(&entries, pool).is_some();
        if has_archives {
            archive::check_wanted(&wanted)?;
            wanted = archive::add_wants(wanted, []);
        }
        let mut ledger = Ledger::new(
            Wanted { parts: wanted.parts.clone(), ..shown.clone() },
            self.tuning.ledger_bytes,
        );
        let takes_archives = has_archives || entries.len() == 1;
        let terms = Terms {
            wanted,
            texts: ledger.texts(),
            takes_events: has_archives || shown.settles_events,
            takes_archives,
            is_only_input: entries.len() == 1,
        };
        let gathered = Schedule::read(self, entries, pool, sink, &mut ledger, terms)?;

        let mut pages = self.settle(ledger, Purpose::Answer, &shown, pool)?;
        let Gathered { mut notes, mut caveats, has_snapshots, in_snapshots, waiting_snapshots } =
            gathered;
        notes.coverage.merge(&passed_over);
        if notes.has_archive {
            notes.coverage.files = pages.count_files();
        }
        let mut second_look = pages.second_look();
        notes.merge(PageReader::new(sink, &self.filter, waiting_snapshots, pool).read(
            &mut pages,
            second_look.as_mut(),
            &self.progress,
        )?);
        notes.add_tally(std::mem::take(&mut pages.tally), &self.filter.prices, &mut caveats);
        let mut outcome = Outcome::of(self, notes, in_snapshots, sink, caveats);
        outcome.second_look = second_look;
        outcome.reading.has_snapshots = has_snapshots;
        outcome.reading.table_of_causes = pages.table_of_causes();
        Ok(outcome)
    }

    pub(super) fn entries<'a>(
        &self,
        inputs: impl IntoIterator<Item = Input<'a>>,
        pool: &Pool,
    ) -> Result<Entries<'a>> {
        let mut entries = Entries::from(side_logs::list_with(inputs, self.roots.as_deref(), pool)?);
        harbor::skip_second_logs(&mut entries);
        old_opencode::skip_storage(&mut entries);
        Ok(entries)
    }

    pub(super) fn settle(
        &self,
        ledger: Ledger,
        purpose: Purpose,
        wanted: &Wanted,
        pool: &Pool,
    ) -> Result<Pages> {
        let go_on = || self.progress.check_cancelled().map_err(Error::reading);
        let mut pages = ledger.settle(purpose, pool, go_on)?;
        if let Some(join) = Join::new(&self.filter, wanted) {
            pages.join(join, go_on)?;
        }
        Ok(pages)
    }
}
