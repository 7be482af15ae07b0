//! Hides secrets. It is best effort: a secret that has no label, no known flag and no known shape stays.
//!
//! ```text
//!  search ─┬─ shapes      password=…, Bearer …, URLs, providers' keys
//!          ├─ variables   DB_PASS=…
//!          └─ commands    curl -u …, by the table in `programs`
//! ```
//!
//! An output holds a [`Secrets`], which is `Masked` unless its user asks otherwise. A text is masked
//! before it is cut, since a part of a secret may no longer look like one.

mod assignments;
mod commands;
mod programs;
mod search;
mod shapes;
#[cfg(test)]
mod tests;
mod variables;
mod whole;
mod words;

use std::borrow::Cow;

pub const REDACTED: &str = "<redacted>";
/// How much of an argument, a title or a prompt is shown.
const SHOWN_CHARS: usize = 300;

/// What an output does with secrets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Secrets {
    #[default]
    Masked,
    Shown,
}

impl Secrets {
    pub fn shown_if(is_asked_for: bool) -> Self {
        if is_asked_for { Self::Shown } else { Self::Masked }
    }

    pub fn text(self, text: &str) -> Cow<'_, str> {
        if self == Self::Shown { text.into() } else { masked(text) }
    }

    /// An argument, a title or a prompt, of which only the start is shown.
    pub fn opening(self, text: &str) -> Cow<'_, str> {
        let text = self.text(text);
        if text.len() > SHOWN_CHARS && text.chars().count() > SHOWN_CHARS {
            return text.chars().take(SHOWN_CHARS - 1).chain(['…']).collect::<String>().into();
        }
        text
    }

    /// The value of a field, which may hold a secret, or be one by the field's name alone.
    pub fn value<'a>(self, name: &str, value: &'a str) -> Cow<'a, str> {
        let is_secret = || shapes::is_label(name) || variables::is_secret_field(name, value);
        if self == Self::Masked && !value.is_empty() && is_secret() {
            return REDACTED.into();
        }
        self.text(value)
    }
}

/// What has texts from a trace. An implementation names every field, and every variant, so that one
/// which is added cannot be forgotten.
pub trait Mask {
    fn mask(&mut self);
}

impl Mask for String {
    fn mask(&mut self) {
        if let Cow::Owned(masked) = masked(self) {
            *self = masked;
        }
    }
}

impl<T: Mask> Mask for Option<T> {
    fn mask(&mut self) {
        self.iter_mut().for_each(T::mask);
    }
}

/// Most texts have no secret, and are then not copied. Neither is one that has been masked before.
pub fn masked(text: &str) -> Cow<'_, str> {
    let masked = masked_as_spelled(text);
    if memchr::memchr(0x1B, masked.as_bytes()).is_none() {
        return masked;
    }
    // A colour may stand between a label and its value, as `grep --color` puts one. Such a text loses its colours.
    match masked_as_spelled(&without_colours(&masked)) {
        Cow::Owned(plain) => plain.into(),
        Cow::Borrowed(_) => masked,
    }
}

fn without_colours(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let first = parts.next();
    let after_code = parts.map(|part| {
        part.split_once(|c: char| c.is_ascii_alphabetic()).map_or(part, |(_, rest)| rest)
    });
    first.into_iter().chain(after_code).collect()
}

fn masked_as_spelled(text: &str) -> Cow<'_, str> {
    let mut secrets = search::secrets_in(text);
    secrets.retain(|secret| !secret.is_empty() && text[secret.clone()] != *REDACTED);
    if secrets.is_empty() {
        return text.into();
    }
    secrets.sort_unstable_by_key(|secret| secret.start);
    let (mut masked, mut copied) = (String::with_capacity(text.len()), 0);
    for secret in secrets {
        if secret.start > copied || masked.is_empty() {
            masked.extend([&text[copied..secret.start], REDACTED]);
        }
        copied = copied.max(secret.end);
    }
    (masked + &text[copied..]).into()
}
