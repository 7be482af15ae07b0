//! opencode's database, as a line for each session and for each of its messages. Other tables hold
//! credentials, so no query names them.

mod opencode;

use std::io::Read;
use std::path::Path;

use rusqlite::{Connection, OpenFlags, Row};
use tempfile::TempPath;

use super::pipeline::Pipeline;
use crate::error::{Error, Result};

const PIECE_BYTES: usize = 256 << 10;
/// None for a database of something else. It is opened in place, since recent rows are in a file
/// beside it. A `copy` is kept for as long as it is read.
pub fn lines(path: &Path, copy: Option<TempPath>) -> Result<Option<impl Read + use<>>> {
    let path = std::path::absolute(path).map_err(Error::reading)?;
    let database =
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(unreadable)?;
    // One transaction sees one state, whatever opencode writes meanwhile.
    database.execute_batch("BEGIN").map_err(unreadable)?;
    let has = |table| {
        let query = "SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name = ?";
        database.query_row(query, [table], |row| row.get::<_, bool>(0)).map_err(unreadable)
    };
    let versions = [
        has("part")? && has("message")? && has("session")?,
        has("session_v2")? && has("session_message")?,
    ];
    if versions == [false; 2] {
        return Ok(None);
    }
    // A statement borrows its connection, so both live on a thread that waits for each piece to be taken.
    let (sender, pieces) = crossbeam_channel::bounded(2);
    let query = move || {
        let result =
            opencode::write_all(&database, versions, |piece| sender.send(Ok(Some(piece))).is_ok());
        drop((database, copy));
        let _ = sender.send(result.map(|()| None).map_err(unreadable));
    };
    std::thread::Builder::new().spawn(query).map_err(Error::reading)?;
    let mut has_ended = false;
    Ok(Some(Pipeline::new(std::iter::from_fn(move || {
        if has_ended {
            return None;
        }
        let piece = pieces.recv().map_err(unreadable).flatten().transpose();
        has_ended = !matches!(piece, Some(Ok(_)));
        piece
    }))))
}

/// On one line. If it is no JSON, that line will count as damage.
fn append_data(json: &mut Vec<u8>, row: &Row<'_>) -> rusqlite::Result<()> {
    let data = row.get_ref(0)?.as_bytes().unwrap_or_default().trim_ascii();
    json.extend(data.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }));
    Ok(())
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the database cannot be read: {cause}"))
}
