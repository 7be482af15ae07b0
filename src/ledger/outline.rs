//! As much of an identity as follows from rows alone, and so from an archive of any version.

use serde::{Deserialize, Serialize};

use super::hashes::{mix, name_hash};
use super::identity::Identity;
use super::layout::{Layout, part_at};
use super::piece::Piece;
use super::rows::{Call, State};
use crate::model::{Reward, Usage};

impl Identity {
    /// The opening is made only of what every archive has of an event. `content` is all that it says.
    pub fn of_event(piece: &Piece, call: &Call, content: u64) -> Self {
        let session = piece.scope(&call.head).session.map_or(0, |name| piece.hash_of(name));
        let opening = mix([
            call.tool_hash.into(),
            call.head.at_ms.or_zero(),
            call.head.duration_ms.or_zero(),
            call.state as u64,
            call.tokens[0],
            call.tokens[1],
            session,
        ]);
        Self { opening, content, ..Self::default() }
    }
}

/// An archive of version 1 knows no more of an attempt than this.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Outline {
    pub opening: u64,
    pub task: u64,
    pub reward: u64,
}

impl Outline {
    /// An attempt with times goes by its first, which stays as it grows. Any other goes by all that it did.
    pub fn of(piece: &Piece, layout: &Layout) -> Self {
        let part = |position: Option<usize>| {
            let mut parts = piece.scopes.iter().filter_map(|scope| Some(part_at(scope, position?)));
            parts.find(|part| !part.is_empty())
        };
        let calls = || piece.calls.iter().filter(|call| call.is_answered());
        let turns = || piece.turns.iter().filter(|turn| turn.usage != Usage::default());
        let heads = piece.calls.iter().map(|call| &call.head).chain(turns().map(|turn| &turn.head));
        let first_ms = heads.filter_map(|head| head.at_ms.get()).min();
        let of_call = |hash, call: &Call| {
            let has_failed = call.state == State::Failed;
            mix([hash, call.tool_hash.into(), call.context_bytes.or_zero(), has_failed.into()])
        };
        let content = || {
            turns().fold(calls().fold(0, of_call), |hash, turn| {
                mix([hash, turn.usage.input_tokens, turn.usage.output_tokens])
            })
        };
        Self {
            opening: name_hash("outline")
                ^ mix([piece.family.into(), first_ms.unwrap_or_else(content)]),
            task: part(layout.position("task")).map_or(0, |task| piece.hash_of(task)),
            reward: (part(Some(Layout::OUTCOME)).and_then(Reward::of))
                .map_or(0, |reward| mix([reward.billionths() as u64])),
        }
    }
}
