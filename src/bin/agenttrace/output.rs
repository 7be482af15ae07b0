//! Where a result goes: standard output, or a file that is written whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use agenttrace::{Input, Reader, Role};
use same_file::Handle;

use crate::args::usage_error;
use crate::render::{Screen, printable};
use crate::{Stop, temporary};

/// For text that goes to a file or a pipe, when `COLUMNS` does not say.
const DEFAULT_COLUMNS: usize = 100;

pub enum Output {
    Stdout,
    /// A device, a pipe, or the file that one of our streams is on. Replacing it would cut off
    /// whoever else writes to it.
    Through(PathBuf),
    Whole(PathBuf),
}

impl From<io::Error> for Stop {
    fn from(cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::BrokenPipe => Self::PipeClosed,
            _ => Self::Failed(format!("cannot write the output: {cause}")),
        }
    }
}

impl Output {
    /// Fails now, rather than after a long read, if the file cannot or must not be written.
    pub fn new(path: &Path) -> Result<Self, Stop> {
        Self::at(path).map_err(|cause| naming(path, cause.into()))
    }

    fn at(path: &Path) -> io::Result<Self> {
        let Ok(existing) = path.metadata() else {
            return folder_of(path).metadata().map(|_| Self::Whole(path.to_owned()));
        };
        if !existing.is_file() {
            return Ok(Self::Through(path.to_owned()));
        }
        let file = Handle::from_path(path).ok();
        let is_on = |stream: io::Result<Handle>| file.is_some() && stream.ok() == file;
        if is_on(Handle::stdout()) {
            Ok(Self::Stdout)
        } else if is_on(Handle::stderr()) {
            Ok(Self::Through(path.to_owned()))
        } else if existing.permissions().readonly() {
            Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"))
        } else {
            // Renaming over a file asks only the folder's permission.
            appending(path).map(|_| Self::Whole(path.to_owned()))
        }
    }

    pub fn screen(&self) -> Screen {
        let is_terminal = matches!(self, Self::Stdout) && io::stdout().is_terminal();
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let terminal_columns = || {
            Some(terminal_size::terminal_size_of(io::stdout()).filter(|_| is_terminal)?.0.0.into())
        };
        let columns = variable("COLUMNS")
            .and_then(|columns| columns.parse().ok())
            .filter(|&columns| columns > 0);
        Screen {
            columns: columns.or_else(terminal_columns).unwrap_or(DEFAULT_COLUMNS),
            is_terminal,
            has_colour: is_terminal
                && variable("NO_COLOR").is_none()
                && variable("TERM").as_deref() != Some("dumb"),
        }
    }

    pub fn write(self, write: impl FnOnce(&mut dyn Write) -> Result<(), Stop>) -> Result<(), Stop> {
        let (path, written) = match &self {
            Self::Stdout => return buffered(io::stdout().lock(), write),
            Self::Through(path) => {
                (path, appending(path).map_err(Stop::from).and_then(|file| buffered(file, write)))
            }
            Self::Whole(path) => (path, write_whole(path, write)),
        };
        written.map_err(|stop| naming(path, stop))
    }
}

/// Refuses an output that would replace an input. Only a snapshot may replace a snapshot, since the
/// new one holds all that the old one did.
pub fn output_apart(
    command: &str,
    path: Option<&Path>,
    reader: &Reader,
    inputs: Vec<Input<'_>>,
) -> Result<Output, Stop> {
    let Some(path) = path.filter(|path| path.as_os_str() != "-") else { return Ok(Output::Stdout) };
    if reader
        .role_of(path, inputs)?
        .is_some_and(|role| (command, role) != ("snapshot", Role::Snapshot))
    {
        let path = path.to_string_lossy();
        let message = format!("the output {} is also an input; choose another", printable(&path));
        return Err(usage_error(command, message));
    }
    Output::new(path)
}

fn appending(path: &Path) -> io::Result<File> {
    File::options().append(true).open(path)
}

fn write_whole(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<(), Stop>,
) -> Result<(), Stop> {
    let existing = path.metadata().ok();
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut temporary = temporary::create_in(folder_of(&path))?;
    if let Some(existing) = existing {
        temporary.as_file().set_permissions(existing.permissions())?;
    }
    buffered(temporary.as_file_mut(), write)?;
    temporary.as_file().sync_all()?;
    temporary.persist(path).map(drop).map_err(|error| error.error.into())
}

fn buffered(
    output: impl Write,
    write: impl FnOnce(&mut dyn Write) -> Result<(), Stop>,
) -> Result<(), Stop> {
    let mut output = BufWriter::new(output);
    write(&mut output)?;
    Ok(output.flush()?)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn naming(path: &Path, stop: Stop) -> Stop {
    match stop {
        Stop::Failed(message) => {
            Stop::Failed(format!("{message} ({})", printable(&path.to_string_lossy())))
        }
        other => other,
    }
}
