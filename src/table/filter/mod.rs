//! Chooses the rows that count.

mod amount;
mod condition;
mod glob;
mod join;
mod sieve;
mod split;
mod survey;
mod time;

use std::sync::Arc;

pub use amount::Amount;
pub use condition::{BEFORE_SUBTOOL, Condition};
use condition::{Bound, Choice};
pub use glob::{Glob, covers, exact_glob};
pub use join::Join;
pub use sieve::Sieve;
pub use split::{Rule, Split};
pub use survey::Survey;
use time::parse_time;

use super::cause::CauseId;
use super::prices::Prices;
use super::{Column, Key, Search, Table, Unit, Wanted, Zone};
use crate::error::{Error, Result};
use crate::limits;

/// Chooses the rows that count. A row must pass every kind of test, and any one of each kind.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// The table that is listed, whose columns win over other keys of the same name.
    listed: Table,
    keys: Vec<Key>,
    /// One for each key.
    conditions: Vec<Condition>,
    causes: Vec<CauseId>,
    in_arguments: Arc<Search>,
    in_results: Arc<Search>,
    since_ms: Option<u64>,
    until_ms: Option<u64>,
    pub zone: Zone,
    pub prices: Prices,
    /// The keys of groups and splits, which test nothing, but may be mistyped like those that do.
    pub other_keys: Vec<Key>,
    /// Each test as a flag and its value.
    pub flags: Vec<Flag>,
}

