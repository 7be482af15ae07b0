//! What a headless stream adds to its session.
//!
//! Some logs state what a whole session has used so far, beside or instead of its turns. Only the part
//! of such a total that no turn of any file accounts for is new.

use foldhash::HashSet;

use super::Tally;
use super::run::{Run, Speaker, Speakers};
use crate::read::ledger::piece::{At, Medium, Piece, Source};
use crate::read::ledger::rows::{Fate, Turn, TurnKind};
use crate::read::ledger::totals::{Account, StreamTotals};
use crate::table::{SpentOn, Usage};

/// Where a transcript tells of the session, a stream keeps only what that lacks.
pub fn give_way(run: &mut Run<'_>, tally: &mut Tally) {
    let transcripts = run.pieces.iter().take_while(|piece| !piece.medium.is_stream()).count();
    let has_work = |piece: &Piece| !piece.calls.is_empty() || !piece.turns.is_empty();
    if transcripts == run.pieces.len() || !run.pieces[..transcripts].iter().any(has_work) {
        return;
    }
    let has_live_transcript =
        run.pieces[..transcripts].iter().any(|piece| piece.source == Source::LIVE);
    // A stream's turn may have another id than in the transcript, so its calls decide. Where there
    // are several copies of the stream, those may count in another than the turn does.
    let calls = run.pieces[transcripts..].iter().flat_map(|stream| &stream.calls);
    let with_events: HashSet<u64> =
        calls.filter(|call| call.is_event()).map(|call| call.turn).collect();
    for stream in &mut run.pieces[transcripts..] {
        if stream.medium == Medium::StreamWithOwnIds {
            // Such a stream cannot be matched call by call.
            let calls = stream.calls.iter().filter(|call| call.head.fate == Fate::Counts).count();
            tally.duplicate_calls +=
                u64::from(has_live_transcript && stream.source == Source::LIVE) * calls as u64;
            stream.heads_mut().for_each(|head| head.fate = Fate::Merged);
            continue;
        }
        for turn in &mut stream.turns {
            if turn.kind != TurnKind::Total && !with_events.contains(&turn.head.key) {
                turn.head.fate = Fate::Merged;
            }
        }
    }
    run.forget_merged();
}

/// Cuts each running total down to its excess.
pub fn square_totals(run: &mut Run<'_>, of_streams: &StreamTotals, tally: &mut Tally) {
    let is_total =
        |at: &At| run.turn(*at).running_total.is_some() && run.turn(*at).head.fate == Fate::Counts;
    let mut holders: Vec<At> = run.turns.iter().copied().filter(is_total).collect();
    if holders.is_empty() {
        return;
    }
    let speakers = Speakers::of(run.pieces);
    let total_of = |at: At| **run.turn(at).running_total.as_ref().expect("it is a holder");
    let has_inherited =
        holders.iter().any(|&at| total_of(at).inherited.unwrap_or_default() != Usage::default());
    let (mut stated, in_turns) =
        (Account::default(), account_of_turns(run, &speakers, has_inherited));
    holders.sort_by_key(|&at| run.turn(at).likeness.is_provisional);
    for &at in &holders {
        let (total, model) = (total_of(at), speakers.at::<Turn>(at, run.pieces).model);
        let own = total.stated.zip(total.inherited.unwrap_or_default(), u64::saturating_sub);
        let so_far = stated.of(model);
        let [sum, larger] = [u64::saturating_add, u64::max].map(|join| so_far.zip(own, join));
        // A rest cannot tell whether its counters went on or began again. The turns' output can.
        let miss = |usage: Usage| usage.output_tokens.abs_diff(in_turns.get(model).output_tokens);
        let went_on = run.turn(at).likeness.is_provisional && miss(larger) <= miss(sum);
        *so_far = if went_on { larger } else { sum };
    }
    // A total may name a model differently from its turns, so the sum over models is the limit.
    let mut left = stated.sum().zip(in_turns.sum(), u64::saturating_sub);
    let is_of_main = |model| {
        let of_main = |&at: &At| {
            let is_turn = run.turn(at).kind == TurnKind::InDialogue;
            is_turn && speakers.at::<Turn>(at, run.pieces) == Speaker { dialogue: 0, model }
        };
        run.turns.iter().any(of_main)
    };
    let excess_of = |at| {
        let model = speakers.at::<Turn>(at, run.pieces).model;
        let excess = std::mem::take(stated.of(model)).zip(in_turns.get(model), u64::saturating_sub);
        let usage = excess.zip(left, u64::min);
        left = left.zip(usage, u64::saturating_sub);
        let input_of_turns = in_turns.get(model).input_tokens;
        Excess { at, model, usage, input_of_turns, is_of_main: is_of_main(model) }
    };
    let mut excesses: Vec<Excess> = holders.into_iter().map(excess_of).collect();
    take_off_parent(run, &mut excesses, of_streams, tally);
    for Excess { at, usage, .. } in excesses {
        let Usage { input_tokens: input, output_tokens: output, .. } = usage;
        let read = usage.cache_read_tokens.min(input);
        at.get_mut::<Turn>(run.pieces).usage =
            Usage::of_whole(input, read, usage.cache_write_tokens.min(input - read), output);
    }
}

