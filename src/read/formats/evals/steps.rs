//! The steps of a run, into which every format of evaluation and training runs is translated.

use std::borrow::Cow;

use smol_str::SmolStr;

use super::crashes;
use super::statement::Statement;
use crate::read::formats::extract::extraction::StatedScope;
use crate::read::formats::extract::{Extraction, text_failure};
use crate::read::formats::pairing::Log;
use crate::read::formats::pairing::facts::{Answer, Failed, NewCall, SharedScope};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::quote::Message;
use crate::read::ledger::rows::Reach;
use crate::scan::json::{Raw, Text};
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
    /// What the whole run has used of a model, its turns included. An empty model is the main agent's.
    Total {
        usage: Usage,
        model: SmolStr,
        reach: Reach,
    },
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
    /// Someone has written this. It is only to be shown, and changes nothing about the run.
    Said(Message),
    /// The run ends, and says this of itself.
    End(Box<Ending>),
    /// What should have been a run could not be read.
    Lost {
        records: u64,
        bytes: u64,
    },
    /// An array has ended, which ends the run if it was a bare list of messages.
    EndOfArray,
    /// The runs that follow are of this model, unless they name one.
    ModelOfRuns(SmolStr),
    /// A chat's run begins.
    Begin,
    /// The steps that follow are from that one of a chat's lists which has this rank.
    InList(usize),
}

#[derive(Default)]
pub struct Ending {
    pub(super) scope: SharedScope,
    pub(super) end: RunEnd,
    pub(super) said: Statement,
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

    pub fn total(usage: Usage) -> Self {
        Self::Total { usage, model: SmolStr::default(), reach: Reach::Log }
    }

    /// Makes the step that ends a run. Its task, its error and any key that is wanted are looked up in
    /// the record.
    pub fn end<Fact>(names: [Text<'_>; 2], outcome: Raw<'_>, out: &Extraction<'_, Fact>) -> Self {
        Self::end_with(names, outcome, end_in(Raw(out.json)), out)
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

/// Reads a run's task and its error, by the names that are usual for those.
pub fn end_in(record: Raw<'_>) -> RunEnd {
    let (mut end, mut crash) = (RunEnd::default(), None);
    for (key, value) in record.members() {
        match key.spelling() {
            b"task_id" | b"instance_id" | b"task_name" | b"_ng_task_index"
                if end.task.is_none() =>
            {
                end.task = outcome_text(value).map(Box::from);
            }
            b"error" => end.error = error_of(value).or(end.error),
            b"info" if end.error.is_none() => end.error = error_of(value.at("error")),
            b"exit_status" => crash = crashes::of_swe_agent(value.text()).or(crash),
            b"termination_reason" => crash = crashes::of_tau2(value.text()).or(crash),
            b"_ng_failure_class" => crash = value.scalar().map(Box::from).or(crash),
            _ => {}
        }
    }
    RunEnd { error: end.error.or(crash), ..end }
}

impl Ending {
    /// Gives the run a part of its scope, in place of any that it has.
    pub fn set(&mut self, key: &str, value: &str, log: &Log) {
        if let Some(position) = log.wanted().position_of(key).filter(|_| log.wants_scopes()) {
            self.scope = self.scope.with_part(position, value);
        }
    }

    /// Gives the run the model that its file names for all, unless it names one itself.
    pub fn fill_model(&mut self, model: &str, log: &Log) {
        if Scope::of(packed::parts(&self.scope)).model.is_none() {
            self.set("model", model, log);
        }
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
            RunStep::Lost { .. } | RunStep::ModelOfRuns(_) | RunStep::Said(_) => {}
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
