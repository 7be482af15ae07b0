//! A log whose copies are known. Nothing in it changes any more, so any thread can turn any part of
//! it into events.

use std::ops::Range;

use super::cache_breaks::CacheBreaks;
use super::identities::Identities;
use super::layers::Carried;
use super::prompts::PromptNumbers;
use crate::error::{Place, Result};
use crate::formats::Coverage;
use crate::formats::ledger::index::{CallIndex, EntryIndex, TurnIndex};
use crate::formats::ledger::log::Log;
use crate::formats::ledger::packed::{PackedCall, PackedNote, Short, State, TurnKind};
use crate::model::{
    Batch, CacheBreak, Context, Event, Identity, Label, Links, Note, NoteKind, Offer, Scope,
    Status, Turn, Unknown, Usage,
};

/// The most calls, turns and notes in one part.
const PART_LEN: usize = 1024;

pub struct Settled {
    pub(super) log: Log,
    /// For each turn, how many events share its tokens.
    pub(super) shares: Vec<u32>,
    /// The carried tokens are worked out only if hints are wanted.
    pub(super) carried: Carried,
    pub(super) cache_breaks: CacheBreaks,
    pub(super) prompts: PromptNumbers,
    pub(super) identities: Identities,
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

    /// Returns how many calls, turns and notes each part has, as a measure of the work in it. Even an
    /// empty log has one part.
    pub fn part_sizes(&self) -> impl ExactSizeIterator<Item = usize> + use<> {
        let len = self.lens().iter().sum::<usize>().max(1);
        (0..len).step_by(PART_LEN).map(move |start| PART_LEN.min(len - start))
    }

    fn lens(&self) -> [usize; 3] {
        let notes = if self.log.wanted.turns { self.log.notes.len() } else { 0 };
        [self.log.calls.entries.len(), self.shares.len(), notes]
    }

    /// The parts hold all calls, then all turns, then all notes.
    pub fn part(&self, number: usize) -> Result<Part> {
        let mut part = Part { batch: Batch::new(self.log.heading.clone()), places: Vec::new() };
        let mut before = 0;
        let [calls, turns, notes] = self.lens().map(|len| {
            let [start, end] = [number, number + 1]
                .map(|number| (number * PART_LEN).saturating_sub(before).min(len));
            before += len;
            start..end
        });
        self.add_calls(calls, &mut part)?;
        self.add_turns(turns, &mut part.batch)?;
        self.add_notes(notes, &mut part.batch)?;
        if number == 0 {
            for offer in &self.log.offers {
                let scope = part.batch.scopes.copy(&self.log.scopes, offer.scope);
                part.batch.offers.push(Offer { scope, ..offer.clone() });
            }
        }
        Ok(part)
    }

