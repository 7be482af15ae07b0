//! Calls and turns as a log holds them. Memory grows with their number, so every byte counts.

use xxhash_rust::xxh3::xxh3_64;

use super::facts::NewCall;
use super::id::Id;
use super::index::{CallIndex, TurnIndex};
use crate::error::Place;
use crate::read::ledger::TextAt;
use crate::read::ledger::rows::{NoteKind, State, TurnKind};
use crate::table::prices::Usd;
use crate::table::{Label, ScopeId, Shortfall, SpentOn, Terms, Usage};

/// A number in six bytes, or none. It saturates at 8,900 years of milliseconds, or 281 TB.
#[derive(Clone, Copy)]
pub struct Short([u16; 3]);

impl Default for Short {
    fn default() -> Self {
        Self::new(None)
    }
}

impl Short {
    const NONE: u64 = (1 << 48) - 1;

    pub fn new(number: impl Into<Option<u64>>) -> Self {
        let bits = number.into().map_or(Self::NONE, |number| number.min(Self::NONE - 1));
        Self([bits as u16, (bits >> 16) as u16, (bits >> 32) as u16])
    }

    pub fn get(self) -> Option<u64> {
        let [low, middle, high] = self.0.map(u64::from);
        Some(low | middle << 16 | high << 32).filter(|&bits| bits != Self::NONE)
    }

    pub fn or_zero(self) -> u64 {
        self.get().unwrap_or(0)
    }
}

/// What many calls have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallKind {
    pub tool: Label,
    pub subtool: Label,
    pub scope: ScopeId,
}

#[repr(Rust, packed(4))]
pub struct PackedCall {
    pub started_at_ms: Short,
    pub duration_ms: Short,
    /// The size is unknown where the format does not record it.
    pub context_bytes: Short,
    byte: Short,
    line: u32,
    /// A hash of the tool and its arguments, and perhaps of the session.
    fingerprint: u64,
    /// An index into the log's `call_kinds`.
    pub kind: u32,
    pub turn: TurnIndex,
    pub state: State,
    pub spent_on: Option<SpentOn>,
}

impl PackedCall {
    pub fn new(call: &NewCall, kind: usize, session: u64, place: Place) -> Self {
        // Without a start, nothing but its session tells a short id from the same one elsewhere.
        let needs_session = call.id.may_recur() && call.started_at_ms.is_none();
        Self {
            started_at_ms: Short::new(call.started_at_ms),
            duration_ms: Short::new(None),
            context_bytes: Short::new(call.arguments.as_ref().map(|arguments| arguments.bytes)),
            byte: Short::new(place.byte),
            line: saturate(place.line),
            fingerprint: call.arguments.as_ref().map_or(0, |arguments| arguments.fingerprint)
                ^ xxh3_64(call.tool.as_bytes())
                ^ if needs_session { session } else { 0 },
            kind: kind as u32,
            turn: TurnIndex::NONE,
            state: State::Open,
            spent_on: call.spent_on,
        }
    }

    /// Returns what the call shares with its copies. A fork may give them new times, so the start
    /// counts only where the id cannot be trusted.
    pub fn identity(&self, id: Id) -> Id {
        let start = if id.may_recur() { self.started_at_ms.or_zero() } else { 0 };
        id.and([self.fingerprint, start].map(u64::to_le_bytes).as_flattened())
    }

    /// Returns the time from the call's start to `end_ms`, if both are known.
    pub fn ms_until(&self, end_ms: Option<u64>) -> Option<u64> {
        Some(end_ms?.saturating_sub(self.started_at_ms.get()?))
    }

    pub fn place(&self) -> Place {
        Place { line: self.line.into(), byte: self.byte.or_zero() }
    }
}

pub struct PackedTurn {
    pub kind: TurnKind,
    pub follows_compaction: bool,
    pub further_requests: u16,
    pub at_ms: Short,
    pub duration_ms: Short,
    pub lead_ms: u32,
    input_tokens: Short,
    output_tokens: Short,
    cache_read_tokens: Short,
    cache_write_tokens: u32,
    long_write_tokens: u32,
    estimated_output_tokens: u32,
    stated_cost: Short,
    searches: u16,
    terms: Terms,
    shortfall: Shortfall,
    byte: Short,
    line: u32,
    pub scope: ScopeId,
}

