//! Opens a database so that nothing is written beside it, and no copy of it stays behind.

use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use tempfile::{NamedTempFile, TempPath};

use crate::error::{Error, Result};
use crate::scan::input::{Stream, no_room};

/// The byte of the header that is 2 if the database has a write-ahead log.
const WRITE_VERSION_AT: usize = 18;
/// SQLite's way to reach files without taking any lock.
const NO_LOCKS: &str = if cfg!(windows) { "win32-none" } else { "unix-none" };

pub struct Database {
    pub connection: Connection,
    /// A file that is read without locks, and when it was last written.
    unlocked: Option<(PathBuf, SystemTime)>,
    /// A copy that could not be deleted while it was open.
    _copy: Option<TempPath>,
}

impl Database {
    pub fn open(mut stream: Stream<'_>, path: Option<&Path>) -> Result<Self> {
        let has_log = stream.prefix(WRITE_VERSION_AT + 1).get(WRITE_VERSION_AT) == Some(&2);
        let Some((path, plain)) = path.and_then(|path| Some((path, stream.plain_file()?))) else {
            return Self::of_copy(stream);
        };
        plain.count(0, plain.len() as usize);
        // Closing any handle of a file gives up the process's locks on it, so ours go first.
        drop((plain, stream));
        Self::in_place(&path.canonicalize().map_err(Error::reading)?, has_log)
    }

    /// The recent rows of a database are in its `-wal` file, and it has a `-shm` file while any
    /// program has it open. SQLite would create whichever of the two is missing.
    fn in_place(path: &Path, has_log: bool) -> Result<Self> {
        let has_file = |ending: &str| {
            let mut name = path.as_os_str().to_owned();
            name.push(ending);
            Path::new(&name).exists()
        };
        if !has_log || has_file("-wal") && has_file("-shm") {
            return Ok(Self { connection: connect(path, "mode=ro")?, unlocked: None, _copy: None });
        }
        let unlocked = Some((path.to_owned(), modified(path)?));
        let options = if has_file("-wal") { &format!("vfs={NO_LOCKS}") } else { "immutable=1" };
        let connection = connect(path, options)?;
        // In this mode, the index of the log is kept in memory rather than in a `-shm` file.
        connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE").map_err(unreadable)?;
        Ok(Self { connection, unlocked, _copy: None })
    }

    /// A database may hold credentials, so its copy loses its name while it is still empty. Then
    /// nothing stays, however the process ends.
    fn of_copy(mut stream: Stream<'_>) -> Result<Self> {
        let (mut file, name) = NamedTempFile::new().map_err(no_room)?.into_parts();
        let connection = connect(&name, "mode=ro")?;
        let copy = cfg!(windows).then_some(name);
        stream.copy_to(&mut file)?;
        // No log has come with the copy, so its header must not make SQLite look for one.
        file.seek(SeekFrom::Start(WRITE_VERSION_AT as u64)).map_err(no_room)?;
        file.write_all(&[1, 1]).map_err(no_room)?;
        Ok(Self { connection, unlocked: None, _copy: copy })
    }

    /// Fails if the file was written while nothing protected its reader from that.
    pub fn close(self) -> Result<()> {
        match &self.unlocked {
            Some((path, before)) if modified(path)? != *before => {
                Err(unreadable("it was written to meanwhile; try again"))
            }
            _ => Ok(()),
        }
    }
}

fn connect(path: &Path, options: &str) -> Result<Connection> {
    let mut uri = String::from("file:");
    for &byte in path.as_os_str().as_encoded_bytes() {
        uri += &format!("%{byte:02X}");
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection =
        Connection::open_with_flags(format!("{uri}?{options}"), flags).map_err(unreadable)?;
    connection
        .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
        .map_err(unreadable)?;
    Ok(connection)
}

fn modified(path: &Path) -> Result<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).map_err(Error::reading)
}

pub fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the database cannot be read: {cause}"))
}
