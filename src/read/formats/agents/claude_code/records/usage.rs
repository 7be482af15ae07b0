//! What a turn or a session has used, and the estimate of output that a line has not counted.

use super::{Block, Origin, Record, SYNTHETIC};
use crate::read::formats::agents::claude_code::facts::Fact;
use crate::read::formats::extract::Extraction;
use crate::read::formats::pairing::id::Id;
use crate::read::formats::usage::StatedUsage;
use crate::scan::json::{Raw, Text, compacted};
use crate::table::prices::Usd;
use crate::table::{Shortfall, Usage};

impl Record<'_> {
    /// Newer versions write what the session has used in all when they end.
    pub(super) fn cost_state(&self, out: &mut Extraction<'_, Fact>) {
        let record = Raw(out.json);
        let by_model = record
            .at("modelUsage")
            .members()
            .map(|(_, it)| StatedUsage::of(it).usage().or_nothing());
        let mut usage: Usage = by_model.sum();
        if record.at("hasUnknownModelCost").0 == b"true" {
            usage.stated_cost = Usd::default();
        }
        let (session, scope) =
            (Id::of(self.session_id.spelling()), self.scope(Text::default(), out));
        out.push(Fact::CostState { session, usage, scope });
    }

    /// Returns what a line states that its turn has used, and what the line adds to the estimate of its output.
    pub(super) fn usage(
        &self,
        blocks: &[Block<'_>],
        out: &Extraction<'_, Fact>,
    ) -> (Usage, Option<(Id, u64)>) {
        let usage = self.message.usage.as_ref().map_or(Usage::unstated(), |it| it.usage());
        let Raw(stop_reason) = self.message.stop_reason;
        match self.origin {
            _ if self.message.model == SYNTHETIC => (usage.or_nothing(), None),
            Origin::Stream if !Raw(stop_reason).is_given() => {
                (usage.lacking(Shortfall::Output), None)
            }
            _ if stop_reason == b"null" && out.wanted().turns => {
                let tokens = blocks.iter().map(Block::estimated_tokens).sum::<u64>();
                let line =
                    Id::of(self.uuid.or(self.timestamp).spelling()).and(tokens.to_le_bytes());
                (usage.lacking(Shortfall::Placeholder), Some((line, tokens)))
            }
            _ => (usage, None),
        }
    }
}

impl Block<'_> {
    /// `docs/costs.md` says how these figures were measured, and how far they are off.
    fn estimated_tokens(&self) -> u64 {
        const BYTES_PER_TEN_TOKENS: usize = 32;
        const TOKENS_PER_CALL: usize = 55;
        /// Thinking may be hidden or summed up, but its signature holds all of it.
        const SIGNATURE_BYTES_PER_TOKEN: usize = 4;
        let [text, thinking, signature] =
            [self.text, self.thinking, self.signature].map(|text| text.spelling().len());
        let tokens = |bytes: usize| 10 * bytes / BYTES_PER_TEN_TOKENS;
        let of_call = if self.input.is_given() { TOKENS_PER_CALL } else { 0 };
        let of_thinking = tokens(thinking).max(signature / SIGNATURE_BYTES_PER_TOKEN);
        (tokens(text + compacted(self.input.0).len()) + of_call + of_thinking) as u64
    }
}
