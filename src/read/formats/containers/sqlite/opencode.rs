//! opencode's database, as a line for each session and for each of its messages.

use std::collections::HashMap;

use rusqlite::Connection;
use serde_json::json;

use super::lines::Lines;
use crate::read::formats::containers::pipeline::{close, write};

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

/// Which of the two versions' tables a database has.
fn versions(database: &Connection) -> rusqlite::Result<[bool; 2]> {
    let has = |table| database.table_exists(None, table);
    Ok([
        has("part")? && has("message")? && has("session")?,
        has("session_v2")? && has("session_message")?,
    ])
}

pub fn is_in(database: &Connection) -> rusqlite::Result<bool> {
    Ok(versions(database)? != [false; 2])
}

pub fn write_all(database: &Connection, lines: &mut Lines<'_>) -> rusqlite::Result<()> {
    let versions = versions(database)?;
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
    for id in &order {
        let Session { version, parent, directory } = &sessions[id];
        let parents =
            std::iter::successors(parent.as_ref(), |id| sessions.get(*id)?.parent.as_ref());
        write(
            &mut lines.json,
            &json!({ "info": { "id": id, "parentID": parents.take(MAX_NESTING).last(), "directory": directory } }),
        );
        lines.json.push(b'\n');
        let Some(messages) = &mut messages[*version] else { continue };
        let mut rows = messages.query([id])?;
        while let Some(row) = rows.next()? {
            let id_or_type: String = row.get(1)?;
            if let Some(parts) = parts.as_mut().filter(|_| *version == 0) {
                lines.json.extend(br#"{"info":"#);
                lines.append(row.get_ref(0)?);
                lines.json.extend(br#","parts":["#);
                let mut parts = parts.query([id_or_type])?;
                while let Some(part) = parts.next()? {
                    lines.append(part.get_ref(0)?);
                    lines.json.push(b',');
                }
                close(&mut lines.json, b"]}");
            } else {
                lines.append(row.get_ref(0)?);
                lines.json.pop_if(|last| *last == b'}');
                lines.json.extend((lines.json.last() != Some(&b'{')).then_some(b','));
                lines.json.extend(br#""type":"#);
                write(&mut lines.json, &id_or_type);
                lines.json.push(b'}');
            }
            if !lines.end_line() {
                return Ok(());
            }
        }
    }
    Ok(())
}
