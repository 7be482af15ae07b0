//! Settles one run: merges its pieces, and works out all that depends on the whole of it.
//!
//! | Step | What it decides |
//! |---|---|
//! | [`twins`] | What a frozen row's log still says of it |
//! | [`carry_over`] | What a session's earlier files say of its later ones |
//! | [`overlaps`] | Which rows of a rest are in another file too, under other keys |
//! | [`merge`] | Which copy of each row stays, and the order of the rows |
//! | [`replies`] | Which call a result in another file answers |
//! | [`inferred`] | Which turns without counts give way to counts, or are parts of others |
//! | [`ties`] | A call's turn, script or task, where that is in another file |
//! | [`spans`], [`requests`] | Which spans repeat others, and what they take from those above them |
//! | [`streams`] | What a stream adds to its transcript |
//! | [`totals`] | What a running total adds to the turns, and which of them it covers |
//! | [`audit`] | Each turn's share of a stated cost, and whether the stated totals are ours |
//! | [`shares`] | Each call's share of its turn's tokens |
//! | [`prompts`] | The number of the prompt that each row follows |
//! | [`layers`], [`cache_breaks`] | What each turn's input was made of |

mod audit;
mod cache_breaks;
mod carry_over;
mod inferred;
mod layers;
mod merge;
mod missing_spans;
mod overlaps;
mod prompts;
mod replies;
mod requests;
mod run;
mod shares;
mod spans;
mod streams;
mod ties;
mod totals;
mod twins;

use std::sync::Arc;

use audit::Audit;
use foldhash::HashSet;
use run::Run;

use super::part::ROW_BYTES;
use super::piece::{Piece, RunKind, Source, part_of};
use super::rows::{Fate, Head, State, Turn};
use super::shelf::{Shelf, Stretch};
use super::totals::StreamTotals;
use super::verdict::Verdict;
use crate::error::Result;
use crate::scan::spill::records::{Records, SortKey, decode};
use crate::table::{Disagreements, Steps, Usage};

/// A piece without calls that lies more than this many parts from the calls of its run is moved to them.
/// The fold keeps a run open from its first page to its last, and some Collectors write every root to
/// one file.
const NEAR_PARTS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Pages have only the rows that count.
    Answer,
    /// Pages keep all that was observed.
    Archive,
    /// Likewise, but a filter will drop some rows, so the others are frozen.
    FilteredArchive,
}

impl Purpose {
    pub fn is_archive(self) -> bool {
        self != Self::Answer
    }
}

/// What settling has found beside the rows.
#[derive(Default)]
pub struct Tally {
    /// The further copies of a call in the logs. What an archive has too is no news.
    pub duplicate_calls: u64,
    pub unanswered_calls: u64,
    pub unmatched_results: u64,
    /// The input tokens of streams' totals that are taken to be another session's.
    pub inherited_tokens: u64,
    /// The logs that name no session: those that are runs by themselves, and those whose session is a guess.
    pub nameless_logs: u64,
    pub guessed_logs: u64,
    pub disagreements: Disagreements,
}

impl Tally {
    pub fn merge(&mut self, other: Self) {
        self.duplicate_calls += other.duplicate_calls;
        self.unanswered_calls += other.unanswered_calls;
        self.unmatched_results += other.unmatched_results;
        self.nameless_logs += other.nameless_logs;
        self.guessed_logs += other.guessed_logs;
        self.disagreements.merge(other.disagreements);
        self.inherited_tokens = self.inherited_tokens.saturating_add(other.inherited_tokens);
    }
}

pub struct Settler {
    pub shelf: Arc<Shelf>,
    purpose: Purpose,
    stream_totals: StreamTotals,
}

#[derive(Default)]
pub struct Settled {
    /// Each has its [`place_key`]. A piece that is gone from its own part leaves a record without bytes.
    pub pieces: Records,
    pub tally: Tally,
}

impl Settler {
    pub fn new(shelf: Arc<Shelf>, purpose: Purpose, stream_totals: StreamTotals) -> Self {
        Self { shelf, purpose, stream_totals }
    }

