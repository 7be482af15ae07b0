//! A frozen row lacks some of what its log said, and one from an archive of version 1 may have a key that
//! depends on where that log was cut. Its *twin* is the same row in a log, or in a later archive. This gives
//! a row what its twin knows, so that the further steps can treat the two as any other copies.

mod covered;
mod items;
mod keys;

use foldhash::HashMap;

use crate::read::ledger::piece::{At, Piece, RunKind, Table};
use crate::read::ledger::rows::{Call, Turn};
use crate::read::ledger::shelf::Shelf;

pub fn liken(pieces: &mut [Piece], shelf: &Shelf) {
    if !matches!(pieces[0].kind, RunKind::Session | RunKind::Nameless) {
        return;
    }
    let frozen = pieces.iter().filter(|piece| piece.is_frozen).count();
    if frozen > 0 {
        link_calls_to_turns(pieces);
    }
    if pieces.len() == 1 {
        return;
    }
    let is_mixed = (1..pieces.len()).contains(&frozen);
    if is_mixed {
        keys::unnumber(pieces);
    }
    // Rows of version 1 that are no longer frozen may still have other keys, or lack an item's number.
    keys::match_by_moments(pieces, shelf);
    if is_mixed {
        take_ties(pieces);
    }
    items::number_by_sizes(pieces);
    if is_mixed {
        covered::give_way(pieces);
    }
}

/// An archive of version 1 ties calls to their turn by a number, for which its links have the key.
fn link_calls_to_turns(pieces: &mut [Piece]) {
    let links = pieces.iter_mut().flat_map(|piece| std::mem::take(&mut piece.links));
    let keys = links.map(|[number, key]| (number, key)).collect();
    pieces.iter_mut().for_each(|piece| rename_turns(&mut piece.calls, &keys));
}

fn rename_turns(calls: &mut [Call], new_keys: &HashMap<u64, u64>) {
    for call in calls {
        call.turn = new_keys.get(&call.turn).copied().unwrap_or(call.turn);
    }
}

fn take_ties(pieces: &mut [Piece]) {
    with_twins(pieces, |turn: &mut Turn, twin| turn.likeness = twin.likeness);
    with_twins(pieces, |call: &mut Call, twin| {
        (call.likeness, call.tie, call.tied_to) = (twin.likeness, twin.tie, twin.tied_to);
    });
}

/// Visits each frozen row of a table that has a twin with its key.
fn with_twins<R: Table + Clone>(pieces: &mut [Piece], visit: impl Fn(&mut R, R)) {
    let is_frozen = |at: &At| pieces[at.piece as usize].is_frozen;
    let (frozen, others): (Vec<At>, Vec<At>) = At::all::<R>(pieces).partition(is_frozen);
    let key = |at: At, pieces: &[Piece]| at.get::<R>(pieces).head().key;
    let twins: HashMap<u64, At> = others.into_iter().map(|at| (key(at, pieces), at)).collect();
    for at in frozen {
        if let Some(twin) = twins.get(&key(at, pieces)).map(|it| it.get::<R>(pieces).clone()) {
            visit(at.get_mut(pieces), twin);
        }
    }
}
