//! A file that has no counts of tokens has inferred its turns from the model's items. The other files of its
//! session may have the counts, or the other items of a turn that a cut has parted.

use foldhash::{HashMap, HashSet};

use super::run::{Run, Speakers};
use crate::read::ledger::piece::At;
use crate::read::ledger::rows::{Call, Fate, OpenEnds, Turn, TurnKind};

/// Drops the inferred turns of each dialogue that has counts. Their calls are those of the next count.
pub fn give_way(run: &mut Run<'_>) {
    let Some(speakers) = speakers_if_any(run) else { return };
    let dialogue = |at: At| speakers.at::<Turn>(at, run.pieces).dialogue;
    let counted = run.turns.iter().filter(|&&at| run.turn(at).kind == TurnKind::InDialogue);
    let with_counts: HashSet<u64> = counted.map(|&at| dialogue(at)).collect();
    let gone = inferred(run).filter(|&at| with_counts.contains(&dialogue(at)));
    let gone = gone.map(|at| (at, Call::TURN_AFTER)).collect();
    replace(run, gone);
}

/// Makes one turn of the parts that several files have of it.
pub fn join(run: &mut Run<'_>) {
    let Some(speakers) = speakers_if_any(run) else { return };
    let (mut latest, mut gone) = (HashMap::<u64, At>::default(), Vec::new());
    let first_results_ms = first_results_ms(run);
    for at in Vec::from_iter(inferred(run)) {
        let (dialogue, turn) = (speakers.at::<Turn>(at, run.pieces).dialogue, run.turn(at).clone());
        let is_same = |&&earlier: &&At| {
            let (of_earlier, start_ms) = (run.turn(earlier), turn.head.at_ms.get());
            let overlaps = start_ms.is_some() && start_ms <= last_item_ms(of_earlier);
            // A file between the two may have had only a result.
            let has_ended = first_results_ms
                .get(&of_earlier.head.key)
                .copied()
                .is_some_and(|at_ms| Some(at_ms) < start_ms);
            let adjoins = ends_of(of_earlier).end && ends_of(&turn).start && !has_ended;
            earlier.piece != at.piece && (overlaps || adjoins)
        };
        match latest.get(&dialogue).filter(is_same) {
            Some(&earlier) => {
                prolong(earlier.get_mut(run.pieces), &turn);
                gone.push((at, run.turn(earlier).head.key));
            }
            None => drop(latest.insert(dialogue, at)),
        }
    }
    replace(run, gone);
}

fn speakers_if_any(run: &Run<'_>) -> Option<Speakers> {
    (run.is_cut_session() && inferred(run).next().is_some()).then(|| Speakers::of(run.pieces))
}

fn inferred(run: &Run<'_>) -> impl Iterator<Item = At> {
    run.turns.iter().copied().filter(|&at| run.turn(at).open_ends().is_some())
}

fn ends_of(turn: &Turn) -> OpenEnds {
    turn.open_ends().expect("it is inferred")
}

/// Returns, for the key of each turn, when the first of its calls ended.
fn first_results_ms(run: &Run<'_>) -> HashMap<u64, u64> {
    let mut earliest = HashMap::default();
    for call in run.calls.iter().map(|&at| run.call(at)) {
        // A search has no result, and so no duration.
        if let Some(end_ms) = call.head.duration_ms.get().and(call.head.end_ms()) {
            let known = earliest.entry(call.turn).or_insert(end_ms);
            *known = end_ms.min(*known);
        }
    }
    earliest
}

/// Each turn that is `gone` comes with what its calls get in place of its key.
fn replace(run: &mut Run<'_>, gone: Vec<(At, u64)>) {
    let mut heirs = HashMap::default();
    for (at, heir) in gone {
        let head = &mut at.get_mut::<Turn>(run.pieces).head;
        head.fate = Fate::Merged;
        heirs.insert(head.key, heir);
    }
    for call in run.pieces.iter_mut().flat_map(|piece| &mut piece.calls) {
        call.turn = heirs.get(&call.turn).copied().unwrap_or(call.turn);
    }
    run.forget_merged();
}

/// A later part that only overlaps the earlier one adds nothing to it.
fn prolong(earlier: &mut Turn, later: &Turn) {
    let [from_ms, to_ms] = [&*earlier, later].map(last_item_ms);
    if let Some(more_ms @ 1..) = from_ms.zip(to_ms).map(|(from, to)| to.saturating_sub(from)) {
        earlier.head.duration_ms = Some(earlier.head.duration_ms.or_zero() + more_ms).into();
    }
    if let TurnKind::Inferred(ends) = &mut earlier.kind {
        ends.end &= ends_of(later).end || to_ms < from_ms;
    }
}

/// The time of an inferred turn is that of its first item.
fn last_item_ms(turn: &Turn) -> Option<u64> {
    Some(turn.head.end_ms()?.saturating_sub(turn.lead_ms.into()))
}
