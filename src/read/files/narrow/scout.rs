//! Reads files, or stretches of them, for the outlines of their runs. The readers are those of any
//! other reading, so an outline has the very runs and keys that the ledger would.
//!
//! Whatever goes wrong here gives `None`, and is reported when the file is read in earnest.

use std::ops::Range;
use std::sync::Arc;

use aho_corasick::AhoCorasick;

use super::Focus;
use super::outline::Outline;
use crate::error::Result;
use crate::read::files::Reader;
use crate::read::files::file::Content;
use crate::read::files::intake::{Intake, Terms};
use crate::read::formats::detect::{Detected, unmistakable_log};
use crate::read::formats::logs::{LogInput, LogJob, LogKind};
use crate::read::formats::{Settings, format_guard};
use crate::read::ledger::{Part, RunKind};
use crate::scan::input::{Entry, PlainFile, Stream};
use crate::scan::pool::Pool;
use crate::table::{Each, Events, Scope, Wanted};

/// Most logs show their format within this much.
const OPENING_BYTES: usize = 8 << 10;

pub struct Scout {
    pub focus: Focus,
    pub glimpse_bytes: u64,
    /// Its bytes do not count as progress.
    reader: Reader,
    wanted: Wanted,
}

impl Scout {
    pub fn new(reader: &Reader, focus: Focus) -> Option<Self> {
        let own_keys = reader.filter.doubtful_keys().filter(|key| key.is_users_own());
        let wanted =
            Wanted { turns: true, ..Wanted::default() }.with_parts(Scope::KEYS).with_runs();
        Some(Self {
            focus,
            glimpse_bytes: reader.tuning.glimpse_bytes?,
            reader: Reader { progress: reader.progress.uncounted(), ..reader.clone() },
            wanted: wanted.with_parts(own_keys.filter_map(|key| key.field())),
        })
    }

    /// Returns a bit for each part of a scope that is a key of the user's own.
    pub fn own_keys(&self) -> u64 {
        let built_in = Wanted::default().with_runs().parts.len();
        (built_in..self.wanted.parts.len()).fold(0, |bits, position| bits | 1 << position)
    }

    /// Opens a file if it is an uncompressed log of sessions or spans.
    pub fn open_plain_log(&self, entry: &Entry) -> Option<(&'static LogKind, PlainFile)> {
        let mut stream = self.open(entry)?;
        stream.is_plain_file().then_some(())?;
        let opening = stream.prefix(OPENING_BYTES);
        let kind = match unmistakable_log(opening).filter(|_| self.reader.format.is_none()) {
            Some(kind) => kind,
            None => match self.reader.detect(entry, &mut stream, &self.settings(entry)) {
                Detected::Log(kind) => kind,
                _ => return None,
            },
        };
        Some((kind, stream.plain_file()?)).filter(|_| kind.traits.runs != RunKind::Attempt)
    }

    /// The records at the edges of `bytes` are cut, and are passed like any damage.
    pub fn outline_bytes(
        &self,
        entry: &Entry,
        kind: &LogKind,
        file: &PlainFile,
        bytes: Range<u64>,
    ) -> Option<Vec<Outline>> {
        let mut outlines = Vec::new();
        let take = &mut |job: LogJob| self.add_outlines(job()?.part, &mut outlines);
        let input = LogInput::Text(Stream::of_json(file.stretch(bytes), &self.reader.progress));
        let guard = format_guard::guard(kind.format, self.reader.format.is_some());
        kind.read(input, &Pool::THIS_THREAD, &self.settings(entry), guard, take).ok()?;
        Some(outlines)
    }

    /// Outlines any file that is kept. Sessions and traces are all that other files can add to.
    pub fn outline_file(&self, entry: &Entry) -> Option<Vec<Outline>> {
        let (pool, mut outlines) = (&Pool::THIS_THREAD, Vec::new());
        let Ok(mut stream) = self.reader.open_or_skip(entry, None, pool).ok()? else {
            return Some(outlines);
        };
        match self.reader.detect(entry, &mut stream, &self.settings(entry)) {
            Detected::Archive | Detected::Snapshot => return None,
            Detected::Log(_) | Detected::Binary(_) => {}
            _ => return Some(outlines),
        }
        let terms = &Terms {
            wanted: self.wanted.clone(),
            texts: Arc::default(),
            takes_events: false,
            takes_archives: false,
            is_only_input: true,
        };
        let take = &mut |part| self.add_outlines(part, &mut outlines);
        let sink = &mut Each(Wanted::default(), |_: Events<'_>| Ok(()));
        let content = self.reader.read_file(entry, stream, pool, sink, &mut Intake { terms, take });
        matches!(content, Ok(Content::Done(_))).then_some(outlines)
    }

    /// Whether any of some names is among a file's bytes.
    pub fn mentions(&self, entry: &Entry, names: &AhoCorasick, buffer: &mut [u8]) -> Option<bool> {
        let file = self.open(entry)?.plain_file()?;
        // The pieces overlap, so that no name is cut in all of them.
        for start in (0..file.len()).step_by(buffer.len() - names.max_pattern_len()) {
            let (len, None) = file.fill_at(start, buffer) else { return None };
            if names.is_match(&buffer[..len]) {
                return Some(true);
            }
        }
        Some(false)
    }

    fn add_outlines(&self, part: Part, outlines: &mut Vec<Outline>) -> Result<()> {
        let pieces = part.into_pieces()?;
        let of_logs = pieces.iter().filter(|piece| piece.kind != RunKind::Attempt);
        outlines.extend(of_logs.map(|piece| Outline::of(piece, &self.focus)));
        Ok(())
    }

    fn open(&self, entry: &Entry) -> Option<Stream<'static>> {
        entry.open(None, &self.reader.progress, &Pool::THIS_THREAD).ok()
    }

    fn settings(&self, entry: &Entry) -> Settings {
        self.reader.bare_settings(entry, self.wanted.clone(), Arc::default())
    }
}
