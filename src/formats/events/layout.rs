//! What the scanner has learned about how a trace is written.
//!
//! Between two values, a writer puts the same bytes every time:
//!
//! ```text
//! ,{"tool":"fetch","started_at_ms":1120,"duration_ms":450,"status":"ok"}
//! ^^^^^^^^^       ^^^^^^^^^^^^^^^^^    ^^^^^^^^^^^^^^^   ^^^^^^^^^^    ^
//! ```
//!
//! The first time, such a gap is parsed token by token. After that, one vector comparison passes
//! it. No key order or spacing is built in, so no writer is favoured.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

use super::scan::Separator;
use crate::event::rules::Field;
use crate::json::Cursor;
use crate::limits;

/// Keys that we ignore share the states that the fields and the separators leave free.
const STATES: usize = 32;
const FIRST_IGNORED_STATE: usize = Field::ALL.len() + 2;
/// Enough for the usual fields in any order.
const GAPS_PER_STATE: usize = 8;
const GAP_BYTES: usize = 64;

/// What a gap leads to.
#[derive(Clone, Copy)]
pub enum Next {
    Field(Field),
    Ignored,
    EndOfEvent,
}

/// What was read last, which predicts the gap to come.
#[derive(Clone, Copy)]
pub struct State(u8);

impl State {
    pub fn before_event(separator: Separator) -> Self {
        Self(Field::ALL.len() as u8 + separator as u8)
    }

    fn after_ignored(key: &[u8]) -> Self {
        let hash = key.len() * 7 + usize::from(key.first().copied().unwrap_or(0));
        Self((FIRST_IGNORED_STATE + hash % (STATES - FIRST_IGNORED_STATE)) as u8)
    }

    fn separator(self) -> Option<Separator> {
        [Separator::Comma, Separator::Whitespace]
            .into_iter()
            .find(|&separator| Self::before_event(separator).0 == self.0)
    }
}

/// A gap, once passed.
#[derive(Clone, Copy)]
pub struct Step {
    pub next: Next,
    pub state: State,
}

#[derive(Clone, Copy)]
struct Gap {
    bytes: [u8; GAP_BYTES],
    /// A bit for each of the first `len` bytes.
    mask: u64,
    len: u8,
    step: Step,
}

pub struct Layout {
    gaps: [[Gap; GAPS_PER_STATE]; STATES],
    /// How many of each state's gaps are in use.
    known: [u8; STATES],
}

impl Layout {
    pub fn new() -> Self {
        let step = Step { next: Next::EndOfEvent, state: State(0) };
        let unused = Gap { bytes: [0; GAP_BYTES], mask: 0, len: 0, step };
        Self { gaps: [[unused; GAPS_PER_STATE]; STATES], known: [0; STATES] }
    }

    /// Nothing is ever evicted, so this is how a change of writer is followed.
    pub fn forget(&mut self) {
        self.known = [0; STATES];
    }

    /// Passes the gap at the cursor, and stops on the first byte of the value after it, or on
    /// whitespace before that byte.
    #[inline(always)]
    pub fn pass_gap<S: Simd>(
        &mut self,
        simd: S,
        cursor: &mut Cursor<'_>,
        state: State,
    ) -> Option<Step> {
        let index = usize::from(state.0) % STATES;
        let block = u8x64::load_array(simd, cursor.ahead());
        for gap in self.gaps[index].iter().take(self.known[index].into()) {
            if block.simd_ne(u8x64::load_array_ref(simd, &gap.bytes)).to_bitmask() & gap.mask == 0 {
                cursor.at += usize::from(gap.len);
                return Some(gap.step);
            }
        }
        cursor.out_of_line(
            simd,
            #[inline(always)]
            |cursor| {
                let start = cursor.at;
                let step = parse_gap(simd, cursor, state)?;
                self.learn(index, &cursor.bytes[start..cursor.at], step);
                Some(step)
            },
        )
    }

    fn learn(&mut self, state: usize, bytes: &[u8], step: Step) {
        if bytes.len() <= GAP_BYTES
            && let Some(gap) = self.gaps[state].get_mut(usize::from(self.known[state]))
        {
            gap.bytes[..bytes.len()].copy_from_slice(bytes);
            gap.mask = u64::MAX >> (GAP_BYTES - bytes.len());
            gap.len = bytes.len() as u8;
            gap.step = step;
            self.known[state] += 1;
        }
    }
}

#[inline(always)]
fn parse_gap<S: Simd>(simd: S, cursor: &mut Cursor<'_>, state: State) -> Option<Step> {
    match state.separator() {
        Some(separator) => {
            if separator == Separator::Comma {
                cursor.expect(b',')?;
            }
            cursor.expect(b'{')?;
        }
        None if cursor.expect(b'}').is_some() => {
            return Some(Step { next: Next::EndOfEvent, state });
        }
        None => cursor.expect(b',')?,
    }
    cursor.next_token();
    let key = cursor.string(simd).filter(|key| key.spelling().len() <= limits::TOKEN_BYTES)?;
    cursor.expect(b':')?;
    cursor.next_token();
    let field = if key.spelling().contains(&b'\\') {
        Field::from_key(key.decode().as_bytes())
    } else {
        Field::from_key(key.spelling())
    };
    Some(match field {
        Some(field) => Step { next: Next::Field(field), state: State(field as u8) },
        None => Step { next: Next::Ignored, state: State::after_ignored(key.spelling()) },
    })
}
