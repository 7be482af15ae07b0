//! What a trace's spans mean for each other.
//!
//! A framework, an MCP client and an MCP server may each trace the same call, so a span directly inside
//! one of the same tool is a copy of it.

use std::iter::once;

use foldhash::{HashMap, HashSet};

use super::requests::Tree;
use super::run::Run;
use super::{Tally, requests};
use crate::read::ledger::layout::{Layout, part_at, with_part};
use crate::read::ledger::piece::{At, Piece, Source};
use crate::read::ledger::rows::{Call, Fate, Head, Note, NoteKind, Tie};
use crate::table::RUN_NAME;

pub fn settle(run: &mut Run<'_>, copies: &HashSet<u64>, tally: &mut Tally) {
    mark_inner_calls(run, tally);
    requests::mark_repeats(run);
    if !copies.is_empty() {
        mark_logged(run, copies, tally);
    }
    drop_if_told(run);
    if run.pieces.len() > 1 {
        drop_repeated_links(run.pieces);
        agree_on_end(run);
    }
    name_session(run);
    if run.shelf.wanted.inherits {
        pass_down(run);
        pass_on_root(run);
    }
}

fn mark_inner_calls(run: &mut Run<'_>, tally: &mut Tally) {
    if run.calls.len() < 2 {
        return;
    }
    let calls = run.calls.iter().map(|&at| run.call(at));
    let tools: HashMap<u64, u32> = calls.map(|call| (call.likeness.hash, call.tool_hash)).collect();
    for &at in &run.calls {
        let is_live = run.piece(at).source == Source::LIVE;
        let call: &mut Call = at.get_mut(run.pieces);
        let has_outer = call.tie != Tie::None && call.tied_to != call.likeness.hash;
        let outer_tool = tools.get(&call.tied_to).filter(|_| has_outer);
        if call.head.fate == Fate::Counts
            && outer_tool.is_some_and(|&tool| call.tie == Tie::InAnySpan || tool == call.tool_hash)
        {
            call.head.fate = Fate::Copy;
            tally.duplicate_calls += u64::from(is_live);
        }
    }
}

/// A coding agent's call or request is of the session that its span names, or else the nearest span above it. That span
/// is among the `copies` if the session's own log is given. What other programs have added to the trace stays.
fn mark_logged(run: &mut Run<'_>, copies: &HashSet<u64>, tally: &mut Tally) {
    let aliases = run.pieces.iter().flat_map(|piece| &piece.aliases);
    let of_agent: HashSet<u64> = aliases.map(|&[_, key_or_span]| key_or_span).collect();
    let tree = Tree::of(run.pieces);
    let is_logged = |head: &Head, span: u64| {
        let naming = || once(span).chain(tree.above(span)).find(|span| of_agent.contains(span));
        head.fate == Fate::Counts
            && of_agent.contains(&head.key)
            && naming().is_some_and(|span| copies.contains(&span))
    };
    for piece in run.pieces.iter_mut() {
        for call in piece.calls.iter_mut().filter(|it| is_logged(&it.head, it.likeness.hash)) {
            call.head.fate = Fate::Copy;
            tally.duplicate_calls += u64::from(piece.source == Source::LIVE);
        }
        for turn in piece.turns.iter_mut().filter(|it| is_logged(&it.head, it.likeness.hash)) {
            turn.head.fate = Fate::Copy;
        }
    }
}

/// A coding agent's trace is no run if it has no work, or only what its log events or its own log have told.
fn drop_if_told(run: &mut Run<'_>) {
    let of_calls = run.calls.iter().map(|&at| run.call(at).head);
    let mut heads = of_calls.chain(run.turns.iter().map(|&at| run.turn(at).head));
    if run.pieces.iter().any(|piece| !piece.aliases.is_empty())
        && heads.all(|it| it.fate == Fate::Copy)
    {
        run.pieces
            .iter_mut()
            .flat_map(|piece| &mut piece.notes)
            .for_each(|it| it.head.fate = Fate::Copy);
    }
}

