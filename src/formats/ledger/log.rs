//! The calls and model turns of one file. A result or a turn's usage can come at any distance from
//! its call, so nothing is an event before the file ends.
//!
//! A call or a turn belongs to the session and the scope that were entered last, so a reader enters
//! those first. Everything else about a call may be said at any later time, through its index.

use std::ops::Range;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;

use super::dialogues::{Dialogue, Dialogues};
use super::facts::{Answer, Failed, NewCall, Prompt};
use super::failed_turns::FailedTurns;
use super::id::{ById, Id};
use super::index::{CallIndex, EntryIndex, TurnIndex};
use super::messages::{Messages, StoredFailure};
use super::overlaps::Beginnings;
use super::packed::{CallKind, PackedCall, PackedNote, PackedTurn, Short, State, TurnKind};
use super::repeats::Repeats;
use super::scoping::{Counts, Scoping};
use super::spool::Spool;
use crate::error::{Place, Result};
use crate::formats::{Beside, Coverage, Format};
use crate::limits;
use crate::model::{
    Heading, Label, Labels, NoteKind, Offer, RunEnd, ScopeId, Scopes, SpentOn, StoppedBy, Usage,
    Wanted,
};

pub struct Log {
    format: Format,
    /// Whether a call that was made directly inside one of the same tool is a copy of it.
    pub(super) has_nested_copies: bool,
    pub(super) medium: Medium,
    pub(super) is_of_traces: bool,
    pub(super) coverage: Coverage,
    pub(super) heading: Heading,
    pub(super) wanted: Wanted,
    /// The calls, in the order in which they were made.
    pub(super) calls: ById<PackedCall, CallIndex>,
    pub(super) turns: ById<PackedTurn, TurnIndex>,
    pub(super) failed_turns: FailedTurns,
    /// The place of the record that is being applied.
    pub(super) place: Place,
    pub(super) call_kinds: IndexSet<CallKind, RandomState>,
    pub(super) labels: Labels,
    pub(super) scopes: Scopes,
    pub(super) dialogues: Dialogues,
    pub(super) messages: Messages,
    /// The argument to show for each call. The spool stays empty unless arguments are wanted.
    pub(super) arguments: Spool,
    pub(super) repeats: Repeats,
    pub(super) offers: Vec<Offer>,
    pub(super) failures: HashMap<CallIndex, StoredFailure>,
    /// The calls in which the searches have found something.
    pub(super) found_in_arguments: HashSet<CallIndex>,
    pub(super) found_in_results: HashSet<CallIndex>,
    pub(super) work_ms: HashMap<CallIndex, u64>,
    /// Input and output tokens that are a call's own, rather than a share of a turn's.
    pub(super) own_tokens: HashMap<CallIndex, [u64; 2]>,
    pub(super) parents: Vec<Parent>,
    /// The parent of every span. The map stays empty unless turns are wanted.
    pub(super) span_parents: ById<Id>,
    /// Whether different calls had one id, in which case `calls` may hold copies of its own.
    pub(super) has_reused_ids: bool,
    pub(super) has_running_totals: bool,
    /// Whether any call has handed work to a subagent.
    pub(super) has_delegated: bool,
    /// Results that were written before their calls, if those ever come.
    early_answers: HashMap<Id, Answer<StoredFailure>>,
    pub(super) scoping: Scoping,
    pub(super) notes: Vec<PackedNote>,
    /// Each prompt's id, and what the log held before its note.
    pub(super) prompts: Vec<(Id, Counts)>,
    /// The visits in the order of the file. The first is to no session, and the last is still open.
    pub(super) visits: Vec<SessionVisit>,
    /// How many runs of the file have ended, in this log and in those before it.
    ended_runs: u64,
    beginnings: Beginnings,
}

/// How a log was written. A headless run prints a stream, and mostly keeps a transcript too, which
/// says more. Of two logs that have one call, the one that comes first here should count it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Medium {
    Transcript,
    /// Some spans, of whose traces other files may have more.
    Spans,
    /// A transcript that opens with a copy of another, up to this time.
    Fork {
        copied_to_ms: u64,
    },
    Stream,
    /// A stream whose calls have other ids than in the transcript, so that only the session's id
    /// ties the two together.
    StreamWithOwnIds,
}

/// The span that a call was made in.
pub(super) struct Parent {
    pub call: CallIndex,
    pub span: Id,
    /// The call is a copy if the span is any tool call, and not only if it is of the same tool.
    pub is_of_any_tool: bool,
}

/// Consecutive calls and turns of one session. A file may come back to a session many times.
pub(super) struct SessionVisit {
    pub session: Id,
    pub calls: Range<u32>,
    pub turns: Range<u32>,
}

