//! What the formats of evaluation and training runs have in common. Ids mean something only within
//! a run, so nothing of one is remembered once it has ended.

use std::borrow::Cow;

use foldhash::HashSet;
use smol_str::SmolStr;

use super::history::{History, UniqueIds};
use super::open_calls::{OpenCall, OpenCalls};
use super::statement::Statement;
use crate::error::Place;
use crate::read::formats::extract::extraction::StatedScope;
use crate::read::formats::extract::{Extraction, text_failure};
use crate::read::formats::pairing::facts::{
    Answer, Failed, NewCall, SharedScope, shared_scope, times_ms,
};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::{CallIndex, Conversation, Log, StoredFailure, TurnIndex};
use crate::scan::json::Text;
use crate::scan::json::de::Raw;
use crate::table::{RUN_NAME, RunEnd, Scope, Usage, packed};

pub enum RunStep {
    /// The steps that follow come from a record with this id, if it has one. Should the run have had
    /// that record already, they are a copy.
    Record(Option<Id>),
    /// A turn begins, and the calls that follow are its own. An empty model or agent is unknown.
    Turn {
        times_ms: [Option<u64>; 2],
        usage: Usage,
        model: SmolStr,
        agent: SmolStr,
    },
    /// The turn that has just begun failed, at this time and after this long.
    FailedTurn([Option<u64>; 2], Failed),
    /// What the whole run used.
    Total(Usage),
    /// A call together with its result, if it has one.
    Done(Box<(NewCall, Option<Answer>)>),
    Call {
        call: NewCall,
        at_ns: Option<u64>,
    },
    /// A result answers the latest open call with its id or, with none, the first of the latest
    /// turn.
    Result {
        call: Id,
        answer: Answer,
        at_ns: Option<u64>,
    },
    /// Unless more results follow, the last one stood for all the open calls of its turn.
    MayHaveAnsweredAll,
    /// A result whose call is known to be missing.
    Unmatched,
    /// The model wrote these calls in its text.
    Written(Vec<NewCall>, Proof),
    /// The user's next message after `Written` calls, which may be their result.
    Reply {
        answer: Answer,
        is_observation: bool,
    },
    /// The run ends, and says this of itself.
    End(Box<Ending>),
    /// What should have been a run could not be read.
    Lost {
        records: u64,
        bytes: u64,
    },
    /// An array has ended, which ends the run if it was a bare list of messages.
    EndOfArray,
    /// A chat's run begins.
    Begin,
    /// The steps that follow are from that one of a chat's lists which has this rank.
    InList(usize),
}

#[derive(Default)]
pub struct Ending {
    scope: SharedScope,
    end: RunEnd,
    said: Statement,
}

/// What it takes to show that a call which was written as text was ever run.
#[derive(Clone, Copy, PartialEq)]
pub enum Proof {
    None,
    /// The reply must be an observation.
    Observation,
    /// Any reply of the run so far may be.
    AnyObservation,
}

impl RunStep {
    pub fn done(call: NewCall, answer: Option<Answer>) -> Self {
        Self::Done(Box::new((call, answer)))
    }

    pub fn turn(at_ms: Option<u64>, usage: Usage, model: Text<'_>) -> Self {
        Self::Turn {
            times_ms: [at_ms, None],
            usage,
            model: model.decode().into(),
            agent: SmolStr::default(),
        }
    }

