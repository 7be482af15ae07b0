//! Finds the files in a folder that may be traces.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use memchr::memmem;
use walkdir::{DirEntry, WalkDir};

use crate::scan::pool::Pool;

/// Those that we do not read are listed too, so that they are named rather than overlooked.
const PACKED_EXTENSIONS: [&str; 8] = [".gz", ".zst", ".zstd", ".xz", ".bz2", ".lz4", ".br", ".zip"];
const PATHS_PER_JOB: usize = 256;

/// A path, and what is known of its file or why nothing is.
pub type Found = (PathBuf, io::Result<Status>);

#[derive(Clone, Copy, Default)]
pub struct Status {
    pub len: u64,
    pub modified: Option<SystemTime>,
}

impl Status {
    pub fn of(metadata: &Metadata) -> Self {
        Self { len: metadata.len(), modified: metadata.modified().ok() }
    }
}

/// Traces, then snapshots, each in the byte order of the paths. That puts `session.jsonl` before
/// the files of its subagents in `session/`.
pub fn trace_files(
    folder: &Path,
    extensions: &[&str],
    roots: Option<&[PathBuf]>,
    pool: &Pool,
) -> Vec<Found> {
    let has_wanted_name = |path: &Path| ends_with(path, extensions) || has_snapshot_name(path);
    let (mut link_targets, mut strays) = (HashSet::new(), Vec::new());
    let is_followed = |entry: &DirEntry| {
        // Claude Code keeps what tools returned there, which can be any JSON.
        if entry.depth() > 0 && entry.file_name() == "tool-results" {
            return false;
        }
        !entry.path_is_symlink() || {
            let target = entry.path().canonicalize().ok();
            let is_allowed = roots.is_none_or(|roots| {
                target.iter().any(|target| roots.iter().any(|root| target.starts_with(root)))
            });
            strays.extend((!is_allowed).then(|| entry.path().to_owned()));
            is_allowed && (link_targets.insert(target) || !entry.file_type().is_dir())
        }
    };
    let walk = WalkDir::new(folder)
        .follow_links(true)
        .sort_by(|left, right| left.path().as_os_str().cmp(right.path().as_os_str()));
    let (mut files, mut failures) = (Vec::new(), Vec::new());
    for entry in walk.into_iter().filter_entry(is_followed) {
        match entry {
            Ok(entry) if entry.file_type().is_file() && has_wanted_name(entry.path()) => {
                files.push(entry.into_path())
            }
            Ok(_) => {}
            // A loop has no I/O error, and holds nothing that the walk has not seen.
            Err(error) => failures
                .extend(Some(error.path().unwrap_or(folder).to_owned()).zip(error.into_io_error())),
        }
    }
    // A link that leads outside reads as one that leads nowhere, so the two cannot be told apart.
    let (links, failures): (Vec<_>, Vec<_>) =
        failures.into_iter().partition(|(path, _)| path.is_symlink() && path != folder);
    let strays = strays
        .into_iter()
        .chain(links.into_iter().map(|(path, _)| path))
        .filter(|path| has_wanted_name(path));
    let nowhere =
        || io::Error::new(io::ErrorKind::NotFound, "it is a link that cannot be followed");

    if !link_targets.is_empty() {
        let mut seen = HashSet::new();
        files.sort_by(|left: &PathBuf, right| left.as_os_str().cmp(right.as_os_str()));
        files.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    }
    let mut found = with_statuses(files, pool);
    for (path, status) in &mut found {
        if path
            .strip_prefix(folder)
            .is_ok_and(|below| below.iter().any(|name| name == "_temporary"))
        {
            let reason =
                "it is in _temporary, where Spark and Hadoop keep output that is not committed";
            *status = Err(io::Error::new(io::ErrorKind::NotFound, reason));
        }
    }
    found.extend(
        failures
            .into_iter()
            .chain(strays.map(|path| (path, nowhere())))
            .map(|(path, cause)| (path, Err(cause))),
    );
    found.sort_by(|(left, _), (right, _)| left.as_os_str().cmp(right.as_os_str()));
    found.sort_by_cached_key(|(path, _)| has_snapshot_name(path));
    found
}

/// Asking for a status costs a good part of reading a small file, so it is shared out too.
fn with_statuses(paths: Vec<PathBuf>, pool: &Pool) -> Vec<Found> {
    let with_status = |path: PathBuf| {
        let status = path.metadata().map(|metadata| Status::of(&metadata));
        (path, status)
    };
    let (mut jobs, mut paths) = (pool.in_order(), paths.into_iter());
    while paths.len() > 0 {
        let some: Vec<_> = paths.by_ref().take(PATHS_PER_JOB).collect();
        jobs.submit(move || some.into_iter().map(with_status).collect::<Vec<_>>());
    }
    std::iter::from_fn(|| jobs.next()).flatten().collect()
}

pub fn has_snapshot_name(path: &Path) -> bool {
    ends_with(path, &[".snap"])
}

/// Whatever compression, rotation or archiving has added, as in `trace.jsonl.2.gz`,
/// `trace.jsonl-20260301` or OpenClaw's `session.jsonl.reset.2026-03-01T04-00-00.000Z`.
fn ends_with(path: &Path, extensions: &[&str]) -> bool {
    let whole = path.as_os_str().as_encoded_bytes();
    let name = PACKED_EXTENSIONS.iter().find_map(|end| strip_end(whole, end)).unwrap_or(whole);
    let is_of_time = |byte: &&u8| byte.is_ascii_digit() || b".-_TZ:".contains(byte);
    let unrotated = &name[..name.len() - name.iter().rev().take_while(is_of_time).count()];
    // An archive's name may go on with an id after its time.
    let archived = [".reset.", ".deleted."]
        .iter()
        .find_map(|word| Some(&name[..memmem::rfind(name, word.as_bytes())?]));
    [whole, name, unrotated, archived.unwrap_or(name)]
        .iter()
        .any(|name| extensions.iter().any(|end| strip_end(name, end).is_some()))
}

fn strip_end<'a>(name: &'a [u8], end: &str) -> Option<&'a [u8]> {
    let (rest, found) = name.split_at(name.len().checked_sub(end.len())?);
    found.eq_ignore_ascii_case(end.as_bytes()).then_some(rest)
}
