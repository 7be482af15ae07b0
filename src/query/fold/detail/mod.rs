//! The part of the fold that only reports and snapshots need.
//!
//! No sum here can overflow: each is part of a total that the fold has already checked.

mod backlog;
mod calls;
mod causes;
mod exhibits;
mod groups;
mod of_turns;
mod partial;
mod repeats;
mod runs;
mod spending;
mod story;
mod streaks;
mod subtools;
mod tasks;
mod timeline;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub use causes::Cause;
use causes::Causes;
use exhibits::Exhibits;
pub use exhibits::{MIN_START_TOKENS, Topic};
pub use groups::Groups;
use of_turns::OfTurns;
use partial::Floors;
pub use partial::{Kept, Partial, Recipe};
use repeats::Repeats;
use runs::Runs;
pub use spending::Spending;
pub use story::Story;
use streaks::Streaks;
pub use subtools::Subtools;
pub use tasks::{Attempts, TaskSum};
pub use timeline::{MAX_BUCKETS, Timeline};

use crate::error::Result;
use crate::query::rows::{Call, Exhibit, Source, Streak};
use crate::query::top::Top;
use crate::table::cause::{OWNER_OF_RUNS, OWNER_OF_TURNS, Reason};
use crate::table::measures::{Group, Profile, Tally};
use crate::table::prices::PricedBatch;
use crate::table::{Events, OpenRuns, Position, RunSum, RunText};

pub struct Detail {
    /// By the tool's slot. This and `subtools` lack what the backlog holds, until it is collected.
    pub tools: Vec<Profile>,
    pub subtools: Subtools,
    pub causes: Causes,
    pub turn_causes: Causes,
    pub of_turns: OfTurns,
    pub exhibits: Exhibits,
    /// This and the next two lack the open runs, until those are closed.
    pub all_runs: Group,
    pub runs: Runs,
    pub run_causes: Causes,
    open_runs: OpenRuns,
    pub story: Story,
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
    /// A filter has picked among calls, so the groups have no turns.
    pub has_picked_calls: bool,
    pub lacks: Lacks,
    pub recipe: Recipe,
    /// The name of the file being read, and the trace's totals when it began.
    file: Option<(Arc<str>, Tally)>,
    file_count: u64,
}

/// What some merged snapshot did not keep.
#[derive(Default)]
pub struct Lacks {
    /// It is of logs, and older than `models`.
    pub turns: bool,
    /// It is of logs, and older than failed turns and the outcomes of runs.
    pub outcomes: bool,
    /// Its runs, prompts and calls were priced by another table than the recipe's, or by none.
    pub dollars: bool,
    /// It is older than these measures.
    pub sums: Vec<&'static str>,
}

impl Detail {
    pub fn new(recipe: Recipe) -> Self {
        Self {
            tools: Vec::new(),
            subtools: Subtools::default(),
            causes: Causes::default(),
            turn_causes: Causes::default(),
            of_turns: OfTurns::default(),
            exhibits: Exhibits::default(),
            all_runs: Group::default(),
            runs: Runs::default(),
            run_causes: Causes::default(),
            open_runs: OpenRuns::default(),
            story: Story::default(),
            groups: recipe.by.clone().map(Groups::new),
            has_dropped_groups: false,
            timeline: Timeline::default(),
            slowest: Top::by(|call| call.duration_ms.unwrap_or(0).into()),
            largest: Top::by(|call| call.context_bytes.unwrap_or(0).into()),
            streaks: Streaks::new(),
            repeats: Repeats::new(),
            sources: Top::by(|source| {
                u128::from(source.errors.count) << 64 | u128::from(source.total_duration_ms)
            }),
            has_hints: false,
            has_picked_calls: false,
            lacks: Lacks::default(),
            recipe,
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
        Self::new(Recipe { floors, backlog: Arc::default(), ..self.recipe.clone() })
    }

    /// How many rows it has in the tables that have a cap.
    pub fn capped_rows(&self) -> usize {
        self.subtools.rows.len()
            + self.causes.len()
            + self.turn_causes.len()
            + self.run_causes.len()
            + self.open_runs.len()
            + self.groups.as_ref().map_or(0, |groups| groups.rows.len())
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
            self.sources.record(Source {
                file,
                calls,
                errors: errors.into(),
                total_duration_ms,
                ..Source::default()
            });
        }
    }

