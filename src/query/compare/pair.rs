//! One row of a report, as it is in each of two traces.

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::query::report::{Measured, measure};
use crate::query::statistics::{LEVEL, chi_squared};
use crate::table::measures::Group;
use crate::table::units::share;
use crate::table::{Absent, Figure, JsonRow};

/// A value as it is in each of two traces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Change<T> {
    pub base: T,
    pub new: T,
}

impl<T> Change<T> {
    pub fn map<U>(self, of: impl Fn(T) -> U) -> Change<U> {
        Change { base: of(self.base), new: of(self.new) }
    }
}

impl<T> Change<Option<T>> {
    pub fn both(self) -> Option<Change<T>> {
        Some(Change { base: self.base?, new: self.new? })
    }
}

/// A tool, a model, a group or all calls. A trace that lacks the row has none of its calls or turns.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub sides: Change<Option<&'a Measured>>,
    /// The error rate changed, but by no more than chance would explain at these call counts.
    pub is_noise: bool,
    /// For a group, how many more failures and how much more time it has than the base's rates would give.
    pub excess: Option<[i64; 2]>,
}

/// Each key of the JSON has its measure. One that is omitted is so unless both sides know it exactly.
type Shown = [(&'static str, &'static str, Absent)];

const OF_CALLS: &Shown = &[
    ("calls", "calls", Absent::Zero),
    ("errors", "errors", Absent::Zero),
    ("error_rate", "error_rate", Absent::Zero),
    ("timed_calls", "timed_calls", Absent::Zero),
    ("p50_duration_ms", "p50_duration_ms", Absent::Zero),
    ("p95_duration_ms", "p95_duration_ms", Absent::Zero),
    ("p50_work_ms", "p50_work_ms", Absent::Omitted),
    ("p95_work_ms", "p95_work_ms", Absent::Omitted),
    ("tokens_per_call", "tokens_per_call", Absent::Zero),
];
const OF_GROUP: &Shown = &[("model_input_tokens", "model_input_tokens", Absent::Omitted)];
const OF_MODEL: &Shown = &[
    ("turns", "turns", Absent::Zero),
    ("input_tokens", "model_input_tokens", Absent::Zero),
    ("output_tokens", "model_output_tokens", Absent::Zero),
    ("duration_ms", "model_duration_ms", Absent::Null),
    ("cost_usd", "cost_usd", Absent::Omitted),
];

impl<'a> Pair<'a> {
    pub fn new(sides: Change<Option<&'a Measured>>) -> Self {
        let mut pair = Self { sides, is_noise: false, excess: None };
        let rates = pair.get("error_rate");
        pair.is_noise = rates.base.datum != rates.new.datum && pair.p_value() >= LEVEL;
        pair
    }

    /// Pairs the rows that have the same keys.
    pub fn all_of(rows: Change<&'a [Measured]>) -> impl Iterator<Item = Self> {
        paired(rows, Measured::values).map(Self::new)
    }

    /// The row, from a side that has it.
    pub fn row(&self) -> &'a Measured {
        self.sides.new.or(self.sides.base).expect("a pair is made from a row")
    }

    pub fn count(&self, of: impl Fn(&Group) -> u64) -> Change<u64> {
        self.sides.map(|side| side.map_or(0, |row| of(row)))
    }

    pub fn get(&self, name: &str) -> Change<Figure<'static>> {
        let measure = measure(name);
        let of_nothing = || match measure.is_total {
            true => self.row().of(measure).zeroed(),
            false => Figure::unknown("lacks it"),
        };
        self.sides.map(|side| side.map_or_else(of_nothing, |row| row.of(measure)))
    }

    /// Says how likely chance is to change the error rate as much.
    pub fn p_value(&self) -> f64 {
        let Change { base, new } =
            self.sides.map(|side| side.map_or([0; 2], |it| [it.tally.errors, it.tally.calls]));
        chi_squared(base, new)
    }

    /// Returns how far the new `amount` is from what the base's amount for each call would give.
    pub fn excess(&self, amount: fn(&Group) -> u64, calls: fn(&Group) -> u64) -> i64 {
        excess(self.count(amount), self.count(calls))
    }

    /// Returns how much a tool's change matters to `all` calls: the most by which it has moved their
    /// failures, time or tokens, or by which its share of them has changed.
    pub fn effect(&self, all: &Self) -> f64 {
        let moved = |amount: fn(&Group) -> u64, calls| {
            let whole = all.count(amount);
            share(self.excess(amount, calls).unsigned_abs(), whole.base.max(whole.new))
        };
        let calls: fn(&Group) -> u64 = |of| of.tally.calls;
        let [own, whole] = [self, all].map(|pair| pair.count(calls));
        let effects = [
            if self.is_noise { 0.0 } else { moved(|of| of.tally.errors, calls) },
            moved(Group::work_ms, |of| of.tally.timed_calls()),
            moved(|of| of.tally.tokens(), calls),
        ];
        effects
            .into_iter()
            .fold((share(own.base, whole.base) - share(own.new, whole.new)).abs(), f64::max)
    }
}

pub fn excess(amount: Change<u64>, calls: Change<u64>) -> i64 {
    let expected = amount.base as f64 * calls.new as f64 / calls.base as f64;
    if calls.base == 0 { 0 } else { (amount.new as f64 - expected).round() as i64 }
}

/// Pairs the rows that have the same key. The new trace's rows come first, in their order.
pub fn paired<'a, T, K: std::hash::Hash + Eq>(
    rows: Change<&'a [T]>,
    key: impl Fn(&'a T) -> K,
) -> impl Iterator<Item = Change<Option<&'a T>>> {
    let mut pairs: IndexMap<_, _, RandomState> =
        rows.new.iter().map(|row| (key(row), Change { base: None, new: Some(row) })).collect();
    for row in rows.base {
        pairs.entry(key(row)).or_insert(Change { base: None, new: None }).base = Some(row);
    }
    pairs.into_values()
}

impl Serialize for Pair<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut map, is_model) = (serializer.serialize_map(None)?, self.row().is_model());
        self.row().write_keys(&mut map)?;
        let of_group = if self.excess.is_some() { OF_GROUP } else { &[] };
        for &(key, name, absent) in
            if is_model { OF_MODEL } else { OF_CALLS }.iter().chain(of_group)
        {
            let figures = self.get(name);
            let is_exact = |figure: &Figure<'_>| figure.is_known() && figure.bound().is_none();
            if absent != Absent::Omitted || is_exact(&figures.base) && is_exact(&figures.new) {
                map.serialize_entry(key, &FigureChange(figures, absent))?;
            }
        }
        if !is_model {
            map.serialize_entry("error_rate_is_noise", &self.is_noise)?;
        }
        if let Some([errors, duration_ms]) = self.excess {
            map.serialize_entry("excess_errors", &errors)?;
            map.serialize_entry("excess_duration_ms", &duration_ms)?;
        }
        map.end()
    }
}

struct FigureChange(Change<Figure<'static>>, Absent);

impl Serialize for FigureChange {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut row = JsonRow::new(serializer.serialize_map(None)?);
        row.add("base", &self.0.base, self.1)?;
        row.add("new", &self.0.new, self.1)?;
        row.end()
    }
}
