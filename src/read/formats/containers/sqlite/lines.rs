//! The lines that a database is turned into, passed on a piece at a time.

use rusqlite::types::ValueRef;

const PIECE_BYTES: usize = 256 << 10;

pub struct Lines<'a> {
    pub json: Vec<u8>,
    /// Returns false once nobody wants any more.
    pub take: &'a dyn Fn(Vec<u8>) -> bool,
}

impl Lines<'_> {
    /// Appends a stored value on one line. If it is no JSON, that line will count as damage.
    pub fn append(&mut self, value: ValueRef<'_>) {
        let json = value.as_bytes().unwrap_or_default().trim_ascii();
        self.json.extend(json.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }));
    }

    /// Ends a line, and returns whether more are wanted.
    pub fn end_line(&mut self) -> bool {
        self.json.push(b'\n');
        self.json.len() < PIECE_BYTES || (self.take)(std::mem::take(&mut self.json))
    }
}
