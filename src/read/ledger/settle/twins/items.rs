//! Version 1 has not kept the numbers of a stream's items. They are known again where one file of the stream
//! has all of another's, in a row and with the same sizes, and has ended, so that the other cannot go on from it.

use crate::read::ledger::piece::{Medium, Piece};
use crate::read::ledger::rows::{Call, Tie};

pub fn number_by_sizes(pieces: &mut [Piece]) {
    let with_tie = |tie| {
        let streams = pieces.iter().enumerate();
        let streams = streams.filter(|(_, piece)| piece.medium == Medium::StreamWithOwnIds);
        let with_tie = streams.filter(|(_, piece)| piece.calls.iter().any(|call| call.tie == tie));
        Vec::from_iter(with_tie.map(|(index, _)| index))
    };
    let (unnumbered, mut numbered) = (with_tie(Tie::None), with_tie(Tie::IsItem));
    // The likeness that an item has beside its header is the one to keep.
    numbered.sort_by_key(|&index| !pieces[index].has_header());
    for own in unnumbered {
        for &other in &numbered {
            if let Ok([piece, of_twins]) = pieces.get_disjoint_mut([own, other]) {
                number(piece, of_twins);
            }
        }
    }
}

fn number(piece: &mut Piece, of_twins: &Piece) {
    let (before_own, before_twins) = match start_within(piece, of_twins) {
        Some(start) => (start, 0),
        None => match start_within(of_twins, piece) {
            Some(start) => (0, start),
            None => return,
        },
    };
    let calls = piece.calls.iter_mut().filter(|call| call.is_answered()).skip(before_own);
    let twins = of_twins.calls.iter().filter(|call| call.is_answered()).skip(before_twins);
    for (call, twin) in calls.zip(twins).filter(|(call, _)| call.tie == Tie::None) {
        (call.tie, call.tied_to) = (twin.tie, twin.tied_to);
        if !call.likeness.is_provisional {
            call.likeness.hash = twin.likeness.hash;
        }
    }
}

/// Returns how many answered calls a stream has before those of a part of it.
fn start_within(stream: &Piece, part: &Piece) -> Option<usize> {
    let total = stream.stated_input()?;
    let [all, own] = [stream, part].map(|piece| {
        Vec::from_iter(piece.calls.iter().filter(|call| call.is_answered()).map(Call::size))
    });
    let last = all.len().checked_sub(own.len())?;
    // Version 1 has emptied the total of a rest that it took to go on from another.
    let mut starts = match part.stated_input().filter(|&tokens| tokens > 0) {
        Some(own_total) => (own_total == total).then_some(last..=last)?,
        None => 0..=last,
    };
    starts.find(|&start| all[start..].starts_with(&own))
}