/// The file as a whole.
impl Log {
    pub fn new(format: Format, has_nested_copies: bool, heading: Heading, wanted: Wanted) -> Self {
        Self {
            format,
            has_nested_copies,
            medium: Medium::Transcript,
            is_of_traces: false,
            coverage: Coverage::of_file(format, 0),
            heading,
            wanted,
            calls: ById::default(),
            turns: ById::default(),
            failed_turns: FailedTurns::default(),
            place: Place::START,
            call_kinds: IndexSet::default(),
            labels: Labels::default(),
            scopes: Scopes::default(),
            dialogues: Dialogues::default(),
            messages: Messages::new(),
            arguments: Spool::new(),
            repeats: Repeats::default(),
            offers: Vec::new(),
            failures: HashMap::default(),
            found_in_arguments: HashSet::default(),
            found_in_results: HashSet::default(),
            work_ms: HashMap::default(),
            own_tokens: HashMap::default(),
            parents: Vec::new(),
            span_parents: ById::default(),
            has_reused_ids: false,
            has_running_totals: false,
            has_delegated: false,
            early_answers: HashMap::default(),
            scoping: Scoping::default(),
            notes: Vec::new(),
            prompts: Vec::new(),
            visits: vec![SessionVisit { session: Id::NONE, calls: 0..0, turns: 0..0 }],
            ended_runs: 0,
            beginnings: Beginnings::default(),
        }
    }

    pub fn finish(mut self, beside: &Beside) -> Result<Self> {
        self.coverage.unmatched_results += std::mem::take(&mut self.early_answers).len() as u64;
        self.name_models_of_failed_turns();
        if let Some(end) = beside.trial.as_ref().and_then(|trial| trial.end.as_ref()) {
            self.return_to_scope(ScopeId::NONE);
            self.note_end(end, Place::START);
        }
        self.complete_scopes(beside);
        self.failed_turns.messages.texts.finish()?;
        self.messages.texts.finish()?;
        self.arguments.finish()?;
        Ok(self)
    }

    /// Moves the turns of a file of spans to a log of their own, which can wait for the files that
    /// have the rest of their trees. No call depends on such a turn.
    pub fn split_off_turns(&mut self) -> Option<Self> {
        if !self.has_nested_copies || self.turns.is_empty() {
            return None;
        }
        Some(Self {
            medium: Medium::Spans,
            coverage: Coverage::default(),
            turns: std::mem::take(&mut self.turns),
            failed_turns: std::mem::take(&mut self.failed_turns),
            scopes: self.scopes.clone(),
            ..Self::new(self.format, true, self.heading.clone(), self.wanted.clone())
        })
    }

    /// Gives up what served only to read and to settle the log, so that the fold can use that memory.
    pub(super) fn free_lookups(&mut self) {
        (self.dialogues, self.scoping, self.parents) = Default::default();
        self.scopes.free_table();
    }

    /// A log counts as a transcript until it is marked as something else.
    pub fn mark_as(&mut self, medium: Medium) {
        self.medium = self.medium.max(medium);
    }

    /// Says that the log's runs are traces, whose ends are their roots.
    pub fn mark_as_traces(&mut self) {
        self.is_of_traces = true;
    }

    pub fn medium(&self) -> Medium {
        self.medium
    }

    /// Says where the record stands that the next verbs come from.
    #[inline]
    pub fn move_to(&mut self, place: Place) {
        self.place = place;
    }

    pub fn count_bytes(&mut self, bytes: u64) {
        self.coverage.bytes += bytes;
    }

    /// Counts records that could not be read, and the bytes that were lost with them.
    pub fn count_skipped(&mut self, records: u64, bytes: u64) {
        self.coverage.skipped_records += records;
        self.coverage.skipped_bytes += bytes;
    }

    /// Counts a call that the reader has itself recognized as a copy.
    pub fn count_duplicate(&mut self) {
        self.coverage.duplicate_calls += 1;
    }

