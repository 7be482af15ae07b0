//! Cuts a log into records, and has a format extract their facts. It reads every whole record that
//! can be told apart, counts the rest, and holds no more than one at a time.
//!
//! [`Cutter::cut`] does the regular part, on a slice and without I/O. Workers run it on their chunks
//! (`runs`). The thread that reads in order runs it on what lies between their runs, and it alone
//! deals with whatever stops it: damage, a very long record, another format.

pub mod clip;
mod damage;
mod outline;
mod runs;
mod walk;

use clip::{Cut, Extent};
use damage::Rereads;
pub use outline::Outline;
use runs::RecordStretches;
pub use walk::Framing;
use walk::{Found, Walk};

use super::chunks::Chunks;
use super::extract::LogFormat;
use super::extract::extraction::{Extraction, Facts};
use super::format_guard::FormatGuard;
use super::ledger::Log;
use super::logs::TakeRuns;
use super::{Origin, Settings};
use crate::error::{Error, Place, Result};
use crate::input::{Stream, count_line_feeds};
use crate::json::{Cursor, de};
use crate::pool::Pool;

/// A longer record is copied with its long strings clipped.
const UNCLIPPED_BYTES: usize = 1 << 20;
/// Enough to tell lines from an array, whatever precedes the first record.
const OPENING_BYTES: usize = 1 << 10;

/// Some of a log, and how far it has been cut.
struct Text<'a> {
    cursor: Cursor<'a>,
    /// The stream offset of the first byte.
    offset: u64,
    /// How many the cursor has passed.
    line_feeds: u64,
    /// Nothing follows these bytes.
    is_last: bool,
    /// What was left out of them, if they are a clipped copy.
    cuts: Option<&'a [Cut]>,
}

impl<'a> Text<'a> {
    fn new(bytes: &'a [u8], offset: u64, is_last: bool) -> Self {
        Self { cursor: Cursor::new(bytes), offset, line_feeds: 0, is_last, cuts: None }
    }

    fn rest(&self) -> &'a [u8] {
        &self.cursor.bytes[self.cursor.at..]
    }

    /// As much of the rest as one record may take, and whether the limit has shortened that.
    fn rest_within_limit(&self) -> (&'a [u8], bool) {
        match self.rest() {
            rest if rest.len() > UNCLIPPED_BYTES && self.cuts.is_none() => {
                (&rest[..UNCLIPPED_BYTES], true)
            }
            rest => (rest, false),
        }
    }

    /// Its line counts from 0 at the first byte.
    fn place(&self) -> Place {
        Place { line: self.line_feeds, byte: self.offset + self.cursor.at as u64 }
    }
}

/// Why cutting stopped. The cursor is then at the start of the token or record in question, and
/// nothing of that has had any effect.
enum Stop {
    /// At a record that begins where it was told to stop, or later.
    Reached,
    RanOut,
    TooLong,
    /// It was noticed this many bytes ahead.
    Damage(usize),
    OtherFormat(Error),
}

struct Cutter<F: LogFormat> {
    walk: Walk,
    guard: FormatGuard,
    facts: Facts<F::Fact>,
}

impl<F: LogFormat> Cutter<F> {
    fn cut(&mut self, text: &mut Text<'_>, until: usize) -> Stop {
        let mut line_end = 0;
        loop {
            let found = self.walk.seek_record(&F::FRAMING, self.guard, text);
            let record = found.and_then(|found| match found {
                Found::Record if text.cursor.at >= until => Err(Stop::Reached),
                Found::Record if self.walk == Walk::Lines => {
                    self.record_on_line(text, &mut line_end)
                }
                Found::Record => self.record_in_brackets(text, found),
                Found::Heading => {
                    self.record_in_brackets(text, found).map(|()| self.walk.pass_heading())
                }
                Found::EndOfGroup => {
                    self.facts.end_group();
                    Ok(())
                }
            });
            if let Err(stop) = record {
                return stop;
            }
        }
    }

