//! The detail of some rows, worked out on any thread. It names rows by their position, so that
//! nothing is built for a call that turns out not to matter.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use foldhash::{HashMap, HashMapExt};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::backlog::Backlog;
use super::calls::CallSums;
use super::causes::{CauseCount, MAX_EXHIBITS};
use super::exhibits::Candidates;
use super::groups::PartialGroups;
use super::of_turns::OfTurns;
use super::story::Story;
use super::streaks::{Step, Steps};
use super::subtools::Part;
use super::timeline::Timeline;
use crate::query::top::{KEPT, keep_highest};
use crate::table::cause::{self, CauseId, CauseKind, Found};
use crate::table::measures::Tally;
use crate::table::prices::{PricedBatch, Prices};
use crate::table::{
    self, Extras, Grouping, Label, NoteKind, Piece, Pieces, Row, ScopeId, Status, Subject, Table,
    Turn, Wanted, Zone, is_edit,
};

/// The ordered thread makes partials too, of the few events that lie between the stretches of two workers. It
/// must not be left with the backlog then.
const MAX_ROWS_BETWEEN_STRETCHES: usize = 16;

/// What a detailed fold is to keep.
#[derive(Clone, Default)]
pub struct Recipe {
    /// A filter hides some outcomes, so failures that look consecutive may not have been.
    pub ignores_streaks: bool,
    pub keeps_arguments: bool,
    /// The report is to have the steps of its costliest sessions.
    pub keeps_steps: bool,
    /// The zone of the days by which the cost is given.
    pub zone: Zone,
    pub by: Option<Grouping>,
    /// Nobody has asked for the zone of those keys, so a snapshot that comes first keeps its own.
    pub takes_zone_of_snapshot: bool,
    pub prices: Prices,
    /// Each `session` of our own events is a run, and memory then follows the sessions.
    pub has_runs_of_events: bool,
    /// Each group keeps what the means for its runs need.
    pub has_means_of_groups: bool,
    /// Likewise the attempts at each task.
    pub has_tasks_of_groups: bool,
    pub floors: Arc<Floors>,
    pub backlog: Arc<Backlog>,
}

/// What the trace so far says of the rows to come. Each only ever rises, so a stale value costs
/// time and changes no result.
#[derive(Default)]
pub struct Floors {
    /// No shorter call can be among the slowest.
    pub duration_ms: AtomicU64,
    pub context_bytes: AtomicU64,
    pub bucket_width_ms: AtomicU64,
    /// The most parts that a partial has had, so that the next has room for its own from the start.
    pub parts: AtomicUsize,
    /// Once there are several runs, there is no story to tell.
    pub has_several_runs: AtomicBool,
}

#[derive(Default)]
pub struct Partial {
    /// One for each tool, in the order of the tools, then one for each subtool.
    pub parts: Vec<Part>,
    /// The sums of each part.
    pub part_sums: CallSums,
    pub timeline: Timeline,
    pub of_turns: OfTurns,
    pub exhibits: Candidates,
    pub failed_turns: Vec<Turn>,
    pub runs: Vec<Piece>,
    pub story: Story,
    pub groups: Option<PartialGroups>,
    /// The rows that may be among the slowest and the largest, in order.
    pub slowest: Vec<usize>,
    pub largest: Vec<usize>,
    /// In order of first appearance.
    pub causes: Vec<CauseCount>,
    /// What the causes' ranges point into.
    pub patterns: String,
    pub steps: Steps,
    pub has_hints: bool,
    pub has_picked_calls: bool,
}

/// What a filter has kept of a batch.
pub struct Kept<'a> {
    pub batch: &'a PricedBatch<'a>,
    pub rows: &'a [Row],
    /// The test for all that is no call.
    pub keeps: &'a mut dyn FnMut(Subject<'_>) -> bool,
    /// The lowest table among whose rows the filter has picked. Only whole runs are counted as runs.
    pub picked: Table,
}

/// What a part's next call has to know.
#[derive(Clone, Copy)]
struct PartState {
    is_edit: bool,
    last_step: Option<Step>,
}

impl Recipe {
    pub fn wanted(&self) -> Wanted {
        let arguments = self.keeps_arguments;
        let mut wanted =
            Wanted { hints: true, turns: true, arguments, titles: arguments, ..Wanted::default() };
        if self.keeps_steps {
            wanted.steps = table::Steps::OfSessions;
        }
        if self.has_runs_of_events {
            wanted = wanted.with_parts(["outcome", "task"]);
        }
        self.by.iter().fold(wanted.with_runs(), |wanted, by| by.add_wants(wanted))
    }

