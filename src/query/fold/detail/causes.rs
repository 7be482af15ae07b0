//! Failures grouped by cause, in a table of bounded size.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::query::group_by::{GroupBy, Merge};
use crate::query::record::Record;
use crate::query::rows::Exhibit;
use crate::table::cause::{self, CauseId, CauseKind, Reason};
use crate::table::secrets::{Mask, Secrets, masked};
use crate::table::{Position, known_sum};

/// The first this many causes, in trace order, get rows of their own.
const MAX_CAUSES: usize = 10_000;
pub const MAX_EXHIBITS: usize = 5;

/// The failures of one tool for one reason. It serializes as a row of a report's JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Cause {
    /// What `--cause` takes.
    pub id: CauseId,
    /// Whether this is an ordinary row, or one that all tools share.
    pub kind: CauseKind,
    /// The tool, for an ordinary row.
    pub tool: Option<String>,
    /// The message, with what varies masked.
    pub cause: String,
    /// How many calls failed.
    pub count: u64,
    /// The time that they took.
    pub total_duration_ms: u64,
    /// The part of that in which their tool is known to have run.
    pub work_ms: u64,
    /// How many runs have one. The JSON leaves it out where runs are not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs: Option<u64>,
    /// How many files have one; unknown for the overflow row.
    pub files: Option<u64>,
    /// A merged part had overflowed, so there may have been more than these counts say.
    pub lower_bound: bool,
    /// The first one's message or, if that is long, the lines that name the cause.
    pub example: Option<String>,
    /// Where the first one is.
    pub position: Option<Position>,
    /// If that message is long, the lines round its cause, with `…` for what was cut. Its secrets are
    /// always masked.
    #[serde(skip_serializing)]
    pub(crate) excerpt: Option<String>,
    /// A few of the failures, from different runs where there are such.
    #[serde(skip_serializing)]
    pub(crate) exhibits: Vec<Exhibit>,
    /// The number of the last file that had one.
    #[serde(skip)]
    last_file: Option<u64>,
}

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
    /// By their ids. The rows that all tools share always have room, so the cap is kept here.
    rows: GroupBy<Cause>,
    /// The number of each row, so that an id is spelled only when its row is made.
    numbers: HashMap<CauseId, usize>,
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
        let row = self.row(cause.id, cause.kind, new);
        row.count += cause.count;
        row.total_duration_ms += cause.duration_ms;
        row.work_ms += cause.work_ms;
        if file.is_some() && std::mem::replace(&mut row.last_file, file) != file {
            row.files = row.files.map(|files| files + 1);
        }
        row
    }

    /// Counts a run that had this cause, if the cause has a row.
    pub fn record_run(&mut self, id: CauseId) {
        if let Some(&number) = self.numbers.get(&id) {
            *self.rows[number].runs.get_or_insert_default() += 1;
        }
    }

    /// Counts the failure of something that is no call. `owner` keeps its id apart from any tool's.
    pub fn record_other(&mut self, owner: &str, message: &str, exhibit: Exhibit) {
        let reason = Reason::of(owner, Some(message), None);
        let example = Some(message).filter(|message| !message.is_empty());
        let new = || Cause {
            tool: None,
            files: None,
            ..Cause::new(&reason, example, exhibit.position.clone())
        };
        let row = self.row(reason.id, reason.kind, new);
        let total_duration_ms = exhibit.duration_ms.unwrap_or(0);
        row.merge_later(Cause {
            count: 1,
            total_duration_ms,
            exhibits: vec![exhibit],
            ..Cause::default()
        });
    }

    pub fn merge(&mut self, other: Self) {
        self.has_merged_overflow |= other.rows.overflow.is_some();
        other.finish().into_iter().for_each(|cause| self.merge_row(cause));
    }

    pub fn merge_row(&mut self, mut cause: Cause) {
        let (id, kind) = (cause.id, cause.kind);
        let counts = cause.take_counts();
        self.row(id, kind, || cause).merge_later(counts);
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut Cause> {
        self.rows.rows_mut()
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
        let is_partial =
            |cause: &Cause| self.has_merged_overflow && cause.kind == CauseKind::Failure;
        self.rows.map(|_, cause| Cause {
            lower_bound: is_partial(&cause),
            last_file: None,
            ..cause
        })
    }

    /// The cause's own row, or else the overflow row.
    fn row(&mut self, id: CauseId, kind: CauseKind, new: impl FnOnce() -> Cause) -> &mut Cause {
        if let Some(&number) = self.numbers.get(&id) {
            return &mut self.rows[number];
        } else if kind == CauseKind::Overflow
            || kind == CauseKind::Failure && self.failure_rows == MAX_CAUSES
        {
            let new = || Cause { files: None, ..Cause::new(&Reason::overflow(), None, None) };
            return self.rows.overflow.get_or_insert_with(new);
        }
        self.failure_rows += usize::from(kind == CauseKind::Failure);
        self.numbers.insert(id, self.rows.len());
        let row = self.rows.row(&id.to_string());
        *row = new();
        row
    }
}

