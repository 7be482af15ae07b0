//! Tells a log of a run's steps. Ids mean something only within a run, so nothing of one is remembered
//! once it has ended.

use std::borrow::Cow;

use foldhash::HashSet;
use smol_str::SmolStr;

use super::history::{History, UniqueIds};
use super::open_calls::{OpenCall, OpenCalls};
use super::steps::{Ending, Proof, RunStep};
use crate::error::Place;
use crate::read::formats::pairing::facts::{Answer, NewCall, shared_scope};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::quote::{Message, Role};
use crate::read::formats::pairing::timestamps::times_ms;
use crate::read::formats::pairing::{CallIndex, Conversation, Log, StoredFailure, TurnIndex};
use crate::table::{RunEnd, Scope, Usage, packed};

#[derive(Default)]
pub struct RunPairing {
    /// Whether the file's first run is known by its path alone.
    pub is_whole_file: bool,
    /// Whether the format may have a row for each step of a run, with the whole history so far.
    pub may_have_steps: bool,
    /// Whether the format never says that a turn has failed, so that turns without times or usage are all alike.
    pub has_only_answers: bool,
    /// The id of the run's first record, if that is part of what makes the run's id unique.
    pub first_record: Option<Id>,
    /// Whether that first record is unique by itself.
    pub has_unique_records: bool,
    /// A unique id of a record that came before that, by which the run is known until it has one.
    pub prelude: Option<Id>,
    /// Whether the next result may just as well be none, so that it is not counted if it has no call.
    pub expects_strays: bool,
    /// In a conversation, the id that the rows of the current event go by.
    pub event: Option<Id>,
    /// The results of a conversation whose calls may be in another file.
    strays: Vec<(Id, Place, Answer<StoredFailure>)>,
    /// How many calls and turns the log has had, which gives each an id of its own.
    serial: u64,
    /// Where the run began, if one is open.
    start: Option<Place>,
    /// The model and the agent of the latest turn, and its index if the log has it.
    speaker: Option<[SmolStr; 2]>,
    turn: Option<TurnIndex>,
    /// That index, if nothing is known of the turn and its speaker has not changed since.
    bare_turn: Option<TurnIndex>,
    /// The model of the main agent's latest turn that named one.
    main_model: SmolStr,
    open: OpenCalls,
    history: History,
    written: Option<(Vec<NewCall>, Proof, Place)>,
    has_observation: bool,
    may_have_answered_all: bool,
    records: HashSet<Id>,
    is_in_copy: bool,
    /// Each message comes with the turn that wrote it or that it follows.
    messages: Vec<(Message, Option<TurnIndex>)>,
    /// The latest turn that the log has.
    logged_turn: Option<TurnIndex>,
}

impl RunPairing {
    /// Returns the index of a call that was `Done`.
    pub fn apply(&mut self, step: RunStep, place: Place, log: &mut Log) -> Option<CallIndex> {
        if let RunStep::Said(message) = step {
            let turn = if message.role == Role::Assistant { self.turn } else { self.logged_turn };
            self.say(message, turn);
            return None;
        }
        if self.start.is_none() && !matches!(step, RunStep::Lost { .. }) {
            self.start = Some(place);
            log.begin_attempt();
        }
        self.may_have_answered_all &= !matches!(step, RunStep::Result { .. });
        self.answer_the_rest(log);
        self.add_to_history(&step);
        match step {
            RunStep::Record(id) => self.is_in_copy = id.is_some_and(|id| !self.records.insert(id)),
            RunStep::Turn { .. } | RunStep::FailedTurn(..) | RunStep::Unmatched
                if self.is_in_copy => {}
            RunStep::Done(_) if self.is_in_copy => log.count_duplicate(),
            RunStep::MayHaveAnsweredAll => self.may_have_answered_all = true,
            RunStep::Turn { times_ms, usage, model, agent } => {
                self.flush_written(None, log);
                if agent.is_empty() && !model.is_empty() && model != self.main_model {
                    self.main_model = model.clone();
                }
                self.enter([model, agent], log);
                self.open.begin_turn();
                self.add_turn(times_ms, usage, log);
            }
            RunStep::FailedTurn([at_ms, duration_ms], failed) => match self.turn {
                Some(turn) => log.fail_turn(turn, failed),
                None => {
                    let turn = log.aside(self.next_id(), at_ms, Usage::default());
                    log.lengthen_turn(turn, duration_ms);
                    log.fail_turn(turn, failed);
                }
            },
            RunStep::Total { usage, model, reach } if usage.has_amounts() => {
                self.flush_written(None, log);
                let model = if model.is_empty() { self.main_model.clone() } else { model };
                self.enter([model, SmolStr::default()], log);
                log.total_of_run(self.next_id(), None, usage, reach);
            }
            RunStep::Done(done) => return self.call(done.0, done.1, place, log),
            RunStep::Call { call, at_ns } => {
                // Code in the text of a turn that makes a real call is only talk.
                self.written = None;
                let id = call.id;
                let index = self.call(call, None, place, log)?;
                self.open.add(OpenCall { id, index, at_ns });
                if self.event.is_some() {
                    log.liken_call(index, id, false);
                }
            }
            RunStep::Result { call, answer, at_ns } => {
                self.open_written(log);
                let Some(open) = self.open.take(call) else {
                    if !self.expects_strays {
                        self.add_stray(
                            call,
                            Answer { at_ms: times_ms(at_ns, None)[0], ..answer },
                            place,
                            log,
                        );
                    }
                    return None;
                };
                log.answer_at(
                    open.index,
                    Answer { stated_ms: times_ms(open.at_ns, at_ns)[1], ..answer },
                );
            }
            RunStep::Unmatched => log.count_unmatched(),
            RunStep::Written(calls, proof) => self.written = Some((calls, proof, place)),
            RunStep::Reply { answer, is_observation } => {
                self.flush_written(Some((answer, is_observation)), log)
            }
            RunStep::End(end) => self.end(&end, true, log),
            RunStep::Lost { records, bytes } => log.count_skipped(records, bytes),
            RunStep::Total { .. }
            | RunStep::ModelOfRuns(_)
            | RunStep::Said(_)
            | RunStep::Begin
            | RunStep::InList(_)
            | RunStep::EndOfArray => {}
        }
        None
    }

