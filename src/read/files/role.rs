//! Which files a reading opens and what it takes them for, so that a program can keep from writing over them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use same_file::Handle;

#[cfg(feature = "parquet")]
use super::own_tables;
use super::{Reader, beside, companions, harbor, side_logs};
use crate::error::{Error, ErrorKind, Result};
#[cfg(feature = "parquet")]
use crate::read::formats::containers::{Binary, Opened};
use crate::read::formats::detect::{ARCHIVE_MAGIC, Detected, SNAPSHOT_MAGIC, other_packing};
use crate::scan::input::{Entry, Input, Progress, Stream};
use crate::scan::pool::Pool;
use crate::table::{Format, Wanted};

/// SQLite keeps a database's latest rows, and their index, in files whose names add these.
const DATABASE_ENDINGS: [&str; 2] = ["-wal", "-shm"];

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
    /// A file that belongs to a log, such as the `result.json` of a Harbor trial.
    Companion,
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
        let entries = side_logs::list_with(inputs, self.roots.as_deref(), pool)?;
        let is_the_file = |other: &PathBuf| open_regular(other).is_some_and(|(_, it)| it == file);
        let mut role = None;
        for (entry, _) in &entries {
            if entry.len != Some(len) || entry.handle().is_none_or(|handle| handle != file) {
                continue;
            }
            match self.role_of_entry(entry, path, len)? {
                Some(Role::Trace) => return Ok(Some(Role::Trace)),
                other => role = role.or(other),
            }
        }
        let side_files = side_files(entries.iter().map(|(entry, _)| entry));
        Ok(role.or(side_files.iter().any(is_the_file).then_some(Role::Companion)))
    }

    /// The files that reading `inputs` may open: those that are named, those in their folders, and those
    /// that belong to any of them. Standard input and readers are not among them.
    pub fn files_of<'a>(
        &self,
        inputs: impl IntoIterator<Item = Input<'a>>,
    ) -> Result<Vec<PathBuf>> {
        let entries = side_logs::list_with(inputs, self.roots.as_deref(), &Pool::THIS_THREAD)?;
        let entries = || entries.iter().map(|(entry, _)| entry);
        let listed = entries().filter_map(Entry::path).map(Path::to_owned);
        Ok(listed.chain(side_files(entries())).collect())
    }

    fn role_of_entry(&self, listed: &Entry, path: &Path, len: u64) -> Result<Option<Role>> {
        // It is opened by `path`, since looking at standard input would use it up.
        let mut entry = Entry::at(path, len);
        entry.folder = listed.folder;
        let pool = &Pool::THIS_THREAD;
        let mut stream = entry.open(None, &Progress::default(), pool)?;
        let settings = self.bare_settings(&entry, Wanted::default(), Default::default());
        Ok(match self.detect(&entry, &mut stream, &settings) {
            Detected::Snapshot => Some(Role::Snapshot),
            Detected::Archive => Some(Role::Archive),
            _ if listed.folder.is_none() => Some(Role::Trace),
            #[cfg(feature = "parquet")]
            Detected::Binary(binary @ Binary::Parquet) => match binary
                .open(stream, None, pool, &settings)
            {
                Ok(Opened::Table(table)) if own_tables::has_our_columns(table.columns()) => None,
                _ => Some(Role::Trace),
            },
            // A file that cannot be decompressed only looks like no trace.
            Detected::Undecided(_) if stream.check().is_ok() => {
                self.is_companion(listed).then_some(Role::Companion)
            }
            _ => Some(Role::Trace),
        })
    }

    fn is_companion(&self, entry: &Entry) -> bool {
        let is_result_of_trial = || {
            let kind = Format::Atif.log_kind().expect("it is in the registry");
            beside::read(entry, kind, self.roots.as_deref()).trial.is_some()
        };
        entry.path().is_some_and(|path| {
            companions::is_companion(path) || harbor::is_lone_result(path) && is_result_of_trial()
        })
    }
}

/// Whether a file is an [archive](crate::Archive) of any version, compressed or not. It is an error if
/// the file cannot be looked into.
pub fn is_archive(path: impl AsRef<Path>) -> Result<bool> {
    let entry = Entry::at(path.as_ref(), 0);
    let mut stream = entry.open(None, &Progress::default(), &Pool::THIS_THREAD)?;
    let opening = stream.prefix(ARCHIVE_MAGIC.len());
    if opening.starts_with(ARCHIVE_MAGIC) {
        return Ok(true);
    } else if let Some(reason) = other_packing(opening) {
        return Err(Error::new(ErrorKind::Unsupported, reason));
    }
    stream.check().map(|()| false).map_err(Error::reading)
}

/// Opens an input if it is a named file that holds a snapshot. What is wrong with it is said when it is read.
pub fn open_snapshot(input: &Input<'_>) -> Option<Stream<'static>> {
    let entry = Entry::at(input.named_path().filter(|path| path.is_file())?, 0);
    let mut stream = entry.open(None, &Progress::default(), &Pool::THIS_THREAD).ok()?;
    stream.prefix(SNAPSHOT_MAGIC.len()).starts_with(SNAPSHOT_MAGIC).then_some(stream)
}

/// The existing files that are read with some of `entries`, each for another than itself.
fn side_files<'a>(entries: impl Iterator<Item = &'a Entry>) -> BTreeSet<PathBuf> {
    let mut files = BTreeSet::new();
    for log in entries.filter_map(|entry| std::path::absolute(entry.path()?).ok()) {
        files.extend(beside::files(&log).filter(|file| *file != log));
        // Most files of a large folder are of JSON, and asking for what is beside each would take long.
        if log.extension().is_none_or(|extension| extension != "json" && extension != "jsonl") {
            let database = log.canonicalize().unwrap_or(log).into_os_string();
            for ending in DATABASE_ENDINGS {
                let mut name = database.clone();
                name.push(ending);
                files.insert(name.into());
            }
        }
    }
    files.retain(|file| file.is_file());
    files
}

fn open_regular(path: &Path) -> Option<(u64, Handle)> {
    let metadata = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
    Some((metadata.len(), Handle::from_path(path).ok()?))
}
