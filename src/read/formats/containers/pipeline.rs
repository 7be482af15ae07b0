//! JSON that is written piece by piece, and read as one text.

use std::io::{self, Cursor, Read};

use crate::error::Result;

/// Reads the pieces that an iterator gives, up to its first error.
pub struct Pipeline<I> {
    pieces: I,
    piece: Cursor<Vec<u8>>,
}

impl<I: Iterator<Item = Result<Vec<u8>>>> Pipeline<I> {
    pub fn new(pieces: I) -> Self {
        Self { pieces, piece: Cursor::default() }
    }
}

impl<I: Iterator<Item = Result<Vec<u8>>>> Read for Pipeline<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.position() == self.piece.get_ref().len() as u64 {
            let Some(piece) = self.pieces.next() else { return Ok(0) };
            self.piece = Cursor::new(piece.map_err(io::Error::other)?);
        }
        self.piece.read(buffer)
    }
}

pub fn write(json: &mut Vec<u8>, value: &impl serde::Serialize) {
    serde_json::to_writer(json, value).expect("a string or a number, into memory");
}

/// Ends a list or an object, each of whose items was written with a comma after it.
pub fn close(json: &mut Vec<u8>, bracket: &[u8]) {
    json.pop_if(|last| *last == b',');
    json.extend(bracket);
}
