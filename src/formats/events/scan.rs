//! The scanner: the fast parser, which yields a whole valid event or declines.
//!
//! It reports no errors. Whatever it declines goes to struson, so declining is always safe, and
//! accepting is right only for what struson would accept with the same result.

use fearless_simd::{Level, Simd, dispatch};

use super::layout::{Layout, Next, State};
use super::names::{Name, NameCache};
use crate::event::rules::{self, Field, Rules, Value};
use crate::event::{Batch, Extras, Row};
use crate::json::{Cursor, Decimal};
use crate::{Status, limits};

/// What stands between two events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Separator {
    Comma,
    Whitespace,
}

pub struct Scanner {
    level: Level,
    lenient: bool,
    layout: Layout,
    names: NameCache,
    /// The fields of the current event that need more than a number.
    unusual: Unusual,
    pub batch: Batch,
    /// Indexes of the rows that leniency repaired, in order.
    pub repairs: Vec<(usize, Field)>,
}

/// Cleared by the event that uses it, so that plain events never touch it.
struct Unusual {
    rules: Rules,
    extras: Extras<()>,
    error: String,
    subtool: String,
}

/// Set, beside a bit for each field read, when [`Unusual`] holds something.
const IS_UNUSUAL: u32 = 1 << Field::ALL.len();
const REQUIRED: u32 = (1 << Field::REQUIRED.len()) - 1;

impl Scanner {
    pub fn new(level: Level, lenient: bool) -> Box<Self> {
        Box::new(Self {
            level,
            lenient,
            layout: Layout::new(),
            names: NameCache::new(),
            unusual: Unusual {
                rules: Rules::new(lenient),
                extras: Extras::default(),
                error: String::new(),
                subtool: String::new(),
            },
            batch: Batch::default(),
            repairs: Vec::new(),
        })
    }

    pub fn clear(&mut self) {
        self.layout.forget();
        self.names.clear();
        self.batch.clear();
        self.repairs.clear();
    }

    /// Adds events to the batch, each with its separator before it, until it has to decline.
    /// Returns the end of the last event, and leaves the cursor where it gave up. The cursor's
    /// bytes begin at the stream offset `offset`.
    pub fn scan(&mut self, cursor: &mut Cursor<'_>, offset: u64, separator: Separator) -> usize {
        let start = *cursor;
        let (end, gave_up_at) =
            dispatch!(self.level, simd => self.scan_with(simd, start, offset, separator));
        cursor.at = gave_up_at;
        end
    }

    #[inline(always)]
    fn scan_with<S: Simd>(
        &mut self,
        simd: S,
        mut cursor: Cursor<'_>,
        offset: u64,
        separator: Separator,
    ) -> (usize, usize) {
        self.unusual.reset(self.lenient);
        loop {
            let end = cursor.at;
            if self.event(simd, &mut cursor, offset, separator).is_none() {
                return (end, cursor.at);
            }
        }
    }