    /// `records` are those of some whole runs. Each is a verdict, or says where a piece is.
    pub fn settle_all(&self, records: &Records) -> Result<Settled> {
        let (mut settled, mut records) = (Settled::default(), records.iter().peekable());
        while let Some(&([run, ..], _)) = records.peek() {
            let (mut pieces, mut copies) = (Vec::new(), HashSet::default());
            while let Some(([_, serial, _], bytes)) = records.next_if(|(key, _)| key[0] == run) {
                if serial == Verdict::SERIAL {
                    self.obey(decode(bytes)?, run, &mut pieces, &mut copies, &mut settled.tally);
                } else {
                    let stretch = Stretch::of_one(serial, decode(bytes)?);
                    self.shelf.take(&stretch, |_| true, &mut pieces)?;
                }
            }
            // An archive that was edited may have a session without a name, whose verdicts go astray.
            if !pieces.is_empty() {
                self.settle(&mut pieces, &copies, &mut settled.tally);
                self.pass_on(&mut pieces, &mut settled.pieces);
            }
        }
        Ok(settled)
    }

    /// Settles a piece that is all there is of its run, and returns whether anything is left of it.
    pub fn settle_alone(&self, piece: &mut Piece, tally: &mut Tally) -> bool {
        self.settle(std::slice::from_mut(piece), &HashSet::default(), tally);
        self.trim(piece);
        drop_needless_seams(std::slice::from_mut(piece));
        self.name_run(piece, 0);
        piece.ends_run = piece.kind != RunKind::Events;
        piece.says_anything()
    }

    fn obey(
        &self,
        verdict: Verdict,
        run: u64,
        pieces: &mut [Piece],
        copies: &mut HashSet<u64>,
        tally: &mut Tally,
    ) {
        let with_serial = |serial| move |piece: &&mut Piece| piece.serial == serial;
        match verdict {
            Verdict::Copy(key) => {
                copies.insert(key);
            }
            Verdict::Logged => streams::drop_log_events(pieces, tally),
            Verdict::Replaced(serial) => {
                let Some(piece) = pieces.iter_mut().find(with_serial(serial)) else { return };
                if piece.source == Source::LIVE {
                    tally.duplicate_calls += piece.calls.len() as u64;
                }
                *piece = Piece { run: piece.run, kind: piece.kind, serial, ..Piece::default() };
            }
            Verdict::Rest(serial, header) => {
                let Some(piece) = pieces.iter_mut().find(with_serial(serial)) else { return };
                carry_over::run(piece, run);
                if let Some(header) = header {
                    carry_over::header(piece, header);
                }
            }
            Verdict::Heir(serial, legacy) => {
                let Some(piece) = pieces.iter_mut().find(with_serial(serial)) else { return };
                for scope in &mut piece.scopes {
                    *scope = self.shelf.layout.inherit(
                        scope,
                        &legacy.scope,
                        legacy.source < piece.source,
                    );
                }
                let stored: HashSet<u64> = legacy.stored_keys.into_iter().collect();
                for head in piece.heads_mut() {
                    head.is_stored |= stored.contains(&head.key);
                }
            }
        }
    }

