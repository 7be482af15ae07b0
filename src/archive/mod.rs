//! Every run, turn and call, stored. `docs/archive.md` specifies the format.
//!
//! ```text
//!  logs ─────┐                 ┌─► lines ─► a file
//!            ├─► an Archive ───┤
//!  archives ─┘   one copy of   └─► lines ─► batches ─► any command
//!                each row
//! ```
//!
//! Every version that was ever released must stay readable. To change what a line means, raise
//! [`VERSION`], and keep reading the old meaning.

mod add;
mod lines;
mod load;
mod save;
mod store;
mod text;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use load::{Taker, check_wanted, load, read_header};
use store::Store;

use crate::error::{Error, Result};
use crate::model::{Key, RUN_ID, RUN_NAME, Scope, Wanted, is_part};

const VERSION: u64 = 1;

/// The built-in keys that are fields, beside the parts of a [`Scope`].
const BUILT_IN_KEYS: [&str; 8] =
    ["repo", "branch", "version", "agent_type", "task", "reward", "server", "path"];

/// The runs, turns and calls of any number of readings, each kept once. A [`Reader`](crate::Reader)
/// [adds](crate::Reader::archive) to it, and reads what it [writes](Self::write) like any other input.
pub struct Archive {
    has_text: bool,
    /// The fields that are kept beside the built-in keys.
    keys: BTreeSet<String>,
    labels: BTreeMap<String, String>,
    store: Store,
}

impl Archive {
    /// An empty archive that keeps arguments and failures, cut and with their secrets masked.
    pub fn new() -> Self {
        Self {
            has_text: true,
            keys: BTreeSet::new(),
            labels: BTreeMap::new(),
            store: Store::default(),
        }
    }

    /// Keeps only figures, the names of tools, programs and models, and hashed ids. That is refused
    /// for an archive that already holds rows with text.
    pub fn without_text(self) -> Result<Self> {
        if self.store.has_text() {
            return Err(Error::invalid(
                "the archive has text, which it never drops; write one without text to another file",
            ));
        }
        Ok(Self { has_text: false, ..self })
    }

    /// Keeps a field or an attribute of the user's own, so that it can serve as a key later.
    pub fn with_key(mut self, name: &str) -> Result<Self> {
        let key = Key::new(name)?;
        if key.may_be_field() && !Scope::KEYS.contains(&&*key.name) {
            self.keys.insert(key.name);
        }
        Ok(self)
    }

    /// Gives a key to all that is added from now on and lacks it. It takes `KEY=VALUE`.
    pub fn with_label(mut self, label: &str) -> Result<Self> {
        let malformed = || Error::invalid(format!("{label:?} is not KEY=VALUE"));
        let (name, value) = label
            .split_once('=')
            .filter(|(_, value)| is_part(value.trim()))
            .ok_or_else(malformed)?;
        let key = Key::new(name)?;
        if !key.is_users_own() || is_built_in(&key.name) {
            return Err(Error::invalid(format!(
                "{:?} is a built-in key; give the label another name",
                key.name
            )));
        }
        self.labels.insert(key.name, value.trim().to_owned());
        Ok(self)
    }

    /// How many calls and how many turns it holds.
    pub fn counts(&self) -> [u64; 2] {
        self.store.counts()
    }

    /// Takes on how an archive that is being continued was made.
    pub(crate) fn continue_from(&mut self, header: lines::Header) {
        self.has_text &= header.has_text;
        self.keys.extend(header.keys);
    }

    /// Adds what a parser must read for it.
    pub(crate) fn add_wants(&self, wanted: Wanted) -> Wanted {
        let wanted = Wanted {
            hints: true,
            turns: true,
            arguments: true,
            titles: true,
            identities: true,
            inherits: true,
            ..wanted
        };
        wanted.with_runs().with_parts(
            Scope::KEYS
                .into_iter()
                .chain(BUILT_IN_KEYS)
                .chain(self.keys.iter().map(String::as_str)),
        )
    }
}

fn is_built_in(key: &str) -> bool {
    Scope::KEYS.contains(&key) || BUILT_IN_KEYS.contains(&key) || [RUN_NAME, RUN_ID].contains(&key)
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
