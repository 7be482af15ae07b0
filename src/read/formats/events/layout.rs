//! What the scanner has learned about how a trace is written.
//!
//! Between two values that vary, a writer puts the same bytes every time:
//!
//! ```text
//! ,{"tool":"fetch","duration_ms":450,"status":"ok","started_at_ms":1120}
//! ^^^^^^^^^^      ^^^^^^^^^^^^^^^   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^    ^
//! ```
//!
//! The first time, such a *gap* is parsed token by token. After that, one vector comparison passes
//! it. No key order or spacing is built in, so no writer is favoured.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

use super::tokens::{Separator, scalar};
use crate::limits;
use crate::scan::json::{Cursor, Raw, Text};
use crate::table::rules::Field;
use crate::table::{Status, Wanted};

pub const GAP_BYTES: usize = 64;
/// Enough for the usual fields in any order.
const GAPS_PER_STATE: usize = 11;
/// One for each field, then one for each separator. Ignored keys share the rest.
const STATES: usize = 32;
const FIRST_IGNORED_STATE: usize = Field::ALL.len() + 2;

/// What a gap leads to.
#[derive(Clone, Copy)]
pub enum Next {
    /// The value of a field that must be an integer.
    Integer,
    /// The tool's name, just after its opening quote.
    ToolName,
    /// Likewise for the subtool.
    SubtoolName,
    /// The value of any other field.
    Field,
    /// A value that is a part of the scope, or may have some within it.
    Part,
    Ignored,
    /// Another gap: this one ended with the status `"ok"`, or a subtool of `null`.
    Gap,
    /// Another gap: this one ended with the status `"error"`.
    GapAfterError,
    EndOfEvent,
    /// The gap was a placeholder, or is not valid.
    Decline,
}

/// What was read last, which predicts the gap to come.
#[derive(Clone, Copy, PartialEq)]
pub struct State(u8);

impl State {
    pub fn before_event(separator: Separator) -> Self {
        Self(Field::ALL.len() as u8 + separator as u8)
    }

    fn after_ignored(key: &[u8]) -> Self {
        let hash = key.len() * 7 + usize::from(key.first().copied().unwrap_or(0));
        Self((FIRST_IGNORED_STATE + hash % (STATES - FIRST_IGNORED_STATE)) as u8)
    }

    /// For the state of a field, this is also the field's own number.
    #[inline(always)]
    pub fn index(self) -> usize {
        usize::from(self.0) % STATES
    }

    pub fn field(self) -> Option<Field> {
        Field::ALL.get(self.index()).copied()
    }

    fn separator(self) -> Option<Separator> {
        let separators = [Separator::Comma, Separator::Whitespace];
        separators.into_iter().find(|&separator| Self::before_event(separator) == self)
    }
}

/// What the scanner learns by passing a gap: what comes next, and the state that it is then in.
#[derive(Clone, Copy)]
pub struct Transition {
    pub next: Next,
    pub state: State,
    /// A bit for each field whose key was in the gap.
    pub fields: u32,
    /// For [`Next::Part`]: the part's number, and how much of its key the gap's key was.
    pub part: [u8; 2],
}

