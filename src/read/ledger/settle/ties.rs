//! Joins a call with its turn, its script or its task, where a cut has put that in another file. Within one
//! file, the log has done the same.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::run::{Run, Speakers, Succession};
use super::{Purpose, replies};
use crate::read::ledger::piece::At;
use crate::read::ledger::rows::{
    Call, Fate, Reply, ReplyKind, START_SLACK_MS, State, Tie, Turn, TurnKind,
};
use crate::read::ledger::texts::TextAt;

pub fn follow(run: &mut Run<'_>, purpose: Purpose) {
    let is_tied = |&at: &At| {
        run.call(at).turn >= Call::TURN_BEFORE
            || !matches!(run.call(at).tie, Tie::None | Tie::IsItem)
    };
    if run.is_cut_session() && run.calls.iter().any(is_tied) {
        let succession = Succession::of(run.pieces);
        // The file that has a call's turn may yet be added to an archive.
        if purpose != Purpose::Archive {
            find_turns(run, &succession);
        }
        give_way_to_scripted_calls(run, &succession);
        pass_on_polls(run);
    }
}

/// A turn that no file has had is none.
pub fn forget_unseen_turns(run: &mut Run<'_>) {
    let calls = run.pieces.iter_mut().flat_map(|piece| &mut piece.calls);
    calls.filter(|call| !call.has_turn()).for_each(|call| call.turn = 0);
}

fn find_turns(run: &mut Run<'_>, succession: &Succession) {
    let lacks_turn = |&&at: &&At| run.call(at).turn >= Call::TURN_BEFORE;
    let calls: Vec<At> = run.calls.iter().filter(lacks_turn).copied().collect();
    if calls.is_empty() {
        return;
    }
    // For each dialogue and piece, this has the first turn and the last.
    let (speakers, mut ends) = (Speakers::of(run.pieces), BTreeMap::<(u64, u32), [At; 2]>::new());
    for &at in run.turns.iter().filter(|&&at| run.turn(at).kind == TurnKind::InDialogue) {
        let dialogue = speakers.at::<Turn>(at, run.pieces).dialogue;
        ends.entry((dialogue, at.piece)).or_insert([at; 2])[1] = at;
    }
    for at in calls {
        let (call, dialogue) = (run.call(at), speakers.at::<Call>(at, run.pieces).dialogue);
        let (own, head) = ((dialogue, at.piece), |at: At| &run.turn(at).head);
        let turn = if call.turn == Call::TURN_AFTER {
            let mut firsts = ends.range(own..=(dialogue, u32::MAX)).map(|(_, &[first, _])| first);
            firsts.find(|&first| {
                let is_later_in_own = first.piece == at.piece && head(first).byte > call.head.byte;
                (is_later_in_own || succession.follows(at, first))
                    && head(first).at_ms >= call.head.at_ms
            })
        } else if ends.get(&own).is_some_and(|&[first, _]| head(first).byte < call.head.byte) {
            None
        } else {
            let mut lasts = ends.range((dialogue, 0)..own).map(|(_, &[_, last])| last);
            lasts.rfind(|&last| succession.follows(last, at))
        };
        if let Some(key) = turn.map(|turn| head(turn).key) {
            at.get_mut::<Call>(run.pieces).turn = key;
        }
    }
}

/// A script that has made calls is a call itself only if it failed for a reason of its own.
fn give_way_to_scripted_calls(run: &mut Run<'_>, succession: &Succession) {
    let is_made = |call: &Call| call.tie == Tie::MadeBy && call.head.fate == Fate::Counts;
    let made: Vec<At> = run.calls.iter().copied().filter(|&at| is_made(run.call(at))).collect();
    if made.is_empty() {
        return;
    }
    let (speakers, mut scripts) =
        (Speakers::of(run.pieces), HashMap::<[u64; 2], Vec<At>>::default());
    let dialogue = |at: At, run: &Run<'_>| speakers.at::<Call>(at, run.pieces).dialogue;
    for &at in &run.calls {
        let call = run.call(at);
        for name in call
            .is_script
            .then_some(0)
            .into_iter()
            .chain(Some(call.likeness.hash).filter(|&it| it != 0))
        {
            scripts.entry([dialogue(at, run), name]).or_default().push(at);
        }
    }
    for at in made {
        let call = *run.call(at);
        let Some(scripts) = scripts.get(&[dialogue(at, run), call.tied_to]) else { continue };
        let is_meant = |script: &&At| {
            let start_ms = call.head.at_ms.get().map(|at_ms| at_ms + START_SLACK_MS);
            let has_begun = start_ms.is_none() || run.call(**script).head.at_ms.get() <= start_ms;
            has_begun && (call.tied_to != 0 || succession.follows(**script, at))
        };
        let named = scripts.first().filter(|_| call.tied_to != 0);
        let Some(script) = scripts.iter().rfind(is_meant).or(named) else { continue };
        let script: &mut Call = script.get_mut(run.pieces);
        let gives_way =
            script.state == State::Succeeded || [script.state, call.state] == [State::Failed; 2];
        if gives_way {
            script.state = State::Superseded;
        } else if script.state == State::Failed {
            (script.work_ms, script.waits_ms) = (Some(0).into(), [0; 3]);
        }
        let Call { turn, context_bytes, head, .. } = *script;
        let call: &mut Call = at.get_mut(run.pieces);
        call.turn = turn;
        call.head.at_ms = call.head.at_ms.get().or(head.at_ms.get()).into();
        if gives_way {
            call.context_bytes = context_bytes;
        }
    }
}

/// What a poll says of a task is about the call that began it.
fn pass_on_polls(run: &mut Run<'_>) {
    let is_poll = |&&at: &&At| run.call(at).tie == Tie::Polls && run.call(at).is_answered();
    let polls: Vec<At> = run.calls.iter().filter(is_poll).copied().collect();
    if polls.is_empty() {
        return;
    }
    let beginners = replies::beginners_of_tasks(run);
    for at in polls {
        let Call { head, tied_to, state, error, .. } = *run.call(at);
        let Some(beginners) = beginners.get(&tied_to) else { continue };
        let beginner: &mut Call = run.latest_of(beginners, head.at_ms).get_mut(run.pieces);
        if beginner.spent_on.is_some() || beginner.head.at_ms > head.at_ms {
            continue;
        }
        let news = Reply {
            has_failed: state == State::Failed,
            error,
            ..Reply::new(ReplyKind::News, head.end_ms())
        };
        replies::answer(beginner, &news);
        let poll: &mut Call = at.get_mut(run.pieces);
        (poll.state, poll.error, poll.stopped_by) = (State::Succeeded, TextAt::NONE, None);
        (poll.spent_on, poll.work_ms, poll.waits_ms, poll.repeat) =
            (None, Some(0).into(), [0; 3], 0);
    }
}