pub type Flag = (&'static str, String);

/// An id can be given as it was printed, with the mark of a cut.
pub fn start_of_id(typed: &str) -> &str {
    typed.trim().trim_end_matches('…')
}

impl Filter {
    /// A filter that keeps everything so far.
    pub fn new(listed: Table, zone: Zone, prices: Prices) -> Self {
        Self { listed, zone, prices, ..Self::default() }
    }

    /// Adds the test that an option stands for. `docs/commands.md` describes each.
    pub fn with(mut self, option: &str, value: &str) -> Result<Self> {
        let flag = match option {
            "where" if value.starts_with("tool=") => {
                return self.with("tool", &value["tool=".len()..]);
            }
            "where" => self.add_condition(value).map(|()| "--where"),
            "tool" => self.add_condition(&format!("tool={value}")).map(|()| "--tool"),
            "run" => self.add_run(value).map(|()| "--run"),
            "status" => self.add_status(value).map(|()| "--status"),
            "cause" => value.parse().map(|id| self.causes.push(id)).map(|()| "--cause"),
            "grep" => Arc::make_mut(&mut self.in_arguments).add(value).map(|()| "--grep"),
            "grep_result" => {
                Arc::make_mut(&mut self.in_results).add(value).map(|()| "--grep-result")
            }
            "since" => {
                parse_time(value, &self.zone).map(|ms| self.since_ms = Some(ms)).map(|()| "--since")
            }
            "until" => {
                parse_time(value, &self.zone).map(|ms| self.until_ms = Some(ms)).map(|()| "--until")
            }
            _ => Err(Error::usage(format!("{option} is no filter"))),
        };
        self.flags.push((flag?, value.to_owned()));
        Ok(self)
    }

    fn add_condition(&mut self, condition: &str) -> Result<()> {
        let malformed = || {
            Error::usage(format!(
                "{condition:?} is not KEY=GLOB or KEY!=GLOB, nor a comparison such as KEY>=1"
            ))
        };
        if let Some((name, bound)) = Bound::parse(condition) {
            if bound.limit.is_empty() {
                return Err(malformed());
            }
            let key = Key::new(name, self.listed)?;
            let limit = condition::limit(&bound.limit, &key, &self.zone)?;
            let typed = if key.is_of_calendar() { limit.clone() } else { bound.typed };
            self.condition_on(key)?.bounds.push(Bound { typed, limit, ..bound });
            return Ok(());
        }
        let (name, text) = condition.split_once('=').ok_or_else(malformed)?;
        let key = Key::new(name.strip_suffix('!').unwrap_or(name), self.listed)?;
        if key.name == "tool" && text.contains(BEFORE_SUBTOOL) {
            self.condition_on(Key::new("subtool", self.listed)?)?;
        }
        let choice = Choice::new(text, &key, &self.zone)?;
        let Condition { any_of, none_of, .. } = self.condition_on(key)?;
        if name.ends_with('!') { none_of } else { any_of }.push(choice);
        Ok(())
    }

    /// An id such as `PATH#12` is always taken whole.
    fn add_run(&mut self, prefix: &str) -> Result<()> {
        let start = start_of_id(prefix);
        if start.is_empty() {
            return Err(Error::usage("the start of a run's id must not be empty"));
        }
        let is_whole =
            start.rsplit_once('#').is_some_and(|(_, number)| number.parse::<u64>().is_ok());
        let (key, glob) = (Key::of_run_name(), exact_glob(start) + if is_whole { "" } else { "*" });
        let choice = Choice::new(&glob, &key, &self.zone)?;
        self.condition_on(key)?.any_of.push(choice);
        Ok(())
    }

    /// The test has a condition to itself, so that it narrows any `--where` on the status.
    fn add_status(&mut self, status: &str) -> Result<()> {
        let mut key = Key::new("status", self.listed)?;
        key.name.insert_str(0, "--");
        let any_of = vec![Choice::new(status, &key, &self.zone)?];
        self.keys.push(key);
        self.conditions.push(Condition { any_of, ..Condition::default() });
        Ok(())
    }

    fn condition_on(&mut self, key: Key) -> Result<&mut Condition> {
        let index = self.keys.iter().position(|known| *known == key).unwrap_or_else(|| {
            self.keys.push(key);
            self.conditions.push(Condition::default());
            self.keys.len() - 1
        });
        if index >= limits::KEYS {
            return Err(Error::usage("a filter can test at most 16 keys"));
        }
        Ok(&mut self.conditions[index])
    }

    /// Yields the tests on the columns of one table.
    pub fn on_columns_of(
        &self,
        table: Table,
    ) -> impl Iterator<Item = (&Key, &'static Column, &Condition)> {
        let tests = self.keys.iter().zip(&self.conditions);
        tests
            .filter_map(|(key, condition)| Some((key, key.column()?, condition)))
            .filter(move |(_, column, _)| column.table() == table)
    }

    /// Returns a filter with the tests of time and of some keys, and without any search or cause.
    pub fn narrowed_to(&self, keeps: impl Fn(&Key) -> bool) -> Self {
        let tests = self.keys.iter().cloned().zip(self.conditions.iter().cloned());
        let (keys, conditions) = tests.filter(|(key, _)| keeps(key)).unzip();
        let Self { since_ms, until_ms, zone, prices, .. } = self.clone();
        Self { keys, conditions, since_ms, until_ms, zone, prices, ..Self::default() }
    }

    /// Returns the filter without its tests on the columns of the listed table, and of turns.
    pub fn of_calls(&self) -> Self {
        let is_of_list = |table| table == self.listed || table == Table::Turns;
        let Self { keys, conditions, .. } =
            self.narrowed_to(|key| !key.table().is_some_and(is_of_list));
        Self { keys, conditions, ..self.clone() }
    }

    /// Yields each key that only some inputs have, once.
    pub fn doubtful_keys(&self) -> impl Iterator<Item = &Key> {
        let others = self.other_keys.iter().filter(|key| !self.keys.contains(key));
        self.keys.iter().chain(others).filter(|key| key.may_be_absent())
    }

    pub fn keeps_all(&self) -> bool {
        self.keys.is_empty() && !self.picks_outcomes() && self.keeps_time(None)
    }

    /// Whether it can drop some of a tool's calls from between others.
    pub fn picks_outcomes(&self) -> bool {
        self.has_causes() || self.searches() || self.on_columns_of(Table::Calls).next().is_some()
    }

    pub fn has_causes(&self) -> bool {
        !self.causes.is_empty()
    }

    pub fn searches(&self) -> bool {
        !self.in_arguments.is_empty() || !self.in_results.is_empty()
    }

    /// Whether some test other than a cause can drop a call and keep the turn that made it.
    pub fn tests_calls(&self) -> bool {
        self.searches() || self.keys.iter().any(Key::picks_calls)
    }

    /// Adds what a parser must read for it.
    pub fn add_wants(&self, wanted: Wanted) -> Wanted {
        let hints = wanted.hints || !self.keeps_all();
        let (in_arguments, in_results) = (self.in_arguments.clone(), self.in_results.clone());
        let mut wanted = Wanted { hints, in_arguments, in_results, ..wanted };
        if self.has_causes() {
            wanted = Wanted { turns: true, ..wanted }.with_runs();
        }
        self.keys.iter().fold(wanted, |wanted, key| key.add_wants(wanted))
    }

    pub fn has_times(&self) -> bool {
        !self.keeps_time(None)
            || self.keys.iter().any(|key| key.unit() == Unit::Time || key.is_of_calendar())
    }

    pub fn since_ms(&self) -> Option<u64> {
        self.since_ms
    }

    /// What has no known time is within no limit.
    pub fn keeps_time(&self, at_ms: Option<u64>) -> bool {
        self.since_ms.is_none_or(|since| at_ms.is_some_and(|at_ms| at_ms >= since))
            && self.until_ms.is_none_or(|until| at_ms.is_some_and(|at_ms| at_ms < until))
    }

    /// Refuses a time such as `20260305`, if the input begins at a real date.
    pub fn check_times(&self, first_ms: u64) -> Result<()> {
        self.flags.iter().try_for_each(|(flag, value)| {
            let of_where = Bound::parse(value).filter(|(name, _)| name.trim().ends_with("_at_ms"));
            match (*flag, of_where) {
                ("--since" | "--until", _) => time::check_digits(value, first_ms),
                ("--where", Some((_, bound))) => time::check_digits(&bound.limit, first_ms),
                _ => Ok(()),
            }
        })
    }
}
