//! Which session was written to last.

use std::cmp::Reverse;
use std::path::Path;
use std::time::SystemTime;

use super::Reader;
use crate::error::{Error, Result};
use crate::query::report::Selection;
use crate::read::formats::extensions;
use crate::scan::input::{Entry, Input};
use crate::scan::pool::Pool;
use crate::table::filter::Filter;

impl Reader {
    /// The session of the latest call in the newest file of `inputs` that has one, for
    /// [`Filter::session`].
    pub fn last_session<'a>(&self, inputs: impl IntoIterator<Item = Input<'a>>) -> Result<String> {
        let entries =
            Entry::list(inputs, &extensions(), self.roots.as_deref(), &Pool::THIS_THREAD)?;
        if !entries.iter().all(|(entry, _)| entry.is_file()) {
            return Err(Error::invalid(
                "the last session can be told only among files, not on a pipe",
            ));
        }
        let mut paths: Vec<_> =
            entries.iter().rev().filter_map(|(entry, _)| entry.path()).collect();
        paths.sort_by_cached_key(|path| Reverse(written_at(path)));
        let reader = self
            .clone()
            .filter(Filter::default().condition("session=*")?)
            .progress(self.progress.child());
        // What is wrong with a file is said when the trace is read.
        let session_of = |path: &&Path| {
            let listed =
                reader.list([Input::found(path)], Selection { len: 1, ..Selection::default() });
            listed.ok()?.0.calls.first()?.event().scope.session.map(str::to_owned)
        };
        let session = paths.iter().find_map(session_of);
        reader.progress.retract();
        session.ok_or_else(|| Error::invalid("no call has a session, so there is no last one"))
    }
}

/// A database's recent rows are in a file beside it.
fn written_at(path: &Path) -> Option<SystemTime> {
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    let extension =
        path.extension().and_then(|end| end.to_str()).filter(|end| matches!(*end, "db" | "sqlite"));
    let recent = extension.map(|end| path.with_extension(format!("{end}-wal")));
    // Merely reading the database leaves an empty one.
    let recent = recent.filter(|file| file.metadata().is_ok_and(|metadata| metadata.len() > 0));
    modified(path).max(recent.as_deref().and_then(modified))
}
