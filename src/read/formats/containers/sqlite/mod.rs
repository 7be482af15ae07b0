//! An agent's database, as the lines of its log. Other tables hold credentials, so no query names
//! them.

mod lines;
mod open;
mod openclaw;
mod opencode;

use std::io::Read;
use std::path::Path;

use lines::Lines;
use open::{Database, unreadable};
use rusqlite::Connection;

use super::pipeline::Pipeline;
use crate::error::{Error, Result};
use crate::scan::input::Stream;
use crate::table::Format;

type WriteAll = fn(&Connection, &mut Lines<'_>) -> rusqlite::Result<()>;

/// Returns `None` for the database of some other program.
pub fn lines(
    stream: Stream<'_>,
    path: Option<&Path>,
) -> Result<Option<(Format, impl Read + use<>)>> {
    let database = Database::open(stream, path)?;
    // One transaction sees one state, whatever the agent writes meanwhile.
    database.connection.execute_batch("BEGIN").map_err(unreadable)?;
    let Some((format, write_all)) = owner(&database.connection).map_err(unreadable)? else {
        return Ok(None);
    };

    // A statement borrows its connection, so both live on a thread that waits for each piece to be
    // taken.
    let (sender, pieces) = crossbeam_channel::bounded(2);
    let query = move || {
        let mut lines =
            Lines { json: Vec::new(), take: &|piece| sender.send(Ok(Some(piece))).is_ok() };
        let result = write_all(&database.connection, &mut lines).map_err(unreadable);
        (lines.take)(lines.json);
        let _ = sender.send(database.close().and(result).map(|()| None));
    };
    std::thread::Builder::new().spawn(query).map_err(Error::reading)?;
    let mut has_ended = false;
    let next_piece = move || {
        if has_ended {
            return None;
        }
        let piece = pieces.recv().map_err(unreadable).flatten().transpose();
        has_ended = !matches!(piece, Some(Ok(_)));
        piece
    };
    Ok(Some((format, Pipeline::new(std::iter::from_fn(next_piece)))))
}

fn owner(database: &Connection) -> rusqlite::Result<Option<(Format, WriteAll)>> {
    if opencode::is_in(database)? {
        return Ok(Some((Format::Opencode, opencode::write_all)));
    }
    Ok(openclaw::is_in(database)?.then_some((Format::Pi, openclaw::write_all)))
}
