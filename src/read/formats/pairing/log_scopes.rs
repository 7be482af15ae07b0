//! The verbs that tell a log which session, project, model and agent its calls and turns belong to.

use foldhash::HashMap;

use super::facts::SharedScope;
use super::id::Id;
use super::index::CallIndex;
use super::log::Log;
use super::packed::CallKind;
use super::scoping::{Counts, Scoping};
use super::trial_model::TrialModel;
use crate::read::formats::Beside;
use crate::read::ledger::Layout;
use crate::table::{Scope, ScopeId, Scopes, packed};

impl Log {
    /// Whether scopes are kept at all. If they are not, a reader need not work them out.
    pub fn wants_scopes(&self) -> bool {
        !self.wanted.parts.is_empty()
    }

    pub fn current_scope(&self) -> ScopeId {
        self.scoping.current
    }

    /// Returns the session that the current group has stated, which is empty if it has stated none.
    pub fn session_of_group(&self) -> &str {
        packed::parts(&self.scoping.of_group).next().unwrap_or_default()
    }

    /// Gives this scope to the calls and turns to come.
    pub fn enter_scope(&mut self, shared: SharedScope) {
        if !self.wants_scopes() || self.scoping.entered.as_ref() == Some(&shared) {
            return;
        }
        let Scoping { current, entered, of_group, projects, .. } = &mut self.scoping;
        let mut scope = Scope::of(packed::parts(&shared));
        if let (Some(session), Some(project)) = (scope.session, scope.project) {
            scope.project =
                Some(projects.entry(Id::of(session)).or_insert_with(|| project.to_owned()));
        }
        let fields = packed::parts(&shared).skip(Scope::KEYS.len());
        *current = self.scopes.intern(filled(scope.parts().into_iter().chain(fields), of_group));
        *entered = Some(shared);
    }

    /// Goes back to a scope that was current before.
    pub fn return_to_scope(&mut self, scope: ScopeId) {
        (self.scoping.current, self.scoping.entered) = (scope, None);
    }

    pub fn begin_group(&mut self) {
        self.scoping.group_start = self.counts();
        self.scoping.of_group = SharedScope::default();
        self.return_to_scope(ScopeId::NONE);
    }

    /// Gives parts to all calls and turns of the group, past and to come, that lack them.
    pub fn scope_group(&mut self, parts: SharedScope) {
        if !self.wants_scopes() {
            return;
        }
        let fill =
            |own: &[&str], scopes: &mut Scopes| scopes.intern(filled(own.iter().copied(), &parts));
        self.change_scopes(self.scoping.group_start, fill);
        self.scoping.of_group = parts;
    }

    /// Gives the group another model from here on.
    pub fn change_model(&mut self, model: &str) {
        if self.wants_scopes() {
            self.scoping.of_group = self.scoping.of_group.with_part(Layout::MODEL, model);
            let scope = self.scopes.intern(packed::parts(&self.scoping.of_group));
            self.return_to_scope(scope);
        }
    }

    /// Gives a call the field `server`, if that is wanted, for a tool whose name does not show it.
    pub fn set_server(&mut self, call: CallIndex, server: &str) {
        let kind = self.call_kinds[self.calls[call].kind as usize];
        let scope = self.with_field(kind.scope, "server", server);
        self.calls[call].kind = self.call_kinds.insert_full(CallKind { scope, ..kind }).0 as u32;
    }

    /// Notes that the rows of a subagent, which `scope` names, have a field.
    pub fn note_key_of(&mut self, agent: Id, scope: SharedScope, key: &str, value: &str) {
        let current = self.current_scope();
        self.enter_scope(scope);
        let scope = self.with_field(self.current_scope(), key, value);
        self.return_to_scope(scope);
        self.note_keys(agent);
        self.return_to_scope(current);
    }

    /// Returns a scope that has a field too, if that is wanted and the scope lacks it.
    pub(super) fn with_field(&mut self, scope: ScopeId, key: &str, value: &str) -> ScopeId {
        let Some(position) = self.wanted.position_of(key) else { return scope };
        let parts: Vec<String> = self.scopes.parts(scope).map(str::to_owned).collect();
        let mut parts: Vec<&str> = parts.iter().map(String::as_str).collect();
        fill(&mut parts, Some(position), Some(value));
        self.scopes.intern(parts)
    }

