//! A coding agent may report one call or request twice: as a log event, and as a span. The two are in different
//! runs and have no id in common, so each is given an *alias* from what both say. The event says more, and counts.
//!
//! The agent's own log says more than either, and cannot be matched with them row by row. So the name of a session, or
//! of a subagent of Codex, is an alias too: of its own log, of all its events, and of the spans that name it.

use super::piece::{OF_EVENT, Piece, RunKind};
use super::verdict::Verdict;
use crate::error::Result;
use crate::scan::spill::Sieve;
use crate::scan::spill::records::Records;

/// In place of a key, these stand for an agent's own log, which sorts first, and for all events of a session.
const OWN_LOG: u64 = OF_EVENT;
const ALL_EVENTS: u64 = u64::MAX;

pub fn stake(piece: &Piece, aliases: &mut Records) {
    for &[alias, key] in &piece.aliases {
        aliases.push([alias, key, piece.run], &[]);
    }
    if piece.is_of_log_events() {
        aliases.push([piece.run, ALL_EVENTS, piece.run], &[]);
    } else if let Some(owner) = owner_of_log(piece) {
        aliases.push([owner, OWN_LOG, piece.run], &[]);
    }
}

/// Returns the session or the subagent whose own log this is. The work of a log that was cut may all be in its rest.
fn owner_of_log(piece: &Piece) -> Option<u64> {
    let tells_work = piece.has_work() || piece.has_header() && !piece.is_frozen;
    match (piece.kind == RunKind::Session && tells_work).then(|| piece.own_dialogue())? {
        0 => (!piece.is_of_subagents).then_some(piece.run),
        subagent => Some(subagent),
    }
}

/// Tells each run which of its rows something else stands for.
pub fn decide(aliases: Sieve, runs: &mut Sieve) -> Result<()> {
    let (mut aliases, mut alike) = (aliases.sift()?, Records::default());
    while aliases.take_group(1, &mut alike)? {
        let rows = || alike.iter().map(|([_, key, run], _)| (key, run));
        if rows().next().is_some_and(|(key, _)| key == OF_EVENT) {
            for (key, run) in rows().filter(|&(key, _)| key != OF_EVENT) {
                let verdict = if key == ALL_EVENTS { Verdict::Logged } else { Verdict::Copy(key) };
                verdict.send(run, runs)?;
            }
        }
        alike.clear();
    }
    Ok(())
}
