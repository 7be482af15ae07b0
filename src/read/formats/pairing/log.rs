//! The calls and model turns of one file, or of one part of a long one. A result or a turn's usage can
//! come at any distance from its call, so nothing leaves a log before it ends.
//!
//! A call or a turn belongs to the session and the scope that were entered last, so a reader enters
//! those first. Everything else about a call may be said at any later time, through its index.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};

use super::conversation::Conversation;
use super::dialogues::Dialogues;
use super::facts::Answer;
use super::id::{ById, Id};
use super::index::{CallIndex, TurnIndex};
use super::messages::{Messages, StoredFailure};
use super::packed::{CallKind, PackedCall, PackedNote, PackedTurn};
use super::quote::Quote;
use super::repeats::Repeats;
use super::scoping::{Counts, Scoping};
use super::waits::Waits;
use crate::error::Place;
use crate::read::formats::{Beside, Settings};
use crate::read::ledger::Alias;
use crate::read::ledger::rows::{
    CALLS, Likeness, Link, NOTES, NoteKind, Reply, RunningTotal, TURNS, Tie,
};
use crate::read::ledger::{
    File, Identity, Medium, Replay, RunKind, TextAt, TextStore, TextWriter, add_field_names,
};
use crate::table::{
    Coverage, Disagreements, Format, Labels, Scopes, Service, Stated, Usage, Wanted,
};

/// What all logs of one file have in common.
pub(super) struct Origin {
    pub file: File,
    /// The format of the transcripts that share ids with this one.
    pub family: Format,
    /// Ids mean nothing across agents, so each key is made from its id and one of these.
    pub tables: [Id; 3],
    pub kind: RunKind,
    pub may_ask_approval: bool,
    pub beside: Beside,
    pub texts: Arc<TextStore>,
}

pub struct Log {
    pub(super) origin: Arc<Origin>,
    pub(super) medium: Medium,
    pub(super) coverage: Coverage,
    pub(super) wanted: Wanted,
    /// The calls, in the order in which they were made.
    pub(super) calls: ById<PackedCall, CallIndex>,
    /// How many of them have had no result yet.
    pub(super) open_calls: usize,
    pub(super) turns: ById<PackedTurn, TurnIndex>,
    pub(super) failed_turns: HashMap<TurnIndex, TextAt>,
    pub(super) cache_miss_reasons: HashMap<TurnIndex, TextAt>,
    /// What is known of each running total beside its usage, which its turn has.
    pub(super) running_totals: HashMap<TurnIndex, RunningTotal>,
    pub(super) disagreements: Disagreements,
    /// What its runs have used, and what its file states of all runs. Each log of a file has a part of both.
    pub(super) evaluation: [Usage; 2],
    /// Both lists may end early. A call without a likeness here has that of its id.
    pub(super) call_likenesses: Vec<Option<Likeness>>,
    pub(super) turn_likenesses: Vec<Likeness>,
    /// The place of the record that is being applied.
    pub(super) place: Place,
    pub(super) call_kinds: IndexSet<CallKind, RandomState>,
    pub(super) labels: Labels,
    pub(super) scopes: Scopes,
    pub(super) dialogues: Dialogues,
    pub(super) messages: Messages,
    /// The argument to show for each call. The list stays empty unless arguments are wanted.
    pub(super) arguments: Vec<TextAt>,
    /// The arguments and results of the current attempt, until it is known whether that is to be shown.
    pub(super) waiting_quotes: Vec<(NoteKind, CallIndex, Quote)>,
    pub(super) repeats: Repeats,
    pub(super) failures: HashMap<CallIndex, StoredFailure>,
    /// The calls in which the searches have found something.
    pub(super) found_in_arguments: HashSet<CallIndex>,
    pub(super) found_in_results: HashSet<CallIndex>,
    pub(super) waits: Waits,
    pub(super) may_ask_approval: bool,
    /// Input and output tokens that are a call's own, rather than a share of a turn's.
    pub(super) own_tokens: HashMap<CallIndex, [u64; 2]>,
    pub(super) ties: HashMap<CallIndex, (Tie, Id)>,
    /// The scripts whose calls do not name them.
    pub(super) scripts: HashSet<CallIndex>,
    /// The parent of every span, each with its run. The list stays empty unless turns are wanted.
    pub(super) links: Vec<(u64, Link)>,
    pub(super) aliases: Vec<(u64, Alias)>,
    /// The session that each trace has named first.
    pub(super) sessions_of_traces: IndexMap<u64, String, RandomState>,
    /// Whether all turns so far were those of subagents, if a reader has told of any.
    pub(super) is_of_subagents: Option<bool>,
    /// Whether different calls had one id, in which case `calls` may hold copies of its own.
    pub(super) has_reused_ids: bool,
    /// Results that were written before their calls, if those ever come, each with its run.
    pub(super) early_answers: IndexMap<Id, (u64, Place, Answer<StoredFailure>), RandomState>,
    /// The tasks that some of those results have left running.
    pub(super) early_tasks: HashMap<Id, Id>,
    /// What else is said of calls that are in another log, each with its run.
    pub(super) other_replies: Vec<(u64, Reply)>,
    pub(super) ends: Ends,
    pub(super) scoping: Scoping,
    pub(super) notes: Vec<PackedNote>,
    /// Each session or trace that was entered, with what the log held before. A file may come back to
    /// one many times.
    pub(super) visits: Vec<(u64, Counts)>,
    pub(super) visited: HashSet<u64>,
    pub(super) attempts: Vec<Attempt>,
    /// How many attempts of the file have ended, in this log and in those before it.
    pub(super) ended_attempts: u64,
    pub(super) unwanted_fields: BTreeSet<String>,
}

