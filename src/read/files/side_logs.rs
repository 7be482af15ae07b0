//! A session includes its subagents, whose logs are files of their own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::notes::Notes;
use crate::error::Result;
use crate::read::formats::{LOG_KINDS, extensions};
use crate::scan::input::{Entry, Input, OpenReader};
use crate::scan::pool::Pool;

/// Lists the inputs and, after them, the subagents of the logs among them.
pub fn list_with<'a>(
    inputs: impl IntoIterator<Item = Input<'a>>,
    roots: Option<&[PathBuf]>,
    pool: &Pool,
) -> Result<Vec<(Entry, Option<OpenReader<'a>>)>> {
    let extensions = extensions();
    let mut entries = Entry::list(inputs, &extensions, roots, pool)?;
    let folders = unread_folders(entries.iter().map(|(entry, _)| entry));
    Entry::add_found(&mut entries, &folders, &extensions, roots, pool);
    Ok(entries)
}

/// Returns the folders with the subagents of the logs that were named, as far as no entry is in them.
fn unread_folders<'e>(entries: impl Iterator<Item = &'e Entry> + Clone) -> Vec<PathBuf> {
    let named = entries.clone().filter(|entry| entry.folder.is_none()).filter_map(Entry::path);
    let mut folders: Vec<PathBuf> = named.filter_map(folder_of).collect();
    if !folders.is_empty() {
        let read: BTreeSet<&Path> =
            entries.filter_map(Entry::path).flat_map(Path::ancestors).collect();
        folders.retain(|folder| !read.contains(&**folder));
        folders.sort();
        folders.dedup();
    }
    folders
}

/// The folder is within one that has the log's name, without its extensions.
fn folder_of(log: &Path) -> Option<PathBuf> {
    let (session, _) = log.file_name()?.to_str()?.rsplit_once(".jsonl")?;
    let names = LOG_KINDS.iter().filter_map(|kind| kind.traits.subagents_folder);
    names.map(|name| log.with_file_name(session).join(name)).find(|folder| folder.is_dir())
}

/// A note for a log that is the only input, although it has had subagents.
pub fn missing_subagents(entry: &Entry, of_log: &Notes) -> Option<String> {
    let kind = of_log.coverage.formats.first()?.log_kind()?;
    let is_named = entry.path().is_some() && entry.folder.is_none() && !of_log.has_archive;
    (is_named && of_log.lacks_subagents && kind.traits.subagents_folder.is_some()).then(|| {
        format!(
            "{} hands work to subagents, whose logs are not beside it and were not read",
            entry.name
        )
    })
}
