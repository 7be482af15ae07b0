//! Copies the records of some runs from their inputs. Which runs those are is known only once all has been read,
//! so each file that has one is opened again, and a pipe waits in the temporary folder.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};

use foldhash::HashMap;
use tempfile::NamedTempFile;

use super::Reader;
use super::outcome::Outcome;
use crate::error::{Error, Result};
use crate::read::formats::containers::{Binary, Opened};
use crate::scan::input::{Entry, Input, OpenReader, Progress, no_room};
use crate::scan::json::copy_value;
use crate::scan::pool::Pool;
use crate::table::{Position, Sink, Wanted};

const BUFFER_BYTES: usize = 256 << 10;

/// The inputs of a reading, by their names.
pub struct Originals<'r> {
    reader: &'r Reader,
    files: HashMap<String, (Entry, Option<NamedTempFile>)>,
}

/// The JSON of one input, and how far that has been read.
struct Source {
    json: BufReader<Box<dyn Read>>,
    /// A table has a line for each row, but its bytes depend on which columns are read.
    is_table: bool,
    at: u64,
}

impl Reader {
    /// Reads as [`read`](Self::read) does, and keeps the inputs at hand.
    pub(crate) fn read_and_keep(
        &self,
        inputs: Vec<Input<'_>>,
        sink: &mut dyn Sink,
    ) -> Result<(Outcome, Originals<'_>)> {
        let pool = &self.pool();
        let (mut entries, mut files) = (self.entries(inputs, pool)?, HashMap::default());
        for (entry, reader) in &mut entries {
            let mut copy = None;
            if !entry.is_file() {
                let file = copy.insert(spool(entry.open_raw(reader.take())?)?);
                *reader = Some(Box::new(file.reopen().map_err(no_room)?));
            }
            files.insert(entry.name.clone(), (entry.clone(), copy));
        }
        Ok((self.read_entries(entries, sink, pool)?, Originals { reader: self, files }))
    }
}

fn spool(input: OpenReader<'_>) -> Result<NamedTempFile> {
    let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
    let mut file = NamedTempFile::new().map_err(no_room)?;
    while let bytes @ [_, ..] = input.fill_buf().map_err(Error::reading)? {
        let len = file.write(bytes).map_err(no_room)?;
        input.consume(len);
    }
    Ok(file)
}

impl Originals<'_> {
    /// Writes the record that begins at each position, on a line of its own.
    pub fn copy(&self, positions: &[Position], output: &mut dyn Write) -> Result<()> {
        let mut order = Vec::from_iter(0..positions.len());
        let place =
            |&index: &usize| (self.files[&*positions[index].file].0.number, positions[index].byte);
        if order.is_sorted_by_key(place) {
            return self
                .for_each(positions.iter(), |line| output.write_all(line).map_err(Error::writing));
        }
        // A compressed file can be read only forwards, so the records wait until all have been found.
        order.sort_by_key(place);
        let mut waiting = tempfile::tempfile().map_err(no_room)?;
        let (mut extents, mut end) = (vec![(0, 0); order.len()], 0);
        let mut indexes = order.iter();
        self.for_each(order.iter().map(|&index| &positions[index]), |line| {
            extents[*indexes.next().expect("each position has one record")] = (end, line.len());
            end += line.len() as u64;
            waiting.write_all(line).map_err(no_room)
        })?;
        extents.into_iter().try_for_each(|extent| {
            output
                .write_all(&read_back(&mut waiting, extent).map_err(no_room)?)
                .map_err(Error::writing)
        })
    }

    /// The positions are in the order of the input.
    fn for_each<'p>(
        &self,
        positions: impl Iterator<Item = &'p Position>,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let (pool, mut open, mut line) = (self.reader.pool(), None::<(&str, Source)>, Vec::new());
        for position in positions {
            let in_file = |error: Error| error.in_file(&position.file);
            let (_, source) = match open.take().filter(|(name, _)| **name == *position.file) {
                Some(same) => open.insert(same),
                None => open
                    .insert((&position.file, self.open(&position.file, &pool).map_err(in_file)?)),
            };
            line.clear();
            source.copy(position, &mut line).map_err(Error::reading).map_err(in_file)?;
            take(&line)?;
        }
        Ok(())
    }

    fn open(&self, name: &str, pool: &Pool) -> Result<Source> {
        let (entry, copy) = &self.files[name];
        let copy = copy.as_ref().map(NamedTempFile::reopen).transpose().map_err(no_room)?;
        let copy = copy.map(|file| Box::new(file) as OpenReader<'static>);
        let mut stream = entry.open(copy, &Progress::default(), pool)?;
        let (json, is_table): (Box<dyn Read>, _) = match Binary::of(stream.prefix(16)) {
            Some(binary @ (Binary::Parquet | Binary::Zip)) => {
                let settings =
                    self.reader.bare_settings(entry, Wanted::default(), Default::default());
                match binary.open(stream, entry.path(), pool, &settings)? {
                    Opened::Json(json) => (Box::new(json), false),
                    #[cfg(feature = "parquet")]
                    Opened::Table(table) => (Box::new(table.lines(None, pool)?), true),
                    _ => return Err(Error::reading(changed())),
                }
            }
            _ => (Box::new(stream), false),
        };
        Ok(Source {
            json: BufReader::with_capacity(BUFFER_BYTES, json),
            is_table,
            at: is_table.into(),
        })
    }
}

impl Source {
    fn copy(&mut self, position: &Position, line: &mut Vec<u8>) -> io::Result<()> {
        let start = if self.is_table { position.line } else { position.byte };
        let gap = start.checked_sub(self.at).ok_or_else(changed)?;
        if self.is_table {
            (0..gap).try_for_each(|_| self.json.skip_until(b'\n').map(drop))?;
            self.json.read_until(b'\n', line)?;
            self.at = start + 1;
        } else {
            io::copy(&mut self.json.by_ref().take(gap), &mut io::sink())?;
            self.at = start + copy_value(&mut self.json, line)?;
            line.push(b'\n');
        }
        if line.starts_with(b"{") { Ok(()) } else { Err(changed()) }
    }
}

fn read_back(file: &mut File, (start, len): (u64, usize)) -> io::Result<Vec<u8>> {
    let mut line = vec![0; len];
    file.seek(io::SeekFrom::Start(start))?;
    file.read_exact(&mut line).map(|()| line)
}

fn changed() -> io::Error {
    io::Error::other("it has changed since it was read")
}
