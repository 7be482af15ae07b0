//! Finds the files in a folder that may be traces.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::{Error, Result};

const EXTENSIONS: [&str; 4] = [".json", ".jsonl", ".ndjson", ".snap"];
const COMPRESSED_EXTENSIONS: [&str; 3] = [".gz", ".zst", ".zstd"];

/// Paths and lengths, in the byte order of the paths. That puts `session.jsonl` before the files
/// of its subagents in `session/`.
pub fn trace_files(folder: &Path, roots: Option<&[PathBuf]>) -> Result<Vec<(PathBuf, u64)>> {
    // A link that leads nowhere counts as leading outside, so the two cannot be told apart.
    let leads_outside = |path: &Path| {
        roots.is_some_and(|roots| {
            !path.canonicalize().is_ok_and(|path| roots.iter().any(|root| path.starts_with(root)))
        })
    };
    let walk = WalkDir::new(folder).follow_links(true).into_iter();
    let mut files = Vec::new();
    for entry in
        walk.filter_entry(|entry| !(entry.path_is_symlink() && leads_outside(entry.path())))
    {
        let file = entry.and_then(|entry| {
            if !entry.file_type().is_file() || !has_trace_name(entry.path()) {
                return Ok(None);
            }
            Ok(Some((entry.metadata()?.len(), entry.into_path())))
        });
        match file {
            Ok(file) => files.extend(file.map(|(len, path)| (path, len))),
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                let is_stray_link =
                    path.is_symlink() && (leads_outside(&path) || !has_trace_name(&path));
                // A loop has no I/O error, and holds nothing that the walk has not seen.
                if !is_stray_link && let Some(cause) = error.into_io_error() {
                    return Err(Error::reading(cause).in_file(&path.display().to_string()));
                }
            }
        }
    }
    files.sort_by(|(left, _), (right, _)| left.as_os_str().cmp(right.as_os_str()));
    Ok(files)
}

fn has_trace_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let name = COMPRESSED_EXTENSIONS.iter().find_map(|end| name.strip_suffix(end)).unwrap_or(&name);
    EXTENSIONS.iter().any(|end| name.ends_with(end))
}