impl Transition {
    const fn to(next: Next, state: State) -> Self {
        Self { next, state, fields: 0, part: [0; 2] }
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Gap {
    bytes: [u8; GAP_BYTES],
    /// A bit for each of the first `len` bytes.
    mask: u64,
    len: u8,
    pub transition: Transition,
}

impl Gap {
    /// Only bytes that are valid nowhere match it.
    const PLACEHOLDER: Self = Self {
        bytes: [0xFF; GAP_BYTES],
        mask: u64::MAX,
        len: 0,
        transition: Transition::to(Next::Decline, State(0)),
    };

    /// A gap is always shorter than `GAP_BYTES`, so the `%` changes nothing. It proves that to the
    /// compiler, which then drops the bounds check on the value after the gap.
    #[inline(always)]
    pub fn len(&self) -> usize {
        usize::from(self.len) % GAP_BYTES
    }

    #[inline(always)]
    fn matches<S: Simd>(&self, simd: S, block: u8x64<S>) -> bool {
        block.simd_ne(u8x64::load_array_ref(simd, &self.bytes)).to_bitmask() & self.mask == 0
    }
}

pub struct Layout {
    /// The first gap learned for every state.
    first: [Gap; STATES],
    /// The second, and so on. They are made when needed, since a small file needs few.
    later: Vec<[Gap; STATES]>,
    /// How many gaps each state has learned.
    known: [u8; STATES],
    pub wanted: Wanted,
}

impl Layout {
    pub fn new(wanted: Wanted) -> Self {
        Self { first: [Gap::PLACEHOLDER; STATES], later: Vec::new(), known: [0; STATES], wanted }
    }

    /// Nothing is ever evicted, so this is how a change of writer is followed.
    pub fn forget(&mut self) {
        for (first, known) in self.first.iter_mut().zip(&mut self.known) {
            if std::mem::take(known) > 0 {
                *first = Gap::PLACEHOLDER;
            }
        }
    }

    /// The learned gap that `ahead` starts with.
    #[inline(always)]
    pub fn find<S: Simd>(&self, simd: S, state: State, ahead: &[u8; GAP_BYTES]) -> Option<&Gap> {
        let block = u8x64::load_array_ref(simd, ahead);
        let first = &self.first[state.index()];
        if first.matches(simd, block) {
            return Some(first);
        }
        let known = usize::from(self.known[state.index()]);
        for gaps in self.later.get(..known.checked_sub(1)?)? {
            if gaps[state.index()].matches(simd, block) {
                return Some(&gaps[state.index()]);
            }
        }
        None
    }

    /// Parses the gap at the cursor, and remembers it if there is room.
    #[inline(always)]
    pub fn learn<S: Simd>(
        &mut self,
        simd: S,
        state: State,
        cursor: &mut Cursor<'_>,
    ) -> Option<Transition> {
        let start = cursor.at;
        let mut transition = parse_gap(simd, cursor, state, &self.wanted)?;
        // Only a state's first gaps are joined: in shuffled events, pairs would fill all the room.
        let mut longer = *cursor;
        if matches!(transition.next, Next::Gap)
            && self.known[state.index()] < 2
            && let Some(further) = parse_gap(simd, &mut longer, transition.state, &self.wanted)
            && longer.at - start < GAP_BYTES
            && further.fields & transition.fields == 0
        {
            *cursor = longer;
            transition = Transition { fields: transition.fields | further.fields, ..further };
        }
        let bytes = &cursor.bytes[start..cursor.at];
        let known = &mut self.known[state.index()];
        if bytes.len() < GAP_BYTES && usize::from(*known) < GAPS_PER_STATE {
            if self.later.len() < usize::from(*known) {
                self.later.push([Gap::PLACEHOLDER; STATES]);
            }
            let gaps = usize::from(*known)
                .checked_sub(1)
                .map_or(&mut self.first, |later| &mut self.later[later]);
            let gap = &mut gaps[state.index()];
            gap.bytes[..bytes.len()].copy_from_slice(bytes);
            (gap.mask, gap.len, gap.transition) =
                ((1 << bytes.len()) - 1, bytes.len() as u8, transition);
            *known += 1;
        }
        Some(transition)
    }
}

#[inline(always)]
fn parse_gap<S: Simd>(
    simd: S,
    cursor: &mut Cursor<'_>,
    state: State,
    wanted: &Wanted,
) -> Option<Transition> {
    match state.separator() {
        Some(Separator::Comma) => cursor.expect(b',').and_then(|()| cursor.expect(b'{'))?,
        Some(Separator::Whitespace) => cursor.expect(b'{')?,
        None if cursor.expect(b'}').is_some() => {
            return Some(Transition::to(Next::EndOfEvent, state));
        }
        None => cursor.expect(b',')?,
    }
    cursor.next_token();
    let key = cursor.string(simd).filter(|key| key.spelling().len() <= limits::TOKEN_BYTES)?;
    cursor.expect(b':')?;
    cursor.next_token();
    let field = if key.spelling().contains(&b'\\') {
        wanted.field(key.decode().as_bytes())
    } else {
        wanted.field(key.spelling())
    };
    let Some(field) = field else {
        let state = State::after_ignored(key.spelling());
        offer_member(key, &cursor.bytes[cursor.at..], wanted);
        let key = (!wanted.parts.is_empty()).then(|| key.decode());
        return Some(match key.and_then(|key| Some([wanted.part_through(&key)?, key.len()])) {
            Some(part) => {
                Transition { part: part.map(|n| n as u8), ..Transition::to(Next::Part, state) }
            }
            None => Transition::to(Next::Ignored, state),
        });
    };
    let next = match field {
        _ if !wanted.includes(field) => Next::Ignored,
        Field::Status if wanted.mapping.is_some() => {
            match wanted.mapping.as_ref()?.status(&scalar(simd, cursor, GAP_BYTES)?)? {
                Status::Ok => Next::Gap,
                Status::Error => Next::GapAfterError,
            }
        }
        _ if wanted.mapping.as_ref().is_some_and(|mapping| !mapping.is_plain(field)) => Next::Field,
        Field::Tool => cursor.eat(b"\"").then_some(Next::ToolName)?,
        Field::Subtool if cursor.eat(b"\"") => Next::SubtoolName,
        // A gap that ended before this value would also match before a name, and lose it.
        Field::Subtool => cursor.eat(b"null").then_some(Next::Gap)?,
        Field::Status if cursor.eat(br#""ok""#) => Next::Gap,
        Field::Status if cursor.eat(br#""error""#) => Next::GapAfterError,
        _ if field.is_integer() => Next::Integer,
        _ => Next::Field,
    };
    Some(Transition { fields: field.bit(), ..Transition::to(next, State(field as u8)) })
}

/// A layout is learned once, so a name within an object is offered only from the first event that has it.
#[inline(never)]
fn offer_member(key: Text<'_>, from_value_on: &[u8], wanted: &Wanted) {
    wanted
        .open_searches()
        .for_each(|search| search.offer_fields(&key.decode(), Raw(from_value_on)));
}
