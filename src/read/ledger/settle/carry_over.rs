//! What the earlier pieces of a session say of the later ones.

use foldhash::HashMap;

use super::Tally;
use super::run::Run;
use crate::read::ledger::hashes::hashed_name;
use crate::read::ledger::layout::{Layout, part_at, with_part};
use crate::read::ledger::piece::{At, Piece, RunKind, Source};
use crate::read::ledger::rows::{Fate, Note, NoteKind, Turn, TurnKind};
use crate::read::ledger::seam::{Bounds, Replay, Seam};
use crate::read::ledger::verdict::Header;
use crate::table::{Service, Usage};

/// The parts of a scope that name its dialogue.
const NAMES: [usize; 2] = [Layout::SESSION, Layout::AGENT];

/// Moves a piece to the run that it has been found to be part of.
pub fn run(piece: &mut Piece, run: u64) {
    if piece.kind == RunKind::Attempt {
        make_conversation(piece);
    }
    // The key of a conversation's total is its run.
    for total in piece.turns.iter_mut().filter(|turn| turn.head.key == piece.run) {
        total.head.key = run;
    }
    piece.run = run;
}

/// Gives a rest its session. Its model depends on which file came last before it.
pub fn header(rest: &mut Piece, Header { mut scope, has_text }: Header) {
    if has_text && !rest.has_text {
        hash_names(&mut scope);
    } else if rest.has_text && !has_text {
        rest.scopes.iter_mut().for_each(hash_names);
        rest.has_text = false;
    }
    for own in &mut rest.scopes {
        *own = Layout::completed(own, &scope, &[Layout::MODEL]);
    }
    rest.kind = RunKind::Session;
    // A subagent's prompt comes from another model.
    if rest.own_dialogue() != 0 {
        rest.notes.retain(|note| note.kind != NoteKind::Prompt);
    }
}

/// The total of an attempt is only what it has used beyond its turns.
fn make_conversation(attempt: &mut Piece) {
    attempt.kind = RunKind::Nameless;
    attempt.seam = Some(Seam { bounds: Some(Bounds::default()), ..Seam::default() }.into());
    // An open call of version 1 has no tool, by which the conversation's own could be found.
    attempt.calls.retain(|call| call.is_answered());
    let stated: Usage = attempt.turns.iter().map(|turn| turn.usage).sum();
    for total in attempt.turns.iter_mut().filter(|turn| turn.kind == TurnKind::Total) {
        total.make_running_total(stated, attempt.run);
    }
    for end in attempt.notes.iter_mut().filter(|note| note.kind == NoteKind::End) {
        end.head.key = Note::key(NoteKind::End, [None; 2], 0);
    }
}

/// The names in one piece are all hashes or none.
fn hash_names(scope: &mut String) {
    for position in NAMES {
        let name = part_at(scope, position);
        if !name.is_empty() {
            *scope = with_part(scope, position, &hashed_name(name));
        }
    }
}

pub fn between_pieces(run: &mut Run<'_>, tally: &mut Tally) {
    if !run.is_cut_session() {
        return;
    }
    settings(run.pieces);
    project(run.pieces);
    name_of_conversation(run.pieces);
    start_of_stream(run.pieces);
    replays(run.pieces);
    let is_copy =
        |&&at: &&At| run.call(at).head.fate == Fate::Merged && run.piece(at).source == Source::LIVE;
    tally.duplicate_calls += run.calls.iter().filter(is_copy).count() as u64;
    run.forget_merged();
}

/// A subagent's own log does not say what kind of agent it is, but its parent's does.
pub fn kinds_of_subagents(run: &mut Run<'_>) {
    let Some(position) = run.shelf.layout.position("agent_type") else { return };
    let mut kinds = HashMap::<u64, String>::default();
    for piece in run.pieces.iter().filter(|piece| piece.kind == RunKind::Session) {
        for note in piece.notes.iter().filter(|note| note.kind == NoteKind::Keys) {
            let scope = &piece.scopes[note.head.scope as usize];
            let agent = piece.hash_of(part_at(scope, Layout::AGENT));
            kinds.insert(agent, part_at(scope, position).to_owned());
        }
    }
    for piece in run.pieces.iter_mut().filter(|_| !kinds.is_empty()) {
        for index in 0..piece.scopes.len() {
            let scope = &piece.scopes[index];
            let kind = kinds.get(&piece.hash_of(part_at(scope, Layout::AGENT)));
            if let Some(kind) = kind.filter(|_| part_at(scope, position).is_empty()) {
                piece.scopes[index] = with_part(scope, position, kind);
            }
        }
    }
}

/// Gives the turns of a rest the service that an earlier file has last named, until the rest names one itself.
pub fn services(run: &mut Run<'_>) {
    if !run.is_cut_session() {
        return;
    }
    // For each dialogue, this has the service and the time up to which its files have applied that themselves.
    let mut latest = HashMap::<u64, (Service, Option<u64>)>::default();
    for piece in run.pieces.iter_mut() {
        let Some(seam) = piece.seam.as_deref().copied() else { continue };
        let (service, until_ms) = latest.entry(piece.own_dialogue()).or_default();
        let lacks_service = |turn: &&mut Turn| {
            turn.head.at_ms.get() > *until_ms
                && seam.service_byte.is_none_or(|byte| turn.head.byte < byte)
        };
        for turn in piece.turns.iter_mut().filter(|_| seam.is_rest).filter(lacks_service) {
            turn.usage.terms.service = turn.usage.terms.service.max(*service);
        }
        let end_ms = piece.extent_ms().map(|[_, last_ms]| last_ms);
        if end_ms.is_none() || end_ms >= *until_ms {
            let unnamed = if seam.is_rest { *service } else { Service::Standard };
            (*service, *until_ms) = (seam.service.unwrap_or(unnamed), end_ms.max(*until_ms));
        }
    }
}

