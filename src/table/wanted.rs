//! What the taker of events looks at. A parser may pass over the rest.

use std::sync::Arc;

use super::joined::ColumnName;
use super::rules::Field;
use super::{KeySearch, Mapping, RUN_NAME, Scope, Search, Table, is_built_in, packed};
use crate::limits;

/// How much is needed to tell runs step by step. Each includes those before it.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Steps {
    #[default]
    None,
    /// How the rows of sessions hang together. Their pages are kept for a second look.
    OfSessions,
    /// Every span and message too, and one argument of each call.
    Brief,
    WithArguments,
    /// Results too, and no text is cut.
    Whole,
}

#[derive(Clone, Default)]
pub struct Wanted {
    pub hints: bool,
    /// The command, path or the like of each call in a log.
    pub arguments: bool,
    /// The titles of runs.
    pub titles: bool,
    /// What a log has beside its calls. Turns that no call accounts for are always passed on.
    pub turns: bool,
    /// Whether each turn needs a row of its own. Otherwise one may stand for several of which nothing is known.
    pub single_turns: bool,
    pub steps: Steps,
    /// If there are any, only the runs whose names begin with one of these are looked at.
    pub runs: Arc<[String]>,
    /// Whether each attempt needs the place of its record.
    pub records: bool,
    /// The key of each part of a scope: first those of [`Scope`], then any other fields. That of a
    /// part which is not wanted is empty.
    pub parts: Arc<[String]>,
    /// Whether a span that lacks a wanted attribute takes it from the spans above it.
    pub inherits: bool,
    /// Whether an archive is read or written, so that rows without ids must be known by all that they say.
    pub identities: bool,
    /// The columns that rows get from their turns and runs.
    pub joined: Vec<ColumnName>,
    /// Whether our own events must go by way of the ledger too, for their runs or their places.
    pub settles_events: bool,
    /// There is one for each key of the user's own.
    pub searches: Vec<Arc<KeySearch>>,
    pub in_arguments: Arc<Search>,
    pub in_results: Arc<Search>,
    pub mapping: Option<Arc<Mapping>>,
    /// The keys that a coding agent has under names of its own, each with its dotted path in a record.
    pub paths_of_keys: &'static [(&'static str, &'static str)],
}

impl Wanted {
    pub fn whole_events() -> Self {
        Self { hints: true, ..Self::default() }.with_parts(Scope::KEYS)
    }

    pub fn with_parts<'a>(self, keys: impl IntoIterator<Item = &'a str>) -> Self {
        let mut parts = self.parts.to_vec();
        for key in keys {
            parts.resize(parts.len().max(Scope::KEYS.len()), String::new());
            match Scope::KEYS.iter().position(|own| *own == key) {
                Some(index) => parts[index] = key.to_owned(),
                None if parts.iter().any(|part| part == key) => {}
                None => parts.push(key.to_owned()),
            }
        }
        Self { parts: parts.into(), ..self }
    }

    /// Adds all that a column rests on.
    pub fn with_column(mut self, table: Table, name: &str) -> Self {
        self.hints = true;
        self.arguments |= name == "argument";
        self.titles |= name == "title";
        self.single_turns |= table == Table::Turns;
        self.settles_events |= (table, name) == (Table::Calls, "position");
        match (table, name) {
            (Table::Calls, "run" | "agent" | "model" | "prompt" | "carried_cost_usd")
            | (Table::Calls, "carried_tokens")
            | (Table::Turns | Table::Runs, _) => Self { turns: true, ..self }
                .with_parts(Scope::KEYS)
                .with_runs()
                .with_parts(["task"]),
            _ => self,
        }
    }

    /// Yields the searches whose key has not come up yet.
    pub fn open_searches(&self) -> impl Iterator<Item = &KeySearch> {
        self.searches.iter().map(|search| &**search).filter(|search| search.is_open())
    }

    /// Whether a run may be among those that are looked at. One without a name may yet get any.
    pub fn shows_run(&self, name: &str) -> bool {
        self.runs.is_empty() || name.is_empty() || self.runs.iter().any(|it| name.starts_with(it))
    }

    /// Likewise the run of a scope that is [packed].
    pub fn shows_scope(&self, scope: &str) -> bool {
        self.shows_run(self.run_in(scope).unwrap_or_default())
    }

    /// Returns the name of the run in a scope that is [packed].
    pub fn run_in<'s>(&self, scope: &'s str) -> Option<&'s str> {
        let part = |position| packed::parts(scope).nth(position).filter(|part| !part.is_empty());
        self.part(RUN_NAME).and_then(part).or_else(|| part(0))
    }

    /// Whether calls are to be compared with each other, for which steps have no use.
    pub fn needs_repeats(&self) -> bool {
        self.turns && self.steps < Steps::Brief
    }

    pub fn needs_roots(&self) -> bool {
        self.turns || self.inherits
    }

    /// Adds the parts that say which run a call belongs to.
    pub fn with_runs(self) -> Self {
        self.with_parts(["session", RUN_NAME])
    }

    /// Our own events have no such part, and their parser is quicker with fewer. The others keep their places.
    pub fn parts_without_runs(&self) -> Arc<[String]> {
        let mut parts = self.parts.to_vec();
        parts.pop_if(|last| last == RUN_NAME);
        parts.iter_mut().filter(|part| *part == RUN_NAME).for_each(String::clear);
        parts.into()
    }

    /// Whether a field of the user's own could be a key, and is not wanted.
    pub fn lacks_field(&self, key: &str) -> bool {
        let is_key =
            (1..=limits::KEY_BYTES).contains(&key.len()) && !key.contains(char::is_control);
        is_key && !is_built_in(key) && self.part(key).is_none()
    }

    /// For events that are read by `mapping`, which may have other keys for the parts.
    pub fn mapped(&self, mapping: Arc<Mapping>) -> Self {
        let mut parts = self.parts.to_vec();
        for (key, path) in parts.iter_mut().zip(&mapping.scope).filter(|(key, _)| !key.is_empty()) {
            path.iter().for_each(|path| key.clone_from(path));
        }
        Self { parts: parts.into(), mapping: Some(mapping), ..self.clone() }
    }

    pub fn field(&self, key: &[u8]) -> Option<Field> {
        match &self.mapping {
            Some(mapping) => mapping.fields(str::from_utf8(key).ok()?).next(),
            None => Field::from_key(key),
        }
    }

    pub fn includes(&self, field: Field) -> bool {
        self.hints || !field.is_hint() || field == Field::Unknown
    }

    pub fn part(&self, key: &str) -> Option<usize> {
        self.parts.iter().position(|part| part == key).filter(|_| !key.is_empty())
    }

    /// Likewise, but a part of a [`Scope`] has its place whether or not it is wanted.
    pub fn position_of(&self, key: &str) -> Option<usize> {
        Scope::KEYS.iter().position(|own| *own == key).or_else(|| self.part(key))
    }

    /// The part whose key is `path`, or else one whose dotted key leads through it.
    pub fn part_through(&self, path: &str) -> Option<usize> {
        let is_below =
            |key: &String| key.strip_prefix(path).is_some_and(|rest| rest.starts_with('.'));
        self.part(path).or_else(|| self.parts.iter().position(is_below))
    }
}
