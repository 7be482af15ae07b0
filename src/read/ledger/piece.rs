//! A *piece* is what one part of one file says of one run.

use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::hashes::{mix, name_hash};
use super::identity::Identity;
use super::rows::{Call, Head, Link, Note, NoteKind, Reply, Row, Turn, TurnKind};
use super::seam::{Bounds, Seam};
use crate::scan::spill::records;
use crate::table::{Scope, packed};

/// An [alias](super::aliases), and the key of the span's row that has it. An event has [`OF_EVENT`] in place of a key,
/// and a span that names its session has its id.
pub type Alias = [u64; 2];

/// It sorts before any key.
pub const OF_EVENT: u64 = 0;

/// Where rows came from. Archives are numbered in the order of the inputs.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Source(pub u32);

impl Source {
    /// The archive that is being added to.
    pub const OUTPUT: Self = Self(0);
    /// All inputs that are no archive.
    pub const LIVE: Self = Self(u32::MAX);
}

/// The file that some pieces were read from, now or before they were archived.
#[derive(Clone, PartialEq)]
pub struct File {
    pub name: Arc<str>,
    pub format: &'static str,
    pub source: Source,
    /// The place among the inputs of the file, or of its archive.
    pub input: u32,
    pub is_of_events: bool,
    /// Whether it is a headless stream. This and the next are known only once it has been read.
    pub is_stream: bool,
    pub has_rows: bool,
    pub has_text: bool,
    pub failures_lower_bound: bool,
}

/// How a log was written. A headless run prints a stream, and mostly keeps a transcript too, which
/// says more. Of two logs that have one row, the one that comes first here should count it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Medium {
    #[default]
    Transcript,
    /// A transcript that opens with a copy of another, up to this time.
    Fork {
        copied_to_ms: u64,
    },
    Stream,
    /// A stream whose calls have other ids than in the transcript, so that only the session's id
    /// ties the two together.
    StreamWithOwnIds,
}

