//! The scanner: the fast parser, which yields a whole valid event or declines.
//!
//! It reports no errors. Whatever it declines goes to struson, so declining is always safe, and
//! accepting is right only for what struson would accept with the same result.

use std::sync::Arc;

use fearless_simd::{Level, Simd, dispatch};

use super::layout::{GAP_BYTES, Layout, Next, State, Transition};
use super::names::{NAME_BYTES, Name, NameCache};
use super::parts::Parts;
use super::tokens::{Separator, scalar};
use crate::limits;
use crate::read::formats::Settings;
use crate::scan::json::{Cursor, is_whitespace, short_integer};
use crate::table::rules::{self, Field, Rules, Value};
use crate::table::{Batch, Extras, Format, Label, Mapping, Row, ScopeId, Status, Unknown};

pub struct Scanner {
    level: Level,
    lenient: bool,
    layout: Layout,
    names: NameCache,
    /// The fields of the current event that need more than a number.
    unusual: Unusual,
    parts: Parts,
    pub batch: Batch,
    /// Indexes of the rows that leniency repaired, in order.
    pub repairs: Vec<(usize, Field)>,
}

/// Cleared by the event that uses it, so that plain events never touch it.
struct Unusual {
    rules: Rules,
    mapping: Option<Arc<Mapping>>,
    extras: Extras<()>,
    error: String,
}

/// The integer fields of the current event, by their numbers.
///
/// They lie a word apart. Side by side, the compiler would fetch them with one wide load, which the
/// processor cannot serve from the narrow stores just before it: that took a fifth of the time.
struct Integers([[u64; 2]; INTEGER_SLOTS]);

/// The integer fields come first among the fields, and this is the last of them.
const INTEGER_SLOTS: usize = Field::ContextBytes as usize + 1;

impl Integers {
    #[inline(always)]
    fn absent() -> Self {
        let mut integers = Self([[0; 2]; INTEGER_SLOTS]);
        integers.set(Field::ContextBytes as usize, Row::NO_SIZE);
        integers
    }

    /// The `%` changes no integer field's number, and spares a bounds check.
    #[inline(always)]
    fn set(&mut self, field: usize, value: u64) {
        self.0[field % INTEGER_SLOTS][0] = value;
    }

    #[inline(always)]
    fn get(&self, field: Field) -> u64 {
        self.0[field as usize][0]
    }
}

/// Set, beside a bit for each field read, when [`Unusual`] holds something.
const IS_UNUSUAL: u32 = 1 << Field::ALL.len();
/// Likewise when [`Parts`] does.
const HAS_SCOPE: u32 = IS_UNUSUAL << 1;
const REQUIRED: u32 = (1 << Field::REQUIRED.len()) - 1;
/// A gap and a short value, so that one bounds check covers both.
const VIEW_BYTES: usize = GAP_BYTES + NAME_BYTES;

