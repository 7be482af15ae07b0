//! Gives the rows of version 1 the keys that their twins have, where those differ.

use std::path::Path;

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;

use super::rename_turns;
use crate::read::ledger::hashes::{mix, name_hash, numbered};
use crate::read::ledger::piece::Piece;
use crate::read::ledger::rows::{CALLS, Call, Head, TURNS, Turn, TurnKind};
use crate::read::ledger::shelf::Shelf;
use crate::table::Usage;

/// A stored key is compared with no more numbered keys than this for each row of a log.
const MAX_COPIES: u64 = 16;

#[derive(Default)]
struct Twins {
    keys: HashSet<u64>,
    /// The keys of the calls that have their results.
    answered: HashSet<u64>,
    /// For each moment, the family and the keys of the rows that have it.
    by_moment: HashMap<u64, (u32, IndexSet<u64>)>,
}

/// Where several files of one reading had a call, and the first had no result for it, version 1 has numbered the
/// keys of the others. It has done the same with totals.
pub fn unnumber(pieces: &mut [Piece]) {
    let keys = |is_frozen| {
        let alike = pieces.iter().filter(move |piece| piece.is_frozen == is_frozen);
        HashSet::from_iter(alike.flat_map(keys_that_may_recur))
    };
    let (frozen, of_logs) = (keys(true), keys(false));
    if frozen.is_subset(&of_logs) {
        return;
    }
    let copies = |&key: &u64| (1..=MAX_COPIES).map(move |number| (numbered(key, number), key));
    let is_stored = |(copy, _): &(u64, u64)| frozen.contains(copy) && !of_logs.contains(copy);
    let plain: HashMap<u64, u64> = of_logs.iter().flat_map(copies).filter(is_stored).collect();
    for head in pieces.iter_mut().filter(|piece| piece.is_frozen).flat_map(Piece::heads_mut) {
        head.key = plain.get(&head.key).copied().unwrap_or(head.key);
    }
}

fn keys_that_may_recur(piece: &Piece) -> impl Iterator<Item = u64> {
    let totals = piece.turns.iter().filter(|turn| turn.kind == TurnKind::Total);
    piece.calls.iter().map(|call| call.head.key).chain(totals.map(|total| total.head.key))
}

/// Version 1 has other keys for the rows of a conversation, since it has not kept the ids of events. It may
/// have them for a rest too, which it may even have *misread* as the log of a related agent. Such rows are
/// known by their moments.
pub fn match_by_moments(pieces: &mut [Piece], shelf: &Shelf) {
    let may_be_misread = pieces.iter().any(|piece| piece.family != pieces[0].family);
    let has_other_keys = |piece: &Piece| match piece.bounds() {
        Some(bounds) => bounds.last_event == 0,
        None => piece.is_frozen && (piece.is_rest() || may_be_misread),
    };
    if !pieces.iter().any(has_other_keys) {
        return;
    }
    let mut twins = Twins::default();
    for piece in pieces.iter().filter(|piece| !has_other_keys(piece)) {
        twins
            .answered
            .extend(piece.calls.iter().filter(|call| call.is_answered()).map(|call| call.head.key));
        for (moment, head) in moments(piece, shelf, may_be_misread).into_iter().zip(piece.heads()) {
            let (_, keys) = twins.by_moment.entry(moment).or_insert((piece.family, <_>::default()));
            keys.insert(head.key);
            twins.keys.insert(head.key);
        }
    }
    for piece in pieces.iter_mut().filter(|piece| has_other_keys(piece)) {
        let family = twins.rekey(moments(piece, shelf, may_be_misread), piece);
        if std::mem::replace(&mut piece.family, family) != family {
            twins.disown_misread(piece);
        }
    }
}

impl Twins {
    /// A misread piece has wrong outcomes and tokens, and a misread rest may have turns that never were.
    fn disown_misread(&self, piece: &mut Piece) {
        let has_twin = |head: &Head| self.keys.contains(&head.key);
        piece
            .calls
            .iter_mut()
            .filter(|call| self.answered.contains(&call.head.key))
            .for_each(Call::hollow_out);
        if piece.is_rest() {
            piece.turns.retain(|turn| has_twin(&turn.head));
        }
        for turn in piece.turns.iter_mut().filter(|turn| has_twin(&turn.head)) {
            turn.usage = Usage::default();
        }
    }

    /// Rows with one moment are paired off in their order. Returns the family that the piece turns out to be of.
    fn rekey(&self, moments: Vec<u64>, piece: &mut Piece) -> u32 {
        let (mut taken, mut new_keys) = (HashMap::<u64, usize>::default(), HashMap::default());
        let mut family = piece.family;
        for (moment, head) in moments.into_iter().zip(piece.heads_mut()) {
            let index = *taken.entry(moment).and_modify(|index| *index += 1).or_default();
            if !self.keys.contains(&head.key)
                && let Some((of_twin, keys)) = self.by_moment.get(&moment)
                && let Some(&key) = keys.get_index(index)
            {
                new_keys.insert(std::mem::replace(&mut head.key, key), key);
                family = *of_twin;
            }
        }
        rename_turns(&mut piece.calls, &new_keys);
        family
    }
}

/// Returns a moment for each call and then each turn. Outside a conversation, rows with different keys can share a
/// time, so there a moment includes the name of the file and the place in it.
fn moments(piece: &Piece, shelf: &Shelf, may_be_misread: bool) -> Vec<u64> {
    let (calls, turns) = (piece.calls.iter(), piece.turns.iter());
    if piece.bounds().is_some() {
        return calls.map(Call::moment).chain(turns.map(Turn::moment)).collect();
    }
    let (file, _) = shelf.file_of(piece.part());
    let name = name_hash(Path::new(&*file.name).file_name().unwrap_or_default().as_encoded_bytes());
    let moment = |head: &Head, table: usize, size| {
        let time_or_size = head.at_ms.get().unwrap_or(if may_be_misread { 0 } else { size });
        mix([name, head.byte, table as u64, time_or_size])
    };
    let calls = calls.map(|call| moment(&call.head, CALLS, call.size()));
    let turns = turns.map(|turn| moment(&turn.head, TURNS, turn.stated_usage().output_tokens));
    calls.chain(turns).collect()
}
