//! The rows behind a finding.

use super::Section;
use super::cell::{Cell, Tone};
use super::grid::Grid;
use crate::query::report::{Finding, FindingKind};
use crate::table::Zone;

pub fn of(finding: &Finding, zone: &Zone) -> Option<Section> {
    let (title, name, time, text) = match finding.kind {
        FindingKind::Outcome => ("The largest runs that were not solved", "task", "time", "title"),
        FindingKind::FailedRuns => ("Some of these runs", "task", "time", "title"),
        FindingKind::FailedTurns => ("Some of these requests", "name", "time", "text"),
        FindingKind::CostlyRun => ("The costliest runs", "name", "time", "title"),
        FindingKind::CostlyPrompt => ("The costliest prompts", "prompt", "time", "text"),
        FindingKind::CacheBreaks => ("The largest breaks", "reason", "time", "text"),
        FindingKind::Hook => ("The slowest times", "hook", "time", "text"),
        FindingKind::Waiting => ("The longest waits", "tool", "waiting", "argument"),
        FindingKind::Time => ("The longest calls", "tool", "work", "argument"),
        FindingKind::Tokens => ("The costliest calls", "tool", "time", "argument"),
        FindingKind::Loop => ("The first of these calls", "tool", "time", "argument"),
        _ => ("Some of these calls", "tool", "time", "argument"),
    };
    Grid::of(&finding.evidence)
        .tool(name, "name")
        .figure(time, "duration_ms", 0)
        .figure("tokens", "tokens", 0)
        .figure("cost", "cost_usd", 0)
        .figure(text, "text", 0)
        .started(0, zone)
        .figure_as("run", "run", 0, |unit, run| Cell::of(unit, run).toned(Tone::Faint))
        .figure("at", "position", 0)
        .section(title)
}
