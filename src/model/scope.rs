//! Whose a call or a turn was.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::Serialize;

use super::{Label, Labels};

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

/// A value for each part of a scope, in the order of its fields.
pub type ScopeParts<T> = [T; 5];

impl<'a> Scope<'a> {
    pub(crate) fn of(
        [session, project, model, agent, outcome]: ScopeParts<Option<&'a str>>,
    ) -> Self {
        Self { session, project, model, agent, outcome }
    }

    pub(crate) fn parts(self) -> ScopeParts<Option<&'a str>> {
        [self.session, self.project, self.model, self.agent, self.outcome]
    }
}

/// A scope's number among its [`Scopes`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ScopeId(u32);

impl ScopeId {
    /// The scope of which nothing is known.
    pub const EMPTY: Self = Self(u32::MAX);
}

/// Scopes, each kept once, so that a call carries only a number.
#[derive(Default)]
pub struct Scopes {
    texts: Labels,
    scopes: IndexSet<ScopeParts<Label>, RandomState>,
}

impl Scopes {
    pub fn clear(&mut self) {
        self.texts.clear();
        self.scopes.clear();
    }

    pub fn intern(&mut self, scope: Scope<'_>) -> ScopeId {
        if scope == Scope::default() {
            return ScopeId::EMPTY;
        }
        let parts = scope.parts().map(|part| self.texts.intern_some(part));
        ScopeId(self.scopes.insert_full(parts).0 as u32)
    }

    pub fn get(&self, id: ScopeId) -> Scope<'_> {
        let parts = self.scopes.get_index(id.0 as usize);
        parts.map_or_else(Scope::default, |parts| Scope::of(parts.map(|part| self.texts.get(part))))
    }
}
