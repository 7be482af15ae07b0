//! The detail of some rows, worked out on any thread. It names rows by their position, so that
//! nothing is built for a call that turns out not to matter.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;

use super::models::Models;
use super::profile::Sums;
use super::streaks::{self, Attempt, MIN_STREAK, Stretch};
use super::timeline::Timeline;
use super::top::KEPT;
use crate::cause::{self, CauseId, CauseKind, Found};
use crate::fold::tally::Tally;
use crate::model::{Batch, Extras, Label, Row, Status};

#[derive(Clone, Default)]
pub struct Recipe {
    /// A filter hides some outcomes, so failures that look consecutive may not have been.
    pub ignores_streaks: bool,
    pub floors: Arc<Floors>,
}

/// What the trace so far says of the rows to come. Each only ever rises, so a stale value costs
/// time and changes no result.
#[derive(Default)]
pub struct Floors {
    /// No shorter call can be among the slowest.
    pub duration_ms: AtomicU64,
    pub context_bytes: AtomicU64,
    pub bucket_width_ms: AtomicU64,
}

#[derive(Default)]
pub struct Partial {
    /// One for each tool, in the order of the tools, then one for each subtool.
    pub groups: Vec<Group>,
    /// The known durations, group after group. Counting them is no more work than merging counts would be.
    pub durations: Vec<u64>,
    pub timeline: Timeline,
    pub models: Models,
    /// The rows that may be among the slowest and the largest, in order.
    pub slowest: Vec<usize>,
    pub largest: Vec<usize>,
    /// In order of first appearance.
    pub causes: Vec<CauseCount>,
    /// What the causes' ranges point into.
    pub patterns: String,
    /// Those that have ended, in that order, and then those still open.
    pub stretches: Vec<Stretch>,
    /// How many edits succeeded.
    pub edits: u64,
    pub has_hints: bool,
}

/// The calls of one subtool, or those of one tool that have no subtool.
#[derive(Clone)]
pub struct Group {
    /// An index into the partial's tools.
    pub tool: u32,
    pub subtool: Label,
    is_edit: bool,
    /// Kept for a subtool only.
    pub tally: Tally,
    pub sums: Sums,
    /// How many of the partial's durations are its own.
    pub timed_calls: usize,
    /// The failures since the last success. At first there is an empty stretch, which stands for
    /// the failures that earlier rows may have left open.
    open: Option<Stretch>,
}

pub struct CauseCount {
    pub id: CauseId,
    pub kind: CauseKind,
    pub pattern: Range<usize>,
    pub count: u64,
    pub duration_ms: u64,
    pub first_row: usize,
}

impl Group {
    /// A short stretch in the middle of the rows can be part of no streak, and is dropped.
    #[inline(always)]
    fn end_stretch(&mut self, row: usize, ended: &mut Vec<Stretch>) {
        if let Some(stretch) = &self.open {
            if stretch.is_first || stretch.errors >= MIN_STREAK {
                ended.push(Stretch { ended_at: Some(row), ..*stretch });
            }
            self.open = None;
        }
    }

    fn new(index: usize, tool: u32, subtool: Label, is_edit: bool) -> Self {
        let open = Some(Stretch { group: index as u32, is_first: true, ..Stretch::default() });
        Self {
            tool,
            subtool,
            is_edit,
            tally: Tally::default(),
            sums: Sums::default(),
            timed_calls: 0,
            open,
        }
    }
}

