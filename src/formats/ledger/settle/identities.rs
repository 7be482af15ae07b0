//! Gives the rows of a log the identities by which an archive knows them again.
//!
//! Calls and turns of sessions and traces have ids. Those of an evaluation are numbered within their run,
//! which is known by its name and its first time or, if it has no times, by all that it did.

use foldhash::HashMap;

use crate::formats::ledger::id::Id;
use crate::formats::ledger::log::Log;
use crate::formats::ledger::packed::PackedNote;
use crate::model::{Identity, NoteKind, Provenance, RunKey, ScopeId, Standing};

/// The lists are empty unless identities are wanted.
#[derive(Default)]
pub struct Identities {
    pub of_calls: Vec<Identity>,
    pub of_turns: Vec<Identity>,
    pub of_notes: Vec<Identity>,
}

/// A row, as far as its identity depends on it.
struct Facts {
    id: Id,
    scope: ScopeId,
    at_ms: Option<u64>,
    /// This tells apart the rows of runs that have neither times nor different names.
    content: [u64; 3],
}

impl Identities {
    /// The log's copies must have been marked. The log gets its provenance too.
    pub fn of(log: &mut Log, standing: Standing) -> Self {
        let tables = facts(log);
        let latest_ms = tables.iter().flatten().filter_map(|row| row.at_ms).max().unwrap_or(0);
        log.heading.provenance = Provenance {
            standing,
            growth: [latest_ms, log.bytes()],
            failures_lower_bound: log.coverage.failures_lower_bound,
            tokens_may_count_twice: log.coverage.tokens_may_count_twice,
            ..Provenance::default()
        };
        let traits = &log.format().log_kind().expect("it is a log").traits;
        let family = Id::of(traits.stream_of.unwrap_or(log.format()).name());
        let [mut of_calls, mut of_turns, of_notes] = if traits.is_of_runs {
            by_position(log, family, &tables)
        } else {
            let identify = |table: u8, row: &Facts| Identity {
                row: family.and([table]).with(row.id).short(),
                ..Identity::default()
            };
            [0, 1, 2].map(|table| {
                tables[usize::from(table)].iter().map(|row| identify(table, row)).collect()
            })
        };
        if let Some(before) = log.before_provisional {
            for identity in
                of_calls.iter_mut().skip(before.calls).chain(of_turns.iter_mut().skip(before.turns))
            {
                identity.is_provisional = true;
            }
        }
        Self { of_calls, of_turns, of_notes }
    }
}

fn facts(log: &Log) -> [Vec<Facts>; 3] {
    let calls = log.calls.entries.iter().map(|(id, call)| Facts {
        id: *id,
        scope: log.call_kinds[call.kind as usize].scope,
        at_ms: call.started_at_ms.get(),
        content: [
            call.identity(Id::NONE).short(),
            call.duration_ms.or_zero(),
            call.context_bytes.or_zero(),
        ],
    });
    let turns = log.turns.entries.iter().map(|(id, turn)| Facts {
        id: *id,
        scope: turn.scope,
        at_ms: turn.at_ms.get(),
        content: [
            turn.usage().input_tokens,
            turn.usage().output_tokens,
            turn.duration_ms.or_zero(),
        ],
    });
    let notes = log.notes.iter().map(|note| Facts {
        id: id_of_note(log, note),
        scope: note.scope,
        at_ms: note.at_ms.get(),
        content: [0; 3],
    });
    [calls.collect(), turns.collect(), notes.collect()]
}

fn id_of_note(log: &Log, note: &PackedNote) -> Id {
    let (run, at_ms) =
        (log.heading.run_name(&log.scopes, note.scope).unwrap_or_default(), note.at_ms.or_zero());
    match note.kind {
        NoteKind::End => Id::of("end").and(run),
        NoteKind::Title => Id::of("title").and(run),
        NoteKind::Prompt | NoteKind::OpenCall => Id::of("prompt").and(run).and(at_ms.to_le_bytes()),
        // A fork copies its parent's hooks into another run.
        NoteKind::Hook => {
            Id::of("hook").and(at_ms.to_le_bytes()).and(note.duration_ms.or_zero().to_le_bytes())
        }
    }
}

fn by_position(log: &Log, family: Id, tables: &[Vec<Facts>; 3]) -> [Vec<Identity>; 3] {
    // Each run has its id so far, and whether a time has settled that.
    let mut runs = HashMap::<RunKey, (Id, bool)>::default();
    let run_of = |row: &Facts| log.heading.run_key(&log.scopes, row.scope);
    for row in tables.iter().flatten() {
        let named = family.and(log.heading.run_name(&log.scopes, row.scope).unwrap_or_default());
        let (id, is_dated) = runs.entry(run_of(row)).or_insert((named, false));
        let scope = log.scopes.get(row.scope);
        match row.at_ms {
            _ if *is_dated => {}
            Some(at_ms) => (*id, *is_dated) = (named.and(at_ms.to_le_bytes()), true),
            None => {
                let content = id.and(row.content.map(u64::to_le_bytes).as_flattened());
                *id = content
                    .and(scope.model.unwrap_or_default())
                    .and(scope.outcome.unwrap_or_default());
            }
        }
    }
    [0_u8, 1, 2].map(|table| {
        let mut counts = HashMap::<RunKey, u64>::default();
        let identify = |row: &Facts| {
            let (run, count) = (runs[&run_of(row)].0, counts.entry(run_of(row)).or_default());
            *count += 1;
            Identity {
                row: run.and([table]).and(count.to_le_bytes()).short(),
                run: run.short(),
                is_provisional: false,
            }
        };
        tables[usize::from(table)].iter().map(identify).collect()
    })
}
