//! What all of a batch has in common, and so how to read its scopes.

use std::sync::Arc;

use super::{RUN_NAME, Scope, ScopeId, Scopes};

/// A hash of what tells a run from all others that are open.
pub type RunKey = [u64; 2];

/// One side of a comparison.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Base,
    New,
}

impl Side {
    pub fn of(start_ms: u64, split_at_ms: u64) -> Self {
        if start_ms < split_at_ms { Self::Base } else { Self::New }
    }
}

#[derive(Clone, Default)]
pub struct Heading {
    pub file: Arc<str>,
    /// The file's place in the order of the trace.
    pub file_number: u32,
    pub format: &'static str,
    /// Whether some of the file's results have no flag, so that failures may have gone unseen.
    pub may_lack_errors: bool,
    /// The keys of its scopes' parts, as they were [wanted](super::Wanted::parts).
    pub parts: Arc<[String]>,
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
}
