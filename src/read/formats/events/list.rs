//! Reads consecutive events, with the scanner where it can and struson where it must.

use std::ops::Range;
use std::sync::Arc;

use super::pull::{Context, Pull};
use super::scan::Scanner;
use super::stretches::ScannedRows;
use super::tokens::Separator;
use super::{EventSource, LenientNotes};
use crate::error::{Error, Place, Result};
use crate::read::formats::Settings;
use crate::scan::input::LineIndex;
use crate::scan::json::Cursor;
use crate::table::rules::{Broken, Rules, Values};
use crate::table::{Batch, Events, Format, Mapping, Prepared, TakeEvents};

/// An event may span this many fills before each further one doubles the window. The first few stop
/// at stretches, one of which is likely to be right; doubling keeps the rescans linear.
const SHORT_FILLS: u32 = 3;

pub const SKIP_EVENT: &str = "skip this event";

/// What to do about an invalid event.
#[derive(Clone, Copy, PartialEq)]
pub enum OnFault {
    Stop,
    /// Repair it if possible, or else skip it.
    Tolerate,
    /// Keep the first fault for the end, and read on: an MCP request's `id` may follow.
    Defer,
}

pub struct EventList<'k> {
    sink: TakeEvents<'k>,
    on_fault: OnFault,
    mapping: Option<Arc<Mapping>>,
    /// For events that no stretch holds. Made when first needed.
    scanner: Option<Box<Scanner>>,
    /// For one event from struson.
    single: Batch,
    /// The events met so far, valid or not.
    pub count: u64,
    pub tolerated: LenientNotes,
    pub deferred: Option<Error>,
}

impl<'k> EventList<'k> {
    pub fn new(sink: TakeEvents<'k>, on_fault: OnFault, settings: &Settings) -> Self {
        Self {
            sink,
            on_fault,
            mapping: settings.wanted.mapping.clone(),
            scanner: None,
            single: Batch::new(settings.heading(Format::Events)),
            count: 0,
            tolerated: LenientNotes::default(),
            deferred: None,
        }
    }

    /// Reads from just after an array's `[` to just after its `]`. The array is at level `depth`.
    pub fn read_array(&mut self, source: &mut EventSource<'_>, depth: usize) -> Result<()> {
        let mut context = Context::ArrayStart;
        loop {
            let mut pull = Pull::resume(source, context, depth);
            pull.is_patient = self.on_fault == OnFault::Defer;
            if !pull.has_next()? {
                pull.end_array()?;
                return pull.hand_back();
            }
            let place = pull.place();
            let values = pull.event()?;
            pull.hand_back()?;
            if let Some(limit) = pull.passed_limit {
                self.deferred.get_or_insert(limit);
            }
            self.accept(values, place)?;
            self.scan_ahead(source, Separator::Comma)?;
            context = Context::AfterElement;
        }
    }

    /// Checks an event that struson read, and passes it on. `None` is a value that is no object.
    pub fn accept(&mut self, mut values: Option<Values>, place: Place) -> Result<()> {
        values.iter_mut().zip(&self.mapping).for_each(|(values, mapping)| values.complete(mapping));
        let values = values.as_ref();
        let index = self.count;
        self.count += 1;
        let check = |rules: &mut Rules| rules.event(values.ok_or(Broken::NotAnObject)?);
        let explain = |broken: Broken| match values.zip(self.mapping.as_ref()) {
            Some((values, mapping)) => values.explain(broken, index, mapping).at(place),
            None => broken.into_error(index).at(place),
        };
        let mut rules = Rules::new(self.on_fault == OnFault::Tolerate);
        match check(&mut rules) {
            Ok(event) => {
                if let Some(field) = rules.repaired {
                    self.tolerated.repair(index, field, || place);
                }
                self.single.clear();
                let parts = values.into_iter().flat_map(|values| &values.parts);
                let scope = self.single.scopes.intern(parts.map(String::as_str));
                self.single.push(&event, scope, 0);
                let rows = &self.single.rows;
                let result = (self.sink)(Events {
                    batch: &self.single,
                    rows,
                    prepared: None,
                    locate: &mut |_| place,
                });
                result.or_else(|error| self.stop_or_defer(error))
            }
            Err(broken) if self.on_fault == OnFault::Tolerate => {
                self.tolerated.skip(explain(broken));
                Ok(())
            }
            Err(broken) => {
                let is_repairable = check(&mut Rules::new(true)).is_ok();
                let remedy = if is_repairable { "repair this event" } else { SKIP_EVENT };
                self.stop_or_defer(explain(broken).with_remedy(remedy))
            }
        }
    }

