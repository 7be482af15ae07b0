//! Finds the turns that sent again what the turn before them had left in the provider's cache.

use foldhash::HashMap;

use super::run::{Run, Speakers};
use crate::read::ledger::rows::{BreakReason, Fate, Turn, TurnKind};
use crate::table::Usage;

/// A smaller loss is no break.
const MIN_LOST_TOKENS: u64 = 5000;
const SHORT_LIFE_MS: u64 = 5 * 60 * 1000;
const LONG_LIFE_MS: u64 = 60 * 60 * 1000;

/// What a dialogue's next turn is held against.
#[derive(Clone, Copy)]
struct Latest {
    usage: Usage,
    model: u64,
    at_ms: Option<u64>,
    /// Whether the latest write to the cache was for an hour.
    lives_long: bool,
}

pub fn find(run: &mut Run<'_>) {
    if run.turns.iter().filter(|&&at| run.turn(at).kind == TurnKind::InDialogue).count() < 2 {
        return;
    }
    let (speakers, mut latest) =
        (Speakers::of(run.pieces), HashMap::<u64, Option<Latest>>::default());
    for &at in &run.turns {
        let speaker = speakers.at::<Turn>(at, run.pieces);
        let turn: &mut Turn = at.get_mut(run.pieces);
        if turn.kind != TurnKind::InDialogue {
            continue;
        }
        let (latest, usage) = (latest.entry(speaker.dialogue).or_default(), turn.usage);
        let before = latest.filter(|_| !turn.follows_compaction);
        if usage.input_tokens == 0 {
            *latest = before;
            continue;
        }
        let lives_long = match usage.cache_write_tokens {
            0 => before.is_some_and(|before| before.lives_long),
            _ => usage.hour_write_tokens > 0,
        };
        let now = *latest.insert(Latest {
            usage,
            model: speaker.model,
            at_ms: turn.head.at_ms.get(),
            lives_long,
        });
        turn.cache_break = before.filter(|_| turn.head.fate == Fate::Counts).and_then(|before| {
            let reason = if turn.miss_reason.is_some() {
                BreakReason::Stated
            } else {
                likely_reason(before, now)
            };
            Some((reason, lost_tokens(before.usage, usage)?))
        });
    }
}

fn lost_tokens(before: Usage, now: Usage) -> Option<u64> {
    let had_cache = before.cache_read_tokens > 0 || before.cache_write_tokens > 0;
    let kept_its_size = 5 * now.input_tokens >= 4 * before.input_tokens;
    let read_little = 2 * now.cache_read_tokens < before.input_tokens;
    let lost = before.input_tokens.min(now.input_tokens).saturating_sub(now.cache_read_tokens);
    (had_cache && kept_its_size && read_little && lost >= MIN_LOST_TOKENS).then_some(lost)
}

fn likely_reason(before: Latest, now: Latest) -> BreakReason {
    let pause_ms = now.at_ms.zip(before.at_ms).map_or(0, |(now, then)| now.saturating_sub(then));
    if before.model != 0 && now.model != 0 && before.model != now.model {
        BreakReason::ModelChanged
    } else if pause_ms > if before.lives_long { LONG_LIFE_MS } else { SHORT_LIFE_MS } {
        BreakReason::Pause
    } else {
        BreakReason::Unknown
    }
}
