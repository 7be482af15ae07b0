//! Some logs state what a whole session has used so far, beside or instead of its turns. Only the
//! part of such a total that no turn of any file accounts for is new.

use crate::formats::ledger::id::Id;
use crate::formats::ledger::index::TurnIndex;
use crate::formats::ledger::log::Log;
use crate::formats::ledger::packed::TurnKind;
use crate::model::Usage;

/// What has been counted of one session, by model.
#[derive(Default)]
pub struct Account(Vec<(Id, Usage)>);

impl Account {
    /// Counts `turns`, which are of this session, and cuts their running totals down to the excess.
    /// Returns whether that excess looks like the history that a fork inherits.
    pub fn square_totals(&mut self, log: &mut Log, turns: impl Iterator<Item = TurnIndex>) -> bool {
        let (mut stated, mut holders) = (Self::default(), Vec::new());
        for index in turns {
            let turn = &log.turns[index];
            if turn.is_copy || turn.kind == TurnKind::BeyondTotals {
                continue;
            }
            if turn.kind == TurnKind::RunningTotal {
                stated.add_turn(log, index);
                holders.push(index);
            } else {
                self.add_turn(log, index);
            }
        }
        // A total may name a model differently from its turns, so the sum over models is the limit.
        let mut left = stated.sum().zip(self.sum(), u64::saturating_sub);
        let mut may_have_inherited = false;
        for index in holders {
            let model = model_of(log, index);
            let of_model = std::mem::take(stated.of(model));
            let excess = of_model.zip(*self.of(model), u64::saturating_sub).zip(left, u64::min);
            let Usage { input_tokens: input, output_tokens: output, .. } = excess;
            let read = excess.cache_read_tokens.min(input);
            let excess =
                Usage::of_whole(input, read, excess.cache_write_tokens.min(input - read), output);
            left = left.zip(excess, u64::saturating_sub);
            // Other models' requests are never in a stream, and a subagent's last one is missing.
            let in_turns = self.of(model).input_tokens;
            may_have_inherited |=
                in_turns > 0 && (input > in_turns || input > 0 && !log.has_delegated);
            self.add(model, excess);
            log.turns[index].set_usage(excess);
            log.turns[index].kind = TurnKind::Total;
        }
        may_have_inherited
    }

    pub fn add_turn(&mut self, log: &Log, index: TurnIndex) {
        self.add(model_of(log, index), log.turns[index].usage());
    }

    fn of(&mut self, model: Id) -> &mut Usage {
        let index = self.0.iter().position(|(known, _)| *known == model).unwrap_or_else(|| {
            self.0.reserve_exact(1);
            self.0.push((model, Usage::default()));
            self.0.len() - 1
        });
        &mut self.0[index].1
    }

    fn add(&mut self, model: Id, usage: Usage) {
        let sum = self.of(model);
        *sum = sum.zip(usage, u64::saturating_add);
    }

    fn sum(&self) -> Usage {
        self.0.iter().fold(Usage::default(), |sum, &(_, usage)| sum.zip(usage, u64::saturating_add))
    }
}

fn model_of(log: &Log, turn: TurnIndex) -> Id {
    Id::of(log.scopes.get(log.turns[turn].scope).model.unwrap_or_default())
}
