//! Holds one copy of each row. The lines wait in a spool, and memory holds only what chooses and orders them.

use std::cmp::{Ordering, Reverse};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::lines::{Hash, Line, StoredFile, StoredScope};
use crate::formats::ledger::Spool;

pub struct Store {
    pub files: IndexSet<StoredFile, RandomState>,
    pub scopes: IndexSet<StoredScope, RandomState>,
    /// The entries are in order of first appearance.
    pub entries: Vec<Entry>,
    pub lines: Spool,
    line_count: usize,
    by_id: HashMap<Hash, usize>,
    /// How often each id has come up in the logs of the current reading.
    occurrences: HashMap<u64, u64>,
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub kind: Kind,
    /// These are indexes into the store's files and scopes.
    pub file: u32,
    pub scope: u32,
    /// A hash of the run's name, which is the same with and without text.
    pub run: u64,
    /// Whether the run is an evaluation's, whose rows must stay together.
    pub is_numbered: bool,
    /// Whether a longer state of its file replaces it, even under another id.
    pub is_provisional: bool,
    /// Whether a filter may have left out other rows of this state of its file.
    pub is_filtered: bool,
    pub at_ms: Option<u64>,
    pub byte: u64,
    /// The input tokens of a total. Less is left of a total, the more of its turns were read with it.
    pub excess_tokens: u64,
    /// An index into the store's lines.
    pub line: usize,
}

/// A run's rows are stored in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Offer,
    Call,
    Turn,
    Total,
    OpenCall,
    Hook,
    Note,
    End,
}

impl Default for Store {
    fn default() -> Self {
        let (files, scopes, entries, by_id, occurrences) = Default::default();
        Self { files, scopes, entries, lines: Spool::new(), line_count: 0, by_id, occurrences }
    }
}

impl Store {
    pub fn has_text(&self) -> bool {
        self.files.iter().any(|file| file.has_text)
    }

    pub fn counts(&self) -> [u64; 2] {
        [Kind::Call, Kind::Turn]
            .map(|kind| self.entries.iter().filter(|entry| entry.kind == kind).count() as u64)
    }

    pub fn begin_reading(&mut self) {
        self.occurrences.clear();
    }

    /// Returns how often an id has come up before. A log's reader has dropped the copies, so rows that
    /// still share an id are different rows.
    pub fn count_occurrence(&mut self, id: u64) -> u64 {
        let count = self.occurrences.entry(id).or_default();
        *count += 1;
        *count - 1
    }

    /// Adds a row, unless a better copy of it is there.
    pub fn offer(&mut self, id: Hash, mut entry: Entry, line: &Line<'_>) {
        entry.line = self.line_count;
        let index = *self.by_id.entry(id).or_insert(self.entries.len());
        if let Some(&held) = self.entries.get(index) {
            if self.compare(&entry, &held) == Ordering::Less {
                return;
            }
            entry.scope = self.completed_scope(entry.scope, held.scope, entry.run == held.run);
            self.entries[index] = entry;
        } else {
            self.entries.push(entry);
        }
        self.lines.push(&serde_json::to_string(line).expect("a line has only texts for keys"));
        self.line_count += 1;
    }

    /// The greater of two copies is the one to keep.
    fn compare(&self, new: &Entry, held: &Entry) -> Ordering {
        let [new_file, held_file] = [new, held].map(|entry| &self.files[entry.file as usize]);
        let worth = |entry: &Entry, file: &StoredFile| {
            (entry.kind != Kind::OpenCall, file.has_text, Reverse(file.standing))
        };
        let by_worth = worth(new, new_file).cmp(&worth(held, held_file));
        by_worth.then_with(|| match (new.run == held.run, new_file.has_text) {
            (true, _) => (new_file.growth, Reverse(new.excess_tokens))
                .cmp(&(held_file.growth, Reverse(held.excess_tokens))),
            // One run has copied from another. Read together, the first file by name would count the row.
            (false, true) => held_file.name.cmp(&new_file.name),
            (false, false) => Ordering::Less,
        })
    }

    /// A copy that replaces another keeps that one's labels and other keys.
    fn completed_scope(&mut self, new: u32, held: u32, is_same_run: bool) -> u32 {
        let [own, theirs] = [new, held].map(|index| &self.scopes[index as usize].parts);
        let is_missing = |key: &&String| !own.contains_key(*key) && !super::is_built_in(key);
        if !is_same_run || !theirs.keys().any(|key| is_missing(&key)) {
            return new;
        }
        let mut parts = own.clone();
        parts.extend(
            theirs
                .iter()
                .filter(|(key, _)| is_missing(key))
                .map(|(key, value)| (key.clone(), value.clone())),
        );
        self.scopes.insert_full(StoredScope { parts, run_start_ms: None }).0 as u32
    }
}

/// Returns the id of the row or the run that is the `occurrence`-th, from 0, to have `id`.
pub fn numbered(id: u64, occurrence: u64) -> Hash {
    Hash(if occurrence == 0 { id } else { xxh3_64_with_seed(&occurrence.to_le_bytes(), id) })
}