    /// Events that a program records count as one file, without a name.
    pub fn ensure_file(&mut self, total: &Tally) {
        if self.file.is_none() {
            self.begin_file("", total);
        }
    }

    /// `slots` has the slot of each of the partial's tools.
    pub fn merge_partial(&mut self, partial: Partial, slots: &[usize], events: Events<'_>) {
        let (Events { batch, rows, locate, .. }, prices) = (events, self.recipe.prices.clone());
        let batch = &PricedBatch::new(&prices, batch);
        self.make_room_for(slots);
        self.recipe.floors.parts.fetch_max(partial.parts.len(), Relaxed);
        let owners = self.subtools.owners(&partial.parts, slots, batch);
        self.subtools.count(partial.part_sums, &owners, &mut self.tools, &self.recipe.backlog);
        self.timeline.merge(&partial.timeline);
        self.of_turns.merge(partial.of_turns);
        match (&mut self.groups, &partial.groups) {
            (Some(groups), Some(partial)) => groups.merge_partial(partial),
            (groups, _) => self.has_dropped_groups |= groups.take().is_some(),
        }
        self.has_hints |= partial.has_hints;
        self.has_picked_calls |= partial.has_picked_calls;
        for turn in &partial.failed_turns {
            let message = turn.error.map_or("", |error| &batch.texts[error]);
            let exhibit = Exhibit::at(batch, turn.subject(), turn.duration_ms, turn.place);
            self.turn_causes.record_other(OWNER_OF_TURNS, message, exhibit);
        }

        let file = self.file.as_ref().map(|(name, _)| name).filter(|name| !name.is_empty());
        let mut position = |row: usize| file.map(|file| Position::of(file, locate(rows[row].mark)));
        for row in partial.slowest {
            if self.slowest.admits(rows[row].duration_ms.into()) {
                self.slowest.record(Call::new(batch, &rows[row], position(row)));
            }
        }
        for row in partial.largest {
            if self.largest.admits(rows[row].context_bytes.into()) {
                self.largest.record(Call::new(batch, &rows[row], position(row)));
            }
        }
        self.repeats.record(batch, rows, &mut position);
        self.exhibits.record_candidates(partial.exhibits, batch, rows, &mut position);

        let pattern = |cause: usize| &partial.patterns[partial.causes[cause].pattern.clone()];
        for (index, count) in partial.causes.iter().enumerate() {
            let cause = self.causes.record(count, file.map(|_| self.file_count), || {
                let first = batch.event(&rows[count.first_row]);
                let (id, kind, pattern) = (count.id, count.kind, pattern(index).to_owned().into());
                let reason = Reason { id, kind, tool: first.tool, pattern };
                Cause::new(&reason, first.error, position(count.first_row))
            });
            for row in count.rows() {
                if !cause.has_room_for_exhibit() {
                    break;
                } else if cause.takes_exhibit(Exhibit::run_of(batch, &rows[row])) {
                    cause.exhibits.push(Exhibit::of_call(batch, &rows[row], position(row)));
                }
            }
        }
        self.streaks.record(&partial.steps, rows.len(), &owners, |row, cause| Streak {
            tool: batch.labels[rows[row].tool].to_owned(),
            subtool: batch.labels.get(rows[row].subtool).map(str::to_owned),
            cause: pattern(cause).into(),
            position: position(row),
            ..Streak::default()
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
        if self.all_runs.runs.saturating_add(self.open_runs.kept()) > 1 {
            self.story = Story::default();
            self.recipe.floors.has_several_runs.store(true, Relaxed);
        } else {
            self.story.0.merge(later.0);
        }
    }

    /// Yields the profiles of the tools, the subtools and the groups.
    pub fn profiles_mut(&mut self) -> impl Iterator<Item = &mut Profile> {
        let groups =
            self.groups.iter_mut().flat_map(|it| it.rows.rows_mut()).map(|it| &mut it.profile);
        let subtools = self.subtools.rows.rows_mut().map(|subtool| &mut subtool.profile);
        groups.chain(subtools).chain(&mut self.tools)
    }

    /// Whether it holds a turn or a run.
    pub fn has_others(&self) -> bool {
        !self.of_turns.models.is_empty() || self.all_runs.runs > 0 || self.open_runs.kept() > 0
    }

    /// Counts the sessions of our own events, once no more of them can come.
    pub fn close_runs(&mut self) {
        for run in std::mem::take(&mut self.open_runs).close() {
            self.record_run(&run);
        }
    }

    fn record_run(&mut self, run: &RunSum) {
        self.all_runs.record_run(run, true);
        self.runs.record(run);
        self.exhibits.record_run(run);
        if let Some(groups) = &mut self.groups {
            let group = groups.rows.row(run.group());
            group.record_run(run, self.recipe.has_means_of_groups);
            // The table of all tasks is capped, and so caps those of a group.
            if self.recipe.has_tasks_of_groups
                && let Some(task) = run.text(RunText::Task)
                && self.runs.tasks.sums.find(task).is_some()
            {
                group.record_attempt(task, run);
            }
        }
        for &cause in run.causes() {
            self.causes.record_run(cause);
        }
        if let Some(failure) = run.failure() {
            let exhibit =
                Exhibit { position: Some(failure.position.clone()), ..Exhibit::of_run(run) };
            self.run_causes.record_other(OWNER_OF_RUNS, &failure.message, exhibit);
        }
    }

    pub fn merge(&mut self, mut other: Self, slots: &[usize]) -> Result<()> {
        // An open run's group has the values of its own fold's keys.
        if other.recipe.by != self.recipe.by {
            other.close_runs();
        }
        self.merge_groups(&mut other)?;
        self.lacks.turns |= other.lacks.turns;
        self.lacks.outcomes |= other.lacks.outcomes;
        self.lacks.dollars |= other.lacks.dollars;
        let is_lacking =
            |name: &&str| self.lacks.sums.contains(name) || other.lacks.sums.contains(name);
        self.lacks.sums = Profile::SUMS.iter().copied().filter(is_lacking).collect();
        self.make_room_for(slots);
        for (profile, &slot) in other.tools.iter().zip(slots) {
            self.tools[slot].merge(profile);
        }
        self.subtools.merge(other.subtools, slots);
        self.causes.merge(other.causes);
        self.turn_causes.merge(other.turn_causes);
        self.of_turns.merge(other.of_turns);
        self.exhibits.merge(other.exhibits);
        self.all_runs.merge(&other.all_runs);
        self.runs.merge(other.runs);
        self.run_causes.merge(other.run_causes);
        self.open_runs.merge(other.open_runs);
        self.continue_story(other.story);
        self.timeline.merge(&other.timeline);
        self.slowest.merge(other.slowest);
        self.largest.merge(other.largest);
        self.streaks.longest.merge(other.streaks.longest);
        self.repeats.most.merge(other.repeats.most);
        self.sources.merge(other.sources);
        self.has_hints |= other.has_hints;
        self.has_picked_calls |= other.has_picked_calls;
        self.raise_floors();
        Ok(())
    }

    fn merge_groups(&mut self, other: &mut Self) -> Result<()> {
        self.has_dropped_groups |= other.has_dropped_groups;
        let is_empty = |detail: &Self| detail.tools.is_empty() && !detail.has_others();
        if is_empty(self)
            && let Some(theirs) = &other.groups
        {
            match &mut self.recipe.by {
                None => self.groups = Some(Groups::new(theirs.by.clone())),
                Some(by) if self.recipe.takes_zone_of_snapshot => {
                    *by = by.in_zone_of(&theirs.by);
                    self.groups = Some(Groups::new(by.clone()));
                }
                Some(_) => {}
            }
        }
        if !is_empty(other) {
            let (has_groups, theirs) = (other.groups.is_some(), other.groups.take());
            match self.groups.as_mut().map(|groups| groups.merge(theirs)) {
                Some(Err(error)) if self.recipe.by.is_some() => return Err(error),
                Some(Err(_)) => (self.groups, self.has_dropped_groups) = (None, true),
                Some(Ok(())) => {}
                None => self.has_dropped_groups |= has_groups,
            }
        }
        Ok(())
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
}
