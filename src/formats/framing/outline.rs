//! Reads documents of any size whose records stand in lists, nested in any way. Each object in a
//! list is a record. So is each object round a list, once that has ended, with the list left empty:
//!
//! ```text
//!  {"id":1,"steps":[{"a":1},{"a":2}],"score":3}
//!   heading {"id":1}, then {"a":1}, {"a":2}, and {"id":1,"steps":[],"score":3}
//! ```

use super::clip::{Clipper, Extent};
use super::{Found, InOrder, Stop, Text};
use crate::error::{Error, Place, Result};
use crate::formats::extract::LogFormat;
use crate::formats::format_guard::FormatGuard;
use crate::input::Stream;
use crate::json::{Cursor, TopLevel};

const MAX_DEPTH: usize = 64;
/// Enough to see a known key, and the start of its value.
const KEY_BYTES: usize = 256;

pub struct Outline {
    /// The keys of the lists, at any level.
    pub lists: &'static [&'static str],
    /// The keys of members that are never read, and may be large.
    pub skipped: &'static [&'static str],
    /// If not, records that stand by themselves are left to the cutter, which is faster.
    pub is_always: bool,
}

impl Outline {
    pub const fn of(lists: &'static [&'static str], skipped: &'static [&'static str]) -> Self {
        Self { lists, skipped, is_always: true }
    }

    /// Whether an input is a document round its records, or may yet prove to be one.
    pub(super) fn suits(&self, stream: &mut Stream<'_>) -> bool {
        // Most first records are short, and most files too.
        let verdict = [KEY_BYTES, super::UNCLIPPED_BYTES].into_iter().find_map(|len| {
            let mut cursor = Cursor::new(stream.prefix(len));
            cursor.expect(b'[');
            let first = TopLevel::read(&mut cursor);
            let has_list = self.lists.iter().any(|key| first.has(key));
            (has_list || !first.is_cut || cursor.bytes.len() < len).then_some(has_list)
        });
        verdict.unwrap_or(true)
    }
}

/// Each method returns whether the JSON was whole.
impl<F: LogFormat> InOrder<'_, F> {
    pub(super) fn read_outline(&mut self, outline: &Outline) -> Result<()> {
        while let Some(first) = self.next_token()? {
            let is_whole = match first {
                b'{' => self.object(outline)?,
                b'[' => self.list(outline)?,
                _ => false,
            };
            if !is_whole {
                self.skip_to_next_document()?;
            }
        }
        Ok(())
    }

    fn list(&mut self, outline: &Outline) -> Result<bool> {
        self.chunks.window.advance(1);
        loop {
            match self.next_token()? {
                Some(b']') => break,
                Some(b',') => self.chunks.window.advance(1),
                Some(b'{') if self.object(outline)? => {}
                None | Some(b'{' | b'}') => return Ok(false),
                Some(_) => self.copy(&mut Clipper::default())?,
            }
        }
        self.chunks.window.advance(1);
        Ok(true)
    }

    fn object(&mut self, outline: &Outline) -> Result<bool> {
        let (place, mut copy, mut has_list) =
            (self.chunks.window.place(), Clipper::default(), false);
        self.chunks.window.advance(1);
        copy.record.push(b'{');
        let is_whole = loop {
            match self.next_token()? {
                Some(b'}') => break true,
                Some(b',') => self.chunks.window.advance(1),
                Some(b'"') => {
                    let len = copy.record.len();
                    match self.known_key(outline)? {
                        Some((_, None)) => self.copy(&mut Clipper::default())?,
                        Some((key, Some(list_at))) => {
                            if !std::mem::replace(&mut has_list, true) {
                                self.pass_on(&mut copy, place, Found::Heading)?;
                            }
                            copy.record.extend(format!("\"{key}\":[],").bytes());
                            self.chunks.window.advance(list_at);
                            self.cutter.facts.lists.push(key);
                            let is_whole =
                                self.cutter.facts.lists.len() < MAX_DEPTH && self.list(outline)?;
                            self.cutter.facts.lists.pop();
                            if !is_whole {
                                break false;
                            }
                        }
                        None => {
                            self.copy(&mut copy)?;
                            copy.record.push(b',');
                            if !matches!(self.next_token()?, Some(b',' | b'}')) {
                                copy.record.truncate(len);
                                break false;
                            }
                        }
                    }
                }
                _ => break false,
            }
        };
        self.chunks.window.advance(is_whole.into());
        // What stood round a list has to end it, however much of that is left.
        if is_whole || has_list {
            self.pass_on(&mut copy, place, Found::Record)?;
        }
        Ok(is_whole)
    }

    /// The next member's key if it is to be skipped, or with the distance to its `[` if it is a list.
    fn known_key(&mut self, outline: &Outline) -> Result<Option<(&'static str, Option<usize>)>> {
        self.chunks.fill_to(KEY_BYTES).map_err(Error::reading)?;
        let unread = self.chunks.window.unread();
        let ahead = &unread[..unread.len().min(KEY_BYTES)];
        let is_next = |key: &&&str| {
            ahead[1..].strip_prefix(key.as_bytes()).is_some_and(|rest| rest.starts_with(b"\""))
        };
        let list = outline.lists.iter().find(is_next).and_then(|&key| {
            let mut cursor = Cursor { bytes: ahead, at: key.len() + 2 };
            (cursor.expect(b':').is_some() && cursor.next_token() == b'[')
                .then_some((key, Some(cursor.at)))
        });
        Ok(list.or_else(|| outline.skipped.iter().find(is_next).map(|&key| (key, None))))
    }

    /// `copy` is an object that lacks its end. It is left as it was.
    fn pass_on(&mut self, copy: &mut Clipper, place: Place, found: Found) -> Result<()> {
        let has_members = copy.record.pop_if(|last| *last == b',').is_some();
        copy.record.push(b'}');
        let is_outermost = self.cutter.facts.lists.is_empty() && found == Found::Record;
        let guard = if is_outermost { self.cutter.guard } else { FormatGuard::Unchecked };
        let text = Text { cuts: Some(&copy.cuts), ..Text::new(&copy.record, place.byte, true) };
        let bytes = if copy.is_too_long { &[][..] } else { &copy.record };
        match self.cutter.record(&text, bytes, guard, found) {
            Err(Stop::OtherFormat(error)) => return Err(error.at(place)),
            Err(_) if found == Found::Record => self.count_damage(copy.record.len() as u64),
            _ => {}
        }
        copy.record.pop();
        copy.record.extend(has_members.then_some(b','));
        self.apply_facts(place.line)
    }

    fn copy(&mut self, copy: &mut Clipper) -> Result<()> {
        copy.read(&mut self.chunks, Extent::Value).map_err(Error::reading)
    }

    fn next_token(&mut self) -> Result<Option<u8>> {
        self.chunks.skip_blank().map_err(Error::reading)?;
        Ok(self.chunks.window.unread().first().copied())
    }

    /// One begins at the start of a line.
    fn skip_to_next_document(&mut self) -> Result<()> {
        let start = self.chunks.window.offset();
        let before = start.checked_sub(1).and_then(|before| self.chunks.window.since(before));
        let mut is_there = before.is_some_and(|bytes| bytes.starts_with(b"\n{"));
        while !is_there {
            self.chunks
                .skip_line()
                .and_then(|()| self.chunks.fill_to(2))
                .map_err(Error::reading)?;
            let unread = self.chunks.window.unread();
            is_there = matches!(unread, [] | [b'\n', b'{', ..]);
            self.chunks.window.advance(unread.len().min(1));
        }
        self.count_damage(self.chunks.window.offset() - start);
        Ok(())
    }
}
