//! Events stored flat, so that one thread can parse them and another take them up.

use std::any::Any;
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128;

use super::{
    CacheMix, Event, Heading, Joined, Label, Labels, LoggedKey, Note, Offer, RunKey, ScopeId,
    Scopes, SpentOn, Status, StoppedBy, Turn, Unknown,
};
use crate::error::{Place, Result};

pub const MIN_REPEATS: u64 = 3;

/// Takes events in trace order.
pub type TakeEvents<'a> = &'a mut dyn FnMut(Events<'_>) -> Result<()>;

/// The part of a sink's work that needs nothing but the rows, and so is best done by the thread that
/// parsed them. Formats pass the result on without looking at it.
pub type Prepare = Arc<dyn Fn(&Batch, &[Row]) -> Prepared + Send + Sync>;
pub type Prepared = Box<dyn Any + Send>;

/// Consecutive events of one input.
pub struct Events<'a> {
    pub batch: &'a Batch,
    pub rows: &'a [Row],
    /// From the sink's [`Prepare`], if that has been called already.
    pub prepared: Option<Prepared>,
    /// Turns a row's `mark` into the place where its event starts. Few rows are ever asked about,
    /// so places are not worked out for the rest.
    pub locate: &'a mut dyn FnMut(u64) -> Place,
}

impl Events<'_> {
    /// Takes what was prepared, or else makes it now.
    pub fn take_prepared<T: Any>(&mut self, prepare: impl FnOnce(&Batch, &[Row]) -> T) -> T {
        match self.prepared.take() {
            Some(prepared) => *prepared.downcast().expect("the same sink has prepared it"),
            None => prepare(self.batch, self.rows),
        }
    }
}

#[derive(Default)]
pub struct Batch {
    pub heading: Heading,
    pub rows: Vec<Row>,
    /// Only a log has them, and its batches are passed on whole. They need not be these rows' turns.
    pub turns: Vec<Turn>,
    /// Likewise.
    pub offers: Vec<Offer>,
    /// Likewise. A log's notes come after all its calls and turns.
    pub notes: Vec<Note>,
    /// The names of tools and subtools.
    pub labels: Labels,
    /// The texts of what is no call.
    pub texts: Labels,
    pub scopes: Scopes,
    /// The command, path or the like of each row of a log, by its mark, where those are wanted. They may hold
    /// secrets, and are no part of an [`Event`].
    pub arguments: Labels,
    /// The marks of a log's rows that are among [`MIN_REPEATS`] or more alike, in order, each with a
    /// hash that only those share within the file.
    pub repeats: Vec<(u64, NonZeroU64)>,
    /// These belong to a log's rows, by their marks.
    pub links: Vec<Links>,
    /// So do these. The place of one of our own events takes work to find, so most have none here.
    pub places: Vec<Place>,
    /// Where steps are wanted, each has the two names by which a note can have it for its subject: its key, and
    /// the id of its call or its span.
    pub names: Vec<[u64; 2]>,
    pub joined: Option<Arc<Joined>>,
    /// The run of each of a log's scopes.
    pub runs: Vec<BatchRun>,
    /// The runs of which no later batch has anything, in the order in which they began.
    pub ended_runs: Vec<RunKey>,
    /// The keys of those calls and turns of a log that have ids.
    pub keys: Vec<LoggedKey>,
    extras: Vec<Extras<Range<usize>>>,
    /// What the ranges in `extras` point into.
    messages: String,
}

/// What the ledger knows of a whole run, of which a batch may have only some rows.
#[derive(Clone, Copy)]
pub struct BatchRun {
    pub key: RunKey,
    pub start_ms: Option<u64>,
    /// Whether it is an evaluation's, and so may have a task.
    pub is_attempt: bool,
}

