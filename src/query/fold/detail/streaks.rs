//! Retry streaks: one tool, or one subtool, failing again and again in one session of one file. A
//! failure that has changed after an edit is progress, and begins a new one.

use foldhash::HashMap;

use crate::query::rows::Streak;
use crate::query::top::Top;
use crate::table::Row;

const MIN_STREAK: u64 = 3;
/// Nothing says that a session is over, so its streaks end once the file has gone on for this many
/// calls without them. That bounds memory.
const LAPSE_CALLS: u64 = 1 << 16;

/// What a partial's rows mean for streaks, in order, without what cannot matter.
#[derive(Default)]
pub struct Steps {
    steps: Vec<Step>,
    spells: Vec<Spell>,
    /// How many edits succeeded.
    pub edits: u64,
}

/// A success, or the first of some failures.
#[derive(Clone, Copy)]
pub struct Step {
    pub row: u32,
    /// An index into the partial's parts.
    pub part: u32,
    /// A hash of its name, or 0 for none.
    pub session: u64,
    pub spell: Option<u32>,
}

/// Consecutive failures, as far as a partial's rows show them.
#[derive(Default)]
struct Spell {
    /// If not, it may continue a streak of earlier rows.
    follows_success: bool,
    ends_in_success: bool,
    errors: u64,
    duration_ms: u64,
    input_tokens: u64,
    output_tokens: u64,
    /// Among the partial's.
    first_cause: usize,
    last_row: u32,
    first: Attempt,
    last: Attempt,
}

/// What tells a retry from progress.
#[derive(Clone, Copy, Default)]
struct Attempt {
    symptom: u64,
    /// How many edits had succeeded before it.
    edits: u64,
}

impl Attempt {
    fn is_progress_from(self, earlier: Self) -> bool {
        self.symptom != earlier.symptom && self.edits > earlier.edits
    }

    fn after(self, edits: u64) -> Self {
        Self { edits: self.edits + edits, ..self }
    }
}

impl Steps {
    /// `last` is the latest step of the same part, and is kept up to date.
    #[inline(always)]
    pub fn succeed(&mut self, step: Step, last: &mut Option<Step>) {
        match last.filter(|last| last.session == step.session).map(|last| last.spell) {
            Some(None) => return,
            Some(Some(spell)) => self.spells[spell as usize].ends_in_success = true,
            None => {}
        }
        *last = Some(step);
        self.steps.push(step);
    }

    pub fn fail(
        &mut self,
        step: Step,
        last: &mut Option<Step>,
        (cause, symptom): (usize, u64),
        row: &Row,
    ) {
        let attempt = Attempt { symptom, edits: self.edits };
        let index = match last.filter(|last| last.session == step.session).map(|last| last.spell) {
            Some(Some(open)) if !attempt.is_progress_from(self.spells[open as usize].last) => open,
            before => {
                let index = self.spells.len() as u32;
                self.steps.push(*last.insert(Step { spell: Some(index), ..step }));
                self.spells.push(Spell {
                    follows_success: before == Some(None),
                    first_cause: cause,
                    first: attempt,
                    ..Spell::default()
                });
                index
            }
        };
        let spell = &mut self.spells[index as usize];
        (spell.last, spell.last_row) = (attempt, step.row);
        spell.errors += 1;
        spell.duration_ms = spell.duration_ms.wrapping_add(row.duration_ms);
        spell.input_tokens = spell.input_tokens.wrapping_add(row.input_tokens);
        spell.output_tokens = spell.output_tokens.wrapping_add(row.output_tokens);
    }
}

/// Whose a call is: a tool's by its slot, or a subtool's by its number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Owner {
    Tool(usize),
    Subtool(usize),
    /// The call is of a subtool that has no row. It counts towards this tool, and is in no streak.
    PastCap(usize),
}

pub struct Streaks {
    /// Of equals, the one that ended first wins.
    pub longest: Top<Streak>,
    /// By owner and session.
    open: HashMap<(Owner, u64), Open>,
    sessions_of_open: SessionFilter,
    /// How many edits and calls of the file came before the current partial.
    edits: u64,
    calls: u64,
    /// The call at which streaks last lapsed.
    lapsed_at: u64,
}

struct Open {
    streak: Streak,
    first_call: u64,
    last_call: u64,
    last: Attempt,
}

