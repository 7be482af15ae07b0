//! Reads the JSON of logs by its [marks](super::marks), and never token by token.
//!
//! A key or a scalar is whatever lies between two marks, so passing one costs the same at any
//! length. What is read is checked: a key or a string must have its quotes, and a number its
//! syntax. What is skipped needs only closed strings and balanced brackets.
//!
//! A method that returns `None` has met something else, or the end of the text, and leaves the
//! index at the mark where it noticed that.

use super::marks::Marks;
use super::{Cursor, Text, is_whitespace, short_integer};

/// Stands for the mark at the end of the text, and at a fault. No rule accepts it.
const NO_MARK: u8 = 0;

/// What each mark adds to a count of the open brackets. The low half counts all of them, and the
/// high half only the square ones. A control byte makes the low half negative, so that one test
/// finds both it and the end of the value.
const NESTING: [i64; 256] = {
    let mut table = [0; 256];
    let mut control = 0;
    while control < 0x20 {
        table[control] = i32::MIN as i64;
        control += 1;
    }
    (table[b'{' as usize], table[b'}' as usize]) = (1, -1);
    (table[b'[' as usize], table[b']' as usize]) = (1 + (1 << 32), -1 - (1 << 32));
    table
};

pub struct Index<'a> {
    text: &'a [u8],
    marks: Marks,
    /// The first byte that has not been read.
    at: usize,
    /// The first mark that has not been passed, and its byte.
    mark: usize,
    mark_byte: u8,
    /// How many have been passed.
    pub line_feeds: u64,
}

/// A point that an index can go back to.
#[derive(Clone, Copy)]
pub struct Bookmark {
    at: usize,
    mark: usize,
    mark_byte: u8,
    line_feeds: u64,
    next_mark: usize,
    scanned_to: usize,
}

impl<'a> Index<'a> {
    #[inline(always)]
    pub fn new(text: &'a [u8]) -> Self {
        // A position has 32 bits. No reader holds a value of anywhere near that length.
        let text = &text[..text.len().min(i32::MAX as usize)];
        // The index begins before a mark that is only whitespace, so it scans nothing until asked.
        Self { text, marks: Marks::new(), at: 0, mark: 0, mark_byte: b'\t', line_feeds: 0 }
    }

