//! Chooses the events that count.

use std::borrow::Cow;

use glob::Pattern;
use jiff::civil::DateTime;
use jiff::{Span, Timestamp};

use crate::cause::{CauseId, Reason};
use crate::error::{Error, Result};
use crate::limits;
use crate::model::{Batch, Key, Memo, Row, Status, Subject, Wanted, Zone};
use crate::units::is_unprintable;

/// Chooses the events that count. An event must pass every kind of test, and any one of each kind.
/// Tests of time and scope also choose among a model's turns.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    keys: Vec<Key>,
    /// One for each key.
    conditions: Vec<Condition>,
    status: Option<Status>,
    causes: Vec<CauseId>,
    since_ms: Option<u64>,
    until_ms: Option<u64>,
    zone: Zone,
    /// Each test as a flag and its value.
    flags: Vec<Flag>,
}

pub(crate) type Flag = (&'static str, String);

/// What a report prints between a tool and its subtool, and in place of what it has cut.
pub(crate) const BEFORE_SUBTOOL: &str = ": ";
const CUT: char = '…';
/// What it prints for a missing value.
const ABSENT: [&str; 3] = ["", "(none)", "(unknown)"];

#[derive(Clone, Debug, Default)]
struct Condition {
    any_of: Vec<Glob>,
    none_of: Vec<Glob>,
}

#[derive(Clone, Debug)]
struct Glob {
    /// A name that a report prints can be given back as it is, whatever it looks like.
    text: String,
    patterns: Vec<Pattern>,
}

impl Filter {
    /// A filter that keeps everything so far, and takes dates to be in `zone` rather than UTC.
    pub fn in_zone(zone: Zone) -> Self {
        Self { zone, ..Self::default() }
    }

    /// Keeps the tools whose whole name matches a glob, such as `mcp__*` or `{Read,Edit}`. One
    /// with `: ` in it can also name a subtool, as in `Bash: git *`.
    pub fn tool(self, glob: &str) -> Result<Self> {
        self.condition(&format!("tool={glob}"))
    }

    /// Keeps the calls whose value for a key matches a glob, given as `KEY=GLOB`, or does not, given
    /// as `KEY!=GLOB`. A call without a value matches only an empty glob.
    pub fn condition(mut self, condition: &str) -> Result<Self> {
        let malformed = || Error::invalid(format!("{condition:?} is not KEY=GLOB or KEY!=GLOB"));
        let (name, glob) = condition.split_once('=').ok_or_else(malformed)?;
        let key = name.strip_suffix('!').unwrap_or(name);
        if key == "tool" && glob.contains(BEFORE_SUBTOOL) {
            self.condition_on("subtool")?;
        }
        let Condition { any_of, none_of } = self.condition_on(key)?;
        if name.ends_with('!') { none_of } else { any_of }.push(Glob::new(glob)?);
        self.flags.push(if name == "tool" {
            ("--tool", glob.into())
        } else {
            ("--where", condition.into())
        });
        Ok(self)
    }

    fn condition_on(&mut self, key: &str) -> Result<&mut Condition> {
        let key = Key::new(key)?;
        let index = self.keys.iter().position(|known| *known == key).unwrap_or_else(|| {
            self.keys.push(key);
            self.conditions.push(Condition::default());
            self.keys.len() - 1
        });
        if index == limits::KEYS {
            return Err(Error::invalid("a filter can test at most 16 keys"));
        }
        Ok(&mut self.conditions[index])
    }

    /// Keeps the calls and turns of this session, which includes its subagents.
    pub fn session(self, id: &str) -> Result<Self> {
        self.condition(&format!("session={}", exact_glob(id)))
    }

    /// Keeps the calls that ended this way.
    #[must_use]
    pub fn status(mut self, status: Status) -> Self {
        self.status = Some(status);
        self.set_flag("--status", if status == Status::Ok { "ok" } else { "error" });
        self
    }

    /// Keeps the failures of this cause.
    #[must_use]
    pub fn cause(mut self, id: CauseId) -> Self {
        self.causes.push(id);
        self.flags.push(("--cause", id.to_string()));
        self
    }

    /// Keeps the calls that began at or after a time: raw milliseconds, a date, a timestamp,
    /// `today`, `yesterday`, or a span back from now such as `7d`.
    pub fn since(mut self, time: &str) -> Result<Self> {
        self.since_ms = Some(parse_time(time, &self.zone)?);
        self.set_flag("--since", time);
        Ok(self)
    }

    /// Keeps the calls that began before a time, given as for [`since`](Self::since).
    pub fn until(mut self, time: &str) -> Result<Self> {
        self.until_ms = Some(parse_time(time, &self.zone)?);
        self.set_flag("--until", time);
        Ok(self)
    }

    fn set_flag(&mut self, flag: &'static str, value: &str) {
        self.flags.retain(|(other, _)| *other != flag);
        self.flags.push((flag, value.to_owned()));
    }

    pub(crate) fn flags(&self) -> &[Flag] {
        &self.flags
    }

    pub(crate) fn zone(&self) -> &Zone {
        &self.zone
    }

    pub(crate) fn keeps_all(&self) -> bool {
        self.keys.is_empty() && !self.picks_outcomes() && self.keeps_time(None)
    }

    /// Whether it can drop some of a tool's calls from between others.
    pub(crate) fn picks_outcomes(&self) -> bool {
        self.status.is_some() || !self.causes.is_empty() || self.keys.iter().any(Key::is_of_outcome)
    }

    /// Whether it can drop a call and keep the turn that made it.
    pub(crate) fn picks_calls(&self) -> bool {
        self.picks_outcomes() || self.keys.iter().any(Key::is_of_calls)
    }

    /// Adds what a parser must read for it.
    pub(crate) fn add_wants(&self, wanted: Wanted) -> Wanted {
        let hints = wanted.hints || !self.keeps_all();
        Wanted { hints, ..wanted }.with_parts(self.keys.iter().filter_map(Key::part))
    }

    /// The keys that only some traces have.
    pub(crate) fn part_keys(&self) -> impl Iterator<Item = &Key> {
        self.keys.iter().filter(|key| key.part().is_some())
    }

    pub(crate) fn kept_rows<'r>(&self, batch: &Batch, rows: &'r [Row]) -> Cow<'r, [Row]> {
        if self.keeps_all() {
            return rows.into();
        }
        let mut keeps = self.test(batch);
        let is_kept =
            |row: &&Row| keeps(Subject::of_call(batch, row)) && self.keeps_outcome(batch, row);
        rows.iter().filter(is_kept).copied().collect()
    }

    /// The tests of time and of keys, for the calls and turns of one batch.
    pub(crate) fn test<'a>(&'a self, batch: &'a Batch) -> impl FnMut(Subject<'_>) -> bool + 'a {
        let mut memo = Memo::new(&self.keys, &self.zone);
        move |subject| {
            let passes = |values: &mut dyn Iterator<Item = Option<Cow<'_, str>>>| {
                let subtool = subject.call.and_then(|row| batch.labels.get(row.subtool));
                self.keys.iter().zip(&self.conditions).zip(values).all(
                    |((key, condition), value)| {
                        key.is_of_calls() && subject.call.is_none()
                            || condition
                                .holds(value.as_deref(), subtool.filter(|_| key.name == "tool"))
                    },
                )
            };
            self.keeps_time(subject.at_ms)
                && (self.keys.is_empty() || memo.get(subject, batch, passes))
        }
    }

    /// What has no known time is within no limit.
    pub(crate) fn keeps_time(&self, at_ms: Option<u64>) -> bool {
        self.since_ms.is_none_or(|since| at_ms.is_some_and(|at_ms| at_ms >= since))
            && self.until_ms.is_none_or(|until| at_ms.is_some_and(|at_ms| at_ms < until))
    }

    fn keeps_outcome(&self, batch: &Batch, row: &Row) -> bool {
        let extras = batch.extras(row);
        let cause = || Reason::of(&batch.labels[row.tool], extras.error, extras.stopped_by).id;
        self.status.is_none_or(|status| status == extras.status)
            && (self.causes.is_empty()
                || extras.status == Status::Error && self.causes.contains(&cause()))
    }
}

