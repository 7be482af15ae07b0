//! A log whose copies are known. Nothing in it changes any more, so any thread can turn any part of
//! it into events.

use std::ops::Range;

use super::layers::Carried;
use crate::error::{Place, Result};
use crate::formats::Coverage;
use crate::formats::ledger::index::{CallIndex, EntryIndex, TurnIndex};
use crate::formats::ledger::log::{EndedRun, Log};
use crate::formats::ledger::packed::{PackedCall, Short, State, TurnKind};
use crate::model::{
    Batch, Context, Event, Links, Offer, Run, Scope, ScopeId, Status, Turn, Unknown, Usage,
};

/// The most calls, and the most turns, in one part.
const PART_LEN: usize = 512;

pub struct Settled {
    pub(super) log: Log,
    /// For each turn, how many events share its tokens.
    pub(super) shares: Vec<u32>,
    /// The carried tokens are worked out only if hints are wanted.
    pub(super) carried: Carried,
}

pub struct Part {
    /// A row's mark is its index in `places`.
    pub batch: Batch,
    pub places: Vec<Place>,
}

impl Settled {
    pub fn coverage(&self) -> &Coverage {
        &self.log.coverage
    }

    /// Returns how many calls or turns each part has, as a measure of the work in it. Even an empty
    /// log has one part.
    pub fn part_sizes(&self) -> impl ExactSizeIterator<Item = usize> + use<> {
        let len = self.log.calls.entries.len().max(self.shares.len()).max(1);
        (0..len).step_by(PART_LEN).map(move |start| PART_LEN.min(len - start))
    }

    pub fn part(&self, number: usize) -> Result<Part> {
        let (log, mut buffer) = (&self.log, Vec::new());
        let mut part = Part { batch: Batch::new(log.heading.clone()), places: Vec::new() };
        let range = |len: usize| (number * PART_LEN).min(len)..((number + 1) * PART_LEN).min(len);
        let (calls, mut texts) = (range(log.calls.entries.len()), Vec::new());
        let mut arguments = log.arguments.get(calls.clone(), &mut texts)?;
        for index in calls.map(CallIndex::new) {
            let argument = arguments.next();
            let call = &log.calls[index];
            let (status, failure) = match call.state {
                State::Succeeded => (Status::Ok, None),
                State::Failed => (Status::Error, Some(log.failures[&index])),
                _ => continue,
            };
            let error = match failure {
                Some(failure) => log.messages.get(failure, &mut buffer)?,
                None => None,
            };
            let kind = log.call_kinds[call.kind as usize];
            let own_tokens = log.own_tokens.get(&index).copied();
            let [input_tokens, output_tokens] =
                own_tokens.unwrap_or_else(|| self.share_of_turn(call));
            let event = Event {
                tool: &log.labels[kind.tool],
                started_at_ms: call.started_at_ms.or_zero(),
                duration_ms: call.duration_ms.or_zero(),
                status,
                error,
                input_tokens,
                output_tokens,
                subtool: log.labels.get(kind.subtool),
                context_bytes: call.context_bytes.get(),
                carried_tokens: self
                    .carried
                    .of_calls
                    .get(index.get())
                    .and_then(|tokens| tokens.get()),
                spent_on: call.spent_on,
                work_ms: log.work_ms.get(&index).map(|&ms| ms.min(call.duration_ms.or_zero())),
                stopped_by: failure.and_then(|failure| failure.stopped_by),
                unknown: Unknown {
                    started_at_ms: call.started_at_ms.get().is_none(),
                    duration_ms: call.duration_ms.get().is_none(),
                },
                scope: Scope::default(),
            };
            let scope = part.batch.scopes.copy(&log.scopes, kind.scope);
            part.batch.push(&event, scope, part.places.len() as u64);
            if let Some(hash) = log.repeats.of(index) {
                part.batch.repeats.push((part.places.len() as u64, hash));
            }
            part.batch.arguments.push(argument);
            part.batch.links.push(Links {
                is_found_in_arguments: log.found_in_arguments.contains(&index),
                is_found_in_result: log.found_in_results.contains(&index),
            });
            part.places.push(call.place());
        }
        for index in range(self.shares.len()).map(TurnIndex::new) {
            let (turn, is_attributed) = (&log.turns[index], self.shares[index.get()] > 0);
            let usage = turn.usage();
            let error = log.failed_turns.message(index, &mut buffer)?;
            let is_known = usage != Usage::default() || error.is_some();
            if !turn.is_copy && is_known && (log.wanted.turns || !is_attributed) {
                let scope = part.batch.scopes.copy(&log.scopes, turn.scope);
                part.batch.turns.push(Turn {
                    scope,
                    at_ms: turn.at_ms.get(),
                    duration_ms: turn.duration_ms.get(),
                    usage,
                    context: self.context(index),
                    is_total: turn.kind == TurnKind::Total,
                    is_attributed,
                    error: error.map(|error| part.batch.texts.intern(error)),
                    place: turn.place(),
                });
            }
        }
        if number == 0 {
            self.add_offers_and_runs(&mut part.batch);
        }
        Ok(part)
    }

    fn add_offers_and_runs(&self, batch: &mut Batch) {
        let log = &self.log;
        for offer in &log.offers {
            let scope = batch.scopes.copy(&log.scopes, offer.scope);
            batch.offers.push(Offer { scope, ..offer.clone() });
        }
        let (mut calls_start, mut turns_start) = (0, 0);
        for &EndedRun { scope, calls_end, turns_end } in &log.runs {
            let scope = batch.scopes.copy(&log.scopes, scope);
            batch.runs.push(self.run(scope, calls_start..calls_end, turns_start..turns_end));
            (calls_start, turns_start) = (calls_end, turns_end);
        }
    }

    fn run(&self, scope: ScopeId, calls: Range<usize>, turns: Range<usize>) -> Run {
        let calls = || calls.clone().map(|call| &self.log.calls[CallIndex::new(call)]);
        let count = |state| calls().filter(|call| call.state == state).count() as u64;
        let usages = turns.map(|turn| self.log.turns[TurnIndex::new(turn)].usage());
        let tokens = usages
            .map(|usage| usage.input_tokens + usage.output_tokens)
            .fold(0, u64::saturating_add);
        Run {
            scope,
            at_ms: calls().find_map(|call| call.started_at_ms.get()),
            calls: count(State::Succeeded) + count(State::Failed),
            errors: count(State::Failed),
            tokens: (tokens > 0).then_some(tokens),
        }
    }

    fn context(&self, turn: TurnIndex) -> Context {
        let (kind, input) = (self.log.turns[turn].kind, self.log.turns[turn].usage().input_tokens);
        match (
            kind,
            self.carried.of_turns.get(turn.get()).map(|heights| heights.map(Short::or_zero)),
        ) {
            (TurnKind::InDialogue { .. }, Some([start_tokens, call_tokens])) => {
                let conversation_tokens = input - start_tokens - call_tokens;
                Context { start_tokens, conversation_tokens, call_tokens, other_tokens: 0 }
            }
            _ => Context { other_tokens: input, ..Context::default() },
        }
    }

    fn share_of_turn(&self, call: &PackedCall) -> [u64; 2] {
        let Some(&shares) = self.shares.get(call.turn.get()) else { return [0; 2] };
        let (turn, shares) = (&self.log.turns[call.turn], u64::from(shares));
        let usage = if turn.is_copy { Usage::default() } else { turn.usage() };
        [usage.input_tokens, usage.output_tokens]
            .map(|tokens| tokens / shares + if call.is_first_of_turn { tokens % shares } else { 0 })
    }
}
