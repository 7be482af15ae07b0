//! Says for each run whether it began before a given time. A run can have files of which a later one
//! begins earlier, so its side is fixed only when the first of them is settled.

use std::sync::Arc;

use foldhash::HashMap;

use crate::formats::ledger::log::Log;
use crate::model::{NoteKind, RunKey, RunSides, ScopeId, Side};

#[derive(Default)]
pub struct Sides {
    /// Each run has its side, and whether that is fixed.
    of_run: HashMap<RunKey, (Side, bool)>,
    /// The runs that were counted as new, and then turned out to have begun before.
    pub misplaced: u64,
}

impl Sides {
    pub fn survey(&mut self, log: &Log, split_at_ms: u64) {
        for (run, start_ms) in starts(log) {
            let Some(start_ms) = start_ms else { continue };
            let side = Side::of(start_ms, split_at_ms);
            match self.of_run.entry(run).or_insert((side, false)) {
                (Side::New, true) => self.misplaced += u64::from(side == Side::Base),
                (known, _) => *known = side.min(*known),
            }
        }
    }

    /// Returns the side of each run of a log that has been surveyed. A run without any time has none.
    pub fn fix(&mut self, log: &Log) -> RunSides {
        let mut sides = HashMap::default();
        for (run, _) in starts(log) {
            if let Some((side, is_fixed)) = self.of_run.get_mut(&run) {
                *is_fixed = true;
                sides.insert(run, *side);
            }
        }
        Arc::new(sides)
    }
}

fn starts(log: &Log) -> HashMap<RunKey, Option<u64>> {
    let calls = log
        .calls
        .entries
        .iter()
        .map(|(_, call)| (log.call_kinds[call.kind as usize].scope, call.started_at_ms));
    let turns = log.turns.entries.iter().map(|(_, turn)| (turn.scope, turn.at_ms));
    let notes = log
        .notes
        .iter()
        .filter(|note| note.kind != NoteKind::Hook)
        .map(|note| (note.scope, note.at_ms));
    let (mut starts, mut last) =
        (HashMap::<RunKey, Option<u64>>::default(), None::<(ScopeId, RunKey)>);
    for (scope, at_ms) in calls.chain(turns).chain(notes) {
        let run = match last {
            Some((known, run)) if known == scope => run,
            _ => last.insert((scope, log.heading.run_key(&log.scopes, scope))).1,
        };
        let start_ms = starts.entry(run).or_default();
        *start_ms = start_ms.iter().copied().chain(at_ms.get()).min();
    }
    starts
}
