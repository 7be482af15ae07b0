//! The content of an archive while it is being added to. It waits in a temporary file, compressed, and
//! is replaced only by a whole new content, so an error leaves it as it was.

use std::collections::BTreeSet;
use std::io::{self, Read, Seek};
use std::sync::Arc;

use tempfile::SpooledTempFile;

use super::lines::{Hash, Header, Line};
use super::save::{Saved, Saver};
use crate::error::{Error, Result};
use crate::read::ledger::{Page, Pages, mix};
use crate::scan::input::{Progress, Stream};
use crate::scan::pool::Pool;
use crate::scan::stored_lines::LineWriter;
use crate::table::filter::Survey;

const IN_MEMORY_BYTES: usize = 8 << 20;
/// The content is compressed again when it is written, so here speed matters most.
const ZSTD_LEVEL: i32 = -1;
const STAMPS_PER_LINE: usize = 1024;
const JOBS_PER_THREAD: usize = 2;

pub struct Stored(SpooledTempFile);

impl Stored {
    /// Takes the bytes of an archive as they are, in any compression.
    pub fn copy_of(mut input: impl Read) -> Result<Self> {
        let (mut file, mut buffer) = (SpooledTempFile::new(IN_MEMORY_BYTES), vec![0; 128 << 10]);
        loop {
            match input.read(&mut buffer) {
                Ok(0) => return Ok(Self(file)),
                Ok(len) => {
                    io::Write::write_all(&mut file, &buffer[..len]).map_err(temporary_error)?
                }
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(Error::reading(cause)),
            }
        }
    }

    /// Returns the content, and how many calls and turns it has.
    pub fn of_pages(
        header: &Header,
        pages: Option<(&mut Pages, Saver, &mut Survey, &Pool)>,
        seen: &BTreeSet<Hash>,
        progress: &Progress,
    ) -> Result<(Self, [u64; 2])> {
        let file = SpooledTempFile::new(IN_MEMORY_BYTES);
        let mut encoder = zstd::Encoder::new(file, ZSTD_LEVEL).map_err(temporary_error)?;
        let (mut lines, mut counts) =
            (LineWriter::with_errors(&mut encoder, temporary_error), [0; 2]);
        lines.write(header)?;
        if let Some((pages, saver, survey, pool)) = pages {
            save_all(pages, saver, pool, |saved| {
                progress.check_cancelled().map_err(Error::reading)?;
                counts = [0, 1].map(|table| counts[table] + saved.counts[table]);
                survey.merge(saved.survey);
                lines.write_lines(&saved.lines)
            })?;
        }
        for stamps in Vec::from_iter(seen.iter().copied()).chunks(STAMPS_PER_LINE) {
            lines.write(&Line::Seen(stamps.to_vec()))?;
        }
        lines.finish(|crc32| Line::End { crc32, calls: counts[0], turns: counts[1] })?;
        Ok((Self(encoder.finish().map_err(temporary_error)?), counts))
    }

    /// Returns the lines, decompressed.
    pub fn read(&mut self) -> Result<Stream<'_>> {
        self.0.rewind().map_err(temporary_error)?;
        Stream::from_reader(Box::new(&mut self.0), &Progress::default(), &Pool::THIS_THREAD)
            .map_err(Error::reading)
    }
}

fn save_all(
    pages: &mut Pages,
    saver: Saver,
    pool: &Pool,
    mut take: impl FnMut(Saved) -> Result<()>,
) -> Result<()> {
    let (saver, mut jobs, mut stand_in) = (Arc::new(saver), pool.in_order(), None);
    while let Some(page) = pages.next()? {
        let rank = page.host().1;
        let name = stand_in
            .filter(|&(of_rank, _)| of_rank == rank)
            .map_or_else(|| stand_in_for(&page), |(_, name)| name);
        stand_in = Some((rank, name));
        let saver = saver.clone();
        jobs.submit(move || saver.save(&page, name));
        if jobs.in_flight() >= pool.depth(JOBS_PER_THREAD) {
            jobs.next().map_or(Ok(()), |saved| take(saved?))?;
        }
    }
    std::iter::from_fn(|| jobs.next()).try_for_each(|saved| take(saved?))
}

/// Names a file after its first row, which says nothing of its real name.
fn stand_in_for(first_page: &Page) -> Hash {
    let piece = &first_page.pieces[0];
    let opening = piece.identity.as_ref().map_or(0, |identity| identity.opening);
    Hash(mix([piece.run, opening, piece.heads().next().map_or(0, |head| head.key)]))
}

fn temporary_error(cause: io::Error) -> Error {
    Error::in_temporary_folder("an archive's rows", cause)
}