/// What is known of the two ends of a log, for its [`Seam`](crate::read::ledger::Seam).
#[derive(Default)]
pub(super) struct Ends {
    pub has_header: bool,
    pub previous: Option<Id>,
    pub last: Option<Id>,
    pub replay: Option<Replay>,
    pub service_byte: Option<u64>,
    pub service: Option<Service>,
}

pub(super) struct Attempt {
    /// What the log held before the attempt, and after it.
    pub rows: [Counts; 2],
    pub known_as: KnownAs,
}

pub(super) enum KnownAs {
    /// The run is 0 unless the attempt is part of a trial.
    Whole {
        run: u64,
        identity: Identity,
    },
    Conversation(Conversation),
}

impl Log {
    /// Makes the first log of a file.
    pub fn new(
        settings: &Settings,
        format: Format,
        family: Format,
        kind: RunKind,
        may_ask_approval: bool,
    ) -> Self {
        let (file, beside, texts) =
            (settings.ledger_file(format), settings.beside.clone(), settings.texts.clone());
        let tables = [CALLS, TURNS, NOTES].map(|table| Id::of(family.name()).and([table as u8]));
        let origin = Origin { file, family, tables, kind, may_ask_approval, beside, texts };
        Self {
            coverage: Coverage::of_file(format, 0),
            ..Self::empty(origin.into(), settings.wanted.clone())
        }
    }

    /// Makes an empty log for what follows this one in its file, after `ended_attempts` attempts in all.
    pub fn next(&self, ended_attempts: u64) -> Self {
        let mut next = Self::empty(self.origin.clone(), self.wanted.clone());
        next.scoping.of_group = self.scoping.of_group.clone();
        let medium = if self.medium.is_stream() { self.medium } else { Medium::Transcript };
        Self { medium, ended_attempts, ..next }
    }

    fn empty(origin: Arc<Origin>, wanted: Wanted) -> Self {
        Self {
            messages: Messages::new(TextWriter::new(origin.texts.clone())),
            may_ask_approval: origin.may_ask_approval,
            origin,
            medium: Medium::Transcript,
            coverage: Coverage::default(),
            wanted,
            calls: ById::default(),
            open_calls: 0,
            turns: ById::default(),
            failed_turns: HashMap::default(),
            cache_miss_reasons: HashMap::default(),
            running_totals: HashMap::default(),
            disagreements: Disagreements::default(),
            evaluation: Default::default(),
            call_likenesses: Vec::new(),
            turn_likenesses: Vec::new(),
            place: Place::START,
            call_kinds: IndexSet::default(),
            labels: Labels::default(),
            scopes: Scopes::default(),
            dialogues: Dialogues::default(),
            arguments: Vec::new(),
            waiting_quotes: Vec::new(),
            repeats: Repeats::default(),
            failures: HashMap::default(),
            found_in_arguments: HashSet::default(),
            found_in_results: HashSet::default(),
            waits: Waits::default(),
            own_tokens: HashMap::default(),
            ties: HashMap::default(),
            scripts: HashSet::default(),
            links: Vec::new(),
            aliases: Vec::new(),
            sessions_of_traces: IndexMap::default(),
            is_of_subagents: None,
            has_reused_ids: false,
            early_answers: IndexMap::default(),
            early_tasks: HashMap::default(),
            other_replies: Vec::new(),
            ends: Ends::default(),
            scoping: Scoping::default(),
            notes: Vec::new(),
            visits: Vec::new(),
            visited: HashSet::default(),
            attempts: Vec::new(),
            ended_attempts: 0,
            unwanted_fields: BTreeSet::new(),
        }
    }

    /// A log counts as a transcript until it is marked as something else.
    pub fn mark_as(&mut self, medium: Medium) {
        self.medium = self.medium.max(medium);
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

    /// Notes fields of the user's own that an archive will not keep. Each is on a line of its own.
    pub fn note_unwanted_fields(&mut self, names: &str) {
        add_field_names(&mut self.unwanted_fields, names.lines());
    }

    /// Holds a count that the reader has added up against the one that the log states.
    pub fn compare_total(&mut self, of: Stated, [ours, stated]: [u64; 2]) {
        if self.wanted.turns {
            self.disagreements.compare(of, [ours, stated], 0, &self.origin.file.name);
        }
    }

    /// Adds to what the file's runs have used together, and to what it states that they have.
    pub fn add_to_evaluation(&mut self, used_and_stated: [Usage; 2]) {
        for (own, more) in self.evaluation.iter_mut().zip(used_and_stated) {
            *own = own.zip(more, u64::saturating_add);
        }
    }

    pub fn wanted(&self) -> &Wanted {
        &self.wanted
    }

    pub fn file(&self) -> &str {
        &self.origin.file.name
    }

    pub fn has_open_calls(&self) -> bool {
        self.open_calls > 0
    }

    pub(super) fn is_of_spans(&self) -> bool {
        self.origin.kind == RunKind::Trace
    }

    pub(super) fn counts(&self) -> Counts {
        Counts {
            calls: self.calls.entries.len(),
            turns: self.turns.entries.len(),
            notes: self.notes.len(),
        }
    }
}
