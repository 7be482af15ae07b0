//! What each call cost on the turns after it. A dialogue's context is a stack of layers, and each
//! turn pays for all of them:
//!
//! ```text
//!  input ▲            ┌──────┐  conversation
//!        │     ┌──────┼──────┤  call 2
//!        │     ├──────┼──────┤  call 1        ┌──────┐  conversation
//!        ├─────┼──────┼──────┤  start         ├──────┤  start
//!        └─────┴──────┴──────┴─ compaction ───┴──────┴─► turns
//! ```

use foldhash::HashMap;

use crate::formats::ledger::index::{CallIndex, EntryIndex, TurnIndex};
use crate::formats::ledger::log::Log;
use crate::formats::ledger::packed::{Short, State, TurnKind};
use crate::model::{CacheMix, Usage};

/// The tokens that one log's calls and turns carried.
#[derive(Default)]
pub struct Carried {
    /// What each call cost. The cost is unknown unless the call's turn is in a dialogue that has
    /// usage.
    pub of_calls: Vec<Short>,
    /// For each call, the sum of what its tokens were [paid as](Stack::paid). It is empty unless turns are
    /// wanted.
    paid: Vec<[f32; 4]>,
    /// For each turn of a dialogue, how much of its input was the start, and how much was calls.
    pub of_turns: Vec<[Short; 2]>,
}

#[derive(Clone, Copy)]
enum Owner {
    Start,
    Conversation,
    Call(CallIndex),
}

struct Layer {
    owner: Owner,
    height: u64,
    /// The stack's `charges` when the layer was laid.
    laid_at: u64,
    /// Likewise its `paid`.
    paid_before: [f64; 4],
}

#[derive(Default)]
struct Stack {
    layers: Vec<Layer>,
    /// The heights of all layers, of the start's and of the calls'.
    height: u64,
    start: u64,
    calls: u64,
    /// How many turns have paid for the stack. A call is charged only when its layer goes.
    charges: u64,
    /// Over those turns, the sums of the shares of their input that were read from the cache, written to
    /// it and written for an hour, and of their input itself.
    paid: [f64; 4],
    /// The calls whose results the next turn is the first to read.
    unread: Vec<CallIndex>,
    has_compacted: bool,
}

impl Carried {
    /// The log's copies must have been marked. Copied turns build the stack, and pay nothing.
    pub fn of(log: &mut Log) -> Self {
        let (calls, turns) = (log.calls.entries.len(), log.turns.entries.len());
        let mut by_turn: Vec<CallIndex> = log.calls.indexes().collect();
        by_turn.sort_by_key(|&call| log.calls[call].turn);
        let mut by_turn = by_turn.into_iter().peekable();
        let mut carried = Self {
            of_calls: vec![Short::new(None); calls],
            paid: vec![[0.0; 4]; if log.wanted.turns { calls } else { 0 }],
            of_turns: vec![[Short::new(0); 2]; turns],
        };
        // A file may have very many dialogues, so a stack is kept only until its last turn.
        let (last_turns, mut stacks) = (last_turns(log), HashMap::<usize, Stack>::default());
        for index in log.turns.indexes() {
            let turn = &log.turns[index];
            let calls =
                std::iter::from_fn(|| by_turn.next_if(|&call| log.calls[call].turn == index));
            let TurnKind::InDialogue { follows_compaction } = turn.kind else {
                // The calls of such a turn are in no context that we can follow, so they are passed
                // over.
                calls.for_each(drop);
                continue;
            };
            let dialogue = log.dialogues.index(&log.scopes, turn.scope);
            let (stack, input) = (stacks.entry(dialogue).or_default(), turn.usage().input_tokens);
            stack.has_compacted |= follows_compaction;
            if input > 0 {
                stack.resize(input, log, &mut carried);
                if !turn.is_copy {
                    stack.charge(turn.usage());
                }
                carried.of_turns[index.get()] = [stack.start, stack.calls].map(Short::new);
            }
            for call in calls {
                carried.of_calls[call.get()] = Short::new((stack.height > 0).then_some(0));
                stack.unread.push(call);
            }
            if last_turns[dialogue] == index {
                stack.lower_to(0, &mut carried);
                stacks.remove(&dialogue);
            }
        }
        carried
    }

