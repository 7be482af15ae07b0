//! Patterns for names, with `*`, `?`, `[a-z]` and `{a,b}`.

use globset::{ErrorKind, GlobBuilder};
use regex::Regex;

use crate::error::{Error, Result};
use crate::table::units::is_unprintable;

/// What a report prints in place of the end of a name that it has cut.
const CUT: char = '…';

#[derive(Clone, Debug)]
pub struct Glob {
    /// A name that a report prints can be given back as it is, whatever it looks like.
    pub text: String,
    /// A plain name needs none.
    pattern: Option<Regex>,
}

impl Glob {
    pub fn new(text: &str) -> Result<Self> {
        let glob = match (text.strip_suffix(CUT), text.strip_prefix(CUT)) {
            (Some(start), _) => exact_glob(start) + "*",
            (_, Some(end)) => format!("*{}", exact_glob(end)),
            _ => text.to_owned(),
        };
        let pattern = if glob.contains(['*', '?', '[', '{']) { compile(&glob)? } else { None };
        Ok(Self { text: text.to_owned(), pattern })
    }

    pub fn is_plain(&self) -> bool {
        self.pattern.is_none()
    }

    pub fn matches(&self, value: &str) -> bool {
        self.text == value || self.pattern.as_ref().is_some_and(|it| it.is_match(value))
    }
}

/// A glob whose braces do not pair is no pattern, but may well be a name.
fn compile(glob: &str) -> Result<Option<Regex>> {
    let invalid = |cause: &dyn std::fmt::Display| Error::usage(format!("invalid glob: {cause}"));
    let built = GlobBuilder::new(glob).backslash_escape(false).empty_alternates(true).build();
    let mut regex = match built.as_ref().map_err(globset::Error::kind) {
        Ok(built) => built.regex().replacen("(?-u)", "(?s)", 1),
        Err(ErrorKind::UnclosedAlternates | ErrorKind::UnopenedAlternates) => return Ok(None),
        Err(kind) => return Err(invalid(kind)),
    };
    // globset matches the bytes of paths, while `?` and `[é]` must each match one character.
    for character in glob.matches(|character: char| !character.is_ascii()) {
        regex = regex.replace(&character.as_bytes().escape_ascii().to_string(), character);
    }
    Regex::new(&regex).map(Some).map_err(|cause| invalid(&cause))
}

/// Whether `glob` matches the one name that the glob `exact` stands for.
pub fn covers(glob: &str, exact: &str) -> bool {
    Glob::new(glob).is_ok_and(|glob| glob.matches(exact))
}

/// A glob for one name. A character that could not be pasted back is left open.
pub fn exact_glob(name: &str) -> String {
    globset::escape(name).replace(CUT, "[…]").replace(is_unprintable, "?")
}
