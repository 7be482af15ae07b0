//! OpenClaw's database, whose rows are the lines that its sessions once had as files.

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::lines::Lines;

const EVENTS: &str = "transcript_events";
/// The sessions whose events have been moved to cold storage.
const COLD_SESSIONS: &str = "session_transcript_cold_archives";
/// OpenClaw compresses no longer event than this.
const MAX_COMPRESSED_BYTES: usize = 4 << 20;
/// Stands for what cannot be read, so that it is counted as a skipped record.
const DAMAGE: ValueRef<'_> = ValueRef::Text(b"?");

pub fn is_in(database: &Connection) -> rusqlite::Result<bool> {
    database.column_exists(None, EVENTS, "event_json")
}

pub fn write_all(database: &Connection, lines: &mut Lines<'_>) -> rusqlite::Result<()> {
    let compressed =
        if database.column_exists(None, EVENTS, "event_zstd")? { "event_zstd" } else { "NULL" };
    let mut statement = database.prepare(&format!(
        "SELECT event_json, {compressed} FROM {EVENTS} ORDER BY session_id, seq"
    ))?;
    let (mut rows, mut event) = (statement.query([])?, Vec::with_capacity(MAX_COMPRESSED_BYTES));
    let mut decompressor = zstd::bulk::Decompressor::default();
    while let Some(row) = rows.next()? {
        match row.get_ref(1)? {
            ValueRef::Blob(frame) => match decompressor.decompress_to_buffer(frame, &mut event) {
                Ok(_) => lines.append(ValueRef::Text(&event)),
                Err(_) => lines.append(DAMAGE),
            },
            _ => lines.append(row.get_ref(0)?),
        }
        if !lines.end_line() {
            return Ok(());
        }
    }
    if database.table_exists(None, COLD_SESSIONS)? {
        let count: u32 =
            database.query_row(&format!("SELECT count(*) FROM {COLD_SESSIONS}"), [], |row| {
                row.get(0)
            })?;
        for _ in 0..count {
            lines.append(DAMAGE);
            lines.end_line();
        }
    }
    Ok(())
}
