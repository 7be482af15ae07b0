//! The sums of each subtool, such as `git commit` within a shell.

use foldhash::HashMap;

use super::backlog::{Accepted, Backlog};
use super::calls::CallSums;
use super::streaks::Owner;
use crate::query::group_by::GroupBy;
use crate::table::measures::{Group, Profile};
use crate::table::{Batch, Label};

/// Subtools past the first this many count towards their tool only, and make no streaks.
const MAX_SUBTOOLS: usize = 100_000;

#[derive(Default)]
pub struct Subtools {
    /// A row's [key](Self::key) has its tool's slot and its label.
    pub rows: GroupBy<Group, MAX_SUBTOOLS>,
    /// The number of a subtool, by the hash that a partial has for it.
    numbers: HashMap<u128, usize>,
    /// A snapshot was merged whose table was full, so it may have dropped calls of our subtools.
    pub may_lack_calls: bool,
}

/// The calls of one subtool, or those of one tool that have no subtool.
pub struct Part {
    /// An index into the partial's tools.
    pub tool: u32,
    pub subtool: Label,
    /// A hash of both names, by which the ordered thread finds a subtool without reading them.
    pub hash: u128,
}

impl Subtools {
    pub fn key(slot: usize, label: &str) -> String {
        format!("{slot} {label}")
    }

    pub fn split_key(key: &str) -> (usize, &str) {
        let (slot, label) = key.split_once(' ').expect("`key` made it");
        (slot.parse().expect("`key` made it"), label)
    }

    /// Says for each part whose its calls are.
    pub fn owners(&mut self, parts: &[Part], slots: &[usize], batch: &Batch) -> Vec<Owner> {
        let owner = |part: &Part| {
            let slot = slots[part.tool as usize];
            let Some(label) = batch.labels.get(part.subtool) else { return Owner::Tool(slot) };
            let number = self.numbers.get(&part.hash).copied().or_else(|| {
                let number = self.rows.number(&Self::key(slot, label))?;
                self.numbers.insert(part.hash, number);
                Some(number)
            });
            number.map_or(Owner::PastCap(slot), Owner::Subtool)
        };
        parts.iter().map(owner).collect()
    }

    /// Counts the parts that are a tool's own, and leaves the others to the backlog.
    pub fn count(
        &self,
        sums: CallSums,
        owners: &[Owner],
        tools: &mut [Profile],
        backlog: &Backlog,
    ) {
        // Those mostly come first, so the rest need not be looked at.
        let own_len =
            owners.iter().rposition(|it| !matches!(it, Owner::Subtool(_))).map_or(0, |at| at + 1);
        for ((sums, times), owner) in sums.iter().zip(&owners[..own_len]) {
            if let Owner::Tool(slot) | Owner::PastCap(slot) = *owner {
                sums.add_to_profile(&mut tools[slot], times);
            }
        }
        if owners.iter().any(|owner| matches!(owner, Owner::Subtool(_))) {
            backlog.add(Accepted { sums, owners: owners.to_vec() });
        }
    }

    /// Adds the backlog's sums to their subtools, and to the tools of those.
    pub fn collect(&mut self, backlog: &Backlog, tools: &mut [Profile]) {
        for (number, group) in backlog.take_sums() {
            tools[Self::split_key(self.rows.key(number)).0].merge(&group.profile);
            self.rows[number].merge(&group);
        }
    }

    /// A fork cannot know that a subtool will be past the cap, and so have no streaks.
    pub fn has_room_for(&self, fork: &Self) -> bool {
        fork.rows.len() == 0 || self.rows.len() + fork.rows.len() <= MAX_SUBTOOLS
    }

    /// `slots` has our slot for each of the other's.
    pub fn merge(&mut self, other: Self, slots: &[usize]) {
        self.may_lack_calls |=
            other.may_lack_calls || other.rows.len() == MAX_SUBTOOLS && self.rows.len() > 0;
        self.rows.merge_as(other.rows, |key| {
            let (slot, label) = Self::split_key(key);
            Self::key(slots[slot], label).into()
        });
        self.rows.overflow = None;
    }
}
