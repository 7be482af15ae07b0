//! opencode's database, as a line for each session and for each of its messages. Other tables hold
//! credentials, so no query names them.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use rusqlite::{Connection, OpenFlags, Row};
use serde_json::json;
use tempfile::TempPath;

use super::pipeline::{Pipeline, close, write};
use crate::error::{Error, Result};

const PIECE_BYTES: usize = 256 << 10;
/// Ends a walk up through parents that form a circle.
const MAX_NESTING: usize = 64;

const PARTS: &str = "SELECT data FROM part WHERE message_id = ? ORDER BY id";
/// By version.
const SESSIONS: [&str; 2] = [
    "SELECT id, parent_id, directory FROM session ORDER BY time_created, id",
    "SELECT id, parent_id, directory FROM session_v2 ORDER BY time_created, id",
];
const MESSAGES: [&str; 2] = [
    "SELECT data, id FROM message WHERE session_id = ? ORDER BY time_created, id",
    "SELECT data, type FROM session_message WHERE session_id = ? ORDER BY seq",
];

struct Session {
    version: usize,
    parent: Option<String>,
    directory: Option<String>,
}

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
        let result = write_all(&database, versions, |piece| sender.send(Ok(Some(piece))).is_ok());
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

/// Stops when `take` refuses a piece.
fn write_all(
    database: &Connection,
    versions: [bool; 2],
    take: impl Fn(Vec<u8>) -> bool,
) -> rusqlite::Result<()> {
    let (mut order, mut sessions) = (Vec::new(), HashMap::new());
    for version in (0..2).filter(|&version| versions[version]) {
        let mut statement = database.prepare(SESSIONS[version])?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            // An upgrade copies each session, and leaves the old one.
            let (id, session): (String, _) =
                (row.get(0)?, Session { version, parent: row.get(1)?, directory: row.get(2)? });
            order.extend(sessions.insert(id.clone(), session).is_none().then_some(id));
        }
    }
    let prepare =
        |version: usize, query| versions[version].then(|| database.prepare(query)).transpose();
    let (mut messages, mut parts) =
        ([prepare(0, MESSAGES[0])?, prepare(1, MESSAGES[1])?], prepare(0, PARTS)?);
    let mut json = Vec::new();
    for id in &order {
        let Session { version, parent, directory } = &sessions[id];
        let parents =
            std::iter::successors(parent.as_ref(), |id| sessions.get(*id)?.parent.as_ref());
        write(
            &mut json,
            &json!({ "info": { "id": id, "parentID": parents.take(MAX_NESTING).last(), "directory": directory } }),
        );
        json.push(b'\n');
        let Some(messages) = &mut messages[*version] else { continue };
        let mut rows = messages.query([id])?;
        while let Some(row) = rows.next()? {
            let id_or_type: String = row.get(1)?;
            if let Some(parts) = parts.as_mut().filter(|_| *version == 0) {
                json.extend(br#"{"info":"#);
                append_data(&mut json, row)?;
                json.extend(br#","parts":["#);
                let mut parts = parts.query([id_or_type])?;
                while let Some(part) = parts.next()? {
                    append_data(&mut json, part)?;
                    json.push(b',');
                }
                close(&mut json, b"]}\n");
            } else {
                append_data(&mut json, row)?;
                json.pop_if(|last| *last == b'}');
                json.extend((json.last() != Some(&b'{')).then_some(b','));
                json.extend(br#""type":"#);
                write(&mut json, &id_or_type);
                json.extend(b"}\n");
            }
            if json.len() >= PIECE_BYTES && !take(std::mem::take(&mut json)) {
                return Ok(());
            }
        }
    }
    take(json);
    Ok(())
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
