//! Finds the turns that sent again what the turn before them had left in the provider's cache.

use foldhash::HashMap;
use smol_str::SmolStr;

use crate::formats::ledger::index::TurnIndex;
use crate::formats::ledger::log::Log;
use crate::formats::ledger::packed::{PackedTurn, TurnKind};
use crate::model::Usage;

/// A smaller loss is no break.
const MIN_LOST_TOKENS: u64 = 5000;
const SHORT_LIFE_MS: u64 = 5 * 60 * 1000;
const LONG_LIFE_MS: u64 = 60 * 60 * 1000;

/// The tokens that each break lost, and its reason.
pub type CacheBreaks = HashMap<TurnIndex, (u64, SmolStr)>;

/// What a dialogue's next turn is held against.
#[derive(Clone, Copy)]
struct Latest {
    turn: TurnIndex,
    /// Whether the latest write to the cache was for an hour.
    lives_long: bool,
}

/// The log's copies must have been marked.
pub fn find(log: &mut Log) -> CacheBreaks {
    let (mut breaks, mut latest) = (CacheBreaks::default(), Vec::<Option<Latest>>::new());
    let mut stated_reasons = std::mem::take(&mut log.cache_miss_reasons);
    for index in log.turns.indexes() {
        let (turn, usage) = (&log.turns[index], log.turns[index].usage());
        let TurnKind::InDialogue { follows_compaction } = turn.kind else { continue };
        let dialogue = log.dialogues.index(&log.scopes, turn.scope);
        latest.resize(latest.len().max(dialogue + 1), None);
        let before = latest[dialogue].filter(|_| !follows_compaction);
        if usage.input_tokens == 0 {
            latest[dialogue] = before;
            continue;
        }
        let lives_long = match usage.cache_write_tokens {
            0 => before.is_some_and(|before| before.lives_long),
            _ => usage.hour_write_tokens > 0,
        };
        latest[dialogue] = Some(Latest { turn: index, lives_long });

        if !turn.is_copy
            && let Some(before) = before
            && let Some(lost_tokens) = lost_tokens(log.turns[before.turn].usage(), usage)
        {
            let reason = stated_reasons
                .remove(&index)
                .unwrap_or_else(|| likely_reason(log, before, turn).into());
            breaks.insert(index, (lost_tokens, reason));
        }
    }
    breaks
}

fn lost_tokens(before: Usage, now: Usage) -> Option<u64> {
    let had_cache = before.cache_read_tokens > 0 || before.cache_write_tokens > 0;
    let kept_its_size = 5 * now.input_tokens >= 4 * before.input_tokens;
    let read_little = 2 * now.cache_read_tokens < before.input_tokens;
    let lost = before.input_tokens.min(now.input_tokens).saturating_sub(now.cache_read_tokens);
    (had_cache && kept_its_size && read_little && lost >= MIN_LOST_TOKENS).then_some(lost)
}

fn likely_reason(log: &Log, before: Latest, turn: &PackedTurn) -> &'static str {
    let earlier = &log.turns[before.turn];
    let models = log.scopes.get(earlier.scope).model.zip(log.scopes.get(turn.scope).model);
    let pause_ms =
        turn.at_ms.get().zip(earlier.at_ms.get()).map_or(0, |(now, then)| now.saturating_sub(then));
    if models.is_some_and(|(old, new)| old != new) {
        "model_changed"
    } else if pause_ms > if before.lives_long { LONG_LIFE_MS } else { SHORT_LIFE_MS } {
        "pause"
    } else {
        "unknown"
    }
}