    /// `copies` are the keys of the rows that count in other runs.
    fn settle(&self, pieces: &mut [Piece], copies: &HashSet<u64>, tally: &mut Tally) {
        if pieces[0].kind == RunKind::Events {
            return;
        }
        twins::liken(pieces, &self.shelf);
        // Each file of a trial numbers its rows anew.
        let are_merged = |left: &Piece, right: &Piece| {
            left.family == right.family && left.kind != RunKind::Attempt
        };
        pieces.sort_by_key(|piece| piece.family);
        let mut audit = Audit::new(self.shelf.wanted.turns);
        let is_derived = self.purpose != Purpose::Archive && pieces.iter().any(|it| !it.is_frozen);
        for pieces in pieces.chunk_by_mut(are_merged) {
            let mut run = Run::new(pieces, &self.shelf);
            carry_over::between_pieces(&mut run, tally);
            inferred::give_way(&mut run);
            overlaps::find(&mut run);
            merge::merge(&mut run, copies, tally);
            replies::pair(&mut run, tally);
            // The files that decide this may yet be added to an archive.
            if self.purpose != Purpose::Archive {
                inferred::join(&mut run);
            }
            ties::follow(&mut run, self.purpose);
            if run.pieces[0].kind == RunKind::Trace {
                spans::settle(&mut run, copies, tally);
            }
            streams::give_way(&mut run, tally);
            if run.pieces.iter().any(|piece| !piece.is_frozen) {
                self.derive(&mut run, &mut audit, tally);
            }
            if run.pieces[0].kind == RunKind::Trace && self.shelf.wanted.steps >= Steps::Brief {
                missing_spans::add(&mut run);
            }
        }
        if is_derived {
            totals::square_with_whole_run(pieces, &mut audit);
            audit.finish(&self.shelf.file_of(pieces[0].part()).0.name, &mut tally.disagreements);
        }
        let counted =
            pieces.iter().flat_map(Piece::timed_heads).filter(|head| head.fate == Fate::Counts);
        let run_start_ms = counted.filter_map(|head| head.at_ms.get()).min();
        let has_input = pieces.iter().any(|piece| piece.source != Source::OUTPUT);
        for piece in pieces {
            let open = piece.calls.iter().filter(|call| call.state == State::Open);
            tally.unanswered_calls +=
                open.filter(|call| call.head.fate == Fate::Counts).count() as u64;
            let is_apart = piece.kind == RunKind::Nameless
                && !piece.has_header()
                && !self.purpose.is_archive()
                && self.shelf.files.len() > 1;
            tally.nameless_logs +=
                u64::from(is_apart && piece.heads().any(|head| head.fate == Fate::Counts));
            piece.run_start_ms = run_start_ms;
            piece.is_frozen |= has_input && self.purpose == Purpose::FilteredArchive;
        }
    }

    fn derive(&self, run: &mut Run<'_>, audit: &mut Audit, tally: &mut Tally) {
        // Its figures are about to be worked out with rows that it lacks, and hold only together with those.
        for piece in run.pieces.iter_mut() {
            piece.is_frozen &= self.purpose == Purpose::FilteredArchive;
        }
        if self.purpose == Purpose::Archive {
            return;
        }
        ties::forget_unseen_turns(run);
        drop_mere_notes(run);
        prompts::number(run);
        carry_over::kinds_of_subagents(run);
        carry_over::services(run);
        if run.turns.is_empty() {
            return;
        }
        if run.pieces[0].kind == RunKind::Trace {
            requests::derive(run);
        }
        // Most chats have only turns without usage, which leave nothing to work out but each one's calls.
        let is_bare = |turn: &Turn| {
            turn.usage == Usage::unstated() && turn.running_total.is_none() && !turn.error.is_some()
        };
        if run.pieces.iter().flat_map(|piece| &piece.turns).all(is_bare) {
            if self.shelf.wanted.single_turns {
                shares::share(run);
            }
            return;
        }
        audit.check_turns(run.pieces);
        totals::square(run, &self.stream_totals, audit, tally);
        let turn_of_call = shares::share(run);
        if self.shelf.wanted.hints {
            layers::stack(run, &turn_of_call);
        }
        if self.shelf.wanted.turns {
            cache_breaks::find(run);
        }
    }

    /// Drops what no page needs.
    fn trim(&self, piece: &mut Piece) {
        let stays = |head: &Head| match head.fate {
            Fate::Counts => true,
            Fate::Copy => self.purpose.is_archive(),
            Fate::Merged => false,
        };
        piece.calls.retain(|call| stays(&call.head));
        piece.turns.retain(|turn| stays(&turn.head));
        piece.notes.retain(|note| stays(&note.head));
        piece.replies.retain(|reply| stays(&reply.head) && self.purpose.is_archive());
        if !self.purpose.is_archive() {
            (piece.links, piece.aliases, piece.session, piece.seam) = Default::default();
            piece.identity.take_if(|identity| !identity.is_unique);
        }
    }

