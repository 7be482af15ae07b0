//! Retry streaks: one tool, or one subtool, failing again and again in one file. A failure that has
//! changed after an edit is progress, and begins a new one.

use foldhash::HashMap;

use super::Streak;
use super::top::Top;
use crate::model::Row;

pub const MIN_STREAK: u64 = 3;

/// Consecutive failures of one group, as far as a partial's rows show them.
#[derive(Clone, Copy, Default)]
pub struct Stretch {
    pub group: u32,
    /// No success of the group came before it in these rows, so it may continue a streak.
    pub is_first: bool,
    /// The row of the success, or of the changed failure, that ended it.
    pub ended_at: Option<usize>,
    pub errors: u64,
    pub duration_ms: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// The first failure's row, and its cause among the partial's.
    pub first_row: usize,
    pub first_cause: usize,
    pub first: Attempt,
    pub last: Attempt,
}

/// What tells a retry from progress.
#[derive(Clone, Copy, Default)]
pub struct Attempt {
    pub symptom: u64,
    /// How many edits had succeeded before it.
    pub edits: u64,
}

impl Attempt {
    pub fn is_progress_from(self, earlier: Self) -> bool {
        self.symptom != earlier.symptom && self.edits > earlier.edits
    }

    fn after(self, edits: u64) -> Self {
        Self { edits: self.edits + edits, ..self }
    }
}

/// Whether a tool changes files, going by its name.
pub fn is_edit(tool: &str) -> bool {
    let has = |word: &[u8]| {
        tool.as_bytes().windows(word.len()).any(|part| part.eq_ignore_ascii_case(word))
    };
    (has(b"edit") || has(b"write") || has(b"patch") || has(b"replace"))
        && !has(b"todo")
        && !has(b"stdin")
}

impl Stretch {
    pub fn record(&mut self, position: usize, cause: usize, attempt: Attempt, row: &Row) {
        if self.errors == 0 {
            (self.first_row, self.first_cause, self.first) = (position, cause, attempt);
        }
        self.last = attempt;
        self.errors += 1;
        self.duration_ms = self.duration_ms.wrapping_add(row.duration_ms);
        self.input_tokens = self.input_tokens.wrapping_add(row.input_tokens);
        self.output_tokens = self.output_tokens.wrapping_add(row.output_tokens);
    }
}

/// Whose streak a call belongs to: a tool's slot, or a subtool's index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Owner {
    Tool(usize),
    Subtool(usize),
}

pub struct Streaks {
    pub longest: Top<Streak>,
    open: HashMap<Owner, Open>,
    /// Those that the current partial has ended, each with the row that did.
    ended: Vec<(usize, Streak)>,
    /// How many edits came before the current partial.
    edits: u64,
}

struct Open {
    streak: Streak,
    /// The index of its first call in the trace.
    first_call: u64,
    last: Attempt,
}

impl Streaks {
    pub fn new() -> Self {
        let rank = |streak: &Streak| {
            u128::from(streak.errors) << 64 | u128::from(streak.total_duration_ms)
        };
        Self { longest: Top::by(rank), open: HashMap::default(), ended: Vec::new(), edits: 0 }
    }

    /// `begin` gives the index of the stretch's first call, and an empty streak that starts there.
    pub fn record(
        &mut self,
        owner: Owner,
        stretch: &Stretch,
        begin: impl FnOnce() -> (u64, Streak),
    ) {
        if stretch.errors > 0 {
            let first = stretch.first.after(self.edits);
            if self.open.get(&owner).is_some_and(|open| first.is_progress_from(open.last)) {
                self.end(owner, stretch.first_row);
            }
            if stretch.errors >= MIN_STREAK
                || stretch.ended_at.is_none()
                || self.open.contains_key(&owner)
            {
                let Open { streak, last, .. } = self.open.entry(owner).or_insert_with(|| {
                    let (first_call, streak) = begin();
                    Open { streak, first_call, last: first }
                });
                *last = stretch.last.after(self.edits);
                streak.errors += stretch.errors;
                streak.total_duration_ms += stretch.duration_ms;
                streak.input_tokens += stretch.input_tokens;
                streak.output_tokens += stretch.output_tokens;
            }
        }
        if let Some(row) = stretch.ended_at.filter(|_| !self.open.is_empty()) {
            self.end(owner, row);
        }
    }

    /// Of equal streaks the one that ended first wins, wherever the partials were cut.
    pub fn end_partial(&mut self, edits: u64) {
        self.edits += edits;
        self.ended.sort_by_key(|&(row, _)| row);
        self.ended.drain(..).for_each(|(_, streak)| self.longest.record(streak));
    }

    pub fn end_file(&mut self) {
        let open = std::mem::take(&mut self.open).into_values();
        let mut streaks: Vec<_> = open.filter(|open| open.streak.errors >= MIN_STREAK).collect();
        streaks.sort_by_key(|open| open.first_call);
        streaks.into_iter().for_each(|open| self.longest.record(open.streak));
    }

    fn end(&mut self, owner: Owner, row: usize) {
        let open = self.open.remove(&owner).filter(|open| open.streak.errors >= MIN_STREAK);
        self.ended.extend(open.map(|open| (row, open.streak)));
    }
}
