//! A span that lacks an attribute takes it from its trace's root. A root ends last, so it is written
//! after the other spans, perhaps to another file.

use crate::formats::ledger::id::{ById, Id};
use crate::formats::ledger::log::Log;
use crate::formats::ledger::log_scopes::fill;
use crate::formats::ledger::scoping::Counts;
use crate::model::{RUN_NAME, ScopeId, Scopes};

#[derive(Default)]
pub struct Roots {
    /// What each trace's root passes on. Few roots differ in that.
    scopes: Scopes,
    of_trace: ById<ScopeId>,
    /// The traces of which spans have been counted without their root.
    missed: ById<()>,
}

impl Roots {
    /// Takes a log's roots, and returns whether all of its traces now have one.
    pub fn survey(&mut self, log: &mut Log) -> bool {
        let run_name = log.wanted.part(RUN_NAME);
        for root in &log.notes {
            let parts: Vec<&str> = log.scopes.parts(root.scope).collect();
            let passed_on = parts.iter().zip(log.wanted.parts.iter()).map(|(&part, key)| {
                if matches!(&**key, "" | "session" | "model" | "agent" | RUN_NAME) {
                    ""
                } else {
                    part
                }
            });
            let trace = trace_of(&parts, run_name);
            if !self.of_trace.contains(trace) {
                self.of_trace.insert(trace, self.scopes.intern(passed_on));
                log.coverage.late_roots += u64::from(self.missed.contains(trace));
            }
        }
        traces(log).all(|trace| self.of_trace.contains(trace))
    }

    /// Gives a log's calls and turns what their roots have. If more roots `may_come`, it remembers the
    /// traces that have had none.
    pub fn pass_on(&mut self, log: &mut Log, may_come: bool) {
        if may_come {
            for trace in traces(log).filter(|&trace| !self.of_trace.contains(trace)) {
                self.missed.insert(trace, ());
            }
        }
        let run_name = log.wanted.part(RUN_NAME);
        log.change_scopes(Counts::default(), |parts, scopes| {
            let root =
                self.of_trace.get(trace_of(parts, run_name)).copied().unwrap_or(ScopeId::NONE);
            let mut parts = parts.to_vec();
            for (position, part) in self.scopes.parts(root).enumerate() {
                fill(&mut parts, Some(position), Some(part));
            }
            scopes.intern(parts)
        });
    }
}

fn traces(log: &Log) -> impl Iterator<Item = Id> {
    let run_name = log.wanted.part(RUN_NAME);
    let of_calls = log.call_kinds.iter().map(|kind| kind.scope);
    let scopes = of_calls.chain(log.turns.entries.iter().map(|(_, turn)| turn.scope));
    scopes.map(move |scope| trace_of(&log.scopes.parts(scope).collect::<Vec<_>>(), run_name))
}

fn trace_of(parts: &[&str], run_name: Option<usize>) -> Id {
    let own = run_name.and_then(|position| parts.get(position)).filter(|name| !name.is_empty());
    Id::of(own.or(parts.first()).copied().unwrap_or_default())
}
