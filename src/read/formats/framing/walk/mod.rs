//! The way from one record to the next, on whatever part of a log is at hand.
//!
//! An object is first read as a record, in one go. If it turns out to have a list, or to be too long
//! to hold, it is *opened* instead, and passed member by member (`members`). Whatever stops the walk
//! has had no effect, so the walk can go on from the same place with more text.

mod damage;
mod members;

use damage::Search;

use super::clip::Clipper;
use super::envelope::Envelope;
use super::search::Rereads;
use crate::error::{Error, Place, Result};
use crate::read::formats::chunks::BYTE_ORDER_MARK;
use crate::read::formats::extract::{
    Cut, Extraction, Facts, List, LogFormat, Shape, Ties, WrittenAs,
};
use crate::scan::input::count_line_feeds;
use crate::scan::json::{self, Index, Object, Raw, is_whitespace};
use crate::table::{Format, Wanted};

/// The longest record, or member of an open object, that is held as it is.
pub const HELD_BYTES: usize = 8 << 20;
/// The longest JSON that is read from within one string. The string is held whole.
const QUOTED_LIST_BYTES: usize = 256 << 20;
/// An object that is nested more deeply is a record, whatever lists it has.
const MAX_OPEN: usize = 64;

/// Refuses a top-level object that is of another format than the log.
#[derive(Clone, Copy)]
pub struct Guard {
    pub format: Format,
    pub check: fn(Format, &[u8]) -> Result<()>,
}

/// How a log's top-level objects stand, going by the first.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Lines,
    Array,
    PrettyPrinted,
}

impl Layout {
    pub fn of(opening: &[u8]) -> Self {
        match opening.trim_ascii_start() {
            [b'[', ..] => Self::Array,
            [b'{', b'\n', ..] | [b'{', b'\r', b'\n', ..] => Self::PrettyPrinted,
            _ => Self::Lines,
        }
    }
}

/// Some of a log, and how far it has been walked.
pub struct Text<'a> {
    index: Index<'a>,
    pub at: usize,
    /// The stream offset of the first byte.
    offset: u64,
    /// Nothing follows these bytes.
    is_last: bool,
}

impl<'a> Text<'a> {
    pub fn new(bytes: &'a [u8], offset: u64, is_last: bool) -> Self {
        Self { index: Index::new(bytes), at: 0, offset, is_last }
    }

    fn rest(&self) -> &'a [u8] {
        &self.index.text()[self.at..]
    }

    fn stream_offset(&self) -> u64 {
        self.offset + self.at as u64
    }

    /// What came of reading a value from here with the index. It depends on the bytes alone, and not
    /// on how many of them are at hand, unless it is to wait for more.
    #[inline]
    fn verdict<T>(&self, value: Option<T>, max_len: usize) -> Result<Verdict<T>, Stop> {
        let end = if value.is_some() { self.index.at() } else { self.index.noticed_at() };
        match value {
            _ if end - self.at > max_len => Ok(Verdict::TooLong),
            Some(value) => Ok(Verdict::Whole(value)),
            None if self.index.ran_out() && !self.is_last => Err(Stop::RanOut),
            None => Err(Stop::Damage { spoiled_bytes: (end - self.at).max(1) }),
        }
    }
}

enum Verdict<T> {
    Whole(T),
    TooLong,
}

/// The walk stops before the first record that begins at `position` or later, within no more than
/// `depth` open objects.
#[derive(Clone, Copy)]
pub struct Until {
    pub position: usize,
    pub depth: usize,
}

impl Until {
    pub const END: Self = Self::position(usize::MAX);

    pub const fn position(position: usize) -> Self {
        Self { position, depth: usize::MAX }
    }
}

/// Why the walk stopped. The text is then at the start of the token, member or record in question.
pub enum Stop {
    Reached,
    RanOut,
    /// The list in which the walk began has ended.
    LeftList,
    /// It was noticed after this many bytes. With none, a whole record may begin right here.
    Damage {
        spoiled_bytes: usize,
    },
    OtherFormat(Error),
}

const MISPLACED: Stop = Stop::Damage { spoiled_bytes: 0 };

