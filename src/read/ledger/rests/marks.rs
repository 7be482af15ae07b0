//! A *mark* is something that two logs of one session may have in common.

use crate::read::ledger::hashes::mix;
use crate::read::ledger::piece::{Medium, Piece, RunKind};
use crate::read::ledger::rows::{Call, Note, NoteKind, ReplyKind, State, Tie, Turn, TurnKind};
use crate::read::ledger::seam::{Bounds, Replay};

/// Weak evidence holds only across a gap this short.
const MAX_GAP_MS: u64 = 3_600_000;

/// Why two logs are taken to be of one session. The surest reason comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Evidence {
    /// One begins at the moment and the total at which a fork's replay was cut. Its rows are the parent's too.
    Replay,
    /// One goes on from the other's last record.
    Chain,
    /// One has the result of a call that the other has left open, though a short id may recur.
    Result,
    /// Both have the same row, which a fork's log may have too.
    Row,
    /// One conversation goes on from the tokens that the other had used when it ended.
    Tokens,
    /// One conversation goes on from the number of the other's last event.
    Number,
    /// Nothing speaks against it, and no other log of that agent has begun before the rest.
    OnlyCandidate,
    /// A stream has the item that an unended rest begins with.
    Item,
}

pub type Mark = (Evidence, u64);

impl Evidence {
    /// Whether a later log cannot prove it wrong, so that an archive may store what it shows.
    pub fn is_final(self) -> bool {
        self <= Self::Row
    }

    /// Whether the user is told of it.
    pub fn is_guess(self) -> bool {
        self >= Self::OnlyCandidate
    }

    /// Whether a mark that may recur by chance can be believed, given the times of the log that offers it
    /// and of the one that seeks it.
    pub fn holds(self, earlier: Option<[u64; 2]>, later: Option<[u64; 2]>) -> bool {
        match self {
            Self::Replay | Self::Chain | Self::Row | Self::Item => true,
            Self::Result | Self::OnlyCandidate => may_follow(earlier, later),
            Self::Tokens => !overlap(earlier, later),
            Self::Number => !overlap(earlier, later) && may_follow(earlier, later),
        }
    }
}

/// Returns the marks by which a nameless log looks for its session.
pub fn sought_by(piece: &Piece) -> Vec<Mark> {
    if piece.kind == RunKind::Attempt {
        return moments_of(piece).map(|moment| (Evidence::Row, moment)).collect();
    }
    // A log that overlaps another has its first or its last row there.
    let calls = [piece.calls.first(), piece.calls.last()].into_iter().flatten();
    let turns = [turns_of(piece).next(), turns_of(piece).next_back()].into_iter().flatten();
    let rows = calls.map(|call| call.head.key).chain(turns.flat_map(marks_of_turn));
    // A file may begin with a running total that the one before it has ended with.
    let total = piece.turns.last().filter(|turn| turn.running_total.is_some());
    let repeated = piece
        .turns
        .first()
        .into_iter()
        .chain(total)
        .map(|turn| (Evidence::Chain, turn.likeness.hash));
    let results = piece.replies.iter().filter(|reply| reply.kind == ReplyKind::Result);
    let has_numbers = piece.bounds().is_some_and(|bounds| bounds.numbers.is_some());
    let results = results.filter(move |_| !has_numbers).map(|it| (Evidence::Result, it.head.key));
    let item = items_of(piece).next().filter(|_| piece.turns.is_empty());
    let start = piece.seam.as_ref().zip(extent_of(piece));
    let replay = start.map(|(seam, [first_ms, _])| moment_of_replay(seam.previous, first_ms));
    let marks = ends_of(piece, End::First).chain(repeated).chain(results).chain(item).chain(replay);
    // A file that is known by its folder looks only for copies of itself.
    let is_sought = |&(evidence, _): &Mark| {
        matches!(evidence, Evidence::Chain | Evidence::Row) || !piece.has_header()
    };
    let of_twins = twins_by_time(piece, true).chain(twins_by_size(piece, true).take(1));
    marks.chain(rows.map(|key| (Evidence::Row, key))).chain(of_twins).filter(is_sought).collect()
}

