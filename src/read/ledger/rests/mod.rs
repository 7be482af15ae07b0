//! Finds the session of each log that names none, from what it has in common with other logs. Names of
//! files play no part. Where nothing shows it, a session is guessed only if no other can be meant. An
//! archive never stores that guess, so that later logs can prove it wrong.
//!
//! Few readings have such a log, so nothing is prepared for this. The shelf is read once more instead.

mod guess;
mod marks;

use foldhash::HashMap;
use guess::Candidate;
use indexmap::IndexMap;
use marks::{Evidence, Mark, extent_of, gap_ms, offered_by, sought_by};

use super::piece::{Piece, RunKind};
use super::seam::{Replay, Seam, joint_extent};
use super::shelf::{Record, Shelf, Stretch};
use super::verdict::{Header, Verdict};
use crate::error::Result;
use crate::scan::spill::Sieve;

/// A mark that more nameless logs have than this, such as the id `call_0`, tells nothing.
const MAX_SEEKERS: usize = 16;

/// For each nameless run that is part of another, that other.
pub type Joined = HashMap<u64, u64>;

/// The evidence, and the time that lies between the two logs. The surest bond is the least.
type Bond = (Evidence, u64);

struct Nameless {
    pieces: Vec<(u64, Record)>,
    agent: Agent,
    extent_ms: Option<[u64; 2]>,
    has_rows: bool,
    /// A call without a time counts as one at 0.
    first_call_ms: Option<u64>,
    /// It is that of the earliest piece.
    seam: Option<Seam>,
    /// The named log that it is most surely part of.
    named: Option<(Bond, Named)>,
}

#[derive(Clone)]
struct Named {
    dialogue: Dialogue,
    header: Header,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Dialogue {
    run: u64,
    agent: u64,
}

/// A family, and whether its log is a stream.
type Agent = (u32, bool);

#[derive(Default)]
struct Search {
    is_for_archive: bool,
    nameless: IndexMap<u64, Nameless, foldhash::fast::RandomState>,
    /// The indexes of the nameless runs that seek each mark of a family.
    seekers: HashMap<(u32, Mark), Vec<usize>>,
    between_nameless: HashMap<[usize; 2], Bond>,
    candidates: HashMap<Agent, Vec<Candidate>>,
    /// For each fork, a time shortly before its replay.
    forks_ms: HashMap<Dialogue, u64>,
}

/// Enters each nameless piece among `runs`, under the run that it is found to be part of. Returns too how
/// many logs that was a guess for.
pub fn decide(
    nameless: &[(u64, Record)],
    shelf: &Shelf,
    stretches: &[Stretch],
    is_for_archive: bool,
    runs: &mut Sieve,
) -> Result<(Joined, u64)> {
    let (mut search, mut pieces) = (Search { is_for_archive, ..Search::default() }, Vec::new());
    for &(serial, record) in nameless {
        shelf.take(&Stretch::of_one(serial, record), |_| true, &mut pieces)?;
        pieces.drain(..).for_each(|piece| search.seek_for(&piece, record));
    }
    for stretch in stretches.iter().filter(|_| !nameless.is_empty()) {
        shelf.take(stretch, |_| true, &mut pieces)?;
        pieces.drain(..).for_each(|piece| search.look_at(&piece));
    }
    search.forget_later_forks();
    if !is_for_archive {
        search.fall_back_on_only_candidates();
    }

    let (mut joined, (leaders, guesses)) = (Joined::default(), search.leaders());
    for ((&own_run, log), leader) in search.nameless.iter().zip(leaders) {
        let (&of_leader, leader) = search.nameless.get_index(leader).expect("it is one of them");
        let named = leader.named.as_ref().map(|(_, named)| named);
        let run = named.map_or(of_leader, |named| named.dialogue.run);
        joined.extend((run != own_run).then_some((own_run, run)));
        for &(serial, record) in &log.pieces {
            runs.push_value([run, serial, 0], &record)?;
            if run != own_run {
                Verdict::Rest(serial, named.map(|named| named.header.clone())).send(run, runs)?;
            }
        }
    }
    Ok((joined, guesses))
}

impl Search {
    fn seek_for(&mut self, piece: &Piece, record: Record) {
        let entry = self.nameless.entry(piece.run);
        let index = entry.index();
        let log = entry.or_insert_with(|| Nameless {
            pieces: Vec::new(),
            agent: (piece.family, piece.medium.is_stream()),
            extent_ms: None,
            has_rows: false,
            first_call_ms: None,
            seam: None,
            named: None,
        });
        log.pieces.push((piece.serial, record));
        let extent_ms = extent_of(piece);
        if log.seam.is_none() || extent_ms.zip(log.extent_ms).is_some_and(|(own, rest)| own < rest)
        {
            log.seam = piece.seam.as_deref().copied().or(log.seam);
        }
        log.extent_ms = joint_extent(log.extent_ms, extent_ms);
        log.has_rows |= !piece.is_empty();
        let first_call_ms = piece.calls.first().map(|call| call.head.at_ms.or_zero());
        log.first_call_ms = log.first_call_ms.into_iter().chain(first_call_ms).min();
        let may_use =
            |&(evidence, hash): &Mark| hash != 0 && (evidence.is_final() || !self.is_for_archive);
        for mark in sought_by(piece).into_iter().filter(may_use) {
            let seekers = self.seekers.entry((piece.family, mark)).or_default();
            if seekers.last() != Some(&index) {
                seekers.push(index);
            }
        }
    }

