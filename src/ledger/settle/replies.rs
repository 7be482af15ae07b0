//! Gives a call the result that a log has in another file, or in another part of one.

use foldhash::HashMap;

use super::Tally;
use super::run::Run;
use crate::ledger::piece::At;
use crate::ledger::rows::{BRIEF_MS, Call, Fate, Reply, State};
use crate::model::{SpentOn, StoppedBy};

pub fn pair(run: &mut Run<'_>, tally: &mut Tally) {
    let replies: Vec<At> = At::all::<Reply>(run.pieces).collect();
    if replies.is_empty() {
        return;
    }
    let mut calls = HashMap::<u64, Vec<At>>::default();
    for &at in run.calls.iter().filter(|&&at| !run.call(at).likeness.is_provisional) {
        calls.entry(run.call(at).likeness.hash).or_default().push(at);
    }
    let mut unmatched = foldhash::HashSet::default();
    for at in replies {
        let reply = *at.get::<Reply>(run.pieces);
        // Where ids recur, a result answers the latest call before it.
        let call = calls.get(&reply.head.key).and_then(|calls| {
            let is_before = |&&call: &&At| run.call(call).head.at_ms <= reply.head.at_ms;
            calls.iter().rfind(is_before).or(calls.last())
        });
        if let Some(call) = call {
            answer(call.get_mut(run.pieces), &reply);
        } else if unmatched.insert((reply.head.key, reply.head.at_ms.get())) {
            tally.unmatched_results += u64::from(!reply.is_phase);
            continue;
        }
        at.get_mut::<Reply>(run.pieces).head.fate = Fate::Merged;
    }
}

fn answer(call: &mut Call, reply: &Reply) {
    if reply.is_phase {
        add_phase(call, reply);
    } else if call.state == State::Open {
        add_result(call, reply);
    } else {
        return;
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
    if reply.approval_ms > 0 && call.spent_on.is_none() {
        let duration_ms = call.head.duration_ms.or_zero();
        let wait_ms = reply.approval_ms.min(duration_ms);
        call.work_ms = Some(duration_ms - wait_ms).into();
        call.waits_ms = [0, 0, if wait_ms >= BRIEF_MS { wait_ms } else { 0 }];
    }
}
