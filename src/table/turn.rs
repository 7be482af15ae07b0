//! One request to a model, and its response.

use serde::{Deserialize, Serialize};

use super::{Label, ScopeId, Terms, Usage, rounded_quotient};
use crate::error::Place;

#[derive(Clone, Copy)]
pub struct Turn {
    /// The scope names the model.
    pub scope: ScopeId,
    pub at_ms: Option<u64>,
    pub duration_ms: Option<u64>,
    pub usage: Usage,
    pub context: Context,
    /// Whether this turn stands for any number of turns, of which only the sum is known.
    pub is_total: bool,
    /// How many answered requests it stands for. That is none for a total or a failure, and it is at most one
    /// where [single turns](super::Wanted::single_turns) are wanted.
    pub answers: u32,
    /// Whether the turn's tokens were split over calls.
    pub is_attributed: bool,
    /// If the request failed, this is its message among the batch's texts.
    pub error: Option<Label>,
    pub place: Place,
    /// The number of the latest prompt, or 0 for none.
    pub prompt: u32,
    pub follows_compaction: bool,
    pub cache_break: Option<CacheBreak>,
    /// How many answered calls the turn made. That is unknown for a turn outside any dialogue.
    pub calls: Option<u32>,
    /// The [`Links`](super::Links) of its calls have this key.
    pub key: u64,
    /// The id of its span, if it is one.
    pub span: u64,
    /// How long before its time the request was sent, or 0 if that is not known.
    pub lead_ms: u32,
}

/// A turn that had to send again what the turn before it had left in the cache.
#[derive(Clone, Copy)]
pub struct CacheBreak {
    pub lost_tokens: u64,
    /// The reason is among the batch's texts.
    pub reason: Label,
}

/// How the turns that carried a call paid for their input, in the mean.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct CacheMix {
    /// The ten-thousandths of it that were read from the cache, written to it, and written for an hour.
    pub shares: [u16; 3],
    /// The size of those turns, which decides their tier of prices.
    pub input_thousands: u16,
    /// Those of the turn that made the call.
    pub terms: Terms,
}

impl Turn {
    /// A total does not say how large its requests were, so it has the prices of the smallest.
    pub fn input_for_tier(&self) -> u64 {
        if self.is_total { 0 } else { self.usage.input_tokens }
    }

    /// Returns how the tokens that a break lost were paid for. They open the input, so they are the
    /// first to have been written to the cache.
    pub fn lost_usage(&self, lost_tokens: u64) -> Usage {
        let written = self.usage.cache_write_tokens.min(lost_tokens);
        let (long_write_tokens, terms) =
            (self.usage.long_write_tokens.min(written), self.usage.terms);
        Usage {
            long_write_tokens,
            terms,
            ..Usage::of_disjoint(lost_tokens - written, 0, written, 0)
        }
    }
}

impl CacheMix {
    pub const WHOLE: u16 = 10_000;

    pub fn usage(self, input_tokens: u64) -> Usage {
        let part = |share: u16| {
            rounded_quotient(u128::from(input_tokens) * u128::from(share), Self::WHOLE.into())
        };
        let [cache_read_tokens, cache_write_tokens, long_write_tokens] = self.shares.map(part);
        Usage {
            input_tokens,
            cache_read_tokens,
            cache_write_tokens,
            long_write_tokens,
            terms: self.terms,
            ..Usage::default()
        }
    }

    pub fn input_tokens(self) -> u64 {
        u64::from(self.input_thousands) * 1000
    }
}

/// An MCP server whose tools a model was told of.
#[derive(Clone)]
pub struct Offer {
    pub server: Box<str>,
    pub scope: ScopeId,
    pub at_ms: Option<u64>,
}

/// What the models' input was. The four parts add up to all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Context {
    /// What was there at a thread's first turn, and the calls that a resumed session copied.
    pub start_tokens: u64,
    /// Prompts, the model's own words, and the summaries of compactions.
    pub conversation_tokens: u64,
    /// The arguments and results of calls: their [`carried_tokens`](crate::Event::carried_tokens).
    pub call_tokens: u64,
    /// Use outside any thread's turns, such as an advisor's, a span's, or a run's bare total.
    pub other_tokens: u64,
}

impl Context {
    /// All four parts together.
    pub fn total(self) -> u64 {
        let Self { start_tokens, conversation_tokens, call_tokens, other_tokens } = self;
        [conversation_tokens, call_tokens, other_tokens]
            .into_iter()
            .fold(start_tokens, u64::saturating_add)
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.start_tokens = self.start_tokens.saturating_add(other.start_tokens);
        self.conversation_tokens =
            self.conversation_tokens.saturating_add(other.conversation_tokens);
        self.call_tokens = self.call_tokens.saturating_add(other.call_tokens);
        self.other_tokens = self.other_tokens.saturating_add(other.other_tokens);
    }
}
