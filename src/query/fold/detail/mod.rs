//! The part of the fold that only reports and snapshots need.
//!
//! No sum here can overflow: each is part of a total that the fold has already checked.

mod backlog;
mod cache_breaks;
mod causes;
mod exhibit;
mod exhibits;
mod grouping;
mod groups;
mod histogram;
mod hooks;
mod models;
mod partial;
mod position;
mod profile;
mod repeats;
mod rows;
mod runs;
mod story;
mod streaks;
mod timeline;
mod top;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use backlog::Accepted;
pub use cache_breaks::CacheBreaks;
use causes::Causes;
pub use causes::{OWNER_OF_RUNS, OWNER_OF_TURNS};
pub use exhibit::Exhibit;
use exhibits::Exhibits;
pub use exhibits::Topic;
use foldhash::HashMap;
use foldhash::fast::RandomState;
pub use grouping::Grouping;
pub use groups::{Group, Groups};
pub use histogram::Histogram;
pub use hooks::HookTime;
use hooks::Hooks;
use indexmap::{Equivalent, IndexMap};
pub use models::{Models, TurnTally};
use partial::{Floors, Part};
pub use partial::{Partial, Recipe};
pub use position::Position;
pub use profile::{Profile, Sums};
use repeats::Repeats;
pub use rows::{Call, Cause, Repeat, Source, Streak};
pub use runs::{
    Attempts, CostlyRun, Moments, OpenRuns, Outcomes, Particular, Particulars, Piece, Pieces,
    RunMetric, RunMoments, RunSum, RunText, Runs, TaskSum, Tasks,
};
pub use story::Prompt;
use story::Story;
use streaks::{Owner, Streaks};
pub use timeline::{MAX_BUCKETS, Timeline};
pub use top::{Top, keep_highest};

use super::Tally;
use crate::error::{Place, Result};
use crate::table::prices::{Pricer, Prices};
use crate::table::{Batch, Context, Events, Key, Label, Rate, cause};

/// Subtools past the first this many count towards their tool only, and make no streaks.
const MAX_SUBTOOLS: usize = 100_000;
/// Of the servers on offer, this many are kept: the first by name.
const MAX_SERVERS: usize = 1000;

pub struct Detail {
    /// By the tool's slot. This and `subtools` lack what the backlog holds, until it is collected.
    pub tools: Vec<Profile>,
    /// By the tool's slot and the label.
    pub subtools: IndexMap<(usize, Box<str>), (Tally, Profile), RandomState>,
    /// The index of a subtool, by the key that a partial has for it.
    subtool_of_key: HashMap<u128, u32>,
    /// A snapshot was merged whose table was full, so it may have dropped calls of our subtools.
    pub lacks_subtool_calls: bool,
    pub causes: Causes,
    pub turn_causes: Causes,
    pub models: Models,
    pub cache_breaks: CacheBreaks,
    pub hooks: Hooks,
    pub exhibits: Exhibits,
    /// Some runs, prompts and calls were priced by another table than the recipe's, or by none.
    pub lacks_dollars: bool,
    pub context: Context,
    /// This and `run_causes` lack the open runs, until those are closed.
    pub runs: Runs,
    pub run_causes: Causes,
    open_runs: OpenRuns,
    pub story: Story,
    pub offered_servers: BTreeSet<Box<str>>,
    /// A snapshot of logs was merged that is older than `models`.
    pub lacks_turns: bool,
    /// A snapshot of logs was merged that is older than failed turns and the outcomes of runs.
    pub lacks_outcomes: bool,
    /// Those of the recipe or, if that asks for none, those that all merged snapshots have.
    pub groups: Option<Groups>,
    pub has_dropped_groups: bool,
    pub timeline: Timeline,
    pub slowest: Top<Call>,
    pub largest: Top<Call>,
    pub streaks: Streaks,
    pub repeats: Repeats,
    pub sources: Top<Source>,
    /// Some event had a hint, so the trace came from an agent's log.
    pub has_hints: bool,
    pub recipe: Recipe,
    /// The name of the file being read, and the trace's totals when it began.
    file: Option<(Arc<str>, Tally)>,
    file_count: u64,
}

