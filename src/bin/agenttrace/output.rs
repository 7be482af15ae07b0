//! Where a result goes: standard output, or a file that is written whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use crate::Stop;
use crate::render::{Screen, printable};

/// For text that goes to a file or a pipe, when `COLUMNS` does not say.
const DEFAULT_COLUMNS: usize = 100;

pub struct Output(Option<PathBuf>);

impl From<io::Error> for Stop {
    fn from(cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::BrokenPipe => Self::PipeClosed,
            _ => Self::Failed(format!("cannot write the output: {cause}")),
        }
    }
}

impl Output {
    /// Fails now, rather than after a long read, if the file's folder does not exist.
    pub fn new(path: Option<&Path>) -> Result<Self, Stop> {
        let path = path.filter(|path| path.as_os_str() != "-");
        if let Some(path) = path {
            folder_of(path).metadata().map_err(|cause| naming(path, cause.into()))?;
        }
        Ok(Self(path.map(Path::to_owned)))
    }

    pub fn screen(&self) -> Screen {
        let is_terminal = self.0.is_none() && io::stdout().is_terminal();
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let terminal_columns = || {
            Some(terminal_size::terminal_size_of(io::stdout()).filter(|_| is_terminal)?.0.0.into())
        };
        let columns = variable("COLUMNS")
            .and_then(|columns| columns.parse().ok())
            .filter(|&columns| columns > 0);
        Screen {
            columns: columns.or_else(terminal_columns).unwrap_or(DEFAULT_COLUMNS),
            has_colour: is_terminal
                && variable("NO_COLOR").is_none()
                && variable("TERM").as_deref() != Some("dumb"),
        }
    }

    pub fn write(self, write: impl FnOnce(&mut dyn Write) -> Result<(), Stop>) -> Result<(), Stop> {
        match &self.0 {
            Some(path) => write_file(path, write).map_err(|stop| naming(path, stop)),
            None => buffered(io::stdout().lock(), write),
        }
    }
}

fn write_file(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<(), Stop>,
) -> Result<(), Stop> {
    let existing = path.metadata().ok();
    // A device or a pipe must be written to, not replaced.
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return buffered(File::create(path)?, write);
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    // Created like any new file: tempfile's own are private to their owner.
    let mut temporary =
        tempfile::Builder::new().make_in(folder_of(&path), |path| File::create_new(path))?;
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