impl Condition {
    /// `subtool` goes with a value that is a tool.
    fn holds(&self, value: Option<&str>, subtool: Option<&str>) -> bool {
        let matches =
            |glob: &Glob| match (value, subtool.filter(|_| glob.text.contains(BEFORE_SUBTOOL))) {
                (Some(tool), Some(subtool))
                    if glob.matches(&[tool, BEFORE_SUBTOOL, subtool].concat()) =>
                {
                    true
                }
                (Some(value), _) => glob.matches(value),
                (None, _) => ABSENT.contains(&&*glob.text),
            };
        (self.any_of.is_empty() || self.any_of.iter().any(matches))
            && !self.none_of.iter().any(matches)
    }
}

impl Glob {
    fn new(text: &str) -> Result<Self> {
        // The library has no alternatives, so `{a,b}` becomes two patterns.
        let glob = text.strip_suffix(CUT).map(|start| exact_glob(start) + "*");
        let glob = glob
            .or_else(|| Some(format!("*{}", exact_glob(text.strip_prefix(CUT)?))))
            .unwrap_or_else(|| text.to_owned());
        let braces = glob.match_indices('{').find(|&(at, _)| !glob[..at].ends_with('['));
        let braces =
            braces.and_then(|(at, _)| Some((&glob[..at], glob[at + 1..].split_once('}')?)));
        let (before, (choices, after)) = braces.unwrap_or((&glob, ("", "")));
        let patterns =
            choices.split(',').map(|choice| Pattern::new(&[before, choice, after].concat()));
        let patterns = patterns.collect::<Result<_, _>>();
        let patterns =
            patterns.map_err(|error| Error::invalid(format!("invalid glob: {}", error.msg)))?;
        Ok(Self { text: text.to_owned(), patterns })
    }

    fn matches(&self, value: &str) -> bool {
        self.text == value || self.patterns.iter().any(|pattern| pattern.matches(value))
    }
}

/// Whether `glob` matches the one name that the glob `exact` stands for.
pub(crate) fn covers(glob: &str, exact: &str) -> bool {
    Glob::new(glob).is_ok_and(|glob| glob.matches(exact))
}

/// A glob for one name. A character that could not be pasted back is left open.
pub(crate) fn exact_glob(name: &str) -> String {
    Pattern::escape(name).replace('{', "[{]").replace(CUT, "[…]").replace(is_unprintable, "?")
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
