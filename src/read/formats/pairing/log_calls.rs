//! The verbs that tell a log of calls and their results.

use super::facts::{Answer, Failed, NewCall};
use super::id::Id;
use super::index::{CallIndex, EntryIndex, TurnIndex};
use super::log::Log;
use super::messages::StoredFailure;
use super::packed::{CallKind, PackedCall, Short};
use crate::error::Place;
use crate::limits;
use crate::read::ledger::OF_EVENT;
use crate::read::ledger::RunKind;
use crate::read::ledger::rows::{CALLS, Likeness, NoteKind, State, TURNS};
use crate::table::{Label, SpentOn, StoppedBy};

impl Log {
    /// Notes a call and returns its index, unless the call is a copy or has no usable name.
    pub fn call(&mut self, call: &NewCall, place: Place) -> Option<CallIndex> {
        let index = self.stand_in(call, place)?;
        if !self.early_answers.is_empty() {
            self.take_early_answer(call, index);
        }
        Some(index)
    }

    /// Likewise for a call that is known only from a report of its end. A result that has come for its id is
    /// left for the call's own record.
    pub fn stand_in(&mut self, call: &NewCall, place: Place) -> Option<CallIndex> {
        if !(1..=limits::TOKEN_BYTES).contains(&call.tool.len()) {
            self.count_skipped(1, 0);
            return None;
        }
        let scope = match call.arguments.as_ref().and_then(|arguments| arguments.path.as_deref()) {
            Some(path) => self.with_field(self.scoping.current, "path", path),
            None => self.scoping.current,
        };
        let (kind, _) = self.call_kinds.insert_full(CallKind {
            tool: self.labels.intern(&call.tool),
            subtool: self.labels.intern_some(call.subtool.as_deref()),
            scope,
        });
        let packed = PackedCall::new(call, kind, self.session_of_calls(), place);
        let index = match self.calls.get(call.id) {
            None => self.calls.insert(call.id, packed),
            Some(earlier)
                if earlier.identity(call.id) == packed.identity(call.id)
                    || earlier.state == State::Open && !call.id.may_recur() =>
            {
                self.count_duplicate();
                return None;
            }
            Some(_) => {
                self.has_reused_ids = true;
                self.calls.insert_again(call.id, packed)
            }
        };
        self.open_calls += 1;
        if self.wanted.needs_repeats() {
            // Spans have no dialogue that we can follow, so none is stored for each of their traces.
            let context = if self.is_of_spans() {
                [self.dialogues.name(&self.scopes, self.scoping.current).short(), 0]
            } else {
                self.dialogues.context(&self.scopes, self.scoping.current)
            };
            self.repeats.call(call, context);
        }
        if self.wanted.arguments {
            let shown = call.arguments.as_ref().and_then(|arguments| arguments.shown.as_deref());
            self.arguments.push(self.messages.texts.push_some(shown));
            if let Some(whole) = call.arguments.as_ref().and_then(|it| it.whole.as_ref()) {
                self.quote(NoteKind::Arguments, index, whole);
            }
        }
        if call.arguments.as_ref().is_some_and(|arguments| arguments.is_found) {
            self.found_in_arguments.insert(index);
        }
        Some(index)
    }

    /// Where ids recur, a result from before the call's start is that of a call in an earlier file.
    fn take_early_answer(&mut self, call: &NewCall, index: CallIndex) {
        let Some((.., answer)) = self.early_answers.get(&call.id) else { return };
        let times_ms = answer.at_ms.zip(call.started_at_ms);
        let is_older = call.id.may_recur() && times_ms.is_some_and(|(end, start)| end < start);
        if !is_older && let Some((.., answer)) = self.early_answers.swap_remove(&call.id) {
            self.answer_stored(index, answer);
        }
    }

    /// Answers the latest call with this id or, if there is none yet, the first to come.
    pub fn answer(&mut self, id: Id, answer: Answer) {
        match self.find_call(id) {
            Some(index) => self.answer_at(index, answer),
            None => self.answer_in(self.current_run(), id, answer),
        }
    }

    /// Likewise for a result that names its run itself, in which its call may be in another file.
    pub fn answer_in(&mut self, run: u64, id: Id, answer: Answer) {
        let answer = self.store_answer(answer);
        if let Some(index) = self.find_call(id) {
            self.answer_stored(index, answer);
        } else {
            self.early_answers.entry(id).or_insert((run, self.place, answer));
        }
    }

