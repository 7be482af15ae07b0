//! Takes logs in path order, and drops what an earlier file already had. Resumed and forked sessions
//! copy their history into new files.

use foldhash::HashSet;

use super::id::{ById, Id};
use super::layers::Carried;
use super::log::Log;
use super::nested_spans::NestedSpans;
use super::packed::State;
use super::settled::Settled;
use crate::model::MIN_REPEATS;

/// The calls and turns of the files so far, of one format.
#[derive(Default)]
pub struct Seen {
    answered: ById<()>,
    /// Calls that no file so far has answered.
    unanswered: HashSet<Id>,
    turns: ById<()>,
    nested_spans: NestedSpans,
}

impl Seen {
    /// If the log `is_last`, no memory is spent on remembering it.
    pub fn settle(&mut self, mut log: Log, is_last: bool) -> Settled {
        if log.kind.traits.has_nested_copies {
            self.nested_spans.mark_copies(&mut log, is_last);
        }
        let remembers_calls = !is_last || log.has_reused_ids;
        let Log { coverage, calls, turns, .. } = &mut log;
        calls.free_table();
        turns.free_table();

        let mut shares = vec![0_u32; turns.entries.len()];
        for (id, call) in &mut calls.entries {
            *id = call.identity(*id);
            if call.state == State::Superseded {
                // An earlier file may have ended while it ran.
                self.unanswered.remove(id);
                continue;
            }
            let is_copy = self.answered.contains(*id)
                || call.state == State::Copy
                || call.state == State::Unanswered && !self.unanswered.insert(*id);
            if call.state != State::Unanswered {
                coverage.duplicate_calls += u64::from(self.unanswered.remove(id));
                if remembers_calls {
                    self.answered.insert(*id, ());
                }
            }
            if is_copy {
                coverage.duplicate_calls += 1;
                call.state = State::Copy;
            } else if call.state != State::Unanswered
                && let Some(share) = shares.get_mut(call.turn as usize)
            {
                call.is_first_of_turn = *share == 0;
                *share += 1;
            }
        }

        for (id, turn) in &mut turns.entries {
            turn.is_copy |= self.turns.contains(*id);
            if !is_last {
                self.turns.insert(*id, ());
            }
        }
        let is_event = |call| matches!(log.calls[call].state, State::Succeeded | State::Failed);
        log.repeats.settle(MIN_REPEATS as usize, is_event);
        let carried = if log.wanted.hints { Carried::of(&mut log) } else { Carried::default() };
        Settled { log, shares, carried }
    }

    pub fn unanswered_calls(&self) -> u64 {
        self.unanswered.len() as u64
    }
}