    /// The run of a trial without an id is a hash of its folder's path, which an archive must not hold.
    fn name_run(&self, piece: &mut Piece, in_archive: u64) {
        if self.purpose.is_archive()
            && !piece.identity.as_ref().is_some_and(|it| it.is_of_unique_trial(piece.run))
            && matches!(piece.kind, RunKind::Attempt | RunKind::Events)
        {
            piece.run = in_archive;
        }
    }

    fn pass_on(&self, pieces: &mut [Piece], settled: &mut Records) {
        pieces.iter_mut().for_each(|piece| self.trim(piece));
        drop_needless_seams(pieces);
        let part_with_calls =
            pieces.iter().filter(|piece| !piece.calls.is_empty()).map(Piece::part).min();
        let key_of = |piece: &Piece| {
            let is_far = |&part: &usize| self.shelf.are_far_apart([part, piece.part()], NEAR_PARTS);
            let may_move = piece.calls.is_empty()
                && piece.kind == RunKind::Trace
                && !self.purpose.is_archive();
            let host = part_with_calls.filter(|part| may_move && is_far(part));
            place_key(&self.shelf, host.unwrap_or(piece.part()), piece.serial)
        };
        let left = || pieces.iter().filter(|piece| piece.says_anything());
        let last = left().map(key_of).max();
        let run_in_archive = left().nth(1).map_or(0, |piece| piece.serial);
        settled.reserve(left().map(|piece| (piece.len() + 2) * ROW_BYTES).sum());
        for piece in pieces {
            let (key, own_key) =
                (key_of(piece), place_key(&self.shelf, piece.part(), piece.serial));
            if !piece.says_anything() || key != own_key {
                settled.push(own_key, &[]);
            }
            if piece.says_anything() {
                self.name_run(piece, run_in_archive);
                piece.ends_run = Some(key) == last && piece.kind != RunKind::Events;
                settled.push_value(key, piece);
            }
        }
    }
}

/// Notes that belong to no session, call or turn make no run. An archive keeps them, since their session may
/// yet come.
fn drop_mere_notes(run: &mut Run<'_>) {
    if run.pieces[0].kind == RunKind::Nameless && run.calls.is_empty() && run.turns.is_empty() {
        run.pieces.iter_mut().for_each(|piece| piece.notes.clear());
        run.notes.clear();
    }
}

/// An archive keeps a file without rows for its header or its chain, which a later file may need. One that
/// begins as another does adds nothing, and would otherwise be kept once for each time that its log has grown.
fn drop_needless_seams(pieces: &mut [Piece]) {
    let beginning = |piece: &Piece| {
        let seam = piece.seam.as_deref().filter(|seam| seam.bounds.is_none())?;
        let is_of_use = !seam.is_rest || seam.is_chained();
        is_of_use.then(|| (seam.is_rest, seam.previous, piece.medium, piece.own_dialogue()))
    };
    if !pieces.iter().any(|piece| piece.is_empty() && piece.seam.is_some()) {
        return;
    }
    let with_rows = pieces.iter().filter(|piece| !piece.is_empty());
    let mut known: HashSet<_> = with_rows.filter_map(beginning).collect();
    for piece in pieces.iter_mut().rev().filter(|piece| piece.is_empty()) {
        if !beginning(piece).is_some_and(|beginning| known.insert(beginning)) {
            piece.seam = None;
        }
    }
}

/// Returns where a piece stands in the output, if it comes among those of the part `host`. The host's own
/// come first.
pub fn place_key(shelf: &Shelf, host: usize, serial: u64) -> SortKey {
    let rank = u64::from(shelf.file_of(host).1);
    [rank << 32 | host as u64, u64::from(part_of(serial) != host), serial]
}
