//! Where no mark shows the session of a rest, it is taken to be the only one that can be meant.

use super::marks::{Evidence, extent_of, gap_ms, overlap};
use super::{Named, Nameless, Search, dialogue_of};
use crate::read::ledger::piece::{Medium, Piece, part_of};
use crate::read::ledger::rows::{Tie, TurnKind};
use crate::read::ledger::seam::{Bounds, Seam, joint_extent};

/// Among more logs of one agent than this, none is taken for the only one that a rest could be of.
const MAX_CANDIDATES: usize = 8;
/// A first record that names no other may still follow one, across a gap this short.
const UNCHAINED_GAP_MS: u64 = 60_000;

/// A named log that ends its file, or several that are of one dialogue.
pub struct Candidate {
    parts: Vec<usize>,
    reach: Reach,
    /// Whether it is a stream that has stated its total, after which nothing comes.
    has_ended: bool,
    named: Named,
}

/// How far a log has got.
#[derive(Clone, Copy)]
struct Reach {
    extent_ms: Option<[u64; 2]>,
    is_chained: bool,
    last_number: Option<u64>,
}

impl Search {
    pub(super) fn add_candidate(&mut self, piece: &Piece) {
        let Some(seam) = &piece.seam else { return };
        let candidates =
            self.candidates.entry((piece.family, piece.medium.is_stream())).or_default();
        let (dialogue, reach) = (dialogue_of(piece), Reach::of(seam, extent_of(piece)));
        let has_ended = match piece.medium {
            // Its seam has a total only if no further run has begun since.
            Medium::StreamWithOwnIds if piece.calls.iter().any(|it| it.tie == Tie::IsItem) => {
                seam.last != 0
            }
            medium => {
                medium.is_stream() && piece.turns.iter().any(|turn| turn.kind == TurnKind::Total)
            }
        };
        if let Some(known) = candidates.iter_mut().find(|known| known.named.dialogue == dialogue) {
            known.reach = known.reach.with(reach);
            known.has_ended &= has_ended;
            known.parts.push(piece.part());
        } else if candidates.len() <= MAX_CANDIDATES {
            let (parts, named) = (vec![piece.part()], Named::of(piece));
            candidates.push(Candidate { parts, reach, has_ended, named });
        }
    }

    pub(super) fn fall_back_on_only_candidates(&mut self) {
        let is_unsure = |log: &&mut Nameless| {
            log.is_rest() && log.named.as_ref().is_none_or(|((evidence, _), _)| evidence.is_guess())
        };
        for log in self.nameless.values_mut().filter(is_unsure) {
            let all = self.candidates.get(&log.agent).filter(|all| all.len() <= MAX_CANDIDATES);
            let mut earlier =
                all.into_iter().flatten().filter(|candidate| candidate.may_precede(log));
            if let (Some(only), None) = (earlier.next(), earlier.next())
                && only.reach.admits(log)
            {
                log.named = Some(((Evidence::OnlyCandidate, 0), only.named.clone()));
            }
        }
        self.fall_back_on_earliest_conversation();
    }

    /// A conversation need not show its start. If none does, the earliest is taken for the only candidate.
    fn fall_back_on_earliest_conversation(&mut self) {
        let logs = self.nameless.values().enumerate().filter(|(_, log)| log.is_conversation());
        let Some((index, earliest)) = logs.clone().min_by_key(|(_, log)| log.extent_ms) else {
            return;
        };
        if self.candidates.contains_key(&earliest.agent)
            || logs.clone().any(|(_, it)| !it.is_rest())
        {
            return;
        }
        let reach = Reach::of(&earliest.seam.unwrap_or_default(), earliest.extent_ms);
        for (rest, _) in logs.filter(|(_, log)| log.extent_ms.is_some() && reach.admits(log)) {
            self.between_nameless.entry([rest, index]).or_insert((Evidence::OnlyCandidate, 0));
        }
    }
}

impl Candidate {
    /// A session that follows a rest in its own file is no beginning of it.
    fn may_precede(&self, rest: &Nameless) -> bool {
        let is_of_rest =
            |part: &usize| rest.pieces.iter().any(|&(serial, _)| part_of(serial) == *part);
        let times_ms = self.reach.extent_ms.zip(rest.extent_ms);
        !self.has_ended
            && !self.parts.iter().all(is_of_rest)
            && times_ms.is_none_or(|(own, of_rest)| own[0] <= of_rest[0])
    }
}

impl Reach {
    fn of(seam: &Seam, extent_ms: Option<[u64; 2]>) -> Self {
        let last_number = seam.bounds.and_then(|bounds| bounds.numbers).map(|[_, last]| last);
        Self { extent_ms, is_chained: seam.last != 0, last_number }
    }

    fn with(self, other: Self) -> Self {
        Self {
            extent_ms: joint_extent(self.extent_ms, other.extent_ms),
            is_chained: self.is_chained || other.is_chained,
            last_number: self.last_number.max(other.last_number),
        }
    }

    /// Two logs that are both chained should have shown it, if they were one. A stream that is chained names
    /// its session at its end, so one that is still being written must not be taken for a rest.
    fn admits(&self, rest: &Nameless) -> bool {
        let (_, is_stream) = rest.agent;
        let is_near = !is_stream && gap_ms(self.extent_ms, rest.extent_ms) <= UNCHAINED_GAP_MS;
        let Some(seam) = rest.seam else { return false };
        let fits_chain = !(seam.is_chained() && self.is_chained) || seam.previous == 0 && is_near;
        Evidence::OnlyCandidate.holds(self.extent_ms, rest.extent_ms)
            && match seam.bounds {
                None => fits_chain,
                // A call from within the other's time would have been among its rows.
                Some(_) if gap_ms(self.extent_ms, rest.extent_ms) == 0 => {
                    !overlap(self.extent_ms, rest.first_call_ms.map(|at_ms| [at_ms; 2]))
                }
                Some(Bounds { numbers: Some([first, _]), .. }) => Some(first) >= self.last_number,
                Some(_) => fits_chain,
            }
    }
}
