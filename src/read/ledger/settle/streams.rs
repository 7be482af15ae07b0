//! What a headless stream or telemetry adds to its session.

use foldhash::HashSet;

use super::Tally;
use super::run::Run;
use crate::read::ledger::piece::{Medium, Piece, Source};
use crate::read::ledger::rows::{Fate, TurnKind};

/// Where a transcript tells of the session, a stream keeps only what that lacks.
pub fn give_way(run: &mut Run<'_>, tally: &mut Tally) {
    let transcripts = run.pieces.iter().take_while(|piece| !piece.medium.is_stream()).count();
    if transcripts == run.pieces.len() || !run.pieces[..transcripts].iter().any(Piece::has_work) {
        return;
    }
    let has_live_transcript =
        run.pieces[..transcripts].iter().any(|piece| piece.source == Source::LIVE);
    // A stream's turn may have another id than in the transcript, so its calls decide. Where there
    // are several copies of the stream, those may count in another than the turn does.
    let calls = run.pieces[transcripts..].iter().flat_map(|stream| &stream.calls);
    let with_events: HashSet<u64> =
        calls.filter(|call| call.is_event()).map(|call| call.turn).collect();
    for stream in &mut run.pieces[transcripts..] {
        if stream.medium == Medium::StreamWithOwnIds {
            // Such a stream cannot be matched call by call.
            let calls = stream.calls.iter().filter(|call| call.head.fate == Fate::Counts).count();
            tally.duplicate_calls +=
                u64::from(has_live_transcript && stream.source == Source::LIVE) * calls as u64;
            stream.heads_mut().for_each(|head| head.fate = Fate::Merged);
            continue;
        }
        for turn in &mut stream.turns {
            if turn.kind != TurnKind::Total && !with_events.contains(&turn.head.key) {
                turn.head.fate = Fate::Merged;
            }
        }
    }
    run.forget_merged();
}

/// Log events cannot be matched call by call with the agent's own log, which says more and so replaces them.
pub fn drop_log_events(pieces: &mut [Piece], tally: &mut Tally) {
    for piece in pieces.iter_mut().filter(|piece| piece.is_of_log_events()) {
        tally.duplicate_calls += u64::from(piece.source == Source::LIVE) * piece.calls.len() as u64;
        // The aliases stay, so that the spans of these calls and turns remain copies.
        (piece.calls, piece.turns, piece.notes, piece.replies) = Default::default();
    }
}
