//! Where bytes come from: files, folders, pipes and readers, compressed or not.

mod progress;
mod stream;
mod walk;
mod window;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub use progress::Progress;
use stream::BoxedReader;
#[cfg(feature = "mcp")]
pub(crate) use stream::enlarge_pipe;
pub(crate) use stream::{PlainFile, Stream, fill};
pub(crate) use window::{LineIndex, Window, count_line_feeds};

use crate::error::{Error, Result};

/// A file, a folder or a stream to read a trace from.
pub struct Input<'a> {
    name: String,
    origin: Origin<'a>,
}

enum Origin<'a> {
    Path(PathBuf),
    Stdin,
    Reader(BoxedReader<'a>),
}

impl<'a> Input<'a> {
    /// A file, or a folder to search to any depth.
    pub fn path(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        Self { name: path.display().to_string(), origin: Origin::Path(path.to_owned()) }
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

/// An input that is not a folder.
pub(crate) struct Entry<'a> {
    input: Input<'a>,
    /// The length of a regular file. Anything else may block its reader indefinitely.
    pub len: Option<u64>,
    /// Found in a folder rather than named, so it need not be a trace.
    pub is_found: bool,
}

impl<'a> Entry<'a> {
    /// Lists the files behind `inputs`, in order. With `roots`, which are canonical, links in
    /// folders are followed only as far as they stay inside one of them.
    pub fn list(
        inputs: impl IntoIterator<Item = Input<'a>>,
        extensions: &[&str],
        roots: Option<&[PathBuf]>,
    ) -> Result<Vec<Self>> {
        let mut entries = Vec::new();
        for input in inputs {
            let metadata = match &input.origin {
                Origin::Path(path) => match path.metadata() {
                    Ok(metadata) if metadata.is_dir() => {
                        let files = walk::trace_files(path, extensions, roots)?.into_iter();
                        entries.extend(files.map(|(path, len)| Self {
                            input: Input::path(path),
                            len: Some(len),
                            is_found: true,
                        }));
                        continue;
                    }
                    Ok(metadata) => Some(metadata),
                    Err(cause) => return Err(cannot_open(cause).in_file(&input.name)),
                },
                Origin::Stdin => stdin_file().and_then(|file| file.metadata()).ok(),
                Origin::Reader(_) => None,
            };
            let len = metadata.filter(std::fs::Metadata::is_file).map(|metadata| metadata.len());
            entries.push(Self { input, len, is_found: false });
        }
        Ok(entries)
    }

    /// Only ever a reason to refuse the content, not to tell its format.
    pub fn has_snapshot_name(&self) -> bool {
        matches!(&self.input.origin, Origin::Path(path) if walk::has_snapshot_name(path))
    }

    pub fn name(&self) -> &str {
        &self.input.name
    }

    pub fn open(self, progress: &Progress) -> Result<Stream<'a>> {
        let file = match self.input.origin {
            Origin::Path(path) => File::open(path),
            Origin::Stdin => stdin_file(),
            Origin::Reader(reader) => {
                return Stream::from_reader(reader, progress).map_err(Error::reading);
            }
        };
        Stream::from_file(file.map_err(cannot_open)?, progress).map_err(Error::reading)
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
