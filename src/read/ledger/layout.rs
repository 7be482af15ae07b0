//! Where the parts of a scope stand, and how scopes are completed from each other.

use std::sync::Arc;

use super::hashes::name_hash;
use crate::table::secrets::Secrets;
use crate::table::{RUN_NAME, Scope, Wanted, is_built_in, packed};

/// Every piece of one ledger has its scopes in this layout.
#[derive(Clone)]
pub struct Layout {
    pub keys: Arc<[String]>,
    /// Where the labels and the user's own fields stand.
    own: Arc<[usize]>,
}

impl Layout {
    pub const SESSION: usize = 0;
    pub const PROJECT: usize = 1;
    pub const MODEL: usize = 2;
    pub const AGENT: usize = 3;
    pub const OUTCOME: usize = 4;

    pub fn new(wanted: &Wanted) -> Self {
        let fields = wanted.parts.iter().enumerate().skip(Scope::KEYS.len());
        let own = fields.filter(|(_, key)| !is_built_in(key)).map(|(position, _)| position);
        Self { keys: wanted.parts.clone(), own: own.collect() }
    }

    pub fn position(&self, key: &str) -> Option<usize> {
        self.keys.iter().position(|known| known == key)
    }

    /// Yields the key of each part. A scope that is kept at all has the first five, wanted or not.
    pub fn all_keys(&self) -> impl Iterator<Item = &str> {
        let fields = self.keys.iter().skip(Scope::KEYS.len()).map(String::as_str);
        Scope::KEYS.into_iter().chain(fields).take(self.keys.len())
    }

    pub fn has_own_keys(&self) -> bool {
        !self.own.is_empty()
    }

    /// Yields the position of each label and own field in a scope, and a hash of it as an archive keeps it.
    pub fn hashes_of_own(&self, scope: &str) -> impl Iterator<Item = (usize, u64)> {
        self.own.iter().filter_map(move |&position| {
            let value = Some(part_at(scope, position)).filter(|value| !value.is_empty())?;
            Some((position, name_hash(&*Secrets::Masked.value(&self.keys[position], value))))
        })
    }

    /// Gives the scope of a row the labels and own fields of a copy of that row. Where both have a
    /// value, the one that was given first stays.
    pub fn inherit(&self, scope: &str, of_copy: &str, is_copy_older: bool) -> String {
        combined(scope, of_copy, |position, own| {
            self.own.contains(&position) && (own.is_empty() || is_copy_older)
        })
    }

    /// Gives a scope what it lacks from one of an earlier file, but for the parts at `except`.
    pub fn completed(scope: &str, earlier: &str, except: &[usize]) -> String {
        combined(scope, earlier, |position, own| own.is_empty() && !except.contains(&position))
    }

    /// Gives the scope of a span what it lacks from that of its trace's root. A root's session, model
    /// and agent are not those of every span below it.
    pub fn below_root(&self, scope: &str, of_root: &str) -> String {
        combined(scope, of_root, |position, own| {
            own.is_empty()
                && !matches!(&*self.keys[position], "" | "session" | "model" | "agent" | RUN_NAME)
        })
    }
}

pub fn part_at(scope: &str, position: usize) -> &str {
    packed::parts(scope).nth(position).unwrap_or_default()
}

pub fn with_part(scope: &str, position: usize, value: &str) -> String {
    let mut parts: Vec<&str> = packed::parts(scope).collect();
    parts.resize(parts.len().max(position + 1), "");
    parts[position] = value;
    packed::all(parts.into_iter().map(Some))
}

/// `takes` gets a position at which `other` has a value, and the part that `scope` has there.
fn combined(scope: &str, other: &str, takes: impl Fn(usize, &str) -> bool) -> String {
    let (mut combined, mut own_parts) = (String::with_capacity(scope.len()), packed::parts(scope));
    for (position, theirs) in packed::parts(other).enumerate() {
        let own = own_parts.next().unwrap_or_default();
        let is_taken = !theirs.is_empty() && takes(position, own);
        packed::push(&mut combined, if is_taken { theirs } else { own });
    }
    for own in own_parts {
        packed::push(&mut combined, own);
    }
    combined
}