/// A log may name its model only when that changes, and so not in the file that a turn is in.
fn settings(pieces: &mut [Piece]) {
    let mut latest = HashMap::<Option<u64>, String>::default();
    for piece in pieces.iter_mut().filter(|piece| !piece.is_frozen) {
        // A stream has its subagents within it.
        let log = (!piece.medium.is_stream()).then(|| piece.own_dialogue());
        if let Some(earlier) = latest.get(&log) {
            piece.scopes.iter_mut().for_each(|own| *own = Layout::completed(own, earlier, &NAMES));
        }
        latest.extend(piece.seam.is_some().then(|| (log, piece.own_scope().to_owned())));
    }
}

/// A session's project is the folder in which it began, and a later file may begin in another.
fn project(pieces: &mut [Piece]) {
    let sessions = pieces.iter_mut().filter(|piece| piece.kind == RunKind::Session);
    let has_project = |scope: &&mut String| {
        part_at(scope, Layout::AGENT).is_empty() && !part_at(scope, Layout::PROJECT).is_empty()
    };
    spread_first(Layout::PROJECT, sessions.flat_map(|piece| &mut piece.scopes).filter(has_project));
}

/// Each file of a conversation has named it after itself.
fn name_of_conversation(pieces: &mut [Piece]) {
    let named = pieces.iter_mut().filter(|piece| piece.has_text && piece.bounds().is_some());
    spread_first(Layout::SESSION, named.flat_map(|piece| &mut piece.scopes));
}

/// Gives all scopes the part that the first of them has at a position.
fn spread_first<'s>(position: usize, mut scopes: impl Iterator<Item = &'s mut String>) {
    let Some(first) = scopes.next() else { return };
    let part = part_at(first, position);
    for scope in scopes.filter(|scope| part_at(scope, position) != part) {
        *scope = with_part(scope, position, part);
    }
}

/// A total without a header before it ends the latest stream that has none of its own.
fn start_of_stream(pieces: &mut [Piece]) {
    let mut start_ms = None;
    for stream in pieces.iter_mut().filter(|piece| piece.medium.is_stream()) {
        let first_ms = stream.extent_ms().map(|[first_ms, _]| first_ms);
        start_ms = if stream.has_header() { first_ms } else { start_ms.or(first_ms) };
        let mut totals =
            stream.turns.iter_mut().filter_map(|turn| turn.running_total.as_mut()).peekable();
        if let Some(start_ms) = start_ms.take_if(|_| totals.peek().is_some()) {
            for total in totals {
                total.since_ms = Some(total.since_ms.map_or(start_ms, |own| own.min(start_ms)));
            }
        }
    }
}

/// Only its header says that a log opens with a replay, so a rest has taken that for its own work.
fn replays(pieces: &mut [Piece]) {
    let of_seam = |piece: &Piece| Some((piece.own_dialogue(), piece.seam.as_ref()?.replay?));
    let mut replays = HashMap::<u64, Replay>::default();
    for (dialogue, replay) in pieces.iter().filter_map(of_seam) {
        let known = replays.entry(dialogue).or_insert(replay);
        *known = std::cmp::max_by_key(*known, replay, |it| (!it.goes_on, it.to_ms));
    }
    // An archive's copy of a rest has lost its replayed rows, so it does not show where the replay ends.
    for rest in pieces.iter().filter(|piece| piece.is_rest()) {
        if let Some(replay) = replays.get_mut(&rest.own_dialogue()).filter(|it| it.goes_on) {
            follow_replay(rest, replay);
        }
    }
    for rest in pieces.iter_mut().filter(|piece| piece.is_rest()) {
        let Some(replay) = replays.get(&rest.own_dialogue()) else { continue };
        let is_replayed = |at_ms: Option<u64>| at_ms.is_some_and(|at_ms| at_ms <= replay.to_ms);
        for head in rest.heads_mut().filter(|head| is_replayed(head.at_ms.get())) {
            head.fate = Fate::Merged;
        }
        for turn in rest
            .turns
            .iter_mut()
            .filter(|turn| turn.likeness.hash == replay.last_turn && replay.last_turn != 0)
        {
            turn.head.fate = Fate::Merged;
        }
    }
}

/// The replay goes on until the first pause. A prompt that comes just before that is the fork's own.
fn follow_replay(rest: &Piece, replay: &mut Replay) {
    let prompts = rest.notes.iter().filter(|note| note.kind == NoteKind::Prompt);
    let mut prompts = prompts.map(|note| note.head.byte).peekable();
    let mut rows: Vec<_> = rest.heads().map(|head| (head.byte, head.at_ms.or_zero())).collect();
    rows.sort_unstable();
    let mut latest_ms = replay.to_ms;
    for (byte, at_ms) in rows {
        if at_ms >= latest_ms + Replay::PAUSE_MS {
            break;
        }
        latest_ms = latest_ms.max(at_ms);
        if prompts.next_if_eq(&byte).is_none() {
            replay.to_ms = latest_ms;
        }
    }
    let last_turn = rest.turns.iter().rfind(|turn| turn.head.at_ms.or_zero() <= replay.to_ms);
    replay.last_turn = last_turn.map_or(replay.last_turn, |turn| turn.likeness.hash);
}
