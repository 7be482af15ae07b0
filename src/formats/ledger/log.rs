//! The calls and model turns of one file. A result or a turn's usage can come at any distance from
//! its call, so nothing is an event before the file ends.

use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::facts::{Answer, NewCall};
use super::id::{ById, Id};
use super::messages::{Messages, StoredFailure};
use super::packed::{CallKind, PackedCall, PackedTurn, Short, State, TurnKind};
use super::repeats::Repeats;
use super::scoping::Scoping;
use super::spool::Spool;
use super::threads::{Thread, Threads};
use crate::error::{Place, Result};
use crate::formats::logs::LogKind;
use crate::formats::{Beside, Coverage};
use crate::limits;
use crate::model::{
    Heading, Label, Labels, Offer, ScopeId, Scopes, SpentOn, StoppedBy, Usage, Wanted,
};

pub struct Log {
    pub kind: &'static LogKind,
    pub coverage: Coverage,
    pub heading: Heading,
    pub wanted: Wanted,
    /// In the order they were made. The maps below name a call by its index here.
    pub calls: ById<PackedCall>,
    pub turns: ById<PackedTurn>,
    pub call_kinds: IndexSet<CallKind, RandomState>,
    pub labels: Labels,
    pub scopes: Scopes,
    pub threads: Threads,
    pub messages: Messages,
    /// One for each call, where they are wanted.
    pub arguments: Spool,
    pub repeats: Repeats,
    pub offers: Vec<Offer>,
    pub failures: HashMap<u32, StoredFailure>,
    pub work_ms: HashMap<u32, u64>,
    /// Input and output tokens that are a call's own, rather than a share of a turn's.
    pub own_tokens: HashMap<u32, [u64; 2]>,
    pub parents: Vec<Parent>,
    /// The parent of every span, where turns are wanted.
    pub span_parents: ById<Id>,
    /// Different calls had one id, so `calls` may hold copies of its own.
    pub has_reused_ids: bool,
    /// Results that were written before their calls, if those ever come.
    early_answers: HashMap<Id, Answer<StoredFailure>>,
    pub scoping: Scoping,
    /// For each run: its scope, and how many calls and turns there were at its end.
    pub runs: Vec<(ScopeId, [usize; 2])>,
    /// For each stretch of one session: its id, its calls and its turns. The last is still open.
    pub sessions: Vec<(Id, [Range<u32>; 2])>,
    pub source: Source,
    /// Earlier runs of the file, which wait to be passed on.
    pub finished_runs: Vec<Log>,
}

/// A headless run prints a stream, and mostly keeps a transcript too, which says more.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Transcript,
    Stream,
    /// Only its session's id ties it to a transcript.
    StreamWithOwnIds,
}

/// The span that a call was made in.
pub struct Parent {
    pub call: u32,
    pub span: Id,
    /// The call is a copy if that span is any tool call, and not only if it is of the same tool.
    pub is_of_any_tool: bool,
}

impl Log {
    pub fn new(kind: &'static LogKind, heading: Heading, wanted: Wanted) -> Self {
        Self {
            kind,
            heading,
            wanted,
            runs: Vec::new(),
            sessions: Vec::new(),
            source: Source::Transcript,
            finished_runs: Vec::new(),
            coverage: Coverage::of_file(kind.format, 0),
            calls: ById::default(),
            turns: ById::default(),
            call_kinds: IndexSet::default(),
            labels: Labels::default(),
            scopes: Scopes::default(),
            threads: Threads::default(),
            messages: Messages::new(),
            arguments: Spool::new(),
            repeats: Repeats::default(),
            offers: Vec::new(),
            failures: HashMap::default(),
            own_tokens: HashMap::default(),
            work_ms: HashMap::default(),
            parents: Vec::new(),
            span_parents: ById::default(),
            has_reused_ids: false,
            early_answers: HashMap::default(),
            scoping: Scoping::default(),
        }
    }

    pub fn finish(mut self, beside: &Beside) -> Result<Self> {
        self.complete_scopes(beside);
        self.messages.texts.finish()?;
        self.arguments.finish().map(|()| self)
    }

    /// Sets all that it holds aside, but for what is said of the whole file.
    pub fn set_runs_aside(&mut self) {
        let empty = Self::new(self.kind, self.heading.clone(), self.wanted.clone());
        let mut runs = std::mem::replace(self, empty);
        self.coverage = std::mem::take(&mut runs.coverage);
        self.finished_runs = std::mem::take(&mut runs.finished_runs);
        self.finished_runs.push(runs);
    }

