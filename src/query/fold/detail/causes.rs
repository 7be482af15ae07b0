//! Failures grouped by cause, in a table of bounded size.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::Cause;
use super::exhibit::Exhibit;
use crate::table::cause::{self, CauseId, CauseKind, Reason};
use crate::table::known_sum;

/// The first this many causes, in trace order, get rows of their own.
const MAX_CAUSES: usize = 10_000;

pub const MAX_EXHIBITS: usize = 5;

/// These stand in a cause's id where a call's has its tool.
pub const OWNER_OF_RUNS: &str = "(run)";
pub const OWNER_OF_TURNS: &str = "(turn)";

/// The failures of one cause among a partial's rows.
pub struct CauseCount {
    pub id: CauseId,
    pub kind: CauseKind,
    pub pattern: Range<usize>,
    pub count: u64,
    pub duration_ms: u64,
    pub work_ms: u64,
    pub first_row: usize,
    /// All its other rows where runs are counted, and otherwise the first few.
    pub later_rows: Vec<usize>,
}

impl CauseCount {
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        std::iter::once(self.first_row).chain(self.later_rows.iter().copied())
    }
}

#[derive(Default)]
pub struct Causes {
    /// With each row, the number of the last file that it touched.
    rows: IndexMap<CauseId, (Cause, Option<u64>), RandomState>,
    /// The rows of kind `Failure`. The shared rows always have room.
    failure_rows: usize,
    /// A part was merged whose overflow row may hide failures of any cause.
    has_merged_overflow: bool,
}

impl Causes {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// `file` numbers the file being read. `new` gives the cause's row, with no failure counted.
    pub fn record(
        &mut self,
        cause: &CauseCount,
        file: Option<u64>,
        new: impl FnOnce() -> Cause,
    ) -> &mut Cause {
        let (row, last_file) = self.row(cause.id, cause.kind, new);
        row.count += cause.count;
        row.total_duration_ms += cause.duration_ms;
        row.work_ms += cause.work_ms;
        if file.is_some() && std::mem::replace(last_file, file) != file {
            row.files = row.files.map(|files| files + 1);
        }
        row
    }

    /// Counts a run that had this cause, if the cause has a row.
    pub fn record_run(&mut self, id: CauseId) {
        if let Some((row, _)) = self.rows.get_mut(&id) {
            row.runs = Some(row.runs.unwrap_or(0) + 1);
        }
    }

    /// Counts the failure of something that is no call. `owner` keeps its id apart from any tool's.
    pub fn record_other(&mut self, owner: &str, message: &str, exhibit: Exhibit) {
        let reason = Reason::of(owner, Some(message), None);
        let (row, _) = self.row(reason.id, reason.kind, || Cause {
            tool: None,
            files: None,
            example: (!message.is_empty()).then(|| cause::example(message).into_owned()),
            excerpt: cause::excerpt(message),
            position: exhibit.position.clone(),
            ..Cause::of(&reason)
        });
        row.count += 1;
        row.total_duration_ms =
            row.total_duration_ms.saturating_add(exhibit.duration_ms.unwrap_or(0));
        if row.takes_exhibit(exhibit.run.as_deref()) {
            row.exhibits.push(exhibit);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.has_merged_overflow |= other.rows.contains_key(&Reason::overflow().id);
        other.finish().into_iter().for_each(|cause| self.merge_row(cause));
    }

    pub fn merge_row(&mut self, mut cause: Cause) {
        let Cause { count, total_duration_ms, work_ms, runs, files, .. } = cause;
        let exhibits = std::mem::take(&mut cause.exhibits);
        let empty = || Cause {
            count: 0,
            total_duration_ms: 0,
            work_ms: 0,
            runs: None,
            files: files.and(Some(0)),
            ..cause
        };
        let (row, _) = self.row(cause.id, cause.kind, empty);
        row.count = row.count.saturating_add(count);
        row.total_duration_ms = row.total_duration_ms.saturating_add(total_duration_ms);
        row.work_ms = row.work_ms.saturating_add(work_ms);
        row.files = row.files.map(|mine| mine.saturating_add(files.unwrap_or(0)));
        if row.kind != CauseKind::Overflow {
            row.runs = known_sum(row.runs, runs);
        }
        for exhibit in exhibits {
            if row.takes_exhibit(exhibit.run.as_deref()) {
                row.exhibits.push(exhibit);
            }
        }
    }

    /// Puts the most frequent first, and the overflow row last.
    pub fn ranked(self) -> Vec<Cause> {
        let mut causes = self.finish();
        causes.sort_by_key(|cause| {
            (cause.kind == CauseKind::Overflow, Reverse((cause.count, cause.total_duration_ms)))
        });
        causes
    }

    /// In order of first appearance.
    pub fn finish(self) -> Vec<Cause> {
        let mark = |(cause, _): (Cause, _)| Cause {
            lower_bound: self.has_merged_overflow && cause.kind == CauseKind::Failure,
            ..cause
        };
        self.rows.into_values().map(mark).collect()
    }

    /// The cause's own row, or else the overflow row.
    fn row(
        &mut self,
        id: CauseId,
        kind: CauseKind,
        new: impl FnOnce() -> Cause,
    ) -> &mut (Cause, Option<u64>) {
        if let Some(index) = self.rows.get_index_of(&id) {
            return &mut self.rows[index];
        }
        let takes_room = kind == CauseKind::Failure;
        if takes_room && self.failure_rows == MAX_CAUSES {
            let overflow = Reason::overflow();
            let new = || (Cause { files: None, ..Cause::of(&overflow) }, None);
            return self.rows.entry(overflow.id).or_insert_with(new);
        }
        self.failure_rows += usize::from(takes_room);
        self.rows.entry(id).or_insert_with(|| (new(), None))
    }
}

impl Cause {
    pub(super) fn has_room_for_exhibit(&self) -> bool {
        self.exhibits.len() < MAX_EXHIBITS && self.kind != CauseKind::Overflow
    }

    /// After the first two, a failure is worth showing only if it is of another run than the last.
    pub(super) fn takes_exhibit(&self, run: Option<&str>) -> bool {
        let is_of_new_run =
            run.is_none() || self.exhibits.last().is_none_or(|last| last.run.as_deref() != run);
        self.has_room_for_exhibit() && (self.exhibits.len() < 2 || is_of_new_run)
    }
}
