//! Reading into an archive, and finding the archives among some inputs.

use std::collections::BTreeSet;
use std::io::Read;

use foldhash::HashSet;

use super::each_file::for_each_file;
use super::intake::{Intake, Terms};
use super::outcome::Outcome;
use super::schedule::{Entries, Gathered, Schedule};
use super::{Reader, Reading};
use crate::error::{Error, Result};
use crate::read::archive::{self, Archive};
use crate::read::formats::detect::ARCHIVE_MAGIC;
use crate::read::ledger::{File, Ledger, Purpose, RunKind, Source, mix};
use crate::scan::input::{Entry, Input, Progress};
use crate::scan::pool::Pool;
use crate::table::filter::Survey;
use crate::table::units::counted;
use crate::table::{Each, Events, Format, Wanted};

/// More names of fields would only repeat the point.
const MAX_NAMED_FIELDS: usize = 12;

impl Archive {
    /// Opens an archive in order to add to it. Anything else is an error.
    pub fn open(input: Input<'_>) -> Result<Self> {
        let mut entries = Entry::list([input], &[], None, &Pool::THIS_THREAD)?;
        let Some((entry, open_reader)) = entries.pop().filter(|(entry, _)| entry.folder.is_none())
        else {
            return Err(Error::invalid("a folder is no archive"));
        };
        entry
            .open_raw(open_reader)
            .and_then(Self::continuing)
            .map_err(|error| error.in_file(&entry.name))
    }
}

impl Reader {
    /// Adds to `archive` what the filter keeps of `inputs`, which may themselves be archives. After an
    /// error, the archive has the rows that it had before.
    pub fn archive<'a>(
        &self,
        inputs: impl IntoIterator<Item = Input<'a>>,
        archive: &mut Archive,
    ) -> Result<Reading> {
        let pool = &Pool::new(self.threads, self.tuning.caller_helps);
        let mut entries = self.entries(inputs, pool)?;
        archive.add_keys(keys_of_archives(&entries, pool).unwrap_or_default());
        let (count, mut stamps) = (entries.len(), self.stamps(&entries, archive, pool));
        pass_over_seen(&mut entries, &mut stamps, archive);
        let passed_over = (entries.len() < count).then(|| {
            format!(
                "passed over {} that the archive has already",
                counted((count - entries.len()) as u64, "file")
            )
        });
        if entries.is_empty() && passed_over.is_some() {
            return Ok(Reading {
                caveats: passed_over.into_iter().collect(),
                ..Reading::default()
            });
        }
        let numbers: Vec<u32> = entries.iter().map(|(entry, _)| entry.number).collect();

        let wanted = archive::add_wants(
            self.filter.add_wants(Wanted::default()),
            archive.keys().iter().map(String::as_str),
        );
        let mut ledger = Ledger::new(wanted.clone(), self.tuning.ledger_bytes);
        ledger.keep_text(archive.has_text());
        let terms = Terms {
            wanted: wanted.clone(),
            texts: ledger.texts(),
            takes_events: true,
            takes_archives: true,
            is_only_input: false,
        };
        self.read_content(archive, &terms, &mut ledger, pool)?;
        // All rows go to the ledger, so the sink only says what is wanted, and refuses snapshots.
        let sink = &mut Each(wanted.clone(), |_: Events<'_>| Ok(()));
        let mut gathered = Schedule::read(self, entries, pool, sink, &mut ledger, terms)?;
        gathered.notes.has_events = ledger.has_calls || passed_over.is_some();
        gathered.notes.has_others = ledger.has_others;
        gathered
            .caveats
            .extend(passed_over.into_iter().chain(note_on_fields(&ledger.unwanted_fields)));

        let purpose =
            if self.filter.keeps_all() { Purpose::Archive } else { Purpose::FilteredArchive };
        let mut pages = self.settle(ledger, purpose, &wanted, pool)?;
        let Gathered { mut notes, mut caveats, in_snapshots, .. } = gathered;
        let of_archives =
            pages.files().filter(|file| ![Source::OUTPUT, Source::LIVE].contains(&file.source));
        notes.coverage.files += of_archives.count() as u64;
        let stamps = stamps_to_keep(numbers.into_iter().zip(stamps), pages.files());
        // Rows are looked at only for a filter's sake.
        notes.survey =
            if self.filter.keeps_all() { Survey::with_all_keys() } else { Survey::default() };
        let next = archive.with_pages(
            &mut pages,
            &self.filter,
            &mut notes.survey,
            stamps,
            pool,
            &self.progress,
        )?;
        notes.add_tally(std::mem::take(&mut pages.tally), &self.filter.prices, &mut caveats);
        let Outcome { reading, why_empty, .. } =
            Outcome::of(self, notes, in_snapshots, sink, caveats);
        why_empty.map_or(Ok(()), Err)?;
        *archive = next;
        Ok(reading)
    }

    /// Gives the ledger what the archive has so far.
    fn read_content(
        &self,
        archive: &mut Archive,
        terms: &Terms,
        ledger: &mut Ledger,
        pool: &Pool,
    ) -> Result<()> {
        let Some(content) = archive.content()? else { return Ok(()) };
        // A search is for the logs that are added.
        let wanted = Wanted { in_results: Default::default(), ..terms.wanted.clone() };
        let settings = self.bare_settings(&Entry::at("".as_ref(), 0), wanted, terms.texts.clone());
        let mut intake = Intake { terms, take: &mut |part| ledger.add(part) };
        intake
            .take_jobs(pool, |take| {
                archive::load(content, Source::OUTPUT, &settings, take).map(drop)
            })
            .map(drop)
    }
}