    pub fn text(&self) -> &'a [u8] {
        self.text
    }

    /// The position of the first byte that has not been read.
    pub fn at(&self) -> usize {
        self.at
    }

    /// After a failure, the position at which it was noticed.
    pub fn noticed_at(&self) -> usize {
        self.mark.max(self.at)
    }

    /// After a failure, whether more text could have prevented it.
    pub fn ran_out(&self) -> bool {
        self.mark >= self.text.len()
    }

    /// Whether what has been read since `start` may need to be [respelled](super::respelled).
    #[inline(always)]
    pub fn may_have_odd_escapes(&self, start: usize) -> bool {
        self.marks.odd_escapes_end > start
    }

    /// Begins anew at `at`, which is taken to be outside any string.
    pub fn restart(&mut self, at: usize) {
        self.marks.restart(at);
        (self.at, self.mark, self.mark_byte) = (at, at, b'\t');
    }

    /// Moves forward to `at`, over bytes that hold no string. It counts no line feeds there.
    #[inline]
    pub fn seek(&mut self, at: usize) {
        if at >= self.marks.scanned_to {
            return self.restart(at);
        }
        while self.mark < at && self.take_mark() {}
        self.at = at;
    }

    pub fn bookmark(&self) -> Bookmark {
        let &Self { at, mark, mark_byte, line_feeds, .. } = self;
        let (next_mark, scanned_to) = (self.marks.next, self.marks.scanned_to);
        Bookmark { at, mark, mark_byte, line_feeds, next_mark, scanned_to }
    }

    pub fn go_back(&mut self, to: Bookmark) {
        self.line_feeds = to.line_feeds;
        let is_still_listed = self.marks.scanned_to == to.scanned_to && self.mark_byte != NO_MARK;
        if is_still_listed {
            (self.at, self.mark, self.mark_byte) = (to.at, to.mark, to.mark_byte);
            self.marks.next = to.next_mark;
        } else {
            self.restart(to.at);
        }
    }

    /// Passes whitespace, and returns the byte after it, or 0 at the end.
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        loop {
            let byte = self.text.get(self.at).copied().unwrap_or(0);
            if byte > b' ' || !is_whitespace(byte) {
                return byte;
            }
            self.at += 1;
        }
    }

    /// Passes the mark `byte` if nothing but whitespace comes before it.
    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == byte && self.next_mark() == byte;
        if is_next {
            self.pass_mark();
        }
        is_next
    }

    /// Passes what follows a member or an element. Returns whether that was a comma, rather than
    /// `closer`.
    #[inline(always)]
    pub fn has_more(&mut self, closer: u8) -> Option<bool> {
        let byte = self.next_mark();
        if byte != b',' && byte != closer {
            return None;
        }
        self.pass_mark();
        Some(byte == b',')
    }

    /// Reads a key, and passes its colon.
    #[inline(never)]
    pub fn key(&mut self) -> Option<Text<'a>> {
        self.peek();
        if self.next_mark() != b':' {
            return None;
        }
        let key = self.string()?;
        self.pass_mark();
        Some(key)
    }

    /// Passes the `{` or the `,` before a member, and then reads as [`key`](Self::key) does. It does
    /// so only where they are written as most programs write them, and otherwise does nothing.
    #[inline(always)]
    pub fn usual_key_after(&mut self, mark_byte: u8) -> Option<Text<'a>> {
        let &[colon, next_mark, ..] = self.marks.listed() else { return None };
        let (colon, next_mark) = (colon as usize, next_mark as usize);
        let ([before, b'"', key @ .., b'"', b':'] | [before, b' ', b'"', key @ .., b'"', b':']) =
            self.text.get(self.mark..colon + 1)?
        else {
            return None;
        };
        if *before != mark_byte {
            return None;
        }
        (self.mark_byte, self.mark, self.at) = (*self.text.get(next_mark)?, next_mark, colon + 1);
        self.marks.next += 2;
        Some(Text::new(key))
    }

    /// Reads a string that is written as most programs write one, or else does nothing.
    #[inline(always)]
    pub fn usual_string(&self) -> Option<Text<'a>> {
        match self.text.get(self.at..self.mark)? {
            [b'"', spelling @ .., b'"'] | [b' ', b'"', spelling @ .., b'"'] => {
                Some(Text::new(spelling))
            }
            _ => None,
        }
    }

    /// Likewise with its quotes, if no space comes before it.
    #[inline(always)]
    pub fn usual_quoted(&self) -> Option<&'a [u8]> {
        self.text.get(self.at..self.mark).filter(|value| matches!(value, [b'"', .., b'"']))
    }

    /// Reads the string that [`peek`](Self::peek) has found.
    #[inline(always)]
    pub fn string(&mut self) -> Option<Text<'a>> {
        match self.until_mark()? {
            [b'"', spelling @ .., b'"'] => Some(Text::new(spelling)),
            _ => None,
        }
    }

    /// Reads a number of up to 15 digits, or else does nothing.
    #[inline(always)]
    pub fn short_integer(&mut self) -> Option<u64> {
        self.peek();
        let (len, integer) = short_integer(self.text.get(self.at..)?.first_chunk()?)?;
        (self.at + len == self.mark && self.mark_byte > b' ').then_some(integer)
    }

    /// Reads any value in its JSON spelling. The `NaN` and `Infinity` that Python writes are null.
    #[inline(never)]
    pub fn raw(&mut self) -> Option<&'a [u8]> {
        match self.peek() {
            b'{' | b'[' => {
                let start = self.at;
                self.skip()?;
                self.text.get(start..self.at)
            }
            _ => match self.until_mark()? {
                scalar @ ([b'"', .., b'"'] | b"null" | b"true" | b"false") => Some(scalar),
                b"NaN" | b"Infinity" | b"-Infinity" => Some(b"null"),
                other => Cursor::new(other).number().filter(|number| number.len() == other.len()),
            },
        }
    }

    /// Passes a value without reading it.
    #[inline(always)]
    pub fn skip(&mut self) -> Option<()> {
        if self.mark_byte == b',' { Some(()) } else { self.skip_brackets() }
    }

    #[inline(never)]
    fn skip_brackets(&mut self) -> Option<()> {
        if !matches!(self.next_mark(), b'{' | b'[') {
            return Some(());
        }
        let mut open = 0;
        loop {
            if self.next_mark() < b' ' {
                return None;
            }
            open += NESTING[usize::from(self.mark_byte)];
            if open as i32 == 0 {
                self.pass_mark();
                return (open == 0).then_some(());
            }
            // The marks before the next one that needs a decision are only counted.
            let mut passed = 0;
            for &position in self.marks.listed() {
                let after = open + NESTING[usize::from(self.text[position as usize])];
                if after as i32 <= 0 {
                    break;
                }
                (open, passed) = (after, passed + 1);
            }
            self.marks.next += passed;
            self.take_mark();
        }
    }

    /// The bytes from here to the next mark, without the whitespace at their end.
    #[inline(always)]
    fn until_mark(&mut self) -> Option<&'a [u8]> {
        self.next_mark();
        Some(self.text.get(self.at..self.mark)?.trim_ascii_end())
    }

    /// The byte of the next mark that is no whitespace.
    #[inline(always)]
    fn next_mark(&mut self) -> u8 {
        if self.mark_byte < b' ' {
            self.pass_blank_marks();
        }
        self.mark_byte
    }

    #[inline(never)]
    fn pass_blank_marks(&mut self) {
        while is_whitespace(self.mark_byte) {
            if self.mark_byte == b'\n' {
                if self.is_between_lines_of_json() {
                    return;
                }
                self.line_feeds += 1;
            }
            self.take_mark();
        }
    }

    /// No value holds a `}` and a `{` with only a line's end between. Stopping there keeps a line
    /// that was cut short from swallowing the lines after it.
    fn is_between_lines_of_json(&self) -> bool {
        let (before, after) = self.text.split_at(self.mark);
        after.starts_with(b"\n{") && (before.ends_with(b"}") || before.ends_with(b"}\r"))
    }

    #[inline(always)]
    fn pass_mark(&mut self) {
        self.at = self.mark + 1;
        self.take_mark();
    }

    /// Makes the next mark the current one, and returns whether there was one.
    #[inline(always)]
    fn take_mark(&mut self) -> bool {
        match self.marks.take() {
            Some(position) => {
                (self.mark, self.mark_byte) = (position, self.text[position]);
                true
            }
            None => self.take_new_mark(),
        }
    }

    #[inline(never)]
    fn take_new_mark(&mut self) -> bool {
        self.marks.refill(self.text);
        let position = self.marks.take();
        (self.mark, self.mark_byte) = match position {
            Some(position) => (position, self.text[position]),
            None => (self.marks.fault.unwrap_or(self.text.len()), NO_MARK),
        };
        position.is_some()
    }
}
