//! Which sessions cost most is known only once all have gone by. So their pieces wait here, to be shown again.

use std::ops::Range;
use std::sync::Arc;

use super::hashes::name_hash;
use super::page::Page;
use super::piece::{Piece, RunKind};
use super::shelf::Shelf;
use crate::error::Result;
use crate::scan::spill::Spool;
use crate::scan::spill::records::{self, Records, decode};
use crate::table::{Batch, Joined};

const IN_MEMORY_BYTES: usize = 2 << 20;

pub struct SecondLook {
    shelf: Arc<Shelf>,
    joined: Option<Arc<Joined>>,
    spool: Spool,
    /// Where the pieces of each page are. Each is under the hash of its run's name, and its serial.
    pages: Vec<Range<u64>>,
}

impl SecondLook {
    pub(super) fn new(shelf: Arc<Shelf>) -> Self {
        Self { shelf, joined: None, spool: Spool::new(IN_MEMORY_BYTES), pages: Vec::new() }
    }

    pub fn keep(&mut self, page: &Page) -> Result<()> {
        let mut pieces = Records::default();
        let is_session =
            |piece: &&Piece| matches!(piece.kind, RunKind::Session | RunKind::Nameless);
        for piece in page.pieces.iter().filter(is_session) {
            let name = piece.scopes.iter().find_map(|scope| self.shelf.wanted.run_in(scope));
            pieces
                .push_value([name_hash(name.unwrap_or(&page.file().name)), 0, piece.serial], piece);
        }
        if !pieces.is_empty() {
            self.joined.clone_from(&page.joined);
            self.pages.push(self.spool.append(pieces.as_bytes())?);
        }
        Ok(())
    }

    /// Gives `take` the rows of the sessions with these names, in the order in which they first came.
    pub fn show(&self, names: &[String], mut take: impl FnMut(&Batch) -> Result<()>) -> Result<()> {
        let names: Vec<u64> = names.iter().map(name_hash).collect();
        for bytes in &self.pages {
            let mut pieces = Vec::new();
            for ([name, _, serial], bytes) in records::iter(&self.spool.read(bytes.clone())?) {
                if names.contains(&name) {
                    pieces.push(Piece { serial, ..decode(bytes)? });
                }
            }
            let Some(first) = pieces.first() else { continue };
            let mut page = Page::new(self.shelf.clone(), first.part(), pieces);
            page.joined.clone_from(&self.joined);
            (0..page.slice_sizes().len()).try_for_each(|number| take(&page.slice(number)?))?;
        }
        Ok(())
    }
}
