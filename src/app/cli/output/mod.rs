//! Where a result goes: standard output, or a file that is written whole or not at all.

mod access;
mod guard;
mod lock;
#[cfg(unix)]
mod signals;
mod temporary;

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use access::Access;
use flate2::write::GzEncoder;
pub use guard::Sources;
pub use lock::Lock;
use same_file::Handle;
use temporary::Temporary;

use crate::app::cli::stop::Stop;
use crate::app::form::Compression;
use crate::app::render::Screen;

/// For text that goes to a file or a pipe, when `COLUMNS` does not say.
const DEFAULT_COLUMNS: usize = 100;
/// An archive is written once a day and kept for years, so its size matters more than this time.
const ZSTD_LEVEL: i32 = 9;

pub struct Output {
    place: Place,
    compression: Option<Compression>,
    access: Access,
}

enum Place {
    Stdout,
    /// A device, a pipe, or the file that one of our streams is on. Replacing it would cut off
    /// whoever else writes to it.
    Through(PathBuf),
    Whole(PathBuf),
}

impl Output {
    pub const STDOUT: Self = Self { place: Place::Stdout, compression: None, access: Access::ANY };

    /// Fails now, rather than after a long read, if the file cannot or must not be written.
    pub fn new(path: Option<&Path>, sources: &Sources<'_>) -> Result<Self, Stop> {
        let Some(path) = path.filter(|path| path.as_os_str() != "-") else {
            return Ok(Self::STDOUT);
        };
        sources.refuse_to_replace(path)?;
        let place = Place::of(path).map_err(|cause| naming(path, cause.into()))?;
        Ok(Self { place, compression: Compression::of_name(path), access: Access::ANY })
    }

    /// Lets nobody read the file who cannot read all of `sources`.
    pub fn private_like(mut self, sources: &Sources<'_>) -> Result<Self, Stop> {
        if let Place::Whole(path) = &self.place {
            let target = target_of(path);
            self.access = Access::of(&sources.files()?, sources.reads_stdin(), folder_of(&target));
        }
        Ok(self)
    }

    /// Whether the output is a file that will be replaced, or made.
    pub fn is_whole_file(&self) -> bool {
        matches!(self.place, Place::Whole(_))
    }

    pub fn screen(&self) -> Screen {
        let is_terminal = matches!(self.place, Place::Stdout) && io::stdout().is_terminal();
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
        let write = |output: &mut dyn Write| compressed(output, self.compression, write);
        let (path, written) = match &self.place {
            Place::Stdout => return write(&mut io::stdout().lock()),
            Place::Through(path) => {
                (path, appending(path).map_err(Stop::from).and_then(|mut file| write(&mut file)))
            }
            Place::Whole(path) => (path, write_whole(path, &self.access, write)),
        };
        written.map_err(|stop| naming(path, stop))
    }
}

impl Place {
    fn of(path: &Path) -> io::Result<Self> {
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
}

fn appending(path: &Path) -> io::Result<File> {
    File::options().append(true).open(path)
}

fn write_whole(
    path: &Path,
    access: &Access,
    write: impl FnOnce(&mut dyn Write) -> Result<(), Stop>,
) -> Result<(), Stop> {
    let existing = path.metadata().ok();
    let path = target_of(path);
    let mut temporary = Temporary::create_in(folder_of(&path))?;
    access.grant(&temporary.file, existing.as_ref())?;
    write(&mut temporary.file)?;
    temporary.file.sync_all()?;
    Ok(temporary.rename_to(&path)?)
}

fn compressed(
    output: &mut dyn Write,
    compression: Option<Compression>,
    write: impl FnOnce(&mut dyn Write) -> Result<(), Stop>,
) -> Result<(), Stop> {
    match compression {
        Some(Compression::Zstd) => {
            let mut encoder = zstd::Encoder::new(output, ZSTD_LEVEL)?;
            buffered(&mut encoder, write)?;
            Ok(encoder.finish()?.flush()?)
        }
        Some(Compression::Gzip) => {
            let mut encoder = GzEncoder::new(output, flate2::Compression::default());
            buffered(&mut encoder, write)?;
            Ok(encoder.finish()?.flush()?)
        }
        None => buffered(output, write),
    }
}

fn buffered(
    output: impl Write,
    write: impl FnOnce(&mut dyn Write) -> Result<(), Stop>,
) -> Result<(), Stop> {
    let mut output = BufWriter::new(output);
    write(&mut output)?;
    Ok(output.flush()?)
}

/// A link stays, and the file that it names is replaced.
fn target_of(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn naming(path: &Path, stop: Stop) -> Stop {
    match stop {
        Stop::Failed(message, hint) => {
            Stop::Failed(format!("{message} ({})", path.display()), hint)
        }
        other => other,
    }
}