    fn add_calls(&self, calls: Range<usize>, part: &mut Part) -> Result<()> {
        let (log, mut buffer, mut texts) = (&self.log, Vec::new(), Vec::new());
        let mut arguments = log.arguments.get(calls.clone(), &mut texts)?;
        for index in calls.map(CallIndex::new) {
            let argument = arguments.next();
            let call = &log.calls[index];
            let (status, failure) = match call.state {
                State::Succeeded => (Status::Ok, None),
                State::Failed => (Status::Error, Some(log.failures[&index])),
                State::Unanswered if log.wanted.turns => {
                    let note = self.note_of_call(NoteKind::OpenCall, index, &mut part.batch);
                    part.batch.notes.push(note);
                    continue;
                }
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
            let mut event = Event {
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
                work_ms: None,
                bounded_work_ms: 0,
                hook_ms: 0,
                approval_ms: 0,
                stopped_by: failure.and_then(|failure| failure.stopped_by),
                unknown: Unknown {
                    started_at_ms: call.started_at_ms.get().is_none(),
                    duration_ms: call.duration_ms.get().is_none(),
                },
                scope: Scope::default(),
            };
            let scope = part.batch.scopes.copy(&log.scopes, kind.scope);
            log.waits.split(index, &mut event);
            part.batch.push(&event, scope, part.places.len() as u64);
            if let Some(hash) = log.repeats.of(index) {
                part.batch.repeats.push((part.places.len() as u64, hash));
            }
            part.batch.arguments.push(argument);
            part.batch.links.push(Links {
                identity: identity_at(&self.identities.of_calls, index.get()),
                is_found_in_arguments: log.found_in_arguments.contains(&index),
                is_found_in_result: log.found_in_results.contains(&index),
                carried_mix: self.carried.mix_of(index),
                prompt: self.prompt_of(index),
                turn: log
                    .turn_of(index)
                    .filter(|&turn| self.counts(turn))
                    .map(|turn| turn.get() as u32),
            });
            part.places.push(call.place());
            if log.wanted.turns {
                self.add_hooks(index, &mut part.batch)?;
            }
        }
        Ok(())
    }

    fn add_turns(&self, turns: Range<usize>, batch: &mut Batch) -> Result<()> {
        let (log, mut buffer) = (&self.log, Vec::new());
        for index in turns.map(TurnIndex::new) {
            let (turn, is_attributed) = (&log.turns[index], self.shares[index.get()] > 0);
            if self.counts(index) && (log.wanted.turns || !is_attributed) {
                let (usage, error) = (turn.usage(), log.failed_turns.message(index, &mut buffer)?);
                let scope = batch.scopes.copy(&log.scopes, turn.scope);
                let cache_break = self.cache_breaks.get(&index).map(|(lost_tokens, reason)| {
                    CacheBreak { lost_tokens: *lost_tokens, reason: batch.texts.intern(reason) }
                });
                batch.turns.push(Turn {
                    identity: identity_at(&self.identities.of_turns, index.get()),
                    cache_break,
                    scope,
                    at_ms: turn.at_ms.get(),
                    duration_ms: turn.duration_ms.get(),
                    usage,
                    context: self.context(index),
                    is_total: turn.kind == TurnKind::Total,
                    is_attributed,
                    error: error.map(|error| batch.texts.intern(error)),
                    place: turn.place(),
                    calls: matches!(turn.kind, TurnKind::InDialogue { .. })
                        .then_some(self.shares[index.get()]),
                    number: index.get() as u32,
                    prompt: self.prompts.of_turns.get(index.get()).copied().unwrap_or(0),
                    follows_compaction: turn.kind
                        == TurnKind::InDialogue { follows_compaction: true },
                });
            }
        }
        Ok(())
    }

    fn add_notes(&self, notes: Range<usize>, batch: &mut Batch) -> Result<()> {
        let (log, mut buffer) = (&self.log, Vec::new());
        for (index, note) in notes.clone().zip(&log.notes[notes]) {
            let mut label = |number| match number {
                PackedNote::NO_TEXT => Ok(Label::NONE),
                _ => {
                    log.messages.text(number, &mut buffer).map(|text| batch.texts.intern_some(text))
                }
            };
            let (text, task, error) = (label(note.text)?, label(note.task)?, label(note.error)?);
            batch.notes.push(Note {
                identity: identity_at(&self.identities.of_notes, index),
                kind: note.kind,
                scope: batch.scopes.copy(&log.scopes, note.scope),
                at_ms: note.at_ms.get(),
                duration_ms: note.duration_ms.get(),
                place: note.place(),
                prompt: note.prompt,
                text,
                task,
                error,
            });
        }
        Ok(())
    }

    fn add_hooks(&self, call: CallIndex, batch: &mut Batch) -> Result<()> {
        let mut buffer = Vec::new();
        for &(name, duration_ms) in self.log.waits.hooks_of(call) {
            let text = batch.texts.intern_some(self.log.messages.text(name, &mut buffer)?);
            let note = self.note_of_call(NoteKind::Hook, call, batch);
            batch.notes.push(Note { text, duration_ms: Some(duration_ms), ..note });
        }
        Ok(())
    }

    fn note_of_call(&self, kind: NoteKind, index: CallIndex, batch: &mut Batch) -> Note {
        let (log, call) = (&self.log, &self.log.calls[index]);
        Note {
            identity: identity_at(&self.identities.of_calls, index.get()),
            kind,
            scope: batch.scopes.copy(&log.scopes, log.call_kinds[call.kind as usize].scope),
            at_ms: call.started_at_ms.get(),
            duration_ms: None,
            place: call.place(),
            prompt: self.prompt_of(index),
            text: Label::NONE,
            task: Label::NONE,
            error: Label::NONE,
        }
    }

    /// A turn counts in the first file that has it, and only if it used something or failed. An archive
    /// must also hear of a total that the turns now account for, since it may hold an earlier excess.
    fn counts(&self, index: TurnIndex) -> bool {
        let turn = &self.log.turns[index];
        let is_for_archive = self.log.wanted.identities && turn.kind == TurnKind::Total;
        !turn.is_copy
            && (turn.usage() != Usage::default()
                || self.log.failed_turns.has(index)
                || is_for_archive)
    }

    fn prompt_of(&self, call: CallIndex) -> u32 {
        self.prompts.of_calls.get(call.get()).copied().unwrap_or(0)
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

fn identity_at(identities: &[Identity], index: usize) -> Identity {
    identities.get(index).copied().unwrap_or_default()
}
