//! Copies a member that is too long to hold, leaving out the middle of its longest strings.
//!
//! The length and a hash of what is left out are noted beside the copy, so sizes stay right, and
//! texts that differ stay different. A result is judged by its start and its end, or as JSON, and a
//! cut keeps even JSON within a string whole.

use std::ops::Range;

use xxhash_rust::xxh3::Xxh3Default;

use crate::read::formats::extract::Cut;
use crate::scan::json::decoded_len;

/// How much is kept at each end of a string.
const KEPT_BYTES: usize = 512 << 10;
/// Once the copy has this much, the strings that follow keep only a stub at each end.
const ROOMY_COPY_BYTES: usize = 8 << 20;
const STUB_BYTES: usize = 256;
/// A member that is longer still after clipping is dropped.
pub const MAX_COPY_BYTES: usize = 16 << 20;
/// How far before its ideal place a cut may fall.
const LEEWAY_BYTES: usize = 64;

pub enum Ending {
    NotYet,
    /// The comma or the brace after the member is next.
    Whole,
    /// A string was never closed, or a new line of JSON has begun.
    Damaged,
}

pub struct Clipper {
    /// If not, the member is only passed.
    pub is_wanted: bool,
    pub taken_bytes: u64,
    /// None if the member is not wanted, or has proved too long.
    copy: Option<ClippedCopy>,
    /// How many brackets are open.
    depth: usize,
    in_string: bool,
    is_escaped: bool,
    /// The last two bytes outside strings that were no carriage return.
    last_bytes: [u8; 2],
}

#[derive(Default)]
struct ClippedCopy {
    json: Vec<u8>,
    cuts: Vec<Cut>,
    /// Where the content of the last string begins in `json`.
    string_start: usize,
    /// The cut in that string, with the hash of what it has left out so far.
    open_cut: Option<(Cut, Xxh3Default)>,
}

impl Clipper {
    pub fn new(is_wanted: bool) -> Self {
        Self {
            is_wanted,
            taken_bytes: 0,
            copy: is_wanted.then(ClippedCopy::default),
            depth: 0,
            in_string: false,
            is_escaped: false,
            last_bytes: [0; 2],
        }
    }

    pub fn copy(&self) -> Option<(&[u8], &[Cut])> {
        self.copy.as_ref().map(|copy| (&copy.json[..], &copy.cuts[..]))
    }

    /// Returns how many of `bytes` belong to the member, and whether they end it.
    pub fn take(&mut self, bytes: &[u8]) -> (usize, Ending) {
        let mut at = 0;
        let ending = loop {
            let rest = &bytes[at..];
            let (len, ending) =
                if self.in_string { self.take_content(rest) } else { self.take_structure(rest) };
            at += len;
            self.copy.take_if(|copy| copy.json.len() > MAX_COPY_BYTES);
            if let Some(ending) = ending {
                break ending;
            }
        };
        self.taken_bytes += at as u64;
        (at, ending)
    }

    /// Takes bytes up to and including the quote that opens a string.
    fn take_structure(&mut self, bytes: &[u8]) -> (usize, Option<Ending>) {
        let (mut len, mut ending) = (0, Some(Ending::NotYet));
        for &byte in bytes {
            match byte {
                b',' | b']' | b'}' if self.depth == 0 => ending = Some(Ending::Whole),
                b'{' if self.last_bytes == *b"}\n" => ending = Some(Ending::Damaged),
                b'[' | b'{' => self.depth += 1,
                b']' | b'}' => self.depth -= 1,
                b'"' => (self.in_string, ending, len) = (true, None, len + 1),
                _ => {}
            }
            if byte != b'\r' {
                self.last_bytes = [self.last_bytes[1], byte];
            }
            if !matches!(ending, Some(Ending::NotYet)) {
                break;
            }
            len += 1;
        }
        if let Some(copy) = &mut self.copy {
            copy.json.extend_from_slice(&bytes[..len]);
            copy.string_start = copy.json.len();
        }
        (len, ending)
    }

    /// Takes some of a string, up to and including its closing quote.
    fn take_content(&mut self, bytes: &[u8]) -> (usize, Option<Ending>) {
        let piece = &bytes[..bytes.len().min(KEPT_BYTES)];
        let mut len = 0;
        let stop = loop {
            if self.is_escaped && len < piece.len() {
                (self.is_escaped, len) = (false, len + usize::from(piece[len] != b'\n'));
            }
            let rest = &piece[len..];
            len += memchr::memchr3(b'"', b'\\', b'\n', rest).unwrap_or(rest.len());
            match piece.get(len) {
                Some(b'\\') => (self.is_escaped, len) = (true, len + 1),
                stop => break stop,
            }
        };
        self.in_string = stop != Some(&b'"');
        if let Some(copy) = &mut self.copy {
            copy.add_content(&piece[..len], !self.in_string);
        }
        match stop {
            Some(b'"') => (len + 1, None),
            Some(_) => (len, Some(Ending::Damaged)),
            None => (len, (len == bytes.len()).then_some(Ending::NotYet)),
        }
    }
}

impl ClippedCopy {
    /// Where a cut finally begins and ends depends on the string alone, and not on the pieces in
    /// which it came.
    fn add_content(&mut self, content: &[u8], is_last: bool) {
        self.json.extend_from_slice(content);
        let kept = if self.string_start < ROOMY_COPY_BYTES { KEPT_BYTES } else { STUB_BYTES };
        let len = self.json.len() - self.string_start;
        if len > 4 * kept || is_last && self.open_cut.is_some() {
            let margin = if is_last { 0 } else { 2 * LEEWAY_BYTES };
            self.cut(self.string_start + kept, self.json.len() - kept - margin);
        }
        if is_last {
            self.json.push(b'"');
            if let Some((cut, hash)) = self.open_cut.take() {
                self.cuts.push(Cut { hash: hash.digest(), ..cut });
            }
        }
    }

    /// Leaves out what lies between about `start` and about `end`.
    fn cut(&mut self, start: usize, end: usize) {
        let cut_before = |at: usize| safe_cut(&self.json, at - LEEWAY_BYTES..at);
        let start = self.open_cut.as_ref().map(|(cut, _)| cut.at).or_else(|| cut_before(start));
        let (Some(start), Some(end)) = (start, cut_before(end)) else { return };
        let (cut, hash) = self
            .open_cut
            .get_or_insert_with(|| (Cut { at: start, ..Cut::default() }, Xxh3Default::new()));
        let middle = &self.json[start..end];
        cut.spelled_bytes += middle.len() as u64;
        cut.decoded_bytes += decoded_len(middle);
        hash.update(middle);
        self.json.drain(start..end);
    }
}

/// A place that is in no character and no escape, even if the string holds JSON of its own. Such a
/// place is at the start of a run of backslashes, or well clear of one, and never between the two
/// halves of a surrogate pair.
fn safe_cut(bytes: &[u8], within: Range<usize>) -> Option<usize> {
    within.rev().find(|&at| match bytes[at..] {
        [b'\\', b'u', b'd' | b'D', b'c'..=b'f' | b'C'..=b'F', ..] => false,
        [b'\\', ..] => bytes[at - 1] != b'\\',
        [0x80..0xC0, ..] => false,
        _ => !bytes[at - 6..at].contains(&b'\\'),
    })
}
