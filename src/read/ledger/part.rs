//! A *part* is the pieces of a stretch of one file, encoded by whichever thread made them. With them
//! come the small records by which the ledger finds copies in other runs.

use std::collections::BTreeSet;

use super::layout::Layout;
use super::piece::{File, Medium, Piece, RunKind};
use super::rivals::Rival;
use super::rows::{Note, NoteKind};
use super::totals::StreamTotal;
use super::{aliases, claims};
use crate::error::Result;
use crate::scan::spill::records::{HEAD_BYTES, Records, decode};

/// An encoded row takes about this much.
pub const ROW_BYTES: usize = 64;
/// No more names of fields are remembered than this.
const MAX_FIELD_NAMES: usize = 64;

pub struct Part {
    pub file: File,
    /// The user's own fields that the rows have, and that were not wanted.
    pub unwanted_fields: BTreeSet<String>,
    pub(super) has_calls: bool,
    pub(super) has_others: bool,
    /// The pieces are loose until they are encoded. Each key then begins with the run.
    pub(super) loose: Vec<Piece>,
    pub(super) encoded: Records,
    len: u64,
    /// The indexes of the pieces that name no session.
    pub(super) nameless: Vec<u64>,
    pub(super) claims: Records,
    pub(super) extents: Records,
    pub(super) aliases: Records,
    /// Each key is an opening, the piece's index in the part, and the run.
    pub(super) rivals: Records,
    pub(super) stream_totals: Vec<StreamTotal>,
    layout: Layout,
    /// Whether archives are read or written.
    has_archives: bool,
}

impl Part {
    pub fn new(file: File, layout: Layout, has_archives: bool) -> Self {
        Self {
            file,
            unwanted_fields: BTreeSet::new(),
            has_calls: false,
            has_others: false,
            loose: Vec::new(),
            encoded: Records::default(),
            len: 0,
            nameless: Vec::new(),
            claims: Records::default(),
            extents: Records::default(),
            aliases: Records::default(),
            rivals: Records::default(),
            stream_totals: Vec::new(),
            layout,
            has_archives,
        }
    }

    /// Returns how much memory it takes, once it is encoded.
    pub fn weight(&self) -> usize {
        let lists = [&self.encoded, &self.claims, &self.extents, &self.aliases, &self.rivals];
        lists.iter().map(|records| records.as_bytes().len()).sum()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Gives the part all its pieces, in the order in which their runs begin. It must then be
    /// [encoded](Self::encode), or [left loose](Self::leave_loose).
    pub fn with_pieces(self, pieces: Vec<Piece>) -> Self {
        Self { loose: pieces, ..self }
    }

    /// Gives the pieces back, whether they are loose or encoded.
    pub fn into_pieces(mut self) -> Result<Vec<Piece>> {
        for (_, bytes) in self.encoded.iter() {
            self.loose.push(decode(bytes)?);
        }
        Ok(self.loose)
    }

    /// Adds the next piece, to a part that has no loose ones.
    pub(super) fn add(&mut self, piece: &mut Piece) {
        self.enter(piece, true);
        self.encoded.push_value([piece.run, 0, 0], piece);
    }

    /// Packs the pieces into a fraction of their memory.
    pub fn encode(&mut self) {
        let pieces = std::mem::take(&mut self.loose);
        let rows: usize = pieces.iter().map(Piece::len).sum();
        self.encoded.reserve((rows + 2 * pieces.len()) * ROW_BYTES);
        if pieces.first().is_some_and(|piece| piece.kind == RunKind::Session) {
            self.claims.reserve(rows * HEAD_BYTES);
        }
        pieces.into_iter().for_each(|mut piece| self.add(&mut piece));
    }

    /// Spares the encoding, if the ledger is to get no other part.
    pub fn leave_loose(&mut self) {
        // Only encoded pieces can be searched for the session of a nameless one.
        let seeks = |piece: &Piece| piece.kind == RunKind::Nameless && piece.bounds().is_some();
        if self.loose.len() > 1 && self.loose.iter().any(seeks) {
            return self.encode();
        }
        let mut pieces = std::mem::take(&mut self.loose);
        // A log has dropped the copies within itself, except those of hooks and of ids that it has reused.
        let may_have_copies = |piece: &Piece| {
            !piece.has_distinct_keys || piece.notes.iter().any(|note| note.kind == NoteKind::Hook)
        };
        let has_claims = pieces.len() > 1 && pieces.iter().any(may_have_copies);
        pieces.iter_mut().for_each(|piece| self.enter(piece, has_claims));
        self.loose = pieces;
    }

    fn enter(&mut self, piece: &mut Piece, has_claims: bool) {
        let index = self.len;
        self.len += 1;
        self.file.is_stream |= piece.medium.is_stream();
        self.file.has_rows |= piece.says_anything();
        let may_be_conversation = piece.kind == RunKind::Attempt && piece.seam.is_some();
        self.nameless
            .extend((piece.kind == RunKind::Nameless || may_be_conversation).then_some(index));
        self.has_calls |= piece.calls.iter().any(|call| call.is_answered());
        self.has_others |= piece.len() > piece.notes.len()
            || piece.notes.iter().any(Note::is_shown)
            || piece.seam.is_some();
        aliases::stake(piece, &mut self.aliases);
        // The key of a span includes its trace.
        if has_claims && matches!(piece.kind, RunKind::Session | RunKind::Nameless) {
            claims::stake(piece, &mut self.claims, &mut self.extents);
        }
        if matches!(piece.kind, RunKind::Attempt | RunKind::Events) || may_be_old_attempt(piece) {
            for (opening, rival) in Rival::all_of(piece, &self.layout, self.has_archives) {
                self.rivals.push_value([opening, index, piece.run], &rival);
            }
            // From here on, only an archive or the keys of a snapshot need an identity.
            piece.identity.take_if(|identity| !self.has_archives && !identity.is_unique);
        }
        if piece.medium == Medium::Stream {
            self.stream_totals.extend(StreamTotal::of(piece));
        }
    }
}

/// Whether an archive of version 1 may have a piece of a session as an attempt that has no time to go by. So it
/// has an idle file of a conversation, and the rest of an early Codex rollout, which it has read as a chat.
fn may_be_old_attempt(piece: &Piece) -> bool {
    match piece.bounds() {
        Some(_) => piece.calls.is_empty() && piece.turns.is_empty(),
        None if piece.is_rest() && !piece.is_frozen => {
            !piece.calls.is_empty() && piece.extent_ms().is_none()
        }
        None => false,
    }
}

/// Adds names to a set that keeps the first few in their own order, whichever came first.
pub fn add_field_names<'a>(set: &mut BTreeSet<String>, names: impl IntoIterator<Item = &'a str>) {
    for name in names {
        if !set.contains(name) {
            set.insert(name.to_owned());
        }
        if set.len() > MAX_FIELD_NAMES {
            set.pop_last();
        }
    }
}
