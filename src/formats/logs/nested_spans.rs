//! A framework, an MCP client and an MCP server may each trace the same call. A span directly inside
//! one of the same tool is therefore a copy of it.

use super::id::ById;
use super::log::{Log, Parent};
use super::packed::State;

/// What earlier files held. An entry is a span's id, alone or joined with its tool's name.
#[derive(Default)]
pub struct NestedSpans {
    calls: ById<()>,
    parents: ById<()>,
}

impl NestedSpans {
    /// Within a file the outer span wins. Across files the earlier does, since it is already counted.
    pub fn mark_copies(&mut self, log: &mut Log, is_last: bool) {
        let keys_of = |call: usize| {
            let span = log.calls.entries[call].0;
            [span, span.and(log.tool_of(call))]
        };
        let key_of_parent = |&Parent { call, span, is_of_any_tool }: &Parent| {
            if is_of_any_tool { span } else { span.and(log.tool_of(call as usize)) }
        };
        let is_inner = |parent: &&Parent| {
            let outer =
                log.calls.index_of(parent.span).filter(|&outer| outer != parent.call as usize);
            outer.is_some_and(|outer| keys_of(outer).contains(&key_of_parent(parent)))
                || !self.calls.entries.is_empty() && self.calls.contains(key_of_parent(parent))
        };
        let calls = 0..log.calls.entries.len();
        let mut copies: Vec<usize> =
            log.parents.iter().filter(is_inner).map(|parent| parent.call as usize).collect();
        if !self.parents.entries.is_empty() {
            copies.extend(
                calls
                    .clone()
                    .filter(|&call| keys_of(call).iter().any(|&key| self.parents.contains(key))),
            );
        }
        if !is_last {
            calls.flat_map(keys_of).for_each(|key| _ = self.calls.insert(key, ()));
            log.parents
                .iter()
                .for_each(|parent| _ = self.parents.insert(key_of_parent(parent), ()));
        }
        copies.into_iter().for_each(|index| log.calls[index].state = State::Copy);
    }
}
