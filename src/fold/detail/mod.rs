//! The part of the fold that only reports and snapshots need.
//!
//! No sum here can overflow: each is part of a total that the fold has already checked.

mod causes;
mod histogram;
mod profile;
mod rows;
mod timeline;
mod top;

use std::sync::Arc;

use causes::Causes;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
pub use profile::Profile;
pub use rows::{Call, Cause, Position, Source, Streak};
pub use timeline::{MAX_BUCKETS, Timeline};
use top::Top;

use super::Tally;
use crate::cause::{CauseKind, Reason};
use crate::error::Place;
use crate::model::{Event, Events, Rate, Row, Status};

/// Subtools past the first this many count towards their tool only.
const MAX_SUBTOOLS: usize = 100_000;
const MIN_STREAK: u64 = 3;

pub struct Detail {
    /// By the tool's slot.
    pub tools: Vec<Profile>,
    /// By the tool's slot and the label.
    pub subtools: IndexMap<(usize, Box<str>), (Tally, Profile), RandomState>,
    pub causes: Causes,
    pub timeline: Timeline,
    pub slowest: Top<Call>,
    pub largest: Top<Call>,
    pub streaks: Top<Streak>,
    pub sources: Top<Source>,
    /// Some event had a hint, so the trace came from an agent's log.
    pub has_hints: bool,
    /// A filter hides some outcomes, so failures that look consecutive may not have been.
    pub ignores_streaks: bool,
    file: Option<OpenFile>,
    file_count: u64,
}

struct OpenFile {
    name: Arc<str>,
    /// The trace's totals when the file began.
    before: Tally,
    /// The profiles that have begun a streak, each once.
    streaking: indexmap::IndexSet<Owner, RandomState>,
}

/// Whose streak a call belongs to: an index into `tools` or `subtools`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    Tool(usize),
    Subtool(usize),
}

impl Detail {
    pub fn new() -> Self {
        Self {
            tools: Vec::new(),
            subtools: IndexMap::default(),
            causes: Causes::default(),
            timeline: Timeline::default(),
            slowest: Top::by(|call| call.duration_ms.into()),
            largest: Top::by(|call| call.context_bytes.unwrap_or(0).into()),
            streaks: Top::by(|streak| {
                u128::from(streak.errors) << 64 | u128::from(streak.total_duration_ms)
            }),
            sources: Top::by(|source| {
                u128::from(source.errors) << 64 | u128::from(source.total_duration_ms)
            }),
            has_hints: false,
            ignores_streaks: false,
            file: None,
            file_count: 0,
        }
    }

    pub fn begin_file(&mut self, name: &str, total: &Tally) {
        self.end_file(total);
        self.file =
            Some(OpenFile { name: name.into(), before: *total, streaking: Default::default() });
        self.file_count += 1;
    }

    pub fn end_file(&mut self, total: &Tally) {
        let Some(OpenFile { name, before, streaking }) = self.file.take() else { return };
        streaking.into_iter().for_each(|owner| self.end_streak(owner));
        let (calls, errors) = (total.calls - before.calls, total.errors - before.errors);
        if calls > 0 && !name.is_empty() {
            let total_duration_ms = total.total_duration_ms - before.total_duration_ms;
            let error_rate = Rate::new(errors, calls);
            self.sources.record(Source {
                file: name,
                calls,
                errors,
                error_rate,
                total_duration_ms,
            });
        }
    }

    /// Events that a program records count as one file, without a name.
    pub fn ensure_file(&mut self, total: &Tally) {
        if self.file.is_none() {
            self.begin_file("", total);
        }
    }

    /// Makes room for the tools up to `slot`.
    pub fn add_tool(&mut self, slot: usize) {
        if slot >= self.tools.len() {
            self.tools.resize_with(slot + 1, Profile::default);
        }
    }

    #[inline(always)]
    pub fn record(&mut self, slot: usize, row: &Row, events: &mut Events<'_>) {
        let profile = &mut self.tools[slot];
        if row.extras == Row::PLAIN
            && profile.streak.is_none()
            && !self.slowest.admits(row.duration_ms.into())
        {
            profile.record(row.duration_ms, None, 0);
            self.timeline.record(row.started_at_ms, [1, 0]);
        } else {
            self.record_event(slot, row, events);
        }
    }

