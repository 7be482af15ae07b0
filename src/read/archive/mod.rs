//! Every run, turn and call, stored. `docs/archive.md` specifies the format.
//!
//! ```text
//!  logs ──────────────┐
//!  other archives ────┼─► the ledger ─► pages ─► lines ─► the new content
//!  the old content ───┘
//! ```
//!
//! An archive holds the ledger's pieces, so it is read like the logs that it was made from.
//!
//! Every version that was ever released must stay readable. To change what a line means, raise
//! [`VERSION`], and keep reading the old meaning.

mod lines;
mod load;
mod restore;
mod save;
mod stored;
mod text;
mod version_1;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};

use lines::{Hash, Header};
pub(crate) use load::{check_wanted, load, read_header};
use save::Saver;
use stored::Stored;

use crate::error::{Error, Result};
use crate::read::formats::detect::ARCHIVE_MAGIC;
use crate::read::ledger::Pages;
use crate::scan::input::{Progress, Stream};
use crate::scan::pool::Pool;
use crate::table::filter::{Filter, Survey};
use crate::table::{BUILT_IN_FIELDS, Key, Scope, Table, Wanted, is_part};

const VERSION: u64 = 2;

/// The runs, turns and calls of any number of readings, each kept once. A [`Reader`](crate::Reader)
/// [adds](crate::Reader::archive) to it, and reads what it [writes](Self::write) like any other input.
pub struct Archive {
    has_text: bool,
    /// The fields that are kept beside the built-in keys, and the labels that some rows have.
    keys: BTreeSet<String>,
    labels: BTreeMap<String, String>,
    content: Option<Stored>,
    has_rows_with_text: bool,
    /// The stamps of the inputs that have nothing more to add.
    seen: BTreeSet<Hash>,
    counts: [u64; 2],
    has_changed: bool,
}

impl Archive {
    /// An empty archive that keeps arguments and failures, cut and with their secrets masked.
    pub fn new() -> Self {
        Self {
            has_text: true,
            keys: BTreeSet::new(),
            labels: BTreeMap::new(),
            content: None,
            has_rows_with_text: false,
            seen: BTreeSet::new(),
            counts: [0; 2],
            has_changed: true,
        }
    }

    /// Keeps only figures, the names of tools, programs and models, and hashed ids. That is refused
    /// for an archive that already holds rows with text.
    pub fn without_text(self) -> Result<Self> {
        if self.has_rows_with_text {
            return Err(Error::invalid(
                "the archive has text, which it never drops; write one without text to another file",
            ));
        }
        Ok(Self { has_text: false, ..self })
    }

    /// Keeps a field or an attribute of the user's own, so that it can serve as a key later.
    pub fn with_key(mut self, name: &str) -> Result<Self> {
        let key = Key::new(name, Table::Calls)?;
        self.keys.extend(key.field().filter(|name| !Scope::KEYS.contains(name)).map(str::to_owned));
        Ok(self)
    }

    /// Gives a key to the rows that are added from now on, and not to those that it has already. It takes `KEY=VALUE`.
    pub fn with_label(mut self, label: &str) -> Result<Self> {
        let malformed = || Error::usage(format!("{label:?} is not KEY=VALUE"));
        let (name, value) = label
            .split_once('=')
            .filter(|(_, value)| is_part(value.trim()))
            .ok_or_else(malformed)?;
        let key = Key::new(name, Table::Calls)?;
        if key.field().is_none() || Key::built_in().any(|name| name == key.name) {
            return Err(Error::usage(format!(
                "{:?} is a built-in key; give the label another name",
                key.name
            )));
        }
        self.labels.insert(key.name, value.trim().to_owned());
        Ok(self)
    }

    /// How many calls and how many turns it holds.
    pub fn counts(&self) -> [u64; 2] {
        self.counts
    }

    /// Whether it differs from the archive that was [opened](Self::open), and so needs to be written.
    pub fn has_changed(&self) -> bool {
        self.has_changed
    }