/// An archive of version 1 may have another key for a row, but has its time. A frozen piece seeks that only
/// in one that is not frozen, and the other way round.
fn twins_by_time(piece: &Piece, is_seeker: bool) -> impl Iterator<Item = Mark> {
    // The first turn of a rest may only repeat the usage of an earlier one, so it seeks two rows of a kind.
    let most = if is_seeker { 2 } else { usize::MAX };
    let calls = piece.calls.iter().map(|call| (&call.head, call.moment())).take(most);
    let turns = piece.turns.iter().map(|turn| (&turn.head, turn.moment())).take(most);
    let prompts = piece.notes.iter().filter(|note| note.kind == NoteKind::Prompt).take(most);
    let rows =
        calls.chain(turns).chain(prompts.map(|note| (&note.head, note.head.at_ms.or_zero())));
    let is_sought_by_frozen = piece.is_frozen == is_seeker;
    rows.filter(|(head, _)| head.at_ms.get().is_some())
        .map(move |(_, moment)| (Evidence::Row, mix([moment, is_sought_by_frozen.into()])))
}

/// An archive of version 1 has the size of a stream's item, but not its number. An item with a number seeks
/// that size only in one without, and the other way round.
fn twins_by_size(piece: &Piece, is_seeker: bool) -> impl Iterator<Item = Mark> {
    let is_stream = piece.medium == Medium::StreamWithOwnIds;
    piece.calls.iter().filter(move |call| is_stream && call.is_answered()).map(move |call| {
        let is_sought_by_item = (call.tie == Tie::IsItem) == is_seeker;
        (Evidence::Item, mix([call.size(), is_sought_by_item.into()]))
    })
}

/// The keys of an attempt mean nothing elsewhere, so it goes by its first and its last call, or else by its
/// first tokens and its first step.
fn moments_of(attempt: &Piece) -> impl Iterator<Item = u64> {
    let calls = || attempt.calls.iter().filter(|call| call.is_answered());
    let ends = [calls().next(), calls().next_back()];
    let timed = ends.into_iter().flatten().filter(|call| call.head.at_ms.get().is_some());
    let turn = attempt.turns.iter().find(|turn| turn.usage.input_tokens > 0);
    let without_calls = turn.map(Turn::moment).into_iter().chain(first_step(attempt));
    timed.map(Call::moment).chain(without_calls.filter(move |_| ends[0].is_none()))
}

/// Returns a hash of the file and the place at which a conversation's work begins.
fn first_step(piece: &Piece) -> Option<u64> {
    let Note { head, .. } = piece.notes.iter().find(|note| note.kind == NoteKind::End)?;
    Some(mix([piece.hash_of(piece.scope(head).session?), head.byte]))
}

pub fn offered_by(piece: &Piece) -> impl Iterator<Item = Mark> {
    let open = piece.calls.iter().filter(|call| call.state == State::Open);
    let calls = piece.calls.iter().map(|call| call.head.key);
    let moments = piece.calls.iter().map(Call::moment).chain(piece.turns.iter().map(Turn::moment));
    let moments = piece.bounds().map(|_| moments.chain(first_step(piece))).into_iter().flatten();
    let rows = calls.chain(moments).chain(turns_of(piece).flat_map(marks_of_turn));
    // Only a file's last stream has a seam, but a rest may be a copy of the end of any.
    let totals = piece.turns.iter().filter(|turn| turn.kind == TurnKind::Total);
    ends_of(piece, End::Last)
        .chain(totals.map(|total| (Evidence::Chain, total.likeness.hash)))
        .chain(open.map(|call| (Evidence::Result, call.likeness.hash)))
        .chain(rows.map(|key| (Evidence::Row, key)))
        .chain(items_of(piece))
        .chain(cut_replay(piece).into_iter().flatten())
        .chain(twins_by_time(piece, false))
        .chain(twins_by_size(piece, false))
}