impl Scanner {
    /// None if struson is to read alone.
    pub fn new(settings: &Settings) -> Option<Box<Self>> {
        let &Settings { lenient, ref wanted, tuning, .. } = settings;
        wanted
            .mapping
            .as_ref()
            .is_none_or(|it| it.is_flat(|path| wanted.part_through(path).is_some()))
            .then_some(())?;
        Some(Box::new(Self {
            level: tuning.scanner?,
            lenient,
            layout: Layout::new(wanted.clone()),
            parts: Parts::new(wanted),
            names: NameCache::new(),
            unusual: Unusual {
                rules: Rules::new(lenient),
                mapping: wanted.mapping.clone(),
                extras: Extras::default(),
                error: String::new(),
            },
            batch: Batch::new(settings.heading(Format::Events)),
            repairs: Vec::new(),
        }))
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
        self.parts.reset();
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
        let mark = offset + cursor.at as u64;
        let mut state = State::before_event(separator);
        let mut seen = 0;
        let (mut tool, mut subtool) = (Label::NONE, Label::NONE);
        let mut integers = Integers::absent();
        let mut spare = None;
        loop {
            let view: &[u8; VIEW_BYTES] = cursor.ahead(&mut spare);
            let (transition, value): (Transition, &[u8; NAME_BYTES]) =
                match self.layout.find(simd, state, view.first_chunk()?) {
                    Some(gap) => {
                        cursor.at += gap.len();
                        (gap.transition, view[gap.len()..].first_chunk()?)
                    }
                    None if matches!(view[0], b'.' | b'e' | b'E') => {
                        // What was taken for an integer goes on. Read it again, by the rules.
                        let field = state.field().filter(|field| field.is_integer())?;
                        cursor.at = start_of_integer(&cursor.bytes[..cursor.at])?;
                        seen |= IS_UNUSUAL;
                        integers.set(field as usize, self.unusual_field(simd, cursor, field)?);
                        continue;
                    }
                    None => {
                        let transition = cursor.out_of_line(
                            simd,
                            #[inline(always)]
                            |cursor| self.layout.learn(simd, state, cursor),
                        )?;
                        (transition, cursor.ahead(&mut spare).first_chunk()?)
                    }
                };
            // A repeated key is rare enough to leave to struson.
            (seen & transition.fields == 0).then_some(())?;
            seen |= transition.fields;
            state = transition.state;
            match transition.next {
                Next::Integer | Next::Field => {
                    if matches!(transition.next, Next::Integer)
                        && let Some((len, integer)) = short_integer(value.first_chunk()?)
                    {
                        cursor.at += len;
                        integers.set(state.index(), integer);
                        continue;
                    }
                    let field = state.field()?;
                    seen |= IS_UNUSUAL;
                    let integer = self.unusual_field(simd, cursor, field)?;
                    if field.is_integer() {
                        integers.set(field as usize, integer);
                    }
                }
                Next::ToolName => tool = self.name(simd, cursor, value, Field::Tool)?,
                Next::SubtoolName => subtool = self.name(simd, cursor, value, Field::Subtool)?,
                Next::EndOfEvent => break,
                Next::Gap => {}
                Next::GapAfterError => {
                    seen |= IS_UNUSUAL;
                    self.unusual.extras.status = Status::Error;
                }
                Next::Ignored if cursor.short_string(simd).is_some() => {}
                Next::Ignored => match short_integer(value.first_chunk()?) {
                    Some((len, _)) if matches!(value[len], b',' | b'}') => cursor.at += len,
                    _ => cursor.out_of_line(
                        simd,
                        #[inline(always)]
                        |cursor| cursor.skip_value(simd),
                    )?,
                },
                Next::Part => {
                    seen |= HAS_SCOPE;
                    let (part, wanted) = (transition.part.map(usize::from), &self.layout.wanted);
                    cursor.out_of_line(
                        simd,
                        #[inline(always)]
                        |cursor| self.parts.read(simd, cursor, part, wanted),
                    )?
                }
                Next::Decline => return None,
            }
        }
        if seen & REQUIRED != REQUIRED {
            self.unusual.excuse_times(seen)?;
            seen |= IS_UNUSUAL;
        }

        let scope = if seen & HAS_SCOPE == 0 {
            ScopeId::NONE
        } else {
            self.parts.take(&mut self.batch.scopes)
        };
        let row = || Row {
            started_at_ms: integers.get(Field::StartedAt),
            duration_ms: integers.get(Field::Duration),
            input_tokens: integers.get(Field::InputTokens),
            output_tokens: integers.get(Field::OutputTokens),
            context_bytes: integers.get(Field::ContextBytes),
            mark,
            tool,
            subtool,
            scope,
            extras: Row::PLAIN,
        };
        if seen & IS_UNUSUAL == 0 {
            // `push` would make the row on the stack, and stall on loading it from there at once.
            self.batch.rows.extend(std::iter::once_with(row))
        } else {
            self.push_unusual(row())
        }
        Some(())
    }

    /// The cursor is just after the name's opening quote, and `ahead` is what follows.
    #[inline(always)]
    fn name<S: Simd>(
        &mut self,
        simd: S,
        cursor: &mut Cursor<'_>,
        ahead: &[u8; NAME_BYTES],
        field: Field,
    ) -> Option<Label> {
        let (name, len) = Name::at_start_of(simd, ahead);
        if let Some(label) = self.names.get(&name) {
            cursor.at += len;
            return Some(label);
        }
        cursor.out_of_line(
            simd,
            #[inline(always)]
            |cursor| {
                let (name, len) = Name::at_start_of(simd, ahead);
                let first_quote_ends_at = cursor.at + len;
                cursor.at -= 1;
                let value = value(simd, cursor, limits::TOKEN_BYTES)?;
                let label = self.batch.labels.intern_some(match field {
                    Field::Tool => Some(rules::tool(&value).ok()?),
                    _ => rules::subtool(&value),
                });
                // A name short enough for the cache is valid in either field.
                if len <= NAME_BYTES && cursor.at == first_quote_ends_at && label != Label::NONE {
                    self.names.insert(name, label);
                }
                Some(label)
            },
        )
    }

    #[inline(always)]
    fn unusual_field<S: Simd>(
        &mut self,
        simd: S,
        cursor: &mut Cursor<'_>,
        field: Field,
    ) -> Option<u64> {
        cursor.out_of_line(
            simd,
            #[inline(always)]
            |cursor| self.unusual.read(simd, cursor, field),
        )
    }

