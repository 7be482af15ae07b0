//! A session includes its subagents, whose logs are files of their own.

use std::collections::VecDeque;
use std::path::Path;

use super::notes::Notes;
use crate::scan::input::Entry;

/// A note for a log that was named without its subagents'. `all` are the paths of all inputs.
pub fn missing(entry: &Entry, of_log: &Notes, all: &[Box<Path>]) -> Option<String> {
    let path = entry.path().filter(|_| entry.folder.is_none() && !of_log.has_archive)?;
    let folder = path
        .with_extension("")
        .join(of_log.coverage.formats.first()?.log_kind()?.traits.subagents_folder?);
    let name = &entry.name;
    if folder.is_dir() {
        let is_read = all.iter().any(|path| path.starts_with(&folder));
        (!is_read).then(|| {
            format!("the subagents of {name} were not read; name {} too", folder.display())
        })
    } else {
        (all.len() == 1 && of_log.lacks_subagents).then(|| {
            format!(
                "{name} hands work to subagents, whose logs are not beside it and were not read"
            )
        })
    }
}

/// Only a file that was named can get the note, so a folder's paths are mostly not worth copying.
pub fn paths<R>(entries: &VecDeque<(Entry, R)>) -> Vec<Box<Path>> {
    let is_needed = entries.iter().any(|(entry, _)| entry.folder.is_none());
    entries
        .iter()
        .filter(|_| is_needed)
        .filter_map(|(entry, _)| entry.path())
        .map(Box::from)
        .collect()
}
