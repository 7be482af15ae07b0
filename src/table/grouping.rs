//! The keys to group by, and the names that they give to groups.

use std::borrow::Cow;
use std::sync::Arc;

use super::prices::PricedBatch;
use super::{Key, Subject, Table, Wanted, Zone, packed};
use crate::error::{Error, Result};
use crate::limits;

/// The keys to group by.
#[derive(Clone, Debug, PartialEq)]
pub struct Grouping {
    pub keys: Arc<[Key]>,
    pub zone: Zone,
}

impl Grouping {
    /// `keys` are built-in ones such as `session`, or fields and attributes. Hours, days, weeks and
    /// months go by `zone`.
    pub fn new(keys: &[impl AsRef<str>], listed: Table, zone: Zone) -> Result<Self> {
        let keys: Arc<[Key]> =
            keys.iter().map(|key| Key::new(key.as_ref(), listed)).collect::<Result<_>>()?;
        let repeats = |(index, key)| keys[..index].contains(key);
        if !(1..=limits::KEYS).contains(&keys.len()) || keys.iter().enumerate().any(repeats) {
            return Err(Error::usage("group by 1 to 16 different keys"));
        }
        let zone = if keys.iter().any(Key::is_of_calendar) { zone } else { Zone::default() };
        Ok(Self { keys, zone })
    }

    /// Whether a turn has a group.
    pub fn includes_turns(&self) -> bool {
        self.keys.iter().all(|key| key.table() != Some(Table::Calls))
    }

    /// Whether a run has one. A run that has several values for a key counts under its first, which
    /// would mislead for these keys.
    pub fn includes_runs(&self) -> bool {
        let is_of_part = |key: &Key| {
            key.table().is_some_and(|table| table < Table::Runs)
                || matches!(&*key.name, "agent" | "agent_type" | "path" | "prompt")
        };
        !self.keys.iter().any(is_of_part)
    }

    pub fn add_wants(&self, wanted: Wanted) -> Wanted {
        self.keys.iter().fold(wanted, |wanted, key| key.add_wants(wanted))
    }

    pub fn name_of(&self, subject: Subject<'_>, batch: &PricedBatch<'_>) -> String {
        let mut name = String::new();
        pack(&mut name, self.keys.iter().map(|key| key.value(subject, batch, &self.zone)));
        name
    }

    pub fn has_times(&self) -> bool {
        self.keys.iter().any(Key::is_of_calendar)
    }

    /// Takes the zone of another grouping, if both go by one.
    pub fn in_zone_of(&self, other: &Self) -> Self {
        let zone = if self.has_times() && other.has_times() { &other.zone } else { &self.zone };
        Self { keys: self.keys.clone(), zone: zone.clone() }
    }

    /// Where each of our keys stands among those of `finer`, if its groups add up to ours.
    pub fn positions_in(&self, finer: &Self) -> Option<Vec<usize>> {
        (!self.has_times() || self.zone.to_string() == finer.zone.to_string()).then_some(())?;
        self.keys.iter().map(|key| finer.keys.iter().position(|theirs| theirs == key)).collect()
    }
}

impl std::fmt::Display for Grouping {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = |key: &Key| match key.is_of_calendar() {
            true => format!("{} ({})", key.name, self.zone),
            false => key.name.clone(),
        };
        f.write_str(&self.keys.iter().map(name).collect::<Vec<_>>().join(", "))
    }
}

pub fn pack<'a>(name: &mut String, values: impl Iterator<Item = Option<Cow<'a, str>>>) {
    name.clear();
    for value in values.map(Option::unwrap_or_default) {
        packed::push(name, &value[..value.floor_char_boundary(limits::TOKEN_BYTES)]);
    }
}
