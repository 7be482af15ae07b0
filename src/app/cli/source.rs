//! Where a command's trace is: paths, standard input, or the agents' own folders.

use std::path::{Path, PathBuf};

use crate::app::cli::{Stop, notes};
use crate::app::render::printable;
use crate::{Filter, Input, LocalLogs, Reader};

pub struct TraceSource {
    pub paths: Vec<PathBuf>,
    pub local: Option<LocalLogs>,
    pub keeps_last_session: bool,
    pub quiet: bool,
}

impl TraceSource {
    pub fn inputs(&self) -> Result<Vec<Input<'static>>, Stop> {
        let named = self
            .paths
            .iter()
            .map(|path| if is_stdin(path) { Input::stdin() } else { Input::path(path) });
        let found = self.local.as_ref().map(LocalLogs::inputs).transpose()?;
        Ok(named.chain(found.into_iter().flatten()).collect())
    }

    /// Says which agents' logs were found, and gives `filter` to the reader, narrowed to the last
    /// session if only that session is wanted.
    pub fn prepare(&self, reader: Reader, mut filter: Filter) -> Result<Reader, Stop> {
        if let Some(local) = &self.local
            && !self.quiet
        {
            for place in local.found() {
                let found = format!("found {} in {}", place.format, place.pattern.display());
                notes::say(&printable(&found));
            }
        }
        if self.keeps_last_session {
            let session = reader.last_session(self.inputs()?)?;
            filter = filter.session(&session)?;
            if !self.quiet {
                notes::note(&format!("the last session is {session}"));
            }
        }
        Ok(reader.filter(filter))
    }
}

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}