/// Rows without ids are numbered across all files of a reading, so the files that have such are passed
/// over only all together.
fn pass_over_seen(entries: &mut Entries<'_>, stamps: &mut Vec<Option<u64>>, archive: &Archive) {
    let is_new = |stamp: &Option<u64>| stamp.is_none_or(|stamp| !archive.has_seen(stamp));
    let mut are_new = stamps.iter().map(is_new);
    entries.retain(|_| are_new.next().unwrap_or(true));
    stamps.retain(is_new);
    if !stamps.is_empty() && !is_new(&joint_stamp(stamps.iter().copied())) {
        entries.clear();
    }
}

/// `read` has the number and the stamp of each entry that was read.
fn stamps_to_keep<'f>(
    read: impl Iterator<Item = (u32, Option<u64>)>,
    files: impl Iterator<Item = &'f File>,
) -> Vec<u64> {
    let has_ids = |file: &&File| {
        let kind = file.format.parse().ok().and_then(Format::log_kind);
        file.source != Source::LIVE || kind.is_some_and(|kind| kind.traits.runs != RunKind::Attempt)
    };
    let with_ids: HashSet<u32> = files.filter(has_ids).map(|file| file.input).collect();
    let (alone, together): (Vec<_>, Vec<_>) =
        read.partition(|(number, _)| with_ids.contains(number));
    let joint =
        joint_stamp(together.iter().map(|&(_, stamp)| stamp)).filter(|_| !together.is_empty());
    alone.into_iter().filter_map(|(_, stamp)| stamp).chain(joint).collect()
}

/// Returns the stamp of some files together, in any order.
fn joint_stamp(mut stamps: impl Iterator<Item = Option<u64>>) -> Option<u64> {
    stamps.try_fold(0, |sum: u64, stamp| Some(sum.wrapping_add(mix([stamp?]))))
}

fn note_on_fields(fields: &BTreeSet<String>) -> Option<String> {
    let named: Vec<&str> = fields.iter().take(MAX_NAMED_FIELDS).map(String::as_str).collect();
    let more = if fields.len() > named.len() { " and more" } else { "" };
    (!named.is_empty()).then(|| {
        format!(
            "the archive does not keep these fields: {}{more}; to keep one, name it with --by",
            named.join(", ")
        )
    })
}

/// Returns the user's own keys in the archives among some files, or `None` if there is no archive. What is
/// wrong with a file is said when it is read.
pub fn keys_of_archives(entries: &Entries<'_>, pool: &Pool) -> Option<BTreeSet<String>> {
    let entries = entries.iter().map(|(entry, _)| entry);
    let keys = for_each_file(entries, pool, ARCHIVE_MAGIC.len(), |entry, opening| {
        entry.open_raw(None).ok()?.read_exact(opening).ok()?;
        // Most files are plain JSON, and their first bytes spare them a stream.
        (!opening.starts_with(b"{\"") || opening == ARCHIVE_MAGIC).then_some(())?;
        let mut stream = entry.open(None, &Progress::default(), &Pool::THIS_THREAD).ok()?;
        stream.prefix(ARCHIVE_MAGIC.len()).starts_with(ARCHIVE_MAGIC).then_some(())?;
        Some(archive::read_header(stream).map(|header| header.keys).unwrap_or_default())
    });
    keys.flatten().reduce(|all, keys| &all | &keys)
}
