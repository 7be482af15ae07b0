//! What a trace's spans mean for each other.
//!
//! A framework, an MCP client and an MCP server may each trace the same call, so a span directly inside
//! one of the same tool is a copy of it. Likewise a model's usage is repeated on the way up the tree,
//! and only the innermost span with usage is a turn.

use foldhash::{HashMap, HashSet};

use super::Tally;
use super::run::Run;
use crate::read::ledger::layout::{Layout, part_at, with_part};
use crate::read::ledger::piece::{At, Piece, Source};
use crate::read::ledger::rows::{Call, Fate, Note, NoteKind, Tie, Turn};
use crate::table::{RUN_NAME, Usage};

pub fn settle(run: &mut Run<'_>, tally: &mut Tally) {
    mark_inner_calls(run, tally);
    mark_outer_turns(run);
    if run.pieces.len() > 1 {
        drop_repeated_links(run.pieces);
        agree_on_end(run);
    }
    name_session(run);
    if run.shelf.wanted.inherits {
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

/// A failure is repeated up the tree too, but it says nothing against the usage of a span above it.
fn mark_outer_turns(run: &mut Run<'_>) {
    if run.turns.len() < 2 {
        return;
    }
    let links = run.pieces.iter().flat_map(|piece| &piece.links);
    let parents: HashMap<u64, u64> = links.map(|&[span, parent]| (span, parent)).collect();
    let (mut above_usage, mut above_any) = (HashSet::default(), HashSet::default());
    let mut has_usage_of_unknown_place = false;
    for &at in &run.turns {
        let Turn { likeness, usage, .. } = run.turn(at);
        let has_usage = *usage != Usage::default();
        has_usage_of_unknown_place |= has_usage && likeness.hash == 0;
        for above in
            [Some(&mut above_any), has_usage.then_some(&mut above_usage)].into_iter().flatten()
        {
            let mut span = likeness.hash;
            // A span that is known already ends the climb, and so does a loop.
            while let Some(&parent) = parents.get(&span).filter(|&&parent| above.insert(parent)) {
                span = parent;
            }
        }
    }
    for &at in &run.turns {
        let turn: &mut Turn = at.get_mut(run.pieces);
        let span = turn.likeness.hash;
        let above = if turn.usage == Usage::default() { &above_any } else { &above_usage };
        // An archive of version 1 does not say where its turns stood, but all stood below the root.
        let is_root_of_those =
            has_usage_of_unknown_place && span != 0 && !parents.contains_key(&span);
        if above.contains(&span) || is_root_of_those {
            turn.head.fate = Fate::Copy;
        }
    }
}

fn drop_repeated_links(pieces: &mut [Piece]) {
    let mut spans = HashSet::default();
    for piece in pieces {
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

/// A span that lacks an attribute takes it from its trace's root.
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