    /// `tools` are the rows', and `tool_of` gives the index there of each one's label.
    pub fn partial(&self, kept: Kept<'_>, tools: &[(Label, Tally)], tool_of: &[u32]) -> Partial {
        let (batch, rows) = (kept.batch, kept.rows);
        if batch.has_runs() || rows.len() > MAX_ROWS_BETWEEN_STRETCHES {
            self.backlog.work_off();
        }
        let turns: Vec<_> =
            batch.turns.iter().filter(|turn| (kept.keeps)(turn.subject())).copied().collect();
        let mut partial = self.of_calls(batch, rows, tools, tool_of);
        partial.of_turns = OfTurns::of(batch, &turns);
        partial.failed_turns.extend(turns.iter().filter(|turn| turn.error.is_some()));
        // The turns of a group were not caused by those of its calls that a filter has picked.
        partial.has_picked_calls = kept.picked == Table::Calls;
        let turns_of_groups = if partial.has_picked_calls { &[] } else { &turns[..] };
        partial.groups =
            self.by.as_ref().map(|by| PartialGroups::of(by, batch, rows, turns_of_groups));
        if batch.has_runs() {
            partial.exhibits = Candidates::of(batch, rows, &turns);
        }
        if kept.picked == Table::Runs && (batch.has_runs() || self.has_runs_of_events) {
            self.add_runs(&mut partial, kept, &turns);
        }
        partial
    }

    fn add_runs(
        &self,
        partial: &mut Partial,
        Kept { batch, rows, keeps, .. }: Kept<'_>,
        turns: &[Turn],
    ) {
        let offers = batch.offers.iter().filter(|it| keeps(Subject::of_scope(it.scope, it.at_ms)));
        partial.of_turns.offered_servers = offers.map(|offer| offer.server.clone()).collect();
        let mut pieces = Pieces::new(batch, self.by.as_ref()).with_titles(self.keeps_arguments);
        let mut story =
            Some(&mut partial.story).filter(|_| !self.floors.has_several_runs.load(Relaxed));
        for note in &batch.notes {
            let is_kept = keeps(note.subject());
            pieces.add_note(note, is_kept);
            if is_kept && note.kind == NoteKind::Hook {
                let hook = batch.texts.get(note.text).unwrap_or_default();
                partial.of_turns.record_hook(hook, 1, note.duration_ms.unwrap_or(0));
                partial.exhibits.add_hook(batch, note);
            }
            story.iter_mut().filter(|_| is_kept).for_each(|story| story.add_note(batch, note));
        }
        let is_log = batch.has_runs();
        let has_run = |row: &Row| is_log || batch.run_name(row.scope).is_some();
        for row in rows.iter().filter(|row| has_run(row)) {
            pieces.add_call(row);
            story.iter_mut().for_each(|story| story.add_call(batch, row));
        }
        for turn in turns {
            pieces.add_turn(turn);
            story.iter_mut().for_each(|story| story.add_turn(batch, turn));
        }
        for cause in &partial.causes {
            for row in cause.rows().filter(|&row| has_run(&rows[row])) {
                pieces.add_cause(&rows[row], cause.id);
            }
        }
        partial.runs = pieces.finish();
    }

    fn of_calls(
        &self,
        batch: &PricedBatch<'_>,
        rows: &[Row],
        tools: &[(Label, Tally)],
        tool_of: &[u32],
    ) -> Partial {
        let room = self.floors.parts.load(Relaxed).min(rows.len()).max(tools.len());
        let mut builder = Builder {
            batch,
            counts_runs: batch.has_runs() || self.has_runs_of_events,
            ignores_streaks: self.ignores_streaks,
            partial: Partial {
                parts: Vec::with_capacity(room),
                part_sums: CallSums::with_capacity(room, rows.len()),
                ..Partial::default()
            },
            subtools: HashMap::with_capacity(room - tools.len()),
            causes: HashMap::default(),
            states: Vec::with_capacity(room),
            sessions: vec![None; batch.scopes.len()],
        };
        let Floors { duration_ms, context_bytes, bucket_width_ms, .. } = &*self.floors;
        builder.add_tools(tools);
        let (slow_ms, large_bytes) = (duration_ms.load(Relaxed), context_bytes.load(Relaxed));
        for (position, row) in rows.iter().enumerate() {
            let part = builder.part_of(tool_of[row.tool.index()], row);
            // Two copies of the same steps, so that the compiler can simplify the common one.
            match row.extras {
                Row::PLAIN => builder.record(part, position, row, &Extras::default()),
                _ => builder.record(part, position, row, &batch.extras(row)),
            }
            if row.duration_ms >= slow_ms && !batch.extras(row).unknown.duration_ms {
                builder.partial.slowest.push(position);
            }
            if let Some(bytes) = row.context_bytes() {
                builder.partial.has_hints = true;
                builder.partial.largest.extend((bytes >= large_bytes).then_some(position));
            }
        }
        let mut partial = builder.partial;
        partial.part_sums.finish();
        let calls = rows.iter().filter_map(|row| batch.start_and_failure(row));
        partial.timeline = Timeline::of(calls, bucket_width_ms.load(Relaxed));
        partial.has_hints |= partial.parts.len() > tools.len();
        keep_highest(&mut partial.slowest, KEPT, |row| rows[row].duration_ms);
        keep_highest(&mut partial.largest, KEPT, |row| rows[row].context_bytes);
        partial
    }
}

