//! The steps that most coding agents' logs come down to. A format that needs no more than these
//! only has to extract them.

use crate::error::Place;
use crate::formats::ledger::facts::{Answer, NewCall, SharedScope};
use crate::formats::ledger::id::Id;
use crate::formats::ledger::{CallIndex, Log, TurnIndex};
use crate::model::Usage;

pub enum Step {
    /// With the parts that its scopes have unless they say otherwise.
    Session(Id, SharedScope),
    Scope(SharedScope),
    Prompt(Option<u64>),
    /// The model has written.
    Words(Option<u64>),
    Compaction,
    /// The turn of the calls that follow.
    Turn(Spent),
    /// The turn of the calls since the last one.
    EndOfTurn(Spent),
    /// Use that is no part of the conversation.
    Aside(Spent),
    Call(NewCall),
    Result(Id, Answer),
}

pub struct Spent {
    pub id: Id,
    pub at_ms: Option<u64>,
    pub usage: Usage,
}

#[derive(Default)]
pub struct Conversation {
    pub turn: Option<TurnIndex>,
    calls_without_turn: Vec<CallIndex>,
}

impl Conversation {
    pub fn apply(&mut self, step: Step, place: Place, log: &mut Log) {
        match step {
            Step::Session(id, scope) => {
                *self = Self::default();
                log.enter_session(id);
                log.begin_group();
                log.scope_group(scope);
            }
            Step::Scope(scope) => log.enter_scope(scope),
            Step::Prompt(at_ms) => {
                self.calls_without_turn.clear();
                log.prompt(at_ms);
            }
            Step::Words(at_ms) => log.speak(at_ms),
            Step::Compaction => log.compact(),
            Step::Turn(Spent { id, at_ms, usage }) => {
                log.speak(at_ms);
                self.turn = Some(log.turn(id, at_ms, usage));
            }
            Step::EndOfTurn(Spent { id, at_ms, usage }) => {
                let turn = log.turn(id, at_ms, usage);
                self.calls_without_turn.drain(..).for_each(|call| log.put_in_turn(call, turn));
            }
            Step::Aside(Spent { id, at_ms, usage }) => {
                log.aside(id, at_ms, usage);
            }
            Step::Call(call) => match (log.call(&call, place), self.turn) {
                (Some(call), Some(turn)) => log.put_in_turn(call, turn),
                (call, _) => self.calls_without_turn.extend(call),
            },
            Step::Result(id, answer) => log.answer(id, answer),
        }
    }
}