    /// Counts a result for which the reader has itself found no call.
    pub fn count_unmatched(&mut self) {
        self.coverage.unmatched_results += 1;
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn file(&self) -> &str {
        &self.heading.file
    }

    pub fn bytes(&self) -> u64 {
        self.coverage.bytes
    }

    pub(super) fn is_stream(&self) -> bool {
        self.medium >= Medium::Stream
    }

    /// Whether the log hands work to subagents, and yet has no call of theirs.
    pub fn lacks_subagents(&self) -> bool {
        let is_delegated = |call: &PackedCall| {
            call.spent_on == Some(SpentOn::Delegated) && call.state == State::Succeeded
        };
        self.calls.entries.iter().any(|(_, call)| is_delegated(call))
            && self.wants_scopes()
            && self.call_kinds.iter().all(|kind| self.scopes.get(kind.scope).agent.is_none())
    }

    pub(super) fn counts(&self) -> Counts {
        Counts {
            calls: self.calls.entries.len(),
            turns: self.turns.entries.len(),
            notes: self.notes.len(),
        }
    }
}

/// Calls and their results.
impl Log {
    /// Notes a call and returns its index, unless the call is a copy or has no usable name.
    pub fn call(&mut self, call: &NewCall, place: Place) -> Option<CallIndex> {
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
        let session = self.visits.last().map_or(Id::NONE, |visit| visit.session);
        self.has_delegated |= call.spent_on == Some(SpentOn::Delegated);
        let packed = PackedCall::new(call, kind, session, place);
        let index = match self.calls.get(call.id) {
            None => self.calls.insert(call.id, packed),
            Some(earlier)
                if earlier.identity(call.id) == packed.identity(call.id)
                    || earlier.state == State::Unanswered && !call.id.may_recur() =>
            {
                self.count_duplicate();
                return None;
            }
            Some(_) => {
                self.has_reused_ids = true;
                self.calls.insert_again(call.id, packed)
            }
        };
        if self.wanted.turns {
            // Spans have no dialogue that we can follow, so none is stored for each of their traces.
            let context = if self.has_nested_copies {
                [self.dialogues.name(&self.scopes, self.scoping.current).table_hash(), 0]
            } else {
                self.dialogues.context(&self.scopes, self.scoping.current)
            };
            self.repeats.call(call, context);
        }
        if self.wanted.arguments {
            let shown = call.arguments.as_ref().and_then(|arguments| arguments.shown.as_deref());
            self.arguments.push(shown.unwrap_or_default());
        }
        if call.arguments.as_ref().is_some_and(|arguments| arguments.is_found) {
            self.found_in_arguments.insert(index);
        }
        if let Some(answer) = self.early_answers.remove(&call.id) {
            self.answer_stored(index, answer);
        }
        Some(index)
    }

    /// Answers the latest call with this id or, if there is none yet, the first to come.
    pub fn answer(&mut self, id: Id, answer: Answer) {
        let answer = answer.with_failure(|failed| self.store_failure(failed));
        if let Some(index) = self.find_call(id) {
            self.answer_stored(index, answer);
        } else {
            self.early_answers.entry(id).or_insert(answer);
        }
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
        if call.state != State::Unanswered {
            return;
        }
        call.duration_ms = Short::new(match answer.stated_ms {
            Some(stated_ms) if answer.was_held_back => Some(stated_ms),
            stated_ms => call.ms_until(answer.at_ms).max(stated_ms),
        });
        call.context_bytes =
            Short::new(call.context_bytes.get().map(|bytes| bytes + answer.text_bytes));
        call.state = State::Succeeded;
        self.coverage.failures_lower_bound |= answer.is_guess;
        self.repeats.answer(index, answer.digest);
        if answer.is_found {
            self.found_in_results.insert(index);
        }
        if let Some(work_ms) = answer.work_ms
            && call.spent_on.is_none()
        {
            self.work_ms.insert(index, work_ms);
        }
        if !self.has_nested_copies {
            let scope = self.call_kinds[call.kind as usize].scope;
            self.dialogues.of(&self.scopes, scope).hear(answer.at_ms);
        }
        if let Some(failure) = answer.failure {
            self.fail(index, failure);
        }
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
                self.work_ms.remove(&index);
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

    /// Notes that part of an answered call's duration was a wait for approval, and so no work.
    pub fn deduct_wait(&mut self, index: CallIndex, waited_ms: u64) {
        if waited_ms > 0
            && let Some(duration_ms) = self.calls[index].duration_ms.get()
        {
            self.work_ms.insert(index, duration_ms.saturating_sub(waited_ms));
        }
    }

    /// Notes that a call's time went to a tool after all, rather than to a subagent or the user.
    pub fn spend_on_tool(&mut self, index: CallIndex) {
        self.calls[index].spent_on = None;
    }

    /// Notes that other calls are charged with all the work that was done during this one.
    pub fn charge_elsewhere(&mut self, index: CallIndex) {
        self.work_ms.insert(index, 0);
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
        self.calls[index].state = State::Superseded;
        self.calls[heir].context_bytes = self.calls[index].context_bytes;
    }

    /// Gives a call another tool, and no subtool.
    pub fn rename(&mut self, index: CallIndex, tool: &str) {
        let scope = self.call_kinds[self.calls[index].kind as usize].scope;
        let kind = CallKind { tool: self.labels.intern(tool), subtool: Label::NONE, scope };
        self.calls[index].kind = self.call_kinds.insert_full(kind).0 as u32;
    }

    /// Notes that a call was made directly inside `span`. The call is a copy if that span is a call
    /// of the same tool or, with `is_of_any_tool`, of any tool.
    pub fn nest_call(&mut self, call: CallIndex, span: Id, is_of_any_tool: bool) {
        self.parents.push(Parent { call, span, is_of_any_tool });
    }

    /// Notes the parent of any span, so that usage which is repeated up the tree counts once.
    pub fn nest_span(&mut self, span: Id, parent: Id) {
        self.span_parents.insert(span, parent);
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
        self.calls[index].state != State::Unanswered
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
        (turn != TurnIndex::NONE).then_some(turn)
    }
}

/// Turns, and what else happens in a dialogue. A turn may be noted many times under one id, and
/// the largest of each of its counts is kept.
impl Log {
    /// Notes a prompt of the current scope's session. A subagent's prompt comes from another model, and a
    /// stream has too few of them to number them.
    pub fn note_prompt(&mut self, prompt: Prompt) {
        if self.is_stream() || self.scopes.get(self.scoping.current).agent.is_some() {
            return;
        }
        let mut note = PackedNote::new(
            NoteKind::Prompt,
            self.scoping.current,
            [prompt.at_ms, None],
            self.place,
        );
        note.text = self.store_text(prompt.text.as_deref());
        self.prompts.push((prompt.id, self.counts()));
        self.notes.push(note);
    }