    /// Stores it as JSON Lines. `output` needs no buffering, and may compress.
    pub fn write(mut self, mut output: impl Write) -> Result<()> {
        let mut content = match self.content.take() {
            Some(content) => content,
            None => Stored::of_pages(&self.header(), None, &self.seen, &Progress::default())?.0,
        };
        io::copy(&mut content.read()?, &mut output)
            .and_then(|_| output.flush())
            .map_err(Error::writing)
    }

    /// Continues the archive that `input` has, in any compression. Anything else is an error.
    pub(crate) fn continuing(input: impl Read) -> Result<Self> {
        let mut content = Stored::copy_of(input)?;
        let mut stream = content.read()?;
        if !stream.prefix(ARCHIVE_MAGIC.len()).starts_with(ARCHIVE_MAGIC) {
            stream.check().map_err(Error::reading)?;
            return Err(Error::invalid(
                "the file is no archive, and would be lost; choose another",
            ));
        }
        let load::Survey { header, has_rows_with_text, seen, counts } = load::survey(stream)?;
        let (Header { has_text, keys, .. }, content) = (header, Some(content));
        Ok(Self {
            has_text,
            keys,
            content,
            has_rows_with_text,
            seen,
            counts,
            has_changed: false,
            ..Self::new()
        })
    }

    /// Keeps the keys of an archive that is among the inputs.
    pub(crate) fn add_keys(&mut self, keys: BTreeSet<String>) {
        self.keys.extend(keys);
    }

    pub(crate) fn keys(&self) -> &BTreeSet<String> {
        &self.keys
    }

    pub(crate) fn has_text(&self) -> bool {
        self.has_text
    }

    pub(crate) fn has_seen(&self, stamp: u64) -> bool {
        self.seen.contains(&Hash(stamp))
    }

    /// Returns the lines that it has so far.
    pub(crate) fn content(&mut self) -> Result<Option<Stream<'_>>> {
        self.content.as_mut().map(Stored::read).transpose()
    }

    /// Returns what it becomes with `pages`, which have all its rows, as far as `filter` keeps the new ones.
    pub(crate) fn with_pages(
        &self,
        pages: &mut Pages,
        filter: &Filter,
        survey: &mut Survey,
        stamps: impl IntoIterator<Item = u64>,
        pool: &Pool,
        progress: &Progress,
    ) -> Result<Self> {
        let header = self.header();
        let has_rows_with_text = self.has_text && pages.files().any(|file| file.has_text);
        let (has_text, keys, labels) = (self.has_text, header.keys.clone(), self.labels.clone());
        let saver = Saver { has_text, keys, labels, filter: filter.clone() };
        let seen = self.seen.iter().copied().chain(stamps.into_iter().map(Hash)).collect();
        let (content, counts) =
            Stored::of_pages(&header, Some((pages, saver, survey, pool)), &seen, progress)?;
        let (keys, labels, content) = (header.keys, self.labels.clone(), Some(content));
        Ok(Self {
            has_text,
            keys,
            labels,
            content,
            has_rows_with_text,
            seen,
            counts,
            has_changed: true,
        })
    }

    fn header(&self) -> Header {
        let keys = self.keys.iter().chain(self.labels.keys()).cloned().collect();
        Header { agenttrace_archive: VERSION, has_text: self.has_text, keys }
    }
}

/// Adds what must be read of a log so that its rows are those which an archive has of it. `keys` are the
/// user's own.
pub(crate) fn add_wants<'a>(wanted: Wanted, keys: impl IntoIterator<Item = &'a str>) -> Wanted {
    let wanted = Wanted {
        hints: true,
        turns: true,
        single_turns: true,
        arguments: true,
        titles: true,
        identities: true,
        inherits: true,
        ..wanted
    };
    wanted.with_runs().with_parts(Scope::KEYS.into_iter().chain(BUILT_IN_FIELDS).chain(keys))
}

impl Default for Archive {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Archive {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Archive").field("counts", &self.counts()).finish_non_exhaustive()
    }
}
