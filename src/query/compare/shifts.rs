//! How the causes, models and groups of two traces differ.

use std::cmp::Reverse;

use serde::Serialize;

use super::pair::{Change, Pair, excess, paired};
use crate::query::fold::Cause;
use crate::query::report::Report;
use crate::query::statistics::{LEVEL, chi_squared};
use crate::table::cause::{CauseId, CauseKind};

/// A cause that both traces have, at shares of its tool's calls that differ by more than chance.
#[derive(Serialize)]
pub struct CauseShift<'a> {
    pub id: CauseId,
    pub tool: Option<&'a str>,
    pub cause: &'a str,
    pub count: Change<u64>,
    /// How many calls the tool had, or all tools if they share the cause.
    pub calls: Change<u64>,
}

/// A cause that only one trace is known to have.
#[derive(Serialize)]
pub struct LoneCause<'a> {
    #[serde(flatten)]
    pub cause: &'a Cause,
    /// The other trace may have it too: its failures are unknown, or its overflow row may hide this one.
    pub uncertain: bool,
}

/// Returns the causes whose share changed by more than chance, the largest change first.
pub fn causes(reports: Change<&Report>) -> Vec<CauseShift<'_>> {
    let calls = reports.map(|report| {
        let tools = report.tools.iter().map(|tool| (Some(tool.name()), tool.tally.calls));
        tools.chain([(None, report.totals.total_events)]).collect::<foldhash::HashMap<_, _>>()
    });
    let pairs = paired(reports.map(|report| &*report.causes), |cause| cause.id);
    let shifts = pairs.filter_map(|pair| {
        let pair = pair.both().filter(|pair| pair.new.kind != CauseKind::Overflow)?;
        let (count, tool) = (pair.map(|cause| cause.count), pair.new.tool.as_deref());
        let calls = Change { base: *calls.base.get(&tool)?, new: *calls.new.get(&tool)? };
        let is_real = chi_squared([count.base, calls.base], [count.new, calls.new]) < LEVEL;
        is_real.then_some(CauseShift {
            id: pair.new.id,
            tool,
            cause: &pair.new.cause,
            count,
            calls,
        })
    });
    let mut shifts: Vec<_> = shifts.collect();
    shifts.sort_by_key(|shift| Reverse(excess(shift.count, shift.calls).unsigned_abs()));
    shifts
}

pub fn causes_only_in<'a>(report: &'a Report, other: &Report) -> Vec<LoneCause<'a>> {
    let known: foldhash::HashSet<_> = other.causes.iter().map(|cause| cause.id).collect();
    let has_overflowed = other.causes.iter().any(|cause| cause.kind == CauseKind::Overflow);
    let is_unknown = !other.all_calls.get("errors").is_known();
    let is_lone = |cause: &&Cause| cause.kind != CauseKind::Overflow && !known.contains(&cause.id);
    let lone = |cause: &'a Cause| LoneCause {
        cause,
        uncertain: is_unknown || has_overflowed && cause.kind == CauseKind::Failure,
    };
    report.causes.iter().filter(is_lone).map(lone).collect()
}

/// Returns every model, the largest change in input tokens first.
pub fn models(reports: Change<&Report>) -> Option<Vec<Pair<'_>>> {
    let mut models: Vec<_> =
        Pair::all_of(reports.map(|report| report.models.as_deref()).both()?).collect();
    models.sort_by_cached_key(|model| {
        let input = model.count(|of| of.models.total().usage.input_tokens);
        Reverse(input.base.abs_diff(input.new))
    });
    Some(models)
}

/// Returns the groups in order of their excess of failures, then of time, without the overflow rows.
pub fn groups(reports: Change<&Report>) -> Option<Vec<Pair<'_>>> {
    let pairs = Pair::all_of(reports.map(|report| report.groups.as_deref()).both()?);
    let mut groups: Vec<_> = pairs.filter(|pair| pair.row().values().is_some()).collect();
    for group in &mut groups {
        let against = against_base(group, reports.base);
        let is_real = against.p_value() < LEVEL;
        let errors =
            if is_real { against.excess(|of| of.tally.errors, |of| of.tally.calls) } else { 0 };
        let duration_ms =
            against.excess(|of| of.tally.total_duration_ms, |of| of.tally.timed_calls());
        (group.is_noise, group.excess) = (group.is_noise && !is_real, Some([errors, duration_ms]));
    }
    groups.sort_by_cached_key(|group| {
        let calls = group.count(|of| of.tally.calls);
        Reverse((
            group.excess.unwrap_or_default().map(i64::unsigned_abs),
            calls.base.abs_diff(calls.new),
        ))
    });
    Some(groups)
}

/// A group that had no calls before is held to the whole base trace.
pub fn against_base<'a>(group: &Pair<'a>, base: &'a Report) -> Pair<'a> {
    let base = group.sides.base.filter(|row| row.tally.calls > 0).or(Some(&base.all_calls));
    Pair { sides: Change { base, ..group.sides }, ..*group }
}