    /// A record ends with its line at the latest, so that one which was cut cannot swallow the next.
    fn record_on_line(&mut self, text: &mut Text<'_>, line_end: &mut usize) -> Result<(), Stop> {
        if text.cursor.at >= *line_end {
            let (rest, is_limited) = text.rest_within_limit();
            *line_end = text.cursor.at
                + match memchr::memchr(b'\n', rest) {
                    Some(len) => len,
                    None if is_limited => return Err(Stop::TooLong),
                    None if text.is_last => rest.len(),
                    None => return Err(Stop::RanOut),
                };
        }
        text.cursor.at += self.record(
            text,
            &text.cursor.bytes[text.cursor.at..*line_end],
            self.guard,
            Found::Record,
        )?;
        Ok(())
    }

    fn record_in_brackets(&mut self, text: &mut Text<'_>, found: Found) -> Result<(), Stop> {
        let (rest, is_limited) = text.rest_within_limit();
        let len = self.record(text, rest, self.guard, found).map_err(|stop| match stop {
            Stop::Damage(at) if !(Cursor { bytes: rest, at }).ran_out() => stop,
            Stop::Damage(_) if is_limited => Stop::TooLong,
            Stop::Damage(_) if !text.is_last => Stop::RanOut,
            stop => stop,
        })?;
        text.cursor.at += len;
        text.line_feeds += count_line_feeds(&rest[..len]);
        Ok(())
    }

    /// Extracts the record at the start of `bytes`, which is at the cursor, and returns its length.
    fn record(
        &mut self,
        text: &Text<'_>,
        bytes: &[u8],
        guard: FormatGuard,
        found: Found,
    ) -> Result<usize, Stop> {
        let mut cursor = Cursor::new(bytes);
        let record = (cursor.peek() == b'{').then(|| de::read_at(&mut cursor)).flatten();
        let record = record.ok_or(Stop::Damage(cursor.at))?;
        let json = &bytes[..cursor.at];
        if !F::is_familiar(&record) {
            guard.check(json).map_err(Stop::OtherFormat)?;
        }
        let clipped = (text.cursor.bytes, text.cuts.unwrap_or_default());
        let extract = if found == Found::Heading { F::extract_heading } else { F::extract };
        extract(record, &mut Extraction::new(json, clipped, text.place(), &mut self.facts));
        Ok(json.len())
    }
}

pub fn read<F: LogFormat>(
    stream: &mut Stream<'_>,
    pool: &Pool,
    settings: &Settings,
    guard: FormatGuard,
    log: &mut Log,
    take_runs: TakeRuns<'_>,
) -> Result<()> {
    let outline = F::OUTLINE.filter(|outline| outline.is_always || outline.suits(stream));
    let finds_runs = settings.tuning.scanner.is_some() && outline.is_none();
    let (walk, at_record) = Walk::for_input(&F::FRAMING, stream.prefix(OPENING_BYTES));
    let cutter = move |walk| Cutter::<F> { walk, guard, facts: Facts::new(&settings.wanted) };
    let new_finder = move || RecordStretches(finds_runs.then(|| cutter(at_record)));
    let mut reader = InOrder {
        chunks: Chunks::new(Origin::of(stream), pool, settings, new_finder),
        cutter: cutter(walk),
        at_record,
        rereads: Rereads::default(),
        format: F::default(),
        log,
        take_runs,
    };
    match outline {
        Some(outline) => reader.read_outline(&outline)?,
        None => reader.read_all()?,
    }
    reader.log.count_bytes(reader.chunks.window.end());
    reader.format.finish(reader.log);
    reader.log.take_finished_runs().try_for_each(reader.take_runs)
}

/// The thread that goes through a log in order.
struct InOrder<'a, F: LogFormat> {
    chunks: Chunks<'a, RecordStretches<F>>,
    cutter: Cutter<F>,
    /// The walk as it stands before a regular record.
    at_record: Walk,
    rereads: Rereads,
    format: F,
    log: &'a mut Log,
    take_runs: TakeRuns<'a>,
}

