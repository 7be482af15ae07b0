//! Keeps the pieces of all parts, in the order of the input, until they are settled.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::layout::Layout;
use super::piece::{File, Piece};
use super::texts::TextStore;
use crate::error::Result;
use crate::scan::spill::Spool;
use crate::scan::spill::records::{self, HEAD_BYTES, decode};
use crate::table::Wanted;

/// Where a piece's record begins in the spool, and the length of its bytes. A loose piece has none.
pub type Record = Option<(u64, usize)>;

/// Consecutive pieces of one part, about as many as one job should take.
#[derive(Clone)]
pub struct Stretch {
    pub serials: Range<u64>,
    /// Where their records are in the spool, unless they are loose.
    pub bytes: Option<Range<u64>>,
}

pub struct Shelf {
    pub wanted: Wanted,
    /// If the output has no text, a copy is no better for having some.
    pub keeps_text: bool,
    pub layout: Layout,
    pub texts: Arc<TextStore>,
    /// Each file has its rank in the output, once the input has ended.
    pub files: Vec<(File, u32)>,
    /// For each part, the index of its file.
    pub parts: Vec<u32>,
    pub(super) spool: Spool,
    /// The pieces of the one part that was never encoded, if there is one.
    pub(super) loose: Mutex<Vec<Piece>>,
}

impl Shelf {
    pub fn file_of(&self, part: usize) -> &(File, u32) {
        &self.files[self.parts[part] as usize]
    }

    /// Whether a piece may be of a run that is looked at.
    pub fn shows(&self, piece: &Piece) -> bool {
        let mut names =
            piece.scopes.iter().filter_map(|scope| self.wanted.run_in(scope)).peekable();
        self.wanted.runs.is_empty()
            || names.peek().is_none()
            || names.any(|name| self.wanted.shows_run(name))
    }

    /// Whether two parts are more than `max` apart in the output. Each file between theirs counts as one part,
    /// so that it makes no difference whether that file was passed over.
    pub fn are_far_apart(&self, mut parts: [usize; 2], max: usize) -> bool {
        let rank = |part: usize| self.file_of(part).1 as usize;
        parts.sort_by_key(|&part| (rank(part), part));
        let [first, last] = parts;
        if rank(first) == rank(last) {
            return last - first > max;
        }
        let after = (first + 1..self.parts.len()).take(max).filter(|&it| rank(it) == rank(first));
        let before = (0..last).rev().take(max).filter(|&it| rank(it) == rank(last));
        after.count() + rank(last) - rank(first) + before.count() > max
    }

    /// Adds to `pieces` those of a stretch whose serials are wanted. A loose one can be taken only once.
    pub(super) fn take(
        &self,
        stretch: &Stretch,
        mut is_wanted: impl FnMut(u64) -> bool,
        pieces: &mut Vec<Piece>,
    ) -> Result<()> {
        let mut add = |piece: Piece, serial| {
            pieces.push(Piece { run: run_of(piece.run, serial), serial, ..piece });
        };
        let Some(bytes) = &stretch.bytes else {
            let mut loose = self.loose.lock().unwrap_or_else(PoisonError::into_inner);
            for serial in stretch.serials.clone().filter(|&serial| is_wanted(serial)) {
                add(std::mem::take(&mut loose[serial as u32 as usize - 1]), serial);
            }
            return Ok(());
        };
        let records = self.spool.read(bytes.clone())?;
        for ((_, bytes), serial) in records::iter(&records).zip(stretch.serials.clone()) {
            if is_wanted(serial) {
                add(decode(bytes)?, serial);
            }
        }
        Ok(())
    }
}

impl Stretch {
    pub fn of_one(serial: u64, record: Record) -> Self {
        let bytes = record.map(|(start, len)| start..start + (HEAD_BYTES + len) as u64);
        Self { serials: serial..serial + 1, bytes }
    }
}

/// No serial is 0, so a piece that has no run can take its serial for one.
pub fn run_of(run: u64, serial: u64) -> u64 {
    if run == 0 { serial } else { run }
}
