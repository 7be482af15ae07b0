//! A coding agent may report one call or request twice: as a log event, and as a span. The two are in different
//! runs and have no id in common, so each is given an *alias* from what both say. The event says more, and counts.
//!
//! Codex's events also make a session of each subagent, whose own log is part of its parent's session. The
//! subagent's name is the alias of both.

use super::piece::{OF_EVENT, Piece, RunKind};
use super::verdict::Verdict;
use crate::error::Result;
use crate::scan::spill::Sieve;
use crate::scan::spill::records::Records;

/// In place of a key, these stand for a subagent's own log, which sorts first, and for all events of a session.
const OWN_LOG: u64 = OF_EVENT;
const ALL_EVENTS: u64 = u64::MAX;

pub fn stake(piece: &Piece, aliases: &mut Records) {
    for &[alias, key] in &piece.aliases {
        aliases.push([alias, key, piece.run], &[]);
    }
    if piece.is_of_log_events() {
        aliases.push([piece.run, ALL_EVENTS, piece.run], &[]);
    } else if piece.kind == RunKind::Session
        && piece.has_work()
        && let subagent @ 1.. = piece.own_dialogue()
    {
        aliases.push([subagent, OWN_LOG, piece.run], &[]);
    }
}

/// Tells each trace which of its rows something else stands for.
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