impl Medium {
    pub fn is_stream(self) -> bool {
        self >= Self::Stream
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum RunKind {
    #[default]
    Session,
    /// A session whose log has not named it. It goes by the key of its first row, until it is found to be
    /// the [rest](super::seam) of another.
    Nameless,
    Trace,
    /// An evaluation's run, or one file of it. It is known as a whole, by its [`Identity`].
    Attempt,
    /// Our own events, which belong to no run here.
    Events,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Piece {
    /// A session or a trace is the [`name_hash`] of its name. Attempts share a run only where one trial
    /// has several files, and otherwise have 0 until the ledger numbers them.
    #[serde(with = "records::hash")]
    pub run: u64,
    pub kind: RunKind,
    /// Ids mean nothing across agents, so only pieces of one family are merged.
    pub family: u32,
    pub medium: Medium,
    pub source: Source,
    /// Without text, the names of sessions, agents and tasks are their hashes.
    pub has_text: bool,
    /// Whether the rows have been settled, and lack some of what that took. They keep their figures
    /// for as long as all pieces of the run are frozen.
    pub is_frozen: bool,
    /// Whether the piece is known to have no key twice, so that it needs no merge by itself.
    pub has_distinct_keys: bool,
    /// Whether its log has only the turns of subagents, which a summary has no scopes to tell. Only staking reads it.
    #[serde(skip)]
    pub is_of_subagents: bool,
    /// An archive of version 1 has none. It is also `None` for events that no archive is read beside.
    pub identity: Option<Box<Identity>>,
    /// The session that some span of the trace has named.
    pub session: Option<String>,
    /// A rest has one, and so do a conversation and the last session of a log that has headers. An attempt has
    /// one if it is from an archive of version 1, and may be a conversation.
    pub seam: Option<Box<Seam>>,
    /// Each has the wanted parts, [packed].
    pub scopes: Vec<String>,
    pub calls: Vec<Call>,
    pub turns: Vec<Turn>,
    pub notes: Vec<Note>,
    pub replies: Vec<Reply>,
    #[serde(with = "records::pairs")]
    pub links: Vec<Link>,
    #[serde(with = "records::pairs")]
    pub aliases: Vec<Alias>,
    /// When the whole run began. Settling gives this and the next.
    pub run_start_ms: Option<u64>,
    /// Whether no later page has anything of the run.
    pub ends_run: bool,
    /// The number of the piece's part, and its own within that, in 32 bits each.
    #[serde(skip)]
    pub serial: u64,
}

/// Names a row among some pieces.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct At {
    pub piece: u32,
    pub row: u32,
}

/// A kind of row, of which a piece has a list.
pub trait Table: Row + Sized {
    fn of(piece: &Piece) -> &[Self];
    fn of_mut(piece: &mut Piece) -> &mut [Self];
}

macro_rules! tables {
    ($($row:ty: $list:ident),*) => {$(
        impl Table for $row {
            fn of(piece: &Piece) -> &[Self] {
                &piece.$list
            }

            fn of_mut(piece: &mut Piece) -> &mut [Self] {
                &mut piece.$list
            }
        }
    )*};
}

tables!(Call: calls, Turn: turns, Note: notes, Reply: replies);

impl At {
    #[inline]
    pub fn get<R: Table>(self, pieces: &[Piece]) -> &R {
        &R::of(&pieces[self.piece as usize])[self.row as usize]
    }

    #[inline]
    pub fn get_mut<R: Table>(self, pieces: &mut [Piece]) -> &mut R {
        &mut R::of_mut(&mut pieces[self.piece as usize])[self.row as usize]
    }

    /// Yields every row of a table, piece after piece.
    pub fn all<R: Table>(pieces: &[Piece]) -> impl Iterator<Item = Self> {
        pieces.iter().zip(0..).flat_map(|(rows, piece)| {
            (0..R::of(rows).len() as u32).map(move |row| Self { piece, row })
        })
    }
}

impl Piece {
    pub fn part(&self) -> usize {
        part_of(self.serial)
    }

    pub fn len(&self) -> usize {
        self.calls.len() + self.turns.len() + self.notes.len() + self.replies.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0 && self.links.is_empty() && self.session.is_none()
    }

    pub fn has_work(&self) -> bool {
        !self.calls.is_empty() || !self.turns.is_empty()
    }

    pub fn is_of_log_events(&self) -> bool {
        self.aliases.iter().any(|&[_, key]| key == OF_EVENT)
    }

    pub fn says_anything(&self) -> bool {
        !self.is_empty() || self.seam.is_some() || !self.aliases.is_empty()
    }

    pub fn heads(&self) -> impl Iterator<Item = &Head> {
        let calls = self.calls.iter().map(Row::head);
        let (turns, notes) = (self.turns.iter().map(Row::head), self.notes.iter().map(Row::head));
        calls.chain(turns).chain(notes).chain(self.replies.iter().map(Row::head))
    }

    pub fn heads_mut(&mut self) -> impl Iterator<Item = &mut Head> {
        let calls = self.calls.iter_mut().map(Row::head_mut);
        let turns = self.turns.iter_mut().map(Row::head_mut);
        let notes = self.notes.iter_mut().map(Row::head_mut);
        calls.chain(turns).chain(notes).chain(self.replies.iter_mut().map(Row::head_mut))
    }

    /// Yields the rows whose times are those of the run. A hook may run before its session has begun.
    pub fn timed_heads(&self) -> impl Iterator<Item = &Head> {
        let is_work = |note: &&Note| note.kind.closes_run() || note.kind == NoteKind::Prompt;
        let notes = self.notes.iter().filter(is_work).map(Row::head);
        self.calls.iter().map(Row::head).chain(self.turns.iter().map(Row::head)).chain(notes)
    }

    /// Returns the earliest and the latest of those times.
    pub fn extent_ms(&self) -> Option<[u64; 2]> {
        let times = self.timed_heads().filter_map(|head| head.at_ms.get());
        times
            .map(|at_ms| [at_ms; 2])
            .reduce(|[first, last], [at_ms, _]| [first.min(at_ms), last.max(at_ms)])
    }

    /// Returns the input tokens of the last total that it has.
    pub fn stated_input(&self) -> Option<u64> {
        let totals = self.turns.iter().filter(|turn| turn.kind == TurnKind::Total);
        totals.map(|total| total.stated_usage().input_tokens).max()
    }

    /// Gives a session or a trace that has no name the key of its first row, which stays as its log grows.
    pub fn name_by_first_row(&mut self) {
        if self.run == 0 && matches!(self.kind, RunKind::Session | RunKind::Trace) {
            // An inferred turn is gone once the log has grown by a count.
            let inferred = self.turns.iter().filter(|turn| turn.open_ends().is_some());
            let inferred: HashSet<u64> = inferred.map(|turn| turn.head.key).collect();
            let first = self.heads().min_by_key(|head| (inferred.contains(&head.key), head.byte));
            let first = first.map(|head| head.key);
            let without_rows = || self.seam.as_ref().map_or(0, |it| mix([it.previous, it.last]));
            let key = first.unwrap_or_else(without_rows);
            // A fork replays its parent's counts of tokens, but at another time.
            let count =
                self.turns.first().filter(|it| it.head.key == key && it.likeness.is_provisional);
            self.run = count.map_or(mix([key]), |count| mix([key, count.head.at_ms.or_zero()]));
            self.kind = RunKind::Nameless;
        }
    }

    pub fn has_header(&self) -> bool {
        self.seam.as_ref().is_some_and(|seam| !seam.is_rest)
    }

    pub fn is_rest(&self) -> bool {
        self.seam.as_ref().is_some_and(|seam| seam.is_rest)
    }

    /// Returns its bounds if it is of a conversation, which is a session that never names itself.
    pub fn bounds(&self) -> Option<Bounds> {
        self.seam.as_ref()?.bounds
    }

    /// Returns the scope that stands for the whole piece, which is its seam's or else its first.
    pub fn own_scope(&self) -> &str {
        let index = self.seam.as_ref().map_or(0, |seam| seam.scope as usize);
        self.scopes.get(index).map_or("", String::as_str)
    }

    /// Returns the hash of the agent in that scope, which is 0 for a session's main agent.
    pub fn own_dialogue(&self) -> u64 {
        Scope::of(packed::parts(self.own_scope())).agent.map_or(0, |agent| self.hash_of(agent))
    }

    pub fn scope(&self, head: &Head) -> Scope<'_> {
        Scope::of(packed::parts(&self.scopes[head.scope as usize]))
    }

    /// Returns the index of a scope, which is added if it is new.
    pub fn scope_index(&mut self, scope: String) -> u32 {
        // A row mostly has the scope of the row before it.
        let index = self.scopes.iter().rposition(|known| *known == scope).unwrap_or_else(|| {
            self.scopes.push(scope);
            self.scopes.len() - 1
        });
        index as u32
    }

    /// Hashes a name from one of the piece's scopes, to what it is with or without text.
    pub fn hash_of(&self, name: &str) -> u64 {
        let hashed = (!self.has_text).then(|| u64::from_str_radix(name, 16).ok());
        hashed.flatten().unwrap_or_else(|| name_hash(name))
    }
}

/// Returns the number of the part that has the piece with this serial.
pub fn part_of(serial: u64) -> usize {
    (serial >> 32) as usize
}

/// Returns the key of an attempt's row, given its table and its number there. No key is 0.
pub fn attempt_key(table: usize, number: usize) -> u64 {
    (number as u64) << 2 | (table as u64 + 1)
}