/// Looks a subtool up without allocating its key.
#[derive(Hash)]
struct SubtoolKey<'a>(usize, &'a str);

impl Equivalent<(usize, Box<str>)> for SubtoolKey<'_> {
    fn equivalent(&self, (slot, label): &(usize, Box<str>)) -> bool {
        (self.0, self.1) == (*slot, &**label)
    }
}

impl Detail {
    pub fn new() -> Self {
        Self {
            tools: Vec::new(),
            subtools: IndexMap::default(),
            subtool_of_key: HashMap::default(),
            lacks_subtool_calls: false,
            causes: Causes::default(),
            turn_causes: Causes::default(),
            lacks_outcomes: false,
            models: Models::default(),
            cache_breaks: CacheBreaks::default(),
            hooks: Hooks::default(),
            exhibits: Exhibits::default(),
            lacks_dollars: false,
            context: Context::default(),
            offered_servers: BTreeSet::new(),
            runs: Runs::default(),
            run_causes: Causes::default(),
            open_runs: OpenRuns::default(),
            story: Story::default(),
            lacks_turns: false,
            groups: None,
            has_dropped_groups: false,
            timeline: Timeline::default(),
            slowest: Top::by(|call| call.duration_ms.into()),
            largest: Top::by(|call| call.context_bytes.unwrap_or(0).into()),
            streaks: Streaks::new(),
            repeats: Repeats::new(),
            sources: Top::by(|source| {
                u128::from(source.errors) << 64 | u128::from(source.total_duration_ms)
            }),
            has_hints: false,
            recipe: Recipe::default(),
            file: None,
            file_count: 0,
        }
    }

    pub fn fork(&self) -> Self {
        // Floors of its own, since what it finds says nothing about the files before it.
        let Floors { duration_ms, context_bytes, bucket_width_ms, .. } = &*self.recipe.floors;
        let [duration_ms, context_bytes, bucket_width_ms] =
            [duration_ms, context_bytes, bucket_width_ms].map(|floor| floor.load(Relaxed).into());
        let floors =
            Arc::new(Floors { duration_ms, context_bytes, bucket_width_ms, ..Floors::default() });
        let groups = self.recipe.by.clone().map(Groups::new);
        Self {
            recipe: Recipe { floors, backlog: Arc::default(), ..self.recipe.clone() },
            groups,
            ..Self::new()
        }
    }

    /// How many rows it has in the tables that have a cap.
    pub fn capped_rows(&self) -> usize {
        self.subtools.len()
            + self.causes.len()
            + self.turn_causes.len()
            + self.run_causes.len()
            + self.open_runs.len()
            + self.groups.as_ref().map_or(0, Groups::len)
    }

    /// A fork cannot know that a subtool will be past the cap, and so have no streaks.
    pub fn has_room_for(&self, fork: &Self) -> bool {
        fork.subtools.is_empty() || self.subtools.len() + fork.subtools.len() <= MAX_SUBTOOLS
    }

    pub fn begin_file(&mut self, name: &str, total: &Tally) {
        self.end_file(total);
        self.file = Some((name.into(), *total));
        self.file_count += 1;
    }

    pub fn end_file(&mut self, total: &Tally) {
        let Some((file, before)) = self.file.take() else { return };
        self.streaks.end_file();
        self.repeats.end_file();
        let (calls, errors) = (total.calls - before.calls, total.errors - before.errors);
        if calls > 0 && !file.is_empty() {
            let total_duration_ms = total.total_duration_ms - before.total_duration_ms;
            let error_rate = Rate::new(errors, calls);
            self.sources.record(Source { file, calls, errors, error_rate, total_duration_ms });
        }
    }