    /// Answers the call that one of this log only stands in for, with a failure that is known already.
    pub fn answer_elsewhere(&mut self, id: Id, answer: Answer, failure: Option<StoredFailure>) {
        let answer = Answer { failure, ..answer.with_failure(|failed| self.store_failure(failed)) };
        let run = self.current_run();
        self.early_answers.entry(id).or_insert((run, self.place, answer));
    }

    /// Gives a call another name than its id, by which the ledger can match a provisional row with the
    /// one that a longer log has in its place.
    pub fn liken_call(&mut self, call: CallIndex, name: Id, is_provisional: bool) {
        self.call_likenesses.resize(self.call_likenesses.len().max(call.get() + 1), None);
        self.call_likenesses[call.get()] = Some(Likeness { hash: name.short(), is_provisional });
    }

    /// Returns the name that makes a call's likeness the key which it would have had under `id`.
    pub fn key_under(&self, call: CallIndex, id: Id) -> Id {
        self.origin.tables[CALLS].with(self.calls[call].identity(id))
    }

    /// A span's id includes its trace, so its call needs no session to tell it from others.
    fn session_of_calls(&self) -> u64 {
        if self.is_of_spans() { 0 } else { self.visited_run() }
    }

    /// Answers a call whose index is known.
    pub fn answer_at(&mut self, index: CallIndex, answer: Answer) {
        let answer = answer.with_failure(|failed| self.store_failure(failed));
        self.answer_stored(index, answer);
    }

    /// Answers a call with a result whose failure is already stored. Only the first answer to a
    /// call counts, whichever verb gives it.
    pub fn answer_stored(&mut self, index: CallIndex, answer: Answer<StoredFailure>) {
        let call = &mut self.calls[index];
        if call.state != State::Open {
            return;
        }
        call.duration_ms = Short::new(match answer.stated_ms {
            Some(stated_ms) if answer.was_held_back => Some(stated_ms),
            stated_ms => call.ms_until(answer.at_ms).max(stated_ms),
        });
        call.context_bytes =
            Short::new(call.context_bytes.get().map(|bytes| bytes + answer.text_bytes));
        call.state = State::Succeeded;
        self.open_calls -= 1;
        self.coverage.failures_lower_bound |= answer.is_guess;
        self.repeats.answer(index, answer.digest);
        if answer.is_found {
            self.found_in_results.insert(index);
        }
        if let Some(work_ms) = answer.work_ms
            && call.spent_on.is_none()
        {
            self.waits.state_work(index, work_ms);
        }
        if self.origin.kind != RunKind::Trace {
            let scope = self.call_kinds[call.kind as usize].scope;
            self.dialogues.of(&self.scopes, scope).hear(answer.at_ms);
        }
        if self.origin.kind == RunKind::Session {
            self.assume_wait(index, answer.stated_ms);
        }
        if let Some(failure) = answer.failure {
            self.fail(index, failure);
        }
        if let Some(whole) = &answer.whole {
            self.quote(NoteKind::Result, index, whole);
        }
    }

    /// Makes an answer cheap to hold until its call is known.
    pub fn store_answer(&mut self, answer: Answer) -> Answer<StoredFailure> {
        self.coverage.failures_lower_bound |= answer.is_guess;
        answer.with_failure(|failed| self.store_failure(failed))
    }

    /// Takes a failure's message, so that a reader can hold the failure cheaply until its call is
    /// known.
    pub fn store_failure(&mut self, failed: Failed) -> StoredFailure {
        self.messages.store(failed)
    }

    /// Makes a failure of a call that was answered as a success.
    pub fn fail(&mut self, index: CallIndex, failure: StoredFailure) {
        let call = &mut self.calls[index];
        if call.state == State::Succeeded {
            call.state = State::Failed;
            self.failures.insert(index, failure);
            if failure.stopped_by == Some(StoppedBy::User) {
                call.spent_on = Some(SpentOn::Waiting);
                self.waits.forget(index);
            }
        }
    }

    /// Notes that a call was denied, which fails it if it has no result yet. A failure whose
    /// message has already said who stopped it keeps that.
    pub fn deny(&mut self, index: CallIndex, by: StoppedBy) {
        self.answer_at(index, Answer { failure: Some(Failed::new(None)), ..Answer::default() });
        if let Some(failure) = self.failures.get_mut(&index) {
            failure.stopped_by.get_or_insert(by);
        }
    }