impl<F: LogFormat> InOrder<'_, F> {
    fn read_all(&mut self) -> Result<()> {
        let (mut is_last, mut is_retry) = (false, false);
        loop {
            let start = self.chunks.window.place();
            let fits = self.cutter.walk == self.at_record;
            if let Some((run, ..)) = self.chunks.take_stretch(|_| fits) {
                self.cutter.walk = run.content.walk_after;
                run.content.facts.apply(&mut self.format, start.line, self.log);
                self.apply_facts(start.line)?;
                (is_last, is_retry) = (false, false);
                continue;
            }
            let until = self.chunks.distance_to_next_stretch().unwrap_or(usize::MAX);
            let mut text = Text::new(self.chunks.window.unread(), start.byte, is_last);
            let stop = self.cutter.cut(&mut text, until);
            let (len, line_feeds) = (text.cursor.at, text.line_feeds);
            self.chunks.window.advance_over(len, line_feeds);
            self.apply_facts(start.line)?;
            match stop {
                Stop::Reached => {}
                Stop::RanOut if is_last => {
                    self.log.count_skipped(u64::from(self.cutter.walk.is_unfinished()), 0);
                    return Ok(());
                }
                // The first fill stops at the next run. After that, doubling keeps rereading linear.
                Stop::RanOut => {
                    let unread = self.chunks.window.unread().len();
                    let wanted = if is_retry && len == 0 { 2 * unread } else { 0 };
                    self.chunks.fill_to(wanted.max(unread + 1)).map_err(Error::reading)?;
                    (is_last, is_retry) = (self.chunks.window.unread().len() == unread, true);
                }
                Stop::TooLong => self.read_long()?,
                Stop::Damage(ahead) => self.pass_damage(ahead)?,
                Stop::OtherFormat(error) => return Err(error.at(self.chunks.window.place())),
            }
        }
    }

    fn read_long(&mut self) -> Result<()> {
        let start = self.chunks.window.place();
        let is_line = self.cutter.walk == Walk::Lines;
        // A record that lacks a bracket runs on through those after it.
        if !is_line
            && damage::holds_record(&F::FRAMING, &self.chunks.window.unread()[1..UNCLIPPED_BYTES])
        {
            return self.pass_damage(UNCLIPPED_BYTES);
        }
        let extent = if is_line { Extent::Line } else { Extent::Object };
        let Some((bytes, cuts)) = clip::copy(&mut self.chunks, extent).map_err(Error::reading)?
        else {
            self.count_damage(self.chunks.window.offset() - start.byte);
            return Ok(());
        };
        let mut text = Text { cuts: Some(&cuts), ..Text::new(&bytes, start.byte, true) };
        match self.cutter.cut(&mut text, usize::MAX) {
            Stop::OtherFormat(error) => return Err(error.at(start)),
            Stop::Damage(_) => {
                let clipped: u64 = cuts
                    .iter()
                    .filter(|cut| cut.at > text.cursor.at)
                    .map(|cut| cut.spelled_bytes)
                    .sum();
                let lost = self.cutter.salvage(text);
                self.count_damage(lost + clipped);
            }
            _ => {}
        }
        self.apply_facts(start.line)?;
        Ok(())
    }

    fn pass_damage(&mut self, noticed_ahead: usize) -> Result<()> {
        let start = self.chunks.window.place();
        if self.cutter.walk == Walk::Lines {
            // The whole line is in the window, or the cutter would have run out.
            let unread = self.chunks.window.unread();
            let line = &unread[..memchr::memchr(b'\n', unread).unwrap_or(unread.len())];
            let lost = self.cutter.salvage(Text::new(line, start.byte, true));
            self.chunks.window.advance(line.len());
            self.count_damage(lost);
            self.apply_facts(start.line)?;
            return Ok(());
        }
        // The next whole record may be of another group.
        if F::FRAMING.heading_key.is_some() {
            self.log.begin_group();
        }
        if noticed_ahead > 0 {
            self.chunks.window.advance(self.rereads.step(start.byte, noticed_ahead));
        }
        let found = damage::to_next_record(&F::FRAMING, &mut self.chunks, &mut self.rereads);
        self.cutter.walk =
            if found.map_err(Error::reading)? { self.at_record } else { Walk::OUTSIDE };
        self.count_damage(self.chunks.window.offset() - start.byte);
        Ok(())
    }

    fn apply_facts(&mut self, first_line: u64) -> Result<()> {
        self.cutter.facts.apply(&mut self.format, first_line, self.log);
        self.log.take_finished_runs().try_for_each(&mut *self.take_runs)
    }

    fn count_damage(&mut self, lost_bytes: u64) {
        self.log.count_skipped(1, lost_bytes);
    }
}