    /// Events that a program records count as one file, without a name.
    pub fn ensure_file(&mut self, total: &Tally) {
        if self.file.is_none() {
            self.begin_file("", total);
        }
    }

    /// `slots` has the slot of each of the partial's tools.
    pub fn merge_partial(&mut self, mut partial: Partial, slots: &[usize], events: Events<'_>) {
        let Events { batch, rows, locate, .. } = events;
        self.make_room_for(slots);
        let owners = self.merge_parts(&mut partial, slots, batch);
        self.timeline.merge(&partial.timeline);
        self.models.merge(&partial.models);
        self.cache_breaks.merge(&partial.cache_breaks);
        self.hooks.merge(&partial.hooks);
        self.context.merge(partial.context);
        self.offer(partial.offered_servers);
        match (&mut self.groups, &partial.groups) {
            (Some(groups), Some(partial)) => groups.merge_partial(partial),
            (groups, _) => self.has_dropped_groups |= groups.take().is_some(),
        }
        self.has_hints |= partial.has_hints;

        for turn in &partial.failed_turns {
            let message = turn.error.map_or("", |error| &batch.texts[error]);
            self.turn_causes.record_other(OWNER_OF_TURNS, message, Exhibit::of_turn(batch, turn));
        }

        let file = self.file.as_ref().map(|(name, _)| name).filter(|name| !name.is_empty());
        let event = |row: usize| batch.event(&rows[row]);
        let argument = |row: usize| batch.arguments.of(&rows[row]);
        let mut position = |row: usize| {
            let Place { line, byte } = locate(rows[row].mark);
            file.map(|file| Position { file: file.clone(), line, byte })
        };
        for row in partial.slowest {
            if self.slowest.admits(rows[row].duration_ms.into()) {
                self.slowest.record(Call::new(&event(row), argument(row), position(row)));
            }
        }
        for row in partial.largest {
            if self.largest.admits(rows[row].context_bytes.into()) {
                self.largest.record(Call::new(&event(row), argument(row), position(row)));
            }
        }
        let mut pricer = Pricer::new(&self.recipe.prices, batch);
        self.repeats.record(batch, rows, &mut pricer, &mut position);
        self.exhibits.record_candidates(partial.exhibits, batch, rows, &mut pricer, &mut position);
        let pattern = |cause: usize| &partial.patterns[partial.causes[cause].pattern.clone()];
        for (index, count) in partial.causes.iter().enumerate() {
            let cause = self.causes.record(count, file.map(|_| self.file_count), || {
                let first = event(count.first_row);
                Cause {
                    example: first.error.map(|message| cause::example(message).into_owned()),
                    excerpt: first.error.and_then(cause::excerpt),
                    position: position(count.first_row),
                    ..Cause::new(count.id, count.kind, first.tool, pattern(index))
                }
            });
            for row in count.rows() {
                if !cause.has_room_for_exhibit() {
                    break;
                } else if cause.takes_exhibit(Exhibit::run_of(batch, &rows[row])) {
                    cause.exhibits.push(Exhibit::of_call(batch, &rows[row], position(row)));
                }
            }
        }
        self.streaks.record(&partial.steps, rows.len(), &owners, |row, cause| {
            Streak::new(&event(row), pattern(cause), position(row))
        });
        // A run that closes counts towards its causes, so those must have their rows by now.
        for piece in partial.runs {
            self.open_runs.add(piece);
        }
        for key in &batch.ended_runs {
            if let Some(run) = self.open_runs.end(key) {
                self.record_run(&run);
            }
        }
        self.continue_story(partial.story);
        self.raise_floors();
    }

    fn continue_story(&mut self, later: Story) {
        if self.runs.count.saturating_add(self.open_runs.kept()) > 1 {
            self.story = Story::default();
            self.recipe.floors.has_several_runs.store(true, Relaxed);
        } else {
            self.story.merge(later);
        }
    }

    pub fn has_runs(&self) -> bool {
        self.runs.count > 0 || self.open_runs.kept() > 0
    }