    #[inline(never)]
    fn record_event(&mut self, slot: usize, row: &Row, events: &mut Events<'_>) {
        let event = events.batch.event(row);
        let Event { duration_ms, spent_on, context_bytes, .. } = event;
        let failed = event.status == Status::Error;
        self.has_hints |= event.subtool.is_some() || spent_on.is_some() || context_bytes.is_some();
        self.timeline.record(event.started_at_ms, [1, failed.into()]);
        self.tools[slot].record(duration_ms, spent_on, context_bytes.unwrap_or(0));
        let mut owner = Owner::Tool(slot);
        if let Some(index) = event.subtool.and_then(|label| self.subtool(slot, label)) {
            let (tally, profile) = &mut self.subtools[index];
            tally.merge(&Tally { errors: failed.into(), ..Tally::of(row) });
            profile.record(duration_ms, spent_on, context_bytes.unwrap_or(0));
            owner = Owner::Subtool(index);
        }

        let file = self.file.as_ref().map(|file| file.name.clone()).filter(|name| !name.is_empty());
        let mut position = || {
            let Place { line, byte } = (events.locate)(row.mark);
            file.clone().map(|file| Position { file, line, byte })
        };
        if self.slowest.admits(duration_ms.into()) {
            self.slowest.record(Call::new(&event, position()));
        }
        if context_bytes.is_some_and(|bytes| self.largest.admits(bytes.into())) {
            self.largest.record(Call::new(&event, position()));
        }
        if !failed {
            return self.end_streak(owner);
        }
        let reason = Reason::of(event.tool, event.error);
        let file_number = file.is_some().then_some(self.file_count);
        self.causes.record(&reason, event.error, duration_ms, file_number, &mut position);
        // A refused or cancelled call was not an attempt: it neither ends a streak nor adds to it.
        if reason.kind == CauseKind::Failure && !self.ignores_streaks {
            self.extend_streak(owner, &event, reason.pattern, position);
        }
    }

    pub fn merge(&mut self, other: Self, slots: &[usize]) {
        for (profile, &slot) in other.tools.iter().zip(slots) {
            self.add_tool(slot);
            self.tools[slot].merge(profile);
        }
        for ((slot, label), (tally, profile)) in &other.subtools {
            if let Some(index) = self.subtool(slots[*slot], label) {
                self.subtools[index].0.merge(tally);
                self.subtools[index].1.merge(profile);
            }
        }
        self.causes.merge(other.causes);
        self.timeline.merge(&other.timeline);
        self.slowest.merge(other.slowest);
        self.largest.merge(other.largest);
        self.streaks.merge(other.streaks);
        self.sources.merge(other.sources);
        self.has_hints |= other.has_hints;
    }

    fn subtool(&mut self, slot: usize, label: &str) -> Option<usize> {
        let has_room = self.subtools.len() < MAX_SUBTOOLS;
        match self.subtools.entry((slot, label.into())) {
            indexmap::map::Entry::Vacant(_) if !has_room => None,
            entry => Some(entry.index()).inspect(|_| _ = entry.or_default()),
        }
    }

    fn streak_of(&mut self, owner: Owner) -> &mut Option<Box<Streak>> {
        match owner {
            Owner::Tool(slot) => &mut self.tools[slot].streak,
            Owner::Subtool(index) => &mut self.subtools[index].1.streak,
        }
    }

    fn extend_streak(
        &mut self,
        owner: Owner,
        event: &Event<'_>,
        cause: String,
        position: impl FnOnce() -> Option<Position>,
    ) {
        if let Some(file) = &mut self.file {
            file.streaking.insert(owner);
        }
        let subtool = event.subtool.filter(|_| matches!(owner, Owner::Subtool(_)));
        let streak = self.streak_of(owner).get_or_insert_with(|| {
            Box::new(Streak {
                tool: event.tool.to_owned(),
                subtool: subtool.map(str::to_owned),
                errors: 0,
                total_duration_ms: 0,
                input_tokens: 0,
                output_tokens: 0,
                cause,
                position: position(),
            })
        });
        streak.errors += 1;
        streak.total_duration_ms += event.duration_ms;
        streak.input_tokens += event.input_tokens;
        streak.output_tokens += event.output_tokens;
    }

    fn end_streak(&mut self, owner: Owner) {
        if let Some(streak) =
            self.streak_of(owner).take().filter(|streak| streak.errors >= MIN_STREAK)
        {
            self.streaks.record(*streak);
        }
    }
}
