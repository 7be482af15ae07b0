//! The rows behind a finding.

use super::{Cell, Kind, Row, Section, Tone, column};
use crate::table::units::{self, duration, short_count};
use crate::{Finding, FindingKind, Zone};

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
    let columns = [
        column(name, Kind::Name, 0),
        column(time, Kind::Number, 0),
        column("tokens", Kind::Number, 0),
        column("cost", Kind::Number, 0),
        column(text, Kind::Message, 0),
        column("started", Kind::Label, 0),
        column("run", Kind::Path, 0),
        column("at", Kind::Path, 0),
    ];
    let rows = finding.evidence.iter().map(|exhibit| {
        Row::new([
            Cell::tool(exhibit.name.as_deref().unwrap_or_default(), exhibit.subtool.as_deref()),
            Cell::known(exhibit.duration_ms, duration),
            Cell::known(exhibit.tokens, short_count),
            Cell::cost(exhibit.cost_usd.map(Into::into)),
            Cell::text(exhibit.text.clone().unwrap_or_default()),
            Cell::text(
                exhibit.started_at_ms.map(|ms| units::time(ms, 1000, zone)).unwrap_or_default(),
            )
            .toned(Tone::Faint),
            Cell::text(exhibit.run.clone().unwrap_or_default()).toned(Tone::Faint),
            Cell::position(exhibit.position.as_ref()),
        ])
    });
    Section::table(title, &columns, rows.collect(), Vec::new())
}