    /// Notes that the model has been given something to reply to, from which its time runs.
    pub fn prompt(&mut self, at_ms: Option<u64>) {
        self.dialogues.prompted_at_ms = at_ms;
    }

    /// Notes that the model has written. The time that this took goes to the turn that is noted
    /// next.
    pub fn speak(&mut self, at_ms: Option<u64>) {
        let prompted_at_ms = self.dialogues.prompted_at_ms.take();
        let dialogue = self.dialogue();
        dialogue.hear(prompted_at_ms);
        dialogue.speak(at_ms);
    }

    /// Notes a turn of the current dialogue, and returns its index.
    pub fn turn(&mut self, id: Id, at_ms: Option<u64>, usage: Usage) -> TurnIndex {
        let model_ms = self.dialogue().take_model_ms();
        let count = self.turns.entries.len();
        let index =
            self.add_turn(id, at_ms, usage, TurnKind::InDialogue { follows_compaction: false });
        if self.turns.entries.len() > count && std::mem::take(&mut self.dialogue().has_compacted) {
            self.turns[index].kind = TurnKind::InDialogue { follows_compaction: true };
        }
        // A turn that an earlier session of this file had is a fork's copy, which took no time.
        if self.visits.last().is_none_or(|visit| index.get() >= visit.turns.start as usize) {
            self.lengthen_turn(index, model_ms);
        }
        index
    }

    /// Notes a request that is no part of a dialogue that we can follow, such as an advisor's.
    pub fn aside(&mut self, id: Id, at_ms: Option<u64>, usage: Usage) -> TurnIndex {
        self.add_turn(id, at_ms, usage, TurnKind::Aside)
    }

    /// Likewise for a request that the session's running totals leave out.
    pub fn aside_beyond_totals(&mut self, id: Id, at_ms: Option<u64>, usage: Usage) {
        self.add_turn(id, at_ms, usage, TurnKind::BeyondTotals);
    }

    /// Notes what any number of requests used together.
    pub fn total(&mut self, id: Id, at_ms: Option<u64>, usage: Usage) {
        self.add_turn(id, at_ms, usage, TurnKind::Total);
    }

    /// Notes what the current session has used so far, its other turns included.
    pub fn running_total(&mut self, id: Id, at_ms: Option<u64>, usage: Usage) {
        self.has_running_totals = true;
        self.add_turn(id, at_ms, usage, TurnKind::RunningTotal);
    }

    /// Notes a request that failed. Unless a turn has its id already, it is no part of a dialogue.
    pub fn failed_turn(&mut self, id: Id, at_ms: Option<u64>, failed: Failed) {
        if self.wanted.turns {
            let turn = self.aside(id, at_ms, Usage::default());
            self.fail_turn(turn, failed);
        }
    }

    pub fn fail_turn(&mut self, turn: TurnIndex, failed: Failed) {
        self.failed_turns.add(turn, failed);
    }