    pub fn say(&mut self, message: Message, turn: Option<TurnIndex>) {
        if !self.is_in_copy {
            self.messages.push((message, turn));
        }
    }

    pub fn is_in_copy(&self) -> bool {
        self.is_in_copy
    }

    /// The index of the latest turn, if the log has it.
    pub fn turn(&self) -> Option<TurnIndex> {
        self.turn
    }

    pub fn main_model(&self) -> &SmolStr {
        &self.main_model
    }

    /// Takes back every step of the run so far.
    pub fn forget_run(&mut self) {
        let Self { is_whole_file, may_have_steps, has_only_answers, serial, .. } = *self;
        *self = Self { is_whole_file, may_have_steps, has_only_answers, serial, ..Self::default() };
    }

    /// A bare list of messages has nothing to end it.
    pub fn finish(mut self, log: &mut Log) {
        self.end_bare_list(None, log);
    }

    pub fn end_bare_list(&mut self, error: Option<Box<str>>, log: &mut Log) {
        if self.start.is_some() {
            let ending = Ending { end: RunEnd { error, ..RunEnd::default() }, ..Ending::default() };
            self.answer_the_rest(log);
            self.end(&ending, false, log);
        }
        self.prelude = None;
    }

    /// Ends a run whose events have each had an id.
    pub fn end_conversation(
        &mut self,
        conversation: Conversation,
        error: Option<Box<str>>,
        log: &mut Log,
    ) {
        self.scope_run(&shared_scope(log.conversation_folder()), log);
        log.end_steps(std::mem::take(&mut self.messages), true);
        let results = std::mem::take(&mut self.strays);
        log.end_conversation(Conversation { results, ..conversation }, error);
        self.forget_run();
    }

    /// Answers the open calls, if the last result has stood for all of them.
    fn answer_the_rest(&mut self, log: &mut Log) {
        if std::mem::take(&mut self.may_have_answered_all) {
            while let Some(open) = self.open.take(Id::NONE) {
                log.answer_at(open.index, Answer::default());
            }
        }
    }

    fn enter(&mut self, speaker: [SmolStr; 2], log: &mut Log) {
        if self.speaker.as_ref() != Some(&speaker) {
            let [model, agent] = speaker.each_ref().map(|name| Some(name.as_str()));
            log.enter_scope(shared_scope(Scope { model, agent, ..Scope::default() }.parts()));
            (self.speaker, self.bare_turn) = (Some(speaker), None);
        }
    }

    /// Most chats say nothing of their turns, and only a count of turns needs those.
    fn add_turn(&mut self, times_ms: [Option<u64>; 2], usage: Usage, log: &mut Log) {
        let is_bare = self.has_only_answers && times_ms == [None; 2] && usage == Usage::unstated();
        if is_bare && self.bare_turn.is_some_and(|turn| log.count_in(turn)) {
            return;
        }
        let is_wanted = usage.has_tokens() || !usage.is_nothing() && log.wanted().turns;
        self.turn = is_wanted.then(|| log.turn(self.next_id(), times_ms[0], usage));
        self.bare_turn = self.turn.filter(|_| is_bare);
        self.logged_turn = self.turn.or(self.logged_turn);
        if let Some(turn) = self.turn {
            log.lengthen_turn(turn, times_ms[1]);
        }
    }

