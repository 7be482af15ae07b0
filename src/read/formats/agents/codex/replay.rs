//! A fork opens with its parent's history, mostly under new timestamps. None of that is its own work.

use super::records::{Fact, Fork, Kind};
use crate::read::formats::pairing::id::Id;
use crate::read::ledger;

#[derive(Default)]
pub enum Replay {
    #[default]
    Over,
    /// Nothing has shown yet whether a subagent opens with a replay.
    Possible { header_ms: Option<u64> },
    Going {
        /// Where the fork's own records begin, if its header says so.
        own_ordinal: Option<u64>,
        /// The latest time so far, from the header's on.
        latest_ms: Option<u64>,
    },
}

impl Replay {
    /// Begins a session whose header was written at `at_ms`.
    pub fn new(fork: Option<Fork>, at_ms: Option<u64>) -> Self {
        match fork {
            Some(Fork::Spawned) => Self::Possible { header_ms: at_ms },
            Some(Fork::Declared { own_ordinal }) => Self::Going { own_ordinal, latest_ms: at_ms },
            None => Self::Over,
        }
    }

    /// Says how far the replay has got. `replayed_to_ms` is the latest time of a fact that it included.
    pub fn extent(
        &self,
        replayed_to_ms: Option<u64>,
        last_total: Option<Id>,
    ) -> Option<ledger::Replay> {
        let (to_ms, goes_on) = match *self {
            Self::Over => (replayed_to_ms?, false),
            Self::Possible { header_ms: latest_ms } | Self::Going { latest_ms, .. } => {
                (latest_ms?, true)
            }
        };
        Some(ledger::Replay { to_ms, last_turn: last_total.map_or(0, Id::short), goes_on })
    }

    /// Whether the next fact of `session` is a replayed one.
    pub fn includes(&mut self, fact: &Fact, session: &str) -> bool {
        if let Self::Possible { header_ms } = *self {
            // What is older than the session itself, by its time or by its id, is its parent's.
            if fact.at_ms.is_some() && fact.at_ms < header_ms {
                return true;
            }
            match &fact.kind {
                Kind::TurnStarted { id } if id.len() == session.len() && **id < *session => {
                    *self = Self::Going { own_ordinal: None, latest_ms: header_ms };
                }
                Kind::TurnStarted { .. } | Kind::Call(_) | Kind::TokenCount { .. } => {
                    *self = Self::Over
                }
                _ => {}
            }
        }
        let Self::Going { own_ordinal, latest_ms } = self else { return false };
        // Ids are UUIDv7, which sort by time.
        let has_ended = match (&fact.kind, own_ordinal.zip(fact.ordinal)) {
            // A later session was appended to this file.
            (Kind::Session { id, .. }, _) if **id > *session => true,
            (_, Some((own_ordinal, ordinal))) => ordinal >= own_ordinal,
            (Kind::TurnStarted { id }, _) if **id > *session => true,
            _ => latest_ms
                .zip(fact.at_ms)
                .is_some_and(|(latest, now)| now >= latest + ledger::Replay::PAUSE_MS),
        };
        *latest_ms = fact.at_ms.max(*latest_ms);
        if has_ended {
            *self = Self::Over;
        }
        !has_ended
    }
}
