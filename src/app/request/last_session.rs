//! Which session was written to last.

use std::cmp::Reverse;
use std::path::Path;
use std::time::SystemTime;

use crate::error::{Error, Result};
use crate::query::list::RowSelection;
use crate::read::files::Reader;
use crate::read::formats::extensions;
use crate::scan::input::{Entry, Input};
use crate::scan::pool::Pool;
use crate::table::filter::Filter;
use crate::table::{Datum, Grouping, Table, Zone};

impl Reader {
    /// The session of the latest call in the newest file of `inputs` that has one.
    pub(super) fn last_session(&self, inputs: &[Input<'_>]) -> Result<String> {
        let on_pipe =
            || Error::invalid("the last session can be told only among files, not on a pipe");
        let inputs: Vec<_> =
            inputs.iter().map(Input::again).collect::<Option<_>>().ok_or_else(on_pipe)?;
        let entries =
            Entry::list(inputs, &extensions(), self.roots.as_deref(), &Pool::THIS_THREAD)?;
        if !entries.iter().all(|(entry, _)| entry.is_file()) {
            return Err(on_pipe());
        }
        let mut files: Vec<_> = entries.iter().rev().map(|(entry, _)| entry).collect();
        files.sort_by_cached_key(|file| Reverse(written_at(file)));
        let mut reader = self.clone();
        (reader.filter, reader.progress) =
            (Filter::default().with("where", "session=*")?, self.progress.child());
        let by = Some(Grouping::new(&["session"], Table::Calls, Zone::default())?);
        let latest = RowSelection { len: 1, shows_secrets: true, by, ..RowSelection::default() };
        let session_of = |path: &Path| {
            let mut session = None;
            let on_row = |row: &[Datum<'_>]| {
                session = row.last().and_then(Datum::spelling).map(String::from);
                Ok(())
            };
            // What is wrong with a file is said when the trace is read.
            reader.for_each_row([Input::found(path)], Table::Calls, &latest, on_row).ok()?;
            session
        };
        let session = files.iter().filter_map(|file| file.path()).find_map(session_of);
        reader.progress.retract();
        session.ok_or_else(|| Error::invalid("no call has a session, so there is no last one"))
    }
}

/// A database's recent rows are in a file beside it.
fn written_at(file: &Entry) -> Option<SystemTime> {
    let of_recent_rows = || {
        let path = file.path()?;
        let extension = path.extension()?.to_str().filter(|end| matches!(*end, "db" | "sqlite"))?;
        let metadata = path.with_extension(format!("{extension}-wal")).metadata().ok()?;
        // Merely reading the database leaves an empty one.
        metadata.modified().ok().filter(|_| metadata.len() > 0)
    };
    file.modified.max(of_recent_rows())
}