/// A bit for each hash of a session, cut short. Most successes end no streak, and this spares them the table.
struct SessionFilter(Box<[u64; 1 << 10]>);

impl SessionFilter {
    fn of(sessions: impl Iterator<Item = u64>) -> Self {
        let mut filter = Self(Box::new([0; _]));
        sessions.for_each(|session| filter.add(session));
        filter
    }

    fn add(&mut self, session: u64) {
        self.0[usize::from(session as u16 / 64)] |= 1 << (session % 64);
    }

    fn may_have(&self, session: u64) -> bool {
        self.0[usize::from(session as u16 / 64)] >> (session % 64) & 1 == 1
    }
}

impl Streaks {
    pub fn new() -> Self {
        let rank = |streak: &Streak| {
            u128::from(streak.errors) << 64 | u128::from(streak.total_duration_ms)
        };
        let (open, sessions_of_open) = (HashMap::default(), SessionFilter::of(std::iter::empty()));
        Self { longest: Top::by(rank), open, sessions_of_open, edits: 0, calls: 0, lapsed_at: 0 }
    }

    /// Takes the steps of `rows` rows. `begin` gives an empty streak from a row and its cause.
    pub fn record(
        &mut self,
        Steps { steps, spells, edits }: &Steps,
        rows: usize,
        owners: &[Owner],
        mut begin: impl FnMut(usize, usize) -> Streak,
    ) {
        for &Step { row, part, session, spell } in steps {
            if spell.is_none() && !self.sessions_of_open.may_have(session) {
                continue;
            }
            let key = (owners[part as usize], session);
            if matches!(key.0, Owner::PastCap(_)) {
                continue;
            }
            let call = self.calls + u64::from(row);
            self.lapse_until(call);
            let Some(spell) = spell.map(|index| &spells[index as usize]) else {
                self.end(key);
                continue;
            };
            let first = spell.first.after(self.edits);
            let earlier = self.open.get(&key).filter(|_| !spell.follows_success);
            let continues = earlier.is_some_and(|open| !first.is_progress_from(open.last));
            if earlier.is_some() && !continues {
                self.end(key);
            }
            if continues || spell.errors >= MIN_STREAK || !spell.ends_in_success {
                self.sessions_of_open.add(session);
                let open = self.open.entry(key).or_insert_with(|| {
                    let streak = begin(row as usize, spell.first_cause);
                    Open { streak, first_call: call, last_call: call, last: first }
                });
                open.last = spell.last.after(self.edits);
                open.last_call = self.calls + u64::from(spell.last_row);
                open.streak.errors += spell.errors;
                open.streak.total_duration_ms += spell.duration_ms;
                open.streak.input_tokens += spell.input_tokens;
                open.streak.output_tokens += spell.output_tokens;
            }
        }
        (self.edits, self.calls) = (self.edits + edits, self.calls + rows as u64);
        self.lapse_until(self.calls);
    }

    pub fn end_file(&mut self) {
        self.end_where(|_, _| true);
        (self.calls, self.lapsed_at) = (0, 0);
    }

    /// Streaks lapse at fixed calls, so that it does not matter where partials end.
    fn lapse_until(&mut self, call: u64) {
        while call >= self.lapsed_at + LAPSE_CALLS {
            let before = self.lapsed_at;
            self.end_where(|session, open| session != 0 && open.last_call < before);
            self.sessions_of_open = SessionFilter::of(self.open.keys().map(|key| key.1));
            self.lapsed_at += LAPSE_CALLS;
        }
    }

    fn end_where(&mut self, ends: impl Fn(u64, &Open) -> bool) {
        let ended = self.open.extract_if(|&(_, session), open| ends(session, open));
        let mut ended: Vec<_> =
            ended.filter(|(_, open)| open.streak.errors >= MIN_STREAK).collect();
        ended.sort_by_key(|(_, open)| open.first_call);
        ended.into_iter().for_each(|(_, open)| self.longest.record(open.streak));
    }

    fn end(&mut self, key: (Owner, u64)) {
        let open = (!self.open.is_empty()).then(|| self.open.remove(&key)).flatten();
        if let Some(Open { streak, .. }) = open.filter(|open| open.streak.errors >= MIN_STREAK) {
            self.longest.record(streak);
        }
    }
}