/// Returns the marks of the second in which a fork's replay was cut, and of the next.
fn cut_replay(fork: &Piece) -> Option<[Mark; 2]> {
    let seam = fork.seam.as_ref()?;
    let Replay { to_ms, .. } = seam.replay.filter(|replay| replay.goes_on)?;
    Some([to_ms, to_ms + Replay::PAUSE_MS].map(|at_ms| moment_of_replay(seam.last, at_ms)))
}

fn moment_of_replay(total: u64, at_ms: u64) -> Mark {
    (Evidence::Replay, mix([total, at_ms / Replay::PAUSE_MS]))
}

fn items_of(piece: &Piece) -> impl Iterator<Item = Mark> {
    let items = piece.calls.iter().filter(|call| call.tie == Tie::IsItem);
    items.map(|call| (Evidence::Item, call.tied_to))
}

#[derive(Clone, Copy)]
enum End {
    First,
    Last,
}

/// Ids tie two logs at either end. A conversation's tokens and numbers tie only a first end to a last.
fn ends_of(piece: &Piece, end: End) -> impl Iterator<Item = Mark> {
    let seam = piece.seam.as_deref().copied().unwrap_or_default();
    let marks = match seam.bounds {
        None => [seam.previous, seam.last, 0, 0].map(|record| (Evidence::Chain, record)),
        Some(Bounds { numbers, previous_event, last_event, .. }) => {
            let [first, last] =
                numbers.map_or([0; 2], |[first, last]| [first, last.wrapping_add(1)]);
            let (tokens, number) = match end {
                End::First => (seam.previous, first),
                End::Last => (seam.last, last),
            };
            let [before, last] = [previous_event, last_event].map(|event| (Evidence::Chain, event));
            [before, last, (Evidence::Tokens, tokens), (Evidence::Number, number)]
        }
    };
    marks.into_iter()
}

fn turns_of(piece: &Piece) -> impl DoubleEndedIterator<Item = &Turn> {
    piece.turns.iter().filter(|turn| turn.running_total.is_none())
}

/// A turn's key may rest on the name of its session, but its likeness does not.
fn marks_of_turn(Turn { head, likeness, .. }: &Turn) -> [u64; 2] {
    [head.key, if likeness.hash == 0 { 0 } else { mix([likeness.hash, head.at_ms.or_zero()]) }]
}

/// Returns the first and the last time of a log.
pub fn extent_of(piece: &Piece) -> Option<[u64; 2]> {
    let of_reply = || Some([piece.replies.first()?.head.at_ms.get()?; 2]);
    let of_replay = || Some([piece.seam.as_ref()?.replay?.to_ms; 2]);
    piece
        .bounds()
        .and_then(|bounds| bounds.times_ms)
        .or_else(|| piece.extent_ms())
        .or_else(of_reply)
        .or_else(of_replay)
}

/// Whether a log is seen to begin before an earlier one has ended.
pub fn overlap(earlier: Option<[u64; 2]>, later: Option<[u64; 2]>) -> bool {
    earlier.zip(later).is_some_and(|([_, last_ms], [start_ms, _])| start_ms < last_ms)
}

/// Whether a log may go on from an earlier one, as far as they have times.
fn may_follow(earlier: Option<[u64; 2]>, later: Option<[u64; 2]>) -> bool {
    earlier.zip(later).is_none_or(|([first_ms, last_ms], [start_ms, _])| {
        first_ms <= start_ms && start_ms.saturating_sub(last_ms) <= MAX_GAP_MS
    })
}

pub fn gap_ms(one: Option<[u64; 2]>, other: Option<[u64; 2]>) -> u64 {
    one.zip(other)
        .map_or(u64::MAX, |(one, other)| one[0].max(other[0]).saturating_sub(one[1].min(other[1])))
}