/// All that a walk must know to go on from some point of a log.
#[derive(Default)]
pub struct Footing {
    /// Whether the top-level objects stand in an array that has not ended.
    pub in_array: bool,
    /// The objects that have been opened and have not ended, outermost first.
    pub open: Vec<OpenObject>,
    pub mode: Mode,
}

#[derive(Default)]
pub enum Mode {
    #[default]
    Regular,
    /// The innermost open object has a member that is too long to hold.
    Clipping(Box<Clipper>),
    Searching(Search),
}

pub struct OpenObject {
    pub shape: &'static Shape,
    pub place: Place,
    /// The list that the walk is in. There is none between members.
    pub list: Option<OpenList>,
    envelope: Envelope,
    has_had_list: bool,
    /// It has had a list whose key is a marker, so it is of no other format.
    is_familiar: bool,
}

#[derive(Clone, Copy)]
pub struct OpenList {
    pub list: &'static List,
    /// If not, the list is a single object, and ends with that.
    pub has_brackets: bool,
}

impl OpenObject {
    fn new(shape: &'static Shape, place: Place) -> Self {
        let envelope = Envelope::new();
        Self { shape, place, list: None, envelope, has_had_list: false, is_familiar: false }
    }
}

pub struct Walk<F: LogFormat> {
    pub footing: Footing,
    /// The line that the walk has come to.
    pub line: u64,
    pub facts: Facts<F::Fact>,
    /// What lies before this stream offset was salvaged from a damaged line. It may be a value from
    /// inside a record, so it proves no other format.
    pub salvaged_to: u64,
    /// How many of the open objects began before this walk did, so that it cannot end them.
    borrowed: usize,
    layout: Layout,
    guard: Option<Guard>,
    rereads: Rereads,
}

impl<F: LogFormat> Walk<F> {
    pub fn new(layout: Layout, guard: Option<Guard>, wanted: &Wanted) -> Self {
        Self {
            footing: Footing::default(),
            line: 0,
            facts: Facts::new(wanted),
            salvaged_to: 0,
            borrowed: 0,
            layout,
            guard,
            rereads: Rereads::default(),
        }
    }

