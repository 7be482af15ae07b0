//! As much of a run as shows which other files it depends on.

use super::Focus;
use crate::read::ledger::rows::NoteKind;
use crate::read::ledger::{Layout, Medium, Piece, RunKind, joint_extent, name_hash};
use crate::table::packed;

pub struct Outline {
    pub run: u64,
    pub kind: RunKind,
    /// The session's name or the trace's id, if a search of a file's bytes would find it.
    pub name: Option<String>,
    /// What the ledger would match with other runs: the keys of its rows, and its aliases.
    pub ties: Vec<u64>,
    /// When its first row began, and when its last one ended.
    pub extent_ms: Option<[u64; 2]>,
    pub has_root: bool,
    pub has_work: bool,
    pub has_undated_call: bool,
    pub has_answered_call: bool,
    /// A fork's replay has other times and keys than its parent's rows.
    pub is_replay: bool,
    /// A stream's total may be inherited from any other stream.
    pub is_stream: bool,
    pub is_in_focus: bool,
    /// A bit for each part of a scope that some row has.
    pub parts: u64,
}

impl Outline {
    pub fn of(piece: &Piece, focus: &Focus) -> Self {
        let parts = || piece.scopes.iter().flat_map(|scope| packed::parts(scope).enumerate());
        let name = parts().map(|(_, part)| part).find(|part| name_hash(part) == piece.run);
        let is_in_focus = match focus {
            Focus::Runs(starts) => {
                name.is_some_and(|name| starts.iter().any(|it| name.starts_with(it)))
            }
            Focus::Session(name) => {
                parts().any(|part| part == (Layout::SESSION, name))
                    || piece.session.as_ref() == Some(name)
            }
            Focus::Since { ms } => piece.heads().any(|head| head.at_ms.get() >= Some(*ms)),
        };
        let extents = piece.heads().map(|head| Some([head.at_ms.get()?, head.end_ms()?]));
        Self {
            run: piece.run,
            kind: piece.kind,
            name: name.filter(|name| is_spelled_one_way(name)).map(str::to_owned),
            ties: ties_of(piece),
            extent_ms: extents.fold(None, joint_extent),
            has_root: piece.kind == RunKind::Trace
                && piece.notes.iter().any(|note| note.kind == NoteKind::End),
            has_work: piece.has_work() || !piece.replies.is_empty(),
            has_undated_call: piece.calls.iter().any(|call| call.head.at_ms.get().is_none()),
            has_answered_call: piece.calls.iter().any(|call| call.is_answered()),
            is_replay: matches!(piece.medium, Medium::Fork { .. }),
            is_stream: piece.medium.is_stream(),
            is_in_focus,
            parts: parts()
                .filter(|(_, part)| !part.is_empty())
                .fold(0, |bits, (position, _)| bits | 1_u64.unbounded_shl(position as u32)),
        }
    }

    /// Adds another piece of the same run.
    pub fn merge(&mut self, other: Self) {
        if other.kind != self.kind {
            // A session's own log and its log events are one run, which has no root.
            self.kind = RunKind::Session;
        }
        self.name = self.name.take().or(other.name);
        self.ties.extend(other.ties);
        self.extent_ms = joint_extent(self.extent_ms, other.extent_ms);
        self.has_root |= other.has_root;
        self.has_work |= other.has_work;
        self.has_undated_call |= other.has_undated_call;
        self.has_answered_call |= other.has_answered_call;
        self.is_replay |= other.is_replay;
        self.is_stream |= other.is_stream;
        self.is_in_focus |= other.is_in_focus;
        self.parts |= other.parts;
    }
}

/// JSON writers escape some other characters, each in its own way.
pub fn is_spelled_one_way(name: &str) -> bool {
    !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte))
}

fn ties_of(piece: &Piece) -> Vec<u64> {
    let mut ties = vec![piece.run];
    ties.extend(piece.aliases.iter().map(|&[alias, _]| alias));
    // The key of a span includes its trace.
    if piece.kind != RunKind::Trace {
        ties.extend(piece.claims().map(|(key, _)| key));
        ties.extend(Some(piece.own_dialogue()).filter(|&subagent| subagent != 0));
    }
    ties
}
