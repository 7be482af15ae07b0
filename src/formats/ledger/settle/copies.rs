//! Takes logs in path order, and drops what an earlier file already had. Resumed and forked sessions
//! copy their history into new files.

use foldhash::{HashMap, HashSet};

use super::cache_breaks::{self, CacheBreaks};
use super::identities::Identities;
use super::layers::Carried;
use super::nested_spans::NestedSpans;
use super::prompts::Prompts;
use super::roots::Roots;
use super::settled::Settled;
use super::sides::Sides;
use super::totals::Account;
use crate::formats::ledger::id::{ById, Id};
use crate::formats::ledger::index::{CallIndex, EntryIndex, TurnIndex};
use crate::formats::ledger::log::{Log, Medium, SessionVisit};
use crate::formats::ledger::packed::{State, TurnKind};
use crate::model::{MIN_REPEATS, NoteKind, Standing};

/// The calls and turns of the files so far, of one agent or format.
#[derive(Default)]
pub struct Seen {
    answered: ById<()>,
    /// Calls that no file so far has answered.
    unanswered: HashSet<Id>,
    /// Each turn has a short hash of the session that it counted for.
    turns: ById<u32>,
    /// The turns that other sessions have copied, each joined with such a session.
    borrowed_turns: HashSet<Id>,
    nested_spans: NestedSpans,
    roots: Roots,
    sides: Sides,
    prompts: Prompts,
    /// The start and the duration of each hook that ran outside a call, which its copies share.
    hooks: HashSet<[u64; 2]>,
    /// The sessions that a transcript has told of.
    transcribed: ById<()>,
    accounts: HashMap<Id, Account>,
    /// A fork's stream does not name its parent, so any other session may be that.
    may_have_fork: bool,
    first_session: Option<Id>,
    has_many_sessions: bool,
}

impl Seen {
    /// Looks at a log as soon as it has been read, before any that waits is settled.
    pub fn survey(&mut self, log: &mut Log) {
        if let Some(split_at_ms) = log.wanted.split_at_ms {
            self.sides.survey(log, split_at_ms);
        }
        if log.has_nested_copies && log.wanted.turns {
            self.nested_spans.survey(log);
        }
        if log.is_of_traces && log.wanted.inherits {
            if self.roots.survey(log) {
                self.pass_on_roots(log);
            } else {
                log.mark_as(Medium::Spans);
            }
        }
    }

    fn pass_on_roots(&mut self, log: &mut Log) {
        self.roots.pass_on(log, !self.nested_spans.has_surveyed_all);
    }

    /// Notes that every log has been surveyed.
    pub fn end_survey(&mut self) {
        self.nested_spans.has_surveyed_all = true;
    }

    /// If the log `is_last`, no memory is spent on remembering it.
    pub fn settle(&mut self, mut log: Log, is_last: bool) -> Settled {
        if log.is_of_traces && log.medium == Medium::Spans {
            self.pass_on_roots(&mut log);
        }
        if log.has_nested_copies {
            self.nested_spans.mark_copies(&mut log, is_last);
        }
        if is_last {
            (self.nested_spans, self.roots) = Default::default();
        }
        if log.wanted.split_at_ms.is_some() {
            log.heading.sides = Some(self.sides.fix(&log));
        }
        log.end_visit();
        let visits = std::mem::take(&mut log.visits);
        let standing = self.standing_of(&log, &visits);
        self.mark_transcribed_calls(&mut log, &visits, is_last);
        log.calls.free_table();
        log.turns.free_table();
        let shares = self.mark_copied_calls(&mut log, is_last);
        self.settle_sessions(&mut log, visits, &shares, is_last);
        let is_event = |call| matches!(log.calls[call].state, State::Succeeded | State::Failed);
        log.repeats.keep_repeated(MIN_REPEATS as usize, is_event);
        let carried = if log.wanted.hints { Carried::of(&mut log) } else { Carried::default() };
        let cache_breaks =
            if log.wanted.turns { cache_breaks::find(&mut log) } else { CacheBreaks::default() };
        let prompts = self.prompts.number(&mut log);
        log.notes.retain(|note| {
            note.kind != NoteKind::Hook
                || self.hooks.insert([note.at_ms.or_zero(), note.duration_ms.or_zero()])
        });
        let identities = if log.wanted.identities {
            Identities::of(&mut log, standing)
        } else {
            Identities::default()
        };
        log.free_lookups();
        Settled { log, shares, carried, cache_breaks, prompts, identities }
    }

    pub fn misplaced_runs(&self) -> u64 {
        self.sides.misplaced
    }