struct Builder<'a> {
    batch: &'a PricedBatch<'a>,
    counts_runs: bool,
    ignores_streaks: bool,
    partial: Partial,
    /// Indexes into the partial's parts and its causes.
    subtools: HashMap<(u32, Label), usize>,
    causes: HashMap<CauseId, usize>,
    /// One for each part.
    states: Vec<PartState>,
    /// For each scope that has come up, its session as a step has it.
    sessions: Vec<Option<u64>>,
}

impl Builder<'_> {
    /// Makes the part of each tool's own calls.
    fn add_tools(&mut self, tools: &[(Label, Tally)]) {
        for (tool, &(name, _)) in (0..).zip(tools) {
            self.partial.parts.push(Part { tool, subtool: Label::NONE, hash: 0 });
            self.states
                .push(PartState { is_edit: is_edit(&self.batch.labels[name]), last_step: None });
        }
        self.partial.part_sums.make_room_for(tools.len());
    }

    #[inline(always)]
    fn part_of(&mut self, tool: u32, row: &Row) -> usize {
        let subtool = row.subtool;
        if subtool == Label::NONE {
            return tool as usize;
        }
        let (Partial { parts, part_sums, .. }, labels) = (&mut self.partial, &self.batch.labels);
        *self.subtools.entry((tool, subtool)).or_insert_with(|| {
            let seed = xxh3_64(labels[row.tool].as_bytes());
            parts.push(Part {
                tool,
                subtool,
                hash: xxh3_128_with_seed(labels[subtool].as_bytes(), seed),
            });
            part_sums.make_room_for(parts.len());
            self.states.push(PartState { last_step: None, ..self.states[tool as usize] });
            parts.len() - 1
        })
    }

    /// A hash of the session's name, or 0 for none.
    #[inline(always)]
    fn session_of(&mut self, scope: ScopeId) -> u64 {
        let Some(known) = self.sessions.get_mut(scope.index()) else { return 0 };
        *known.get_or_insert_with(|| {
            let session = self.batch.scopes.parts(scope).next().filter(|name| !name.is_empty());
            session.map_or(0, |name| xxh3_64(name.as_bytes()))
        })
    }

    #[inline(always)]
    fn record(&mut self, index: usize, position: usize, row: &Row, extras: &Extras<&str>) {
        let session = self.session_of(row.scope);
        let step = Step { row: position as u32, part: index as u32, session, spell: None };
        let Partial { part_sums, steps, has_hints, .. } = &mut self.partial;
        part_sums.record(index, (self.batch, row, extras), row.subtool != Label::NONE);
        *has_hints |= extras.spent_on.is_some() || extras.work_ms.is_some();
        if extras.status == Status::Error {
            self.record_failure(step, row, extras);
        } else {
            let state = &mut self.states[index];
            steps.edits += u64::from(state.is_edit);
            steps.succeed(step, &mut state.last_step);
        }
    }

    fn record_failure(&mut self, step: Step, row: &Row, extras: &Extras<&str>) {
        let Partial { causes, patterns, steps, .. } = &mut self.partial;
        let start = patterns.len();
        let Found { id, kind, symptom } = cause::append_pattern(
            &self.batch.labels[row.tool],
            extras.error,
            extras.stopped_by,
            patterns,
        );
        let index = *self.causes.entry(id).or_insert(causes.len());
        if index == causes.len() {
            let pattern = start..patterns.len();
            causes.push(CauseCount {
                id,
                kind,
                pattern,
                count: 0,
                duration_ms: 0,
                work_ms: 0,
                first_row: step.row as usize,
                later_rows: Vec::new(),
            });
        } else {
            patterns.truncate(start);
        }
        let cause = &mut causes[index];
        if cause.count > 0 && (self.counts_runs || cause.count < MAX_EXHIBITS as u64) {
            cause.later_rows.push(step.row as usize);
        }
        cause.count += 1;
        cause.work_ms = cause.work_ms.wrapping_add(extras.sure_work_within(row.duration_ms));
        cause.duration_ms = cause.duration_ms.wrapping_add(row.duration_ms);
        // A call that never ran was not an attempt: it neither ends a streak nor adds to it.
        if kind == CauseKind::Failure && !self.ignores_streaks {
            steps.fail(step, &mut self.states[step.part as usize].last_step, (index, symptom), row);
        }
    }
}
