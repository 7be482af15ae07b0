//! Retry streaks: one tool, or one subtool, failing again and again in one file.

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
    pub has_ended: bool,
    pub errors: u64,
    pub duration_ms: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// The first failure's row, and its cause among the partial's.
    pub first_row: usize,
    pub first_cause: usize,
}

impl Stretch {
    pub fn record(&mut self, position: usize, cause: usize, row: &Row) {
        if self.errors == 0 {
            (self.first_row, self.first_cause) = (position, cause);
        }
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
    /// Each with the index of its first call in the trace.
    open: HashMap<Owner, (u64, Streak)>,
}

impl Streaks {
    pub fn new() -> Self {
        let rank = |streak: &Streak| {
            u128::from(streak.errors) << 64 | u128::from(streak.total_duration_ms)
        };
        Self { longest: Top::by(rank), open: HashMap::default() }
    }

    /// `begin` gives the index of the stretch's first call, and an empty streak that starts there.
    pub fn record(
        &mut self,
        owner: Owner,
        stretch: &Stretch,
        begin: impl FnOnce() -> (u64, Streak),
    ) {
        let may_count =
            stretch.errors >= MIN_STREAK || !stretch.has_ended || self.open.contains_key(&owner);
        if stretch.errors > 0 && may_count {
            let (_, streak) = self.open.entry(owner).or_insert_with(begin);
            streak.errors += stretch.errors;
            streak.total_duration_ms += stretch.duration_ms;
            streak.input_tokens += stretch.input_tokens;
            streak.output_tokens += stretch.output_tokens;
        }
        if stretch.has_ended
            && !self.open.is_empty()
            && let Some((_, streak)) = self.open.remove(&owner)
            && streak.errors >= MIN_STREAK
        {
            self.longest.record(streak);
        }
    }

    pub fn end_all(&mut self) {
        let open = std::mem::take(&mut self.open).into_values();
        let mut streaks: Vec<_> = open.filter(|(_, streak)| streak.errors >= MIN_STREAK).collect();
        streaks.sort_by_key(|&(first_call, _)| first_call);
        streaks.into_iter().for_each(|(_, streak)| self.longest.record(streak));
    }
}
