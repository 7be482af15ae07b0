//! Finds the way from one record to the next. Outside the records it follows only brackets and keys.

use super::{Stop, Text, damage};
use crate::formats::chunks::BYTE_ORDER_MARK;
use crate::formats::format_guard::FormatGuard;
use crate::json::{Cursor, is_whitespace};

/// Enough to see a key past an opening brace and its indentation.
const LOOK_AHEAD_BYTES: usize = 64;
/// How much of a top-level object that is no batch is searched for the keys of another format.
const GUARDED_BYTES: usize = 16 << 10;

/// Where a format keeps its records.
pub struct Framing {
    /// The keys of the arrays of objects that lead down to the records, each with its other
    /// spellings. An object with the first is a *batch*. With no path, the records are top-level
    /// objects: one a line, pretty-printed, or in an array.
    pub path: &'static [&'static [&'static str]],
    /// A key that nearly every record has, and no object within one. Guesses go by it.
    pub record_key: &'static str,
    /// Each object of the path's first array is a *group* of records. This is the key of its
    /// *heading*, an object that says something about them all.
    pub heading_key: Option<&'static str>,
}

impl Framing {
    pub const fn top_level(record_key: &'static str) -> Self {
        Self { path: &[], record_key, heading_key: None }
    }
}

/// Inside the batch, its array, and a group.
const GROUP_DEPTH: usize = 3;

/// What the walk has come to.
#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    Record,
    Heading,
    /// It has just been passed.
    EndOfGroup,
}

