//! Where a trace's time went.

use std::cmp::Reverse;

use serde::Serialize;

use super::rows::{Metrics, ModelReport, ToolReport};
use crate::query::fold::HookTime;

/// The parts of a trace's time. They do not overlap, but turns and calls that ran side by side each
/// count in full. Time that was handed to a subagent is that of the subagent's own turns and calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TimeSplit {
    /// The turns that models answered, if their time is known.
    pub model_ms: Option<u64>,
    /// The tools' work, if any call has a duration.
    pub tool_ms: Option<u64>,
    /// Hooks, within calls and outside them.
    pub hook_ms: u64,
    /// Requests that failed, and the pauses before their retries.
    pub retry_ms: u64,
    /// The calls' waiting, without the hooks.
    pub waiting_ms: u64,
}

/// A command, or a tool without subtools, whose calls waited for approvals or for unnamed hooks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Approval {
    /// The tool's name.
    pub tool: String,
    /// The subtool, where there is one.
    pub subtool: Option<String>,
    /// How many calls waited.
    pub approval_calls: u64,
    /// How long they waited.
    pub approval_ms: u64,
}

impl TimeSplit {
    pub(super) fn of(calls: &Metrics, models: &[ModelReport], hooks: &[HookTime]) -> Self {
        let answered_ms =
            models.iter().filter_map(|model| Some(model.duration_ms? - model.retry_ms));
        let named_hooks_ms =
            hooks.iter().map(|hook| hook.total_duration_ms).fold(0, u64::saturating_add);
        Self {
            model_ms: answered_ms.reduce(u64::saturating_add),
            tool_ms: (calls.timed_calls > 0).then_some(calls.work_ms),
            // Our own events name no hooks, and neither does a report on some of a log's calls.
            hook_ms: named_hooks_ms.max(calls.hook_ms),
            retry_ms: models.iter().map(|model| model.retry_ms).fold(0, u64::saturating_add),
            waiting_ms: calls.waiting_ms - calls.hook_ms,
        }
    }

    /// All five parts together.
    pub fn total_ms(&self) -> u64 {
        let parts =
            [self.model_ms.unwrap_or(0), self.tool_ms.unwrap_or(0), self.hook_ms, self.retry_ms];
        parts.into_iter().fold(self.waiting_ms, u64::saturating_add)
    }
}

impl Approval {
    /// Puts first those that waited most often.
    pub(super) fn all_of(tools: &[ToolReport]) -> Vec<Self> {
        let mut approvals = Vec::new();
        for ToolReport { tool, metrics, subtools } in
            tools.iter().filter(|tool| tool.metrics.approval_calls > 0)
        {
            let Metrics { approval_calls, approval_ms, .. } = *metrics;
            let mut rest = Self { tool: tool.clone(), subtool: None, approval_calls, approval_ms };
            for part in subtools.iter().filter(|part| part.metrics.approval_calls > 0) {
                let Metrics { approval_calls, approval_ms, .. } = part.metrics;
                approvals.push(Self {
                    tool: tool.clone(),
                    subtool: Some(part.subtool.clone()),
                    approval_calls,
                    approval_ms,
                });
                rest.approval_calls = rest.approval_calls.saturating_sub(approval_calls);
                rest.approval_ms = rest.approval_ms.saturating_sub(approval_ms);
            }
            approvals.extend((rest.approval_calls > 0).then_some(rest));
        }
        approvals.sort_by_key(|approval| Reverse((approval.approval_calls, approval.approval_ms)));
        approvals
    }
}
