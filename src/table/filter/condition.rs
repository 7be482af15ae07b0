//! The tests on the value of one key.

use std::cmp::Ordering;

use super::amount::Amount;
use super::glob::Glob;
use super::time::parse_time;
use crate::error::{Error, Result};
use crate::table::{Key, Unit, Zone, compare_with_bound, is_plainly_number, number};

/// What a report prints between a tool and its subtool.
pub const BEFORE_SUBTOOL: &str = ": ";
/// What it prints for a missing value.
const ABSENT: [&str; 3] = ["", "(none)", "(unknown)"];

#[derive(Clone, Debug, Default)]
pub struct Condition {
    pub any_of: Vec<Choice>,
    pub none_of: Vec<Choice>,
    /// A value must be within all of these.
    pub bounds: Vec<Bound>,
}

/// What stands after `=` or `!=`.
#[derive(Clone, Debug)]
pub struct Choice {
    glob: Glob,
    /// The number or the stretch of time that it stands for, spelled as the key's own values are.
    meaning: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Bound {
    pub typed: String,
    /// The same, spelled as the key's own values are.
    pub limit: String,
    /// Says whether a value that compares so with the limit is within it.
    pub admits: fn(Ordering) -> bool,
}

impl Condition {
    /// `subtool` goes with a value that is a tool.
    pub fn holds(&self, value: Option<&str>, subtool: Option<&str>) -> bool {
        let matches = |choice: &Choice| choice.matches(value, subtool);
        (self.any_of.is_empty() || self.any_of.iter().any(matches))
            && !self.none_of.iter().any(matches)
            && self.bounds.iter().all(|bound| value.is_some_and(|value| bound.holds(value)))
    }
}

impl Choice {
    pub fn new(text: &str, key: &Key, zone: &Zone) -> Result<Self> {
        let glob = Glob::new(text)?;
        let meaning = match key.unit() {
            _ if !glob.is_plain() || ABSENT.contains(&text) => None,
            // A field may be called `reward`, and hold words.
            Unit::Reward => number(text).map(|_| text.to_owned()),
            Unit::Field if number(text).is_some() => {
                is_plainly_number(text).then(|| text.to_owned())
            }
            Unit::Field => {
                Amount::parse(text, unit_in_name(&key.name, text), false).map(|it| it.to_string())
            }
            _ if key.is_of_calendar() && is_ambiguous(text) => Some(limit(text, key, zone)?),
            // A field may be called `day`, and hold anything.
            _ if key.is_of_calendar() => stretch(text, key, zone),
            unit if unit.is_numeric() && key.column().is_some() => Some(limit(text, key, zone)?),
            _ => (key.name == "outcome" && is_plainly_number(text)).then(|| text.to_owned()),
        };
        Ok(Self { glob, meaning })
    }

    fn matches(&self, value: Option<&str>, subtool: Option<&str>) -> bool {
        let Some(value) = value else { return ABSENT.contains(&&*self.glob.text) };
        let names_subtool = |subtool: &str| {
            self.glob.text.contains(BEFORE_SUBTOOL)
                && self.glob.matches(&[value, BEFORE_SUBTOOL, subtool].concat())
        };
        let is_equal = |meaning: &str| {
            value == meaning
                || is_plainly_number(value)
                    && compare_with_bound(value, meaning) == Some(Ordering::Equal)
        };
        self.glob.matches(value)
            || subtool.is_some_and(names_subtool)
            || self.meaning.as_deref().is_some_and(is_equal)
    }
}

impl Bound {
    /// Splits a condition such as `KEY>=VALUE` into its key and its bound.
    pub fn parse(condition: &str) -> Option<(&str, Self)> {
        let (key, rest) = condition.split_at(condition.find(['<', '>', '='])?);
        let (admits, limit): (fn(Ordering) -> bool, _) = match rest.as_bytes() {
            [b'<', b'=', ..] => (Ordering::is_le, &rest[2..]),
            [b'>', b'=', ..] => (Ordering::is_ge, &rest[2..]),
            [b'<', ..] => (Ordering::is_lt, &rest[1..]),
            [b'>', ..] => (Ordering::is_gt, &rest[1..]),
            _ => return None,
        };
        // With a further `=`, the sign is part of a key such as `a->b`.
        let typed = limit.trim().to_owned();
        (!limit.contains('=')).then(|| (key, Self { limit: typed.clone(), typed, admits }))
    }

    fn holds(&self, value: &str) -> bool {
        // A field may hold texts such as `8k` and `32k`.
        let limit = if number(value).is_some() { &self.limit } else { &self.typed };
        match value.strip_prefix(crate::table::Bound::AtLeast.sign()) {
            // A lower bound shows only that a value is high enough.
            Some(least) => (self.admits)(Ordering::Greater) && self.holds(least),
            None => compare_with_bound(value, limit).is_some_and(self.admits),
        }
    }
}

/// Spells a limit as the key's own values are spelled.
pub fn limit(typed: &str, key: &Key, zone: &Zone) -> Result<String> {
    let refuse = |remedy: &str| {
        Err(Error::usage(format!("{} cannot be compared with {typed:?}; give {remedy}", key.name)))
    };
    let amount = |unit| Amount::parse(typed, unit, false).map(|amount| amount.to_string());
    match key.unit() {
        Unit::Time => Ok(parse_time(typed, zone)?.to_string()),
        _ if key.is_of_calendar() => stretch(typed, key, zone).map_or_else(
            || {
                refuse(&format!(
                    "a date as in 2026-03-01, or write field.{} for a field of your own",
                    key.name
                ))
            },
            Ok,
        ),
        _ if number(typed).is_some() => Ok(typed.to_owned()),
        unit if unit.is_numeric() => amount(unit)
            .map_or_else(|| refuse(&format!("a number such as {}", Amount::examples(unit))), Ok),
        Unit::Field => match amount(unit_in_name(&key.name, typed)) {
            Some(amount) => Ok(amount),
            None if amount(Unit::Duration).or(amount(Unit::Bytes)).is_some() => {
                refuse("a plain number, since its name does not say its unit")
            }
            None if is_ambiguous(typed) => refuse("a plain number, or a date as in 2026-03-01"),
            None => Ok(typed.to_owned()),
        },
        _ => Ok(typed.to_owned()),
    }
}

/// Spells a time as the stretch that it lies in. A year, and a month or a week that the key's values begin
/// with, are in order among those as they are.
fn stretch(typed: &str, key: &Key, zone: &Zone) -> Option<String> {
    let form = typed.replace(|it: char| it.is_ascii_digit(), "0");
    match &*form {
        "0000" => Some(typed.to_owned()),
        "0000-00" | "0000-W00" => {
            (form.contains('W') == (key.name == "week")).then(|| typed.to_owned())
        }
        _ if number(typed).is_some() => None,
        _ => key.stretch_at(parse_time(typed, zone).ok()?, zone),
    }
}

fn is_year(text: &str) -> bool {
    text.len() == 4 && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn unit_in_name(name: &str, typed: &str) -> Unit {
    match name.rsplit(['_', '.']).next() {
        _ if typed.starts_with('$') => Unit::Dollars,
        Some("ms") => Unit::Duration,
        Some("bytes") => Unit::Bytes,
        _ => Unit::Count,
    }
}

/// Whether a text is digits with commas or slashes, which countries read differently: `1,500` or `03/01/2026`.
fn is_ambiguous(text: &str) -> bool {
    text.contains([',', '/'])
        && text.bytes().all(|byte| byte.is_ascii_digit() || b",./$".contains(&byte))
        && !text.split('/').next().is_some_and(is_year)
}
