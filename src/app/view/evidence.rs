//! The rows behind a finding.

use super::cell::{Cell, Tone};
use super::grid::Grid;
use super::{Section, Told};
use crate::query::report::{Finding, FindingKind};
use crate::table::Zone;

pub fn told(finding: &Finding, zone: &Zone) -> Told {
    Told {
        text: finding.text.clone(),
        command: Some(finding.command.clone()),
        evidence: of(finding, zone),
    }
}

fn of(finding: &Finding, zone: &Zone) -> Option<Section> {
    let has_costs = finding.evidence.iter().any(|row| row.cost_usd.is_some());
    let (title, name, time, text) = match finding.kind {
        FindingKind::Group => ("The groups with the most of them", "group", "time", "text"),
        _ if finding.evidence.iter().any(|row| row.count.is_some()) => {
            ("In all", "name", "time", "text")
        }
        FindingKind::Outcome => ("The largest runs that were not solved", "task", "time", "title"),
        FindingKind::FailedRuns => ("Some of these runs", "task", "time", "title"),
        FindingKind::FailedTurns => ("Some of these requests", "name", "time", "text"),
        FindingKind::CostlyRun => ("The costliest runs", "project", "time", "title"),
        FindingKind::CostlyPrompt => ("The costliest prompts", "prompt", "time", "text"),
        FindingKind::CacheBreaks => ("The largest breaks", "reason", "time", "text"),
        FindingKind::StartingContext => ("The largest first turns", "model", "time", "text"),
        FindingKind::UnusedServer => ("Some of these servers", "server", "time", "text"),
        FindingKind::Hook => ("The slowest times", "hook", "time", "text"),
        FindingKind::Waiting => ("The longest waits", "tool", "waiting", "argument"),
        FindingKind::Time => ("The longest calls", "tool", "work", "argument"),
        FindingKind::Tokens if has_costs => {
            ("The calls that were carried most", "tool", "time", "argument")
        }
        FindingKind::Tokens => ("The largest calls", "tool", "time", "argument"),
        FindingKind::Loop => ("The first of these calls", "tool", "time", "argument"),
        FindingKind::Failure | FindingKind::FailingTool => {
            ("Some of these calls", "tool", "time", "argument")
        }
    };
    Grid::of(&finding.evidence)
        .tool(name, "name")
        .figure("count", "count", 0)
        .figure("of", "of", 0)
        .figure(time, "duration_ms", 0)
        .nonzero("size", "context_bytes", 0)
        .figure("tokens", "tokens", 0)
        .figure(
            "cost",
            if finding.evidence.iter().any(|row| row.marked_cost.is_some()) {
                "marked_cost"
            } else {
                "cost_usd"
            },
            0,
        )
        .figure(text, "text", 0)
        .started(2, zone)
        .figure_as("run", "run", 1, |unit, run| Cell::of(unit, run).shortened().toned(Tone::Faint))
        .figure("at", "position", 3)
        .section(title)
}
