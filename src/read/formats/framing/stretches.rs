//! Finds the stretches of records in a chunk.
//!
//! A record can be a good part of a chunk, and the ordered thread should not have to parse it. So a
//! worker reads on past its chunk to finish the last one, and the next chunk's stretch begins there:
//!
//! ```text
//!  chunks     │                    │                    │
//!  records    ──┤├─────┤├──┤├─────────┤├───┤├──────┤├──────┤├─
//!  stretches     └──────stretch───────┘└──────stretch──────┘
//! ```
//!
//! A chunk may lie deep within one document. The worker then guesses the lists round it from where
//! the ordered thread stood a moment ago.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use memchr::memmem;

use super::search;
use super::walk::{Footing, Layout, Mode, Stop, Text, Until, Walk};
use crate::read::formats::chunks::{ChunkText, FindStretches, Stretch};
use crate::read::formats::extract::{Extracted, List, LogFormat};

/// How far a worker first reads past its chunk. Each further time it reads twice as much, until it
/// has passed the limit.
const FIRST_EXTENSION_BYTES: usize = 8 << 10;
const MAX_EXTENSION_BYTES: usize = 1 << 20;
/// One long object makes others likely, so its lists are expected for this many chunks after it.
const CHUNKS_TO_REMEMBER: u64 = 32;

/// What stands round a record.
#[derive(Clone)]
struct Surroundings {
    in_array: bool,
    /// Outermost first.
    lists: Vec<&'static List>,
}

/// What the ordered thread tells the workers to expect. A stale guide costs time only.
pub struct Guide {
    /// With the stream offset at which they were last seen.
    expected: Mutex<(Surroundings, u64)>,
    chunk_bytes: u64,
}

impl Guide {
    pub fn new(layout: Layout, chunk_bytes: usize) -> Self {
        let surroundings = Surroundings { in_array: layout == Layout::Array, lists: Vec::new() };
        Self { expected: Mutex::new((surroundings, 0)), chunk_bytes: chunk_bytes as u64 }
    }

    /// Notes the lists of those open objects that are longer than a chunk. A worker can finish any
    /// shorter object by itself.
    pub fn follow<F: LogFormat>(&self, walk: &Walk<F>, offset: u64) {
        let open = walk.footing.open.iter();
        let long = open.take_while(|object| offset - object.place.byte > self.chunk_bytes);
        let lists = long.map_while(|object| object.list.filter(|open| open.has_brackets));
        let lists: Vec<_> = lists.map(|open| open.list).collect();

        let (expected, seen_at) = &mut *self.lock();
        let is_shallower = lists.len() < expected.lists.len()
            && lists.iter().zip(&expected.lists).all(|(&now, &before)| std::ptr::eq(now, before));
        if !is_shallower || offset - *seen_at > CHUNKS_TO_REMEMBER * self.chunk_bytes {
            (expected.lists, *seen_at) = (lists, offset);
        }
        if offset > 0 {
            expected.in_array = walk.footing.in_array;
        }
    }

    fn lock(&self) -> MutexGuard<'_, (Surroundings, u64)> {
        self.expected.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The content of a stretch. Its lines count from 0, since a worker does not know at which it began.
pub struct Walked<Fact> {
    pub extracted: Extracted<Fact>,
    /// What the worker assumed at its start.
    assumed: Surroundings,
    /// The footing at its end, without the objects round the assumed lists.
    pub footing: Footing,
}

impl<Fact> Walked<Fact> {
    /// Whether `walk`, which has come to the stretch's start at `offset`, would have done the same.
    pub fn fits<F: LogFormat>(&self, walk: &Walk<F>, offset: u64) -> bool {
        let (Footing { in_array, open, mode }, assumed) = (&walk.footing, &self.assumed);
        let are_lists_alike = open.iter().zip(&assumed.lists).all(|(object, &list)| {
            object.list.is_some_and(|open| open.has_brackets && std::ptr::eq(open.list, list))
        });
        matches!(mode, Mode::Regular)
            && offset >= walk.salvaged_to
            && (*in_array, open.len()) == (assumed.in_array, assumed.lists.len())
            && are_lists_alike
    }
}

pub struct StretchFinder<F: LogFormat> {
    /// There is none when the ordered thread is to read alone.
    pub walk: Option<Walk<F>>,
    pub guide: Arc<Guide>,
}

impl<F: LogFormat> FindStretches for StretchFinder<F> {
    type Content = Walked<F::Fact>;

