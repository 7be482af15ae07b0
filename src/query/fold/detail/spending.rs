//! What the turns cost, by time and by project.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::table::prices::{Cost, PricedBatch};
use crate::table::secrets::{Mask, masked};
use crate::table::units::EARLIEST_DATE_MS;
use crate::table::{Turn, Zone};

/// Every zone's days begin on a quarter of an hour, so a snapshot's sums give the days of any zone.
const QUARTER_MS: u64 = 15 * 60 * 1000;
/// That is nearly three years without a pause.
const MAX_QUARTERS: usize = 100_000;
const MAX_PROJECTS: usize = 10_000;

#[derive(Default, Serialize, Deserialize)]
pub struct Spending {
    /// By the quarter's number since 1970, which is 0 for a turn without a date.
    quarters: Costs<u64, MAX_QUARTERS>,
    /// A turn without a project has the empty one.
    projects: Costs<String, MAX_PROJECTS>,
}

/// A table that would lack some costs has none, so that no part passes for the whole.
#[derive(Default, Serialize, Deserialize)]
struct Costs<Key: Ord, const CAP: usize> {
    rows: BTreeMap<Key, Cost>,
    is_unknown: bool,
}

impl Spending {
    pub fn unknown() -> Self {
        Self { quarters: Costs::unknown(), projects: Costs::unknown() }
    }

    pub fn of(batch: &PricedBatch<'_>, turns: &[Turn]) -> Self {
        let (mut spending, mut projects) = (Self::default(), BTreeMap::<&str, Cost>::new());
        let quarter = |turn: &Turn| {
            turn.at_ms.filter(|&ms| ms >= EARLIEST_DATE_MS).map_or(0, |ms| ms / QUARTER_MS)
        };
        for alike in turns
            .chunk_by(|left, right| left.scope == right.scope && quarter(left) == quarter(right))
        {
            let mut cost = Cost::default();
            alike.iter().for_each(|turn| cost.merge(batch.bill(turn).cost));
            spending.quarters.add(quarter(&alike[0]), cost);
            projects
                .entry(batch.part(alike[0].scope, "project").unwrap_or_default())
                .or_default()
                .merge(cost);
        }
        projects
            .into_iter()
            .for_each(|(project, cost)| spending.projects.add(project.to_owned(), cost));
        spending
    }

    pub fn merge(&mut self, other: Self) {
        self.quarters.merge(other.quarters);
        self.projects.merge(other.projects);
    }

    /// Returns the days in order, after what has no date.
    pub fn by_day(&self, zone: &Zone) -> BTreeMap<Option<String>, Cost> {
        let mut days = BTreeMap::<_, Cost>::new();
        for (&quarter, &cost) in &self.quarters.rows {
            let time =
                zone.date_and_time(quarter.saturating_mul(QUARTER_MS)).filter(|_| quarter > 0);
            days.entry(time.and_then(|time| Some(time.split_once(' ')?.0.to_owned())))
                .or_default()
                .merge(cost);
        }
        days
    }

    pub fn by_project(&self) -> impl Iterator<Item = (Option<String>, Cost)> {
        self.projects
            .rows
            .iter()
            .map(|(name, &cost)| (Some(name.clone()).filter(|it| !it.is_empty()), cost))
    }
}

impl Mask for Spending {
    fn mask(&mut self) {
        for (project, cost) in std::mem::take(&mut self.projects.rows) {
            self.projects.add(masked(&project).into_owned(), cost);
        }
    }
}

impl<Key: Ord, const CAP: usize> Costs<Key, CAP> {
    fn unknown() -> Self {
        Self { rows: BTreeMap::new(), is_unknown: true }
    }

    fn add(&mut self, key: Key, cost: Cost) {
        self.rows.entry(key).or_default().merge(cost);
        if self.is_unknown || self.rows.len() > CAP {
            *self = Self::unknown();
        }
    }

    fn merge(&mut self, other: Self) {
        if other.is_unknown {
            *self = Self::unknown();
        }
        other.rows.into_iter().for_each(|(key, cost)| self.add(key, cost));
    }
}
