//! Orders a report's groups by a column or a key.

use std::cmp::Ordering;

use serde_json::json;

use super::Report;
use super::groups::GroupReport;
use crate::error::{Error, Result};
use crate::table::compare_values;

/// The figures of a group, by their keys in the JSON.
const COLUMNS: &[&str] = &[
    "calls",
    "errors",
    "error_rate",
    "total_duration_ms",
    "avg_duration_ms",
    "max_duration_ms",
    "input_tokens",
    "output_tokens",
    "timed_calls",
    "p50_duration_ms",
    "p95_duration_ms",
    "p99_duration_ms",
    "work_ms",
    "capped_work_ms",
    "ranked_work_ms",
    "waiting_ms",
    "hook_ms",
    "approval_ms",
    "approval_calls",
    "bounded_work_ms",
    "delegated_ms",
    "context_bytes",
    "carried_tokens",
    "carried_cost_usd",
    "carried_cost_usd_at_least",
    "turns",
    "failed_turns",
    "model_input_tokens",
    "model_output_tokens",
    "cost_usd",
    "cost_usd_at_least",
    "runs",
    "failed",
    "run_error_rate",
    "solved",
    "solve_rate",
    "mean_reward",
];

/// What a report's groups are sorted by.
#[derive(Clone, Debug)]
pub struct GroupOrder {
    name: String,
    /// The position of the key with that name, if there is one.
    key: Option<usize>,
}

impl GroupOrder {
    /// `name` is one of the `keys` that are grouped by, or else a figure's key in a group's JSON.
    pub fn new(name: &str, keys: &[impl AsRef<str>]) -> Result<Self> {
        let key = keys.iter().position(|key| key.as_ref().trim() == name);
        if keys.is_empty() {
            return Err(Error::invalid("only groups can be sorted; give the keys to group by"));
        } else if key.is_none() && !COLUMNS.contains(&name) {
            let message =
                format!("groups sort by one of their keys, or by one of: {}", COLUMNS.join(", "));
            return Err(Error::invalid(message));
        }
        Ok(Self { name: name.to_owned(), key })
    }

    fn value(&self, group: &GroupReport) -> Option<String> {
        match self.key {
            Some(position) => group.key.iter().nth(position)?.1.map(str::to_owned),
            None => json!(group)[&self.name].as_number().map(ToString::to_string),
        }
    }
}

impl Report {
    /// Sorts the groups: by a key with the lowest first, or by a figure with the highest first. Groups
    /// without a value follow, and then the overflow row.
    pub fn sort_groups(&mut self, order: &GroupOrder) {
        let Some(groups) = &mut self.groups else { return };
        let mut valued: Vec<_> =
            groups.drain(..).map(|group| (order.value(&group), group)).collect();
        valued.sort_by(|(left, left_group), (right, right_group)| {
            let by_value = match (left, right) {
                (Some(left), Some(right)) if order.key.is_some() => compare_values(left, right),
                (Some(left), Some(right)) => compare_values(right, left),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (None, None) => Ordering::Equal,
            };
            left_group.overflow.cmp(&right_group.overflow).then(by_value)
        });
        groups.extend(valued.into_iter().map(|(_, group)| group));
    }
}