    /// Counts the sessions of our own events, once no more of them can come.
    pub fn close_runs(&mut self) {
        for run in std::mem::take(&mut self.open_runs).close() {
            self.record_run(&run);
        }
    }

    /// Returns the keys of the grouping that nothing has a value for.
    pub fn absent_keys(&self) -> Vec<&Key> {
        self.groups.as_ref().map(|groups| groups.absent_keys(&self.open_runs)).unwrap_or_default()
    }

    fn record_run(&mut self, run: &RunSum) {
        self.runs.record(run);
        self.exhibits.record_run(run);
        if let Some(groups) = &mut self.groups {
            groups.record_run(run);
        }
        for &cause in run.causes() {
            self.causes.record_run(cause);
        }
        if let Some(failure) = run.failure() {
            let name = run.text(RunText::Task).map(str::to_owned);
            self.run_causes.record_other(
                OWNER_OF_RUNS,
                &failure.message,
                Exhibit { name, ..failure.exhibit.clone() },
            );
        }
    }

    /// Whether the dollars of its runs, prompts and calls are those that `prices` would have given. Two
    /// tables are taken to agree on each turn if they agree on the sum.
    pub fn is_priced_as(&self, prices: &Prices) -> bool {
        !self.lacks_dollars && self.models.cost(&self.recipe.prices) == self.models.cost(prices)
    }

    /// Counts each part of a partial, or leaves it to the backlog. Returns the owner of each.
    fn merge_parts(
        &mut self,
        partial: &mut Partial,
        slots: &[usize],
        batch: &Batch,
    ) -> Vec<Option<Owner>> {
        let mut owners = Vec::with_capacity(partial.parts.len());
        let mut subtools = Vec::with_capacity(partial.parts.len());
        // The durations are found only for those parts that are counted here, which mostly come first.
        let (mut passed_parts, mut later_durations) = (0, &partial.durations[..]);
        for (index, part) in partial.parts.iter().enumerate() {
            let slot = slots[part.tool as usize];
            let subtool = self.subtool_of(part, slot, batch);
            subtools.push(subtool);
            if let Some(subtool) = subtool {
                owners.push(Some(Owner::Subtool(subtool as usize)));
                continue;
            }
            owners.push((part.subtool == Label::NONE).then_some(Owner::Tool(slot)));
            let passed = &partial.part_sums[passed_parts..index];
            let start: usize = passed.iter().map(|sums| sums.timed_calls).sum();
            let (own, durations) = (&partial.part_sums[index], &later_durations[start..]);
            (passed_parts, later_durations) = (index + 1, &durations[own.timed_calls..]);
            self.tools[slot].durations.record_all(&durations[..own.timed_calls]);
            self.tools[slot].sums.merge(&own.sums);
        }
        if subtools.iter().any(Option::is_some) {
            let parts = std::mem::take(&mut partial.part_sums);
            let durations = std::mem::take(&mut partial.durations);
            self.recipe.backlog.add(Accepted { parts, durations, subtools });
        }
        owners
    }

    fn subtool_of(&mut self, part: &Part, slot: usize, batch: &Batch) -> Option<u32> {
        if part.subtool == Label::NONE {
            return None;
        }
        if let Some(&index) = self.subtool_of_key.get(&part.key) {
            return Some(index);
        }
        let index = self.subtool(slot, &batch.labels[part.subtool])? as u32;
        self.subtool_of_key.insert(part.key, index);
        Some(index)
    }

    /// Adds the backlog's sums to their subtools, and to the tools of those.
    pub fn collect_backlog(&mut self) {
        for (index, (tally, profile)) in self.recipe.backlog.take_sums() {
            let (&(slot, _), own) = self.subtools.get_index_mut(index).expect("it was accepted");
            own.0.merge(&tally);
            own.1.merge(&profile);
            self.tools[slot].merge(&profile);
        }
    }

