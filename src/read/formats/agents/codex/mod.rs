//! Codex rollouts: `{timestamp, type, payload}` records, or bare items in the legacy layout.
//!
//! How a call ended can be said in three places: in the text of its output, in an event that reports
//! its end, and in the output of a later call that polls it. In *code mode* the model's call is a
//! script, and the real calls show only as such events.

mod ending;
pub mod exec;
pub mod output;
mod records;
mod replay;
mod script_text;
mod scripts;
mod turns;
mod uncounted;

use ending::Ending;
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use output::{Output, Running};
use records::{CallRecord, Fact, Kind, Record, Tokens};
use replay::Replay;
use scripts::Scripts;
use turns::Turns;

use crate::error::Place;
use crate::read::formats::extract::{Confidence, Extraction, LogFormat, Shape, Traits};
use crate::read::formats::pairing::facts::Answer;
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::{CallIndex, Log, StoredFailure};
use crate::read::ledger::rows::{Reply, ReplyKind, Tie};
use crate::scan::json::TopLevel;

#[derive(Default)]
pub struct Rollout {
    session: String,
    has_envelopes: bool,
    has_started_task: bool,
    replay: Replay,
    /// The latest time in the replay, and its last running total.
    replayed_to_ms: Option<u64>,
    replayed_total: Option<Id>,
    turns: Turns,
    scripts: Scripts,
    /// How calls ended whose end was reported before their output.
    verdicts: HashMap<CallIndex, Verdict>,
    /// Calls that were made from an end event, in case their own record is only late.
    stand_ins: IndexMap<Id, (CallIndex, Verdict), RandomState>,
    /// The call that began each command or script that outlived its output, and those that have
    /// since ended.
    running: HashMap<Running, CallIndex>,
    ended: HashSet<CallIndex>,
    /// What each poll without an output yet is waiting for.
    polls: HashMap<CallIndex, CallIndex>,
}

/// When and how a call ended.
#[derive(Clone, Copy)]
struct Verdict {
    at_ms: Option<u64>,
    failure: Option<StoredFailure>,
}

impl LogFormat for Rollout {
    const SHAPE: &'static Shape = &Shape::marked_by(&["payload"]);
    const TRAITS: Traits = Traits {
        paths_of_keys: &[
            ("branch", "payload.git.branch"),
            ("version", "payload.cli_version"),
            ("agent_type", "payload.agent_role"),
        ],
        places: &[
            &["$CODEX_HOME/sessions", "~/.codex/sessions"],
            &["$CODEX_HOME/archived_sessions", "~/.codex/archived_sessions"],
        ],
        ..Traits::AGENT
    };