impl Recipe {
    /// `tools` are the rows', and `tool_of` gives the index there of each one's label.
    pub fn partial(
        &self,
        batch: &Batch,
        rows: &[Row],
        tools: &[(Label, Tally)],
        tool_of: &[u32],
    ) -> Partial {
        let group = |(index, &(tool, _))| {
            Group::new(index, index as u32, Label::NONE, streaks::is_edit(&batch.labels[tool]))
        };
        let mut builder = Builder {
            batch,
            ignores_streaks: self.ignores_streaks,
            partial: Partial {
                groups: tools.iter().enumerate().map(group).collect(),
                models: Models::of(batch),
                ..Partial::default()
            },
            durations: Vec::with_capacity(rows.len()),
            subtools: HashMap::default(),
            causes: HashMap::default(),
        };
        let Floors { duration_ms, context_bytes, bucket_width_ms } = &*self.floors;
        let (slow_ms, large_bytes) = (duration_ms.load(Relaxed), context_bytes.load(Relaxed));
        for (position, row) in rows.iter().enumerate() {
            let group = builder.group_of(tool_of[row.tool.index()], row.subtool);
            // Two copies of the same steps, so that the compiler can simplify the common one.
            match row.extras {
                Row::PLAIN => builder.record(group, position, row, &Extras::default()),
                _ => builder.record(group, position, row, &batch.extras(row)),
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
        partial.durations = by_group(&builder.durations, &partial.groups);
        let calls = rows.iter().filter_map(|row| batch.start_and_failure(row));
        partial.timeline = Timeline::of(calls, bucket_width_ms.load(Relaxed));
        partial.has_hints |= partial.groups.len() > tools.len();
        let open = partial.groups.iter().filter_map(|group| group.open);
        partial.stretches.extend(open.filter(|stretch| stretch.errors > 0));
        keep_highest(&mut partial.slowest, |row| rows[row].duration_ms);
        keep_highest(&mut partial.largest, |row| rows[row].context_bytes);
        partial
    }
}

struct Builder<'a> {
    batch: &'a Batch,
    ignores_streaks: bool,
    partial: Partial,
    /// Each with its group.
    durations: Vec<(u32, u64)>,
    /// Indexes into the partial's groups and its causes.
    subtools: HashMap<(u32, Label), usize>,
    causes: HashMap<CauseId, usize>,
}

impl Builder<'_> {
    #[inline(always)]
    fn group_of(&mut self, tool: u32, subtool: Label) -> usize {
        if subtool == Label::NONE {
            return tool as usize;
        }
        let groups = &mut self.partial.groups;
        *self.subtools.entry((tool, subtool)).or_insert_with(|| {
            groups.push(Group::new(groups.len(), tool, subtool, groups[tool as usize].is_edit));
            groups.len() - 1
        })
    }

    #[inline(always)]
    fn record(&mut self, index: usize, position: usize, row: &Row, extras: &Extras<&str>) {
        let Partial { groups, stretches, edits, has_hints, .. } = &mut self.partial;
        let group = &mut groups[index];
        if row.subtool != Label::NONE {
            group.tally.merge(&Tally::of(row));
            group.tally.record_extras(extras);
        }
        group.sums.record(row, extras);
        if !extras.unknown.duration_ms {
            self.durations.push((index as u32, row.duration_ms));
            group.timed_calls += 1;
        }
        *has_hints |= extras.spent_on.is_some() || extras.work_ms.is_some();
        if extras.status == Status::Error {
            self.record_failure(index, position, row, extras);
        } else {
            *edits += u64::from(group.is_edit);
            group.end_stretch(position, stretches);
        }
    }

    fn record_failure(&mut self, group: usize, position: usize, row: &Row, extras: &Extras<&str>) {
        let Partial { groups, causes, patterns, stretches, edits, .. } = &mut self.partial;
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
                first_row: position,
            });
        } else {
            patterns.truncate(start);
        }
        let cause = &mut causes[index];
        cause.count += 1;
        cause.duration_ms = cause.duration_ms.wrapping_add(row.duration_ms);
        // A call that never ran was not an attempt: it neither ends a streak nor adds to it.
        if kind == CauseKind::Failure && !self.ignores_streaks {
            let new = Stretch { group: group as u32, ..Stretch::default() };
            let (group, attempt) = (&mut groups[group], Attempt { symptom, edits: *edits });
            if group
                .open
                .as_ref()
                .is_some_and(|open| open.errors > 0 && attempt.is_progress_from(open.last))
            {
                group.end_stretch(position, stretches);
            }
            group.open.get_or_insert(new).record(position, index, attempt, row);
        }
    }
}

/// A counting sort, which lets the ordered thread keep to one histogram at a time.
fn by_group(durations: &[(u32, u64)], groups: &[Group]) -> Vec<u64> {
    let mut len = 0;
    let start = |group: &Group| {
        len += group.timed_calls;
        len - group.timed_calls
    };
    let mut next: Vec<_> = groups.iter().map(start).collect();
    let mut sorted = vec![0; len];
    for &(group, duration_ms) in durations {
        sorted[next[group as usize]] = duration_ms;
        next[group as usize] += 1;
    }
    sorted
}

/// Of equals, the earlier wins. The rows stay in order.
fn keep_highest(rows: &mut Vec<usize>, rank: impl Fn(usize) -> u64) {
    if rows.len() > KEPT {
        rows.select_nth_unstable_by_key(KEPT, |&row| (Reverse(rank(row)), row));
        rows.truncate(KEPT);
        rows.sort_unstable();
    }
}