    /// Begins anew, at line 0 and before a record that stands in these lists.
    pub fn begin_in(&mut self, in_array: bool, lists: &[&'static List]) {
        self.footing = Footing { in_array, ..Footing::default() };
        self.facts.lists.clear();
        self.open_lists(lists, Place::START);
        (self.line, self.borrowed) = (0, lists.len());
    }

    /// Opens an object without members round each list.
    fn open_lists(&mut self, lists: &[&'static List], place: Place) {
        for &list in lists {
            let object = OpenObject::new(self.shape(), place);
            self.footing.open.push(OpenObject { has_had_list: true, is_familiar: true, ..object });
            self.enter_list(OpenList { list, has_brackets: true });
        }
    }

    /// Goes on from where another walk has ended, which began on this one's footing.
    pub fn adopt(&mut self, Footing { in_array, open, mode }: Footing, line_feeds: u64) {
        (self.footing.in_array, self.footing.mode) = (in_array, mode);
        for mut object in open {
            object.place.line += self.line;
            if let Some(open) = object.list {
                self.facts.lists.push(open.list.key);
            }
            self.footing.open.push(object);
        }
        self.line += line_feeds;
    }

    pub fn advance(&mut self, text: &mut Text<'_>, until: Until) -> Stop {
        loop {
            let step = match self.footing.mode {
                Mode::Regular => self.step(text, until),
                Mode::Clipping(_) => self.clip_member(text),
                Mode::Searching(search) => self.search(text, search),
            };
            if let Err(stop) = step {
                return stop;
            }
        }
    }

    fn step(&mut self, text: &mut Text<'_>, until: Until) -> Result<(), Stop> {
        let byte = self.pass_padding(text)?;
        let depth = self.footing.open.len();
        match self.footing.open.last() {
            Some(object) if object.list.is_none() => self.step_in_object(byte, text),
            _ if byte == b'{' && text.at >= until.position && depth <= until.depth => {
                Err(Stop::Reached)
            }
            _ if byte == b'{' => self.read_record(text),
            Some(_) => self.step_in_list(byte, text),
            None => self.step_at_top(byte, text),
        }
    }

    fn step_at_top(&mut self, byte: u8, text: &mut Text<'_>) -> Result<(), Stop> {
        let in_array = self.footing.in_array;
        let may_punctuate = in_array || self.layout != Layout::Lines;
        match byte {
            // Of arrays within each other, only the innermost holds records.
            b'[' if !in_array => match text.rest()[1..].trim_ascii_start().first() {
                None if !text.is_last => return Err(Stop::RanOut),
                next => self.footing.in_array = next != Some(&b'['),
            },
            b']' if may_punctuate => {
                self.footing.in_array = false;
                let place = self.place(text);
                self.facts.extracted.facts.extend(F::end_of_array().map(|fact| (fact, place)));
            }
            b',' if may_punctuate => {}
            _ => return Err(MISPLACED),
        }
        text.at += 1;
        Ok(())
    }

    fn step_in_list(&mut self, byte: u8, text: &mut Text<'_>) -> Result<(), Stop> {
        match byte {
            b',' => text.at += 1,
            b']' if self.footing.open.len() <= self.borrowed => return Err(Stop::LeftList),
            b']' => {
                self.leave_list();
                text.at += 1;
            }
            _ => {
                text.index.seek(text.at);
                let element = text.index.raw().filter(|_| text.index.has_more(b']').is_some());
                let Verdict::Whole(element) = text.verdict(element, QUOTED_LIST_BYTES)? else {
                    return Err(MISPLACED);
                };
                self.read_wrapped_records(Raw(element), self.place(text))?;
                self.pass(text, text.index.at() - 1);
                text.index.restart(text.at);
            }
        }
        Ok(())
    }

    /// In a list that may be written as anything, a record may be JSON within a string, and records
    /// may be grouped in arrays. Any other element that is no object holds no record.
    fn read_wrapped_records(&mut self, element: Raw<'_>, place: Place) -> Result<(), Stop> {
        let list = self.footing.open.last().and_then(|object| object.list);
        if list.is_none_or(|open| open.list.written_as != WrittenAs::Anything) {
            return Ok(());
        }
        let damage = Stop::Damage { spoiled_bytes: element.0.len() };
        if simdutf8::basic::from_utf8(element.0).is_err() {
            return Err(damage);
        }
        element.unquoted(|json| {
            let plain = json::respelled(json.0);
            let json = Raw(plain.as_deref().unwrap_or(json.0).trim_ascii());
            let objects = match json.0.first() {
                Some(b'{') => vec![json],
                _ if element.0.starts_with(b"[") => json.read().unwrap_or_default(),
                _ => Vec::new(),
            };
            let objects = objects.into_iter().filter(|object| object.0.starts_with(b"{"));
            let records: Option<Vec<_>> =
                objects.map(|object| Some((object.read()?, object))).collect();
            for (record, object) in &mut records.ok_or(damage)? {
                F::extract(record, &mut Extraction::new(object.0, &[], place, &mut self.facts));
            }
            Ok(())
        })
    }

    /// Reads the object that begins here as one record, or else opens it.
    fn read_record(&mut self, text: &mut Text<'_>) -> Result<(), Stop> {
        let (shape, place) = (self.shape(), self.place(text));
        text.index.seek(text.at);
        let (start, line_feeds) = (text.index.bookmark(), text.index.line_feeds);

        let mut has_list = false;
        let mut record = F::Record::default();
        let filled = if shape.lists.is_empty() {
            record.fill_watched(&mut text.index, None)
        } else {
            let mut watch = |key: json::Text<'_>, value: &[u8]| {
                has_list = self.list_at(shape, key, value, self.footing.open.len()).is_some();
                has_list
            };
            record.fill_watched(&mut text.index, Some(&mut watch))
        };
        let verdict = if has_list { Verdict::TooLong } else { text.verdict(filled, HELD_BYTES)? };
        let Verdict::Whole(()) = verdict else {
            text.index.go_back(start);
            text.at += 1;
            self.footing.open.push(OpenObject::new(shape, place));
            return Ok(());
        };

        let json = &text.rest()[..text.index.at() - text.at];
        if !text.index.is_utf8(text.at) {
            return Err(Stop::Damage { spoiled_bytes: json.len() });
        }
        if text.index.may_have_odd_escapes(text.at)
            && let Some(plain) = json::respelled(json)
            && let Some(record) = &mut Raw(&plain).read()
        {
            self.take_record(record, &plain, place)?;
        } else {
            self.take_record(&mut record, json, place)?;
        }
        text.at += json.len();
        self.line += text.index.line_feeds - line_feeds;
        Ok(())
    }

    #[inline]
    fn take_record(
        &mut self,
        record: &mut F::Record<'_>,
        json: &[u8],
        place: Place,
    ) -> Result<(), Stop> {
        let is_at_top = self.footing.open.is_empty();
        if !F::is_familiar(record) || is_at_top && F::SHAPE.ties == Ties::Batch {
            self.check_format(json, place)?;
            if self.belongs_elsewhere(json) {
                return Err(MISPLACED);
            }
        }
        F::extract(record, &mut Extraction::new(json, &[], place, &mut self.facts));
        self.end_record(json, &[]);
        Ok(())
    }

    /// The list that a member is, of an object that stands within `depth` others.
    #[inline]
    fn list_at(
        &self,
        shape: &'static Shape,
        key: json::Text<'_>,
        value: &[u8],
        depth: usize,
    ) -> Option<&'static List> {
        if depth >= MAX_OPEN {
            return None;
        }
        let may_wrap = self.guard.is_none() && shape.ties == Ties::Batch;
        match shape.list(key, value) {
            None if may_wrap && std::ptr::eq(shape, F::SHAPE) && value.len() > 1 => {
                matches!(value[0], b'{' | b'[').then_some(const { &List::object("", F::SHAPE) })
            }
            list => list,
        }
    }

