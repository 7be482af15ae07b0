//! What a log's two ends and its modification time show of the whole.

use std::time::UNIX_EPOCH;

use super::outline::Outline;
use super::relevant::{Names, Relevant};
use super::scout::Scout;
use super::{Focus, MARGIN_MS};
use crate::read::formats::logs::LogKind;
use crate::read::ledger::{RunKind, joint_extent};
use crate::scan::input::{Entry, PlainFile};
use crate::table::{Coverage, Format};

/// An end that shows too little is read again, this many times as long.
const GROWTH: u64 = 4;
/// A file that was modified any longer after its last row may have been copied, joined or given a time.
const MAX_DELAY_MS: u64 = 24 * 60 * 60 * 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Yes,
    No,
    IfItMentions(Names),
}

pub struct Glimpse {
    format: Format,
    ties: Vec<u64>,
    middle: Middle,
}

/// What lies between the two ends.
enum Middle {
    /// The file is short, and the glimpse has all of it.
    Nothing,
    /// The rows of a session, from the first time to the second. Unless its last rows name it too, other
    /// sessions may have been appended.
    Session { extent_ms: [u64; 2], is_named_at_end: bool },
    /// Spans, none of which ended after this time, if that is known.
    Spans { latest_ms: Option<u64> },
}

impl Glimpse {
    /// Returns `None` for a file that must be read.
    pub fn of(entry: &Entry, scout: &Scout) -> Option<Self> {
        let modified_ms =
            entry.modified?.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        if !scout.focus.is_after(modified_ms) {
            return None;
        }
        let (kind, file) = scout.open_plain_log(entry)?;
        let head = End::read(entry, kind, &file, scout, |len| 0..len)?;
        if head.len == file.len() {
            return Self::new(kind, [head.outlines], Middle::Nothing);
        }
        let tail = End::read(entry, kind, &file, scout, |len| file.len() - len..file.len())?;
        if tail.len == file.len() {
            return Self::new(kind, [tail.outlines], Middle::Nothing);
        }

        let ([first_ms, _], [_, last_ms]) = (head.extent_ms()?, tail.extent_ms()?);
        let seen_ms = head.extent_ms()?[1].max(last_ms);
        let is_in_order = seen_ms <= last_ms.saturating_add(MARGIN_MS);
        let is_as_written = is_in_order
            && (seen_ms.saturating_sub(MARGIN_MS)..seen_ms.saturating_add(MAX_DELAY_MS))
                .contains(&modified_ms);
        let latest_ms = is_as_written.then(|| seen_ms.max(modified_ms));
        if !scout.focus.is_after(latest_ms.unwrap_or(u64::MAX)) {
            return None;
        }
        let middle = if kind.traits.runs == RunKind::Trace {
            Middle::Spans { latest_ms }
        } else {
            let session = head.runs().next().filter(|it| it.kind == RunKind::Session)?.run;
            let is_nameless = |it: &Outline| it.kind == RunKind::Nameless;
            let is_one_session = is_in_order
                && head.runs().all(|it| it.run == session)
                && tail.runs().all(|it| it.run == session || is_nameless(it));
            let is_named_at_end = !tail.runs().any(is_nameless);
            is_one_session
                .then_some(Middle::Session { extent_ms: [first_ms, seen_ms], is_named_at_end })?
        };
        Self::new(kind, [head.outlines, tail.outlines], middle)
    }

    fn new<const N: usize>(
        kind: &LogKind,
        ends: [Vec<Outline>; N],
        middle: Middle,
    ) -> Option<Self> {
        let runs = || ends.iter().flatten();
        let is_rest = |it: &Outline| it.kind == RunKind::Nameless && it.has_work;
        if runs().any(|it| it.is_in_focus || it.is_stream || it.has_undated_call)
            || ends[0].iter().any(is_rest)
        {
            return None;
        }
        let ties = runs().flat_map(|it| &it.ties).copied().collect();
        Some(Self { format: kind.format, ties, middle })
    }

    pub fn need(&self, relevant: &Relevant) -> Need {
        if self.ties.iter().any(|&tie| relevant.has_tie(tie)) {
            return Need::Yes;
        }
        match self.middle {
            Middle::Nothing => Need::No,
            // A session may be a fork that has copied rows from the middle of this one.
            Middle::Session { extent_ms, .. } if relevant.has_session_from_within(extent_ms) => {
                Need::Yes
            }
            Middle::Session { is_named_at_end: true, .. } => Need::No,
            Middle::Spans { latest_ms: Some(latest_ms) }
                if !relevant.begins_before(latest_ms.saturating_add(MARGIN_MS)) =>
            {
                Need::IfItMentions(Names::OfRootless)
            }
            Middle::Session { .. } | Middle::Spans { .. } => Need::IfItMentions(Names::OfAllRuns),
        }
    }

    /// Its format still counts, since the wording of a report depends on that.
    pub fn coverage(&self) -> Coverage {
        Coverage { passed_over_files: 1, formats: [self.format].into(), ..Coverage::default() }
    }
}

impl Focus {
    /// Whether it can be told without a row of this time or earlier. A session or a run is told by its name alone.
    fn is_after(&self, at_ms: u64) -> bool {
        match self {
            Self::Session(_) | Self::Runs(_) => true,
            Self::Since { ms } => at_ms.saturating_add(MARGIN_MS) < *ms,
        }
    }
}

struct End {
    len: u64,
    outlines: Vec<Outline>,
}

impl End {
    /// `bytes_of` says where an end of some length lies. A file that two ends would cover is read whole.
    fn read(
        entry: &Entry,
        kind: &LogKind,
        file: &PlainFile,
        scout: &Scout,
        bytes_of: impl Fn(u64) -> std::ops::Range<u64>,
    ) -> Option<Self> {
        // Any one span will do, and that is shorter than a session's way to its first turn.
        let is_of_spans = kind.traits.runs == RunKind::Trace;
        let mut len = if is_of_spans { scout.glimpse_bytes / 2 } else { scout.glimpse_bytes };
        loop {
            if 2 * len >= file.len() {
                len = file.len();
            }
            let end =
                Self { len, outlines: scout.outline_bytes(entry, kind, file, bytes_of(len))? };
            // Only a call or a turn would show that a session has copies of another's rows.
            let is_telling =
                |it: &Outline| it.extent_ms.is_some() && (it.has_work || it.kind == RunKind::Trace);
            if len == file.len() || end.runs().any(is_telling) {
                return Some(end);
            }
            len *= GROWTH;
        }
    }

    /// A few notes without a session, such as a title, are no run.
    fn runs(&self) -> impl Iterator<Item = &Outline> {
        self.outlines.iter().filter(|it| it.kind != RunKind::Nameless || it.has_work)
    }

    fn extent_ms(&self) -> Option<[u64; 2]> {
        self.runs().map(|it| it.extent_ms).fold(None, joint_extent)
    }
}