    /// Lengthens an answered call whose work went on after its result.
    pub fn prolong(&mut self, index: CallIndex, until_ms: Option<u64>) {
        let call = &mut self.calls[index];
        call.duration_ms = Short::new(call.ms_until(until_ms).max(call.duration_ms.get()));
    }

    /// Notes that a call's time went to a tool after all, rather than to a subagent or the user.
    pub fn spend_on_tool(&mut self, index: CallIndex) {
        self.calls[index].spent_on = None;
    }

    /// Makes a call a poll: its time was spent waiting for work that another call is charged with.
    pub fn make_poll(&mut self, index: CallIndex) {
        self.spend_on_tool(index);
        self.charge_elsewhere(index);
        self.repeats.answer(index, None);
    }

    /// Gives a call input and output tokens of its own, in place of a share of a turn's.
    pub fn charge_tokens(&mut self, index: CallIndex, tokens: [u64; 2]) {
        if tokens != [0; 2] {
            self.own_tokens.insert(index, tokens);
        }
    }

    /// Notes that a call has added more to the model's context.
    pub fn lengthen_context(&mut self, index: CallIndex, more_bytes: u64) {
        let call = &mut self.calls[index];
        call.context_bytes = Short::new(call.context_bytes.get().map(|bytes| bytes + more_bytes));
    }

    /// Takes a call out, since `heir` and perhaps others have turned out to be the real calls. The
    /// heir gets its share of the context.
    pub fn supersede(&mut self, index: CallIndex, heir: CallIndex) {
        self.open_calls -= usize::from(!self.is_answered(index));
        self.calls[index].state = State::Superseded;
        self.calls[heir].context_bytes = self.calls[index].context_bytes;
    }

    /// Gives a call another tool, and no subtool.
    pub fn rename(&mut self, index: CallIndex, tool: &str) {
        let scope = self.call_kinds[self.calls[index].kind as usize].scope;
        let kind = CallKind { tool: self.labels.intern(tool), subtool: Label::NONE, scope };
        self.calls[index].kind = self.call_kinds.insert_full(kind).0 as u32;
    }

    /// Notes the parent of any span, so that usage which is repeated up the tree counts once.
    pub fn nest_span(&mut self, span: Id, parent: Id) {
        self.links.push((self.visited_run(), [span.short(), parent.short()]));
    }

    /// Gives the span of a call an [alias](crate::read::ledger::aliases).
    pub fn alias_call(&mut self, call: CallIndex, span: Id, alias: Id) {
        let key = self.key_under(call, span).short();
        self.aliases.push((self.visited_run(), [alias.short(), key]));
    }

    /// Likewise the span of a request.
    pub fn alias_turn(&mut self, span: Id, alias: Id) {
        let key = self.origin.tables[TURNS].with(span).short();
        self.aliases.push((self.visited_run(), [alias.short(), key]));
    }

    /// Notes that a span is of a coding agent's session, whose own log would be this run.
    pub fn alias_session(&mut self, span: Id, run: u64) {
        self.aliases.push((self.visited_run(), [run, span.short()]));
    }

    /// Notes that a log event stands for the spans with this alias.
    pub fn alias_event(&mut self, alias: Id) {
        self.aliases.push((self.visited_run(), [alias.short(), OF_EVENT]));
    }

    /// Finds the latest call with this id.
    pub fn find_call(&self, id: Id) -> Option<CallIndex> {
        self.calls.index_of(id)
    }

    /// Finds the latest call with this id, provided that it has no result yet.
    pub fn find_unanswered(&self, id: Id) -> Option<CallIndex> {
        self.find_call(id).filter(|&index| !self.is_answered(index))
    }

    pub fn is_answered(&self, index: CallIndex) -> bool {
        self.calls[index].state != State::Open
    }

    /// Returns what the latest call with this id shares with its copies in any file.
    pub fn identity_of(&self, id: Id) -> Option<Id> {
        self.calls.get(id).map(|call| call.identity(id))
    }

    pub fn tool_of(&self, call: CallIndex) -> &str {
        &self.labels[self.call_kinds[self.calls[call].kind as usize].tool]
    }

    pub fn turn_of(&self, call: CallIndex) -> Option<TurnIndex> {
        let turn = self.calls[call].turn;
        (turn < TurnIndex::AFTER).then_some(turn)
    }
}
