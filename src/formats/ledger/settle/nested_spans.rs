//! A framework, an MCP client and an MCP server may each trace the same call. A span directly inside
//! one of the same tool is therefore a copy of it. Likewise a model's usage is repeated on the way
//! up the tree, and only the innermost span with usage is a turn.

use crate::formats::ledger::id::{ById, Id};
use crate::formats::ledger::index::{CallIndex, EntryIndex};
use crate::formats::ledger::log::{Log, Parent};
use crate::formats::ledger::packed::State;
use crate::model::Usage;

/// What earlier files held. An entry is a span's id, alone or joined with its tool's name.
#[derive(Default)]
pub struct NestedSpans {
    calls: ById<()>,
    parents: ById<()>,
    /// The parent of every span, in the files so far and in those that wait.
    span_parents: ById<Id>,
    /// The turns that have counted, and the spans above any turn.
    turns: ById<()>,
    above_turns: ById<()>,
    /// The spans above a failed turn that used nothing. A failure is repeated up the tree too, but it
    /// says nothing against the usage of a span above it.
    above_failures: ById<()>,
    pub has_surveyed_all: bool,
}

/// No real tree is as deep, and a loop has to end somewhere.
const MAX_DEPTH: usize = 1000;

impl NestedSpans {
    /// Takes a log's part of the tree. A Collector writes a file for each service, so the best time
    /// to mark a log's turns is when this has been done for all logs.
    pub fn survey(&mut self, log: &mut Log) {
        let parents = std::mem::take(&mut log.span_parents);
        let mut starts = Vec::new();
        if self.span_parents.is_empty() {
            self.span_parents = parents;
        } else {
            for (span, parent) in parents.entries {
                self.span_parents.insert(span, parent);
                for (above, has_usage) in [(&self.above_turns, true), (&self.above_failures, false)]
                {
                    if above.contains(span) {
                        starts.push((span, has_usage));
                    }
                }
            }
        }
        let turns =
            log.turns.entries.iter().map(|(span, turn)| (*span, turn.usage() != Usage::default()));
        for (span, has_usage) in turns.chain(starts) {
            let above = if has_usage { &mut self.above_turns } else { &mut self.above_failures };
            for ancestor in ancestors(&self.span_parents, span) {
                if above.contains(ancestor) {
                    break;
                }
                above.insert(ancestor, ());
            }
        }
    }

    /// Within a file the outer span wins. Across files the earlier does, since it is already counted.
    pub fn mark_copies(&mut self, log: &mut Log, is_last: bool) {
        let keys_of = |call: CallIndex| {
            let span = log.calls.entries[call.get()].0;
            [span, span.and(log.tool_of(call))]
        };
        let key_of_parent = |&Parent { call, span, is_of_any_tool }: &Parent| {
            if is_of_any_tool { span } else { span.and(log.tool_of(call)) }
        };
        let is_inner = |parent: &&Parent| {
            let outer = log.calls.index_of(parent.span).filter(|&outer| outer != parent.call);
            outer.is_some_and(|outer| keys_of(outer).contains(&key_of_parent(parent)))
                || !self.calls.entries.is_empty() && self.calls.contains(key_of_parent(parent))
        };
        let mut copies: Vec<CallIndex> =
            log.parents.iter().filter(is_inner).map(|parent| parent.call).collect();
        if !self.parents.is_empty() {
            let is_around_earlier =
                |&call: &CallIndex| keys_of(call).iter().any(|&key| self.parents.contains(key));
            copies.extend(log.calls.indexes().filter(is_around_earlier));
        }
        if !is_last {
            for key in log.calls.indexes().flat_map(keys_of) {
                self.calls.insert(key, ());
            }
            for parent in &log.parents {
                self.parents.insert(key_of_parent(parent), ());
            }
        }
        for call in copies {
            log.calls[call].state = State::Copy;
        }
        self.mark_outer_turns(log);
    }

    fn mark_outer_turns(&mut self, log: &mut Log) {
        for (span, turn) in &mut log.turns.entries {
            // An outer turn has counted only if its log could not wait for this one.
            let has_usage = turn.usage() != Usage::default();
            turn.is_copy = self.above_turns.contains(*span)
                || !has_usage && self.above_failures.contains(*span)
                || has_usage
                    && !self.turns.is_empty()
                    && ancestors(&self.span_parents, *span).any(|outer| self.turns.contains(outer));
            if !turn.is_copy && has_usage && !self.has_surveyed_all {
                self.turns.insert(*span, ());
            }
        }
    }
}

fn ancestors(parents: &ById<Id>, span: Id) -> impl Iterator<Item = Id> {
    let parent_of = |span: &Id| parents.get(*span).copied();
    std::iter::successors(parent_of(&span), parent_of).take(MAX_DEPTH)
}