    /// Whether the group has stated its parts or has no rows, so that a log may end here and lose none.
    pub fn is_group_scoped(&self) -> bool {
        !self.wants_scopes()
            || !self.scoping.of_group.is_empty()
            || self.scoping.group_start == self.counts()
    }

    /// An agent's record of a failure seldom names the model. It is taken to be that of the retry, which
    /// is the dialogue's next turn, or else that of the turn before.
    pub(super) fn name_models_of_failed_turns(&mut self) {
        if self.failed_turns.is_empty() || self.is_of_spans() || !self.wants_scopes() {
            return;
        }
        let turns: Vec<_> = self.turns.indexes().collect();
        for order in [turns.iter().rev().collect::<Vec<_>>(), turns.iter().collect()] {
            let mut models = HashMap::<usize, String>::default();
            for &turn in order {
                let scope = self.turns[turn].scope;
                let dialogue = self.dialogues.index(&self.scopes, scope);
                if let Some(model) = self.scopes.get(scope).model {
                    model.clone_into(models.entry(dialogue).or_default());
                } else if self.failed_turns.contains_key(&turn)
                    && let Some(model) = models.get(&dialogue)
                {
                    self.turns[turn].scope = self.with_field(scope, "model", model);
                }
            }
        }
    }

    pub(super) fn complete_scopes(&mut self) {
        let (origin, wanted) = (self.origin.clone(), self.wanted.clone());
        if origin.beside == Beside::default() || !self.wants_scopes() {
            return;
        }
        let Beside { project, outcome, model, agent_type, trial, .. } = &origin.beside;
        let of_group = self.scoping.of_group.clone();
        let of_trial = (model.as_deref().filter(|_| trial.is_some()))
            .map(|stated| TrialModel::new(stated, Scope::of(packed::parts(&of_group)).model));
        self.change_scopes(Counts::default(), |parts, scopes| {
            let own = Scope::of(parts.iter().copied());
            let (project, outcome) =
                (project.as_deref().or(own.project), outcome.as_deref().or(own.outcome));
            let model = match of_trial {
                Some(of_trial) => Some(of_trial.name_for(own.model)),
                None => own.model.or(model.as_deref()),
            };
            let agent = own.agent.or(trial.as_ref().and_then(|trial| trial.agent.as_deref()));
            let scope = Scope { project, outcome, model, agent, ..own };
            let fields = parts.iter().copied().skip(Scope::KEYS.len());
            let mut parts: Vec<&str> = scope.parts().into_iter().chain(fields).collect();
            fill(&mut parts, wanted.part("agent_type"), agent_type.as_deref());
            scopes.intern(parts)
        });
    }

    pub(super) fn change_scopes(
        &mut self,
        from: Counts,
        change: impl Fn(&[&str], &mut Scopes) -> ScopeId,
    ) {
        let mut known = HashMap::default();
        let mut changed = |scope| {
            *known.entry(scope).or_insert_with(|| {
                let parts: Vec<String> = self.scopes.parts(scope).map(str::to_owned).collect();
                change(&parts.iter().map(String::as_str).collect::<Vec<_>>(), &mut self.scopes)
            })
        };
        for (_, call) in &mut self.calls.entries[from.calls..] {
            let kind = self.call_kinds[call.kind as usize];
            call.kind =
                self.call_kinds.insert_full(CallKind { scope: changed(kind.scope), ..kind }).0
                    as u32;
        }
        for (_, turn) in &mut self.turns.entries[from.turns..] {
            turn.scope = changed(turn.scope);
        }
        for note in &mut self.notes[from.notes..] {
            note.scope = changed(note.scope);
        }
        let current = changed(self.scoping.current);
        self.return_to_scope(current);
    }
}

/// Gives the part at `position` a value, unless it has one.
pub(super) fn fill<'a>(parts: &mut Vec<&'a str>, position: Option<usize>, value: Option<&'a str>) {
    let (Some(position), Some(value)) = (position, value) else { return };
    parts.resize(parts.len().max(position + 1), "");
    if parts[position].is_empty() {
        parts[position] = value;
    }
}

/// Yields each part of `own` or, where that is missing or empty, the same part of `defaults`.
fn filled<'a>(
    mut own: impl Iterator<Item = &'a str>,
    defaults: &'a str,
) -> impl Iterator<Item = &'a str> {
    let mut defaults = packed::parts(defaults);
    std::iter::from_fn(move || match (own.next(), defaults.next()) {
        (Some("") | None, Some(default)) => Some(default),
        (own, _) => own,
    })
}
