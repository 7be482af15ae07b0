//! Finds the rows that several sessions have. A resumed or forked session copies its history, and each
//! such row counts in one run only. Which one follows from the runs themselves, and not from their
//! files' names or order.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::piece::{Medium, Piece, RunKind};
use super::rests::Joined;
use super::rows::{NoteKind, State};
use super::verdict::Verdict;
use crate::error::Result;
use crate::scan::spill::records::Records;
use crate::scan::spill::{Sieve, Sorter};

impl Piece {
    /// Yields the key of each row that could be copied, and how complete the row is.
    pub fn claims(&self) -> impl Iterator<Item = (u64, u64)> {
        let calls =
            self.calls.iter().map(|call| (call.head.key, u64::from(call.state != State::Open)));
        let turns = self.turns.iter().filter(|turn| turn.running_total.is_none());
        let hooks = self.notes.iter().filter(|note| note.kind == NoteKind::Hook);
        calls
            .chain(turns.map(|turn| (turn.head.key, turn.usage.output_tokens)))
            .chain(hooks.map(|hook| (hook.head.key, 0)))
    }
}

/// Adds a claim for each row that could be copied: its key, its run, and how good a copy it is.
/// An extent is a run, and the first and the last time of one of its pieces.
pub fn stake(piece: &Piece, claims: &mut Records, extents: &mut Records) {
    // A log that names its session says more than one that does not, and that more than its frozen rows.
    let naming = if piece.kind == RunKind::Nameless { u64::from(!piece.is_frozen) } else { 2 };
    let standing = naming << 1 | u64::from(!piece.medium.is_stream());
    for (key, completeness) in piece.claims() {
        claims.push([key, piece.run, completeness << 3 | standing], &[]);
    }
    if let Some([first_ms, last_ms]) = piece.extent_ms() {
        let first_ms = match piece.medium {
            Medium::Fork { copied_to_ms } => copied_to_ms.saturating_add(1),
            _ => first_ms,
        };
        extents.push([piece.run, first_ms, last_ms], &[]);
    }
}

/// Tells each run which of its rows count in another. The best copy counts and, among equals, that of
/// the run which began first, or else ended first, since a copy of a history goes on from there.
pub fn decide(
    claims: Sieve,
    extents: &Sieve,
    joined: &Joined,
    budget_bytes: usize,
    runs: &mut Sieve,
) -> Result<()> {
    let run_of = |run| joined.get(&run).copied().unwrap_or(run);
    let (mut claims, mut contested) = (claims.sift()?, Sorter::new(budget_bytes));
    let (mut of_row, mut extents_ms) = (Records::default(), HashMap::default());
    while claims.take_group(1, &mut of_row)? {
        let claimants = || of_row.iter().map(|([_, run, _], _)| run_of(run));
        if claimants().min() != claimants().max() {
            for ([key, run, worth], _) in of_row.iter() {
                contested.push([key, run_of(run), worth], &[])?;
                extents_ms.insert(run_of(run), [u64::MAX, 0]);
            }
        }
        of_row.clear();
    }
    if extents_ms.is_empty() {
        return Ok(());
    }

    extents.for_each(|[run, first_ms, last_ms], _| {
        if let Some(known) = extents_ms.get_mut(&run_of(run)) {
            *known = [first_ms.min(known[0]), last_ms.max(known[1])];
        }
        Ok(())
    })?;

    let mut contested = contested.finish()?;
    while contested.take_group(1, &mut of_row)? {
        let claims = || of_row.iter().map(|(claim, _)| claim);
        let best = claims().min_by_key(|&[_, run, worth]| (Reverse(worth), extents_ms[&run], run));
        let [key, owner, _] = best.expect("a group is not empty");
        for [_, run, _] in claims().filter(|&[_, run, _]| run != owner) {
            Verdict::Copy(key).send(run, runs)?;
        }
        of_row.clear();
    }
    Ok(())
}
