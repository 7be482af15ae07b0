//! Files that do not outlive the process, even if a signal ends it.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

static LEFTOVERS: Mutex<Leftovers> = Mutex::new(Leftovers { paths: Vec::new(), is_watched: false });

/// The files to remove at a signal. While this is held, a signal waits, so none can fall between making
/// or removing a file and noting that.
pub struct Leftovers {
    paths: Vec<PathBuf>,
    is_watched: bool,
}

impl Leftovers {
    fn hold() -> MutexGuard<'static, Self> {
        LEFTOVERS.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Calls `make`, and removes the file that it names at a signal.
    pub fn add<T>(
        make: impl FnOnce() -> io::Result<T>,
        path_of: impl FnOnce(&T) -> Option<PathBuf>,
    ) -> io::Result<T> {
        let mut leftovers = Self::hold();
        if !std::mem::replace(&mut leftovers.is_watched, true) {
            #[cfg(unix)]
            super::signals::before_ending(|| {
                let leftovers = Self::hold();
                leftovers.paths.iter().for_each(|path| drop(std::fs::remove_file(path)));
                leftovers
            })?;
        }
        let made = make()?;
        leftovers.paths.extend(path_of(&made));
        Ok(made)
    }

    /// Calls `dispose` unless the file has been disposed of before. Once that succeeds, a signal leaves
    /// the name alone, since it may be another process's by then.
    pub fn dispose(path: &Path, dispose: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
        let mut leftovers = Self::hold();
        if let Some(index) = leftovers.paths.iter().position(|other| other == path) {
            dispose(path)?;
            leftovers.paths.swap_remove(index);
        }
        Ok(())
    }
}

/// A new file that only its owner can read. It is removed unless it is renamed.
pub struct Temporary {
    pub file: File,
    path: PathBuf,
}

impl Temporary {
    pub fn create_in(folder: &Path) -> io::Result<Self> {
        let create = || Ok(tempfile::NamedTempFile::new_in(folder)?.keep()?);
        let (file, path) = Leftovers::add(create, |(_, path)| Some(path.clone()))?;
        Ok(Self { file, path })
    }

    pub fn rename_to(self, name: &Path) -> io::Result<()> {
        Leftovers::dispose(&self.path, |path| std::fs::rename(path, name))
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        // The error that has brought us here is the one to report.
        let _ = Leftovers::dispose(&self.path, |path| std::fs::remove_file(path));
    }
}
