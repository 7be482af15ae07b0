//! What all of a batch has in common, and so how to read its scopes.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128;

use super::{Provenance, RUN_ID, RUN_NAME, Scope, ScopeId, Scopes};

/// A hash of what tells a run from all others that are open.
pub type RunKey = [u64; 2];

/// One side of a comparison.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Base,
    New,
}

pub type RunSides = Arc<foldhash::HashMap<RunKey, Side>>;

impl Side {
    pub fn of(start_ms: u64, split_at_ms: u64) -> Self {
        if start_ms < split_at_ms { Self::Base } else { Self::New }
    }
}

#[derive(Clone, Default)]
pub struct Heading {
    pub file: Arc<str>,
    pub format: &'static str,
    /// The keys of its scopes' parts, as they were [wanted](super::Wanted::parts).
    pub parts: Arc<[String]>,
    /// The side of each of a log's runs, if a [split](super::Wanted::split_at_ms) is wanted.
    pub sides: Option<RunSides>,
    pub provenance: Provenance,
}

impl Heading {
    pub fn part<'a>(&'a self, scopes: &'a Scopes, scope: ScopeId, key: &str) -> Option<&'a str> {
        let own = Scope::KEYS.iter().position(|own| *own == key);
        let index = own.or_else(|| self.parts.iter().position(|part| part == key))?;
        scopes.parts(scope).nth(index).filter(|part| !part.is_empty())
    }

    pub fn has_runs(&self) -> bool {
        self.parts.iter().any(|part| part == RUN_NAME)
    }

    /// A log that names no session is one run, and our own events without one belong to none.
    pub fn run_name<'a>(&'a self, scopes: &'a Scopes, scope: ScopeId) -> Option<&'a str> {
        let stated =
            self.part(scopes, scope, RUN_NAME).or_else(|| self.part(scopes, scope, "session"));
        stated.or_else(|| self.has_runs().then_some(&*self.file))
    }

    pub fn run_key(&self, scopes: &Scopes, scope: ScopeId) -> RunKey {
        let id = self.part(scopes, scope, RUN_ID).or_else(|| self.run_name(scopes, scope));
        let hash = xxh3_128(id.unwrap_or_default().as_bytes());
        [hash as u64, (hash >> 64) as u64]
    }
}
