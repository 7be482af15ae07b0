//! A value that is read only when someone asks.

use std::borrow::Cow;

use super::{Decimal, Index, Text};

/// A whole value, in its JSON spelling.
#[derive(Clone, Copy, Default)]
pub struct Raw<'a>(pub &'a [u8]);

impl<'a> Raw<'a> {
    /// A number, which may be in a string, rounded.
    pub fn unsigned(self) -> Option<u64> {
        self.scaled(0)
    }

    /// A whole number, such as an exit code. A table with gaps in a column writes 2 as `2.0`.
    pub fn signed(self) -> Option<i64> {
        let numeral = self.numeral();
        let (sign, digits) = numeral.strip_prefix(b"-").map_or((1, numeral), |digits| (-1, digits));
        Some(sign * i64::try_from(Decimal::of_bytes(digits, 0)?.exact()?).ok()?)
    }

    /// As [`unsigned`](Self::unsigned), a thousand times over, as from seconds to milliseconds.
    pub fn thousandths(self) -> Option<u64> {
        self.scaled(3)
    }

    /// Likewise, times ten to the power `exponent`.
    pub fn scaled(self, exponent: i32) -> Option<u64> {
        Decimal::of_bytes(self.numeral(), exponent)?.rounded()
    }

    /// A string, a number or a boolean as text.
    pub fn scalar(self) -> Option<Cow<'a, str>> {
        match self.0.first()? {
            b'"' => Some(self.text().decode()),
            b'[' | b'{' | b'n' => None,
            _ => str::from_utf8(self.0).ok().map(Cow::Borrowed),
        }
    }

    /// Likewise, undecoded. Anything else is empty.
    pub fn text(self) -> Text<'a> {
        match self.0 {
            [b'"', spelling @ .., b'"'] => Text::new(spelling),
            [] | [b'"' | b'[' | b'{' | b'n', ..] => Text::default(),
            literal => Text::new(literal),
        }
    }

    /// The whole spelling without its escapes, which is no longer JSON.
    pub fn with_strings_decoded(self) -> Cow<'a, str> {
        Text::new(self.0).decode()
    }

    /// Whether it is there, and not null.
    pub fn is_given(self) -> bool {
        !matches!(self.0, b"" | b"null")
    }

    /// Itself, if it is given.
    pub fn or(self, other: Self) -> Self {
        if self.is_given() { self } else { other }
    }

    /// Looks at a value that may have been written as JSON within a string.
    pub fn unquoted<T>(self, look: impl FnOnce(Raw<'_>) -> T) -> T {
        match self.0.first() {
            Some(b'"') => look(Raw(self.text().decode().as_bytes())),
            _ => look(self),
        }
    }

    /// What a dotted path leads to, through objects whose keys may have dots too.
    pub fn at(self, path: &str) -> Self {
        if !self.is_object() {
            return Self::default();
        }
        let mut members = self.members();
        for (key, value) in members.by_ref() {
            let rest = if key.has_escapes() {
                path.strip_prefix(&*key.decode())
            } else {
                path.get(key.spelling().len()..)
                    .filter(|_| path.as_bytes().starts_with(key.spelling()))
            };
            if rest == Some("") {
                return value;
            }
            if let Some(below) = rest.and_then(|rest| rest.strip_prefix('.'))
                && let found = value.at(below)
                && found.is_given()
            {
                return found;
            }
        }
        Self::default()
    }

    /// The members of an object. Anything else has none.
    #[inline(always)]
    pub fn members(self) -> Members<'a> {
        Members { index: Index::new(self.0), is_first: true }
    }

    fn is_object(self) -> bool {
        self.0.trim_ascii_start().starts_with(b"{")
    }

    fn numeral(self) -> &'a [u8] {
        match self.0 {
            [b'"', spelling @ .., b'"'] => spelling,
            literal => literal,
        }
    }
}

/// The members of an object, as far as it is whole.
pub struct Members<'a> {
    index: Index<'a>,
    is_first: bool,
}

impl<'a> Iterator for Members<'a> {
    type Item = (Text<'a>, Raw<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let is_first = std::mem::take(&mut self.is_first);
        if is_first && self.index.peek() != b'{' {
            return None;
        }
        Some((self.index.next_key(is_first)??, Raw(self.index.raw()?)))
    }
}