    type Record<'a> = Record<'a>;
    type Fact = Fact;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        let is_legacy_header = record.is_whole
            && ["id", "timestamp", "instructions"].iter().all(|key| record.has(key));
        let is_legacy_state =
            record.is_whole && record.members().map(|(key, _)| key).eq(["record_type"]);
        match record.word("type") {
            _ if is_legacy_header || is_legacy_state => Some(Confidence::Certain),
            b"session_meta" if record.has("payload") => Some(Confidence::Certain),
            b"response_item" | b"event_msg" | b"turn_context" | b"token_usage_record"
                if record.has("payload") =>
            {
                Some(Confidence::Likely)
            }
            _ => None,
        }
    }

    fn is_familiar(record: &Record<'_>) -> bool {
        record.is_familiar()
    }

    fn extract(record: &mut Record<'_>, out: &mut Extraction<'_, Fact>) {
        if let Some(fact) = record.fact(out) {
            out.push(fact);
        }
    }

    fn apply(&mut self, fact: Fact, place: Place, log: &mut Log) {
        // Among envelopes, a bare item is what remains of a damaged one.
        if self.has_envelopes && !fact.has_envelope {
            return;
        }
        self.has_envelopes = fact.has_envelope;
        let at_ms = fact.at_ms;
        // Compactions, prompts, words and services say nothing of where a replay ends, and do no harm within
        // one.
        let is_replayed = !matches!(
            fact.kind,
            Kind::Compaction | Kind::Prompt | Kind::Words(_) | Kind::Service(_)
        ) && self.replay.includes(&fact, &self.session);
        if is_replayed {
            self.replayed_to_ms = self.replayed_to_ms.max(at_ms);
        }
        match fact.kind {
            Kind::Compaction => log.compact(),
            Kind::Service(service) => {
                self.turns.service = service;
                log.note_service(service);
            }
            Kind::Prompt => self.prompt(at_ms, log),
            Kind::Words(item) => self.speak(item, at_ms, place, log),
            Kind::TokenCount { total, last } => {
                self.replayed_total = is_replayed.then(|| total.id()).or(self.replayed_total);
                if self.turns.count(total, last, at_ms, log) && !is_replayed {
                    self.turns.end([total.id(); 2], at_ms, last, &self.session, log);
                }
            }
            Kind::Call(_) if is_replayed => log.count_duplicate(),
            _ if is_replayed => {}
            Kind::UsageRecord { response, usage, total } => {
                let total = self.turns.record(usage, total, self.session.is_empty(), log);
                let total = total.map_or(Id::NONE, Tokens::id);
                self.turns.end([response, total], at_ms, usage, &self.session, log);
            }
            Kind::Session { id, fork, scope } => {
                self.leave_stand_ins(log);
                self.turns.end_session(&self.session, log);
                log.enter_session(Id::of(&id));
                self.session = id;
                self.replay = Replay::new(fork, at_ms);
                (self.replayed_to_ms, self.replayed_total) = (None, None);
                self.turns.begin_session();
                self.running.clear();
                log.note_header(scope);
            }
            Kind::Asked(prompt) => log.note_prompt(prompt),
            Kind::FailedTurn(turn) => turn.note(log),
            Kind::TurnStarted { .. } => {
                self.has_started_task = true;
                self.prompt(at_ms, log);
            }
            Kind::Settings { model, may_ask_approval } => {
                log.change_model(&model);
                log.expect_approvals(may_ask_approval);
            }
            Kind::Call(call) => self.call(call, place, log),
            Kind::Output(output) => {
                self.turns.hear(Some(output.id), at_ms);
                self.output(output, log);
            }
            Kind::Ending(ending) => self.ending(ending, place, log),
        }
    }

    fn may_cut_before(&self, fact: &Fact, log: &Log) -> bool {
        let is_new = |id: &str| !log.has_had_session(Id::of(id));
        matches!(self.replay, Replay::Over)
            && matches!(&fact.kind, Kind::Session { id, .. } if is_new(id))
    }

    fn finish(mut self, log: &mut Log) {
        // The session ended between a call's end and its output.
        for (index, Verdict { at_ms, failure }) in self.verdicts.drain() {
            log.answer_stored(index, Answer { at_ms, failure, ..Answer::default() });
        }
        self.leave_stand_ins(log);
        log.note_replay(self.replay.extent(self.replayed_to_ms, self.replayed_total));
        self.turns.finish(&self.session, log);
        self.scripts.finish(log);
    }
}

impl Rollout {
    fn prompt(&mut self, at_ms: Option<u64>, log: &mut Log) {
        self.turns.hear(None, at_ms);
        log.prompt(at_ms);
    }

    fn speak(&mut self, item: Id, at_ms: Option<u64>, place: Place, log: &mut Log) {
        self.turns.speak(at_ms, log);
        if matches!(self.replay, Replay::Over) {
            self.turns.add_item(item, at_ms, place, log);
        }
    }

    fn call(
        &mut self,
        CallRecord { call, is_script, has_output, is_search, polls }: CallRecord,
        place: Place,
        log: &mut Log,
    ) {
        self.speak(call.id, call.started_at_ms, place, log);
        let stand_in = self.stand_ins.swap_remove(&call.id);
        let index = log.call(&call, place);
        self.turns.name_by_call(call.id, log);
        let Some(index) = index else { return };
        if let Some((earlier, verdict)) = stand_in {
            log.supersede(earlier, earlier);
            self.verdicts.insert(index, verdict);
        }
        self.turns.add_call(index, is_search);
        if is_script {
            self.scripts.begin(index, &call, log);
        }
        if let Some(&origin) = polls.and_then(|running| self.running.get(&running)) {
            self.polls.insert(index, origin);
            log.make_poll(index);
        } else if polls.is_some() && is_script && self.scripts.has_had_items() {
            // The command will be an item, with its own end.
            self.polls.insert(index, index);
            log.make_poll(index);
        }
        if let Some(running) = polls {
            log.tie(index, Tie::Polls, running.id());
        }
        if !has_output {
            log.answer_stored(index, Answer::default());
        }
    }

