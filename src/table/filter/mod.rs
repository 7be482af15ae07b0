//! Chooses the events that count.

mod condition;
mod glob;
mod split;
mod time;

use std::borrow::Cow;
use std::sync::Arc;

use condition::Bound;
pub(crate) use condition::{BEFORE_SUBTOOL, Condition};
pub(crate) use glob::{Glob, covers, exact_glob};
pub(crate) use split::Rule;
pub use split::Split;
use time::parse_time;

use crate::error::{Error, Result};
use crate::limits;
use crate::table::cause::{CauseId, Reason};
use crate::table::{Batch, Key, Memo, Row, Search, Status, Subject, Wanted, Zone};

/// Chooses the events that count. An event must pass every kind of test, and any one of each kind.
/// Tests of time and scope also choose among a model's turns.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    keys: Vec<Key>,
    /// One for each key.
    conditions: Vec<Condition>,
    status: Option<Status>,
    causes: Vec<CauseId>,
    in_arguments: Arc<Search>,
    in_results: Arc<Search>,
    since_ms: Option<u64>,
    until_ms: Option<u64>,
    zone: Zone,
    /// Each test as a flag and its value.
    flags: Vec<Flag>,
}

pub(crate) type Flag = (&'static str, String);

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
    /// as `KEY!=GLOB`. A call without a value matches only an empty glob. With `<`, `<=`, `>` or `>=` in
    /// place of `=`, the value is compared: as a number, a version or a date.
    pub fn condition(mut self, condition: &str) -> Result<Self> {
        let malformed = || {
            Error::invalid(format!(
                "{condition:?} is not KEY=GLOB or KEY!=GLOB, nor a comparison such as KEY>=1"
            ))
        };
        if let Some((key, mut bound)) = Bound::parse(condition) {
            if bound.limit.is_empty() {
                return Err(malformed());
            } else if key.trim() == "started_at_ms" {
                bound.limit = parse_time(&bound.limit, &self.zone)?.to_string();
            }
            self.condition_on(Key::new(key)?)?.bounds.push(bound);
            self.flags.push(("--where", condition.into()));
            return Ok(self);
        }
        let (name, glob) = condition.split_once('=').ok_or_else(malformed)?;
        let key = name.strip_suffix('!').unwrap_or(name);
        if key == "tool" && glob.contains(BEFORE_SUBTOOL) {
            self.condition_on(Key::new("subtool")?)?;
        }
        let Condition { any_of, none_of, .. } = self.condition_on(Key::new(key)?)?;
        if name.ends_with('!') { none_of } else { any_of }.push(Glob::new(glob)?);
        self.flags.push(if name == "tool" {
            ("--tool", glob.into())
        } else {
            ("--where", condition.into())
        });
        Ok(self)
    }

    /// Keeps what belongs to a run whose id begins so. An id such as `PATH#12` is always taken whole.
    pub fn run(mut self, prefix: &str) -> Result<Self> {
        let start = prefix.trim().trim_end_matches('…');
        if start.is_empty() {
            return Err(Error::invalid("the start of a run's id must not be empty"));
        }
        let is_whole =
            start.rsplit_once('#').is_some_and(|(_, number)| number.parse::<u64>().is_ok());
        let glob = exact_glob(start) + if is_whole { "" } else { "*" };
        self.condition_on(Key::of_run_name())?.any_of.push(Glob::new(&glob)?);
        self.flags.push(("--run", prefix.to_owned()));
        Ok(self)
    }

    fn condition_on(&mut self, key: Key) -> Result<&mut Condition> {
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

    /// Keeps the calls in whose whole arguments, decoded, a regular expression finds a match. Only logs
    /// have arguments.
    pub fn grep(mut self, pattern: &str) -> Result<Self> {
        Arc::make_mut(&mut self.in_arguments).add(pattern)?;
        self.flags.push(("--grep", pattern.to_owned()));
        Ok(self)
    }

    /// Likewise for the calls' results. Of our own events, only the error is known.
    pub fn grep_result(mut self, pattern: &str) -> Result<Self> {
        Arc::make_mut(&mut self.in_results).add(pattern)?;
        self.flags.push(("--grep-result", pattern.to_owned()));
        Ok(self)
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

    /// Takes out the tests on a key, for a table that has a column of that name.
    pub(crate) fn take_condition(&mut self, name: &str) -> Option<Condition> {
        let index = self.keys.iter().position(|key| key.name == name)?;
        self.keys.remove(index);
        Some(self.conditions.remove(index))
    }

    pub(crate) fn take_status(&mut self) -> Option<Status> {
        self.status.take()
    }

    /// Returns a filter with only those tests that do not [pick calls](Self::picks_calls).
    pub(crate) fn without_tests_of_calls(&self) -> Self {
        let tests = self.keys.iter().cloned().zip(self.conditions.iter().cloned());
        let (keys, conditions) = tests.filter(|(key, _)| !key.picks_calls()).unzip();
        let Self { since_ms, until_ms, zone, .. } = self.clone();
        Self { keys, conditions, since_ms, until_ms, zone, ..Self::default() }
    }

    /// Whether the filter asks for the cause of a failure that is no call's.
    pub(crate) fn names_cause(&self, owner: &str, message: &str) -> bool {
        !self.causes.is_empty() && self.causes.contains(&Reason::of(owner, Some(message), None).id)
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
        self.status.is_some()
            || !self.causes.is_empty()
            || self.searches()
            || self.keys.iter().any(Key::is_of_outcome)
    }

    pub(crate) fn searches(&self) -> bool {
        !self.in_arguments.is_empty() || !self.in_results.is_empty()
    }

    /// Whether it can drop a call and keep the turn that made it.
    pub(crate) fn picks_calls(&self) -> bool {
        self.picks_outcomes() || self.keys.iter().any(Key::picks_calls)
    }

    /// Adds what a parser must read for it.
    pub(crate) fn add_wants(&self, wanted: Wanted) -> Wanted {
        let hints = wanted.hints || !self.keeps_all();
        let (in_arguments, in_results) = (self.in_arguments.clone(), self.in_results.clone());
        self.add_wants_of_keys(Wanted { hints, in_arguments, in_results, ..wanted })
    }

    pub(crate) fn add_wants_of_keys(&self, wanted: Wanted) -> Wanted {
        self.keys.iter().fold(wanted, |wanted, key| key.add_wants(wanted))
    }

    /// The keys that only some traces have.
    pub(crate) fn part_keys(&self) -> impl Iterator<Item = &Key> {
        self.keys.iter().filter(|key| key.may_be_field())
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
                        key.picks_calls()
                            && subject.call.is_none()
                            && (key.is_of_calls() || value.is_none())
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
        let links = batch.links(row);
        let is_in_error = || extras.error.is_some_and(|error| self.in_results.finds(error));
        self.status.is_none_or(|status| status == extras.status)
            && (self.in_arguments.is_empty() || links.is_found_in_arguments)
            && (self.in_results.is_empty() || links.is_found_in_result || is_in_error())
            && (self.causes.is_empty()
                || extras.status == Status::Error && self.causes.contains(&cause()))
    }
}