    fn find_stretches(&mut self, chunk: &mut ChunkText) -> Vec<Stretch<Self::Content>> {
        let (mut stretches, mut from) = (Vec::new(), 0);
        let Some(walk) = &mut self.walk else { return stretches };
        let expected = self.guide.lock().0.clone();
        let until = Until { position: chunk.own_len, depth: expected.lists.len() };
        let mut line_starts = LineStarts::default();
        while let Some((start, depth)) =
            guess::<F>(&chunk.bytes()[..chunk.own_len], from, &expected, &mut line_starts)
        {
            let assumed = Surroundings { lists: expected.lists[..depth].to_vec(), ..expected };
            walk.begin_in(assumed.in_array, &assumed.lists);
            let (end, stop) = walk_to_end_of(walk, chunk, start, until);
            let mut footing = std::mem::take(&mut walk.footing);
            footing.open.drain(..depth);
            let content = Walked { extracted: walk.facts.extracted.take(), assumed, footing };
            if end > start {
                stretches.push(Stretch { bytes: start..end, line_feeds: walk.line, content });
            }
            from = match stop {
                Stop::Damage { spoiled_bytes } => end + spoiled_bytes.max(1),
                Stop::LeftList => end,
                _ => break,
            };
        }
        stretches
    }
}

/// Where the first record from `from` on seems to begin, and within how many of the expected lists.
fn guess<F: LogFormat>(
    text: &[u8],
    from: usize,
    expected: &Surroundings,
    line_starts: &mut LineStarts,
) -> Option<(usize, usize)> {
    let line_start = if expected.in_array { None } else { line_starts.next(text, from) };
    if expected.in_array || !expected.lists.is_empty() {
        let before_line = text.get(from..line_start.unwrap_or(text.len()))?;
        let shapes = search::shapes_along(F::SHAPE, &expected.lists);
        if let Some((start, depth)) = search::next_element(before_line, &shapes) {
            return Some((from + start, depth));
        }
    }
    line_start.map(|start| (start, 0))
}

/// Finds the braces that begin a line and seem to be in no list. It remembers the last answer, so
/// that many guesses before one such brace search for it only once.
#[derive(Default)]
struct LineStarts {
    last: Option<Option<usize>>,
}

impl LineStarts {
    fn next(&mut self, text: &[u8], from: usize) -> Option<usize> {
        if let Some(last) = self.last
            && last.is_none_or(|start| start >= from)
        {
            return last;
        }
        let found = if from == 0 && text.starts_with(b"{") {
            Some(0)
        } else {
            let from = from.saturating_sub(1);
            let mut starts = memmem::find_iter(text.get(from..)?, b"\n{").map(|at| from + at + 1);
            starts.find(|&start| !text[..start].trim_ascii_end().ends_with(b","))
        };
        *self.last.insert(found)
    }
}

/// Returns where the walk stopped, and why.
fn walk_to_end_of<F: LogFormat>(
    walk: &mut Walk<F>,
    chunk: &mut ChunkText,
    mut at: usize,
    until: Until,
) -> (usize, Stop) {
    let mut more = FIRST_EXTENSION_BYTES;
    loop {
        let mut text = Text::new(chunk.bytes(), chunk.offset, false);
        text.at = at;
        let stop = walk.advance(&mut text, until);
        at = text.at;
        let is_unfinished = at < until.position || walk.footing.open.len() > until.depth;
        let goes_on = matches!(stop, Stop::RanOut) && is_unfinished && more <= MAX_EXTENSION_BYTES;
        if !goes_on || !chunk.extend(more) {
            return (at, stop);
        }
        more *= 2;
    }
}
