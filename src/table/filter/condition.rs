//! The tests on the value of one key.

use std::cmp::Ordering;

use super::glob::Glob;
use crate::table::compare_with_bound;

/// What a report prints between a tool and its subtool.
pub const BEFORE_SUBTOOL: &str = ": ";
/// What it prints for a missing value.
const ABSENT: [&str; 3] = ["", "(none)", "(unknown)"];

#[derive(Clone, Debug, Default)]
pub struct Condition {
    pub any_of: Vec<Glob>,
    pub none_of: Vec<Glob>,
    /// A value must be within all of these.
    pub bounds: Vec<Bound>,
}

#[derive(Clone, Debug)]
pub struct Bound {
    pub limit: String,
    /// Says whether a value that compares so with the limit is within it.
    pub admits: fn(Ordering) -> bool,
}

impl Condition {
    /// `subtool` goes with a value that is a tool.
    pub fn holds(&self, value: Option<&str>, subtool: Option<&str>) -> bool {
        let matches =
            |glob: &Glob| match (value, subtool.filter(|_| glob.text.contains(BEFORE_SUBTOOL))) {
                (Some(tool), Some(subtool))
                    if glob.matches(&[tool, BEFORE_SUBTOOL, subtool].concat()) =>
                {
                    true
                }
                (Some(value), _) => glob.matches(value),
                (None, _) => ABSENT.contains(&&*glob.text),
            };
        (self.any_of.is_empty() || self.any_of.iter().any(matches))
            && !self.none_of.iter().any(matches)
            && self.bounds.iter().all(|bound| value.is_some_and(|value| bound.holds(value)))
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
        (!limit.contains('=')).then(|| (key, Self { limit: limit.trim().to_owned(), admits }))
    }

    fn holds(&self, value: &str) -> bool {
        compare_with_bound(value, &self.limit).is_some_and(self.admits)
    }
}
