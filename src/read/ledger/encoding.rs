//! How calls and turns are encoded for the ledger. Each field takes time even where it is 0, so the fields that
//! most rows leave alone are one `Option`.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::rows::{Call, Turn};
use crate::scan::spill::records::Hash;

fn unless_default<T: Default + PartialEq>(fields: T) -> Option<T> {
    (fields != T::default()).then_some(fields)
}

impl Serialize for Call {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let ids = (&self.head, self.likeness, Hash(self.turn), Hash(self.repeat));
        let names = (self.tool, self.tool_hash, self.subtool, self.argument);
        let failure = unless_default((self.error, self.stopped_by));
        let times = unless_default((self.spent_on, self.work_ms, self.waits_ms));
        let ties = unless_default((self.tie, Hash(self.tied_to), self.is_script));
        let finds = unless_default([self.is_found_in_arguments, self.is_found_in_result]);
        let tokens = (self.tokens, self.has_own_tokens, self.carried_tokens, self.carried_mix);
        (
            ids,
            names,
            self.state,
            self.context_bytes,
            failure,
            times,
            ties,
            finds,
            unless_default(tokens),
        )
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Call {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (ids, names, state, context_bytes, failure, times, ties, finds, tokens) =
            Deserialize::deserialize(deserializer)?;
        let (head, likeness, Hash(turn), Hash(repeat)) = ids;
        let (tool, tool_hash, subtool, argument) = names;
        let (error, stopped_by) = Option::unwrap_or_default(failure);
        let (spent_on, work_ms, waits_ms) = Option::unwrap_or_default(times);
        let (tie, Hash(tied_to), is_script) = Option::unwrap_or_default(ties);
        let [is_found_in_arguments, is_found_in_result] =
            Option::<[bool; 2]>::unwrap_or_default(finds);
        let (tokens, has_own_tokens, carried_tokens, carried_mix) =
            Option::unwrap_or_default(tokens);
        Ok(Self {
            head,
            likeness,
            turn,
            state,
            tool,
            tool_hash,
            subtool,
            argument,
            error,
            stopped_by,
            spent_on,
            context_bytes,
            work_ms,
            waits_ms,
            tie,
            tied_to,
            is_script,
            repeat,
            is_found_in_arguments,
            is_found_in_result,
            tokens,
            has_own_tokens,
            carried_tokens,
            carried_mix,
        })
    }
}

impl Serialize for Turn {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let likeness = unless_default(self.likeness);
        let texts = unless_default([self.error, self.miss_reason]);
        let numbers =
            unless_default((self.follows_compaction, self.further_requests, self.lead_ms));
        let settled = unless_default((self.calls, self.heights, self.cache_break));
        (&self.head, self.kind, &self.usage, likeness, texts, numbers, settled, &self.running_total)
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Turn {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (head, kind, usage, likeness, texts, numbers, settled, running_total) =
            Deserialize::deserialize(deserializer)?;
        let likeness = Option::unwrap_or_default(likeness);
        let [error, miss_reason] = Option::<[_; 2]>::unwrap_or_default(texts);
        let (follows_compaction, further_requests, lead_ms) = Option::unwrap_or_default(numbers);
        let (calls, heights, cache_break) = Option::unwrap_or_default(settled);
        Ok(Self {
            head,
            likeness,
            kind,
            follows_compaction,
            further_requests,
            usage,
            lead_ms,
            running_total,
            error,
            miss_reason,
            calls,
            heights,
            cache_break,
        })
    }
}