    /// Returns the call's index, unless it is a copy or has no usable name.
    pub fn call(&mut self, call: &NewCall, place: Place) -> Option<usize> {
        if !(1..=limits::TOKEN_BYTES).contains(&call.tool.len()) {
            self.coverage.skipped_records += 1;
            return None;
        }
        let (kind, _) = self.call_kinds.insert_full(CallKind {
            tool: self.labels.intern(&call.tool),
            subtool: self.labels.intern_some(call.subtool.as_deref()),
            scope: self.scoping.current,
        });
        let packed = PackedCall::new(call, kind, place);
        let index = match self.calls.index_of(call.id).map(|earlier| &self.calls[earlier]) {
            None => self.calls.insert(call.id, packed),
            Some(earlier)
                if earlier.identity(call.id) == packed.identity(call.id)
                    || earlier.state == State::Unanswered && !call.id.may_recur() =>
            {
                self.coverage.duplicate_calls += 1;
                return None;
            }
            Some(_) => {
                self.has_reused_ids = true;
                self.calls.insert_again(call.id, packed)
            }
        };
        if self.wanted.turns {
            let Thread { name, compactions, .. } = *self.thread();
            self.repeats.call(call, [name, compactions]);
        }
        if self.wanted.arguments {
            let shown = call.arguments.as_ref().and_then(|arguments| arguments.shown.as_deref());
            self.arguments.push(shown.unwrap_or_default());
        }
        if let Some(answer) = self.early_answers.remove(&call.id) {
            self.answer_call(index, answer);
        }
        Some(index)
    }

    /// It answers the latest call with the id, and the first answer to a call is the one that counts.
    pub fn answer(&mut self, id: Id, answer: Answer) {
        let answer = answer.with_failure(|failed| self.messages.store(failed));
        match self.calls.index_of(id) {
            Some(index) => self.answer_call(index, answer),
            None => drop(self.early_answers.entry(id).or_insert(answer)),
        }
    }

    pub fn answer_at(&mut self, index: usize, answer: Answer) {
        let answer = answer.with_failure(|failed| self.messages.store(failed));
        self.answer_call(index, answer);
    }

    pub fn answer_call(&mut self, index: usize, answer: Answer<StoredFailure>) {
        let call = &mut self.calls[index];
        if call.state != State::Unanswered {
            return;
        }
        let gap_ms = answer
            .at_ms
            .zip(call.started_at_ms.get())
            .map(|(end, start)| end.saturating_sub(start));
        call.duration_ms = Short::new(gap_ms.max(answer.stated_ms));
        call.context_bytes =
            Short::new(call.context_bytes.get().map(|bytes| bytes + answer.text_bytes));
        call.state = State::Succeeded;
        self.coverage.failures_lower_bound |= answer.is_guess;
        self.repeats.answer(index, answer.digest);
        self.work_ms.extend(
            answer.work_ms.filter(|_| call.spent_on.is_none()).map(|ms| (index as u32, ms)),
        );
        let scope = self.call_kinds[call.kind as usize].scope;
        self.threads.of(&self.scopes, scope).hear(answer.at_ms);
        if let Some(failure) = answer.failure {
            self.fail(index, failure);
        }
    }

    /// Makes a failure of a call that was answered as a success.
    pub fn fail(&mut self, index: usize, failure: StoredFailure) {
        let call = &mut self.calls[index];
        if call.state == State::Succeeded {
            call.state = State::Failed;
            self.failures.insert(index as u32, failure);
            if failure.stopped_by == Some(StoppedBy::User) {
                call.spent_on = Some(SpentOn::Waiting);
                self.work_ms.remove(&(index as u32));
            }
        }
    }

    /// Lengthens an answered call whose work went on after its result.
    pub fn prolong(&mut self, index: usize, until_ms: Option<u64>) {
        let call = &mut self.calls[index];
        let gap_ms =
            until_ms.zip(call.started_at_ms.get()).map(|(end, start)| end.saturating_sub(start));
        call.duration_ms = Short::new(gap_ms.max(call.duration_ms.get()));
    }