impl Cause {
    /// Makes a row with no failure counted. `message` and `position` are those of the first.
    pub(crate) fn new(
        reason: &Reason<'_>,
        message: Option<&str>,
        position: Option<Position>,
    ) -> Self {
        Self {
            id: reason.id,
            kind: reason.kind,
            tool: (reason.kind == CauseKind::Failure).then(|| reason.tool.to_owned()),
            cause: reason.pattern.to_string(),
            files: Some(0),
            example: message.map(|message| cause::example(message).into_owned()),
            excerpt: message.and_then(cause::excerpt),
            position,
            ..Self::default()
        }
    }

    pub(super) fn has_room_for_exhibit(&self) -> bool {
        self.exhibits.len() < MAX_EXHIBITS && self.kind != CauseKind::Overflow
    }

    /// After the first two, a failure is worth showing only if it is of another run than the last.
    pub(super) fn takes_exhibit(&self, run: Option<&str>) -> bool {
        let is_of_new_run =
            run.is_none() || self.exhibits.last().is_none_or(|last| last.run.as_deref() != run);
        self.has_room_for_exhibit() && (self.exhibits.len() < 2 || is_of_new_run)
    }

    pub(crate) fn hide(&mut self, secrets: Secrets) {
        self.exhibits.iter_mut().for_each(|exhibit| exhibit.hide(secrets));
        if secrets == Secrets::Masked {
            self.remake_pattern(secrets);
            [&mut self.tool, &mut self.example, &mut self.excerpt].into_iter().for_each(Mask::mask);
        }
    }

    /// Makes the pattern again from the example, if that has a secret.
    pub(crate) fn remake_pattern(&mut self, secrets: Secrets) {
        if let Some(example) = &self.example
            && self.kind == CauseKind::Failure
            && matches!(masked(example), Cow::Owned(_))
        {
            self.cause = cause::pattern(example, secrets);
        }
    }

    fn take_counts(&mut self) -> Self {
        use std::mem::take;
        Self {
            count: take(&mut self.count),
            total_duration_ms: take(&mut self.total_duration_ms),
            work_ms: take(&mut self.work_ms),
            runs: self.runs.take(),
            files: self.files.as_mut().map(take),
            exhibits: take(&mut self.exhibits),
            ..Self::default()
        }
    }
}

/// What describes the cause stays that of the earlier row.
impl Merge for Cause {
    fn merge_later(&mut self, later: Self) {
        self.count = self.count.saturating_add(later.count);
        self.total_duration_ms = self.total_duration_ms.saturating_add(later.total_duration_ms);
        self.work_ms = self.work_ms.saturating_add(later.work_ms);
        self.files = self.files.map(|files| files.saturating_add(later.files.unwrap_or(0)));
        if self.kind != CauseKind::Overflow {
            self.runs = known_sum(self.runs, later.runs);
        }
        for exhibit in later.exhibits {
            if self.takes_exhibit(exhibit.run.as_deref()) {
                self.exhibits.push(exhibit);
            }
        }
    }
}
