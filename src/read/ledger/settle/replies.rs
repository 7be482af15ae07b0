//! Gives a call the result that a log has in another file, or in another part of one.

use foldhash::{HashMap, HashSet};

use super::Tally;
use super::run::Run;
use crate::read::ledger::piece::At;
use crate::read::ledger::rows::{BRIEF_MS, Call, Fate, Likeness, Reply, ReplyKind, State, Tie};
use crate::table::measures::UNMEASURED_CAP_MS;
use crate::table::{SpentOn, StoppedBy};

pub fn pair(run: &mut Run<'_>, tally: &mut Tally) {
    let kind = |at: &At| at.get::<Reply>(run.pieces).kind;
    let counts = |at: &At| at.get::<Reply>(run.pieces).head.fate == Fate::Counts;
    let mut replies: Vec<At> = At::all::<Reply>(run.pieces).filter(counts).collect();
    if replies.is_empty() {
        return;
    }
    replies.sort_by_key(kind);
    let (mut calls, mut stand_ins) = (HashMap::<u64, Vec<At>>::default(), HashSet::default());
    for &at in run.calls.iter().filter(|&&at| !run.call(at).is_hollow()) {
        let Likeness { hash, is_provisional } = run.call(at).likeness;
        if is_provisional {
            stand_ins.insert(hash);
        } else {
            calls.entry(hash).or_default().push(at);
        }
    }
    let (mut unmatched, mut tasks) = (HashSet::default(), None);
    for at in replies {
        let reply = *at.get::<Reply>(run.pieces);
        let calls = match reply.kind {
            ReplyKind::News => tasks.get_or_insert_with(|| beginners_of_tasks(run)),
            _ => &calls,
        };
        if let Some(call) =
            calls.get(&reply.head.key).map(|calls| run.latest_of(calls, reply.head.at_ms))
        {
            // No log of a conversation tells of waits, so a cut has hidden none.
            let may_have_waited = run.piece(at).bounds().is_none();
            let call: &mut Call = call.get_mut(run.pieces);
            let may_be_of_another = may_be_of_another(&reply, call);
            answer(call, &reply);
            if !may_have_waited {
                call.waits_ms = [0; 3];
            }
            if may_be_of_another && unmatched.insert((reply.head.key, reply.head.at_ms.get())) {
                continue;
            }
        } else if unmatched.insert((reply.head.key, reply.head.at_ms.get())) {
            tally.unmatched_results +=
                u64::from(reply.kind == ReplyKind::Result && !stand_ins.contains(&reply.head.key));
            continue;
        }
        at.get_mut::<Reply>(run.pieces).head.fate = Fate::Merged;
    }
}

/// A short id may recur. So a result from outside the time of an answered call is kept for one that may yet come.
fn may_be_of_another(reply: &Reply, call: &Call) -> bool {
    let time_of_call = call.head.at_ms.get()..=call.head.end_ms();
    reply.kind == ReplyKind::Result
        && call.state != State::Open
        && !time_of_call.contains(&reply.head.at_ms.get())
}

/// Returns the calls that have begun each task, in their order.
pub fn beginners_of_tasks(run: &Run<'_>) -> HashMap<u64, Vec<At>> {
    let mut beginners = HashMap::<u64, Vec<At>>::default();
    for &at in
        run.calls.iter().filter(|&&at| matches!(run.call(at).tie, Tie::Begins | Tie::BeganAndEnded))
    {
        beginners.entry(run.call(at).tied_to).or_default().push(at);
    }
    beginners
}

pub fn answer(call: &mut Call, reply: &Reply) {
    // A frozen call has had its result, but has not kept the task that this began.
    if reply.begins != 0 && !matches!(call.tie, Tie::Polls | Tie::BeganAndEnded) {
        (call.tie, call.tied_to) = (Tie::Begins, reply.begins);
    }
    match reply.kind {
        ReplyKind::Result if call.state != State::Open => return,
        ReplyKind::Result => add_result(call, reply),
        // The log has ended between a call's end and its output.
        ReplyKind::Phase if call.state == State::Open && reply.head.at_ms.get().is_some() => {
            add_result(call, reply)
        }
        ReplyKind::Phase | ReplyKind::News => add_phase(call, reply),
        ReplyKind::Lasted if call.is_answered() => {
            set_duration(call, reply.head.duration_ms.or_zero())
        }
        ReplyKind::Lasted => {}
    }
    if reply.has_failed && call.state == State::Succeeded {
        (call.state, call.error, call.stopped_by) = (State::Failed, reply.error, reply.stopped_by);
        if reply.stopped_by == Some(StoppedBy::User) {
            (call.spent_on, call.work_ms, call.waits_ms) =
                (Some(SpentOn::Waiting), None.into(), [0; 3]);
        }
    }
}

fn add_result(call: &mut Call, reply: &Reply) {
    let times_ms = reply.head.at_ms.get().zip(call.head.at_ms.get());
    let gap_ms = times_ms.map(|(end_ms, start_ms)| end_ms.saturating_sub(start_ms));
    call.state = State::Succeeded;
    call.head.duration_ms = gap_ms.max(reply.head.duration_ms.get()).into();
    call.context_bytes = call.context_bytes.get().map(|bytes| bytes + reply.text_bytes).into();
    call.is_found_in_result = reply.is_found;
    let duration_ms = call.head.duration_ms.or_zero();
    match reply.work_ms.get().or(reply.head.duration_ms.get()) {
        _ if call.spent_on.is_some() => {}
        Some(work_ms) => call.work_ms = Some(work_ms.min(duration_ms)).into(),
        // What the call waited for is in neither file by itself, so its work is only a bound.
        None if duration_ms > BRIEF_MS => {
            (call.work_ms, call.waits_ms[0]) = (Some(duration_ms).into(), duration_ms)
        }
        None => {}
    }
}

fn add_phase(call: &mut Call, reply: &Reply) {
    // A subagent's time is in its own log.
    if let Some((end_ms, start_ms)) = reply.head.at_ms.get().zip(call.head.at_ms.get())
        && call.is_answered()
        && call.tie != Tie::BeganAndEnded
        && call.spent_on.is_none()
    {
        let duration_ms = Some(end_ms.saturating_sub(start_ms)).into();
        call.head.duration_ms = call.head.duration_ms.max(duration_ms);
    }
    if reply.approval_ms > 0 && call.spent_on.is_none() {
        let duration_ms = call.head.duration_ms.or_zero();
        let wait_ms = reply.approval_ms.min(duration_ms);
        call.work_ms = Some(duration_ms - wait_ms).into();
        call.waits_ms = [0, 0, if wait_ms >= BRIEF_MS { wait_ms } else { 0 }];
    }
}

/// Nothing then suggests a wait, so a long call is all work.
fn set_duration(call: &mut Call, duration_ms: u64) {
    let is_long_work = call.spent_on.is_none() && duration_ms > UNMEASURED_CAP_MS;
    call.head.duration_ms = Some(duration_ms).into();
    (call.work_ms, call.waits_ms) = (is_long_work.then_some(duration_ms).into(), [0; 3]);
}
