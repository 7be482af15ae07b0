//! A *dialogue* is one conversation with a model: a session's main agent, or one subagent.

use super::id::{ById, Id};
use crate::model::{ScopeId, Scopes};

#[derive(Default)]
pub struct Dialogues {
    dialogues: ById<Dialogue>,
    /// The index in `dialogues` for each scope. The first slot is for calls that have no scope.
    of_scope: Vec<Option<u32>>,
    /// The current run's number, which keeps apart the dialogues of runs whose sessions are not
    /// known yet.
    run: u64,
    /// When the user last wrote, until a model replies. A prompt may come before any scope.
    pub prompted_at_ms: Option<u64>,
}

#[derive(Default)]
pub struct Dialogue {
    /// A hash that no other dialogue of the file has.
    pub name: u64,
    /// When the dialogue last had a prompt, a result or a word from the model.
    clock_ms: Option<u64>,
    /// The model's time that no turn has been charged with yet.
    pub model_ms: Option<u64>,
    /// Whether the context has been compacted since the last turn.
    pub has_compacted: bool,
    pub compactions: u64,
}

impl Dialogues {
    pub fn begin_run(&mut self, number: u64) {
        self.run = number;
        self.of_scope.clear();
    }

    pub fn index(&mut self, scopes: &Scopes, id: ScopeId) -> usize {
        let slot = if id == ScopeId::NONE { 0 } else { id.index() + 1 };
        self.of_scope.resize(self.of_scope.len().max(slot + 1), None);
        *self.of_scope[slot].get_or_insert_with(|| {
            let scope = scopes.get(id);
            let (session, agent) =
                (scope.session.unwrap_or_default(), scope.agent.unwrap_or_default());
            let id = Id::of(session).and(agent).and(self.run.to_le_bytes());
            self.dialogues.insert(id, Dialogue { name: id.table_hash(), ..Dialogue::default() })
                as u32
        }) as usize
    }

    pub fn of(&mut self, scopes: &Scopes, id: ScopeId) -> &mut Dialogue {
        let index = self.index(scopes, id);
        &mut self.dialogues[index]
    }
}

impl Dialogue {
    /// Notes something that the model had to wait for.
    pub fn hear(&mut self, at_ms: Option<u64>) {
        self.clock_ms = self.clock_ms.max(at_ms);
    }

    /// Notes some output of the model, which has taken all the time since the last thing happened.
    pub fn speak(&mut self, at_ms: Option<u64>) {
        if let Some((now_ms, since_ms)) = at_ms.zip(self.clock_ms) {
            self.model_ms = Some(self.model_ms.unwrap_or(0) + now_ms.saturating_sub(since_ms));
        }
        self.hear(at_ms);
    }
}