/// What a log knows of a call that is no part of an [`Event`].
#[derive(Clone, Copy, Default)]
pub struct Links {
    /// Whether the [searches](super::Search) have found something.
    pub is_found_in_arguments: bool,
    pub is_found_in_result: bool,
    /// The number of the latest prompt, or 0 for none.
    pub prompt: u32,
    /// The key of the call's turn, which comes after the call.
    pub turn: Option<u64>,
    /// This is known where the call's carried tokens are, if turns are wanted.
    pub carried_mix: Option<CacheMix>,
}

/// The part of an event that most events have, in one cache line.
#[derive(Clone, Copy)]
pub struct Row {
    pub started_at_ms: u64,
    pub duration_ms: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Or [`Row::NO_SIZE`].
    pub context_bytes: u64,
    /// Means something only to [`Events::locate`].
    pub mark: u64,
    pub tool: Label,
    pub subtool: Label,
    pub scope: ScopeId,
    /// Set by [`Batch::push_with_extras`].
    pub extras: u32,
}

impl Row {
    /// The `extras` of a call that has none: a success, whose known time was all its own work.
    pub const PLAIN: u32 = u32::MAX;
    /// Above any valid number.
    pub const NO_SIZE: u64 = u64::MAX;

    #[inline(always)]
    pub fn context_bytes(&self) -> Option<u64> {
        (self.context_bytes != Self::NO_SIZE).then_some(self.context_bytes)
    }
}

/// The part of an event that most events lack.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Extras<Text> {
    pub status: Status,
    pub error: Option<Text>,
    pub spent_on: Option<SpentOn>,
    pub work_ms: Option<u64>,
    pub bounded_work_ms: u64,
    pub hook_ms: u64,
    pub approval_ms: u64,
    pub carried_tokens: Option<u64>,
    pub stopped_by: Option<StoppedBy>,
    pub unknown: Unknown,
}

impl<Text> Extras<Text> {
    #[inline(always)]
    pub fn with_error<New>(&self, error: Option<New>) -> Extras<New> {
        Extras {
            status: self.status,
            error,
            spent_on: self.spent_on,
            work_ms: self.work_ms,
            bounded_work_ms: self.bounded_work_ms,
            hook_ms: self.hook_ms,
            approval_ms: self.approval_ms,
            carried_tokens: self.carried_tokens,
            stopped_by: self.stopped_by,
            unknown: self.unknown,
        }
    }

    /// Returns the part of a call's duration that was the tool's own work.
    #[inline(always)]
    pub fn work_within(&self, duration_ms: u64) -> u64 {
        let unstated_ms = if self.spent_on.is_some() { 0 } else { duration_ms };
        self.work_ms.map_or(unstated_ms, |work_ms| work_ms.min(duration_ms))
    }

    /// Returns the part of that work which is no mere bound.
    pub fn sure_work_within(&self, duration_ms: u64) -> u64 {
        self.work_within(duration_ms).saturating_sub(self.bounded_work_ms)
    }
}

impl<'a> Event<'a> {
    #[inline]
    pub(crate) fn extras(&self) -> Extras<&'a str> {
        Extras {
            status: self.status,
            error: self.error,
            spent_on: self.spent_on,
            work_ms: self.work_ms,
            bounded_work_ms: self.bounded_work_ms,
            hook_ms: self.hook_ms,
            approval_ms: self.approval_ms,
            carried_tokens: self.carried_tokens,
            stopped_by: self.stopped_by,
            unknown: self.unknown,
        }
    }
}

impl Batch {
    pub fn new(heading: Heading) -> Self {
        Self { heading, ..Self::default() }
    }

    pub fn clear(&mut self) {
        self.clear_rows();
        self.labels.clear();
    }

    /// Keeps the labels, which the next rows are likely to share.
    pub fn clear_rows(&mut self) {
        self.rows.clear();
        self.turns.clear();
        self.extras.clear();
        self.messages.clear();
        self.scopes.clear();
    }