    #[inline(always)]
    fn event<S: Simd>(
        &mut self,
        simd: S,
        cursor: &mut Cursor<'_>,
        offset: u64,
        separator: Separator,
    ) -> Option<()> {
        let gap_start = cursor.at;
        let mut state = State::before_event(separator);
        let mut seen = 0;
        let mut tool = 0;
        let mut integers = [0; Field::ALL.len()];
        loop {
            let step = self.layout.pass_gap(simd, cursor, state)?;
            state = step.state;
            let field = match step.next {
                Next::Field(field) => field,
                Next::EndOfEvent => break,
                Next::Ignored => {
                    cursor.out_of_line(
                        simd,
                        #[inline(always)]
                        |cursor| cursor.skip_value(simd),
                    )?;
                    continue;
                }
            };
            // A repeated key is rare enough to leave to struson.
            (seen & 1 << field as u32 == 0).then_some(())?;
            seen |= 1 << field as u32;
            match field {
                Field::Tool => tool = self.tool(simd, cursor)?,
                Field::Status if cursor.eat(br#""ok""#) => {}
                Field::StartedAt | Field::Duration | Field::InputTokens | Field::OutputTokens
                    if let Some(integer) = cursor.short_integer() =>
                {
                    integers[field as usize] = integer;
                }
                _ => {
                    seen |= IS_UNUSUAL;
                    integers[field as usize] = cursor.out_of_line(
                        simd,
                        #[inline(always)]
                        |cursor| self.unusual.read(simd, cursor, field),
                    )?;
                }
            }
        }
        (seen & REQUIRED == REQUIRED).then_some(())?;

        let extras = if seen & IS_UNUSUAL == 0 { Row::PLAIN } else { self.take_unusual() };
        let opening_brace = cursor.bytes[gap_start..].iter().position(|&byte| byte == b'{')?;
        self.batch.push_row(Row {
            started_at_ms: integers[Field::StartedAt as usize],
            duration_ms: integers[Field::Duration as usize],
            input_tokens: integers[Field::InputTokens as usize],
            output_tokens: integers[Field::OutputTokens as usize],
            byte: offset + (gap_start + opening_brace) as u64,
            tool,
            extras,
        });
        Some(())
    }

    #[inline(always)]
    fn tool<S: Simd>(&mut self, simd: S, cursor: &mut Cursor<'_>) -> Option<u32> {
        if let Some((name, len)) = Name::peek(simd, cursor)
            && let Some(tool) = self.names.get(&name)
        {
            cursor.at += len;
            return Some(tool);
        }
        cursor.out_of_line(
            simd,
            #[inline(always)]
            |cursor| {
                let name = Name::peek(simd, cursor);
                let value = value(simd, cursor, limits::TOKEN_BYTES)?;
                let tool = self.batch.intern(rules::tool(&value).ok()?);
                if let Some((name, _)) = name {
                    self.names.insert(name, tool);
                }
                Some(tool)
            },
        )
    }

    #[inline(never)]
    fn take_unusual(&mut self) -> u32 {
        let Unusual { rules, extras, error, subtool } = &self.unusual;
        self.repairs.extend(rules.repaired.map(|field| (self.batch.rows().len(), field)));
        let extras = self.batch.add_extras(Extras {
            status: extras.status,
            error: extras.error.map(|()| error.as_str()),
            subtool: extras.subtool.map(|()| subtool.as_str()),
            context_bytes: extras.context_bytes,
            spent_on: extras.spent_on,
        });
        self.unusual.reset(self.lenient);
        extras
    }
}

impl Unusual {
    fn reset(&mut self, lenient: bool) {
        self.rules = Rules::new(lenient);
        self.extras = Extras::default();
    }

    /// Reads any field but the tool, by the rules. Returns its value if it is an integer field.
    #[inline(always)]
    fn read<S: Simd>(&mut self, simd: S, cursor: &mut Cursor<'_>, field: Field) -> Option<u64> {
        if field == Field::Status && cursor.eat(br#""error""#) {
            self.extras.status = Status::Error;
            return Some(0);
        }
        if field == Field::ContextBytes
            && let Some(bytes) = cursor.short_integer()
        {
            self.extras.context_bytes = Some(bytes);
            return Some(0);
        }
        let max_bytes =
            if field == Field::Error { limits::MESSAGE_BYTES } else { limits::TOKEN_BYTES };
        let value = value(simd, cursor, max_bytes)?;
        let extras = &mut self.extras;
        match field {
            Field::Status => extras.status = self.rules.status(&value).ok()?,
            Field::Error => {
                let error = self.rules.error(&value).ok()?;
                extras.error = error.map(|error| error.clone_into(&mut self.error));
            }
            Field::Subtool => {
                let subtool = rules::subtool(&value);
                extras.subtool = subtool.map(|subtool| subtool.clone_into(&mut self.subtool));
            }
            Field::ContextBytes => extras.context_bytes = rules::context_bytes(&value),
            Field::SpentOn => extras.spent_on = rules::spent_on(&value),
            _ => return self.rules.integer(field, &value).ok(),
        }
        Some(0)
    }
}

/// Declines a string that is spelled in more than `max_bytes`, and a number past its limit.
#[inline(always)]
fn value<'a, S: Simd>(simd: S, cursor: &mut Cursor<'a>, max_bytes: usize) -> Option<Value<'a>> {
    Some(match cursor.next_token() {
        b'"' => {
            let text = cursor.string(simd).filter(|text| text.spelling().len() <= max_bytes)?;
            Value::String(text.decode())
        }
        b'-' | b'0'..=b'9' => {
            let number = cursor.number().filter(|number| number.len() <= limits::TOKEN_BYTES)?;
            Value::Number(Decimal::parse(str::from_utf8(number).ok()?)?)
        }
        _ if cursor.eat(b"null") => Value::Null,
        _ => cursor.skip_value(simd).map(|()| Value::Other)?,
    })
}