impl PackedTurn {
    pub fn new(at_ms: Option<u64>, scope: ScopeId, kind: TurnKind, place: Place) -> Self {
        let (none, zero) = (Short::new(None), Short::new(0));
        Self {
            at_ms: Short::new(at_ms),
            duration_ms: none,
            input_tokens: zero,
            output_tokens: zero,
            cache_read_tokens: zero,
            cache_write_tokens: 0,
            long_write_tokens: 0,
            estimated_output_tokens: 0,
            stated_cost: zero,
            searches: 0,
            terms: Terms::default(),
            shortfall: Shortfall::None,
            lead_ms: 0,
            byte: Short::new(place.byte),
            line: saturate(place.line),
            scope,
            kind,
            follows_compaction: false,
            further_requests: 0,
        }
    }

    pub fn place(&self) -> Place {
        Place { line: self.line.into(), byte: self.byte.or_zero() }
    }

    pub fn lengthen(&mut self, more_ms: Option<u64>) {
        if let Some(more_ms) = more_ms {
            self.duration_ms = Short::new(self.duration_ms.or_zero().saturating_add(more_ms));
        }
    }

    pub fn set_usage(&mut self, usage: Usage) {
        self.input_tokens = Short::new(usage.input_tokens);
        self.output_tokens = Short::new(usage.output_tokens);
        self.cache_read_tokens = Short::new(usage.cache_read_tokens);
        self.cache_write_tokens = saturate(usage.cache_write_tokens);
        self.long_write_tokens = saturate(usage.long_write_tokens);
        self.estimated_output_tokens = saturate(usage.estimated_output_tokens);
        self.stated_cost = Short::new(usage.stated_cost.billionths());
        self.searches = usage.searches.try_into().unwrap_or(u16::MAX);
        (self.terms, self.shortfall) = (usage.terms, usage.shortfall);
    }

    pub fn usage(&self) -> Usage {
        Usage {
            input_tokens: self.input_tokens.or_zero(),
            cache_read_tokens: self.cache_read_tokens.or_zero(),
            cache_write_tokens: self.cache_write_tokens.into(),
            long_write_tokens: self.long_write_tokens.into(),
            output_tokens: self.output_tokens.or_zero(),
            estimated_output_tokens: self.estimated_output_tokens.into(),
            stated_cost: Usd(self.stated_cost.or_zero()),
            searches: self.searches.into(),
            terms: self.terms,
            shortfall: self.shortfall,
        }
    }
}

/// What a note is about, if that is not its run.
#[derive(Clone, Copy)]
pub enum Subject {
    None,
    Call(CallIndex),
    Turn(TurnIndex),
    /// A span, by its id.
    Named(u64),
}

pub struct PackedNote {
    pub kind: NoteKind,
    pub scope: ScopeId,
    pub at_ms: Short,
    pub duration_ms: Short,
    byte: Short,
    line: u32,
    /// A hash of a prompt or of a server's name, which tells the note from others of its time. A span has its
    /// parent's id here.
    pub hash: u64,
    pub subject: Subject,
    pub text: TextAt,
    pub task: TextAt,
    pub error: TextAt,
}

impl PackedNote {
    pub fn new(
        kind: NoteKind,
        scope: ScopeId,
        [at_ms, duration_ms]: [Option<u64>; 2],
        place: Place,
    ) -> Self {
        Self {
            kind,
            scope,
            at_ms: Short::new(at_ms),
            duration_ms: Short::new(duration_ms),
            byte: Short::new(place.byte),
            line: saturate(place.line),
            hash: 0,
            subject: Subject::None,
            text: TextAt::NONE,
            task: TextAt::NONE,
            error: TextAt::NONE,
        }
    }

    pub fn place(&self) -> Place {
        Place { line: self.line.into(), byte: self.byte.or_zero() }
    }
}

pub fn saturate(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
