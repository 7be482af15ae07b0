//! Finds the stretches of records in a chunk.
//!
//! A record can be a good part of a chunk, and the ordered thread should not have to parse it. So a
//! worker reads on past its chunk to finish the last one, and the next chunk's stretch begins after it:
//!
//! ```text
//!  chunks   │                    │                    │
//!  records  ──┤├─────┤├──┤├─────────┤├───┤├──────┤├──────┤├─
//!  stretches        └────────stretch─────────┘└────────stretch────────┘
//! ```

use memchr::memmem;

use super::damage::Rereads;
use super::{Cutter, Stop, Text, Walk, damage};
use crate::formats::chunks::{ChunkText, FindStretches, Stretch};
use crate::formats::extract::LogFormat;
use crate::formats::extract::extraction::Facts;

/// How far a worker first reads past its chunk. Each further time, it reads twice as much.
const FIRST_EXTENSION_BYTES: usize = 8 << 10;

/// Its walk stands before a record. There is none when the ordered thread is to read alone.
pub struct RecordStretches<F: LogFormat>(pub Option<Cutter<F>>);

pub struct Extracted<Fact> {
    pub facts: Facts<Fact>,
    pub walk_after: Walk,
}

impl<F: LogFormat> FindStretches for RecordStretches<F> {
    type Content = Extracted<F::Fact>;

    fn find_stretches(&mut self, chunk: &mut ChunkText) -> Vec<Stretch<Self::Content>> {
        let (mut stretches, mut rereads, mut from) = (Vec::new(), Rereads::default(), 0);
        let Some(cutter) = &mut self.0 else { return stretches };
        let at_record = cutter.walk;
        loop {
            let own = &chunk.bytes()[..chunk.own_len];
            let start = match at_record {
                Walk::Lines if from == 0 && own.starts_with(b"{") => Some(0),
                Walk::Lines => own
                    .get(from..)
                    .and_then(|rest| memmem::find(rest, b"\n{"))
                    .map(|at| from + at + 1),
                Walk::Brackets(_) => damage::find_record(&F::FRAMING, own, from, &mut rereads),
            };
            let Some(start) = start else { return stretches };
            let (end, line_feeds, stop) = cutter.cut_to_end_of(chunk, start);
            let walk_after = std::mem::replace(&mut cutter.walk, at_record);
            if end > start {
                let content = Extracted { facts: cutter.facts.take(), walk_after };
                stretches.push(Stretch { bytes: start..end, line_feeds, content });
            }
            from = match stop {
                Stop::Damage(ahead) => end + ahead.max(1),
                _ => return stretches,
            };
        }
    }
}

impl<F: LogFormat> Cutter<F> {
    /// Returns where it stopped, the line feeds that it passed, and why.
    fn cut_to_end_of(&mut self, chunk: &mut ChunkText, mut at: usize) -> (usize, u64, Stop) {
        let (mut line_feeds, mut more) = (0, FIRST_EXTENSION_BYTES);
        loop {
            let mut text = Text { line_feeds, ..Text::new(chunk.bytes(), chunk.offset, false) };
            text.cursor.at = at;
            let stop = self.cut(&mut text, chunk.own_len);
            (at, line_feeds) = (text.cursor.at, text.line_feeds);
            if !(matches!(stop, Stop::RanOut) && at < chunk.own_len && chunk.extend(more)) {
                return (at, line_feeds, stop);
            }
            more *= 2;
        }
    }
}