    fn check_format(&self, object: &[u8], place: Place) -> Result<(), Stop> {
        match self.guard {
            Some(guard) if self.footing.open.is_empty() && place.byte >= self.salvaged_to => {
                (guard.check)(guard.format, object)
                    .map_err(|error| Stop::OtherFormat(error.at(place)))
            }
            _ => Ok(()),
        }
    }

    /// That of the records in the list that the walk is in.
    fn shape(&self) -> &'static Shape {
        let list = self.footing.open.last().and_then(|object| object.list);
        list.map_or(F::SHAPE, |open| open.list.of)
    }

    fn enter_list(&mut self, list: OpenList) {
        if let Some(object) = self.footing.open.last_mut() {
            object.list = Some(list);
            self.facts.lists.push(list.list.key);
        }
    }

    fn leave_list(&mut self) {
        if let Some(object) = self.footing.open.last_mut()
            && object.list.take().is_some()
        {
            self.facts.lists.pop();
        }
    }

    /// A list without brackets ends with its record, which then stays a member of the envelope.
    #[inline]
    fn end_record(&mut self, json: &[u8], cuts: &[Cut]) {
        if let Some(object) = self.footing.open.last_mut()
            && let Some(OpenList { list, has_brackets: false }) = object.list
        {
            if !object.envelope.add_in_place_of(list, json, cuts) {
                self.facts.extracted.skip(1, json.len() as u64);
            }
            self.leave_list();
        }
    }

    fn place(&self, text: &Text<'_>) -> Place {
        Place { line: self.line, byte: text.stream_offset() }
    }

    /// Moves to the position `end`.
    fn pass(&mut self, text: &mut Text<'_>, end: usize) {
        self.line += count_line_feeds(&text.index.text()[text.at..end]);
        text.at = end;
    }

    /// Passes whitespace, the NUL bytes that a crash leaves, and the byte-order marks that `cat`
    /// does. Returns the byte after them.
    #[inline]
    fn pass_padding(&mut self, text: &mut Text<'_>) -> Result<u8, Stop> {
        const NULS: [u8; 64] = [0; 64];
        loop {
            let rest = text.rest();
            text.at += match *rest.first().ok_or(Stop::RanOut)? {
                b'\n' => {
                    self.line += 1;
                    1
                }
                0 if rest.starts_with(&NULS) => NULS.len(),
                0xEF if rest.starts_with(BYTE_ORDER_MARK) => BYTE_ORDER_MARK.len(),
                0xEF if BYTE_ORDER_MARK.starts_with(rest) && !text.is_last => {
                    return Err(Stop::RanOut);
                }
                byte if byte == 0 || is_whitespace(byte) => 1,
                byte => return Ok(byte),
            };
        }
    }
}