    /// `scope` stands for the event's own.
    pub fn push(&mut self, event: &Event<'_>, scope: ScopeId, mark: u64) {
        let row = Row {
            started_at_ms: event.started_at_ms,
            duration_ms: event.duration_ms,
            input_tokens: event.input_tokens,
            output_tokens: event.output_tokens,
            context_bytes: event.context_bytes.unwrap_or(Row::NO_SIZE),
            mark,
            tool: self.labels.intern(event.tool),
            subtool: self.labels.intern_some(event.subtool),
            scope,
            extras: Row::PLAIN,
        };
        self.push_with_extras(row, event.extras());
    }

    /// An unknown time is stored as 0, so that sums need not look at the extras.
    #[inline]
    pub fn push_with_extras(&mut self, mut row: Row, extras: Extras<&str>) {
        if extras != Extras::default() {
            row.extras = self.extras.len() as u32;
            row.started_at_ms *= u64::from(!extras.unknown.started_at_ms);
            row.duration_ms *= u64::from(!extras.unknown.duration_ms);
            let start = self.messages.len();
            self.messages.extend(extras.error);
            self.extras.push(extras.with_error(extras.error.map(|_| start..self.messages.len())));
        }
        self.rows.push(row);
    }

    #[inline]
    pub fn extras(&self, row: &Row) -> Extras<&str> {
        let Some(extras) = self.extras.get(row.extras as usize) else { return Extras::default() };
        extras.with_error(extras.error.clone().map(|range| &self.messages[range]))
    }

    /// When the call began, if that is known, and whether it failed.
    #[inline(always)]
    pub fn start_and_failure(&self, row: &Row) -> Option<(u64, bool)> {
        let Some(extras) = self.extras.get(row.extras as usize) else {
            return Some((row.started_at_ms, false));
        };
        (!extras.unknown.started_at_ms)
            .then_some((row.started_at_ms, extras.status == Status::Error))
    }

    #[inline]
    pub fn start_of(&self, row: &Row) -> Option<u64> {
        self.start_and_failure(row).map(|(at_ms, _)| at_ms)
    }

    #[inline]
    pub fn links(&self, row: &Row) -> Links {
        self.links.get(row.mark as usize).copied().unwrap_or_default()
    }

    pub fn argument(&self, row: &Row) -> Option<&str> {
        let index = usize::try_from(row.mark).ok().filter(|&index| index < self.arguments.len())?;
        Some(self.arguments.at(index)).filter(|text| !text.is_empty())
    }

    /// Returns a part of a scope by its key, if that was wanted and is known.
    pub fn part(&self, scope: ScopeId, key: &str) -> Option<&str> {
        self.heading.part(&self.scopes, scope, key)
    }

    /// Whether the batch is of a log whose runs are wanted.
    pub fn has_runs(&self) -> bool {
        self.heading.has_runs()
    }

    pub fn run_name(&self, scope: ScopeId) -> Option<&str> {
        self.heading.run_name(&self.scopes, scope)
    }

    /// A session of our own events is known by its name.
    pub fn run_key(&self, scope: ScopeId) -> RunKey {
        self.runs.get(scope.index()).map(|run| run.key).unwrap_or_else(|| {
            let hash = xxh3_128(self.run_name(scope).unwrap_or_default().as_bytes());
            [hash as u64, (hash >> 64) as u64]
        })
    }

    pub fn event(&self, row: &Row) -> Event<'_> {
        let extras = self.extras(row);
        Event {
            tool: &self.labels[row.tool],
            started_at_ms: row.started_at_ms,
            duration_ms: row.duration_ms,
            status: extras.status,
            error: extras.error,
            input_tokens: row.input_tokens,
            output_tokens: row.output_tokens,
            subtool: self.labels.get(row.subtool),
            context_bytes: row.context_bytes(),
            spent_on: extras.spent_on,
            work_ms: extras.work_ms,
            bounded_work_ms: extras.bounded_work_ms,
            hook_ms: extras.hook_ms,
            approval_ms: extras.approval_ms,
            carried_tokens: extras.carried_tokens,
            stopped_by: extras.stopped_by,
            unknown: extras.unknown,
            scope: self.scopes.get(row.scope),
        }
    }
}
