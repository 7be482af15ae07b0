//! The files that an output must not replace: archives, and whatever the command reads.

use std::path::{Path, PathBuf};

use crate::app::cli::stop::Stop;
use crate::app::request::{Request, Verb};
use crate::read::files::{Role, is_archive};
use crate::scan::input::Input;

/// All that a command reads.
pub struct Sources<'a> {
    pub request: &'a Request,
    pub inputs: &'a [Input<'static>],
}

impl Sources<'_> {
    /// A snapshot may replace a snapshot that it merges, and `archive` its archive, since the new file
    /// holds all that the old one did.
    pub(super) fn refuse_to_replace(&self, path: &Path) -> Result<(), Stop> {
        if !path.is_file() {
            return Ok(());
        }
        let refuse = |why: &str| {
            Err(Stop::misuse(&format!("the output {} {why}; choose another", path.display())))
        };
        let is_prices = |prices| same_file::is_same_file(prices, path).unwrap_or(false);
        match (self.request.verb, self.request.reader.role_of(path, self.inputs())?) {
            _ if self.request.value("prices").is_some_and(is_prices) => refuse("is also an input"),
            (Verb::Snapshot, Some(Role::Snapshot))
            | (Verb::Archive, Some(Role::Archive) | None) => Ok(()),
            (_, Some(_)) => refuse("is also an input"),
            (_, None) => match is_archive(path) {
                Ok(false) => Ok(()),
                Ok(true) => refuse("is an archive, which may be the only copy of its logs"),
                Err(error) => refuse(&format!("may be an archive ({})", error.message())),
            },
        }
    }

    pub(super) fn files(&self) -> Result<Vec<PathBuf>, Stop> {
        let mut files = self.request.reader.files_of(self.inputs())?;
        files.extend(self.request.value("prices").map(PathBuf::from));
        Ok(files)
    }

    pub(super) fn reads_stdin(&self) -> bool {
        self.inputs.iter().any(|input| input.argument() == "-")
    }

    fn inputs(&self) -> impl Iterator<Item = Input<'static>> {
        self.inputs.iter().filter_map(Input::again)
    }
}
