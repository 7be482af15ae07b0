//! What is looked for in the arguments or the results of calls. Those are never kept, so the readers
//! do the looking.

use regex::{Regex, RegexBuilder};

use crate::error::{Error, Result};
use crate::scan::json::Raw;

/// Strings that are nested more deeply are searched only as part of the whole.
const MAX_DEPTH: usize = 16;

/// Regular expressions, of which any may match.
#[derive(Clone, Debug, Default)]
pub struct Search {
    patterns: Vec<Regex>,
    /// Whether some pattern may depend on where a string begins or ends.
    needs_strings: bool,
}

impl Search {
    pub fn add(&mut self, pattern: &str) -> Result<()> {
        let regex =
            RegexBuilder::new(pattern).multi_line(true).crlf(true).build().map_err(|error| {
                let error = error.to_string();
                let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                Error::usage(format!("{pattern:?} is no regular expression: {cause}"))
            })?;
        self.patterns.push(regex);
        self.needs_strings |= !pattern.chars().all(|it| it.is_alphanumeric() || "_-/".contains(it));
        Ok(())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn finds(&self, text: &str) -> bool {
        self.patterns.iter().any(|pattern| pattern.is_match(text))
    }

    /// Searches a text that may be JSON. JSON is searched whole, with its strings decoded, and then
    /// each string and each list of words by itself.
    pub fn finds_in_json(&self, text: &str) -> bool {
        if self.is_empty() || !text.trim_start().starts_with(['{', '[']) {
            return self.finds(text);
        }
        let json = Raw(text.trim_start().as_bytes());
        self.finds(&json.with_strings_decoded())
            || self.needs_strings && self.finds_within(json, MAX_DEPTH)
    }

    fn finds_within(&self, value: Raw<'_>, depth: usize) -> bool {
        match value.0.first() {
            Some(b'"') => self.finds(&value.text().decode()),
            Some(b'{') if depth > 0 => {
                value.members().any(|(_, inner)| self.finds_within(inner, depth - 1))
            }
            Some(b'[') if depth > 0 => {
                let items: Vec<Raw<'_>> = value.read().unwrap_or_default();
                let words: Vec<_> = items.iter().filter_map(|item| item.scalar()).collect();
                words.len() > 1 && self.finds(&words.join(" "))
                    || items.into_iter().any(|item| self.finds_within(item, depth - 1))
            }
            _ => false,
        }
    }
}
