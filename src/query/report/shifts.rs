//! How the causes, models and groups of two traces differ.

use std::cmp::Reverse;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::Serialize;

use super::change::{excess, is_significant};
use super::{Change, GroupKey, GroupReport, Metrics, ModelReport, Report, ToolChange};
use crate::query::fold::{Cause, Profile, Tally};
use crate::table::cause::{CauseId, CauseKind};
use crate::table::prices::Usd;

/// A cause that both traces have, at shares of its tool's calls that differ by more than chance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CauseShift {
    /// What [`Filter::cause`](crate::Filter::cause) takes.
    pub id: CauseId,
    /// The tool, unless all tools share the cause.
    pub tool: Option<String>,
    /// The message, with what varies masked.
    pub cause: String,
    /// How many calls failed for this cause.
    pub count: Change<u64>,
    /// How many calls the tool had, or all tools if they share the cause.
    pub calls: Change<u64>,
}

/// One model, in both traces. A trace that did not use it has zeros.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ModelChange {
    /// The model's name, where the logs give it.
    pub model: Option<String>,
    /// How many turns the model took.
    pub turns: Change<u64>,
    /// All the tokens that the model read.
    pub input_tokens: Change<u64>,
    /// All the tokens that the model wrote.
    pub output_tokens: Change<u64>,
    /// How long the turns took, where that is known.
    pub duration_ms: Change<Option<u64>>,
    /// What the turns cost, where the prices have the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<Change<Usd>>,
}

/// One group, in both traces. A trace that lacks it has zeros.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct GroupChange {
    /// The group's value for each key.
    pub key: GroupKey,
    /// How the group's calls changed.
    #[serde(flatten)]
    pub change: ToolChange,
    /// How many more failures the group has than its base rate would give. A new group is held to
    /// the rate of the whole base trace. The excess is 0 where the difference is noise.
    pub excess_errors: i64,
    /// How much more time the group's calls took than the base's mean duration would give.
    pub excess_duration_ms: i64,
    /// All that the models read, where both traces have turns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_input_tokens: Option<Change<u64>>,
}

/// Returns the causes whose share changed by more than chance, the largest change first.
pub fn causes(reports: Change<&Report>) -> Vec<CauseShift> {
    let calls = reports.map(|report| {
        let tools = report.tools.iter().map(|tool| (Some(&*tool.tool), tool.metrics.stats.calls));
        tools.chain([(None, report.all_calls.stats.calls)]).collect::<foldhash::HashMap<_, _>>()
    });
    let shift = |pair: Change<Option<&Cause>>| {
        let pair =
            Change { base: pair.base?, new: pair.new.filter(|it| it.kind != CauseKind::Overflow)? };
        let (count, tool) = (pair.map(|cause| cause.count), pair.new.tool.as_deref());
        let calls = Change { base: *calls.base.get(&tool)?, new: *calls.new.get(&tool)? };
        let Cause { id, tool, cause, .. } = pair.new;
        if !is_significant(count, calls) {
            return None;
        }
        Some(CauseShift { id: *id, tool: tool.clone(), cause: cause.clone(), count, calls })
    };
    let mut shifts: Vec<_> =
        paired(reports.map(|report| &*report.causes), |cause| cause.id).filter_map(shift).collect();
    shifts.sort_by_key(|shift| Reverse(excess(shift.count, shift.calls).unsigned_abs()));
    shifts
}

/// Returns every model, the largest change in input tokens first.
pub fn models(reports: Change<&Report>) -> Option<Vec<ModelChange>> {
    let models =
        Change { base: reports.base.models.as_deref()?, new: reports.new.models.as_deref()? };
    let change = |pair: Change<Option<&ModelReport>>| {
        let count = |of: fn(&ModelReport) -> u64| pair.map(|model| model.map_or(0, of));
        let cost = pair.map(|model| model.map_or(Some(Usd::default()), |model| model.cost_usd?));
        ModelChange {
            model: pair.new.or(pair.base).and_then(|model| model.model.clone()),
            turns: count(|model| model.turns),
            input_tokens: count(|model| model.input_tokens),
            output_tokens: count(|model| model.output_tokens),
            duration_ms: pair.map(|model| model.map_or(Some(0), |model| model.duration_ms)),
            cost_usd: cost.both(),
        }
    };
    let mut changes: Vec<_> = paired(models, |model| &model.model).map(change).collect();
    changes
        .sort_by_key(|change| Reverse(change.input_tokens.base.abs_diff(change.input_tokens.new)));
    Some(changes)
}

/// Returns the groups in order of their excess of failures, then of time, without the overflow rows.
pub fn groups(reports: Change<&Report>) -> Option<Vec<GroupChange>> {
    let groups =
        Change { base: reports.base.groups.as_deref()?, new: reports.new.groups.as_deref()? };
    let none = Metrics::of(&Tally::default(), &Profile::default());
    let knows_turns = reports.base.models.is_some() && reports.new.models.is_some();
    let change = |pair: Change<Option<&GroupReport>>| {
        let own = pair.map(|group| group.map_or(&none, |group| &group.metrics));
        let against = Change {
            base: if own.base.stats.calls > 0 { own.base } else { &reports.base.all_calls },
            ..own
        };
        let (errors, calls) = (against.map(|of| of.stats.errors), against.map(|of| of.stats.calls));
        let is_real = is_significant(errors, calls);
        let mut change = ToolChange::new(None, own.base, own.new);
        change.error_rate_is_noise &= !is_real;
        let input =
            pair.map(|group| group.map_or(Some(0), |group| group.model?.model_input_tokens));
        Some(GroupChange {
            key: pair.new.or(pair.base).filter(|group| !group.overflow)?.key.clone(),
            change,
            excess_errors: if is_real { excess(errors, calls) } else { 0 },
            excess_duration_ms: excess(
                against.map(|of| of.stats.total_duration_ms),
                against.map(|of| of.timed_calls),
            ),
            model_input_tokens: input.both().filter(|_| knows_turns),
        })
    };
    let mut changes: Vec<_> =
        paired(groups, |group| (&group.key, group.overflow)).filter_map(change).collect();
    changes.sort_by_key(|group| {
        let [errors, time] = [group.excess_errors, group.excess_duration_ms].map(i64::unsigned_abs);
        Reverse((errors, time, group.change.calls.base.abs_diff(group.change.calls.new)))
    });
    Some(changes)
}

/// Pairs the rows that have the same key. The new trace's rows come first, in their order.
fn paired<'a, T, K: std::hash::Hash + Eq>(
    rows: Change<&'a [T]>,
    key: impl Fn(&'a T) -> K,
) -> impl Iterator<Item = Change<Option<&'a T>>> {
    let mut pairs: IndexMap<_, _, RandomState> =
        rows.new.iter().map(|row| (key(row), Change { base: None, new: Some(row) })).collect();
    for row in rows.base {
        pairs.entry(key(row)).or_insert(Change { base: None, new: None }).base = Some(row);
    }
    pairs.into_values()
}
