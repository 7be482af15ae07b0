//! Reads the JSON of logs by its [marks](super::marks), and never token by token.
//!
//! A key or a scalar is whatever lies between two marks, so passing one costs the same at any
//! length. What is read is checked: a key or a string must have its quotes, and a number its
//! syntax. What is skipped needs only closed strings and balanced brackets.
//!
//! A method that returns `None` has met something else, or the end of the text, and leaves the
//! index at the mark where it noticed that.

use std::ops::Range;

use fearless_simd::Level;

use super::marks::Marks;
use super::{Cursor, Keys, Text, is_whitespace, short_integer};

/// Stands for the mark at the end of the text, and at a fault. No rule accepts it.
const NO_MARK: u8 = 0;

/// Room for a usual key with its punctuation.
const WINDOW_BYTES: usize = 40;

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
    scanned: [usize; 2],
}

impl<'a> Index<'a> {
    #[inline(always)]
    pub fn new(text: &'a [u8]) -> Self {
        Self::at_level(text, Level::new())
    }

    /// Scans with a given instruction set.
    #[inline(always)]
    pub fn at_level(text: &'a [u8], level: Level) -> Self {
        // A count of open brackets has 32 bits. No reader holds a value of anywhere near that length.
        let text = &text[..text.len().min(i32::MAX as usize)];
        // The index begins before a mark that is only whitespace, so it scans nothing until asked.
        Self { text, marks: Marks::new(level), at: 0, mark: 0, mark_byte: b'\t', line_feeds: 0 }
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
        self.marks.odd_escapes_in(start..self.at).is_some()
    }

    /// Whether what has been read since `start` is UTF-8. Most of it is known to be ASCII.
    #[inline(always)]
    pub fn is_utf8(&self, start: usize) -> bool {
        let is_valid = |part: Range<usize>| simdutf8::basic::from_utf8(&self.text[part]).is_ok();
        self.marks.non_ascii_in(start..self.at).is_none_or(is_valid)
    }

    /// Begins anew at `at`, which is taken to be outside any string.
    pub fn restart(&mut self, at: usize) {
        self.marks.restart(at);
        (self.at, self.mark, self.mark_byte) = (at, at, b'\t');
    }

    /// Moves forward to `at`, over bytes that hold no string. It counts no line feeds there.
    #[inline]
    pub fn seek(&mut self, at: usize) {
        if at >= self.marks.scanned.end {
            return self.restart(at);
        }
        while self.mark < at && self.take_mark() {}
        self.at = at;
    }

    pub fn bookmark(&self) -> Bookmark {
        let &Self { at, mark, mark_byte, line_feeds, .. } = self;
        let (next_mark, Range { start, end }) = (self.marks.next, self.marks.scanned.clone());
        Bookmark { at, mark, mark_byte, line_feeds, next_mark, scanned: [start, end] }
    }

    pub fn go_back(&mut self, to: Bookmark) {
        self.line_feeds = to.line_feeds;
        let is_still_listed =
            self.marks.scanned == (to.scanned[0]..to.scanned[1]) && self.mark_byte != NO_MARK;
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

    /// Passes the opening bracket or the comma before an item, and returns true, or else passes `closer`.
    #[inline(always)]
    pub fn has_item(&mut self, closer: u8, is_first: bool) -> Option<bool> {
        if is_first {
            // In ASCII, each opening bracket comes two before its closing one.
            return Some(self.eat(closer - 2) && !self.eat(closer));
        }
        self.has_more(closer)
    }

    /// Moves to the value of an object's next member and returns its key, or else passes the object's end.
    #[inline(always)]
    pub fn next_key(&mut self, is_first: bool) -> Option<Option<Text<'a>>> {
        if let Some(key) = self.usual_key_after(if is_first { b'{' } else { b',' }) {
            Some(Some(key))
        } else if self.mark_byte == b'}' && !is_first {
            self.pass_mark();
            Some(None)
        } else {
            self.any_next_key(is_first)
        }
    }

