//! Chooses the events that count.

use std::borrow::Cow;

use glob::Pattern;
use jiff::civil::DateTime;
use jiff::{Span, Timestamp};

use crate::cause::{CauseId, Reason};
use crate::error::{Error, Result};
use crate::model::{Batch, Event, Row, Status, Zone};

/// Chooses the events that count. An event must pass every kind of test, and any one of each kind.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    tools: Vec<Pattern>,
    status: Option<Status>,
    causes: Vec<CauseId>,
    since_ms: Option<u64>,
    until_ms: Option<u64>,
    zone: Zone,
}

impl Filter {
    /// A filter that keeps everything so far, and takes dates to be in `zone` rather than UTC.
    pub fn in_zone(zone: Zone) -> Self {
        Self { zone, ..Self::default() }
    }

    /// Keeps the tools whose whole name matches a glob, such as `mcp__*` or `{Read,Edit}`.
    pub fn tool(mut self, glob: &str) -> Result<Self> {
        // The library has no alternatives, so `{a,b}` becomes two patterns.
        let braces =
            glob.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
        let (before, (choices, after)) = braces.unwrap_or((glob, ("", "")));
        for choice in choices.split(',') {
            let pattern = Pattern::new(&[before, choice, after].concat());
            self.tools.push(
                pattern.map_err(|error| Error::invalid(format!("invalid glob: {}", error.msg)))?,
            );
        }
        Ok(self)
    }

    /// Keeps the calls that ended this way.
    #[must_use]
    pub fn status(mut self, status: Status) -> Self {
        self.status = Some(status);
        self
    }

    /// Keeps the failures of this cause.
    #[must_use]
    pub fn cause(mut self, id: CauseId) -> Self {
        self.causes.push(id);
        self
    }

    /// Keeps the calls that began at or after a time: raw milliseconds, a date, a timestamp,
    /// `today`, `yesterday`, or a span back from now such as `7d`.
    pub fn since(mut self, time: &str) -> Result<Self> {
        self.since_ms = Some(parse_time(time, &self.zone)?);
        Ok(self)
    }

    /// Keeps the calls that began before a time, given as for [`since`](Self::since).
    pub fn until(mut self, time: &str) -> Result<Self> {
        self.until_ms = Some(parse_time(time, &self.zone)?);
        Ok(self)
    }

    pub(crate) fn keeps_all(&self) -> bool {
        self.tools.is_empty()
            && !self.picks_outcomes()
            && self.since_ms.is_none()
            && self.until_ms.is_none()
    }

    /// Whether it can drop some of a tool's calls from between others.
    pub(crate) fn picks_outcomes(&self) -> bool {
        self.status.is_some() || !self.causes.is_empty()
    }

    pub(crate) fn kept_rows<'r>(&self, batch: &Batch, rows: &'r [Row]) -> Cow<'r, [Row]> {
        if self.keeps_all() {
            return rows.into();
        }
        let mut kept_tools = vec![None; batch.labels.len()];
        let is_kept = |row: &&Row| {
            *kept_tools[row.tool.index()]
                .get_or_insert_with(|| self.keeps_tool(&batch.labels[row.tool]))
                && self.keeps_call(&batch.event(row))
        };
        rows.iter().filter(is_kept).copied().collect()
    }

    fn keeps_tool(&self, name: &str) -> bool {
        self.tools.is_empty() || self.tools.iter().any(|glob| glob.matches(name))
    }

    /// What has no known time is within no limit.
    pub(crate) fn keeps_time(&self, at_ms: Option<u64>) -> bool {
        self.since_ms.is_none_or(|since| at_ms.is_some_and(|at_ms| at_ms >= since))
            && self.until_ms.is_none_or(|until| at_ms.is_some_and(|at_ms| at_ms < until))
    }

    /// Every test but that of the tool, whose answer is worth remembering.
    fn keeps_call(&self, event: &Event<'_>) -> bool {
        let has_cause = || {
            event.status == Status::Error
                && self.causes.contains(&Reason::of(event.tool, event.error, event.stopped_by).id)
        };
        self.status.is_none_or(|status| status == event.status)
            && self.keeps_time((!event.unknown.started_at_ms).then_some(event.started_at_ms))
            && (self.causes.is_empty() || has_cause())
    }
}

fn parse_time(text: &str, Zone(zone): &Zone) -> Result<u64> {
    let text = text.trim();
    if let Ok(milliseconds) = text.parse() {
        return Ok(milliseconds);
    }
    let now = Timestamp::now().to_zoned_datetime(zone.clone());
    let in_zone = |time: DateTime| zone.to_timestamp(time);
    let back_from_now = |span: Span| now.checked_sub(span.abs()).map(|time| time.timestamp());
    let timestamp = match text {
        "today" => in_zone(now.date().into()),
        "yesterday" => now.date().yesterday().and_then(|date| in_zone(date.into())),
        _ => (text.parse())
            .or_else(|_| text.parse().and_then(in_zone))
            .or_else(|_| text.parse().and_then(back_from_now)),
    };
    let timestamp = timestamp.map_err(|_| {
            Error::invalid(format!(
                "{text:?} is not a time; give a date (2026-03-01), a timestamp \
                 (2026-03-01T14:30:00Z), milliseconds, today, yesterday, or a span back from now (7d)"
            ))
        })?;
    Ok(timestamp.as_millisecond().try_into().unwrap_or(0))
}