    #[inline(never)]
    fn push_unusual(&mut self, mut row: Row) {
        let Unusual { rules, mapping, extras, error } = &mut self.unusual;
        if let Some(mapping) = mapping {
            [row.started_at_ms, row.duration_ms] =
                mapping.times([row.started_at_ms, row.duration_ms], &mut extras.unknown);
        }
        self.repairs.extend(rules.repaired.map(|field| (self.batch.rows.len(), field)));
        self.batch.push_with_extras(row, extras.with_error(extras.error.map(|()| &**error)));
        self.unusual.reset(self.lenient);
    }
}

impl Unusual {
    fn reset(&mut self, lenient: bool) {
        self.rules = Rules::new(lenient);
        self.extras = Extras::default();
    }

    /// A record that is read by a mapping may lack its times.
    #[inline(never)]
    fn excuse_times(&mut self, seen: u32) -> Option<()> {
        let lacks = |field: Field| seen & field.bit() == 0;
        self.extras.unknown.started_at_ms |= lacks(Field::StartedAt);
        self.extras.unknown.duration_ms |= lacks(Field::Duration);
        (self.mapping.is_some() && !lacks(Field::Tool) && !lacks(Field::Status)).then_some(())
    }

    /// Reads any field but the tool, by the rules. Returns its value if it is an integer field.
    #[inline(always)]
    fn read<S: Simd>(&mut self, simd: S, cursor: &mut Cursor<'_>, field: Field) -> Option<u64> {
        if field == Field::Unknown && cursor.expect(b'[').is_some() {
            return unknown(simd, cursor, &mut self.extras.unknown).and(Some(0));
        }
        if field == Field::Error
            && let Some(text) = cursor.short_string(simd)
        {
            str::from_utf8(text.spelling()).ok()?.clone_into(&mut self.error);
            self.extras.error = Some(());
            return Some(0);
        }
        let max_bytes =
            if field == Field::Error { limits::MESSAGE_BYTES } else { limits::TOKEN_BYTES };
        let value = match &self.mapping {
            Some(mapping) => mapping.value(field, scalar(simd, cursor, max_bytes)?),
            None => value(simd, cursor, max_bytes)?,
        };
        let extras = &mut self.extras;
        match field {
            Field::StartedAt | Field::Duration if matches!(value, Value::Absent) => {
                extras.unknown.insert(field.key())
            }
            Field::Status => extras.status = self.rules.status(&value).ok()?,
            Field::Error => {
                let error = self.rules.error(&value).ok()?;
                extras.error = error.map(|error| error.clone_into(&mut self.error));
            }
            // A value of the right type does not come here.
            Field::Subtool | Field::Unknown => {}
            Field::ContextBytes => {
                return Some(rules::amount(&value).unwrap_or(Row::NO_SIZE));
            }
            Field::SpentOn => extras.spent_on = rules::spent_on(&value),
            Field::StoppedBy => extras.stopped_by = rules::stopped_by(&value),
            Field::CarriedTokens => extras.carried_tokens = rules::amount(&value),
            Field::WorkMs => extras.work_ms = rules::amount(&value),
            Field::BoundedWorkMs => extras.bounded_work_ms = rules::amount(&value).unwrap_or(0),
            Field::HookMs => extras.hook_ms = rules::amount(&value).unwrap_or(0),
            Field::ApprovalMs => extras.approval_ms = rules::amount(&value).unwrap_or(0),
            _ => return self.rules.integer(field, &value).ok(),
        }
        Some(0)
    }
}

#[inline(always)]
fn value<'a, S: Simd>(simd: S, cursor: &mut Cursor<'a>, max_bytes: usize) -> Option<Value<'a>> {
    scalar(simd, cursor, max_bytes).map(Value::from)
}

/// Reads on from a `[`. Anything but a list of strings is declined.
#[inline(always)]
fn unknown<S: Simd>(simd: S, cursor: &mut Cursor<'_>, unknown: &mut Unknown) -> Option<()> {
    let mut has_more = cursor.next_token() != b']';
    while has_more {
        cursor.next_token();
        unknown.insert(&cursor.string(simd)?.decode());
        has_more = cursor.expect(b',').is_some();
    }
    cursor.expect(b']')
}

/// Where the value that `bytes` end with begins, if it is nothing but digits.
#[cold]
fn start_of_integer(bytes: &[u8]) -> Option<usize> {
    let before = bytes.iter().rposition(|byte| !byte.is_ascii_digit())?;
    (bytes[before] == b':' || is_whitespace(bytes[before])).then_some(before + 1)
}
