//! Two commands that add to one archive at once would each lose what the other adds, so the second waits.
//!
//! The archive itself is replaced, and cannot hold the lock, so a file beside it does. The holder removes
//! that file before it lets go. Whoever then gets the lock finds the file gone, and begins again.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::temporary::Leftovers;
use super::{folder_of, naming};
use crate::app::cli::stop::Stop;

/// With its dot and its ending, a name of this length is short enough for any file system.
const MAX_NAME_BYTES: usize = 240;

pub struct Lock {
    path: PathBuf,
    /// The lock lasts until this is closed.
    _file: File,
}

enum Attempt {
    Taken(File),
    Busy(File),
    Stale,
}

impl Lock {
    /// Calls `on_wait` once, if another command has the lock.
    pub fn take(archive: &Path, on_wait: impl FnOnce()) -> Result<Self, Stop> {
        let resolved = archive.canonicalize().unwrap_or_else(|_| archive.to_owned());
        let name = resolved.file_name().unwrap_or_default().to_string_lossy();
        let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
        let path = folder_of(&resolved).join(format!(".{name}.lock"));
        Self::take_file(path, on_wait).map_err(|cause| naming(archive, cause.into()))
    }

    fn take_file(path: PathBuf, on_wait: impl FnOnce()) -> io::Result<Self> {
        let mut on_wait = Some(on_wait);
        let if_taken =
            |attempt: &Attempt| matches!(attempt, Attempt::Taken(_)).then(|| path.clone());
        loop {
            match Leftovers::add(|| attempt(&path), if_taken)? {
                Attempt::Taken(file) => return Ok(Self { path, _file: file }),
                Attempt::Busy(file) => {
                    on_wait.take().into_iter().for_each(|say| say());
                    file.lock()?;
                }
                Attempt::Stale => {}
            }
        }
    }
}

fn attempt(path: &Path) -> io::Result<Attempt> {
    let file = match File::options().read(true).append(true).create(true).open(path) {
        // Another user's file can be locked without being written.
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
            File::open(path).map_err(|_| cause)?
        }
        opened => opened?,
    };
    // On a file system without locks, the command goes on alone.
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        return Ok(Attempt::Busy(file));
    }
    let is_current = Handle::from_path(path).ok() == Some(Handle::from_file(file.try_clone()?)?);
    Ok(if is_current { Attempt::Taken(file) } else { Attempt::Stale })
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A file that stays does no harm, since the next command takes it over.
        let _ = Leftovers::dispose(&self.path, |path| std::fs::remove_file(path));
    }
}
