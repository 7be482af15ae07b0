//! A frozen piece has been settled without its neighbours, and a part of a log has not seen what
//! came before or after it. Where one piece *covers* the time of another, it knows better.

use foldhash::HashSet;

use crate::ledger::piece::Piece;
use crate::ledger::rows::{Call, Head, ReplyKind, Tie, TurnKind};
use crate::model::Usage;

/// How far a piece reaches within one log of its session.
#[derive(Clone, Copy)]
struct Reach {
    /// Whether the log is a stream, and its dialogue.
    log: (bool, u64),
    first_ms: Option<u64>,
    last_ms: Option<u64>,
    total: Option<u64>,
}

/// What the frozen pieces have together, or the others.
struct Side {
    reaches: Vec<Reach>,
    keys: HashSet<u64>,
    /// The keys of the calls that have their results, in any of the pieces.
    answered: HashSet<u64>,
    usages: HashSet<Usage>,
}

pub fn give_way(pieces: &mut [Piece]) {
    let logs = Side::of(pieces, false);
    for piece in pieces.iter_mut().filter(|piece| piece.is_frozen) {
        let own = Reach::of(piece);
        if let Some(log) = logs.covering(&own).filter(|_| own.first_ms.is_some()) {
            leave_to_log(piece, &logs, log.last_ms);
        }
    }
    let mut frozen = Side::of(pieces, true);
    // Logs that reach both its ends can settle their rows by themselves.
    frozen.reaches.retain(|reach| {
        !logs.reaches.iter().any(|log| log.begins_by(reach))
            || !logs.reaches.iter().any(|log| log.lasts_until(reach))
    });
    for piece in pieces.iter_mut().filter(|piece| !piece.is_frozen) {
        if let Some(longer) = frozen.covering(&Reach::of(piece)) {
            drop_loose_ends(piece, &frozen, longer.total.is_some());
        }
    }
}

/// The log says how each of its calls ended. The other rows of a rest are only what its cut has made, unless
/// they are from the log's last moment, in the middle of which it may have been cut itself.
fn leave_to_log(frozen: &mut Piece, logs: &Side, last_ms: Option<u64>) {
    for call in frozen.calls.iter_mut().filter(|call| logs.answered.contains(&call.head.key)) {
        call.hollow_out();
    }
    // A rest that has no row in common with the log may only have been guessed to be of its session.
    if frozen.is_rest() && frozen.heads().any(|head| logs.keys.contains(&head.key)) {
        let may_be_missing = |head: &Head| head.at_ms.get() >= last_ms;
        frozen
            .calls
            .retain(|call| logs.keys.contains(&call.head.key) || may_be_missing(&call.head));
        frozen.turns.retain(|turn| {
            let says_more = turn.kind != TurnKind::Total && !logs.usages.contains(&turn.usage);
            logs.keys.contains(&turn.head.key) || says_more && may_be_missing(&turn.head)
        });
    }
}

/// The frozen rows have what became of a log's open calls, scripts, polls, provisional rows and running totals.
fn drop_loose_ends(log: &mut Piece, frozen: &Side, has_later_total: bool) {
    let is_frozen = |key| frozen.keys.contains(&key);
    log.calls.retain(|call| match call.tie {
        Tie::Polls => !frozen.answered.contains(&call.head.key),
        _ if is_frozen(call.head.key) => true,
        // An item may as well be of the session's next run.
        Tie::IsItem => call.is_answered(),
        _ => call.is_answered() && !call.is_script && !call.likeness.is_provisional,
    });
    log.turns.retain(|turn| match turn.running_total {
        Some(_) => !has_later_total,
        None if turn.likeness.is_provisional => {
            is_frozen(turn.head.key) || !frozen.usages.contains(&turn.usage)
        }
        None => true,
    });
}

impl Side {
    fn of(pieces: &[Piece], is_frozen: bool) -> Self {
        let own = || pieces.iter().filter(|piece| piece.is_frozen == is_frozen);
        let results =
            own().flat_map(|piece| &piece.replies).filter(|it| it.kind == ReplyKind::Result);
        let results: HashSet<u64> = results.map(|reply| reply.head.key).collect();
        let has_result = |call: &&Call| call.is_answered() || results.contains(&call.likeness.hash);
        let answered = own().flat_map(|piece| &piece.calls).filter(has_result);
        Self {
            answered: answered.map(|call| call.head.key).collect(),
            reaches: own().map(Reach::of).collect(),
            keys: own().flat_map(Piece::heads).map(|head| head.key).collect(),
            usages: own().flat_map(|piece| &piece.turns).map(|turn| turn.usage).collect(),
        }
    }

    fn covering(&self, other: &Reach) -> Option<&Reach> {
        self.reaches.iter().find(|it| it.begins_by(other) && it.lasts_until(other))
    }
}

impl Reach {
    fn of(piece: &Piece) -> Self {
        let (first_ms, last_ms) = piece.extent_ms().map(|[first, last]| (first, last)).unzip();
        Self {
            log: (piece.medium.is_stream(), piece.own_dialogue()),
            first_ms,
            last_ms: piece.calls.iter().map(|call| call.head.end_ms()).fold(last_ms, Option::max),
            total: piece.stated_input(),
        }
    }

    fn begins_by(&self, other: &Self) -> bool {
        self.log == other.log && self.first_ms <= other.first_ms
    }

    fn lasts_until(&self, other: &Self) -> bool {
        self.log == other.log && (self.last_ms, self.total) >= (other.last_ms, other.total)
    }
}