/// What one running total states beyond the turns of its model.
struct Excess {
    at: At,
    model: u64,
    usage: Usage,
    input_of_turns: u64,
    /// Whether the main agent has used the model. Only such a one shows what a fork has inherited.
    is_of_main: bool,
}

/// Where a stream does not say what it has inherited, an excess that equals another stream's total shows
/// the parent. One that only could hold such a total, and is most of the whole, is left out and counted.
fn take_off_parent(
    run: &Run<'_>,
    excesses: &mut [Excess],
    of_streams: &StreamTotals,
    tally: &mut Tally,
) {
    // Other models' requests are never in a stream, and a subagent's last one is missing.
    let has_delegated =
        run.calls.iter().any(|&at| run.call(at).spent_on == Some(SpentOn::Delegated));
    let is_large = |excess: &Excess| excess.usage.input_tokens > excess.input_of_turns;
    let candidate = |excess: &Excess| {
        let (piece, total) = (run.piece(excess.at), run.turn(excess.at).running_total.as_ref());
        let is_in_doubt = piece.medium == Medium::Stream
            && total.is_some_and(|total| total.inherited.is_none())
            && excess.is_of_main
            && (is_large(excess) || !has_delegated);
        is_in_doubt.then(|| of_streams.nearest(excess.usage.input_tokens, piece.run))?
    };
    let parent = excesses.iter().find_map(|excess| {
        candidate(excess).filter(|&(input_tokens, _)| input_tokens == excess.usage.input_tokens)
    });
    for excess in excesses {
        if let Some((_, of_parent)) = parent {
            excess.usage = excess.usage.zip(of_parent.get(excess.model), u64::saturating_sub);
        } else if is_large(excess) && candidate(excess).is_some() {
            let left_out = std::mem::take(&mut excess.usage).input_tokens;
            tally.inherited_tokens = tally.inherited_tokens.saturating_add(left_out);
        }
    }
}

/// Adds up the turns that the totals include. A fork's total includes those that it has copied from its
/// parent, but once what was inherited is taken off, it includes nothing from before its stream.
fn account_of_turns(run: &Run<'_>, speakers: &Speakers, has_inherited: bool) -> Account {
    let start_ms =
        run.turns.iter().filter_map(|&at| run.turn(at).running_total.as_ref()?.since_ms).min();
    let (mut account, mut keys) = (Account::default(), HashSet::default());
    for &at in &run.turns {
        let turn = run.turn(at);
        let is_earlier =
            turn.head.at_ms.get().zip(start_ms).is_some_and(|(at_ms, start_ms)| at_ms < start_ms);
        let is_included = match turn.head.fate {
            _ if turn.running_total.is_some() || turn.kind == TurnKind::BeyondTotals => false,
            Fate::Counts => !(has_inherited && is_earlier),
            Fate::Copy | Fate::Merged => !has_inherited && !turn.likeness.is_provisional,
        };
        if is_included && keys.insert(turn.head.key) {
            account.add(speakers.at::<Turn>(at, run.pieces).model, turn.usage);
        }
    }
    account
}
