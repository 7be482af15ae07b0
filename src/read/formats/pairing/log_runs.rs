//! The verbs that tell a log of sessions, traces and attempts.

use super::conversation::Conversation;
use super::id::Id;
use super::log::{Attempt, KnownAs, Log};
use super::log_scopes::fill;
use super::packed::PackedNote;
use crate::error::Place;
use crate::limits;
use crate::read::ledger::rows::{NoteKind, Reach};
use crate::read::ledger::{Identity, TextAt, mix, name_hash};
use crate::table::{RUN_NAME, RunEnd, ScopeId, is_part};

impl Log {
    /// Puts the calls and turns to come in this session. Unlike a scope, a session is noted whether
    /// or not it is wanted, because copies and totals depend on it.
    #[inline]
    pub fn enter_session(&mut self, session: Id) {
        if self.visit(session.short()) {
            self.visited.insert(session.short());
        }
    }

    /// Notes whose a turn is, for a format whose subagents enter the session of their parent.
    #[inline]
    pub fn note_speaker(&mut self, is_subagent: bool) {
        *self.is_of_subagents.get_or_insert(true) &= is_subagent;
    }

    pub fn has_had_session(&self, session: Id) -> bool {
        self.visited.contains(&session.short())
    }

    /// Likewise for a trace, which is the [`name_hash`] of its id.
    pub fn enter_trace(&mut self, trace: u64) {
        self.visit(trace);
    }

    /// Notes that a span of the current trace has named its session.
    pub fn name_session_of_trace(&mut self, name: &str) {
        if is_part(name) {
            self.sessions_of_traces.entry(self.visited_run()).or_insert_with(|| name.to_owned());
        }
    }

    /// Returns whether that has changed the run.
    #[inline]
    fn visit(&mut self, run: u64) -> bool {
        let is_other = self.visited_run() != run;
        if is_other {
            self.visits.push((run, self.counts()));
        }
        is_other
    }

    /// Returns the session or the trace that was entered last, or 0 for none.
    #[inline]
    pub fn visited_run(&self) -> u64 {
        self.visits.last().map_or(0, |&(run, _)| run)
    }

    /// Whether rows go to the sessions that their scopes name. Those include their subagents, which may
    /// have been entered under ids of their own.
    pub(super) fn has_runs_in_scopes(&self) -> bool {
        self.wants_scopes() && !self.is_of_spans()
    }

    /// Returns the run of the calls and turns to come.
    pub fn current_run(&self) -> u64 {
        if self.has_runs_in_scopes() {
            self.run_of_scope(self.scoping.current)
        } else {
            self.visited_run()
        }
    }

    pub(super) fn run_of_scope(&self, scope: ScopeId) -> u64 {
        self.scopes.get(scope).session.map_or(0, name_hash)
    }

    /// The number of the current attempt in its file, from 1.
    pub fn attempt_number(&self) -> u64 {
        self.ended_attempts + 1
    }

    /// Begins an attempt, which is also a group. The rows of an attempt that never ends count for nothing.
    pub fn begin_attempt(&mut self) {
        self.begin_group();
        self.dialogues.begin_run(self.ended_attempts);
    }

    /// Ends the current attempt, which began at `place`.
    pub fn end_attempt(&mut self, end: &RunEnd, place: Place, identity: Identity) {
        // Only Harbor says whether one of its trials has failed.
        match self.has_result_of_trial() {
            true => self.note_end(&RunEnd { error: None, is_unsaid: true, ..end.clone() }, place),
            false => self.note_end(end, place),
        }
        self.close_attempt(identity);
    }

    /// Whether the log is of a trial, whose runs are attempts whatever ids they have.
    pub fn is_of_trial(&self) -> bool {
        self.origin.beside.trial.is_some()
    }

    /// Whether the current attempt is that of a trial which has its result.
    pub fn has_result_of_trial(&self) -> bool {
        let trial = self.origin.beside.trial.as_ref();
        self.ended_attempts == 0 && trial.is_some_and(|trial| trial.end.is_some())
    }

    /// Returns the id of the conversation whose folder the log is in.
    pub fn conversation_folder(&self) -> Option<&str> {
        self.origin.beside.conversation.as_deref()
    }

    /// Ends the current attempt as a conversation.
    pub fn end_conversation(&mut self, conversation: Conversation, error: Option<Box<str>>) {
        if let Some(place) = conversation.first_step {
            self.note_end(&RunEnd { error, ..RunEnd::default() }, place);
        }
        self.push_attempt(KnownAs::Conversation(conversation));
    }

    /// A trial that has no attempt in its file, as when it crashed early, is a run all the same.
    pub(super) fn add_lone_trial(&mut self) {
        let origin = self.origin.clone();
        if self.ended_attempts == 0
            && let Some(trial) = origin.beside.trial.as_ref().filter(|it| it.end.is_some())
        {
            self.begin_attempt();
            let opening = trial.identity;
            self.close_attempt(Identity { opening, content: opening, ..Identity::default() });
        }
    }

    /// Of a file with several attempts, only the first can be the trial's.
    fn close_attempt(&mut self, mut identity: Identity) {
        let (origin, start) = (self.origin.clone(), self.scoping.group_start);
        let trial = origin.beside.trial.as_ref().filter(|_| self.ended_attempts == 0);
        if let Some(trial) = trial
            && let Some(end) = &trial.end
        {
            self.return_to_scope(ScopeId::NONE);
            self.note_end(end, Place::START);
            if trial.usage.has_amounts() {
                self.total_of_run(Id::of("trial"), None, trial.usage, Reach::Trial);
            }
            let (run_name, task) = (self.wanted.part(RUN_NAME), self.wanted.part("task"));
            self.change_scopes(start, |parts, scopes| {
                let mut parts = parts.to_vec();
                fill(&mut parts, run_name, trial.name.as_deref());
                task.and_then(|task| parts.get_mut(task)).into_iter().for_each(|own| *own = "");
                fill(&mut parts, task, end.task.as_deref());
                scopes.intern(parts)
            });
            identity.trial = trial.identity;
            identity.outcome =
                mix([identity.trial, origin.beside.outcome.as_ref().map_or(0, name_hash)]);
        }
        let run = trial.map_or(0, |trial| trial.run);
        self.push_attempt(KnownAs::Whole { run, identity });
    }

    fn push_attempt(&mut self, known_as: KnownAs) {
        self.attempts.push(Attempt { rows: [self.scoping.group_start, self.counts()], known_as });
        self.ended_attempts += 1;
    }

    /// Notes how the run of the current scope ended. Its calls and turns may yet come.
    pub fn note_end(&mut self, end: &RunEnd, place: Place) {
        let kind = if end.is_unsaid { NoteKind::Stop } else { NoteKind::End };
        let mut note = PackedNote::new(kind, self.scoping.current, end.times_ms, place);
        [note.text, note.task, note.error] =
            [&end.title, &end.task, &end.error].map(|text| self.store_text(text.as_deref()));
        self.notes.push(note);
    }

    /// Gives the run of the current scope a title.
    pub fn note_title(&mut self, title: &str) {
        let mut note =
            PackedNote::new(NoteKind::Title, self.scoping.current, [None; 2], self.place);
        note.text = self.store_text(Some(title));
        self.notes.push(note);
    }

    pub(super) fn store_text(&mut self, text: Option<&str>) -> TextAt {
        text.filter(|_| self.wanted.turns).map_or(TextAt::NONE, |text| {
            self.messages.store_text(&text[..text.floor_char_boundary(limits::SCOPE_BYTES)])
        })
    }
}
