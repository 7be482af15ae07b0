//! Finds the files in a folder that may be traces.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::error::{Error, Result};
use crate::pool::Pool;

const PATHS_PER_JOB: usize = 256;
const COMPRESSED_EXTENSIONS: [&str; 3] = [".gz", ".zst", ".zstd"];

/// Paths and lengths, in the byte order of the paths. That puts `session.jsonl` before the files
/// of its subagents in `session/`.
pub fn trace_files(
    folder: &Path,
    extensions: &[&str],
    roots: Option<&[PathBuf]>,
    pool: &Pool,
) -> Result<Vec<(PathBuf, u64)>> {
    let has_wanted_name = |path: &Path| ends_with(path, extensions) || has_snapshot_name(path);
    // A link that leads nowhere counts as leading outside, so the two cannot be told apart.
    let is_allowed = |target: Option<&PathBuf>| {
        roots.is_none_or(|roots| {
            target.is_some_and(|target| roots.iter().any(|root| target.starts_with(root)))
        })
    };
    let mut link_targets = HashSet::new();
    let is_followed = |entry: &DirEntry| {
        !entry.path_is_symlink() || {
            let target = entry.path().canonicalize().ok();
            is_allowed(target.as_ref())
                && (link_targets.insert(target) || !entry.file_type().is_dir())
        }
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder)
        .follow_links(true)
        .sort_by(|left, right| left.path().as_os_str().cmp(right.path().as_os_str()))
        .into_iter()
        .filter_entry(is_followed)
    {
        match entry {
            Ok(entry) if entry.file_type().is_file() && has_wanted_name(entry.path()) => {
                files.push(entry.into_path())
            }
            Ok(_) => {}
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                let is_stray_link = path.is_symlink()
                    && !(is_allowed(path.canonicalize().ok().as_ref()) && has_wanted_name(&path));
                // A loop has no I/O error, and holds nothing that the walk has not seen.
                if !is_stray_link && let Some(cause) = error.into_io_error() {
                    return Err(Error::reading(cause).in_file(&path.display().to_string()));
                }
            }
        }
    }
    files.sort_by(|left: &PathBuf, right| left.as_os_str().cmp(right.as_os_str()));
    if !link_targets.is_empty() {
        let mut seen = HashSet::new();
        files.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    }
    // A snapshot among traces was most likely made from them.
    if !files.iter().all(|path| has_snapshot_name(path)) {
        files.retain(|path| !has_snapshot_name(path));
    }
    with_lengths(files, pool)
}

/// Asking for a length costs a good part of reading a small file, so it is shared out too.
fn with_lengths(paths: Vec<PathBuf>, pool: &Pool) -> Result<Vec<(PathBuf, u64)>> {
    let with_length = |path: PathBuf| match path.metadata() {
        Ok(metadata) => Ok((path, metadata.len())),
        Err(cause) => Err(Error::reading(cause).in_file(&path.to_string_lossy())),
    };
    let (mut jobs, mut paths) = (pool.in_order(), paths.into_iter());
    while paths.len() > 0 {
        let some: Vec<_> = paths.by_ref().take(PATHS_PER_JOB).collect();
        jobs.submit(move || some.into_iter().map(with_length).collect::<Vec<_>>());
    }
    std::iter::from_fn(|| jobs.next()).flatten().collect()
}

pub fn has_snapshot_name(path: &Path) -> bool {
    ends_with(path, &[".snap"])
}

fn ends_with(path: &Path, extensions: &[&str]) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    let name = COMPRESSED_EXTENSIONS.iter().find_map(|end| strip_end(name, end)).unwrap_or(name);
    extensions.iter().any(|end| strip_end(name, end).is_some())
}

fn strip_end<'a>(name: &'a [u8], end: &str) -> Option<&'a [u8]> {
    let (rest, found) = name.split_at(name.len().checked_sub(end.len())?);
    found.eq_ignore_ascii_case(end.as_bytes()).then_some(rest)
}
