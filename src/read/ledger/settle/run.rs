//! The pieces of one run, and the order of their rows.

use crate::read::ledger::hashes::name_hash;
use crate::read::ledger::piece::{At, Piece, RunKind, Table};
use crate::read::ledger::rows::{Call, Fate, Maybe, Note, Turn};
use crate::read::ledger::shelf::Shelf;
use crate::table::{Scope, Usage, packed};

pub struct Run<'r> {
    /// Transcripts come before streams. Each kind is in the order in which it was written, as far as
    /// that shows, and else in that of the input.
    pub pieces: &'r mut [Piece],
    pub shelf: &'r Shelf,
    /// The rows of all pieces, in the order in which one log would have had them.
    pub calls: Vec<At>,
    pub turns: Vec<At>,
    pub notes: Vec<At>,
}

/// Whose turn or call a row is. A *dialogue* is one conversation with a model: that of a session's main
/// agent, or of one subagent.
#[derive(Clone, Copy, PartialEq)]
pub struct Speaker {
    /// It is 0 for the main agent.
    pub dialogue: u64,
    /// It is 0 for a model that is not known.
    pub model: u64,
}

/// The speaker of each scope of each piece.
pub struct Speakers {
    starts: Vec<usize>,
    speakers: Vec<Speaker>,
}

impl Speakers {
    pub fn of(pieces: &[Piece]) -> Self {
        let (mut starts, mut speakers) = (Vec::with_capacity(pieces.len()), Vec::new());
        for piece in pieces {
            starts.push(speakers.len());
            speakers.extend(piece.scopes.iter().map(|scope| {
                let Scope { agent, model, .. } = Scope::of(packed::parts(scope));
                let dialogue = agent.map_or(0, |agent| piece.hash_of(agent));
                Speaker { dialogue, model: model.map_or(0, name_hash) }
            }));
        }
        Self { starts, speakers }
    }

    pub fn at<R: Table>(&self, at: At, pieces: &[Piece]) -> Speaker {
        self.speakers[self.starts[at.piece as usize] + at.get::<R>(pieces).head().scope as usize]
    }
}

impl<'r> Run<'r> {
    pub fn new(pieces: &'r mut [Piece], shelf: &'r Shelf) -> Self {
        if pieces.len() > 1 {
            pieces.sort_by_cached_key(|piece| {
                let times_ms = (beginning(piece), piece.extent_ms());
                (piece.medium.is_stream(), times_ms, place_in_turn(piece), piece.serial)
            });
        }
        let (calls, turns) = (in_order::<Call>(pieces), in_order::<Turn>(pieces));
        let notes = in_order::<Note>(pieces);
        Self { pieces, shelf, calls, turns, notes }
    }

    /// Whether it is a session in several pieces, which may each have something to say of the others.
    pub fn is_cut_session(&self) -> bool {
        self.pieces.len() > 1 && matches!(self.pieces[0].kind, RunKind::Session | RunKind::Nameless)
    }

    pub fn piece(&self, at: At) -> &Piece {
        &self.pieces[at.piece as usize]
    }

    pub fn call(&self, at: At) -> &Call {
        at.get(self.pieces)
    }

    pub fn turn(&self, at: At) -> &Turn {
        at.get(self.pieces)
    }

    /// Where ids recur, the latest call before a time is the one that is meant. There is at least one.
    pub fn latest_of(&self, calls: &[At], at_ms: Maybe) -> At {
        let is_before = |&&call: &&At| self.call(call).head.at_ms <= at_ms;
        *calls.iter().rfind(is_before).unwrap_or(&calls[0])
    }

    /// Takes the rows that others have absorbed out of the order.
    pub fn forget_merged(&mut self) {
        let Self { pieces, calls, turns, notes, .. } = self;
        calls.retain(|at| at.get::<Call>(pieces).head.fate != Fate::Merged);
        turns.retain(|at| at.get::<Turn>(pieces).head.fate != Fate::Merged);
        notes.retain(|at| at.get::<Note>(pieces).head.fate != Fate::Merged);
    }
}

/// For each piece of a run, when it begins and when it ends.
pub struct Succession(Vec<[u64; 2]>);

impl Succession {
    pub fn of(pieces: &[Piece]) -> Self {
        let end_ms = |piece: &Piece| piece.extent_ms().map_or(0, |[_, last_ms]| last_ms);
        Self(pieces.iter().map(|piece| [beginning(piece)[0], end_ms(piece)]).collect())
    }

    /// Whether one row's piece begins only after that of another has ended.
    pub fn follows(&self, earlier: At, later: At) -> bool {
        earlier.piece < later.piece
            && self.0[earlier.piece as usize][1] <= self.0[later.piece as usize][0]
    }
}

/// Where a session's files have no times, the one with the header comes first, and the context grows from
/// each to the next.
fn beginning(piece: &Piece) -> [u64; 2] {
    // A call that is known only from its end may have begun before its file did.
    let of_calls = piece.calls.iter().filter_map(|call| {
        let until_end_ms =
            if call.likeness.is_provisional { call.head.duration_ms.or_zero() } else { 0 };
        Some(call.head.at_ms.get()? + until_end_ms)
    });
    let of_others = piece.timed_heads().skip(piece.calls.len()).filter_map(|head| head.at_ms.get());
    match of_calls.chain(of_others).min() {
        Some(first_ms) => [first_ms, u64::from(!piece.has_header())],
        None if piece.kind == RunKind::Attempt => [0; 2],
        None => {
            let mut inputs = piece.turns.iter().map(|turn| turn.usage.input_tokens);
            let first_input = inputs.find(|&tokens| tokens > 0).unwrap_or(0);
            [if piece.has_header() { 0 } else { u64::MAX }, first_input]
        }
    }
}

/// Of files with the same times, one whose turn is yet to come is first, and one that lacks its start is last.
fn place_in_turn(piece: &Piece) -> (bool, bool) {
    let has = |call: Option<&Call>, turn| call.is_some_and(|call| call.turn == turn);
    let is_inferred = piece.turns.last().is_some_and(|turn| turn.open_ends().is_some());
    let awaits_turn =
        has(piece.calls.last(), Call::TURN_AFTER) || is_inferred && !piece.calls.is_empty();
    (!awaits_turn, has(piece.calls.first(), Call::TURN_BEFORE))
}

/// Interleaves the pieces by time. A row counts as no earlier than the rows before it in its own piece,
/// so the order of a file holds even where its clock does not.
fn in_order<R: Table>(pieces: &[Piece]) -> Vec<At> {
    if pieces.iter().filter(|piece| !R::of(piece).is_empty()).count() < 2 {
        return At::all::<R>(pieces).collect();
    }
    let mut rows: Vec<_> = with_latest_times::<R>(pieces).collect();
    rows.sort_by_key(|&(latest_ms, _)| latest_ms);
    rows.into_iter().map(|(_, at)| at).collect()
}

/// Yields every row of a table, with the latest time that its piece has had up to it.
pub fn with_latest_times<R: Table>(pieces: &[Piece]) -> impl Iterator<Item = (Option<u64>, At)> {
    let mut latest_ms = None;
    At::all::<R>(pieces).map(move |at| {
        let at_ms = at.get::<R>(pieces).head().at_ms.get();
        latest_ms = if at.row == 0 { at_ms } else { at_ms.max(latest_ms) };
        (latest_ms, at)
    })
}

/// Adds up the usage of some turns.
pub fn used_by(pieces: &[Piece], turns: &[At]) -> Usage {
    turns.iter().map(|at| at.get::<Turn>(pieces).usage).sum()
}
