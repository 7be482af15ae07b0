//! A framework, an MCP client and an MCP server may each trace the same call. A span directly inside
//! one of the same tool is therefore a copy of it.

use super::id::{ById, Id};
use super::log::Log;
use super::packed::State;

/// What earlier files held, each entry a span's id joined with a tool's name.
#[derive(Default)]
pub struct NestedSpans {
    calls: ById<()>,
    parents: ById<()>,
}

impl NestedSpans {
    /// Within a file the outer span wins. Across files the earlier does, since it is already counted.
    pub fn mark_copies(&mut self, log: &mut Log, is_last: bool) {
        let tool_of = |index: usize| log.tool_of(index);
        let joined = |span: Id, index: usize| span.and(tool_of(index));
        let calls = || {
            log.calls.entries.iter().enumerate().map(|(index, (id, _))| (index, joined(*id, index)))
        };
        let parents = || log.parents.iter().map(|&(index, parent)| (index as usize, parent));

        let inner = parents().filter(|&(index, parent)| {
            log.calls
                .index_of(parent)
                .is_some_and(|outer| outer != index && tool_of(outer) == tool_of(index))
                || self.calls.contains(joined(parent, index))
        });
        let outer = calls().filter(|&(_, call)| self.parents.contains(call));
        let copies: Vec<usize> = inner.chain(outer).map(|(index, _)| index).collect();
        if !is_last {
            calls().for_each(|(_, call)| _ = self.calls.insert(call, ()));
            parents()
                .for_each(|(index, parent)| _ = self.parents.insert(joined(parent, index), ()));
        }
        copies.into_iter().for_each(|index| log.calls[index].state = State::Copy);
    }
}
