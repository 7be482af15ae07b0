//! Reading into an archive, and reading inputs among which there are archives.
//!
//! An archive and a log may have the same rows, and only an [`Archive`] can choose between them. So such
//! inputs all go into one, which is then read in their place.

use std::io::{Read, Seek};

use tempfile::SpooledTempFile;

use super::destination::Destination;
use super::notes::Notes;
use super::outcome::Outcome;
use super::schedule::{Entries, Schedule};
use super::{Reader, Reading};
use crate::archive::{self, Archive, Taker};
use crate::error::{Error, Result};
use crate::filter::Filter;
use crate::formats::Coverage;
use crate::formats::detect::ARCHIVE_MAGIC;
use crate::input::{Entry, Input, Progress};
use crate::model::{Events, Wanted};
use crate::pool::Pool;

/// Looking at a file costs about as much as reading a small one, so only so many of a folder's are looked at.
const MAX_LOOKED_AT: usize = 200;
const IN_MEMORY_BYTES: usize = 8 << 20;

struct Archiving<'a> {
    archive: &'a mut Archive,
    filter: &'a Filter,
}

impl Destination for Archiving<'_> {
    fn wanted(&self) -> Wanted {
        self.archive.add_wants(self.filter.add_wants(Wanted::default()))
    }

    fn record(&mut self, events: Events<'_>) -> Result<()> {
        self.archive.add(events, self.filter);
        Ok(())
    }
}

struct Passing<'a> {
    destination: &'a mut dyn Destination,
    filter: &'a Filter,
    notes: Notes,
}

impl Taker for Passing<'_> {
    fn begin_file(&mut self, name: &str) -> Result<()> {
        self.destination.begin_file(name)
    }

    fn record(&mut self, events: Events<'_>) -> Result<()> {
        self.notes.record(&events, self.filter);
        self.destination.record(events)
    }

    fn end_file(&mut self) {
        self.destination.end_file();
    }
}

impl Archive {
    /// Opens an archive in order to add to it. Anything else is an error.
    pub fn open(input: Input<'_>) -> Result<Self> {
        let (reader, pool) = (Reader::new(), &Pool::THIS_THREAD);
        let mut entries = Entry::list([input], &[], None, pool)?;
        let Some((entry, open_reader)) = entries.pop().filter(|(entry, _)| entry.folder.is_none())
        else {
            return Err(Error::invalid("a folder is no archive"));
        };
        let open = || {
            let (mut archive, mut stream) =
                (Self::new(), entry.open(open_reader, &reader.progress, pool)?);
            let opening = stream.prefix(1 << 16);
            if !opening.starts_with(ARCHIVE_MAGIC) {
                stream.check().map_err(Error::reading)?;
                return Err(Error::invalid(
                    "the file is no archive, and would be lost; choose another",
                ));
            }
            archive.continue_from(archive::read_header(opening)?);
            reader.read_archive(
                stream,
                &mut Archiving { archive: &mut archive, filter: &reader.filter },
            )?;
            Ok(archive)
        };
        open().map_err(|error| error.in_file(&entry.name))
    }
}

impl Reader {
    /// Adds to `archive` what the filter keeps of `inputs`, which may themselves be archives.
    pub fn archive<'a>(
        &self,
        inputs: impl IntoIterator<Item = Input<'a>>,
        archive: &mut Archive,
    ) -> Result<Reading> {
        archive.begin_reading();
        let outcome = self.read(inputs, &mut Archiving { archive, filter: &self.filter })?;
        outcome.why_empty.map_or(Ok(outcome.reading), Err)
    }

    pub(super) fn read_archive(
        &self,
        input: impl Read,
        destination: &mut dyn Destination,
    ) -> Result<Notes> {
        let wanted = destination.wanted();
        let mut passing = Passing {
            destination,
            filter: &self.filter,
            notes: Notes { has_archive: true, ..Notes::default() },
        };
        let coverage = archive::load(input, &wanted, &mut passing)?;
        passing.notes.coverage.merge(&coverage);
        Ok(passing.notes)
    }

    /// Reads `entries` into an archive, and that into `destination`.
    pub(super) fn read_through_archive(
        &self,
        entries: Entries<'_>,
        pool: Pool,
        destination: &mut dyn Destination,
    ) -> Result<Outcome> {
        let wanted = destination.wanted();
        archive::check_wanted(&wanted)?;
        let mut archive = wanted
            .parts
            .iter()
            .filter(|key| key.starts_with(|first| first != ' '))
            .try_fold(Archive::new(), |archive, key| archive.with_key(key))?;
        let unfiltered = self.clone().filter(Filter::default());
        let archiving = &mut Archiving { archive: &mut archive, filter: &unfiltered.filter };
        let of_inputs = Schedule::read(&unfiltered, entries, pool, archiving)?.reading;

        let mut merged = SpooledTempFile::new(IN_MEMORY_BYTES);
        archive.write(&mut merged)?;
        merged.rewind().map_err(|cause| Error::in_temporary_folder("an archive's rows", cause))?;
        let mut notes = self.read_archive(merged, destination)?;
        let Coverage {
            files,
            unanswered_calls,
            undated_calls,
            unattributed_input_tokens,
            unattributed_output_tokens,
            ..
        } = notes.coverage;
        notes.coverage = Coverage {
            files,
            unanswered_calls,
            undated_calls,
            unattributed_input_tokens,
            unattributed_output_tokens,
            ..of_inputs.coverage
        };
        notes.tolerated = of_inputs.tolerated;
        Ok(Outcome::of(self, notes, Coverage::default(), destination, of_inputs.caveats))
    }
}

/// Whether a file that was named is an archive, or one of the first few that were found.
pub fn has_archive(entries: &Entries<'_>) -> bool {
    let files = || entries.iter().map(|(entry, _)| entry).filter(|entry| entry.is_file());
    let found = files().filter(|entry| entry.is_in_named_folder()).take(MAX_LOOKED_AT);
    files().filter(|entry| entry.folder.is_none()).chain(found).any(|entry| {
        let stream = entry.open(None, &Progress::default(), &Pool::THIS_THREAD);
        stream.is_ok_and(|mut stream| stream.prefix(ARCHIVE_MAGIC.len()).starts_with(ARCHIVE_MAGIC))
    })
}