    pub fn merge(&mut self, mut other: Self, slots: &[usize]) -> Result<()> {
        // An open run's group has the values of its own fold's keys.
        if other.recipe.by != self.recipe.by {
            other.close_runs();
        }
        self.merge_groups(&mut other)?;
        self.lacks_dollars |= !other.is_priced_as(&self.recipe.prices);
        self.make_room_for(slots);
        for (profile, &slot) in other.tools.iter().zip(slots) {
            self.tools[slot].merge(profile);
        }
        self.lacks_subtool_calls |= other.lacks_subtool_calls
            || other.subtools.len() == MAX_SUBTOOLS && !self.subtools.is_empty();
        for ((slot, label), (tally, profile)) in &other.subtools {
            if let Some(index) = self.subtool(slots[*slot], label) {
                self.subtools[index].0.merge(tally);
                self.subtools[index].1.merge(profile);
            }
        }
        self.causes.merge(other.causes);
        self.turn_causes.merge(other.turn_causes);
        self.lacks_outcomes |= other.lacks_outcomes;

        self.models.merge(&other.models);
        self.cache_breaks.merge(&other.cache_breaks);
        self.hooks.merge(&other.hooks);
        self.exhibits.merge(other.exhibits);
        self.context.merge(other.context);
        self.runs.merge(other.runs);
        self.run_causes.merge(other.run_causes);
        self.open_runs.merge(other.open_runs);
        self.continue_story(other.story);
        self.offer(other.offered_servers);
        self.lacks_turns |= other.lacks_turns;
        self.timeline.merge(&other.timeline);
        self.slowest.merge(other.slowest);
        self.largest.merge(other.largest);
        self.streaks.longest.merge(other.streaks.longest);
        self.repeats.most.merge(other.repeats.most);
        self.sources.merge(other.sources);
        self.has_hints |= other.has_hints;
        self.raise_floors();
        Ok(())
    }

    fn merge_groups(&mut self, other: &mut Self) -> Result<()> {
        self.has_dropped_groups |= other.has_dropped_groups;
        let is_empty = |detail: &Self| {
            detail.tools.is_empty() && detail.models.is_empty() && !detail.has_runs()
        };
        if self.recipe.by.is_none() && is_empty(self) && other.groups.is_some() {
            self.groups = other.groups.take();
        } else if !is_empty(other) {
            let theirs = other.groups.as_ref();
            match self.groups.as_mut().map(|groups| groups.merge(theirs)) {
                Some(Err(error)) if self.recipe.by.is_some() => return Err(error),
                Some(Err(_)) => (self.groups, self.has_dropped_groups) = (None, true),
                Some(Ok(())) => {}
                None => self.has_dropped_groups |= theirs.is_some(),
            }
        }
        Ok(())
    }

    pub fn offer(&mut self, servers: impl IntoIterator<Item = Box<str>>) {
        self.offered_servers.extend(servers);
        while self.offered_servers.len() > MAX_SERVERS {
            self.offered_servers.pop_last();
        }
    }

    fn make_room_for(&mut self, slots: &[usize]) {
        let len = slots.iter().map(|slot| slot + 1).fold(self.tools.len(), usize::max);
        self.tools.resize_with(len, Profile::default);
    }

    fn raise_floors(&self) {
        let floors = &self.recipe.floors;
        floors.duration_ms.fetch_max(self.slowest.floor(), Relaxed);
        floors.context_bytes.fetch_max(self.largest.floor(), Relaxed);
        floors.bucket_width_ms.fetch_max(self.timeline.width_ms, Relaxed);
    }

    /// The subtool's index, unless it is new and the table is full.
    fn subtool(&mut self, slot: usize, label: &str) -> Option<usize> {
        self.subtools.get_index_of(&SubtoolKey(slot, label)).or_else(|| {
            (self.subtools.len() < MAX_SUBTOOLS)
                .then(|| self.subtools.insert_full((slot, label.into()), Default::default()).0)
        })
    }
}