#[derive(Clone, Copy, PartialEq)]
enum LastKey {
    Other,
    OfList,
    OfHeading,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Walk {
    Lines,
    Brackets(Brackets),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Brackets {
    /// Counted from the object of the last batch, so that it does not matter what wraps that.
    depth: usize,
    in_batch: bool,
    /// The depth inside the open array of records.
    list: Option<usize>,
    last_key: LastKey,
    in_string: bool,
}

impl Walk {
    pub const OUTSIDE: Self = Self::Brackets(Brackets::OUTSIDE);

    /// The walk at the start of an input, and as it will stand before each record.
    pub fn for_input(framing: &Framing, opening: &[u8]) -> (Self, Self) {
        let in_list = |depth| {
            Self::Brackets(Brackets {
                depth,
                in_batch: true,
                list: Some(depth),
                ..Brackets::OUTSIDE
            })
        };
        let mut cursor = Cursor::new(opening);
        if !framing.path.is_empty() {
            (Self::OUTSIDE, in_list(2 * framing.path.len()))
        } else if cursor.expect(b'[').is_some() {
            (Self::OUTSIDE, in_list(1))
        } else if cursor.eat(b"{\n") || cursor.eat(b"{\r\n") {
            (Self::OUTSIDE, Self::OUTSIDE)
        } else {
            (Self::Lines, Self::Lines)
        }
    }

    /// Whether an input that ends here was cut short.
    pub fn is_unfinished(self) -> bool {
        matches!(self, Self::Brackets(brackets) if brackets.in_batch)
    }

    /// Moves to where a record should begin.
    #[inline]
    pub fn seek_record(
        &mut self,
        framing: &Framing,
        guard: FormatGuard,
        text: &mut Text<'_>,
    ) -> Result<Found, Stop> {
        match self {
            Self::Lines => skip_padding(text).map(|()| Found::Record),
            Self::Brackets(brackets) => brackets.seek_record(framing, guard, text),
        }
    }

    pub fn pass_heading(&mut self) {
        if let Self::Brackets(brackets) = self {
            brackets.last_key = LastKey::Other;
        }
    }
}

impl Brackets {
    const OUTSIDE: Self =
        Self { depth: 0, in_batch: false, list: None, last_key: LastKey::Other, in_string: false };

    fn seek_record(
        &mut self,
        framing: &Framing,
        guard: FormatGuard,
        text: &mut Text<'_>,
    ) -> Result<Found, Stop> {
        loop {
            if self.in_string {
                skip_rest_of_string(text)?;
                self.in_string = false;
            }
            skip_padding(text)?;
            let rest = text.rest();
            let byte = rest[0];
            if !b",:[]}".contains(&byte) && rest.len() < LOOK_AHEAD_BYTES && !text.is_last {
                return Err(Stop::RanOut);
            }
            let is_at_top = self.depth == 0;
            let expects_record =
                self.list == Some(self.depth) || is_at_top && framing.path.is_empty();
            match byte {
                // A batch stands where a record should if the one before was cut between two.
                b'{' if expects_record && opens_batch(framing, rest) => {
                    return Err(Stop::Damage(0));
                }
                b'{' if expects_record => return Ok(Found::Record),
                b'{' if self.last_key == LastKey::OfHeading && !opens_batch(framing, rest) => {
                    return Ok(Found::Heading);
                }
                b'{' if is_at_top && !opens_batch(framing, rest) => {
                    check_stranger(framing, guard, text)?
                }
                b'[' if is_at_top && expects_record => (self.in_batch, self.list) = (true, Some(1)),
                b',' | b']' => {}
                _ if expects_record => return Err(Stop::Damage(0)),
                b'"' => self.open_string(framing, &rest[1..])?,
                b'[' if self.last_key == LastKey::OfList => self.list = Some(self.depth + 1),
                b'{' | b'[' | b'}' | b':' => {}
                _ if !is_at_top && b"0123456789+-.Etruefalsn".contains(&byte) => {}
                _ => return Err(Stop::Damage(0)),
            }
            text.cursor.at += 1;
            if !matches!(byte, b'"' | b':') {
                self.last_key = LastKey::Other;
            }
            match byte {
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => {
                    self.depth = self.depth.saturating_sub(1);
                    self.list = self.list.filter(|&depth| depth <= self.depth);
                    self.in_batch &= self.depth > 0;
                    if self.depth == GROUP_DEPTH - 1 && framing.heading_key.is_some() {
                        return Ok(Found::EndOfGroup);
                    }
                }
                _ => {}
            }
        }
    }

    fn open_string(&mut self, framing: &Framing, after_quote: &[u8]) -> Result<(), Stop> {
        if is_key(framing.path.first(), after_quote) {
            if self.in_batch {
                return Err(Stop::Damage(0));
            }
            *self = Self { depth: 1, in_batch: true, ..Self::OUTSIDE };
        }
        let heading_key =
            framing.heading_key.filter(|_| self.in_batch && self.depth == GROUP_DEPTH);
        self.in_string = true;
        self.last_key = if is_key(framing.path.last(), after_quote) {
            LastKey::OfList
        } else if is_key(Some(&heading_key.as_slice()), after_quote) {
            LastKey::OfHeading
        } else {
            LastKey::Other
        };
        Ok(())
    }
}

/// Passes whitespace, the NUL bytes that a crash leaves, and the byte-order marks that `cat` does.
#[inline]
fn skip_padding(text: &mut Text<'_>) -> Result<(), Stop> {
    const NULS: [u8; 64] = [0; 64];
    let cursor = &mut text.cursor;
    loop {
        match *cursor.bytes.get(cursor.at).ok_or(Stop::RanOut)? {
            b'\n' => text.line_feeds += 1,
            0 if cursor.eat(&NULS) => continue,
            0xEF if cursor.eat(BYTE_ORDER_MARK) => continue,
            byte if byte == 0 || is_whitespace(byte) => {}
            _ => return Ok(()),
        }
        cursor.at += 1;
    }
}

fn skip_rest_of_string(text: &mut Text<'_>) -> Result<(), Stop> {
    loop {
        let rest = text.rest();
        text.cursor.at += memchr::memchr3(b'"', b'\\', b'\n', rest).unwrap_or(rest.len());
        match text.rest() {
            [b'"', ..] => break text.cursor.at += 1,
            [b'\n', ..] | [b'\\', b'\n', ..] => return Err(Stop::Damage(0)),
            [_, _, ..] => text.cursor.at += 2,
            _ => return Err(Stop::RanOut),
        }
    }
    Ok(())
}

/// A top-level object that is no batch may be of another format, or a record whose batch has lost
/// its start.
fn check_stranger(framing: &Framing, guard: FormatGuard, text: &Text<'_>) -> Result<(), Stop> {
    let opening = match text.rest().get(..GUARDED_BYTES) {
        Some(opening) => opening,
        None if text.is_last => text.rest(),
        None => return Err(Stop::RanOut),
    };
    guard.check(opening).map_err(Stop::OtherFormat)?;
    if damage::is_record(framing, &mut Cursor::new(opening)) {
        Err(Stop::Damage(0))
    } else {
        Ok(())
    }
}

fn opens_batch(framing: &Framing, object: &[u8]) -> bool {
    let mut cursor = Cursor { bytes: &object[..object.len().min(LOOK_AHEAD_BYTES)], at: 1 };
    cursor.expect(b'"').is_some() && is_key(framing.path.first(), &cursor.bytes[cursor.at..])
}

fn is_key(spellings: Option<&&[&str]>, after_quote: &[u8]) -> bool {
    let ahead = &after_quote[..after_quote.len().min(LOOK_AHEAD_BYTES - 1)];
    spellings.copied().unwrap_or_default().iter().any(|key| {
        let rest = ahead.strip_prefix(key.as_bytes()).and_then(|rest| rest.strip_prefix(b"\""));
        rest.is_some_and(|rest| Cursor::new(rest).next_token() == b':')
    })
}
