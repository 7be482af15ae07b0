//! Whose a call or a turn was.

use serde::Serialize;

use super::{Label, Labels};
use crate::limits;

/// Whose a call was, as far as its trace says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Scope<'a> {
    /// The session, which includes its subagents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<&'a str>,
    /// The folder in which the session began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<&'a str>,
    /// The model that made the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<&'a str>,
    /// The subagent that made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<&'a str>,
    /// How the whole run ended, such as its reward.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<&'a str>,
}

/// A run's name is its session's, unless this part says otherwise. No key that a user gives begins with a
/// space.
pub const RUN_NAME: &str = " run";
/// Beside an archive, one of our own events has a hash of all its other fields in this part, and then the
/// names of those that are not wanted, each on a line.
pub const OWN_FIELDS: &str = " fields";

/// The built-in keys that are fields, beside the parts of a [`Scope`].
pub const BUILT_IN_FIELDS: [&str; 8] =
    ["repo", "branch", "version", "agent_type", "task", "reward", "server", "path"];

/// Whether a part is neither a label nor a field of the user's own.
pub fn is_built_in(key: &str) -> bool {
    Scope::KEYS.contains(&key) || BUILT_IN_FIELDS.contains(&key) || key == RUN_NAME
}

/// A value for each part of a scope, in the order of its fields.
pub type ScopeParts<T> = [T; 5];

impl<'a> Scope<'a> {
    pub(crate) const KEYS: ScopeParts<&'static str> =
        ["session", "project", "model", "agent", "outcome"];

    /// A part that is empty or too long is unknown.
    pub(crate) fn of(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut parts = parts.into_iter();
        let [session, project, model, agent, outcome] =
            std::array::from_fn(|_| parts.next().filter(|part| is_part(part)));
        Self { session, project, model, agent, outcome }
    }

    pub(crate) fn parts(self) -> ScopeParts<&'a str> {
        [self.session, self.project, self.model, self.agent, self.outcome]
            .map(Option::unwrap_or_default)
    }
}

pub fn is_part(text: &str) -> bool {
    (1..=limits::SCOPE_BYTES).contains(&text.len())
}

/// Several texts in one, so that they are hashed, compared and copied at once. Each follows a
/// character that gives its length.
pub mod packed {
    /// Lengths are counted from here, past the surrogates, which are no characters.
    const LONG: u32 = 0xE000;

    /// `part` must be shorter than a megabyte.
    #[inline(always)]
    pub fn push(packed: &mut String, part: &str) {
        let len = part.len() as u32;
        match len {
            ..0x80 => packed.push(char::from(len as u8)),
            _ => packed.push(length_mark(part)),
        }
        packed.push_str(part);
    }

    /// A part that is unknown is packed as an empty one.
    pub fn all<'a>(parts: impl IntoIterator<Item = Option<&'a str>>) -> String {
        let mut packed = String::with_capacity(128);
        for part in parts {
            push(&mut packed, part.unwrap_or_default());
        }
        packed
    }

    /// Returns the parts after the first `count`, still packed.
    pub fn after(packed: &str, count: usize) -> &str {
        &packed[parts(packed).take(count).map(len).sum()..]
    }

    /// Returns how many bytes a part takes once it is packed.
    pub fn len(part: &str) -> usize {
        part.len() + if part.len() < 0x80 { 1 } else { length_mark(part).len_utf8() }
    }

    fn length_mark(part: &str) -> char {
        char::from_u32(LONG + part.len() as u32).expect("it is short")
    }

    #[inline]
    pub fn parts(mut packed: &str) -> impl Iterator<Item = &str> + Clone {
        std::iter::from_fn(move || {
            let mut rest = packed.chars();
            let len = u32::from(rest.next()?);
            let part;
            (part, packed) = rest.as_str().split_at(len.checked_sub(LONG).unwrap_or(len) as usize);
            Some(part)
        })
    }
}

/// A scope's number among its [`Scopes`].
pub type ScopeId = Label;

/// Scopes, each kept once, so that a call carries only a number. After the parts of a [`Scope`]
/// come any other fields that were [asked for](super::Wanted::parts). An unknown part is empty.
#[derive(Clone, Default)]
pub struct Scopes {
    scopes: Labels,
    spare: String,
}

impl Scopes {
    pub fn len(&self) -> usize {
        self.scopes.len()
    }

    pub fn clear(&mut self) {
        self.scopes.clear();
    }

    #[inline]
    pub fn intern<'a>(&mut self, parts: impl IntoIterator<Item = &'a str>) -> ScopeId {
        self.spare.clear();
        let mut len = 0;
        for part in parts {
            packed::push(&mut self.spare, if is_part(part) { part } else { "" });
            len = if is_part(part) { self.spare.len() } else { len };
        }
        self.scopes.intern_some((len > 0).then(|| &self.spare[..len]))
    }

    /// Adds a scope that is [packed] already, even if an equal one is there.
    pub fn push_packed(&mut self, packed: &str) -> ScopeId {
        self.scopes.push(packed)
    }

    pub fn packed(&self, id: ScopeId) -> &str {
        self.scopes.get(id).unwrap_or_default()
    }

    /// Without the unknown parts at its end.
    #[inline]
    pub fn parts(&self, id: ScopeId) -> impl Iterator<Item = &str> + Clone {
        packed::parts(self.packed(id))
    }

    pub fn get(&self, id: ScopeId) -> Scope<'_> {
        Scope::of(self.parts(id))
    }
}
