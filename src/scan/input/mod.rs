//! Where bytes come from: files, folders, pipes and readers, compressed or not.

mod aligned;
mod fill;
mod progress;
mod stream;
mod walk;
mod window;
mod zstd_frames;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

#[cfg(feature = "parquet")]
pub(crate) use aligned::ALIGNMENT;
pub(crate) use aligned::AlignedBuffer;
pub(crate) use fill::fill;
pub use progress::Progress;
use same_file::Handle;
#[cfg(feature = "mcp")]
pub(crate) use stream::enlarge_pipe;
pub(crate) use stream::{PlainFile, Stream, no_room};
use walk::Status;
pub(crate) use window::{LineIndex, Window, count_line_feeds};

use crate::error::{Error, Result};
use crate::scan::pool::Pool;

/// A file, a folder or a stream to read a trace from.
pub struct Input<'a> {
    name: String,
    origin: Origin<'a>,
}

enum Origin<'a> {
    Path(PathBuf),
    /// Nobody named it, so it need not be a trace.
    Found(PathBuf),
    Stdin,
    Reader(OpenReader<'a>),
}

impl<'a> Input<'a> {
    /// A file, or a folder to search to any depth.
    pub fn path(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        Self { name: path.display().to_string(), origin: Origin::Path(path.to_owned()) }
    }

    pub(crate) fn found(path: impl AsRef<Path>) -> Self {
        Self { origin: Origin::Found(path.as_ref().to_owned()), ..Self::path(path) }
    }

    /// What names it on the command line.
    pub(crate) fn argument(&self) -> String {
        match self.origin {
            Origin::Path(_) if self.name.starts_with('-') => format!("./{}", self.name),
            Origin::Path(_) => self.name.clone(),
            Origin::Found(_) => "--local".to_owned(),
            Origin::Stdin | Origin::Reader(_) => "-".to_owned(),
        }
    }

    /// The same input once more, unless it is a reader.
    pub(crate) fn again(&self) -> Option<Input<'static>> {
        let origin = match &self.origin {
            Origin::Path(path) => Origin::Path(path.clone()),
            Origin::Found(path) => Origin::Found(path.clone()),
            Origin::Stdin => Origin::Stdin,
            Origin::Reader(_) => return None,
        };
        Some(Input { name: self.name.clone(), origin })
    }

    /// The file or folder, if the user has named one.
    pub(crate) fn named_path(&self) -> Option<&Path> {
        if let Origin::Path(path) = &self.origin { Some(path) } else { None }
    }

    /// The standard input of this process.
    pub fn stdin() -> Self {
        Self { name: "stdin".to_owned(), origin: Origin::Stdin }
    }

    /// Any reader, which needs no buffering. Errors and reports call it `name`.
    pub fn reader(name: impl Into<String>, reader: impl Read + Send + 'a) -> Self {
        Self { name: name.into(), origin: Origin::Reader(Box::new(reader)) }
    }
}

impl std::fmt::Debug for Input<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Input").field(&self.name).finish()
    }
}

/// A program's own reader, which stays on the thread that was given it.
pub(crate) type OpenReader<'a> = Box<dyn Read + Send + 'a>;

/// The one folder of all files that were [found](Input::found) singly, so that they can share jobs.
const FOUND: usize = usize::MAX;

/// An input that is not a folder.
#[derive(Clone)]
pub(crate) struct Entry {
    pub name: String,
    /// Its place among the inputs, from 1.
    pub number: u32,
    /// None for standard input and for a reader.
    path: Option<PathBuf>,
    /// The length of a regular file. Anything else may block its reader indefinitely.
    pub len: Option<u64>,
    /// When it had last been modified, at the time of the listing.
    pub modified: Option<SystemTime>,
    /// The number of the input in which it was found, if that is a folder. It then need not be a trace.
    pub folder: Option<usize>,
    /// Why the listing could not look at it.
    failure: Option<(io::ErrorKind, String)>,
}