    fn add_stray(&mut self, call: Id, answer: Answer, place: Place, log: &mut Log) {
        if self.event.is_some() && call != Id::NONE {
            self.strays.push((call, place, log.store_answer(answer)));
        } else {
            log.count_unmatched();
        }
    }

    fn add_to_history(&mut self, step: &RunStep) {
        let (history, written_together) = (&mut self.history, self.may_have_steps);
        match step {
            RunStep::Turn { times_ms, usage, .. } => history.add_turn(times_ms[0], *usage),
            RunStep::Result { answer, .. } | RunStep::Reply { answer, .. } => {
                history.add_answer(answer)
            }
            RunStep::Total { .. } => history.add_total(),
            RunStep::Call { call, .. } => history.add_call(call, written_together),
            RunStep::Written(calls, _) => {
                calls.iter().for_each(|call| history.add_call(call, written_together))
            }
            RunStep::Done(done) => {
                history.add_call(&done.0, written_together);
                done.1.iter().for_each(|answer| history.add_answer(answer));
            }
            _ => {}
        }
    }

    fn call(
        &mut self,
        call: NewCall,
        answer: Option<Answer>,
        place: Place,
        log: &mut Log,
    ) -> Option<CallIndex> {
        let index = log.call(&NewCall { id: self.next_id(), ..call }, place)?;
        if let Some(turn) = self.turn {
            log.put_in_turn(index, turn);
        }
        if let Some(answer) = answer {
            log.answer_at(index, answer);
        }
        Some(index)
    }

    /// A tool's own message proves that the calls which were written as text have run.
    fn open_written(&mut self, log: &mut Log) {
        let Some((calls, _, place)) = self.written.take() else { return };
        for call in calls {
            if let Some(index) = self.call(call, None, place, log) {
                self.open.add(OpenCall { id: Id::NONE, index, at_ns: None });
            }
        }
    }

    /// Notes the calls that were written as text, if there is proof that they ran. One reply
    /// answers them all, and its text counts for the first.
    fn flush_written(&mut self, reply: Option<(Answer, bool)>, log: &mut Log) {
        let is_observation = reply.as_ref().is_some_and(|&(_, is_observation)| is_observation);
        self.has_observation |= is_observation;
        let written = self.written.take().filter(|(_, proof, _)| match proof {
            Proof::None => true,
            Proof::Observation => is_observation,
            Proof::AnyObservation => self.has_observation,
        });
        let Some((calls, _, place)) = written else { return };
        if reply.is_some() {
            // The user's message was only the result of these calls.
            self.messages.pop_if(|(message, _)| message.role == Role::User);
        }
        let (is_answered, mut answer) = (reply.is_some(), reply.map(|(answer, _)| answer));
        for call in calls {
            self.call(call, is_answered.then(|| answer.take().unwrap_or_default()), place, log);
        }
    }

    fn end(&mut self, Ending { scope, end, said }: &Ending, is_one_record: bool, log: &mut Log) {
        self.flush_written(None, log);
        // The end is the whole run's, and not that of the model that spoke last, which may be a grader.
        self.enter(Default::default(), log);
        self.scope_run(scope, log);
        log.end_steps(std::mem::take(&mut self.messages), false);
        if is_one_record {
            log.note_record();
        }
        let of_subject = |record: Id| record.and(said.subject.to_le_bytes());
        let of_attempt = match (said.unique, self.first_record) {
            (Some(id), first) => Some(first.map_or(id, |first| id.with(first))),
            (None, first) => first.filter(|_| self.has_unique_records).map(of_subject),
        };
        let has_plain_record = self.first_record.is_some() && of_attempt.is_none();
        let of_prelude = self.prelude.filter(|_| !has_plain_record).map(of_subject);
        let unique = UniqueIds { of_attempt, of_prelude };
        let identity = std::mem::take(&mut self.history).finish(said, unique, self.may_have_steps);
        log.note_unwanted_fields(&said.unwanted_fields);
        log.end_attempt(end, self.start.unwrap_or(Place::START), identity);
        self.forget_run();
    }

    /// A run that has no name is named after its file.
    fn scope_run(&self, scope: &str, log: &mut Log) {
        if !log.wants_scopes() {
            return;
        }
        let mut parts: Vec<Cow<'_, str>> = packed::parts(scope).map(Cow::Borrowed).collect();
        parts.resize(parts.len().max(1), Cow::default());
        if parts[0].is_empty() {
            parts[0] = match log.attempt_number() {
                1 if self.is_whole_file => log.file().to_owned(),
                number => format!("{}#{number}", log.file()),
            }
            .into();
        }
        log.scope_group(shared_scope(parts));
    }

    fn next_id(&mut self) -> Id {
        self.serial += 1;
        self.event.unwrap_or_else(|| Id::of(self.serial.to_le_bytes()))
    }
}
