//! Finds the files in a folder that may be traces.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::error::{Error, Result};

const COMPRESSED_EXTENSIONS: [&str; 3] = [".gz", ".zst", ".zstd"];

/// Paths and lengths, in the byte order of the paths. That puts `session.jsonl` before the files
/// of its subagents in `session/`.
pub fn trace_files(
    folder: &Path,
    extensions: &[&str],
    roots: Option<&[PathBuf]>,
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
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_followed)
    {
        let file = entry.and_then(|entry| {
            if !entry.file_type().is_file() || !has_wanted_name(entry.path()) {
                return Ok(None);
            }
            Ok(Some((entry.metadata()?.len(), entry.into_path())))
        });
        match file {
            Ok(file) => files.extend(file.map(|(len, path)| (path, len))),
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
    files.sort_by(|(left, _), (right, _)| left.as_os_str().cmp(right.as_os_str()));
    if !link_targets.is_empty() {
        let mut seen = HashSet::new();
        files.retain(|(path, _)| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    }
    // A snapshot among traces was most likely made from them.
    if !files.iter().all(|(path, _)| has_snapshot_name(path)) {
        files.retain(|(path, _)| !has_snapshot_name(path));
    }
    Ok(files)
}

pub fn has_snapshot_name(path: &Path) -> bool {
    ends_with(path, &[".snap"])
}

fn ends_with(path: &Path, extensions: &[&str]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let name = COMPRESSED_EXTENSIONS.iter().find_map(|end| name.strip_suffix(end)).unwrap_or(&name);
    extensions.iter().any(|end| name.ends_with(end))
}