    pub fn lengthen_turn(&mut self, turn: TurnIndex, more_ms: Option<u64>) {
        self.turns[turn].lengthen(more_ms);
    }

    pub fn put_in_turn(&mut self, call: CallIndex, turn: TurnIndex) {
        self.calls[call].turn = turn;
    }

    /// Notes that the current dialogue's context has been replaced by a summary of it.
    pub fn compact(&mut self) {
        let dialogue = self.dialogue();
        dialogue.has_compacted = true;
        dialogue.compactions = dialogue.compactions.wrapping_add(1);
    }

    /// Notes that the model was offered the tools of an MCP server.
    pub fn offer(&mut self, server: Box<str>, at_ms: Option<u64>) {
        self.offers.push(Offer { server, scope: self.scoping.current, at_ms });
    }

    pub fn has_turn(&self, id: Id) -> bool {
        self.turns.contains(id)
    }

    pub fn time_of_turn(&self, turn: TurnIndex) -> Option<u64> {
        self.turns[turn].at_ms.get()
    }

    fn add_turn(&mut self, id: Id, at_ms: Option<u64>, usage: Usage, kind: TurnKind) -> TurnIndex {
        let index =
            self.turns.insert(id, PackedTurn::new(at_ms, self.scoping.current, kind, self.place));
        let turn = &mut self.turns[index];
        turn.set_usage(turn.usage().zip(usage, u64::max));
        index
    }

    fn dialogue(&mut self) -> &mut Dialogue {
        self.dialogues.of(&self.scopes, self.scoping.current)
    }
}

/// Sessions and runs.
impl Log {
    /// Puts the calls and turns to come in this session. Unlike a scope, a session is noted whether
    /// or not it is wanted, because copies and totals depend on it.
    pub fn enter_session(&mut self, session: Id) {
        if self.visits.last().is_none_or(|last| last.session != session) {
            self.end_visit();
            let Counts { calls, turns, .. } = self.counts();
            let (calls, turns) = (calls as u32, turns as u32);
            self.visits.push(SessionVisit { session, calls: calls..calls, turns: turns..turns });
        }
    }

    pub(super) fn end_visit(&mut self) {
        let Counts { calls, turns, .. } = self.counts();
        if let Some(visit) = self.visits.last_mut() {
            visit.calls.end = calls as u32;
            visit.turns.end = turns as u32;
        }
    }

    /// Makes an empty log for the runs of this file that follow its first `ended_runs`.
    pub fn for_runs_after(&self, ended_runs: u64) -> Self {
        let (heading, wanted) = (self.heading.clone(), self.wanted.clone());
        let empty = Self::new(self.format, self.has_nested_copies, heading, wanted);
        Self { ended_runs, coverage: Coverage::default(), ..empty }
    }

    /// The number of the current run in its file, from 1.
    pub fn run_number(&self) -> u64 {
        self.ended_runs + 1
    }

    /// Begins a run, which is also a group.
    pub fn begin_run(&mut self) {
        self.begin_group();
        self.dialogues.begin_run(self.ended_runs);
    }

    /// Notes a hash of the current run so far, at a point where a run could also have ended. The last
    /// one must be that of the whole run.
    pub fn hash_run(&mut self, hash: u64) {
        self.beginnings.add(hash);
    }

    pub fn take_beginnings(&mut self) -> Beginnings {
        std::mem::take(&mut self.beginnings)
    }

    /// Makes the calls and turns of the current run count for nothing.
    pub fn forget_run(&mut self) {
        self.beginnings.forget_run();
        let Counts { calls, turns, .. } = self.scoping.group_start;
        for (_, call) in &mut self.calls.entries[calls..] {
            (call.state, call.started_at_ms) = (State::Superseded, Short::new(None));
        }
        for turn in self.turns.indexes().skip(turns) {
            self.turns[turn].set_usage(Usage::default());
            self.failed_turns.forget(turn);
        }
    }

    /// Ends the current run, which began at `place`.
    pub fn end_run(&mut self, end: &RunEnd, place: Place) {
        self.note_end(end, place);
        self.beginnings.end_run();
        self.ended_runs += 1;
    }

    /// Notes how the run of the current scope ended. Its calls and turns may yet come.
    pub fn note_end(&mut self, end: &RunEnd, place: Place) {
        let mut note = PackedNote::new(NoteKind::End, self.scoping.current, end.times_ms, place);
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

    fn store_text(&mut self, text: Option<&str>) -> u32 {
        let text = text.filter(|_| self.wanted.turns);
        text.map_or(PackedNote::NO_TEXT, |text| {
            self.messages.store_text(&text[..text.floor_char_boundary(limits::SCOPE_BYTES)])
        })
    }
}