    pub fn unanswered_calls(&self) -> u64 {
        self.unanswered.len() as u64
    }

    fn standing_of(&self, log: &Log, visits: &[SessionVisit]) -> Standing {
        match log.medium {
            Medium::Transcript | Medium::Spans => Standing::Original,
            Medium::Fork { .. } => Standing::Fork,
            _ if visits.iter().any(|visit| self.transcribed.contains(visit.session)) => {
                Standing::Stream
            }
            Medium::Stream => Standing::LoneStream,
            Medium::StreamWithOwnIds => Standing::LoneStreamWithOwnIds,
        }
    }

    /// A stream with ids of its own cannot be matched call by call, so all its calls are copies
    /// wherever a transcript has told of their session.
    fn mark_transcribed_calls(&mut self, log: &mut Log, visits: &[SessionVisit], is_last: bool) {
        for visit in visits.iter().filter(|visit| visit.session != Id::NONE) {
            if !log.is_stream() && !is_last {
                self.transcribed.insert(visit.session, ());
            } else if log.medium == Medium::StreamWithOwnIds
                && self.transcribed.contains(visit.session)
            {
                for call in visit.calls.clone() {
                    log.calls[CallIndex::new(call as usize)].state = State::Copy;
                }
            }
        }
    }

    /// Returns, for each turn, how many of its calls are left to share its tokens.
    fn mark_copied_calls(&mut self, log: &mut Log, is_last: bool) -> Vec<u32> {
        let remembers_calls = !is_last || log.has_reused_ids;
        let Log { coverage, calls, turns, .. } = log;

        let mut shares = vec![0_u32; turns.entries.len()];
        for (id, call) in &mut calls.entries {
            *id = call.identity(*id);
            if call.state == State::Superseded {
                // An earlier file may have ended while the call ran.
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
                && let Some(share) = shares.get_mut(call.turn.get())
            {
                call.is_first_of_turn = *share == 0;
                *share += 1;
            }
        }

        shares
    }

    /// Marks a turn that an earlier file had. Returns whether that was as another session's, and
    /// `session` has not had it before.
    fn mark_copied_turn(
        &mut self,
        log: &mut Log,
        index: TurnIndex,
        session: Id,
        is_last: bool,
    ) -> bool {
        let (id, turn) = &mut log.turns.entries[index.get()];
        let owner = session.short() as u32;
        match self.turns.get(*id) {
            Some(&earlier) if turn.kind != TurnKind::RunningTotal => {
                turn.is_copy = true;
                return earlier != owner && self.borrowed_turns.insert(id.with(session));
            }
            None if !is_last => drop(self.turns.insert(*id, owner)),
            _ => {}
        }
        false
    }

    /// Drops the turns that an earlier file had, and squares each session's running totals with its
    /// turns.
    fn settle_sessions(
        &mut self,
        log: &mut Log,
        mut visits: Vec<SessionVisit>,
        shares: &[u32],
        is_last: bool,
    ) {
        visits.sort_unstable_by_key(|visit| (visit.session.short(), visit.turns.start));
        for visits in visits.chunk_by(|left, right| left.session == right.session) {
            let session = visits[0].session;
            let turns = visits
                .iter()
                .flat_map(|visit| visit.turns.clone())
                .map(|turn| TurnIndex::new(turn as usize));
            let mut account = self.accounts.remove(&session).unwrap_or_default();
            for index in turns.clone() {
                // A fork's total includes the turns that it copied from its parent.
                if self.mark_copied_turn(log, index, session, is_last) {
                    account.add_turn(log, index);
                }
            }
            if log.is_stream() && self.transcribed.contains(session) {
                // A stream's turn may have another id than in the transcript, so its calls decide.
                for index in turns.clone() {
                    let turn = &mut log.turns[index];
                    let has_new_calls = shares[index.get()] > 0;
                    turn.is_copy |= log.medium == Medium::StreamWithOwnIds
                        || !has_new_calls && turn.kind != TurnKind::RunningTotal;
                }
            }
            if session != Id::NONE || log.has_running_totals {
                let may_have_inherited = account.square_totals(log, turns);
                self.may_have_fork |= may_have_inherited && log.medium == Medium::Stream;
            }
            if session != Id::NONE {
                self.has_many_sessions |= *self.first_session.get_or_insert(session) != session;
            }
            log.coverage.tokens_may_count_twice |= self.may_have_fork && self.has_many_sessions;
            if !is_last {
                self.accounts.insert(session, account);
            }
        }
    }
}
