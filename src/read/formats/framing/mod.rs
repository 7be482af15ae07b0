//! Finds the records of a log, and has its format extract their facts. It reads every whole record
//! that can be told apart, counts the rest, and holds no more than one at a time.
//!
//! ```text
//!  workers ──── walk their chunks, from a guess ──── stretches ─┐
//!                                                               ├─► facts, in order
//!  the ordered thread ── walks what lies between the stretches ─┘
//! ```
//!
//! There is one [`Walk`], which does no I/O. It descends into the lists that the format's
//! [shape](super::extract::Shape) names, so a record is one message, step or span, however long the
//! document round it.

mod clip;
mod envelope;
mod search;
mod stretches;
mod walk;

use std::sync::Arc;

use stretches::{Guide, StretchFinder};
pub use walk::Guard;
use walk::{Layout, Stop, Text, Until, Walk};

use super::chunks::{Chunks, Origin};
use super::extract::{Extracted, LogFormat};
use super::settings::Settings;
use crate::error::{Error, Place, Result};
use crate::scan::input::Stream;
use crate::scan::pool::Pool;

/// Enough to tell lines from an array, whatever precedes the first record.
const OPENING_BYTES: usize = 1 << 10;
/// A window that holds no whole record is doubled, but by no more than this.
const MAX_GROWTH_BYTES: usize = 32 << 20;

/// Takes what has been extracted so far, and leaves it empty. The places of its facts count from the
/// second argument.
pub type TakeFacts<'a, Fact> = &'a mut dyn FnMut(&mut Extracted<Fact>, Place) -> Result<()>;

const NO_SHIFT: Place = Place { line: 0, byte: 0 };

/// Reads a whole log, and returns its length.
pub fn read<F: LogFormat>(
    stream: &mut Stream<'_>,
    pool: &Pool,
    settings: &Settings,
    guard: Option<Guard>,
    take: TakeFacts<'_, F::Fact>,
) -> Result<u64> {
    let layout = Layout::of(stream.prefix(OPENING_BYTES));
    let new_walk = || Walk::<F>::new(layout, guard, &settings.wanted);
    let guide = Arc::new(Guide::new(layout, settings.tuning.chunk_bytes));
    let new_finder = || StretchFinder {
        walk: settings.tuning.scanner.map(|_| new_walk()),
        guide: guide.clone(),
    };
    let mut chunks = Chunks::new(Origin::of(stream), pool, settings, new_finder);
    let mut walk = new_walk();
    walk.line = Place::START.line;

    let (mut is_last, mut is_retry) = (false, false);
    loop {
        let offset = chunks.window.offset();
        guide.follow(&walk, offset);
        if let Some((stretch, ..)) = chunks.take_stretch(|walked| walked.fits(&walk, offset)) {
            take(&mut stretch.content.extracted, Place { line: walk.line, ..NO_SHIFT })?;
            walk.adopt(std::mem::take(&mut stretch.content.footing), stretch.line_feeds);
            (is_last, is_retry) = (false, false);
            continue;
        }

        let until = Until::position(chunks.distance_to_next_stretch().unwrap_or(usize::MAX));
        let (mut text, line) = (Text::new(chunks.window.unread(), offset, is_last), walk.line);
        let stop = walk.advance_past_damage(&mut text, until);
        let len = text.at;
        chunks.window.advance_over(len, walk.line - line);
        take(&mut walk.facts.extracted, NO_SHIFT)?;
        match stop {
            Stop::OtherFormat(error) => return Err(error),
            Stop::RanOut if is_last => break,
            // The first fill stops at the next stretch. After that, doubling keeps rereading linear.
            Stop::RanOut => {
                let unread = chunks.window.unread().len();
                let more = if is_retry && len == 0 { unread.min(MAX_GROWTH_BYTES) } else { 0 };
                chunks.fill_to(unread + more.max(1)).map_err(Error::reading)?;
                (is_last, is_retry) = (chunks.window.unread().len() == unread, true);
            }
            _ => {}
        }
    }
    walk.finish(chunks.window.end());
    take(&mut walk.facts.extracted, NO_SHIFT)?;
    Ok(chunks.window.end())
}

/// Reads whole lines that are in memory. It returns their facts and their end, with all places
/// counted from 0.
#[cfg(feature = "parquet")]
pub fn read_lines<F: LogFormat>(
    lines: &[u8],
    wanted: &crate::table::Wanted,
    guard: Option<Guard>,
) -> Result<(Extracted<F::Fact>, Place)> {
    let mut walk = Walk::<F>::new(Layout::Lines, guard, wanted);
    match walk.advance_past_damage(&mut Text::new(lines, 0, true), Until::END) {
        Stop::OtherFormat(error) => return Err(error),
        _ => walk.finish(lines.len() as u64),
    }
    Ok((walk.facts.extracted, Place { line: walk.line, byte: lines.len() as u64 }))
}
