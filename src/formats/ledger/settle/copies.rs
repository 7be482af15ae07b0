//! Takes logs in path order, and drops what an earlier file already had. Resumed and forked sessions
//! copy their history into new files.

use foldhash::{HashMap, HashSet};

use super::layers::Carried;
use super::nested_spans::NestedSpans;
use super::settled::Settled;
use super::totals::Account;
use crate::formats::ledger::id::{ById, Id};
use crate::formats::ledger::log::{Log, Source};
use crate::formats::ledger::packed::{State, TurnKind};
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
        log.end_session();
        let mut sessions = std::mem::take(&mut log.sessions);
        for (id, [calls, _]) in &sessions {
            if log.source == Source::Transcript && !is_last {
                self.transcribed.insert(*id, ());
            } else if log.source == Source::StreamWithOwnIds && self.transcribed.contains(*id) {
                calls.clone().for_each(|call| log.calls[call as usize].state = State::Copy);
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

        for (id, turn) in &mut turns.entries {
            turn.is_copy |= turn.kind != TurnKind::RunningTotal && self.turns.contains(*id);
            if !is_last {
                self.turns.insert(*id, ());
            }
        }
        sessions.sort_unstable_by_key(|(id, [_, turns])| (id.table_hash(), turns.start));
        for stretches in sessions.chunk_by(|(left, _), (right, _)| left == right) {
            let (id, turns) = (
                stretches[0].0,
                stretches
                    .iter()
                    .flat_map(|(_, [_, turns])| turns.clone())
                    .map(|turn| turn as usize),
            );
            // A stream's turn may have another id than in the transcript, so its calls decide.
            let is_echo = log.source != Source::Transcript && self.transcribed.contains(id);
            for index in turns.clone().filter(|_| is_echo) {
                let is_total = log.turns[index].kind == TurnKind::RunningTotal;
                log.turns[index].is_copy |=
                    log.source != Source::Stream || shares[index] == 0 && !is_total;
            }
            let mut account = self.accounts.remove(&id).unwrap_or_default();
            account.settle(&mut log, turns);
            self.accounts.extend((!is_last).then_some((id, account)));
        }
        drop(sessions);
        let is_event = |call| matches!(log.calls[call].state, State::Succeeded | State::Failed);
        log.repeats.settle(MIN_REPEATS as usize, is_event);
        let carried = if log.wanted.hints { Carried::of(&mut log) } else { Carried::default() };
        Settled { log, shares, carried }
    }

    pub fn unanswered_calls(&self) -> u64 {
        self.unanswered.len() as u64
    }
}
