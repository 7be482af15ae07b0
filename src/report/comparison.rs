//! What changed between two traces.

use foldhash::HashMap;
use serde::Serialize;

use super::{
    CauseShift, Change, GroupChange, Metrics, ModelChange, Report, ToolChange, ToolReport, shifts,
};
use crate::cause::CauseKind;
use crate::fold::Cause;
use crate::formats::Coverage;

/// What changed between two traces. It serializes as the JSON that `agenttrace compare` prints.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The [filters](Report::filters) of the new trace's report.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub filters: Vec<String>,
    /// What was read for each trace.
    pub coverage: Change<Coverage>,
    /// All calls, as if of one tool.
    pub all_calls: ToolChange,
    /// The tools that both traces called, biggest relative change first.
    pub tools: Vec<ToolChange>,
    /// The tools that only the new trace called.
    pub new_tools: Vec<ToolReport>,
    /// The tools that only the base trace called.
    pub gone_tools: Vec<ToolReport>,
    /// The causes that only the new trace has.
    pub new_causes: Vec<CauseChange>,
    /// The causes that only the base trace has.
    pub gone_causes: Vec<CauseChange>,
    /// The causes of both traces that rose or fell, the largest change first.
    pub changed_causes: Vec<CauseShift>,
    /// Every model, if both traces record turns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub models: Option<Vec<ModelChange>>,
    /// Every group, if both reports have groups: those that changed most first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups: Option<Vec<GroupChange>>,
}

/// A cause that only one trace is known to have.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CauseChange {
    /// The cause, in the trace that has it.
    #[serde(flatten)]
    pub cause: Cause,
    /// The other trace's table of causes was full, so its overflow row may hide this one.
    pub uncertain: bool,
}

impl Comparison {
    /// Compares two reports.
    pub fn new(base: &Report, new: &Report) -> Self {
        let (base_tools, new_tools) = (by_name(base), by_name(new));
        let mut tools: Vec<ToolChange> = new
            .tools
            .iter()
            .filter_map(|ToolReport { tool, metrics, .. }| {
                Some(ToolChange::new(Some(tool.clone()), base_tools.get(&**tool)?, metrics))
            })
            .collect();
        tools.sort_by(|left, right| right.size().total_cmp(&left.size()));
        let missing_from = |other: &HashMap<&str, _>, report: &Report| {
            report.tools.iter().filter(|tool| !other.contains_key(&*tool.tool)).cloned().collect()
        };
        Self {
            filters: new.filters.clone(),
            coverage: Change { base: base.coverage.clone(), new: new.coverage.clone() },
            all_calls: ToolChange::new(None, &base.all_calls, &new.all_calls),
            tools,
            new_tools: missing_from(&base_tools, new),
            gone_tools: missing_from(&new_tools, base),
            new_causes: causes_only_in(new, base),
            gone_causes: causes_only_in(base, new),
            changed_causes: shifts::causes(Change { base, new }),
            models: shifts::models(Change { base, new }),
            groups: shifts::groups(Change { base, new }),
        }
    }
}

fn by_name(report: &Report) -> HashMap<&str, &Metrics> {
    report.tools.iter().map(|tool| (&*tool.tool, &tool.metrics)).collect()
}

fn causes_only_in(report: &Report, other: &Report) -> Vec<CauseChange> {
    let known: foldhash::HashSet<_> = other.causes.iter().map(|cause| cause.id).collect();
    let has_overflowed = other.causes.iter().any(|cause| cause.kind == CauseKind::Overflow);
    let only = report
        .causes
        .iter()
        .filter(|cause| cause.kind != CauseKind::Overflow && !known.contains(&cause.id));
    only.map(|cause| CauseChange {
        cause: cause.clone(),
        uncertain: has_overflowed && cause.kind == CauseKind::Failure,
    })
    .collect()
}
