//! The tests on the value of one key.

use std::cmp::Ordering;

use glob::Pattern;

use crate::error::{Error, Result};
use crate::model::compare_with_bound;
use crate::units::is_unprintable;

/// What a report prints between a tool and its subtool, and in place of what it has cut.
pub const BEFORE_SUBTOOL: &str = ": ";
const CUT: char = '…';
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

#[derive(Clone, Debug)]
pub struct Glob {
    /// A name that a report prints can be given back as it is, whatever it looks like.
    text: String,
    patterns: Vec<Pattern>,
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

impl Glob {
    pub fn new(text: &str) -> Result<Self> {
        // The library has no alternatives, so `{a,b}` becomes two patterns.
        let glob = text.strip_suffix(CUT).map(|start| exact_glob(start) + "*");
        let glob = glob
            .or_else(|| Some(format!("*{}", exact_glob(text.strip_prefix(CUT)?))))
            .unwrap_or_else(|| text.to_owned());
        let braces = glob.match_indices('{').find(|&(at, _)| !glob[..at].ends_with('['));
        let braces =
            braces.and_then(|(at, _)| Some((&glob[..at], glob[at + 1..].split_once('}')?)));
        let (before, (choices, after)) = braces.unwrap_or((&glob, ("", "")));
        let patterns =
            choices.split(',').map(|choice| Pattern::new(&[before, choice, after].concat()));
        let patterns = patterns.collect::<Result<_, _>>();
        let patterns =
            patterns.map_err(|error| Error::invalid(format!("invalid glob: {}", error.msg)))?;
        Ok(Self { text: text.to_owned(), patterns })
    }

    fn matches(&self, value: &str) -> bool {
        self.text == value || self.patterns.iter().any(|pattern| pattern.matches(value))
    }
}

/// Whether `glob` matches the one name that the glob `exact` stands for.
pub fn covers(glob: &str, exact: &str) -> bool {
    Glob::new(glob).is_ok_and(|glob| glob.matches(exact))
}

/// A glob for one name. A character that could not be pasted back is left open.
pub fn exact_glob(name: &str) -> String {
    Pattern::escape(name).replace('{', "[{]").replace(CUT, "[…]").replace(is_unprintable, "?")
}
