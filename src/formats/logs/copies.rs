//! Takes logs in path order, and drops what an earlier file already had. Resumed and forked sessions
//! copy their history into new files.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::id::{ById, Id};
use super::layers::Carried;
use super::log::{Log, Source};
use super::nested_spans::NestedSpans;
use super::packed::{State, TurnKind};
use super::settled::Settled;
use super::totals::Account;
use crate::model::MIN_REPEATS;

/// The calls and turns of the files so far, of one agent or format.
#[derive(Default)]
pub struct Seen {
    answered: ById<()>,
    /// Calls that no file so far has answered.
    unanswered: HashSet<Id>,
    turns: ById<()>,
    nested_spans: NestedSpans,
    /// The sessions that a transcript has told of.
    transcribed: ById<()>,
    accounts: HashMap<Id, Account>,
}

impl Seen {
    /// If the log `is_last`, no memory is spent on remembering it.
    pub fn settle(&mut self, mut log: Log, is_last: bool) -> Settled {
        if log.kind.traits.has_nested_copies {
            self.nested_spans.mark_copies(&mut log, is_last);
        }
        let sessions = sessions(&mut log);
        for (id, [calls, _]) in &sessions {
            if log.source == Source::Transcript && !is_last {
                self.transcribed.insert(*id, ());
            } else if log.source == Source::StreamWithOwnIds && self.transcribed.contains(*id) {
                calls.clone().for_each(|call| log.calls[call].state = State::Copy);
            }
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

        let mut has_totals = false;
        for (id, turn) in &mut turns.entries {
            if turn.kind == TurnKind::RunningTotal {
                has_totals = true;
                continue;
            }
            turn.is_copy |= self.turns.contains(*id);
            if !is_last {
                self.turns.insert(*id, ());
            }
        }
        for (id, [_, turns]) in sessions {
            // A stream's turn may have another id than in the transcript, so its calls decide.
            let is_echo = log.source != Source::Transcript && self.transcribed.contains(id);
            for index in turns.clone().filter(|_| is_echo) {
                let may_add = log.source == Source::Stream
                    && (shares[index] > 0 || log.turns[index].kind == TurnKind::RunningTotal);
                log.turns[index].is_copy |= !may_add;
            }
            if has_totals || !is_last {
                self.accounts.entry(id).or_default().settle(&mut log, turns);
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

/// Each stretch of one session, with its calls and its turns.
fn sessions(log: &mut Log) -> Vec<(Id, [Range<usize>; 2])> {
    let starts = std::mem::take(&mut log.sessions);
    let ends = starts
        .iter()
        .skip(1)
        .map(|&(_, start)| start)
        .chain([[log.calls.entries.len(), log.turns.entries.len()]]);
    starts
        .iter()
        .zip(ends)
        .map(|(&(id, start), end)| (id, [start[0]..end[0], start[1]..end[1]]))
        .collect()
}