fn drop_repeated_links(pieces: &mut [Piece]) {
    let (mut spans, mut aliases) = (HashSet::default(), HashSet::default());
    for piece in pieces {
        piece.aliases.retain(|&alias| aliases.insert(alias));
        piece.links.retain(|&[span, _]| spans.insert(span));
    }
}

/// Of several roots, the last names the trace and the first to fail says why. The order of their files
/// must not decide which those are.
fn agree_on_end(run: &mut Run<'_>) {
    let roots = || {
        let notes = run.notes.iter().map(|at| at.get::<Note>(run.pieces));
        notes.filter(|note| note.kind == NoteKind::End)
    };
    let title = roots().map(|root| root.text).rfind(|text| text.is_some());
    let error = roots().map(|root| root.error).find(|error| error.is_some());
    let notes = run.pieces.iter_mut().flat_map(|piece| &mut piece.notes);
    for root in notes.filter(|note| note.kind == NoteKind::End) {
        root.text = title.unwrap_or_default();
        root.error = error.filter(|_| root.error.is_some()).unwrap_or_default();
    }
}

/// A trace stands for its session, unless some span of it names one. It then stays the run's name.
fn name_session(run: &mut Run<'_>) {
    let Some(run_name) = run.shelf.layout.position(RUN_NAME) else { return };
    let mut named = run.pieces.iter_mut().filter_map(|piece| Some((piece.session.take()?, piece)));
    let Some((session, first)) = named.next() else { return };
    named.for_each(drop);
    let has_text = first.has_text;
    first.session = Some(session.clone());
    let pieces = run.pieces.iter_mut().filter(|piece| piece.has_text == has_text);
    for scope in pieces.flat_map(|piece| &mut piece.scopes) {
        let trace = part_at(scope, Layout::SESSION);
        if part_at(scope, run_name).is_empty() && !trace.is_empty() {
            *scope = with_part(&with_part(scope, run_name, trace), Layout::SESSION, &session);
        }
    }
}

/// A call or a turn that lacks an attribute takes it from the nearest span above it that has one.
fn pass_down(run: &mut Run<'_>) {
    let mut keys = HashMap::default();
    for piece in run.pieces.iter() {
        for Note { head, .. } in piece.notes.iter().filter(|note| note.kind == NoteKind::Keys) {
            keys.insert(head.key, piece.scopes[head.scope as usize].clone());
        }
    }
    if keys.is_empty() {
        return;
    }
    let (tree, layout) = (Tree::of(run.pieces), &run.shelf.layout);
    for piece in run.pieces.iter_mut() {
        let Piece { calls, turns, scopes, .. } = piece;
        let calls = calls.iter_mut().map(|call| (&mut call.head, call.likeness.hash));
        let mut known = HashMap::<String, u32>::default();
        for (head, span) in
            calls.chain(turns.iter_mut().map(|turn| (&mut turn.head, turn.likeness.hash)))
        {
            let own = &scopes[head.scope as usize];
            let above = tree.above(span).filter_map(|span| keys.get(&span));
            let scope = above.fold(own.clone(), |scope, above| layout.below_root(&scope, above));
            if scope != *own {
                head.scope = *known.entry(scope).or_insert_with_key(|scope| {
                    scopes.push(scope.clone());
                    scopes.len() as u32 - 1
                });
            }
        }
    }
}

/// Failing that, it takes the attribute from its trace's root.
fn pass_on_root(run: &mut Run<'_>) {
    let is_root = |at: &&At| at.get::<Note>(run.pieces).kind == NoteKind::End;
    let Some(&root) = run.notes.iter().find(is_root) else { return };
    let of_root = run.piece(root).scopes[root.get::<Note>(run.pieces).head.scope as usize].clone();
    for scope in run.pieces.iter_mut().flat_map(|piece| &mut piece.scopes) {
        if *scope != of_root {
            *scope = run.shelf.layout.below_root(scope, &of_root);
        }
    }
}
