//! The steps that most coding agents' logs come down to. A format that needs no more than these
//! only has to extract them.

use crate::error::Place;
use crate::formats::ledger::facts::{Answer, NewCall, SharedScope};
use crate::formats::ledger::id::Id;
use crate::formats::ledger::{CallIndex, Log, TurnIndex};
use crate::model::Usage;

pub enum AgentStep {
    /// A session begins. Its scopes have these parts unless they say otherwise.
    Session(Id, SharedScope),
    Scope(SharedScope),
    Prompt(Option<u64>),
    /// The model has written.
    Words(Option<u64>),
    Compaction,
    /// A turn begins, and the calls that follow are its own.
    Turn(Spent),
    /// A turn ends, and the calls since the turn before are its own.
    EndOfTurn(Spent),
    /// Tokens were used outside the conversation.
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
pub struct AgentPairing {
    pub turn: Option<TurnIndex>,
    calls_without_turn: Vec<CallIndex>,
}

impl AgentPairing {
    pub fn apply(&mut self, step: AgentStep, place: Place, log: &mut Log) {
        match step {
            AgentStep::Session(id, scope) => {
                *self = Self::default();
                log.enter_session(id);
                log.begin_group();
                log.scope_group(scope);
            }
            AgentStep::Scope(scope) => log.enter_scope(scope),
            AgentStep::Prompt(at_ms) => {
                self.calls_without_turn.clear();
                log.prompt(at_ms);
            }
            AgentStep::Words(at_ms) => log.speak(at_ms),
            AgentStep::Compaction => log.compact(),
            AgentStep::Turn(Spent { id, at_ms, usage }) => {
                log.speak(at_ms);
                self.turn = Some(log.turn(id, at_ms, usage));
            }
            AgentStep::EndOfTurn(Spent { id, at_ms, usage }) => {
                let turn = log.turn(id, at_ms, usage);
                for call in self.calls_without_turn.drain(..) {
                    log.put_in_turn(call, turn);
                }
            }
            AgentStep::Aside(Spent { id, at_ms, usage }) => {
                log.aside(id, at_ms, usage);
            }
            AgentStep::Call(call) => {
                let Some(call) = log.call(&call, place) else { return };
                match self.turn {
                    Some(turn) => log.put_in_turn(call, turn),
                    None => self.calls_without_turn.push(call),
                }
            }
            AgentStep::Result(id, answer) => log.answer(id, answer),
        }
    }
}