    fn output(
        &mut self,
        Output { id, mut answer, still_runs, is_of_work, script_failed, spawned }: Output,
        log: &mut Log,
    ) {
        let Some(index) = log.find_unanswered(id) else {
            if let Some(running) = still_runs {
                log.note_task_of_unknown(id, running.id());
            }
            if let Some((_, verdict)) = self.stand_ins.get(&id) {
                return log.answer_elsewhere(id, answer, verdict.failure);
            }
            return log.answer(id, answer);
        };
        if let Some(agent) = spawned {
            log.note_delegation(index, &agent);
        }
        let polled = self.polls.remove(&index);
        // What a poll says of the work is about the call that began it. A script that polls can
        // also fail by itself.
        let is_of_work = is_of_work && !(script_failed && self.scripts.has(index));
        // Only a poll of work that another file has begun is left to the ledger.
        if polled.is_some() || !is_of_work {
            log.untie(index);
        }
        let worker = polled.filter(|_| is_of_work).unwrap_or(index);
        let is_poll = polled.is_some() && is_of_work;
        // A poll that waits on itself tells of a command that will be an item, with its own
        // failure.
        let failure = if is_poll && worker == index { None } else { answer.failure.take() };
        self.scripts.note_failure(worker, failure.as_ref(), script_failed);
        let failure = failure.map(|failed| log.store_failure(failed));
        let verdict = self.verdicts.remove(&index);
        let own_failure = match verdict {
            Some(verdict) => verdict.failure,
            None if is_poll => None,
            None => failure,
        };
        let at_ms = answer.at_ms;
        log.answer_stored(
            index,
            Answer {
                at_ms,
                stated_ms: answer.stated_ms,
                text_bytes: answer.text_bytes,
                is_found: answer.is_found,
                whole: answer.whole,
                digest: answer.digest.filter(|_| still_runs.is_none()),
                failure: own_failure,
                ..Answer::default()
            },
        );
        match still_runs {
            Some(running) => {
                self.running.insert(running, worker);
                if !log.is_tied(worker) {
                    log.tie(worker, Tie::Begins, running.id());
                }
                self.scripts.goes_on(worker, running);
                if verdict.is_some() {
                    self.ended.insert(index);
                }
                if !self.ended.contains(&worker) {
                    log.prolong(worker, at_ms);
                }
            }
            None if worker != index => self.end_late(worker, Verdict { at_ms, failure }, log),
            None => {}
        }
    }

    fn ending(&mut self, mut ending: Ending, place: Place, log: &mut Log) {
        let failure = ending.failure.take().map(|failed| log.store_failure(failed));
        let verdict = Verdict { at_ms: ending.at_ms, failure };
        match log.find_call(ending.call.id) {
            Some(index) if !log.is_answered(index) => {
                self.verdicts.entry(index).or_insert(verdict);
            }
            Some(index)
                if !ending.call.id.may_recur() || !self.stand_ins.contains_key(&ending.call.id) =>
            {
                self.end_late(index, verdict, log)
            }
            _ if ending.is_call => {
                let script = self.scripts.maker_of(&mut ending);
                let Some(index) = log.stand_in(&ending.call, place) else { return };
                log.answer_stored(
                    index,
                    Answer {
                        at_ms: ending.at_ms,
                        stated_ms: ending.stated_ms,
                        is_found: ending.is_found,
                        whole: ending.result.take(),
                        failure,
                        ..Answer::default()
                    },
                );
                match script {
                    Some(script) => {
                        self.scripts.add_item(script, index, failure.is_some());
                        match log.turn_of(script) {
                            Some(turn) => log.put_in_turn(index, turn),
                            None => self.turns.add_call(index, false),
                        }
                    }
                    None => {
                        if self.may_be_cut() {
                            log.tie(index, Tie::MadeBy, Id::NONE);
                        }
                        self.stand_ins.insert(ending.call.id, (index, verdict));
                    }
                }
            }
            _ => {}
        }
    }

    /// Whether the log lacks its header, or the start of the work that it tells of.
    fn may_be_cut(&self) -> bool {
        self.session.is_empty() || !self.has_started_task
    }

    /// The record of such a call may be in an earlier file. A short id may as well be that of another call,
    /// so it is trusted only where there are signs of a cut.
    fn leave_stand_ins(&mut self, log: &mut Log) {
        let may_be_cut = self.may_be_cut();
        let is_trusted = |id: &Id| !id.may_recur() || may_be_cut;
        for (id, (index, verdict)) in self.stand_ins.drain(..).filter(|(id, _)| is_trusted(id)) {
            log.liken_call(index, id, true);
            let reply = Reply::new(ReplyKind::Phase, verdict.at_ms);
            log.reply_elsewhere(log.current_run(), id, reply, verdict.failure);
        }
    }

    /// Ends a call that has had its output. The first report of its end is the nearest in time.
    fn end_late(&mut self, index: CallIndex, Verdict { at_ms, failure }: Verdict, log: &mut Log) {
        if self.ended.insert(index) {
            log.prolong(index, at_ms);
        }
        if let Some(failure) = failure {
            log.fail(index, failure);
        }
    }
}
