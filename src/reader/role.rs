//! Whether a file is among the inputs, so that a program can keep from writing over it.

use std::path::Path;

use same_file::Handle;

use super::Reader;
use super::destination::Folding;
use crate::error::Result;
use crate::fold::Fold;
use crate::formats::detect::Detected;
use crate::formats::extensions;
use crate::input::{Entry, Input, Progress};
use crate::pool::Pool;

/// What a [`Reader`] takes a file for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Events or a log, or anything else that was named as an input.
    Trace,
    /// A snapshot.
    Snapshot,
    /// An archive.
    Archive,
}

impl Reader {
    /// What reading `inputs` would take the regular file at `path` for, under any of its names. It is
    /// `None` if they do not include the file, or would pass over it.
    pub fn role_of<'a>(
        &self,
        path: &Path,
        inputs: impl IntoIterator<Item = Input<'a>>,
    ) -> Result<Option<Role>> {
        // What cannot be opened is no input.
        let Some((len, file)) = open_regular(path) else { return Ok(None) };
        let pool = &Pool::THIS_THREAD;
        let entries = Entry::list(inputs, &extensions(), self.roots.as_deref(), pool)?;
        let mut role = None;
        for (entry, _) in entries {
            if entry.len != Some(len) || entry.handle().is_none_or(|handle| handle != file) {
                continue;
            }
            // Opened by `path`, since looking at standard input would use it up.
            let (entry, is_named) = (Entry::at(path, len), entry.folder.is_none());
            let mut stream = entry.open(None, &Progress::default(), pool)?;
            let settings =
                self.settings(&entry, &Folding { fold: &mut Fold::new(), filter: &self.filter });
            match self.detect(&entry, &mut stream, &settings) {
                Detected::Snapshot => role = Some(Role::Snapshot),
                Detected::Archive => role = Some(Role::Archive),
                Detected::Undecided(_) if !is_named => {}
                _ => return Ok(Some(Role::Trace)),
            }
        }
        Ok(role)
    }
}

fn open_regular(path: &Path) -> Option<(u64, Handle)> {
    let metadata = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
    Some((metadata.len(), Handle::from_path(path).ok()?))
}