    /// Makes a call a poll: its time was spent waiting for work that another call is charged with.
    pub fn make_poll(&mut self, index: usize) {
        self.calls[index].spent_on = None;
        self.work_ms.insert(index as u32, 0);
        self.repeats.answer(index, None);
    }

    /// Takes a call out, since `heir` and perhaps others have turned out to be the real calls. The
    /// heir gets its share of the context.
    pub fn supersede(&mut self, index: usize, heir: usize) {
        self.calls[index].state = State::Superseded;
        self.calls[heir].context_bytes = self.calls[index].context_bytes;
    }

    pub fn rename(&mut self, index: usize, tool: &str) {
        let scope = self.call_kinds[self.calls[index].kind as usize].scope;
        let kind = CallKind { tool: self.labels.intern(tool), subtool: Label::NONE, scope };
        self.calls[index].kind = self.call_kinds.insert_full(kind).0 as u32;
    }

    pub fn is_answered(&self, index: usize) -> bool {
        self.calls[index].state != State::Unanswered
    }

    /// The calls and turns to come are of this session. Unlike a scope, it is always known.
    pub fn enter_session(&mut self, id: Id) {
        if self.sessions.last().is_none_or(|(last, _)| *last != id) {
            let starts = self.end_session();
            self.sessions.push((id, starts.map(|start| start..start)));
        }
    }

    /// Returns how many calls and turns there are.
    pub fn end_session(&mut self) -> [u32; 2] {
        let lens = [self.calls.entries.len() as u32, self.turns.entries.len() as u32];
        if let Some((_, [calls, turns])) = self.sessions.last_mut() {
            [calls.end, turns.end] = lens;
        }
        lens
    }

    /// The user has written.
    pub fn prompt(&mut self, at_ms: Option<u64>) {
        self.threads.prompted_at_ms = at_ms;
    }

    /// The model has written, in the turn that is noted next.
    pub fn speak(&mut self, at_ms: Option<u64>) {
        let prompted_at_ms = self.threads.prompted_at_ms.take();
        let thread = self.thread();
        thread.hear(prompted_at_ms);
        thread.speak(at_ms);
    }

    /// Notes a turn of the current thread, and returns its index. The largest usage seen counts.
    pub fn turn(&mut self, id: Id, at_ms: Option<u64>, usage: Usage) -> usize {
        let (model_ms, is_new) = (self.thread().model_ms.take(), !self.turns.contains(id));
        let follows_compaction = is_new && std::mem::take(&mut self.thread().has_compacted);
        let index = self.add_turn(id, at_ms, usage, TurnKind::InThread { follows_compaction });
        self.turns[index].lengthen(model_ms);
        index
    }

    /// Likewise for a turn of any kind, which takes none of the thread's time.
    pub fn add_turn(&mut self, id: Id, at_ms: Option<u64>, usage: Usage, kind: TurnKind) -> usize {
        let index = self.turns.insert(id, PackedTurn::new(at_ms, self.scoping.current, kind));
        let turn = &mut self.turns[index];
        turn.set_usage(turn.usage().zip(usage, u64::max));
        index
    }

    /// The current thread's context has been replaced by a summary of it.
    pub fn compact(&mut self) {
        let thread = self.thread();
        (thread.has_compacted, thread.compactions) = (true, thread.compactions + 1);
    }

    pub fn offer(&mut self, server: Box<str>, at_ms: Option<u64>) {
        self.offers.push(Offer { server, scope: self.scoping.current, at_ms });
    }

    fn thread(&mut self) -> &mut Thread {
        self.threads.of(&self.scopes, self.scoping.current)
    }

    pub fn put_in_turn(&mut self, call: usize, turn: usize) {
        self.calls[call].turn = turn as u32;
    }

    /// Whether it hands work to subagents, and has no call of theirs.
    pub fn lacks_subagents(&self) -> bool {
        let is_delegated = |call: &PackedCall| {
            call.spent_on == Some(SpentOn::Delegated) && call.state == State::Succeeded
        };
        self.calls.entries.iter().any(|(_, call)| is_delegated(call))
            && !self.wanted.parts.is_empty()
            && self.call_kinds.iter().all(|kind| self.scopes.get(kind.scope).agent.is_none())
    }

    pub fn tool_of(&self, call: usize) -> &str {
        &self.labels[self.call_kinds[self.calls[call].kind as usize].tool]
    }
}
