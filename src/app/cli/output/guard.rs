//! The files that an output must not replace: archives, and whatever the command reads.

use std::path::{Path, PathBuf};

use crate::app::cli::Stop;
use crate::app::cli::args::usage_error;
use crate::app::cli::source::{TraceSource, is_stdin};
use crate::app::render::printable;
use crate::{Reader, Role};

/// All that a command reads.
pub struct Sources<'a> {
    pub reader: &'a Reader,
    pub trace: &'a TraceSource,
    pub prices: Option<&'a Path>,
}

impl Sources<'_> {
    /// A snapshot may replace a snapshot that it merges, and `archive` its archive, since the new file
    /// holds all that the old one did.
    pub(super) fn refuse_to_replace(&self, command: &str, path: &Path) -> Result<(), Stop> {
        if !path.is_file() {
            return Ok(());
        }
        let refuse = |why: &str| {
            let message = format!("the output {} {why}; choose another", path.display());
            Err(usage_error(command, printable(&message)))
        };
        let is_prices = |prices| same_file::is_same_file(prices, path).unwrap_or(false);
        match (command, self.reader.role_of(path, self.trace.inputs()?)?) {
            _ if self.prices.is_some_and(is_prices) => refuse("is also an input"),
            ("snapshot", Some(Role::Snapshot)) | ("archive", Some(Role::Archive) | None) => Ok(()),
            (_, Some(_)) => refuse("is also an input"),
            (_, None) => match crate::is_archive(path) {
                Ok(false) => Ok(()),
                Ok(true) => refuse("is an archive, which may be the only copy of its logs"),
                Err(error) => refuse(&format!("may be an archive ({})", error.message())),
            },
        }
    }

    pub(super) fn files(&self) -> Result<Vec<PathBuf>, Stop> {
        let mut files = self.reader.files_of(self.trace.inputs()?)?;
        files.extend(self.prices.map(Path::to_owned));
        Ok(files)
    }

    pub(super) fn reads_stdin(&self) -> bool {
        self.trace.paths.iter().any(|path| is_stdin(path))
    }
}
