//! The calls and model turns of one file. A result or a turn's usage can come at any distance from
//! its call, so nothing is an event before the file ends.
//!
//! A call or a turn belongs to the session and the scope that were entered last, so a reader enters
//! those first. Everything else about a call may be said at any later time, through its index.

use std::ops::Range;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use smol_str::SmolStr;

use super::dialogues::Dialogues;
use super::facts::Answer;
use super::failed_turns::FailedTurns;
use super::id::{ById, Id};
use super::index::{CallIndex, TurnIndex};
use super::messages::{Messages, StoredFailure};
use super::overlaps::Beginnings;
use super::packed::{CallKind, PackedCall, PackedNote, PackedTurn, Short, State};
use super::repeats::Repeats;
use super::scoping::{Counts, Scoping};
use super::spool::Spool;
use super::waits::Waits;
use crate::error::{Place, Result};
use crate::formats::{Beside, Coverage, Format};
use crate::limits;
use crate::model::{
    Heading, Labels, NoteKind, Offer, RunEnd, ScopeId, Scopes, SpentOn, Usage, Wanted,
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
    pub(super) cache_miss_reasons: HashMap<TurnIndex, SmolStr>,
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
    pub(super) waits: Waits,
    /// Whether the log is a coding agent's, whose calls may wait for something else than their tool.
    pub(super) is_of_agent: bool,
    pub(super) may_ask_approval: bool,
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
    pub(super) early_answers: HashMap<Id, Answer<StoredFailure>>,
    pub(super) scoping: Scoping,
    pub(super) notes: Vec<PackedNote>,
    /// What the log held before its provisional rows.
    pub(super) before_provisional: Option<Counts>,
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
            cache_miss_reasons: HashMap::default(),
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
            waits: Waits::default(),
            is_of_agent: false,
            may_ask_approval: false,
            own_tokens: HashMap::default(),
            parents: Vec::new(),
            span_parents: ById::default(),
            has_reused_ids: false,
            has_running_totals: false,
            has_delegated: false,
            early_answers: HashMap::default(),
            scoping: Scoping::default(),
            notes: Vec::new(),
            before_provisional: None,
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

    /// Says that the calls and turns to come are made only because the file has ended, and that more
    /// records could give them other ids.
    pub fn mark_rest_as_provisional(&mut self) {
        self.before_provisional = Some(self.counts());
    }

    /// Says that the log is a coding agent's.
    pub fn mark_as_agent(&mut self) {
        self.is_of_agent = true;
    }

    /// Whether the log should wait until the later files have been read, as long as that is affordable.
    pub fn needs_later_files(&self) -> bool {
        self.medium != Medium::Transcript || self.wanted.split_at_ms.is_some()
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

    pub(super) fn store_text(&mut self, text: Option<&str>) -> u32 {
        let text = text.filter(|_| self.wanted.turns);
        text.map_or(PackedNote::NO_TEXT, |text| {
            self.messages.store_text(&text[..text.floor_char_boundary(limits::SCOPE_BYTES)])
        })
    }
}