    /// Moves to the value of the next member that `keys` has a field for, or that needs more than a step
    /// to be passed. It goes only as far as members are written as most programs write them, and
    /// returns `None` where they are not. `opener` is the mark before the next member.
    #[inline(always)]
    pub fn next_usual_member(&mut self, keys: &Keys, opener: &mut u8) -> Option<Option<u8>> {
        while self.mark_byte == *opener {
            let [colon, next] = self.marks.ahead()?;
            let colon_at = self.marks.position(colon);
            let window: &[u8; WINDOW_BYTES] = self.text.get(self.mark..)?.first_chunk()?;
            let len = colon_at - self.mark;
            if colon.byte() != b':' || len >= WINDOW_BYTES {
                return None;
            }
            let (key, from_start) = match &window[..len] {
                [_, b'"', key @ .., b'"'] => (key, window[2..].first_chunk()?),
                [_, b' ', b'"', key @ .., b'"'] => (key, window[3..].first_chunk()?),
                _ => return None,
            };
            let field = keys.find_at(key, from_start);
            (self.mark_byte, self.mark, self.at) =
                (next.byte(), self.marks.position(next), colon_at + 1);
            self.marks.next += 2;
            *opener = b',';
            if field.is_some() || next.byte() != b',' {
                return Some(field);
            }
        }
        None
    }

    #[inline(never)]
    fn any_next_key(&mut self, is_first: bool) -> Option<Option<Text<'a>>> {
        Some(if self.has_item(b'}', is_first)? { Some(self.key()?) } else { None })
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
    fn usual_key_after(&mut self, mark_byte: u8) -> Option<Text<'a>> {
        let [colon, next] = self.marks.ahead()?;
        let colon_at = self.marks.position(colon);
        if self.mark_byte != mark_byte || colon.byte() != b':' {
            return None;
        }
        let ([b'"', key @ .., b'"'] | [b' ', b'"', key @ .., b'"']) =
            self.text.get(self.mark + 1..colon_at)?
        else {
            return None;
        };
        (self.mark_byte, self.mark, self.at) =
            (next.byte(), self.marks.position(next), colon_at + 1);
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

    /// Reads a small object in one step, or else does nothing. `marks` are those that must follow its opening brace.
    /// `read` gets the text before each, without any one leading space, and may decline.
    #[inline(always)]
    pub fn usual_object<const N: usize, T>(
        &mut self,
        marks: &[u8; N],
        read: impl FnOnce([&'a [u8]; N]) -> Option<T>,
    ) -> Option<T> {
        let ahead = self.marks.ahead::<N>().filter(|ahead| ahead.map(|it| it.byte()) == *marks)?;
        if self.peek() != b'{' || self.at != self.mark {
            return None;
        }
        let (mut texts, mut end) = ([&[][..]; N], self.mark);
        for (text, mark) in texts.iter_mut().zip(ahead) {
            let start = std::mem::replace(&mut end, self.marks.position(mark)) + 1;
            *text = self.text.get(start..end)?;
            *text = text.strip_prefix(b" ").unwrap_or(text);
        }
        let value = read(texts)?;
        (self.mark, self.marks.next) = (end, self.marks.next + N);
        self.pass_mark();
        Some(value)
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
            for mark in self.marks.listed() {
                let after = open + NESTING[usize::from(mark.byte())];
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
            Some(mark) => {
                (self.mark, self.mark_byte) = (self.marks.position(mark), mark.byte());
                true
            }
            None => self.take_new_mark(),
        }
    }

    #[inline(never)]
    fn take_new_mark(&mut self) -> bool {
        self.marks.refill(self.text);
        let mark = self.marks.take();
        (self.mark, self.mark_byte) = match mark {
            Some(mark) => (self.marks.position(mark), mark.byte()),
            None => (self.marks.fault.unwrap_or(self.text.len()), NO_MARK),
        };
        mark.is_some()
    }
}