    pub fn mix_of(&self, call: CallIndex) -> Option<CacheMix> {
        let [read, written, hour_written, input] = *self.paid.get(call.get())?;
        let tokens = self.of_calls[call.get()].get()?.max(1) as f32;
        let share = |paid: f32| (paid / tokens * f32::from(CacheMix::WHOLE)).round() as u16;
        let input_thousands = (input / tokens / 1000.0).ceil() as u16;
        Some(CacheMix { shares: [read, written, hour_written].map(share), input_thousands })
    }
}

/// Returns the last turn of each dialogue.
fn last_turns(log: &mut Log) -> Vec<TurnIndex> {
    let mut last_turns = Vec::new();
    for index in log.turns.indexes() {
        let turn = &log.turns[index];
        if matches!(turn.kind, TurnKind::InDialogue { .. }) {
            let dialogue = log.dialogues.index(&log.scopes, turn.scope);
            last_turns.resize(last_turns.len().max(dialogue + 1), TurnIndex::NONE);
            last_turns[dialogue] = index;
        }
    }
    last_turns
}

impl Stack {
    fn charge(&mut self, usage: Usage) {
        let input = usage.input_tokens as f64;
        let cached = [usage.cache_read_tokens, usage.cache_write_tokens, usage.hour_write_tokens];
        for (paid, tokens) in self.paid.iter_mut().zip(cached) {
            *paid += tokens as f64 / input;
        }
        self.paid[3] += input;
        self.charges += 1;
    }

    fn resize(&mut self, input: u64, log: &Log, carried: &mut Carried) {
        let mut unread = std::mem::take(&mut self.unread);
        let has_compacted = std::mem::take(&mut self.has_compacted);
        match self.layers.first() {
            None => self.lay(Owner::Start, input),
            Some(start) if has_compacted || 2 * input < self.height => {
                self.lower_to(start.height.min(input), carried);
            }
            Some(_) if input < self.height => self.lower_to(input, carried),
            Some(_) => self.lay_calls(input - self.height, &unread, log),
        }
        self.lay(Owner::Conversation, input - self.height);
        unread.clear();
        self.unread = unread;
    }

    /// Splits a rise over calls by their sizes, at most one token for each byte.
    fn lay_calls(&mut self, rise: u64, calls: &[CallIndex], log: &Log) {
        let size = |call: CallIndex| match &log.calls[call] {
            call if call.state == State::Superseded => 0,
            call => u128::from(call.context_bytes.or_zero()),
        };
        let bytes: u128 = calls.iter().map(|&call| size(call)).sum();
        if bytes == 0 {
            return;
        }
        let (floor, mut bytes_so_far) = (self.height, 0);
        for &call in calls {
            let owner = match log.calls[call].state {
                State::Succeeded | State::Failed => Owner::Call(call),
                State::Copy => Owner::Start,
                State::Unanswered | State::Superseded => Owner::Conversation,
            };
            // Rounding the running sum loses nothing.
            bytes_so_far += size(call);
            let top = floor + (bytes.min(rise.into()) * bytes_so_far / bytes) as u64;
            self.lay(owner, top - self.height);
        }
    }

    fn lay(&mut self, owner: Owner, height: u64) {
        if height > 0 {
            self.layers.push(Layer {
                owner,
                height,
                laid_at: self.charges,
                paid_before: self.paid,
            });
            self.height += height;
            match owner {
                Owner::Start => self.start += height,
                Owner::Call(_) => self.calls += height,
                Owner::Conversation => {}
            }
        }
    }

    /// Takes off the newest layers.
    fn lower_to(&mut self, height: u64, carried: &mut Carried) {
        while self.height > height
            && let Some(layer) = self.layers.last_mut()
        {
            let cut = layer.height.min(self.height - height);
            layer.height -= cut;
            self.height -= cut;
            match layer.owner {
                Owner::Start => self.start -= cut,
                Owner::Call(call) => {
                    self.calls -= cut;
                    let cost = cut.saturating_mul(self.charges - layer.laid_at);
                    let tokens = &mut carried.of_calls[call.get()];
                    *tokens = Short::new(tokens.or_zero().saturating_add(cost));
                    for (kind, paid) in
                        carried.paid.get_mut(call.get()).into_iter().flatten().enumerate()
                    {
                        *paid += (cut as f64 * (self.paid[kind] - layer.paid_before[kind])) as f32;
                    }
                }
                Owner::Conversation => {}
            }
            self.layers.pop_if(|layer| layer.height == 0);
        }
    }
}
