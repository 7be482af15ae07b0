//! What the earlier pieces of a session say of the later ones.

use foldhash::HashMap;

use super::run::{Run, Speaker, Speakers};
use crate::ledger::layout::{Layout, part_at, with_part};
use crate::ledger::piece::{At, Piece, RunKind};
use crate::ledger::rows::{Turn, TurnKind};

/// A session's project is the folder in which it began, and a later file may begin in another.
pub fn project(pieces: &mut [Piece]) {
    let sessions = pieces.iter_mut().filter(|piece| piece.kind == RunKind::Session);
    let has_project = |scope: &&mut String| {
        part_at(scope, Layout::AGENT).is_empty() && !part_at(scope, Layout::PROJECT).is_empty()
    };
    let mut scopes = sessions.flat_map(|piece| &mut piece.scopes).filter(has_project);
    let Some(first) = scopes.next() else { return };
    let project = part_at(first, Layout::PROJECT);
    for scope in scopes.filter(|scope| part_at(scope, Layout::PROJECT) != project) {
        *scope = with_part(scope, Layout::PROJECT, project);
    }
}

/// A log may name its model only when that changes, and so not in the file that a turn is in.
pub fn models(run: &mut Run<'_>) {
    if run.pieces.len() == 1 || run.pieces[0].kind != RunKind::Session {
        return;
    }
    let (speakers, mut latest) = (Speakers::of(run.pieces), HashMap::<u64, At>::default());
    let extents_ms: Vec<_> = run.pieces.iter().map(Piece::extent_ms).collect();
    let goes_on_from = |before: At, at: At| {
        let [earlier, later] = [before, at].map(|at| extents_ms[at.piece as usize]);
        earlier.zip(later).is_some_and(|([_, end_ms], [start_ms, _])| end_ms <= start_ms)
    };
    for &at in &run.turns {
        let Speaker { dialogue, model } = speakers.at::<Turn>(at, run.pieces);
        let turn = run.turn(at);
        if turn.kind != TurnKind::InDialogue || run.piece(at).is_frozen {
            continue;
        } else if model != 0 {
            latest.insert(dialogue, at);
        } else if let Some(&before) =
            latest.get(&dialogue).filter(|&&it| it.piece != at.piece && goes_on_from(it, at))
        {
            let of_before = &run.piece(before).scopes[run.turn(before).head.scope as usize];
            let (model, scope) = (part_at(of_before, Layout::MODEL), turn.head.scope as usize);
            let completed = with_part(&run.piece(at).scopes[scope], Layout::MODEL, model);
            run.pieces[at.piece as usize].scopes[scope] = completed;
        }
    }
}
