//! A file that has no counts of tokens has inferred its turns from the model's items. The other files of its
//! session may have the counts, or the other items of a turn that a cut has parted.

use foldhash::{HashMap, HashSet};

use super::run::{Run, Speakers};
use crate::read::ledger::piece::At;
use crate::read::ledger::rows::{Call, Fate, OpenEnds, Turn, TurnKind};

pub fn join(run: &mut Run<'_>) {
    if !run.is_cut_session() || !run.turns.iter().any(|&at| run.turn(at).open_ends().is_some()) {
        return;
    }
    let speakers = Speakers::of(run.pieces);
    let with_dialogue = |&at: &At| (at, speakers.at::<Turn>(at, run.pieces).dialogue);
    let turns = Vec::from_iter(run.turns.iter().map(with_dialogue));
    let counted = turns.iter().filter(|&&(at, _)| run.turn(at).kind == TurnKind::InDialogue);
    let with_counts: HashSet<u64> = counted.map(|&(_, dialogue)| dialogue).collect();

    // For the key of each turn that is gone, `heirs` has what its calls get instead.
    let (mut latest, mut heirs) = (HashMap::<u64, At>::default(), HashMap::default());
    for (at, dialogue) in turns {
        let turn = run.turn(at).clone();
        let Some(ends) = turn.open_ends() else { continue };
        let heir = match latest.get(&dialogue) {
            _ if with_counts.contains(&dialogue) => Call::TURN_AFTER,
            Some(earlier) if ends.start && reaches(earlier.get(run.pieces), &turn) => {
                prolong(earlier.get_mut(run.pieces), &turn, ends);
                run.turn(*earlier).head.key
            }
            _ => {
                latest.insert(dialogue, at);
                continue;
            }
        };
        at.get_mut::<Turn>(run.pieces).head.fate = Fate::Merged;
        heirs.insert(turn.head.key, heir);
    }
    for call in run.pieces.iter_mut().flat_map(|piece| &mut piece.calls) {
        call.turn = heirs.get(&call.turn).copied().unwrap_or(call.turn);
    }
    run.forget_merged();
}

/// Whether the model was still at one turn when it wrote the first item that another has.
fn reaches(earlier: &Turn, later: &Turn) -> bool {
    let overlaps = later.head.at_ms.get().is_some_and(|at_ms| Some(at_ms) <= last_item_ms(earlier));
    overlaps || earlier.open_ends().is_some_and(|ends| ends.end)
}

/// A later part that only overlaps the earlier one adds nothing to it.
fn prolong(earlier: &mut Turn, later: &Turn, of_later: OpenEnds) {
    let [from_ms, to_ms] = [&*earlier, later].map(last_item_ms);
    if let Some(more_ms @ 1..) = from_ms.zip(to_ms).map(|(from, to)| to.saturating_sub(from)) {
        earlier.head.duration_ms = Some(earlier.head.duration_ms.or_zero() + more_ms).into();
    }
    if let TurnKind::Inferred(ends) = &mut earlier.kind {
        ends.end &= of_later.end || to_ms < from_ms;
    }
}

/// The time of an inferred turn is that of its first item.
fn last_item_ms(turn: &Turn) -> Option<u64> {
    Some(turn.head.end_ms()?.saturating_sub(turn.lead_ms.into()))
}
