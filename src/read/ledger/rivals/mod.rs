//! Chooses among attempts, and among our own events, that open alike and so may be one.
//!
//! - An attempt whose id is unique counts once, in its most complete state.
//! - An attempt that another one goes on from is an earlier state of that one. Within one file that
//!   other must come later, unless the row says that it is a step.
//! - Equal ones of one source all count. Those of different sources are paired off, so that there
//!   are as many as the source with the most has.

mod heirs;
mod pairs;

use std::cmp::Reverse;

use heirs::heirs;
use serde::{Deserialize, Serialize};

use super::identity::Identity;
use super::layout::Layout;
use super::outline::Outline;
use super::piece::{Piece, RunKind, Source, part_of};
use super::rests::Joined;
use super::verdict::{Legacy, Verdict};
use crate::error::Result;
use crate::scan::spill::Sieve;
use crate::scan::spill::records::{Records, decode};

#[derive(Serialize, Deserialize)]
pub struct Rival {
    known_by: KnownBy,
    /// Under its prelude, an attempt may stand for others, but none stands for it.
    is_past_opening: bool,
    is_frozen: bool,
    has_text: bool,
    /// For one of our own events, the position and the hash of each label and own field that it has.
    fields: Vec<(usize, u64)>,
    legacy: Legacy,
    #[serde(skip)]
    serial: u64,
    #[serde(skip)]
    run: u64,
    #[serde(skip)]
    file: u32,
}

#[derive(Serialize, Deserialize)]
enum KnownBy {
    Identity(Identity),
    /// An attempt that has an identity gives its outline too, for those that have nothing else.
    Outline {
        outline: Outline,
        has_identity: bool,
    },
}

impl Rival {
    /// Yields the piece as a rival under each opening that it has.
    pub fn all_of(
        piece: &Piece,
        layout: &Layout,
        has_archives: bool,
    ) -> impl Iterator<Item = (u64, Self)> {
        let identity = piece.identity.as_deref();
        let under = |opening, it: &Identity| (opening, KnownBy::Identity(it.clone()));
        let by_identity = identity.map(|it| under(it.opening, it));
        let by_prelude = identity.filter(|it| it.prelude != 0).map(|it| under(it.prelude, it));
        let by_outline = (has_archives && piece.kind != RunKind::Events).then(|| {
            let outline = Outline::of(piece, layout);
            let has_identity = identity.is_some() || piece.kind != RunKind::Attempt;
            (outline.opening, KnownBy::Outline { outline, has_identity })
        });
        let rival = move |(opening, known_by)| {
            let is_given = has_archives && layout.has_own_keys();
            let stored = piece.heads().filter(|_| piece.source == Source::OUTPUT);
            let legacy = Legacy {
                source: piece.source,
                scope: piece.scopes.first().filter(|_| is_given).cloned().unwrap_or_default(),
                stored_keys: stored.map(|head| head.key).collect(),
            };
            let rival = Self {
                known_by,
                is_past_opening: identity.is_some_and(|it| it.prelude == opening),
                is_frozen: piece.is_frozen,
                has_text: piece.has_text,
                fields: match piece.scopes.first() {
                    Some(scope) if piece.kind == RunKind::Events => {
                        layout.hashes_of_own(scope).collect()
                    }
                    _ => Vec::new(),
                },
                legacy,
                serial: 0,
                run: 0,
                file: 0,
            };
            (opening, rival)
        };
        [by_identity, by_prelude, by_outline].into_iter().flatten().map(rival)
    }

    fn identity(&self) -> Option<&Identity> {
        match &self.known_by {
            KnownBy::Identity(identity) => Some(identity),
            KnownBy::Outline { .. } => None,
        }
    }

    /// Of two copies, the greater is the one to keep.
    fn worth(&self) -> impl Ord + use<> {
        let known = match &self.known_by {
            KnownBy::Identity(it) => {
                (it.steps, [it.content, it.outcome, it.trial].map(|it| it != 0))
            }
            KnownBy::Outline { outline, has_identity } => {
                (outline.calls, [*has_identity, outline.task != 0, outline.reward != 0])
            }
        };
        (
            known,
            !self.is_frozen,
            self.has_text,
            self.legacy.source,
            self.fields.len(),
            Reverse(self.serial),
        )
    }
}

/// Tells each piece that another stands for, and that other what it takes over. `files` has the
/// number of each part's file.
pub fn decide(rivals: Sieve, files: &[u32], joined: &Joined, runs: &mut Sieve) -> Result<()> {
    let (mut sorted, mut group) = (rivals.sift()?, Records::default());
    while sorted.take_group(1, &mut group)? {
        if group.has_several() {
            let rival = |([_, serial, run], bytes): ([u64; 3], &[u8])| {
                let run = joined.get(&run).copied().unwrap_or(run);
                Ok(Rival { serial, run, file: files[part_of(serial)], ..decode(bytes)? })
            };
            let mut rivals: Vec<Rival> = group.iter().map(rival).collect::<Result<_>>()?;
            rivals.sort_by_key(|rival| Reverse(rival.worth()));
            for (rival, heir) in rivals.iter().zip(heirs(&rivals)) {
                let Some(heir) = heir.map(|heir| &rivals[heir]) else { continue };
                Verdict::Replaced(rival.serial).send(rival.run, runs)?;
                if rival.legacy.source != heir.legacy.source {
                    Verdict::Heir(heir.serial, rival.legacy.clone()).send(heir.run, runs)?;
                }
            }
        }
        group.clear();
    }
    Ok(())
}
