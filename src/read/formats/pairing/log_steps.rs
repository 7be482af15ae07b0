//! The verbs that tell a log what only the [steps](crate::table::Steps) of a run need. Each becomes a note with
//! a *subject*, which is the call, the turn or the span that it is about.

use super::facts::Failed;
use super::id::Id;
use super::index::{CallIndex, EntryIndex, TurnIndex};
use super::log::Log;
use super::packed::{PackedNote, Subject};
use super::quote::{Message, Quote, Role};
use crate::read::ledger::RunKind;
use crate::read::ledger::rows::NoteKind;
use crate::table::{ScopeId, Steps};

/// Any span of a trace, whether or not it is a call or a turn.
pub struct AnySpan {
    pub id: Id,
    pub parent: Option<Id>,
    pub name: Box<str>,
    pub times_ms: [Option<u64>; 2],
    pub failure: Option<Failed>,
}

impl Log {
    pub fn note_span(&mut self, AnySpan { id, parent, name, times_ms, failure }: AnySpan) {
        let mut note = PackedNote::new(NoteKind::Span, self.scoping.current, times_ms, self.place);
        (note.subject, note.hash) = (Subject::Named(id.short()), parent.map_or(0, Id::short));
        note.text = self.store_text(Some(&name));
        note.error = self.store_text(failure.as_ref().map(Failed::text));
        self.notes.push(note);
    }

    /// Notes that a call has started the subagent of this name.
    pub fn note_delegation(&mut self, call: CallIndex, agent: &str) {
        if self.wanted.steps > Steps::None && self.shows(self.scope_of(call)) {
            self.note_on_call(NoteKind::Delegation, call, agent);
        }
    }

    /// Ends the steps of an attempt, whose run is named only now. Each message comes with the turn that wrote
    /// it or that it follows.
    pub fn end_steps(&mut self, messages: Vec<(Message, Option<TurnIndex>)>, is_named_later: bool) {
        let quotes = std::mem::take(&mut self.waiting_quotes);
        if !is_named_later && !self.shows(self.scoping.current) {
            return;
        }
        for (kind, call, quote) in quotes {
            self.store_quote(kind, call, &quote);
        }
        for (number, (Message { role, text, at_ms }, turn)) in (0..).zip(messages) {
            let is_of_turn = role == Role::Assistant && turn.is_some();
            let kind = if is_of_turn { NoteKind::Words } else { NoteKind::Message };
            let mut note = PackedNote::new(kind, self.scoping.current, [at_ms, None], self.place);
            note.subject = turn.map_or(Subject::None, Subject::Turn);
            note.hash = Id::of(&text.0).and(u64::to_le_bytes(number)).short();
            note.text = self.messages.texts.push(&text.decode());
            note.task = self.store_text(Some(role.name()));
            self.notes.push(note);
        }
    }

    /// Notes that the current attempt is the one record which begins at the current place.
    pub fn note_record(&mut self) {
        if self.wanted.records {
            let note =
                PackedNote::new(NoteKind::Record, self.scoping.current, [None; 2], self.place);
            self.notes.push(note);
        }
    }

    /// Takes the arguments or the result of a call, and keeps them if its run is to be shown.
    pub(super) fn quote(&mut self, kind: NoteKind, call: CallIndex, quote: &Quote) {
        if self.origin.kind == RunKind::Attempt {
            self.waiting_quotes.push((kind, call, quote.clone()));
        } else if self.shows(self.scope_of(call)) {
            self.store_quote(kind, call, quote);
        }
    }

    /// Whether the run of a scope may be one of those that are to be shown.
    pub(super) fn shows(&self, scope: ScopeId) -> bool {
        self.wanted.runs.is_empty() || self.wanted.shows_scope(self.scopes.packed(scope))
    }

    fn store_quote(&mut self, kind: NoteKind, call: CallIndex, quote: &Quote) {
        if kind == NoteKind::Arguments && !self.arguments[call.get()].is_some() {
            self.arguments[call.get()] = self.messages.texts.push_some(quote.argument().as_deref());
        }
        if self.wanted.steps >= Steps::WithArguments {
            self.note_on_call(kind, call, &quote.decode());
        }
    }

    fn note_on_call(&mut self, kind: NoteKind, call: CallIndex, text: &str) {
        let place = self.calls[call].place();
        let mut note = PackedNote::new(kind, self.scope_of(call), [None; 2], place);
        (note.subject, note.text) = (Subject::Call(call), self.messages.texts.push(text));
        self.notes.push(note);
    }

    fn scope_of(&self, call: CallIndex) -> ScopeId {
        self.call_kinds[self.calls[call].kind as usize].scope
    }
}
