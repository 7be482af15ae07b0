//! Calls and turns by the values of some keys, in a table of bounded size.

use std::borrow::Cow;

use super::grouping::{Grouping, pack};
use super::histogram::by_owner;
use super::models::Models;
use super::profile::{Profile, Sums};
use super::runs::{OpenRuns, Outcomes, RunSum};
use crate::error::{Error, ErrorKind, Result};
use crate::query::fold::Tally;
use crate::table::prices::{Cost, Pricer, Prices};
use crate::table::{Batch, Key, Labels, Memo, Row, Subject, Turn, packed};

/// The first this many groups, in trace order, get rows of their own.
const MAX_GROUPS: usize = 100_000;

#[derive(Default)]
pub struct Group {
    pub tally: Tally,
    pub profile: Profile,
    pub models: Models,
    pub runs: u64,
    /// Most groups have none, and the box keeps those small.
    pub outcomes: Option<Box<Outcomes>>,
}

impl Group {
    pub fn add_runs(&mut self, count: u64, outcomes: &Outcomes) {
        self.runs = self.runs.saturating_add(count);
        if *outcomes != Outcomes::default() {
            self.outcomes.get_or_insert_default().merge(outcomes);
        }
    }

    pub fn outcomes(&self) -> Outcomes {
        self.outcomes.as_deref().copied().unwrap_or_default()
    }
}

pub struct Groups {
    pub by: Grouping,
    /// Each row's values, [packed]. One that is unknown is empty.
    names: Labels,
    rows: Vec<Group>,
    overflow: Option<Group>,
    /// Another table's overflow row has been merged, which may hide calls of any of our rows.
    pub may_lack_calls: bool,
}

/// The groups of some rows, worked out on any thread.
#[derive(Default)]
pub struct PartialGroups {
    names: Labels,
    rows: Vec<(Tally, Sums, Models)>,
    /// The known durations, group after group.
    durations: Vec<u64>,
}

impl PartialGroups {
    pub fn of(by: &Grouping, batch: &Batch, rows: &[Row], turns: &[Turn], prices: &Prices) -> Self {
        let mut pricer = Pricer::new(prices, batch);
        let mut groups = Self::default();
        let (mut memo, mut name) = (Memo::new(&by.keys, &by.zone), String::new());
        let mut index_of = |subject, Self { names, rows, .. }: &mut Self| {
            memo.get(subject, batch, |values| {
                pack(&mut name, values);
                let index = names.intern(&name).index();
                rows.resize_with(names.len(), Default::default);
                index
            })
        };
        let mut durations = Vec::with_capacity(rows.len());
        for row in rows {
            let (index, extras) =
                (index_of(Subject::of_call(batch, row), &mut groups), batch.extras(row));
            let (tally, sums, _) = &mut groups.rows[index];
            tally.merge(&Tally::of(row));
            tally.record_extras(&extras);
            sums.record(row, &extras);
            Cost::merge_some(&mut sums.carried_cost, pricer.carried(row));
            durations
                .extend((!extras.unknown.duration_ms).then_some((index as u32, row.duration_ms)));
        }
        for turn in turns {
            let index = index_of(turn.subject(), &mut groups);
            groups.rows[index].2.record_turn(batch, turn, prices);
        }
        let counts = groups.rows.iter().map(|(tally, ..)| tally.timed_calls() as usize);
        Self { durations: by_owner(&durations, counts), ..groups }
    }
}

impl Groups {
    pub fn new(by: Grouping) -> Self {
        Self {
            by,
            names: Labels::default(),
            rows: Vec::new(),
            overflow: None,
            may_lack_calls: false,
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn merge_partial(&mut self, partial: &PartialGroups) {
        let mut later_durations = &partial.durations[..];
        for (name, (tally, sums, models)) in partial.names.iter().zip(&partial.rows) {
            let durations;
            (durations, later_durations) = later_durations.split_at(tally.timed_calls() as usize);
            let group = self.row(name);
            group.tally.merge(tally);
            group.profile.sums.merge(sums);
            group.profile.durations.record_all(durations);
            group.models.merge(models);
        }
    }

    pub fn record_run(&mut self, run: &RunSum) {
        self.row(run.group()).add_runs(1, &Outcomes::of(run));
    }

    /// `other` must have our keys, and may have more.
    pub fn merge(&mut self, other: Option<&Self>) -> Result<()> {
        let positions = other.and_then(|other| Some((other, self.by.positions_in(&other.by)?)));
        let Some((other, positions)) = positions else {
            let has =
                other.map_or("no groups".to_owned(), |other| format!("groups by {}", other.by));
            let message = format!(
                "the snapshot has {has}, so it cannot be grouped by {}; make it again with --by, or read the trace",
                self.by
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        };
        let is_plain_copy = self.rows.is_empty() && self.by.keys.len() == other.by.keys.len();
        self.may_lack_calls |= other.may_lack_calls || other.overflow.is_some() && !is_plain_copy;
        for (values, group) in other.iter() {
            let values = values.map(|values| positions.iter().map(move |&index| values[index]));
            self.add(values, group);
        }
        Ok(())
    }

    /// Without values, the group goes to the overflow row.
    pub fn add<'a>(
        &mut self,
        values: Option<impl Iterator<Item = Option<&'a str>>>,
        group: &Group,
    ) {
        let mut name = String::new();
        let row = match values {
            Some(values) => {
                pack(&mut name, values.map(|value| value.map(Cow::Borrowed)));
                self.row(&name)
            }
            None => self.overflow.get_or_insert_default(),
        };
        row.tally.merge(&group.tally);
        row.profile.merge(&group.profile);
        row.models.merge(&group.models);
        row.add_runs(group.runs, &group.outcomes());
    }

    /// In order of first appearance, and then the overflow row, which has no values.
    pub fn iter(&self) -> impl Iterator<Item = (Option<Vec<Option<&str>>>, &Group)> {
        let values = |name| packed::parts(name).map(|value| (!value.is_empty()).then_some(value));
        let rows = self.names.iter().map(move |name| Some(values(name).collect())).zip(&self.rows);
        rows.chain(self.overflow.iter().map(|group| (None, group)))
    }

    /// Likewise with the values [packed], and each group's memory free for what is made from the next.
    pub fn for_each(self, mut take: impl FnMut(Option<&str>, Group)) {
        self.names.iter().zip(self.rows).for_each(|(name, group)| take(Some(name), group));
        self.overflow.into_iter().for_each(|group| take(None, group));
    }

    /// Returns the keys for which neither a group nor a run that is yet to join one has a value.
    pub fn absent_keys(&self, open_runs: &OpenRuns) -> Vec<&Key> {
        let names = || self.names.iter().chain(open_runs.group_names());
        let is_absent =
            |index| names().all(|name| packed::parts(name).nth(index).is_none_or(str::is_empty));
        let keys = self.by.keys.iter().enumerate();
        keys.filter(|&(index, _)| names().next().is_some() && is_absent(index))
            .map(|(_, key)| key)
            .collect()
    }

    fn row(&mut self, name: &str) -> &mut Group {
        let label = match self.rows.len() {
            MAX_GROUPS => self.names.find(name),
            _ => Some(self.names.intern(name)),
        };
        self.rows.resize_with(self.names.len(), Group::default);
        match label {
            Some(label) => &mut self.rows[label.index()],
            None => self.overflow.get_or_insert_default(),
        }
    }
}