impl Entry {
    /// Lists the files behind `inputs`, in order. With `roots`, which are canonical, links in
    /// folders are followed only as far as they stay inside one of them.
    pub fn list<'a>(
        inputs: impl IntoIterator<Item = Input<'a>>,
        extensions: &[&str],
        roots: Option<&[PathBuf]>,
        pool: &Pool,
    ) -> Result<Vec<(Self, Option<OpenReader<'a>>)>> {
        let mut entries = Vec::new();
        for (number, Input { name, origin }) in inputs.into_iter().enumerate() {
            let is_found = matches!(origin, Origin::Found(_));
            let (path, metadata, reader) = match origin {
                Origin::Path(path) | Origin::Found(path) => match path.metadata() {
                    Ok(metadata) if metadata.is_dir() => {
                        let files = walk::trace_files(&path, extensions, roots, pool);
                        entries.extend(
                            files.into_iter().map(|found| (Self::found(found, number), None)),
                        );
                        continue;
                    }
                    // Anything but a regular file might block its reader.
                    Ok(metadata) if is_found && !metadata.is_file() => continue,
                    metadata if is_found => {
                        let status = metadata.map(|metadata| Status::of(&metadata));
                        entries.push((Self::found((path, status), FOUND), None));
                        continue;
                    }
                    Ok(metadata) => (Some(path), Some(metadata), None),
                    Err(cause) => return Err(cannot_open(cause).in_file(&name)),
                },
                Origin::Stdin => (None, stdin_file().and_then(|file| file.metadata()).ok(), None),
                Origin::Reader(reader) => (None, None, Some(reader)),
            };
            let status = metadata.as_ref().filter(|it| it.is_file()).map(Status::of);
            let (len, modified) = (status.map(|it| it.len), status.and_then(|it| it.modified));
            let entry = Self { name, number: 0, path, len, modified, folder: None, failure: None };
            entries.push((entry, reader));
        }
        for ((entry, _), number) in entries.iter_mut().zip(1..) {
            entry.number = number;
        }
        Ok(entries)
    }

    /// Adds the files in folders that the user has not named. With `roots`, a folder must lie within one.
    pub fn add_found(
        entries: &mut Vec<(Self, Option<OpenReader<'_>>)>,
        folders: &[PathBuf],
        extensions: &[&str],
        roots: Option<&[PathBuf]>,
        pool: &Pool,
    ) {
        let is_within = |folder: &Path, roots: &[PathBuf]| {
            folder.canonicalize().is_ok_and(|it| roots.iter().any(|root| it.starts_with(root)))
        };
        for folder in folders.iter().filter(|it| roots.is_none_or(|roots| is_within(it, roots))) {
            for found in walk::trace_files(folder, extensions, roots, pool) {
                let number = entries.len() as u32 + 1;
                entries.push((Self { number, ..Self::found(found, FOUND) }, None));
            }
        }
    }

    fn found((path, status): walk::Found, folder: usize) -> Self {
        let Status { len, modified } = status.as_ref().copied().unwrap_or_default();
        Self {
            name: path.to_string_lossy().into_owned(),
            number: 0,
            path: Some(path),
            len: Some(len),
            modified,
            folder: Some(folder),
            failure: status.err().map(|cause| (cause.kind(), cause.to_string())),
        }
    }

    pub fn at(path: &Path, len: u64) -> Self {
        Self {
            folder: None,
            ..Self::found((path.to_owned(), Ok(Status { len, modified: None })), 0)
        }
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// Has a file that was found in a folder skipped, as if it had gone.
    pub fn skip(&mut self, reason: &str) {
        self.failure = Some((io::ErrorKind::NotFound, reason.to_owned()));
    }

    /// What identifies a regular file, whatever its name.
    pub fn handle(&self) -> Option<Handle> {
        self.len?;
        self.path.as_ref().map_or_else(Handle::stdin, Handle::from_path).ok()
    }

    /// Whether any thread can open it, and more than once.
    pub fn is_file(&self) -> bool {
        self.path.is_some() && self.len.is_some()
    }

    /// Only ever a reason to refuse the content, not to tell its format.
    pub fn has_snapshot_name(&self) -> bool {
        self.path.as_deref().is_some_and(walk::has_snapshot_name)
    }

    /// Opens it as it is stored, without decompressing or decoding it.
    pub fn open_raw<'a>(&self, reader: Option<OpenReader<'a>>) -> Result<OpenReader<'a>> {
        if let Some((kind, cause)) = &self.failure {
            return Err(Error::reading(io::Error::new(*kind, cause.clone())));
        }
        Ok(match (reader, &self.path) {
            (Some(reader), _) => reader,
            (None, Some(path)) => Box::new(File::open(path).map_err(cannot_open)?),
            (None, None) => Box::new(stdin_file().map_err(cannot_open)?),
        })
    }

    /// `reader` is the one that was listed with the entry, if any.
    pub fn open<'a>(
        &self,
        reader: Option<OpenReader<'a>>,
        progress: &Progress,
        pool: &Pool,
    ) -> Result<Stream<'a>> {
        if let Some((kind, cause)) = &self.failure {
            return Err(Error::reading(io::Error::new(*kind, cause.clone())));
        }
        let stream = match (reader, &self.path) {
            (Some(reader), _) => Stream::from_reader(reader, progress, pool),
            (None, Some(path)) => {
                Stream::from_file(File::open(path).map_err(cannot_open)?, progress, pool)
            }
            (None, None) => Stream::from_file(stdin_file().map_err(cannot_open)?, progress, pool),
        };
        stream.map_err(Error::reading)
    }
}

/// How many files this process may have open.
pub(crate) fn descriptor_limit() -> usize {
    #[cfg(unix)]
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    #[cfg(not(unix))]
    let limit = None::<u64>;
    limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
}

/// For a path that no shell has seen, such as one from a client's config.
pub(crate) fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

fn cannot_open(cause: io::Error) -> Error {
    Error::io("open the input", cause)
}

/// Standard input as a file, so that `< trace.json` is read as fast as `trace.json`.
pub(crate) fn stdin_file() -> io::Result<File> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned();
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned();
    handle.map(File::from)
}