    /// From just after an event, takes every further one that the scanner can read.
    pub fn scan_ahead(&mut self, source: &mut EventSource<'_>, separator: Separator) -> Result<()> {
        let tuning = source.settings.tuning;
        if tuning.scanner.is_none() {
            return Ok(());
        }
        let mut spare = self.scanner.take();
        let mut fills = 0;
        loop {
            let start = source.window.place();
            if let Some((stretch, finder, text)) =
                source.take_stretch(|stretch| stretch.separator == separator)
            {
                let scanned =
                    finder.scanner.as_ref().expect("a chunk with stretches has a scanner");
                let ScannedRows { rows, prepared, .. } = &mut stretch.content;
                let place_of = places(text.bytes(), &finder.lines, stretch.bytes.start, start);
                self.pass_on(scanned, rows.clone(), prepared.take(), place_of)?;
                fills = 0;
                continue;
            }
            // A file that ends with its last stretch never needs a scanner here.
            if spare.is_none() && source.is_blank_to_its_end() {
                break;
            }
            spare = spare.or_else(|| Scanner::new(source.settings));
            let Some(scanner) = &mut spare else { break };
            scanner.clear();
            let mut cursor = Cursor::new(source.window.unread());
            let len = scanner.scan(&mut cursor, start.byte, separator);
            let (ran_out, left) = (cursor.ran_out(), cursor.bytes.len() - len);
            if len > 0 {
                let mut lines = LineIndex::default();
                lines.rebuild(&cursor.bytes[..len]);
                self.pass_on(
                    scanner,
                    0..scanner.batch.rows.len(),
                    None,
                    places(cursor.bytes, &lines, 0, start),
                )?;
                source.window.advance(len);
                fills = 0;
                if left == 0 {
                    continue;
                }
            }
            if !ran_out || left >= tuning.window_bytes {
                break;
            }
            fills += 1;
            let wanted = if fills > SHORT_FILLS { (2 * left).min(tuning.window_bytes) } else { 0 };
            if !source.try_fill_to(wanted.max(left + 1)) {
                break;
            }
        }
        self.scanner = spare;
        Ok(())
    }

    /// Passes on scanned rows.
    fn pass_on(
        &mut self,
        scanner: &Scanner,
        rows: Range<usize>,
        prepared: Option<Prepared>,
        mut locate: impl FnMut(u64) -> Place,
    ) -> Result<()> {
        let Scanner { batch, repairs, .. } = scanner;
        let repairs = &repairs[repairs.partition_point(|&(row, _)| row < rows.start)..];
        for &(row, field) in repairs.iter().take_while(|&&(row, _)| row < rows.end) {
            let index = self.count + (row - rows.start) as u64;
            self.tolerated.repair(index, field, || locate(batch.rows[row].mark));
        }
        self.count += rows.len() as u64;
        (self.sink)(Events { batch, rows: &batch.rows[rows], prepared, locate: &mut locate })
            .or_else(|error| self.stop_or_defer(error))
    }

    fn stop_or_defer(&mut self, error: Error) -> Result<()> {
        if self.on_fault != OnFault::Defer {
            return Err(error);
        }
        self.deferred.get_or_insert(error);
        Ok(())
    }
}

/// Turns the marks of scanned rows into places. `text[at]` is at `start`, before all of them.
fn places(text: &[u8], lines: &LineIndex, at: usize, start: Place) -> impl Fn(u64) -> Place {
    move |mark| {
        // The scanner marks a row with the offset of the separator before it.
        let separator = at + (mark - start.byte) as usize;
        let brace = separator + memchr::memchr(b'{', &text[separator..]).unwrap_or(0);
        Place {
            line: start.line + lines.line_feeds(text, at..brace),
            byte: start.byte + (brace - at) as u64,
        }
    }
}
