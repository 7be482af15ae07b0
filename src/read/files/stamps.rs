//! A *stamp* is a hash of a file's bytes, of the files that are read beside it, and of how it is read. An
//! archive that has a file's stamp has all that the file would add, so the file need not be parsed. Times
//! and names play no part, since both can be lost or reused.

use std::io::{self, Read};

use xxhash_rust::xxh3::Xxh3;

use super::each_file::for_each_file;
use super::schedule::Entries;
use super::{Reader, beside};
use crate::read::archive::Archive;
use crate::read::ledger::name_hash;
use crate::scan::input::Entry;
use crate::scan::pool::Pool;

/// Raise this with any change that makes a reader find other rows in the same file.
const READING_VERSION: u32 = 3;
const BUFFER_BYTES: usize = 256 << 10;
/// A database has rows in other files, which change while it does not.
const SQLITE_MAGIC: &[u8] = b"SQLite format 3";

impl Reader {
    /// Returns the stamp of each entry that can have one. With a filter none has, since some rows are left out.
    pub(super) fn stamps(
        &self,
        entries: &Entries<'_>,
        archive: &Archive,
        pool: &Pool,
    ) -> Vec<Option<u64>> {
        if !self.filter.keeps_all() {
            return vec![None; entries.len()];
        }
        let (version, pairs) =
            (env!("CARGO_PKG_VERSION"), self.mapping.as_ref().map(|mapping| &mapping.pairs));
        let settings = (
            version,
            READING_VERSION,
            self.format,
            self.lenient,
            pairs,
            archive.has_text(),
            archive.keys(),
        );
        let seed = name_hash(serde_json::to_vec(&settings).expect("it has no map"));
        let look = move |entry: &Entry, buffer: &mut [u8]| stamp(entry, seed, buffer);
        for_each_file(entries.iter().map(|(entry, _)| entry), pool, BUFFER_BYTES, look).collect()
    }
}

fn stamp(entry: &Entry, seed: u64, buffer: &mut [u8]) -> Option<u64> {
    let mut hasher = Xxh3::new();
    hasher.update(&seed.to_le_bytes());
    let mut hash_all = |mut input: Box<dyn Read + Send>| loop {
        match input.read(buffer) {
            Ok(0) => return Some(()),
            Ok(len) if !buffer[..len].starts_with(SQLITE_MAGIC) => hasher.update(&buffer[..len]),
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            _ => return None,
        }
    };
    hash_all(entry.open_raw(None).ok()?)?;
    for path in
        beside::files(&std::path::absolute(entry.path()?).ok()?).filter(|path| path.is_file())
    {
        hash_all(Box::new(std::fs::File::open(path).ok()?))?;
    }
    Some(hasher.digest())
}
