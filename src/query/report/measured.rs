//! A row of a report that is a group: all calls, a tool, a subtool, a model, or a group of `--by`.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::table::measures::{Gaps, Group, MEASURES, Measure, Seen};
use crate::table::{Absent, Figure, Figures, JsonRow, Table, Unit, packed};

#[derive(Clone)]
pub struct Measured {
    /// Its value for each key, [packed]. The overflow row has none.
    values: Option<Box<str>>,
    group: Box<Group>,
    /// A tool's subtools.
    pub parts: Vec<Measured>,
    pub layout: Arc<Layout>,
}

/// What the rows of one list share.
pub struct Layout {
    pub shape: Shape,
    pub keys: Vec<(String, Unit)>,
    /// The tables whose measures the rows have.
    pub tables: Vec<Table>,
    pub gaps: Gaps,
    /// The keys of a row's JSON, each with its measure and its spelling when that is unknown.
    pub shown: Vec<(&'static str, &'static Measure, Absent)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Whole,
    /// How all runs ended.
    Outcomes,
    Tool,
    Subtool,
    Model,
    Group,
}

/// A model's row has shorter names, since all its figures are of turns.
const OF_MODEL: [(&str, &str, Absent); 10] = [
    ("turns", "turns", Absent::Zero),
    ("failed_turns", "failed_turns", Absent::Null),
    ("input_tokens", "model_input_tokens", Absent::Zero),
    ("cache_read_tokens", "cache_read_tokens", Absent::Zero),
    ("cache_write_tokens", "cache_write_tokens", Absent::Zero),
    ("output_tokens", "model_output_tokens", Absent::Zero),
    ("duration_ms", "model_duration_ms", Absent::Null),
    ("retry_ms", "retry_ms", Absent::Rare),
    ("cost_usd", "cost_usd", Absent::Omitted),
    ("unlogged_cost_usd", "unlogged_cost_usd", Absent::Rare),
];

impl Layout {
    pub fn new(shape: Shape, keys: Vec<(String, Unit)>, tables: &[Table], gaps: Gaps) -> Arc<Self> {
        let is_shown = |measure: &&Measure| match shape {
            _ if measure.absent == Absent::Always => false,
            Shape::Whole => measure.table == Table::Calls,
            Shape::Outcomes => measure.table == Table::Runs && measure.name != "runs",
            _ => tables.contains(&measure.table),
        };
        let shown = match shape {
            Shape::Model => OF_MODEL.map(|(key, name, absent)| (key, measure(name), absent)).into(),
            _ => MEASURES.iter().filter(is_shown).map(|it| (it.name, it, it.absent)).collect(),
        };
        Arc::new(Self { shape, keys, tables: tables.into(), gaps, shown })
    }

    /// `values` are [packed].
    pub fn row(self: &Arc<Self>, values: Option<&str>, group: Box<Group>) -> Measured {
        Measured { values: values.map(Box::from), group, parts: Vec::new(), layout: self.clone() }
    }

    pub fn named_row(self: &Arc<Self>, name: Option<&str>, group: Group) -> Measured {
        self.row(Some(&packed::all([name])), group.into())
    }
}

impl Measured {
    /// The value of its first key, which is empty if that is unknown.
    pub fn name(&self) -> &str {
        self.keys().next().and_then(|(_, value)| value).unwrap_or_default()
    }

    pub fn values(&self) -> Option<&str> {
        self.values.as_deref()
    }

    /// Yields each key's name with its value, if there is one.
    pub fn keys(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let mut values = packed::parts(self.values().unwrap_or_default());
        let keys = self.layout.keys.iter();
        keys.map(move |(name, _)| (&**name, values.next().filter(|value| !value.is_empty())))
    }

    pub fn is_model(&self) -> bool {
        self.layout.shape == Shape::Model
    }

    pub fn seen(&self) -> Seen<'_> {
        Seen { group: &self.group, gaps: &self.layout.gaps }
    }

    pub fn of(&self, measure: &Measure) -> Figure<'static> {
        match measure.table {
            table if self.layout.tables.contains(&table) => measure.of(self.seen()),
            Table::Runs => Figure::unknown("does not record runs for this key or this filter"),
            _ => Figure::unknown("has no turns for a key that only calls have"),
        }
    }

    /// `name` must be that of a measure.
    pub fn get(&self, name: &str) -> Figure<'static> {
        self.of(measure(name))
    }

    pub fn write_keys<Map: SerializeMap>(&self, map: &mut Map) -> Result<(), Map::Error> {
        match self.layout.shape {
            Shape::Group => map.serialize_entry("key", &KeyObject(self)),
            _ => self.keys().try_for_each(|(name, value)| map.serialize_entry(name, &value)),
        }
    }
}

pub fn measure(name: &str) -> &'static Measure {
    Measure::named(name).unwrap_or_else(|| panic!("{name} is no measure"))
}

impl Measured {
    /// Adds up some rows of one list. The sum has no key, as the overflow row has none.
    pub fn sum_of(rows: &[Self]) -> Option<Self> {
        let (layout, mut sum) = (&rows.first()?.layout, Group::default());
        rows.iter().for_each(|row| sum.merge(row));
        Some(layout.row(None, sum.into()))
    }
}

impl Deref for Measured {
    type Target = Group;

    fn deref(&self) -> &Group {
        &self.group
    }
}

/// A key wins over a measure of the same name.
impl Figures for Measured {
    fn figure(&self, name: &str) -> Option<(Unit, Figure<'_>)> {
        let mut keys = self.keys().zip(&self.layout.keys);
        let key = keys.find(|((key, _), _)| *key == name);
        let key = key.map(|((_, value), &(_, unit))| (unit, Figure::exact(value)));
        key.or_else(|| Measure::named(name).map(|measure| (measure.unit, self.of(measure))))
    }
}

/// A row is named as `--where` takes it, as in `service=billing, version=2`.
impl fmt::Display for Measured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let absent = if self.values.is_some() { "(none)" } else { "(the rest)" };
        let pairs = self.keys().map(|(name, value)| format!("{name}={}", value.unwrap_or(absent)));
        f.write_str(&pairs.collect::<Vec<_>>().join(", "))
    }
}

impl Serialize for Measured {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Layout { shape, gaps, shown, .. }, mut row) =
            (&*self.layout, JsonRow::new(serializer.serialize_map(None)?));
        self.write_keys(&mut row.map)?;
        for &(key, measure, absent) in shown {
            row.add(key, &self.of(measure), absent)?;
        }
        if !self.parts.is_empty() {
            row.map.serialize_entry("subtools", &self.parts)?;
        }
        if self.values.is_none() {
            row.map.serialize_entry("overflow", &true)?;
        } else if gaps.lacks_rows || *shape == Shape::Subtool {
            row.map.serialize_entry("lower_bound", &gaps.lacks_rows)?;
        }
        row.end()
    }
}

struct KeyObject<'a>(&'a Measured);

impl Serialize for KeyObject<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.keys())
    }
}
