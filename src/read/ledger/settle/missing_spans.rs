//! An archive keeps a trace's root, calls and turns, and which span is whose parent, but no other span. This
//! makes a tree of what it has.

use foldhash::HashSet;

use super::requests::Tree;
use super::run::Run;
use crate::read::ledger::rows::{Fate, Head, Note, NoteKind};

/// Gives a [span's note](NoteKind::Span) to each root, call and turn that lacks one.
pub fn add(run: &mut Run<'_>) {
    let notes = || run.notes.iter().map(|at| at.get::<Note>(run.pieces));
    let spans = || notes().filter(|note| note.kind == NoteKind::Span);
    let known: HashSet<u64> = spans().map(|note| note.subject).collect();
    let of_calls = run.calls.iter().map(|&at| (run.call(at).head, run.call(at).likeness.hash, at));
    let of_turns = run.turns.iter().map(|&at| (run.turn(at).head, run.turn(at).likeness.hash, at));
    let is_missing =
        |head: &Head, span| head.fate == Fate::Counts && span != 0 && !known.contains(&span);
    let rows: Vec<_> =
        of_calls.chain(of_turns).filter(|(head, span, _)| is_missing(head, *span)).collect();

    let (tree, mut added) = (Tree::of(run.pieces), Vec::new());
    let is_root = |span: u64| tree.above(span).next().is_none();
    let has_root =
        spans().any(|note| note.parent == 0) || rows.iter().any(|&(_, span, _)| is_root(span));
    let mut root = 0;
    for &at in run.notes.iter().filter(|_| !has_root) {
        let end = *at.get::<Note>(run.pieces);
        if end.kind == NoteKind::End {
            root = end.head.key;
            added.push((at.piece, Note { kind: NoteKind::Span, subject: root, ..end }));
        }
    }
    let shown: HashSet<u64> =
        rows.iter().map(|&(_, span, _)| span).chain(known.iter().copied()).collect();
    for (head, span, at) in rows {
        let parent = tree.above(span).find(|above| shown.contains(above)).unwrap_or(root);
        added.push((at.piece, Note { subject: span, parent, ..Note::new(NoteKind::Span, head) }));
    }
    for (piece, note) in added {
        run.pieces[piece as usize].notes.push(note);
    }
}
