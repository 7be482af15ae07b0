//! A session includes its *side logs*, which are files of their own: those of its subagents, or its telemetry.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::notes::Notes;
use crate::error::Result;
use crate::read::formats::{LOG_KINDS, extensions};
use crate::scan::input::{Entry, Input, OpenReader};
use crate::scan::pool::Pool;

/// Lists the inputs and, after them, the side logs of the logs among them.
pub fn list_with<'a>(
    inputs: impl IntoIterator<Item = Input<'a>>,
    roots: Option<&[PathBuf]>,
    pool: &Pool,
) -> Result<Vec<(Entry, Option<OpenReader<'a>>)>> {
    let extensions = extensions();
    let mut entries = Entry::list(inputs, &extensions, roots, pool)?;
    let paths = unread(entries.iter().map(|(entry, _)| entry));
    Entry::add_found(&mut entries, &paths, &extensions, roots, pool);
    Ok(entries)
}

/// Returns where the side logs of the logs that were named are, as far as no entry is there.
fn unread<'e>(entries: impl Iterator<Item = &'e Entry> + Clone) -> Vec<PathBuf> {
    let named = entries.clone().filter(|entry| entry.folder.is_none()).filter_map(Entry::path);
    let mut paths: Vec<PathBuf> = named.filter_map(side_logs_of).collect();
    if !paths.is_empty() {
        let read: BTreeSet<&Path> =
            entries.filter_map(Entry::path).flat_map(Path::ancestors).collect();
        paths.retain(|path| !read.contains(&**path));
        paths.sort();
        paths.dedup();
    }
    paths
}

/// Their folder or file is named after the log, without its extensions.
fn side_logs_of(log: &Path) -> Option<PathBuf> {
    let (session, _) = log.file_name()?.to_str()?.rsplit_once(".jsonl")?;
    LOG_KINDS.iter().map(|kind| &kind.traits).find_map(|traits| {
        let folder = traits.subagents_folder.map(|name| log.with_file_name(session).join(name));
        let file = traits.telemetry_ending.map(|end| log.with_file_name(format!("{session}{end}")));
        folder.filter(|it| it.is_dir()).or(file.filter(|it| it.is_file()))
    })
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