    /// Makes the step that ends a run. Its task, its error and any key that is wanted are looked up in
    /// the record.
    pub fn end<Fact>(names: [Text<'_>; 2], outcome: Raw<'_>, out: &Extraction<'_, Fact>) -> Self {
        let mut end = RunEnd::default();
        for (key, value) in Raw(out.json).members() {
            match key.spelling() {
                b"task_id" | b"instance_id" | b"task_name" | b"_ng_task_index"
                    if end.task.is_none() =>
                {
                    end.task = outcome_text(value).map(Box::from);
                }
                b"error" => end.error = error_of(value).or(end.error),
                b"info" if end.error.is_none() => end.error = error_of(value.at("error")),
                _ => {}
            }
        }
        Self::end_with(names, outcome, end, out)
    }

    /// Likewise for a format that has its own names for what `end` holds.
    pub fn end_with<Fact>(
        [session, model]: [Text<'_>; 2],
        outcome: Raw<'_>,
        end: RunEnd,
        out: &Extraction<'_, Fact>,
    ) -> Self {
        let outcome = outcome_text(outcome);
        let said = Statement::of(model, outcome.as_deref(), &end, out);
        if out.wanted().parts.is_empty() {
            return Self::End(Box::new(Ending { said, ..Ending::default() }));
        }
        let stated = StatedScope {
            session: Some(session.decode()),
            model: Some(model.decode()),
            outcome,
            ..Default::default()
        };
        out.offer_fields();
        let scope = out.scope_with_fields(stated, |key| match key {
            RUN_NAME => None,
            "task" => Raw(out.json).at(key).scalar().or(end.task.as_deref().map(Cow::Borrowed)),
            _ => Raw(out.json).at(key).scalar(),
        });
        Self::End(Box::new(Ending { scope, end, said }))
    }

    /// Gives the step that ends a run an id that its producer gives to that run only, if it has one.
    pub fn with_unique_id(mut self, id: Option<Id>) -> Self {
        if let Self::End(ending) = &mut self {
            ending.said.unique = id;
        }
        self
    }
}

/// Reads a run's error, which may be a message, an object with one, or just `true`.
pub fn error_of(error: Raw<'_>) -> Option<Box<str>> {
    let message = || error.at("message").or(error).scalar().filter(|_| error.0 != b"true");
    text_failure::is_something(error).then(|| message().unwrap_or_default().into())
}

/// A reward or a score, with `1.0` written `1`.
pub fn outcome_text(value: Raw<'_>) -> Option<Cow<'_, str>> {
    let text = value.scalar()?;
    let number = text.parse::<f64>().ok().filter(|_| !value.0.starts_with(b"\""));
    Some(number.map_or(text, |number| (number + 0.0).to_string().into()))
}

/// Tells where runs end, in a format whose runs may be objects or bare lists.
#[derive(Default)]
pub struct RunEnds {
    is_in_object: bool,
    is_in_bare_list: bool,
}

impl RunEnds {
    pub fn is_at(&mut self, step: &RunStep) -> bool {
        match step {
            RunStep::Begin => self.is_in_object = true,
            RunStep::Lost { .. } if self.is_in_object => *self = Self::default(),
            RunStep::Lost { .. } => {}
            RunStep::End(_) => {
                *self = Self::default();
                return true;
            }
            RunStep::EndOfArray => return std::mem::take(&mut self.is_in_bare_list),
            _ => self.is_in_bare_list |= !self.is_in_object,
        }
        false
    }
}

#[derive(Default)]
pub struct RunPairing {
    /// Whether the file's first run is known by its path alone.
    pub is_whole_file: bool,
    /// Whether the format may have a row for each step of a run, with the whole history so far.
    pub may_have_steps: bool,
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
    /// The model and the agent of the latest turn, and its index if it has usage.
    speaker: Option<[SmolStr; 2]>,
    turn: Option<TurnIndex>,
    open: OpenCalls,
    history: History,
    written: Option<(Vec<NewCall>, Proof, Place)>,
    has_observation: bool,
    may_have_answered_all: bool,
    records: HashSet<Id>,
    is_in_copy: bool,
}

impl RunPairing {
    /// Returns the index of a call that was `Done`.
    pub fn apply(&mut self, step: RunStep, place: Place, log: &mut Log) -> Option<CallIndex> {
        if self.start.is_none() && !matches!(step, RunStep::Lost { .. }) {
            self.start = Some(place);
            log.begin_attempt();
        }
        if std::mem::take(&mut self.may_have_answered_all)
            && !matches!(step, RunStep::Result { .. })
        {
            while let Some(open) = self.open.take(Id::NONE) {
                log.answer_at(open.index, Answer::default());
            }
        }
        self.add_to_history(&step);
        match step {
            RunStep::Record(id) => self.is_in_copy = id.is_some_and(|id| !self.records.insert(id)),
            RunStep::Turn { .. } | RunStep::FailedTurn(..) | RunStep::Unmatched
                if self.is_in_copy => {}
            RunStep::Done(_) if self.is_in_copy => log.count_duplicate(),
            RunStep::MayHaveAnsweredAll => self.may_have_answered_all = true,
            RunStep::Turn { times_ms: [at_ms, duration_ms], usage, model, agent } => {
                self.flush_written(None, log);
                let speaker = [model, agent];
                if self.speaker.as_ref() != Some(&speaker) {
                    let [model, agent] = speaker.each_ref().map(|name| Some(name.as_str()));
                    log.enter_scope(shared_scope(
                        Scope { model, agent, ..Scope::default() }.parts(),
                    ));
                    self.speaker = Some(speaker);
                }
                self.open.begin_turn();
                self.turn =
                    (usage != Usage::default()).then(|| log.turn(self.next_id(), at_ms, usage));
                if let Some(turn) = self.turn {
                    log.lengthen_turn(turn, duration_ms);
                }
            }
            RunStep::FailedTurn([at_ms, duration_ms], failed) => match self.turn {
                Some(turn) => log.fail_turn(turn, failed),
                None => {
                    let turn = log.aside(self.next_id(), at_ms, Usage::default());
                    log.lengthen_turn(turn, duration_ms);
                    log.fail_turn(turn, failed);
                }
            },
            RunStep::Total(usage) => log.total(self.next_id(), None, usage),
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
            RunStep::End(end) => self.end(&end, log),
            RunStep::Lost { records, bytes } => log.count_skipped(records, bytes),
            RunStep::Begin | RunStep::InList(_) | RunStep::EndOfArray => {}
        }
        None
    }

    pub fn is_in_copy(&self) -> bool {
        self.is_in_copy
    }

    /// The index of the latest turn, if that has usage.
    pub fn turn(&self) -> Option<TurnIndex> {
        self.turn
    }

    /// Takes back every step of the run so far.
    pub fn forget_run(&mut self) {
        let Self { is_whole_file, may_have_steps, serial, .. } = *self;
        *self = Self { is_whole_file, may_have_steps, serial, ..Self::default() };
    }

    /// A bare list of messages has nothing to end it.
    pub fn finish(mut self, log: &mut Log) {
        self.end_bare_list(log);
    }

    pub fn end_bare_list(&mut self, log: &mut Log) {
        if self.start.is_some() {
            self.apply(RunStep::End(Box::default()), Place::START, log);
        }
        self.prelude = None;
    }

    /// Ends a run whose events have each had an id.
    pub fn end_conversation(&mut self, conversation: Conversation, log: &mut Log) {
        self.scope_run(&shared_scope(log.conversation_folder()), log);
        let results = std::mem::take(&mut self.strays);
        log.end_conversation(Conversation { results, ..conversation });
        self.forget_run();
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
            RunStep::Total(_) => history.add_total(),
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
        let (is_answered, mut answer) = (reply.is_some(), reply.map(|(answer, _)| answer));
        for call in calls {
            self.call(call, is_answered.then(|| answer.take().unwrap_or_default()), place, log);
        }
    }

    fn end(&mut self, Ending { scope, end, said }: &Ending, log: &mut Log) {
        self.flush_written(None, log);
        self.scope_run(scope, log);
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