    fn look_at(&mut self, piece: &Piece) {
        match piece.kind {
            RunKind::Session => self.add_candidate(piece),
            RunKind::Nameless => {}
            _ => return,
        }
        if let Some(replay) = piece.seam.as_ref().and_then(|seam| seam.replay) {
            let before_ms = replay.to_ms.saturating_sub(Replay::PAUSE_MS);
            let known = self.forks_ms.entry(dialogue_of(piece)).or_insert(before_ms);
            *known = before_ms.min(*known);
        }
        let (own_index, extent_ms) = (self.nameless.get_index_of(&piece.run), extent_of(piece));
        for mark @ (evidence, _) in offered_by(piece) {
            let seekers = self.seekers.get(&(piece.family, mark));
            for &seeker in seekers.filter(|it| it.len() <= MAX_SEEKERS).into_iter().flatten() {
                let log = &mut self.nameless[seeker];
                if !evidence.holds(extent_ms, log.extent_ms) {
                    continue;
                }
                let bond = (evidence, gap_ms(log.extent_ms, extent_ms));
                if let Some(own_index) = own_index {
                    let known = self.between_nameless.entry([seeker, own_index]).or_insert(bond);
                    *known = bond.min(*known);
                } else if log
                    .named
                    .as_ref()
                    .is_none_or(|(known, named)| (bond, piece.run) < (*known, named.dialogue.run))
                {
                    log.named = Some((bond, Named::of(piece)));
                }
            }
        }
    }

    /// Returns when the session that a nameless run is bound to was forked, or 0. A fork repeats its parent's
    /// totals, so only this shows that an earlier rest is not its own.
    fn forked_ms(&self, index: usize) -> u64 {
        let named = self.nameless[index].named.as_ref();
        named.and_then(|(_, it)| self.forks_ms.get(&it.dialogue)).copied().unwrap_or(0)
    }

    fn forget_later_forks(&mut self) {
        for index in 0..self.nameless.len() {
            if self.nameless[index].ended_ms() < self.forked_ms(index) {
                self.nameless[index].named = None;
            }
        }
    }

    /// Joins the logs, the surest first, but never so that one would be of two sessions. Returns for each
    /// nameless run the one that leads its group. If the group has a session, that is the leader's.
    /// Returns too how many logs with rows were joined by a guess.
    fn leaders(&self) -> (Vec<usize>, u64) {
        let to_named = self.nameless.values().enumerate();
        let to_named =
            to_named.filter_map(|(index, log)| Some((log.named.as_ref()?.0, index, None)));
        let between =
            self.between_nameless.iter().map(|(&[one, other], &bond)| (bond, one, Some(other)));
        let mut bonds: Vec<_> = to_named.chain(between).collect();
        bonds.sort_unstable();

        let mut leaders = Vec::from_iter(0..self.nameless.len());
        let mut is_named = vec![false; leaders.len()];
        let mut has_rows = Vec::from_iter(self.nameless.values().map(|log| log.has_rows));
        // A fork has a folder of its own, and in it copies of its parent's events.
        let mut has_folder =
            Vec::from_iter(self.nameless.values().map(Nameless::is_known_by_folder));
        let mut first_end_ms = Vec::from_iter(self.nameless.values().map(Nameless::ended_ms));
        let mut guesses = 0;
        for ((evidence, _), one, other) in bonds {
            let leader = leader_of(one, &mut leaders);
            let other = other.map(|other| leader_of(other, &mut leaders));
            let joint_end_ms = first_end_ms[leader].min(first_end_ms[other.unwrap_or(leader)]);
            let with_name = match other {
                Some(other) => [leader, other].into_iter().find(|&index| is_named[index]),
                None => Some(one),
            };
            if with_name.is_some_and(|index| joint_end_ms < self.forked_ms(index)) {
                continue;
            }
            match other {
                Some(other) if other == leader || has_folder[leader] && has_folder[other] => {
                    continue;
                }
                None if !is_named[leader] => {
                    (leaders[leader], leaders[one], is_named[one]) = (one, one, true);
                }
                Some(other) if !is_named[leader] => leaders[leader] = other,
                Some(other) if !is_named[other] => leaders[other] = leader,
                _ => continue,
            }
            guesses += u64::from(evidence.is_guess() && has_rows[leader]);
            let joint_leader = leader_of(one, &mut leaders);
            first_end_ms[joint_leader] = joint_end_ms;
            for flags in [&mut has_rows, &mut has_folder] {
                flags[joint_leader] |= flags[leader] || other.is_some_and(|other| flags[other]);
            }
        }
        ((0..leaders.len()).map(|index| leader_of(index, &mut leaders)).collect(), guesses)
    }
}

impl Nameless {
    fn ended_ms(&self) -> u64 {
        self.extent_ms.map_or(u64::MAX, |[_, last_ms]| last_ms)
    }

    fn is_rest(&self) -> bool {
        self.seam.is_none_or(|seam| seam.is_rest)
    }

    fn is_conversation(&self) -> bool {
        self.seam.is_some_and(|seam| seam.bounds.is_some())
    }

    fn is_known_by_folder(&self) -> bool {
        self.is_conversation() && !self.is_rest()
    }
}

impl Named {
    fn of(piece: &Piece) -> Self {
        let header = Header { scope: piece.own_scope().to_owned(), has_text: piece.has_text };
        Self { dialogue: dialogue_of(piece), header }
    }
}

fn dialogue_of(piece: &Piece) -> Dialogue {
    Dialogue { run: piece.run, agent: piece.own_dialogue() }
}

fn leader_of(mut index: usize, leaders: &mut [usize]) -> usize {
    while leaders[index] != index {
        leaders[index] = leaders[leaders[index]];
        index = leaders[index];
    }
    index
}
